"""What the two-sample tests share: their alternatives, their interval, and how p is shown."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, TypeAlias

from fasteval._inputs.options import fraction
from fasteval._present.result import Result, Row
from fasteval._present.table import Figure, Table

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
ALTERNATIVES = ("two-sided", "greater", "less")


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
