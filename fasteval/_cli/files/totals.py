"""Spotting the row of totals or averages that a spreadsheet has at its foot."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from fasteval._cli.files.cells import coded
from fasteval._cli.files.source import Stretch
from fasteval._inputs.errors import InputError

_LAST_ROWS = 3
_SUMMARY = re.compile(
    r"(grand |sub)?totals?|sum|summe|gesamt|overall|(mean|average|avg\.?)( ranks?)?", re.IGNORECASE
)


def refuse_totals(last_stretches: Iterable[Stretch], classes: Collection[str]) -> None:
    """Such a word is data where it also stands higher up, or is one of the user's `classes`."""
    for stretch in last_stretches:
        length = len(stretch.cells)
        for index in range(max(0, length - _LAST_ROWS), length):
            cell = stretch.cell(index)
            is_summary = _SUMMARY.fullmatch(cell.text.rstrip(":")) and cell.text not in classes
            if not is_summary or cell.row == 0:
                continue
            codes = coded(stretch.cells).codes
            if np.count_nonzero(codes == codes[index]) == 1:
                raise InputError(
                    f"{cell}, which looks like a summary of the rows above. Delete that row or, "
                    "if it is data, move it to the top."
                )
