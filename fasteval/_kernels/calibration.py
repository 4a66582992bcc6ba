"""Summaries of probabilities, and the logistic fits and the smoother that read them."""

import math

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel

_MOST_STEPS = 300
_LAST_STEP = 1e-6  # Newton's method squares the error, so this leaves about 1e-12.
_LONGEST_SHIFT = 50.0


@kernel(writes="table")
def sketch(
    logits: Array, positive: Array, weights: Array, centre: float, scale: float, table: Array
) -> None:
    """Accumulate, by cell and class, the weight and the logits' weighted sum, minimum and maximum.

    Cells are narrowest at `centre`. The first and the last hold the infinite logits alone.
    """
    n_finite = len(table) - 2
    for i in range(len(logits)):
        x, weight = logits[i], weights[i] if len(weights) else 1.0
        if math.isinf(x):
            cell = 0 if x < 0 else n_finite + 1
        else:
            place = (x - centre) / (scale + abs(x - centre))
            cell = 1 + min(int((place + 1) * (n_finite / 2)), n_finite - 1)
        if weight > 0:
            at, side = np.uint64(cell), np.uint64(positive[i])
            table[at, side, 0] += weight
            table[at, side, 1] += weight * x
            table[at, side, 2] = min(table[at, side, 2], x)
            table[at, side, 3] = max(table[at, side, 3], x)


@kernel(writes="cells shares")
def share_out(values: Array, positive: Array, nodes: Array, cells: Array, shares: Array) -> None:
    """Split each value between the nodes on its two sides, so that its mean is kept.

    Cell 2j is node j's negatives, and 2j + 1 its positives. The two infinities follow the nodes.
    """
    n = len(nodes)
    for i in range(len(values)):
        x, low, length = values[i], 0, n - 1
        while length > 1:
            half = length >> 1
            low += half * (nodes[np.uint64(low + half)] <= x)
            length -= half
        high, share = low, 0.0
        if math.isinf(x):
            low = high = n + (x > 0)
        elif n > 1:
            high = low + 1
            share = min(max((x - nodes[low]) / (nodes[high] - nodes[low]), 0.0), 1.0)
        cells[i, 0], cells[i, 1] = 2 * low + positive[i], 2 * high + positive[i]
        shares[i, 0], shares[i, 1] = 1 - share, share


@helper
def _likelihood(
    x: Array, weights: Array, lane: int, a: float, b: float
) -> tuple[float, float, float, float, float, float]:
    """The log likelihood at (a, b), its gradient, and the information matrix's three entries."""
    total = by_a = by_b = aa = ab = bb = 0.0
    for i in range(len(x)):
        negatives, positives = weights[lane, i, 0], weights[lane, i, 1]
        if negatives == 0 and positives == 0:
            continue
        logit = a + b * x[i]
        odds = math.exp(-abs(logit))
        likely = 1 / (1 + odds)
        unlikely = odds * likely
        right, wrong = (positives, negatives) if logit > 0 else (negatives, positives)
        total -= (right + wrong) * math.log1p(odds) + wrong * abs(logit)
        residual = (right * unlikely - wrong * likely) * (1 if logit > 0 else -1)
        information = (right + wrong) * likely * unlikely
        by_a, by_b = by_a + residual, by_b + residual * x[i]
        aa, ab, bb = aa + information, ab + information * x[i], bb + information * x[i] ** 2
    return total, by_a, by_b, aa, ab, bb


@kernel(writes="fits")
def fit_logistic(x: Array, weights: Array, surplus: Array, fits: Array) -> None:
    """Fit logistic regressions by Newton's method, from each (intercept, slope) in `fits`.

    The results replace the starts, with NaN where a fit fails. `weights` has the shape (fits,
    points, 2). If `surplus` is not empty, only the intercept is fitted, so that the probabilities
    add up to that much more than the positives.
    """
    for lane in range(len(fits)):
        a, b, step_a, step_b, best = fits[lane, 0], fits[lane, 1], 0.0, 0.0, -math.inf
        fits[lane, 0] = fits[lane, 1] = math.nan
        for _ in range(0 if math.isnan(a + b) else _MOST_STEPS):
            total, by_a, by_b, aa, ab, bb = _likelihood(x, weights, lane, a + step_a, b + step_b)
            if len(surplus):
                total += surplus[lane] * (a + step_a)
                shift = (by_a + surplus[lane]) / max(aa, 1e-300)
                next_a, next_b = min(max(shift, -_LONGEST_SHIFT), _LONGEST_SHIFT), 0.0
            else:
                next_b = (by_b - by_a * ab / aa) / (bb - ab * ab / aa)
                next_a = (by_a - ab * next_b) / aa
            if not (total >= best - 1e-11 * abs(best) and math.isfinite(next_a + next_b)):
                step_a, step_b = step_a / 2, step_b / 2
                continue
            a, b, step_a, step_b, best = a + step_a, b + step_b, next_a, next_b, total
            if abs(step_a) + abs(step_b) < _LAST_STEP * (1 + abs(b)):
                fits[lane, 0], fits[lane, 1] = a + step_a, b + step_b
                break


@kernel(writes="sums")
def tricube_sums(points: Array, weights: Array, at: Array, reaches: Array, sums: Array) -> None:
    """For each window, the tricube-weighted sums of 1, d, d², y and y d; d is distance / reach."""
    for j in range(len(at)):
        total = first = second = outcome = product = 0.0
        for i in range(len(points)):
            if abs(points[i] - at[j]) < reaches[j]:
                d = (points[i] - at[j]) / reaches[j]
                near = (1 - abs(d) ** 3) ** 3
                weight, positives = near * (weights[i, 0] + weights[i, 1]), near * weights[i, 1]
                total, first, second = total + weight, first + weight * d, second + weight * d * d
                outcome, product = outcome + positives, product + positives * d
        sums[0, j], sums[1, j], sums[2, j] = total, first, second
        sums[3, j], sums[4, j] = outcome, product
