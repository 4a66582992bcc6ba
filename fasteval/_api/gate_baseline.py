"""Refusing a baseline that is clearly worse than chance, since a coin would pass against it."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from fasteval._api.curve import Curve
from fasteval._engine.sizes import LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._inputs.errors import InputError
from fasteval._intervals.direction import CHANCE, is_below_chance
from fasteval._intervals.estimate import Estimate
from fasteval._intervals.rules import critical_value
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.definition import MetricSpec

_RISK = 2e-4  # two-sided, for each sign


def require_skill(
    name: object,
    gated: Collection[MetricSpec],
    estimates: Mapping[MetricSpec, Estimate],
    sizes: SampleSizes,
    curve: Curve | None,
    matrix: Confusion | None,
) -> None:
    """The estimates, curve and matrix are the baseline's. Only what is gated is held against it."""
    reads_labels = {spec.needs == "labels" for spec in gated if spec.needs != "results"}
    # One class of many can be below chance in a model that is fit to be the baseline. Labels are
    # judged by their matrix, since a useless model with no hits has a low MCC with little spread.
    kinds = reads_labels if matrix is None else reads_labels - {True}
    of_all = {
        spec: own
        for spec, own in estimates.items()
        if (spec.needs == "labels") in kinds and (spec.label is None or spec in gated)
    }
    signs = list(_of_estimates(of_all, sizes))
    if curve is not None and False in reads_labels:
        signs += _of_curve(curve, sizes)
    if matrix is not None and True in reads_labels:
        signs += _of_matrix(matrix, sizes)
    if signs:
        metric, value, chance = signs[0]
        raise InputError(
            f"The baseline {name!r} has a {metric} of {value:.3f}, clearly below the {chance:.3g} "
            "of chance, so a coin would pass against it. Check `pos_label`, or give "
            "`lower_is_positive` if its scores fall. If it is truly so bad, name another "
            "`baseline`."
        )


_Signs = Iterator[tuple[str, float, float]]  # a metric's name, its value, and that of chance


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


def _of_curve(curve: Curve, sizes: SampleSizes) -> _Signs:
    positive = sizes.classes.positive
    if positive is None or not min(sides := sizes.sides(sizes.effective, positive)):
        return
    auc = float(curve.metric("roc_auc"))
    if is_below_chance(auc, sides[0], sides[1], 1 - _RISK):
        yield "roc_auc", auc, CHANCE


def _of_matrix(matrix: Confusion, sizes: SampleSizes) -> _Signs:
    """Judge the balanced accuracy by the largest variance that the classes' recalls can have."""
    counts, n = matrix.matrix, sizes.effective[:-1]
    if len(counts) != len(n):  # A threshold sets one class against the rest.
        n = np.array(sizes.sides(sizes.effective, sizes.classes.positive or 0))
    totals = counts.sum(axis=1)
    occurs = totals > 0
    if occurs.sum() < 2:
        return
    shares = counts[occurs][:, occurs] / totals[occurs, None]
    value, chance = float(shares.diagonal().mean()), float(shares.mean())
    error = math.sqrt((0.25 / np.maximum(n[n > 0], 1)).sum()) / len(shares)
    if value + critical_value(1 - _RISK) * error < chance:
        yield "balanced_accuracy", value, chance
