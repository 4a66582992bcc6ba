"""What a metric reads of the rows: sums of terms, and rankings of entries."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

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

    def tally(self, n_rows: int, slots: Array = IN_ORDER, weights: Array = NOTHING) -> CellSums:
        """The terms as sums to resample, given each row's slot in the sheets and its weight."""
        n_terms = n_rows if self.rows is None else len(self.rows)
        cells = self.cells if len(self.cells) else np.zeros(n_terms, np.int32)
        weighed = product(self.values, at_rows(weights, self.rows))
        return CellSums(cells, self.n_cells, at_rows(slots, self.rows), weighed)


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

    def sorted(self, *, keep_rows: bool, n_threads: int) -> Order:
        """Sort the entries. With `keep_rows`, the order records the row of each."""
        order = sort_scores(self.scores, self.positive, keep_rows=keep_rows, n_threads=n_threads)
        if self.rows is None or not keep_rows:
            return order
        return Order(order.scale, order.keys, order.flags, self.rows.take(order.rows))


@dataclass(frozen=True)
class Ranked:
    """The ranking of one class against the rest, by that class's scores."""

    index: int

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        return Entries(model.scores_for(self.index), sample.is_class(self.index))

    def probabilities(self, sample: Sample, model: Predictions) -> Entries:
        """Like `entries`, but with logits converted to probabilities."""
        entries = self.entries(sample, model)
        return entries._replace(scores=model.as_probabilities(entries.scores))

    def sides(self, by_class: Array, total: float) -> tuple[float, float]:
        """The positives and the negatives among some units, given how many hold each class."""
        own = float(by_class[self.index])
        return own, min(float(by_class.sum()) - own, total)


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

    def sides(self, by_class: Array, total: float) -> tuple[float, float]:
        own = by_class[self.columns]
        positives = total if self.among is None else min(float(own.sum()), total)
        return positives, total * (len(own) - 1) + total - positives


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

    def sides(self, by_class: Array, total: float) -> tuple[float, float]:
        return float(by_class[self.index]), float(by_class[self.other])
