"""The variance of an AUC and of a paired difference (DeLong, DeLong and Clarke-Pearson, 1988)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fasteval._counts.label_metrics import ratio
from fasteval._counts.metrics import parse_metric
from fasteval._counts.order import Order
from fasteval._counts.readers import Ranking
from fasteval._inputs.arrays import Array
from fasteval._kernels.steps import CLOSES, POSITIVE
from fasteval._resampling.influence import class_variances, step_influences
from fasteval._testset.sample import Design

AUC = parse_metric("roc_auc")


class Variances(NamedTuple):
    """By model: of its AUC, and of that less the first model's. NaN without two of each class."""

    own: Sequence[float]
    of_difference: Sequence[float]


def variances(orders: Sequence[Order], design: Design) -> Variances:
    rankings = [Ranking(order.flags, weights=order.sorted(design.frequency)) for order in orders]
    totals = rankings[0].totals()
    own = [variance(ranking, totals) for ranking in rankings]
    if len(orders) == 1 or not totals.all():
        return Variances(own, own)
    negative = np.empty(len(orders[0].rows), np.uint8)
    negative[orders[0].rows] = ~orders[0].flags & POSITIVE
    squares = paired_squares(map(_row_influences, orders, rankings), negative, design.frequency)
    return Variances(own, [unbiased(by_class, totals) for by_class in squares])


def variance(ranking: Ranking, totals: Array) -> float:
    return unbiased(class_variances(ranking, totals, AUC), totals) if totals.all() else np.nan


def paired_squares(influences: Iterable[Array], negative: Array, frequency: Array | None) -> Array:
    """By model and class, the sum of squares of the rows' influence less the first model's."""
    models = iter(influences)
    first, counts = next(models), 1 if frequency is None else frequency
    squares = [np.bincount(negative, counts * (own - first) ** 2, 2) for own in models]
    return np.array([np.zeros(2), *squares])


def unbiased(squares: Array, totals: Array) -> float:
    """The variance, from the sum of squared influences within the positives and the negatives."""
    return float(ratio(squares * totals, totals - 1).sum())


def _row_influences(order: Order, ranking: Ranking) -> Array:
    closes = (order.flags & CLOSES) > 0
    by_step = step_influences(ranking, ranking.totals(), AUC)
    influences = np.empty(len(order.rows))
    influences[order.rows] = by_step[np.cumsum(closes) - closes, ~order.flags & POSITIVE]
    return influences
