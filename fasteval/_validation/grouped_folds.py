"""Stratified folds of whole groups, different on every repeat."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fasteval._inputs.arrays import Array


def grouped_folds(
    truth: Array, groups: Array, n_folds: int, n_repeats: int, seed: int
) -> Iterator[tuple[Array, Array]]:
    """Deal out the groups, each to the fold that has least of its classes so far.

    scikit-learn's StratifiedGroupKFold shuffles only among groups whose class counts are equally
    spread. Its repeats can therefore be copies, which a test would take for new evidence.
    """
    totals, sizes = np.bincount(truth), np.bincount(groups)
    cells, counts = np.unique(groups.astype(np.int64) * len(totals) + truth, return_counts=True)
    owners, classes = np.divmod(cells, len(totals))
    shares = counts / totals[classes]
    spans = [slice(*ends) for ends in pairwise(owners.searchsorted(np.arange(len(sizes) + 1)))]
    rng = np.random.default_rng(seed)
    for _ in range(n_repeats):
        held, n_rows = np.zeros((len(totals), n_folds)), np.zeros(n_folds, int)
        fold_of = np.empty(len(sizes), int)
        # Large groups tend to go first, so that small ones can even the folds out.
        for group in np.argsort(-np.bincount(owners, shares) * rng.random(len(sizes))):
            own, share = classes[spans[group]], shares[spans[group]]
            fold_of[group] = fold = np.lexsort((n_rows, share @ held[own]))[0]
            held[own, fold] += share
            n_rows[fold] += sizes[group]
        folds = fold_of[groups]
        for fold in range(n_folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
