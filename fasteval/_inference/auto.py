"""The default interval of a resampled statistic. docs/coverage.md gives the reasons.

The constants were chosen on the development populations of `bench/study`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fasteval._bootstrap.measurement import Measurement
from fasteval._inference.distance import distance_interval
from fasteval._inference.intervals import Bootstrap, critical_value
from fasteval._inference.score import BootstrapScore
from fasteval._inference.statistic import Statistic
from fasteval._inference.unseen import ONSET, ONSET_OF_A_DIFFERENCE, ONSET_OF_A_GATE, slope_for
from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import Exposure, MetricSpec
from fasteval._metrics.ranking import ranking_of

_NEGLIGIBLE = 0.25  # of the onset
_UNSEEN_CHANGE = 2.0  # times the largest change that the sample shows
_UNSEEN_MISTAKE = 0.75  # of the way to the metric's bound
_LEAST_BIAS = 0.3  # A bias under this share of a standard error is mostly noise.
_SKEWNESS_OF_A_DIFFERENCE, _KURTOSIS, _KURTOSIS_OF_A_DIFFERENCE = 0.5, 0.4, 0.25
_SLOPE_AT_A_POINT, _LEAST_ERROR_OF_A_MAXIMUM = 0.5, 0.9
_BIAS_OF_A_MAXIMUM, _SLOPE_OF_A_MAXIMUM, _ERROR_OF_A_MAXIMUM = 1.5, 1.5, 1.05
_SLOPE_OF_A_COLLAPSE = 0.5
_LARGEST_MISTAKE = 40.0  # No clipped log loss is larger.
_FEWEST_DF, _ENOUGH_HEAVY_ROWS = 2.0, 300
_FEW_ROWS, _CLEARLY_UNEVEN = 30, 1 / 3
_DAMAGED_ROWS, _ENOUGH_TO_SHOW_DAMAGE = 3.0, 2000


@dataclass(frozen=True)
class Auto:
    """Builds a `BootstrapScore` that allows for skew, few units, an unseen row and bias."""

    statistic: Statistic
    measurement: Measurement
    level: float

    def interval(self) -> BootstrapScore:
        statistic, error = self.statistic, self._error
        if statistic.draws.errors is not None:
            return self._of_a_distance(statistic.draws.errors)
        is_paired, is_maximum = statistic.subject.is_difference, self._is_maximum
        centre, errors, slope, inverse_df = self._centre, (error, error), 0.0, 0.0
        sizes = self.measurement.sizes
        n_units = max(sizes.behind(self._spec, sizes.effective), _FEWEST_DF + 1)
        skew = 0.0
        if not self._is_rough:
            influences = statistic.influences
            weight = _KURTOSIS_OF_A_DIFFERENCE if is_paired else _KURTOSIS
            inverse_df = weight * max(influences.kurtosis, 0)
            skew = influences.skewness * error * (_SKEWNESS_OF_A_DIFFERENCE if is_paired else 1)
        if not sizes.is_independent:
            inverse_df = self._with_few_units(inverse_df, n_units)
        if self._is_rough and not (is_paired or is_maximum):
            errors = self._errors_from_quantiles()
        if not is_paired:
            low, high = statistic.limits
            if low < centre < high:  # The variance is taken to vanish at the bounds.
                slope = error**2 * (1 / (centre - low) - 1 / (high - centre))
            if self._is_rough:
                slope *= _SLOPE_OF_A_MAXIMUM if is_maximum else _SLOPE_AT_A_POINT
        stretch = math.sqrt(n_units / (n_units - 1)) * (_ERROR_OF_A_MAXIMUM if is_maximum else 1)
        errors = errors[0] * stretch, errors[1] * stretch
        df = max(1 / inverse_df, _FEWEST_DF) if inverse_df else math.inf
        slopes, ranking = (max(-slope, -skew), max(slope, skew)), ranking_of(self._spec)
        if ranking and ranking.can_collapse and not is_paired and centre > 0:
            # A curve that runs along its limit can cross it late by luck, so the low side widens.
            slopes = max(slopes[0], _SLOPE_OF_A_COLLAPSE * error**2 / centre), slopes[1]
        # A macro average's bias comes from chance in the classes' sizes, which may have been fixed.
        may_be_unbiased = len(sizes.classes) > 2
        seen = BootstrapScore(statistic.value, centre, errors, slopes, df, may_be_unbiased)
        return self._allowing(seen, self._onset)

    @property
    def _onset(self) -> float:
        """How many standard errors an unseen row's effect must reach for half of it to count."""
        is_paired = self.statistic.subject.is_difference
        onset = ONSET_OF_A_DIFFERENCE if is_paired else ONSET
        if self.measurement.sizes.scope(self._spec):
            # The spread of a class's total can hide that the few rows at the top show none.
            return onset if is_paired else onset / 2
        # Among a few dozen rows, one row rivals the standard error even if none was missed. Uneven
        # weights do not make the rows few in this sense, since a missed row may be a heavy one.
        return onset * min(1 + (_FEW_ROWS / max(self._n_observations, self._n_rows)) ** 2, 2)

    def _with_few_units(self, from_kurtosis: float, n_units: float) -> float:
        """The inverse degrees of freedom of groups or weighted rows.

        A class with few equal units also has a high kurtosis, and that must count only once. If
        the units are uneven, the sample may lack the largest, and the two shares add up.
        """
        sizes, from_units = self.measurement.sizes, 1 / (n_units - 1)
        unevenness = 1 - n_units / max(sizes.behind(self._spec, sizes.units), n_units)
        smaller, larger = sorted((from_kurtosis, from_units))
        return larger + smaller * min(unevenness / _CLEARLY_UNEVEN, 1)

    def _errors_from_quantiles(self) -> tuple[float, float]:
        """The spread on each side. Quantiles repeat a value's bias, so it is allowed for twice."""
        low, high = Bootstrap(self.statistic.ordered).bounds(self.level)
        low, high = low - 2 * max(self._clear_bias, 0), high - 2 * min(self._clear_bias, 0)
        z = critical_value(self.level)
        return max(self._centre - low, 0) / z, max(high - self._centre, 0) / z

    def _of_a_distance(self, by_model: Array) -> BootstrapScore:
        statistic, sizes = self.statistic, self.measurement.sizes
        is_paired = statistic.subject.is_difference
        baseline = by_model[0] if is_paired else None
        seen = distance_interval(statistic.value, by_model[statistic.index], baseline, self.level)
        n_units = max(sizes.effective[-1], _FEWEST_DF + 1)
        stretch = math.sqrt(n_units / (n_units - 1))
        errors = seen.errors[0] * stretch, seen.errors[1] * stretch
        seen = replace(seen, errors=errors, df=float(n_units - 1))
        return self._allowing(seen, ONSET_OF_A_DIFFERENCE if is_paired else ONSET)

    def for_a_gate(self, interval: BootstrapScore) -> tuple[float, float]:
        """Bounds that allow more for unseen rows, since a wrong pass is costly."""
        low, high = interval.bounds(self.level)
        if low <= 0 <= high:  # A gain that the interval shows needs no more proof.
            low, high = self._allowing(interval, ONSET_OF_A_GATE).bounds(self.level)
        sizes, span = self.measurement.sizes, self._span
        if sizes.n >= _ENOUGH_TO_SHOW_DAMAGE or math.isinf(span):
            return low, high
        # A share of damaged rows can be absent from a small sample altogether.
        reach = _DAMAGED_ROWS * min(span, 1) / max(sizes.n, self._n_rows)
        return min(low, interval.value - reach), max(high, interval.value + reach)

    def _allowing(self, interval: BootstrapScore, onset: float) -> BootstrapScore:
        """Widen for a row that the sample may have missed, if its effect rivals the error."""
        slopes = list(interval.slopes)
        for side, error in enumerate(interval.errors):
            least = _NEGLIGIBLE * onset * error
            if (effect := self._unseen(side, least)) > least:
                slopes[side] = max(slopes[side], float(slope_for(effect, error, onset)))
        return replace(interval, slopes=(slopes[0], slopes[1]))

    def _unseen(self, side: int, least: float) -> float:
        """How far one more row could move the statistic. Under `least`, it may be given as 0."""
        statistic, n_rows, span = self.statistic, self._n_rows, self._span
        has_exposure = self._spec.needs == "probabilities"
        if self._spec.needs == "results" and math.isinf(span):
            extreme = (
                self._exposure.change if statistic.subject.is_difference else self._exposure.mistake
            )
            return float(extreme[statistic.index]) / n_rows
        if scope := self.measurement.sizes.scope(self._spec):
            if statistic.subject.is_difference:
                return scope.ceiling / n_rows
            return _UNSEEN_MISTAKE * abs(side * scope.ceiling - self._centre) / n_rows
        if not statistic.subject.is_difference:
            room = abs(statistic.limits[side] - self._centre)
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
        if not (change and self._error):  # Models that agree on every row show nothing.
            change = min(most, max(float(self._exposure.mistake[statistic.index]), 1))
        return change / n_rows

    @cached_property
    def _n_observations(self) -> float:
        """The rows of the smallest class that the metric rests on, whatever their weights."""
        sizes = self.measurement.sizes
        return sizes.behind(self._spec, np.append(sizes.observations, sizes.n))

    @cached_property
    def _n_rows(self) -> float:
        """The number of rows that one more row would join. Uneven weights make it smaller."""
        spec, sizes, draws = self._spec, self.measurement.sizes, self.statistic.draws
        effective, units = sizes.behind(spec, sizes.effective), sizes.behind(spec, sizes.units)
        n_rows = max(self._n_observations * effective / max(units, 1), 1)
        if spec.is_plain_mean and ranking_of(spec) and not spec.is_of_one_class:
            n_rows *= max(len(sizes.classes) / 2, 1)  # A row can move two classes' values, no more.
        if sizes.scope(spec):
            return n_rows
        if (spec.needs == "labels" or self._is_rough) and math.isfinite(self._span):
            # Such a metric may count more rows than one class's. Its own variance tells how many.
            index = 0 if self.statistic.subject.is_difference else self.statistic.index
            own = Statistic(self.statistic.subject._replace(is_difference=False), draws, index)
            (low, high), error = spec.bounds, own.standard_error
            if error > 1e-9:
                return max(n_rows, (own.value - low) * (high - own.value) / (high - low) / error**2)
        return n_rows

    @cached_property
    def _centre(self) -> float:
        statistic = self.statistic
        if self._is_rough and (statistic.subject.is_difference or not self._is_maximum):
            return statistic.value
        return float(np.clip(statistic.value - self._clear_bias, *statistic.limits))

    @cached_property
    def _clear_bias(self) -> float:
        """The replicates' bias, shrunk to 0 where it does not stand out from their noise."""
        bias = self.statistic.ordered.mean() - self.statistic.value
        if self._is_maximum:  # Resampling shows only a part of a maximum's bias.
            return bias * _BIAS_OF_A_MAXIMUM
        return bias / (1 + (_LEAST_BIAS * self._error / bias) ** 2) if abs(bias) > 1e-150 else bias

    @property
    def _error(self) -> float:
        statistic, spec, sizes = self.statistic, self._spec, self.measurement.sizes
        is_share = spec.is_proportion and spec.definition.has_fixed_trials
        if is_share and sizes.is_weighted and not statistic.subject.is_difference:
            # A few heavy rows can all be right by luck, and so hide their variance.
            n_trials = max(sizes.behind(spec, sizes.effective), 1)
            if n_trials < _ENOUGH_HEAVY_ROWS and not sizes.is_grouped:
                binomial = statistic.value * (1 - statistic.value) / n_trials
                return max(statistic.standard_error, math.sqrt(binomial))
        is_one_maximum = (
            self._is_maximum and spec.is_of_one_class and not spec.is_absent_from(sizes.classes)
        )
        if is_one_maximum and not (sizes.is_grouped or statistic.subject.is_difference):
            # The best of many points tends to be one where a rate is near 0 or 1 by luck, and so
            # seems to vary little. The floor is the error at a point where both rates are alike.
            sides = sizes.sides(sizes.effective, spec.positive_class(sizes.classes))
            if 0 < min(sides) < _ENOUGH_HEAVY_ROWS:
                alike = math.sqrt((1 - self._centre**2) / 4 * (1 / sides[0] + 1 / sides[1]))
                return max(statistic.standard_error, _LEAST_ERROR_OF_A_MAXIMUM * alike)
        return statistic.standard_error

    @property
    def _exposure(self) -> Exposure:
        assert self.measurement.exposures is not None
        return self.measurement.exposures.of(self.measurement.segment, self._spec)

    @property
    def _spec(self) -> MetricSpec:
        return self.statistic.subject.spec

    @property
    def _span(self) -> float:
        return self._spec.definition.span(len(self.measurement.sizes.classes))

    @property
    def _is_rough(self) -> bool:
        """Whether it is read at one point of a ranking, where a jackknife is mostly noise."""
        ranking = ranking_of(self._spec)
        return bool(ranking and ranking.window)

    @property
    def _is_maximum(self) -> bool:
        ranking = ranking_of(self._spec)
        return bool(ranking and ranking.is_maximum)
