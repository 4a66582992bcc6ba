"""Plan a pass from an excerpt of the rows, so that it fills fine bins and stand-ins together.

No value rests on the excerpt. The bins prove their own error bounds, and a stand-in is judged on
them afterwards, so a poor excerpt only costs another pass.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.bounds import (
    AIM,
    bin_errors,
    likely_error,
    most_bins,
    pieces_for_resampling,
    pieces_for_values,
)
from fasteval._engine.segment import (
    LIKELY_DESIGN_EFFECT,
    MOST_FINENESS,
    RankingKey,
    has_many,
    readers_of,
    usual_fineness,
)
from fasteval._engine.source import ScaledRows
from fasteval._engine.stand_in import (
    POINT,
    FoldPlan,
    Pair,
    Resolution,
    StandIn,
    definition_of,
    kind_of,
    window_of,
)
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array, ratio
from fasteval._kernels.steps import CLOSES, POSITIVE
from fasteval._metrics.areas import auc_influence
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.counting import at_rows
from fasteval._rows.histogram import Histogram, Splitting, spans_of
from fasteval._rows.order import Sorted, edges_at
from fasteval._rows.sheets import OBSERVED, Sweep, product
from fasteval._rows.summands import Ranked

LEAST_BINS = 1 << 16  # for a ranking, unless there are very many
_LEAST_BINS_IN_ALL = 1 << 20
_BINS_PER_RANGE, _ROWS_PER_RANGE = 16, 32
_LEAST_RANGES, _TAIL_RANGES = 256, 32
_LEAST_TIE, _LEAST_CLUSTER = 3, 12  # rows of the excerpt
_BINS_PER_GAP = 64  # A stand-in's bins are this much finer than the gaps between models' ranks.
_LEAST_SHARE, _FIRST_OF_FEW = 0.3, 0.2
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


class Guess(NamedTuple):
    """One ranking of an excerpt, weighted to stand for all the rows.

    Attributes:
        resolution: It has the sizes of all the rows, but the spread of the excerpt.
        independent: The effective sizes without groups, which give the least likely errors.
        values: Those of the metrics that read it, on this ranking alone.
    """

    rows: Sorted
    resolution: Resolution
    independent: Pair
    values: Mapping[MetricSpec, float]


class Cover(NamedTuple):
    """Ranges that cover every key, with the excerpt's weight in each and the pieces it needs."""

    histogram: Histogram
    pieces: Array


@dataclass(frozen=True)
class Pilot:
    """What the excerpt of one segment suggests.

    Attributes:
        gaps: By model, the least standard error of its differences as a share of its own.
        factor: As a `Segment` has it.
    """

    task: Task
    guesses: Mapping[RankingKey, Guess]
    gaps: Array
    factor: int
    is_whole: bool

    @classmethod
    def of(cls, task: Task, name: Any, excerpt: ScaledRows, settings: Settings) -> "Pilot":
        sample, n_models, readers = excerpt.sample, len(task.models), readers_of(task)
        weights = product(excerpt.scales, sample.design.observed_weights)
        guesses, squares = {}, np.zeros((n_models, n_models))
        is_paired = n_models > 1 and settings.has_intervals
        for key in task.rankings_in(name):
            sizes, influences = _sizes(task, key, excerpt), []
            for index, model in enumerate(sample.models):
                order = key.order(sample, model, keep_rows=True)
                rows = Sorted.of(order, weights)
                rows = rows if len(rows.highs) else Histogram.of_no_rows(rows.scale).sorted()
                sweep = Sweep(rows.ranking, OBSERVED)
                values = {
                    spec: definition_of(spec).compute(sweep, *spec.parameters).flat[0]
                    for spec in readers.get(key, ())
                }
                guesses[index, key] = Guess(rows, *sizes, values)
                if is_paired and values and sweep.totals.all():
                    influences.append(np.bincount(order.rows, _influences(rows), len(sample)))
            for i, j in combinations(range(len(influences)), 2):
                squares[i, j] += (weights * (influences[i] - influences[j]) ** 2).sum()
            for i, own in enumerate(influences):
                squares[i, i] += (weights * own**2).sum()
        shares = np.sqrt(ratio(squares + np.triu(squares, 1).T, squares.diagonal()[:, None]))
        np.fill_diagonal(shares, np.inf)
        gaps = np.where(shares > 0, shares, np.inf).min(axis=1)
        fineness = min(_BINS_PER_GAP / gaps.min(), MOST_FINENESS)
        factor = max(int(fineness / usual_fineness(task)), 1)
        return cls(task, guesses, gaps, factor, bool((excerpt.scales == 1).all()))

    def resolution(self, which: RankingKey) -> Resolution:
        own = self.guesses[which].resolution
        return own._replace(fineness=self.factor * own.fineness)

    def plan(self, which: RankingKey) -> StandIn:
        guess = self.guesses[which]
        values = {spec: self._value(spec, which[0]) for spec in guess.values}
        return StandIn.of(guess.rows, values, self.resolution(which))

    def _value(self, spec: MetricSpec, model: int) -> float:
        """Only a weighted average's stand-in reads its value."""
        if spec.average != "weighted":
            return np.nan
        guesses = [self.guesses[model, key] for key in spec.rankings(self.task.classes)]
        supports = np.array([own.rows.ranking.totals()[0] for own in guesses])
        return float(ratio(np.nansum(supports * [g.values[spec] for g in guesses]), supports.sum()))

    def cover(self, which: RankingKey, n_least: int) -> Cover:
        """Ranges and pieces for error bounds that are narrow beside the likely standard errors."""
        rows, _, independent, values = self.guesses[which]
        resolution, share = self.resolution(which), AIM * min(self.gaps[which[0]] / 2, 1)
        n_ranges = max(n_least // _BINS_PER_RANGE, _LEAST_RANGES)
        n_ranges = min(n_ranges, len(rows.highs) // _ROWS_PER_RANGE)
        histogram = _ranges(rows, resolution, max(n_ranges // 2, 2))
        pieces = pieces_for_resampling(histogram, values, resolution)
        true = resolution._replace(spread=independent)
        for spec, value in values.items():
            n_terms = len(spec.rankings(self.task.classes))
            bound = share * likely_error(histogram, spec, value, true) / np.sqrt(n_terms)
            own = pieces_for_values(histogram, {spec: bound})
            if kind_of(spec) == POINT and histogram.weights.any(axis=0).all():
                # The point can fall anywhere in its window, and err there by a range's weight.
                errors = (histogram.weights / histogram.weights.sum(axis=0)).max(axis=1)
                errors = np.maximum(errors, bin_errors(histogram, spec).max())
                is_inside = window_of(spec, *histogram.curve(), resolution)
                own = np.maximum(own, is_inside * 4 * errors / max(bound, 1e-15))
            pieces = np.maximum(pieces, own)
        # A range that holds one class in the excerpt may well hold both in all the rows.
        pieces = np.maximum(pieces, max(np.median(pieces) / 2, n_least / len(histogram)))
        n_rows = sum(resolution.observations)
        return Cover(histogram, np.maximum(histogram.useful(pieces, int(n_rows)), 1))

    def splitting(
        self, which: RankingKey, cover: Cover, edges: Sequence[Array], n_least: int
    ) -> Splitting:
        """Cut a cover into its pieces, and at the `edges`. Each tied score has a bin to itself."""
        keys, counts = np.unique(self.guesses[which].rows.highs, return_counts=True)
        tied = keys if self.is_whole and len(keys) <= n_least else keys[counts >= _LEAST_TIE]
        ranges = cover.histogram.extremes
        extremes = _between(np.concatenate([ranges[:-1, 1], *_around(tied[:n_least]), *edges]))
        owners = ranges[:, 1].searchsorted(extremes[:, 1])
        parts = (spans_of(extremes) + 1.0) / (spans_of(ranges) + 1.0)[owners]
        pieces = np.ceil(cover.pieces[owners] * parts)
        return Splitting.of(cover.histogram.scale, extremes, np.maximum(pieces, 1))


def first_splittings(
    pilots: Mapping[Any, Pilot], plans: Mapping[tuple[Any, RankingKey], Sequence[FoldPlan]]
) -> dict[tuple[Any, RankingKey], Splitting]:
    """By segment and ranking, bins that have the edges of its `plans`.

    Where bins run short, each ranking gets the same share of what it wants.
    """
    n_least = min(LEAST_BINS, max(_LEAST_BINS_IN_ALL // max(len(plans), 1), 2))
    covers = {(name, which): pilots[name].cover(which, n_least) for name, which in plans}
    share = min(most_bins() / max(sum(own.pieces.sum() for own in covers.values()), 1), 1)
    if share < _LEAST_SHARE:  # Most are saved for the next pass, which can place them better.
        share *= _FIRST_OF_FEW
    return {
        (name, which): pilots[name].splitting(
            which,
            cover._replace(pieces=share * cover.pieces),
            [own.locator.highs[:-1] for own in plans[name, which]],
            n_least,
        )
        for (name, which), cover in covers.items()
    }


def _sizes(task: Task, key: Ranked, excerpt: ScaledRows) -> tuple[Resolution, Pair]:
    """Estimate the sizes of a ranking's two classes in all the rows."""
    sample, design = excerpt.sample, excerpt.sample.design
    _, positive, rows = key.entries(sample, sample.models[0])
    ones, sides = np.ones(len(sample)), 1 - positive
    frequency = ones if design.frequency is None else design.frequency
    scales, counts, weights = (
        at_rows(own, rows)
        for own in (excerpt.scales, frequency, product(ones, design.observed_weights))
    )

    def total(terms: Array) -> Array:
        return np.bincount(sides, terms, 2)

    sums, observations = total(scales * weights), total(scales * counts)
    squares = total(scales * weights**2 / counts)
    chance = total(scales * (scales - 1) * weights**2)  # the variance that thinning adds
    independent = np.nan_to_num(ratio(sums**2, squares))
    if design.groups is not None:
        cells = 2 * at_rows(design.coded_groups.codes, rows).astype(np.int64) + sides
        by_group = np.bincount(cells, scales * weights, 2 * len(design.coded_groups.values))
        squares = np.maximum((by_group.reshape(-1, 2) ** 2).sum(axis=0) - chance, squares)
    effective = np.nan_to_num(ratio(sums**2, squares))
    spread = np.maximum(
        effective, observations / LIKELY_DESIGN_EFFECT * (design.groups is not None)
    )
    widening = np.sqrt(1 + np.nan_to_num(ratio(chance * spread, sums**2)).max())
    support = None
    if sample.classes.is_multilabel:
        support = float(
            product(excerpt.scales, design.observed_weights) @ (sample.truth == 1).sum(1)
        )
    sizes = tuple(observations), tuple(effective), tuple(spread / widening**2)
    resolution = Resolution(usual_fineness(task), *sizes, has_many(task))
    return resolution._replace(support=support, widening=widening), tuple(independent)


def _influences(rows: Sorted) -> Array:
    """Each entry's influence on the area under the ROC curve."""
    flags = rows.ranking.flags
    closes = (flags & CLOSES) > 0
    by_step = auc_influence(rows.ranking, np.array(rows.ranking.totals()))
    return by_step[np.cumsum(closes) - closes, ~flags & POSITIVE]


def _ranges(rows: Sorted, resolution: Resolution, n_even: int) -> Histogram:
    """Ranges of even weight, within which the keys are spread about evenly."""
    keys, flags = rows.highs.astype(np.int64, copy=False), rows.ranking.flags
    positions = edges_at(rows.ranking, *resolution.marks(rows.ranking.totals(), n_even)).positions
    lows, highs, sizes = keys[positions[:-1]], keys[positions[1:] - 1], np.diff(positions)
    tied = highs[(lows == highs) & (sizes >= _LEAST_TIE)]
    # Keys leap between clusters of scores, and where floats change their sign.
    spans = np.append(0, np.diff(highs.view(np.uint64))).astype(np.uint64)
    longest = np.where(sizes >= _LEAST_CLUSTER, spans // 2, 2**64 - 1).repeat(sizes)[1:]
    (leaps,) = np.nonzero(np.diff(keys.view(np.uint64)) > longest)
    edges = [highs, *_around(tied), keys[leaps], keys[leaps + 1] - 1, _tails(keys)]
    extremes = _between(np.concatenate(edges))
    sizes = np.diff(keys.searchsorted(extremes[:, 1], "right"), prepend=0)
    cells = 2 * np.arange(len(sizes)).repeat(sizes) + (~flags & POSITIVE)
    weights = np.bincount(cells, rows.ranking.weights, 2 * len(sizes)).reshape(-1, 2)
    return Histogram(rows.scale, weights, extremes)


def _tails(keys: Array) -> Array:
    """The edges of ranges that double in length, beyond the extremes of some ascending keys."""
    first, last = int(keys[0]), int(keys[-1])
    longest = (last - first).bit_length() + 2
    powers = (0, *range(max(longest - _TAIL_RANGES, 0), longest))
    edges = (key for power in powers for key in (first - 2**power, last + 2**power))
    return np.array([key for key in edges if _LOWEST <= key < _HIGHEST], np.int64)


def _around(keys: Array) -> tuple[Array, Array]:
    """The edges that give each key a range to itself."""
    keys = keys.astype(np.int64)
    return keys, keys[keys > _LOWEST] - 1


def _between(edges: Array) -> Array:
    """The lowest and the highest key of ranges that end at these edges, and cover every key."""
    highs = np.unique(np.append(edges, _HIGHEST))
    return np.column_stack([np.append(_LOWEST, highs[:-1] + 1), highs])
