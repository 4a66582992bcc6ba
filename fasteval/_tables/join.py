"""Columns from several tables, matched row to row by a key or by position."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, combinations
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import Cells
from fasteval._inputs.coded import distinct
from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError, listing, plural, suggestion
from fasteval._inputs.headers import n_shared
from fasteval._inputs.limits import join_bytes
from fasteval._tables.cells import coded, plain, written_out
from fasteval._tables.groups import identifiers
from fasteval._tables.reader import Where, rows_of
from fasteval._tables.source import CellSource, Chunk, Chunks, TableFile

_MOST_MODELS = 1000


@dataclass
class Side:
    """One of the tables: the files of one argument, or one `model`'s rows of a long table.

    `columns` hold their cells whole, and `is_wanted` marks the rows that --where keeps.
    """

    files: Sequence[TableFile]
    argument: str
    model: str | None = None
    columns: dict[str, Chunk] = field(default_factory=dict)
    is_wanted: Array | None = None

    @property
    def name(self) -> str:
        name = self.files[0].name if len(self.files) == 1 else self.argument
        return name if self.model is None else f"the model {self.model!r} ({name})"

    @property
    def prefixes(self) -> list[str]:
        """What may stand before one of its columns' names, from the shortest to the longest."""
        if self.model is not None:
            return [self.model]
        parts = PurePath(self.argument).parts
        paths = ["/".join(parts[-n:]) for n in range(1, len(parts) + 1)]
        stems = [os.path.splitext(path.removesuffix(".gz"))[0] for path in paths]
        return [*(_without_wildcards(stem) for stem in stems), *stems, *paths]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).rows)

    def at(self, rows: Array, model: str | None = None) -> "Side":
        columns = {name: rows_of(chunk, rows) for name, chunk in self.columns.items()}
        is_wanted = None if self.is_wanted is None else self.is_wanted[rows]
        return Side(self.files, self.argument, model or self.model, columns, is_wanted)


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
        parts = list(map(as_text, parts))
    cells = pa.concat_arrays(parts)
    return Chunk(chunks[0].column, _Stacked(chunks), range(len(cells)), cells)


def as_text(cells: Cells) -> Cells:
    return written_out(cells).cast(pa.large_string())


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
            self._rows = self._by_key(drop_missing)
        else:
            self._rows = self._by_position(shared, roles.truths)
        self.models = [side.model for side in self._sides if side.model is not None]
        self.names = self._distinct_names()

    @property
    def is_matched(self) -> Array:
        """Which rows every side has."""
        return np.asarray(np.min(self._rows, axis=0) >= 0)

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names)

    def find_all(self, names: Sequence[str]) -> Sequence[Any]:
        places = (self._resolve(name)[0] for name in names)
        return [(index, self._sides[index].files[0].find(column)) for index, column in places]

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
            if folded(name[: dot.start()]) in map(folded, side.prefixes)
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
        taken = {folded(prefix) for side in others for prefix in side.prefixes}
        own = self._sides[index].prefixes
        return next((prefix for prefix in own if prefix and folded(prefix) not in taken), own[-1])

    def _column(self, name: str) -> Chunk:
        """A column that several sides have must be the same in them all."""
        places = self._resolve(name)
        chunks = [rows_of(self._sides[i].columns[own], self._rows[i]) for i, own in places]
        if all(chunk.cells.equals(chunks[0].cells) for chunk in chunks[1:]):
            return chunks[0]
        codes = _codes(chunks)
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

    def _by_position(self, shared: Sequence[str], truths: Sequence[str]) -> list[Array]:
        """A side that lacks the column of --where is filtered like another of its length."""
        sides = self._sides
        masks = {len(side): side.is_wanted for side in sides if side.is_wanted is not None}
        for index, side in enumerate(sides):
            mask = masks.get(len(side)) if side.is_wanted is None else side.is_wanted
            sides[index] = side if mask is None else side.at(np.flatnonzero(mask))
        for side in sides[1:]:
            if len(side) != len(sides[0]):
                raise InputError(
                    f"Without --on, rows pair by position, but {sides[0].name} has "
                    f"{plural(len(sides[0]), 'row')} and {side.name} has {len(side):,}. Give --on "
                    "the column that names each row."
                )
        for name in shared:
            having = [side for side in sides if name in side.columns]
            codes = _codes([side.columns[name] for side in having])
            for side, own in zip(having[1:], codes[1:], strict=True):
                is_key = _is_reordered(codes[0], own)
                # In a file that is laid out otherwise, the truth's name may be a prediction's.
                is_alike = side.files[0].names == having[0].files[0].names
                is_truth = is_alike and folded(name) in map(folded, truths)
                if is_key or (is_truth and _is_shuffled(codes[0], own)):
                    cell = side.columns[name].cell(row := int(np.argmax(own != codes[0])))
                    raise InputError(
                        f"Without --on, rows pair by position, but they seem to be in different "
                        f"orders. {cell}, where {having[0].name} has "
                        f"{having[0].columns[name].cell(row).text!r}. Give --on "
                        f"{name if is_key else 'the columns that name each row'}."
                    )
        return [np.arange(len(side)) for side in sides]

    def _by_key(self, drop_missing: bool) -> list[Array]:
        """For each side, its row in each row of the join, or -1."""
        sides, codes = self._sides, self._key_codes()
        # A key that --where removes from one side is removed from those that lack that column.
        n_keys = max(int(own.max(initial=0)) for own in codes) + 1
        is_out = np.zeros(n_keys, bool)
        for side, own in zip(sides, codes, strict=True):
            if side.is_wanted is not None:
                counts = [
                    np.bincount(own[rows], minlength=n_keys) for rows in (..., side.is_wanted)
                ]
                is_out |= (counts[0] > 0) & (counts[1] == 0)
        for index, side in enumerate(sides):
            is_kept = ~is_out[codes[index]] if side.is_wanted is None else side.is_wanted
            if not is_kept.all():
                sides[index], codes[index] = side.at(np.flatnonzero(is_kept)), codes[index][is_kept]
            self._refuse_repeats(sides[index], codes[index])
        rows = np.full((len(sides), n_keys), -1)
        for own, places in zip(codes, rows, strict=True):
            places[own] = np.arange(len(own))
        for side, own, places in zip(sides[1:], codes[1:], rows[1:], strict=True):
            self._report_unmatched(places[codes[0]] < 0, side, rows[0, own] < 0, drop_missing)
        spare = np.flatnonzero((rows[0] < 0) & (rows >= 0).any(axis=0))
        return list(rows[:, np.append(codes[0], spare)])

    def _key_codes(self) -> list[Array]:
        """Each side's keys as shared codes. A key with an empty cell matches no other."""
        columns = (
            np.concatenate(_codes([side.columns[key] for side in self._sides]))
            for key in self._keys
        )
        joint = next(columns)
        is_empty = joint < 0
        for codes in columns:
            joint = distinct(joint * (codes.max() + 2) + codes + 1)[0].astype(np.int64)
            is_empty |= codes < 0
        joint[is_empty] = joint.max() + 1 + np.arange(np.count_nonzero(is_empty))
        return np.split(joint, list(accumulate(map(len, self._sides)))[:-1])

    def _refuse_repeats(self, side: Side, codes: Array) -> None:
        if (counts := np.bincount(codes)).max(initial=0) > 1:
            is_repeated = counts[codes] > 1
            n_keys = plural(len(np.unique(codes[is_repeated])), "key")
            raise InputError(
                f"{self._first(side, is_repeated)}, a key that is repeated: "
                f"{int(is_repeated.sum()):,} rows of {side.name} share {n_keys}. Give --on the "
                "columns that together name each row once, or choose among the rows with --where."
            )

    def _report_unmatched(self, is_lone: Array, other: Side, is_spare: Array, drop: bool) -> None:
        if not (is_lone.any() or is_spare.any()):
            return
        main = self._sides[0]
        counts = (
            f"The keys of {int(is_lone.sum()):,} of {plural(len(is_lone), 'row')} of {main.name} "
            f"and {int(is_spare.sum()):,} of {len(is_spare):,} of {other.name} have no match"
        )
        if drop and not is_lone.all():
            main.files[0].workspace.notes.append(f"{counts}, so their other cells are missing.")
            return
        first = self._first(main, is_lone) if is_lone.any() else self._first(other, is_spare)
        remedy = "Check --on." if is_lone.all() else "Add them, or give --drop-missing."
        raise InputError(f"{counts}. {first}, for one. {remedy}")

    def _first(self, side: Side, where: Array) -> str:
        return str(side.columns[self._keys[0]].cell(int(where.argmax())))


def _shared_names(sides: Sequence[Side]) -> list[str]:
    """The columns that could show rows to be in another order. A long table shares all its own."""
    heads = [side.files[0] for side in sides]
    pairs = list(combinations(heads, 2)) or [(heads[0], heads[0])]
    names = (name for one, other in pairs for name in one.names if other.has(name))
    return [name for name in dict.fromkeys(names) if not heads[0].fields_of(name)]


def _is_reordered(first: Array, second: Array) -> bool:
    """Whether two columns of distinct values hold mostly the same ones, in different places."""
    if min(first.min(), second.min()) < 0 or any(np.bincount(c).max() > 1 for c in (first, second)):
        return False
    n_moved = np.count_nonzero(np.isin(second, first) & (first != second))
    return bool(n_moved and 2 * np.count_nonzero(np.isin(second, first)) > len(first))


def _is_shuffled(first: Array, second: Array) -> bool:
    return not np.array_equal(first, second) and np.array_equal(np.sort(first), np.sort(second))


def _codes(chunks: Sequence[Chunk]) -> list[Array]:
    """The cells of some chunks as shared codes, with -1 for an empty one. They match as ids do."""
    parts = [chunk.cells for chunk in chunks]
    if len({cells.type for cells in parts}) > 1:  # Only text holds every other type's values.
        parts = [cells if pa.types.is_floating(cells.type) else as_text(cells) for cells in parts]
    found = list(map(identifiers, parts))
    joint = distinct(np.concatenate([own.keys for own in found]))[0].astype(np.int64)
    codes = np.split(joint, list(accumulate(map(len, parts)))[:-1])
    for own, ids in zip(codes, found, strict=True):
        if ids.empty is not None:
            own[ids.empty] = -1
    return codes
