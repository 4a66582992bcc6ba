"""Read a column at scattered rows."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import kernel
from fasteval._kernels.lanes import prefetch

_LOOK_AHEAD = 32


@kernel(writes="out")
def gather(column: Array, rows: Array, out: Array) -> None:
    """Like `take`, but it asks for each row early, which hides most of the wait for memory."""
    for i in range(len(rows)):
        prefetch(column, rows[min(i + _LOOK_AHEAD, len(rows) - 1)])
        out[i] = column[np.uint64(rows[i])]
