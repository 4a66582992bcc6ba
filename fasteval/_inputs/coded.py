"""Columns of labels, groups and segments, held as small integers, and the segments' names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.containers import column_names, is_missing, is_multi_index
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.limits import require_few_segments
from fasteval._kernels.keys import code_keys, look_up

FEW_ROWS = 1 << 12  # Fewer do not repay loading a kernel.

_FIRST_ROWS = 1024  # The first rows usually hold every class, which saves a full scan.
_SMALL_RANGE = 1 << 16

PART = "by["  # If `by` has several columns, their names start with this prefix.
MISSING_SEGMENT = "(missing)"


@dataclass(frozen=True)
class Coded:
    """Row i holds `values[codes[i]]`. Values are distinct; None or NaN among them is missing.

    `order` has the categories of an ordered column, as it was read from a table.
    """

    codes: Array
    values: Array
    order: tuple[Any, ...] | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.values[self.codes], dtype=dtype)

    def recoded(self, new_codes: Array, values: Array) -> "Coded":
        """The same rows, where code c has become `new_codes[c]`."""
        if np.array_equal(new_codes, np.arange(len(new_codes))):
            return Coded(self.codes.astype(code_type(len(values)), copy=False), values)
        return Coded(looked_up(new_codes.astype(code_type(len(values))), self.codes), values)

    def is_missing(self) -> Array:
        """Which of the values are missing."""
        if self.values.dtype != object:
            return self.values != self.values
        return np.fromiter(map(is_missing, self.values), bool, len(self.values))

    def trimmed(self) -> "Coded":
        """The same rows, with the values that none of them holds removed."""
        used = np.zeros(len(self.values), bool)
        for rows in (slice(_FIRST_ROWS), *stretches(len(self))):
            used[self.codes[rows]] = True
            if used.all():
                return self
        return self.recoded(np.cumsum(used) - used, self.values[used])


def code_type(n_values: int) -> type[np.integer[Any]]:
    return np.uint8 if n_values <= 256 else np.int32 if n_values < 2**31 else np.int64


def objects(values: Sequence[object]) -> Array:
    """A one-dimensional array of Python objects, even where they are tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def sorted_values(
    values: Iterable[Any], name: str, key: Callable[[Any], Any] | None = None
) -> list[Any]:
    items = list(values)
    try:
        return sorted(items, key=key)
    except TypeError:
        one_of_each = {type(item): item for item in items}.values()
        fault = "mixes types" if len(one_of_each) > 1 else "holds values that have no order"
        raise InputError(
            f"`{name}` {fault}, such as {listing(one_of_each)}. "
            "Convert them to one type: text or whole numbers."
        ) from None


def factorize(column: Array) -> Coded:
    """Code a column. Numbers come out sorted; other values in order of first appearance."""
    if column.dtype.kind in "OUST":
        items = column.tolist()
        code_of = {value: code for code, value in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(code_of.__getitem__, items), code_type(len(code_of)), len(items))
        plain = [value.item() if isinstance(value, np.generic) else value for value in code_of]
        return Coded(codes, objects(plain))
    if len(column) and column.dtype.kind in "biuf":
        coded = _factorize_narrow_range(column)
        if coded is not None:
            return coded
    if len(column) >= FEW_ROWS and column.itemsize == 8 and column.dtype.kind in "iumM":
        codes, firsts = distinct(column.view(np.int64))
        values, ranks = np.unique(column[firsts], return_inverse=True)
        codes = looked_up(ranks.astype(code_type(len(values))), codes)
    else:
        values, codes = np.unique(column, return_inverse=True)
    if values.dtype == "M8[ns]" and np.array_equal(values, values.astype("M8[us]"), equal_nan=True):
        values = values.astype("M8[us]")  # In nanoseconds, `tolist` gives integers, not dates.
    return Coded(codes.astype(code_type(len(values)), copy=False), values)


def distinct(keys: Array) -> tuple[Array, Array]:
    """Code int64 keys in order of first appearance. Also gives the first row of each code."""
    room = 256
    while True:  # A table that proves too small does so early, and a small one stays in cache.
        slots = np.zeros((1 << (2 * room - 1).bit_length(), 2), np.int64)
        codes, firsts = np.empty(len(keys), code_type(room)), np.empty(room, np.int64)
        if (count := code_keys(keys, slots, firsts, codes)) >= 0:
            return codes, firsts[:count]
        # The rows that it took to fill the table say how much larger it may need to be.
        room = min(room * min(2 * len(keys) // int(firsts[-1]), 32), len(keys))


def concatenated(parts: Sequence[Coded]) -> Coded:
    """The parts end to end. Equal values, within a part or between parts, get one code."""
    is_alike = len({part.values.dtype for part in parts}) == 1
    values = [part.values if is_alike else objects(part.values.tolist()) for part in parts]
    merged = factorize(np.concatenate(values))
    tables = np.split(merged.codes, np.cumsum(list(map(len, values[:-1])), dtype=np.int64))
    recoded = (part.recoded(own, merged.values) for part, own in zip(parts, tables, strict=True))
    codes = [part.codes for part in recoded]
    if len(codes) == 1:
        return Coded(codes[0], merged.values)
    return Coded(np.concatenate(codes, dtype=merged.codes.dtype, casting="unsafe"), merged.values)


def looked_up(table: Array, codes: Array) -> Array:
    """`table[codes]`, for a table of numbers."""
    if len(codes) < FEW_ROWS or codes.ndim > 1:
        return table[codes]
    result = np.empty(len(codes), table.dtype)
    for rows in stretches(len(codes), 1 << 23):
        look_up(table, codes[rows], result[rows])
    return result


def _factorize_narrow_range(column: Array) -> Coded | None:
    """Code whole numbers that lie close together, which needs no sort."""
    numbers = column.view(np.uint8) if column.dtype == bool else column
    low, high = float(numbers.min()), float(numbers.max())
    if not high - low <= max(_SMALL_RANGE, len(column)) or max(-low, high) >= 2**53:
        return None
    if column.dtype == bool and high > 1:  # a view of bytes, where any non-zero one is True
        return factorize(numbers != 0)
    if column.dtype.kind == "f" and any(
        (column[rows] != np.rint(column[rows])).any() for rows in stretches(len(column))
    ):
        return None
    values = np.arange(int(low), int(high) + 1).astype(column.dtype)
    if low == 0 and column.itemsize == 1:
        codes = column.view(np.uint8)
    elif high - low == 1:
        codes = (column == values[1]).view(np.uint8)
    else:
        codes = np.empty(len(column), code_type(len(values)))
        for rows in stretches(len(column)):
            codes[rows] = column[rows].astype(np.int64) - int(low)
    coded = Coded(codes, values)
    return coded if len(values) <= 2 else coded.trimmed()


def segment_columns(by: Any, *, crossed: bool) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """The columns of `by` under the names that messages give them, and any breakdowns' names."""
    if crossed and not _has_columns(by):
        return {"by": by}, ()
    reason = "`crossed=False` makes each column of `by` a breakdown of its own, under its name. "
    columns = named_columns(by, "by", reason)
    if len(columns) == 1 and crossed:
        return {"by": next(iter(columns.values()))}, ()
    return {f"{PART}{key!r}]": own for key, own in columns.items()}, () if crossed else (*columns,)


def named_columns(given: Any, argument: str, reason: str = "") -> dict[Any, Any]:
    """The columns of a mapping or a frame, or a single column that has a name."""
    if is_multi_index(given):
        given = given.to_frame(index=False, allow_duplicates=True)
    if not _has_columns(given):
        name = given if isinstance(given, str) else getattr(given, "name", None)
        if name is None:
            raise InputError(
                f"{reason}Give the columns by name, as in {argument}={{'country': a, 'device': b}}."
            )
        given = {name: given}
    keys = list(given) if isinstance(given, Mapping) else column_names(given)
    if not keys or len(set(keys)) < len(keys) or any(given[key] is None for key in keys):
        raise InputError(
            f"`{argument}` has the columns [{listing(keys)}]. Give one or more, each with a name "
            "of its own and a value for each row."
        )
    return {key: given[key] for key in keys}


def _has_columns(given: Any) -> bool:
    # The type of a Dask series has `columns` too.
    is_frame = hasattr(type(given), "columns") and getattr(given, "ndim", 2) != 1
    return is_frame or isinstance(given, Mapping) or is_multi_index(given)


def uncrossed(parts: Sequence[Coded], breakdowns: Sequence[Any]) -> Coded:
    """Segments named (column, value), where each row has a code for each column."""
    require_few_segments(sum(len(part.values) for part in parts))
    names: list[Any] = []
    codes = np.empty((len(parts[0]), len(parts)), code_type(sum(len(own.values) for own in parts)))
    for index, (column, part) in enumerate(zip(breakdowns, parts, strict=True)):
        np.add(part.codes, len(names), out=codes[:, index], dtype=codes.dtype, casting="unsafe")
        names += [(column, value) for value in segment_names(part.values)]
    return Coded(codes, objects(names))


def combined(parts: Sequence[Coded]) -> Coded:
    """The combinations that occur, as tuples. They are sorted if each part's values are."""
    codes, tuples = np.zeros(len(parts[0]), np.uint8), [()]
    for part in parts:
        width, names = len(part.values), segment_names(part.values)
        coded = factorize(codes.astype(np.int64) * width + part.codes)
        require_few_segments(len(coded.values))
        pairs = (divmod(value, width) for value in coded.values.tolist())
        codes, tuples = coded.codes, [(*tuples[old], names[new]) for old, new in pairs]
    return Coded(codes, objects(tuples))


def segment_names(values: Array) -> list[Any]:
    """The segments as Python values. `tolist` alone would make integers of nanosecond dates."""
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "ns":
        coarse = values.astype(values.dtype.str.replace("ns", "us"))
        return coarse.tolist() if (coarse == values).all() else values.astype(str).tolist()
    return values.tolist()


def sorted_segments(names: Iterable[Any], orders: Sequence[Sequence[Any] | None] = ()) -> list[Any]:
    """Sort segments, with the missing one last. `orders` has any ordered column's categories.

    A category may also be a whole segment, where its order holds only in one breakdown.
    """
    places = {
        column: {name: place for place, name in enumerate(order)}
        for column, order in enumerate(orders)
        if order
    }

    def key(name: Any) -> list[tuple[int, Any]]:
        return [
            (0, places[column][own])
            if (own := part if part in places.get(column, ()) else name) in places.get(column, ())
            else (1 + (isinstance(part, str) and part == MISSING_SEGMENT), part)
            for column, part in enumerate(name if isinstance(name, tuple) else [name])
        ]

    return sorted_values(names, "by", key)


def segment_text(segment: Any) -> str:
    """How tables and plots name a segment."""
    return ", ".join(map(str, segment)) if isinstance(segment, tuple) else str(segment)
