"""The best threshold of a ranking under many resamples at once."""

from functools import cached_property

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.classes import Classes
from fasteval._kernels import optimum, steps
from fasteval._metrics.confusion import trusted
from fasteval._metrics.criteria import NOISE, compiled_goal, merit
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.sheets import OBSERVED, Ranking, Sheets
from fasteval._rows.sweep import Sweep

_SLACK = 1e-9  # a span is searched unless it loses by more than any rounding error
_SPANS_AT_ONCE = 1 << 14
_MOST_CHECKED = 1 << 16
_MOST_LUCK = 7  # standard deviations

Known = tuple[Array, Array]  # points of the curve, and the (tn, fp, fn, tp) at each


class ThresholdSearch:
    """Without a kernel, each resample halves its spans of steps and drops the hopeless ones.

    A criterion is *monotone* if a true positive never hurts it and a false one never helps, as is
    so of every built-in one. A span is then hopeless if even all its positives and none of its
    negatives would not make it the best.
    """

    def __init__(
        self,
        ranking: Ranking,
        criterion: MetricSpec,
        classes: Classes,
        *,
        is_monotone: bool = False,
    ) -> None:
        self._is_monotone = is_monotone or not criterion.custom
        self.ranking, self._criterion, self._classes = ranking, criterion, classes

    def places(self, sheets: Sheets) -> Array:
        """How many entries lie above the first best threshold; NaN if there is none."""
        if goal := compiled_goal(self._criterion):
            return Sweep(self.ranking, sheets).best(goal)[1]
        totals, every = self.ranking.running_totals(sheets), np.arange(np.prod(sheets.shape))
        best, candidates = np.full(len(every), -np.inf), []

        def visit(points: Array, resamples: Array, earlier: Known | None = None) -> Array:
            cells = self._cells(sheets, totals, points, resamples, earlier)
            merits = self._merits(cells)
            if len(best) == 1:
                best[0] = np.fmax.reduce(merits, initial=best[0])
            else:
                np.fmax.at(best, resamples, merits)
            near = np.flatnonzero(merits >= _less(best, NOISE)[resamples])
            candidates.append((points[near], resamples[near], merits[near]))
            return cells

        first, last = np.zeros_like(every), np.full_like(every, len(self._ends) - 1)
        top, bottom = visit(first, every), visit(last, every)
        spans: list[tuple[Array, ...]] = [(first, last, every, top, bottom)]
        if not self._is_monotone:  # No span can be ruled out, so every point is tried in order.
            spans = []
            for part in stretches(len(every) * len(self._ends), _SPANS_AT_ONCE):
                owners, points = np.divmod(np.arange(part.start, part.stop), len(self._ends))
                visit(points, owners)
        while spans:
            low, high, owners, above, below = span = spans.pop()
            is_hopeless = self._bounds(above, below) < _less(best, _SLACK)[owners]
            kept = np.flatnonzero((high - low > 1) & ~is_hopeless)
            for part in stretches(len(kept), _SPANS_AT_ONCE):
                low, high, owners, above, below = (own.take(kept[part], axis=-1) for own in span)
                middle = (low + high) // 2
                cells = visit(middle, owners, (low, above))
                halves = (low, middle, owners, above, cells), (middle, high, owners, cells, below)
                spans.append(tuple(np.concatenate(pair, -1) for pair in zip(*halves, strict=True)))
        points, owners, merits = map(np.concatenate, zip(*candidates, strict=True))
        wins, found = merits >= _less(best, NOISE)[owners], np.full(len(every), np.nan)
        np.fmin.at(found, owners[wins], self._ends[points[wins]].astype(float))
        return np.where(bottom[1::2].all(axis=0), found, np.nan)

    def seems_monotone(self) -> bool:
        """Whether, all along the observed curve and at every scale, corners bound their spans."""
        if self._is_monotone:
            return True
        n_points = len(self._ends)
        points = np.linspace(0, n_points - 1, min(n_points, _MOST_CHECKED)).astype(np.int64)
        cells = self._cells(OBSERVED, self.ranking.running_totals(OBSERVED), points, 0 * points)
        highest = self._merits(cells)
        for width in 2 ** np.arange((len(points) - 1).bit_length()):
            step = (width + 1) // 2
            highest = np.fmax(highest[:-step], highest[step:])
            if (self._bounds(cells[:, :-width], cells[:, width:]) < _less(highest, _SLACK)).any():
                return False
        return True

    def contenders(self, tp: Array, fp: Array) -> Array:
        """Which points of a curve of independent rows some resample could find the best.

        The others lose at their luckiest to the best point at its unluckiest. The criterion must
        be monotone.
        """
        totals = np.array([tp[-1], fp[-1]])

        def merits(luck: float) -> Array:
            gain, loss = luck * np.sqrt(totals)
            hits, alarms = (tp + gain).clip(0, totals[0]), (fp - loss).clip(0, totals[1])
            return self._merits(np.stack([totals[1] - alarms, alarms, totals[0] - hits, hits]))

        return ~(merits(_MOST_LUCK) < np.fmax.reduce(merits(-_MOST_LUCK)))

    def within_reach(self, place: int, positives: float, negatives: float) -> tuple[int, int]:
        """The first and last places that so much more weight, next to `place`, would make best."""
        totals, point = self.ranking.running_totals(OBSERVED), int(self._ends.searchsorted(place))
        points = np.arange(
            max(point - _MOST_CHECKED, 0), min(point + _MOST_CHECKED, len(self._ends))
        )
        cells = self._cells(OBSERVED, totals, points, 0 * points)
        best, reached = cells[:, points == point], points == point
        # Negatives above the place and positives below it are wrong there, and right farther out.
        for side, wrong, right, weight in ((-1, 1, 0, negatives), (1, 2, 3, positives)):
            added = weight * np.eye(4)[:, :, None]
            wins = self._merits(cells + added[right]) >= self._merits(best + added[wrong])
            reached |= wins & (np.sign(points - point) == side)
        first, last = np.flatnonzero(reached)[[0, -1]]
        # A threshold may lie in the gap below the last place, unless a large tie shows a scale.
        step = cells[1::2, min(last + 1, len(points) - 1)] - cells[1::2, last]
        last += 0 < step.sum() <= max(positives, negatives)
        return int(self._ends[points[first]]), int(self._ends[points[last]])

    @cached_property
    def _ends(self) -> Array:
        """The entries above each point of the curve."""
        return np.flatnonzero(np.append(True, self.ranking.flags & steps.CLOSES > 0))

    def _cells(
        self,
        sheets: Sheets,
        totals: Array,
        points: Array,
        resamples: Array,
        earlier: Known | None = None,
    ) -> Array:
        starts, known = earlier or (0 * points, np.zeros((4, len(points))))
        ranking, out = self.ranking, known.copy()
        entries = (ranking.flags, ranking.units, ranking.weights.astype(float, copy=False))
        where = (self._ends[starts], self._ends[points], resamples)
        optimum.matrices_at(*entries, *sheets, totals, *where, out)
        return out

    def _bounds(self, above: Array, below: Array) -> Array:
        """The merit of a span's best corner: its first tn and fp, with its last fn and tp."""
        return self._merits(np.concatenate([above[:2], below[2:]]))

    def _merits(self, cells: Array) -> Array:
        return merit(trusted(cells.T.reshape(-1, 2, 2), self._classes), self._criterion)


def _less(merits: Array, share: float) -> Array:
    """Lower by that share of their size."""
    return merits * (1 - share * np.sign(merits))
