"""The default interval of a resampled statistic. docs/default-interval.md has the same formula.

The constants were chosen on the development populations of `bench/study`.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._engine.resample import Influences
from fasteval._inputs.arrays import Array
from fasteval._intervals.finish import ROUNDING, Measured
from fasteval._intervals.rules import Bootstrap, BootstrapScore, Pair, critical_value, quietly
from fasteval._metrics.definition import Profile, RowEffect, Scope
from fasteval._metrics.ranking import ranking_of

_BIAS_OF_A_MAXIMUM, BIAS_OF_MANY_POINTS = 1.7, 3.5
_KURTOSIS, _UNEVENNESS, _FEWEST_DF = 0.1, 3.0, 2.0
_GROWTH = 0.6
_MISTAKE, _BALANCED_MISTAKE = 0.85, 0.5
_COMMON, _RARE, _AT_THE_TOP = 0.3, 3.0, 1.5
ONSET, ONSET_OF_COUNTS = 1 / 3, 4.0
_ABSENT_ROWS, _AT_THE_TOP_OF_A_GATE = 3.0, 5.0


@quietly
def slope_for(effect: Array, error: Array, onset: Any) -> Array:
    """The row's whole effect where that dwarfs the standard error, and none where it is small."""
    return np.asarray(effect / (1 + (onset * error / np.maximum(effect, 1e-300)) ** 4))


class Auto:
    """Builds a `BootstrapScore` that allows for bias, few units, skew and an unseen row."""

    def __init__(self, measured: Measured) -> None:
        self._measured, self._statistics, self._flat = measured, measured.statistics, measured.flat
        self._spec, self._sizes, self._is_paired = measured.spec, measured.sizes, measured.is_paired
        self._profile = self._spec.profile
        self._z = critical_value(measured.settings.confidence_level)

    @cached_property
    @quietly
    def rule(self) -> BootstrapScore:
        effects, onset = self._unseen_change() if self._is_paired else self._unseen_mistake()
        down, up = (
            np.minimum(slope, 0) + np.maximum(slope, slope_for(effect / self._n_rows, error, onset))
            for slope, effect, error in zip(self._slopes, effects, self._errors, strict=True)
        )
        # The estimate of a bias is noisy, and classes whose sizes were fixed by design have none.
        return BootstrapScore(
            self._statistics.value, self._centre, self._errors, (down, up), self._df, True
        )

    @quietly
    def gate_bounds(self) -> Array:
        """Bounds that also allow for damage which the sample lacks altogether."""
        rule, value = self.rule, self._statistics.value
        low, high = rule.bounds(self._z)
        if self._profile is Profile.TOP_HEAVY:
            # A negative at the top lowers every precision. A shown gain needs no more proof.
            effects = _AT_THE_TOP_OF_A_GATE * self._changes * ((low <= 0) & (high >= 0))
            slopes = slope_for(effects / self._n_rows, np.array(rule.errors), ONSET)
            down, up = np.maximum(slopes, rule.slopes)
            low, high = replace(rule, slopes=(down, up)).bounds(self._z)
        harm = np.where(np.isfinite(self._span), np.minimum(self._span, 1), 0)
        n_units = np.maximum(self._flat(self._sizes.units[-1]), 1)
        n_rows = n_units * self._apart(self._flat(self._sizes.n) / n_units)
        reach = _ABSENT_ROWS * harm / np.maximum(n_rows, self._n_rows)
        bound = self._statistics.error_bound
        return np.stack(
            [np.minimum(low, value - reach) - bound, np.maximum(high, value + reach) + bound]
        )

    @cached_property
    def _centre(self) -> Array:
        value, mean = self._statistics.value, self._statistics.spread.mean
        return np.asarray(np.clip(value - self._bias * (mean - value), *self._statistics.limits))

    @property
    def _bias(self) -> float:
        """The bias, as a multiple of that which the replicates show."""
        profile, classes = self._profile, self._sizes.classes
        has_many = len(classes) > 2 or classes.is_multilabel
        # An average keeps each class's bias and has less error, so the part not shown matters.
        if has_many and self._spec.average in ("macro", "weighted"):
            if profile.is_rough:
                return BIAS_OF_MANY_POINTS
            if profile is Profile.TOP_HEAVY:
                return _BIAS_OF_A_MAXIMUM
        # Two models' maxima are about equally biased.
        if profile is Profile.MAXIMUM and not self._is_paired:
            return _BIAS_OF_A_MAXIMUM
        return float(profile.is_smooth)

    @cached_property
    def _errors(self) -> Pair:
        """The standard error on each side."""
        down = up = self._statistics.spread.standard_error
        can_jump = Profile.MAXIMUM if self._is_paired else Profile.POINT
        if self._profile is Profile.DISTANCE:
            down, up = self._errors_of_a_distance()
        elif self._profile in (Profile.COLLAPSING, can_jump):
            # A point that moves to another score makes a jump, which outreaches a normal curve.
            value, ends = self._statistics.value, Bootstrap(self._statistics.replicates)
            low, high = ends.bounds(self._z)
            down, up = np.maximum(np.stack([value - low, high - value]) / self._z, down)
        if self._sizes.is_independent:
            return down, up
        stretch = np.sqrt(self._n_units / (self._n_units - 1))
        return down * stretch, up * stretch

    def _errors_of_a_distance(self) -> Array:
        """The value overshoots the truth by at least the noise along the signs of the gaps, and by
        at most what noise adds where the doubtful gaps are in truth 0.

        Each bound takes the case that is worse for it, after Fang and Santos (2019).
        """
        measured, value = self._measured, self._statistics.value
        rows, overshoots = measured.family.rows, measured.replicates.overshoots
        own = np.stack([overshoots[row] for row in rows], axis=1)
        if self._is_paired:
            # Models that share their noise need not share their bias, unless they are the same.
            is_same = np.isclose(
                own[:, :, 1:], own[:, :, :1], rtol=0, atol=ROUNDING, equal_nan=True
            )
            differs = ~is_same.all(axis=(0, -1)) | (value.reshape(measured.shape) != 0)
            own = (own[:, :, 1:] - own[::-1, :, :1]) * differs[..., None]
        own = own.reshape(2, len(value), -1)
        is_defined = np.isfinite(own).all(axis=0)
        tail = (1 - measured.settings.confidence_level) / 2
        (least, most), n = np.where(is_defined, own, np.nan), is_defined.sum(axis=-1)
        reaches = (
            Bootstrap(most).quantile((1 - tail) * (n + 1) - 1),
            -Bootstrap(least).quantile(tail * (n + 1) - 1),
        )
        return np.asarray(np.maximum(reaches, 0) / self._z)

    @property
    def _df(self) -> Array:
        inverse = _KURTOSIS * np.maximum(self._influences.kurtosis, 0)
        if not self._sizes.is_independent:
            # If the units are uneven, the sample may lack the largest.
            kept = self._n_units / np.maximum(self._behind(self._sizes.units), self._n_units)
            inverse = inverse + (1 + _UNEVENNESS * (1 - kept)) / (self._n_units - 1)
        return np.asarray(np.maximum(1 / inverse, _FEWEST_DF))

    @property
    def _slopes(self) -> Pair:
        """How fast the variance changes on each side. It falls only if range and skew agree."""
        centre, error, (low, high) = self._centre, self._errors[0], self._statistics.limits
        by_skew, by_range = error * self._influences.skewness, 0 * error
        by_luck: Any = -np.inf
        if not (self._is_paired or self._profile is Profile.DISTANCE):
            below, above = (
                np.nan_to_num(error * (error / np.maximum(room, error)))
                for room in (centre - low, high - centre)
            )
            by_range = (below - above) * ((low < centre) & (centre < high))
            if self._profile in (Profile.MAXIMUM, Profile.COLLAPSING):
                # A curve that is nearly flat can peak high, or cross its limit late, by luck alone.
                by_luck = below
        down, up = np.maximum(-by_range, -by_skew), np.maximum(by_range, by_skew)
        return _GROWTH * np.maximum(down, by_luck), _GROWTH * up

    def _unseen_mistake(self) -> tuple[list[Any], Any]:
        """What a row that the model gets wrong could do on each side, and the onset."""
        spec, centre = self._spec, self._centre
        if self._scope:
            ends: Any = (0, self._flat(self._scope.ceiling))
            return [_MISTAKE * abs(end - centre) for end in ends], ONSET
        if self._is_of_results:
            return self._unseen_result(self._row_effect.mistake), ONSET
        is_of_probabilities = spec.needs == "probabilities"
        beyond = self._row_effect.mistake if is_of_probabilities else 0.0
        share = _BALANCED_MISTAKE if self._profile is Profile.BALANCED else _MISTAKE
        weight = share * (np.isfinite(self._span) | is_of_probabilities)
        return [
            weight * (beyond if math.isinf(limit) else np.minimum(abs(limit - centre), 1))
            for limit in self._statistics.limits
        ], ONSET

    def _unseen_change(self) -> tuple[list[Any], Any]:
        """What a row on which the models differ could do on each side, and the onset."""
        spec, span = self._spec, self._span
        if self._scope:
            return [_MISTAKE * self._flat(self._scope.ceiling)] * 2, ONSET_OF_COUNTS
        if spec.needs == "labels":
            beyond = bool(spec.definition.ratio) * np.maximum(self._statistics.scale, 1)
            whole = np.where(np.isfinite(span), np.minimum(span, 1), beyond)
            return [_MISTAKE * whole] * 2, ONSET_OF_COUNTS
        if self._is_of_results:
            return self._unseen_result(self._row_effect.common_rise), ONSET
        sides = self._changes
        if self._profile is Profile.TOP_HEAVY:
            sides = _AT_THE_TOP * np.sqrt(sides)
        # Models that agree on every row show nothing, and a count changes by whole rows.
        is_whole = ~(sides.max(axis=0) * self._statistics.spread.standard_error > 0)
        whole = _MISTAKE * np.minimum(np.maximum(self._row_effect.mistake, 1), span)
        onset = np.where(is_whole | self._profile.is_rough, ONSET_OF_COUNTS, ONSET)
        return list(np.where(is_whole, whole, sides)), onset

    def _unseen_result(self, largest: Array) -> list[Array]:
        """A sample is likely to lack the far end of the tail to which its results are skewed."""
        skewness, spec = self._influences.skewness, self._spec
        down, up = (largest * np.maximum(_COMMON, _RARE * own) for own in (-skewness, skewness))
        # Where results are shares of full marks, an item can fail outright.
        can_fail = spec.bounds == (0, 1) and bool(spec.higher_is_better)
        failure = _MISTAKE * self._statistics.scale * can_fail
        return [np.maximum(down, failure), np.maximum(up, failure * self._is_paired)]

    @cached_property
    def _changes(self) -> Array:
        """The fall and the rise of one more row, judging by how the models differ on these."""
        effect = self._row_effect
        fall = _COMMON * effect.common_fall + _RARE * effect.rare_fall
        rise = _COMMON * effect.common_rise + _RARE * effect.rare_rise
        return np.asarray(np.minimum([fall, rise], self._span))

    @cached_property
    def _row_effect(self) -> RowEffect:
        effects = self._measured.evidence.effects
        assert effects is not None
        return RowEffect(*map(self._measured.of_each, effects))

    @cached_property
    def _n_rows(self) -> Array:
        """The number of rows that one more row would join. Uneven units make it smaller."""
        spec, sizes = self._spec, self._sizes
        per_unit = self._behind(sizes.rows) / np.maximum(self._behind(sizes.units), 1)
        n_rows: Array = np.maximum(self._behind(sizes.effective) * self._apart(per_unit), 1)
        is_of_pairs = spec.is_plain_mean and ranking_of(spec) and not spec.is_of_one_class
        if spec.is_mean_over_classes or is_of_pairs:
            # One mistake concerns two of the classes, and the others dilute it.
            n_rows = n_rows * np.maximum(self._flat(sizes.n_classes) / 2, 1)
        return n_rows

    def _apart(self, n_rows: Array) -> Array:
        """How many separate chances of a mistake a unit of so many rows gives."""
        return np.asarray(n_rows / (1 + np.maximum(n_rows - 1, 0) * self._clustering))

    @cached_property
    def _clustering(self) -> Any:
        if not self._sizes.is_grouped:
            return 0.0
        error, found = self._statistics.spread.standard_error, self._measured.evidence.clustering
        if found is None:
            # The rows are gone. If groups failed as wholes, a share p would vary by about p / n.
            room = np.min([abs(self._statistics.value - end) for end in self._statistics.limits], 0)
            own = np.fmin(error**2 * self._n_units / room, 1)
        else:
            own = np.maximum(found[1:], found[0]) if self._is_paired else found
            own = np.tile(own.ravel(), self._measured.shape[0])
        # A sample with no mistakes cannot show whether they come by rows or by whole groups.
        return np.where(error <= ROUNDING, 1, own)

    @property
    def _is_of_results(self) -> bool:
        """Whether rows have results of any size, of which only those seen give a scale."""
        return self._spec.needs == "results" and not self._spec.proportion

    @cached_property
    def _span(self) -> Array:
        span = self._spec.definition.span(self._sizes.n_classes)
        return self._flat(np.inf if self._is_of_results else span)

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
    def _influences(self) -> Influences:
        if self._profile.is_smooth:
            return self._measured.influences
        return Influences(*np.zeros((2, len(self._statistics))))
