"""How many resamples, rows and groups it takes for a resampled interval to exist at all."""

import math

from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.sizes import LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._inputs.errors import plural
from fasteval._metrics.defaults import OF_SCORES
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import parse_metric

_FEWEST_RESAMPLES = 40  # With fewer, not even one lies beyond each end of a 95% interval.
_FEWEST_UNITS = 3  # The default interval covers about 50% with one group, and 80% with two.
_LEAST_IN_A_TAIL = 2.5
_NEGLIGIBLE = 0.25  # of the variance that the resamples show


def enough_resamples(level: float) -> int:
    """How many resamples place the ends of an interval reliably."""
    return math.ceil(round(2 * _LEAST_IN_A_TAIL / (1 - level), 6))


def too_few_resamples(n_defined: int, n_resamples: int, level: float | None = None) -> str:
    """Why these resamples give no interval, or else "". Quantiles need more at a high `level`."""
    least = max(_FEWEST_RESAMPLES, math.floor(round(2 / (1 - (level or 0)), 6)))
    if 2 * n_defined < n_resamples:
        return (
            f"it is undefined in {n_resamples - n_defined:,} of {plural(n_resamples, 'resample')}"
        )
    if n_defined < least:
        return f"it takes {least:,} resamples and has {n_defined:,}, so raise `n_resamples`"
    return ""


def too_few_units(spec: MetricSpec, sizes: SampleSizes, standard_error: float = 0.0) -> str:
    """Why resampling these rows or groups cannot show how the metric varies, or else ""."""
    if sizes.behind(spec, sizes.units) >= _FEWEST_UNITS:
        return ""
    is_mean = len(sizes.classes) > 2 and spec.is_mean_over_classes
    if is_mean and _unseen_variance(spec, sizes) < _NEGLIGIBLE * standard_error**2:
        return ""
    # Without groups, the allowance for an unseen row serves any other metric.
    if not (sizes.is_grouped or (is_mean and spec.needs == "labels")):
        return ""
    shortfall = sizes.shortfall(spec, LEAST_UNITS_FOR_AUTO)
    return shortfall[1] if shortfall else ""


def why_no_band(sizes: SampleSizes, n_defined: int, settings: Settings) -> str:
    """Why a curve or its best threshold gets no interval, or else ""."""
    return too_few_units(parse_metric(OF_SCORES), sizes) or too_few_resamples(
        n_defined, settings.n_resamples, settings.confidence_level
    )


def _unseen_variance(spec: MetricSpec, sizes: SampleSizes) -> float:
    """The most that its smallest classes can add to the variance of a mean over the classes."""
    by_class, n_classes = sizes.units[:-1], len(sizes.classes)
    few = by_class[(by_class > 0) & (by_class < _FEWEST_UNITS)]
    spread = spec.definition.span(n_classes) / 2 / n_classes
    return spread**2 * float((1 / few).sum()) if len(few) else math.inf


def floored(pvalue: float, n_defined: int, level: float) -> float:
    """A p-value no lower than the resamples can show, unless that would contradict the interval."""
    floor = 2 / (n_defined + 1)
    return max(pvalue, floor) if floor < 1 - level else pvalue
