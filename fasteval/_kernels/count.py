"""Count rows by pairs of codes."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.sort import signed_magnitude

_BYTE_SUM_LIMIT = 1 << 15  # this many ones fit in a 16-bit sum


@kernel()
def count_binary(truth: Array, predicted: Array) -> tuple[int, int, int, int]:
    """The sum of each column of bytes and of their product, and all of their bits or-ed."""
    n_true = n_predicted = n_both = 0
    seen = np.uint8(0)
    for start in range(0, len(truth), _BYTE_SUM_LIMIT):
        true = called = both = np.uint16(0)
        for i in range(np.uint64(start), np.uint64(min(start + _BYTE_SUM_LIMIT, len(truth)))):
            true = np.uint16(true + truth[i])
            called = np.uint16(called + predicted[i])
            both = np.uint16(both + (truth[i] & predicted[i]))
            seen = np.uint8(seen | truth[i] | predicted[i])
        n_true, n_predicted, n_both = (
            n_true + int(true),
            n_predicted + int(called),
            n_both + int(both),
        )
    return n_true, n_predicted, n_both, int(seen)


@kernel(writes="matrix")
def count_pairs(truth: Array, predicted: Array, weights: Array, matrix: Array) -> None:
    for i in range(len(truth)):
        matrix[truth[i], predicted[i]] += weights[i] if len(weights) else 1


@helper
def n_below(key: int, cuts: Array) -> int:
    """How many of the ascending `cuts` lie below the key, found without a branch."""
    first, length = np.uint64(0), np.uint64(len(cuts))
    while length > 1:
        half = length >> np.uint64(1)
        first += half * np.uint64(cuts[first + half - np.uint64(1)] < key)
        length -= half
    return np.int64(first) + (cuts[first] < key) if length else 0


@kernel(writes="intervals")
def locate(bits: Array, floating: int, cuts: Array, intervals: Array) -> None:
    """For each score, `n_below` of its key."""
    for i in range(len(bits)):
        intervals[i] = n_below(~signed_magnitude(bits[i], floating), cuts)
