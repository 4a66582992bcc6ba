"""The counts behind proportions and their paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fasteval._counts.label_metrics import Margins
from fasteval._counts.metrics import MetricSpec
from fasteval._counts.readers import IN_ORDER, OBSERVED
from fasteval._counts.scorer import LabelTally
from fasteval._inputs.arrays import Array
from fasteval._testset.census import OF_NEGATIVES, OF_POSITIVES
from fasteval._testset.sample import Sample


@dataclass(frozen=True)
class Decisions:
    """Counts of independent rows, for intervals that have a formula. All are by model.

    Attributes:
        gains: By true class, the observations that the model gets right and the baseline wrong.
        losses: The reverse.
    """

    margins: Sequence[Margins]
    positive: int | None
    gains: Sequence[Array]
    losses: Sequence[Array]

    @classmethod
    def of(cls, cells: Sample) -> "Decisions":
        cells = cells.decided()
        weights, k = cells.design.observed_weights, len(cells.classes)
        decisions = [model.decisions(cells.truth, cells.classes) for model in cells.models]
        margins = [LabelTally.of((), d, IN_ORDER, weights).read(OBSERVED)[0] for d in decisions]
        right = [truth == predicted for truth, predicted, _ in decisions]
        gains = [np.bincount(cells.truth, weights * (own & ~right[0]), k) for own in right]
        losses = [np.bincount(cells.truth, weights * (~own & right[0]), k) for own in right]
        return cls(margins, cells.classes.positive, gains, losses)

    def proportion(self, spec: MetricSpec, model: int) -> tuple[float, float]:
        """Its successes and trials."""
        successes, trials = spec.terms(self.margins[model], self.positive)
        return float(successes[0]), float(trials[0])

    def changes(self, spec: MetricSpec, model: int) -> tuple[int, int, int] | None:
        """For a proportion of fixed trials: the rows that raise it, that lower it, and in all."""
        if not spec.is_proportion:
            return None
        classes = np.arange(len(self.gains[model]))
        if spec.key in OF_POSITIVES:
            classes = classes[classes == self.positive]
        elif spec.key in OF_NEGATIVES and len(classes) == 2:
            classes = classes[classes != self.positive]
        elif spec.key not in ("accuracy", "error"):
            return None
        gains, losses = (int(rows[model][classes].sum()) for rows in (self.gains, self.losses))
        trials = int(self.proportion(spec, model)[1])
        return (gains, losses, trials) if spec.higher_is_better else (losses, gains, trials)
