"""What a metric reads of the rows: sums of terms, and rankings of entries."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._rows.order import Order, sort_scores
from fasteval._rows.picking import at_rows
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.sheets import IN_ORDER, CellSums, product

FIRST_CELL = np.empty(0, np.int32)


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
class Pooled(Ranked):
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
