"""One column, from whatever the user passed to an array, with the cells that are at fault."""

import math
import numbers
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.categories import group_keys, to_coded
from fasteval._inputs.coded import Coded, concatenated, objects
from fasteval._inputs.containers import is_missing, is_number, to_array
from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import require_few_classes, require_few_segments, require_memory
from fasteval._inputs.placeholders import require_named_groups
from fasteval._inputs.segments import MISSING_SEGMENT, segment_names

# A "label" is a class, and a "key" any other name. A "lasting group" gets keys that may be stored.
# "scores" may have a column for each class. "marks" have a column of 0 and 1 for each label, and
# "label scores" a column of scores for each.
Kind: TypeAlias = Literal[
    "label",
    "key",
    "segment",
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


def converted(values: Any, name: str, kind: Kind, n_threads: int = 1) -> Array | Coded:
    """The column in compact form, unchecked. An array is masked where its container says so."""
    as_array = partial(_as_array, name=name, kind=kind)
    try:
        if kind in GROUPS:
            return group_keys(values, as_array, lasting=kind != "group", n_threads=n_threads)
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
    if missing.any() and kind == "segment":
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
