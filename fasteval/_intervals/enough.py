"""How many resamples, rows and groups it takes for a resampled interval to exist at all."""

import math
from typing import Any, cast

import numpy as np

from fasteval._engine.sizes import LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import plural
from fasteval._metrics.defaults import OF_SCORES
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import parse_metric
from fasteval._metrics.ranking import ranking_of

LEAST_BEYOND = 10

_FEWEST_RESAMPLES = 40  # With fewer, not even one lies beyond each end of a 95% interval.
_FEWEST_UNITS = 3  # The default interval covers about 50% with one group, and 80% with two.
_LEAST_IN_A_TAIL = 2.5
_NEGLIGIBLE = 0.25  # of the variance that the resamples show


def enough_resamples(level: float) -> int:
    """How many resamples place the ends of an interval reliably."""
    return math.ceil(round(2 * _LEAST_IN_A_TAIL / (1 - level), 6))


def lacks_resamples(n_defined: Any, n_resamples: int, level: float | None = None) -> Any:
    """Whether these resamples give no interval. Quantiles need more at a high `level`."""
    return (2 * n_defined < n_resamples) | (n_defined < _least_resamples(level))


def too_few_resamples(n_defined: int, n_resamples: int, level: float | None = None) -> str:
    """What `lacks_resamples` finds in words, or else ""."""
    if not lacks_resamples(n_defined, n_resamples, level):
        return ""
    if 2 * n_defined < n_resamples:
        return (
            f"it is undefined in {n_resamples - n_defined:,} of {plural(n_resamples, 'resample')}"
        )
    least = _least_resamples(level)
    return f"it takes {least:,} resamples and has {n_defined:,}, so raise `n_resamples`"


def _least_resamples(level: float | None) -> int:
    return max(_FEWEST_RESAMPLES, math.floor(round(2 / (1 - (level or 0)), 6)))


def least_error(spec: MetricSpec, sizes: SampleSizes) -> Array:
    """The standard error that resamples must exceed to show how the metric varies, or -1.

    It is infinite where the rows or groups are too few for any.
    """
    is_mean = (sizes.n_classes > 2) & spec.is_mean_over_classes
    # Without groups, the allowance for an unseen row serves any other metric.
    is_few = (sizes.behind(spec, sizes.units) < _FEWEST_UNITS) & (
        sizes.is_grouped | (is_mean & (spec.needs == "labels"))
    )
    if not np.any(is_few):
        return np.array(-1.0)
    least = np.where(is_mean, np.sqrt(_unseen_variance(spec, sizes) / _NEGLIGIBLE), np.inf)
    return np.where(is_few & sizes.is_short(spec, LEAST_UNITS_FOR_AUTO), least, -1.0)


def why_no_band(sizes: SampleSizes, n_defined: int, settings: Settings) -> str:
    """Why a curve or its best threshold gets no interval, or else ""."""
    if least_error(spec := parse_metric(OF_SCORES), sizes) > 0:
        return sizes.shortfall(spec, LEAST_UNITS_FOR_AUTO)
    return too_few_resamples(n_defined, settings.n_resamples, settings.confidence_level)


def _unseen_variance(spec: MetricSpec, sizes: SampleSizes) -> Array:
    """The most that its smallest classes can add to the variance of a mean over the classes."""
    by_class, n_classes = sizes.units[:-1], sizes.n_classes
    inverse = (((by_class > 0) & (by_class < _FEWEST_UNITS)) / np.maximum(by_class, 1)).sum(axis=0)
    spread = spec.definition.span(n_classes) / 2 / n_classes
    return np.where(inverse > 0, spread**2 * np.maximum(inverse, 1e-300), np.inf)


def rows_beyond(spec: MetricSpec, sizes: SampleSizes) -> Any:
    """The fewest rows beyond the metric's operating point, which are infinite if it has none."""
    ranking = ranking_of(spec)
    if ranking is None or ranking.beyond is None or spec.is_absent_from(sizes.classes):
        return np.inf
    side, share = ranking.beyond(*spec.parameters)
    keys = spec.rankings(sizes.classes)
    rows = np.array([key.sides(sizes.observations, sizes.n)[side == "negative"] for key in keys])
    return np.floor(share * (rows if spec.among else rows.min(axis=0)) + 1e-9)


def beyond_the_point(spec: MetricSpec, sizes: SampleSizes) -> str:
    """For one segment: the `rows_beyond` in words if they are too few, or else ""."""
    if (rows := rows_beyond(spec, sizes)) >= LEAST_BEYOND:
        return ""
    side, _ = cast(Any, spec.definition).beyond(*spec.parameters)
    return f"the {rows:.0f} {side} rows beyond its operating point"
