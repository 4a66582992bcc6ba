"""The expanded textbook intervals (Hesterberg, 2015), against which the default's width is judged.

They are BCa for a model's own value, the percentile interval for a difference, and the normal
interval for a difference at a fixed operating point. Each is widened as Student's t would be.
"""

import numpy as np
from scipy import special, stats

from fasteval._intervals.finish import from_plain

_FEWEST_UNITS = 4


def units_behind(metric, truth, groups):
    """The independent units in the smallest class that the metric rests on."""
    units = np.arange(len(truth)) if groups is None else groups
    negatives, positives = (len(np.unique(units[truth == side])) for side in (0, 1))
    named = {"accuracy": negatives + positives, "sensitivity": positives, "specificity": negatives}
    return max(named.get(metric, min(positives, negatives)), _FEWEST_UNITS)


def expanded_bounds(difference, n_units):
    """The bounds of the baseline's value and of the difference. It must have `method="bca"`."""
    z = stats.t.ppf(0.975, n_units - 1) * np.sqrt(n_units / (n_units - 1))
    tail, own = special.ndtr(-z), difference.baseline_estimate
    defined = difference.replicates[np.isfinite(difference.replicates)]
    if own._interval is None or not len(defined):
        return (np.nan, np.nan), (np.nan, np.nan)
    of_own = from_plain(own._interval, own.replicates).bounds(z)
    if "@" in difference.metric and "max_fpr" not in difference.metric:
        return of_own, difference.value + z * defined.std(ddof=1) * np.array([-1, 1])
    return of_own, np.quantile(defined, [tail, 1 - tail])
