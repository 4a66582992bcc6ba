"""Rows that have several labels, read as the rows of two classes that the engine knows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.columns import MISSING
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Entries, Pooled, Ranked

YES_OR_NO = Classes((0, 1), 1)


@dataclass(frozen=True)
class OfLabel(Ranked):
    """The ranking of one label, among the rows in which it is known."""

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        scores, truth = model.scores_for(self.index), sample.truth[:, self.index]
        if truth.max(initial=0) < MISSING:
            return Entries(scores, np.ascontiguousarray(truth))
        rows = np.flatnonzero(truth != MISSING)
        return Entries(scores[rows], truth[rows], rows.astype(np.int32))

    def sides(self, by_class: Array, total: Any) -> tuple[Any, Any]:
        positives, negatives = by_side(by_class)
        return positives[self.index], negatives[self.index]


@dataclass(frozen=True)
class PooledLabels(Pooled):
    """One ranking of all the known cells, for a micro average."""

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        assert model.scores is not None
        scores, truth = model.scores[:, self.columns], sample.truth[:, self.columns]
        is_known = truth != MISSING
        return Entries(scores[is_known], truth[is_known], rows_of(is_known))

    def sides(self, by_class: Array, total: Any) -> tuple[Any, Any]:
        positives, negatives = by_side(by_class)[:, self.columns].sum(axis=1)
        return positives, negatives


def by_side(by_class: Array) -> Array:
    """Reshape counts by class of `memberships` to (positives or negatives, label)."""
    return by_class[:-1].reshape(2, -1, *by_class.shape[1:])


def in_all(by_class: Array, classes: Classes) -> Any:
    """The count of all the rows, from counts by class of `memberships` on the first axis."""
    return by_class[-1] if classes.is_multilabel else by_class.sum(axis=0)


def rows_of(cells: Array) -> Array:
    """The row of each cell that is marked, in the order in which the mask picks them."""
    return np.arange(len(cells), dtype=np.int32).repeat(np.count_nonzero(cells, axis=1))


def memberships(sample: Sample) -> tuple[Sample, Array | None]:
    """Recode the rows for counting sample sizes, and say which row each new one came from.

    Rows of one class each are returned as they are. A row with L labels is counted among the
    positives or the negatives of each label, and then among all the rows, which makes 2 L + 1
    classes.
    """
    if not sample.classes.is_multilabel:
        return sample, None
    n, k = sample.truth.shape
    codes = np.full((n, k + 1), 2 * k, np.int32)
    codes[:, :k] = np.arange(k, dtype=np.int32) + np.int32(k) * (sample.truth == 0)
    is_known = np.column_stack([sample.truth != MISSING, np.ones(n, bool)])
    rows, classes = rows_of(is_known), counted_classes(sample.classes)
    design, starts = sample.design[rows], sample.starts_among(rows)
    return Sample(codes[is_known], classes, [Predictions()], design, starts=starts), rows


def counted_classes(classes: Classes) -> Classes:
    """The classes of the sample that `memberships` returns."""
    return Classes(tuple(range(2 * len(classes) + 1)), None) if classes.is_multilabel else classes


def cell_by_cell(sample: Sample) -> Sample:
    """A binary sample with a row for each cell that is known."""
    is_known = sample.truth != MISSING
    models = [
        replace(
            model,
            labels=None if model.labels is None else model.labels[is_known],
            scores=None if model.scores is None else model.scores[is_known],
        )
        for model in sample.models
    ]
    rows = rows_of(is_known)
    design, starts = sample.design[rows], sample.starts_among(rows)
    return Sample(sample.truth[is_known], YES_OR_NO, models, design, starts=starts)


def is_wholly_right(sample: Sample, model: Predictions) -> Array:
    """Whether all of each row's labels are right, as bytes. A missing cell cannot be wrong."""
    is_right = (sample.truth == model.labels) | (sample.truth == MISSING)
    return np.asarray(is_right.all(axis=1)).view(np.uint8)
