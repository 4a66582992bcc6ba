"""Areas under the ROC curve and under the precision-recall curve.

In the influence functions, `totals` are the weights of the positives and of the negatives, and
results come in the same order.
"""

import numpy as np

from fasteval._inputs.arrays import Array, by_segment, ratio
from fasteval._kernels import influence
from fasteval._kernels.steps import CLOSES
from fasteval._metrics.definition import Parameter, Profile
from fasteval._metrics.ranking import Binning, RankingDefinition
from fasteval._rows.sheets import OBSERVED, Ranking
from fasteval._rows.sweep import Sweep

_NO_STEPS = np.empty((0, 2))


def auc_variances(ranking: Ranking, totals: Array) -> Array:
    """Each class's sum of squared influences on the AUC. Weights are taken as frequencies."""
    sums, squares = _placements(ranking, totals, 1.0, _NO_STEPS)
    return ratio(np.maximum(squares - ratio(sums**2, totals), 0), totals**2)


def _placements(ranking: Ranking, totals: Array, max_fpr: float, values: Array) -> Array:
    """The sums of the rows' placements and of their squares, each by class and segment."""
    limits = np.vstack([totals, totals * [[1], [max_fpr]]])
    if max_fpr < 1:
        limits[2] *= Sweep(ranking, OBSERVED).sensitivities(np.array([max_fpr]))[0]
    sums, weights = np.empty((totals.shape[1], 4)), np.asarray(ranking.weights, float)
    influence.area_influence(ranking.flags, weights, ranking.starts, limits.T, sums, values)
    return sums.reshape(-1, 2, 2).T


def auc_influence(ranking: Ranking, totals: Array, max_fpr: float = 1.0) -> Array:
    values, totals = np.empty((ranking.n_steps(), 2)), totals.reshape(2, -1)
    means = ratio(_placements(ranking, totals, max_fpr, values)[0], totals)
    scales = ratio(-1, totals * max_fpr * (2 - max_fpr))
    if totals.shape[1] > 1:
        n_steps = by_segment(np.add, ranking.flags & CLOSES > 0, ranking.starts).astype(np.int64)
        means, scales = (own.repeat(n_steps, axis=1) for own in (means, scales))
    values -= means.T
    values *= scales.T
    return values


def _area_errors(tp: Array, fp: Array, max_fpr: float = 1.0) -> Array:
    """The curve crosses each bin's rectangle, which a tie cuts along the diagonal."""
    gains, losses = np.diff(tp), np.diff(fp)
    if max_fpr < 1:
        inside = np.clip(max_fpr * fp[-1] - fp[:-1], 0, losses)
        losses = np.where(inside < losses, 2 * inside, inside)
    return gains * losses / (2 * tp[-1] * fp[-1] * max_fpr * (2 - max_fpr))


def _precision_influence(ranking: Ranking, totals: Array) -> Array:
    values = np.empty((ranking.n_steps(), 2))
    weights = ranking.weights.astype(float, copy=False)
    positives, negatives = totals.tolist()
    sums = influence.precision_influence(ranking.flags, weights, positives, negatives, values)
    values[:, 0] -= (sums[0] + sums[2]) / totals[0]
    values /= totals[0]
    return values


def _precision_errors(tp: Array, fp: Array) -> Array:
    # A positive's precision is at most that with none of the bin's negatives above it. With all
    # of them above, it is concave in the positive's place, so it lies above its chord.
    tied = np.nan_to_num(ratio(tp[1:], tp[1:] + fp[1:]), copy=False)
    highest = np.nan_to_num(ratio(tp[1:], tp[1:] + fp[:-1]), copy=False)
    first = np.nan_to_num(ratio(tp[:-1], tp[:-1] + fp[1:]), copy=False, nan=1.0)
    return np.diff(tp) / tp[-1] * np.maximum(highest - tied, (tied - first) / 2)


ROC_AUC = RankingDefinition(
    key="roc_auc",
    meaning="The chance that a positive outscores a negative, where a tie counts half",
    aliases=("auroc", "c_statistic"),
    compute=Sweep.area,
    binning=Binning(_area_errors, auc_influence),
    variances=auc_variances,
    joins_positives=True,
    chance=0.5,
    is_symmetric=True,
)
AVERAGE_PRECISION = RankingDefinition(
    key="average_precision",
    meaning="The sum over thresholds of precision times the gain in recall, not interpolated",
    aliases=("pr_auc", "auprc"),
    compute=Sweep.average_precision,
    binning=Binning(_precision_errors, _precision_influence),
    profile=Profile.TOP_HEAVY,
    needs_nested_sets=True,
)

DEFINITIONS = [
    ROC_AUC,
    RankingDefinition(
        key="roc_auc@max_fpr",
        meaning="The area up to that false positive rate, on McClish's scale, where chance is 0.5",
        parameter=Parameter("max_fpr", 0.1, "a number above 0 and at most 1", lambda f: 0 < f <= 1),
        compute=Sweep.area,
        binning=ROC_AUC.binning,
        beyond=lambda max_fpr: ("negative", max_fpr),
        joins_positives=True,
        chance=0.5,
    ),
    AVERAGE_PRECISION,
]
