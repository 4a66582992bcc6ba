"""Intervals from replicates or from a formula. Each can be asked for any confidence level."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol

import numpy as np

from fasteval._inference.ordered import Ordered
from fasteval._inputs.arrays import Array

_NOISE = 1e-12  # Values this close, relative to the largest, differ only by rounding.
FARTHEST_Z = 37.0  # A normal tail beyond this underflows.
_LARGEST_Z = 7.0  # Beyond this, a confidence level is too near 1 for a double.


class IntervalRule(Protocol):
    def bounds(self, level: float) -> tuple[float, float]: ...


def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def normal_quantile(share: float) -> float:
    return NormalDist().inv_cdf(share)


def critical_value(level: float) -> float:
    return -normal_quantile((1 - level) / 2)


def bounds_at(interval: IntervalRule, z: float) -> tuple[float, float]:
    """The bounds at that critical value. Far out, they go on in a straight line."""
    if z <= _LARGEST_Z:
        return interval.bounds(math.erf(z / math.sqrt(2)))
    start, end = bounds_at(interval, 0), bounds_at(interval, _LARGEST_Z)
    low, high = (a + (b - a) * z / _LARGEST_Z for a, b in zip(start, end, strict=True))
    return low, high


def crossing(rising: Callable[[float], float], target: float, most: float = math.inf) -> float:
    """The z at which a function that rises from 0, roughly in proportion, reaches the target."""
    low, high, z = 0.0, math.inf, 2.0
    last_z = last = 0.0
    for _ in range(200):
        found = rising(z)
        if abs(found - target) <= 1e-7 * target:
            break
        low, high = (z, high) if found < target else (low, z)
        if high - low <= 1e-7 * low or low >= most:
            break
        guess = z + (target - found) * (z - last_z) / (found - last) if found != last else math.nan
        last_z, last = z, found
        # The secant's step is taken where it stays inside the bracket, and otherwise a halving.
        z = guess if low < guess < high else 4 * low if math.isinf(high) else (low + high) / 2
    return min(z, most)


@dataclass(frozen=True)
class Stretched:
    """Bounds that are known at one level, and taken to grow in proportion to the critical value."""

    value: float
    low: float
    high: float
    level: float

    def bounds(self, level: float) -> tuple[float, float]:
        stretch = critical_value(level) / critical_value(self.level)
        low, high = (
            bound
            if math.isinf(bound) and stretch
            else self.value + _finite(bound - self.value) * stretch
            for bound in (self.low, self.high)
        )
        return low, high


@dataclass(frozen=True)
class Widened:
    """An interval around a value that can be off by `error_bound`, as one read from bins can."""

    inner: IntervalRule
    error_bound: float

    def bounds(self, level: float) -> tuple[float, float]:
        low, high = self.inner.bounds(level)
        return low - self.error_bound, high + self.error_bound

    def pvalue(self) -> float:
        """The lowest 1 - level at which the interval excludes 0."""
        outside, inside = 0.0, FARTHEST_Z
        for _ in range(50):
            z = (outside + inside) / 2
            low, high = bounds_at(self, z)
            outside, inside = (outside, z) if low <= 0 <= high else (z, inside)
        return 2 * normal_cdf(-outside)


def widened(interval: IntervalRule, error_bound: float) -> IntervalRule:
    return Widened(interval, error_bound) if error_bound > 0 else interval


def unwidened(interval: IntervalRule) -> IntervalRule:
    """The part of an interval that is due to sampling."""
    return interval.inner if isinstance(interval, Widened) else interval


def _finite(reach: float) -> float:
    return 0.0 if math.isinf(reach) else reach


@dataclass(frozen=True)
class Bootstrap:
    """Efron's BCa interval, which is the percentile interval if `bias` and `acceleration` are 0."""

    ordered: Ordered
    bias: float = 0.0
    acceleration: float = 0.0

    @classmethod
    def corrected(cls, ordered: Ordered, value: float, acceleration: float) -> "Bootstrap":
        noise = _NOISE * abs(value)
        below = ordered.n_below(value - noise) + ordered.n_up_to(value + noise)
        halves = min(max(below, 1), 2 * len(ordered) - 1)  # A tie counts half.
        return cls(ordered, normal_quantile(halves / (2 * len(ordered))), acceleration)

    def bounds(self, level: float) -> tuple[float, float]:
        z = critical_value(level)
        return self._quantile(self._share(-z)), self._quantile(self._share(z))

    def pvalue(self) -> float:
        """The lowest 1 - level at which the interval excludes 0."""
        highest, lowest = map(
            self._share_at_zero, (self.ordered.n_up_to(0), self.ordered.n_below(0))
        )
        return min(1.0, 2 * normal_cdf(min(self._z(highest), -self._z(lowest))))

    def _share(self, z: float) -> float:
        shifted = self.bias + z
        scale = 1 - self.acceleration * shifted
        return normal_cdf(self.bias + shifted / scale) if scale > 0 else float(shifted > 0)

    def _z(self, share: float) -> float:
        """The inverse of `_share`."""
        if not 0 < share < 1:
            return math.inf if share else -math.inf
        shifted = normal_quantile(share) - self.bias
        scale = 1 + self.acceleration * shifted
        return shifted / scale - self.bias if scale > 0 else math.copysign(math.inf, shifted)

    def _quantile(self, share: float) -> float:
        index, part = divmod(share * (len(self.ordered) - 1), 1)
        low = self.ordered[int(index)]
        high = self.ordered[int(index) + 1] if part else low
        if math.isinf(low) or low == high:
            return low
        return low + part * (high - low)

    def _share_at_zero(self, count: int) -> float:
        """The share whose quantile is 0, between the first `count` replicates and the rest."""
        if count in (0, len(self.ordered)):
            return float(count > 0)
        below, above = self.ordered[count - 1], self.ordered[count]
        part = 1.0 if math.isinf(below) else below / (below - above)
        return (count - 1 + part) / (len(self.ordered) - 1)


@dataclass(frozen=True)
class Normal:
    value: float
    standard_error: float

    def bounds(self, level: float) -> tuple[float, float]:
        reach = critical_value(level) * self.standard_error
        return self.value - reach, self.value + reach

    def pvalue(self) -> float:
        return 2 * normal_cdf(-abs(self.value) / self.standard_error)


@dataclass(frozen=True)
class Welch:
    """Student's t, with degrees of freedom that need not be whole."""

    value: float
    standard_error: float
    df: float

    def bounds(self, level: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        reach = -float(stdtrit(self.df, (1 - level) / 2)) * self.standard_error
        return self.value - reach, self.value + reach

    def pvalue(self) -> float:
        from scipy.special import stdtr

        return 2 * float(stdtr(self.df, -abs(self.value) / self.standard_error))


@dataclass(frozen=True)
class Wilson:
    successes: float
    trials: float

    @property
    def standard_error(self) -> float:
        return (
            math.sqrt(self.successes * (self.trials - self.successes) / self.trials) / self.trials
        )

    def bounds(self, level: float) -> tuple[float, float]:
        low, high = wilson_bounds(self.successes / self.trials, self.trials, level)
        has_failures = self.successes < self.trials
        return (float(low) if self.successes else 0.0), (float(high) if has_failures else 1.0)


def wilson_bounds(share: Array | float, trials: float, level: float) -> tuple[Array, Array]:
    pull = critical_value(level) ** 2 / trials
    reach = np.sqrt(pull * (share * (1 - share) + pull / 4))
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


@dataclass(frozen=True)
class ClopperPearson:
    successes: float
    trials: float

    def bounds(self, level: float) -> tuple[float, float]:
        from scipy.special import betaincinv

        tail, successes, failures = (1 - level) / 2, self.successes, self.trials - self.successes
        low = float(betaincinv(successes, failures + 1, tail)) if successes else 0.0
        return low, 1 - float(betaincinv(failures, successes + 1, tail)) if failures else 1.0


@dataclass(frozen=True)
class Tango:
    """Tango's score interval (1998) for (gains - losses) / trials, a paired difference."""

    gains: float
    losses: float
    trials: float

    @property
    def standard_error(self) -> float:
        net = self.gains - self.losses
        return math.sqrt(max(0, self.gains + self.losses - net**2 / self.trials)) / self.trials

    def bounds(self, level: float) -> tuple[float, float]:
        z = critical_value(level)
        return self._bound(-1.0, z), self._bound(1.0, z)

    def pvalue(self) -> float:
        changes = self.gains + self.losses
        return (
            2 * normal_cdf(-abs(self.gains - self.losses) / math.sqrt(changes)) if changes else 1.0
        )

    def _bound(self, outside: float, z: float) -> float:
        inside = (self.gains - self.losses) / self.trials
        while (middle := (inside + outside) / 2) not in (inside, outside):
            if self._accepts(middle, z):
                inside = middle
            else:
                outside = middle
        return inside

    def _accepts(self, difference: float, z: float) -> bool:
        n, net = self.trials, self.gains - self.losses
        linear = (2 * n - net) * difference - self.gains - self.losses
        root = math.sqrt(max(0, linear**2 + 8 * n * self.losses * difference * (1 - difference)))
        loss_share = (root - linear) / (4 * n)  # its most likely value, given the difference
        variance = n * (2 * loss_share + difference * (1 - difference))
        return (net - n * difference) ** 2 <= z**2 * variance


def has_no_width(low: float, high: float, scale: float) -> bool:
    """`scale` is the size of the numbers whose rounding could have made the width."""
    return high - low <= _NOISE * scale / 10 or low == high


def standard_deviation(replicates: Array) -> float:
    return Ordered(replicates).standard_deviation()
