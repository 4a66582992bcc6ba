"""What one pass down a ranking gives for every resample: areas, optima and heights."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._kernels import sweep
from fasteval._kernels.optimum import best_point
from fasteval._rows.sheets import Ranking, Sheets, by_resample

_ROUNDING = 1e-12  # 9 of 10 meets a specificity of 0.9, although 1 - 0.9 is below 0.1 in doubles


class Optimum(NamedTuple):
    """The best value of a goal (see `best_point`) among the thresholds within some limits.

    Only a sensitivity can have a `least_precision`.
    """

    goal: int
    least_tpr: float = 0.0
    most_fpr: float = 1.0
    least_precision: float = 0.0

    @property
    def least_odds(self) -> tuple[float, float]:
        """The least tp / fp as a fraction, since a precision of 1 makes it infinite."""
        return self.least_precision, round(1 - self.least_precision, 15) * (1 + _ROUNDING)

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
            sums = self._discordance  # Indexing an array is faster than unpacking it.
            pairs = sums[0] * sums[1]
            return ratio(pairs - sums[2], pairs)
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
        least_tp, most_fp = optimum.limits(*totals)
        # Finding every positive needs no slack, which could pass over the light ones.
        least_tp = totals[0] if optimum.least_tpr == 1 else least_tp
        odds = (np.full_like(most_fp, own) for own in optimum.least_odds)
        bounds = self.sheets.by_sheet(*totals, least_tp, most_fp, *odds)
        more = (optimum.goal, self._running, bounds)
        value, place = self.ranking.sweep(best_point, self.sheets, 2, *more)
        return self._if_both_classes(value), self._if_both_classes(place)

    def positives_within(self, budgets: Array) -> Array:
        """The weight of the positives in the top `budgets` of weight. A tie counts pro rata."""
        limits = self.sheets.by_sheet(budgets)
        return self.ranking.sweep(sweep.positives_within, self.sheets, 1, limits)[0]

    def sensitivities(self, rates: Array) -> Array:
        """The height of the ROC curve at ascending false positive rates: (rates, resamples)."""
        totals, limits = self.sheets.by_sheet(*self.totals), rates * (1 + _ROUNDING)
        tp = self.ranking.sweep(sweep.curve_at, self.sheets, len(rates), totals, limits)
        return self._if_both_classes(ratio(tp, self.totals[0]))

    def _if_both_classes(self, values: Array) -> Array:
        return np.where(self.totals.all(axis=0), values, np.nan)
