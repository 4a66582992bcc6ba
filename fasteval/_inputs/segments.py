"""Segments: the columns of `by`, their combinations, and their names and order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, code_type, factorize, objects, sorted_values
from fasteval._inputs.containers import column_names
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.limits import require_few_segments

PART = "by["  # If `by` has several columns, their names start with this prefix.
MISSING_SEGMENT = "(missing)"


def segment_columns(by: Any, *, crossed: bool) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """The columns of `by` under the names that messages give them, and any breakdowns' names."""
    # The type of a Dask series has `columns` too.
    is_frame = hasattr(type(by), "columns") and getattr(by, "ndim", 2) != 1
    if not isinstance(by, Mapping) and not is_frame:
        if crossed:
            return {"by": by}, ()
        name = by if isinstance(by, str) else getattr(by, "name", None)
        if name is None:
            raise InputError(
                "`crossed=False` makes each column of `by` a breakdown of its own, under its name. "
                "Give the columns by name, as in by={'country': a, 'device': b}."
            )
        by = {name: by}
    keys = list(by) if isinstance(by, Mapping) else column_names(by)
    if not keys or len(set(keys)) < len(keys) or any(by[key] is None for key in keys):
        raise InputError(
            f"`by` has the columns [{listing(keys)}]. Give one or more, each with a name of its "
            "own and a value for each row."
        )
    if len(keys) == 1 and crossed:
        return {"by": by[keys[0]]}, ()
    return {f"{PART}{key!r}]": by[key] for key in keys}, () if crossed else tuple(keys)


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
