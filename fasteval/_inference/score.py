"""Score intervals: the values that the data do not reject, given the variance each would imply."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fasteval._inference.intervals import FARTHEST_Z, critical_value, normal_cdf
from fasteval._inputs.arrays import Array


@dataclass(frozen=True)
class BootstrapScore:
    """Wilson's idea for any statistic: at a distance d, the variance is error² + slope * d.

    Each pair is for the low side and the high side. The interval is widened to hold `value`.

    Attributes:
        centre: The value less its bias.
        df: The degrees of freedom of the errors.
        may_be_unbiased: Whether the interval must also serve if the value has no bias after all.
    """

    value: float
    centre: float
    errors: tuple[float, float]
    slopes: tuple[float, float]
    df: float
    may_be_unbiased: bool = False

    def bounds(self, level: float) -> tuple[float, float]:
        down, up = (self._reach(side, critical_value(level)) for side in (0, 1))
        low, high = min(self._centres) - down, max(self._centres) + up
        return min(low, self.value), max(high, self.value)

    def pvalue(self) -> float:
        """The lowest 1 - level at which the interval excludes 0."""
        if (self.centre > 0) != (self.value > 0) or not self.value:
            return 1.0
        side, gap = int(self.value < 0), min(map(abs, self._centres))
        return 2 * normal_cdf(-_border(lambda z: self._reach(side, z) < gap, 0.0, FARTHEST_Z))

    @property
    def _centres(self) -> tuple[float, ...]:
        return (self.centre, self.value) if self.may_be_unbiased else (self.centre,)

    def _reach(self, side: int, z: float) -> float:
        pull, spread = z * z * self.slopes[side] / 2, student(z, self.df) * self.errors[side]
        root = math.hypot(spread, pull)
        return root + pull if pull >= 0 else spread * (spread / (root - pull))


def student(z: float, df: float) -> float:
    """The quantile of Student's t that matches a normal one, by Wallace's formula (1959)."""
    if math.isinf(df):
        return z
    exponent = (z * (8 * df + 3) / (8 * df + 1)) ** 2 / df
    return math.sqrt(df * math.expm1(min(exponent, 200.0)))


def standard_scores(gaps: Array, errors: Array, slopes: Array, dfs: Array) -> Array:
    """For many `BootstrapScore`s at once, the z at which each reaches across its gap."""
    dfs = np.minimum(dfs, 1e9)
    rates, z = ((8 * dfs + 3) / (8 * dfs + 1)) ** 2 / dfs, np.full(gaps.shape, FARTHEST_Z / 2)
    variances, pulls, squares = dfs * errors**2, slopes * gaps, gaps**2
    for step in FARTHEST_Z / 2 ** np.arange(2.0, 24):
        reached = variances * np.expm1(np.minimum(z * z * rates, 200)) + z * z * pulls
        z += np.where(reached < squares, step, -step)
    return np.where(np.isnan(gaps), np.nan, z)


@dataclass(frozen=True)
class Koopman:
    """Koopman's interval (1984) for the ratio of two independent proportions.

    `trials` are the numerator's and the denominator's: first for the low bound, then for the high.
    """

    shares: tuple[float, float]
    trials: tuple[tuple[float, float], tuple[float, float]]

    def bounds(self, level: float) -> tuple[float, float]:
        (top, bottom), z = self.shares, critical_value(level)
        if not top + bottom > 0:
            return math.nan, math.nan
        low = _lowest_ratio(top, bottom, *self.trials[0], z)
        inverse = _lowest_ratio(bottom, top, *self.trials[1][::-1], z)
        return low, 1 / inverse if inverse else math.inf


def _lowest_ratio(top: float, bottom: float, n: float, m: float, z: float) -> float:
    def is_rejected(log_ratio: float) -> bool:
        ratio = math.exp(log_ratio)
        linear, constant = ratio * (n + m * bottom) + n * top + m, n * top + m * bottom
        root = math.sqrt(max(linear**2 - 4 * ratio * (n + m) * constant, 0))
        likeliest = 2 * constant / (linear + root)  # the denominator, given the ratio
        variance = ratio * likeliest * ((1 - ratio * likeliest) / n + ratio * (1 - likeliest) / m)
        return top - ratio * bottom > z * math.sqrt(max(variance, 0))

    return math.exp(_border(is_rejected, -200.0, 200.0)) if top else 0.0


def _border(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Find by bisection the point where `holds` stops being true."""
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
