"""Tables as text: CSV and its relatives, and Markdown."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fasteval._inputs.arrow import Cells, as_array, selected
from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError, listing, plural
from fasteval._tables.cells import coded, holds, matches
from fasteval._tables.layout import Record, find_layout
from fasteval._tables.source import Chunk, File, TableFile, Workspace

_HEAD_LINES = 100
_LONGEST_ROW = 1 << 22  # in bytes; also the size of pyarrow's blocks
_MANY_LINES = 5
_LAST_ROWS = 3
_ID = re.compile(r"(.*[_. ])?(id|idx|index|name|key|no|case|row)", re.IGNORECASE)
_DIGITS = re.compile(r"\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*")
_SUMMARY = re.compile(
    r"(grand |sub)?totals?|sum|summe|gesamt|overall|(mean|average|avg\.?)( ranks?)?", re.IGNORECASE
)


class Delimited(TableFile):
    hint = "If that is not its header, check --delimiter, --skip-rows, --encoding and --no-header."

    def __init__(self, file: File, workspace: Workspace, wanted: Sequence[str]) -> None:
        super().__init__(file, workspace)
        csv.field_size_limit(_LONGEST_ROW)
        self._dialect = dialect = workspace.dialect
        with file.open_text(dialect.encoding) as text:
            head = list(islice(text, (dialect.skip_rows or 0) + _HEAD_LINES))
        self.layout, self._header = find_layout(file.name, head, dialect, wanted)
        self.names, self._is_checked = self._header.cells, False
        self.dialect = replace(dialect, delimiter=self.layout.delimiter)
        rows = [record for record in self.layout.records(head, self._header) if record.n_filled]
        self._allow_row_names(rows, head)
        self._sample = [row.cells for row in rows if row.last_line == row.line]
        if dialect.skip_rows is None:
            above = islice(self.layout.records(head), max(self._header.row - 1, 0))
            self._refuse_rows_above(above, wanted)
        # A delimiter may end the header or every row, so the first row gives the width.
        self._n_named = max(index for index, name in enumerate(self.names, 1) if name.strip())
        self._width = max(len(rows[0].cells) if rows else 0, self._n_named)

    def batches(
        self, columns: list[int], classes: Collection[str], few: Collection[int | str]
    ) -> Iterator[list[Cells]]:
        last, n_rows = None, 0
        try:
            for batch in self._blocks():
                if self._may_hide_rows(batch) or any(
                    matches(cells, r"\S").any() for cells in batch.columns[len(self.names) :]
                ):
                    self._check_rows()
                if len(batch := _without_blank_rows(batch)):
                    last, n_rows = batch, n_rows + len(batch)
                    empty = pa.nulls(len(batch), pa.string())
                    yield [batch.column(i) if i < self._width else empty for i in columns]
        except (pa.ArrowException, OSError):
            self._check_rows()  # Unlike pyarrow's error, ours names the row and a remedy.
            raise
        if last is not None:
            rows, read = range(n_rows - len(last), n_rows), [0, *columns]
            ends = [Chunk(self.names[i], self, rows, last[i]) for i in read if i < self._width]
            _refuse_totals(ends, classes)

    def locate(self, row: int) -> str:
        return str(next(islice(self._body(), row, None)))

    def _blocks(self) -> Iterator[Any]:
        if next(self._body(), None) is None:
            return
        layout, names = self.layout, [str(index) for index in range(self._width)]

        def if_uneven(row: Any) -> str:
            return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"

        file, skipped = self._standard_file, self._header.last_line
        yield from pyarrow.csv.open_csv(
            pa.input_stream(pa.OSFile(str(file.path)), "gzip" if file.gzipped else None),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_LONGEST_ROW, skip_rows=skipped, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char=layout.quote or False,
                newlines_in_values=True,
                invalid_row_handler=if_uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    @cached_property
    def _standard_file(self) -> File:
        encoding = self._dialect.encoding
        if self.layout.is_standard and not encoding:
            return self.file
        copying = self.workspace.copy(self.name, "w")
        with self.file.open_text(encoding) as text, copying as (path, out):
            out.writelines(self.layout.standard(text))
        return File(self.name, path)

    def _allow_row_names(self, rows: list[Record], head: list[str]) -> None:
        """Add a header cell for the row names that R's write.table leaves without one."""
        # After a comma or a bare space, the surplus cell may be half of a number or of a name.
        is_quoted = all(head[row.line - 1].startswith('"') for row in (self._header, *rows))
        if not (
            self.layout.delimiter not in ("," if is_quoted else ", ")
            and {len(row.cells) for row in rows} == {len(self.names) + 1}
            and len({row.cells[0] for row in rows}) == len(rows)
            and any(row.cells[-1].strip() for row in rows)
        ):
            return
        # R quotes its row names. Where the first column has a name of its own, it is no such name.
        if not is_quoted or _ID.fullmatch(self.names[0].strip()):
            raise InputError(
                f"The header of {self.name} has {plural(len(self.names), 'name')} for "
                f"{len(self.names) + 1} columns, so either the first or the last has none. Add its "
                f"name, or number the columns with --skip-rows {self._header.row} --no-header."
            )
        self.names = ["", *self.names]

    def _refuse_rows_above(self, above: Iterable[Record], wanted: Sequence[str]) -> None:
        """A title is passed over, but not what looks like the rows below the header."""
        places = [i for i, name in enumerate(self.names) if folded(name) in map(folded, wanted)]
        for record in above if places and self._sample else ():
            if len(record.cells) == len(self._sample[0]) and self._is_like_a_row(
                record.cells, places
            ):
                raise InputError(
                    f"The header of {self.name} is {self._header}, but {record} above it looks "
                    "like data. Move the header to the top or, if nothing above it is data, give "
                    f"--skip-rows {self._header.row - 1}."
                )

    def _is_like_a_row(self, cells: Sequence[str], places: Iterable[int]) -> bool:
        """Whether each of these cells is a number, or one of the few texts, of its column."""
        has_evidence = False
        for place in places:
            known = [row[place].strip() for row in self._sample if place < len(row)]
            known, cell = list(filter(None, known)), cells[place].strip()
            if known and all(map(_DIGITS.fullmatch, known)):
                fits = bool(_DIGITS.fullmatch(cell))
            elif 2 * len(set(known)) <= len(known) or cell in known:
                fits = cell in known
            else:  # Free text could hold anything.
                continue
            if not fits and cell:
                return False
            has_evidence |= fits
        return has_evidence

    def _body(self, strict: bool = False) -> Iterator[Record]:
        with self.file.open_text(self._dialect.encoding) as text:
            records = self.layout.records(text, self._header, strict)
            yield from (record for record in records if "".join(record.cells).strip())

    def _may_hide_rows(self, batch: Any) -> bool:
        """Whether a stray quote may have merged several rows into one cell of the batch."""
        if self._is_checked or not self.layout.quote:
            return False
        for cells in batch.columns:
            if holds(cells, "\n") or holds(cells, "\r"):
                counts = as_array(pc.count_substring(cells, self.layout.delimiter))
                if np.any(matches(cells, "[\r\n]") & (counts >= self._width - 1)):
                    return True
        return False

    def _check_rows(self) -> None:
        """Report the first row that has the wrong width, or whose quotes swallow other rows."""
        width, first, hiding = len(self.names), None, None
        for record in self._body(strict=True):
            cells, first = record.cells, first or record
            if len(cells) < self._n_named or "".join(cells[width:]).strip():
                raise self._uneven(record, "the header", width)
            if len(cells) != len(first.cells):
                odd, usual = (first, record) if len(cells) == width else (record, first)
                raise self._uneven(odd, str(usual), len(usual.cells))
            if record.last_line > record.line and not hiding and self._is_several_rows(record):
                hiding = record
        if hiding and not self._is_checked and self._dialect.quote is None:
            raise InputError(
                f"In {self.file.name}, quotes make one row of lines {hiding.line} to "
                f"{hiding.last_line}, though each looks like a row. If quotes are only text in "
                "this file, give --quote none. If it is one row, give --quote '\"'."
            )
        self._is_checked = True

    def _is_several_rows(self, record: Record) -> bool:
        """Whether the record's lines each have a row's width, and cells like those of others."""
        delimiter, width = self.layout.delimiter, len(record.cells)
        texts = filter(str.strip, delimiter.join(record.cells).split("\n"))
        lines = [text.split(delimiter) for text in texts]
        whole = [cells for cells in lines if len(cells) == width]
        others = [place for place, cell in enumerate(record.cells) if "\n" not in cell]
        n_like = sum(self._is_like_a_row(cells, others) for cells in whole)
        is_plain = delimiter == "\t" or len(whole) >= _MANY_LINES
        return (len(whole) if is_plain else n_like) >= max(2, 0.75 * len(lines))

    def _uneven(self, record: Record, other: str, width: int) -> InputError:
        remedy = "Complete the row, or delete it if it is not data."
        if len(record.cells) > width:
            remedy = f"Put quotes around a cell that holds {self.layout.delimiter!r}."
        if record.last_line > record.line:
            remedy += " If quotes are only text in this file, give --quote none."
        return InputError(
            f"In {self.file.name}, {record} has {plural(len(record.cells), 'cell')} "
            f"({listing(cell[:40] for cell in record.cells)}), but {other} has {width}. {remedy}"
        )


def _without_blank_rows(batch: Any) -> Any:
    blank = np.ones(len(batch), bool)
    for cells in batch.columns:
        is_empty = as_array(pc.binary_length(cells)) == 0
        blank &= is_empty | as_array(pc.utf8_is_space(cells))
        if not blank.any():
            return batch
    return selected(batch, ~blank)


def _refuse_totals(last_chunks: Iterable[Chunk], classes: Collection[str]) -> None:
    """Refuse the row of totals or averages that a spreadsheet may have at its foot.

    A word such as "Total" is data if it also occurs higher up, or is one of the user's `classes`.
    """
    for chunk in last_chunks:
        length = len(chunk.cells)
        for index in range(max(0, length - _LAST_ROWS), length):
            cell = chunk.cell(index)
            is_summary = _SUMMARY.fullmatch(cell.text.rstrip(":")) and cell.text not in classes
            if not is_summary or cell.row == 0:
                continue
            codes = coded(chunk.cells).codes
            if np.count_nonzero(codes == codes[index]) == 1:
                raise InputError(
                    f"{cell}, which looks like a summary of the rows above. Delete that row or, "
                    "if it is data, move it to the top."
                )
