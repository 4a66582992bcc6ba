"""The influence of rows on an area (AUC, partial AUC, average precision), by the delta method.

`totals` are the weights of the positives and of the negatives; results come in the same order.
"""

import math

import numpy as np

from fasteval._counts.metrics import MetricSpec
from fasteval._counts.readers import OBSERVED, Ranking
from fasteval._counts.score_metrics import Sweep
from fasteval._inputs.arrays import Array
from fasteval._kernels import influence

_NO_STEPS = np.empty((0, 2))


def class_variances(ranking: Ranking, totals: Array, spec: MetricSpec) -> Array:
    """What each class adds to the variance if class sizes are fixed. Weights are frequencies."""
    return _variances(*_sums(ranking, totals, spec, _NO_STEPS), totals)


def standard_error(ranking: Ranking, totals: Array, spec: MetricSpec, stratify: bool) -> float:
    sums, scales = _sums(ranking, totals, spec, _NO_STEPS)
    variance = _variances(sums, scales, totals).sum()
    if spec.definition.tells_positives_apart and not stratify:
        # The classes' mean influences are opposite, and their sizes vary.
        variance += (sums[1, 0] * scales[1]) ** 2 * (1 / totals).sum()
    return math.sqrt(variance)


def step_influences(ranking: Ranking, totals: Array, spec: MetricSpec) -> Array:
    """Shape (steps, 2): how the area moves with the weight of a positive or negative there."""
    values = np.empty((ranking.n_steps(), 2))
    sums, scales = _sums(ranking, totals, spec, values)
    if spec.definition.tells_positives_apart:
        values[:, 0] -= sums[:, 0].sum() / totals[0]
    else:
        values -= sums[:, 0] / totals
    values *= scales
    return values


def _variances(sums: Array, scales: Array, totals: Array) -> Array:
    return np.maximum(sums[:, 1] - sums[:, 0] ** 2 / totals, 0) * scales**2


def _sums(ranking: Ranking, totals: Array, spec: MetricSpec, values: Array) -> tuple[Array, Array]:
    """Each class's sums of x and x^2, and the factor that makes an influence of a centred x."""
    positives, negatives = totals.tolist()
    entries = (ranking.flags, ranking.weights.astype(float, copy=False), positives, negatives)
    if spec.definition.tells_positives_apart:
        sums = influence.precision_influence(*entries, values)
        return np.reshape(sums, (2, 2)), np.full(2, 1 / positives)
    (max_fpr,) = spec.parameters or (1.0,)
    most_tp = positives
    if max_fpr < 1:
        most_tp *= float(Sweep(ranking, OBSERVED).sensitivities(np.array([max_fpr]))[0, 0])
    sums = influence.area_influence(*entries, most_tp, max_fpr * negatives, values)
    return np.reshape(sums, (2, 2)), -1 / (totals * max_fpr * (2 - max_fpr))
