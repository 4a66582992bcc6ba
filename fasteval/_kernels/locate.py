"""Find the bin of each score, through a table that guides the search.

The range of the keys is cut into even slots. Each slot is cut again, into about twice as many
parts as it has bins, so most parts hold one edge at most, however the scores crowd.
"""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import prefetch
from fasteval._kernels.sort import signed_magnitude

_STAGE, _CACHED_BINS = 256, 1 << 15
_LOOK_AHEAD = 48


@kernel(writes="slots guide")
def build_guide(highs: Array, shift: int, slots: Array, guide: Array) -> None:
    """Record each slot's first part and shift in `slots`, and each part's first bin in `guide`."""
    one, low, part, first = np.uint64(1), highs[0], 0, 0
    for slot in range(len(slots)):
        stop = first
        while stop < len(highs) and np.uint64(highs[stop] - low) >> np.uint64(shift) <= slot:
            stop += 1
        bits = 0
        while 1 << bits < 2 * (stop - first) and bits < shift:
            bits += 1
        slots[slot, 0], slots[slot, 1] = part, shift - bits
        start = np.uint64(slot) << np.uint64(shift)
        for step in range(1 << bits):
            edge = start + np.uint64(step) * (one << np.uint64(shift - bits))
            while first < stop and np.uint64(highs[first] - low) < edge:
                first += 1
            guide[part] = min(first, len(highs) - 1)
            part += 1
        first = stop
    guide[part] = len(highs) - 1


@helper
def _part_of(key: Any, highs: Array, shift: int, slots: Array) -> Any:
    offset = np.uint64(key - highs[0])
    slot = offset >> np.uint64(shift)
    inside = offset - (slot << np.uint64(shift))
    return np.uint64(slots[slot, 0]) + (inside >> np.uint64(slots[slot, 1]))


@helper
def _bin_of(key: Any, part: Any, highs: Array, guide: Array) -> Any:
    one = np.uint64(1)
    found, last = np.uint64(guide[part]), np.uint64(guide[part + one])
    while last - found > np.uint64(2):
        middle = (found + last) >> one
        if highs[middle] < key:
            found = middle + one
        else:
            last = middle
    found += np.uint64(highs[found] < key)
    return found + np.uint64(highs[found] < key)


@kernel(writes="places")
def locate(
    bits: Array,
    floating: int,
    highs: Array,
    shift: int,
    slots: Array,
    guide: Array,
    positive: Array,
    places: Array,
) -> None:
    """Find each score's bin: the first whose highest key is at least its own, or else the last.

    Unless `positive` is empty, the place is twice the bin, and one more for a positive.
    """
    lowest, highest = highs[0], highs[len(highs) - 1]
    # Each look-up depends on the one before, so rows go in batches, and each prefetches the next.
    for start in range(0, len(bits), _STAGE):
        own, out = bits[start : start + _STAGE], places[start : start + _STAGE]
        for i in range(len(own)):
            key = min(max(~signed_magnitude(own[i], floating), lowest), highest)
            out[i] = _part_of(key, highs, shift, slots)
            prefetch(guide, np.int64(out[i]))
        if len(highs) > _CACHED_BINS:
            for i in range(len(own)):
                prefetch(highs, np.int64(guide[np.uint64(out[i])]))
        for i in range(len(own)):
            key = min(max(~signed_magnitude(own[i], floating), lowest), highest)
            out[i] = _bin_of(key, np.uint64(out[i]), highs, guide)
    for i in range(len(positive)):
        places[i] = 2 * places[i] + positive[i]


@kernel(writes="places keys")
def find_pieces(
    bits: Array, floating: int, positive: Array, ranges: Array, places: Array, keys: Array
) -> None:
    """Find each score's key, and its piece among some ranges of keys that are cut evenly.

    A row of `ranges` holds the lowest key, the span of the keys, the pieces for each key as a
    float, and the first piece. `places` holds each score's range on entry. Afterwards it holds
    twice the piece and one more for a negative, or -1 outside the range.
    """
    rates = ranges.view(np.float64)
    for i in range(len(bits)):
        prefetch(ranges, 4 * places[min(i + _LOOK_AHEAD, len(bits) - 1)])
        own, keys[i] = np.uint64(places[i]), ~signed_magnitude(bits[i], floating)
        offset = np.uint64(keys[i] - ranges[own, 0])
        piece = ranges[own, 3] + np.int64(np.float64(offset) * rates[own, 2])
        places[i] = 2 * piece + 1 - positive[i] if offset <= np.uint64(ranges[own, 1]) else -1


@kernel(writes="table")
def fill_pieces(places: Array, keys: Array, weights: Array, table: Array) -> None:
    """Add rows to their pieces: (weight of positives, of negatives, lowest key, highest key)."""
    sums = table.view(np.float64)
    for i in range(len(places)):
        prefetch(table, 4 * (places[min(i + _LOOK_AHEAD, len(places) - 1)] >> 1))
        if places[i] >= 0:
            piece = places[i] >> 1
            sums[piece, places[i] & 1] += weights[i] if len(weights) else 1
            table[piece, 2] = min(table[piece, 2], keys[i])
            table[piece, 3] = max(table[piece, 3], keys[i])


@kernel(writes="table")
def add_pieces(other: Array, table: Array) -> None:
    sums, others = table.view(np.float64), other.view(np.float64)
    for piece in range(len(table)):
        sums[piece, 0] += others[piece, 0]
        sums[piece, 1] += others[piece, 1]
        table[piece, 2] = min(table[piece, 2], other[piece, 2])
        table[piece, 3] = max(table[piece, 3], other[piece, 3])


@kernel(writes="new_extremes new_weights")
def replace_by_pieces(
    extremes: Array,
    weights: Array,
    ranges: Array,
    table: Array,
    new_extremes: Array,
    new_weights: Array,
) -> int:
    """Copy the bins, with the occupied pieces of each range in place of its bin.

    Returns their number, or -1 if some bin's pieces do not add up to it.
    """
    sums, own, count = table.view(np.float64), 0, 0
    for i in range(len(extremes)):
        if own == len(ranges) or ranges[own, 0] != extremes[i, 0]:
            for side in range(2):
                new_extremes[count, side] = extremes[i, side]
                new_weights[count, side] = weights[i, side]
            count += 1
            continue
        gain = loss = 0.0
        for piece in range(
            ranges[own, 3], ranges[own + 1, 3] if own + 1 < len(ranges) else len(table)
        ):
            for side in range(2):
                new_extremes[count, side] = table[piece, 2 + side]
                new_weights[count, side] = sums[piece, side]
            gain, loss = gain + sums[piece, 0], loss + sums[piece, 1]
            count += sums[piece, 0] + sums[piece, 1] > 0
        if abs(gain - weights[i, 0]) > 1e-6 * gain or abs(loss - weights[i, 1]) > 1e-6 * loss:
            return -1
        own += 1
    return count
