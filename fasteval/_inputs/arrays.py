"""The array type, and small helpers for arrays that every layer needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

STRETCH = 1 << 20
_GOLDEN = (5**0.5 - 1) / 2
NOTHING: Array = np.empty(0)  # stands for an absent column where a kernel needs an array


def stretches(length: int, size: int = STRETCH) -> Iterator[slice]:
    """Slices that cover a long array, so that temporaries stay small and Ctrl-C is heard."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def spread(n_rows: int, most: int) -> Array:
    """Distinct rows in golden-ratio steps, so that the first few already cover the input evenly."""
    step = max(round(n_rows * _GOLDEN), 1)
    while math.gcd(step, n_rows) > 1:
        step += 1
    return np.arange(min(n_rows, most), dtype=np.int64) * step % max(n_rows, 1)


def read_only(array: Array) -> Array:
    """A view that cannot be written to. The array itself keeps its flags."""
    view = array.view()
    view.flags.writeable = False
    return view


def with_precision(values: Array, bits: int | None) -> Array:
    """Mark float32 values as having that many significant bits, as bfloat16 has 8."""
    return values if bits is None else values.view(np.dtype(np.float32, metadata={"bits": bits}))


def precision_of(dtype: np.dtype[Any]) -> int | None:
    return dtype.metadata.get("bits") if dtype.metadata and dtype == np.float32 else None


def promoted(first: np.dtype[Any], second: np.dtype[Any]) -> np.dtype[Any]:
    """The type that holds both. It keeps a precision only if both have it."""
    is_alike = first == second and precision_of(first) == precision_of(second)
    return first if is_alike else np.dtype(np.promote_types(first, second).str)


def concatenate(parts: Sequence[Array]) -> Array:
    """Join arrays with their masks and their precision, both of which NumPy would drop."""
    if len(parts) == 1:
        return parts[0]
    join = np.ma.concatenate if any(map(np.ma.is_masked, parts)) else np.concatenate
    bits = {precision_of(part.dtype) for part in parts}
    return with_precision(join(parts), bits.pop() if len(bits) == 1 else None)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def ratio(numerator: Any, denominator: Any) -> Array:
    """The quotient, which is NaN where the denominator is 0. NumPy does not warn."""
    quotient, is_zero = np.divide(numerator, denominator), denominator == 0
    return (
        np.where(is_zero, np.nan, quotient) if np.count_nonzero(is_zero) else np.asarray(quotient)
    )


def mid_ranks(values: Array) -> Array:
    """Ranks that run from 1/2 to n - 1/2. Tied values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


def on_a_cache_line(make: Callable[..., Array], shape: tuple[int, ...], dtype: Any) -> Array:
    """An array from `np.empty` or `np.zeros` that starts on a line. Its items must take 8 bytes."""
    size = math.prod(shape)
    memory = make(size + 7, dtype)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)


def as_index(places: Array) -> Any:
    """A slice if the places are consecutive, since that copies much faster, and else the places."""
    first, n = int(places[0]), len(places)
    is_run = n == 1 or (places[-1] - first == n - 1 and (places[1:] > places[:-1]).all())
    return slice(first, first + n) if is_run else places


def whole(length: int) -> Array:
    """The `starts` of a single segment. Segment s runs from `starts[s]` to `starts[s + 1]`."""
    return np.array([0, length])


def by_segment(ufunc: np.ufunc, values: Array, starts: Array) -> Array:
    """Reduce each segment of the last axis. An empty one gives 0."""
    found, is_held = np.zeros((*values.shape[:-1], len(starts) - 1)), starts[1:] > starts[:-1]
    found[..., is_held] = ufunc.reduceat(values, starts[:-1][is_held], axis=-1, dtype=float)
    return found


def segment_means(values: Array, starts: Array) -> Array:
    return by_segment(np.add, values, starts) / np.maximum(np.diff(starts), 1)


def segment_codes(starts: Array) -> Array:
    """The segment of each position."""
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
