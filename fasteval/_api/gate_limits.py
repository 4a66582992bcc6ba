"""A gate's margins, and refusing a gate that no model could fail."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fasteval._api.result import Findings
from fasteval._engine.evidence import Skill
from fasteval._engine.sizes import LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import real_number
from fasteval._intervals.enough import CHANCE, is_below_chance
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.rules import critical_value
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.names import parse_metric

_RISK = 2e-4  # two-sided, for each sign
_FAR_BELOW = 0.7  # of chance

_Signs = Iterator[tuple[str, float, float]]  # a metric's name, its value, and that of chance


class Margin(NamedTuple):
    """A loss in the metric's units or, if it is relative, as a share of the baseline's value."""

    size: float
    is_relative: bool

    @classmethod
    def of(cls, given: Any, name: str) -> "Margin":
        is_relative = isinstance(given, str) and given.strip().endswith("%")
        try:
            size = float(given.strip()[:-1]) / 100 if is_relative else real_number(given, name)
        except ValueError:
            size = math.nan
        if not 0 <= size < math.inf:
            raise InputError(
                f"In `{name}`, a margin is the loss to tolerate: a number from 0, such as 0.005, "
                f"or a share of the baseline's value, such as '1%'. It cannot be {given!r}."
            )
        return cls(size, is_relative)

    def in_units_of(self, difference: Difference) -> float:
        value = difference.baseline_estimate.value
        if self.is_relative and value == 0:
            segment = difference.segment
            where = "" if segment is None else f" in segment {segment!r}"
            raise InputError(
                f"The baseline's {difference.metric} is 0{where}, so a margin of "
                f"{100 * self.size:g}% of it means nothing. Give a number in the metric's own "
                f"units in `{'margins' if segment is None else 'segment_margins'}`."
            )
        return self.size * abs(value) if self.is_relative else self.size


def parse_margins(findings: Findings, given: Any, name: str) -> dict[MetricSpec, Margin]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"`{name}` must map each metric to the loss to tolerate, as in "
            f"{{{findings.metrics[0]!r}: 0.005}}, not {given!r:.60}."
        )
    margins = {}
    for wanted, margin in given.items():
        for spec in _named(findings, wanted):
            if spec.higher_is_better is None:
                raise InputError(
                    f"{spec.name!r} is neither better high nor low, so it has no loss. Take it "
                    f"out of `{name}`."
                )
            if spec in margins:
                raise InputError(f"`{name}` gives {spec.name!r} two margins. Keep one.")
            margins[spec] = Margin.of(margin, name)
    return margins


def _named(findings: Findings, wanted: Any) -> list[MetricSpec]:
    """One metric or, for a name such as `recall[*]`, that of each class."""
    if isinstance(wanted, str) and f"[{EVERY_CLASS}]" in wanted and wanted not in findings.metrics:
        every = parse_metric(wanted)
        of_a_class = (spec for spec in findings._specs if spec.label is not None)
        if found := [spec for spec in of_a_class if replace(spec, label=EVERY_CLASS) == every]:
            return list(dict.fromkeys(found))
    return [findings._specs[findings.metrics.index(findings._metric(wanted))]]


def require_failable(
    spec: MetricSpec,
    margin: Margin,
    differences: Sequence[Difference],
    sizes: SampleSizes,
    name: str,
) -> None:
    """Refuse a margin, of the argument `name`, that none of these differences could exceed."""
    given = f"{100 * margin.size:g}%" if margin.is_relative else f"{margin.size:g}"
    remedy = "Give a smaller one."
    if not margin.is_relative and margin.size >= 0.5:
        remedy = f"It is in the metric's own units: for {given} in 100, give {margin.size / 100:g}."
    chance, (best, worst) = spec.definition.chance, _extremes(spec, sizes)
    if chance is not None and not margin.is_relative and margin.size >= best - chance:
        raise InputError(
            f"In `{name}`, a margin of {given} in {spec.name} would let a coin replace a perfect "
            f"model. {remedy}"
        )
    # Nothing is worse than a baseline at the very worst, so a pass against it is right.
    rooms = [(abs(own.baseline_estimate.value - worst), own) for own in differences]
    rooms = [(room, own) for room, own in rooms if room > 0]
    is_whole_range = not margin.is_relative and margin.size >= abs(best - worst)
    if is_whole_range or (rooms and all(margin.in_units_of(own) >= room for room, own in rooms)):
        most = max((room for room, _ in rooms), default=0)
        raise InputError(
            f"In `{name}`, no model could fail a margin of {given} in {spec.name}, since the "
            f"baseline has only {most:.3g} to lose. {remedy}"
        )


def _extremes(spec: MetricSpec, sizes: SampleSizes) -> tuple[float, float]:
    """The best and the worst value that the metric can take."""
    low, high = spec.bounds
    if spec.higher_is_better:
        return high, low
    if scope := spec.definition.scope(spec, sizes.classes, sizes.observations):
        return low, scope.ceiling
    return low, low + spec.definition.span(len(sizes.classes)) if math.isfinite(low) else high


def checked_skill(
    name: object,
    gated: Collection[MetricSpec],
    estimates: Mapping[MetricSpec, Estimate],
    sizes: SampleSizes,
    skill: Skill | None,
    matrix: Confusion | None,
) -> str:
    """Refuse a baseline that is clearly below chance. Only what is gated is held against it.

    One that is far below, but on too few groups to be sure, gives the reason why nothing passes.
    """
    reads_labels = {spec.needs == "labels" for spec in gated if spec.needs != "results"}
    # One class of many can be below chance in a model that is fit to be the baseline. Labels are
    # judged by their matrix, since a useless model with no hits has a low MCC with little spread.
    kinds = reads_labels if matrix is None else reads_labels - {True}
    of_all = {
        spec: own
        for spec, own in estimates.items()
        if (spec.needs == "labels") in kinds and (spec.label is None or spec in gated)
    }

    def signs(counts: Array) -> _Signs:
        if skill is not None and kinds:
            yield from _of_skill(skill, sizes, counts)
        if matrix is not None and True in reads_labels:
            yield from _of_matrix(matrix, sizes, counts)

    for metric, value, chance in chain(_of_estimates(of_all, sizes), signs(sizes.effective)):
        raise InputError(
            f"The baseline {name!r} has a {metric} of {value:.3f}, clearly below the {chance:.3g} "
            "of chance, so a coin would pass against it. Check `pos_label`, or give "
            "`lower_is_positive` if its scores fall. If it is truly so bad, name another "
            "`baseline`."
        )
    for metric, value, chance in signs(sizes.rows):
        if value < _FAR_BELOW * chance:
            return (
                f"the baseline's {metric} of {value:.3f} is below the {chance:.3g} of chance, so a "
                "coin might pass too. Check `pos_label` and `lower_is_positive`"
            )
    return ""


def _of_estimates(estimates: Mapping[MetricSpec, Estimate], sizes: SampleSizes) -> _Signs:
    """These allow for groups as they are, where the other signs count each as a single row."""
    chances = {spec: at for spec in estimates if (at := spec.definition.chance) is not None}
    for spec, chance in chances.items():
        own, level = estimates[spec], 1 - _RISK / len(chances)
        if own.high < chance and not sizes.shortfall(spec, LEAST_UNITS_FOR_AUTO):
            intervals = own._at_any_level(), own._stretched()
            is_clear = all(
                interval.bounds(critical_value(level))[1] < chance for interval in intervals
            )
            # A useless model is often a little below chance with hardly any spread, where a class
            # or a call is rare.
            if is_clear and own.value < chance - (spec.bounds[1] - chance) / 10:
                yield spec.name, own.value, chance


def _of_skill(skill: Skill, sizes: SampleSizes, counts: Array) -> _Signs:
    positive = sizes.classes.positive
    sides = [counts[-1]] * 2 if positive is None else sizes.sides(counts, positive)
    n_positive, n_negative = np.minimum(sides, skill[1:])
    if is_below_chance(skill.auc, n_positive, n_negative, 1 - _RISK):
        yield "roc_auc", skill.auc, CHANCE


def _of_matrix(matrix: Confusion, sizes: SampleSizes, trials: Array) -> _Signs:
    """Judge the balanced accuracy by the largest variance that the classes' recalls can have."""
    counts, n = matrix.matrix, trials[:-1]
    if len(counts) != len(n):  # A threshold sets one class against the rest.
        n = np.array(sizes.sides(trials, sizes.classes.positive or 0))
    totals = counts.sum(axis=1)
    occurs = totals > 0
    if occurs.sum() < 2:
        return
    shares = counts[occurs][:, occurs] / totals[occurs, None]
    value, chance = float(shares.diagonal().mean()), float(shares.mean())
    error = math.sqrt((0.25 / np.maximum(n[n > 0], 1)).sum()) / len(shares)
    if value + critical_value(1 - _RISK) * error < chance:
        yield "balanced_accuracy", value, chance
