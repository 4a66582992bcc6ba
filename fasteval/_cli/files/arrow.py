"""A query's result as NumPy arrays, a batch at a time.

DuckDB's own batched fetches need pandas or pyarrow, so this reads its Arrow C stream directly:
https://arrow.apache.org/docs/format/CStreamInterface.html
"""

import ctypes
from collections.abc import Iterator
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any, cast

import duckdb
import numpy as np

from fasteval._cli.files.vector import Numbers, Texts, Vector
from fasteval._inputs.arrays import Array

IS_DUCKDB_1 = duckdb.__version__.startswith("1.")
NUMBER_TYPES = {
    "BOOLEAN": "bool",
    "TINYINT": "int8",
    "SMALLINT": "int16",
    "INTEGER": "int32",
    "BIGINT": "int64",
    "UTINYINT": "uint8",
    "USMALLINT": "uint16",
    "UINTEGER": "uint32",
    "UBIGINT": "uint64",
    "FLOAT": "float32",
    "DOUBLE": "float64",
}
# The layout of text that `_vector` expects: 64-bit offsets into one buffer.
SETTINGS = {"arrow_large_buffer_size": True, "produce_arrow_string_view": False}


class _Array(ctypes.Structure):
    pass


_Array._fields_ = [
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_void_p)),
    ("children", POINTER(POINTER(_Array))),
    ("dictionary", c_void_p),
    ("release", CFUNCTYPE(None, c_void_p)),
    ("private_data", c_void_p),
]


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", c_void_p),
        ("get_next", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_last_error", CFUNCTYPE(c_char_p, c_void_p)),
        ("release", c_void_p),
        ("private_data", c_void_p),
    )


def stream(relation: duckdb.DuckDBPyRelation) -> Iterator[dict[str, Vector]]:
    """The rows in order, up to a million at once. Columns are VARCHAR or of `NUMBER_TYPES`."""
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    if IS_DUCKDB_1:  # which gathers the whole result, unless a fetch has begun
        cast(Any, relation).fetchmany(0)
    capsule = relation.__arrow_c_stream__()  # releases the stream when it is collected
    open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    source = _Stream.from_address(open_capsule(capsule, b"arrow_array_stream"))
    while True:
        batch = _Array()
        if source.get_next(byref(source), byref(batch)):
            raise duckdb.Error(source.get_last_error(byref(source)).decode(errors="replace"))
        if not batch.release:
            return
        try:
            vectors = {
                name: _vector(batch.children[index].contents, types[name])
                for index, name in enumerate(types)
            }
        finally:
            batch.release(byref(batch))
        yield vectors


def _vector(array: _Array, sql_type: str) -> Vector:
    start, stop = array.offset, array.offset + array.length

    def buffer(index: int, dtype: str, count: int) -> Array:
        values = np.empty(count, dtype)
        ctypes.memmove(values.ctypes.data, array.buffers[index], values.nbytes)
        return values

    def bits(index: int) -> Array:
        packed = buffer(index, "uint8", (stop + 7) // 8)
        return np.unpackbits(packed, bitorder="little")[start:stop].view(bool)

    null = ~bits(0) if array.null_count and array.buffers[0] else np.zeros(array.length, bool)
    if sql_type == "VARCHAR":
        offsets = buffer(1, "int64", stop + 1)[start:]
        stops = np.where(null, offsets[:-1], offsets[1:])
        return Texts(buffer(2, "uint8", offsets[-1]), offsets[:-1], stops)
    data = bits(1) if sql_type == "BOOLEAN" else buffer(1, NUMBER_TYPES[sql_type], stop)[start:]
    data[null] = 0  # Arrow leaves these undefined
    return Numbers(data, null)
