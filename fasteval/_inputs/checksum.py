"""A checksum of checked rows, which shows whether two passes over them gave the same."""

import zlib

import numpy as np

from fasteval._inputs.arrays import stretches
from fasteval._inputs.coded import looked_up
from fasteval._inputs.columns import Columns
from fasteval._kernels.keys import mix_rows

_STRETCH = 1 << 16


def checksum(columns: Columns) -> int:
    """It ignores the order of the rows, which a shuffle may change without harm."""
    tables = {
        name: np.array([zlib.crc32(ascii(value).encode()) for value in own.values.tolist()])
        for name, own in columns.coded.items()
    }
    total = 0
    for rows in stretches(columns.n_rows, _STRETCH):
        states = np.zeros(rows.stop - rows.start, np.uint64)
        labels = (looked_up(tables[name], own.codes[rows]) for name, own in columns.coded.items())
        for cells in (*labels, *(own[rows] for own in columns.numeric.values())):
            cells = cells.astype(float) if cells.itemsize > 8 else cells
            mix_rows(cells.view(f"u{cells.itemsize}").reshape(len(states), -1), states)
        total += int(states.sum())
    return total
