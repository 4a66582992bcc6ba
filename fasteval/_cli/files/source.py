"""One file, whatever its format: its columns, its rows, and where a person finds each row."""

import gzip
import io
import shutil
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import duckdb

from fasteval._cli.files import arrow
from fasteval._cli.files.vector import Vector
from fasteval._inputs.errors import InputError

_SETTINGS: dict[str, Any] = {
    **arrow.SETTINGS,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}
_MOST_THREADS = 8  # each has buffers of its own


@dataclass(frozen=True)
class Dialect:
    """What the user says about the files. None is left to be found out."""

    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Workspace:
    """What the files of one table share. `scratch` is a folder that outlasts the reading."""

    dialect: Dialect
    scratch: Path
    database: duckdb.DuckDBPyConnection
    notes: list[str] = field(default_factory=list)

    def new_path(self) -> Path:
        return self.scratch / uuid4().hex

    def saved(self, stream: IO[bytes]) -> Path:
        path = self.new_path()
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path

    @contextmanager
    def connection(self, variables: Mapping[str, Any]) -> Iterator[duckdb.DuckDBPyConnection]:
        """Users' text reaches a query only as one of these variables, never as SQL."""
        with _interruptible(), self.database.cursor() as connection:
            connection.execute("SET enable_progress_bar = false")
            # Prefetching holds each row group whole, however large it is.
            connection.execute("SET disable_parquet_prefetching = true")
            for name, value in variables.items():
                connection.execute(f"SET VARIABLE {name} = {_encoded(value)}")
            yield connection


@contextmanager
def _interruptible() -> Iterator[None]:
    """DuckDB turns Ctrl-C into an error of its own."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def _encoded(value: str | list[str]) -> str:
    """Text as hexadecimal digits. A bound parameter would make DuckDB 1 import pandas."""
    if isinstance(value, list):
        return f"[{', '.join(map(_encoded, value))}]"
    return f"decode(unhex('{value.encode(errors='surrogatepass').hex()}'))"


def connect(n_threads: int) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={**_SETTINGS, "threads": min(n_threads, _MOST_THREADS)})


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

    def variables(self) -> dict[str, Any]:
        """DuckDB takes every path as a glob, so its wildcards are escaped."""
        path = "".join(f"[{c}]" if c in "*?[" else c for c in str(self.path.absolute()))
        return {"path": path, "compression": "gzip" if self.gzipped else "uncompressed"}


class Source(ABC):
    """A file's table. In SQL its columns are c0, c1 and so on, whatever `names` they have."""

    names: list[str]

    def __init__(self, file: File, workspace: Workspace) -> None:
        self.file = self.readable = file
        self.workspace = workspace

    def sql_type(self, column: int) -> str:
        return "VARCHAR"

    def known_length(self) -> int:
        """The number of rows where the file states it, or else 0."""
        return 0

    def scan(self, expressions: Mapping[str, str]) -> Iterator[dict[str, Vector]]:
        """The value of each SQL expression, in stretches of rows."""
        selected = ", ".join(f"{sql} AS {name}" for name, sql in expressions.items())
        with self.workspace.connection(self.variables()) as connection:
            yield from arrow.stream(connection.sql(f"SELECT {selected} FROM {self.table_sql()}"))

    def variables(self) -> dict[str, Any]:
        return self.readable.variables()

    @abstractmethod
    def table_sql(self) -> str:
        """What follows FROM."""

    @abstractmethod
    def locate(self, row: int) -> str:
        """What a person calls the row that `scan` yields at this position, such as "row 7"."""

    def recover(self, error: duckdb.Error) -> None:
        """After a failed scan: say what is wrong with the file, or prepare to scan it again."""
        raise unreadable(self.file, error)


class TextSource(Source):
    """Read in place where DuckDB accepts it, and else from a copy in plain UTF-8."""

    def recover(self, error: duckdb.Error) -> None:
        if self.readable is not self.file:
            super().recover(error)
        self.read_from_copy()

    def read_from_copy(self) -> None:
        copy = File(self.file.name, self.workspace.new_path())
        with copy.path.open("w", encoding="utf-8", newline="") as text:
            self.write_rows(text)
        self.readable = copy

    @abstractmethod
    def write_rows(self, text: IO[str]) -> None:
        """Row for row, so that `locate` still holds. Names the first row that is broken."""


def unreadable(file: File, error: duckdb.Error) -> InputError:
    reason = str(error).partition("\n")[0]
    return InputError(f"{file.name} cannot be read. {reason}")
