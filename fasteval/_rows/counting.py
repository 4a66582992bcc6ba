"""Select and count rows quickly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, stretches, whole
from fasteval._inputs.coded import code_type, factorize
from fasteval._kernels import count
from fasteval._kernels.sort import gather
from fasteval._kernels.threads import in_threads

_LEAST_OUT_OF_CACHE = 1 << 20
_STRETCH = 1 << 19

_COUNTED_AT_ONCE = 1 << 23
_MOST_CELLS_DENSE = 1 << 16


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
    is_plain = column.dtype.kind in "biuf" and column.itemsize <= 8 and column.flags.c_contiguous
    if len(column) < _LEAST_OUT_OF_CACHE or not is_plain:
        return column.take(rows)
    bits = column.view(f"i{column.itemsize}")
    out = np.empty(len(rows), bits.dtype)
    parts = stretches(len(rows), _STRETCH)
    list(in_threads(lambda part: gather(bits, rows[part], out[part]), parts, n_threads))
    return out.view(column.dtype)


def count_codes(codes: Array, n_codes: int, weights: Array | None = None) -> Array:
    """Count the rows of each code or, if there are `weights`, sum those."""
    weights = NOTHING if weights is None else weights
    if n_codes == 2 and not len(weights):
        ones = np.count_nonzero(codes)
        return np.array([len(codes) - ones, ones])
    sums = np.zeros(n_codes)
    for rows in stretches(len(codes), _COUNTED_AT_ONCE):
        own = weights[rows].astype(float, copy=False)
        count.add_by_code(whole(rows.stop - rows.start), codes[rows], own, sums[None])
    return sums if len(weights) else sums.astype(np.int64)


def count_in_segments(codes: Array, n_codes: int, starts: Array, weights: Array | None) -> Array:
    """`count_codes` in each segment, of shape (codes, segments)."""
    weights, sums = NOTHING if weights is None else weights, np.zeros((len(starts) - 1, n_codes))
    count.add_by_code(starts, codes, weights.astype(float, copy=False), sums)
    return sums.T.astype(float if len(weights) else np.int64, order="C")


def count_matrix(truth: Array, predicted: Array, n_classes: int, weights: Array | None) -> Array:
    """The confusion matrix of two columns of class indexes."""
    if n_classes == 2 and weights is None:
        matrix = count_bytes(*(c.astype(np.uint8, copy=False) for c in (truth, predicted)))
        assert matrix is not None
        return matrix
    matrix = np.zeros((n_classes, n_classes), np.int64 if weights is None else float)
    for rows in stretches(len(truth), _COUNTED_AT_ONCE):
        part = NOTHING if weights is None else weights[rows].astype(float, copy=False)
        count.count_pairs(truth[rows], predicted[rows], part, matrix)
    return matrix


def count_bytes(truth: Array, predicted: Array) -> Array | None:
    """The 2 x 2 confusion matrix, or None if a byte is neither 0 nor 1."""
    positives, called, tp, bits = count.count_binary(truth, predicted)
    tn = len(truth) - positives - called + tp
    return np.array([[tn, called - tp], [positives - tp, tp]], np.int64) if bits <= 1 else None


def joint_cells(columns: Sequence[Array], frequency: Array | None) -> tuple[list[Array], Array]:
    """The distinct rows of some columns of small codes, sorted, and the frequency of each."""
    codes, cells = columns[0], [np.arange(int(columns[0].max()) + 1)]
    for position, column in enumerate(columns[1:], start=2):
        width = max(len(cells[0]), int(column.max()) + 1, 2)
        if position == len(columns) and width**2 <= _MOST_CELLS_DENSE:
            counts = count_matrix(codes, column, width, frequency)
            old, new = np.nonzero(counts)
            return [*(cell[old] for cell in cells), new], counts[old, new].astype(np.int64)
        width = int(column.max()) + 1
        pairs = codes.astype(code_type(len(cells[0]) * width + 1)) * width
        coded = factorize(np.add(pairs, column, out=pairs, casting="unsafe")).trimmed()
        old, new = np.divmod(coded.values.astype(np.int64), width)
        codes, cells = coded.codes, [*(cell[old] for cell in cells), new]
    return cells, count_codes(codes, len(cells[0]), frequency).astype(np.int64)
