"""Several tables as one: which of them is a model, and which has the column of a given name."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, combinations
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fasteval._inputs.arrays import Array
from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.headers import n_shared
from fasteval._inputs.limits import join_bytes
from fasteval._tables.cells import as_strings, coded, plain
from fasteval._tables.matching import Side, rows_by_key, rows_by_position, shared_codes
from fasteval._tables.reader import Filtered, Where, rows_of
from fasteval._tables.source import CellSource, Chunk, Chunks

_MOST_MODELS = 1000


def model_names(paths: Sequence[str]) -> list[str]:
    """The part of each path that differs from the others."""
    stems = [os.path.splitext(PurePath(path).as_posix().removesuffix(".gz"))[0] for path in paths]
    words = [re.split(r"(?=[-/_.])|(?<=[-/_.])", stem) for stem in stems]
    start = n_shared(words)
    cut = n_shared([own[start:][::-1] for own in words])
    names = [_without_wildcards("".join(own[start : len(own) - cut])) for own in words]
    names = names if all(names) else [_without_wildcards(PurePath(stem).name) for stem in stems]
    names = names if len(set(names)) == len(names) else list(paths)
    if len(set(names)) < max(len(names), 2):
        raise InputError(
            f"--model-per-file needs two or more different files, but has {listing(paths)}."
        )
    return names


def _prefixes(side: Side) -> list[str]:
    """What may stand before one of its columns' names, from the shortest to the longest."""
    if side.model is not None:
        return [side.model]
    parts = PurePath(side.argument).parts
    paths = ["/".join(parts[-n:]) for n in range(1, len(parts) + 1)]
    stems = [os.path.splitext(path.removesuffix(".gz"))[0] for path in paths]
    return [*(_without_wildcards(stem) for stem in stems), *stems, *paths]


def _without_wildcards(text: str) -> str:
    return re.sub(r"[-/_.]*\*+", "", text).strip("-/_.")


def by_model(table: Side, column: str) -> list[Side]:
    """Each model's rows of a long table, in order of first appearance."""
    if table.is_wanted is not None:  # --where may leave out whole models.
        codes = coded(table.columns[column].cells).codes
        table = table.at(np.flatnonzero(np.bincount(codes, table.is_wanted)[codes]))
    models = coded(table.columns[column].cells)
    if "" in (names := models.values.tolist()):
        cell = table.columns[column].cell(int(np.argmax(models.codes == names.index(""))))
        raise InputError(f"{cell}, where --model needs a name. Fill it in.")
    if not 2 <= len(names) <= _MOST_MODELS:
        raise InputError(
            f"--model needs from 2 to {_MOST_MODELS:,} models, but column {column!r} has "
            f"{len(names):,}: {listing(names)}. Name the column that holds the models' names."
        )
    rows = np.split(
        np.argsort(models.codes, kind="stable"), np.bincount(models.codes).cumsum()[:-1]
    )
    return [
        table.at(own, name)
        for own, name in sorted(zip(rows, names, strict=True), key=lambda pair: pair[0][0])
    ]


class _Stacked(CellSource):
    """Finds the cells of chunks that were put end to end."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._places = [(chunk.source, chunk.rows) for chunk in chunks]
        self._starts = list(accumulate((len(chunk.rows) for chunk in chunks), initial=0))
        self.dialect = next(filter(None, (chunk.source.dialect for chunk in chunks)), None)

    def place(self, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        source, rows = self._places[index]
        return source.place(int(rows[row - self._starts[index]]))


def end_to_end(chunks: Sequence[Chunk]) -> Chunk:
    """One column's chunks end to end. Where their types differ, they all become text."""
    parts = [chunk.cells for chunk in chunks]
    if len({cells.type for cells in parts}) > 1 or parts[0].type == pa.string():
        parts = list(map(as_strings, parts))
    cells = pa.concat_arrays(parts)
    return Chunk(chunks[0].column, _Stacked(chunks), range(len(cells)), cells)


class Roles(NamedTuple):
    """The columns that name a row and a model, and those of the truth and the predictions."""

    keys: Sequence[str]
    model: str | None
    truths: Sequence[str]
    outputs: Sequence[str]


class Join(CellSource):
    """The rows of the first side, in their order, with the columns of the others.

    With `drop_missing`, a row that some side lacks has empty cells there.
    """

    is_repeatable = True

    def __init__(
        self,
        sides: Sequence[Side],
        names: Sequence[str],
        roles: Roles,
        where: Where,
        drop_missing: bool,
    ) -> None:
        keys, model = roles.keys, roles.model
        self.name, self._keys, self._n_bytes = sides[0].name, keys, 0
        for name in where.names:
            if not any(side.files[0].has(name) for side in sides):
                sides[0].files[0].find(name)
        outputs = set(map(folded, roles.outputs))  # Two models' ranks are rightly in two orders.
        shared = [] if keys else [n for n in _shared_names(sides) if folded(n) not in outputs]
        for index, side in enumerate(sides):
            required = [*keys, *([model] if model is not None and not index else [])]
            self._load(side, required, [*names, *shared], where)
        where.require_matches()
        self._sides = list(sides) if model is None else [*by_model(sides[0], model), *sides[1:]]
        if keys:
            self._rows = rows_by_key(self._sides, keys, drop_missing)
        else:
            self._rows = rows_by_position(self._sides, shared, roles.truths)
        self.models = [side.model for side in self._sides if side.model is not None]
        self.names = self._distinct_names()
        # The first side's own files, of which the rows that count can be told without the others.
        self.parts: list[CellSource] = [
            Filtered(file, where) if where.names else file
            for file in sides[0].files
            if all(map(file.has, where.names))
        ]

    @property
    def is_matched(self) -> Array:
        """Which rows every side has."""
        return np.asarray(np.min(self._rows, axis=0) >= 0)

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def find_all(self, names: Sequence[str]) -> Sequence[Any]:
        places = (self._resolve(name)[0] for name in names)
        return [(index, self._sides[index].files[0].find(column)) for index, column in places]

    def fields_of(self, name: str) -> list[str]:
        index, column = self._resolve(name)[0]
        side, prefix = self._sides[index], name.removesuffix(column)
        fields = side.files[0].fields_of(column)
        return [prefix + own for own in fields] if side.columns.keys() >= set(fields) else []

    def scan(
        self, names: Sequence[str], classes: Collection[str] = (), few: Collection[str] = ()
    ) -> Iterator[Chunks]:
        if len(self._rows[0]):
            yield [replace(self._column(name), column=name) for name in names]

    def _load(
        self, side: Side, required: Sequence[str], names: Sequence[str], where: Where
    ) -> None:
        own = list(dict.fromkeys([*required, *filter(side.files[0].has, names)]))
        own, parts = own or side.files[0].names[:1], []
        for part in (part for file in side.files for part in file.scan(own)):
            parts.append([replace(chunk, cells=plain(chunk.cells)) for chunk in part])
            self._n_bytes += sum(chunk.cells.nbytes for chunk in parts[-1])
            if self._n_bytes > join_bytes():
                raise InputError(
                    f"{side.name} is too large to match by its rows, which holds up to "
                    f"{join_bytes() / 1e9:.1f} GB of cells on this machine. Join the files first, "
                    "into one table with a column for each model."
                )
        if not parts:
            raise InputError(f"{side.name} has column names but no rows.")
        side.columns = dict(zip(own, map(end_to_end, zip(*parts, strict=True)), strict=True))
        if masks := [where.mask(n, side.columns[n]) for n in where.names if n in side.columns]:
            side.is_wanted = np.logical_and.reduce(masks)

    def _resolve(self, name: str) -> list[tuple[int, str]]:
        """The sides that have the column, each with its name there. Only models share one."""
        sides = self._sides
        owners = [
            (s.model, i) for i, s in enumerate(sides) if s.model and name.startswith(f"{s.model}.")
        ]
        for model, index in sorted(owners, reverse=True)[:1]:  # The longest name is the one meant.
            sides[index].files[0].find(column := name.removeprefix(f"{model}."))
            return [(index, column)]
        found = [(index, name) for index, side in enumerate(sides) if name in side.columns]
        if found and (self.models or folded(name) in map(folded, self._keys)):
            return found
        found = found or [
            (index, name[dot.end() :])
            for index, side in enumerate(sides)
            for dot in re.finditer(r"\.", name)
            if folded(name[: dot.start()]) in map(folded, _prefixes(side))
            and name[dot.end() :] in side.columns
        ]
        if len(found) == 1:
            return found
        if found:
            files = listing(sides[index].name for index, _ in found)
            choices = listing(f"{self._prefix(index)}.{column}" for index, column in found)
            raise InputError(f"Column {name!r} is in each of {files}. Write one of {choices}.")
        known = [
            f"{self._prefix(i)}.{n}" for i, own in enumerate(sides) for n in own.files[0].names
        ]
        raise InputError(f"No joined file has a column {name!r}. {suggestion(name, known)}")

    def _distinct_names(self) -> list[str]:
        """The keys, and each other column: as STEM.COLUMN if several sides have it."""
        names, keys = list(self._keys), set(map(folded, self._keys))
        heads = [side.files[0] for side in self._sides[: 1 if self.models else None]]
        for index, head in enumerate(heads):
            for name in (own for own in head.names_without_index if folded(own) not in keys):
                is_shared = sum(other.has(name) for other in heads) > 1
                names.append(f"{self._prefix(index)}.{name}" if is_shared else name)
        return names or heads[0].names

    def _prefix(self, index: int) -> str:
        """As much of a side's path as tells it from the others."""
        others = (side for place, side in enumerate(self._sides) if place != index)
        taken = {folded(prefix) for side in others for prefix in _prefixes(side)}
        own = _prefixes(self._sides[index])
        return next((prefix for prefix in own if prefix and folded(prefix) not in taken), own[-1])

    def _column(self, name: str) -> Chunk:
        """A column that several sides have must be the same in them all."""
        places = self._resolve(name)
        chunks = [rows_of(self._sides[i].columns[own], self._rows[i]) for i, own in places]
        if all(chunk.cells.equals(chunks[0].cells) for chunk in chunks[1:]):
            return chunks[0]
        codes = shared_codes(chunks)
        has_row = np.array([self._rows[index] >= 0 for index, _ in places])
        leader, rows = has_row.argmax(axis=0), np.arange(has_row.shape[1])
        expected = np.array(codes)[leader, rows]
        for (index, _), chunk, own, present in zip(places, chunks, codes, has_row, strict=True):
            if (differs := present & (own != expected)).any():
                row = int(differs.argmax())
                raise InputError(
                    f"{chunk.cell(row)}, for {self._sides[index].name}, but "
                    f"{chunks[leader[row]].cell(row).text!r} in the same row of "
                    f"{self._sides[places[leader[row]][0]].name}. The truth, groups, weights and "
                    "segments must be the same for every model. Check --on, which names the row."
                )
        return rows_of(end_to_end(chunks), leader * len(rows) + rows) if leader.any() else chunks[0]


def _shared_names(sides: Sequence[Side]) -> list[str]:
    """The columns that could show rows to be in another order. A long table shares all its own."""
    heads = [side.files[0] for side in sides]
    pairs = list(combinations(heads, 2)) or [(heads[0], heads[0])]
    names = (name for one, other in pairs for name in one.names if other.has(name))
    return [name for name in dict.fromkeys(names) if not heads[0].fields_of(name)]
