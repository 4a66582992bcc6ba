"""One pass down a ranking for each sheet of 64 resamples.

Every kernel starts with the same five arguments: the entries' `flags` (see `steps`), their
`units` and `weights`, and the counts `narrow` and `wide`. With None for the counts, each entry
counts once and there is a single lane: the point estimate is the same code. Results go to `out`,
of shape (sheets, values, lanes).
"""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import LANES, any_lane, convert, filled, load, prefetch, store, where
from fasteval._kernels.steps import CLOSES, OPENS_TIE, POSITIVE, TIED

_TINY = 1e-300  # keeps 0 / 0 out of lanes that have drawn nothing yet
_SHARING_A_DIVISION = 16  # a product of this many counts still fits in a double
_LOOK_AHEAD = 24


@helper
def weigh(i: int, units: Array, weights: Array, narrow: Any, wide: Any, sheet: int) -> Any:
    """Entry i's weight in each lane. Unit u is row u of `narrow`, or row ~u of `wide`."""
    count = filled(1.0, narrow)
    if narrow is not None:
        unit, top = i, sheet * narrow.shape[1]
        if len(units):
            unit = units[np.uint64(i)]
            prefetch(narrow, (top + units[np.uint64(min(i + _LOOK_AHEAD, len(units) - 1))]) * LANES)
        if unit >= 0:
            count = convert(load(narrow, (top + unit) * LANES, count), np.float64)
        else:
            count = load(wide, (sheet * wide.shape[1] + ~unit) * LANES, count)
    if len(weights):
        count = count * weights[np.uint64(i)]
    return count


@helper
def offset(array: Array, sheet: int, value: int) -> int:
    return (sheet * array.shape[1] + value) * array.shape[2]


@kernel(writes="out")
def discordance(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, out: Array
) -> None:
    """Positives, negatives, and the pairs ranked the wrong way round, where a tie counts half."""
    for sheet in range(len(out)):
        tp = fp = fp_before = wrong = filled(0.0, narrow)
        for i in range(len(flags)):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            flag = flags[i]
            if narrow is None and not flag & (TIED | OPENS_TIE):
                gain = weight * (flag & POSITIVE)  # one lane is too little work to pay for a branch
                tp += gain
                fp += weight - gain
                wrong += gain * fp
            elif flag & POSITIVE:
                tp += weight
                if flag & TIED:
                    wrong += weight * (fp_before + fp) * 0.5
                else:
                    wrong += weight * fp
            else:
                if flag & OPENS_TIE:
                    fp_before = fp
                fp += weight
        store(out, offset(out, sheet, 0), tp)
        store(out, offset(out, sheet, 1), fp)
        store(out, offset(out, sheet, 2), wrong)


@kernel(writes="out")
def precision_sum(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, out: Array
) -> None:
    """Positives, negatives, and the sum over positives of the precision at their own step."""
    for sheet in range(len(out)):
        if narrow is not None and not len(weights):
            _precision_sum_of_counts(flags, units, weights, narrow, wide, sheet, out)
            continue
        tp = fp = credited = total = filled(0.0, narrow)
        for i in range(len(flags)):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            if not flags[i] & POSITIVE:
                fp += weight
                continue
            tp += weight
            if flags[i] & CLOSES:
                total += (tp - credited) * (tp / (tp + fp + _TINY))
                credited = tp
        store(out, offset(out, sheet, 0), tp)
        store(out, offset(out, sheet, 1), fp)
        store(out, offset(out, sheet, 2), total)


@helper
def _precision_sum_of_counts(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, sheet: int, out: Array
) -> None:
    """`precision_sum` without weights. To save divisions, terms of 1 - precision share one."""
    seen = fp = gain = lack = filled(0.0, narrow)
    denominator, n_terms, at = filled(1.0, narrow), 0, offset(out, sheet, 2)
    for i in range(len(flags)):
        count = weigh(i, units, weights, narrow, wide, sheet)
        seen += count
        if not flags[i] & POSITIVE:
            fp += count
            continue
        gain += count
        if flags[i] & CLOSES:
            called = where(seen > 1.0, seen, 1.0)
            lack, denominator = lack * called + gain * fp * denominator, denominator * called
            gain, n_terms = filled(0.0, narrow), n_terms + 1
            if n_terms == _SHARING_A_DIVISION:
                store(out, at, load(out, at, lack) + lack / denominator)
                lack, denominator, n_terms = gain, filled(1.0, narrow), 0
    store(out, at, seen - fp - (load(out, at, lack) + lack / denominator))
    store(out, offset(out, sheet, 0), seen - fp)
    store(out, offset(out, sheet, 1), fp)


@kernel(writes="out")
def partial_area(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, limits: Array, out: Array
) -> None:
    """The area under tp as a function of fp, from 0 to each lane's limit."""
    for sheet in range(len(out)):
        tp = fp = tp_before = fp_before = area = filled(0.0, narrow)
        limit = load(limits, offset(limits, sheet, 0), tp)
        for i in range(len(flags)):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            if flags[i] & POSITIVE:
                tp += weight
            else:
                fp += weight
            if flags[i] & CLOSES:
                if flags[i] & (POSITIVE | TIED) != POSITIVE:
                    width = where(fp < limit, fp, limit) - fp_before
                    width = where(width > 0.0, width, 0.0)
                    rise = (tp - tp_before) * (width / (fp - fp_before + _TINY))
                    area += width * (tp_before + rise * 0.5)
                    if not any_lane(fp < limit):
                        break
                tp_before, fp_before = tp, fp
        store(out, offset(out, sheet, 0), area)


@kernel(writes="out")
def positives_within(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, limits: Array, out: Array
) -> None:
    """The tp at which tp + fp reaches each lane's limit. The last step counts in proportion."""
    for sheet in range(len(out)):
        tp = gain = size = zero = filled(0.0, narrow)
        room = load(limits, offset(limits, sheet, 0), tp)
        for i in range(len(flags)):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            size += weight
            if flags[i] & POSITIVE:
                gain += weight
            if flags[i] & CLOSES:
                if any_lane(size >= room):
                    gain = where(size > room, gain * (room / size), gain)
                    size = where(size > room, room, size)
                    if not any_lane(size < room):
                        break
                tp, room, gain, size = tp + gain, room - size, zero, zero
        store(out, offset(out, sheet, 0), tp + gain)


@kernel(writes="out")
def curve_at(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    totals: Array,
    rates: Array,
    out: Array,
) -> None:
    """The tp at which the curve passes each ascending false positive rate. A tie is a diagonal."""
    for sheet in range(len(out)):
        tp = fp = tp_before = fp_before = filled(0.0, narrow)
        negatives = load(totals, offset(totals, sheet, 1), tp)
        for point in range(len(rates)):
            store(out, offset(out, sheet, point), load(totals, offset(totals, sheet, 0), tp))
        first = 0  # every lane has passed the rates before this one
        for i in range(len(flags)):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            if flags[i] & POSITIVE:
                tp += weight
            else:
                fp += weight
            if not flags[i] & CLOSES:
                continue
            for point in range(first, len(rates)):
                limit = negatives * rates[point]
                if not any_lane(fp > limit):
                    break
                crosses = (fp > limit) & (fp_before <= limit)
                if any_lane(crosses):
                    at, part = offset(out, sheet, point), (limit - fp_before) / (fp - fp_before)
                    height = tp_before + (tp - tp_before) * part
                    store(out, at, where(crosses, height, load(out, at, tp)))
                first += not any_lane(fp <= limit)
            tp_before, fp_before = tp, fp
            if first == len(rates):
                break


@kernel(writes="out")
def tally(cells: Array, units: Array, weights: Array, narrow: Any, wide: Any, out: Array) -> None:
    """Add each entry's weight to its cell of `out`."""
    for sheet in range(len(out)):
        for i in range(len(cells)):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            at = offset(out, sheet, cells[i])
            store(out, at, load(out, at, weight) + weight)
