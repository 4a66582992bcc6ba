"""The criteria by which a best threshold is chosen."""

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.errors import InputError
from fasteval._kernels.optimum import CLOSENESS
from fasteval._metrics.confusion import Confusion, label_metric
from fasteval._metrics.definition import EVERY_CLASS, Metric, MetricSpec
from fasteval._metrics.labels import LabelDefinition
from fasteval._metrics.names import (
    DEFINITIONS,
    MetricLike,
    example_of,
    nearest_metrics,
    parse_metric,
)
from fasteval._rows.sweep import Optimum

NOISE = 1e-14  # Values that differ by less than this share are equal but for rounding.


def _distance_to_corner(cm: Confusion) -> Array:
    return np.hypot(ratio(cm.fp, cm.fp + cm.tn), ratio(cm.fn, cm.fn + cm.tp))


def parse_criterion(criterion: MetricLike) -> MetricSpec:
    """Parse 'closest', or a label metric that has a better direction."""
    if isinstance(criterion, str) and criterion.lower() == "closest":
        return parse_metric(Metric("closest", _distance_to_corner, higher_is_better=False))
    try:
        spec = parse_metric(criterion)
    except InputError:
        if not isinstance(criterion, str) or "@" in criterion:
            raise
        of_labels = [example_of(d) for d in DEFINITIONS.values() if d.needs == "labels"]
        advice = nearest_metrics(criterion, ["closest", *of_labels])
        raise InputError(f"There is no criterion {criterion!r}. {advice}") from None
    if spec.needs != "labels" or spec.higher_is_better is None:
        cause = "does not change with the threshold"
        if spec.needs == "labels":
            cause = "is no better when higher or lower"
        raise InputError(
            f"{spec.name!r} {cause}. Choose 'closest', or a label metric such as 'youden' or 'f1'."
        )
    if spec.label == EVERY_CLASS:
        raise InputError(f"{spec.name!r} is several metrics, and a criterion is one. Name a class.")
    return spec


def merit(confusion: Confusion, criterion: MetricSpec) -> Array:
    """The criterion, signed so that higher is better."""
    values = label_metric(confusion, criterion)
    return values if criterion.higher_is_better else -values


def first_best(merits: Array) -> Array:
    """Along the first axis, the first index whose merit is the highest but for rounding."""
    best = np.fmax.reduce(merits, axis=0)
    return (merits >= best - NOISE * np.abs(np.nan_to_num(best))).argmax(axis=0)


def no_best_threshold(criterion: MetricSpec) -> InputError:
    return InputError(
        f"There is no best threshold, because {criterion.name!r} is undefined at every one. "
        "Check that the truth holds both classes."
    )


def compiled_goal(criterion: MetricSpec) -> Optimum | None:
    """The kernel's objective for this criterion, or None if no kernel optimizes it."""
    definition = criterion.definition
    if isinstance(definition, LabelDefinition) and definition.goal is not None:
        return Optimum(definition.goal) if criterion.label is None else None
    is_closest = criterion.custom and criterion.custom.function is _distance_to_corner
    return Optimum(CLOSENESS) if is_closest else None
