"""The variance of an AUC and of a paired difference (DeLong, DeLong and Clarke-Pearson, 1988)."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.source import Job, in_column_chunks
from fasteval._inputs.arrays import Array, ratio
from fasteval._kernels.steps import CLOSES, POSITIVE
from fasteval._metrics.areas import auc_influence, auc_variances
from fasteval._rows.cells import edges_at
from fasteval._rows.design import Design
from fasteval._rows.locator import Locator
from fasteval._rows.order import Order, Sorted
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import Ranking
from fasteval._rows.summands import Ranked

_BINS = 1 << 17


class Variances(NamedTuple):
    """The variance of each model's AUC, and of its difference from the first model's.

    They are NaN unless there are two rows of each class.
    """

    own: Sequence[float]
    of_difference: Sequence[float]
    of_pairs: Array | None = None  # of each model's AUC less each other's

    @classmethod
    def of(cls, own: Sequence[float], squares: Array, totals: Array) -> "Variances":
        pairs = np.array([[unbiased(by_class, totals) for by_class in row] for row in squares])
        return cls(own, pairs[0].tolist(), pairs)

    def least_errors(self) -> Array:
        """By model, the least of its own standard error and half of that of each difference."""
        paired = np.array([own / 4 if own else np.nan for own in self.of_difference])
        paired[0] = np.fmin.reduce(paired[1:], initial=np.inf)
        return np.sqrt(np.fmin(self.own, paired))


def variances(orders: Sequence[Order], design: Design) -> Variances:
    rankings = [Ranking(order.flags, weights=order.sorted(design.frequency)) for order in orders]
    totals = rankings[0].totals()
    own = [variance(ranking, totals) for ranking in rankings]
    if len(orders) == 1 or not totals.all():
        return Variances(own, own)
    negative = np.empty(len(orders[0].rows), np.uint8)
    negative[orders[0].rows] = ~orders[0].flags & POSITIVE
    squares = paired_squares(map(_row_influences, orders, rankings), negative, design.frequency)
    return Variances.of(own, squares, totals)


def of_bins(rankings: Sequence[Sorted], squares: Array | None) -> Variances:
    """The variances from histograms. Several models also need the result of `squares_job`."""
    totals = rankings[0].ranking.totals()
    own = [variance(rows.ranking, totals) for rows in rankings]
    if squares is None or not totals.all():
        return Variances(own, own)
    return Variances.of(own, squares, totals)


def squares_job(key: Ranked, rankings: Sequence[Sorted]) -> Job:
    """A job that computes `paired_squares`, looking up each row's influence by its bin."""
    tables = []
    for rows in rankings:
        totals = rows.ranking.totals()
        edges = edges_at(rows.ranking, *(np.linspace(0, own, _BINS + 1)[1:] for own in totals))
        table = auc_influence(edges.ranking, totals) if totals.all() else 0 * edges.weights
        tables.append(
            (Locator(rows.scale, rows.highs[edges.positions[1:] - 1]), table[:, ::-1].ravel())
        )
    return Job(partial(_squares, key, tables), parts=in_column_chunks)


def _squares(key: Ranked, tables: Sequence[tuple[Locator, Array]], sample: Sample) -> Array:
    entries = [key.entries(sample, model) for model in sample.models]
    influences = (
        table[locator.places(own.scores, own.positive)]
        for own, (locator, table) in zip(entries, tables, strict=True)
    )
    return paired_squares(influences, 1 - entries[0].positive, sample.design.frequency)


def variance(ranking: Ranking, totals: Array) -> float:
    return unbiased(auc_variances(ranking, totals), totals) if totals.all() else np.nan


def paired_squares(influences: Iterable[Array], negative: Array, frequency: Array | None) -> Array:
    """The sums of squared differences in the rows' influence, by pair of models and class."""
    models, counts = list(influences), 1 if frequency is None else frequency
    squares = np.zeros((len(models), len(models), 2))
    for i, j in combinations(range(len(models)), 2):
        gaps = counts * (models[i] - models[j]) ** 2
        squares[i, j] = squares[j, i] = np.bincount(negative, gaps, 2)
    return squares


def unbiased(squares: Array, totals: Array) -> float:
    """The variance, from the sum of squared influences within the positives and the negatives."""
    return float(ratio(squares * totals, totals - 1).sum())


def _row_influences(order: Order, ranking: Ranking) -> Array:
    closes = (order.flags & CLOSES) > 0
    by_step = auc_influence(ranking, ranking.totals())
    influences = np.empty(len(order.rows))
    influences[order.rows] = by_step[np.cumsum(closes) - closes, ~order.flags & POSITIVE]
    return influences
