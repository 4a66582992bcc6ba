"""Tables from which a kernel draws exact Poisson counts with 16 random bits each.

The 65,536 values of the bits are shared out among a window of likely counts, rounding each share
down. The few values left over send that lane to a second draw, in double precision, from exactly
the probability that rounding left out.
"""

import math
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.draw import STEPS_AT_ONCE
from fasteval._kernels.lanes import LANES

LARGEST_SIZE = 128  # a count of 255 or more then has a probability below 1e-22

_VALUES = 1 << 16
_LEAST_SHARE = 32  # a rarer count is cheaper to leave to the second draw than to compare for
_COUNTS = np.arange(256)
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in _COUNTS])


class PoissonTables(NamedTuple):
    """Tables for `draw.draw_poisson`, with a row for each size of unit.

    Attributes:
        steps: Signed 16-bit levels; the count rises by one above each.
        windows: The lowest count, the number of steps, and the level above which to draw again.
        leftovers: The cumulative distribution of the second draw.
    """

    steps: Array
    windows: Array
    leftovers: Array


def poisson_tables(sizes: Array, rate: float) -> tuple[PoissonTables, float]:
    """Tables for the means `rate * sizes`, and the highest count / size that a window can give."""
    means = rate * sizes[:, None]
    shares = _VALUES * np.exp(_COUNTS * np.log(means) - means - _LOG_FACTORIALS)
    likely = shares >= _LEAST_SHARE
    lowest = likely.argmax(axis=1)
    n_steps = -(-np.maximum(likely.sum(axis=1) - 1, 1) // STEPS_AT_ONCE) * STEPS_AT_ONCE
    inside = (lowest[:, None] <= _COUNTS) & ((lowest + n_steps)[:, None] >= _COUNTS)
    whole = np.floor(shares) * inside
    levels = np.cumsum(whole, axis=1) - (_VALUES // 2 + 1)
    leftovers = np.cumsum(shares - whole, axis=1)

    # The kernel may read past a window's end, where only the bits that it draws again are higher.
    n_rows, width = int(sizes.max()) + 1, max(int(n_steps.max()) + STEPS_AT_ONCE, LANES)
    tables = PoissonTables(
        np.full((n_rows, width), 2**15 - 1, np.int16),
        np.tile(np.array([0, 0, 2**15 - 1], np.int16), (n_rows, 1)),  # size 0 always draws 0
        np.empty((n_rows, len(_COUNTS))),
    )
    tables.steps[sizes] = np.take_along_axis(levels, lowest[:, None] + np.arange(width), axis=1)
    tables.windows[sizes] = np.stack([lowest, n_steps, levels[:, -1]], axis=1)
    tables.leftovers[sizes] = leftovers / leftovers[:, -1:]
    return tables, float(((lowest + n_steps) / sizes).max())
