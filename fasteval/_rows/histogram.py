"""Scores counted in bins, for rows that are too many to sort.

Bins are ranges of the scores' keys. They start as leading bits, which partitions can merge
without agreeing on anything first, and are then split wherever the order inside them matters.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.partitioned import rows_changed
from fasteval._kernels.bins import merge_bins, stretch
from fasteval._kernels.steps import POSITIVE
from fasteval._rows.keys import Scale
from fasteval._rows.locator import Locator
from fasteval._rows.order import Sorted, sort_scores
from fasteval._rows.pieces import PieceCounts, Splitting
from fasteval._rows.sheets import Ranking

FIRST_BINS = 1 << 16  # so this many distinct scores are always counted exactly

_NO_FLAGS = np.empty(0, np.uint8)
_STRETCH = 1 << 21
_MOST_PIECES = 1 << 16
_PIECES_PER_ROW = 2  # more would be mostly empty: the next pass splits only those that are not


class Pieces(NamedTuple):
    """For each bin: the weight of its (positives, negatives), and its (lowest, highest) key."""

    weights: Array
    extremes: Array


@dataclass(frozen=True)
class Histogram:
    """Occupied bins in descending order of score, laid out as `Pieces`.

    Attributes:
        shift: In a first histogram, keys that differ only in this many last bits share a bin.
        is_stretched: Whether those are the bits of doubles on a scale that is also fine near 1.
    """

    scale: Scale
    weights: Array
    extremes: Array
    shift: int = 0
    is_stretched: bool = False

    @classmethod
    def of(cls, scores: Array, positive: Array, weights: Array) -> "Histogram":
        def of_rows(rows: slice) -> Histogram:
            is_weighted = len(weights) > 0
            order = sort_scores(scores[rows], positive[rows], keep_rows=is_weighted, n_threads=1)
            keys = order.keys.astype(np.int64, copy=False)
            starts, shift = _bin_starts(keys)
            gains = (order.flags & POSITIVE).astype(float)
            each = order.sorted(weights[rows]) if is_weighted else 1.0
            sums = [np.add.reduceat(side * each, starts) for side in (gains, 1 - gains)]
            ends = np.append(starts[1:], len(gains)) - 1
            extremes = np.stack([keys[starts], keys[ends]], axis=1)
            return cls(order.scale, np.stack(sums, axis=1), extremes, shift)

        return reduce(cls.__add__, map(of_rows, stretches(len(scores), _STRETCH)))

    @classmethod
    def for_one_pass(cls) -> "Histogram":
        """An empty one of doubles. No later pass can split its bins, so it is stretched."""
        nothing = (np.empty((0, 2)), np.empty((0, 2), np.int64))
        return cls(Scale(np.dtype(float)), *nothing, is_stretched=True)

    def __len__(self) -> int:
        return len(self.weights)

    def __add__(self, other: "Histogram") -> "Histogram":
        """Of two first histograms."""
        return self.plus(other, FIRST_BINS)

    def plus(self, other: "Histogram", most: int) -> "Histogram":
        """The bins depend only on which scores occur, and not on the order of the merges."""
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
        merged = Pieces(np.empty((room, 2)), np.empty((room, 2), np.int64))
        given = (self.extremes, self.weights, extremes, weights, flags)
        count = merge_bins(*given, shift, self.is_stretched, merged.extremes, merged.weights)
        if count < 0:
            keys = np.concatenate([self.extremes[:, 0], extremes[:, 0]])
            keys.sort(kind="stable")  # This only has to merge two runs.
            if self.is_stretched:
                stretch(keys)
            shift = _least_shift(keys, most) + self.is_stretched
            count = merge_bins(*given, shift, self.is_stretched, merged.extremes, merged.weights)
        kept = [own[:count] if 2 * count > room else own[:count].copy() for own in merged]
        return Histogram(self.scale, kept[0], kept[1], shift, self.is_stretched)

    @property
    def is_mixed(self) -> Array:
        """Which bins hold more than one distinct score."""
        return self.extremes[:, 0] != self.extremes[:, 1]

    def sorted(self) -> Sorted:
        """Each bin as one tied step. Its threshold is its lowest score, where counts are exact."""
        lows, highs = self.extremes.repeat(np.count_nonzero(self.weights, axis=1), axis=0).T
        return Sorted(self.scale, Ranking.of_steps(*self.weights.T), highs, lows)

    def curve(self) -> tuple[Array, Array]:
        """The cumulative tp and fp at the edges of the bins."""
        tp, fp = (np.concatenate([[0], np.cumsum(side)]) for side in self.weights.T)
        return tp, fp

    def splitting(self, pieces: Array, room: int, n_rows: int) -> Splitting | None:
        """Of the bins that need the most pieces, as many as there is room for."""
        pieces = np.ceil(np.minimum(pieces, _MOST_PIECES))
        chosen = np.flatnonzero((pieces > 1) & self.is_mixed)
        most = max(_PIECES_PER_ROW * n_rows, _MOST_PIECES)
        pieces = np.maximum(np.ceil(pieces * (most / max(pieces[chosen].sum(), most))), 2)
        chosen = chosen[np.argsort(-pieces[chosen], kind="stable")]
        chosen = np.sort(chosen[np.cumsum(pieces[chosen]) <= room])
        if not len(chosen):
            return None
        lows, highs = self.extremes[chosen].T.copy()
        spans = highs.view(np.uint64) - lows.view(np.uint64)
        shifts = np.log2(np.maximum(spans / pieces[chosen], 1)).astype(np.uint64)
        firsts = np.append(0, np.cumsum((spans >> shifts) + np.uint64(1), dtype=np.int64))
        ranges = np.stack([lows, spans.view(np.int64), shifts.view(np.int64), firsts[:-1]], axis=1)
        return Splitting(Locator(self.scale, highs), ranges, int(firsts[-1]))

    def refined(self, splitting: Splitting, counts: PieceCounts) -> "Histogram":
        pieces = Pieces(*counts.counted())
        kept = np.ones(len(self), bool)
        kept[self.extremes[:, 0].searchsorted(splitting.ranges[:, 0])] = False
        sums = np.add.reduceat(pieces.weights, splitting.ranges[:, 3])
        if not np.allclose(sums, self.weights[~kept], rtol=1e-6, atol=0):
            raise rows_changed()
        occupied = pieces.weights[:, 0] + pieces.weights[:, 1] > 0
        old = Pieces(self.weights[kept], self.extremes[kept])
        new = Pieces(pieces.weights[occupied], pieces.extremes[occupied])
        return Histogram(self.scale, *_in_order(old, new))


def _least_shift(keys: Array, most: int) -> int:
    """That leaves at most `most` bins among ascending keys, which are more than that."""
    gaps = (keys[1:] ^ keys[:-1]).view(np.uint64)
    gaps.partition(-most)
    return int(gaps[-most]).bit_length()


def _bin_starts(keys: Array) -> tuple[Array, int]:
    """Where bins start among ascending keys, with the least shift that leaves few enough."""
    gaps = (keys[1:] ^ keys[:-1]).view(np.uint64)
    places = np.flatnonzero(gaps)
    shift, gaps = 0, gaps[places]
    if len(places) >= FIRST_BINS:
        shift = int(np.partition(gaps, -FIRST_BINS)[-FIRST_BINS]).bit_length()
        places = places[gaps >> np.uint64(shift) > 0]
    return np.concatenate([[0], places + 1]), shift


def _in_order(*parts: Histogram | Pieces) -> Pieces:
    extremes = np.concatenate([part.extremes for part in parts])
    order = np.argsort(extremes[:, 0], kind="stable")
    weights = np.concatenate([part.weights for part in parts])
    return Pieces(weights.take(order, axis=0), extremes.take(order, axis=0))
