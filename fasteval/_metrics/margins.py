"""The four counts of each class against the rest, from which every label metric follows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, stretches

_RESIDUE = 1e-12


@dataclass(frozen=True)
class Margins:
    """Each class against the rest. The classes are on the last axis, unless one has been taken.

    Attributes:
        rest: The true negatives, or a function for them, since they cost most and few metrics
            read them.
        occurs: Which classes an average covers, where segments lack some.
    """

    tp: Array
    fp: Array
    fn: Array
    rest: Array | Callable[[], Array]
    occurs: Any = True

    @cached_property
    def tn(self) -> Array:
        return self.rest() if callable(self.rest) else self.rest

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Margins":
        if matrix.shape[-1] == 2:
            cells = matrix.reshape(*matrix.shape[:-2], 4)
            right, missed = cells[..., ::3], cells[..., 1:3]
            return cls(right, missed[..., ::-1], missed, right[..., ::-1])
        wrong = ~np.eye(matrix.shape[-1], dtype=bool)
        tp = np.diagonal(matrix, axis1=-2, axis2=-1)
        fp, fn = matrix.sum(-2, where=wrong), matrix.sum(-1, where=wrong)
        if matrix.dtype.kind != "f":
            return cls.of_errors(tp, fp, fn)
        # With weights, tn is found by addition alone, as a difference would not be exactly 0.
        tn = np.zeros(tp.shape)
        for rows in stretches(len(wrong), 64):
            tn += _sum_of_others(matrix[..., rows, :]).sum(-2, where=wrong[rows])
        return cls(tp, fp, fn, tn)

    @classmethod
    def of_errors(cls, tp: Array, fp: Array, fn: Array) -> "Margins":
        return cls(tp, fp, fn, partial(_true_negatives, tp, fp, fn))

    @classmethod
    def of_labels(cls, counts: Array, total: Array) -> "Margins":
        """From the tp, fp, fn and missing cells of each label, one kind after another."""
        tp, fp, fn, missing = np.split(counts, 4, axis=-1)
        tn = total - (tp + fp + fn + missing)
        is_exact = (tn % 1 == 0) & (total < 2**53) & (tn >= 0)
        return cls(tp, fp, fn, np.where((tn < _RESIDUE * total) & ~is_exact, 0, tn))

    def apply(self, function: Callable[[Array], Array]) -> "Margins":
        tp, fp, fn = map(function, (self.tp, self.fp, self.fn))
        occurs = self.occurs is True or function(self.occurs)
        return Margins(tp, fp, fn, lambda: function(self.tn), occurs)

    def of_class(self, index: Any) -> "Margins":
        is_all = isinstance(index, np.ndarray) and np.array_equal(
            index, np.arange(self.tp.shape[-1])
        )
        return self if is_all else self.apply(lambda counts: counts[..., index])


def _true_negatives(tp: Array, fp: Array, fn: Array) -> Array:
    # tn can be found by subtracting either fp or fn, and the smaller one rounds the least. A
    # result that is tiny beside what was subtracted is a rounding error, and is set to 0.
    tn = np.where(fp <= fn, _sum_of_others(tp + fn) - fp, _sum_of_others(tp + fp) - fn)
    if tn.dtype.kind == "f":
        lighter = np.minimum(fp, fn)
        if (is_faint := tn < _RESIDUE * lighter).any():
            is_exact = (tn % 1 == 0) & (lighter % 1 == 0) & (tn >= 0)
            tn = np.where(is_faint & ~is_exact, 0, tn)
    return tn


def _sum_of_others(values: Array) -> Array:
    others = np.zeros_like(values)
    others[..., 1:] += np.cumsum(values[..., :-1], axis=-1)
    others[..., :-1] += np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    return others
