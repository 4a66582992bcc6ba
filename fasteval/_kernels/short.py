"""Check and rank a short column in one call, since call overhead outweighs the work on it."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels import steps
from fasteval._kernels.jit import kernel


@kernel(writes="order keys flags")
def rank_if_clean(truth: Array, scores: Array, order: Array, keys: Array, flags: Array) -> bool:
    """Fill in the flags of a ranking, given the ascending `order` of the scores.

    Returns whether the scores are finite and the truth holds both 0 and 1, and nothing else.
    """
    n, n_positive = len(order), 0
    for i in range(n):
        row = order[n - 1 - i]
        if not np.isfinite(scores[row]) or (truth[row] != 0 and truth[row] != 1):
            return False
        keys[i], flags[i] = scores[row], truth[row] == 1
        n_positive += truth[row] == 1
    steps.mark(keys, flags, order[:0])
    return 0 < n_positive < n
