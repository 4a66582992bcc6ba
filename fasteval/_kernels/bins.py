"""Count rows in a histogram, and merge it with another or with sorted rows in one pass."""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.steps import CLOSES, OPENS_TIE, POSITIVE, TIED

_HIGHEST = 2**63 - 1
_HALF, _ONE = 0x3FE << 52, 0x3FF << 52  # the bits of 0.5 and of 1.0
_NEAR_ONE = 52 << 52  # The distances from 1 of the doubles from a half up span 52 powers of two.


@helper
def _stretched(key: Any) -> Any:
    """Map a double's key to a scale whose leading bits are as fine near 1 as they are near 0.

    A confident model's probabilities crowd at both ends. The key loses its last two bits to make
    room for the finer scale.
    """
    size = abs(~key)
    place = size >> 2
    if size >= _ONE:
        place += _NEAR_ONE >> 2
    elif size > _HALF:
        log_distance = np.float64(_ONE - size).view(np.int64) - _ONE
        place = (_HALF + _NEAR_ONE - log_distance) >> 2
    return ~place if key < 0 else place


@kernel(writes="keys")
def stretch(keys: Array) -> None:
    for i in range(len(keys)):
        keys[i] = _stretched(keys[i])


@helper
def _prefix_at(extremes: Array, i: Any, shift: int, is_stretched: bool) -> Any:
    """The leading bits of bin i. Past the last bin, it is a value that no prefix exceeds."""
    if i == np.uint64(len(extremes)):
        return _HIGHEST
    return (_stretched(extremes[i, 0]) if is_stretched else extremes[i, 0]) >> shift


@kernel(writes="merged_extremes merged_weights")
def merge_bins(
    extremes: Array,
    weights: Array,
    other_extremes: Array,
    other_weights: Array,
    flags: Array,
    shift: int,
    is_stretched: bool,
    merged_extremes: Array,
    merged_weights: Array,
) -> int:
    """Merge two histograms. Returns the number of bins, or -1 if they do not fit in the output.

    Keys that differ only in their last `shift` bits share a bin. If `flags` is not empty, the other
    histogram is sorted rows, each with one key and one weight (empty weights are all 1). With
    `is_stretched`, the first unit of `shift` stands for stretching the keys, so a shift of 0 still
    keeps all distinct scores apart.
    """
    is_stretched = is_stretched and shift > 0
    shift -= is_stretched
    one, n, n_other = np.uint64(1), np.uint64(len(extremes)), np.uint64(len(other_extremes))
    i = j = count = np.uint64(0)
    own = _prefix_at(extremes, i, shift, is_stretched)
    other = _prefix_at(other_extremes, j, shift, is_stretched)
    while i < n or j < n_other:
        if count == np.uint64(len(merged_weights)):
            return -1
        prefix, low, high, gain, loss = min(own, other), _HIGHEST, ~_HIGHEST, 0.0, 0.0
        while own == prefix and i < n:
            low, high = min(low, extremes[i, 0]), extremes[i, 1]
            gain, loss = gain + weights[i, 0], loss + weights[i, 1]
            i += one
            own = _prefix_at(extremes, i, shift, is_stretched)
        while other == prefix and j < n_other:
            low = min(low, other_extremes[j, 0])
            if len(flags):
                weight = other_weights[j, 0] if len(other_weights) else 1.0
                share = weight * (flags[j] & POSITIVE)
                high, gain, loss = (
                    max(high, other_extremes[j, 0]),
                    gain + share,
                    loss + (weight - share),
                )
            else:
                high = max(high, other_extremes[j, 1])
                gain, loss = gain + other_weights[j, 0], loss + other_weights[j, 1]
            j += one
            other = _prefix_at(other_extremes, j, shift, is_stretched)
        merged_extremes[count, 0], merged_extremes[count, 1] = low, high
        merged_weights[count, 0], merged_weights[count, 1] = gain, loss
        count += one
    return np.int64(count)  # type: ignore[return-value]


@kernel(writes="flags entry_weights lows highs")
def list_entries(
    extremes: Array, weights: Array, flags: Array, entry_weights: Array, lows: Array, highs: Array
) -> None:
    """Make each bin a step of a ranking, with an entry for each class that it holds.

    An empty class is written too and then overwritten, so the outputs need one spare place.
    """
    count = np.uint64(0)
    for i in range(len(weights)):
        has_positives, has_negatives = weights[i, 0] != 0, weights[i, 1] != 0
        flags[count] = OPENS_TIE if has_positives else CLOSES
        entry_weights[count], lows[count], highs[count] = (
            weights[i, 1],
            extremes[i, 0],
            extremes[i, 1],
        )
        count += np.uint64(has_negatives)
        flags[count] = POSITIVE + CLOSES + TIED * has_negatives
        entry_weights[count], lows[count], highs[count] = (
            weights[i, 0],
            extremes[i, 0],
            extremes[i, 1],
        )
        count += np.uint64(has_positives)


@kernel(writes="counts")
def count_gaps(keys: Array, counts: Array) -> None:
    """Count the pairs of neighbouring keys by the highest bit in which they differ."""
    for i in range(1, len(keys)):
        gap = np.uint64(keys[i] ^ keys[i - 1])
        # A double's exponent is its bit length. Clearing each bit below a set one stops a carry.
        exponent: Any = np.float64(gap & ~(gap >> np.uint64(1))).view(np.int64) >> 52
        counts[max(exponent - 1022, 0)] += 1
