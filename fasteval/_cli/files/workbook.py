"""A sheet of a workbook, which is read as the CSV file that it would be saved as."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import fastexcel

from fasteval._cli.files.categories import number_in
from fasteval._cli.files.delimited import Delimited
from fasteval._cli.files.names import folded
from fasteval._cli.files.source import File, TableFile, Workspace
from fasteval._inputs.errors import InputError, suggestion


def open_sheet(file: File, workspace: Workspace, wanted: Sequence[str]) -> TableFile:
    """The sheet that the user named, or else the first that holds the most wanted columns."""
    dialect = replace(workspace.dialect, delimiter=",", quote='"', encoding=None)
    sheets: list[Delimited] = []
    try:
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        for name in _sheet_names(book, file, dialect.sheet):
            copy = File(f"{file.name} (sheet {name!r})", workspace.new_path())
            rows = _rows(book, name)
            if any(map(any, rows)):
                with copy.path.open("w", encoding="utf-8", newline="") as text:
                    csv.writer(text).writerows(rows)
                sheets.append(Delimited(copy, Workspace(dialect, workspace.scratch), wanted))
                if all(map(sheets[-1].has, wanted)):
                    break
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is a zip archive, or a workbook that cannot be read ({reason}). "
            "Unpack it, or save its table as CSV."
        ) from None
    if not sheets:
        raise InputError(f"{file.name} is empty. It needs a header and rows.")
    sheet = max(sheets, key=lambda sheet: sum(map(sheet.has, wanted)))
    # Each sheet was opened in its own workspace, so that only the chosen one's notes are shown.
    workspace.notes.extend(sheet.workspace.notes)
    sheet.workspace = workspace
    sheet.hint = "If that is not its header, check --sheet, --skip-rows and --no-header."
    return sheet


def _sheet_names(book: Any, file: File, asked: str | None) -> list[str]:
    names: list[str] = book.sheet_names
    if asked is None:
        return names
    if named := [name for name in names if folded(name) == folded(asked)]:
        return named
    raise InputError(f"{file.name} has no sheet {asked!r}. {suggestion(asked, names)}")


def _rows(book: Any, name: str) -> list[tuple[str, ...]]:
    texts, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_arrow().columns
        for kind in ("string", "float")
    )
    pairs = zip(texts, numbers, strict=True)
    return list(zip(*(map(_cell, t.to_pylist(), n.to_pylist()) for t, n in pairs), strict=True))


def _cell(text: str | None, number: float | None) -> str:
    """A cell's text. fastexcel rounds numbers in text to nine decimals, so those are restored."""
    if text and number is not None and number_in(text) is not None and "," not in text:
        return text if float(text) == number else repr(number)
    return text or ""
