"""Columns whose cells name something: classes, segments, groups, data sets, models."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._cli.files.cells import (
    Cells,
    as_array,
    coded,
    from_values,
    is_list,
    is_null,
    is_numeric,
    matches,
    replaced,
    selected,
)
from fasteval._cli.files.column import MISSING_MARKS, CellCount, Column
from fasteval._cli.files.names import folded
from fasteval._cli.files.source import Cell, Chunk
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, factorize, objects
from fasteval._inputs.errors import InputError

MOST_CATEGORIES = 100_000
# The pattern excludes 007 and 1E5, which are more likely codes than numbers.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,40})([.,][0-9]+)?([eE][-+][0-9]{1,3})?")


def number_in(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def integer_in(text: str) -> int | None:
    number = number_in(text)
    return int(number) if number is not None and number == int(number) else None


class NameColumn(Column[Coded]):
    """Text that keeps its spelling. `meanings` gives each text's value, or None if missing."""

    limit: int | None = None

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.found: dict[str, CellCount] = {}
        self.meanings: dict[str, Any] = {}

    def parse(self, chunk: Chunk) -> Coded:
        return coded(chunk.cells)

    def inspect(self, chunk: Chunk, parsed: Coded) -> None:
        if any(text not in self.found for text in parsed.values):
            rows = np.full(len(parsed.values), len(parsed))
            np.minimum.at(rows, parsed.codes, np.arange(len(parsed)))
            for code in np.argsort(rows):
                if (text := parsed.values[code]) not in self.found:
                    cell = Cell(self.name, text, chunk.source, int(chunk.rows[rows[code]]))
                    self.found[text] = CellCount(0, cell)
                    self._check_limit(text)
        for text, count in zip(parsed.values, _counts(parsed), strict=True):
            self.found[text].count += count

    def settle(self) -> list[str]:
        self.adopt({text: text or None for text in self.found})
        return []

    def adopt(self, meanings: dict[str, Any]) -> None:
        self.meanings = meanings
        gaps = [cells for text, cells in self.found.items() if meanings[text] is None]
        self.missing = CellCount(
            sum(cells.count for cells in gaps), gaps[0].first if gaps else None
        )

    def convert(self, parsed: Coded) -> tuple[Coded, Array]:
        return _translated(parsed, [self.meanings[text] for text in parsed.values])

    def _check_limit(self, text: str) -> None:
        if self.limit and len(self.found) > self.limit:
            raise InputError(
                f"Column {self.name!r} has more than {self.limit:,} different values, such as "
                f"{text[:60]!r}: too many for classes or segments. Give scores with --score, and "
                "identifiers with --group."
            )


class ResultsKeyColumn(NameColumn):
    """The data sets or splits of a table of results.

    A summary row, such as one that counts wins, is refused here. Otherwise the error would only say
    that its cells are not numbers.
    """

    def inspect(self, chunk: Chunk, parsed: Coded) -> None:
        from fasteval._significance.names import refuse_summary_rows, summary_rows

        super().inspect(chunk, parsed)
        if summaries := summary_rows(list(self.found)):
            refuse_summary_rows(list(self.found), f"{self.found[summaries[0]].first}. ")


class SegmentColumn(NameColumn):
    """Segment names. If all are whole numbers they become integers, so that 10 sorts after 9."""

    limit = MOST_CATEGORIES

    def settle(self) -> list[str]:
        integers = {text: integer_in(text) for text in self.found if text}
        if None not in integers.values() and len(set(integers.values())) == len(integers):
            self.adopt({"": None, **integers})
            return []
        super().settle()
        return [
            f"{self.found[second].first}, which is kept apart from {first!r}."
            for first, second in look_alikes(self.found)
        ][:1]


def _counts(column: Coded) -> list[int]:
    """The number of rows with each value. For two values, `bincount` is many times slower."""
    if len(column.values) != 2:
        return list(np.bincount(column.codes).tolist())
    ones = int(np.count_nonzero(column.codes))
    return [len(column) - ones, ones]


def look_alikes(texts: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs of different texts that probably mean the same."""
    first_of: dict[object, str] = {}
    for text in texts:
        number = number_in(text)
        first = first_of.setdefault(folded(text) if number is None else number, text)
        if first != text:
            yield first, text


@dataclass(frozen=True)
class _Identifiers:
    """A chunk of group identifiers. `others` holds the cells that are not integers, as text."""

    integers: Array
    is_other: Array
    others: Coded


class GroupColumn(Column[_Identifiers]):
    """Identifiers may be too many to list, so none is kept from one chunk to the next."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._marked, self._empty = CellCount(), CellCount()
        self._all_integers = True

    def parse(self, chunk: Chunk) -> _Identifiers:
        cells = chunk.cells
        if is_numeric(cells.type):
            values, is_other = as_array(cells), is_null(cells)
        else:
            cells = from_values(cells.to_pylist()) if is_list(cells.type) else cells
            values, is_other = _integers(cells)
        if values.dtype.kind == "f":
            is_other = is_other | (values != np.floor(values)) | (abs(values) >= 2.0**63)
            values = np.where(is_other, 0, values).astype(np.int64)
        return _Identifiers(values, is_other, coded(selected(cells, is_other)))

    def inspect(self, chunk: Chunk, parsed: _Identifiers) -> None:
        texts = parsed.others.values
        empty = texts == ""
        marked = np.array([text.lower() in MISSING_MARKS for text in texts], bool)
        self._all_integers = self._all_integers and bool((empty | marked).all())
        for cells, which in (
            (self._empty, empty),
            (self._marked, marked),
            (self.missing, empty | marked),
        ):
            if which.any():
                where = parsed.is_other.copy()
                where[parsed.is_other] = which[parsed.others.codes]
                cells.add(chunk, where)

    def settle(self) -> list[str]:
        if self._all_integers:
            return []
        self.missing = self._empty
        if not self._marked.count:
            return []
        return [f"{self._marked.first}, which is read as a group. If it is missing, empty it."]

    def convert(self, parsed: _Identifiers) -> tuple[Array | Coded, Array]:
        if self._all_integers:
            # All files must give one type. Identifiers beyond 2^63 wrap round but stay distinct.
            return parsed.integers.astype(np.int64, copy=False), parsed.is_other
        integers = factorize(parsed.integers[~parsed.is_other])
        codes = np.empty(len(parsed.integers), np.int64)
        codes[~parsed.is_other] = integers.codes
        codes[parsed.is_other] = parsed.others.codes.astype(np.int64) + len(integers.values)
        texts = objects([*map(str, integers.values.tolist()), *parsed.others.values])
        return _translated(Coded(codes, texts), [text or None for text in texts])


def _integers(text: Cells) -> tuple[Array, Array]:
    """The cells as integers, and a mask of the other cells. 7.0 counts as 7, but 007 does not."""
    lengths = as_array(pc.binary_length(text))
    is_plain = as_array(pc.ascii_is_decimal(text)) & (lengths < 19)
    if np.all(is_plain & ((lengths == 1) | ~as_array(pc.starts_with(text, "0")))):
        return as_array(text.cast(pa.int64())), ~is_plain
    text = pc.utf8_trim_whitespace(text)
    # The pattern stops at 9 * 10^18, just below 2^63, so that every match fits an int64.
    is_integer = matches(text, r"^(0|-?[1-9]\d{0,17}|-?[1-8]\d{18})([.,]0)?$")
    values = np.zeros(len(text), np.int64)
    digits = replaced(selected(text, is_integer), "[.,]0$", "")
    values[is_integer] = as_array(digits.cast(pa.int64()))
    return values, ~is_integer


def _translated(column: Coded, meanings: list[Any]) -> tuple[Coded, Array]:
    """The column with each value replaced by its meaning, and a mask of the missing rows."""
    distinct = factorize(objects(meanings))
    column = column.recoded(distinct.codes, distinct.values)
    if None not in meanings:
        return column, np.zeros(len(column), bool)
    return column, column.codes == distinct.codes[meanings.index(None)]
