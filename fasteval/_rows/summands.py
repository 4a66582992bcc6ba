"""What a metric reads of the rows: sums of terms, and rankings of entries."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.columns import MISSING
from fasteval._rows.counting import at_rows
from fasteval._rows.order import Order, Sorted, sort_scores
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.sheets import IN_ORDER, CellSums, product

FIRST_CELL = np.empty(0, np.int32)

YES_OR_NO = Classes((0, 1), 1)


class Terms(NamedTuple):
    """Each term adds its value, times its row's weight, to one of `n_cells` sums.

    Empty `cells` are all 0, and empty `values` all 1. `rows` is None for one term in each row.
    """

    cells: Array = FIRST_CELL
    n_cells: int = 1
    values: Array = NOTHING
    rows: Array | None = None

    def tally(self, sample: Sample, slots: Array = IN_ORDER, weights: Array = NOTHING) -> CellSums:
        """The terms as sums to resample, given each row's slot in the sheets and its weight."""
        n_terms = len(sample if self.rows is None else self.rows)
        cells = self.cells if len(self.cells) else np.zeros(n_terms, np.int32)
        if sample.n_segments > 1:
            cells = at_rows(sample.segment_codes, self.rows) * np.int32(self.n_cells) + cells
        weighed = product(self.values, at_rows(weights, self.rows))
        return CellSums(cells, self.n_cells, at_rows(slots, self.rows), weighed, sample.n_segments)


@dataclass(frozen=True)
class Summand(ABC):
    """Something that is summed over the rows. Equal summands are summed once for all metrics."""

    # A summand of whole groups must see all the rows of a group together.
    is_of_groups: ClassVar[bool] = False
    is_of_a_model: ClassVar[bool] = True

    @abstractmethod
    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        """The rows' terms. Any rows must give as many `Terms`, with the same numbers of cells."""


@dataclass(frozen=True)
class Weight(Summand):
    """The weight of all the rows."""

    is_of_a_model = False

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        return [Terms()]


class Entries(NamedTuple):
    """Scores to rank, with a byte that marks each positive. `rows` is as in `Terms`."""

    scores: Array
    positive: Array
    rows: Array | None = None

    def sorted(self, *, keep_rows: bool, n_threads: int, starts: Array = NOTHING) -> Order:
        """Sort the entries. With `keep_rows`, the order records the row of each."""
        order = sort_scores(*self[:2], keep_rows=keep_rows, n_threads=n_threads, starts=starts)
        if self.rows is None or not keep_rows:
            return order
        return replace(order, rows=self.rows.take(order.rows))


@dataclass(frozen=True)
class Ranked:
    """The ranking of one class against the rest, by that class's scores."""

    index: Any  # An array gives the `sides` of several classes at once.

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        return Entries(model.scores_for(self.index), sample.is_class(self.index))

    def order(
        self, sample: Sample, model: Predictions, *, keep_rows: bool, n_threads: int = 1
    ) -> Order:
        """The entries in descending order of score, within each of the sample's segments."""
        entries = self.entries(sample, model)
        starts = sample.starts_among(entries.rows) if sample.n_segments > 1 else NOTHING
        return entries.sorted(keep_rows=keep_rows, n_threads=n_threads, starts=starts)

    def observed(self, sample: Sample, model: Predictions, n_threads: int = 1) -> Sorted:
        """The ranking of all the rows, with their weights. It cannot be resampled."""
        scores, positive, rows = self.entries(sample, model)
        weights = at_rows(sample.design.observed_weights, rows)
        return Sorted.of_rows(scores, positive, weights, n_threads)

    def probabilities(self, sample: Sample, model: Predictions) -> Entries:
        """Like `entries`, but with logits converted to probabilities."""
        entries = self.entries(sample, model)
        return entries._replace(scores=model.as_probabilities(entries.scores))

    def sides(self, by_class: Array, total: Any) -> tuple[Any, Any]:
        """The positives and the negatives among some units, given how many hold each class.

        The classes are on the first axis, and any segments on the second.
        """
        own = by_class[self.index]
        return own, np.minimum(by_class.sum(axis=0) - own, total)


@dataclass(frozen=True)
class PooledClasses(Ranked):
    """The scores of every class together, or of those that it is `among`, for a micro average."""

    index: int = -1
    among: tuple[int, ...] | None = None

    @property
    def columns(self) -> slice | list[int]:
        return slice(None) if self.among is None else list(self.among)

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        classes = np.arange(len(sample.classes))[self.columns]
        positive = (sample.truth[:, None] == classes).ravel().view(np.uint8)
        rows = np.arange(len(sample), dtype=np.int32).repeat(len(classes))
        return Entries(model.scores_for(None)[:, self.columns].ravel(), positive, rows)

    def sides(self, by_class: Array, total: Any) -> tuple[Any, Any]:
        own = by_class[self.columns]
        positives = total if self.among is None else np.minimum(own.sum(axis=0), total)
        return positives, total * len(own) - positives


@dataclass(frozen=True)
class Versus(Ranked):
    """One class against one `other`, by the first one's scores, and without the other rows."""

    other: int

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        assert model.scores is not None
        if model.scores.ndim == 1:  # Both classes have the same area, and one has the scores.
            return Entries(model.scores, sample.is_class(sample.classes.positive))
        rows = np.flatnonzero((sample.truth == self.index) | (sample.truth == self.other))
        positive = (sample.truth.take(rows) == self.index).view(np.uint8)
        return Entries(model.scores_for(self.index, rows), positive, rows.astype(np.int32))

    def sides(self, by_class: Array, total: Any) -> tuple[Any, Any]:
        return by_class[self.index], by_class[self.other]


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
class PooledLabels(PooledClasses):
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
