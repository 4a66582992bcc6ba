"""A metric on one fold as a search needs it: a number that ranks the candidates, and never NaN."""

import math
from dataclasses import replace

import numpy as np

from fasteval._engine.scorer import observed_values
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats, InputError
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import parse_metric
from fasteval._rows.sample import Predictions, Sample


def fold_score(spec: MetricSpec, sample: Sample, caveats: Caveats) -> float:
    """The metric's value or, where it has none, what scikit-learn's scorers take in its place."""
    value = float(observed_values([spec], sample)[0])
    if not math.isnan(value):
        return value
    weights = sample.design.observed_weights
    support = np.bincount(sample.truth, weights if len(weights) else None, len(sample.classes))
    if (parts := _of_each_class(spec, sample)) and np.count_nonzero(support) > 1:
        values = observed_values(parts, sample)
        for place in np.flatnonzero(np.isnan(values) & (support > 0)):
            values[place] = _without_credit(parts[place], sample, support, caveats)
        kept = ~np.isnan(values)
        if not kept.all():
            caveats.undefined(f"{spec.name} leaves out the classes that a test set lacks.")
        return float(spec.averaged(values[kept], support[kept]))
    return _without_credit(spec, sample, support, caveats)


def _of_each_class(spec: MetricSpec, sample: Sample) -> list[MetricSpec]:
    if spec.key == "balanced_accuracy":
        spec = parse_metric("recall_macro")
    if spec.average not in ("macro", "weighted"):
        return []
    return [replace(spec, average=None, label=str(label)) for label in sample.classes.labels]


def _without_credit(spec: MetricSpec, sample: Sample, support: Array, caveats: Caveats) -> float:
    """0 where only the predictions are at fault, as in the precision of a model that calls none."""
    why = spec.definition.undefined_when
    if spec.needs == "labels" and spec.higher_is_better and spec.bounds[1] == 1:
        perfect = replace(sample, models=[Predictions(labels=sample.truth)])
        if not math.isnan(observed_values([spec], perfect)[0]):
            caveats.undefined(f"{spec.name} counts as 0 where {why}.")
            return 0.0
    remedy = "Choose a `metric` that every model has a value of."
    if not support.all():
        remedy = "Give a `cv` whose test sets all hold every class, such as fewer stratified folds."
    raise InputError(
        f"{spec.name} has no value on a test set, as {why}, and a search cannot rank NaN. {remedy}"
    )
