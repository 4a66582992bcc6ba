"""Keeping only the rows that have given values."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import taken
from fasteval._inputs.coded import looked_up
from fasteval._inputs.coding import number_in
from fasteval._inputs.errors import InputError, suggestion
from fasteval._tables.cells import coded, tidied
from fasteval._tables.source import CellSource, Chunk, Chunks, TableFile

_MOST_REMEMBERED = 1000


@dataclass(frozen=True)
class Where:
    """By column, the values to keep. A row needs one of them in each of these columns."""

    values: dict[str, list[str]]
    _matched: set[tuple[str, str]] = field(default_factory=set)
    _seen: dict[str, set[str]] = field(default_factory=dict)

    @classmethod
    def parsed(cls, conditions: Sequence[str]) -> "Where":
        values: dict[str, list[str]] = {}
        for condition in conditions:
            name, sign, value = condition.partition("=")
            if not sign or name.endswith(("!", "<", ">")):
                raise InputError(
                    f"--where takes COLUMN=VALUE, as in split=test, not {condition!r}."
                )
            values.setdefault(name.strip(), []).append(tidied(value))
        return cls(values)

    @property
    def names(self) -> list[str]:
        return list(self.values)

    def mask(self, name: str, chunk: Chunk) -> Array:
        column = coded(chunk.cells)
        texts, seen = column.values.tolist(), self._seen.setdefault(name, set())
        seen.update(texts[: max(_MOST_REMEMBERED - len(seen), 0)])
        meanings, is_kept = list(map(_meaning, texts)), np.zeros(len(texts), np.uint8)
        for value in self.values[name]:
            if any(is_equal := [own == _meaning(value) for own in meanings]):
                is_kept |= is_equal
                self._matched.add((name, value))
        return looked_up(is_kept, column.codes).view(bool)

    def require_matches(self) -> None:
        for name, values in self.values.items():
            for value in values:
                if (name, value) not in self._matched:
                    advice = suggestion(value, sorted(self._seen.get(name, ())))
                    raise InputError(f"--where: no row has {value!r} in column {name!r}. {advice}")


def _meaning(text: str) -> Any:
    """Numbers and truth values match however they are spelled, and other text only as it is."""
    number = number_in(text)
    return {"true": 1, "false": 0}.get(text.lower(), text) if number is None else number


def rows_of(chunk: Chunk, rows: Array) -> Chunk:
    """Some rows of a chunk. A row of -1 gives an empty cell."""
    present, rows = rows >= 0, np.maximum(rows, 0)
    places = rows + chunk.rows.start if isinstance(chunk.rows, range) else chunk.rows[rows]
    return replace(chunk, rows=places, cells=taken(chunk.cells, rows, present))


class Filtered(CellSource):
    is_repeatable = True

    def __init__(self, file: TableFile, where: Where) -> None:
        self._file, self._where = file, where
        self.name, self.names = file.name, file.names

    def has(self, name: str) -> bool:
        return self._file.has(name)

    def find_all(self, names: Sequence[str]) -> Sequence[Any]:
        return self._file.find_all(names)

    def fields_of(self, name: str) -> list[str]:
        return self._file.fields_of(name)

    def scan(
        self, names: Sequence[str], classes: Collection[str] = (), few: Collection[str] = ()
    ) -> Iterator[Chunks]:
        tested = self._where.names
        for part in self._file.scan([*tested, *names], classes, {*few, *set(tested) - set(names)}):
            masks = list(map(self._where.mask, tested, part))
            if len(rows := np.flatnonzero(np.logical_and.reduce(masks))):
                yield [rows_of(chunk, rows) for chunk in part[len(tested) :]]

    def finish(self, n_rows: int) -> None:
        self._where.require_matches()
        if not n_rows:
            raise InputError("No row meets every condition of --where. Leave one out.")
