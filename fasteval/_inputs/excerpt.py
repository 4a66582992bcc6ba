"""A random excerpt of rows that come in partitions, from which the later passes are planned."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import looked_up, segment_names
from fasteval._inputs.columns import Columns

EXCERPT_ROWS = 1 << 18  # The classes share these, and the segments four times as many.
_MOST_BYTES = 1 << 25
_LEAST_QUOTA = 32
_SMALLER_IN_A_PARTITION = 8

Counts = Mapping[str, Counter[Any]]  # by column, the rows that hold each value


class Drawn(NamedTuple):
    """Some rows of one partition, each kept because its uniform draw fell below its chance."""

    columns: Columns
    draws: Array
    chances: Array


@dataclass(frozen=True)
class RowExcerpt:
    """Each class and each segment has a quota of rows, so a rare one is kept whole.

    The number of rows is not known ahead, so the excerpt is thinned whenever it has doubled.

    Attributes:
        counts: Those of the truth and of `by`, in all the rows.
    """

    parts: tuple[Drawn, ...]
    counts: Counts
    n_rows: int
    n_settled: int = 0

    @classmethod
    def of(cls, columns: Columns, counts: Counts, index: int) -> "RowExcerpt":
        """The excerpt of the partition with this index."""
        draws = np.random.default_rng(index).random(columns.n_rows, np.float32)
        every = Drawn(columns, draws, np.broadcast_to(1.0, len(draws)))
        return cls((every,), counts, columns.n_rows).thinned(_SMALLER_IN_A_PARTITION)

    def __add__(self, other: "RowExcerpt") -> "RowExcerpt":
        counts = {name: own + other.counts[name] for name, own in self.counts.items()}
        n_settled = max(self.n_settled, other.n_settled)
        both = RowExcerpt(self.parts + other.parts, counts, self.n_rows + other.n_rows, n_settled)
        is_due = sum(len(own.draws) for own in both.parts) > 2 * max(n_settled, both._room)
        return both.thinned() if is_due else both

    @property
    def row_bytes(self) -> int:
        columns = self.parts[0].columns
        return len(columns.coded) + sum(own[:1].nbytes for own in columns.numeric.values())

    @property
    def _room(self) -> float:
        """The rows that the classes share. Wide rows get fewer."""
        return min(EXCERPT_ROWS, _MOST_BYTES / self.row_bytes)

    def thinned(self, divisor: int = 1) -> "RowExcerpt":
        room = self._room / divisor
        quotas = {
            name: max(min(room, room * (4 if name == "by" else 1) / len(own)), _LEAST_QUOTA)
            for name, own in self.counts.items()
        }
        parts = (self._thinned(part, room / self.n_rows, quotas) for part in self.parts)
        kept = tuple(own for own in parts if len(own.draws)) or self.parts[:1]
        return RowExcerpt(kept, self.counts, self.n_rows, sum(len(own.draws) for own in kept))

    def _thinned(self, part: Drawn, least: float, quotas: Mapping[str, float]) -> Drawn:
        tables = {
            name: quota / np.array([self.counts[name][v] for v in _values(part.columns, name)])
            for name, quota in quotas.items()
        }
        rows = np.flatnonzero(part.draws < max([least, *(own.max() for own in tables.values())]))
        chances = np.full(len(rows), least)
        for name, table in tables.items():
            for codes in part.columns.coded[name].codes[rows].reshape(len(rows) or 1, -1).T:
                np.maximum(chances, looked_up(table, codes), out=chances)
        is_kept = part.draws[rows] < chances
        rows, chances = rows[is_kept], chances[is_kept]
        chances = np.minimum(chances, part.chances[rows])
        return Drawn(part.columns.kept(rows), part.draws[rows], chances)


def _values(columns: Columns, name: str) -> list[Any]:
    return segment_names(columns.coded[name].values)
