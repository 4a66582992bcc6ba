"""Holm's correction for testing several hypotheses at once."""

import numpy as np

from fasteval._inputs.arrays import Array


def holm(pvalues: Array) -> Array:
    """Step-down adjusted p-values along the last axis. NaN stays NaN and is not in the family."""
    given = np.asarray(pvalues, dtype=float)
    order = np.argsort(given, kind="stable")  # NaN sorts last
    n_left = np.count_nonzero(~np.isnan(given), axis=-1, keepdims=True) - np.arange(given.shape[-1])
    raised = np.maximum.accumulate(np.take_along_axis(given, order, -1) * n_left, axis=-1)
    return np.take_along_axis(np.minimum(raised, 1), order.argsort(), -1)
