"""P-values that allow for a whole family of tests, by the largest standardised replicate."""

from collections.abc import Iterable

import numpy as np

from fasteval._inputs.arrays import Array


def standardised(replicates: Array, noise: float = 0.0) -> tuple[Array, Array]:
    """Each row's deviations divided by its standard deviation, and the standard deviations.

    Undefined replicates count as 0, as do all those of a row that varies by no more than `noise`.
    """
    is_defined = np.isfinite(replicates)
    if is_defined.all():
        counts, deviations = replicates.shape[1], replicates - replicates[:, :1]
        deviations -= deviations.mean(axis=1, keepdims=True)
    else:
        counts, known = is_defined.sum(axis=1), np.where(is_defined, replicates, 0)
        first = np.take_along_axis(known, is_defined.argmax(axis=1)[:, None], axis=1)
        deviations = (known - first) * is_defined
        deviations -= (deviations.sum(axis=1) / np.maximum(counts, 1))[:, None] * is_defined
    errors = np.sqrt(np.einsum("ij,ij->i", deviations, deviations) / np.maximum(counts - 1, 1))
    errors[errors <= noise] = 0
    deviations /= np.where(errors > 0, errors, np.inf)[:, None]
    return deviations, errors


def largest(blocks: Iterable[Array]) -> Array:
    """Each resample's largest absolute value, over all blocks of standardised replicates."""
    return np.max([np.maximum(own.max(axis=0), -own.min(axis=0)) for own in blocks], axis=0)


def adjusted(scores: Array, pvalues: Array, maxima: Array) -> Array:
    """How often the largest replicate reaches each test's own z score. NaN stays NaN."""
    n_reaching = len(maxima) - np.sort(maxima).searchsorted(abs(scores))
    return np.maximum((1 + n_reaching) / (1 + len(maxima)), pvalues)
