"""A printed table, laid out so that no screen or sheet of paper cuts it."""

from collections.abc import Sequence
from typing import NamedTuple

from fasteval._report.contents import agreeing
from fasteval._show.table import Figure, Table

_WIDEST, _WIDEST_ON_A_PHONE = 110, 46  # in characters
_LONGEST_UNWRAPPED, _GAP = 24, 2
_MOST_REPEATED = 2


class PageCell(NamedTuple):
    heading: str
    text: str
    is_number: bool
    is_bold: bool


class PageGrid(NamedTuple):
    """`is_wide` says that a narrow screen must give each row several lines."""

    title: str
    header: Sequence[PageCell]
    rows: Sequence[Sequence[PageCell]]
    rules: Sequence[int]
    notes: Sequence[str]
    is_wide: bool


def grids_of(table: Table) -> list[PageGrid]:
    """The table or, if it is too wide, its columns in several, which repeat the rows' names."""
    sides = table._is_right_aligned()
    texts = _texts(table)
    header, *rows = (
        [
            PageCell(heading, text, is_number, isinstance(cell, Figure) and cell.bold)
            for heading, text, is_number, cell in zip(texts[0], own, sides, cells, strict=True)
        ]
        for own, cells in zip(texts, [table.header, *table.rows], strict=True)
    )
    widths = [
        min(max(len(text) for text in column), _LONGEST_UNWRAPPED) + _GAP
        for column in zip(*texts, strict=True)
    ]
    names = list(range(min(max([*sides, True].index(True), 1), _MOST_REPEATED, len(sides))))
    parts = [list(names)]
    for column in range(len(names), len(sides)):
        if parts[-1] != names and sum(widths[c] for c in [*parts[-1], column]) > _WIDEST:
            parts.append(list(names))
        parts[-1].append(column)
    return [
        PageGrid(
            table.title if part is parts[0] else "The same rows, continued",
            [header[column] for column in part],
            [[row[column] for column in part] for row in rows],
            table.rules,
            table.notes if part is parts[-1] else (),
            sum(widths[column] for column in part) > _WIDEST_ON_A_PHONE,
        )
        for part in parts
    ]


def _texts(table: Table) -> list[list[str]]:
    """The header and the rows, in which fractions that came unformatted agree in their digits."""
    texts = table._cells(str, "{}")
    places = [
        (row, column)
        for column, cells in enumerate(zip(*table.rows, strict=True))
        if any(isinstance(cell, float) and cell % 0.5 > 0 for cell in cells)  # unlike rank sums
        for row, cell in enumerate(cells)
        if isinstance(cell, float)
    ]
    numbers = agreeing([table.rows[row][column] for row, column in places])
    for (row, column), text in zip(places, numbers, strict=True):
        texts[row + 1][column] = text
    return texts
