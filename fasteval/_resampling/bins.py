"""Bins whose resampling costs the same for any number of rows, where they provably do no harm.

For an area, the standard errors of the exact and of the binned statistic are both computed, from
their influence functions. For an optimum, every bin that could hold it in a resample stays exact.
"""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from fasteval._counts.label_metrics import ratio
from fasteval._counts.metrics import MetricSpec
from fasteval._counts.readers import OBSERVED, Ranking
from fasteval._counts.score_metrics import Optimum, Sweep
from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels import influence, steps, sweep
from fasteval._kernels.threads import in_threads
from fasteval._resampling.cells import Cells, Edges, edges_at, graded_marks, runs

LEAST_ROWS = 1_000_000
TOLERANCE = 0.001  # how far bins may move a standard error

_RESOLUTIONS = (128, 512, 2048)
_CHEAP_CELLS = 20_000  # no more than this many are resampled exactly at about the cost of bins
_REACH = 7.0  # standard deviations within which a resampled count is taken to stay


def are_worthwhile(rows: Ranking, totals: Array) -> bool:
    if len(rows.flags) <= LEAST_ROWS or 2 * totals[0] <= _CHEAP_CELLS or not totals[1]:
        return False
    parts = (rows.flags[part] & steps.CLOSES for part in stretches(len(rows.flags)))
    return sum(map(np.count_nonzero, parts)) > _CHEAP_CELLS


def checked_bins(
    rows: Ranking,
    totals: Array,
    specs: Sequence[MetricSpec],
    joinable: int,
    cut: int | None,
    stratify: bool,
    n_threads: int,
) -> Cells | None:
    """The coarsest bins that pass the check, or None. `cut` is a position that no cell crosses."""
    areas = [spec for spec in specs if spec.needs == "scores" and not spec.optimum]
    optima = [spec.optimum for spec in specs if spec.optimum]
    exact = list(
        in_threads(lambda spec: standard_error(rows, totals, spec, stratify), areas, n_threads)
    )
    for resolution in _RESOLUTIONS:
        marks = (graded_marks(total, resolution) for total in totals)
        edges = edges_at(rows, *marks)
        keep_exact = np.zeros(len(edges.positions) - 1, bool)
        for optimum in optima:
            keep_exact |= could_hold(optimum, edges, _REACH)
        if cut is not None:
            keep_exact |= (edges.positions[:-1] < cut) & (cut < edges.positions[1:])
        cells = _mixed_cells(rows, edges, keep_exact, joinable, cut, n_threads)
        binned = [standard_error(cells.observed, totals, spec, stratify) for spec in areas]
        if all(abs(b - e) <= TOLERANCE * e for b, e in zip(binned, exact, strict=True)):
            return cells
    return None


def standard_error(ranking: Ranking, totals: Array, spec: MetricSpec, stratify: bool) -> float:
    """Of an area, by the delta method, where the ranking's weights are frequencies."""
    positives, negatives = totals.tolist()
    entries = (ranking.flags, ranking.weights.astype(float, copy=False), positives, negatives)
    if spec.definition.tells_positives_apart:
        sums = np.reshape(influence.precision_influence(*entries), (2, 2))
        variance = (sums[:, 1] - sums[:, 0] ** 2 / totals).sum()
        if not stratify:  # the classes' mean influences are opposite, and their sizes vary
            variance += sums[1, 0] ** 2 * (1 / positives + 1 / negatives)
        return math.sqrt(max(variance, 0)) / positives
    (max_fpr,) = spec.parameters or (1.0,)
    reach = Optimum(sweep.SENSITIVITY, most_fpr=max_fpr)
    most_tpr = Sweep(ranking, OBSERVED).best(reach)[0][0] if max_fpr < 1 else 1.0
    limits = (float(most_tpr * positives), max_fpr * negatives)
    sums = np.reshape(influence.area_influence(*entries, *limits), (2, 2))
    variance = ((sums[:, 1] - sums[:, 0] ** 2 / totals) / totals**2).sum()
    return math.sqrt(max(variance, 0)) / (max_fpr * (2 - max_fpr))


def could_hold(optimum: Optimum, edges: Edges, reach: float) -> Array:
    """Which bins could hold the optimum, if each count strays by `reach` standard deviations."""
    upper, sure = optimum_bounds(optimum, edges.tp, edges.fp, reach)
    return upper >= sure


def optimum_bounds(optimum: Optimum, tp: Array, fp: Array, reach: float) -> tuple[Array, float]:
    """The most that the objective can be inside each bin, and the least that its best can be."""
    low_tpr, high_tpr = _envelope(tp, reach)
    low_fpr, high_fpr = _envelope(fp, reach)
    odds = tp[-1] / fp[-1]
    upper = _objective(optimum, high_tpr[1:], low_fpr[:-1], odds)
    lower = _objective(optimum, low_tpr, high_fpr, odds)
    if optimum.goal == sweep.SEPARATION:
        upper = np.maximum(upper, high_fpr[1:] - low_tpr[:-1])
        lower = np.maximum(lower, low_fpr - high_tpr)
    return upper, float(lower.max())


def _envelope(cumulative: Array, reach: float) -> tuple[Array, Array]:
    total = cumulative[-1]
    rate = cumulative / total
    spread = rate * (1 - rate) / total
    stray = (reach * np.sqrt(spread) + reach**2 / total) * (spread > 0)
    return np.maximum(rate - stray, 0), np.minimum(rate + stray, 1)


def _objective(optimum: Optimum, tpr: Array, fpr: Array, odds: float) -> Array:
    """-inf at points outside the optimum's limits."""
    if optimum.goal == sweep.PRECISION:
        value = np.nan_to_num(ratio(tpr * odds, tpr * odds + fpr))
    else:
        value = {sweep.SENSITIVITY: tpr, sweep.SPECIFICITY: 1 - fpr}.get(optimum.goal, tpr - fpr)
    least_tpr, most_fpr = optimum.limits(np.array(1.0), np.array(1.0))
    return np.where((tpr >= least_tpr) & (fpr <= most_fpr), value, -np.inf)


def _mixed_cells(
    rows: Ranking, edges: Edges, keep_exact: Array, joinable: int, cut: int | None, n_threads: int
) -> Cells:
    parts, first = [], 0
    for exact, stretch in groupby(keep_exact.tolist()):
        last = first + len(list(stretch))
        start, stop = edges.positions[[first, last]].tolist()
        borders = [start, cut, stop] if cut is not None and start < cut < stop else [start, stop]
        parts.append(
            runs(rows, joinable, borders, n_threads) if exact else edges.pooled(first, last)
        )
        first = last
    return Cells.joined(parts)
