"""Count rows by pairs of codes."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import prefetch
from fasteval._kernels.sort import signed_magnitude

_BYTE_SUM_LIMIT = 1 << 15  # this many ones fit in a 16-bit sum
_AT_ONCE = 64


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


@kernel(writes="sums extremes")
def fill_pieces(
    bits: Array,
    floating: int,
    positive: Array,
    weights: Array,
    lows: Array,
    highs: Array,
    widths: Array,
    firsts: Array,
    sums: Array,
    extremes: Array,
) -> None:
    """Count the keys that lie in the ranges from `lows` to `highs`, each cut into even pieces."""
    keys, pieces = np.empty(_AT_ONCE, np.int64), np.empty(_AT_ONCE, np.int64)
    for start in range(0, len(bits), _AT_ONCE):
        n = min(_AT_ONCE, len(bits) - start)
        for i in range(n):  # found first, so that the pieces' cache misses can overlap
            key = keys[i] = ~signed_magnitude(bits[start + i], floating)
            own = min(n_below(key, highs), len(highs) - 1)
            piece = firsts[own] + np.int64(np.uint64(key - lows[own]) // widths[own])
            pieces[i] = piece if lows[own] <= key <= highs[own] else -1
            prefetch(sums, 2 * pieces[i])
            prefetch(extremes, 2 * pieces[i])
        for i in range(n):
            piece = pieces[i]
            if piece >= 0:
                sums[piece, 1 - positive[start + i]] += weights[start + i] if len(weights) else 1.0
                extremes[piece, 0] = min(extremes[piece, 0], keys[i])
                extremes[piece, 1] = max(extremes[piece, 1], keys[i])
