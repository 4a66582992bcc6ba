"""Scores counted in bins, with a proven bound on what the unknown order inside them can change.

Bins are ranges of the scores' keys. They start as leading bits, which partitions can merge
without agreeing on anything first, and are then split wherever the bound is too wide.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from fasteval._counts.keys import Scale
from fasteval._counts.label_metrics import ratio
from fasteval._counts.metrics import MetricSpec
from fasteval._counts.order import Order, sort_scores
from fasteval._counts.readers import IN_ORDER, Ranking
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.partitioned import rows_changed
from fasteval._kernels import count
from fasteval._kernels.steps import POSITIVE
from fasteval._resampling.bins import optimum_bounds

FIRST_BINS = 1 << 16  # so this many distinct scores are always counted exactly

_STRETCH = 1 << 21
_AIM = 0.8  # of the bound wanted, since scores do not spread quite evenly within a bin
_MOST_PIECES = 1 << 16
_PIECES_FOR_NO_ERROR = 256
_PIECES_PER_ROW = 2  # more would be mostly empty: the next pass splits only those that are not


class Pieces(NamedTuple):
    """For each bin: the weight of its (positives, negatives), and its (lowest, highest) key."""

    weights: Array
    extremes: Array

    def __add__(self, other: "Pieces") -> "Pieces":  # type: ignore[override]
        extremes = np.minimum(self.extremes, other.extremes)
        np.maximum(self.extremes[:, 1], other.extremes[:, 1], out=extremes[:, 1])
        return Pieces(self.weights + other.weights, extremes)


class Splitting(NamedTuple):
    """Some bins, by their keys, each to be cut into pieces of one width from `firsts` on."""

    lows: Array
    highs: Array
    widths: Array
    firsts: Array

    def fill(self, scores: Array, positive: Array, weights: Array) -> Pieces:
        limits = np.iinfo(np.int64)
        pieces = Pieces(
            np.zeros((self.firsts[-1], 2)), np.tile([limits.max, limits.min], (self.firsts[-1], 1))
        )
        scale = Scale(scores.dtype)
        for rows in stretches(len(scores), _STRETCH):
            bits, own = scale.bits(scores[rows]), np.empty(rows.stop - rows.start, np.int32)
            count.locate(bits, scale.floating, self.highs, own)
            entries = (bits, scale.floating, positive[rows], weights[rows])
            count.fill_pieces(*entries, *self, own, *pieces)
        return pieces


class Locator(NamedTuple):
    """Bins by their highest keys alone, which is all that a worker needs to place its rows."""

    scale: Scale
    highs: Array

    def bins_of(self, scores: Array) -> Array:
        bins = np.empty(len(scores), np.int32)
        count.locate(self.scale.bits(scores), self.scale.floating, self.highs, bins)
        if bins.max() >= len(self.highs):
            raise rows_changed()
        return bins


@dataclass(frozen=True)
class Histogram:
    """Occupied bins in descending order of score, laid out as `Pieces`.

    Attributes:
        shift: In a first histogram, keys that differ only in this many last bits share a bin.
    """

    scale: Scale
    weights: Array
    extremes: Array
    shift: int = 0

    @classmethod
    def of(cls, scores: Array, positive: Array, weights: Array) -> "Histogram":
        def of_rows(rows: slice) -> Histogram:
            is_weighted = len(weights) > 0
            order = sort_scores(scores[rows], positive[rows], keep_rows=is_weighted, n_threads=1)
            keys = order.keys.astype(np.int64, copy=False)
            starts, shift = _bin_starts(keys, 0)
            gains = (order.flags & POSITIVE).astype(float)
            each = order.sorted(weights[rows]) if is_weighted else 1.0
            sums = [np.add.reduceat(side * each, starts) for side in (gains, 1 - gains)]
            ends = np.append(starts[1:], len(gains)) - 1
            extremes = np.stack([keys[starts], keys[ends]], axis=1)
            return cls(order.scale, np.stack(sums, axis=1), extremes, shift)

        return reduce(cls.__add__, map(of_rows, stretches(len(scores), _STRETCH)))

    def __len__(self) -> int:
        return len(self.weights)

    def __add__(self, other: "Histogram") -> "Histogram":
        """Of two first histograms."""
        weights, extremes = _in_order(self, other)
        starts, shift = _bin_starts(extremes[:, 0], max(self.shift, other.shift))
        merged = np.stack(
            [extremes[starts, 0], np.maximum.reduceat(extremes[:, 1], starts)], axis=1
        )
        return Histogram(self.scale, np.add.reduceat(weights, starts), merged, shift)

    @property
    def is_mixed(self) -> Array:
        """Which bins hold more than one distinct score."""
        return self.extremes[:, 0] != self.extremes[:, 1]

    @property
    def ranking(self) -> Ranking:
        """Each bin as one tied step."""
        return Ranking.of_steps(*self.weights.T)

    def order(self, ranking: Ranking) -> Order:
        """A bin's threshold is its lowest score, at which the counts are exact."""
        keys = self.extremes[:, 1].repeat(np.count_nonzero(self.weights, axis=1))
        return Order(self.scale, keys, ranking.flags, IN_ORDER)

    def coarse(self, is_last: Array) -> "Locator":
        """Of the stretches of bins that end where `is_last`."""
        return Locator(self.scale, self.extremes[is_last, 1])

    def error_bound(self, spec: MetricSpec) -> float:
        errors = self._errors(spec)
        return float(errors.max() if spec.optimum else errors.sum())

    def pieces_for(self, spec: MetricSpec, wanted: float) -> Array:
        """Into how many pieces to cut each bin, for a bound of `wanted`."""
        errors = self._errors(spec)
        if not wanted:
            return np.where(errors > 0, _PIECES_FOR_NO_ERROR, 1)
        if spec.optimum:
            return np.where(errors > wanted, 4 * errors / wanted, 1)
        roots = np.sqrt(errors)  # m pieces leave 1/m of a bin's error; this needs the fewest in all
        return roots * (roots.sum() / (_AIM * wanted))

    def splitting(self, pieces: Array, room: int, n_rows: int) -> Splitting:
        """Of the bins that need the most pieces, as many as there is room for."""
        pieces = np.ceil(np.minimum(pieces, _MOST_PIECES))
        chosen = np.flatnonzero((pieces > 1) & self.is_mixed)
        most = max(_PIECES_PER_ROW * n_rows, _MOST_PIECES)
        pieces = np.maximum(np.ceil(pieces * (most / max(pieces[chosen].sum(), most))), 2)
        chosen = chosen[np.argsort(-pieces[chosen], kind="stable")]
        chosen = np.sort(chosen[np.cumsum(pieces[chosen]) <= room])
        lows, highs = self.extremes[chosen].T.copy()
        spans = highs.view(np.uint64) - lows.view(np.uint64)
        widths = spans // pieces[chosen].astype(np.uint64) + 1
        firsts = np.append(0, np.cumsum(spans // widths + 1, dtype=np.int64))
        return Splitting(lows, highs, widths, firsts)

    def refined(self, splitting: Splitting, pieces: Pieces) -> "Histogram":
        kept = np.ones(len(self), bool)
        kept[self.extremes[:, 0].searchsorted(splitting.lows)] = False
        sums = np.add.reduceat(pieces.weights, splitting.firsts[:-1])
        if not np.allclose(sums, self.weights[~kept], rtol=1e-6, atol=0):
            raise rows_changed()
        occupied = pieces.weights.any(axis=1)
        old = Pieces(self.weights[kept], self.extremes[kept])
        new = Pieces(pieces.weights[occupied], pieces.extremes[occupied])
        return Histogram(self.scale, *_in_order(old, new))

    def _errors(self, spec: MetricSpec) -> Array:
        """The most that each bin's inner order can move the metric from its value with ties."""
        gains, losses = self.weights.T
        tp, fp = (np.concatenate([[0], np.cumsum(side)]) for side in (gains, losses))
        if not (tp[-1] and fp[-1]):
            return np.zeros(len(self))
        if spec.optimum:  # a threshold inside the bin does no better than the bin's best corner
            upper, attained = optimum_bounds(spec.optimum, tp, fp, reach=0)
            errors = np.maximum(upper - attained, 0)
        elif spec.definition.tells_positives_apart:
            # A positive's precision is at most that with none of the bin's negatives above it.
            # With all of them above, it is concave in the positive's place, so above its chord.
            tied = tp[1:] / (tp[1:] + fp[1:])
            highest = np.nan_to_num(ratio(tp[1:], tp[1:] + fp[:-1]))
            first = np.nan_to_num(ratio(tp[:-1], tp[:-1] + fp[1:]), nan=1.0)
            errors = gains / tp[-1] * np.maximum(highest - tied, (tied - first) / 2)
        else:  # the curve crosses the bin's rectangle, which a tie cuts along the diagonal
            (max_fpr,) = spec.parameters or (1.0,)
            inside = np.clip(max_fpr * fp[-1] - fp[:-1], 0, losses)
            area = gains * inside * np.where(inside < losses, 1.0, 0.5)
            errors = area / (tp[-1] * fp[-1] * max_fpr * (2 - max_fpr))
        return errors * self.is_mixed


def _bin_starts(keys: Array, least_shift: int) -> tuple[Array, int]:
    """Where bins start among ascending keys, with the least shift that leaves few enough."""
    gaps = (keys[1:] ^ keys[:-1]).view(np.uint64)
    places = np.flatnonzero(gaps >> np.uint64(least_shift))
    shift, gaps = least_shift, gaps[places]
    if len(places) >= FIRST_BINS:
        shift = int(np.partition(gaps, -FIRST_BINS)[-FIRST_BINS]).bit_length()
        places = places[gaps >> np.uint64(shift) > 0]
    return np.concatenate([[0], places + 1]), shift


def _in_order(*parts: Histogram | Pieces) -> Pieces:
    extremes = np.concatenate([part.extremes for part in parts])
    order = np.argsort(extremes[:, 0], kind="stable")
    weights = np.concatenate([part.weights for part in parts])
    return Pieces(weights.take(order, axis=0), extremes.take(order, axis=0))
