"""The range of k standard normal values: the studentized range with infinite degrees of freedom.

Integrating the upper tail itself keeps the digits of small p-values, which 1 - cdf loses.
"""

import math

import numpy as np
from scipy import special

# The integrand is smooth and vanishes at both ends, so the trapezoid rule is exact to rounding.
_STEP = 1 / 16
_LOWEST = np.arange(-37, 9, _STEP)  # the grid on which the lowest of the k values is integrated
_BEYOND_DOUBLES = 56.0  # The probability of a larger range underflows to 0.


def range_sf(q: float, k: int) -> float:
    """P(range > q): given the lowest value, not all of the others lie within q of it."""
    if q <= 0:
        return 1.0
    log_above = special.log_ndtr(-_LOWEST)
    with np.errstate(under="ignore", divide="ignore"):
        beyond = np.minimum(np.exp(special.log_ndtr(-_LOWEST - q) - log_above), 1)
        some_beyond = -np.expm1((k - 1) * np.log1p(-beyond))
        density = k * np.exp((k - 1) * log_above - _LOWEST**2 / 2) / math.sqrt(2 * math.pi)
        return min(1.0, float((density * some_beyond).sum()) * _STEP)


def range_isf(alpha: float, k: int) -> float:
    """The q with P(range > q) = alpha."""
    low, high = 0.0, _BEYOND_DOUBLES
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if range_sf(middle, k) > alpha else (low, middle)
    return high
