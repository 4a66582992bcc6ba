"""The few thousand points of a long line that decide how it looks."""

from itertools import pairwise

import numpy as np

from fasteval._inputs.arrays import Array

_COLUMNS = 4096
# The columns are evenly spaced, with finer ones on the left in case the axis is logarithmic.
_EDGES = np.union1d(np.linspace(0, 1, _COLUMNS + 1), np.geomspace(1e-9, 1, _COLUMNS // 2))


def thinned(x: Array, y: Array) -> tuple[Array, Array]:
    """Keep the first, last, lowest and highest point of each narrow column. `x` must ascend.

    Those four cover the same pixels as all of the column's points, so spikes survive. So do gaps,
    where `y` is NaN.
    """
    if len(x) <= _COLUMNS:
        return x, y
    edges = x.searchsorted(x[0] * (1 - _EDGES) + x[-1] * _EDGES)
    gaps = np.flatnonzero(np.diff(np.isnan(y))) + 1
    bounds = np.unique(np.concatenate([[0, len(x)], edges, gaps])).tolist()
    kept = []
    for start, stop in pairwise(bounds):
        column = y[start:stop]
        kept += [start, stop - 1, start + column.argmin(), start + column.argmax()]
    points = np.unique(kept)
    return x[points], y[points]
