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

# What `best_point` maximizes.
SENSITIVITY, SPECIFICITY, PRECISION, SEPARATION, YOUDEN, CLOSENESS = range(6)

_TINY = 1e-300  # keeps 0 / 0 out of lanes that have drawn nothing yet
_NOISE = 1e-14  # a later point must win by more than rounding error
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
                at = offset(out, sheet, point)
                height = tp_before + (tp - tp_before) * ((limit - fp_before) / (fp - fp_before))
                store(
                    out, at, where((fp > limit) & (fp_before <= limit), height, load(out, at, tp))
                )
                first += not any_lane(fp <= limit)
            tp_before, fp_before = tp, fp
            if first == len(rates):
                break


@helper
def _objective(goal: int, tp: Any, fp: Any, positives: Any, negatives: Any) -> Any:
    if goal == SENSITIVITY:
        return tp / positives
    if goal == SPECIFICITY:
        return (negatives - fp) / negatives
    if goal == PRECISION:
        return tp / (tp + fp)
    if goal == CLOSENESS:
        missed, false = (positives - tp) / positives, fp / negatives
        return (missed * missed + false * false) * -1.0
    gap = (tp * negatives - fp * positives) / (positives * negatives)
    return where(gap < 0.0, gap * -1.0, gap) if goal == SEPARATION else gap


@kernel(writes="out")
def best_point(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    goal: int,
    bounds: Array,
    out: Array,
) -> None:
    """The highest objective at any threshold, and how many entries lie above the first such one.

    `bounds` holds the positives, the negatives, the least tp and the most fp allowed.
    """
    for sheet in range(len(out)):
        tp = fp = place = filled(0.0, narrow)
        positives = load(bounds, offset(bounds, sheet, 0), tp)
        negatives = load(bounds, offset(bounds, sheet, 1), tp)
        least_tp = load(bounds, offset(bounds, sheet, 2), tp)
        most_fp = load(bounds, offset(bounds, sheet, 3), tp)
        best = filled(-np.inf, tp)
        for i in range(-1, len(flags)):  # -1 is the threshold that predicts nothing
            if i >= 0:
                weight = weigh(i, units, weights, narrow, wide, sheet)
                if flags[i] & POSITIVE:
                    tp += weight
                else:
                    fp += weight
                # Negatives alone cannot improve any other objective.
                if not flags[i] & CLOSES or not (flags[i] & POSITIVE or goal == SEPARATION):
                    continue
            allowed = (tp >= least_tp) & (fp <= most_fp)
            if any_lane(allowed):
                value = _objective(goal, tp, fp, positives, negatives)
                better = allowed & (value + value * _noise(goal) > best)
                best, place = where(better, value, best), where(better, i + 1.0, place)
            elif not any_lane(fp <= most_fp):
                break
        store(out, offset(out, sheet, 0), best)
        store(out, offset(out, sheet, 1), place)


@helper
def _noise(goal: int) -> float:
    return _NOISE if goal == CLOSENESS else -_NOISE


@kernel(writes="out")
def out_of_bag(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    sizes: Array,
    places: Array,
    out: Array,
) -> None:
    """The weight never drawn: tn, fp, fn and tp, where `places` entries are predicted positive.

    Of m observations that share c draws, m (1 - 1/m)^c are expected to get none.
    """
    for sheet in range(len(out)):
        tn = fp = fn = tp = filled(0.0, narrow)
        place = load(places, offset(places, sheet, 0), tp)
        for i in range(len(flags)):
            count = weigh(i, units, weights[:0], narrow, wide, sheet)
            if sizes[i] == 1:
                left = where(count > 0.0, 0.0, filled(1.0, count))
            else:
                left = _power(1 - 1 / sizes[i], count) * sizes[i]
            if len(weights):
                left = left * weights[i]
            called = where(place > float(i), left, 0.0)
            if flags[i] & POSITIVE:
                fn, tp = fn + (left - called), tp + called
            else:
                tn, fp = tn + (left - called), fp + called
        store(out, offset(out, sheet, 0), tn)
        store(out, offset(out, sheet, 1), fp)
        store(out, offset(out, sheet, 2), fn)
        store(out, offset(out, sheet, 3), tp)


@helper
def _power(base: float, exponents: Any) -> Any:
    """By repeated squaring, since lanes have no `pow`. The exponents are whole."""
    bit, result = 1.0, filled(1.0, exponents)
    while any_lane(exponents >= 2 * bit):
        bit *= 2
    while bit >= 1:
        is_set = exponents >= bit
        result = where(is_set, result * result * base, result * result)
        exponents = where(is_set, exponents - bit, exponents)
        bit /= 2
    return result


@kernel(writes="out")
def tally(cells: Array, units: Array, weights: Array, narrow: Any, wide: Any, out: Array) -> None:
    """Add each entry's weight to its cell of `out`."""
    for sheet in range(len(out)):
        for i in range(len(cells)):
            weight = weigh(i, units, weights, narrow, wide, sheet)
            at = offset(out, sheet, cells[i])
            store(out, at, load(out, at, weight) + weight)
