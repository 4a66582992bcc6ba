"""What a result of partitions keeps in place of its rows, for its curves and its best threshold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fasteval._bootstrap.buckets import Dealer
from fasteval._bootstrap.ranked import RankedRows
from fasteval._bootstrap.segment import Segment, Which
from fasteval._bootstrap.source import Job, at_once
from fasteval._bootstrap.stand_in import Folded, Folder
from fasteval._inputs.arrays import Array
from fasteval._rows.cells import edges_at
from fasteval._rows.design import Design
from fasteval._rows.locator import Locator
from fasteval._rows.order import Order
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import IN_ORDER, flags_of
from fasteval._rows.summands import Ranked

_EVEN_BINS = 256
_FEWER_BUCKETS = 8


def of_independent_rows(segment: Segment, key: Ranked, model: int) -> RankedRows:
    """Turn a histogram into ranked rows: one for each bin and class, with its frequency."""
    rows, is_pooled = (
        segment.rankings[model, key],
        bool(segment.histograms[model, key].is_mixed.any()),
    )
    order = Order(rows.scale, rows.highs, rows.ranking.flags, IN_ORDER)
    design = Design(frequency=rows.ranking.weights.astype(np.int64))
    sides = segment.task.classes.against_the_rest()
    return RankedRows(order, design, sides, segment.n_rows, is_pooled)


def folder_for(segment: Segment, which: Which, dealer: Dealer) -> Folder:
    """A folder that sums the weight of each class by coarse bin and bucket."""
    rows = segment.rankings[which]
    edges = edges_at(rows.ranking, *segment.grain(which).marks(rows.ranking.totals(), _EVEN_BINS))
    if dealer.groups is None:
        dealer = replace(dealer, width=dealer.width // _FEWER_BUCKETS)
    locator, weights = (
        Locator(rows.scale, rows.highs[edges.positions[1:] - 1]),
        edges.weights.ravel(),
    )
    cells, shares = {"": np.arange(len(weights))}, {"": weights / weights.sum()}
    return Folder(*which, dealer, locator, cells, shares, {})


def fold_job(folders: Sequence[Folder]) -> Job:
    return Job(partial(_fold_each, folders), _plus_each, at_once)


def _fold_each(folders: Sequence[Folder], sample: Sample) -> list[Folded]:
    return [folder.fold(sample) for folder in folders]


def _plus_each(left: Sequence[Folded], right: Sequence[Folded]) -> list[Folded]:
    return list(map(Folded.plus, left, right))


def of_buckets(segment: Segment, folder: Folder, folded: Folded) -> RankedRows:
    """Turn those sums into ranked rows: one for each bin, class and bucket, grouped by bucket."""
    cells, buckets, weights = _spread_out(folder.dealer, *folded.cuts[""].entries())
    locator = folder.locator
    order = Order(
        locator.scale, locator.highs[cells >> 1], flags_of(cells >> 1, cells & 1), IN_ORDER
    )
    histogram = segment.histograms[folder.model, folder.key]
    is_pooled = len(locator) < len(histogram) or bool(histogram.is_mixed.any())
    design = Design(weights, groups=buckets.astype(np.int32))
    sides = segment.task.classes.against_the_rest()
    return RankedRows(order, design, sides, segment.n_rows, is_pooled)


def _spread_out(dealer: Dealer, *entries: Array) -> list[Array]:
    """Spread the weight that is never resampled evenly over its stratum's buckets.

    Their total count is fixed, so that weight stays constant.
    """
    cells, buckets, weights = entries
    is_fixed = buckets >= dealer.n_drawn
    copies = np.where(is_fixed, dealer.width, 1)
    firsts = np.where(is_fixed, (buckets - dealer.n_drawn) * dealer.width, buckets)
    steps = np.arange(copies.sum()) - (np.cumsum(copies) - copies).repeat(copies)
    return [cells.repeat(copies), firsts.repeat(copies) + steps, (weights / copies).repeat(copies)]
