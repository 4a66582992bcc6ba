"""Tables that have types: frames in memory, Dask frames, lazy queries and streams."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.batches import Batches
from fasteval._inputs.cells import converted
from fasteval._inputs.containers import (
    Headed,
    arrow_column,
    category_order,
    column_names,
    field_names,
    is_nested,
    side_by_side,
)
from fasteval._inputs.errors import InputError, suggestion
from fasteval._inputs.limits import batch_bytes
from fasteval._inputs.partitioned import is_dask

Selections = Mapping[str, Sequence[str]]  # by argument, the names of its columns


def is_frame(data: Any) -> bool:
    """Whether its columns are there for the taking, in memory or on Dask."""
    if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        return True
    return hasattr(type(data), "__len__") and _has_columns(data) and not is_query(data)


def is_query(data: Any) -> bool:
    """Whether it is a DuckDB relation, which has a length and columns but computes them anew."""
    return hasattr(type(data), "project") and hasattr(type(data), "__arrow_c_stream__")


def _has_columns(data: Any) -> bool:
    return any(hasattr(type(data), name) for name in ("columns", "column_names"))


def require_columns(known: Sequence[Any], selections: Selections) -> list[str]:
    """The distinct names that are wanted, each of which must name one column."""
    for argument, names in selections.items():
        for name in names:
            if (count := known.count(name)) != 1:
                raise InputError(
                    f"`{argument}` names {name!r}, but `data` has {count} columns of that name. "
                    "Give each its own name."
                    if count
                    else f"`{argument}` names {name!r}, but `data` has no such column. "
                    f"{suggestion(name, known)}"
                )
    return list(dict.fromkeys(name for names in selections.values() for name in names))


def frame_columns(frame: Any, selections: Selections, most_bytes: int) -> dict[str, Any]:
    """The columns by argument. Beyond `most_bytes`, and on Dask, they come in batches."""
    known = column_names(frame) if _has_columns(frame) else getattr(frame, "dtype", frame)
    names = require_columns(list(getattr(known, "names", known)), selections)
    if is_dask(frame):
        import dask

        select = dask.delayed(partial(_selected, selections=selections))
        # Each partition is computed once for all its columns, so that they stay in step.
        parts = list(map(select, frame[names].to_delayed()))
        batches, sample = Batches(lambda: iter(parts), is_delayed=True), frame._meta
    else:
        sample = {name: frame[name] for name in names}
        if (n_bytes := sum(map(_n_bytes, sample.values()))) <= most_bytes:
            return {
                key: _headed(own, selections[key])
                for key, own in _selected(sample, selections).items()
            }
        n_rows = max(map(len, sample.values()))
        size = max(int(batch_bytes(n_bytes / n_rows) * n_rows / n_bytes), 1)
        batches = Batches(partial(_slices, sample, selections, n_rows, size), may_change=False)
    return {
        key: replace(
            batches.column(key),
            headers=tuple(own if len(own) > 1 else field_names(sample[own[0]]) or ()) or None,
            order=category_order(sample[own[0]]),
        )
        for key, own in selections.items()
    }


def _selected(frame: Any, selections: Selections) -> dict[str, Any]:
    return {
        key: frame[names[0]]
        if len(names) == 1
        else side_by_side([cast(Array, converted(frame[name], name, "number")) for name in names])
        for key, names in selections.items()
    }


def _headed(values: Any, names: Sequence[str]) -> Any:
    return Headed(values, tuple(names)) if len(names) > 1 else values


def _n_bytes(column: Any) -> int:
    """Text is read where it lies, so only a key for each row counts."""
    if (cells := arrow_column(column)) is not None and not is_nested(cells):
        from fasteval._inputs.arrow import is_numeric

        return int(cells.nbytes) if is_numeric(cells.type) else 8 * len(cells)
    is_polars = hasattr(type(column), "estimated_size")
    try:
        return int(column.estimated_size() if is_polars else getattr(column, "nbytes", 0))
    except TypeError:  # Older pyarrow cannot measure string views, which take 16 bytes each.
        return 16 * len(column)


def _slices(
    columns: Mapping[str, Any], selections: Selections, n_rows: int, size: int
) -> Iterator[dict[str, Any]]:
    for rows in stretches(n_rows, size):
        yield _selected(
            {n: getattr(own, "iloc", own)[rows] for n, own in columns.items()}, selections
        )
