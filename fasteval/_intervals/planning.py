"""How much more data an interval or a test would need.

A score interval depends on the data's size n and the critical value z only through z² / n. So k
times the data would give the interval that these data give at z / √k.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._intervals.proportions import Tango
from fasteval._intervals.rules import Rule, critical_value, crossing, quietly


def growth_for_width(interval: Rule, level: float, width: float) -> float:
    """The factor by which the data must grow for the interval to be that wide."""
    return float(_growth(lambda z: _width(interval, z), critical_value(level), width))


def growth_for_reach(interval: Rule, z: Any, is_high: Any, reach: Any) -> Any:
    """The growth that brings the low or the high bound at z within `reach` of the value."""

    def bound(at: Any) -> Array:
        return np.where(is_high, *interval.far_bounds(at)[::-1])

    start = bound(0.0)
    return _growth(lambda at: abs(bound(at) - start), z, reach)


def growth_for_effect(
    interval: Rule, error: float, level: float, effect: float, z_power: float
) -> float:
    """The growth at which the interval excludes 0 with that power, given a true `effect`."""
    pull = z_power * error / critical_value(level)
    return float(
        _growth(lambda z: _width(interval, z) / 2 + pull * z, critical_value(level), effect)
    )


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


def _width(interval: Rule, z: Any) -> Any:
    """The width without any allowance for bias, which fades faster than the rest as data grow."""
    (low, high), (start, end) = interval.far_bounds(z), interval.far_bounds(0)
    return high - low - (end - start)


@quietly
def _growth(size_at: Callable[[Any], Any], z: Any, wanted: Any) -> Any:
    return np.square(z / crossing(size_at, wanted))
