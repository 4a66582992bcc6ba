"""Metrics of scores, each read from a sweep, and of probabilities, each a mean loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fasteval._counts.label_metrics import ratio
from fasteval._counts.readers import Ranking, Sheets, by_resample
from fasteval._inputs.arrays import Array
from fasteval._kernels import sweep
from fasteval._kernels.optimum import PRECISION, SENSITIVITY, SEPARATION, SPECIFICITY, best_point

_ROUNDING = 1e-12  # 9 of 10 meets a specificity of 0.9, although 1 - 0.9 is below 0.1 in doubles


class Optimum(NamedTuple):
    """The best value of a goal (see `best_point`) among the thresholds within two limits."""

    goal: int
    least_tpr: float = 0.0
    most_fpr: float = 1.0

    def limits(self, positives: Array, negatives: Array) -> tuple[Array, Array]:
        """The least tp and the most fp."""
        return (
            positives * (self.least_tpr * (1 - _ROUNDING)),
            negatives * (self.most_fpr * (1 + _ROUNDING)),
        )


class Sweep:
    """One ranking read under some resamples. Each method gives a value for every resample."""

    def __init__(self, ranking: Ranking, sheets: Sheets) -> None:
        self.ranking, self.sheets = ranking, sheets
        self._totals: Array | None = None

    @cached_property
    def _discordance(self) -> Array:
        return self.ranking.sweep(sweep.discordance, self.sheets, 3)

    @cached_property
    def _running(self) -> Array:
        return self.ranking.running_totals(self.sheets)

    @property
    def totals(self) -> Array:
        """The weight of the positives and of the negatives."""
        return self._discordance[:2] if self._totals is None else self._totals

    def area(self, max_fpr: float = 1.0) -> Array:
        if max_fpr == 1:
            positives, negatives, wrong = self._discordance
            return ratio(positives * negatives - wrong, positives * negatives)
        positives, negatives = self.totals
        limits = self.sheets.by_sheet(max_fpr * negatives)
        (area,) = self.ranking.sweep(sweep.partial_area, self.sheets, 1, limits)
        chance = max_fpr**2 / 2  # McClish's scale puts chance at 1/2 and perfection at 1
        return (1 + (ratio(area, positives * negatives) - chance) / (max_fpr - chance)) / 2

    def average_precision(self) -> Array:
        values = self.ranking.sweep(sweep.precision_sum, self.sheets, 3)
        self._totals = values[:2]
        return self._if_both_classes(ratio(values[2], values[0]))

    def best(self, optimum: Optimum) -> tuple[Array, Array]:
        """The best value, and the number of entries above the threshold that first attains it."""
        self._totals = totals = by_resample(self._running[:, -2:])
        bounds = self.sheets.by_sheet(*totals, *optimum.limits(*totals))
        more = (optimum.goal, self._running, bounds)
        value, place = self.ranking.sweep(best_point, self.sheets, 2, *more)
        return self._if_both_classes(value), self._if_both_classes(place)

    def sensitivities(self, rates: Array) -> Array:
        """The height of the ROC curve at ascending false positive rates: (rates, resamples)."""
        totals, limits = self.sheets.by_sheet(*self.totals), rates * (1 + _ROUNDING)
        tp = self.ranking.sweep(sweep.curve_at, self.sheets, len(rates), totals, limits)
        return self._if_both_classes(ratio(tp, self.totals[0]))

    def _if_both_classes(self, values: Array) -> Array:
        return np.where(self.totals.all(axis=0), values, np.nan)


@dataclass(frozen=True)
class ScoreDefinition:
    """Either an area, computed by a method of `Sweep`, or an optimum."""

    area: Callable[..., Array] | None = None
    optimum: Callable[..., Optimum] | None = None
    parameter: str | None = None
    tells_positives_apart: bool = False  # so neighbouring positives cannot be merged
    bounds: tuple[float, float] = (0.0, 1.0)

    undefined_when = "the truth lacks positives or negatives"
    higher_is_better = True
    per_class = True

    def compute(self, swept: Sweep, *parameters: float) -> Array:
        if self.optimum is not None:
            return swept.best(self.optimum(*parameters))[0]
        assert self.area is not None
        return self.area(swept, *parameters)


def _complement(rate: float) -> float:
    return round(1 - rate, 15)


SCORE_METRICS = {
    "roc_auc": ScoreDefinition(Sweep.area),
    "roc_auc@max_fpr": ScoreDefinition(Sweep.area, parameter="max_fpr"),
    "average_precision": ScoreDefinition(Sweep.average_precision, tells_positives_apart=True),
    "ks": ScoreDefinition(optimum=lambda: Optimum(SEPARATION)),
    "sensitivity@specificity": ScoreDefinition(
        optimum=lambda rate: Optimum(SENSITIVITY, most_fpr=_complement(rate)),
        parameter="specificity",
    ),
    "sensitivity@fpr": ScoreDefinition(
        optimum=lambda rate: Optimum(SENSITIVITY, most_fpr=rate), parameter="fpr"
    ),
    "specificity@sensitivity": ScoreDefinition(
        optimum=lambda rate: Optimum(SPECIFICITY, least_tpr=rate), parameter="sensitivity"
    ),
    "precision@sensitivity": ScoreDefinition(
        optimum=lambda rate: Optimum(PRECISION, least_tpr=rate), parameter="recall"
    ),
}


@dataclass(frozen=True)
class LossDefinition:
    """`loss` takes the true classes and probabilities of shape (n, K), and the input's epsilon."""

    loss: Callable[[Array, Array, float], Array]
    bounds: tuple[float, float]

    undefined_when = "there are no rows"
    higher_is_better = False
    per_class = False
    parameter = None


def _squared_error(truth: Array, probabilities: Array, _: float) -> Array:
    n_classes = probabilities.shape[1]
    total = np.square(probabilities - (truth[:, None] == np.arange(n_classes))).sum(axis=1)
    return total / 2 if n_classes == 2 else total


def _surprise(truth: Array, probabilities: Array, epsilon: float) -> Array:
    given = probabilities[np.arange(len(truth)), truth]
    return -np.log(np.clip(given, epsilon, 1 - epsilon))


LOSS_METRICS = {
    "brier": LossDefinition(_squared_error, (0.0, 2.0)),
    "log_loss": LossDefinition(_surprise, (0.0, np.inf)),
}
