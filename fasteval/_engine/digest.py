"""How the weight along a ranking falls among the buckets, learnt in one pass.

Each class's scores are cut into cells by quantile, which narrow towards both ends, and a cell has
a sum for each bucket. As in Dunning's t-digest, two digests merge by ordering their cells and
pooling neighbours, so no early rows need be typical. A digest gives no value. It only says by what
factor a resample changes the weight in each stretch of the ranking.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from fasteval._engine.buckets import Layer, Sums
from fasteval._engine.label_sums import indexes
from fasteval._engine.scorer import Metrics, Scorer
from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import code_type, objects
from fasteval._rows.counting import at_rows
from fasteval._rows.order import Edges, Sorted, edges_at
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.scores import softmax_terms
from fasteval._rows.sheets import OBSERVED, CellSums, Ranking, Sheets, flags_of
from fasteval._rows.summands import Entries

# A cell's width, as a share of its distance from the nearer end. An area hardly varies with what
# happens inside a cell, but an operating point loses about a sixth of this share of its variance.
GROWTH_FOR_AREAS, GROWTH_FOR_POINTS = 0.35, 0.1

_BINS_PER_CELL = 3


class Quantiles(NamedTuple):
    """A logistic scale of one class's cumulative weight, on which each cell has a width of 1."""

    total: float
    n_rows: int
    growth: float

    def of(self, cumulative: Array) -> Array:
        pad = self._pad
        return (
            np.log((cumulative + pad) / (np.maximum(self.total - cumulative, 0) + pad))
            / self.growth
        )

    def marks(self) -> Array:
        if not self.n_rows:
            return np.empty(0)
        reach = np.ceil(self.of(np.array(self.total)) * _BINS_PER_CELL)
        odds = np.exp(np.arange(-reach, reach) * self.growth / _BINS_PER_CELL)
        marks = (self.total + 2 * self._pad) * odds / (1 + odds) - self._pad
        return marks[(marks > 0) & (marks < self.total)]

    @property
    def _pad(self) -> float:
        """The weight added at both ends, so that the outermost cells hold about one row."""
        return self.total / self.n_rows / self.growth


@dataclass(frozen=True)
class Digest:
    """The negatives' cells and then the positives', each in descending order of score.

    Attributes:
        keys: The key of each cell's approximate median score.
        n_rows: The numbers of negative and of positive rows.
    """

    positive: Array
    keys: Array
    weights: Array
    n_rows: Array
    sums: Sums

    @classmethod
    def of(
        cls, entries: Entries, rows: Sorted, layers: Sequence[Layer], n_buckets: int, growth: float
    ) -> "Digest":
        """Summarize some entries. `rows` are the same entries, sorted."""
        if not len(entries.positive):  # These rows hold neither class of a one-vs-one ranking.
            nothing = np.empty(0, np.int64)
            sums = Sums(n_buckets, {}, [(nothing, NOTHING)])
            return cls(entries.positive, nothing, NOTHING, np.zeros(2, np.int64), sums)
        n_positive = np.count_nonzero(entries.positive)
        n_rows = np.array([len(entries.positive) - n_positive, n_positive])
        sides = zip(rows.ranking.totals(), n_rows[::-1], strict=True)
        edges = edges_at(rows.ranking, *(Quantiles(*side, growth).marks() for side in sides))
        starts, stops = edges.positions[:-1], edges.positions[1:]
        positive = np.tile(np.array([0, 1], np.uint8), len(starts))
        keys = rows.highs[(starts + stops) // 2].repeat(2)
        cell_of, *cells = _pooled(positive, keys, edges.weights.ravel(), n_rows, growth)
        counts = cells[2] * (n_rows.sum() / cells[2].sum())
        places = rows.locator(edges.positions).places(entries.scores, entries.positive)
        by_layer = (
            Sums.of(places, cell_of, counts, *(at_rows(c, entries.rows) for c in own), n_buckets)  # type: ignore[call-arg, arg-type]
            for own in layers
        )
        return cls(cells[0], cells[1], cells[2], n_rows, reduce(add, by_layer))

    def plus(self, other: "Digest", growth: float) -> "Digest":
        if not (len(self.keys) and len(other.keys)):
            return self if len(self.keys) else other
        n_rows, border = self.n_rows + other.n_rows, len(self.keys)
        cell_of, positive, keys, weights = _pooled(
            np.append(self.positive, other.positive),
            np.append(self.keys, other.keys),
            np.append(self.weights, other.weights),
            n_rows,
            growth,
        )
        sums = Sums.pooled([(self.sums, cell_of[:border]), (other.sums, cell_of[border:])])
        return Digest(positive, keys, weights, n_rows, sums)

    def factors(self, slots: Array) -> CellSums:
        """Sums that give each cell's weight in a resample, divided by its observed weight."""
        cells, buckets, values = self.sums.entries()
        totals = np.bincount(cells, values, len(self.keys))
        return CellSums(cells, len(self.keys), slots[buckets], values / totals[cells])

    def ranking(self, edges: Edges, first: int) -> Ranking:
        """A ranking of bins, weighted by the cells' factors in the wide rows from `first` on."""
        if not len(self.keys):  # A ranking of one constant negative leaves every area undefined.
            only = np.zeros(1, np.int32)
            return Ranking(flags_of(only, only), only - first, np.ones(1))
        parts = []
        for side, cumulative in enumerate((edges.fp, edges.tp)):
            (cells,) = np.nonzero(self.positive == side)
            if not (len(cells) and cumulative[-1]):
                continue
            # Cells line up with the bins by quantile, so an entry is where a cell meets a bin.
            stops = np.cumsum(self.weights[cells])
            stops = stops[:-1] * (cumulative[-1] / stops[-1])
            cuts = np.union1d(cumulative, np.minimum(stops, cumulative[-1]))
            steps = cumulative.searchsorted(cuts[1:]) - 1
            parts.append((2 * steps + side, cells[stops.searchsorted(cuts[1:])], np.diff(cuts)))
        places, cells, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(places, kind="stable")
        places, units = places[order], ~(first + cells[order]).astype(np.int32)
        return Ranking(flags_of(places >> 1, places & 1), units, weights[order])


@dataclass(frozen=True)
class DigestScorer(Scorer):
    """A scorer that puts `factors` after the first `n_wide` wide rows, for its rankings to read."""

    factors: Sequence[CellSums] = field(default_factory=list)
    n_wide: int = 0

    @property
    def all_tallies(self) -> list[CellSums]:
        return [*super().all_tallies, *self.factors]

    def values(self, sheets: Sheets = OBSERVED, metrics: Metrics | None = None) -> Array:
        if sheets.narrow is not None:
            found = (_by_sheet(own.sums(sheets), sheets) for own in self.factors if own.n_cells)
            wide = np.concatenate([sheets.wide[:, : self.n_wide], *found], axis=1)
            sheets = Sheets(sheets.narrow, np.ascontiguousarray(wide))
        return super().values(sheets, metrics)


def _by_sheet(values: Array, sheets: Sheets) -> Array:
    return values.reshape(len(values), *sheets.shape).transpose(1, 0, 2)


def _pooled(
    positive: Array, keys: Array, weights: Array, n_rows: Array, growth: float
) -> tuple[Array, Array, Array, Array]:
    """Pool neighbouring cells of each class by quantile.

    Returns the new cell of each old one (-1 if it is empty), and the new cells' classes, keys and
    weights.
    """
    cell_of, medians = np.full(len(keys), -1), []
    totals: list[Array] = []
    for side in range(2):
        (members,) = np.nonzero((positive == side) & (weights > 0))
        if not len(members):
            continue
        members = members[np.argsort(keys[members], kind="stable")]
        own = weights[members]
        stops = np.cumsum(own)
        places = np.floor(Quantiles(stops[-1], n_rows[side], growth).of(stops - own / 2))
        is_first = np.append(True, np.diff(places) > 0)
        cell_of[members] = sum(map(len, totals)) + np.cumsum(is_first) - 1
        (firsts,) = is_first.nonzero()
        totals.append(np.add.reduceat(own, firsts))
        middles = stops.searchsorted(stops[firsts] - own[firsts] + totals[-1] / 2)
        medians.append(members[middles.clip(firsts, np.append(firsts[1:], len(own)) - 1)])
    median = np.concatenate(medians)
    return cell_of, positive[median], keys[median], np.concatenate(totals)


_MOST_ROWS, _LEAST_ROWS, _MOST_SCORES = 1024, 64, 1 << 14
_GOLDEN = (5**0.5 - 1) / 2


class Reservoir(NamedTuple):
    """A mergeable sample of rows, which keeps those with the lowest keys.

    The i-th row picked from a batch of n has the key (i + 0.5) / n, so each batch is represented in
    proportion to its size.
    """

    keys: Array
    labels: Array
    scores: Array

    @classmethod
    def of(cls, sample: Sample) -> "Reservoir":
        scores, n = sample.models[0].scores, len(sample)
        assert scores is not None
        size = min(_room(scores), n)
        places = np.arange(size) * _GOLDEN % 1
        rows = (places * n).astype(np.int64) if size < n else places.argsort()
        labels = sample.truth[rows]
        if not sample.classes.is_multilabel:
            labels = objects(sample.classes.labels)[labels]
        return cls((np.arange(size) + 0.5) / n, labels, scores[rows])

    def plus(self, other: "Reservoir") -> "Reservoir":
        keys, labels, scores = map(np.concatenate, zip(self, other, strict=True))
        kept = np.argsort(keys, kind="stable")[: _room(scores)]
        return Reservoir(keys[kept], labels[kept], scores[kept])

    def sample(self, classes: Classes, *, are_logits: bool) -> Sample:
        truth, scores, softmax = self.labels, self.scores, None
        if not classes.is_multilabel:
            truth = indexes(truth.tolist(), classes.labels).astype(code_type(len(classes)))
            softmax = softmax_terms(scores) if are_logits and scores.ndim > 1 else None
        model = Predictions(scores=scores, are_logits=are_logits, softmax=softmax)
        return Sample(truth, classes, [model])


def _room(scores: Array) -> int:
    return min(max(_MOST_SCORES // scores[:1].size, _LEAST_ROWS), _MOST_ROWS)
