"""Reading the wanted columns of one or more files, whole or in batches."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import numpy as np

from fasteval._cli.files.column import Column, Stretch, cells_sql
from fasteval._cli.files.delimited import Delimited
from fasteval._cli.files.names import find_column, folded
from fasteval._cli.files.numbers import NumberColumn, check_decimal_marks
from fasteval._cli.files.opening import open_sources
from fasteval._cli.files.source import Dialect, Source, Workspace, connect, unreadable
from fasteval._cli.files.totals import refuse_totals
from fasteval._inputs.arrays import Array
from fasteval._inputs.batches import Batch, Batches
from fasteval._inputs.coded import Coded, code_type, factorize, objects
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import thread_count
from fasteval._present.progress import Progress

MOST_ROWS_IN_MEMORY = 20_000_000
BATCH_ROWS = 1 << 20

# Several columns under one key are class probabilities, and become one array.
Wanted: TypeAlias = Mapping[str, Column[Any] | Sequence[NumberColumn]]
_Parsed: TypeAlias = dict[Column[Any], Any]


@dataclass(frozen=True)
class Table:
    """`columns` holds arrays and `Coded` columns, or else a `BatchColumn` for each key."""

    columns: Mapping[str, Any]
    n_rows: int
    warnings: Sequence[str]


@contextmanager
def open_files(
    arguments: Sequence[str], names: Sequence[str], dialect: Dialect, n_jobs: int | None = None
) -> Iterator[list[Source]]:
    """The files, which stay readable within the block. `names` are columns that they have."""
    with (
        tempfile.TemporaryDirectory(prefix="fasteval-") as scratch,
        connect(thread_count(n_jobs)) as database,
    ):
        yield open_sources(arguments, names, Workspace(dialect, Path(scratch), database))


def read_table(
    sources: Sequence[Source],
    wanted: Wanted,
    *,
    drop_missing: bool | None = None,
    whole: bool = True,
    classes: Collection[str] = (),
) -> Table:
    """Check every cell, then give the columns: in batches if there are many rows, unless `whole`.

    With `drop_missing`, a row that lacks any value is None in the first column, which must be a
    coded one. None says that the command has no such flag. `classes` are the user's labels.
    """
    reader = _Reader(sources, wanted)
    kept, n_rows = reader.survey(None if whole else MOST_ROWS_IN_MEMORY, classes)
    warnings = reader.settle(drop_missing)
    if kept is not None:
        kept.reverse()
        pieces = [reader.convert(kept.pop()) for _ in range(len(kept))]
        return Table(_joined(pieces), n_rows, warnings)
    batches = Batches(lambda: _in_batches(reader.read_again(n_rows)))
    return Table({key: batches.column(key) for key in wanted}, n_rows, warnings)


def column_names(wanted: Wanted) -> list[str]:
    return [column.name for column in _flattened(wanted)]


def _flattened(wanted: Wanted) -> list[Column[Any]]:
    entries = ([entry] if isinstance(entry, Column) else entry for entry in wanted.values())
    return [column for entry in entries for column in entry]


class _Reader:
    def __init__(self, sources: Sequence[Source], wanted: Wanted) -> None:
        self._sources, self._wanted = sources, wanted
        self._columns = _flattened(wanted)
        self._positions = {source: self._find_columns(source) for source in sources}

    def survey(
        self, most_kept: int | None, classes: Collection[str]
    ) -> tuple[list[_Parsed] | None, int]:
        """The first pass. Returns the parsed rows, unless they are too many, and their number."""
        stated = sum(source.known_length() for source in self._sources)
        kept: list[_Parsed] | None = []
        n_rows = 0
        with Progress("Reading", stated or None, None) as progress:
            for source in self._sources:
                for length, parsed in self._survey_source(source, classes):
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
        remedy = "Fill it in, or drop such rows with --drop-missing."
        for column in () if drop_missing else self._columns:
            column.missing.refuse(
                "where one is needed", "Fill it in." if drop_missing is None else remedy
            )
        return [*workspace.notes, *warnings]

    def read_again(self, n_rows: int) -> Iterator[Batch]:
        for source in self._sources:
            try:
                for length, stretches, _ in self._scan(source):
                    n_rows -= length
                    yield self.convert({c: c.parse(stretch) for c, stretch in stretches.items()})
            except duckdb.Error as error:
                raise unreadable(source.file, error) from None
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

    def _find_columns(self, source: Source) -> list[int]:
        hint = ""
        named = {folded(column.name) for column in self._columns}
        if isinstance(source, Delimited) and named.isdisjoint(map(folded, source.names)):
            hint = "If that is not its header, check --delimiter, --skip-rows and --encoding."
        return [find_column(c.name, source.names, source.file.name, hint) for c in self._columns]

    def _survey_source(
        self, source: Source, classes: Collection[str]
    ) -> Iterator[tuple[int, _Parsed]]:
        done, last = 0, []
        while True:
            try:
                for length, stretches, first_column in self._scan(source, start=done):
                    parsed = {c: c.parse(stretch) for c, stretch in stretches.items()}
                    for column, stretch in stretches.items():
                        column.survey(stretch, parsed[column])
                    last = [*first_column, *stretches.values()]
                    done = int(last[0].rows[-1]) + 1
                    yield length, parsed
                break
            except duckdb.Error as error:
                source.recover(error)
        if isinstance(source, Delimited):
            refuse_totals(last, classes)

    def _scan(
        self, source: Source, start: int = 0
    ) -> Iterator[tuple[int, dict[Column[Any], Stretch], list[Stretch]]]:
        """Each stretch's length, its wanted columns, and a delimited file's first column."""
        expressions: dict[str, str] = {}
        derived: list[dict[str, str]] = []
        for index, position in enumerate(self._positions[source]):
            cells, is_text = cells_sql(source, position)
            derived.append(self._columns[index].derive(cells, source) if is_text else {})
            expressions[f"cells{index}"] = cells
            expressions |= {f"{name}{index}": sql for name, sql in derived[index].items()}
        if isinstance(source, Delimited):
            expressions |= {"first": "c0", "blank": _blank_sql(source, self._positions[source][0])}
        stop = 0
        for vectors in source.scan(expressions):
            rows: Any = range(stop, stop := stop + len(vectors["cells0"]))
            blank = vectors["blank"].data if "blank" in vectors else False
            if start > rows.start or np.any(blank):
                rows = np.arange(rows.start, rows.stop)
                keep = (rows >= start) & np.logical_not(blank)
                rows, vectors = rows[keep], {name: v[keep] for name, v in vectors.items()}
            stretches = {
                column: Stretch(
                    column.name,
                    source,
                    rows,
                    vectors[f"cells{index}"],
                    {name: vectors[f"{name}{index}"] for name in derived[index]},
                )
                for index, column in enumerate(self._columns)
            }
            first = vectors.get("first")
            lead = [] if first is None else [Stretch(source.names[0], source, rows, first, {})]
            if len(rows):
                yield len(rows), stretches, lead


def _blank_sql(source: Source, likely_filled: int) -> str:
    """Whether a row has nothing in any cell. One cell rules that out for nearly every row."""
    cells = ", ".join(f"c{index}" for index in range(len(source.names)))
    blank = rf"regexp_full_match(concat({cells}), '\s*')"
    return f"CASE WHEN c{likely_filled} >= '!' THEN false ELSE {blank} END"


def _missing_at(column: Any, where: Array) -> Coded:
    merged = factorize(objects([*column.values, None]))
    codes = merged.codes[column.codes]
    codes[where] = merged.codes[-1]
    return Coded(codes, merged.values)


def _joined(pieces: Sequence[Batch]) -> Batch:
    """Takes the columns out of `pieces` one by one, so that only one is held twice."""
    return {key: _join([piece.pop(key) for piece in pieces]) for key in list(pieces[0])}


def _join(parts: Sequence[Any]) -> Array | Coded:
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], Coded):
        return np.concatenate(parts)
    merged = factorize(np.concatenate([part.values for part in parts]))
    new_codes = merged.codes.astype(code_type(len(merged.values)))
    tables = np.split(new_codes, np.cumsum([len(part.values) for part in parts[:-1]]))
    codes = [table[part.codes] for table, part in zip(tables, parts, strict=True)]
    return Coded(np.concatenate(codes), merged.values)


def _in_batches(pieces: Iterable[Batch]) -> Iterator[Batch]:
    """Batches of `BATCH_ROWS`, however the files and DuckDB happen to divide the rows."""
    held: list[Batch] = []
    room = BATCH_ROWS
    for piece in pieces:
        start, length = 0, len(next(iter(piece.values())))
        while start < length:
            stop = min(length, start + room)
            held.append({key: column[start:stop] for key, column in piece.items()})
            start, room = stop, room - (stop - start)
            if not room:
                yield _joined(held)
                held, room = [], BATCH_ROWS
    if held:
        yield _joined(held)
