"""P-values that every kind of comparison shares: the sign test's, and Holm's adjusted ones.

SciPy is imported only where it is needed, since it takes longer than many a comparison.
"""

import math

import numpy as np

from fasteval._inputs.arrays import Array

# Up to this many trials the tail is summed in integers, because at around a thousand trials the
# incomplete beta function underflows too early.
_MOST_COUNTED = 2_500
# In older SciPy that function's error grows with the trials, to 2e-5 at a trillion.
_MOST_FOR_BETA = 1_000_000
_NEAR_UNDERFLOW = 1e-200


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value of equal chances. On discordant pairs it is McNemar's."""
    fewer, more = sorted((int(wins), int(losses)))
    if more - fewer <= 1:
        return 1.0
    trials = fewer + more
    if trials > _MOST_FOR_BETA:
        return 2 * _saddlepoint_tail(more - fewer - 1, trials)
    if trials > _MOST_COUNTED:
        from scipy import special

        return min(1.0, 2 * float(special.betainc(float(more), fewer + 1.0, 0.5)))
    ways = tail = 1
    for count in range(fewer):
        ways = ways * (trials - count) // (count + 1)
        tail += ways
    return 2 * tail / (1 << trials)


def sign_tests(wins: Array, losses: Array) -> Array:
    """`sign_test` for arrays. Only those that the beta function could get wrong go one by one."""
    from scipy import special

    fewer, more = np.minimum(wins, losses), np.maximum(wins, losses)
    pvalues = np.where(more - fewer <= 1, 1.0, 2 * special.betainc(more, fewer + 1.0, 0.5))
    is_hard = (pvalues < _NEAR_UNDERFLOW) | (fewer + more > _MOST_FOR_BETA)
    pvalues[is_hard] = list(map(sign_test, fewer[is_hard], more[is_hard]))
    return pvalues


def _saddlepoint_tail(lead: int, trials: int) -> float:
    """Lugannani and Rice's formula. Past a million trials, its relative error is below 1e-9."""
    z = lead / math.sqrt(trials)
    if z > 40:
        return 0.0
    # `ratio` is the deviance over z^2, written as a series in which nothing cancels.
    ratio = sum((lead / trials) ** (2 * k - 2) / (k * (2 * k - 1)) for k in range(1, 8))
    root = z * math.sqrt(ratio)
    density = math.exp(-(root**2) / 2) / math.sqrt(2 * math.pi)
    return math.erfc(root / math.sqrt(2)) / 2 + density * (1 / z - 1 / root)


def holm(pvalues: Array) -> Array:
    """Step-down adjusted p-values along the last axis. NaN stays NaN and is not in the family."""
    given = np.asarray(pvalues, dtype=float)
    order = np.argsort(given, kind="stable")  # NaN sorts last
    n_left = np.count_nonzero(~np.isnan(given), axis=-1, keepdims=True) - np.arange(given.shape[-1])
    raised = np.maximum.accumulate(np.take_along_axis(given, order, -1) * n_left, axis=-1)
    return np.take_along_axis(np.minimum(raised, 1), order.argsort(), -1)
