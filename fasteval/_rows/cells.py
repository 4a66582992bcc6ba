"""Merge sorted rows into cells: exactly, as runs, or approximately, as bins."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels import steps
from fasteval._kernels.threads import in_threads
from fasteval._rows.sheets import Ranking, step_flags

# Which neighbouring steps may merge.
TIES_ONLY, NEGATIVE_RUNS, ALL_RUNS = 0, 1, 3

_STRETCH = 1 << 18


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
