"""The one sort, and sorted rows merged into cells: exactly as runs, or roughly as bins."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, stretches, whole
from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import MOST_SORTED
from fasteval._kernels import sort, steps
from fasteval._kernels.threads import in_threads
from fasteval._rows.counting import at_rows
from fasteval._rows.scores import Locator, Scale
from fasteval._rows.sheets import IN_ORDER, Ranking, step_flags

_ONE_BUCKET, _ONE_BUCKET_ALONE = 1 << 16, 1 << 19  # Buckets serve the threads, then the cache.
# A longer sort should use the threads, and must not delay Ctrl-C.
_MOST_PACKED = {np.int32: 1 << 22, np.int64: 1 << 20}
_SAMPLES_PER_BUCKET = 32
_STRETCH = 1 << 18
_NO_ROWS = np.empty(0, np.int32)

# Which neighbouring steps may merge.
TIES_ONLY, NEGATIVE_RUNS, ALL_RUNS = 0, 1, 3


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

    @classmethod
    def of_rows(cls, scores: Array, positive: Array, weights: Array, n_threads: int) -> "Sorted":
        """Sort the rows. Weights go along, with the class as their sign, to spare a gather."""
        if not len(weights):
            return cls.of(
                sort_scores(scores, positive, keep_rows=False, n_threads=n_threads), weights
            )

        def signed(rows: slice) -> Array:
            return np.copysign(weights[rows], -positive[rows].view(np.int8), dtype=float)

        scale = Scale.of(scores)
        keys, flags, carried = _sorted(scale, scores, signed, np.signbit, n_threads)
        return cls(scale, Ranking(flags, weights=np.abs(carried, out=carried)), keys, keys)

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
    n, scale = len(scores), Scale.of(scores)
    if not n:
        return Order(scale, np.empty(0, np.int64), positive, _NO_ROWS, starts)
    if keep_rows:
        found = _sorted(scale, scores, _row_numbers, positive.take, n_threads, starts)
        return Order(scale, *found, starts)
    if n <= _MOST_PACKED[scale.key_type] and not len(starts):
        return Order(scale, *sorted_packed(scale, scores, positive), _NO_ROWS)
    keys, flags, _ = _sorted(scale, scores, positive.__getitem__, None, n_threads, starts)
    return Order(scale, keys, flags, _NO_ROWS, starts)


def _row_numbers(rows: slice) -> Array:
    return np.arange(rows.start, rows.stop, dtype=np.int32)


def _sorted(
    scale: Scale,
    scores: Array,
    carried: Callable[[slice], Array],
    class_of: Callable[[Array], Array] | None,
    n_threads: int,
    starts: Array = NOTHING,
) -> tuple[Array, Array, Array]:
    """The sorted keys, their flags and their payload, which `carried` gives for some rows.

    `class_of` tells the classes from the payload. Without it, they are the payload.
    """
    n = len(scores)
    if n > MOST_SORTED:
        raise InputError(
            f"`y_score` has {n:,} values, and the limit in memory is {MOST_SORTED:,}. "
            "Pass the columns as Dask arrays."
        )
    if n <= (_ONE_BUCKET if n_threads > 1 else _ONE_BUCKET_ALONE) or len(starts):
        keys, payload, n_threads = scale.keys(scores), carried(slice(0, n)).copy(), 1
        edges = starts if len(starts) else whole(n)
    else:
        keys, payload, edges = _into_buckets(scale, scores, carried, n_threads)
    flags = np.empty(n, np.uint8) if class_of else payload

    def finish(batch: slice) -> None:
        part = slice(edges[batch.start], edges[batch.stop])
        borders, own = edges[batch.start : batch.stop + 1] - part.start, payload[part]
        workspace = sort.workspace(int((borders[1:] - borders[:-1]).max()), keys, payload)
        sort.sort_buckets(borders[1:], keys[part], own, *workspace)
        if class_of:
            flags[part] = class_of(own)
        steps.mark_steps(borders, keys[part], flags[part], own if class_of else _NO_ROWS)

    n_buckets = len(edges) - 1
    list(
        in_threads(finish, stretches(n_buckets, max(1, n_buckets * _STRETCH // (2 * n))), n_threads)
    )
    return keys, flags, payload


def percentiles(scores: Array, starts: Array) -> Array:
    """The share of its segment that outscores each row, where a tie counts half."""
    alike, found, lengths = np.zeros(len(scores), np.uint8), np.empty(len(scores)), np.diff(starts)
    order = sort_scores(scores, alike, keep_rows=True, n_threads=1, starts=starts)
    edges = np.append(0, np.flatnonzero(order.flags & steps.CLOSES) + 1)
    middles = ((edges[1:] + edges[:-1]) / 2).repeat(np.diff(edges))
    found[order.rows] = (middles - starts[:-1].repeat(lengths)) / lengths.repeat(lengths)
    return found


def sorted_packed(scale: Scale, scores: Array, positive: Array) -> tuple[Array, Array]:
    """Keys and flags by NumPy's vectorized sort, which is faster but carries no payload."""
    is_short = scale.key_type is np.int32
    packed = np.empty(len(scores), np.uint32 if is_short else np.uint64)
    bits = scores.view(np.int32) if is_short else scale.bits(scores)
    border = sort.pack_classes(bits, scale.floating, positive, packed)
    packed[:border].sort()
    packed[border:].sort()
    keys, flags = packed.view(scale.key_type), np.empty(len(scores), np.uint8)
    steps.unpack_steps(keys, border, flags)
    return keys, flags


def _into_buckets(
    scale: Scale, scores: Array, carried: Callable[[slice], Array], n_threads: int
) -> tuple[Array, Array, Array]:
    """Partition the keys and their payload into buckets of similar size.

    Returns the keys, the payload and the buckets' edges.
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
    payload = np.empty(n, carried(slice(0, 0)).dtype)

    def fill(part: int) -> None:
        rows = parts[part]
        bits, given = scale.bits(scores[rows]), carried(rows)
        sort.fill_buckets(bits, scale.floating, given, buckets[rows], cursors[part], keys, payload)

    list(in_threads(fill, range(len(parts)), n_threads))
    return keys, payload, np.append(0, np.cumsum(sizes.sum(axis=0)))


def _splitter_tree(scale: Scale, scores: Array) -> Array:
    size = sort.N_BUCKETS * _SAMPLES_PER_BUCKET
    golden_ratio_steps = np.arange(size) * 0.6180339887498949 % 1  # never in phase with the data
    sample = np.sort(scale.keys(scores[(golden_ratio_steps * len(scores)).astype(np.int64)]))
    gaps = [size >> level for level in range(sort.BUCKET_LEVELS)]
    return np.concatenate([sample[:1], *(sample[gap // 2 :: gap] for gap in gaps)])


class Cells(NamedTuple):
    """Merged entries: their flags, their numbers of observations, and where their rows end."""

    flags: Array
    sizes: Array
    ends: Array

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def observed(self) -> Ranking:
        return Ranking(self.flags, weights=self.sizes.astype(float))


class Edges(NamedTuple):
    """Positions between steps, from 0 to the end, with the weight of each class above them."""

    positions: Array
    tp: Array
    fp: Array

    def at(self, kept: Array) -> "Edges":
        return Edges(*(own[kept] for own in self))

    def __or__(self, other: "Edges") -> "Edges":
        both = Edges(*map(np.concatenate, zip(self, other, strict=True)))
        return both.at(np.unique(both.positions, return_index=True)[1])

    @property
    def weights(self) -> Array:
        """The weight of the (negatives, positives) in each bin."""
        return np.stack([np.diff(self.fp), np.diff(self.tp)], axis=1)

    @property
    def ranking(self) -> Ranking:
        """The ranking in which each bin is one tied step."""
        return Ranking.of_steps(np.diff(self.tp), np.diff(self.fp))

    def pooled(self) -> Cells:
        """Cells in which each bin is one tied step. The weights must be counts of observations."""
        sizes = self.weights
        ends = np.stack([self.positions[1:]] * 2, axis=1).astype(np.int32)
        return Cells(step_flags(sizes > 0), sizes[sizes > 0].astype(np.int64), ends[sizes > 0])


def runs(rows: Ranking, joinable: int, borders: Sequence[int], n_threads: int = 1) -> Cells:
    """Merge the rows from the first border to the last into runs that cross no border."""
    start, stop = borders[0], borders[-1]
    extra = (_step_end(rows.flags, start + part.stop) for part in stretches(stop - start, _STRETCH))
    spans = list(pairwise(sorted({*borders, *extra})))

    def merge(span: tuple[int, int]) -> Cells:
        flags, frequencies = rows.flags[slice(*span)], rows.weights[slice(*span)].astype(np.int64)
        cells = Cells(*(np.empty(len(flags), kind) for kind in (np.uint8, np.int64, np.int32)))
        count = steps.merge_runs(flags, frequencies, joinable, *cells)
        return Cells(
            cells.flags[:count], cells.sizes[:count], cells.ends[:count] + np.int32(span[0])
        )

    return Cells.joined(list(in_threads(merge, spans, n_threads if len(spans) > 2 else 1)))


def _step_end(flags: Array, position: int) -> int:
    """The first position from here on that lies between two steps."""
    for rows in stretches(len(flags) - position + 1, 1 << 14):
        closing = flags[position - 1 + rows.start : position - 1 + rows.stop] & steps.CLOSES
        if closing.any():
            return position + rows.start + int(closing.argmax())
    return len(flags)


def edges_at(ranking: Ranking, positive_marks: Array, negative_marks: Array) -> Edges:
    """Cut a ranking wherever a class's cumulative weight reaches one of its marks."""
    tp_marks, fp_marks = (np.append(np.unique(m), np.inf) for m in (positive_marks, negative_marks))
    found = np.empty((2 * (len(tp_marks) + len(fp_marks)) + 1, 3))
    weights = ranking.weights.astype(float, copy=False)
    count = steps.find_edges(ranking.flags, weights, ranking.landmarks, tp_marks, fp_marks, found)
    positions, tp, fp = found[:count].T.copy()
    # Beside a huge weight, a light bin can be lost in rounding. It then joins its neighbour.
    grows = np.append(True, (np.diff(tp) > 0) | (np.diff(fp) > 0))
    edges = Edges(positions.astype(np.int64), tp, fp).at(grows)
    edges.positions[-1] = len(ranking.flags)
    return edges


def graded_marks(
    total: float, n_even: int, foci: Sequence[float] = (), least: float = 1.0
) -> Array:
    """`n_even` even marks, and finer ones that close in on both ends and on each focus.

    Near a focus, a bin's width is a fixed share of its distance from it. Whatever the scale on
    which resamples vary there, the bins are narrow beside it.
    """
    growth, spacing = min(0.5, 20 / n_even), total / n_even
    n_graded = max(0, int(np.log(max(spacing / growth / least, 1)) / np.log1p(growth)))
    distances = np.concatenate([[0], least * (1 + growth) ** np.arange(n_graded + 1)])
    graded = [focus + sign * distances for focus in (0, total, *foci) for sign in (-1, 1)]
    marks = np.concatenate([np.arange(n_even) * spacing, *graded])
    return marks[(marks > 0) & (marks <= total)]
