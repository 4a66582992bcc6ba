"""One file, whatever its format: its columns, its rows, and where a person finds each row."""

import gzip
import io
import re
import shutil
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote
from uuid import uuid4

import numpy as np
import pyarrow as pa

from fasteval._cli.files.cells import Cells, coded, from_values, plain, taken
from fasteval._cli.files.names import find_column, folded
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError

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
    """What the files of one table share. `scratch` is a folder that outlasts the reading."""

    dialect: Dialect
    scratch: Path
    notes: list[str] = field(default_factory=list)

    def new_path(self) -> Path:
        return self.scratch / uuid4().hex

    def saved(self, stream: IO[bytes]) -> Path:
        path = self.new_path()
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path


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


class TableFile(ABC):
    """A file's table. Folders such as site=A above it give it further columns, as in Hive."""

    names: list[str]
    has_plain_numbers = True  # without decimal commas or thousands separators
    hint = ""  # added to the error if none of the wanted columns is found

    def __init__(self, file: File, workspace: Workspace) -> None:
        self.file, self.workspace = file, workspace

    def known_length(self) -> int:
        """The number of rows where the file states it, or else 0."""
        return 0

    def has(self, name: str) -> bool:
        return folded(name) in self._folded_names or folded(name) in self._partitions

    def find(self, name: str, hint: str = "") -> int | str:
        """The column's position or, for a partition, its one value."""
        if folded(name) not in self._folded_names and self.has(name):
            return self._partitions[folded(name)]
        if len(exact := self._positions.get(name, [])) == 1:
            return exact[0]
        return find_column(name, self.names, self.file.name, hint)

    def find_all(self, names: Sequence[str]) -> list[int | str]:
        hint = "" if any(map(self.has, names)) else self.hint
        return [self.find(name, hint) for name in names]

    def scan(self, names: Sequence[str], classes: Collection[str] = ()) -> Iterator["Chunks"]:
        """Yield the named columns in chunks. No label in `classes` is taken for a row of totals."""
        places = self.find_all(names)
        own = list(dict.fromkeys(place for place in places if isinstance(place, int))) or [0]
        stop = 0
        with self.file.reading():
            for columns in self.batches(own, classes):
                rows = range(stop, stop := stop + len(columns[0]))
                cells: dict[int | str, Cells] = dict(zip(own, map(plain, columns), strict=True))
                for value in (place for place in places if isinstance(place, str)):
                    cells[value] = taken(from_values([value]), np.zeros(len(rows), np.int64))
                if rows:
                    pairs = zip(names, places, strict=True)
                    yield [Chunk(name, self, rows, cells[place]) for name, place in pairs]

    @abstractmethod
    def batches(self, columns: list[int], classes: Collection[str]) -> Iterator[list[Cells]]: ...

    def locate(self, row: int) -> str:
        """What a person calls the row that `scan` yields at this position."""
        return f"row {row + 1}"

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
    source: TableFile
    row: int

    def __str__(self) -> str:
        shown = repr(self.text[:60]) if self.text else "no value"
        where = f"{self.source.locate(self.row)} of {self.source.file.name}"
        return f"Column {self.column!r} has {shown} in {where}"


@dataclass(frozen=True)
class Chunk:
    """Some rows of one column. `rows` gives each cell's position in the `source`."""

    column: str
    source: TableFile
    rows: range | Array
    cells: Cells

    def cell(self, index: int) -> Cell:
        (text,) = coded(self.cells[index : index + 1]).values
        return Cell(self.column, text, self.source, int(self.rows[index]))


Chunks = list[Chunk]
