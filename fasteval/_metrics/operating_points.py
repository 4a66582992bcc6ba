"""Metrics that are read at one threshold: the best one within a limit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._kernels.optimum import PRECISION, SENSITIVITY, SEPARATION, SPECIFICITY
from fasteval._metrics.definition import Parameter, Profile
from fasteval._metrics.ranking import Binning, Envelope, RankingDefinition
from fasteval._rows.sweep import Optimum


def _bounds(optimum: Optimum, rates: Envelope) -> tuple[Array, float]:
    """The most that the objective can be inside each bin, and the least that its best can be."""
    odds = rates.totals[0] / rates.totals[1]
    upper = _objective(optimum, rates.high_tpr[1:], rates.low_fpr[:-1], odds)
    lower = _objective(optimum, rates.low_tpr, rates.high_fpr, odds)
    if optimum.least_precision:
        # The classes' totals move a precision too.
        (fewest_tp, most_tp), (fewest_fp, most_fp) = rates.total_ranges
        cost, worth = optimum.least_odds
        may_reach = rates.high_tpr[1:] * most_tp * worth >= rates.low_fpr[:-1] * fewest_fp * cost
        must_reach = rates.low_tpr * fewest_tp * worth >= rates.high_fpr * most_fp * cost
        upper, lower = np.where(may_reach, upper, -np.inf), np.where(must_reach, lower, -np.inf)
    if optimum.goal == SEPARATION:
        upper = np.maximum(upper, rates.high_fpr[1:] - rates.low_tpr[:-1])
        lower = np.maximum(lower, rates.low_fpr - rates.high_tpr)
    return upper, float(lower.max())


def _objective(optimum: Optimum, tpr: Array, fpr: Array, odds: float) -> Array:
    """The goal's value at each point, or -inf where the point breaks the optimum's limits."""
    if optimum.goal == PRECISION:
        value = np.nan_to_num(ratio(tpr * odds, tpr * odds + fpr))
    else:
        value = {SENSITIVITY: tpr, SPECIFICITY: 1 - fpr}.get(optimum.goal, tpr - fpr)
    least_tpr, most_fpr = optimum.limits(np.array(1.0), np.array(1.0))
    return np.where((tpr >= least_tpr) & (fpr <= most_fpr), value, -np.inf)


def _best(
    key: str,
    meaning: str,
    make: Callable[..., Optimum],
    profile: Profile = Profile.POINT,
    **more: Any,
) -> RankingDefinition:
    def window(rates: Envelope, *parameters: float) -> Array:
        upper, sure = _bounds(make(*parameters), rates)
        return upper >= sure

    def bin_errors(tp: Array, fp: Array, *parameters: float) -> Array:
        # A threshold inside a bin does no better than the bin's best corner.
        upper, attained = _bounds(make(*parameters), Envelope.of(tp, fp, (1, 1), reach=0))
        return np.maximum(upper - attained, 0)

    return RankingDefinition(
        key=key,
        meaning=meaning,
        compute=lambda swept, *parameters: swept.best(make(*parameters))[0],
        binning=Binning(bin_errors, window=window),
        profile=profile,
        joins_positives=True,
        **more,
    )


def _of_negatives(rate: float) -> tuple[str, float]:
    return "negative", min(rate, 1 - rate)


def _of_positives(rate: float) -> tuple[str, float]:
    return "positive", min(rate, 1 - rate)


DEFINITIONS = [
    _best(
        "ks",
        "The largest absolute difference between the true and the false positive rate",
        lambda: Optimum(SEPARATION),
        profile=Profile.MAXIMUM,
    ),
    _best(
        "sensitivity@specificity",
        "The highest sensitivity of a threshold with at least that specificity",
        lambda rate: Optimum(SENSITIVITY, most_fpr=round(1 - rate, 15)),
        parameter=Parameter("specificity", 0.9),
        beyond=_of_negatives,
    ),
    _best(
        "sensitivity@fpr",
        "The highest sensitivity of a threshold with at most that false positive rate",
        lambda rate: Optimum(SENSITIVITY, most_fpr=rate),
        parameter=Parameter("fpr", 0.01),
        beyond=_of_negatives,
    ),
    _best(
        "specificity@sensitivity",
        "The highest specificity of a threshold with at least that sensitivity",
        lambda rate: Optimum(SPECIFICITY, least_tpr=rate),
        parameter=Parameter("sensitivity", 0.9),
        beyond=_of_positives,
    ),
    _best(
        "precision@sensitivity",
        "The highest precision of a threshold with at least that recall",
        lambda rate: Optimum(PRECISION, least_tpr=rate),
        parameter=Parameter("recall", 0.9),
        beyond=_of_positives,
    ),
    _best(
        "sensitivity@precision",
        "The highest recall of a threshold with at least that precision, or 0",
        lambda precision: Optimum(SENSITIVITY, least_precision=precision),
        usual_name="recall",
        parameter=Parameter("precision", 0.5),
        profile=Profile.COLLAPSING,
    ),
]
