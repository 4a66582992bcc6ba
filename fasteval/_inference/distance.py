"""Intervals for a distance such as the calibration error, which noise can only make larger.

The value overshoots the truth by at least the noise along the signs of the gaps, and by at most
what noise adds where the doubtful gaps are in truth 0. Each bound takes the case that is worse for
it. The idea is that of Fang and Santos (2019), Inference on directionally differentiable functions.
"""

import numpy as np

from fasteval._inference.intervals import critical_value
from fasteval._inference.score import BootstrapScore
from fasteval._inference.statistic import ROUNDING
from fasteval._inputs.arrays import Array


def distance_interval(
    value: float, errors: Array, baseline: Array | None, level: float
) -> BootstrapScore:
    """`errors` are a model's `Draws.errors`. A difference also takes those of the `baseline`."""
    least, most = errors
    if baseline is not None:
        # Even models that share their noise need not share their bias, unless they are the same.
        is_same = not value and np.allclose(errors, baseline, rtol=0, atol=ROUNDING, equal_nan=True)
        least, most = (errors - baseline[::-1]) * (not is_same)
    is_defined, tail = np.isfinite(least + most), (1 - level) / 2
    down = np.quantile(most[is_defined], 1 - tail, method="weibull")
    up = -np.quantile(least[is_defined], tail, method="weibull")
    z = critical_value(level)
    reaches = max(float(down), 0) / z, max(float(up), 0) / z
    return BootstrapScore(value, value, reaches, (0.0, 0.0), np.inf)
