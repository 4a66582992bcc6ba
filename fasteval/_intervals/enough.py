"""Whether there are enough resamples and rows for an interval, or to call scores reversed."""

import math
from typing import Any, cast

import numpy as np

from fasteval._engine.sizes import LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.errors import plural
from fasteval._intervals.rules import critical_value
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import OF_SCORES, parse_metric
from fasteval._metrics.ranking import ranking_of

LEAST_BEYOND = 10

_FEWEST_RESAMPLES = 40  # With fewer, not even one lies beyond each end of a 95% interval.
_FEWEST_UNITS = 3  # The default interval covers about 50% with one group, and 80% with two.
_LEAST_IN_A_TAIL = 2.5
_NEGLIGIBLE = 0.25  # of the variance that the resamples show

CHANCE = 0.5
REVERSED = (
    "The AUC is below 0.5: these scores run the wrong way, so no threshold of them is of use as "
    "it stands. Check which class is positive, and whether `lower_is_positive` should be set."
)
# The command line puts its flags into warnings, but prints a table's notes as they are.
REVERSED_NOTE = f"{REVERSED} On the command line, that is --lower-is-positive."

_FAR_BELOW = 0.4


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


def is_below_chance(auc: Any, positives: Any, negatives: Any, level: float = 0.95) -> Any:
    """Judge an AUC that has no interval by the Mann-Whitney variance of useless scores."""
    spread = np.sqrt(ratio(positives + negatives + 1, 12 * positives * negatives))
    return auc + critical_value(level) * spread < CHANCE


def is_weighted_below_chance(auc: float, gains: Array, losses: Array) -> bool:
    """The same test at Kish's effective sizes, from each step's weights of the two classes.

    A step of tied rows counts as one row, so an AUC far below chance counts at any size.
    """
    if not _FAR_BELOW <= auc < CHANCE:
        return auc < _FAR_BELOW
    positives, negatives = (1 / float(((w / w.sum()) ** 2).sum()) for w in (gains, losses))
    return bool(is_below_chance(auc, positives, negatives))
