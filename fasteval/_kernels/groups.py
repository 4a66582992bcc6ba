"""The rows of each group, brought together and ranked among themselves."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import kernel
from fasteval._kernels.lanes import prefetch
from fasteval._kernels.random import mix
from fasteval._kernels.sort import signed_magnitude

_LOOK_AHEAD = 16


@kernel(writes="table distinct codes")
def number_keys(
    keys: Array, table: Array, distinct: Array, count: int, codes: Array
) -> tuple[int, int]:
    """Code keys in order of first appearance, until `distinct`, which holds `count`, is full.

    `table` is a hash table of (key, code + 1), whose length is a power of 2.
    Returns how many of the keys were coded, and the new count.
    """
    mask, last = np.uint64(len(table) - 1), len(keys) - 1
    for i in range(len(keys)):
        prefetch(table, 2 * np.int64(mix(np.uint64(keys[min(i + _LOOK_AHEAD, last)])) & mask))
        slot = mix(np.uint64(keys[i])) & mask
        while table[slot, 1] and table[slot, 0] != keys[i]:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot, 1]:
            if count == len(distinct):
                return i, count
            distinct[count] = table[slot, 0] = keys[i]
            table[slot, 1] = count = count + 1
        codes[i] = table[slot, 1] - 1
    return len(keys), count


@kernel(writes="cursors entries")
def deal_to_groups(
    groups: Array, bits: Array, floating: int, positive: Array, cursors: Array, entries: Array
) -> None:
    """Sort the rows by group, with a counting sort. Each entry is (key, 2 * row + class).

    `cursors` hold the starts of the groups on entry, and their stops on return.
    """
    last = len(groups) - 1
    for i in range(len(groups)):
        prefetch(cursors, groups[min(i + 2 * _LOOK_AHEAD, last)])
        prefetch(entries, 2 * cursors[groups[min(i + _LOOK_AHEAD, last)]])
        place = np.uint64(cursors[groups[i]])
        cursors[groups[i]] += 1
        entries[place, 0] = ~signed_magnitude(bits[i], floating)
        entries[place, 1] = 2 * i + positive[i]


@kernel(writes="out")
def rank_within(stops: Array, keys: Array, marks: Array, weights: Array, out: Array) -> None:
    """Compute each group's AUC (NaN without both classes) and weight. Its keys must ascend.

    `marks` are twice the row plus the class. Empty `weights`, which are by row, are all 1.
    """
    start = 0
    for group in range(len(stops)):
        stop = stops[group]
        tp = fp = gain = loss = right = 0.0
        for i in range(start, stop):
            weight = weights[marks[i] >> 1] if len(weights) else 1.0
            gain += weight * (marks[i] & 1)
            loss += weight * (~marks[i] & 1)
            if i + 1 == stop or keys[i + 1] != keys[i]:
                right += loss * (tp + gain / 2)
                tp, fp, gain, loss = tp + gain, fp + loss, 0.0, 0.0
        out[0, group], out[1, group] = right / tp / fp, tp + fp
        start = stop
