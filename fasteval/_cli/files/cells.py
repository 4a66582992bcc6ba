"""Arrow arrays as the numbers and texts that the columns' rules work on."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasteval._cli.files.names import tidied
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, factorize, objects

Cells: TypeAlias = Any  # a pyarrow.Array of numbers, of truth values, of text, or of lists


def plain(cells: Cells) -> Cells:
    """Simplify any Arrow type to numbers, lists of numbers, or text.

    Lists that all have one item are replaced by those items.
    """
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain(cells.dictionary_decode())
    if is_numeric(kind) or pa.types.is_string(kind):
        return cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells
    if is_list(kind):
        if pc.unique(pc.list_value_length(cells).drop_null()).to_pylist() in ([], [1]):
            return plain(scattered(cells.flatten(), ~is_null(cells)))
        if is_numeric(kind.value_type):
            return cells
    elif not pa.types.is_nested(kind) and "binary" not in str(getattr(kind, "storage_type", kind)):
        text = cells.cast(pa.string())
        return replaced(text, r"\.0+(Z?)$", r"\1") if pa.types.is_temporal(kind) else text
    return from_values(cells.to_pylist())


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


def is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def from_values(values: Sequence[Any]) -> Cells:
    """Python's values as text."""
    texts = [(value if type(value) is str else _text(value)) for value in values]
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (ends, b"".join(encoded))))


def _text(value: Any) -> str:
    if isinstance(value, list):
        return _text(value[0]) if len(value) == 1 else f"[{', '.join(map(_text, value))}]"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


# pyarrow's own conversions to and from NumPy import pandas, which would double the start-up.
def as_array(cells: Cells) -> Array:
    """Numbers or truth values, with 0 for a null."""
    if cells.type == pa.bool_():
        return as_array(cells.cast(pa.uint8())).view(bool)
    dtype = np.dtype(str(cells.type).replace("double", "d").replace("float", "f"))
    values = np.frombuffer(cells.buffers()[1] or b"", dtype, cells.offset + len(cells))
    values = values[cells.offset :]
    return np.where(is_null(cells), dtype.type(0), values) if cells.null_count else values


def taken(cells: Cells, rows: Array, present: Array | None = None) -> Cells:
    """The cells at `rows`, with a null wherever `present` is false."""
    present = np.ones(len(rows), bool) if present is None else present
    buffers = [np.packbits(present, bitorder="little"), np.ascontiguousarray(rows, np.int64)]
    indices = pa.Array.from_buffers(pa.int64(), len(rows), list(map(pa.py_buffer, buffers)))
    return cells.take(indices)


def selected(cells: Cells, where: Array) -> Cells:
    return taken(cells, np.flatnonzero(where))


def null_unless(cells: Cells, present: Array) -> Cells:
    return taken(cells, np.arange(len(cells)), present)


def scattered(cells: Cells, present: Array) -> Cells:
    """The cells in order wherever `present` is true, with nulls between them."""
    return taken(cells, np.cumsum(present) - 1, present)


def is_null(cells: Cells) -> Array:
    return as_array(cells.is_null()) if cells.null_count else np.zeros(len(cells), bool)


def holds(text: Cells, character: str) -> bool:
    """A quick search of the text's whole buffer. False means that no cell has the character."""
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    return bool((data == ord(character)).any())


def matches(text: Cells, pattern: str) -> Array:
    return as_array(pc.match_substring_regex(text, pattern))


def replaced(text: Cells, pattern: str, replacement: str) -> Cells:
    return pc.replace_substring_regex(text, pattern, replacement)


def coded(cells: Cells) -> Coded:
    """The cells as coded text, with "" for null and NaN."""
    if is_list(cells.type):
        return coded(from_values(cells.to_pylist()))
    if is_numeric(cells.type):
        found = factorize(as_array(cells))
        codes, values = found.codes, found.values
        texts = np.where(values != values, "", values.astype(str)).tolist()
    else:
        found = cells.dictionary_encode()
        codes, texts = as_array(found.indices), list(map(tidied, found.dictionary.to_pylist()))
    if not cells.null_count:
        return respelled(codes, texts)
    codes = np.where(is_null(cells), len(texts), codes.astype(np.int64))
    return respelled(codes, [*texts, ""]).trimmed()


def respelled(codes: Array, texts: list[str]) -> Coded:
    """A coded column in which code i means `texts[i]`. Codes with equal texts are merged."""
    if len(set(texts)) == len(texts):
        return Coded(codes, objects(texts))
    distinct = factorize(objects(texts))
    return Coded(distinct.codes[codes], distinct.values)
