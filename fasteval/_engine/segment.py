"""A long segment on its way to stand-ins: its rankings or histograms, and how to refine them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np

from fasteval._engine.buckets import Bucketing
from fasteval._engine.evidence import Evidence
from fasteval._engine.ranked import thinned_edges
from fasteval._engine.reduced import Part, Scorers, least_errors
from fasteval._engine.scorer import Metrics, Scorer
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.source import Job, at_once, in_chunks, in_column_chunks
from fasteval._engine.stand_in import (
    AREA,
    POINT,
    Folded,
    Pair,
    Resolution,
    StandIn,
    binning_of,
    kind_of,
    window_of,
)
from fasteval._engine.summary import SegmentSummary
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import NOTHING, Array, ratio
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.counting import at_rows
from fasteval._rows.histogram import Histogram, PieceCounts, Splitting
from fasteval._rows.order import Sorted
from fasteval._rows.sample import Sample
from fasteval._rows.scores import Scale
from fasteval._rows.sheets import CellSums, Ranking
from fasteval._rows.summands import Pooled, Ranked, by_side

RankingKey = tuple[int, Ranked]  # a model, and one of its rankings

MOST_BLUR = 0.15  # Noise of this share of a standard error widens that error by 1%.
MOST_FINENESS = 1 << 18
_FIRST_BINS_IN_ALL = 1 << 21

_FINENESS, _FINER_FOR_PAIRS = 256, 8
_MANY_RANKINGS = 16
_LIKELY_DESIGN_EFFECT = 4
_ROUNDING = 1e-13


@dataclass
class Segment:
    """Rows in memory give it `rankings` at the start. Partitions give it `histograms` first.

    Attributes:
        place: Its index among all the segments.
        values, error_bounds: By metric and model.
        wanted: By metric, the error bound to reach for each model.
        factor: How many times finer than at first its stand-ins are cut.
        is_coarse: Whether the histograms must be split before a stand-in is cut from them.
    """

    name: Any
    place: int
    n_rows: int
    task: Task
    summary: SegmentSummary
    rankings: dict[RankingKey, Sorted] = field(default_factory=dict)
    histograms: dict[RankingKey, Histogram] = field(default_factory=dict)
    values: Array = field(default_factory=lambda: NOTHING)
    error_bounds: Array = field(default_factory=lambda: NOTHING)
    wanted: dict[MetricSpec, Array] = field(default_factory=dict)
    stand_ins: dict[RankingKey, StandIn] = field(default_factory=dict)
    folded: dict[RankingKey, Folded] = field(default_factory=dict)
    spreads: dict[RankingKey, Pair] = field(default_factory=dict)
    factor: int = 1
    is_coarse: bool = False

    @cached_property
    def readers(self) -> dict[Ranked, list[MetricSpec]]:
        """The metrics that read each ranking."""
        readers: dict[Ranked, list[MetricSpec]] = {}
        for _, spec in self.task.metrics.ranked:
            for key in spec.rankings(self.task.classes):
                readers.setdefault(key, []).append(spec)
        return readers

    @cached_property
    def _rows(self) -> dict[MetricSpec, int]:
        return {spec: row for row, spec in self.task.metrics.ranked}

    @cached_property
    def _sizes(self) -> SampleSizes:
        return self.summary.sizes.at(0)

    @property
    def ranking_keys(self) -> list[RankingKey]:
        return [(model, key) for model in range(len(self.task.models)) for key in self.readers]

    @property
    def fineness(self) -> int:
        """The even bins for each class. A comparison gets more, as its differences vary less."""
        paired = _FINER_FOR_PAIRS if len(self.task.models) > 1 else 1
        return self.factor * paired * (_FINENESS // 4 if self._has_many else _FINENESS)

    @property
    def _has_many(self) -> bool:
        return len(self.readers) > _MANY_RANKINGS

    def resolution(self, which: RankingKey) -> Resolution:
        sizes, key = self._sizes, which[1]
        rows = key.sides(sizes.observations, sizes.n)
        effective = key.sides(sizes.effective[:-1], sizes.effective[-1])
        # The design effect of groups is guessed, and `sharpen` corrects a guess that is too low.
        guess = np.maximum(effective, np.divide(rows, _LIKELY_DESIGN_EFFECT) * sizes.is_grouped)
        spread, support = self.spreads.get(which, tuple(guess)), None
        if sizes.classes.is_multilabel and sizes.weights is not None:
            support = float(by_side(sizes.weights)[0].sum())
        return Resolution(self.fineness, rows, effective, spread, self._has_many, support)

    def observed(self) -> list[Scorer]:
        """Each model's scorer of the rows as they are."""
        return [
            self.scorer(
                self.task.metrics,
                model,
                None,
                {key: self.rankings[model, key].ranking for key in self.readers},
            )
            for model in range(len(self.task.models))
        ]

    def find_values(self) -> None:
        for which in self.histograms.keys() - self.rankings.keys():
            self.rankings[which] = self.histograms[which].sorted()
        self.values = np.stack([scorer.values()[:, 0, 0] for scorer in self.observed()], axis=1)
        self.error_bounds = np.zeros(self.values.shape)
        for row, spec in self.task.metrics.ranked if self.histograms else ():
            self.error_bounds[row] = self._error_bounds(spec)

    def part(self, settings: Settings, scorers: Sequence[Scorers], *, is_binned: bool) -> Part:
        task, summary, curves = self.task, self.summary, None
        evidence = Evidence.of(task, settings, summary.sizes, self.observed(), summary.excerpt)
        if self.place and len(task.models) == 1 and task.shown in task.rankings:
            curves = thinned_edges(self.rankings[0, task.shown].ranking).ranking
        return Part(
            np.array([self.place]),
            self.values[..., None],
            self.error_bounds[..., None],
            replace(evidence, changes=summary.changes),
            scorers,
            is_binned,
            curves,
        )

    def recentred(self, by_model: Sequence[Scorer], observed: Sequence[Scorer] = ()) -> Scorers:
        """Stand-ins, with the shift from their own `observed` values to the true ones."""
        own = np.stack([scorer.values()[:, 0, 0] for scorer in observed or by_model], axis=1)
        shift = self.values[by_model[0].metrics.rows] - own
        return Scorers(np.array([self.place]), by_model, shift[..., None])

    def plan(self, which: RankingKey) -> StandIn:
        readers = self.readers[which[1]]
        values = {spec: self.values[self._rows[spec], which[0]] for spec in readers}
        rows = self.rankings[which]
        if not len(rows.highs):
            rows = NoRows.on(rows.scale).sorted()
        return StandIn.of(rows, values, self.resolution(which))

    def fold_job(self, which: RankingKey, bucketing: Bucketing) -> Job:
        parts = in_chunks if isinstance(which[1], Pooled) else in_column_chunks
        return Job(self.stand_ins[which].fold_plan(*which, bucketing).fold, Folded.plus, parts)

    def stand_in_scorers(self, slots: Array) -> Iterator[Scorers]:
        """Those of the areas and sums, and those of operating points, which read other cells."""
        for kind in (AREA, POINT):
            if metrics := self.task.metrics.only(lambda spec, kind=kind: kind_of(spec) == kind):  # type: ignore[misc]
                models = range(len(self.task.models))
                yield self.recentred([self._stand_in(metrics, own, kind, slots) for own in models])

    def _stand_in(self, metrics: Metrics, model: int, kind: str, slots: Array) -> Scorer:
        rankings = {
            key: self.stand_ins[model, key]
            .cuts[kind]
            .ranking(self.folded[model, key].cuts[kind], slots)
            for key in metrics.rankings
        }
        residuals = {}
        for row, spec in metrics.ranked:
            folded = (self.folded[model, key] for key in spec.rankings(self.task.classes))
            if parts := [own.residuals[spec.name] for own in folded if spec.name in own.residuals]:
                cells, buckets, sums = reduce(add, parts).entries()
                residuals[row] = CellSums(
                    cells, 1, slots[buckets], sums * self._weight_in_mean(spec)
                )
        return replace(self.scorer(metrics, model, slots, rankings), residuals=residuals)

    def scorer(
        self, metrics: Metrics, model: int, slots: Array | None, rankings: Mapping[Ranked, Ranking]
    ) -> Scorer:
        """A scorer of the buckets' sums, given their `slots`, or else of the observed totals."""
        summed, has_threshold = (
            self.summary.summed[model],
            self.task.models[model].threshold is not None,
        )
        tallies = {key: [own.tally(slots) for own in summed[key]] for key in metrics.summands}
        return Scorer(metrics, has_threshold, tallies, rankings, occurs=self.summary.sizes.occurs)

    def _weight_in_mean(self, spec: MetricSpec) -> float:
        """The weight of each ranking in an unweighted average, and otherwise 1."""
        return 1 / len(spec.rankings(self.task.classes)) if spec.is_plain_mean else 1.0

    def sharpen(self, trial: Array) -> bool:
        """Check the stand-ins on a trial. If they fail, make the next finer and return True."""
        errors = np.stack(
            least_errors(self.values, trial, np.sqrt(0.5)), 1
        )  # Blurs add as variances.
        excess = max(
            self._excess_blur(spec, *errors[row]) for row, spec in self.task.metrics.ranked
        )
        has_strayed = False
        for which, folded in self.folded.items():
            assumed, found = self.resolution(which).spread, self.stand_ins[which].spread(folded)
            if any(2 * own < other for own, other in zip(found, assumed, strict=True)):
                positives, negatives = np.minimum(assumed, np.divide(found, 1.5))
                self.spreads[which], has_strayed = (positives, negatives), True
        if excess > 1 and not has_strayed:
            wanted = self.factor * int(min(max(2 * excess, 4), MOST_FINENESS))
            room = MOST_FINENESS * self.factor // self.fineness
            self.factor = min(wanted, room) if self.factor < room else 2 * room
        return has_strayed or excess > 1

    def _excess_blur(self, spec: MetricSpec, own: Array, least: Array) -> float:
        """The noise that binning adds to a metric, as a multiple of the most that is allowed."""
        excess = 0.0
        for model in np.flatnonzero(~np.isnan(own)).tolist():
            stand_ins = [self.stand_ins[model, key] for key in spec.rankings(self.task.classes)]
            blurs = [one.blurs.get(spec.name, 0.0) for one in stand_ins]
            blur = float(np.linalg.norm(blurs)) * self._weight_in_mean(spec)
            if kind_of(spec) == POINT:
                coarseness = max(one.coarseness for one in stand_ins)
                excess, blur = max(excess, coarseness), max(blur, coarseness * own[model])
            if blur > _ROUNDING:
                excess = max(excess, blur / max(least[model], _ROUNDING))
        return excess / MOST_BLUR

    def _error_bounds(self, spec: MetricSpec) -> Array:
        """Each model's error bound. That of a weighted average is the worst of its terms'."""
        keys, combine = (
            spec.rankings(self.task.classes),
            np.mean if spec.is_plain_mean else max,
        )
        return np.array(
            [
                combine([error_bound(self.histograms[model, k], spec) for k in keys] or [0])
                for model in range(len(self.task.models))
            ],
            float,
        )

    def pieces(self, which: RankingKey) -> Array:
        """Into how many pieces to cut each bin of a histogram."""
        histogram, readers = self.histograms[which], self.readers[which[1]]
        wanted = {spec: self.wanted[spec][which[0]] for spec in readers if spec in self.wanted}
        pieces = pieces_for_values(histogram, wanted)
        if self.is_coarse:
            finer = pieces_for_resampling(histogram, readers, self.resolution(which))
            pieces = np.maximum(pieces, finer)
        return histogram.useful(pieces, self.n_rows)


def histogram_jobs(task: Task, segment: Any) -> dict[Hashable, Job]:
    ranking_keys = [(m, key) for m in range(len(task.models)) for key in task.rankings_in(segment)]
    # Each partition in flight has a histogram of every ranking, so many rankings start coarser.
    most = max(_FIRST_BINS_IN_ALL // max(len(ranking_keys), 1), 2)
    count, join = partial(_histogram, most), partial(_joined, most)
    return {which: Job(partial(_counted, count, which), join, at_once) for which in ranking_keys}


class NoRows(Histogram):
    """The histogram of a ranking with no rows. Its one negative leaves every area undefined."""

    @classmethod
    def on(cls, scale: Scale) -> "NoRows":
        return cls(scale, np.array([[0.0, 1.0]]), np.zeros((1, 2), np.int64))


def _histogram(most: int, scores: Array, positive: Array, weights: Array) -> Histogram:
    if not len(scores):
        return NoRows.on(Scale.of(scores))
    return Histogram.of(scores, positive, weights).within(most)


def _joined(most: int, left: Histogram, right: Histogram) -> Histogram:
    if isinstance(left, NoRows):
        return right
    return left if isinstance(right, NoRows) else (left + right).within(most)


def split_job(which: RankingKey, splitting: Splitting) -> Job:
    return Job(partial(_counted, splitting.fill, which), parts=at_once, absorb=PieceCounts.absorb)


def _counted(count: Any, which: RankingKey, sample: Sample) -> Histogram | PieceCounts:
    entries = which[1].entries(sample, sample.models[which[0]])
    weights = at_rows(sample.design.observed_weights, entries.rows)
    return count(entries.scores, entries.positive, weights)


_PIECES_FOR_NO_ERROR = 256
_PIECES_PER_CELL = 16


def error_bound(histogram: Histogram, spec: MetricSpec) -> float:
    errors = _errors(histogram, spec)
    return float(errors.max() if kind_of(spec) == POINT else errors.sum())


def pieces_for_values(histogram: Histogram, wanted: Mapping[MetricSpec, float]) -> Array:
    """Into how many pieces to cut each bin, for bounds as small as those `wanted`."""
    pieces = np.ones(len(histogram))
    for spec, bound in wanted.items():
        errors = _errors(histogram, spec)
        if not bound:
            own = np.where(errors > 0, _PIECES_FOR_NO_ERROR, 1)
        elif kind_of(spec) == POINT:
            own = np.where(errors > bound, 4 * errors / bound, 1)
        else:  # m pieces leave 1/m of a bin's error, so m in proportion to its root is cheapest.
            roots = np.sqrt(errors)
            own = roots * (roots.sum() / bound) * (errors.sum() > bound)
        pieces = np.maximum(pieces, own)
    return pieces


def pieces_for_resampling(
    histogram: Histogram, specs: list[MetricSpec], resolution: Resolution
) -> Array:
    """Into how many pieces to cut each bin, so that a stand-in of that resolution can be built."""
    weights = histogram.weights
    if not weights.any(axis=0).all():
        return np.ones(len(histogram))
    pieces = 2 * resolution.fineness * weights / weights.sum(axis=0)
    for spec in (spec for spec in specs if kind_of(spec) == POINT):
        inside = weights * window_of(spec, *histogram.curve(), resolution)[:, None]
        cells = np.nan_to_num(ratio(inside, inside.sum(axis=0))) * resolution.n_window_cells
        pieces = np.maximum(pieces, np.where(cells > 1, cells * _PIECES_PER_CELL, 1))
    return pieces.max(axis=1)


def likely_error(
    histogram: Histogram, spec: MetricSpec, value: float, resolution: Resolution
) -> float:
    """A guess at the standard error, from before there are any resamples."""
    totals, influence = histogram.weights.sum(axis=0), binning_of(spec).influence
    if not totals.all() or np.isnan(value):
        return np.inf
    if influence is None:
        return float(
            np.sqrt(max(value * min(spec.bounds[1] - value, 1), 0) / max(resolution.spread))
        )
    ranking = histogram.sorted().ranking
    squares = (influence(ranking, totals, *spec.parameters) ** 2 * histogram.weights).sum(axis=0)
    return float(np.sqrt(squares @ (totals / resolution.spread)))


def _errors(histogram: Histogram, spec: MetricSpec) -> Array:
    """The most that each bin's inner order can move the metric from its value with ties."""
    tp, fp = histogram.curve()
    if not (tp[-1] and fp[-1]):
        return np.zeros(len(histogram))
    return binning_of(spec).errors(tp, fp, *spec.parameters) * histogram.is_mixed
