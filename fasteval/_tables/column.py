"""What the readers of each kind of column share, and the reader of columns that have types."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.cells import Kind, converted
from fasteval._inputs.containers import category_order, field_names
from fasteval._inputs.errors import InputError
from fasteval._tables.cells import plain
from fasteval._tables.source import Cell, Chunk

Parsed = TypeVar("Parsed")


@dataclass
class CellCount:
    """How many cells have something in common, and the first of them."""

    count: int = 0
    first: Cell | None = None

    def add(self, chunk: Chunk, where: Array) -> None:
        count = int(np.count_nonzero(where))
        if count and self.first is None:
            self.first = chunk.cell(int(where.argmax()))
        self.count += count

    def refuse(self, problem: str, remedy: str) -> None:
        """Raise, if there is any such cell."""
        if self.count:
            others = f" (the first of {self.count:,} such cells)" if self.count > 1 else ""
            raise InputError(f"{self.first}, {problem}{others}. {remedy}")


class Column(ABC, Generic[Parsed]):
    """What a cell means can depend on all the others, so a column is read in steps.

    A pass calls `prepare`, `parse` and `inspect` on every chunk. Only `parse` runs in several
    threads. Then `settle` decides or refuses, and `convert` gives a parsed chunk its final form.

    Attributes:
        headers: The names of its items, if each cell has several that are named.
        order: Its categories, if they are ordered.
    """

    has_few_values = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.headers: tuple[str, ...] | None = None
        self.order: tuple[Any, ...] | None = None

    def prepare(self, chunk: Chunk) -> Chunk:
        """Reshape a chunk before the other steps see it."""
        return replace(chunk, cells=plain(chunk.cells))

    @abstractmethod
    def parse(self, chunk: Chunk) -> Parsed: ...

    def inspect(self, chunk: Chunk, parsed: Parsed) -> None:
        return

    def settle(self, parts: Iterable[Parsed]) -> list[str]:
        """Decide how the column is read, or raise an `InputError`. Returns any warnings."""
        return []

    def convert(self, parsed: Parsed) -> Any:
        """A `Coded` column, or an array that has NaN or a mask where a value is missing."""
        return parsed

    def note_order(self, chunk: Chunk) -> None:
        if order := category_order(chunk.cells):
            self.order = tuple(dict.fromkeys((*(self.order or ()), *order)))


class TypedColumn(Column[Any]):
    """Cells that mean what their Arrow type says. Without a `kind`, they stay as they are."""

    def __init__(self, name: str, kind: Kind | None, period: str | None = None) -> None:
        super().__init__(name)
        self._kind, self._period = kind, period

    def prepare(self, chunk: Chunk) -> Chunk:
        self.headers = tuple(field_names(chunk.cells) or ()) or None
        self.note_order(chunk)
        return chunk

    def parse(self, chunk: Chunk) -> Any:
        if self._kind in (None, "feature"):  # Quintiles take the whole column.
            return chunk.cells
        return converted(chunk.cells, self.name, self._kind, period=self._period)
