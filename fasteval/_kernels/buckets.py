"""Deal rows into buckets by a hash, and add them up there."""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import kernel
from fasteval._kernels.random import GAMMA, mix


@kernel(writes="buckets")
def deal(keys: Array, first: int, seed: Any, strata: Array, width: int, buckets: Array) -> None:
    """Hash each key to one of its stratum's `width` buckets. Empty `keys` count up from `first`."""
    for i in range(len(buckets)):
        key = np.uint64(keys[i]) if len(keys) else np.uint64(first + i)
        bits = mix(seed + key * GAMMA) >> np.uint64(32)
        bucket = np.int32((bits * np.uint64(width)) >> np.uint64(32))
        buckets[i] = bucket + (np.int32(strata[i]) * width if len(strata) else 0)


@kernel(writes="lowest")
def lowest_hashes(keys: Array, buckets: Array, lowest: Array) -> None:
    """Keep the lowest hash in each bucket, from which the number of distinct keys is estimated."""
    for i in range(len(keys)):
        bucket = np.uint64(buckets[i])
        lowest[bucket] = min(lowest[bucket], mix(~np.uint64(keys[i]) * GAMMA))


@kernel(writes="table left_over")
def add_to_table(
    cells: Array, columns: Array, buckets: Array, values: Array, table: Array, left_over: Array
) -> int:
    """Add each value to its bucket in its cell's column of `table`.

    Entries whose column is -1 are listed in `left_over`, and their number is returned. Those with
    a lower column are skipped. Empty `cells` are all 0, and empty `values` all 1.
    """
    count = 0
    for i in range(len(buckets)):
        column = columns[np.uint64(cells[i]) if len(cells) else np.uint64(0)]
        if column >= 0:
            table[np.uint64(column), np.uint64(buckets[i])] += values[i] if len(values) else 1.0
        elif column == -1:
            left_over[count] = i
            count += 1
    return count


@kernel(writes="sums")
def add_looked_up(places: Array, table: Array, buckets: Array, weights: Array, sums: Array) -> None:
    """Add `table[place]`, times the weight, to each entry's bucket."""
    for i in range(len(places)):
        value = table[np.uint64(places[i])]
        sums[np.uint64(buckets[i])] += value * weights[i] if len(weights) else value
