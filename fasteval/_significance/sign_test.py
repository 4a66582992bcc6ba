"""The exact sign test, which on discordant pairs is also McNemar's."""

import math

import numpy as np
from scipy import special

from fasteval._inputs.arrays import Array

# Up to this many trials the tail is summed in integers, because at around a thousand trials the
# incomplete beta function underflows too early.
_MOST_COUNTED = 2_500
# In older SciPy that function's error grows with the trials, to 2e-5 at a trillion.
_MOST_FOR_BETA = 1_000_000
_NEAR_UNDERFLOW = 1e-200


def sign_test(wins: int, losses: int) -> float:
    """The two-sided binomial p-value, where a win and a loss are equally likely."""
    fewer, more = sorted((int(wins), int(losses)))
    if more - fewer <= 1:
        return 1.0
    trials = fewer + more
    if trials > _MOST_FOR_BETA:
        return 2 * _saddlepoint_tail(more - fewer - 1, trials)
    if trials > _MOST_COUNTED:
        return min(1.0, 2 * float(special.betainc(float(more), fewer + 1.0, 0.5)))
    ways = tail = 1
    for count in range(fewer):
        ways = ways * (trials - count) // (count + 1)
        tail += ways
    return 2 * tail / (1 << trials)


def sign_tests(wins: Array, losses: Array) -> Array:
    """`sign_test` for arrays. Only those that the beta function could get wrong go one by one."""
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
