"""Merge a histogram with another, or with sorted rows, in one pass."""

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import kernel
from fasteval._kernels.steps import POSITIVE


@kernel(writes="merged_extremes merged_weights")
def merge_bins(
    extremes: Array,
    weights: Array,
    other_extremes: Array,
    other_weights: Array,
    flags: Array,
    shift: int,
    merged_extremes: Array,
    merged_weights: Array,
) -> int:
    """Keys that differ only in `shift` last bits share a bin. Returns -1 if the bins do not fit.

    With `flags`, the others are rows: each has one key, and one weight unless all of those are 1.
    """
    i, j, last, prefix = 0, 0, -1, 0
    while i < len(extremes) or j < len(other_extremes):
        if j == len(other_extremes) or (
            i < len(extremes) and extremes[i, 0] <= other_extremes[j, 0]
        ):
            low, high, gain, loss = extremes[i, 0], extremes[i, 1], weights[i, 0], weights[i, 1]
            i += 1
        elif len(flags):
            weight = other_weights[j, 0] if len(other_weights) else 1.0
            low = high = other_extremes[j, 0]
            gain = weight * (flags[j] & POSITIVE)
            loss = weight - gain
            j += 1
        else:
            low, high = other_extremes[j, 0], other_extremes[j, 1]
            gain, loss = other_weights[j, 0], other_weights[j, 1]
            j += 1
        if last < 0 or low >> shift != prefix:
            last, prefix = last + 1, low >> shift
            if last == len(merged_weights):
                return -1
            merged_extremes[last, 0], merged_extremes[last, 1] = low, high
            merged_weights[last, 0], merged_weights[last, 1] = gain, loss
        else:
            merged_extremes[last, 1] = max(merged_extremes[last, 1], high)
            merged_weights[last, 0] += gain
            merged_weights[last, 1] += loss
    return last + 1
