"""Scores counted in bins, for rows that are too many to sort.

Bins are ranges of the scores' keys. Rows that can be read again have theirs planned ahead, and
split wherever the order inside them matters. Rows that are seen once are binned by their leading
bits, which can be merged without agreeing on anything first.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, on_a_cache_line, stretches
from fasteval._inputs.partitioned import rows_changed
from fasteval._kernels import locate
from fasteval._kernels.bins import count_gaps, list_entries, merge_bins, stretch
from fasteval._kernels.locate import replace_by_pieces
from fasteval._rows.order import Sorted
from fasteval._rows.scores import Locator, Scale
from fasteval._rows.sheets import Ranking

_IN_CACHE = 1 << 17
_EMPTY_PIECE = (0, 0, np.iinfo(np.int64).max, np.iinfo(np.int64).min)
_HITS_PER_PIECE = 2


_NO_FLAGS = np.empty(0, np.uint8)
_MOST_PIECES = 1 << 16
_PIECES_PER_ROW = 2  # more would be mostly empty: the next pass splits only those that are not


def empty_pieces(n: int) -> Array:
    """A table of `n` empty pieces, in the layout of `locate.fill_pieces`."""
    table = _aligned(n)
    table.view("V32")[:] = np.array(_EMPTY_PIECE).view("V32")  # This is faster than by columns.
    return table


def _aligned(n: int) -> Array:
    """An uninitialized table whose rows each lie in one cache line, so one prefetch gets a row."""
    return on_a_cache_line(np.empty, (n, 4), np.int64)


class Hits(NamedTuple):
    """Rows as `locate.find_pieces` leaves them. `weights` is empty where all are 1."""

    places: Array
    keys: Array
    weights: Array


@dataclass(frozen=True)
class PieceCounts:
    """The rows counted so far: those in `tables`, and `hits` that are not entered yet.

    A partition can have fewer rows than there are pieces, and `+` must not change its
    operands, which Dask may use again. So rows wait until they are worth a copy of the table.
    """

    n_pieces: int
    tables: tuple[Array, ...] = ()
    hits: tuple[Hits, ...] = ()

    def __add__(self, other: "PieceCounts") -> "PieceCounts":
        both = PieceCounts(self.n_pieces, self.tables + other.tables, self.hits + other.hits)
        if len(both.tables) > 1 or both._n_hits > _HITS_PER_PIECE * self.n_pieces:
            return PieceCounts(self.n_pieces, (both._table(),))
        return both

    def absorb(self, other: "PieceCounts") -> "PieceCounts":
        """Like `+`, but it may add in place, so the caller must not use either operand again."""
        if not self.tables and _HITS_PER_PIECE * self._n_hits < self.n_pieces:
            return self + other
        table = self.counted()
        other._add_to(table)
        return PieceCounts(self.n_pieces, (table,))

    @property
    def _n_hits(self) -> int:
        return sum(len(hits.places) for hits in self.hits)

    def counted(self) -> Array:
        """A row for each piece, as `locate.fill_pieces` leaves it."""
        return self._table() if self.hits or not self.tables else self.tables[0]

    def _table(self) -> Array:
        if self.tables:
            table = _aligned(self.n_pieces)
            table[:] = self.tables[0]
        else:
            table = empty_pieces(self.n_pieces)
        replace(self, tables=self.tables[1:])._add_to(table)
        return table

    def _add_to(self, table: Array) -> None:
        for other in self.tables:
            locate.add_pieces(other, table)
        for hits in self.hits:
            locate.fill_pieces(*hits, table)


class Splitting(NamedTuple):
    """Some bins, each to be cut into even pieces. `ranges` are as `locate.find_pieces` has them."""

    locator: Locator
    ranges: Array
    n_pieces: int

    @classmethod
    def of(cls, scale: Scale, extremes: Array, pieces: Array) -> "Splitting":
        """Cut each range of keys, from the lowest to the highest, into about so many pieces."""
        lows, highs = extremes.T.copy()
        spans = spans_of(extremes)
        # Rounding keeps the keys' order, so the highest key of a range falls in its last piece.
        rates = np.where(spans < 2 * pieces, 1, (pieces - 0.5) / np.maximum(spans, 1))
        firsts = np.append(0, np.cumsum((spans * rates).astype(np.int64) + 1))
        ranges = np.stack([lows, spans.view(np.int64), rates.view(np.int64), firsts[:-1]], axis=1)
        if len(highs) > 1:  # A locator's last bin is open, and a far edge would blunt its guide.
            highs[-1] = lows[-1]
        return cls(Locator(scale, highs), ranges, int(firsts[-1]))

    def histogram(self, counts: PieceCounts) -> "Histogram":
        """The occupied pieces, where the ranges cover every key."""
        table, scale = counts.counted(), self.locator.scale
        occupied = np.flatnonzero(table[:, 2] <= table[:, 3])
        if not len(occupied):
            return Histogram.of_no_rows(scale)
        table = table.take(occupied, axis=0)
        return Histogram(scale, table[:, :2].view(float).copy(), table[:, 2:].copy())

    def fill(self, scores: Array, positive: Array, weights: Array, ranges: Array) -> PieceCounts:
        """Count rows, given the range that the `locator` found for each. `ranges` is used up."""
        scale, keys = self.locator.scale, np.empty(len(scores), np.int64)
        for rows in stretches(len(scores), _IN_CACHE):
            given = (scale.bits(scores[rows]), scale.floating, positive[rows], self.ranges)
            locate.find_pieces(*given, ranges[rows], keys[rows])
        hits = Hits(ranges, keys, weights.copy())
        return PieceCounts(self.n_pieces) + PieceCounts(self.n_pieces, hits=(hits,))


@dataclass(frozen=True)
class Histogram:
    """Occupied bins in descending order of score.

    Attributes:
        weights: For each bin, the weight of its positives and that of its negatives.
        extremes: For each bin, its lowest and its highest key.
        shift: In bins of leading bits, keys that differ only in this many last bits share a bin.
        is_stretched: Whether keys are first mapped to a scale that is as fine near 1 as near 0.
    """

    scale: Scale
    weights: Array
    extremes: Array
    shift: int = 0
    is_stretched: bool = False

    @classmethod
    def of_no_rows(cls, scale: Scale) -> "Histogram":
        """Its one negative leaves every area undefined."""
        return cls(scale, np.array([[0.0, 1.0]]), np.zeros((1, 2), np.int64))

    @classmethod
    def for_one_pass(cls) -> "Histogram":
        """An empty histogram of doubles. It is stretched, since no later pass can split it."""
        return cls(Scale(np.dtype(float)), *_no_bins(), is_stretched=True)

    def __len__(self) -> int:
        return len(self.weights)

    def plus(self, other: "Histogram", most: int) -> "Histogram":
        """Merge into at most `most` bins. The order of the merges does not change the bins."""
        return self._merged(other.extremes, other.weights, _NO_FLAGS, other.shift, most)

    def with_rows(self, rows: Sorted, most: int) -> "Histogram":
        weights = rows.ranking.weights.astype(float, copy=False)[:, None]
        return self._merged(rows.highs[:, None], weights, rows.ranking.flags, 0, most)

    def within(self, most: int) -> "Histogram":
        return self if len(self) <= most else self.plus(Histogram.for_one_pass(), most)

    def _merged(
        self, extremes: Array, weights: Array, flags: Array, shift: int, most: int
    ) -> "Histogram":
        room, shift = min(most, len(self) + len(extremes)), max(self.shift, shift)
        new_weights, new_extremes = _no_bins(room)
        given = (self.extremes, self.weights, extremes, weights, flags)
        count = merge_bins(*given, shift, self.is_stretched, new_extremes, new_weights)
        if count < 0:
            keys = np.concatenate([self.extremes[:, 0], extremes[:, 0]])
            keys.sort(kind="stable")  # This only has to merge two runs.
            if self.is_stretched:
                stretch(keys)
            shift = _least_shift(keys, most) + self.is_stretched
            count = merge_bins(*given, shift, self.is_stretched, new_extremes, new_weights)
        kept = _first(count, new_weights, new_extremes)
        return Histogram(self.scale, *kept, shift, self.is_stretched)

    @property
    def is_mixed(self) -> Array:
        """Which bins hold more than one distinct score."""
        return self.extremes[:, 0] != self.extremes[:, 1]

    def sorted(self) -> Sorted:
        """A ranking with a tied step for each bin, whose threshold is the bin's lowest score."""
        room = np.count_nonzero(self.weights != 0) + 1
        columns = [np.empty(room, kind) for kind in (np.uint8, float, np.int64, np.int64)]
        list_entries(self.extremes, self.weights, *columns)
        flags, weights, lows, highs = (column[:-1] for column in columns)
        return Sorted(self.scale, Ranking(flags, weights=weights), highs, lows)

    def curve(self) -> tuple[Array, Array]:
        """The cumulative tp and fp at the edges of the bins."""
        tp, fp = (np.concatenate([[0], np.cumsum(side)]) for side in self.weights.T)
        return tp, fp

    def useful(self, pieces: Array, n_rows: int) -> Array:
        """Limit the pieces wanted for each bin to what one pass can use; 0 leaves a bin whole."""
        pieces = np.ceil(np.minimum(pieces, _MOST_PIECES)) * ((pieces > 1) & self.is_mixed)
        return _scaled(pieces, max(_PIECES_PER_ROW * n_rows, _MOST_PIECES))

    def splitting(self, pieces: Array, most: float) -> Splitting | None:
        """Plan to cut the bins into at most `most` pieces in all. None if no bin is to be cut.

        If more are wanted, every bin gets fewer, since a bin left whole would keep all its error.
        """
        pieces = _scaled(pieces, most)
        chosen = np.flatnonzero(pieces)
        chosen = chosen[np.argsort(-pieces[chosen], kind="stable")]
        chosen = np.sort(chosen[np.cumsum(pieces[chosen]) <= most])
        if not len(chosen):
            return None
        return Splitting.of(self.scale, self.extremes[chosen], pieces[chosen])

    def refined(self, splitting: Splitting, counts: PieceCounts) -> "Histogram":
        """Replace each bin that was split by its occupied pieces."""
        weights, extremes = _no_bins(len(self) + splitting.n_pieces)
        given = (self.extremes, self.weights, splitting.ranges, counts.counted())
        count = replace_by_pieces(*given, extremes, weights)
        if count < 0:
            raise rows_changed()
        return Histogram(self.scale, *_first(count, weights, extremes))


def spans_of(extremes: Array) -> Array:
    """Each highest key less the lowest, which only an unsigned integer is sure to hold."""
    return extremes[:, 1].view(np.uint64) - extremes[:, 0].view(np.uint64)


def _scaled(pieces: Array, most: float) -> Array:
    """Scale the pieces down to about `most` in all, leaving at least 2 to each bin that is cut."""
    if (total := pieces.sum()) <= most:
        return pieces
    return np.maximum(np.floor(pieces * (most / total)), 2) * (pieces > 0)


def _no_bins(room: int = 0) -> tuple[Array, Array]:
    """Weights and extremes that are yet to be filled."""
    return np.empty((room, 2)), np.empty((room, 2), np.int64)


def _first(count: int, weights: Array, extremes: Array) -> tuple[Array, Array]:
    """The first `count` bins, copied if a view would keep much more memory alive."""
    if 2 * count > len(weights):
        return weights[:count], extremes[:count]
    return weights[:count].copy(), extremes[:count].copy()


def _least_shift(keys: Array, most: int) -> int:
    """The least shift at which the ascending keys fall into at most `most` bins."""
    counts = np.zeros(65, np.int64)
    count_gaps(keys, counts)
    n_edges = np.cumsum(counts[:0:-1])  # at a shift of 63, of 62, and so on
    return int(np.count_nonzero(n_edges >= most))
