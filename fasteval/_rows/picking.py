"""Select rows of a column quickly."""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels.gather import gather
from fasteval._kernels.threads import in_threads

_LEAST_OUT_OF_CACHE = 1 << 20
_STRETCH = 1 << 19


def pick(column: Any, rows: Any) -> Any:
    """Select rows by a slice, a mask or positions. A column of None stays None."""
    if column is None:
        return None
    if isinstance(rows, slice) or rows.dtype == bool or not column.flags.c_contiguous:
        return column[rows]
    return at_rows(column, rows) if column.ndim == 1 else column.take(rows, axis=0)


def at_rows(column: Array, rows: Array | None, n_threads: int = 1) -> Array:
    """The column at some positions. None is every row, and an empty column stays empty."""
    if rows is None or not len(column):
        return column
    if len(column) < _LEAST_OUT_OF_CACHE or column.itemsize != 8 or not column.flags.c_contiguous:
        return column.take(rows)
    bits, out = column.view(np.int64), np.empty(len(rows), np.int64)
    parts = stretches(len(rows), _STRETCH)
    list(in_threads(lambda part: gather(bits, rows[part], out[part]), parts, n_threads))
    return out.view(column.dtype)
