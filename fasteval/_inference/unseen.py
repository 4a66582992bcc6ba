"""How much an interval allows for a row that the sample may have missed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from fasteval._bootstrap.measurement import Measurement
from fasteval._inference.statistic import Statistic
from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import Exposure, MetricSpec
from fasteval._metrics.ranking import ranking_of

# An unseen row counts half once its effect is this many standard errors.
ONSET, ONSET_OF_A_DIFFERENCE, ONSET_OF_A_GATE = 1.5, 3.5, 1.5
_UNSEEN_CHANGE = 2.0  # times the largest change that the sample shows
_UNSEEN_MISTAKE = 0.86  # of the way to the metric's bound
_LARGEST_MISTAKE = 40.0  # No clipped log loss is larger.

Numbers = TypeVar("Numbers", float, Array)


def slope_for(effect: Numbers, error: Numbers, onset: float) -> Numbers:
    """The row's whole effect where that dwarfs the standard error, and none where it is small."""
    with np.errstate(over="ignore"):
        return effect / (1 + (onset * error / np.maximum(effect, 1e-300)) ** 4)


@dataclass(frozen=True)
class UnseenRow:
    """One more row of the worst likely kind, for a statistic with this centre and error."""

    statistic: Statistic
    measurement: Measurement
    centre: float
    error: float

    def effect(self, side: int, least: float) -> float:
        """How far one more row could move the statistic. Under `least`, it may be given as 0."""
        statistic, n_rows, span = self.statistic, self.n_rows, self.span
        has_exposure = self._spec.needs == "probabilities"
        if self._spec.needs == "results" and math.isinf(span):
            extreme = (
                self._exposure.change if statistic.subject.is_difference else self._exposure.mistake
            )
            return float(extreme[statistic.index]) / n_rows
        if scope := self.measurement.sizes.scope(self._spec):
            if statistic.subject.is_difference:
                return scope.ceiling / n_rows
            return _UNSEEN_MISTAKE * abs(side * scope.ceiling - self.centre) / n_rows
        if not statistic.subject.is_difference:
            room = abs(statistic.limits[side] - self.centre)
            if math.isfinite(room):
                is_known = has_exposure or math.isfinite(span)
                ranking = ranking_of(self._spec)
                leverage = ranking.leverage if ranking and not side else 1
                return is_known * _UNSEEN_MISTAKE * min(room, 1) * leverage / n_rows
            is_needed = has_exposure and _LARGEST_MISTAKE / n_rows > least
            return float(self._exposure.mistake[statistic.index]) / n_rows if is_needed else 0.0
        if math.isinf(span) and not has_exposure:
            return bool(self._spec.definition.ratio_of) * max(statistic.scale, 1) / n_rows
        most = _UNSEEN_CHANGE * min(span, _LARGEST_MISTAKE) if has_exposure else min(span, 1)
        if self._spec.needs == "labels" or most / n_rows <= least:
            return most / n_rows
        change = min(_UNSEEN_CHANGE * float(self._exposure.change[statistic.index]), most)
        if not (change and self.error):  # Models that agree on every row show nothing.
            change = min(most, max(float(self._exposure.mistake[statistic.index]), 1))
        return change / n_rows

    @cached_property
    def n_observations(self) -> float:
        """The rows of the smallest class that the metric rests on, whatever their weights."""
        sizes = self.measurement.sizes
        return sizes.behind(self._spec, np.append(sizes.observations, sizes.n))

    @cached_property
    def n_rows(self) -> float:
        """The number of rows that one more row would join. Uneven weights make it smaller."""
        spec, sizes, draws = self._spec, self.measurement.sizes, self.statistic.draws
        effective, units = sizes.behind(spec, sizes.effective), sizes.behind(spec, sizes.units)
        n_rows = max(self.n_observations * effective / max(units, 1), 1)
        n_rows *= self.n_shares
        ranking = ranking_of(spec)
        if sizes.scope(spec):
            return n_rows
        if (spec.needs == "labels" or (ranking and ranking.is_rough)) and math.isfinite(self.span):
            # Such a metric may count more rows than one class's. Its own variance tells how many.
            index = 0 if self.statistic.subject.is_difference else self.statistic.index
            own = Statistic(self.statistic.subject._replace(is_difference=False), draws, index)
            (low, high), error = spec.bounds, own.standard_error
            if error > 1e-9:
                seen = (own.value - low) * (high - own.value) / (high - low) / error**2
                return max(n_rows, min(seen, n_rows * self._most_dilution))
        return n_rows

    @property
    def _most_dilution(self) -> float:
        """How far other classes can dilute a row of the smallest, whose rows may agree by luck."""
        spec = self._spec
        if spec.needs == "labels" and (spec.is_mean_over_classes or spec.definition.is_symmetric):
            return len(self.measurement.sizes.classes) / self.span
        return math.inf

    @property
    def n_shares(self) -> float:
        """How many pairs of classes an average spans. One row can move the values of one pair."""
        spec = self._spec
        is_average = spec.is_plain_mean and ranking_of(spec) and not spec.is_of_one_class
        return max(len(self.measurement.sizes.classes) / 2, 1) if is_average else 1

    @property
    def span(self) -> float:
        return self._spec.definition.span(len(self.measurement.sizes.classes))

    @property
    def _exposure(self) -> Exposure:
        assert self.measurement.exposures is not None
        return self.measurement.exposures.of(self.measurement.segment, self._spec)

    @property
    def _spec(self) -> MetricSpec:
        return self.statistic.subject.spec
