"""Rows for programs to read: strict JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fasteval._present.escaping import spreadsheet_text


def strict_json(value: Any, indent: int | None = None) -> str:
    """NaN is null, and the infinities are the strings "Infinity" and "-Infinity"."""
    return json.dumps(_strict(value), allow_nan=False, indent=indent, default=str)


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """NaN and None are empty cells, and no text can become a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            return json.dumps(_strict(value), ensure_ascii=False, default=str)
        if isinstance(value, str):
            return spreadsheet_text(value)
        return "" if value is None or value != value else value

    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    return "".join(_csv_line(map(cell, line)) for line in lines)


def _csv_line(cells: Iterable[Any]) -> str:
    """Some Pythons quote CR or LF only if it is in the line ending, so write with both."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


def _strict(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, np.longdouble):  # text where a double would lose digits
        value = float(value) if np.isnan(value) or float(value) == value else str(value)
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
