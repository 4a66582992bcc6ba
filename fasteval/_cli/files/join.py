"""Columns from several files, matched row to row by a key."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._cli.files.cells import Cells, as_array, is_null, plain, replaced, taken
from fasteval._cli.files.names import folded
from fasteval._cli.files.source import Cell, Chunk, Chunks, TableFile
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, listing, plural, suggestion

MOST_ROWS, _MOST_BYTES = 10_000_000, 500_000_000


class Join:
    """The rows of the `main` files, in their order, with the columns of the `others`."""

    def __init__(
        self,
        main: Sequence[TableFile],
        others: Sequence[TableFile],
        key: str,
        drop_missing: bool,
    ) -> None:
        self._tables = [list(main), *([source] for source in others)]
        self._key, self._drop_missing = key, drop_missing
        self.file, self.workspace = main[0].file, main[0].workspace
        self._n_bytes = 0
        for table in self._tables:
            self._check_size(table, sum(source.known_length() for source in table))

    def known_length(self) -> int:
        return 0

    def find_all(self, names: Sequence[str]) -> list[tuple[int, int | str]]:
        return [(t, self._tables[t][0].find(column)) for t, column in map(self._resolve, names)]

    def scan(self, names: Sequence[str], classes: Collection[str] = ()) -> Iterator[Chunks]:
        places = [self._resolve(name) for name in names]
        own = [[c for t, c in places if t == table] for table in range(len(self._tables))]
        loaded = [self._load(*pair, classes) for pair in zip(self._tables, own, strict=True)]
        matched = self._match(loaded)
        is_kept = np.logical_and.reduce([rows >= 0 for rows in matched])
        whole = [_whole(parts) for parts in loaded[1:]]
        stop = 0
        for part in loaded[0]:
            here = slice(stop, stop := stop + len(part[0].rows))
            kept = np.flatnonzero(is_kept[here])
            tables = [_rows_of(part, kept)]
            tables += [_rows_of(w, m[here][kept]) for w, m in zip(whole, matched, strict=True)]
            if len(kept):
                yield [
                    replace(tables[table][1 + own[table].index(column)], column=name)
                    for name, (table, column) in zip(names, places, strict=True)
                ]

    def _resolve(self, name: str) -> tuple[int, str]:
        """The table that has the column, and its name there."""
        heads = [table[0] for table in self._tables]
        found = [(index, name) for index, source in enumerate(heads) if source.has(name)]
        if not found:
            for index, source in enumerate(heads):
                prefixes = {folded(_stem(source)), folded(Path(source.file.name).name)}
                for dot in (place for place, letter in enumerate(name) if letter == "."):
                    if folded(name[:dot]) in prefixes and source.has(name[dot + 1 :]):
                        found.append((index, name[dot + 1 :]))
        if len(found) == 1 or (found and folded(name) == folded(self._key)):
            return found[0]
        files = listing(heads[index].file.name for index, _ in found)
        if found and found[0][1] != name:
            raise InputError(f"{name!r} may mean any of {files}. Give those files other names.")
        if found:
            choices = listing(f"{_stem(heads[index])}.{name}" for index, _ in found)
            raise InputError(f"Column {name!r} is in each of {files}. Write one of {choices}.")
        known = [f"{_stem(source)}.{column}" for source in heads for column in source.names]
        raise InputError(f"No joined file has a column {name!r}. {suggestion(name, known)}")

    def _load(
        self, table: list[TableFile], names: list[str], classes: Collection[str]
    ) -> list[Chunks]:
        parts, n_rows = [], 0
        for source in table:
            for part in source.scan([self._key, *names], classes):
                parts.append(part)
                n_rows += len(part[0].rows)
                self._n_bytes += sum(chunk.cells.nbytes for chunk in part)
                self._check_size(table, n_rows)
        if not parts:
            raise InputError(f"{table[0].file.name} has column names but no rows.")
        return parts

    def _check_size(self, table: list[TableFile], n_rows: int) -> None:
        if n_rows > MOST_ROWS or self._n_bytes > _MOST_BYTES:
            raise InputError(
                f"{table[0].file.name} is too large for --join, which holds up to {MOST_ROWS:,} "
                f"rows a file and {_MOST_BYTES // 10**6} MB of cells in all. Join the files first."
            )

    def _match(self, loaded: list[list[Chunks]]) -> list[Array]:
        """For each other file, the row that has each main row's key, or -1."""
        keys = [[part[0] for part in parts] for parts in loaded]
        (main, *others), n_keys = _key_codes(keys)
        for codes, chunks in zip([main, *others], keys, strict=True):
            _refuse_repeats(codes, chunks)
        matched = []
        for codes, chunks in zip(others, keys[1:], strict=True):
            row_of = np.full(n_keys + 1, -1)
            row_of[codes] = np.arange(len(codes))
            row_of[-1] = -1  # An empty key matches nothing.
            matched.append(rows := row_of[main])
            is_spare = np.ones(len(codes), bool)
            is_spare[rows[rows >= 0]] = False
            self._report_unmatched(keys[0], rows < 0, chunks, is_spare)
        return matched

    def _report_unmatched(
        self, main: Chunks, is_lone: Array, other: Chunks, is_spare: Array
    ) -> None:
        if not (is_lone.any() or is_spare.any()):
            return
        first = _first(main, is_lone) if is_lone.any() else _first(other, is_spare)
        counts = (
            f"{int(is_lone.sum()):,} of {plural(len(is_lone), 'row')} of {self.file.name} and "
            f"{int(is_spare.sum()):,} of {len(is_spare):,} of {other[0].source.file.name}"
        )
        if self._drop_missing and not is_lone.all():
            self.workspace.notes.append(f"Left out {counts}, whose keys have no match.")
            return
        remedy = "Check --on." if is_lone.all() else "Add them, or give --drop-missing."
        raise InputError(f"The keys of {counts} have no match. {first}, for one. {remedy}")


def _stem(source: TableFile) -> str:
    name = source.file.name.partition(" (sheet ")[0]
    return Path(name.removesuffix(".gz")).stem


def _key_codes(keys: list[Chunks]) -> tuple[list[Array], int]:
    """Each table's keys as shared codes, with -1 for an empty key, and the number of codes."""
    parts = [chunk.cells for chunks in keys for chunk in chunks]
    if all(pa.types.is_signed_integer(cells.type) for cells in parts):
        parts = [cells.cast(pa.int64()) for cells in parts]
    else:
        parts = list(map(_key_text, parts))
    found = pa.concat_arrays(parts).dictionary_encode()
    codes = np.where(is_null(found), -1, as_array(found.indices))
    if found.dictionary.type == pa.string():
        empty = np.flatnonzero(as_array(pc.binary_length(found.dictionary)) == 0)
        codes[np.isin(codes, empty)] = -1
    ends = list(accumulate(sum(len(chunk.rows) for chunk in chunks) for chunks in keys))
    return np.split(codes, ends[:-1]), len(found.dictionary)


def _key_text(cells: Cells) -> Cells:
    """The keys as text. As for groups, 7 and 7.0 are one key, and 007 is another."""
    if pa.types.is_floating(cells.type):
        values = as_array(cells)
        if np.all((values == np.floor(values)) & (abs(values) < 2.0**63)):
            cells = cells.cast(pa.int64())
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return replaced(text, r"^(-?\d+)[.,]0$", r"\1")


def _refuse_repeats(codes: Array, chunks: Chunks) -> None:
    is_repeated = (np.bincount(codes + 1)[codes + 1] > 1) & (codes >= 0)
    if is_repeated.any():
        raise InputError(
            f"{_first(chunks, is_repeated)}, a key that is repeated: "
            f"{int(is_repeated.sum()):,} rows share {plural(len(set(codes[is_repeated])), 'key')}. "
            "Give --on a column that names each row once."
        )


def _first(chunks: Chunks, where: Array) -> Cell:
    index = int(where.argmax())
    for chunk in chunks:
        if index < len(chunk.rows):
            break
        index -= len(chunk.rows)
    return chunk.cell(index)


def _whole(parts: list[Chunks]) -> Chunks:
    """One table's chunks, concatenated into a single chunk for each column."""
    rows = range(sum(len(part[0].rows) for part in parts))
    return [
        replace(column[0], rows=rows, cells=plain(pa.concat_arrays([s.cells for s in column])))
        for column in zip(*parts, strict=True)
    ]


def _rows_of(part: Chunks, rows: Array) -> list[Chunk]:
    return [replace(s, rows=rows + s.rows[0], cells=taken(s.cells, rows)) for s in part]
