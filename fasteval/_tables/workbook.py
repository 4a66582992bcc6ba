"""A sheet of a workbook, which is read as the CSV file that it would be saved as."""

import csv
import re
import zipfile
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
_MOST_EMPTY_CELLS, _EMPTY_FOR_EACH_FILLED = 1_000_000, 20
_BYTES_IN_A_CELL = 200


def open_sheet(file: File, workspace: Workspace, wanted: Sequence[str]) -> TableFile:
    """The sheet that the user named, or else the visible one that has the most wanted columns."""
    dialect = replace(workspace.dialect, delimiter=",", quote='"', encoding=None)
    sheets: dict[str, Delimited] = {}
    try:
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
            parts = _xml_of_sheets(stream)
        for name in _sheet_names(book, file, dialect.sheet):
            label = f"{file.name} (sheet {name!r})"
            rows = _rows(book, name, label, parts.get(name, b""), is_asked=bool(dialect.sheet))
            if any(map(any, rows)):
                with workspace.copy(label, "w") as (path, out):
                    csv.writer(out).writerows(rows)
                space = replace(workspace, dialect=dialect)
                sheets[name] = Delimited(File(label, path), space, wanted)
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is a zip archive, or a workbook that cannot be read ({reason}). {FORMATS}"
        ) from None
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


def _xml_of_sheets(stream: Any) -> dict[str, bytes]:
    """By name, the XML of each sheet of an .xlsx file. Other workbooks have none."""
    if not zipfile.is_zipfile(stream):
        return {}
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        size = sum(own.file_size for own in archive.infolist() if own.filename.endswith(".xml"))
        require_memory(10 * size, "This workbook", "Save its table as CSV or Parquet.")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        paths = {own.get("Id"): "xl/" + own.get("Target", "").split("xl/")[-1] for own in links}
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        return {
            own.get("name", ""): archive.read(paths[link])
            for own in sheets
            for key, link in own.items()
            if key.endswith("}id")
        }


def _rows(book: Any, name: str, label: str, xml: bytes, *, is_asked: bool) -> list[list[str]]:
    """A sheet's cells as text, or nothing if it is hidden and was not asked for."""
    first_column = _checked_extent(xml, label)
    options = {"header_row": None, "skip_rows": 0}
    sheets = [book.load_sheet(name, dtypes=kind, **options) for kind in ("string", "float")]
    if sheets[0].visible != "visible" and not is_asked:
        return []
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


def _checked_extent(xml: bytes, label: str) -> int:
    """The first column in use. Refuses a stray cell, since all the cells up to it would be made."""
    cells = _FILLED.findall(xml)
    columns = {_column_number(letters): letters for letters in {letters for letters, _ in cells}}
    if not cells:
        return 0
    area = int(cells[-1][1]) * (max(columns) - min(columns) + 1)
    if area > max(_MOST_EMPTY_CELLS, _EMPTY_FOR_EACH_FILLED * len(cells)):
        raise InputError(
            f"{label} has only {len(cells):,} filled cells, but they reach row "
            f"{int(cells[-1][1]):,} and column {columns[max(columns)].decode()}. Delete the stray "
            "cells there, or choose another sheet with --sheet."
        )
    require_memory(_BYTES_IN_A_CELL * area, label, "Save it as CSV or Parquet.")
    return min(columns)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _cell(text: str | None, number: float | None) -> str:
    """A cell's text. fastexcel rounds numbers in text to nine decimals, so those are restored."""
    if text and number is not None and number_in(text) is not None and "," not in text:
        return text if float(text) == number else repr(number)
    return text or ""
