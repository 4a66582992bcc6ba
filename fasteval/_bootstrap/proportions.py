"""The counts behind proportions and their paired differences."""

from dataclasses import dataclass, replace

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.classes import Classes
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.sample import Sample


@dataclass(frozen=True)
class Proportions:
    """Counts of independent rows, for intervals that have a formula. See `cells_of`."""

    cells: Sample
    classes: Classes

    def of(self, spec: MetricSpec, model: int) -> tuple[float, float]:
        """The numbers of successes and of trials behind a model's proportion."""
        success, trial = self._outcomes(spec, model)
        return float(self._count(success & trial)), float(self._count(trial))

    def changes(self, spec: MetricSpec, model: int) -> tuple[int, int, int] | None:
        """The trials that the model gains on the baseline, those that it loses, and all of them.

        None unless the metric is a proportion whose trials are the same for every model.
        """
        if not (spec.is_proportion and spec.definition.has_fixed_trials):
            return None
        (old, trial), (new, _) = self._outcomes(spec, 0), self._outcomes(spec, model)
        return self._count(trial & new & ~old), self._count(trial & old & ~new), self._count(trial)

    def gains(self, spec: MetricSpec) -> Array:
        """For a proportion of fixed trials: the rows where model i succeeds and model j fails."""
        assert self.cells.design.frequency is not None
        outcomes = [self._outcomes(spec, model) for model in range(len(self.cells.models))]
        successes = np.stack([success for success, _ in outcomes])
        counts, both = self.cells.design.frequency * outcomes[0][1], np.zeros((len(outcomes),) * 2)
        for rows in stretches(len(counts), 1 << 14):
            part = successes[:, rows].astype(float)
            both += np.einsum("ik,jk->ij", part * counts[rows], part)
        return both.diagonal()[:, None] - both

    def _outcomes(self, spec: MetricSpec, model: int) -> tuple[Array, Array]:
        cells, is_counted = self.cells, np.ones(len(self.cells), bool)
        if self.classes.is_multilabel:
            own = spec.positive_class(self.classes) if spec.is_of_one_class else len(self.classes)
            spec, is_counted = replace(spec, label=None), np.asarray(cells.by) == own
        outcomes = spec.definition.outcomes(spec, cells, cells.models[model])
        assert outcomes is not None
        success, trial = ((own.ravel() > 0) & is_counted for own in outcomes)
        return success, trial

    def _count(self, rows: Array) -> int:
        assert self.cells.design.frequency is not None
        return int(self.cells.design.frequency[rows].sum())
