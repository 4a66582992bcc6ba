"""What the readers of each kind of column share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fasteval._cli.files.source import Cell, Chunk
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded
from fasteval._inputs.errors import InputError

Parsed = TypeVar("Parsed")

# How R, pandas, spreadsheets and databases write a missing value, in lower case.
MISSING_MARKS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})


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

    A first pass calls `parse` and `inspect` on every chunk. Then `settle` decides or refuses, and
    from there on `convert` gives a parsed chunk its final form.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.missing = CellCount()

    def prepare(self, chunk: Chunk) -> Chunk:
        """Reshape a chunk before the other steps see it. By default it is unchanged."""
        return chunk

    @abstractmethod
    def parse(self, chunk: Chunk) -> Parsed: ...

    @abstractmethod
    def inspect(self, chunk: Chunk, parsed: Parsed) -> None: ...

    @abstractmethod
    def settle(self) -> list[str]:
        """Decide how the column is read, or raise an `InputError`. Returns any warnings."""

    @abstractmethod
    def convert(self, parsed: Parsed) -> tuple[Array | Coded, Array]:
        """The values and a mask of missing rows, where an array holds 0 and a `Coded` None."""
