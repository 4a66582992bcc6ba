"""A table of estimates with their intervals drawn in it, and where on its axes they lie."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal, NamedTuple, TypeAlias

from fasteval._inputs.errors import require

Status: TypeAlias = Literal["bad", "warning", "doubt", "good", ""]

MOST_ROWS = 600

_PADDING = 0.06  # of an axis, at each end
_FURTHEST = 2.0  # An interval is cut at this many usual lengths beyond the other marks.


class Row(NamedTuple):
    """`cells` are by heading. `verdict` says the `status` in words, and `remark` explains it.

    Attributes:
        reference: Where a dotted line goes.
        limit: Where a solid line goes, beyond which the worse side is shaded.
        reach: Where a thin line from the value ends.
    """

    name: str
    cells: Mapping[str, str]
    value: float
    low: float = math.nan
    high: float = math.nan
    note: str = ""
    reference: float = math.nan
    limit: float = math.nan
    reach: float = math.nan
    status: Status = ""
    verdict: str = ""
    remark: str = ""
    is_overall: bool = False


class Axis(NamedTuple):
    start: float
    end: float

    def place(self, value: float) -> float:
        """As a percentage of the width. What lies beyond the axis is put at its end."""
        return round(100 * min(max((value - self.start) / (self.end - self.start), 0), 1), 1)

    def ticks(self) -> list[tuple[float, str]]:
        locator = require("matplotlib.ticker", extra="plot").MaxNLocator(6, steps=[1, 2, 5, 10])
        values = locator.tick_values(*self).tolist()
        decimals = max(-math.floor(math.log10(values[1] - values[0]) + 1e-6), 0)
        inside = [value for value in values if 2 <= self.place(value) <= 98]
        texts = [f"{value:z,.{decimals}f}" for value in inside]
        step = 2 if sum(map(len, texts)) > 28 else 1
        return list(zip(map(self.place, inside), texts, strict=True))[::step]


class Block(NamedTuple):
    """Rows on one axis. `worse` is -1 or 1 to name the side on which losses lie."""

    heading: str
    rows: Sequence[Row]
    note: str = ""
    worse: int = 0

    def axis(self) -> Axis:
        """It holds every mark, but the long intervals of tiny segments do not set its scale."""
        marks = [x for row in self.rows for x in (row.value, row.reference, row.limit)]
        marks += [
            x for row in self.rows if not math.isfinite(row.value) for x in (row.low, row.high)
        ]
        marks = list(filter(math.isfinite, marks)) or [0.0]
        start, end = min(marks), max(marks)
        lengths = list(filter(math.isfinite, (row.high - row.low for row in self.rows)))
        room = _FURTHEST * max(median(lengths or [0]), (end - start) / 2)
        ends = [x for row in self.rows for x in (row.low, row.high, row.reach) if math.isfinite(x)]
        start, end = max(min([start, *ends]), start - room), min(max([end, *ends]), end + room)
        if end - start <= 1e-9 * max(abs(start), abs(end), 1e-3):
            start, end = start - (abs(start) or 1) / 2, end + (abs(end) or 1) / 2
        return Axis(start - _PADDING * (end - start), end + _PADDING * (end - start))


@dataclass(frozen=True)
class Forest:
    """`subject` heads the column of names, and `legend` says how to read the drawings."""

    title: str
    subject: str
    blocks: Sequence[Block]
    legend: str = ""
    is_folded: bool = False

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block.rows]

    @property
    def headings(self) -> list[str]:
        rows = self.rows
        return list(dict.fromkeys(key for row in rows for key, text in row.cells.items() if text))

    @property
    def has_verdicts(self) -> bool:
        return any(row.verdict for row in self.rows)

    def folded(self, n_in_all: int) -> "Forest":
        """The same behind a line that says how much it holds, of `n_in_all` rows."""
        n = len(self.rows)
        count = f"all {n:,} rows" if n >= n_in_all else f"{n:,} of {n_in_all:,} rows"
        return replace(self, title=f"{self.title}: {count}", is_folded=True)
