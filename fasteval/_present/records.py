"""Rows for programs to read: strict JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fasteval._present.escaping import spreadsheet_text


def strict_json(value: Any, indent: int | None = None) -> str:
    """NaN is null, and the infinities are the strings "Infinity" and "-Infinity"."""
    return json.dumps(_strict(value), allow_nan=False, indent=indent, default=str)


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """NaN and None are empty cells, and no text can become a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return spreadsheet_text(value)
        return "" if value is None or value != value else value

    keys = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(cell, keys))
    writer.writerows([cell(row.get(key)) for key in keys] for row in rows)
    return text.getvalue()


def _strict(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
