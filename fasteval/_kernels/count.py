"""Count rows by pairs of codes."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import kernel
from fasteval._kernels.lanes import prefetch
from fasteval._kernels.sort import signed_magnitude

_BYTE_SUM_LIMIT = 1 << 15  # this many ones fit in a 16-bit sum
_AT_ONCE = 512
_LOOK_AHEAD = 16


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


@kernel(writes="intervals")
def locate(bits: Array, floating: int, cuts: Array, intervals: Array) -> None:
    """For each score, how many of the ascending `cuts` lie below its key.

    Many binary searches go down together, so that none waits for memory or takes a branch.
    """
    intervals[:] = 0
    for start in range(0, len(bits), _AT_ONCE):
        length = len(cuts)
        while length:
            step = max(length // 2, 1)
            for i in range(np.uint64(start), np.uint64(min(start + _AT_ONCE, len(bits)))):
                cut = cuts[np.uint64(intervals[i] + step - 1)]
                intervals[i] += step * (cut < ~signed_magnitude(bits[i], floating))
            length -= step


@kernel(writes="pieces sums extremes")
def fill_pieces(
    bits: Array,
    floating: int,
    positive: Array,
    weights: Array,
    lows: Array,
    highs: Array,
    widths: Array,
    firsts: Array,
    pieces: Array,
    sums: Array,
    extremes: Array,
) -> None:
    """Count the keys that lie in the ranges from `lows` to `highs`, each cut into even pieces.

    `pieces` comes from `locate` with `highs` as the cuts, and is overwritten.
    """
    for i in range(len(bits)):
        key, own = ~signed_magnitude(bits[i], floating), min(pieces[i], len(highs) - 1)
        piece = firsts[own] + np.int64(np.uint64(key - lows[own]) // widths[own])
        pieces[i] = piece if lows[own] <= key <= highs[own] else -1
    for i in range(len(bits)):
        ahead = 2 * pieces[min(i + _LOOK_AHEAD, len(bits) - 1)]
        prefetch(sums, ahead)
        prefetch(extremes, ahead)
        key, piece = ~signed_magnitude(bits[i], floating), pieces[i]
        if piece >= 0:
            sums[piece, 1 - positive[i]] += weights[i] if len(weights) else 1.0
            extremes[piece, 0] = min(extremes[piece, 0], key)
            extremes[piece, 1] = max(extremes[piece, 1], key)
