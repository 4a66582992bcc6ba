"""Intervals for a distance such as the calibration error, which noise can only make larger.

The value overshoots the truth by at least the noise along the signs of the gaps, and by at most
what noise adds where the doubtful gaps are in truth 0. Each bound takes the case that is worse for
it. The idea is that of Fang and Santos (2019), Inference on directionally differentiable functions.
"""

import numpy as np

from fasteval._bootstrap.draws import Draws
from fasteval._inference.intervals import critical_value
from fasteval._inference.score import BootstrapScore
from fasteval._inputs.arrays import Array


def distance_interval(
    value: float, draws: Draws, index: int, baseline: Draws | None, other: int, level: float
) -> BootstrapScore:
    """Of the model at `index` in `draws`, less that at `other` in `baseline` if that is given."""
    assert draws.errors is not None
    least, most = draws.errors[index]
    if baseline is not None:
        assert baseline.errors is not None
        own, theirs = draws.errors[index], baseline.errors[other]
        # Models that are alike have the same bias, which then leaves their difference.
        alike = _shared_variance(own[1], theirs[1])
        shared = alike * (own[1] - theirs[1])
        least = shared + (1 - alike) * (own[0] - theirs[1])
        most = shared + (1 - alike) * (own[1] - theirs[0])
    is_defined, tail = np.isfinite(least + most), (1 - level) / 2
    down = np.quantile(most[is_defined], 1 - tail, method="weibull")
    up = -np.quantile(least[is_defined], tail, method="weibull")
    z = critical_value(level)
    errors = max(float(down), 0) / z, max(float(up), 0) / z
    return BootstrapScore(value, value, errors, (0.0, 0.0), np.inf)


def _shared_variance(first: Array, second: Array) -> float:
    """Of two errors, as a share of their mean square. It is 1 only if they are the same."""
    is_defined = np.isfinite(first + second)
    first, second = first[is_defined], second[is_defined]
    total = first.var() + second.var()
    return float(max(1 - (first - second).var() / total, 0) ** 2) if total else 1.0
