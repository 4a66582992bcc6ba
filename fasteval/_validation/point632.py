"""The .632 and .632+ estimates of the error rate (Efron and Tibshirani, 1997)."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec


def is_error_or_complement(spec: MetricSpec) -> bool:
    """Whether it is the share of all the rows whose label is wrong, or is right."""
    own = spec.definition
    is_share_of_rows = own.is_proportion and own.has_exact_test and not own.per_class
    return is_share_of_rows and spec.needs == "labels" and spec.higher_is_better is not None


def bootstrap_errors(
    truth: Array, apparent: Array, rows: Array, predicted: Array
) -> tuple[float, float]:
    """Both estimates. `predicted` is for `rows`, the out-of-bag rows of all resamples."""
    times_out = np.bincount(rows)
    times_wrong = np.bincount(rows, predicted != truth[rows])
    # Each row counts once, however often it was left out: this is not the mean over resamples.
    left_out = float(np.mean(times_wrong[times_out > 0] / times_out[times_out > 0]))
    shares = np.bincount(truth) / len(truth)
    no_information = 1 - float(shares[apparent].mean())
    return blend(float(np.mean(apparent != truth)), left_out, no_information)


def blend(apparent: float, left_out: float, no_information: float) -> tuple[float, float]:
    """The .632 and .632+ errors, from the apparent, leave-one-out and no-information errors."""
    point632 = 0.368 * apparent + 0.632 * left_out
    excess = min(left_out, no_information) - apparent
    overfitting = excess / (no_information - apparent) if excess > 0 else 0.0
    return point632, point632 + excess * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
