"""The exact null distribution of the signed-rank statistic."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.columns import read_numbers
from fasteval._inputs.documented import Column
from fasteval._inputs.errors import InputError, plural
from fasteval._inputs.options import fraction, whole_number
from fasteval._kernels.signed_rank import add_weights, joint_tail
from fasteval._show.result import Result, Row
from fasteval._show.table import Table
from fasteval._stored.state import Field

MOST_RANKS = 5_000
_LARGEST_TOTAL = MOST_RANKS * (MOST_RANKS + 1)  # of that many mid-ranks, counted in halves

# Probabilities are held times 2^SCALE. The kernel raises those below 2^-1200 to that value,
# and all such changes together are far smaller than the last bit of the smallest double.
SCALE = 500
_FLOOR = 2.0 ** (SCALE - 1200)
_MOST_WEIGHTS_A_CALL = 500  # each may double a mass before the kernel scales it back
_MOST_ADDITIONS_A_CALL = 1 << 28

_ROWS_SHOWN = 60


def reduced(weights: Array) -> tuple[Array, int]:
    """The weights divided by their greatest common divisor, and that divisor."""
    unit = int(np.gcd.reduce(weights)) or 1
    return weights // unit, unit


def is_tractable(weights: Array) -> bool:
    return len(weights) <= MOST_RANKS and reduced(weights)[0].sum(dtype=float) <= _LARGEST_TOTAL


def require_tractable(weights: Array, remedy: str) -> None:
    if len(weights) > MOST_RANKS:
        raise InputError(
            f"The exact distribution takes at most {MOST_RANKS:,} ranks (non-zero pairs), "
            f"not {len(weights):,}. {remedy}"
        )
    if not is_tractable(weights):
        raise InputError(
            "These ranks are too large for the exact distribution: their sum is above "
            f"{_LARGEST_TOTAL // 2:,}, that of the ranks 1 to {MOST_RANKS:,}. {remedy}"
        )


def scaled_masses(weights: Array, limit: int, reach: float = math.inf) -> Array:
    """2^SCALE times the probability of each sum from 0 to `limit`, or to the total if less.

    Partial sums that lie over `reach` standard deviations from their mean are not followed.
    """
    total = int(weights.sum())
    mass = np.zeros(min(limit, total) + 1)
    mass[0] = 2.0**SCALE
    half = mass[: total // 2 + 1]
    batch = max(1, min(_MOST_WEIGHTS_A_CALL, _MOST_ADDITIONS_A_CALL // len(half)))
    ascending = np.sort(weights)  # This order keeps the table short for as long as possible.
    before, starts = np.cumsum(ascending) - ascending, _lowest_sums(ascending, reach)
    for part in stretches(len(weights), batch):
        add_weights(half, ascending[part], starts[part], int(before[part.start]), _FLOOR)
    mass[len(half) :] = half[total + 1 - len(mass) : total + 1 - len(half)][::-1]
    return mass


def _lowest_sums(ascending: Array, reach: float) -> Array:
    """As each weight is added, a sum that is at least `reach` deviations below the mean, or 0."""
    deviations = np.sqrt(np.cumsum(np.square(ascending, dtype=float))) / 2
    return ((np.cumsum(ascending) - ascending) / 2 - reach * deviations).clip(0).astype(np.int64)


class LowerTail:
    """P(sum <= t) for any t up to `limit`, to full relative precision wherever it reaches `least`.

    Two tables of half the weights each take half the work of one table of them all, and one
    pass over them gives a tail. Every term is positive, so nothing cancels.

    The tables leave out their far ends. By Hoeffding's inequality, each weight then loses a
    probability of at most 2 exp(-reach^2 / 2), and `reach` is chosen so that all these losses
    together are below the last bit of `least`. A result is never too large.
    """

    def __init__(self, weights: Array, limit: int, least: float) -> None:
        reach = math.inf
        if least:
            reach = math.sqrt(2 * (math.log(2.0**55 * (len(weights) + 2)) - math.log(least)))
        ascending = np.sort(weights)
        self._tables: list[tuple[Array, int]] = []
        self._offset = 0
        for part, unit in (reduced(ascending[::2]), reduced(ascending[1::2])):
            start = int(_lowest_sums(part, reach)[-1]) if len(part) else 0
            self._tables.append((scaled_masses(part, limit // unit, reach)[start:], unit))
            self._offset += start * unit

    def __call__(self, t: int, times: int = 1) -> float:
        """`times` P(sum <= t). The product is taken while scaled, so before it can underflow."""
        scaled = joint_tail(*self._tables[0], *self._tables[1], t - self._offset)
        return math.ldexp(times * scaled, -2 * SCALE)


def probability_at_most(weights: Array, t: int, times: int = 1) -> float:
    """`times` P(sum <= t), computed from whichever tail is the smaller."""
    weights, unit = reduced(weights)
    t //= unit
    mirrored = int(weights.sum()) - t - 1
    if mirrored < 0:
        return float(times)
    if mirrored < t:
        return times * (1 - probability_at_most(weights, mirrored))
    # The tail is rarely below this guess. If it is, the whole tables are needed after all.
    z_squared = (int(weights.sum()) - 2 * t) ** 2 / np.square(weights, dtype=float).sum()
    guess = math.exp(-z_squared) / 256
    found = LowerTail(weights, t, guess)(t, times)
    return found if found >= times * guess else LowerTail(weights, t, 0)(t, times)


@dataclass(frozen=True, repr=False, eq=False)
class WilcoxonNull(Result):
    """The distribution of T, the sum of the positive ranks, when each sign is a coin toss.

    Attributes
    ----------
    n : int
        The number of ranks.
    support, pmf : ndarray
        The values that T can take, ascending, and their probabilities.

    Examples
    --------
    >>> null = fe.wilcoxon_null([1.5, 1.5, 3])
    >>> null.support.tolist(), null.cdf(1.5), null.sf(4.5)
    ([0.0, 1.5, 3.0, 4.5, 6.0], 0.375, 0.125)
    """

    n: int
    support: Array
    pmf: Array
    _first: Array  # the probability of the first k values of the support, from k = 0

    _STORED = (Field("_first", "cumulative"),)

    def cdf(self, t: float | Column) -> Any:
        """The probability that T is at most `t`.

        Parameters
        ----------
        t : float or array_like
            Any rank sums.

        Returns
        -------
        float or ndarray
        """
        return self._probability_of_first(self._count_at_most(t))

    def sf(self, t: float | Column) -> Any:
        """The probability that T is above `t`.

        Parameters
        ----------
        t : float or array_like
            Any rank sums.

        Returns
        -------
        float or ndarray
        """
        return self._probability_of_first(len(self.support) - self._count_at_most(t))

    def critical_value(self, alpha: float = 0.05) -> float | None:
        """The largest value of T whose two-sided p-value is at most `alpha`.

        Parameters
        ----------
        alpha : float, default 0.05
            The level of the test.

        Returns
        -------
        float or None
            The test rejects when the smaller of T+ and T- is at most this. None if it never can.
        """
        count = np.searchsorted(self._first[1:], fraction(alpha, "alpha") / 2, side="right")
        return float(self.support[count - 1]) if count else None

    def to_dicts(self) -> list[Row]:
        return self._rows(np.arange(len(self.support)))

    def _count_at_most(self, t: Any) -> Any:
        values = np.asarray(t)
        if values.dtype.kind not in "iuf" or np.isnan(values).any():
            raise InputError(f"`t` must be a number or an array of numbers, not {t!r}.")
        return np.searchsorted(self.support, values, side="right")

    def _probability_of_first(self, count: Any) -> Any:
        return self._first[count] if np.ndim(count) else float(self._first[count])

    def _rows(self, positions: Array) -> list[Row]:
        t = self.support[positions]
        columns = np.column_stack([t, self.pmf[positions], self.cdf(t), self.sf(t)])
        return [dict(zip(("t", "pmf", "cdf", "sf"), row, strict=True)) for row in columns.tolist()]

    def _tables(self) -> Sequence[Table]:
        return [Table.from_dicts(self.to_dicts(), self._title())]

    def _preview(self) -> Sequence[Table]:
        size = len(self.support)
        if size <= _ROWS_SHOWN:
            return self._tables()
        rows = self._rows(np.linspace(0, size - 1, 21).round().astype(int))
        note = f"{len(rows)} of {size:,} values are shown. to_dicts() has them all."
        return [Table.from_dicts(rows, self._title(), [note])]

    def _title(self) -> str:
        return f"Null distribution of the signed-rank sum, {plural(self.n, 'rank')}"


def wilcoxon_null(n: int | Column) -> WilcoxonNull:
    """The exact null distribution of the Wilcoxon signed-rank statistic.

    Parameters
    ----------
    n : int or array_like
        The number of untied, non-zero pairs, or else the ranks themselves: positive whole numbers
        or halves, as mid-ranks are.

    Returns
    -------
    WilcoxonNull

    Raises
    ------
    InputError
        If there are more than 5,000 ranks, or their sum is above that of 1 to 5,000.

    Examples
    --------
    >>> fe.wilcoxon_null(14).critical_value(0.05)
    21.0
    """
    doubled = _doubled_ranks(n)
    require_tractable(doubled, "Use the normal approximation.")
    weights, unit = reduced(doubled)
    mass = scaled_masses(weights, int(weights.sum()))
    sums = np.flatnonzero(mass)
    mass = mass[sums]
    # The distribution is symmetric, so the upper half of the cdf follows from the lower half.
    half = len(mass) // 2
    first = np.zeros(len(mass) + 1)
    with np.errstate(under="ignore"):
        first[1 : half + 1] = np.cumsum(mass[:half]) * 2.0**-SCALE
        mass *= 2.0**-SCALE
    first[len(mass) - half :] = 1 - first[half::-1]
    if len(mass) % 2 == 0:
        first[half] = 0.5
    return WilcoxonNull(len(weights), sums * (unit / 2), mass, first)


def _doubled_ranks(n: Any) -> Array:
    if isinstance(n, numbers.Number):
        return 2 * np.arange(1, whole_number(n, "n", least=1, most=MOST_RANKS) + 1)
    ranks = read_numbers(n, "n").astype(float)
    wrong = (ranks <= 0) | (ranks > 2**32) | (ranks % 0.5 != 0)
    if wrong.any():
        raise InputError(
            f"`n` holds {ranks[wrong.argmax()].item()!r} at position {wrong.argmax()}, which is "
            "not a rank. Give positive whole numbers or halves, or the number of pairs."
        )
    return (2 * ranks).astype(np.int64)
