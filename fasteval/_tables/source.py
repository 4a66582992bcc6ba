"""Where cells come from. A file of any format has columns, and a place for each row."""

import gzip
import io
import os
import re
import shutil
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fasteval._inputs.arrays import Array
from fasteval._inputs.arrow import Cells, taken
from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._tables.cells import coded, from_values, tidied

FORMATS = (
    "It reads delimited text, Markdown, JSON, Parquet, Arrow and Excel workbooks, gzipped or not. "
    "Save the table as one of those."
)

# This matches an empty name, and those that pandas and readr make up for an index.
UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.\d+")

_BATCH_VALUES = 1 << 22


def batch_rows(values_per_row: float, least: int) -> int:
    """The rows in a batch. Wide rows, such as lists of scores, get fewer, to bound the memory."""
    return max(int(_BATCH_VALUES / max(values_per_row, 2)), least)


@dataclass(frozen=True)
class Dialect:
    """The user's settings for the files. None is detected, and a `quote` of "" turns quotes off."""

    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    quote: str | None = None
    no_header: bool = False
    sheet: str | None = None


@dataclass(frozen=True)
class Workspace:
    """What the files of one table share. Their copies last until `cleanup` closes."""

    dialect: Dialect
    cleanup: ExitStack
    notes: list[str] = field(default_factory=list)
    sequences: Sequence[str] = ()

    @contextmanager
    def copy(self, of: str, mode: str = "wb") -> Iterator[tuple[Path, IO[Any]]]:
        """A temporary file to write, and the path to read it by.

        On Linux it has no name in any folder, so not even a killed process leaves it behind.
        """
        text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
        try:
            if os.path.isdir("/proc/self/fd"):
                file = self.cleanup.enter_context(tempfile.TemporaryFile(prefix="fasteval-"))  # noqa: SIM115
                path = Path(f"/proc/self/fd/{file.fileno()}")
            else:
                folder = tempfile.TemporaryDirectory(prefix="fasteval-")
                path = Path(self.cleanup.enter_context(folder), "copy")
            with path.open(mode, **text) as out:
                yield path, out
        except gzip.BadGzipFile:
            raise
        except OSError as error:
            raise no_room(f"A copy of {of}", error) from None

    def saved(self, of: str, stream: IO[bytes]) -> Path:
        with self.copy(of) as (path, out):
            shutil.copyfileobj(stream, out)
        return path


def no_room(what: str, error: OSError) -> InputError:
    return InputError(
        f"{what} must go to the temporary folder, where writing failed: {error.strerror}. Set "
        "TMPDIR to a folder that has room."
    )


@dataclass(frozen=True)
class File:
    """`name` is what the user calls it; `path` may be a copy."""

    name: str
    path: Path
    gzipped: bool = False

    @contextmanager
    def open(self) -> Iterator[Any]:
        try:
            with (gzip.open if self.gzipped else open)(self.path, "rb") as stream:
                yield stream
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self.name} is a damaged gzip file: {error}.") from None

    @contextmanager
    def open_text(self, encoding: str | None) -> Iterator[IO[str]]:
        """The text, with every line end as a newline."""
        try:
            with self.open() as stream, io.TextIOWrapper(stream, encoding or "utf-8-sig") as text:
                yield text
        except UnicodeError:
            raise InputError(
                f"{self.name} is not {encoding or 'UTF-8'} text. Give its encoding, such as "
                "--encoding cp1252 or --encoding utf-16, or save it as CSV or Parquet."
            ) from None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn pyarrow's errors into an `InputError` that names the file."""
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{self.name} cannot be read. {reason}") from None


class CellSource:
    """Rows that can be scanned a chunk at a time.

    Attributes:
        dialect: How its text is written, if it is delimited. Other text has plain numbers.
        is_repeatable: Whether a second scan gives the same rows.
    """

    name: str
    names: list[str]
    dialect: Dialect | None = None
    is_repeatable = False

    def known_length(self) -> int:
        """The number of rows where the source states it, or else 0."""
        return 0

    @property
    def names_without_index(self) -> list[str]:
        """A first column with no name is the index that was saved with the table."""
        return self.names[1:] if UNNAMED.fullmatch(self.names[0].strip()) else self.names

    def has(self, name: str) -> bool:
        return name in self.names

    def find_all(self, names: Sequence[str]) -> Sequence[Any]:
        """What identifies each column, however it is spelled. One that is absent is refused."""
        return names

    def has_type(self, name: str) -> bool:
        """Whether the source states the column's type, so that text in it is meant as text."""
        return False

    def fields_of(self, name: str) -> list[str]:
        """The names of a nested column's fields."""
        return []

    def scan(
        self, names: Sequence[str], classes: Collection[str] = (), few: Collection[str] = ()
    ) -> Iterator["Chunks"]:
        """Yield the named columns in chunks that are not empty.

        No label in `classes` is taken for a row of totals. The columns in `few` hold few values.
        """
        return iter(())

    def finish(self, n_rows: int) -> None:
        """Called on the first source, once all have been scanned."""
        if not n_rows:
            raise InputError(f"{self.name} has column names but no rows.")

    def place(self, row: int) -> str:
        """Where a person finds the row that `scan` yields at this position."""
        return f"{self.locate(row)} of {self.name}"

    def locate(self, row: int) -> str:
        return f"row {row + 1}"


class TableFile(CellSource, ABC):
    """A file's table. Folders such as site=A above it give it further columns, as in Hive."""

    is_repeatable = True
    hint = ""  # added to the error if none of the wanted columns is found

    def __init__(self, file: File, workspace: Workspace) -> None:
        self.file, self.workspace, self.name = file, workspace, file.name

    def has(self, name: str) -> bool:
        return folded(name) in self._folded_names or folded(name) in self._partitions

    def find(self, name: str, hint: str = "") -> int | str:
        """The column's position or, for a partition, its one value."""
        if folded(name) not in self._folded_names and self.has(name):
            return self._partitions[folded(name)]
        if len(exact := self._positions.get(name, [])) == 1:
            return exact[0]
        for spelling in (str, tidied, folded):
            found = [i for i, own in enumerate(self.names) if spelling(own) == spelling(name)]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(
                    f"{self.name} has {len(found)} columns named {name!r} "
                    f"({listing(self.names[index] for index in found)}). Give each its own name."
                )
        nearest = suggestion(name, [own.strip() for own in self.names])
        raise InputError(f"{self.name} has no column {name!r}. {nearest} {hint}".rstrip())

    def find_all(self, names: Sequence[str]) -> list[int | str]:
        hint = "" if any(map(self.has, names)) else self.hint
        return [self.find(name, hint) for name in names]

    def scan(
        self, names: Sequence[str], classes: Collection[str] = (), few: Collection[str] = ()
    ) -> Iterator["Chunks"]:
        places = self.find_all(names)
        own = list(dict.fromkeys(place for place in places if isinstance(place, int))) or [0]
        stop = 0
        with self.file.reading():
            for columns in self.batches(own, classes, [self.find(name) for name in few]):
                rows = range(stop, stop := stop + len(columns[0]))
                cells: dict[int | str, Cells] = dict(zip(own, columns, strict=True))
                for value in (place for place in places if isinstance(place, str)):
                    cells[value] = taken(from_values([value]), np.zeros(len(rows), np.int64))
                if rows:
                    pairs = zip(names, places, strict=True)
                    yield [Chunk(name, self, rows, cells[place]) for name, place in pairs]

    @abstractmethod
    def batches(
        self, columns: list[int], classes: Collection[str], few: Collection[int | str]
    ) -> Iterator[list[Cells]]: ...

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            positions.setdefault(name, []).append(index)
        return positions

    @cached_property
    def _folded_names(self) -> set[str]:
        return set(map(folded, self.names))

    @cached_property
    def _partitions(self) -> dict[str, str]:
        folders = (re.fullmatch("(.+?)=(.*)", part) for part in Path(self.file.name).parent.parts)
        return {
            folded(unquote(match[1])): unquote(match[2]).replace("__HIVE_DEFAULT_PARTITION__", "")
            for match in folders
            if match
        }


@dataclass(frozen=True)
class Cell:
    """A cell to cite in a message. It is located only when printed, as that rereads the file."""

    column: str
    text: str
    source: CellSource
    row: int

    def __str__(self) -> str:
        shown = repr(self.text[:60]) if self.text else "no value"
        return f"Column {self.column!r} has {shown} in {self.source.place(self.row)}"


@dataclass(frozen=True)
class Chunk:
    """Some rows of one column. `rows` gives each cell's position in the `source`."""

    column: str
    source: CellSource
    rows: range | Array
    cells: Cells

    def cell(self, index: int) -> Cell:
        (text,) = coded(self.cells[index : index + 1]).values
        return Cell(self.column, text, self.source, int(self.rows[index]))


Chunks = list[Chunk]
