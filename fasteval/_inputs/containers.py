"""From lists, series, frames, tensors and Arrow arrays to NumPy, with no value changed."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, cast

import numpy as np

from fasteval._inputs.arrays import Array, concatenate, with_precision
from fasteval._inputs.errors import InputError

_SIGNIFICANT_BITS = {"bfloat16": 8, "e4m3": 4, "e5m2": 3}


@dataclass(frozen=True)
class Headed:
    """A table of numbers under the names of its columns."""

    values: Array
    headers: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.values)


def side_by_side(columns: Sequence[Array]) -> Array:
    """Columns as one table, in which each still lies in one piece. It keeps their masks."""
    rows = [column.T if column.ndim > 1 else column[None] for column in columns]
    if len({row.shape[1] for row in rows}) > 1:
        raise InputError("The columns differ in length. Give one value for each row.")
    return concatenate(rows).T


def to_array(values: Any, name: str) -> tuple[Array, Array | None]:
    """The values, and where the container itself marks them as missing."""
    try:
        if is_tensor(values):
            return _from_tensor(values), None
        values = _with_missing_rows_filled(_on_the_host(only_column(values)))
        if (cells := arrow_column(values)) is not None:
            return _from_arrow(cells)
        if isinstance(values, list | tuple) and {str, np.str_, bytes} & set(map(type, values)):
            # NumPy would make every row as wide as the longest text, and text of a NaN.
            return np.fromiter(values, object, len(values)), None
        array = np.asarray(values)
        if array.dtype.type.__module__ == "ml_dtypes":  # JAX's and TensorFlow's short floats
            array = _widened(array.astype(np.float32), array.dtype)
        if _was_retyped(values, array):
            array = np.array(python_values(values), dtype=object)
        return array, np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    except MemoryError:
        raise
    except Exception as error:  # each library has exceptions of its own
        if "inhomogeneous" in str(error):
            raise InputError(
                f"`{name}` cannot be read as a column, as its rows are lists of different lengths. "
                "For sequences give `multidim=True`. For sets of labels give `multilabel=True` and "
                "a column of 0 and 1 for each label, as scikit-learn's MultiLabelBinarizer makes."
            ) from None
        raise InputError(f"`{name}` cannot be read as a column: {error}") from error


def arrow_column(values: Any) -> Any:
    """The Arrow column that pyarrow, Polars or pandas holds, or None for anything else."""
    library, array = type(values).__module__.partition(".")[0], held_array(values)
    if library == "pyarrow":
        return values if hasattr(values, "null_count") else None
    if keys := _keys_of_dicts(values):
        import pyarrow as pa

        return pa.array(values, pa.struct(dict.fromkeys(keys, pa.float64())), from_pandas=True)
    if library == "pandas" and hasattr(type(array), "__arrow_array__"):
        return array.__arrow_array__() if hasattr(array, "_pa_array") else None
    if library != "polars" or hasattr(type(values), "columns") or not hasattr(values, "dtype"):
        return None
    kind = values.dtype
    # Plain numbers need no pyarrow, which takes long to import. It lacks the other two types.
    if (kind.is_numeric() and not values.null_count()) or str(kind).endswith(("Object", "128")):
        return None
    import pyarrow as pa

    return pa.chunked_array(values)


def held_array(values: Any) -> Any:
    """The array in a pandas series or index. Anything else stays as it is."""
    return values if is_multi_index(values) else getattr(values, "array", values)


def is_multi_index(values: Any) -> bool:
    return type(values).__name__ == "MultiIndex"


def is_nested(cells: Any) -> bool:
    kind = cells.type
    return bool(getattr(kind, "storage_type", kind).num_fields) and "pandas." not in str(kind)


def _keys_of_dicts(values: Any) -> list[str] | None:
    """The keys of a series of dicts of scores, which is how pandas reads a column of structs."""
    if not hasattr(type(values), "to_frame") or not hasattr(type(values), "iat"):
        return None
    first = values.iat[0] if values.dtype == object and len(values) else None
    pairs = first.items() if isinstance(first, dict) else ()
    is_scores = all(isinstance(key, str) and isinstance(own, float) for key, own in pairs)
    return [key for key, _ in pairs] if pairs and is_scores else None


def _from_arrow(column: Any) -> tuple[Array, Array | None]:
    from fasteval._inputs import arrow

    parts = list(map(arrow.to_numpy, arrow.chunks_of(column)))
    if len({values.shape[1:] for values, _ in parts}) > 1:
        raise ValueError("inhomogeneous chunks")
    array = concatenate(
        [own if mask is None else np.ma.array(own, mask=mask) for own, mask in parts]
    )
    return np.asarray(array), np.ma.getmaskarray(array) if np.ma.is_masked(array) else None


def plain_array(values: Any) -> Array | None:
    """A fast path that reads a NumPy array or a tensor. It gives None for anything else."""
    if type(values) is np.ndarray:
        return values
    try:
        if type(values).__module__ == "torch":  # A plain tensor needs only its cheapest call.
            return cast(Array, values.numpy(force=values.requires_grad))
    except Exception:  # It is on a GPU, or of a type that NumPy lacks.
        pass
    try:
        return _from_tensor(values) if is_tensor(values) else None
    except Exception:  # `to_array` will say why.
        return None


def is_tensor(values: Any) -> bool:
    """Whether it behaves as PyTorch's tensors do."""
    return hasattr(type(values), "detach") and hasattr(type(values), "cpu")


def column_names(frame: Any) -> list[Any]:
    """The names of the columns of a pandas, Polars, Dask or Arrow table."""
    # Arrow's `columns` are the data. The type is asked, since pandas makes each column an
    # attribute of the frame, and one may be called column_names.
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def field_names(values: Any) -> list[str] | None:
    """The names of the fields of a column of structs, or None for any other column."""
    kind: Any = getattr(values, "dtype", getattr(values, "type", None))
    kind = getattr(kind, "pyarrow_dtype", kind)
    if type(kind).__name__ not in ("Struct", "StructType"):
        return _keys_of_dicts(values)
    return [field.name for field in (kind.fields if type(kind).__name__ == "Struct" else kind)]


def category_order(values: Any) -> tuple[Any, ...] | None:
    """The categories of an ordered column, in their order. None for any other column."""
    values = only_column(values)
    if type(values).__module__.startswith("fasteval"):
        return getattr(values, "order", None)
    kind: Any = getattr(values, "dtype", getattr(values, "type", None))
    if type(kind).__name__ == "Enum" or (
        getattr(kind, "ordered", False) and hasattr(kind, "categories")
    ):
        names = python_values(kind.categories)
        return None if "__UNKNOWN_CATEGORIES__" in names else tuple(names)  # Dask has yet to look.
    if not getattr(getattr(kind, "pyarrow_dtype", kind), "ordered", False):
        return None
    cells = arrow_column(values)
    chunks = () if cells is None else getattr(cells, "chunks", [cells])
    return tuple(dict.fromkeys(n for own in chunks for n in own.dictionary.to_pylist())) or None


def is_missing(value: Any) -> bool:
    try:
        return value is None or value is np.ma.masked or bool(value != value)
    except (TypeError, ArithmeticError):  # pandas.NA, and a Decimal's signalling NaN
        return True
    except (ValueError, RuntimeError):  # an array or a tensor in a cell
        return False


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | Decimal | np.bool_)


def python_values(values: Any) -> Any:
    if is_tensor(values):
        return values.tolist()
    for method in ("to_pylist", "to_list"):
        if hasattr(type(values), method):
            return getattr(values, method)()
    return values


def _on_the_host(values: Any) -> Any:
    """A tensor or a GPU's array as something that NumPy can read. Others stay as they are."""
    if is_tensor(values):
        return _from_tensor(values)
    if getattr(values, "dtype", None) == np.dtype(object) and values.ndim == 1 and len(values):
        first = _first_row(values)
        if is_tensor(first) or isinstance(first, list | np.ndarray):  # Each row holds its scores.
            values = list(values)
    if isinstance(values, list | tuple) and values and is_tensor(values[0]):
        return [_on_the_host(item) for item in values]
    if hasattr(type(values), "__cuda_array_interface__") and hasattr(type(values), "get"):
        return values.get()  # This is how CuPy copies from the device.
    return values


def _first_row(values: Any) -> Any:
    return next((row for row in values if getattr(row, "ndim", 0) or not is_missing(row)), None)


def _with_missing_rows_filled(rows: Any) -> Any:
    """Among rows that are lists, None or NaN stands for a list of missing values."""
    first = _first_row(rows) if isinstance(rows, list | tuple) else None
    if not isinstance(first, list | np.ndarray) or set(map(type, rows)) <= {list, np.ndarray}:
        return rows
    first = np.asarray(first)
    gap = np.full(first.shape, np.nan, first.dtype if first.dtype.kind == "f" else float)
    return [gap if not np.iterable(row) and is_missing(row) else row for row in rows]


def _from_tensor(values: Any) -> Array:
    if _is_narrow(values.dtype):
        return _widened(np.asarray(values.detach().cpu().float()), values.dtype)
    if type(values).__module__ == "torch":  # One call is faster, which matters in a training loop.
        return cast(Array, values.numpy(force=True))
    return np.asarray(values.detach().cpu())


@cache
def _is_narrow(dtype: Any) -> bool:
    """Whether it is a short float that NumPy lacks. float32 holds each such value exactly."""
    return "bfloat16" in str(dtype) or "float8" in str(dtype)


def _widened(values: Array, source: Any) -> Array:
    """Short floats as float32, which remembers their precision for a threshold."""
    bits = (bits for name, bits in _SIGNIFICANT_BITS.items() if name in str(source))
    return with_precision(values, next(bits, None))


def only_column(values: Any) -> Any:
    """A frame of one column as that column, which still knows its type and its gaps."""
    if isinstance(values, Headed):
        return values.values
    is_frame = hasattr(type(values), "columns") and len(getattr(values, "shape", ())) == 2
    return values[column_names(values)[0]] if is_frame and values.shape[1] == 1 else values


def _was_retyped(values: Any, array: Array) -> bool:
    """Whether NumPy may have made text of a NaN, or rounded integers that stand beside one."""
    if isinstance(values, np.ndarray) or not array.size:
        return False
    if array.dtype.kind in "US":
        return isinstance(values, list | tuple)
    if array.dtype != float or hasattr(type(values), "columns"):
        return False
    declared = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    return (
        "float" not in declared and "double" not in declared and bool((abs(array) >= 2**53).any())
    )
