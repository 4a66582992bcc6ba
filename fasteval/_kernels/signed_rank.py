"""Loops behind the signed-rank test: its null distribution, tied ranks and Walsh averages."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel


@kernel(writes="mass")
def add_weights(mass: Array, weights: Array, total: int, floor: float) -> None:
    """Add each weight, with probability 1/2, to a random sum whose weights so far make `total`.

    `mass[s]` is proportional to the probability of the sum s. The distribution is symmetric, so
    only sums up to half the total are kept. No positive mass ends below `floor`, which avoids
    slow subnormal numbers and keeps a possible sum apart from an impossible one.
    """
    top = min(len(mass) - 1, total // 2)
    for weight in weights:
        new_top = min(len(mass) - 1, (total + weight) // 2)
        for position in range(top + 1, min(new_top, total) + 1):
            mass[position] = mass[total - position]
        total, top = total + weight, new_top
        # From the top down, in blocks that do not overlap their source and so vectorize.
        stop = top + 1
        while stop > weight:
            start = max(weight, stop - weight)
            _add_block(mass, start, start - weight, stop - start)
            stop = start
    shrink = 0.5 ** len(weights)
    least = floor / shrink
    for position in range(top + 1):
        mass[position] = max(mass[position], least) * shrink if mass[position] > 0 else 0.0


@helper
def _add_block(mass: Array, target: int, source: int, length: int) -> None:
    # Unsigned indexes spare the test for negative ones.
    for offset in range(np.uint64(length)):
        mass[np.uint64(target) + offset] += mass[np.uint64(source) + offset]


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
