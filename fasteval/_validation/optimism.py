"""Bootstrap corrections for the optimism of a model that is scored on its own training rows.

Harrell's applies to any metric, and .632 and .632+ (Efron and Tibshirani, 1997) to the error rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import parse_metric
from fasteval._validation.data import Data
from fasteval._validation.outputs import Outputs, at_rows, epsilon_of
from fasteval._validation.scoring import score_splits
from fasteval._validation.splits import Splits

_MOST_SPREADS = 2
_LEAST_SHARE = 0.65
_NEGLIGIBLE = 0.005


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
        values = self._values(np.arange(len(self.data)), apparent) - np.mean(self._gaps, axis=0)
        return values[:, : len(self.specs)]

    def n_undefined(self) -> Array:
        """How many resamples have an optimism of NaN, by model and metric."""
        return np.isnan(self._gaps).sum(axis=0)[:, : len(self.specs)]

    def flatters(
        self, apparent: Sequence[Outputs], held_out: Sequence[Outputs], splits: Splits
    ) -> list[bool]:
        """For each model, whether the correction fails because it memorizes its rows.

        The correction tests each fit on all the rows, of which it was trained on 63%. The rows out
        of the bag show whether that has mattered.
        """
        gaps, probes = np.array(self._gaps)[:, :, len(self.specs) :], self._probes
        own = self._values(np.arange(len(self.data)), apparent)[:, len(self.specs) :]
        rows, epsilon, found = splits.held_out, epsilon_of(held_out), []
        for model, outputs in enumerate(held_out):
            scores = score_splits(probes, self.data, rows, outputs, splits.bounds, epsilon)
            corrected = own[model] - gaps[:, model].mean(axis=0)
            found.append(
                any(
                    _is_too_good(probe, value, scores[probe.name][:-1])
                    for probe, value in zip(probes, corrected, strict=True)
                )
            )
        return found

    @cached_property
    def _probes(self) -> list[MetricSpec]:
        """A metric for each output at hand, whose value does not depend on the number of rows."""
        area = "roc_auc" if len(self.data.classes) == 2 else "roc_auc_macro"
        names = {"labels": "accuracy", "scores": area, "probabilities": "brier"}
        needs = dict.fromkeys(["labels", *(spec.needs for spec in self.specs)])
        # The null character keeps these apart from any name that a user can give.
        return [replace(parse_metric(names[need]), name=f"\0{need}") for need in needs]

    def _values(self, rows: Array, outputs: Sequence[Outputs]) -> Array:
        epsilon, specs = epsilon_of(outputs), [*self.specs, *self._probes]
        found = [
            score_splits(specs, self.data, rows, at_rows(own, rows), np.array([0]), epsilon)
            for own in outputs
        ]
        return np.array([[own[spec.name][-1] for spec in specs] for own in found])


def _is_too_good(spec: MetricSpec, corrected: float, out_of_bag: Array) -> bool:
    """Whether a corrected value beats those out of the bag by more than their spread explains."""
    losses = out_of_bag[~np.isnan(out_of_bag)]
    if not len(losses):
        return False
    if spec.higher_is_better:
        corrected, losses = 1 - corrected, 1 - losses
    gap, df = losses.mean() - corrected, len(losses) - 1
    # Few resamples leave the spread uncertain, so this is its upper 80% bound.
    spread = losses.std(ddof=1) * math.sqrt(df / special.chdtri(df, 0.8)) if df else math.inf
    # One that knows its rows by heart keeps 37% of its true loss, however small that is.
    is_by_heart = corrected < _LEAST_SHARE * losses.mean() and gap > (spread if df else 0)
    return bool(is_by_heart or gap > max(_MOST_SPREADS * spread, _NEGLIGIBLE))


def is_error_or_complement(spec: MetricSpec) -> bool:
    """Whether the metric is the error rate or the accuracy, for which .632 is defined."""
    own = spec.definition
    is_share_of_rows = bool(own.proportion and own.proportion.has_exact_test)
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
