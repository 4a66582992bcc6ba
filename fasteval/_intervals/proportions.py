"""The formulas for proportions of independent rows, their paired differences and their ratios."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._intervals.rules import Pair, Rule, crossing, normal_cdf, quietly
from fasteval._metrics.definition import Ratio
from fasteval._metrics.names import DEFINITIONS

_BISECTIONS = 64


@dataclass(frozen=True)
class Wilson(Rule):
    successes: Any
    trials: Any

    @property
    def standard_error(self) -> Any:
        return np.sqrt(self.successes * (self.trials - self.successes) / self.trials) / self.trials

    def bounds(self, z: Any) -> Pair:
        low, high = wilson_bounds(self.successes / self.trials, self.trials, z)
        return low * (self.successes > 0), np.where(self.successes < self.trials, high, 1.0)


def wilson_bounds(share: Any, trials: Any, z: Any) -> Pair:
    pull = z * z / trials
    reach = np.sqrt(pull * (share * (1 - share) + pull / 4))
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


@dataclass(frozen=True)
class ClopperPearson(Rule):
    successes: Any
    trials: Any

    def bounds(self, z: Any) -> Pair:
        from scipy.special import betaincinv

        both, tail = (self.successes, self.trials - self.successes), normal_cdf(-z)
        low, high = (
            np.where(a > 0, betaincinv(a, b + 1, tail), 0.0) for a, b in (both, both[::-1])
        )
        return low, 1 - high


@dataclass(frozen=True)
class Tango(Rule):
    """Tango's score interval (1998) for (gains - losses) / trials, a paired difference."""

    gains: Any
    losses: Any
    trials: Any

    @property
    def standard_error(self) -> Any:
        squares = self.gains + self.losses - (self.gains - self.losses) ** 2 / self.trials
        return np.sqrt(np.maximum(squares, 0)) / self.trials

    def bounds(self, z: Any) -> Pair:
        n, net, start = (
            self.trials,
            self.gains - self.losses,
            z * self.standard_error + z * z / self.trials / 2,
        )
        sides = np.reshape([-1.0, 1.0], (2, *[1] * np.ndim(start)))

        def statistic(distance: Array) -> Array:
            difference = net / n + sides * distance
            linear = (2 * n - net) * difference - self.gains - self.losses
            spread = difference * (1 - difference)
            root = np.sqrt(np.maximum(linear**2 + 8 * n * self.losses * spread, 0))
            loss_share = (root - linear) / (4 * n)  # its most likely value, given the difference
            return np.where(
                distance > 0, distance / np.sqrt(np.maximum(2 * loss_share + spread, 0) / n), 0
            )

        low, high = net / n + sides * crossing(statistic, z, 1 - sides * net / n, start)
        return low, high

    def score(self) -> Any:
        return abs(self.gains - self.losses) / np.sqrt(np.maximum(self.gains + self.losses, 1))


@dataclass(frozen=True)
class RatioInterval(Rule):
    """For the metric of that `key`, which follows from the ratio of two `shares` or of their odds.

    It is Koopman's interval (1984) for a ratio, and Cornfield's (1956) for odds. Each share has two
    numbers of trials: those behind its low bound, and those behind its high.
    """

    key: str
    parameters: tuple[Any, ...]
    shares: Pair
    top_trials: Pair
    bottom_trials: Pair

    @property
    @quietly
    def standard_error(self) -> Any:
        """The delta method's standard error, from that of the ratio's logarithm."""
        (top, bottom), n, m = self.shares, self.top_trials[0], self.bottom_trials[0]
        if self._part.is_of_odds:
            value = top * (1 - bottom) / (bottom * (1 - top))
            variance = 1 / (n * top * (1 - top)) + 1 / (m * bottom * (1 - bottom))
        else:
            value, variance = top / bottom, (1 - top) / top / n + (1 - bottom) / bottom / m
        chance = self._metric(value)  # The logit of a chance moves as the ratio's logarithm does.
        scale = value if self._part.function is None else chance * (1 - chance)
        return np.where(np.isinf(value), np.nan, np.where(value > 0, scale * np.sqrt(variance), 0))

    @quietly
    def bounds(self, z: Any) -> Pair:
        (top_low, top_high), (bottom_low, bottom_high) = self.top_trials, self.bottom_trials
        given = np.broadcast_arrays(*self.shares, top_low, bottom_low, bottom_high, top_high, z)
        shares, n, m = np.stack(given[:2]), np.stack(given[2:4]), np.stack(given[4:6])
        lowest = _lowest_odds_ratio if self._part.is_of_odds else _lowest_ratio
        low, inverse = lowest(shares, shares[::-1], n, m, z)
        low, high = np.sort(self._metric(np.stack([low, 1 / inverse])), axis=0)
        return low, high

    @property
    def _part(self) -> Ratio:
        return cast(Ratio, DEFINITIONS[self.key].ratio)

    def _metric(self, value: Array) -> Array:
        function = self._part.function
        return value if function is None else function(value, *self.parameters)


def _lowest_ratio(top: Array, bottom: Array, n: Array, m: Array, z: Any) -> Array:
    def is_rejected(log_ratio: Array) -> Array:
        times = np.exp(log_ratio)
        linear, constant = times * (n + m * bottom) + n * top + m, n * top + m * bottom
        root = np.sqrt(np.maximum(linear**2 - 4 * times * (n + m) * constant, 0))
        likeliest = 2 * constant / (linear + root)  # the denominator, given the ratio
        variance = times * likeliest * ((1 - times * likeliest) / n + times * (1 - likeliest) / m)
        return np.asarray(top - times * bottom > z * np.sqrt(np.maximum(variance, 0)))

    return np.exp(_bisected(is_rejected, -200.0, 200.0)[0]) * (top > 0)


def _lowest_odds_ratio(top: Array, bottom: Array, n: Array, m: Array, z: Any) -> Array:
    """The lowest odds ratio of a table with these margins that Pearson's test does not reject."""
    a, b, c, d = n * top, n * (1 - top), m * bottom, m * (1 - bottom)

    def is_kept(shift: Array) -> Array:
        inverse = 1 / (a - shift) + 1 / (b + shift) + 1 / (c + shift) + 1 / (d - shift)
        return np.asarray(shift * shift * inverse <= z * z)

    near, far = _bisected(is_kept, 0.0, np.minimum(a, d))
    return np.where(a * d > 0, (a - near) * (d - near) / ((b + far) * (c + far)), 0.0)


def _bisected(holds: Callable[[Array], Array], low: Any, high: Any) -> Pair:
    """The narrow bracket in which `holds` stops being true."""
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_true = holds(middle)
        low, high = np.where(is_true, middle, low), np.where(is_true, high, middle)
    return low, high
