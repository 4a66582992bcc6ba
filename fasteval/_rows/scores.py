"""Scores as keys that sort, the bin of any score, and logits as log odds."""

import bisect
import math
import numbers
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, precision_of, stretches
from fasteval._inputs.options import real_number
from fasteval._kernels import locate
from fasteval._kernels.sort import find_keys, signed_magnitude
from fasteval._kernels.threads import in_threads, unlocked_property

_SIGN = np.int64(-(2**63))
_BELOW_SIGN = {np.int32: 2**31 - 1, np.int64: 2**63 - 1}
_FLOAT32, _FLOAT64, _UINT64 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.uint64)
_LEAST_FOR_A_KERNEL = 1 << 12
_signed_magnitude = signed_magnitude.py_func  # type: ignore[attr-defined]

_MOST_SLOT_BITS = 12
_NO_CLASSES = np.empty(0, np.uint8)

_SCORES_AT_ONCE = 1 << 16
_MOST_SORTED = 64
_LEAST, _BELOW_HALF, _BELOW_ONE = np.nextafter([0, 0.5, 1], [1, 0, 0])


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

    @unlocked_property
    def floating(self) -> int:
        """The mask that `signed_magnitude` takes."""
        return _BELOW_SIGN[self.key_type] if self.dtype.kind == "f" and self.levels is None else 0

    @unlocked_property
    def key_type(self) -> type[np.signedinteger[Any]]:
        """The integer type of the keys, which for float32 scores is no wider than they are."""
        return np.int32 if self.dtype == _FLOAT32 else np.int64

    @property
    def _float_type(self) -> type[np.floating[Any]]:
        return np.float32 if self.dtype == _FLOAT32 else np.float64

    def bits(self, scores: Array) -> Array:
        """The scores as 64-bit patterns, without a copy where they already are."""
        if scores.dtype is self.dtype is _FLOAT64:
            return np.ascontiguousarray(scores).view(np.int64)
        if self.levels is not None:
            return np.searchsorted(self.levels, scores).astype(np.int64)
        if self.dtype == _UINT64:
            return scores.view(np.int64) ^ _SIGN
        plain = np.ascontiguousarray(scores, self._float_type if self.floating else np.int64)
        return plain.view(self.key_type).astype(np.int64, copy=False)

    def keys(self, scores: Array) -> Array:
        bits = self.bits(scores)
        if bits.ndim > 1 or len(bits) < _LEAST_FOR_A_KERNEL:
            return ~_signed_magnitude(bits, self.floating)
        keys = np.empty(len(bits), np.int64)
        for rows in stretches(len(bits)):
            find_keys(bits[rows], self.floating, keys[rows])
        return keys

    def scores(self, keys: Array) -> Array:
        bits = _signed_magnitude(~keys.astype(np.int64, copy=False), self.floating)
        if self.levels is not None:
            return self.levels[bits]
        if self.dtype == _UINT64:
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


@dataclass(frozen=True)
class Locator:
    """Finds a score's bin from the bins' highest keys. The two outer bins are open-ended."""

    scale: Scale
    highs: Array

    def __len__(self) -> int:
        return len(self.highs)

    def __getstate__(self) -> dict[str, Any]:
        return {"scale": self.scale, "highs": self.highs}  # Workers build the guide themselves.

    def bins(self, scores: Array) -> Array:
        return self.places(scores, _NO_CLASSES)

    def places(self, scores: Array, positive: Array) -> Array:
        """Twice each score's bin, and one more for a positive."""
        places, guide = np.empty(len(scores), np.int32), self._guide
        for rows in stretches(len(scores), 1 << 18):
            bits = self.scale.bits(scores[rows])
            locate.locate(bits, self.scale.floating, *guide, positive[rows], places[rows])
        return places

    @cached_property
    def _guide(self) -> tuple[Array, int, Array, Array]:
        highs = self.highs.astype(np.int64, copy=False)
        span = int(highs[-1]) - int(highs[0])
        shift = max(0, span.bit_length() - min(len(highs).bit_length(), _MOST_SLOT_BITS))
        slots = np.empty(((span >> shift) + 1, 2), np.int64)
        guide = np.empty(4 * len(highs) + len(slots) + 1, np.int32)
        locate.build_guide(highs, shift, slots, guide)
        return highs, shift, slots, guide


def sigmoid(logits: Array) -> Array:
    """The logistic function. It never rounds to 0, to 1 or up to 0.5, so those thresholds hold."""
    logits = logits.astype(float, copy=False)
    odds = np.exp(-abs(logits))
    below = np.clip(odds / (1 + odds), _LEAST, _BELOW_HALF)
    return np.where(logits < 0, below, np.minimum(1 / (1 + odds), _BELOW_ONE))


def distinct_probabilities(descending: Array, is_new: Array) -> Array:
    """The sigmoid of sorted logits, nudged so that those marked `is_new` stay distinct."""
    steps = np.cumsum(is_new)
    bits = np.minimum.accumulate(sigmoid(descending).view(np.int64) + steps) - steps
    return np.maximum(bits, steps[-1] - steps + 1).view(float)


def softmax_terms(logits: Array, n_threads: int = 1) -> Array:
    """For each row: its highest logit, that class's log odds, and its odds against."""
    terms = np.empty((len(logits), 3))

    def fill(rows: slice) -> None:
        part = np.array(logits[rows], float, order="C")
        if part.shape[1] <= _MOST_SORTED:  # Rows that differ only in order then round alike.
            part.sort(axis=1)
        highest = np.arange(len(part)), part.argmax(axis=1)
        top, part[highest] = part[highest], -np.inf
        second = part.max(axis=1)
        with np.errstate(over="ignore"):
            part -= second[:, None]
            rest, lead = np.exp(part, out=part).sum(axis=1), top - second
        terms[rows] = np.column_stack([top, lead - np.log(rest), rest * np.exp(-lead)])

    parts = list(stretches(len(logits), max(_SCORES_AT_ONCE // logits.shape[1], 1)))
    list(in_threads(fill, parts, min(n_threads, len(parts))))
    return terms


def log_odds(logits: Array, terms: Array) -> Array:
    """The log odds of one logit in each row, or of all, given the rows' `softmax_terms`."""
    top, of_the_top, against = terms.T if logits.ndim == 1 else terms.T[:, :, None]
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        behind = np.subtract(logits, top, dtype=float)
        return np.where(behind == 0, of_the_top, behind - np.log1p(against - np.exp(behind)))
