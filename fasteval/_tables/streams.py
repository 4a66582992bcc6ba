"""Lazy tables as a source of Arrow batches: queries, data sets and streams."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from fasteval._inputs.errors import InputError
from fasteval._tables.frames import is_query
from fasteval._tables.source import CellSource, Chunk, Chunks, batch_rows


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
