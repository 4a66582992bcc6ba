"""Columns whose cells name something: classes, segments, data sets, models."""

from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
import pyarrow as pa

from fasteval._inputs.arrow import is_list, stored
from fasteval._inputs.cells import converted
from fasteval._inputs.coded import Coded
from fasteval._inputs.coding import look_alikes, number_in
from fasteval._inputs.errors import InputError
from fasteval._inputs.periods import are_times
from fasteval._rows.counting import count_codes
from fasteval._tables.cells import coded, plain, respelled, texts_of, tidied, typed
from fasteval._tables.column import CellCount, Column
from fasteval._tables.source import Cell, Chunk

MOST_CATEGORIES = 100_000


def integer_in(text: str) -> int | None:
    number = number_in(text)
    return int(number) if number is not None and number == int(number) else None


def truth_value_in(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.lower())


def refuse_vectors(chunk: Chunk, remedy: str) -> None:
    """Lists of several floats, such as embeddings, would be as many categories as rows."""
    if pa.types.is_nested(stored(chunk.cells).type):
        kind = plain(chunk.cells).type
        if is_list(kind) and pa.types.is_floating(kind.value_type):
            raise InputError(
                f"Column {chunk.column!r} holds lists of numbers, where one value is needed in "
                f"each row. Give each number a column of its own, or {remedy}."
            )


class NameColumn(Column[Coded]):
    """Text that keeps its spelling. `meanings` gives each text's value, or None if missing."""

    has_few_values = True
    limit: int | None = None

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.found: dict[str, CellCount] = {}
        self.meanings: dict[str, Any] = {}

    def prepare(self, chunk: Chunk) -> Chunk:
        self.note_order(chunk)
        return chunk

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
        counts = count_codes(parsed.codes, len(parsed.values)).tolist()
        for text, count in zip(parsed.values, counts, strict=True):
            self.found[text].count += count

    def settle(self, parts: Iterable[Coded]) -> list[str]:
        self.adopt({text: text or None for text in self.found})
        return []

    def adopt(self, meanings: dict[str, Any]) -> None:
        self.meanings = meanings
        if self.order:  # A category that no row has is left as it is.
            self.order = tuple(meanings.get(tidied(str(own)), own) for own in self.order)

    def convert(self, parsed: Coded) -> Coded:
        return respelled(parsed.codes, [self.meanings.get(text, text) for text in parsed.values])

    def about_look_alikes(self, texts: list[str]) -> list[str]:
        """A warning of the first two of these texts that probably mean the same, if any do."""
        return [
            f"{self.found[second].first}, which is kept apart from {first!r}."
            for first, second in look_alikes(texts)
        ][:1]

    def _check_limit(self, text: str) -> None:
        if self.limit and len(self.found) > self.limit:
            remedy = "Give scores as `y_score`, and identifiers as `groups`."
            if isinstance(self, SegmentColumn) and are_times([text]):
                remedy = 'Cut the times into longer periods, as with `period="month"`.'
            raise InputError(
                f"Column {self.name!r} has more than {self.limit:,} different values, such as "
                f"{text[:60]!r}: too many for classes or segments. {remedy}"
            )


class SegmentColumn(NameColumn):
    """Segment names, which keep the type that their file gives them.

    Where it gives none, whole numbers become integers, so that 10 sorts after 9, and true and false
    become truth values. `as_spelled` makes text of all but whole numbers and times.
    """

    limit = MOST_CATEGORIES

    def __init__(self, name: str, period: str | None = None, *, as_spelled: bool = False) -> None:
        super().__init__(name)
        self._period, self._as_spelled, self._typed = period, as_spelled, dict[str, Any]()

    def parse(self, chunk: Chunk) -> Coded:
        refuse_vectors(chunk, "choose another column")
        cells, is_time = chunk.cells, pa.types.is_temporal(chunk.cells.type)
        if self._period and not pa.types.is_nested(cells.type):
            column = cast(Coded, converted(cells, f"by[{self.name!r}]", "segment", 1, self._period))
            is_time = are_times(column.values)
        else:
            column = typed(cells)
        texts = texts_of(column)
        if is_time or (not self._as_spelled and chunk.source.has_type(self.name)):
            pairs = zip(texts, column.values.tolist(), strict=True)
            self._typed |= {text: text if isinstance(own, str) else own for text, own in pairs}
        return respelled(column.codes, texts)

    def settle(self, parts: Iterable[Coded]) -> list[str]:
        texts = list(filter(None, self.found))
        readings: list[Callable[[str], Any]] = [self._typed.get, integer_in]
        readings += [] if self._as_spelled else [truth_value_in]
        candidates = (list(map(reading, texts)) for reading in readings)
        values = next(filter(_are_distinct_of_one_type, candidates), texts)
        self.adopt({"": None, **dict(zip(texts, values, strict=True))})
        return self.about_look_alikes(texts) if values == texts else []


def _are_distinct_of_one_type(values: list[Any]) -> bool:
    return (
        None not in values and len(set(values)) == len(values) and len(set(map(type, values))) < 2
    )
