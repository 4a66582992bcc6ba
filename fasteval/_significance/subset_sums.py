"""The distribution of a sum that holds each of some whole weights with probability 1/2."""

import math

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.errors import InputError
from fasteval._kernels.signed_rank import add_weights, joint_tail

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


def scaled_masses(weights: Array, limit: int, reach: float = math.inf) -> Array:
    """2^SCALE times the probability of each sum from 0 to `limit`, or to the total if less.

    Partial sums that lie over `reach` standard deviations from their mean are not followed.
    """
    total = int(weights.sum())
    mass = np.zeros(min(limit, total) + 1)
    mass[0] = 2.0**SCALE
    half = mass[: total // 2 + 1]
    batch = max(1, min(_MOST_WEIGHTS_A_CALL, _MOST_ADDITIONS_A_CALL // len(half)))
    ascending = np.sort(weights)  # This order keeps the table short for as long as possible.
    before, starts = np.cumsum(ascending) - ascending, _lowest_sums(ascending, reach)
    for part in stretches(len(weights), batch):
        add_weights(half, ascending[part], starts[part], int(before[part.start]), _FLOOR)
    mass[len(half) :] = half[total + 1 - len(mass) : total + 1 - len(half)][::-1]
    return mass


def _lowest_sums(ascending: Array, reach: float) -> Array:
    """As each weight is added, a sum that is at least `reach` deviations below the mean, or 0."""
    deviations = np.sqrt(np.cumsum(np.square(ascending, dtype=float))) / 2
    return ((np.cumsum(ascending) - ascending) / 2 - reach * deviations).clip(0).astype(np.int64)


class LowerTail:
    """P(sum <= t) for any t up to `limit`, to full relative precision wherever it reaches `least`.

    Two tables of half the weights each take half the work of one table of them all, and one
    pass over them gives a tail. Every term is positive, so nothing cancels.

    The tables leave out their far ends. By Hoeffding's inequality, each weight then loses a
    probability of at most 2 exp(-reach^2 / 2), and `reach` is chosen so that all these losses
    together are below the last bit of `least`. A result is never too large.
    """

    def __init__(self, weights: Array, limit: int, least: float) -> None:
        reach = math.inf
        if least:
            reach = math.sqrt(2 * (math.log(2.0**55 * (len(weights) + 2)) - math.log(least)))
        ascending = np.sort(weights)
        self._tables: list[tuple[Array, int]] = []
        self._offset = 0
        for part, unit in (reduced(ascending[::2]), reduced(ascending[1::2])):
            start = int(_lowest_sums(part, reach)[-1]) if len(part) else 0
            self._tables.append((scaled_masses(part, limit // unit, reach)[start:], unit))
            self._offset += start * unit

    def __call__(self, t: int, times: int = 1) -> float:
        """`times` P(sum <= t). The product is taken while scaled, so before it can underflow."""
        scaled = joint_tail(*self._tables[0], *self._tables[1], t - self._offset)
        return math.ldexp(times * scaled, -2 * SCALE)


def probability_at_most(weights: Array, t: int, times: int = 1) -> float:
    """`times` P(sum <= t), computed from whichever tail is the smaller."""
    weights, unit = reduced(weights)
    t //= unit
    mirrored = int(weights.sum()) - t - 1
    if mirrored < 0:
        return float(times)
    if mirrored < t:
        return times * (1 - probability_at_most(weights, mirrored))
    # The tail is rarely below this guess. If it is, the whole tables are needed after all.
    z_squared = (int(weights.sum()) - 2 * t) ** 2 / np.square(weights, dtype=float).sum()
    guess = math.exp(-z_squared) / 256
    found = LowerTail(weights, t, guess)(t, times)
    return found if found >= times * guess else LowerTail(weights, t, 0)(t, times)
