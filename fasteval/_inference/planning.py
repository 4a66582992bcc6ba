"""How much more data an interval or a test would need.

A score interval depends on the data's size n and the critical value z only through z² / n. So k
times the data would give the interval that these data give at z / √k.
"""

import math
from collections.abc import Callable

from fasteval._inference.intervals import IntervalRule, Tango, bounds_at, critical_value, crossing


def growth_for_width(interval: IntervalRule, level: float, width: float) -> float:
    """The factor by which the data must grow for the interval to be that wide."""
    return _growth(lambda z: _width(interval, z), level, width)


def growth_for_reach(interval: IntervalRule, level: float, side: int, reach: float) -> float:
    """The growth that brings the low (0) or high (1) bound within `reach` of the value."""
    start = bounds_at(interval, 0)[side]
    return _growth(lambda z: abs(bounds_at(interval, z)[side] - start), level, reach)


def growth_for_effect(
    interval: IntervalRule, error: float, level: float, effect: float, z_power: float
) -> float:
    """The growth at which the interval excludes 0 with that power, given a true `effect`."""
    pull = z_power * error / critical_value(level)
    return _growth(lambda z: _width(interval, z) / 2 + pull * z, level, effect)


def growth_for_mcnemar(
    pilot: Tango, level: float, effect: float, z_power: float, *, is_exact: bool
) -> float:
    """Connor's formula (1987), with a continuity correction for the exact test."""
    # Two models cannot differ by more than the share of rows on which they disagree.
    discordant = max((pilot.gains + pilot.losses) / pilot.trials, effect)
    spread = critical_value(level) * math.sqrt(discordant)
    spread += z_power * math.sqrt(discordant - effect**2)
    root = (spread + math.sqrt(spread**2 + 4 * effect * is_exact)) / (2 * effect)
    return root**2 / pilot.trials


def _width(interval: IntervalRule, z: float) -> float:
    """The width without any allowance for bias, which fades faster than the rest as data grow."""
    (low, high), (start, end) = bounds_at(interval, z), bounds_at(interval, 0)
    return high - low - (end - start)


def _growth(size_at: Callable[[float], float], level: float, wanted: float) -> float:
    z = crossing(size_at, wanted)
    return (critical_value(level) / z) ** 2 if z else math.inf
