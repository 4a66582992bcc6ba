"""Scores as int64 keys that ascend as the scores descend, whatever the scores' type."""

import bisect
import math
import numbers
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, precision_of
from fasteval._inputs.options import real_number
from fasteval._kernels.sort import signed_magnitude

_SIGN = np.int64(-(2**63))
_signed_magnitude = signed_magnitude.py_func  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Scale:
    """The map between scores of one type and keys. It loses nothing.

    Extended-precision scores do not fit in 64 bits, so they are keyed by rank among `levels`.
    """

    dtype: np.dtype[Any]
    levels: Array | None = field(default=None, compare=False)

    @classmethod
    def of(cls, scores: Array) -> "Scale":
        return cls(scores.dtype, np.unique(scores) if scores.itemsize > 8 else None)

    @property
    def floating(self) -> int:
        """The mask that `signed_magnitude` takes."""
        is_float = self.dtype.kind == "f" and self.levels is None
        return int(np.iinfo(self.key_type).max) if is_float else 0

    @property
    def key_type(self) -> type[np.signedinteger[Any]]:
        """The integer type of the keys, which for float32 scores is no wider than they are."""
        return np.int32 if self.dtype == np.float32 else np.int64

    @property
    def _float_type(self) -> type[np.floating[Any]]:
        return np.float32 if self.dtype == np.float32 else np.float64

    def bits(self, scores: Array) -> Array:
        """The scores as 64-bit patterns, without a copy where they already are."""
        if self.levels is not None:
            return np.searchsorted(self.levels, scores).astype(np.int64)
        if self.dtype == np.uint64:
            return scores.view(np.int64) ^ _SIGN
        plain = np.ascontiguousarray(scores, self._float_type if self.floating else np.int64)
        return plain.view(self.key_type).astype(np.int64, copy=False)

    def keys(self, scores: Array) -> Array:
        return ~_signed_magnitude(self.bits(scores), self.floating)

    def scores(self, keys: Array) -> Array:
        bits = _signed_magnitude(~keys.astype(np.int64, copy=False), self.floating)
        if self.levels is not None:
            return self.levels[bits]
        if self.dtype == np.uint64:
            return (bits ^ _SIGN).view(np.uint64)
        if not self.floating:
            return bits
        return (
            bits.astype(self.key_type, copy=False).view(self._float_type).astype(float, copy=False)
        )

    def thresholds(self, keys: Array) -> Array:
        """Infinity, then the scores. Integers that a double would round stay Python integers."""
        scores = self.scores(keys)
        if scores.dtype.kind in "iu" and len(scores) and max(scores[0], -int(scores[-1])) > 2**53:
            scores = scores.astype(object)
        return np.concatenate([[np.inf], scores])

    def cut(self, threshold: Any) -> int | None:
        """The highest key with `score >= threshold`, or None if no score can reach it."""
        if self.levels is not None:
            exact = _exact(threshold)
            return ~bisect.bisect_left(self.levels, exact, key=_exact)
        lowest = self._lowest_float(threshold) if self.floating else self._lowest_whole(threshold)
        return None if lowest is None else int(self.keys(lowest)[0])

    def reaches(self, scores: Array, threshold: Any) -> Array:
        """`scores >= threshold`, by the same rule as `cut`."""
        if self.levels is not None:
            return self.keys(scores) <= self.cut(threshold)
        lowest = self._lowest_float(threshold) if self.floating else self._lowest_whole(threshold)
        return np.zeros(len(scores), bool) if lowest is None else scores >= lowest

    def _lowest_float(self, threshold: Any) -> Array:
        # As in NumPy, a Python float takes the scores' precision: float32 0.7 reaches 0.7.
        is_weak = type(threshold) is float
        if is_weak and (bits := precision_of(self.dtype)):
            fraction, exponent = np.frexp(threshold)
            threshold = float(np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits))
        with np.errstate(over="ignore"):
            lowest = np.array([self.dtype.type(threshold) if is_weak else float(threshold)])
            lowest = lowest.astype(self._float_type)
            is_short = not is_weak and _exact(lowest.item()) < _exact(threshold)
            return np.nextafter(lowest, np.inf) if is_short else lowest

    def _lowest_whole(self, threshold: Any) -> Array | None:
        limits = np.iinfo(self.dtype)
        exact = _exact(threshold)
        if exact > limits.max:
            return None
        return np.array([math.ceil(max(exact, limits.min))], self.dtype)


def _exact(number: Any) -> Fraction | float:
    """The number in a form that compares with any other without rounding."""
    if isinstance(number, numbers.Integral):
        return Fraction(int(number))
    return (
        float(number) if number in (-math.inf, math.inf) else Fraction(*number.as_integer_ratio())
    )


def checked_threshold(value: Any, name: str = "threshold") -> Any:
    """Check a threshold and return it unconverted, since its type decides how it compares."""
    real_number(value, name)
    return value
