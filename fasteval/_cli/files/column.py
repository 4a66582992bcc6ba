"""What the readers of each kind of column share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from fasteval._cli.files.arrow import NUMBER_TYPES
from fasteval._cli.files.source import Source
from fasteval._cli.files.vector import Vector
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded
from fasteval._inputs.errors import InputError

Parsed = TypeVar("Parsed")

# How R, pandas, spreadsheets and databases write a missing value, in lower case.
MISSING_MARKS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})


@dataclass(frozen=True)
class Cell:
    """Finding its row number means reading the file again, so that waits for a message."""

    column: str
    text: str
    source: Source
    row: int

    def __str__(self) -> str:
        shown = repr(self.text[:60]) if self.text else "no value"
        where = f"{self.source.locate(self.row)} of {self.source.file.name}"
        return f"Column {self.column!r} has {shown} in {where}"


@dataclass(frozen=True)
class Stretch:
    """Some rows of one column: the `cells` themselves, and what SQL `derived` from them."""

    column: str
    source: Source
    rows: range | Array
    cells: Vector
    derived: Mapping[str, Any]

    def cell(self, index: int) -> Cell:
        (text,) = self.cells[index : index + 1].tolist()
        return Cell(self.column, text, self.source, int(self.rows[index]))


@dataclass
class Tally:
    """How many cells have something in common, and the first of them."""

    count: int = 0
    first: Cell | None = None

    def add(self, stretch: Stretch, where: Array) -> None:
        count = int(np.count_nonzero(where))
        if count and self.first is None:
            self.first = stretch.cell(int(where.argmax()))
        self.count += count

    def refuse(self, problem: str, remedy: str) -> None:
        """Raise, if there is any such cell."""
        if self.count:
            others = f" (the first of {self.count:,} such cells)" if self.count > 1 else ""
            raise InputError(f"{self.first}, {problem}{others}. {remedy}")


class Column(ABC, Generic[Parsed]):
    """What a cell means can depend on all the others, so a column is read in steps.

    A first pass calls `parse` and `survey` on every stretch. Then `settle` decides or refuses, and
    from there on `convert` gives a parsed stretch its final form.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.missing = Tally()

    def derive(self, text: str, source: Source) -> dict[str, str]:
        """SQL expressions that help to parse a column of text, given the SQL for that text."""
        return {}

    @abstractmethod
    def parse(self, stretch: Stretch) -> Parsed: ...

    @abstractmethod
    def survey(self, stretch: Stretch, parsed: Parsed) -> None: ...

    @abstractmethod
    def settle(self) -> list[str]:
        """Returns warnings."""

    @abstractmethod
    def convert(self, parsed: Parsed) -> tuple[Array | Coded, Array]:
        """The values, and where they are missing: there an array has 0, and a `Coded` None."""


def cells_sql(source: Source, column: int) -> tuple[str, bool]:
    """The SQL for a column's cells, and whether they are text."""
    is_text = source.sql_type(column) not in NUMBER_TYPES
    return f"CAST(c{column} AS VARCHAR)" if is_text else f"c{column}", is_text
