"""Holm's correction for testing several hypotheses at once."""

import numpy as np

from fasteval._inputs.arrays import Array


def holm(pvalues: Array) -> Array:
    """Step-down adjusted p-values, in the order given. NaN stays NaN and is not in the family."""
    given = np.asarray(pvalues, dtype=float)
    flat = given.ravel()
    size = np.count_nonzero(~np.isnan(flat))
    order = np.argsort(flat, kind="stable")[:size]  # NaN sorts last
    adjusted = np.full(len(flat), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(flat[order] * np.arange(size, 0, -1)), 1)
    return adjusted.reshape(given.shape)
