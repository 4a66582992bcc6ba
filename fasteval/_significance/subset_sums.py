"""The distribution of a sum that holds each of some whole weights with probability 1/2."""

import math

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError
from fasteval._kernels.signed_rank import add_weights

MOST_RANKS = 5_000
_LARGEST_TOTAL = MOST_RANKS * (MOST_RANKS + 1)  # of that many mid-ranks, counted in halves

# Probabilities are held times 2^SCALE. The kernel raises those below 2^-1200 to that value,
# and all such changes together are far smaller than the last bit of the smallest double.
SCALE = 500
_FLOOR = 2.0 ** (SCALE - 1200)
_MOST_WEIGHTS_A_CALL = 500  # each may double a mass before the kernel scales it back
_MOST_ADDITIONS_A_CALL = 1 << 28


def reduced(weights: Array) -> tuple[Array, int]:
    """The weights divided by their greatest common divisor, and that divisor."""
    unit = int(np.gcd.reduce(weights)) or 1
    return weights // unit, unit


def is_tractable(weights: Array) -> bool:
    return len(weights) <= MOST_RANKS and reduced(weights)[0].sum(dtype=float) <= _LARGEST_TOTAL


def require_tractable(weights: Array, remedy: str) -> None:
    if len(weights) > MOST_RANKS:
        raise InputError(
            f"The exact distribution takes at most {MOST_RANKS:,} ranks (non-zero pairs), "
            f"not {len(weights):,}. {remedy}"
        )
    if not is_tractable(weights):
        raise InputError(
            "These ranks are too large for the exact distribution: their sum is above "
            f"{_LARGEST_TOTAL // 2:,}, that of the ranks 1 to {MOST_RANKS:,}. {remedy}"
        )


def scaled_masses(weights: Array, limit: int) -> Array:
    """2^SCALE times the probability of each sum from 0 to `limit`, or to the total if less."""
    total = int(weights.sum())
    mass = np.zeros(min(limit, total) + 1)
    mass[0] = 2.0**SCALE
    half = mass[: total // 2 + 1]
    batch = max(1, min(_MOST_WEIGHTS_A_CALL, _MOST_ADDITIONS_A_CALL // len(half)))
    ascending = np.sort(weights)  # keeps the table short for as long as possible
    for start in range(0, len(weights), batch):
        add_weights(half, ascending[start : start + batch], int(ascending[:start].sum()), _FLOOR)
    mass[len(half) :] = half[total + 1 - len(mass) : total + 1 - len(half)][::-1]
    return mass


class LowerTail:
    """P(sum <= t) for any t up to `limit`, with full relative precision.

    Two tables of half the weights each take half the work of one table of them all, and one
    pass over them gives a tail. Every term is positive, so nothing cancels.
    """

    def __init__(self, weights: Array, limit: int) -> None:
        ascending = np.sort(weights)
        first, self._first_unit = reduced(ascending[::2])
        second, self._second_unit = reduced(ascending[1::2])
        self._first_mass = scaled_masses(first, limit // self._first_unit)
        self._second_tail = np.cumsum(scaled_masses(second, limit // self._second_unit))

    def __call__(self, t: int, times: int = 1) -> float:
        """`times` multiplies the probability before it is rounded, and so before it underflows."""
        mass = self._first_mass[: t // self._first_unit + 1]
        rest = (t - self._first_unit * np.arange(len(mass))) // self._second_unit
        with np.errstate(under="ignore"):
            scaled = (mass * self._second_tail.take(rest, mode="clip")).sum()
        return math.ldexp(times * scaled, -2 * SCALE)


def probability_at_most(weights: Array, t: int, times: int = 1) -> float:
    """`times` P(sum <= t), computed from whichever tail is the smaller."""
    weights, unit = reduced(weights)
    t //= unit
    mirrored = int(weights.sum()) - t - 1
    if mirrored < 0:
        return float(times)
    if mirrored < t:
        return times * (1 - LowerTail(weights, mirrored)(mirrored))
    return LowerTail(weights, t)(t, times)
