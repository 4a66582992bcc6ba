"""CSV, TSV and their kin.

DuckDB's sniffer only proposes a dialect. Left to itself it skips rows, pads short ones and drops
lines that start with #, so the header is the row that holds the user's column names, and the rest
is read strictly. Where DuckDB refuses, the `csv` module names the faulty row or, if the file is
merely untidy, writes a copy that DuckDB accepts.
"""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import duckdb

from fasteval._cli.files.arrow import IS_DUCKDB_1
from fasteval._cli.files.names import folded
from fasteval._cli.files.source import File, TextSource, Workspace
from fasteval._inputs.errors import InputError, listing, plural

_DELIMITERS = ",;\t|"
_HEAD_LINES = 100
_LONGEST_ROW = 2_000_000  # DuckDB's limit, in bytes


@dataclass(frozen=True)
class _Record:
    """`row` counts as a spreadsheet does, and the lines as an editor does."""

    row: int
    line: int
    last_line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    def __str__(self) -> str:
        return f"row {self.row}" + (f" (line {self.line})" if self.line != self.row else "")


_START = _Record(0, 0, 0, [])


class Delimited(TextSource):
    def __init__(self, file: File, workspace: Workspace, wanted: Sequence[str]) -> None:
        super().__init__(file, workspace)
        csv.field_size_limit(_LONGEST_ROW)
        dialect = workspace.dialect
        with file.open_text(dialect.encoding) as text:
            head = list(islice(text, (dialect.skip_rows or 0) + _HEAD_LINES))
        proposed, self._escape = self._sniff("".join(head[dialect.skip_rows :]))
        delimiters = dialect.delimiter or dict.fromkeys(proposed + _DELIMITERS)
        self.delimiter, self._header = self._find_header(head, delimiters, wanted)
        self.names = self._header.cells
        self._note_skipped_rows(head)
        self._allow_row_names(head)
        if dialect.encoding or self._header.last_line > 1 or self._starts_with_mark_and_quote():
            self.read_from_copy()

    def table_sql(self) -> str:
        width = len(self.names)
        if self.readable is not self.file or not IS_DUCKDB_1:
            return _read_csv_sql(width, pad=False)
        # DuckDB 1 lets a surplus cell pass if it is empty, so that needs a column to land in.
        even = f"c{width - 1} IS NOT NULL AND c{width} IS NULL"
        check = f"CASE WHEN {even} THEN true ELSE error('uneven rows') END"
        return f"{_read_csv_sql(width + 1, pad=True)} WHERE {check}"

    def variables(self) -> dict[str, Any]:
        copied = self.readable is not self.file
        delimiter, escape = (",", '"') if copied else (self.delimiter, self._escape)
        return {**super().variables(), "delimiter": delimiter, "escape": escape}

    def locate(self, row: int) -> str:
        return str(next(islice(self._body(), row, None)))

    def write_rows(self, text: IO[str]) -> None:
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(range(len(self.names)))
        writer.writerows(self._even_rows())

    def _sniff(self, head: str) -> tuple[str, str]:
        """The likely delimiter, and what escapes a quote within quotes."""
        sample = File(self.file.name, self.workspace.new_path())
        sample.path.write_text(head, "utf-8")
        query = """SELECT Delimiter, Escape FROM sniff_csv(
            getvariable('path'), quote = '"', comment = '', all_varchar = true)"""
        try:
            with self.workspace.connection(sample.variables()) as connection:
                ((delimiter, escape),) = connection.execute(query).fetchall()
        except duckdb.Error:  # no dialect fits every line: the header settles it
            return ",", '"'
        return delimiter, "\\" if escape == "\\" and '\\"' in head else '"'

    def _find_header(
        self, head: list[str], delimiters: Iterable[str], wanted: Sequence[str]
    ) -> tuple[str, _Record]:
        """The first row with the most wanted names. A title has one cell, and a header several."""
        names = set(map(folded, wanted)) - {""}
        skip_rows = self.workspace.dialect.skip_rows
        candidates = []
        for delimiter in delimiters:
            records = self._records(head, delimiter)
            filled = [r for r in records if r.row > (skip_rows or 0) and r.n_filled]
            candidates += [(delimiter, r) for r in (filled if skip_rows is None else filled[:1])]
        if not candidates:
            rest = f" after --skip-rows {skip_rows}" if skip_rows else ""
            raise InputError(f"{self.file.name} is empty{rest}. It needs a header and rows.")

        def merit(candidate: tuple[str, _Record]) -> tuple[int, bool, int]:
            _, record = candidate
            found = len(names.intersection(map(folded, record.cells)))
            return found, record.n_filled > 1, -record.row

        return max(candidates, key=merit)

    def _note_skipped_rows(self, head: list[str]) -> None:
        above = islice(self._records(head, self.delimiter), self._header.row - 1)
        if self.workspace.dialect.skip_rows is None and any(record.n_filled for record in above):
            self.workspace.notes.append(
                f"The header of {self.file.name} is {self._header}. The rows above it are not read."
            )

    def _allow_row_names(self, head: list[str]) -> None:
        """R's write.table gives each row a name, and the header no cell for it."""
        rows = [r.cells for r in self._records(head, self.delimiter, self._header) if r.cells]
        if (
            self.delimiter not in ", "  # there, the surplus cell may be half of a number or a name
            and {len(cells) for cells in rows} == {len(self.names) + 1}
            and len({cells[0] for cells in rows}) == len(rows)
            and any(cells[-1].strip() for cells in rows)
        ):
            self.names = ["", *self.names]
            self.workspace.notes.append(
                f"The header of {self.file.name} is one cell short, so the first column is taken "
                "as row names."
            )

    def _starts_with_mark_and_quote(self) -> bool:
        """DuckDB does not see such a quote, and can then take the header for data."""
        with self.file.open() as stream:
            return stream.read(4) == '\ufeff"'.encode()

    def _records(
        self, lines: Iterable[str], delimiter: str, after: _Record = _START, strict: bool = False
    ) -> Iterator[_Record]:
        lines = islice(lines, after.last_line, None)
        if self._escape == "\\":
            lines = (_double_escaped_quotes(line) for line in lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        row, last_line = after.row, after.last_line
        try:
            for row, cells in enumerate(reader, after.row + 1):
                line, last_line = last_line + 1, after.last_line + reader.line_num
                yield _Record(row, line, last_line, cells)
        except csv.Error as error:
            raise InputError(
                f"In {self.file.name}, row {row + 1} cannot be read: {error}. Look for a stray or "
                "unclosed quote."
            ) from None

    def _body(self, strict: bool = False) -> Iterator[_Record]:
        """The rows below the header, but for empty lines, which DuckDB passes over too."""
        with self.file.open_text(self.workspace.dialect.encoding) as text:
            records = self._records(text, self.delimiter, self._header, strict)
            yield from (record for record in records if record.cells)

    def _even_rows(self) -> Iterator[list[str]]:
        """A delimiter may end the header or every row, but rows may not differ in length."""
        width = len(self.names)
        n_named = max(index for index, name in enumerate(self.names, 1) if name.strip())
        first: _Record | None = None
        for record in self._body(strict=True):
            cells = record.cells
            if not any(map(str.strip, cells)):
                yield [""] * width
                continue
            first = first or record
            if len(cells) < n_named or "".join(cells[width:]).strip():
                raise self._uneven(record, "the header", width)
            if len(cells) != len(first.cells):
                odd, usual = (first, record) if len(cells) == width else (record, first)
                raise self._uneven(odd, str(usual), len(usual.cells))
            yield cells if len(cells) == width else (cells + [""] * width)[:width]

    def _uneven(self, record: _Record, other: str, width: int) -> InputError:
        remedy = "Complete the row, or delete it if it is not data."
        if len(record.cells) > width:
            remedy = f"Put quotes around a cell that holds {self.delimiter!r}."
        return InputError(
            f"In {self.file.name}, {record} has {plural(len(record.cells), 'cell')} "
            f"({listing(cell[:40] for cell in record.cells)}), but {other} has {width}. {remedy}"
        )


def _read_csv_sql(width: int, *, pad: bool) -> str:
    """No cell holds the null string, so an empty cell is never taken for an absent one."""
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    return f"""read_csv(
        getvariable('path'), compression = getvariable('compression'), columns = {{{columns}}},
        delim = getvariable('delimiter'), quote = '"', escape = getvariable('escape'),
        comment = '', nullstr = chr(1), header = true, auto_detect = false, strict_mode = true,
        null_padding = {pad}, hive_partitioning = false, buffer_size = {4 * _LONGEST_ROW})"""


def _double_escaped_quotes(line: str) -> str:
    return "\\".join(part.replace('\\"', '""') for part in line.split("\\\\"))
