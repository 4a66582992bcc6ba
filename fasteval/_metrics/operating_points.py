"""Metrics that are read at one threshold: the best within a limit, or that of a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._kernels.optimum import PRECISION, SENSITIVITY, SEPARATION, SPECIFICITY
from fasteval._metrics.definition import (
    NO_POSITIVES,
    NO_ROWS,
    MetricSpec,
    Parameter,
    Profile,
    Scope,
)
from fasteval._metrics.ranking import Binning, Envelope, RankingDefinition
from fasteval._rows.sheets import Optimum, Sweep
from fasteval._rows.summands import in_all

# It takes the weights of the positives found, the rows taken, all positives and all rows.
Formula = Callable[[Any, Any, Any, Any], Array]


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


def _objective(optimum: Optimum, tpr: Array, fpr: Array, odds: Any) -> Array:
    """The goal's value at each point, or -inf where the point breaks the optimum's limits."""
    if optimum.goal == PRECISION:
        value = np.nan_to_num(ratio(tpr * odds, tpr * odds + fpr))
    else:
        value = {SENSITIVITY: tpr, SPECIFICITY: 1 - fpr}.get(optimum.goal, tpr - fpr)
    least_tpr, most_fpr = optimum.limits(np.array(1.0), np.array(1.0))
    return np.where((tpr >= least_tpr) & (fpr <= most_fpr), value, -np.inf)


@dataclass(frozen=True, kw_only=True, eq=False)
class OptimumDefinition(RankingDefinition):
    """`optimum` takes the parameter, which is a limit that the threshold must keep."""

    optimum: Callable[..., Optimum]


def at_points(optimum: Optimum, matrix: Array, *, is_limited: bool = True) -> Array:
    """The goal's value for matrices of (negative, positive), or -inf beyond the limits."""
    tn, fp, fn, tp = (matrix[..., row, column] for row in (0, 1) for column in (0, 1))
    tpr, fpr, odds = ratio(tp, tp + fn), ratio(fp, fp + tn), ratio(tp + fn, fp + tn)
    value = _objective(optimum if is_limited else Optimum(optimum.goal), tpr, fpr, odds)
    cost, worth = optimum.least_odds
    value = np.where(is_limited & (tp * worth < fp * cost), -np.inf, value)
    return np.where(np.isnan(tpr + fpr), np.nan, value)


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

    return OptimumDefinition(
        optimum=make,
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


OPERATING_POINTS = [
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


class Budget(NamedTuple):
    """`taken` gives the weight at the top, from the parameter and the weight of all the rows."""

    parameter: Parameter
    taken: Callable[[float, Any], Any]
    words: str


_ROWS = Budget(
    Parameter("rows", 100, "a finite number above 0", lambda rows: 0 < rows < math.inf),
    np.minimum,
    "that many of the highest rows",
)
_SHARE = Budget(
    Parameter("share", 0.1, "a number above 0 and at most 1", lambda share: 0 < share <= 1),
    np.multiply,
    "that share of the rows, from the highest down",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class BudgetDefinition(RankingDefinition):
    budget: Budget
    formula: Formula

    def scope(self, spec: MetricSpec, classes: Classes, weights: Array) -> Scope:
        if spec.is_absent_from(classes):
            return Scope(1.0, 1.0)
        keys, weight = spec.rankings(classes), in_all(weights, classes)
        positives, negatives = np.stack([key.sides(weights, weight) for key in keys], axis=1)
        total = positives + negatives
        taken = self.budget.taken(spec.parameters[0], total)
        found = taken if self.rests_on == "rows" else np.minimum(taken, positives)
        ceilings = np.nan_to_num(self.formula(found, taken, positives, total))
        if not spec.among:
            taken, ceilings = taken.mean(axis=0), ceilings.mean(axis=0)
        return Scope(np.minimum(taken / weight, 1.0), ceilings)


def _compute(formula: Formula, budget: Budget, swept: Sweep, size: float) -> Array:
    positives, total = swept.totals[0], swept.totals.sum(axis=0)
    taken = budget.taken(size, total)
    found = swept.positives_within(np.where(taken < total, taken, np.inf))
    return formula(found, taken, positives, total)


def _window(budget: Budget, rates: Envelope, size: float) -> Array:
    (fewest_positives, most_positives), (fewest_negatives, most_negatives) = rates.total_ranges
    least = rates.low_tpr * fewest_positives + rates.low_fpr * fewest_negatives
    most = rates.high_tpr * most_positives + rates.high_fpr * most_negatives
    return (least[:-1] <= budget.taken(size, most[-1])) & (
        most[1:] >= budget.taken(size, least[-1])
    )


def _bin_errors(formula: Formula, budget: Budget, tp: Array, fp: Array, size: float) -> Array:
    """Only the bin at the edge matters. Its positives could all come first, or all last."""
    gains, losses, total = np.diff(tp), np.diff(fp), tp[-1] + fp[-1]
    taken = budget.taken(size, total)
    inside = np.clip(taken - tp[:-1] - fp[:-1], 0, gains + losses)
    shared = np.nan_to_num(inside * ratio(gains, gains + losses))
    errors = np.maximum(np.minimum(inside, gains) - shared, shared - (inside - losses).clip(0))
    return formula(errors * (tp[1:] + fp[1:] > taken), taken, tp[-1], total)


def _among_the_highest(
    name: str, meaning: str, formula: Formula, **more: Any
) -> list[BudgetDefinition]:
    return [
        BudgetDefinition(
            key=f"{name}@{budget.parameter.name}",
            meaning=meaning.format(budget.words),
            parameter=budget.parameter,
            budget=budget,
            formula=formula,
            compute=partial(_compute, formula, budget),
            binning=Binning(partial(_bin_errors, formula, budget), window=partial(_window, budget)),
            profile=Profile.POINT,
            joins_positives=True,
            needs_nested_sets=True,
            counts_rows=budget is _ROWS,
            **more,
        )
        for budget in (_ROWS, _SHARE)
    ]


BUDGETS = [
    *_among_the_highest(
        "precision",
        "The share of positives among {}",
        lambda found, taken, positives, total: ratio(found, taken),
        undefined_when=NO_ROWS,
        rests_on="rows",
    ),
    *_among_the_highest(
        "sensitivity",
        "The share of all positives that are among {}",
        lambda found, taken, positives, total: ratio(found, positives),
        usual_name="recall",
        undefined_when=NO_POSITIVES,
        rests_on="positives",
    ),
    *_among_the_highest(
        "lift",
        "The precision among {}, over the prevalence",
        lambda found, taken, positives, total: ratio(found, taken) * ratio(total, positives),
        undefined_when=NO_POSITIVES,
        rests_on="positives",
        bounds=(0.0, math.inf),
    ),
]
