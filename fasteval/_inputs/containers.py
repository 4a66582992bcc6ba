"""From lists, series, frames, tensors and Arrow arrays to NumPy, with no value changed."""

from functools import cache
from typing import Any, cast

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError


def to_array(values: Any, name: str) -> tuple[Array, Array | None]:
    """The values, and where the container itself marks them as missing."""
    try:
        if is_tensor(values):
            return _from_tensor(values), None
        values = _on_the_host(_only_column(values))
        array = np.asarray(values)
        if array.dtype.type.__module__ == "ml_dtypes":  # JAX's and TensorFlow's bfloat16
            array = array.astype(np.float32)
        if _was_retyped(values, array):
            array = np.array(python_values(values), dtype=object)
        return array, _marked_missing(values)
    except MemoryError:
        raise
    except Exception as error:  # each library has exceptions of its own
        raise InputError(f"`{name}` cannot be read as a column: {error}") from error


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
    if isinstance(values, list | tuple) and values and is_tensor(values[0]):
        return [_on_the_host(item) for item in values]
    if hasattr(type(values), "__cuda_array_interface__") and hasattr(type(values), "get"):
        return values.get()  # This is how CuPy copies from the device.
    return values


def _from_tensor(values: Any) -> Array:
    if _is_narrow(values.dtype):
        return np.asarray(values.detach().cpu().float())
    if type(values).__module__ == "torch":  # One call is faster, which matters in a training loop.
        return cast(Array, values.numpy(force=True))
    return np.asarray(values.detach().cpu())


@cache
def _is_narrow(dtype: Any) -> bool:
    """Whether it is a short float that NumPy lacks. float32 holds each such value exactly."""
    return "bfloat16" in str(dtype) or "float8" in str(dtype)


def _only_column(values: Any) -> Any:
    """A frame of one column as that column, which still knows its type and its gaps."""
    if hasattr(type(values), "columns") and values.shape[1] == 1:
        return values[column_names(values)[0]]
    return values


def _marked_missing(values: Any) -> Array | None:
    if np.ma.is_masked(values):
        return np.ma.getmaskarray(values)
    # NumPy gets some other value in place of each null of a chunked Arrow dictionary.
    if hasattr(type(values), "chunks") and hasattr(values, "is_null") and values.null_count:
        return np.asarray(values.is_null())
    return None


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
