"""Count and add up rows by their codes, buckets and groups, and the replicates of statistics."""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.draw import GAMMA, mix
from fasteval._kernels.jit import kernel
from fasteval._kernels.lanes import LANES, filled, load, prefetch, summed, where
from fasteval._kernels.sort import signed_magnitude

_BYTE_SUM_LIMIT = 1 << 15  # this many ones fit in a 16-bit sum

_LOOK_AHEAD = 16


@kernel()
def count_binary(truth: Array, predicted: Array) -> tuple[int, int, int, int]:
    """The sums of the two columns of bytes and of their product, and the OR of all the bytes."""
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


@kernel(writes="codes")
def narrow_codes(labels: Array, codes: Array) -> int:
    """Copy labels to bytes. Returns k if they are all of 0 to k - 1, up to 32, and otherwise 0."""
    seen, is_other = 0, False
    for i in range(len(labels)):
        code: Any = np.int64(labels[i]) & 31 if abs(labels[i]) < 32 else 0
        codes[i] = code
        seen |= 1 << code
        is_other |= code != labels[i]
    count = 0
    while seen & 1:
        count, seen = count + 1, seen >> 1
    return 0 if seen or is_other else count


@kernel(writes="sums")
def add_by_code(starts: Array, codes: Array, weights: Array, sums: Array) -> None:
    """`np.bincount` in each segment, without its copy of a narrow column. Empty `weights` are 1."""
    for segment in range(len(sums)):
        begin, end = np.uint64(starts[segment]), np.uint64(starts[segment + 1])
        if sums.shape[1] != 2:
            for i in range(begin, end):
                sums[segment, np.uint64(codes[i])] += weights[i] if len(weights) else 1
            continue
        first, second = sums[segment, 0], sums[segment, 1]  # In memory, each addition would wait.
        for i in range(begin, end):
            weight = weights[i] if len(weights) else 1.0
            share = weight * codes[i]
            first, second = first + (weight - share), second + share
        sums[segment, 0], sums[segment, 1] = first, second


@kernel(writes="cursors rows")
def sort_by_code(codes: Array, width: int, cursors: Array, rows: Array) -> None:
    """A stable counting sort of rows that have `width` codes each. `cursors` start each code."""
    for row in range(len(codes) // width):
        for cell in range(np.uint64(row * width), np.uint64((row + 1) * width)):
            code = np.uint64(codes[cell])
            place = cursors[code]
            rows[np.uint64(place)], cursors[code] = row, place + 1
            prefetch(rows, place + _LOOK_AHEAD)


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


@kernel(writes="counts means deviations")
def describe(rows: Array, counts: Array, means: Array, deviations: Array) -> None:
    """Each row's count, mean and standard deviation, leaving out NaN. No row may be empty."""
    for row in range(len(rows)):
        own, first = rows[row], 0
        while first < len(own) - 1 and own[first] != own[first]:
            first += 1
        n = total = squares = filled(0.0, own)
        for i in range(0, len(own) - LANES + 1, LANES):
            values = load(own, i, n)
            is_defined = values >= values
            gaps = where(is_defined, values - own[first], 0.0)
            n, total, squares = where(is_defined, n + 1.0, n), total + gaps, squares + gaps * gaps
        count, shift, square = summed(n), summed(total), summed(squares)
        for i in range(len(own) // LANES * LANES, len(own)):
            if own[i] == own[i]:
                gap = own[i] - own[first]
                count, shift, square = count + 1, shift + gap, square + gap * gap
        counts[row], means[row] = count, own[first] + shift / count
        excess = square - shift * (shift / count)
        deviations[row] = np.sqrt((0.0 if excess < 0 else excess) / (count - 1))
