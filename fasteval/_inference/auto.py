"""The default interval of a resampled statistic. docs/coverage.md gives the reasons.

The constants were chosen on the development populations of `bench/study`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.jackknife import Influences
from fasteval._bootstrap.measurement import Measurement
from fasteval._inference.distance import distance_interval
from fasteval._inference.intervals import Bootstrap, critical_value
from fasteval._inference.score import BootstrapScore, student
from fasteval._inference.statistic import Statistic
from fasteval._inference.unseen import (
    ONSET,
    ONSET_OF_A_DIFFERENCE,
    ONSET_OF_A_GATE,
    UnseenRow,
    slope_for,
)
from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import ranking_of


class _Weights(NamedTuple):
    """How much each allowance counts for one kind of statistic.

    Attributes:
        growth: Multiplies the slope on a side where the variance grows.
        kurtosis: Turns the influences' kurtosis into inverse degrees of freedom.
        error: Multiplies the standard error.
    """

    growth: float = 0.0
    kurtosis: float = 0.0
    error: float = 1.0


_SMOOTH = _Weights(growth=0.7, kurtosis=1 / 3)
_TOP_HEAVY = _Weights(growth=0.7, kurtosis=0.06)  # Its top rows have an allowance of their own.
_AT_A_POINT = _Weights(growth=1 / 3, error=1.02)
_MAXIMUM = _Weights(growth=1.45, error=1.02)
_DIFFERENCE = _Weights(growth=0.15, kurtosis=1 / 3)
_DIFFERENCE_OF_MAXIMA = _Weights(error=1.07)
_MANY_COLLAPSES = _Weights(growth=1 / 3, error=1.15)  # The estimate of their bias is noisy too.

_ONSET_OF_RANKS, _ONSET_OF_LOSSES, _DAMAGE_BY_SKEWNESS = 3.7, 4.4, 0.6  # for a difference
_NEGLIGIBLE = 0.25  # of the onset
_LEAST_BIAS = 0.3  # A bias under this share of a standard error is mostly noise.
_BIAS_OF_QUANTILES = 1.5
_BIAS_OF_MANY_TOPS, _BIAS_OF_MANY_POINTS, _BIAS_OF_MANY_COLLAPSES = 1.7, 2.75, 4.5
_LEAST_ERROR_OF_A_MAXIMUM = 0.78
_SLOPE_OF_A_COLLAPSE, _SLOPE_OF_THE_TOP = 0.5, 0.22
_FEWEST_DF, _ENOUGH_HEAVY_ROWS = 2.0, 300
_FEW_ROWS, _CLEARLY_UNEVEN, _WEIGHT_OF_UNEVENNESS = 40, 1 / 3, 3.0
_DAMAGED_ROWS, _ENOUGH_TO_SHOW_DAMAGE = 3.0, 2000


@dataclass(frozen=True)
class Auto:
    """Builds a `BootstrapScore` that allows for skew, few units, an unseen row and bias."""

    statistic: Statistic
    measurement: Measurement
    level: float

    def interval(self) -> BootstrapScore:
        statistic = self.statistic
        if statistic.draws.errors is not None:
            return self._of_a_distance(statistic.draws.errors)
        # A macro average's bias comes from chance in the classes' sizes, which may have been fixed.
        may_be_unbiased = len(self.measurement.sizes.classes) > 2
        # With two classes or labels, the estimate of several maxima's bias is mostly noise.
        may_be_unbiased |= self._is_maximum and not self._is_one_maximum
        df = self._df(min(self._unevenness, 1))
        seen = BootstrapScore(
            statistic.value, self._centre, self._errors, self._slopes, df, may_be_unbiased
        )
        found = self._stretched_for_unevenness(self._allowing(seen, self._onset))
        if self._weights is not _TOP_HEAVY:
            return found
        # The higher the precisions, the more a sample gains by lacking the worst negatives.
        more = _SLOPE_OF_THE_TOP * self._centre**2 / (self._n_units * self._unseen.n_shares)
        return replace(found, slopes=(found.slopes[0] + more, found.slopes[1]))

    @cached_property
    def _weights(self) -> _Weights:
        if self._can_collapse and self._is_average:
            return _MANY_COLLAPSES
        if self._is_paired:
            return _DIFFERENCE_OF_MAXIMA if self._is_maximum else _DIFFERENCE
        if self._is_rough:
            return _MAXIMUM if self._is_maximum else _AT_A_POINT
        return _TOP_HEAVY if self._is_top_heavy else _SMOOTH

    @property
    def _errors(self) -> tuple[float, float]:
        """The standard error on each side."""
        down = up = self._error
        if self._is_one_point and not self._is_paired:
            down, up = self._errors_from_quantiles(_BIAS_OF_QUANTILES * self._clear_bias)
        elif self._is_one_point and self._can_collapse:
            # One model's collapse is a jump, which reaches further than a normal curve does.
            down, up = (max(own, self._error) for own in self._errors_from_quantiles(0.0))
        stretch = self._weights.error * (1 - 1 / self._n_units) ** (-self._unevenness / 2)
        return down * stretch, up * stretch

    def _errors_from_quantiles(self, bias: float) -> tuple[float, float]:
        """The spread on each side. Quantiles repeat a value's bias, so they are widened by it."""
        low, high = Bootstrap(self.statistic.ordered).bounds(self.level)
        low, high, z = low - max(bias, 0), high - min(bias, 0), critical_value(self.level)
        return max(self._centre - low, 0) / z, max(high - self._centre, 0) / z

    @property
    def _slopes(self) -> tuple[float, float]:
        """How fast the variance changes on each side. It falls only if range and skew agree."""
        centre, error, (low, high) = self._centre, self._error, self.statistic.limits
        # One far row can make the skewness huge, so its effect levels off.
        skewness = self._influences.skewness
        by_skew, by_range = 2 * error * skewness / (1 + 1.5 * abs(skewness)), 0.0
        # Removing a maximum's bias can bring the centre to the bound, where the variance is not 0.
        above = max(centre - low, error) if self._is_maximum else centre - low
        if not self._is_paired and above > 0 and centre < high:
            by_range = error**2 * (1 / above - 1 / (high - centre))
        down, up = (
            slope * self._weights.growth if slope > 0 else slope
            for slope in (max(-by_range, -by_skew), max(by_range, by_skew))
        )
        if (self._can_collapse or self._is_maximum) and not self._is_paired and centre > 0:
            # A curve that is nearly flat can peak high, or cross its limit late, by luck alone.
            down = max(down, _SLOPE_OF_A_COLLAPSE * error**2 / centre)
        return down, up

    def _stretched_for_unevenness(self, interval: BootstrapScore) -> BootstrapScore:
        """Reach as far at 95% as still fewer degrees of freedom would.

        Using them outright would fatten the far tails, and cost adjusted tests their power.
        """
        if self._unevenness <= 1:
            return interval
        z = critical_value(0.95)
        stretch = student(z, self._df(self._unevenness)) / student(z, interval.df)
        down, up = interval.errors
        return replace(interval, errors=(down * stretch, up * stretch))

    def _df(self, unevenness: float) -> float:
        """The degrees of freedom.

        A class with few equal units also has a high kurtosis, and that must count only once. If
        the units are uneven, the sample may lack the largest, and the two shares add up.
        """
        inverse = self._weights.kurtosis * max(self._influences.kurtosis, 0)
        if not self.measurement.sizes.is_independent:
            smaller, larger = sorted((inverse, 1 / (self._n_units - 1)))
            inverse = larger + smaller * unevenness
        return max(1 / inverse, _FEWEST_DF) if inverse else math.inf

    @property
    def _onset(self) -> float:
        """How many standard errors an unseen row's effect must reach for half of it to count."""
        onset = ONSET
        if self._is_paired:
            onset = _ONSET_OF_RANKS if ranking_of(self._spec) else _ONSET_OF_LOSSES
            # A skewed difference comes of rare damage, so more of it is likely to be unseen.
            onset /= 1 + _DAMAGE_BY_SKEWNESS * abs(self._influences.skewness)
        if self.measurement.sizes.scope(self._spec):
            # The spread of a class's total can hide that the few rows at the top show none.
            return onset if self._is_paired else onset / 2
        # Among a few dozen rows, one row rivals the standard error even if none was missed. Uneven
        # weights do not make the rows few in this sense, since a missed row may be a heavy one.
        n_rows = max(self._unseen.n_observations, self._unseen.n_rows)
        return onset * min(1 + (_FEW_ROWS / n_rows) ** 2, 2)

    def _of_a_distance(self, by_model: Array) -> BootstrapScore:
        statistic, sizes, is_paired = self.statistic, self.measurement.sizes, self._is_paired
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
        sizes, span = self.measurement.sizes, self._unseen.span
        if sizes.n >= _ENOUGH_TO_SHOW_DAMAGE or math.isinf(span):
            return low, high
        # A share of damaged rows can be absent from a small sample altogether.
        reach = _DAMAGED_ROWS * min(span, 1) / max(sizes.n, self._unseen.n_rows)
        return min(low, interval.value - reach), max(high, interval.value + reach)

    def _allowing(self, interval: BootstrapScore, onset: float) -> BootstrapScore:
        """Widen for a row that the sample may have missed, if its effect rivals the error."""
        slopes = list(interval.slopes)
        for side, error in enumerate(interval.errors):
            least = _NEGLIGIBLE * onset * error
            if (effect := self._unseen.effect(side, least)) > least:
                slopes[side] = max(slopes[side], float(slope_for(effect, error, onset)))
        return replace(interval, slopes=(slopes[0], slopes[1]))

    @cached_property
    def _unseen(self) -> UnseenRow:
        return UnseenRow(self.statistic, self.measurement, self._centre, self._error)

    @cached_property
    def _n_units(self) -> float:
        """The effective number of units in the smallest class that the metric rests on."""
        sizes = self.measurement.sizes
        return max(sizes.behind(self._spec, sizes.effective), _FEWEST_DF + 1)

    @cached_property
    def _unevenness(self) -> float:
        """From 0 for units of equal weight, to `_WEIGHT_OF_UNEVENNESS` for clearly uneven ones."""
        sizes = self.measurement.sizes
        lost = 1 - self._n_units / max(sizes.behind(self._spec, sizes.units), self._n_units)
        return _WEIGHT_OF_UNEVENNESS * min(lost / _CLEARLY_UNEVEN, 1)

    @cached_property
    def _influences(self) -> Influences:
        return Influences() if self._is_rough else self.statistic.influences

    @cached_property
    def _centre(self) -> float:
        statistic = self.statistic
        # Two models' maxima are about equally biased, unless an average over classes adds it up.
        is_biased = self._is_average or (self._is_maximum and not self._is_paired)
        if self._is_rough and not is_biased:
            return statistic.value
        return float(np.clip(statistic.value - self._clear_bias, *statistic.limits))

    @cached_property
    def _clear_bias(self) -> float:
        """The replicates' bias, shrunk to 0 where it does not stand out from their noise."""
        value, error = self.statistic.value, self.statistic.standard_error
        bias = self.statistic.ordered.mean() - value
        if self._is_one_maximum:
            # The replicates show a noisy part of this bias. The rest follows the cube-root law of
            # a maximum (Kim and Pollard, 1990), by which it is largest where the curve is flat.
            return bias / 2 + (error * (error / max(value, error)) ** (1 / 3) if error else 0.0)
        if self._is_maximum:
            return bias * _BIAS_OF_MANY_POINTS
        if self._is_average:
            bias *= self._hidden_bias
        return bias / (1 + (_LEAST_BIAS * self._error / bias) ** 2) if abs(bias) > 1e-150 else bias

    @property
    def _hidden_bias(self) -> float:
        """The true bias over the replicates', for an average over classes.

        An average keeps each class's bias and has less error, so the part not shown matters.
        """
        if self._is_rough:
            return _BIAS_OF_MANY_COLLAPSES if self._can_collapse else _BIAS_OF_MANY_POINTS
        return _BIAS_OF_MANY_TOPS if self._is_top_heavy else 1.0

    @cached_property
    def _error(self) -> float:
        statistic, spec, sizes = self.statistic, self._spec, self.measurement.sizes
        is_share = spec.is_proportion and spec.definition.has_fixed_trials
        if is_share and sizes.is_weighted and not self._is_paired:
            # A few heavy rows can all be right by luck, and so hide their variance.
            n_trials = max(sizes.behind(spec, sizes.effective), 1)
            if n_trials < _ENOUGH_HEAVY_ROWS and not sizes.is_grouped:
                binomial = statistic.value * (1 - statistic.value) / n_trials
                return max(statistic.standard_error, math.sqrt(binomial))
        if self._is_one_maximum and not self._is_paired:
            return max(statistic.standard_error, self._least_error_of_a_maximum())
        if self._is_maximum and not self._is_paired and statistic.value < 1:
            # The bias moves the value towards 1, where both it and its bias seem to vary less.
            growth = (1 - self._centre**2) / (1 - statistic.value**2)
            return statistic.standard_error * max(growth, 1)
        return statistic.standard_error

    def _least_error_of_a_maximum(self) -> float:
        """A share of the error at a point where both rates are alike.

        The best of many points tends to be one where a rate is near 0 or 1 by luck, and so seems
        to vary little.
        """
        spec, sizes = self._spec, self.measurement.sizes
        sides = sizes.sides(sizes.effective, spec.positive_class(sizes.classes))
        if not 0 < min(sides) < _ENOUGH_HEAVY_ROWS:
            return 0.0
        variance = (1 - self._centre**2) / 4 * (1 / sides[0] + 1 / sides[1])
        if sizes.is_grouped:
            # Rows in groups vary at least as much as the same number of independent ones.
            rows = np.append(sizes.observations, sizes.n)
            variance *= min(sides) / max(sizes.behind(spec, rows), min(sides))
        return _LEAST_ERROR_OF_A_MAXIMUM * math.sqrt(variance)

    @property
    def _spec(self) -> MetricSpec:
        return self.statistic.subject.spec

    @property
    def _is_paired(self) -> bool:
        return self.statistic.subject.is_difference

    @property
    def _is_rough(self) -> bool:
        ranking = ranking_of(self._spec)
        return bool(ranking and ranking.is_rough)

    @property
    def _is_maximum(self) -> bool:
        ranking = ranking_of(self._spec)
        return bool(ranking and ranking.is_maximum)

    @property
    def _is_one_point(self) -> bool:
        """Whether it is a fixed point of one curve, whose replicates are far from normal."""
        return self._is_rough and not (self._is_maximum or self._is_average)

    @property
    def _is_one_maximum(self) -> bool:
        """Whether it is the maximum of one curve, and not an average over classes."""
        spec, classes = self._spec, self.measurement.sizes.classes
        return self._is_maximum and spec.is_of_one_class and not spec.is_absent_from(classes)

    @property
    def _is_average(self) -> bool:
        is_of_classes = self._spec.average in ("macro", "weighted")
        return is_of_classes and len(self.measurement.sizes.classes) > 2

    @property
    def _can_collapse(self) -> bool:
        ranking = ranking_of(self._spec)
        return bool(ranking and ranking.can_collapse)

    @property
    def _is_top_heavy(self) -> bool:
        ranking = ranking_of(self._spec)
        return bool(ranking and ranking.leverage > 1)
