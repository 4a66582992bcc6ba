"""Count rows by pairs of codes."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import kernel

_BYTE_SUM_LIMIT = 1 << 15  # this many ones fit in a 16-bit sum


@kernel()
def count_binary(truth: Array, predicted: Array) -> tuple[int, int, int, int]:
    """The sums of the two columns of bytes and of their product, and the OR of all the bytes."""
    n_true = n_predicted = n_both = 0
    seen = np.uint8(0)
    for start in range(0, len(truth), _BYTE_SUM_LIMIT):
        true = called = both = np.uint16(0)
        for i in range(np.uint64(start), np.uint64(min(start + _BYTE_SUM_LIMIT, len(truth)))):
            true = np.uint16(true + truth[i])
            called = np.uint16(called + predicted[i])
            both = np.uint16(both + (truth[i] & predicted[i]))
            seen = np.uint8(seen | truth[i] | predicted[i])
        n_true, n_predicted, n_both = (
            n_true + int(true),
            n_predicted + int(called),
            n_both + int(both),
        )
    return n_true, n_predicted, n_both, int(seen)


@kernel(writes="matrix")
def count_pairs(truth: Array, predicted: Array, weights: Array, matrix: Array) -> None:
    for i in range(len(truth)):
        matrix[truth[i], predicted[i]] += weights[i] if len(weights) else 1


@kernel(writes="sums")
def add_by_code(codes: Array, weights: Array, sums: Array) -> None:
    """What `np.bincount` does, without its copy of a narrow column. Empty `weights` are 1."""
    for i in range(len(codes)):
        sums[np.uint64(codes[i])] += weights[i] if len(weights) else 1


@kernel(writes="cursors rows")
def sort_by_code(codes: Array, width: int, cursors: Array, rows: Array) -> None:
    """A stable counting sort of rows that have `width` codes each. `cursors` start each code."""
    for row in range(len(codes) // width):
        for code in codes[row * width : (row + 1) * width]:
            rows[np.uint64(cursors[np.uint64(code)])] = row
            cursors[np.uint64(code)] += 1
