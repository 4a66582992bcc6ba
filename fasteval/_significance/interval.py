"""What the two-sample tests share: their alternatives, their interval, and how p is shown."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from fasteval._inputs.options import fraction
from fasteval._present.result import Result, Row
from fasteval._present.table import Figure, Table

ALTERNATIVES = ("two-sided", "greater", "less")


@dataclass(frozen=True, repr=False, eq=False)
class Interval(Result):
    """An estimate of x - y (`value`), between the confidence bounds `low` and `high`."""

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
