"""The best threshold in each resample. Arguments are as in `sweep`.

A first pass keeps only running totals, block by block. They show which blocks could hold the best
point, and the second pass reads no others.
"""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import any_lane, filled, load, store, where
from fasteval._kernels.steps import CLOSES, POSITIVE
from fasteval._kernels.sweep import offset, place_of, weigh

# What `best_point` maximizes.
SENSITIVITY, SPECIFICITY, PRECISION, SEPARATION, YOUDEN, CLOSENESS = range(6)

BLOCK = 63  # odd, so that steps of two entries end some blocks

_NOISE = 1e-14  # a later point must win by more than rounding error
_SLACK = 1e-9


@kernel(writes="out")
def running_totals(
    flags: Array, units: Array, weights: Array, narrow: Any, wide: Any, starts: Array, out: Array
) -> None:
    """Write the cumulative tp and fp, alternately: at the start, after each block, and last."""
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        tp = fp = filled(0.0, narrow)
        for start in range(0, end - begin, BLOCK):
            for i in range(begin + start, min(begin + start + BLOCK, end)):
                weight = weigh(i, units, weights, narrow, wide, sheet)
                if narrow is None:  # one lane is too little work to pay for a branch
                    tp += weight * (flags[i] & POSITIVE)
                    fp += weight * (~flags[i] & POSITIVE)
                elif flags[i] & POSITIVE:
                    tp += weight
                else:
                    fp += weight
            store(out, offset(out, run, 2 * (start // BLOCK) + 2), tp)
            store(out, offset(out, run, 2 * (start // BLOCK) + 3), fp)
        store(out, offset(out, run, out.shape[1] - 2), tp)
        store(out, offset(out, run, out.shape[1] - 1), fp)


@helper
def _objective(goal: int, tp: Any, fp: Any, totals: Any) -> Any:
    """The goal's value at (tp, fp), or -inf where that point breaks the limits."""
    positives, negatives, least_tp, most_fp, fp_cost, tp_worth = totals
    if goal == SENSITIVITY:
        value = where(tp * tp_worth >= fp * fp_cost, tp / positives, -np.inf)
    elif goal == SPECIFICITY:
        value = (negatives - fp) / negatives
    elif goal == PRECISION:
        value = tp / (tp + fp)
    elif goal == CLOSENESS:
        missed, false = (positives - tp) / positives, fp / negatives
        value = (missed * missed + false * false) * -1.0
    else:
        value = (tp * negatives - fp * positives) / (positives * negatives)
        if goal == SEPARATION:
            value = where(value < 0.0, value * -1.0, value)
    return where((tp >= least_tp) & (fp <= most_fp), value, -np.inf)


@kernel(writes="out")
def best_point(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    starts: Array,
    goal: int,
    running: Array,
    bounds: Array,
    out: Array,
) -> None:
    """The highest objective at any threshold, and how many entries lie above the first such one.

    `bounds` holds the positives, the negatives, the least tp and the most fp allowed, and then two
    numbers whose ratio is the least tp / fp for a sensitivity.
    """
    noise = _NOISE if goal == CLOSENESS else -_NOISE
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        place = zero = filled(0.0, narrow)
        totals = (
            load(bounds, offset(bounds, run, 0), zero),
            load(bounds, offset(bounds, run, 1), zero),
            load(bounds, offset(bounds, run, 2), zero),
            load(bounds, offset(bounds, run, 3), zero),
            bounds[run, 4, 0],
            bounds[run, 5, 0],
        )
        best = _objective(goal, zero, zero, totals)  # the threshold that predicts nothing
        sure = best = where(best > -np.inf, best, -np.inf)
        for start in range(0, end - begin, BLOCK):
            if flags[min(begin + start + BLOCK, end) - 1] & CLOSES:
                tp, fp = _before(running, run, start + BLOCK, zero)
                value = _objective(goal, tp, fp, totals)
                sure = where(value > sure, value, sure)
        for start in range(0, end - begin, BLOCK):
            tp, fp = _before(running, run, start, zero)
            tp_after, fp_after = _before(running, run, start + BLOCK, zero)
            is_hopeful = any_lane(_objective(goal, tp_after, fp, totals) + _SLACK > sure)
            if goal == SEPARATION:
                is_hopeful |= any_lane(_objective(goal, tp, fp_after, totals) + _SLACK > sure)
            for i in range(begin + start, min(begin + start + BLOCK, end) if is_hopeful else 0):
                weight = weigh(i, units, weights, narrow, wide, sheet)
                if flags[i] & POSITIVE:
                    tp += weight
                else:
                    fp += weight
                # Negatives alone cannot improve any other objective.
                if flags[i] & CLOSES and (flags[i] & POSITIVE or goal == SEPARATION):
                    value = _objective(goal, tp, fp, totals)
                    better = value * (1 + noise) > best
                    best, place = where(better, value, best), where(better, i - begin + 1.0, place)
        store(out, offset(out, run, 0), best)
        store(out, offset(out, run, 1), place)


@helper
def _before(running: Array, run: int, start: int, like: Any) -> tuple[Any, Any]:
    at = offset(running, run, 2 * (start // BLOCK))
    return load(running, at, like), load(running, at + running.shape[2], like)


@kernel(writes="out")
def out_of_bag(
    flags: Array,
    units: Array,
    weights: Array,
    narrow: Any,
    wide: Any,
    starts: Array,
    sizes: Array,
    places: Array,
    out: Array,
) -> None:
    """Sum each class's weight that was never drawn, in all and among the first `places` entries.

    Of m observations that share c draws, m (1 - 1/m)^c are expected to get none.
    """
    for run in range(len(out)):
        sheet, begin, end = place_of(run, starts)
        positives = negatives = filled(0.0, narrow)
        first, last = np.inf, 0.0
        for place in places[run, 0]:
            first, last = (place if place < first else first), (place if place > last else last)
        for i in range(begin, end):
            count = weigh(i, units, weights[:0], narrow, wide, sheet)
            if sizes[i] == 1:
                left = where(count > 0.0, 0.0, filled(1.0, count))
            else:
                left = _power(1 - 1 / sizes[i], count) * sizes[i]
            if len(weights):
                left = left * weights[i]
            if flags[i] & POSITIVE:
                positives += left
            else:
                negatives += left
            if first <= i - begin + 1 <= last:
                is_called = load(places, offset(places, run, 0), left) > float(i - begin)
                tp, fp = offset(out, run, 2), offset(out, run, 3)
                store(out, tp, where(is_called, positives, load(out, tp, left)))
                store(out, fp, where(is_called, negatives, load(out, fp, left)))
        store(out, offset(out, run, 0), positives)
        store(out, offset(out, run, 1), negatives)


@helper
def _power(base: float, exponents: Any) -> Any:
    """`base` to whole exponents, by repeated squaring, since lanes have no `pow`."""
    bit, result = 1.0, filled(1.0, exponents)
    while any_lane(exponents >= 2 * bit):
        bit *= 2
    while bit >= 1:
        is_set = exponents >= bit
        result = where(is_set, result * result * base, result * result)
        exponents = where(is_set, exponents - bit, exponents)
        bit /= 2
    return result
