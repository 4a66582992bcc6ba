"""Arrow arrays as NumPy's, through their buffers.

pyarrow's own conversions import pandas, which would double the start-up of a command.
"""

import datetime
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._inputs.arrays import Array

Cells: TypeAlias = Any  # a pyarrow.Array

_LEAST_CHUNK = 1 << 14
_OFFSETS = {pa.string(): np.int32, pa.large_string(): np.int64}
_OFFSETS |= {pa.binary(): np.int32, pa.large_binary(): np.int64}


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


def is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_text(kind: Any) -> bool:
    """Whether each value is a run of bytes, such as a string or a UUID."""
    return kind in _OFFSETS or is_view(kind) or pa.types.is_fixed_size_binary(kind)


def is_view(kind: Any) -> bool:
    return kind in (pa.string_view(), pa.binary_view())


def stored(cells: Cells) -> Cells:
    """An extension array, such as one of tensors, as the plain array that holds it."""
    return getattr(cells, "storage", cells)


def chunks_of(column: Any) -> list[Cells]:
    """A column's chunks, of which there is at least one. Many short ones are joined."""
    if isinstance(column, pa.Array):
        return [column]
    if not len(column):
        return [pa.nulls(0, column.type)]
    is_scattered = column.num_chunks > len(column) // _LEAST_CHUNK + 1
    if is_scattered and not pa.types.is_dictionary(column.type):
        return list(pa.table([column], [""]).combine_chunks()[0].chunks)
    return [chunk for chunk in column.chunks if len(chunk)]


def as_array(cells: Cells) -> Array:
    """Numbers or truth values, with 0 for a null."""
    if cells.type == pa.bool_():
        return as_array(cells.cast(pa.uint8())).view(bool)
    kind = "f" if pa.types.is_floating(cells.type) else "u" if str(cells.type)[0] == "u" else "i"
    dtype = np.dtype(f"{kind}{cells.type.bit_width // 8}")
    values = _buffer(cells, 1, dtype, cells.offset + len(cells))[cells.offset :]
    return np.where(is_null(cells), dtype.type(0), values) if cells.null_count else values


def is_null(cells: Cells) -> Array:
    return as_array(cells.is_null()) if cells.null_count else np.zeros(len(cells), bool)


def to_numpy(cells: Cells) -> tuple[Array, Array | None]:
    """The values, and any mask of the nulls. Lists of one length and structs become columns."""
    cells = stored(cells)
    kind, nulls = cells.type, is_null(cells) if cells.null_count else None
    if pa.types.is_dictionary(kind):
        return to_numpy(decoded(cells))
    if is_numeric(kind):
        return as_array(cells), nulls
    if pa.types.is_struct(kind):
        fields = list(map(to_numpy, cells.flatten()))
        masks = [np.zeros(own.shape, bool) if mask is None else mask for own, mask in fields]
        mask = np.column_stack(masks) if any(own is not None for _, own in fields) else None
        return np.column_stack([own for own, _ in fields]), mask
    if not is_list(kind):
        return np.fromiter(cells.to_pylist(), object, len(cells)), None
    lengths, items = pc.unique(pc.list_value_length(cells).drop_null()).to_pylist(), cells.flatten()
    if len(lengths) > 1:
        raise ValueError("inhomogeneous lists")
    width = max(lengths, default=1)
    values, mask = to_numpy(items if nulls is None else scattered(items, ~nulls.repeat(width)))
    shape = (len(cells), width, *values.shape[1:])
    return values.reshape(shape), None if mask is None else mask.reshape(shape)


def decoded(cells: Cells) -> Cells:
    """A dictionary array as its values. pyarrow cannot take from views, so those are copied."""
    return without_views(cells.dictionary).take(cells.indices)


def without_views(cells: Cells) -> Cells:
    if not is_view(cells.type):
        return cells
    return cells.cast(pa.large_string() if cells.type == pa.string_view() else pa.large_binary())


def python_values(cells: Cells) -> list[Any]:
    """A few values as Python's, with times in their own zone and periods under their names."""
    kind = cells.type
    if getattr(kind, "extension_name", "").startswith("pandas."):
        values = kind.to_pandas_dtype().__from_arrow__(cells).tolist()
        return [None if gap else own for own, gap in zip(values, is_null(cells), strict=True)]
    if pa.types.is_timestamp(kind) and kind.unit == "ns" and not (as_array(cells) % 1000).any():
        cells = cells.cast(pa.timestamp("us", kind.tz))
    return list(map(unambiguous, cells.to_pylist()))


def unambiguous(value: Any) -> Any:
    """An hour that occurs twice, as clocks go back, gets its offset. Else the two compare equal."""
    if not isinstance(value, datetime.datetime) or (offset := value.utcoffset()) is None:
        return value
    is_single = value.replace(fold=1 - value.fold).utcoffset() == offset
    return value if is_single else value.astimezone(datetime.timezone(offset))


def spans(text: Cells) -> tuple[Array, Array, Array]:
    """Where each text starts and stops, and the bytes that hold them."""
    text = without_views(text)
    first, last = text.offset, text.offset + len(text)
    if text.type in _OFFSETS and len(text):
        offsets = _buffer(text, 1, _OFFSETS[text.type], last + 1)[first:]
    else:
        offsets = np.arange(first, last + 1) * (text.type.byte_width if len(text) else 0)
    return offsets[:-1], offsets[1:], _buffer(text, -1, np.uint8, int(offsets[-1]))


def views(text: Cells) -> tuple[Array, Array]:
    """String views as rows of four numbers, and the address and limit of each buffer."""
    rows = _buffer(text, 1, np.uint32, 4 * (text.offset + len(text))).reshape(-1, 4)
    places = [(own.address, own.address + own.size) if own else (0, 0) for own in text.buffers()]
    return rows[text.offset :], np.array([*places[2:], (0, 0)], np.int64)


def from_texts(texts: Sequence[str], errors: str = "surrogatepass") -> Cells:
    encoded = [text.encode(errors=errors) for text in texts]
    ends = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (ends, b"".join(encoded))))


def taken(cells: Cells, rows: Array, present: Array | None = None) -> Cells:
    """The cells at `rows`, with a null wherever `present` is false."""
    present = np.ones(len(rows), bool) if present is None else present
    buffers = [np.packbits(present, bitorder="little"), np.ascontiguousarray(rows, np.int64)]
    indices = pa.Array.from_buffers(pa.int64(), len(rows), list(map(pa.py_buffer, buffers)))
    return (cells if isinstance(cells, pa.RecordBatch) else without_views(cells)).take(indices)


def selected(cells: Cells, where: Array) -> Cells:
    return taken(cells, np.flatnonzero(where))


def scattered(cells: Cells, present: Array) -> Cells:
    """The cells in order wherever `present` is true, with nulls between them."""
    return taken(cells, np.cumsum(present) - 1, present)


def _buffer(cells: Cells, index: int, dtype: Any, count: int) -> Array:
    return np.frombuffer(cells.buffers()[index] or b"", dtype, count)
