"""A sheet of a workbook, which is read as the CSV file that it would be saved as."""

import csv
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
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
_MOST_EMPTY_CELLS, _EMPTY_FOR_EACH_FILLED = 1_000_000, 20
_BYTES_IN_A_CELL = 200
_SAVE_IT = "Save its table as CSV or Parquet."


def open_sheet(file: File, workspace: Workspace, wanted: Sequence[str]) -> TableFile:
    """The sheet that the user named, or else the visible one that has the most wanted columns."""
    dialect = replace(workspace.dialect, delimiter=",", quote='"', encoding=None)
    sheets: dict[str, Delimited] = {}
    try:
        with file.open() as stream:
            parts = _xml_of_sheets(stream, file.name, with_hidden=bool(dialect.sheet))
            stream.seek(0)
            book = fastexcel.read_excel(stream.read())
        for name in _sheet_names(book, file, dialect.sheet):
            if parts and name not in parts:
                continue
            label = f"{file.name} (sheet {name!r})"
            rows = _rows(book, name, label, parts.get(name, b""), is_asked=bool(dialect.sheet))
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


def _xml_of_sheets(stream: Any, name: str, *, with_hidden: bool) -> dict[str, bytes]:
    """By name, the XML of each sheet of an .xlsx file. Other workbooks have none."""
    if not zipfile.is_zipfile(stream):
        return {}
    try:
        with zipfile.ZipFile(stream) as archive:
            size = sum(own.file_size for own in archive.infolist() if own.filename.endswith(".xml"))
            require_memory(10 * size, name, _SAVE_IT)
            if "content.xml" in archive.namelist():
                _check_open_document(archive.read("content.xml"), name)
            if "xl/workbook.xml" not in archive.namelist():
                return {}
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            paths = {own.get("Id"): "xl/" + own.get("Target", "").split("xl/")[-1] for own in links}
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            return {
                own.get("name", ""): archive.read(paths[link])
                for own in sheets
                for key, link in own.items()
                if key.endswith("}id") and (with_hidden or own.get("state", "visible") == "visible")
            }
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError) as error:
        raise _unreadable(name, error) from None


def _rows(book: Any, name: str, label: str, xml: bytes, *, is_asked: bool) -> list[list[str]]:
    """A sheet's cells as text, or nothing if it is hidden and was not asked for."""
    first_column = _first_column(xml, label)
    options = {"header_row": None, "skip_rows": 0}
    sheets = [book.load_sheet(name, dtypes=kind, **options) for kind in ("string", "float")]
    if sheets[0].visible != "visible" and not is_asked:
        return []
    require_memory(_BYTES_IN_A_CELL * sheets[0].height * sheets[0].width, label, _SAVE_IT)
    pairs = zip(*(sheet.to_arrow().columns for sheet in sheets), strict=True)
    columns = [list(map(_cell, texts.to_pylist(), own.to_pylist())) for texts, own in pairs]
    rows = list(map(list, zip(*columns, strict=True)))
    # fastexcel gives an error, or a formula that was never calculated, as an empty cell.
    for letters, number, error in _UNREADABLE.findall(xml) if b"<f" in xml or b'"e"' in xml else ():
        row, column = int(number) - 1, _column_number(letters) - first_column
        rows += [[""] * len(columns) for _ in range(row + 1 - len(rows))]
        if 0 <= column < len(columns):
            rows[row][column] = error.decode() or "#NO VALUE!"
    return rows


def _first_column(xml: bytes, label: str) -> int:
    """The first column in use, once the sheet's extent is checked."""
    if not (cells := _FILLED.findall(xml)):
        return 0
    columns = list(map(_column_number, {letters for letters, _ in cells}))
    _check_extent(len(cells), int(cells[-1][1]), max(columns) - min(columns) + 1, label)
    return min(columns)


def _check_open_document(xml: bytes, name: str) -> None:
    """An .ods file has all its sheets in one part, and they are all made when it is opened."""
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


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _cell(text: str | None, number: float | None) -> str:
    """A cell's text. fastexcel rounds numbers in text to nine decimals, so those are restored."""
    if text and number is not None and number_in(text) is not None and "," not in text:
        return text if float(text) == number else repr(number)
    return text or ""
