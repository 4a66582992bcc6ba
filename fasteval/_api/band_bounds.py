"""From the resamples of any curve to the bounds of its band."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasteval._engine.ranked import RankedRows, RankingSampler
from fasteval._engine.resample import Statistic
from fasteval._engine.sizes import LEAST_UNITS
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats
from fasteval._inputs.limits import require_memory
from fasteval._intervals.enough import why_no_band
from fasteval._intervals.proportions import wilson_bounds
from fasteval._intervals.rules import critical_value

MOST_FOCI = 128  # Up to this many points, the bins of scores are made finest near them.
FEW_ROWS = 10  # With fewer successes or failures, resamples vary a proportion too little.

_ENOUGH_FOR_JOINT = 150


class CurveQuantiles(NamedTuple):
    """Pointwise quantiles of the resampled curves.

    `tail` is the probability beyond each bound. `positives` and `negatives` are the effective sizes
    of the classes.
    """

    low: Array
    high: Array
    tail: float
    positives: float
    negatives: float

    def binomial(self, share: Array, trials: Array | float) -> tuple[Array, Array]:
        return wilson_bounds(share, trials, critical_value(1 - 2 * self.tail))

    def at_least_binomial(self, share: Array, trials: Array | float) -> tuple[Array, Array]:
        """The quantiles, widened to the Wilson interval where successes or failures are few."""
        least, most = self.binomial(share, trials)
        is_few = np.minimum(share, 1 - share) * trials < FEW_ROWS
        low = np.where(is_few, np.minimum(self.low, least), self.low)
        return low, np.where(is_few, np.maximum(self.high, most), self.high)


class Trace(NamedTuple):
    """A curve's heights at some points, and how to find them in resamples of the `sampled`.

    `errs_wide` is whether its simultaneous band is known to be too wide where a class is small.
    """

    value: Array
    sampled: RankingSampler
    statistic: Statistic
    widened: Callable[[CurveQuantiles], tuple[Array, Array]]
    errs_wide: bool = False


class Bounds(NamedTuple):
    low: Array
    high: Array
    method: str
    n_undefined: int
    warnings: tuple[str, ...]


def bounds_of(
    trace: Trace, ranked: RankedRows, settings: Settings, simultaneous: bool, names: tuple[str, str]
) -> Bounds:
    """Resample a curve for its band. `names` are the points' noun and argument, for messages."""
    n_points, remedy = len(trace.value), f"fewer {names[0]} as `{names[1]}`"
    subject = f"A band at {n_points:,} {names[0]}"
    require_memory(3 * 8 * n_points * settings.n_resamples, subject, f"Give {remedy}.")
    curves = trace.sampled.replicates(trace.statistic, n_points, settings, 8 * n_points)
    curves = curves[:, ~np.isnan(curves).any(axis=0)]
    caveats, n_undefined = Caveats(), settings.n_resamples - curves.shape[1]
    sizes = ranked.check_resamples("The band", settings, n_undefined, caveats)
    low = high = np.full(n_points, np.nan)
    if cause := why_no_band(ranked.sizes, curves.shape[1], settings):
        caveats.undefined(f"The band is NaN: {cause}.")
    else:
        tail = (1 - settings.confidence_level) / 2
        if simultaneous:
            tail = min(tail, _joint_tail(curves, 2 * tail))
            n_outside = tail * (curves.shape[1] + 1)
            _check_joint_band(trace, n_outside, min(sizes), remedy, caveats)
        low, high = np.quantile(curves, [tail, 1 - tail], axis=1, method="weibull")
        low, high = trace.widened(CurveQuantiles(low, high, tail, *sizes))
    return Bounds(low, high, trace.sampled.method("percentile"), n_undefined, caveats.issue())


def _joint_tail(curves: Array, risk: float) -> float:
    """The pointwise tail probability at which a share `risk` of the curves leave the band."""
    n = curves.shape[1]
    # A curve's depth is its most extreme rank at any point, counted from the nearer end.
    depths = np.full(n, n)
    for heights in curves:
        order = np.argsort(heights)
        ordered = heights[order]
        outer = np.minimum(
            ordered.searchsorted(ordered, "right"), n - ordered.searchsorted(ordered)
        )
        depths[order] = np.minimum(depths[order], outer)
    # Resampled curves are rougher than sampled ones and stray more, so go one rank further in.
    return (float(np.quantile(depths, risk, method="lower")) + 1) / (n + 1)


def _check_joint_band(
    trace: Trace, n_outside: float, n_units: float, remedy: str, caveats: Caveats
) -> None:
    if round(n_outside) <= 2:
        caveats.add(
            "The simultaneous band may be too narrow: it rests on the outermost resamples alone. "
            f"Raise `n_resamples`, or give {remedy}."
        )
    elif LEAST_UNITS <= n_units < _ENOUGH_FOR_JOINT:
        fault = "errs on the wide side" if trace.errs_wide else "may be too narrow"
        caveats.add(
            f"The simultaneous band {fault} with fewer than "
            f"{_ENOUGH_FOR_JOINT} independent rows or groups in a class."
        )
