"""Confusion matrices along a ranking, one resample at a time, for criteria that Python computes.

The entries and the counts are as in `sweep`, and `totals` come from `optimum.running_totals`. A
position is a number of entries. Matrices are the columns of an array with rows tn, fp, fn and tp.
Sums always run in the same order, so an empty cell comes out exactly 0.

A *span* of the curve is a row of seven numbers: its first and last points, the tp and fp at the
first and then at the last, and its resample.
"""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import LANES
from fasteval._kernels.optimum import BLOCK
from fasteval._kernels.steps import CLOSES, POSITIVE

_SHORT_SPAN = 12  # Listing the points of so few entries is cheaper than halving them.


@helper
def _sheet_and_lane(resample: Any, narrow: Any) -> tuple[Any, Any]:
    if narrow is None:
        return 0, 0
    return resample // LANES, resample % LANES


@helper
def _gains(i: Any, entries: Any, narrow: Any, wide: Any, sheet: int, lane: int) -> tuple[Any, Any]:
    """What entry i adds to the tp and to the fp."""
    flags, units, weights = entries
    weight = weights[i] if len(weights) else 1.0
    if narrow is not None:
        unit = units[i] if len(units) else np.int64(i)
        weight *= narrow[sheet, unit, lane] if unit >= 0 else wide[sheet, ~unit, lane]
    return weight * (flags[i] & POSITIVE), weight * (~flags[i] & POSITIVE)


@helper
def _advanced(
    known: Any, position: int, entries: Any, narrow: Any, wide: Any, totals: Array, resample: int
) -> tuple[Any, Any]:
    """The tp and fp at a position, from an earlier (position, tp, fp) or from its block's start."""
    sheet, lane = _sheet_and_lane(resample, narrow)
    start, tp, fp = known
    block = np.int64(np.uint64(position) // np.uint64(BLOCK))
    if start < block * BLOCK:
        start = block * BLOCK
        tp, fp = totals[sheet, 2 * block, lane], totals[sheet, 2 * block + 1, lane]
    for i in range(np.uint64(start), np.uint64(position)):
        gain, loss = _gains(i, entries, narrow, wide, sheet, lane)
        tp, fp = tp + gain, fp + loss
    return tp, fp


@helper
def _class_totals(totals: Array, resample: int, narrow: Any) -> tuple[Any, Any]:
    sheet, lane = _sheet_and_lane(resample, narrow)
    return totals[sheet, -2, lane], totals[sheet, -1, lane]


@helper
def _write(matrices: Array, column: Any, tp: float, fp: float, sides: Any) -> None:
    matrices[0, column], matrices[1, column] = max(sides[1] - fp, 0), fp
    matrices[2, column], matrices[3, column] = max(sides[0] - tp, 0), tp


@kernel(writes="matrices")
def observed_at(
    flags: Array, weights: Array, totals: Array, positions: Array, matrices: Array
) -> None:
    """The observed matrices at ascending positions."""
    entries, known = (flags, flags[:0], weights), (0, 0.0, 0.0)
    for index in range(len(positions)):
        tp, fp = _advanced(known, positions[index], entries, None, None, totals, 0)
        _write(matrices, index, tp, fp, _class_totals(totals, 0, None))
        known = positions[index], tp, fp


@kernel(writes="matrices positions owners")
def every_point(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    totals: Array,
    first: int,
    stop: int,
    matrices: Array,
    positions: Array,
    owners: Array,
) -> int:
    """List the points that end steps in some blocks, which are numbered through the resamples.

    Returns the number of points. The outputs need a place for each entry of those blocks.
    """
    entries, count = (flags, units, weights), np.uint64(0)
    for index in range(first, stop):
        resample, block = divmod(index, totals.shape[1] // 2 - 1)
        sheet, lane = _sheet_and_lane(resample, narrow)
        sides = _class_totals(totals, resample, narrow)
        tp, fp = totals[sheet, 2 * block, lane], totals[sheet, 2 * block + 1, lane]
        for i in range(np.uint64(block * BLOCK), np.uint64(min((block + 1) * BLOCK, len(flags)))):
            gain, loss = _gains(i, entries, narrow, wide, sheet, lane)
            tp, fp = tp + gain, fp + loss
            _write(matrices, count, tp, fp, sides)
            positions[count], owners[count] = np.int64(i) + 1, resample
            count += np.uint64((flags[i] & CLOSES) != 0)
    return np.int64(count)  # type: ignore[return-value]


@kernel(writes="best places")
def keep_best(
    merits: Array, positions: Array, owners: Array, noise: float, best: Array, places: Array
) -> None:
    """Keep each resample's highest merit and its first position. A position of -1 is no point."""
    floor, previous = 0.0, -1
    for i in range(len(merits)):
        owner, merit = owners[i], merits[i]
        if owner != previous:
            floor, previous = _less(best[owner], noise), owner
        if (merit >= floor) & (positions[i] >= 0):
            if best[owner] < _less(merit, noise) or not places[owner] < positions[i]:
                places[owner] = positions[i]
            best[owner] = max(best[owner], merit)
            floor = _less(best[owner], noise)


@helper
def _less(merit: float, share: float) -> float:
    return merit * (1 - share if merit > 0 else 1 + share)


@kernel(writes="halves matrices positions owners")
def halve(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    totals: Array,
    ends: Array,
    stack: Array,
    halves: Array,
    matrices: Array,
    positions: Array,
    owners: Array,
) -> tuple[int, int]:
    """Take spans off the stack, and list each one's middle point and halves, while there is room.

    A half's matrix is its best corner, which has its first fp and its last tp, and its position is
    -1. A short span lists all its inner points instead. `ends` are the points' positions. Returns
    how many spans are left, and how many matrices were listed.
    """
    entries, count, n_left = (flags, units, weights), np.uint64(0), len(stack)
    while n_left and np.int64(count) + _SHORT_SPAN <= len(positions):
        n_left -= 1
        low, high = np.int64(stack[n_left, 0]), np.int64(stack[n_left, 1])
        top, bottom = (stack[n_left, 2], stack[n_left, 3]), (stack[n_left, 4], stack[n_left, 5])
        owner = int(stack[n_left, 6])
        sides, (tp, fp) = _class_totals(totals, owner, narrow), top
        if ends[high] - ends[low] <= _SHORT_SPAN:
            sheet, lane = _sheet_and_lane(owner, narrow)
            is_new = False  # A step whose rows were not drawn repeats the point before it.
            for i in range(np.uint64(ends[low]), np.uint64(ends[high] - 1)):
                gain, loss = _gains(i, entries, narrow, wide, sheet, lane)
                tp, fp = tp + gain, fp + loss
                _write(matrices, count, tp, fp, sides)
                positions[count], owners[count] = np.int64(i) + 1, owner
                is_new, closes = is_new | (gain + loss != 0), (flags[i] & CLOSES) != 0
                count, is_new = count + np.uint64(is_new & closes), is_new & (not closes)
        elif high - low > 1:
            middle = (low + high) >> 1
            known = ends[low], tp, fp
            centre = _advanced(known, ends[middle], entries, narrow, wide, totals, owner)
            _write(matrices, count, centre[0], centre[1], sides)
            positions[count], owners[count] = ends[middle], owner
            count += np.uint64(1)
            for first, last, above, below in (
                (low, middle, top, centre),
                (middle, high, centre, bottom),
            ):
                halves[count, 0], halves[count, 1] = first, last
                halves[count, 2], halves[count, 3] = above
                halves[count, 4], halves[count, 5] = below
                _write(matrices, count, below[0], above[1], sides)
                positions[count], owners[count] = -1, owner
                count += np.uint64(last - first > 1)
    return n_left, np.int64(count)  # type: ignore[return-value]


@kernel(writes="stack")
def push_hopeful(
    bounds: Array, positions: Array, owners: Array, halves: Array, floors: Array, stack: Array
) -> int:
    """Copy the halves whose bounds reach their resamples' floors, and return their number."""
    count = 0
    for i in range(len(bounds)):
        if (positions[i] < 0) & (not bounds[i] < floors[np.uint64(owners[i])]):
            for field in range(6):
                stack[count, field] = halves[i, field]
            stack[count, 6] = owners[i]
            count += 1
    return count
