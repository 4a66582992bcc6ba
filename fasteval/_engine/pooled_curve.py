"""What a result of partitions keeps in place of its rows, for its curves and its best threshold."""

from dataclasses import replace

import numpy as np

from fasteval._engine.buckets import Bucketing
from fasteval._engine.pilot import Guess
from fasteval._engine.ranked import RankedRows
from fasteval._engine.segment import RankingKey, Segment
from fasteval._engine.stand_in import Folded, FoldPlan
from fasteval._inputs.arrays import Array
from fasteval._rows.order import Order, edges_at
from fasteval._rows.sample import Design
from fasteval._rows.scores import Locator
from fasteval._rows.sheets import IN_ORDER, flags_of
from fasteval._rows.summands import Ranked

_EVEN_BINS = 256
_FEWER_BUCKETS = 8


def of_independent_rows(segment: Segment, key: Ranked, model: int) -> RankedRows:
    """Turn a histogram into ranked rows: one for each bin and class, with its frequency."""
    rows, is_pooled = (
        segment.sorted((model, key)),
        bool(segment.histograms[model, key].is_mixed.any()),
    )
    order = Order(rows.scale, rows.highs, rows.ranking.flags, IN_ORDER)
    design = Design(frequency=rows.ranking.weights.astype(np.int64))
    sides = segment.task.classes.against_the_rest()
    return RankedRows(order, design, sides, segment.n_rows, is_pooled)


def plan_for(guess: Guess, which: RankingKey, bucketing: Bucketing) -> FoldPlan:
    """A plan that sums the weight of each class by coarse bin and bucket."""
    rows = guess.rows
    edges = edges_at(rows.ranking, *guess.resolution.marks(rows.ranking.totals(), _EVEN_BINS))
    if bucketing.groups is None:
        bucketing = replace(bucketing, width=bucketing.width // _FEWER_BUCKETS)
    locator, weights = (
        Locator(rows.scale, rows.highs[edges.positions[1:] - 1]),
        edges.weights.ravel(),
    )
    cells, shares = {"": np.arange(len(weights))}, {"": weights / weights.sum()}
    return FoldPlan(*which, bucketing, locator, cells, shares, {})


def of_buckets(segment: Segment, plan: FoldPlan, folded: Folded) -> RankedRows:
    """Turn those sums into ranked rows: one for each bin, class and bucket, grouped by bucket."""
    cells, buckets, weights = _spread_out(plan.bucketing, *folded.cuts[""].entries())
    locator, histogram = plan.locator, segment.histograms[plan.model, plan.key]
    highs = np.append(locator.highs[:-1], histogram.extremes[-1, 1])  # The last bin is open.
    order = Order(locator.scale, highs[cells >> 1], flags_of(cells >> 1, cells & 1), IN_ORDER)
    is_pooled = len(locator) < len(histogram) or bool(histogram.is_mixed.any())
    design = Design(weights, groups=buckets.astype(np.int32))
    sides = segment.task.classes.against_the_rest()
    return RankedRows(order, design, sides, segment.n_rows, is_pooled)


def _spread_out(bucketing: Bucketing, *entries: Array) -> list[Array]:
    """Spread the weight that is never resampled evenly over its stratum's buckets.

    Their total count is fixed, so that weight stays constant.
    """
    cells, buckets, weights = entries
    is_fixed = buckets >= bucketing.n_drawn
    copies = np.where(is_fixed, bucketing.width, 1)
    firsts = np.where(is_fixed, (buckets - bucketing.n_drawn) * bucketing.width, buckets)
    steps = np.arange(copies.sum()) - (np.cumsum(copies) - copies).repeat(copies)
    return [cells.repeat(copies), firsts.repeat(copies) + steps, (weights / copies).repeat(copies)]
