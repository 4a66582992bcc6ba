"""Bins whose resampling costs the same for any number of rows, where they provably do no harm.

For an area, the standard errors of the exact and of the binned statistic are both computed, from
their influence functions. For an optimum, every bin that could hold it in a resample stays exact.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from fasteval._counts.label_metrics import ratio
from fasteval._counts.metrics import MetricSpec
from fasteval._counts.readers import Ranking
from fasteval._counts.score_metrics import Optimum
from fasteval._inputs.arrays import Array
from fasteval._kernels.optimum import PRECISION, SENSITIVITY, SEPARATION, SPECIFICITY
from fasteval._kernels.threads import in_threads
from fasteval._resampling.cells import Cells, Edges, edges_at, graded_marks, runs
from fasteval._resampling.influence import standard_error

LEAST_ROWS = 1_000_000
TOLERANCE = 0.001  # how far bins may move a standard error

_RESOLUTIONS = (128, 512, 2048)
_CHEAP_CELLS = 20_000  # no more than this many are resampled exactly at about the cost of bins
_REACH = 7.0  # standard deviations within which a resampled count is taken to stay


def checked_bins(
    rows: Ranking, specs: Sequence[MetricSpec], joinable: int, stratify: bool, n_threads: int
) -> Cells | None:
    """The coarsest bins that pass the check. None if none does, or if they would save nothing."""
    totals = rows.totals()
    if not _are_worthwhile(rows, totals):
        return None
    areas = [spec for spec in specs if not spec.optimum]
    optima = [spec.optimum for spec in specs if spec.optimum]
    exact = list(
        in_threads(lambda spec: standard_error(rows, totals, spec, stratify), areas, n_threads)
    )
    for resolution in _RESOLUTIONS:
        edges = edges_at(rows, *(graded_marks(total, resolution) for total in totals))
        keep_exact = np.zeros(len(edges.positions) - 1, bool)
        for optimum in optima:
            keep_exact |= could_hold(optimum, edges, _REACH)
        cells = _mixed_cells(rows, edges, keep_exact, joinable, n_threads)
        binned = [standard_error(cells.observed, totals, spec, stratify) for spec in areas]
        if all(abs(b - e) <= TOLERANCE * e for b, e in zip(binned, exact, strict=True)):
            return cells
    return None


def bins_around(rows: Ranking, tp_foci: Sequence[float], fp_foci: Sequence[float]) -> Cells | None:
    """Fine bins for reading a curve, finer still near the foci. None if they would save nothing."""
    totals = rows.totals()
    if not _are_worthwhile(rows, totals):
        return None
    pairs = zip(totals, (tp_foci, fp_foci), strict=True)
    return edges_at(rows, *(graded_marks(t, _RESOLUTIONS[-1], foci) for t, foci in pairs)).pooled()


def _are_worthwhile(rows: Ranking, totals: Array) -> bool:
    return bool(2 * totals[0] > _CHEAP_CELLS and totals[1] and rows.n_steps() > _CHEAP_CELLS)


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
    if optimum.goal == SEPARATION:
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
    if optimum.goal == PRECISION:
        value = np.nan_to_num(ratio(tpr * odds, tpr * odds + fpr))
    else:
        value = {SENSITIVITY: tpr, SPECIFICITY: 1 - fpr}.get(optimum.goal, tpr - fpr)
    least_tpr, most_fpr = optimum.limits(np.array(1.0), np.array(1.0))
    return np.where((tpr >= least_tpr) & (fpr <= most_fpr), value, -np.inf)


def _mixed_cells(
    rows: Ranking, edges: Edges, keep_exact: Array, joinable: int, n_threads: int
) -> Cells:
    parts, first = [], 0
    for exact, stretch in groupby(keep_exact.tolist()):
        last = first + len(list(stretch))
        borders = edges.positions[[first, last]].tolist()
        parts.append(
            runs(rows, joinable, borders, n_threads) if exact else edges.pooled(first, last)
        )
        first = last
    return Cells.joined(parts)
