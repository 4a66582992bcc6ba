"""Bootstrap corrections for the optimism of a model that is scored on its own training rows.

Harrell's applies to any metric, and .632 and .632+ (Efron and Tibshirani, 1997) to the error rate.
"""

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
    """Harrell's correction. It scores the fits as they arrive, so no outputs need be kept."""

    specs: Sequence[MetricSpec]
    data: Data
    _gaps: list[Array] = field(default_factory=list)  # by resample, model and metric

    def add(self, train: Array, outputs: Sequence[Outputs]) -> None:
        """Record the optimism on the resample `train`, from each model's outputs for all rows."""
        on_all_rows = self._values(np.arange(len(self.data)), outputs)
        self._gaps.append(self._values(train, outputs) - on_all_rows)

    def corrected(self, apparent: Sequence[Outputs]) -> Array:
        """The corrected values by model and metric, given the outputs of the fits on all rows."""
        return self._values(np.arange(len(self.data)), apparent) - np.mean(self._gaps, axis=0)

    def n_undefined(self) -> Array:
        """How many resamples have an optimism of NaN, by model and metric."""
        return np.isnan(self._gaps).sum(axis=0)

    def _values(self, rows: Array, outputs: Sequence[Outputs]) -> Array:
        epsilon = epsilon_of(outputs)
        found = [
            score_splits(self.specs, self.data, rows, at_rows(own, rows), np.array([0]), epsilon)
            for own in outputs
        ]
        return np.array([[own[spec.name][-1] for spec in self.specs] for own in found])


def is_error_or_complement(spec: MetricSpec) -> bool:
    """Whether the metric is the error rate or the accuracy, for which .632 is defined."""
    own = spec.definition
    is_share_of_rows = own.is_proportion and own.has_exact_test and not own.per_class
    return is_share_of_rows and spec.needs == "labels" and spec.higher_is_better is not None


def bootstrap_errors(
    truth: Array, apparent: Array, rows: Array, predicted: Array
) -> tuple[float, float]:
    """The .632 and .632+ errors. `predicted` is for `rows`, every resample's out-of-bag rows."""
    times_out = np.bincount(rows)
    times_wrong = np.bincount(rows, predicted != truth[rows])
    # Each row counts once, however often it was left out: this is not the mean over resamples.
    left_out = float(np.mean(times_wrong[times_out > 0] / times_out[times_out > 0]))
    shares = np.bincount(truth) / len(truth)
    no_information = 1 - float(shares[apparent].mean())
    return blend(float(np.mean(apparent != truth)), left_out, no_information)


def blend(apparent: float, left_out: float, no_information: float) -> tuple[float, float]:
    """The .632 and .632+ errors, from the apparent, leave-one-out and no-information errors."""
    point632 = 0.368 * apparent + 0.632 * left_out
    excess = min(left_out, no_information) - apparent
    overfitting = excess / (no_information - apparent) if excess > 0 else 0.0
    return point632, point632 + excess * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
