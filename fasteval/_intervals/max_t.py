"""P-values that allow for a whole family of tests, by the largest standardised replicate."""

from collections.abc import Iterable

import numpy as np

from fasteval._engine.resample import spread_of
from fasteval._inputs.arrays import Array


def standardised(replicates: Array, noise: float = 0.0) -> tuple[Array, Array]:
    """Each row's deviations divided by its standard deviation, and the standard deviations.

    Undefined replicates count as 0, as do all those of a row that varies by no more than `noise`.
    """
    spread = spread_of(replicates)
    if not np.isfinite(spread.standard_error).all():
        spread = spread_of(replicates := np.where(np.isinf(replicates), np.nan, replicates))
    errors = np.where(spread.standard_error > noise, spread.standard_error, 0)
    deviations = replicates - spread.mean[:, None]
    deviations *= 1 / np.where(errors > 0, errors, np.inf)[:, None]
    if (spread.n_defined < replicates.shape[1]).any():
        deviations[np.isnan(deviations)] = 0
    return deviations, errors


def largest(blocks: Iterable[Array]) -> Array:
    """Each resample's largest absolute value, over all blocks of standardised replicates."""
    return np.max([np.maximum(own.max(axis=0), -own.min(axis=0)) for own in blocks], axis=0)


def adjusted(scores: Array, pvalues: Array, maxima: Array) -> Array:
    """How often the largest replicate reaches each test's own z score. NaN stays NaN."""
    n_reaching = len(maxima) - np.sort(maxima).searchsorted(abs(scores))
    return np.maximum((1 + n_reaching) / (1 + len(maxima)), pvalues)
