"""A sheet of a workbook, which is read as the CSV file that it would be saved as.

fastexcel makes every cell up to the furthest one, and the process aborts if they do not fit. It
also gives an error, or a formula that was never calculated, as an empty cell. So each format is
first surveyed for both.
"""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from xml.etree import ElementTree

import fastexcel

from fasteval._inputs.coding import folded, number_in
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.limits import require_memory
from fasteval._tables.delimited import Delimited
from fasteval._tables.source import FORMATS, File, TableFile, Workspace

_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_UNREADABLE = re.compile(
    rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]+)(\d+)")'
    rb'(?:[^>]*\bt="e"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)'
    rb'|(?![^>]*\bt="str")[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>)'
)
_OPEN_DOCUMENT_TAG = re.compile(rb"<table:(?:covered-)?table(-row|-cell|)(?=[\s/>])([^>]*)>")
_REPEATS = re.compile(rb'-repeated="(\d+)"')
# The record in which a sheet of an .xls file states its last row and column.
_DIMENSIONS = re.compile(rb"\0\x02\x0e\0..\0\0(..[\0\1]\0).\0(.[\0\1])\0\0", re.DOTALL)
# The types of an .xlsb file's records, and its codes for errors.
_ROW, _SHEET, _VALUES, _ERRORS = 0, 156, {*range(2, 12), 62}, (3, 11)
_ERROR_NAMES = {0: "#NULL!", 7: "#DIV/0!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}

_MOST_EMPTY_CELLS, _EMPTY_FOR_EACH_FILLED = 1_000_000, 20
_BYTES_IN_A_CELL = 200
_SAVE_IT = "Save its table as CSV or Parquet."


class _SheetSurvey(NamedTuple):
    """A sheet's filled cells. `errors` has the row, column and text of each. All count from 0."""

    n_filled: int = 0
    height: int = 0
    columns: range = range(0)
    errors: Sequence[tuple[int, int, str]] = ()


def open_sheet(file: File, workspace: Workspace, wanted: Sequence[str]) -> TableFile:
    """The sheet that the user named, or else the visible one that has the most wanted columns."""
    dialect = replace(workspace.dialect, delimiter=",", quote='"', encoding=None)
    sheets: dict[str, Delimited] = {}
    try:
        with file.open() as stream:
            content = stream.read()
        surveys = _surveys(content, file.name, with_hidden=bool(dialect.sheet))
        book = fastexcel.read_excel(content)
        for name in _sheet_names(book, file, dialect.sheet):
            if surveys and name not in surveys:
                continue
            label = f"{file.name} (sheet {name!r})"
            survey = surveys.get(name, _SheetSurvey)()
            rows = _rows(book, name, label, survey, is_asked=bool(dialect.sheet))
            if any(map(any, rows)):
                with workspace.copy(label, "w") as (path, out):
                    csv.writer(out).writerows(rows)
                space = replace(workspace, dialect=dialect)
                sheets[name] = Delimited(File(label, path), space, wanted)
    except fastexcel.FastExcelError as error:
        raise _unreadable(file.name, error) from None
    if not sheets:
        raise InputError(
            f"{file.name} has no visible sheet with a header and rows. Name a hidden one with "
            "--sheet."
        )
    fits = {name: sum(map(sheet.has, wanted)) for name, sheet in sheets.items()}
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise InputError(
            f"In {file.name}, the sheets {listing(best)} each have these columns. Choose one with "
            "--sheet."
        )
    sheet = sheets[best[0]]
    sheet.hint = "If that is not its header, check --sheet, --skip-rows and --no-header."
    return sheet


def _sheet_names(book: Any, file: File, asked: str | None) -> list[str]:
    names: list[str] = book.sheet_names
    if asked is None:
        return names
    if named := [name for name in names if folded(name) == folded(asked)]:
        return named
    raise InputError(f"{file.name} has no sheet {asked!r}. {suggestion(asked, names)}")


def _unreadable(name: str, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    return InputError(
        f"{name} is a zip archive, or a workbook that cannot be read ({reason}). {FORMATS}"
    )


def _rows(
    book: Any, name: str, label: str, survey: _SheetSurvey, *, is_asked: bool
) -> list[list[str]]:
    """A sheet's cells as text, or nothing if it is hidden and was not asked for."""
    _check_extent(survey.n_filled, survey.height, len(survey.columns), label)
    options = {"header_row": None, "skip_rows": 0}
    sheets = [book.load_sheet(name, dtypes=kind, **options) for kind in ("string", "float")]
    if sheets[0].visible != "visible" and not is_asked:
        return []
    require_memory(_BYTES_IN_A_CELL * sheets[0].height * sheets[0].width, label, _SAVE_IT)
    pairs = zip(*(sheet.to_arrow().columns for sheet in sheets), strict=True)
    columns = [list(map(_cell, texts.to_pylist(), own.to_pylist())) for texts, own in pairs]
    rows = list(map(list, zip(*columns, strict=True)))
    for row, column, error in survey.errors:
        rows += [[""] * len(columns) for _ in range(row + 1 - len(rows))]
        if 0 <= (place := column - survey.columns.start) < len(columns):
            rows[row][place] = error
    return rows


def _surveys(
    content: bytes, name: str, *, with_hidden: bool
) -> dict[str, Callable[[], _SheetSurvey]]:
    """By name, what surveys each sheet of an .xlsx or .xlsb file.

    Other workbooks make all their sheets when they are opened, so they are checked whole.
    """
    if not content.startswith(b"PK"):
        ends = ([int.from_bytes(n, "little") for n in own] for own in _DIMENSIONS.findall(content))
        n_cells = sum(height * width for height, width in ends)
        require_memory(_BYTES_IN_A_CELL * n_cells, name, f"Delete any stray cells. {_SAVE_IT}")
        return {}
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sizes = {own.filename: own.file_size for own in archive.infolist()}
            size = sum(size for path, size in sizes.items() if path.endswith((".xml", ".bin")))
            require_memory(10 * size, name, _SAVE_IT)
            if "content.xml" in sizes:
                _check_open_document(archive.read("content.xml"), name)
            if "xl/workbook.xml" in sizes:
                index, sheets_in, survey = "workbook.xml", _xml_sheets, _survey_xml
            elif "xl/workbook.bin" in sizes:
                index, sheets_in, survey = "workbook.bin", _binary_sheets, _survey_binary
            else:
                return {}
            links = ElementTree.fromstring(archive.read(f"xl/_rels/{index}.rels"))
            paths = {own.get("Id"): "xl/" + own.get("Target", "").split("xl/")[-1] for own in links}
            return {
                sheet: partial(survey, archive.read(paths[link]))
                for sheet, link, is_visible in sheets_in(archive.read(f"xl/{index}"))
                if is_visible or with_hidden
            }
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError) as error:
        raise _unreadable(name, error) from None


def _xml_sheets(index: bytes) -> Iterator[tuple[str, str, bool]]:
    """Each sheet's name, the id of the link to its cells, and whether it is visible."""
    for sheet in ElementTree.fromstring(index).iterfind(".//{*}sheet"):
        for link in (value for key, value in sheet.items() if key.endswith("}id")):
            yield sheet.get("name", ""), link, sheet.get("state", "visible") == "visible"


def _survey_xml(part: bytes) -> _SheetSurvey:
    if not (cells := _FILLED.findall(part)):
        return _SheetSurvey()
    columns = list(map(_column_index, {letters for letters, _ in cells}))
    unreadable = _UNREADABLE.findall(part) if b"<f" in part or b'"e"' in part else ()
    errors = [
        (int(number) - 1, _column_index(letters), error.decode() or "#NO VALUE!")
        for letters, number, error in unreadable
    ]
    return _SheetSurvey(
        len(cells), int(cells[-1][1]), range(min(columns), max(columns) + 1), errors
    )


def _binary_sheets(index: bytes) -> Iterator[tuple[str, str, bool]]:
    """The record has the state, a number, and then the link and the name, each after its length."""
    for record in (record for kind, record in _records(index) if kind == _SHEET):
        end = 12 + 2 * _integer(record, 8)
        texts = record[end + 4 : end + 4 + 2 * _integer(record, end)], record[12:end]
        name, link = (text.decode("utf-16-le", "replace") for text in texts)
        yield name, link, not _integer(record)


def _survey_binary(part: bytes) -> _SheetSurvey:
    """A row's record precedes those of its cells, which have a column, a style and a value."""
    row, n_filled, height, columns, errors = 0, 0, 0, set(), []
    for kind, record in _records(part):
        if kind == _ROW:
            row = _integer(record)
        elif kind in _VALUES:
            n_filled, height = n_filled + 1, max(height, row + 1)
            columns.add(column := _integer(record))
            if kind in _ERRORS:
                errors.append((row, column, _ERROR_NAMES.get(_integer(record[8:9]), "#VALUE!")))
    if not columns:
        return _SheetSurvey()
    return _SheetSurvey(n_filled, height, range(min(columns), max(columns) + 1), errors)


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and the content of each record in a part of an .xlsb file."""
    at = 0
    while at < len(part):
        kind, at = _variable_integer(part, at)
        size, at = _variable_integer(part, at)
        yield kind, part[at : (at := at + size)]


def _variable_integer(part: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends. Each byte holds 7 bits, and says whether another follows."""
    number = 0
    for place, byte in enumerate(part[start : start + 4]):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number, start + place + 1
    return 0, len(part)  # The part is damaged, which fastexcel will report.


def _integer(record: bytes, start: int = 0) -> int:
    return int.from_bytes(record[start : start + 4], "little")


def _check_open_document(xml: bytes, name: str) -> None:
    """An .ods file has all its sheets in one part."""
    row = column = n_rows = n_filled = height = width = 0
    for match in _OPEN_DOCUMENT_TAG.finditer(xml):
        kind, attributes = match.groups()
        count = int(repeats[1]) if (repeats := _REPEATS.search(attributes)) else 1
        if kind == b"-cell":
            column += count
            if b"value-type" in attributes:
                n_filled += n_rows * count
                height, width = max(height, row), max(width, column)
        else:
            row, column, n_rows = row + count if kind else 0, 0, count
    _check_extent(n_filled, height, width, name)


def _check_extent(n_filled: int, height: int, width: int, label: str) -> None:
    """Refuse a stray cell, since all the cells up to it would be made."""
    if height * width > max(_MOST_EMPTY_CELLS, _EMPTY_FOR_EACH_FILLED * n_filled):
        raise InputError(
            f"{label} has only {n_filled:,} filled cells, but they spread over {height:,} rows and "
            f"{width:,} columns. Delete the stray cells at its far end, or choose another sheet "
            "with --sheet."
        )
    require_memory(_BYTES_IN_A_CELL * height * width, label, _SAVE_IT)


def _column_index(letters: bytes) -> int:
    digits = (letter - ord("A") + 1 for letter in reversed(letters))
    return sum(digit * 26**place for place, digit in enumerate(digits)) - 1


def _cell(text: str | None, number: float | None) -> str:
    """A cell's text. fastexcel rounds numbers in text to nine decimals, so those are restored."""
    if text and number is not None and number_in(text) is not None and "," not in text:
        return text if float(text) == number else repr(number)
    return text or ""
