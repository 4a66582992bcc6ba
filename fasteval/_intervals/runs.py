"""Intervals of training recipes, which allow for the luck of both the runs and the rows.

The rows' part comes from the replicates of the mean over runs, and the runs' part is Student's.
Their reaches add as squares. Satterthwaite's degrees of freedom for the sum would be narrower, and
too bold when three runs happen to agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.finish import Choices, Finished, Statistics, finish, minus, picked
from fasteval._intervals.means import each, labels_of
from fasteval._intervals.rules import (
    Mover,
    Rule,
    Stretched,
    Welch,
    critical_value,
    quietly,
    unwidened,
)
from fasteval._significance.pvalues import holm

METHOD = "runs and rows"


class RunSpread(NamedTuple):
    """The standard error that is due to the runs, and its degrees of freedom."""

    error: Array
    df: Array

    @classmethod
    @quietly
    def of(cls, values: Array, baseline: Array | None = None, paired: bool = False) -> "RunSpread":
        """Of the mean of `values`, less that of any `baseline`. The runs are on the first axis."""
        sides = (
            [values] if baseline is None else [values - baseline] if paired else [values, baseline]
        )
        variances = [own.var(axis=0, ddof=1) / len(own) for own in sides]
        total = np.sum(variances, axis=0)
        inverse = sum(
            (v / total) ** 2 / (len(own) - 1) for v, own in zip(variances, sides, strict=True)
        )
        # Welch's df is too high if a few runs agree by luck, beside many that are steady.
        fewest, most = min(map(len, sides)), max(map(len, sides))
        df = np.minimum(np.divide(1, inverse), (fewest - 1) * (1 + fewest / most))
        return cls(np.sqrt(total), np.where(total > 0, df, 1.0))


def with_runs(value: Any, of_rows: Rule, spread: RunSpread) -> Mover:
    return Mover((value, 0.0), (of_rows, Welch(0.0, *spread)), 0.0)


def rows_part(estimate: Estimate) -> Rule:
    """The rule that a recipe's estimate would have if its runs were all that there are."""
    return cast(Mover, unwidened(estimate._at_any_level())).parts[0]


def chance_from_runs(difference: Difference, excess: float) -> float:
    """How often the luck of the runs alone would make a difference of recipes so much worse."""
    own, baseline = (
        each(list(side._parts.values()), "value")
        for side in (difference.model_estimate, difference.baseline_estimate)
    )
    rule = unwidened(difference._at_any_level())
    # A difference without an interval does not record whether its runs are paired.
    runs = rule.parts[1] if isinstance(rule, Mover) else Welch(0.0, *RunSpread.of(own, baseline))
    # An equal recipe would vary as the baseline does, so its own unsteadiness is no excuse.
    error, df = RunSpread.of(baseline)
    if_equal = Welch(0.0, error * np.sqrt(1 + len(baseline) / len(own)), df)
    chances = [replace(cast(Welch, one), value=excess).pvalue() for one in (runs, if_equal)]
    return float(np.nan_to_num(chances).min()) / 2


@quietly
def rule_of_recipes(
    statistics: Statistics, allowances: Sequence[Array], spread: RunSpread, level: float
) -> Rule:
    """`allowances` are how much further than a normal interval the rows' part reaches each way."""
    value, reach = statistics.value, critical_value(level) * statistics.spread.standard_error
    of_rows = Stretched(value, value - reach - allowances[0], value + reach + allowances[1], level)
    return with_runs(value, of_rows, spread)


@quietly
def finished_recipes(
    statistics: Statistics,
    allowances: Sequence[Array],
    spread: RunSpread,
    level: float,
    *,
    is_tested: bool = False,
) -> Finished:
    rule = rule_of_recipes(statistics, allowances, spread, level)
    choices = Choices(~np.isnan(statistics.value))
    choices.offer(METHOD, ~np.isnan(np.add(*allowances)), lambda at: picked(rule, at))
    choices.offer(METHOD, True)
    finished = finish(statistics, choices.made, level, is_tested=is_tested)
    finished.standard_error[:] = np.hypot(finished.standard_error, spread.error)
    return finished


def differences_of(
    own: Sequence[Estimate], others: Sequence[Estimate], limits: tuple[float, float]
) -> Statistics:
    return Statistics(
        minus(each(own, "value"), each(others, "value")),
        minus(each(own, "replicates"), each(others, "replicates")),
        each(own, "error_bound") + each(others, "error_bound"),
        abs(each(own, "value")),
        limits,
    )


def difference_fields(finished: Finished, index: int, own: Estimate) -> dict[str, Any]:
    """Those that every difference of recipes has. `own` is the first recipe's estimate."""
    name = finished.name(index)
    return (
        finished.fields(index, own._scheme * (name != "none"))
        | labels_of(own)
        | {
            "pvalue": float(finished.pvalue[index]),
            "test": name if name == "none" else "welch",
            "model_estimate": own,
            "_over": "runs",
        }
    )


@dataclass(frozen=True)
class RecipePairs:
    """What `AllPairs` is to models. Holm's method allows for the pairs, as no runs are resampled.

    Attributes:
        table: By two recipes: the allowance of their difference, and then its `RunSpread`.
    """

    differences: Sequence[Difference]
    table: Array
    limits: tuple[float, float]

    @cached_property
    def own(self) -> list[Estimate]:
        return [
            self.differences[0].baseline_estimate,
            *(d.model_estimate for d in self.differences),
        ]

    @cached_property
    def models(self) -> list[object]:
        return [self.differences[0].baseline, *(d.model for d in self.differences)]

    @cached_property
    def values(self) -> Array:
        own = each(self.own, "value")
        return minus(np.repeat(own[:, None], len(own), axis=1), own)

    @cached_property
    def adjusted(self) -> Array:
        pairs, adjusted = np.triu_indices(len(self.own), 1), np.full(self.values.shape, np.nan)
        finished = self._finished(*pairs)
        # The floor that the resamples set on a p-value would, multiplied, hide every difference.
        pvalues = np.full(len(pairs[0]), np.nan)
        for _, places, rule, _ in finished.choices:
            is_exact = finished.statistics.error_bound[places] == 0
            pvalues[places] = np.where(
                is_exact, rule.pvalue() if rule else np.nan, finished.pvalue[places]
            )
        adjusted[pairs] = np.maximum(holm(pvalues), finished.pvalue)
        return np.fmin(adjusted, adjusted.T)

    def between(self, i: Array, j: Array) -> list[Difference]:
        finished = self._finished(i, j)
        return [
            Difference(
                **difference_fields(finished, index, self.own[first]),
                model=self.models[first],
                baseline=self.models[second],
                pvalue_adjusted=float(self.adjusted[first, second]),
                baseline_estimate=self.own[second],
            )
            for index, (first, second) in enumerate(zip(i.tolist(), j.tolist(), strict=True))
        ]

    def _finished(self, i: Array, j: Array) -> Finished:
        own, others = ([self.own[place] for place in places] for places in (i, j))
        allowance, *spread = self.table[:, i, j]
        statistics, level = differences_of(own, others, self.limits), own[0].confidence_level
        return finished_recipes(
            statistics, [allowance] * 2, RunSpread(*spread), level, is_tested=True
        )
