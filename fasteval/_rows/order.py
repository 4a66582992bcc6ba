"""The one sort: rows in descending order of score."""

import bisect
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, stretches, whole
from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import MOST_SORTED
from fasteval._kernels import sort, steps
from fasteval._kernels.threads import in_threads
from fasteval._rows.keys import Scale
from fasteval._rows.locator import Locator
from fasteval._rows.picking import at_rows
from fasteval._rows.sheets import IN_ORDER, Ranking

_ONE_BUCKET = 1 << 16
_MOST_PACKED = 1 << 22  # A longer sort should use the threads, and must not delay Ctrl-C.
_SAMPLES_PER_BUCKET = 32
_STRETCH = 1 << 18
_NO_ROWS = np.empty(0, np.int32)


@dataclass(frozen=True)
class Order:
    """Sorted keys with their step flags and, where asked for, the row that each came from."""

    scale: Scale
    keys: Array
    flags: Array
    rows: Array
    starts: Array = field(default_factory=lambda: NOTHING)  # Empty for a single segment.

    def ranking(self, slots: Array = IN_ORDER, weights: Array = NOTHING) -> Ranking:
        """The ranking to sweep, given each row's slot in the sheets and its weight."""
        units, weights = (at_rows(column, self.rows) for column in (slots, weights))
        return Ranking(self.flags, units, weights, self.starts)

    def sorted(self, column: Array | None) -> Array:
        """A column of the rows in this order; empty for None."""
        return NOTHING if column is None else column.take(self.rows)

    def n_reaching(self, threshold: Any) -> int:
        """How many entries have `score >= threshold`."""
        cut = self.scale.cut(threshold)
        return 0 if cut is None else bisect.bisect_right(self.keys, cut)

    def thresholds(self) -> Array:
        """Infinity, then the score of each step."""
        return self.scale.thresholds(self.keys[(self.flags & steps.CLOSES) > 0])

    def as_doubles(self) -> "Order":
        """The same order of floating-point scores, with the keys that they have as doubles."""
        keys = self.keys
        if self.scale.key_type is np.int32:
            keys = np.empty(len(keys), np.int64)
            sort.widen_keys(self.keys, keys)
        return Order(Scale(np.dtype(float)), keys, self.flags, self.rows)


class Sorted(NamedTuple):
    """A ranking as observed, with the highest and the lowest key that each entry stands for."""

    scale: Scale
    ranking: Ranking
    highs: Array
    lows: Array

    @classmethod
    def of(cls, order: Order, weights: Array, n_threads: int = 1) -> "Sorted":
        """Build it from an order, and from `weights` that are still in the rows' own order."""
        ranking = Ranking(order.flags, weights=at_rows(weights, order.rows, n_threads))
        return cls(order.scale, ranking, order.keys, order.keys)

    def is_mixed(self, positions: Array) -> Array:
        """Whether each bin between neighbouring `positions` holds several distinct scores."""
        return self.lows[positions[:-1]] != self.highs[positions[1:] - 1]

    def locator(self, positions: Array) -> Locator:
        """What finds a score's place among the bins between neighbouring `positions`."""
        return Locator(self.scale, self.highs[positions[1:] - 1])


def sort_scores(
    scores: Array, positive: Array, *, keep_rows: bool, n_threads: int, starts: Array = NOTHING
) -> Order:
    """Sort scores in descending order, within any segments. `positive` is a byte of 0 or 1."""
    n = len(scores)
    if n > MOST_SORTED:
        raise InputError(
            f"`y_score` has {n:,} values, and the limit in memory is {MOST_SORTED:,}. "
            "Pass the columns as Dask arrays."
        )
    scale = Scale.of(scores)
    if not n:
        return Order(scale, np.empty(0, np.int64), positive, _NO_ROWS, starts)
    if scores.dtype == np.float32 and n <= _MOST_PACKED and not (keep_rows or len(starts)):
        return _sorted_packed(scale, scores, positive)
    if n <= _ONE_BUCKET or len(starts):
        keys, sizes, n_threads = scale.keys(scores), np.diff(starts if len(starts) else [0, n]), 1
        payload = np.arange(n, dtype=np.int32) if keep_rows else positive.copy()
    else:
        keys, payload, sizes = _into_buckets(
            scale, scores, None if keep_rows else positive, n_threads
        )
    flags = np.empty(n, np.uint8) if keep_rows else payload
    edges = np.append(0, np.cumsum(sizes))

    def finish(batch: slice) -> None:
        part = slice(edges[batch.start], edges[batch.stop])
        workspace = sort.workspace(int(sizes[batch].max()), keys, payload)
        borders = edges[batch.start : batch.stop + 1] - part.start
        sort.sort_buckets(borders[1:], keys[part], payload[part], *workspace)
        if keep_rows:
            positive.take(payload[part], out=flags[part], mode="clip")
        steps.mark_steps(borders, keys[part], flags[part], payload[part] if keep_rows else _NO_ROWS)

    batches = stretches(len(sizes), max(1, len(sizes) * _STRETCH // (2 * n)))
    list(in_threads(finish, batches, n_threads))
    return Order(scale, keys, flags, payload if keep_rows else _NO_ROWS, starts)


def percentiles(scores: Array, starts: Array) -> Array:
    """The share of its segment that outscores each row, where a tie counts half."""
    alike, found, lengths = np.zeros(len(scores), np.uint8), np.empty(len(scores)), np.diff(starts)
    order = sort_scores(scores, alike, keep_rows=True, n_threads=1, starts=starts)
    edges = np.append(0, np.flatnonzero(order.flags & steps.CLOSES) + 1)
    middles = ((edges[1:] + edges[:-1]) / 2).repeat(np.diff(edges))
    found[order.rows] = (middles - starts[:-1].repeat(lengths)) / lengths.repeat(lengths)
    return found


def _sorted_packed(scale: Scale, scores: Array, positive: Array) -> Order:
    """Sort float32 scores with NumPy, whose vectorized sort is faster but carries no payload."""
    packed, flags = np.empty(len(scores), np.uint32), np.empty(len(scores), np.uint8)
    border = sort.pack_classes(scores.view(np.int32), positive, packed)
    packed[:border].sort()
    packed[border:].sort()
    keys = packed.view(np.int32)
    sort.unpack_classes(keys, border, flags)
    steps.mark_steps(whole(len(keys)), keys, flags, _NO_ROWS)
    return Order(scale, keys, flags, _NO_ROWS)


def _into_buckets(
    scale: Scale, scores: Array, carried: Array | None, n_threads: int
) -> tuple[Array, Array, Array]:
    """Partition the keys and their payload (`carried`, or the row) into buckets of similar size.

    Returns the keys, the payload and the buckets' sizes.
    """
    n = len(scores)
    tree = _splitter_tree(scale, scores)
    parts = list(stretches(n, _STRETCH))
    buckets = np.empty(n, np.uint8)
    sizes = np.zeros((len(parts), sort.N_BUCKETS), np.int64)

    def assign(part: int) -> None:
        rows = parts[part]
        sort.assign_buckets(
            scale.bits(scores[rows]), scale.floating, tree, buckets[rows], sizes[part]
        )

    list(in_threads(assign, range(len(parts)), n_threads))
    cursors = np.ascontiguousarray(np.cumsum(sizes.T).reshape(-1, len(parts)).T - sizes)
    keys = np.empty(n, scale.key_type)
    payload = np.empty(n, np.int32 if carried is None else np.uint8)

    def fill(part: int) -> None:
        rows = parts[part]
        given = (
            np.arange(rows.start, rows.stop, dtype=np.int32) if carried is None else carried[rows]
        )
        bits = scale.bits(scores[rows])
        sort.fill_buckets(bits, scale.floating, given, buckets[rows], cursors[part], keys, payload)

    list(in_threads(fill, range(len(parts)), n_threads))
    return keys, payload, sizes.sum(axis=0)


def _splitter_tree(scale: Scale, scores: Array) -> Array:
    size = sort.N_BUCKETS * _SAMPLES_PER_BUCKET
    golden_ratio_steps = np.arange(size) * 0.6180339887498949 % 1  # never in phase with the data
    sample = np.sort(scale.keys(scores[(golden_ratio_steps * len(scores)).astype(np.int64)]))
    gaps = [size >> level for level in range(sort.BUCKET_LEVELS)]
    return np.concatenate([sample[:1], *(sample[gap // 2 :: gap] for gap in gaps)])
