"""The exact null distribution of the signed-rank statistic."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import read_numbers
from fasteval._inputs.documented import Column
from fasteval._inputs.errors import InputError, plural
from fasteval._inputs.options import fraction, whole_number
from fasteval._present.result import Result, Row
from fasteval._present.table import Table
from fasteval._significance import subset_sums
from fasteval._stored.state import Field

_ROWS_SHOWN = 60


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
    subset_sums.require_tractable(doubled, "Use the normal approximation.")
    weights, unit = subset_sums.reduced(doubled)
    mass = subset_sums.scaled_masses(weights, int(weights.sum()))
    sums = np.flatnonzero(mass)
    mass = mass[sums]
    # The distribution is symmetric, so the upper half of the cdf follows from the lower half.
    half = len(mass) // 2
    first = np.zeros(len(mass) + 1)
    with np.errstate(under="ignore"):
        first[1 : half + 1] = np.cumsum(mass[:half]) * 2.0**-subset_sums.SCALE
        mass *= 2.0**-subset_sums.SCALE
    first[len(mass) - half :] = 1 - first[half::-1]
    if len(mass) % 2 == 0:
        first[half] = 0.5
    return WilcoxonNull(len(weights), sums * (unit / 2), mass, first)


def _doubled_ranks(n: Any) -> Array:
    if isinstance(n, numbers.Number):
        return 2 * np.arange(1, whole_number(n, "n", least=1, most=subset_sums.MOST_RANKS) + 1)
    ranks = read_numbers(n, "n").astype(float)
    wrong = (ranks <= 0) | (ranks > 2**32) | (ranks % 0.5 != 0)
    if wrong.any():
        raise InputError(
            f"`n` holds {ranks[wrong.argmax()].item()!r} at position {wrong.argmax()}, which is "
            "not a rank. Give positive whole numbers or halves, or the number of pairs."
        )
    return (2 * ranks).astype(np.int64)
