"""Groups that may span partitions: their names, and how many there are."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import is_number
from fasteval._resampling.units import hashed, stream_key

_SAMPLED = 1024


@dataclass(frozen=True)
class Groups:
    """The groups with the lowest names, which are a random sample, and the weight of each."""

    names: Array
    weights: Array

    @classmethod
    def of(cls, names: Array, codes: Array, weights: Array) -> "Groups":
        """Row i is of the group `names[codes[i]]`. Empty `weights` are 1."""
        sums = np.bincount(codes, weights if len(weights) else None, len(names))
        return cls._lowest(names[sums > 0], sums[sums > 0])

    def __add__(self, other: "Groups") -> "Groups":
        names = np.append(self.names, other.names)
        return self._lowest(names, np.append(self.weights, other.weights))

    def counts(self) -> tuple[float, float]:
        """How many groups there are, and Kish's effective number. Past the sample, estimates."""
        scale = 2.0**64 / float(self.names[-1]) if len(self.names) == _SAMPLED else 1.0
        shares = self.weights / self.weights.sum()
        return scale * len(self.names), scale / float(np.square(shares).sum())

    @classmethod
    def _lowest(cls, names: Array, weights: Array) -> "Groups":
        names, codes = np.unique(names, return_inverse=True)
        return cls(names[:_SAMPLED].copy(), np.bincount(codes, weights)[:_SAMPLED].copy())


def group_names(values: Array) -> Array:
    """64 bits for each group, the same in every partition and process, whatever the number type."""
    if values.dtype.kind in "biumM":
        bits = values.astype(np.int64)
    else:
        bits = np.fromiter(map(_bits, values.tolist()), np.uint64, len(values))
    return hashed(stream_key("groups"), bits)


def _bits(value: Any) -> int:
    is_numeric = not isinstance(value, str) and is_number(value)
    if is_numeric and -(2**63) <= value < 2**64 and int(value) == value:
        return int(value) % 2**64
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=8).digest())
