"""One pass down a ranking for each sheet of 64 resamples.

Every sweep starts with the same six arguments: the entries' `flags` (see `steps`), their `units`
and `weights`, the counts `narrow` and `wide`, and where each segment `starts`. With None for the
counts, each entry counts once and there is a single lane: the point estimate is the same code.
A run is one segment under one sheet. Results go to `out`, of shape (runs, values, lanes).
"""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import (
    LANES,
    any_lane,
    convert,
    filled,
    load,
    prefetch,
    reinterpret,
    saturating_add,
    store,
    where,
)
from fasteval._kernels.steps import CLOSES, OPENS_TIE, POSITIVE, TIED

_TINY = 1e-300  # keeps 0 / 0 out of lanes that have drawn nothing yet
_SHARING_A_DIVISION = 16  # a product of this many counts still fits in a double
_LOOK_AHEAD = 24
_MOST_IN_16_BITS = 128
_TALLIED_AT_ONCE = 128
_EIGHT, _FULL_BYTE = 8, 255  # So many counts are added as bytes, unless their sum fills one.


@helper
def weigh(i: int, units: Array, weights: Array, narrow: Any, wide: Any, sheet: int) -> Any:
    """Entry i's weight in each lane. Unit u is row u of `narrow`, or row ~u of `wide`."""
    count = filled(1.0, narrow)
    if narrow is not None:
        top = sheet * narrow.shape[1]
        unit = _unit(i, units, narrow, top)
        if unit >= 0:
            count = convert(load(narrow, (top + unit) * LANES, count), np.float64)
        else:
            count = load(wide, (sheet * wide.shape[1] + ~unit) * LANES, count)
    if len(weights):
        count = count * weights[np.uint64(i)]
    return count


@helper
def weigh_negatives(
    i: int,
    end: int,
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    sheet: int,
) -> tuple[Any, int]:
    """The weight of the negative entry i and of those that follow, and the entry after them.

    Counts add up several times faster as 16-bit integers, so unweighted ones are taken together.
    """
    if narrow is not None and not len(weights) and i + 1 < end and not flags[i + 1] & POSITIVE:
        total, top, after = filled(np.int16(0), narrow), sheet * narrow.shape[1], i
        stop = min(end, i + _MOST_IN_16_BITS)
        while after + _EIGHT <= stop and _are_plain_negatives(after, flags, units, narrow):
            counts = filled(np.uint8(0), narrow)
            for entry in range(_EIGHT):
                unit = np.int64(units[np.uint64(after + entry)]) if len(units) else after + entry
                counts = saturating_add(counts, load(narrow, (top + unit) * LANES, counts))
            widened = convert(counts, np.int16)
            if any_lane(widened >= _FULL_BYTE):
                break
            total += widened
            for entry in range(_EIGHT if after + _LOOK_AHEAD + _EIGHT <= len(units) else 0):
                prefetch(narrow, (top + units[np.uint64(after + _LOOK_AHEAD + entry)]) * LANES)
            after += _EIGHT
        while after < stop:
            unit = _unit(after, units, narrow, top)
            if unit < 0 or (after > i and flags[after] & (POSITIVE | OPENS_TIE)):
                break
            total += convert(load(narrow, (top + unit) * LANES, total), np.int16)
            after += 1
        if after > i:
            return convert(total, np.float64), after
    return weigh(i, units, weights, narrow, wide, sheet), i + 1


@helper
def _are_plain_negatives(i: int, flags: Array, units: Array, narrow: Array) -> bool:
    """Whether the eight entries from i are negatives of narrow units, none of which opens a tie."""
    eight = reinterpret(filled(np.uint8(0), narrow), np.uint64)
    if any_lane(load(flags, i, eight) & (POSITIVE | OPENS_TIE) > 0):
        return False
    return not (len(units) > 0 and any_lane(load(units, i, eight) < 0))


@helper
def _unit(i: int, units: Array, narrow: Array, top: int) -> Any:
    if not len(units):
        return i
    prefetch(narrow, (top + units[np.uint64(min(i + _LOOK_AHEAD, len(units) - 1))]) * LANES)
    return np.int64(units[np.uint64(i)])


@helper
def place_of(run: int, starts: Array) -> tuple[int, int, int]:
    """A run's sheet, and where its segment's entries begin and end."""
    sheet, segment = divmod(run, len(starts) - 1)
    return sheet, starts[segment], starts[segment + 1]


@helper
def offset(array: Array, run: int, value: int) -> int:
    return (run * array.shape[1] + value) * array.shape[2]


@kernel(writes="out")
def discordance(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, starts: Array, out: Array
) -> None:
    """Positives, negatives, and the pairs ranked the wrong way round, where a tie counts half."""
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        tp = fp = fp_before = wrong = filled(0.0, narrow)
        i = begin
        while i < end:
            flag = flags[i]
            if narrow is None and not flag & (TIED | OPENS_TIE):
                weight, i = weigh(i, units, weights, narrow, wide, sheet), i + 1
                gain = weight * (flag & POSITIVE)  # one lane is too little work to pay for a branch
                tp += gain
                fp += weight - gain
                wrong += gain * fp
            elif flag & POSITIVE:
                weight, i = weigh(i, units, weights, narrow, wide, sheet), i + 1
                tp += weight
                if flag & TIED:
                    wrong += weight * (fp_before + fp) * 0.5
                else:
                    wrong += weight * fp
            else:
                weight, i = weigh_negatives(i, end, flags, units, weights, narrow, wide, sheet)
                if flag & OPENS_TIE:
                    fp_before = fp
                fp += weight
        store(out, offset(out, run, 0), tp)
        store(out, offset(out, run, 1), fp)
        store(out, offset(out, run, 2), wrong)


@kernel(writes="out")
def precision_sum(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, starts: Array, out: Array
) -> None:
    """Positives, negatives, and the sum over positives of the precision at their own step."""
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        if narrow is not None and not len(weights):
            _precision_sum_of_counts(flags, units, weights, narrow, wide, starts, run, out)
            continue
        tp = fp = credited = total = filled(0.0, narrow)
        for i in range(begin, end):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            if narrow is None:  # One lane is too little work to pay for a branch.
                gain = weight * (flags[i] & POSITIVE)
                tp, fp = tp + gain, fp + (weight - gain)
            elif flags[i] & POSITIVE:
                tp += weight
            else:
                fp += weight
                continue
            if flags[i] & CLOSES:
                total += (tp - credited) * (tp / (tp + fp + _TINY))
                credited = tp
        store(out, offset(out, run, 0), tp)
        store(out, offset(out, run, 1), fp)
        store(out, offset(out, run, 2), total)


@helper
def _precision_sum_of_counts(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    starts: Array,
    run: int,
    out: Array,
) -> None:
    """`precision_sum` without weights. To save divisions, terms of 1 - precision share one."""
    sheet, i, end = place_of(run, starts)
    tp = fp = gain = lack = filled(0.0, narrow)
    denominator, n_terms, at = filled(1.0, narrow), 0, offset(out, run, 2)
    while i < end:
        flag = flags[i]
        if not flag & POSITIVE:
            count, i = weigh_negatives(i, end, flags, units, weights, narrow, wide, sheet)
            fp += count
            continue
        count, i = weigh(i, units, weights, narrow, wide, sheet), i + 1
        gain += count
        if flag & CLOSES:
            tp += gain
            called = where(tp + fp > 1.0, tp + fp, 1.0)
            lack, denominator = lack * called + gain * fp * denominator, denominator * called
            gain, n_terms = filled(0.0, narrow), n_terms + 1
            if n_terms == _SHARING_A_DIVISION:
                store(out, at, load(out, at, lack) + lack / denominator)
                lack, denominator, n_terms = gain, filled(1.0, narrow), 0
    store(out, at, tp - (load(out, at, lack) + lack / denominator))
    store(out, offset(out, run, 0), tp)
    store(out, offset(out, run, 1), fp)


@kernel(writes="out")
def partial_area(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    starts: Array,
    limits: Array,
    out: Array,
) -> None:
    """The area under tp as a function of fp, from 0 to each lane's limit."""
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        tp = fp = tp_before = fp_before = area = filled(0.0, narrow)
        limit = load(limits, offset(limits, run, 0), tp)
        for i in range(begin, end):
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
        store(out, offset(out, run, 0), area)


@kernel(writes="out")
def positives_within(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    starts: Array,
    limits: Array,
    out: Array,
) -> None:
    """The tp at which tp + fp reaches each lane's limit. The last step counts in proportion."""
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        tp = gain = size = zero = filled(0.0, narrow)
        room = load(limits, offset(limits, run, 0), tp)
        for i in range(begin, end):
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
        store(out, offset(out, run, 0), tp + gain)


@kernel(writes="out")
def curve_at(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    starts: Array,
    totals: Array,
    rates: Array,
    out: Array,
) -> None:
    """The tp at which the curve passes each ascending false positive rate. A tie is a diagonal."""
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        tp = fp = tp_before = fp_before = filled(0.0, narrow)
        negatives = load(totals, offset(totals, run, 1), tp)
        for point in range(len(rates)):
            store(out, offset(out, run, point), load(totals, offset(totals, run, 0), tp))
        first = 0  # every lane has passed the rates before this one
        for i in range(begin, end):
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
                    at, part = offset(out, run, point), (limit - fp_before) / (fp - fp_before)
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
        for begin in range(0, len(cells), _TALLIED_AT_ONCE):
            end, differences = min(begin + _TALLIED_AT_ONCE, len(cells)), 0
            for i in range(begin, end):
                differences |= cells[np.uint64(i)] ^ cells[begin]
            if differences:
                for i in range(begin, end):
                    weight = weigh(i, units, weights, narrow, wide, sheet)
                    at = offset(out, sheet, cells[np.uint64(i)])
                    store(out, at, load(out, at, weight) + weight)
                continue
            at, total = offset(out, sheet, cells[begin]), filled(0.0, narrow)
            for i in range(begin, end):  # One cell's sum stays in registers.
                total += weigh(i, units, weights, narrow, wide, sheet)
            store(out, at, load(out, at, total) + total)
