"""Tables that have types: frames in memory, Dask frames, lazy queries and streams."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import pyarrow as pa

from fasteval._inputs.arrays import Array, stretches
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
from fasteval._inputs.dask_pieces import shuffles_behind
from fasteval._inputs.errors import InputError, suggestion
from fasteval._inputs.limits import batch_bytes
from fasteval._inputs.partitioned import Batches, is_dask
from fasteval._tables.source import CellSource, Chunk, Chunks, batch_rows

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


def gathered(frame: Any, selections: Selections, most_bytes: int) -> Any:
    """The named columns of a Dask frame in memory or, beyond `most_bytes`, the frame as it is."""
    columns, start, n_bytes = frame[require_columns(column_names(frame), selections)], 0, 0
    # The partitions are measured in runs that double, so a huge frame is given up on early.
    while start < columns.npartitions:
        run = columns.partitions[start : (start := 2 * start + 1)]
        if (n_bytes := n_bytes + run.memory_usage(deep=True).sum().compute()) > most_bytes:
            return frame
    return columns.compute()


def require_fixed_order(frame: Any, beside: Iterable[str]) -> None:
    """Other columns pair with a Dask frame by position, which a shuffle draws anew in each run."""
    if shuffles_behind(frame.to_delayed()[0]):
        raise InputError(
            f"`{next(iter(beside))}` is not a column of `data`, whose rows come from a Dask merge "
            "or shuffle and so have no fixed order. Add it to the frame, and give its name."
        )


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


class Stream(CellSource):
    """It is read only once, since a query need not give its rows in the same order twice."""

    name = "`data`"

    def __init__(self, data: Any) -> None:
        self._data = data
        if hasattr(type(data), "collect_schema"):
            self.names = data.collect_schema().names()
        elif is_query(data):
            self.names = list(data.columns)
        elif hasattr(type(data), "scanner"):
            self.names = data.schema.names
        elif hasattr(type(data), "__arrow_c_stream__"):
            self._data = pa.RecordBatchReader.from_stream(data)
            self.names = self._data.schema.names
        else:
            raise InputError(
                "`data` must be a data frame, a lazy query, an Arrow stream or the path of a file, "
                f"not a {type(data).__name__}."
            )

    def scan(
        self, names: Sequence[str], classes: Collection[str] = (), few: Collection[str] = ()
    ) -> Iterator[Chunks]:
        distinct, stop = list(dict.fromkeys(names)), 0
        size = batch_rows(len(distinct), least=1000)
        for batch in self._batches(distinct, size):
            for start in range(0, len(batch), size):
                part = batch.slice(start, size)
                rows = range(stop, stop := stop + len(part))
                yield [Chunk(name, self, rows, part[name]) for name in names]

    def _batches(self, names: list[str], size: int) -> Iterable[Any]:
        """Only these columns are computed. Their names are never read as patterns or as SQL."""
        data = self._data
        if hasattr(type(data), "collect_schema"):
            import polars

            query = data.select(polars.nth([self.names.index(name) for name in names]))
            frames = query.collect_batches(chunk_size=size)
            return (batch for frame in frames for batch in pa.table(frame).to_batches())
        if is_query(data):
            quoted = ", ".join('"{}"'.format(name.replace('"', '""')) for name in names)
            return pa.RecordBatchReader.from_stream(data.project(quoted))
        if isinstance(data, pa.RecordBatchReader):
            return data
        import pyarrow.dataset as ds

        columns = {name: ds.field(name) for name in names}
        # By default a scan reads far ahead, and holds each row group of a Parquet file whole.
        options = {"batch_size": size, "batch_readahead": 1, "fragment_readahead": 1}
        if isinstance(getattr(data, "format", None), ds.ParquetFileFormat):
            scanning = ds.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)
            options["fragment_scan_options"] = scanning
        return data.to_batches(columns=columns, **options)
