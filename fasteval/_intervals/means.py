"""The plain mean of one metric's estimates in several segments, from the draw that they share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array
from fasteval._intervals.auto import BIAS_OF_MANY_POINTS
from fasteval._intervals.estimate import Estimate
from fasteval._intervals.finish import ROUNDING, Statistics, stacked
from fasteval._intervals.rules import (
    Bootstrap,
    Rule,
    Stretched,
    critical_value,
    quietly,
    student,
)
from fasteval._metrics.definition import MetricSpec

SLIGHT_BIAS = 0.3  # in standard errors
_TRUE_BIAS = 1.5  # Resamples of a small segment show only part of its bias.


def each(parts: Sequence[Estimate], name: str) -> Array:
    return np.array([getattr(part, name) for part in parts])


@quietly
def deviations(parts: Sequence[Estimate]) -> Array:
    """Each part's replicates less its value, with the spread that the defined ones have.

    An undefined replicate counts as 0. Among many small segments, some one is nearly always so.
    """
    found = each(parts, "replicates") - each(parts, "value")[:, None]
    is_defined = np.isfinite(found)
    share = is_defined.sum(axis=1, keepdims=True) / max(found.shape[1], 1)
    return np.where(is_defined, found / np.sqrt(share), 0)


def mean_of(parts: Sequence[Estimate], limits: tuple[float, float]) -> Statistics:
    values = each(parts, "value")
    value, scale = values.mean(keepdims=True), abs(values).mean(keepdims=True)
    value[abs(value) < ROUNDING * scale] = 0
    replicates = value + deviations(parts).mean(axis=0, keepdims=True)
    bound = each(parts, "error_bound").mean(keepdims=True)
    return Statistics(value, replicates, bound, scale, limits)


@quietly
def rule_of_mean(
    mean: Statistics,
    parts: Sequence[Estimate],
    rules: Sequence[Rule],
    trials: Array,
    n_groups: int | None,
    spec: MetricSpec,
    settings: Settings,
) -> Rule:
    """The mean of the parts' own bounds, at a critical value that shrinks as the error does.

    A score interval at z / √k is the one that k times the data would give. So this keeps what each
    interval knows of skewness and of values at a bound, in the measure that is left after
    averaging. `trials` are the rows or groups behind each part.
    """
    if settings.n_resamples and not settings.is_auto:
        if settings.method == "percentile":
            return Bootstrap(mean.replicates)
        return Bootstrap.corrected(mean.replicates, mean.value)
    errors, z = each(parts, "standard_error"), critical_value(settings.confidence_level)
    error = math.hypot(*errors) / len(parts)
    if settings.n_resamples:
        errors, error = deviations(parts).std(axis=1), float(mean.replicates.std())
    if error > ROUNDING * mean.scale[0]:
        # A variance of n trials is short by 1 / n, which averaging does not shrink.
        unbiased = np.average(trials / (trials - 1), weights=errors**2)
        shrunk = error / errors.mean() * math.sqrt(unbiased)
    else:
        shrunk = 1.0 if n_groups else 1 / math.sqrt(len(parts))
    # Groups that span the segments give no more degrees of freedom than there are groups.
    z = student(z, n_groups - 1) if n_groups else z
    low, high = (own.mean(keepdims=True) for own in stacked(rules).bounds(z * min(shrunk, 1)))
    if settings.n_resamples:
        centre = mean.value - likely_bias(mean.spread.mean - mean.value, error, spec)
        low = np.where(centre < mean.value, np.minimum(low, centre - z * error), low)
        high = np.where(centre > mean.value, np.maximum(high, centre + z * error), high)
    return Stretched(mean.value, low, high, settings.confidence_level)


def likely_bias(shown: Any, error: Any, spec: MetricSpec) -> Any:
    """That of a mean over segments, given what its resamples show. It is 0 if it is slight.

    Averaging shrinks the error and not the bias, which may then matter as in no one part.
    """
    times = _TRUE_BIAS if spec.profile.is_smooth else BIAS_OF_MANY_POINTS
    return times * shown * (abs(shown) > SLIGHT_BIAS * error)


def labels_of(like: Estimate) -> dict[str, Any]:
    """The fields that say what an estimate is of."""
    names = ("metric", "segment", "n", "n_positive", "_counts_rows")
    return {name: getattr(like, name) for name in names}
