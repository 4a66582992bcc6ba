"""Harrell's bootstrap correction for the optimism of a model that is scored on its own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec
from fasteval._validation.data import Data
from fasteval._validation.outputs import Outputs, at_rows, epsilon_of
from fasteval._validation.scoring import score_splits


@dataclass(frozen=True)
class Optimism:
    """Scores each resample's fits as they arrive, so that their outputs need not be kept."""

    specs: Sequence[MetricSpec]
    data: Data
    _gaps: list[Array] = field(default_factory=list)  # by resample, model and metric

    def add(self, train: Array, outputs: Sequence[Outputs]) -> None:
        """`outputs` are by model, for all the rows, from the fits on the resample `train`."""
        on_all_rows = self._values(np.arange(len(self.data)), outputs)
        self._gaps.append(self._values(train, outputs) - on_all_rows)

    def corrected(self, apparent: Sequence[Outputs]) -> Array:
        """By model and metric. `apparent` are the outputs of the fits on all the rows."""
        return self._values(np.arange(len(self.data)), apparent) - np.mean(self._gaps, axis=0)

    def n_undefined(self) -> Array:
        """By model and metric, the resamples whose optimism is NaN."""
        return np.isnan(self._gaps).sum(axis=0)

    def _values(self, rows: Array, outputs: Sequence[Outputs]) -> Array:
        epsilon = epsilon_of(outputs)
        found = [
            score_splits(self.specs, self.data, rows, at_rows(own, rows), np.array([0]), epsilon)
            for own in outputs
        ]
        return np.array([[own[spec.name][-1] for spec in self.specs] for own in found])
