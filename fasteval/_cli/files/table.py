"""Reading the wanted columns of one or more files, whole or in batches."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from fasteval._cli.files.column import Column
from fasteval._cli.files.join import Join
from fasteval._cli.files.numbers import NumberColumn, check_decimal_marks
from fasteval._cli.files.opening import open_sources
from fasteval._cli.files.source import Chunk, Dialect, TableFile, Workspace, batch_rows
from fasteval._inputs.arrays import Array
from fasteval._inputs.batches import Batch, Batches
from fasteval._inputs.coded import Coded, code_type, factorize, objects
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import thread_count
from fasteval._present.progress import Progress

MOST_ROWS_IN_MEMORY = 20_000_000
_LARGE_BLOCK = 30_000_000
_LEAST_BATCH = 1 << 16  # Fewer rows would not repay the cost of their summary.

# Several columns under one key are class probabilities, and become one array.
Wanted: TypeAlias = Mapping[str, Column[Any] | Sequence[NumberColumn]]
_Parsed: TypeAlias = dict[Column[Any], Any]


@dataclass(frozen=True)
class ReadColumns:
    """`columns` holds arrays and `Coded` columns, or else a `BatchColumn` for each key."""

    columns: Mapping[str, Any]
    n_rows: int
    warnings: Sequence[str]


@contextmanager
def open_files(
    arguments: Sequence[str], names: Sequence[str], dialect: Dialect, n_jobs: int | None = None
) -> Iterator[list[TableFile]]:
    """The files, which stay readable within the block. `names` are columns that they have."""
    pa.set_cpu_count(thread_count(n_jobs))
    with tempfile.TemporaryDirectory(prefix="fasteval-") as scratch:
        yield open_sources(arguments, names, Workspace(dialect, Path(scratch)))


def read_table(
    sources: Sequence[TableFile | Join],
    wanted: Wanted,
    *,
    drop_missing: bool | None = None,
    whole: bool = True,
    classes: Collection[str] = (),
) -> ReadColumns:
    """Check every cell, then give the columns: in batches if there are many rows, unless `whole`.

    If `drop_missing` is true, a row that lacks any value is None or NaN in the first column.
    Otherwise a missing value is an error, which suggests --drop-missing unless `drop_missing` is
    None. `classes` are the user's labels.
    """
    # A join is in memory already.
    whole = whole or isinstance(sources[0], Join)
    reader = _Reader(sources, wanted, classes)
    kept, n_rows = reader.first_pass(None if whole else MOST_ROWS_IN_MEMORY)
    warnings = reader.settle(drop_missing)
    if kept is not None:
        kept.reverse()
        pieces = [reader.convert(kept.pop()) for _ in range(len(kept))]
        return ReadColumns(_concatenate_batches(pieces), n_rows, warnings)
    # glibc maps fresh pages for each of a batch's arrays, which is slow, until it has freed one
    # large block. So allocate such a block and drop it.
    np.empty(_LARGE_BLOCK, np.uint8)
    width = sum(getattr(column, "n_items", 1) for column in _flattened(wanted))
    size = batch_rows(width, _LEAST_BATCH)
    batches = Batches(lambda: _in_batches(reader.read_again(n_rows), size))
    return ReadColumns({key: batches.column(key) for key in wanted}, n_rows, warnings)


def column_names(wanted: Wanted) -> list[str]:
    return [column.name for column in _flattened(wanted)]


def _flattened(wanted: Wanted) -> list[Column[Any]]:
    entries = ([entry] if isinstance(entry, Column) else entry for entry in wanted.values())
    return [column for entry in entries for column in entry]


def require_columns(sources: Sequence[TableFile | Join], names: Sequence[str]) -> None:
    files = [source for source in sources if isinstance(source, TableFile)]
    for source in sources:
        try:
            source.find_all(names)
        except InputError as error:
            is_spread = all(any(file.has(name) for file in files) for name in names)
            if is_spread and not any(all(map(file.has, names)) for file in files):
                raise InputError(
                    f"{error} Several files are stacked, so each needs every column. To match "
                    "their rows instead, give the others with --join, and their key with --on."
                ) from None
            raise


class _Reader:
    def __init__(
        self, sources: Sequence[TableFile | Join], wanted: Wanted, classes: Collection[str]
    ) -> None:
        self._sources, self._wanted, self._classes = sources, wanted, classes
        self._columns = _flattened(wanted)
        # Report a missing column before a long file is read.
        require_columns(sources, [column.name for column in self._columns])

    def first_pass(self, most_kept: int | None) -> tuple[list[_Parsed] | None, int]:
        """Inspect every cell. Returns the parsed chunks (None if too many) and the row count."""
        stated = sum(source.known_length() for source in self._sources)
        kept: list[_Parsed] | None = []
        n_rows = 0
        with Progress("Reading", stated or None, None) as progress:
            for length, chunks, parsed in self._scan():
                for column, chunk in zip(self._columns, chunks, strict=True):
                    column.inspect(chunk, parsed[column])
                n_rows += length
                progress.advance(length)
                if most_kept is not None and max(n_rows, stated) > most_kept:
                    kept = None
                elif kept is not None:
                    kept.append(parsed)
        if not n_rows:
            raise InputError(f"{self._sources[0].file.name} has column names but no rows.")
        return kept, n_rows

    def settle(self, drop_missing: bool | None) -> list[str]:
        numeric = [column for column in self._columns if isinstance(column, NumberColumn)]
        workspace = self._sources[0].workspace
        check_decimal_marks(numeric, workspace.dialect.decimal)
        warnings = [warning for column in self._columns for warning in column.settle()]
        if not drop_missing:
            advice = "" if drop_missing is None else ", or drop such rows with --drop-missing"
            for column in self._columns:
                column.missing.refuse("where one is needed", f"Fill it in{advice}.")
        return [*workspace.notes, *warnings]

    def read_again(self, n_rows: int) -> Iterator[Batch]:
        for length, _, parsed in self._scan():
            n_rows -= length
            yield self.convert(parsed)
        if n_rows:
            raise InputError("The files changed while they were being read. Run this again.")

    def convert(self, parsed: _Parsed) -> Batch:
        converted = {column: column.convert(parsed[column]) for column in self._columns}
        batch: Batch = {
            key: converted[entry][0]
            if isinstance(entry, Column)
            else np.column_stack([np.asarray(converted[column][0]) for column in entry])
            for key, entry in self._wanted.items()
        }
        gaps = [missing for column, (_, missing) in converted.items() if column.missing.count]
        if gaps:
            key = next(iter(batch))
            batch[key] = _missing_at(batch[key], np.logical_or.reduce(gaps))
        return batch

    def _scan(self) -> Iterator[tuple[int, list[Chunk], _Parsed]]:
        """Each chunk's length, its cells, and what they were parsed to."""
        names = [column.name for column in self._columns]
        parts = (part for source in self._sources for part in source.scan(names, self._classes))
        for part in _prefetched(parts):
            chunks = [c.prepare(s) for c, s in zip(self._columns, part, strict=True)]
            parsed = {c: c.parse(s) for c, s in zip(self._columns, chunks, strict=True)}
            yield len(part[0].rows), chunks, parsed


def _prefetched(items: Iterator[Any]) -> Iterator[Any]:
    """Read the next item in a thread while the caller works on the current one."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, items, None)
        while (item := following.result()) is not None:
            following = pool.submit(next, items, None)
            yield item


def _missing_at(column: Array | Coded, where: Array) -> Array | Coded:
    """The column with NaN, or None if it is coded, in the rows that `where` marks."""
    if not isinstance(column, Coded):
        return np.where(where, np.nan, column.T).T
    merged = factorize(objects([*column.values, None]))
    codes = merged.codes[column.codes]
    codes[where] = merged.codes[-1]
    return Coded(codes, merged.values)


def _concatenate_batches(pieces: Sequence[Batch]) -> Batch:
    """Join the pieces, emptying them column by column so that only one column is held twice."""
    return {key: _concatenate([piece.pop(key) for piece in pieces]) for key in list(pieces[0])}


def _concatenate(parts: Sequence[Any]) -> Array | Coded:
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], Coded):
        return np.concatenate(parts)
    merged = factorize(np.concatenate([part.values for part in parts]))
    new_codes = merged.codes.astype(code_type(len(merged.values)))
    tables = np.split(new_codes, np.cumsum([len(part.values) for part in parts[:-1]]))
    codes = [table[part.codes] for table, part in zip(tables, parts, strict=True)]
    return Coded(np.concatenate(codes), merged.values)


def _in_batches(pieces: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Batches of `size` rows, however the files happen to divide the rows."""
    held: list[Batch] = []
    room = size
    for piece in pieces:
        start, length = 0, len(next(iter(piece.values())))
        while start < length:
            stop = min(length, start + room)
            held.append({key: column[start:stop] for key, column in piece.items()})
            start, room = stop, room - (stop - start)
            if not room:
                yield _concatenate_batches(held)
                held, room = [], size
    if held:
        yield _concatenate_batches(held)
