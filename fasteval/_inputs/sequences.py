"""Rows that are sequences or images, taken apart into their cells."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, concatenate
from fasteval._inputs.cells import OF_LABELS, Kind
from fasteval._inputs.containers import arrow_column, is_tensor, to_array
from fasteval._inputs.errors import InputError


def flattened(given: Mapping[str, tuple[Any, Kind]]) -> tuple[dict[str, Any], Array, int]:
    """The cells of the truth and of the models' outputs, each cell's row, and the number of rows.

    The first column gives the shape. An axis of classes or of labels, which comes last, stays.
    """
    (first, cells), *others = (
        (name, _readable(values, name)) for name, (values, _) in given.items() if name[:2] == "y_"
    )
    levels: list[Array] = []
    n_rows = len(cells) if _depth(cells) else 0
    for _ in range(_depth(cells) - 1 - (given[first][1] in OF_LABELS)):
        cells, lengths = _flattened_once(cells, first)
        levels.append(lengths)
    if not levels and (n_rows or not _depth(cells)):
        raise InputError(
            f"With `multidim=True`, each row of `{first}` must be a sequence or an image, not a "
            "single value. Give it one more axis, or leave the option out."
        )
    flat = {first: cells}
    for name, cells in others:
        for level, expected in enumerate(levels):
            cells, found = _flattened_once(cells, name) if _depth(cells) > 1 else (cells, None)
            if found is None or not np.array_equal(found, expected):
                raise _mismatch(name, first, level, found, expected)
        flat[name] = cells
    row_of = np.arange(n_rows, dtype=np.int32)
    for lengths in levels:
        row_of = row_of.repeat(lengths)
    return flat, row_of, n_rows


def _readable(values: Any, name: str) -> Any:
    """An Arrow column, a list of rows that may differ in length, or an array."""
    if (cells := arrow_column(values)) is not None:
        return cells
    if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
        return list(values) if getattr(values, "ndim", 1) == 1 else np.asarray(values)
    array, mask = to_array(values, name)
    return array if mask is None else np.ma.array(array, mask=mask)


def _depth(values: Any) -> int:
    """The number of axes, judging by the first row that is not empty."""
    if isinstance(values, list | tuple):
        return 1 + _depth(next((row for row in values if not _is_empty(row)), [] if values else 0))
    if not hasattr(values, "null_count"):
        return int(getattr(values, "ndim", 0))
    depth, kind = 1, values.type
    while "list" in str(kind).partition("<")[0]:
        depth, kind = depth + 1, kind.value_type
    return depth + len(getattr(kind, "shape", ()))


def _is_empty(row: Any) -> bool:
    return isinstance(row, list | tuple) and not row


def _flattened_once(values: Any, name: str) -> tuple[Any, Array]:
    """The items of all the rows end to end, and each row's length."""
    if isinstance(values, list):
        if not all(isinstance(row, list | tuple) or getattr(row, "ndim", 0) for row in values):
            raise InputError(f"Some rows of `{name}` are not sequences. Give each its own cells.")
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        if all(isinstance(row, np.ndarray) or is_tensor(row) for row in values):
            values = [to_array(row, name)[0] for row in values]
            if len({row.shape[1:] for row in values}) == 1:
                return concatenate(values), lengths
        return list(chain.from_iterable(values)), lengths
    if hasattr(getattr(values, "type", None), "shape"):  # Arrow's type for tensors
        values = to_array(values, name)[0].reshape(len(values), *values.type.shape)
    if isinstance(values, np.ndarray):
        n_rows, length, *rest = values.shape
        return values.reshape(n_rows * length, *rest), np.full(n_rows, length)
    import pyarrow.compute as pc

    if values.null_count:
        raise InputError(f"Some rows of `{name}` are missing. Remove them, or give their cells.")
    return pc.list_flatten(values), to_array(pc.list_value_length(values), name)[0]


def _mismatch(
    name: str, first: str, level: int, found: Array | None, expected: Array
) -> InputError:
    if found is None:
        problem = "has fewer axes"
    elif len(found) != len(expected):
        problem = f"has {len(found):,} rows, not {len(expected):,}"
    else:
        at = int(np.argmax(found != expected))
        problem = f"has {found[at]:,} cells on axis {level + 1}, not {expected[at]:,}"
        problem += f", at position {at}" * (not level and bool((found != found[0]).any()))
    return InputError(
        f"With `multidim=True`, `{name}` must have the shape of `{first}`, but {problem}. Scores "
        "for each class go on one more, last axis: for PyTorch's (n, classes, ...), use "
        ".movedim(1, -1)."
    )
