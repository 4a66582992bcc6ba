"""A long segment on its way to stand-ins: its rankings or histograms, and how to refine them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from fasteval._engine.bounds import error_bound
from fasteval._engine.buckets import Bucketing
from fasteval._engine.evidence import Evidence
from fasteval._engine.ranked import thinned_edges
from fasteval._engine.reduced import Part, Scorers, least_errors
from fasteval._engine.scorer import Metrics, Scorer
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.source import Job, in_chunks, in_column_chunks
from fasteval._engine.stand_in import (
    AREA,
    POINT,
    Folded,
    Pair,
    Resolution,
    StandIn,
    kind_of,
)
from fasteval._engine.summary import SegmentSummary
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import NOTHING, Array
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.histogram import Histogram
from fasteval._rows.order import Sorted
from fasteval._rows.sheets import CellSums, Ranking
from fasteval._rows.summands import PooledClasses, Ranked, by_side

RankingKey = tuple[int, Ranked]  # a model, and one of its rankings

MOST_BLUR = 0.15  # Noise of this share of a standard error widens that error by 1%.
MOST_FINENESS = 1 << 18

_FINENESS, _FINER_FOR_PAIRS = 256, 8
_MANY_RANKINGS = 16
LIKELY_DESIGN_EFFECT = 4
_MOST_MISJUDGED = 0.03  # of a standard error
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Segment:
    """Its `rankings` are sorted rows where those are in memory, and otherwise histograms.

    Attributes:
        place: Its index among all the segments.
        values, error_bounds: By metric and model.
        spreads: `Resolution.spread`, where a trial has shown the first guess to be too high.
        factor: How many times finer than usual its stand-ins are cut.
    """

    name: Any
    place: int
    n_rows: int
    task: Task
    summary: SegmentSummary
    rankings: Mapping[RankingKey, Sorted | Histogram] = field(default_factory=dict)
    values: Array = field(default_factory=lambda: NOTHING)
    error_bounds: Array = field(default_factory=lambda: NOTHING)
    stand_ins: Mapping[RankingKey, StandIn] = field(default_factory=dict)
    folded: Mapping[RankingKey, Folded] = field(default_factory=dict)
    spreads: Mapping[RankingKey, Pair] = field(default_factory=dict)
    factor: int = 1

    def with_rankings(self, rankings: Mapping[RankingKey, Sorted | Histogram]) -> "Segment":
        """The segment with these rankings in place of any that it had, and with their values."""
        new = replace(self, rankings={**self.rankings, **rankings})
        values = np.stack([scorer.values()[:, 0, 0] for scorer in new.observed()], axis=1)
        return replace(new, values=values, error_bounds=new._error_bounds())

    @cached_property
    def histograms(self) -> dict[RankingKey, Histogram]:
        return {which: own for which, own in self.rankings.items() if isinstance(own, Histogram)}

    def sorted(self, which: RankingKey) -> Sorted:
        """A histogram is listed anew each time, since that takes more memory than its bins."""
        own = self.rankings[which]
        return own.sorted() if isinstance(own, Histogram) else own

    @cached_property
    def readers(self) -> dict[Ranked, dict[MetricSpec, int]]:
        return readers_of(self.task)

    @cached_property
    def _sizes(self) -> SampleSizes:
        return self.summary.sizes.at(0)

    @property
    def ranking_keys(self) -> list[RankingKey]:
        return [(model, key) for model in range(len(self.task.models)) for key in self.readers]

    @property
    def fineness(self) -> int:
        return self.factor * usual_fineness(self.task)

    def resolution(self, which: RankingKey) -> Resolution:
        sizes, key = self._sizes, which[1]
        rows = key.sides(sizes.observations, sizes.n)
        effective = key.sides(sizes.effective[:-1], sizes.effective[-1])
        # The design effect of groups is guessed, and `sharpened` corrects a guess that is too low.
        guess = np.maximum(effective, np.divide(rows, LIKELY_DESIGN_EFFECT) * sizes.is_grouped)
        spread, support = self.spreads.get(which, tuple(guess)), None
        if sizes.classes.is_multilabel and sizes.weights is not None:
            support = float(by_side(sizes.weights)[0].sum())
        return Resolution(self.fineness, rows, effective, spread, has_many(self.task), support)

    def observed(self) -> Iterator[Scorer]:
        """Each model's scorer of the rows as they are."""
        for model in range(len(self.task.models)):
            rankings = {key: self.sorted((model, key)).ranking for key in self.readers}
            yield self.scorer(self.task.metrics, model, None, rankings)

    def part(self, settings: Settings, scorers: Sequence[Scorers], *, is_binned: bool) -> Part:
        task, summary, curves = self.task, self.summary, None
        of_sums = task.metrics.only(lambda spec: not ranking_of(spec))
        observed = list(self.observed()) if of_sums else []
        evidence = Evidence.of(task, settings, summary.sizes, observed, summary.excerpt)
        if self.place and len(task.models) == 1 and task.shown in task.rankings:
            curves = thinned_edges(self.sorted((0, task.shown)).ranking).ranking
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
        rows = self.sorted(which)
        if not len(rows.highs):
            rows = Histogram.of_no_rows(rows.scale).sorted()
        return StandIn.of(rows, self._values_of(which), self.resolution(which))

    def with_guesses(
        self, plans: Mapping[RankingKey, StandIn], folded: Mapping[RankingKey, Folded]
    ) -> "Segment":
        """The segment with stand-ins that were planned from an excerpt, judged on its rankings."""
        stand_ins = {
            w: plan.judged(folded[w], self.sorted(w), self._values_of(w), self.resolution(w))
            for w, plan in plans.items()
        }
        return replace(self, stand_ins=stand_ins, folded=folded)

    def _values_of(self, which: RankingKey) -> dict[MetricSpec, float]:
        return {spec: self.values[row, which[0]] for spec, row in self.readers[which[1]].items()}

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

    def sharpened(self, trial: Array) -> "Segment | None":
        """Check the stand-ins on a trial. If they fail, return the segment to plan them anew."""
        # Blurs add as variances.
        errors = np.stack(least_errors(self.values, trial, np.sqrt(0.5)), 1)
        ranked, spreads = self.task.metrics.ranked, {}
        excess = max(self._excess_blur(spec, *errors[row]) for row, spec in ranked)
        for which, folded in self.folded.items():
            assumed, found = self.resolution(which).spread, self.stand_ins[which].spread(folded)
            if any(2 * own < other for own, other in zip(found, assumed, strict=True)):
                positives, negatives = np.minimum(assumed, np.divide(found, 1.5))
                spreads[which] = (positives, negatives)
        factor = self.factor
        if excess > 1:
            wanted = factor * int(min(max(2 * excess, 4), MOST_FINENESS))
            room = MOST_FINENESS * factor // self.fineness
            factor = min(wanted, room) if factor < room else 2 * room
        elif not spreads and not any(self._is_misjudged(spec) for _, spec in ranked):
            return None
        spreads = {**self.spreads, **spreads}
        return replace(self, stand_ins={}, folded={}, spreads=spreads, factor=factor)

    def _is_misjudged(self, spec: MetricSpec) -> bool:
        """Whether stand-ins from an excerpt give a metric too much variance, or too little."""
        for model in range(len(self.task.models)):
            plans = (self.stand_ins[model, key] for key in spec.rankings(self.task.classes))
            pairs = [own.variances.get(spec.name, (0.0, 0.0)) for own in plans]
            found, true = np.sqrt(np.sum([(0.0, 0.0), *pairs], axis=0))
            if abs(found - true) > _MOST_MISJUDGED * true + _ROUNDING:
                return True
        return False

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

    def _error_bounds(self) -> Array:
        """By metric and model. The bound of a weighted average is the worst of its terms'."""
        task, terms = self.task, defaultdict[tuple[int, int], list[float]](list)
        for (model, key), histogram in self.histograms.items():
            for spec, row in self.readers.get(key, {}).items():
                terms[row, model].append(error_bound(histogram, spec))
        bounds = np.zeros((len(task.specs), len(task.models)))
        for (row, model), own in terms.items():
            bounds[row, model] = np.mean(own) if task.specs[row].is_plain_mean else max(own)
        return bounds


def readers_of(task: Task) -> dict[Ranked, dict[MetricSpec, int]]:
    """The metrics that read each ranking, with their rows."""
    readers: dict[Ranked, dict[MetricSpec, int]] = {}
    for row, spec in task.metrics.ranked:
        for key in spec.rankings(task.classes):
            readers.setdefault(key, {})[spec] = row
    return readers


def has_many(task: Task) -> bool:
    return len(task.rankings) > _MANY_RANKINGS


def usual_fineness(task: Task) -> int:
    """The even bins for each class. A comparison gets more, as its differences vary less."""
    paired = _FINER_FOR_PAIRS if len(task.models) > 1 else 1
    return paired * (_FINENESS // 4 if has_many(task) else _FINENESS)


def stand_in_job(plan: StandIn, which: RankingKey, bucketing: Bucketing) -> Job:
    parts = in_chunks if isinstance(which[1], PooledClasses) else in_column_chunks
    return Job(plan.fold_plan(*which, bucketing).fold, Folded.plus, parts)
