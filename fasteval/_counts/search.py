"""The best threshold of a ranking under many resamples at once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from fasteval._counts.confusion import trusted
from fasteval._counts.curve import first_best, merit, parse_criterion
from fasteval._counts.metrics import MetricSpec
from fasteval._counts.readers import Ranking, Sheets, Tally
from fasteval._counts.score_metrics import Optimum, Sweep
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.classes import Classes
from fasteval._kernels import steps
from fasteval._kernels.optimum import CLOSENESS, YOUDEN

_SLACK = 1e-9  # a span is searched unless it loses by more than any rounding error


def compiled_goal(criterion: MetricSpec) -> Optimum | None:
    """The two usual criteria have a kernel."""
    if criterion.key == "youden":
        return Optimum(YOUDEN)
    is_closest = criterion.custom == parse_criterion("closest").custom
    return Optimum(CLOSENESS) if is_closest else None


class ThresholdSearch:
    """Without a kernel, the criterion's own formula is applied to spans of steps.

    A built-in criterion gains from a true positive and loses from a false one, so a span is
    skipped if even all its positives and none of its negatives would not make it the best.
    """

    def __init__(self, ranking: Ranking, criterion: MetricSpec, classes: Classes) -> None:
        self.ranking, self._criterion, self._classes = ranking, criterion, classes

    def places(self, sheets: Sheets) -> Array:
        """How many entries lie above the first best threshold; NaN if there is none."""
        if goal := compiled_goal(self._criterion):
            return Sweep(self.ranking, sheets).best(goal)[1]
        matrices = _matrices(self._by_span, sheets, 0.0, 0.0)
        at_edges = self._merits(matrices)
        best, place = at_edges[0], np.where(np.isnan(at_edges[0]), np.nan, 0)
        for span in self._hopeful_spans(matrices, at_edges):
            start, stop = self._edges[span : span + 2]
            part = self.ranking[start:stop]
            closes = (part.flags & steps.CLOSES) > 0
            tally = _tally(part, np.cumsum(closes) - closes)
            above, below = matrices[span, ..., 1], matrices[span + 1, ..., 0]
            merits = self._merits(_matrices(tally, sheets, above, below))
            merits[0] = best  # so that the first of equal bests stays
            winner = first_best(merits)
            positions = start + np.flatnonzero(closes) + 1
            best = np.take_along_axis(merits, winner[None], axis=0)[0]
            place = np.where(winner > 0, positions[winner - 1], place)
        return np.where(matrices[-1, ..., 1].all(axis=-1), place, np.nan)

    @cached_property
    def _edges(self) -> Array:
        """Positions between steps, about the square root of the entries apart."""
        flags = self.ranking.flags
        parts = stretches(len(flags), max(128, int(len(flags) ** 0.5) // 2))
        closings = ((part.start, np.flatnonzero(flags[part] & steps.CLOSES)) for part in parts)
        return np.array([0, *(start + found[-1] + 1 for start, found in closings if len(found))])

    @cached_property
    def _by_span(self) -> Tally:
        spans = np.arange(len(self._edges) - 1, dtype=np.int32)
        return _tally(self.ranking, spans.repeat(np.diff(self._edges)))

    def _hopeful_spans(self, matrices: Array, at_edges: Array) -> Iterator[int]:
        if self._criterion.custom:
            return iter(range(len(self._edges) - 1))
        at_corners = self._merits(np.stack([matrices[:-1, :, 0], matrices[1:, :, 1]], axis=2))
        sure = np.fmax.reduce(at_edges, axis=0)
        hopeless = at_corners < sure - _SLACK * (1 + abs(sure))
        return iter(np.flatnonzero(~hopeless.all(axis=1)).tolist())

    def _merits(self, matrices: Array) -> Array:
        return merit(trusted(matrices, self._classes), self._criterion)


def _matrices(tally: Tally, sheets: Sheets, above: Array | float, below: Array | float) -> Array:
    """Shape (points, resamples, 2, 2): before the tally's cells, and after each pair of them.

    `above` and `below` are each class's weight outside the tally. Both sides are sums, since a
    difference of weights can leave a trace where it is 0, and so define an undefined ratio.
    """
    sums = tally.sums(sheets).reshape(tally.n_cells // 2, 2, -1).transpose(0, 2, 1)

    def running(first: Array | float, rest: Array) -> Array:
        return np.cumsum(np.concatenate([np.broadcast_to(first, rest[:1].shape), rest]), axis=0)

    return np.stack([running(below, sums[::-1])[::-1], running(above, sums)], axis=-1)


def _tally(ranking: Ranking, points: Array) -> Tally:
    """The negatives and the positives at each point, given each entry's point."""
    cells = 2 * points + (ranking.flags & steps.POSITIVE)
    return Tally(cells, 2 * int(points[-1]) + 2, ranking.units, ranking.weights)
