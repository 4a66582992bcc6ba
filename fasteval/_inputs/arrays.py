"""The array type, and small helpers for arrays that every layer needs."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

STRETCH = 1 << 20
NOTHING: Array = np.empty(0)  # stands for an absent column where a kernel needs an array


def stretches(length: int, size: int = STRETCH) -> Iterator[slice]:
    """Slices that cover a long array, so that temporaries stay small and Ctrl-C is heard."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def read_only(array: Array) -> Array:
    """A view that cannot be written to. The array itself keeps its flags."""
    view = array.view()
    view.flags.writeable = False
    return view


def ratio(numerator: Any, denominator: Any) -> Array:
    """The quotient, which is NaN where the denominator is 0. NumPy does not warn."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(denominator == 0, np.nan, np.divide(numerator, denominator))


def mid_ranks(values: Array) -> Array:
    """Ranks that run from 1/2 to n - 1/2. Tied values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


def on_a_cache_line(make: Callable[..., Array], shape: tuple[int, ...], dtype: Any) -> Array:
    """An array from `np.empty` or `np.zeros` that starts on a line. Its items must take 8 bytes."""
    size = math.prod(shape)
    memory = make(size + 7, dtype)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)
