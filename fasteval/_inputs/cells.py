"""One column, from whatever the user passed to an array, with the cells that are at fault."""

import math
import numbers
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array, concatenate, stretches
from fasteval._inputs.categories import group_keys, require_named_groups, to_coded
from fasteval._inputs.coded import MISSING_SEGMENT, Coded, concatenated, objects, segment_names
from fasteval._inputs.containers import arrow_column, is_missing, is_number, is_tensor, to_array
from fasteval._inputs.errors import InputError
from fasteval._inputs.features import as_feature
from fasteval._inputs.limits import require_few_classes, require_few_segments, require_memory
from fasteval._inputs.periods import in_periods

# A "label" is a class, and a "key" any other name. A "lasting group" gets keys that may be stored.
# "scores" may have a column for each class. "marks" have a column of 0 and 1 for each label, and
# "label scores" a column of scores for each. A "feature" describes slices.
Kind: TypeAlias = Literal[
    "label",
    "key",
    "segment",
    "feature",
    "group",
    "lasting group",
    "number",
    "scores",
    "weight",
    "frequency",
    "marks",
    "label scores",
]

CATEGORIES, GROUPS = ("label", "key", "segment"), ("group", "lasting group")
OF_LABELS = ("marks", "label scores")

MASKED_LOGIT = -1e30  # It stands for minus infinity, so that differences of logits stay finite.

_BYTES_IN_A_DENSE_CELL = 12  # A label's cell is copied and compared, and its row is listed.


class Problem(NamedTuple):
    """`where` marks the cells that have it, and `source` holds the values to quote."""

    name: str
    where: Array
    source: Array | Coded


def converted(
    values: Any, name: str, kind: Kind, n_threads: int = 1, period: str | None = None
) -> Array | Coded:
    """The column in compact form, unchecked. An array is masked where its container says so."""
    as_array = partial(_as_array, name=name, kind=kind)
    try:
        if kind in GROUPS:
            return group_keys(values, as_array, lasting=kind != "group", n_threads=n_threads)
        if kind == "feature":
            return as_feature(values, name, period, as_array, n_threads)
        if kind == "segment" and period:
            return in_periods(values, name, period, as_array, require_few_segments)
        if kind in CATEGORIES:
            limits = {"label": partial(require_few_classes, name=name)}
            limit = require_few_segments if kind == "segment" else limits.get(kind)
            return to_coded(values, as_array, limit, n_threads)
    except TypeError as error:
        raise InputError(f"`{name}` must hold one plain value in each row: {error}") from None
    array, marked = as_array(values)
    return array if marked is None else np.ma.array(array, mask=marked)


def inspected(
    column: Array | Coded, kind: Kind, *, are_logits: bool = False
) -> tuple[Array | Coded, list[Problem]]:
    """A `converted` column as the engine takes it, and its problems."""
    if isinstance(column, Coded):
        return _inspect_categories(column.trimmed(), kind)
    array, problems = np.asarray(column), []
    if np.ma.is_masked(column):
        marked = np.ma.getmaskarray(column)
        array = array.astype(array.dtype if array.dtype.kind in "biuf" else object)
        array[marked] = np.nan if array.dtype.kind in "fO" else 0
        problems = [] if array.dtype.kind in "fO" else [Problem("missing", marked, array)]
    if array.dtype.kind not in "biuf":
        array, problems = _from_objects(array.astype(object))
    elif array.dtype == bool:
        array = array.astype(np.uint8)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    if not array.size:
        return array, problems
    if kind in GROUPS:
        require_named_groups(array, lasting=kind != "group")
    if array.dtype.kind == "f" and not all(np.isfinite(own).all() for own in _pieces(array)):
        array = _with_masks_finite(array, kind) if are_logits else array
        problems += [Problem("missing", np.isnan(array), array)]
        problems += [Problem("infinite", np.isinf(array), array)]
    return array, [own for own in (*problems, *_out_of_range(array, kind)) if own.where.any()]


def masked_logit(dtype: np.dtype[Any]) -> Any:
    return dtype.type(max(MASKED_LOGIT, float(np.finfo(dtype).min)))


def _pieces(array: Array) -> Iterator[Array]:
    return (array[rows] for rows in stretches(len(array), max((1 << 18) // array[0].size, 1)))


def _with_masks_finite(logits: Array, kind: Kind) -> Array:
    """A class may be masked with minus infinity, as long as its row has a class that is not."""
    is_masked = np.isneginf(logits)
    if logits.ndim > 1 and kind == "scores":
        is_masked &= ~is_masked.all(axis=1, keepdims=True)
    return np.where(is_masked, masked_logit(logits.dtype), logits).view(logits.dtype)


def _as_array(values: Any, name: str, kind: Kind) -> tuple[Array, Array | None]:
    """The values, and where the container itself marks them as missing."""
    is_sparse = hasattr(type(values), "toarray")
    if is_sparse and kind == "label" and values.shape[1:] > (1,):
        raise _not_one_column(name, values.shape, kind)
    if is_sparse and kind in OF_LABELS:
        values = _dense(values, name, kind)
    elif kind == "label scores" and isinstance(values, list | tuple) and values:
        values = _positive_columns(values, name) if getattr(values[0], "ndim", 1) == 2 else values
    array, marked = to_array(values, name)
    if kind in OF_LABELS:
        return _as_table(array, marked, name, is_frame=hasattr(type(values), "columns"))
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0], None if marked is None else marked[:, 0]
    if array.ndim == 0:
        raise InputError(
            f"`{name}` must be a column of values (a list, an array or a series), "
            f"not a {type(values).__name__}."
            + " If it names a column, give the table as `data`."
            * isinstance(values, str)
        )
    if array.ndim > (2 if kind == "scores" else 1) or 0 in array.shape[1:]:
        raise _not_one_column(name, array.shape, kind)
    return array, marked


def _as_table(
    array: Array, marked: Array | None, name: str, *, is_frame: bool
) -> tuple[Array, Array | None]:
    if array.ndim == 1 and (is_frame or not len(array)):
        return array[:, None], None if marked is None else marked[:, None]
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(
            f"With `multilabel=True`, `{name}` must have a column for each label, but has shape "
            f"{array.shape}. Give such a table, or leave the option out."
        )
    return array, marked


def _dense(matrix: Any, name: str, kind: Kind) -> Any:
    require_memory(
        math.prod(matrix.shape)
        * (_BYTES_IN_A_DENSE_CELL + matrix.dtype.itemsize * (kind != "marks")),
        f"As a dense table, `{name}` of shape {matrix.shape}",
        "Evaluate a few hundred labels at a time, or pass slices of the rows to an Accumulator.",
    )
    stored = matrix.tocoo().data
    is_binary = kind == "marks" and ((stored == 0) | (stored == 1)).all()
    return (matrix.astype(np.uint8) if is_binary else matrix).toarray(order="F")


def _positive_columns(tables: Any, name: str) -> Array:
    """scikit-learn's list of multilabel probabilities, which has two columns for each label."""
    for index, table in enumerate(tables):
        if table.shape != (len(tables[0]), 2):
            raise InputError(
                f"`{name}` is a list of tables, so each must have two columns for one label, but "
                f"item {index} has shape {tuple(table.shape)}. Give one table with a column for "
                "each label."
            )
    return np.column_stack([to_array(table, name)[0][:, 1] for table in tables])


def _not_one_column(name: str, shape: tuple[int, ...], kind: Kind) -> InputError:
    message = f"`{name}` must be one column, but has shape {shape}."
    if kind in ("label", "scores", "number"):
        message += " If each row is a sequence or an image, give `multidim=True`."
    if kind == "label":
        message += (
            " If a row can have several labels, evaluate or compare with `multilabel=True`. If it "
            "is one-hot, take each row's class with argmax(axis=1)."
        )
        if name.startswith("y_pred"):
            message += " Pass class probabilities as `y_score`."
    return InputError(message)


def _inspect_categories(coded: Coded, kind: Kind) -> tuple[Coded, list[Problem]]:
    found, missing, problems = coded.values, coded.is_missing(), []
    if missing.any() and kind in ("segment", "feature"):
        names = objects(segment_names(found))
        names[missing] = MISSING_SEGMENT
        return concatenated([Coded(coded.codes, names)]), []
    if missing.any():
        problems.append(Problem("missing", missing[coded.codes], coded))
    if kind == "label" and found.dtype.kind in "fO":
        if found.dtype == object:
            fractional = np.fromiter(map(_is_fractional, found), bool, len(found))
        else:
            fractional = ((found != np.rint(found)) | np.isinf(found)) & ~missing
        if fractional.any():
            problems.append(Problem("fractional", fractional[coded.codes], coded))
    return coded, problems


def _is_fractional(value: Any) -> bool:
    if isinstance(value, str | int) or not is_number(value) or is_missing(value):
        return False
    return abs(value) == math.inf or value != int(value)


def _from_objects(array: Array) -> tuple[Array, list[Problem]]:
    """Python objects as numbers, with 0 in place of each one that is reported."""
    items = array.ravel().tolist()
    missing = np.array([is_missing(item) for item in items], bool).reshape(array.shape)
    real = np.array([is_number(item) for item in items], bool).reshape(array.shape)
    problems = [Problem("missing", missing, array), Problem("non-numeric", ~real & ~missing, array)]
    usable = np.where(real & ~missing, array, 0)
    if all(isinstance(item, numbers.Integral) for item in usable.flat):
        for dtype in (np.int64, np.uint64):
            limits = np.iinfo(dtype)
            if limits.min <= usable.min(initial=0) and usable.max(initial=0) <= limits.max:
                return usable.astype(dtype), problems
    rounded = ~np.array([_fits_a_double(item) for item in usable.flat], bool).reshape(array.shape)
    problems.append(Problem("oversized", rounded, array))
    extended = any(isinstance(item, np.longdouble) for item in usable.flat)
    return np.where(rounded, 0, usable).astype(np.longdouble if extended else float), problems


def _fits_a_double(number: Any) -> bool:
    """An integer must fit exactly. A decimal or a fraction may be rounded, as text would be."""
    try:
        double = float(number)
    except OverflowError:
        return False
    return not isinstance(number, numbers.Integral) or double == int(number)


def _out_of_range(array: Array, kind: Kind) -> Iterator[Problem]:
    is_float = array.dtype.kind == "f"
    if kind in ("weight", "frequency") and any((own < 0).any() for own in _pieces(array)):
        yield Problem("negative", array < 0, array)
    if kind == "marks" and (is_float or array.min() < 0 or array.max() > 1):
        yield Problem("non-binary", (array != 0) & (array != 1) & (array == array), array)
    if kind == "frequency" and is_float:
        yield Problem("non-whole", array > np.floor(array), array)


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
