"""The default interval of a resampled statistic. docs/coverage.md gives the reasons.

The constants were chosen on the development populations of `bench/study`.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.resample import Influences, spread_of
from fasteval._inputs.arrays import Array
from fasteval._intervals.finish import ROUNDING, Measured
from fasteval._intervals.rules import (
    Bootstrap,
    BootstrapScore,
    Pair,
    critical_value,
    quietly,
    student,
)
from fasteval._metrics.definition import Profile, Scope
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


_LEVERAGE_AT_THE_TOP = 3.5  # A negative near the top lowers the precision of every positive below.

# An unseen row counts half once its effect is this many standard errors.
_ONSET, ONSET_OF_A_DIFFERENCE, _ONSET_OF_A_GATE = 1.5, 3.5, 1.5
_UNSEEN_CHANGE = 2.0  # times the largest change that the sample shows
_UNSEEN_MISTAKE = 0.86  # of the way to the metric's bound
_LARGEST_MISTAKE = 40.0  # No clipped log loss is larger.


@quietly
def slope_for(effect: Array, error: Array, onset: Any) -> Array:
    """The row's whole effect where that dwarfs the standard error, and none where it is small."""
    return np.asarray(effect / (1 + (onset * error / np.maximum(effect, 1e-300)) ** 4))


class Auto:
    """Builds a `BootstrapScore` that allows for skew, few units, an unseen row and bias."""

    def __init__(self, measured: Measured) -> None:
        self._measured, self._statistics, self._flat = measured, measured.statistics, measured.flat
        self._spec, self._sizes, self._is_paired = measured.spec, measured.sizes, measured.is_paired
        spec, self._z = self._spec, critical_value(measured.settings.confidence_level)
        self._is_rough, self._is_maximum = spec.profile.is_rough, spec.profile is Profile.MAXIMUM
        self._can_collapse = spec.profile is Profile.COLLAPSING
        self._is_average = spec.average in ("macro", "weighted") and len(self._sizes.classes) > 2
        self._is_one_maximum = self._is_maximum and spec.is_of_one_class
        # The replicates of a fixed point of one curve are far from normal.
        self._is_one_point = self._is_rough and not (self._is_maximum or self._is_average)

    @cached_property
    @quietly
    def rule(self) -> BootstrapScore:
        if self._spec.profile is Profile.DISTANCE:
            return self._of_a_distance()
        # A macro average's bias comes from chance in the classes' sizes, which may have been fixed.
        may_be_unbiased = self._flat(self._sizes.n_classes) > 2
        # With two classes or labels, the estimate of several maxima's bias is mostly noise.
        may_be_unbiased |= self._is_maximum and not self._is_one_maximum
        df = self._df(np.minimum(self._unevenness, 1))
        value = self._statistics.value
        seen = BootstrapScore(value, self._centre, self._errors, self._slopes, df, may_be_unbiased)
        found = self._stretched_for_unevenness(self._allowing(seen, self._onset))
        if self._weights is not _TOP_HEAVY:
            return found
        # The higher the precisions, the more a sample gains by lacking the worst negatives.
        more = _SLOPE_OF_THE_TOP * self._centre**2 / (self._n_units * self._n_shares)
        return replace(found, slopes=(found.slopes[0] + more, found.slopes[1]))

    @quietly
    def gate_bounds(self) -> Array:
        """Bounds that allow more for unseen rows, since a wrong pass is costly."""
        rule, n = self.rule, self._flat(self._sizes.n)
        low, high = usual = rule.bounds(self._z)
        # A gain that the interval shows needs no more proof.
        low, high = np.where(
            (low <= 0) & (high >= 0), self._allowing(rule, _ONSET_OF_A_GATE).bounds(self._z), usual
        )
        # A share of damaged rows can be absent from a small sample altogether.
        reach = _DAMAGED_ROWS * np.minimum(self._span, 1) / np.maximum(n, self._n_rows)
        reach, bound = (
            reach * ((n < _ENOUGH_TO_SHOW_DAMAGE) & np.isfinite(self._span)),
            self._statistics.error_bound,
        )
        return np.stack(
            [
                np.minimum(low, rule.value - reach) - bound,
                np.maximum(high, rule.value + reach) + bound,
            ]
        )

    @cached_property
    def _weights(self) -> _Weights:
        if self._can_collapse and self._is_average:
            return _MANY_COLLAPSES
        if self._is_paired:
            return _DIFFERENCE_OF_MAXIMA if self._is_maximum else _DIFFERENCE
        if self._is_rough:
            return _MAXIMUM if self._is_maximum else _AT_A_POINT
        return _TOP_HEAVY if self._spec.profile is Profile.TOP_HEAVY else _SMOOTH

    @property
    def _errors(self) -> Pair:
        """The standard error on each side."""
        down = up = self._error
        if self._is_one_point and not self._is_paired:
            down, up = self._errors_from_quantiles(_BIAS_OF_QUANTILES * self._clear_bias)
        elif self._is_one_point and self._can_collapse:
            # One model's collapse is a jump, which reaches further than a normal curve does.
            down, up = np.maximum(self._errors_from_quantiles(0.0), self._error)
        stretch = self._weights.error * (1 - 1 / self._n_units) ** (-self._unevenness / 2)
        return down * stretch, up * stretch

    def _errors_from_quantiles(self, bias: Any) -> Pair:
        """The spread on each side. Quantiles repeat a value's bias, so they are widened by it."""
        low, high = Bootstrap(self._statistics.replicates).bounds(self._z)
        low, high = low - np.maximum(bias, 0), high - np.minimum(bias, 0)
        return np.maximum(self._centre - low, 0) / self._z, np.maximum(
            high - self._centre, 0
        ) / self._z

    @property
    def _slopes(self) -> Pair:
        """How fast the variance changes on each side. It falls only if range and skew agree."""
        centre, error, (low, high) = self._centre, self._error, self._statistics.limits
        # One far row can make the skewness huge, so its effect levels off.
        skewness = self._influences.skewness
        by_skew = 2 * error * skewness / (1 + 1.5 * abs(skewness))
        # Removing a maximum's bias can bring the centre to the bound, where the variance is not 0.
        above = np.maximum(centre - low, error) if self._is_maximum else centre - low
        has_range = (above > 0) & (centre < high) & (not self._is_paired)
        by_range = np.where(has_range, error**2 * (1 / above - 1 / (high - centre)), 0)
        down, up = (
            np.where(slope > 0, slope * self._weights.growth, slope)
            for slope in (np.maximum(-by_range, -by_skew), np.maximum(by_range, by_skew))
        )
        if (self._can_collapse or self._is_maximum) and not self._is_paired:
            # A curve that is nearly flat can peak high, or cross its limit late, by luck alone.
            down = np.where(
                centre > 0, np.maximum(down, _SLOPE_OF_A_COLLAPSE * error**2 / centre), down
            )
        return down, up

    def _stretched_for_unevenness(self, rule: BootstrapScore) -> BootstrapScore:
        """Reach as far at 95% as still fewer degrees of freedom would.

        Using them outright would fatten the far tails, and cost adjusted tests their power.
        """
        if not (self._unevenness > 1).any():
            return rule
        z = critical_value(0.95)
        stretch = student(z, self._df(self._unevenness)) / student(z, rule.df)
        return replace(rule, errors=(rule.errors[0] * stretch, rule.errors[1] * stretch))

    def _df(self, unevenness: Array) -> Array:
        """The degrees of freedom.

        A class with few equal units also has a high kurtosis, and that must count only once. If
        the units are uneven, the sample may lack the largest, and the two shares add up.
        """
        inverse = self._weights.kurtosis * np.maximum(self._influences.kurtosis, 0)
        if not self._sizes.is_independent:
            smaller, larger = np.sort([inverse, 1 / (self._n_units - 1)], axis=0)
            inverse = larger + smaller * unevenness
        return np.asarray(np.maximum(1 / inverse, _FEWEST_DF))

    @property
    def _onset(self) -> Any:
        """How many standard errors an unseen row's effect must reach for half of it to count."""
        onset: Any = _ONSET
        if self._is_paired:
            onset = _ONSET_OF_RANKS if ranking_of(self._spec) else _ONSET_OF_LOSSES
            # A skewed difference comes of rare damage, so more of it is likely to be unseen.
            onset /= 1 + _DAMAGE_BY_SKEWNESS * abs(self._influences.skewness)
        if self._scope:
            # The spread of a class's total can hide that the few rows at the top show none.
            return onset if self._is_paired else onset / 2
        # Among a few dozen rows, one row rivals the standard error even if none was missed. Uneven
        # weights do not make the rows few in this sense, since a missed row may be a heavy one.
        n_rows = np.maximum(self._behind(self._sizes.rows), self._n_rows)
        return onset * np.minimum(1 + (_FEW_ROWS / n_rows) ** 2, 2)

    def _of_a_distance(self) -> BootstrapScore:
        """The value overshoots the truth by at least the noise along the signs of the gaps, and by
        at most what noise adds where the doubtful gaps are in truth 0.

        Each bound takes the case that is worse for it, after Fang and Santos (2019).
        """
        measured, value = self._measured, self._statistics.value
        own = np.stack(
            [measured.replicates.overshoots[row] for row in measured.family.rows], axis=1
        )
        if self._is_paired:
            # Models that share their noise need not share their bias, unless they are the same.
            is_same = np.isclose(
                own[:, :, 1:], own[:, :, :1], rtol=0, atol=ROUNDING, equal_nan=True
            )
            differs = ~is_same.all(axis=(0, -1)) | (value.reshape(measured.shape) != 0)
            own = (own[:, :, 1:] - own[::-1, :, :1]) * differs[..., None]
        own = own.reshape(2, len(value), -1)
        is_defined, tail = (
            np.isfinite(own).all(axis=0),
            (1 - measured.settings.confidence_level) / 2,
        )
        (least, most), n = np.where(is_defined, own, np.nan), is_defined.sum(axis=-1)
        reaches = (
            Bootstrap(most).quantile((1 - tail) * (n + 1) - 1),
            -Bootstrap(least).quantile(tail * (n + 1) - 1),
        )
        df = np.maximum(self._flat(self._sizes.effective[-1]) - 1.0, _FEWEST_DF)
        down, up = np.maximum(reaches, 0) / self._z * np.sqrt((df + 1) / df)
        seen = BootstrapScore(value, value, (down, up), (0 * down, 0 * up), df)
        return self._allowing(seen, ONSET_OF_A_DIFFERENCE if self._is_paired else _ONSET)

    def _allowing(self, rule: BootstrapScore, onset: Any) -> BootstrapScore:
        """Widen for a row that the sample may have missed, if its effect rivals the error."""
        down, up = (
            np.where(
                effect > _NEGLIGIBLE * onset * error,
                np.maximum(slope, slope_for(effect, error, onset)),
                slope,
            )
            for effect, error, slope in zip(self._unseen, rule.errors, rule.slopes, strict=True)
        )
        return replace(rule, slopes=(down, up))

    @cached_property
    def _unseen(self) -> list[Array]:
        """How far one more row of the worst likely kind could move the statistic, down and up."""
        sides = (
            [self._unseen_change()] * 2 if self._is_paired else map(self._unseen_mistake, (0, 1))
        )
        return [own / self._n_rows for own in sides]

    def _unseen_mistake(self, side: int) -> Any:
        spec, limit = self._spec, self._statistics.limits[side]
        is_of_probabilities = spec.needs == "probabilities"
        if self._scope:
            return _UNSEEN_MISTAKE * abs(side * self._flat(self._scope.ceiling) - self._centre)
        if math.isinf(limit):
            return self._row_effect(0) if is_of_probabilities or spec.needs == "results" else 0.0
        leverage = _LEVERAGE_AT_THE_TOP if spec.profile is Profile.TOP_HEAVY and not side else 1
        is_known = np.isfinite(self._span) | is_of_probabilities
        return is_known * _UNSEEN_MISTAKE * np.minimum(abs(limit - self._centre), 1) * leverage

    def _unseen_change(self) -> Any:
        spec, span, is_bounded = self._spec, self._span, np.isfinite(self._span).all()
        is_of_probabilities = spec.needs == "probabilities"
        if spec.needs == "results" and not is_bounded:
            return self._row_effect(1)
        if self._scope:
            return self._flat(self._scope.ceiling)
        if not (is_bounded or is_of_probabilities):
            return bool(spec.definition.ratio) * np.maximum(self._statistics.scale, 1)
        most = (
            _UNSEEN_CHANGE * np.minimum(span, _LARGEST_MISTAKE)
            if is_of_probabilities
            else np.minimum(span, 1)
        )
        if spec.needs == "labels":
            return most
        change = _UNSEEN_CHANGE * self._row_effect(1)
        # Models that agree on every row show nothing.
        return np.minimum(
            np.where(change * self._error > 0, change, np.maximum(self._row_effect(0), 1)), most
        )

    def _row_effect(self, kind: int) -> Array:
        effects = self._measured.evidence.effects
        assert effects is not None
        return self._measured.of_each(effects[kind])

    @cached_property
    def _n_rows(self) -> Array:
        """The number of rows that one more row would join. Uneven weights make it smaller."""
        spec, sizes, measured = self._spec, self._sizes, self._measured
        share = self._behind(sizes.effective) / np.maximum(self._behind(sizes.units), 1)
        n_rows: Array = np.maximum(self._behind(sizes.rows) * share, 1) * self._n_shares
        if (
            self._scope
            or not (spec.needs == "labels" or self._is_rough)
            or np.isinf(self._span).any()
        ):
            return n_rows
        # Such a metric may count more rows than one class's. Its own variance tells how many.
        (low, high), value = spec.bounds, measured.of_the_baseline(measured.reduced.values)
        error = self._statistics.spread.standard_error
        if self._is_paired:
            error = measured.flat(
                spread_of(measured.replicates.drawn[measured.family.rows, 0]).standard_error
            )
        seen = (value - low) * (high - value) / (high - low) / error**2
        if spec.needs == "labels" and (spec.is_mean_over_classes or spec.definition.is_symmetric):
            # Other classes dilute a row of the smallest only so far, whose rows may agree by luck.
            seen = np.minimum(seen, n_rows * self._flat(sizes.n_classes) / self._span)
        return np.where(error > 1e-9, np.maximum(n_rows, seen), n_rows)

    @property
    def _n_shares(self) -> float:
        """How many pairs of classes an average spans. One row can move the values of one pair."""
        spec = self._spec
        is_average = spec.is_plain_mean and ranking_of(spec) and not spec.is_of_one_class
        return max(len(self._sizes.classes) / 2, 1) if is_average else 1

    @cached_property
    def _span(self) -> Array:
        return self._flat(self._spec.definition.span(self._sizes.n_classes))

    @cached_property
    def _scope(self) -> Scope | None:
        return self._sizes.scope(self._spec)

    def _behind(self, counts: Array) -> Array:
        return self._flat(self._sizes.behind(self._spec, counts))

    @cached_property
    def _n_units(self) -> Array:
        """The effective number of units in the smallest class that the metric rests on."""
        return np.maximum(self._behind(self._sizes.effective), _FEWEST_DF + 1)

    @cached_property
    def _unevenness(self) -> Array:
        """From 0 for units of equal weight, to `_WEIGHT_OF_UNEVENNESS` for clearly uneven ones."""
        lost = 1 - self._n_units / np.maximum(self._behind(self._sizes.units), self._n_units)
        return np.asarray(_WEIGHT_OF_UNEVENNESS * np.minimum(lost / _CLEARLY_UNEVEN, 1))

    @cached_property
    def _influences(self) -> Influences:
        return (
            Influences(*np.zeros((2, len(self._statistics))))
            if self._is_rough
            else self._measured.influences
        )

    @cached_property
    def _centre(self) -> Array:
        statistics = self._statistics
        # Two models' maxima are about equally biased, unless an average over classes adds it up.
        is_biased = self._is_average or (self._is_maximum and not self._is_paired)
        if self._is_rough and not is_biased:
            return statistics.value
        return np.asarray(np.clip(statistics.value - self._clear_bias, *statistics.limits))

    @cached_property
    def _clear_bias(self) -> Any:
        """The replicates' bias, shrunk to 0 where it does not stand out from their noise."""
        value, (_, mean, error) = self._statistics.value, self._statistics.spread
        bias = mean - value
        if self._is_one_maximum:
            # The replicates show a noisy part of this bias. The rest follows the cube-root law of
            # a maximum (Kim and Pollard, 1990), by which it is largest where the curve is flat.
            return bias / 2 + np.where(
                error > 0, error * np.cbrt(error / np.maximum(value, error)), 0
            )
        if self._is_maximum:
            return bias * _BIAS_OF_MANY_POINTS
        # An average keeps each class's bias and has less error, so the part not shown matters.
        if self._is_average and self._is_rough:
            bias *= _BIAS_OF_MANY_COLLAPSES if self._can_collapse else _BIAS_OF_MANY_POINTS
        elif self._is_average and self._spec.profile is Profile.TOP_HEAVY:
            bias *= _BIAS_OF_MANY_TOPS
        return np.where(
            abs(bias) > 1e-150, bias / (1 + (_LEAST_BIAS * self._error / bias) ** 2), bias
        )

    @cached_property
    def _error(self) -> Array:
        spec, sizes, value = self._spec, self._sizes, self._statistics.value
        error = self._statistics.spread.standard_error
        if self._is_paired:
            return error
        if (
            spec.proportion
            and spec.proportion.is_paired
            and sizes.is_weighted
            and not sizes.is_grouped
        ):
            # A few heavy rows can all be right by luck, and so hide their variance.
            n = np.maximum(self._behind(sizes.effective), 1)
            return np.maximum(error, np.sqrt(value * (1 - value) / n) * (n < _ENOUGH_HEAVY_ROWS))
        if self._is_one_maximum:
            return np.maximum(error, self._least_error_of_a_maximum())
        if self._is_maximum:
            # The bias moves the value towards 1, where both it and its bias seem to vary less.
            return error * np.where(
                value < 1, np.maximum((1 - self._centre**2) / (1 - value**2), 1), 1
            )
        return error

    def _least_error_of_a_maximum(self) -> Array:
        """A share of the error at a point where both rates are alike.

        The best of many points tends to be one where a rate is near 0 or 1 by luck, and so seems
        to vary little.
        """
        spec, sizes = self._spec, self._sizes
        one, other = map(
            self._flat, sizes.sides(sizes.effective, spec.positive_class(sizes.classes))
        )
        fewest, variance = np.minimum(one, other), (1 - self._centre**2) / 4 * (1 / one + 1 / other)
        if sizes.is_grouped:
            # Rows in groups vary at least as much as the same number of independent ones.
            variance *= fewest / np.maximum(self._behind(sizes.rows), fewest)
        is_few = (fewest > 0) & (fewest < _ENOUGH_HEAVY_ROWS)
        return np.where(is_few, _LEAST_ERROR_OF_A_MAXIMUM * np.sqrt(variance), 0)
