"""Metrics of the highest rows, for when only so many alerts can be followed up."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._metrics.definition import (
    NO_POSITIVES,
    NO_ROWS,
    MetricSpec,
    Parameter,
    Profile,
    Scope,
)
from fasteval._metrics.ranking import Binning, Envelope, RankingDefinition
from fasteval._rows.multilabel import in_all
from fasteval._rows.sweep import Sweep

# It takes the weights of the positives found, the rows taken, all positives and all rows.
Formula = Callable[[Any, Any, Any, Any], Array]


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


DEFINITIONS = [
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
