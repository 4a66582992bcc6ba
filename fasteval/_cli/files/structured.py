"""Parquet and JSON Lines, which name their own columns."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import duckdb

from fasteval._cli.files.source import File, Source, TextSource, Workspace, unreadable
from fasteval._inputs.errors import InputError

_PARQUET = "read_parquet(getvariable('path'), hive_partitioning = false)"
_LINES_WITH_EVERY_KEY = 10_000


class Parquet(Source):
    def __init__(self, file: File, workspace: Workspace) -> None:
        super().__init__(file, workspace)
        try:
            with workspace.connection(self.variables()) as connection:
                described = connection.execute(f"DESCRIBE FROM {_PARQUET}").fetchall()
                counted = connection.execute(f"SELECT count(*) FROM {_PARQUET}").fetchall()
        except duckdb.Error as error:
            raise unreadable(file, error) from None
        self.names = [column[0] for column in described]
        self._types: list[str] = [column[1] for column in described]
        self._length: int = counted[0][0]

    def sql_type(self, column: int) -> str:
        return self._types[column]

    def known_length(self) -> int:
        return self._length

    def table_sql(self) -> str:
        return f"{_PARQUET} AS t({', '.join(f'c{index}' for index in range(len(self.names)))})"

    def locate(self, row: int) -> str:
        return f"row {row + 1}"


class JsonLines(TextSource):
    def __init__(self, file: File, workspace: Workspace) -> None:
        super().__init__(file, workspace)
        head = islice(self._objects(), _LINES_WITH_EVERY_KEY)
        self.names = list(dict.fromkeys(key for _, row in head for key in row))
        if not self.names:
            raise InputError(f"{file.name} is empty. It needs a JSON object on each line.")
        if workspace.dialect.encoding or workspace.dialect.skip_rows:
            self.read_from_copy()

    def table_sql(self) -> str:
        cells = ", ".join(f"cells[{index + 1}] AS c{index}" for index in range(len(self.names)))
        return f"""(SELECT {cells} FROM (
            SELECT json_extract_string(json, getvariable('pointers')) AS cells
            FROM read_ndjson_objects(getvariable('path'), hive_partitioning = false,
                                     compression = getvariable('compression'))))"""

    def variables(self) -> dict[str, Any]:
        pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in self.names]
        return {**super().variables(), "pointers": pointers}

    def locate(self, row: int) -> str:
        return f"line {next(islice(self._lines(), row, None))[0]}"

    def write_rows(self, text: IO[str]) -> None:
        text.writelines(line for line, _ in self._objects())

    def _lines(self) -> Iterator[tuple[int, str]]:
        dialect = self.workspace.dialect
        with self.file.open_text(dialect.encoding) as text:
            lines = islice(enumerate(text, 1), dialect.skip_rows, None)
            yield from ((number, line) for number, line in lines if line.strip())

    def _objects(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, line in self._lines():
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise InputError(
                    f"In {self.file.name}, line {number} is not a JSON object: "
                    f"{line.strip()[:60]!r}. JSON Lines has one whole object on each line."
                )
            yield line, row
