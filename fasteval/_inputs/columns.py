"""From whatever users pass as columns to checked arrays.

Checks yield `Fault` records instead of raising, so that the faults of many partitions can be
merged into the one error that the same rows would give in memory.
"""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.coded import Coded, factorize, objects
from fasteval._inputs.containers import to_array
from fasteval._inputs.errors import InputError, listing, plural
from fasteval._inputs.limits import MOST_CLASSES
from fasteval._inputs.options import choice
from fasteval._inputs.segments import PART, combined

# A "label" is a class, and a "key" a segment. "scores" may have a column for each class.
# "marks" have a column of 0 and 1 for each label, and "label scores" a column of scores for each.
Kind: TypeAlias = Literal[
    "label", "key", "group", "number", "scores", "weight", "frequency", "marks", "label scores"
]

MISSING = 2  # This marks a cell of multilabel truth that is left out.

_OF_LABELS = ("marks", "label scores")

_REMEDIES = {
    "missing": 'Fill them in, or leave them out with `nan_policy="omit"`.',
    "non-numeric": "Convert the column to numbers first.",
    "infinite": "Replace them with finite numbers.",
    "non-binary": "With `multilabel=True` a label is 0 or 1, or missing where it is not known.",
    "negative": "Weights and frequencies must be 0 or more.",
    "fractional": "Labels name classes. Pass scores or probabilities as `y_score`.",
    "non-whole": "A frequency counts observations. Pass other weights as `sample_weight`.",
    "oversized": "They do not fit in 64 bits. Rank or rescale them first.",
}


@dataclass(frozen=True)
class Fault:
    """The values in one column that have one problem."""

    column: str
    problem: str
    count: int
    position: int
    value: object

    def message(self, remedy: str | None = None) -> str:
        shown = "" if self.problem == "missing" else f" ({self.value!r})"
        return (
            f"`{self.column}` has {plural(self.count, f'{self.problem} value')}, the first at "
            f"position {self.position}{shown}. {remedy or _REMEDIES[self.problem]}"
        )


@dataclass(frozen=True)
class Columns:
    """Columns of equal length, by argument name. Usable only where there are no `faults`."""

    coded: dict[str, Coded]
    numeric: dict[str, Array]
    n_rows: int
    n_omitted: int
    faults: tuple[Fault, ...] = ()


def read_columns(given: Mapping[str, tuple[Any, Kind]], nan_policy: str = "raise") -> Columns:
    """Check columns that pair by position, or raise `InputError`. None is an absent column."""
    columns = inspect_columns(given, nan_policy)
    raise_first(columns.faults, given)
    require_rows(columns.n_rows, columns.n_omitted)
    return columns


def required(column: Any, name: str) -> Any:
    if column is None:
        raise InputError(f"`{name}` is None. Give a column with a value for each row.")
    return column


def read_numbers(values: Any, name: str, *, missing: str = "Remove those entries.") -> Array:
    """One column of finite numbers, for a function that has no `nan_policy`."""
    columns = inspect_columns({name: (() if values is None else values, "number")}, "raise")
    for fault in columns.faults:
        raise InputError(fault.message(missing if fault.problem == "missing" else None))
    if not columns.n_rows:
        raise InputError(f"`{name}` is empty. Give at least one value.")
    return columns.numeric[name]


def raise_first(faults: Iterable[Fault], names: Iterable[str]) -> None:
    """Raise for the first column's first kind of fault, counted over all of `faults`."""
    columns, problems = list(names), list(_REMEDIES)
    ordered = sorted(
        faults, key=lambda f: (columns.index(f.column), problems.index(f.problem), f.position)
    )
    if ordered:
        first = ordered[0]
        alike = (f for f in ordered if (f.column, f.problem) == (first.column, first.problem))
        raise InputError(replace(first, count=sum(f.count for f in alike)).message())


def require_rows(n_rows: int, n_omitted: int) -> None:
    if n_omitted and not n_rows:
        raise InputError(f"All {plural(n_omitted, 'row')} have a missing value, so none is left.")
    if not n_rows:
        raise InputError("The input is empty. Give at least one row.")


def require_equal_lengths(lengths: Mapping[str, int]) -> None:
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"`{name}` has {length:,}" for name, length in lengths.items())
        raise InputError(f"The columns differ in length: {found}. Give one value for each row.")


def inspect_columns(given: Mapping[str, tuple[Any, Kind]], nan_policy: str) -> Columns:
    """Convert the columns and list their faults. Raises only for a wrong shape or type."""
    omit = choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit"
    coded: dict[str, Coded] = {}
    numeric: dict[str, Array] = {}
    faults: list[Fault] = []
    gaps: list[Array] = []
    empty_cells: list[Array] = []
    for name, (values, kind) in given.items():
        if values is None:
            continue
        # Integer groups stay as they are, since coding a million users would be slow.
        if kind in ("label", "key") or (kind == "group" and not _holds_integers(values)):
            coded[name], problems = _read_categories(values, name, kind)
        else:
            numeric[name], problems = _read_numeric(values, name, kind)
        for problem, where, source in problems:
            if problem == "missing" and omit and kind in _OF_LABELS:
                empty_cells.append(where)
            elif problem == "missing" and omit:
                gaps.append(where if where.ndim == 1 else np.asarray(where.any(axis=1)))
            elif where.any():
                first = np.unravel_index(where.argmax(), where.shape)
                value = np.asarray(source[first[0] : first[0] + 1])[(0, *first[1:])]
                value = value.item() if isinstance(value, np.generic) else value
                faults.append(Fault(name, problem, int(where.sum()), int(first[0]), value))
    lengths = {name: len(column) for name, column in (coded | numeric).items()}
    require_equal_lengths({name: lengths[name] for name in given if name in lengths})
    n_given = n_rows = next(iter(lengths.values()))
    if faults:
        return Columns({}, {}, n_given, 0, tuple(faults))
    if tables := {name: own for name, own in numeric.items() if given[name][1] in _OF_LABELS}:
        _require_equal_widths(tables)
        is_empty = np.logical_or.reduce(empty_cells) if empty_cells else None
        numeric |= {name: _filled(own, given[name][1], is_empty) for name, own in tables.items()}
        if is_empty is not None:
            numeric["y_true"][is_empty] = MISSING
            gaps.append(is_empty.all(axis=1))
    if gaps:
        keep = ~np.logical_or.reduce(gaps)
        coded = {name: column[keep].trimmed() for name, column in coded.items()}
        numeric = {name: column[keep] for name, column in numeric.items()}
        n_rows = int(keep.sum())
    for name, column in coded.items():
        # Too many classes are refused later, so sorting them would be wasted.
        if given[name][1] != "label" or len(column.values) <= MOST_CLASSES:
            coded[name] = _sorted(column, name)
    if parts := [coded.pop(name) for name in list(coded) if name.startswith(PART)]:
        coded["by"] = combined(parts)
    return Columns(coded, numeric, n_rows, n_given - n_rows)


def _require_equal_widths(tables: Mapping[str, Array]) -> None:
    n_labels = tables["y_true"].shape[1]
    for name, table in tables.items():
        if table.shape[1] != n_labels:
            raise InputError(
                f"`y_true` has {plural(n_labels, 'label')}, but `{name}` has "
                f"{plural(table.shape[1], 'column')}. Give it one for each label."
            )


def _filled(table: Array, kind: Kind, is_empty: Array | None) -> Array:
    """The table with 0 in its empty cells. Marks become bytes, stored column by column."""
    if is_empty is not None:
        table = np.where(is_empty, table.dtype.type(0), table)
    return np.asarray(table, np.uint8, order="F") if kind == "marks" else table


def is_missing(value: Any) -> bool:
    try:
        return value is None or value is np.ma.masked or bool(value != value)
    except (TypeError, ArithmeticError):  # pandas.NA, and a Decimal's signalling NaN
        return True
    except ValueError:  # an array in a cell
        return False


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | Decimal | np.bool_)


def _is_fractional(value: Any) -> bool:
    if isinstance(value, str | int) or not is_number(value) or is_missing(value):
        return False
    return abs(value) == math.inf or value != int(value)


def sorted_values(values: Iterable[Any], name: str) -> list[Any]:
    items = list(values)
    try:
        return sorted(items)
    except TypeError:
        one_of_each = {type(item): item for item in items}.values()
        fault = "mixes types" if len(one_of_each) > 1 else "holds values that have no order"
        raise InputError(
            f"`{name}` {fault}, such as {listing(one_of_each)}. "
            "Convert them to one type: text or whole numbers."
        ) from None


# The name of a problem, a mask of the cells that have it, and the values to quote in a message.
_Problem: TypeAlias = tuple[str, Array, "Array | Coded"]


def _as_array(values: Any, name: str, kind: Kind) -> tuple[Array, Array | None]:
    """The values, and where the container itself marks them as missing."""
    is_sparse = hasattr(type(values), "toarray")
    if is_sparse and kind == "label" and values.shape[1:] > (1,):
        raise _not_one_column(name, values.shape, kind)
    array, marked = to_array(values.toarray() if is_sparse and kind in _OF_LABELS else values, name)
    if kind in _OF_LABELS:
        return _as_table(array, marked, name, is_frame=hasattr(type(values), "columns"))
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0], None if marked is None else marked[:, 0]
    if array.ndim == 0:
        raise InputError(
            f"`{name}` must be a column of values (a list, an array or a series), "
            f"not a {type(values).__name__}."
        )
    if array.ndim > (2 if kind == "scores" else 1) or 0 in array.shape[1:]:
        raise _not_one_column(name, array.shape, kind)
    return array, marked


def _as_table(
    array: Array, marked: Array | None, name: str, *, is_frame: bool
) -> tuple[Array, Array | None]:
    if array.ndim == 1 and array.dtype == object and len(array) and not is_frame:
        with suppress(ValueError):  # A series may hold a list in each row.
            array = np.stack(array.tolist())
    if array.ndim == 1 and (is_frame or not len(array)):
        return array[:, None], None if marked is None else marked[:, None]
    if array.ndim != 2 or not array.shape[1]:
        raise InputError(
            f"With `multilabel=True`, `{name}` must have a column for each label, but has shape "
            f"{array.shape}. Give such a table, or leave the option out."
        )
    return array, marked


def _holds_integers(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "iu"


def _not_one_column(name: str, shape: tuple[int, ...], kind: Kind) -> InputError:
    message = f"`{name}` must be one column, but has shape {shape}."
    if kind == "label":
        message += (
            " If a row can have several labels, evaluate or compare with `multilabel=True`. If it "
            "is one-hot, take each row's class with argmax(axis=1)."
        )
        if name.startswith("y_pred"):
            message += " Pass class probabilities as `y_score`."
    return InputError(message)


def _read_categories(values: Any, name: str, kind: Kind) -> tuple[Coded, list[_Problem]]:
    marked = None
    if isinstance(values, Coded):
        coded = values.trimmed()
    elif str(getattr(values, "dtype", "")) == "category":
        categorical = getattr(values, "array", values)  # pandas codes a missing value as -1
        categories = objects([None, *categorical.categories.tolist()])
        coded = Coded(categorical.codes.astype(np.int32) + 1, categories).trimmed()
    else:
        array, marked = _as_array(values, name, kind)
        try:
            coded = factorize(array)
        except TypeError as error:
            raise InputError(f"`{name}` must hold one plain value in each row: {error}") from None
    found = coded.values
    if found.dtype == object:
        missing = np.fromiter(map(is_missing, found), bool, len(found))
        fractional = np.fromiter(map(_is_fractional, found), bool, len(found))
    else:
        missing = found != found
        is_float = found.dtype.kind == "f"
        fractional = (found != np.rint(found)) | np.isinf(found) if is_float else missing
    problems: list[_Problem] = []
    if missing.any() or marked is not None:
        marked = missing[coded.codes] if marked is None else marked | missing[coded.codes]
        problems.append(("missing", marked, coded))
    if kind == "label" and (fractional & ~missing).any():
        where = fractional[coded.codes]
        problems.append(("fractional", where if marked is None else where & ~marked, coded))
    return coded, problems


def _sorted(column: Coded, name: str) -> Coded:
    if column.values.dtype != object:
        return column
    ordered = sorted_values(column.values, name)
    rank = {value: position for position, value in enumerate(ordered)}
    return column.recoded(np.array([rank[v] for v in column.values], np.int64), objects(ordered))


def _read_numeric(values: Any, name: str, kind: Kind) -> tuple[Array, list[_Problem]]:
    array, marked = _as_array(values, name, kind)
    problems: list[_Problem] = []
    if marked is not None:
        array = array.astype(array.dtype if array.dtype.kind in "biuf" else object)
        if array.dtype.kind in "fO":
            array[marked] = np.nan
        else:
            array[marked] = 0
            problems.append(("missing", marked, array))
    if array.dtype.kind not in "biuf":
        array, problems = _from_objects(array.astype(object))
    elif array.dtype == bool:
        array = array.astype(np.uint8)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    if array.size:
        problems += _out_of_range(array, kind)
    return array, problems


def _from_objects(array: Array) -> tuple[Array, list[_Problem]]:
    """Python objects as numbers, with 0 in place of each one that is reported."""
    items = array.ravel().tolist()
    missing = np.array([is_missing(item) for item in items], bool).reshape(array.shape)
    real = np.array([is_number(item) for item in items], bool).reshape(array.shape)
    problems: list[_Problem] = [("non-numeric", ~real & ~missing, array)]
    if missing.any():
        problems.insert(0, ("missing", missing, array))
    usable = np.where(real & ~missing, array, 0)
    if all(isinstance(item, numbers.Integral) for item in usable.flat):
        for dtype in (np.int64, np.uint64):
            limits = np.iinfo(dtype)
            if limits.min <= usable.min(initial=0) and usable.max(initial=0) <= limits.max:
                return usable.astype(dtype), problems
    rounded = ~np.array([_fits_a_double(item) for item in usable.flat], bool).reshape(array.shape)
    problems.append(("oversized", rounded, array))
    extended = any(isinstance(item, np.longdouble) for item in usable.flat)
    return np.where(rounded, 0, usable).astype(np.longdouble if extended else float), problems


def _fits_a_double(number: Any) -> bool:
    """An integer must fit exactly. A decimal or a fraction may be rounded, as text would be."""
    try:
        double = float(number)
    except OverflowError:
        return False
    return not isinstance(number, numbers.Integral) or double == int(number)


def _out_of_range(array: Array, kind: Kind) -> Iterator[_Problem]:
    is_float = array.dtype.kind == "f"
    pieces = [array[rows] for rows in stretches(len(array), 1 << 18)]
    if is_float and not all(np.isfinite(piece).all() for piece in pieces):
        if np.isnan(array).any():
            yield "missing", np.isnan(array), array
        yield "infinite", np.isinf(array), array
    if kind in ("weight", "frequency") and any((piece < 0).any() for piece in pieces):
        yield "negative", array < 0, array
    if kind == "marks" and (is_float or array.min() < 0 or array.max() > 1):
        yield "non-binary", (array != 0) & (array != 1) & (array == array), array
    if kind == "frequency" and is_float:
        yield "non-whole", array > np.floor(array), array
