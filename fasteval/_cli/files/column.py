"""What the readers of each kind of column share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fasteval._cli.files.source import Cell, Stretch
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
        self.missing = CellCount()

    def prepare(self, stretch: Stretch) -> Stretch:
        """The cells that the other steps see."""
        return stretch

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
