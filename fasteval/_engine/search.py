"""The best threshold of a ranking under many resamples at once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, ratio, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError
from fasteval._kernels import optimum, spans, steps
from fasteval._kernels.optimum import CLOSENESS
from fasteval._metrics.confusion import Confusion, label_metric, trusted
from fasteval._metrics.definition import EVERY_CLASS, Metric, MetricSpec
from fasteval._metrics.labels import LabelDefinition
from fasteval._metrics.names import (
    DEFINITIONS,
    MetricLike,
    example_of,
    nearest_metrics,
    parse_metric,
)
from fasteval._metrics.operating_points import OptimumDefinition, at_points
from fasteval._rows.sheets import OBSERVED, Optimum, Ranking, Sheets, Sweep, by_resample

NOISE = 1e-14  # Values that differ by less than this share are equal but for rounding.

_SLACK = 1e-9  # a span is searched unless it loses by more than any rounding error
# So many matrices stay in the cache. With a power of two, their cells would compete for its sets.
_AT_ONCE = 16_000
_MOST_CHECKED = 1 << 16
_MOST_LUCK = 7  # standard deviations

Swept = tuple[Array, Array, Array, Any, Any, Array]  # the first six arguments of `spans.halve`


def _distance_to_corner(cm: Confusion) -> Array:
    return np.hypot(ratio(cm.fp, cm.fp + cm.tn), ratio(cm.fn, cm.fn + cm.tp))


def parse_criterion(criterion: MetricLike) -> MetricSpec:
    """Parse 'closest', an operating point, or a label metric that has a better direction."""
    if isinstance(criterion, str) and criterion.lower() == "closest":
        return parse_metric(Metric("closest", _distance_to_corner, higher_is_better=False))
    try:
        spec = parse_metric(criterion)
    except InputError:
        if not isinstance(criterion, str) or "@" in criterion:
            raise
        of_labels = [example_of(d) for d in DEFINITIONS.values() if d.needs == "labels"]
        advice = nearest_metrics(criterion, ["closest", *of_labels])
        raise InputError(f"There is no criterion {criterion!r}. {advice}") from None
    if limited_goal(spec):
        if not spec.is_of_one_class or spec.label is not None:
            raise InputError(
                f"A threshold is of the positive class alone, so write {spec.name!r} without an "
                "average or a class."
            )
        return spec
    if spec.needs != "labels" or spec.higher_is_better is None:
        cause = "does not change with the threshold"
        if spec.needs == "labels":
            cause = "is no better when higher or lower"
        raise InputError(
            f"{spec.name!r} {cause}. Choose 'closest', a label metric such as 'youden' or 'f1', or "
            "an operating point such as 'recall@precision=0.8'."
        )
    if spec.label == EVERY_CLASS:
        raise InputError(f"{spec.name!r} is several metrics, and a criterion is one. Name a class.")
    return spec


def limited_goal(criterion: MetricSpec) -> Optimum | None:
    """The goal and the limit of an operating point, or None for any other criterion."""
    own = criterion.definition
    is_limited = isinstance(own, OptimumDefinition) and criterion.parameters
    return cast(OptimumDefinition, own).optimum(*criterion.parameters) if is_limited else None


def value_of(confusion: Confusion, criterion: MetricSpec, *, is_limited: bool = False) -> Array:
    """With `is_limited`, an operating point is -inf where its limit is broken."""
    if goal := limited_goal(criterion):
        return at_points(goal, _negative_first(confusion), is_limited=is_limited)
    return label_metric(confusion, criterion)


def _negative_first(confusion: Confusion) -> Array:
    return confusion.matrix if confusion._classes.positive else confusion.matrix[..., ::-1, ::-1]


def merit(confusion: Confusion, criterion: MetricSpec) -> Array:
    """The criterion, signed so that higher is better."""
    values = value_of(confusion, criterion, is_limited=True)
    return values if criterion.higher_is_better else -values


def first_best(merits: Array) -> Array:
    """Along the first axis, the first index whose merit is the highest but for rounding."""
    best = np.fmax.reduce(merits, axis=0)
    return (merits >= best - NOISE * np.abs(np.nan_to_num(best))).argmax(axis=0)


def no_best_threshold(criterion: MetricSpec) -> InputError:
    return InputError(
        f"There is no best threshold, because {criterion.name!r} is undefined at every one. "
        "Check that the truth holds both classes."
    )


def compiled_goal(criterion: MetricSpec) -> Optimum | None:
    """The kernel's objective for this criterion, or None if no kernel optimizes it."""
    definition = criterion.definition
    if isinstance(definition, LabelDefinition) and definition.goal is not None:
        return Optimum(definition.goal) if criterion.label is None else None
    is_closest = criterion.custom and criterion.custom.function is _distance_to_corner
    return Optimum(CLOSENESS) if is_closest else limited_goal(criterion)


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
        totals = self.ranking.running_totals(sheets)
        swept = (self.ranking.flags, self.ranking.units, self._weights, *sheets, totals)
        positives, negatives = by_resample(totals[:, -2:])
        best, zeros = _Best(self._merits, len(positives)), np.zeros_like(positives)
        best.visit_each(np.stack([negatives, zeros, positives, zeros]), 0)
        if self._is_monotone:
            best.visit_each(np.stack([zeros, negatives, zeros, positives]), len(self.ranking.flags))
            self._search_spans(swept, best, positives, negatives)
        else:  # No span can be ruled out, so every point is tried.
            n_blocks = len(positives) * (totals.shape[1] // 2 - 1)
            for part in stretches(n_blocks, _AT_ONCE // optimum.BLOCK):
                best.visit_listed(spans.every_point(*swept, part.start, part.stop, *best.listed))
        return np.where((positives != 0) & (negatives != 0), best.places, np.nan)

    def _search_spans(
        self, swept: Swept, best: "_Best", positives: Array, negatives: Array
    ) -> None:
        n_spans, halves = len(positives), np.empty((_AT_ONCE, 6))
        stack = np.empty((n_spans + 2 * _AT_ONCE, 7))
        whole = (0, len(self._ends) - 1, 0, 0, positives, negatives, np.arange(n_spans))
        stack[:n_spans] = np.stack(np.broadcast_arrays(*whole), axis=1)
        while n_spans:
            n_spans, count = spans.halve(*swept, self._ends, stack[:n_spans], halves, *best.listed)
            if n_spans + count > len(stack):
                stack = np.concatenate([stack, np.empty_like(stack)])
            bounds, (_, positions, owners) = best.visit_listed(count), best.listed
            floors, room = _less(best.merits, _SLACK), stack[n_spans:]
            n_spans += spans.push_hopeful(bounds, positions, owners, halves, floors, room)

    def seems_monotone(self) -> bool:
        """Whether, all along the observed curve and at every scale, corners bound their spans."""
        if self._is_monotone:
            return True
        n_points = len(self._ends)
        points = np.linspace(0, n_points - 1, min(n_points, _MOST_CHECKED)).astype(np.int64)
        cells = self._observed(points)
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
        point = int(self._ends.searchsorted(place))
        points = np.arange(
            max(point - _MOST_CHECKED, 0), min(point + _MOST_CHECKED, len(self._ends))
        )
        cells = self._observed(points)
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

    @cached_property
    def _weights(self) -> Array:
        return self.ranking.weights.astype(float, copy=False)

    def _observed(self, points: Array) -> Array:
        """The observed (tn, fp, fn, tp) at ascending points."""
        totals, cells = self.ranking.running_totals(OBSERVED), np.empty((4, len(points)))
        spans.observed_at(self.ranking.flags, self._weights, totals, self._ends[points], cells)
        return cells

    def _bounds(self, above: Array, below: Array) -> Array:
        """The merit of a span's best corner: its first tn and fp, with its last fn and tp."""
        return self._merits(np.concatenate([above[:2], below[2:]]))

    def _merits(self, cells: Array) -> Array:
        return merit(trusted(cells.T.reshape(-1, 2, 2), self._classes), self._criterion)


class _Best:
    """Each resample's highest merit so far, and the first place that has it.

    Attributes:
        listed: Room for matrices, with the position and the resample of each. Kernels fill it again
            and again, since fresh pages would cost more than the search itself.
    """

    def __init__(self, merits_of: Callable[[Array], Array], n_resamples: int) -> None:
        self._merits_of = merits_of
        self.merits, self.places = np.full(n_resamples, -np.inf), np.full(n_resamples, np.nan)
        positions, owners = np.empty((2, _AT_ONCE), np.int32)
        self.listed = np.empty((4, _AT_ONCE)), positions, owners

    def visit_each(self, matrices: Array, position: int) -> None:
        """Try one matrix for each resample."""
        owners = np.arange(len(self.merits), dtype=np.int32)
        self._visit(matrices, np.full_like(owners, position), owners)

    def visit_listed(self, count: int) -> Array:
        """Try the first `count` matrices of `listed`, and return their merits."""
        return self._visit(*(own[..., :count] for own in self.listed)) if count else NOTHING

    def _visit(self, matrices: Array, positions: Array, owners: Array) -> Array:
        merits = self._merits_of(matrices)
        spans.keep_best(merits, positions, owners, NOISE, self.merits, self.places)
        return merits


def _less(merits: Array, share: float) -> Array:
    """Lower by that share of their size."""
    return merits * (1 - share * np.sign(merits))
