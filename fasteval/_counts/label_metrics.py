"""Metrics of predicted labels. Each is one formula over counts with any leading axes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, stretches


class Margins(NamedTuple):
    """Each class against the rest. The classes are on the last axis, unless one has been taken."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Margins":
        if matrix.shape[-1] == 2:
            right = np.stack([matrix[..., 0, 0], matrix[..., 1, 1]], axis=-1)
            missed = np.stack([matrix[..., 0, 1], matrix[..., 1, 0]], axis=-1)
            return cls(right, missed[..., ::-1], missed, right[..., ::-1])
        wrong = ~np.eye(matrix.shape[-1], dtype=bool)
        tp = np.diagonal(matrix, axis1=-2, axis2=-1)
        fp, fn = matrix.sum(-2, where=wrong), matrix.sum(-1, where=wrong)
        if matrix.dtype.kind != "f":
            return cls.of_errors(tp, fp, fn)
        tn = np.zeros(tp.shape)  # by addition alone: a difference of weights is never exactly 0
        for rows in stretches(len(wrong), 64):
            tn += _sum_of_others(matrix[..., rows, :]).sum(-2, where=wrong[rows])
        return cls(tp, fp, fn, tn)

    @classmethod
    def of_errors(cls, tp: Array, fp: Array, fn: Array) -> "Margins":
        # Found both ways, so that rounding cannot make something of a weight that is exactly 0.
        tn = np.minimum(_sum_of_others(tp + fn) - fp, _sum_of_others(tp + fp) - fn)
        return cls(tp, fp, fn, np.maximum(tn, 0))

    def apply(self, function: Callable[[Array], Array]) -> "Margins":
        return Margins(*map(function, self))

    def of_class(self, index: int) -> "Margins":
        return self.apply(lambda counts: counts[..., index])


def _sum_of_others(values: Array) -> Array:
    others = np.zeros_like(values)
    others[..., 1:] += np.cumsum(values[..., :-1], axis=-1)
    others[..., :-1] += np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    return others


@dataclass(frozen=True)
class LabelDefinition:
    """`formula` gives a numerator and a denominator, and the metric is NaN where that is 0."""

    formula: Callable[..., tuple[Array, Array]]
    undefined_when: str
    per_class: bool = True
    is_proportion: bool = False  # the numerator counts successes among the denominator
    higher_is_better: bool | None = True
    bounds: tuple[float, float] = (0.0, 1.0)
    parameter: str | None = None


def ratio(numerator: Array, denominator: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(denominator == 0, np.nan, numerator / denominator)


def _total(m: Margins) -> Array:
    return (m.tp + m.fn).sum(-1)


def _balanced_accuracy(m: Margins) -> tuple[Array, Array]:
    return ratio(m.tp, m.tp + m.fn).sum(-1), np.array(m.tp.shape[-1])


def _fbeta(m: Margins, beta: float) -> tuple[Array, Array]:
    gain = (1 + beta**2) * m.tp
    return gain, gain + beta**2 * m.fn + m.fp


def _covariance(m: Margins) -> Array:
    return m.tp * m.tn - m.fp * m.fn


def _mcc(m: Margins) -> tuple[Array, Array]:
    truth = ((m.tp + m.fn) * (m.tn + m.fp)).sum(-1)
    predicted = ((m.tp + m.fp) * (m.tn + m.fn)).sum(-1)
    low, high = np.minimum(truth, predicted), np.maximum(truth, predicted)
    return _covariance(m).sum(-1), high * np.sqrt(ratio(low, high))  # low * high could underflow


def _kappa(m: Margins) -> tuple[Array, Array]:
    return _covariance(m).sum(-1), ((m.tp + m.fn) * (m.tn + m.fn)).sum(-1)


def _proportion(
    formula: Callable[[Margins], tuple[Array, Array]],
    undefined_when: str,
    higher_is_better: bool | None = True,
    per_class: bool = True,
) -> LabelDefinition:
    return LabelDefinition(formula, undefined_when, per_class, True, higher_is_better)


_EMPTY = "there are no rows"
_NO_POSITIVES = "no row is truly positive"
_NO_NEGATIVES = "no row is truly negative"
_NOTHING_POSITIVE = "no row is positive, in truth or as predicted"
_SIGNED = (-1.0, 1.0)

LABEL_METRICS = {
    "accuracy": _proportion(lambda m: (m.tp.sum(-1), _total(m)), _EMPTY, per_class=False),
    "error": _proportion(lambda m: (m.fn.sum(-1), _total(m)), _EMPTY, False, per_class=False),
    "balanced_accuracy": LabelDefinition(
        _balanced_accuracy, "a class never occurs in the truth", per_class=False
    ),
    "sensitivity": _proportion(lambda m: (m.tp, m.tp + m.fn), _NO_POSITIVES),
    "specificity": _proportion(lambda m: (m.tn, m.tn + m.fp), _NO_NEGATIVES),
    "fpr": _proportion(lambda m: (m.fp, m.tn + m.fp), _NO_NEGATIVES, False),
    "fnr": _proportion(lambda m: (m.fn, m.tp + m.fn), _NO_POSITIVES, False),
    "precision": _proportion(lambda m: (m.tp, m.tp + m.fp), "no row is predicted positive"),
    "npv": _proportion(lambda m: (m.tn, m.tn + m.fn), "no row is predicted negative"),
    "f1": LabelDefinition(lambda m: _fbeta(m, 1), _NOTHING_POSITIVE),
    "fbeta": LabelDefinition(_fbeta, _NOTHING_POSITIVE, parameter="beta"),
    "jaccard": LabelDefinition(lambda m: (m.tp, m.tp + m.fp + m.fn), _NOTHING_POSITIVE),
    "mcc": LabelDefinition(
        _mcc, "the truth or the predictions hold one class only", per_class=False, bounds=_SIGNED
    ),
    "kappa": LabelDefinition(
        _kappa, "the truth and the predictions are all one class", per_class=False, bounds=_SIGNED
    ),
    "youden": LabelDefinition(
        lambda m: (_covariance(m), (m.tp + m.fn) * (m.tn + m.fp)),
        "the truth lacks positives or negatives",
        bounds=_SIGNED,
    ),
    "lr_positive": LabelDefinition(
        lambda m: (m.tp * (m.tn + m.fp), m.fp * (m.tp + m.fn)),
        "there are no false positives, or no row is truly positive",
        bounds=(0.0, np.inf),
    ),
    "lr_negative": LabelDefinition(
        lambda m: (m.fn * (m.tn + m.fp), m.tn * (m.tp + m.fn)),
        "there are no true negatives, or no row is truly positive",
        higher_is_better=False,
        bounds=(0.0, np.inf),
    ),
    "prevalence": _proportion(lambda m: (m.tp + m.fn, m.tp + m.fn + m.fp + m.tn), _EMPTY, None),
}
