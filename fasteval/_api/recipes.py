"""From a comparison of training runs to one of the recipes that made them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, listing, plural, suggestion
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.finish import ROUNDING, Statistics, limits_of_a_difference
from fasteval._intervals.means import each, labels_of
from fasteval._intervals.rules import critical_value, quietly
from fasteval._intervals.runs import (
    RunSpread,
    difference_fields,
    differences_of,
    finished_recipes,
    rule_of_recipes,
)
from fasteval._metrics.confusion import Confusion, trusted
from fasteval._metrics.definition import MetricSpec
from fasteval._significance.pvalues import holm

Runs = dict[Any, list[Any]]  # each recipe's models


def checked_runs(runs: Any, models: Sequence[Any] | None, paired: bool) -> Runs:
    """Without `models`, the runs' names are not checked."""
    if not isinstance(runs, Mapping) or len(runs) < 2 or None in runs:
        raise InputError(
            "`runs` must give the models of two or more recipes, as in {'old': ['a1', 'a2', 'a3'], "
            "'new': ['b1', 'b2', 'b3']}."
        )
    found = {
        recipe: list(own) if isinstance(own, Iterable) and not isinstance(own, str) else [own]
        for recipe, own in runs.items()
    }
    for recipe, own in found.items():
        for model in own:
            if not isinstance(model, Hashable) or not (models is None or model in models):
                raise InputError(
                    f"`runs` names {model!r}, which is not a model. "
                    f"{suggestion(model, models or ())}"
                )
        if len(own) < 2:
            raise InputError(
                f"The recipe {recipe!r} has {plural(len(own), 'run')}, which cannot show how its "
                "runs vary. Train it at least twice, and better three times or more."
            )
        if paired and isinstance(runs[recipe], set | frozenset):
            raise InputError(f"`paired=True` matches runs by position. List those of {recipe!r}.")
    uses = Counter(model for own in found.values() for model in own)
    if repeated := [model for model, count in uses.items() if count > 1]:
        raise InputError(
            f"`runs` names {listing(repeated)} twice. A model is one run of one recipe."
        )
    if paired and len(set(counts := list(map(len, found.values())))) > 1:
        raise InputError(
            f"`paired=True` matches runs by position, but the recipes have {listing(counts)} runs. "
            "Give each as many, or leave it out."
        )
    return found


def recipe_differences(
    differences: Mapping[tuple[Any, str, Any], Difference],
    specs: Sequence[MetricSpec],
    segments: Sequence[Any],
    runs: Runs,
    paired: bool,
) -> tuple[dict[tuple[Any, str, Any], Difference], dict[str, Array]]:
    """The recipes' differences in a comparison's order, and each metric's `RecipePairs.table`."""
    first = next(iter(differences.values()))
    found, tables = {}, {}
    for spec in specs:

        def of_model(model: Any, metric: str = spec.name) -> list[Difference]:
            return [differences[model, metric, segment] for segment in segments]

        recipes = []
        for name, models in runs.items():
            changes = {model: of_model(model) for model in models if model != first.baseline}
            own = {model: [d.model_estimate for d in by] for model, by in changes.items()}
            own[first.baseline] = [d.baseline_estimate for d in next(iter(changes.values()))]
            estimates = {model: own[model] for model in models}
            recipes.append(_Recipe(name, spec, estimates, list(changes.values())))
        baseline, *others = recipes
        by_recipe = [recipe.against(baseline, paired) for recipe in others]
        for place, segment in enumerate(segments):
            alike = [own[place] for own in by_recipe]
            for one, adjusted in zip(alike, holm(each(alike, "pvalue")).tolist(), strict=True):
                found[one.model, spec.name, segment] = replace(one, pvalue_adjusted=adjusted)
        tables[spec.name] = np.full((3, len(runs), len(runs)), np.nan)
        for (i, recipe), (j, other) in permutations(enumerate(recipes), 2):
            spread = RunSpread.of(recipe.values[:, 0], other.values[:, 0], paired)
            tables[spec.name][:, i, j] = recipe.allowances(other)[0, 0], *spread
    keys = ((r, spec.name, s) for s in segments for spec in specs for r in list(runs)[1:])
    return {key: found[key] for key in keys}, tables


def mean_confusions(confusions: Mapping[Any, Confusion], runs: Runs) -> dict[Any, Confusion]:
    """Each recipe's mean matrix, if the models have theirs."""
    return {
        recipe: trusted(
            np.mean([confusions[model].matrix for model in own], axis=0),
            confusions[own[0]]._classes,
        )
        for recipe, own in runs.items()
        if confusions
    }


@dataclass(frozen=True)
class _Recipe:
    """One metric of one recipe. Each list runs through the segments.

    Attributes:
        runs: Each run's own estimates.
        changes: Each run's differences from the model that was the baseline, if it is another.
    """

    name: Any
    spec: MetricSpec
    runs: Mapping[Any, Sequence[Estimate]]
    changes: Sequence[Sequence[Difference]]

    @cached_property
    def values(self) -> Array:
        return np.array([each(own, "value") for own in self.runs.values()])

    @cached_property
    def estimates(self) -> list[Estimate]:
        runs, value = list(self.runs.values()), self.values.mean(axis=0)
        replicates, bound = (
            np.mean([each(own, name) for own in runs], axis=0)
            for name in ("replicates", "error_bound")
        )
        statistics = Statistics(value, replicates, bound, abs(value), self.spec.bounds)
        allowances = np.mean([_beyond_normal(own) for own in runs], axis=0)
        level = runs[0][0].confidence_level
        finished = finished_recipes(statistics, allowances, RunSpread.of(self.values), level)
        return [
            Estimate(
                **finished.fields(place, parts[0]._scheme * (finished.name(place) != "none")),
                **labels_of(parts[0]),
                _doubt=_first_doubt(parts),
                _over="runs",
                _parts=dict(zip(self.runs, parts, strict=True)),
            )
            for place, parts in enumerate(zip(*runs, strict=True))
        ]

    def allowances(self, other: "_Recipe") -> Array:
        """For a difference and for its gate: what the runs' own differences have on average."""
        # A copy of the baseline says nothing of how the recipes differ, unless all runs are such.
        errors = [each(own, "standard_error") for own in (*self.changes, *other.changes)]
        is_copy = np.array(errors)[:, None] <= ROUNDING
        allowances = np.concatenate([own._allowances for own in (self, other) if own.changes])
        return np.asarray(allowances.mean(axis=0, where=~is_copy | is_copy.all(axis=0)))

    @cached_property
    def _allowances(self) -> Array:
        sides = [[_beyond_normal(own), _beyond_normal(own, of_gate=True)] for own in self.changes]
        return np.max(sides, axis=2)

    def against(self, baseline: "_Recipe", paired: bool) -> list[Difference]:
        limits, level = limits_of_a_difference(self.spec), self.estimates[0].confidence_level
        statistics = differences_of(self.estimates, baseline.estimates, limits)
        spread, (usual, of_gate) = (
            RunSpread.of(self.values, baseline.values, paired),
            self.allowances(baseline),
        )
        finished = finished_recipes(statistics, [usual] * 2, spread, level, is_tested=True)
        low, high = rule_of_recipes(statistics, [of_gate] * 2, spread, level).bounds(
            critical_value(level)
        )
        gates = np.transpose([low - statistics.error_bound, high + statistics.error_bound]).tolist()
        return [
            Difference(
                **difference_fields(finished, place, self.estimates[place]),
                model=self.name,
                baseline=baseline.name,
                pvalue_adjusted=np.nan,
                baseline_estimate=baseline.estimates[place],
                _gate_bounds=None if np.isnan(finished.low[place]) else tuple(gates[place]),
                _doubt=_first_doubt(changes),
            )
            for place, changes in enumerate(zip(*self.changes, *baseline.changes, strict=True))
        ]


def _first_doubt(estimates: Iterable[Estimate]) -> str:
    return next((own._doubt for own in estimates if own._doubt), "")


@quietly
def _beyond_normal(estimates: Sequence[Estimate], *, of_gate: bool = False) -> Array:
    """How much further than a normal one each interval reaches, down and up.

    That is its allowance for skewness, few units and unseen rows, which more runs do not lessen.
    """
    bounds = [(of_gate and getattr(e, "_gate_bounds", None)) or (e.low, e.high) for e in estimates]
    normal = critical_value(estimates[0].confidence_level) * each(estimates, "standard_error")
    reaches = abs(np.transpose(bounds) - each(estimates, "value")) - each(estimates, "error_bound")
    # Resamples that all agree give some methods no interval, and there is then nothing to add.
    is_constant = np.isnan(reaches) & ~each(estimates, "_is_withheld")
    return np.where(is_constant, 0, np.maximum(reaches - normal, 0))
