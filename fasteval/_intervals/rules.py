"""Rules that give intervals at any critical value z, for one statistic or for an array of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np

from fasteval._engine.resample import spread_of
from fasteval._inputs.arrays import Array, ratio

FARTHEST_Z = 37.0  # A normal tail beyond this underflows.
NOISE = 1e-12  # Values this close, relative to the largest, differ only by rounding.

_LARGEST_Z = 7.0  # Beyond this, a confidence level is too near 1 for a double.
_TOLERANCE = 1e-11

Pair: TypeAlias = tuple[Any, Any]  # for the low side and the high side
quietly = np.errstate(all="ignore")  # A rule gives NaN where it has nothing to go on.


def normal_cdf(z: Any) -> Any:
    return np.asarray(np.frompyfunc(math.erfc, 1, 1)(-z / math.sqrt(2)), float)[()] / 2


def normal_quantile(share: Any) -> Any:
    inside = np.asarray(
        np.frompyfunc(NormalDist().inv_cdf, 1, 1)(np.where((share > 0) & (share < 1), share, 0.5)),
        float,
    )
    return np.where(share <= 0, -np.inf, np.where(share >= 1, np.inf, inside))[()]


def critical_value(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


@quietly
def student(z: Any, df: Any) -> Any:
    """The quantile of Student's t that matches a normal one, by Wallace's formula (1959)."""
    exponent = np.square(z * (8 * df + 3) / (8 * df + 1)) / df
    return np.where(np.isinf(df), z, np.sqrt(df * np.expm1(np.minimum(exponent, 200.0))))[()]


@quietly
def crossing(
    rising: Callable[[Array], Array], target: Any, most: Any = np.inf, start: Any = 2.0
) -> Any:
    """Where a function that rises from 0, roughly in proportion, reaches the target, or `most`."""
    x = np.minimum(start, most)
    found = rising(x)
    x = x + np.zeros(np.broadcast(found, target).shape)
    low, high, last_x, last = 0 * x, np.inf + 0 * x, 0 * x, 0 * x
    is_open = (target > 0) & ~np.isnan(found)
    for step in range(200):
        low, high = np.where(found < target, x, low), np.where(found < target, high, x)
        is_open &= (
            ~(abs(found - target) <= _TOLERANCE * target)
            & (high - low > _TOLERANCE * low)
            & (low < most)
        )
        if not is_open.any():
            break
        guess, last_x, last = x + (target - found) * (x - last_x) / (found - last), x, found
        # A secant can creep, so it gives way to halving at times, and if it leaves the bracket.
        is_safe = (low < guess) & (guess < high) & (step < 8 or step % 3 > 0)
        guess = np.where(is_safe, guess, np.where(np.isinf(high), 4 * low, (low + high) / 2))
        found = rising(x := np.where(is_open, np.minimum(guess, most), x))
    return np.where(np.isnan(found + target), np.nan, x * (target > 0))[()]


@dataclass(frozen=True)
class Rule(ABC):
    @abstractmethod
    def bounds(self, z: Any) -> Pair: ...

    @quietly
    def far_bounds(self, z: Any) -> Pair:
        """The bounds, which beyond any real confidence level go on in a straight line."""
        near = self.bounds(np.minimum(z, _LARGEST_Z))
        if not np.count_nonzero(z > _LARGEST_Z):
            return near
        low, high = (
            np.where(z > _LARGEST_Z, start + (end - start) * z / _LARGEST_Z, end)
            for start, end in zip(self.bounds(0.0), near, strict=True)
        )
        return low, high

    @quietly
    def score(self) -> Any:
        """The critical value at which the interval first holds 0."""
        low, high = self.bounds(0.0)
        is_above, gap = low > 0, np.maximum(np.maximum(low, -high), 0)

        def reach(z: Array) -> Array:
            down, up = self.far_bounds(z)
            return np.where(is_above, low - down, up - high)

        return crossing(reach, gap, FARTHEST_Z)

    def pvalue(self) -> Any:
        """The lowest 1 - level at which the interval excludes 0."""
        return 2 * normal_cdf(-self.score())


@dataclass(frozen=True)
class Mixed(Rule):
    """Statistics that have different rules. Each part has the positions that its rule is for."""

    size: int
    parts: Sequence[tuple[Array, Rule]]

    def bounds(self, z: Any) -> Pair:
        found = np.full((2, self.size), np.nan)
        for places, rule in self.parts:
            found[0, places], found[1, places] = rule.bounds(z[places] if np.ndim(z) else z)
        return found[0], found[1]


@dataclass(frozen=True)
class Stretched(Rule):
    """Bounds that are known at one level, and taken to grow in proportion to the critical value."""

    value: Any
    low: Any
    high: Any
    level: float

    @quietly
    def bounds(self, z: Any) -> Pair:
        stretch = z / critical_value(self.level)
        low, high = (
            self.value + np.where(stretch > 0, (bound - self.value) * stretch, 0)
            for bound in (self.low, self.high)
        )
        return low, high


@dataclass(frozen=True)
class Widened(Rule):
    """An interval around a value that can be off by `error_bound`, as one read from bins can."""

    inner: Rule
    error_bound: Any

    def bounds(self, z: Any) -> Pair:
        low, high = self.inner.bounds(z)
        return low - self.error_bound, high + self.error_bound

    def pvalue(self) -> Any:
        return np.where(self.error_bound > 0, super().pvalue(), self.inner.pvalue())


def widened(rule: Rule, error_bound: Any) -> Rule:
    return Widened(rule, error_bound) if np.count_nonzero(error_bound > 0) else rule


def unwidened(rule: Rule) -> Rule:
    """The part of an interval that is due to sampling."""
    return rule.inner if isinstance(rule, Widened) else rule


@dataclass(frozen=True)
class Bootstrap(Rule):
    """Efron's BCa interval, which is the percentile interval if `bias` and `acceleration` are 0."""

    replicates: Array
    bias: Any = 0.0
    acceleration: Any = 0.0

    @classmethod
    @quietly
    def corrected(cls, replicates: Array, value: Any, acceleration: Any = None) -> "Bootstrap":
        """Without a jackknife, the replicates stand in: they have the influences' skewness."""
        (n, mean, error), at = spread_of(replicates), np.asarray(value)[..., None]
        if acceleration is None:
            scaled = (replicates - mean[..., None]) / error[..., None]
            acceleration = np.nan_to_num(np.nansum(scaled * scaled * scaled, axis=-1) / n) / 6
        noise = np.nan_to_num(NOISE * abs(at), posinf=0)
        below = (replicates < at - noise).sum(-1) + (replicates <= at + noise).sum(-1)
        halves = np.clip(below, 1, 2 * n - 1)  # A tie counts half.
        return cls(replicates, normal_quantile(halves / (2 * n)), acceleration)

    def bounds(self, z: Any) -> Pair:
        low, high = (self.quantile(self._share(own) * (self._n - 1)) for own in (-z, z))
        return low, high

    @quietly
    def pvalue(self) -> Any:
        up_to, below = ((own(self.replicates, 0)).sum(-1) for own in (np.less_equal, np.less))
        highest, lowest = (self._z(self._share_at_zero(own)) for own in (up_to, below))
        return np.minimum(1.0, 2 * normal_cdf(np.minimum(highest, -lowest)))

    @quietly
    def quantile(self, place: Any) -> Any:
        """The replicate at that place among those that are defined, or between two."""
        index, part = np.divmod(np.nan_to_num(place).clip(0), 1)
        low, high = self._at(index), self._at(index + (part > 0))
        return np.where(np.isinf(low) | (low == high), low, low + part * (high - low))[()]

    @cached_property
    def _ordered(self) -> Array:
        return np.sort(self.replicates)

    @cached_property
    def _n(self) -> Any:
        return self.replicates.shape[-1] - np.isnan(self.replicates).sum(-1)

    def _at(self, index: Any) -> Array:
        index = np.asarray(np.minimum(index, self._n - 1), int)
        return np.take_along_axis(self._ordered, index[..., None], axis=-1)[..., 0]

    @quietly
    def _share(self, z: Any) -> Any:
        shifted = np.add(self.bias, z)
        scale = 1 - self.acceleration * shifted
        return np.where(scale > 0, normal_cdf(self.bias + shifted / scale), shifted > 0)

    def _z(self, share: Array) -> Any:
        """The inverse of `_share`."""
        shifted = normal_quantile(share) - self.bias
        scale = 1 + self.acceleration * shifted
        is_finite = (scale > 0) & np.isfinite(shifted)
        return np.where(is_finite, shifted / scale - self.bias, np.copysign(np.inf, shifted))

    def _share_at_zero(self, count: Array) -> Array:
        """The share whose quantile is 0, between the first `count` replicates and the rest."""
        below, above = self._at(count - 1), self._at(count)
        part = np.where(np.isinf(below), 1.0, below / (below - above))
        return np.where(
            (count == 0) | (count == self._n), count > 0, (count - 1 + part) / (self._n - 1)
        )


@dataclass(frozen=True)
class Normal(Rule):
    value: Any
    standard_error: Any

    def bounds(self, z: Any) -> Pair:
        return self.value - z * self.standard_error, self.value + z * self.standard_error

    def score(self) -> Any:
        return ratio(abs(self.value), self.standard_error)


@dataclass(frozen=True)
class Welch(Rule):
    """Student's t, with degrees of freedom that need not be whole."""

    value: Any
    standard_error: Any
    df: Any

    def bounds(self, z: Any) -> Pair:
        from scipy.special import stdtrit

        reach = -stdtrit(self.df, normal_cdf(-z)) * self.standard_error
        return self.value - reach, self.value + reach

    def pvalue(self) -> Any:
        from scipy.special import stdtr

        return 2 * stdtr(self.df, -ratio(abs(self.value), self.standard_error))


@dataclass(frozen=True)
class BootstrapScore(Rule):
    """Wilson's idea for any statistic: at a distance d, the variance is error² + slope * d.

    The interval is widened to hold `value`.

    Attributes:
        centre: The value less its bias.
        df: The degrees of freedom of the errors.
        may_be_unbiased: Whether the interval must also serve if the value has no bias after all.
    """

    value: Any
    centre: Any
    errors: Pair
    slopes: Pair
    df: Any
    may_be_unbiased: Any = False

    def bounds(self, z: Any) -> Pair:
        other, t = np.where(self.may_be_unbiased, self.value, self.centre), student(z, self.df)
        down, up = (_reach(z, t, *own) for own in zip(self.errors, self.slopes, strict=True))
        low, high = np.minimum(self.centre, other) - down, np.maximum(self.centre, other) + up
        return np.minimum(low, self.value), np.maximum(high, self.value)

    def score(self) -> Any:
        error, slope = (
            np.where(self.value < 0, own[1], own[0]) for own in (self.errors, self.slopes)
        )
        gap = np.maximum(self.centre * np.sign(self.value), 0)
        gap = np.where(self.may_be_unbiased, np.minimum(gap, abs(self.value)), gap)
        return crossing(lambda z: _reach(z, student(z, self.df), error, slope), gap, FARTHEST_Z)


@quietly
def _reach(z: Any, t: Any, error: Any, slope: Any) -> Any:
    pull, spread = z * z * slope / 2, t * error
    root = np.hypot(spread, pull)
    return np.where(pull >= 0, root + pull, spread * (spread / (root - pull)))


@dataclass(frozen=True)
class Mover(Rule):
    """The first value less the second, or over it, by the method of Zou and Donner (2008).

    Each side of an estimate's interval implies a variance near that bound. Combining those keeps
    all that the two intervals know of skewness and of small samples. For two independent
    proportions it is Newcombe's hybrid score interval.
    """

    values: Pair
    parts: tuple[Rule, Rule]
    correlation: Any
    is_ratio: bool = False

    @quietly
    def bounds(self, z: Any) -> Pair:
        first, second = self.values
        (down, up), (other_down, other_up) = (
            (np.maximum(value - low, 0), np.maximum(high - value, 0))
            for value, (low, high) in zip(
                self.values, (own.bounds(z) for own in self.parts), strict=True
            )
        )
        if not self.is_ratio:
            gap = first - second
            return gap - self._joined(down, other_up), gap + self._joined(up, other_down)
        inverse = self._lowest_ratio(second, other_down, first, up)
        return self._lowest_ratio(first, down, second, other_up), 1 / inverse

    def _joined(self, one: Array, other: Array) -> Array:
        squares = one * one + other * other - 2 * self.correlation * one * other
        return np.where(np.isinf(one + other), np.inf, np.sqrt(np.maximum(squares, 0)))

    def _lowest_ratio(self, top: Any, down: Array, bottom: Any, up: Array) -> Array:
        """Fieller's bound: the least r at which the interval of top - r * bottom holds 0."""
        constant, linear = top * top - down * down, top * bottom - self.correlation * down * up
        root = np.sqrt(np.maximum(linear * linear - (bottom * bottom - up * up) * constant, 0))
        least = np.where(linear + root > 0, constant / (linear + root), np.inf)
        return np.where((down >= top) | np.isinf(up), 0.0, least)
