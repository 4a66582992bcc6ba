"""The Hodges-Lehmann estimate and interval: order statistics of the Walsh averages.

The Walsh averages are (d[i] + d[j]) / 2 for i <= j. They are never all built.
"""

import bisect
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.options import fraction
from fasteval._kernels.signed_rank import scan_sums
from fasteval._show.result import Result, Row
from fasteval._show.table import Figure, Table
from fasteval._significance.null import LowerTail

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
ALTERNATIVES = ("two-sided", "greater", "less")

_SAMPLE_SIZE = 1 << 18


@dataclass(frozen=True, repr=False, eq=False)
class Interval(Result):
    """An estimate of x - y with its bounds, as a test's `confidence_interval` returns it.

    Attributes
    ----------
    value : float
        The estimate.
    low, high : float
        Its bounds. After a one-sided test, one of them is infinite.
    confidence_level : float
        How often the interval should hold the true difference.
    method : str
        How it was found.

    Examples
    --------
    >>> shift = fe.wilcoxon([3, 1, -2, 5, 4, 6, 7, 8]).confidence_interval()
    >>> shift.value, shift.low, shift.high
    (4.25, 1.0, 7.0)
    """

    value: float
    low: float
    high: float
    confidence_level: float
    method: str

    def to_dicts(self) -> list[Row]:
        return [asdict(self)]

    def _tables(self) -> Sequence[Table]:
        return [Table.from_dicts(self.to_dicts(), "Confidence interval for x - y")]


def tail_probability(confidence_level: float, alternative: str) -> float:
    """The chance that one bound misses."""
    level = fraction(confidence_level, "confidence_level")
    return (1 - level) / 2 if alternative == "two-sided" else 1 - level


def open_ended(low: float, high: float, alternative: str) -> tuple[float, float]:
    """A one-sided test bounds the difference on one side only."""
    return (
        -math.inf if alternative == "less" else low,
        math.inf if alternative == "greater" else high,
    )


def shown_pvalue(pvalue: float) -> Figure:
    """No p-value is truly 0: one that underflowed is shown as a bound."""
    return Figure("< 1e-300" if pvalue == 0 else f"{pvalue:.4g}".replace("nan", "NaN"))


def hodges_lehmann(
    ascending: Array, confidence_level: float, alternative: str, *, exact: bool
) -> Interval:
    """The estimate and interval from all the sorted differences, zeros among them."""
    tail = tail_probability(confidence_level, alternative)
    n = len(ascending)
    last = n * (n + 1) // 2 - 1
    if tail < 0.5**n:  # not even n equal signs would be rare enough
        outside = -1
    else:
        outside = _exact_critical(n, tail) if exact else _normal_critical(ascending, tail)
    halves = ascending / 2
    middle = [walsh_average(halves, index) for index in {last // 2, (last + 1) // 2}]
    low, high = -math.inf, math.inf
    if outside >= 0 and alternative != "less":
        low = walsh_average(halves, min(outside, last))
    if outside >= 0 and alternative != "greater":
        high = walsh_average(halves, max(last - outside, 0))
    method = f"Hodges-Lehmann, {'exact' if exact else 'asymptotic'}"
    return Interval(middle[0] / 2 + middle[-1] / 2, low, high, float(confidence_level), method)


def _exact_critical(n: int, tail: float) -> int:
    """The largest t with P(T <= t) <= tail, for untied ranks.

    The same value serves for tied data. If a vanishing symmetric jitter breaks the ties, the
    interval of the jittered data has its level, and tends to the closed interval of the data.
    """
    total = n * (n + 1) // 2
    limit = total // 2 if tail < 0.5 else total
    cdf = LowerTail(np.arange(1, n + 1), limit, tail)
    return bisect.bisect_right(range(limit + 1), tail, key=cdf) - 1


def _normal_critical(ascending: Array, tail: float) -> int:
    """The critical value by the normal approximation.

    The tie correction counts only equal differences, since d and -d are not tied after a shift.
    """
    n = len(ascending)
    ends = np.flatnonzero(ascending[1:] != ascending[:-1])
    ties = np.diff(ends, prepend=-1, append=n - 1).astype(float)
    variance = n * (n + 1) * (2 * n + 1) / 24 - (ties * (ties * ties - 1)).sum() / 48
    return math.floor(n * (n + 1) / 4 + special.ndtri(tail) * math.sqrt(variance))


def walsh_average(halves: Array, index: int) -> float:
    """The Walsh average at `index` in ascending order, given half of each sorted difference.

    Each round samples the averages that are still candidates, and counts those below two
    pivots that should enclose the answer. A poor sample costs time, never accuracy.
    """
    low, high = -math.inf, math.inf
    start, stop = 0, len(halves) * (len(halves) + 1) // 2  # the indexes strictly between the two
    while True:
        step = -((start - stop) // _SAMPLE_SIZE)
        sample = np.empty(-((start - stop) // step))
        _scan(halves, low, high, step, sample)
        sample.sort()
        if step == 1:
            return float(sample[index - start])
        margin = 3 * math.isqrt(len(sample)) // 2
        around = (index - start) // step + np.array([-margin, margin])
        for pivot in sample.take(around, mode="clip").tolist():
            if not low < pivot < high:
                continue
            at_most, below = _scan(halves, pivot, pivot, 1, np.empty(0))
            if below <= index < at_most:
                return pivot
            if index < below:
                high, stop = pivot, below
            else:
                low, start = pivot, at_most


def _scan(halves: Array, low: float, high: float, step: int, sample: Array) -> tuple[int, int]:
    """How many averages are at most `low`, and how many below `high`. Fills `sample`."""
    cursor = np.array([len(halves), len(halves), 0, 0, 0], np.int64)
    for rows in stretches(len(halves)):
        scan_sums(halves, rows.start, rows.stop, low, high, step, cursor, sample)
    return int(cursor[2]), int(cursor[3])
