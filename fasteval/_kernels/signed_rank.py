"""Loops behind the signed-rank tests: the null distribution, tied ranks and Walsh averages."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import LANES, filled, load, store


@kernel(writes="mass")
def add_weights(mass: Array, weights: Array, starts: Array, total: int, floor: float) -> None:
    """Add each weight, with probability 1/2, to a random sum whose weights so far make `total`.

    `mass[s]` is proportional to the probability of the sum s. The distribution is symmetric, so
    only sums up to half the total are kept. No positive mass ends below `floor`, which avoids
    slow subnormal numbers and keeps a possible sum apart from an impossible one. Each weight
    updates the sums from its entry in `starts` upwards, which leaves any lower ones too small.
    """
    top = min(len(mass) - 1, total // 2)
    for index in range(0, len(weights), 2):
        first = weights[index]
        second = weights[index + 1] if index + 1 < len(weights) else 0
        new_top = min(len(mass) - 1, (total + first + second) // 2)
        for position in range(top + 1, min(new_top, total) + 1):
            mass[position] = mass[total - position]
        total, top = total + first + second, new_top
        if second:
            _add_two_weights(mass, first, second, min(starts[index], starts[index + 1]), top + 1)
        else:
            _add_weight(mass, first, starts[index], top + 1)
    shrink = 0.5 ** len(weights)
    least = floor / shrink
    for position in range(top + 1):
        mass[position] = max(mass[position], least) * shrink if mass[position] > 0 else 0.0


@helper
def _add_weight(mass: Array, weight: int, start: int, stop: int) -> None:
    """Update a range of sums. Going downwards, each is read before it is overwritten."""
    lanes, start = filled(0.0, mass), max(start, weight)
    while stop - LANES >= start:
        stop -= LANES
        store(mass, stop, load(mass, stop, lanes) + load(mass, stop - weight, lanes))
    for position in range(stop - 1, start - 1, -1):
        mass[position] += mass[position - weight]


@helper
def _add_two_weights(mass: Array, first: int, second: int, start: int, stop: int) -> None:
    """Do `_add_weight` for two weights in one pass, since memory traffic is the main cost."""
    lanes, both = filled(0.0, mass), first + second
    # A vector that straddles two cache lines is slow to store, so start at the edge of a line.
    while stop > both and (np.int64(mass.ctypes.data) + 8 * stop) % 64:
        stop -= 1
        mass[stop] = (mass[stop] + mass[stop - first]) + (mass[stop - second] + mass[stop - both])
    while stop - LANES >= max(start, both):
        stop -= LANES
        without = load(mass, stop, lanes) + load(mass, stop - first, lanes)
        with_second = load(mass, stop - second, lanes) + load(mass, stop - both, lanes)
        store(mass, stop, without + with_second)
    _add_weight(mass, first, start, stop)
    _add_weight(mass, second, start, stop)


@kernel()
def joint_tail(first: Array, first_unit: int, second: Array, second_unit: int, t: int) -> float:
    """The sum of `first[i] * second[j]` wherever `i * first_unit + j * second_unit` <= `t`."""
    total = recent = reached = 0.0
    j = 0
    for i in range(min(len(first) - 1, t // first_unit), -1, -1):
        while j < len(second) and i * first_unit + j * second_unit <= t:
            reached += second[j]
            j += 1
        recent += first[i] * reached
        if i % 256 == 0:  # Adding up in blocks keeps the rounding error small.
            total, recent = total + recent, 0.0
    return total


@kernel(writes="running shares")
def walsh_shares(weights: Array, order: Array, cuts: Array, running: Array, shares: Array) -> None:
    """For each draw of weights, weigh the Walsh averages below, within and above a range.

    The average of two differences weighs the product of their weights. `weights` has the shape
    (blocks, differences, LANES), `shares` (3, blocks, LANES), and the scratch space `running`
    (differences + 1, LANES). `order` sorts the differences. Row i of `cuts` counts those whose
    average with the i-th is below the range, at most its lower edge, below its upper edge, and
    at most that edge. An average on an edge therefore counts half on each side.
    """
    n_blocks, n = len(weights), len(order)
    for block in range(n_blocks):
        below = above = total = filled(0.0, weights)
        store(running, 0, total)
        for i in range(n):
            total += load(weights, (block * n + order[i]) * LANES, total)
            store(running, (i + 1) * LANES, total)
        for i in range(n):
            own = load(weights, (block * n + order[i]) * LANES, total)
            low = load(running, cuts[i, 0] * LANES, own) + load(running, cuts[i, 1] * LANES, own)
            high = load(running, cuts[i, 2] * LANES, own) + load(running, cuts[i, 3] * LANES, own)
            below += own * (low * 0.5)
            above += own * (total - high * 0.5)
        store(shares, block * LANES, below)
        store(shares, (n_blocks + block) * LANES, total * total - below - above)
        store(shares, (2 * n_blocks + block) * LANES, above)


@kernel(writes="doubled")
def rank_sorted(values: Array, noise: Array, doubled: Array) -> None:
    """Twice the mid-ranks within each sorted row, where a value is known to within its noise.

    A tie grows only while one number lies within the noise of all its members, so a run of
    close values does not chain into one tie. Equal values always stay together.
    """
    width = values.shape[1]
    for row in range(len(values)):
        first = start = 0
        room = 0.0  # how far above the latest value the tie's common number may lie
        while start < width:
            stop, slack = start + 1, noise[row, start]
            while stop < width and values[row, stop] == values[row, start]:
                slack = min(slack, noise[row, stop])
                stop += 1
            gap = np.float64(values[row, start] - values[row, start - 1]) if start else np.inf
            if gap <= room + slack and start:
                room = min(room - gap, slack)
            else:
                for member in range(first, start):
                    doubled[row, member] = first + start + 1
                first, room = start, slack
            start = stop
        for member in range(first, width):
            doubled[row, member] = first + width + 1


@kernel(writes="cursor sample")
def scan_sums(
    values: Array,
    start: int,
    stop: int,
    low: float,
    high: float,
    step: int,
    cursor: Array,
    sample: Array,
) -> None:
    """Scan the sums `values[i] + values[j]` of sorted values, for i in [start, stop) and j >= i.

    Counts the sums at most `low` and those below `high`, and copies every `step`-th sum between
    the two into `sample` until it is full. `cursor` carries a scan from one call to the next: the
    column where each bound was last crossed, the two counts, and the number of sums copied.
    """
    left, right, at_most_low, below_high, taken = cursor
    for row in range(start, stop):
        if row >= left and row >= right:
            break
        value = values[row]
        while left > row and value + values[left - 1] > low:
            left -= 1
        while right > row and value + values[right - 1] >= high:
            right -= 1
        first, end = max(left, row), max(right, row)
        column = first + taken * step - (below_high - at_most_low)
        while column < end and taken < len(sample):
            sample[taken] = value + values[column]
            taken, column = taken + 1, column + step
        at_most_low += first - row
        below_high += end - row
    cursor[0], cursor[1], cursor[2] = left, right, at_most_low
    cursor[3], cursor[4] = below_high, taken
