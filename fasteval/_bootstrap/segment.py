"""One segment of large data: its rankings, their stand-ins, and the checks on those."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import combinations
from operator import add
from typing import Any

import numpy as np

from fasteval._bootstrap import refinement
from fasteval._bootstrap.buckets import Dealer
from fasteval._bootstrap.draws import Draws, Panel
from fasteval._bootstrap.grain import AREA, POINT, Grain, Pair, kind_of
from fasteval._bootstrap.source import Job, at_once, in_chunks, in_column_chunks
from fasteval._bootstrap.stand_in import Folded, StandIn
from fasteval._bootstrap.summary import SegmentSummary
from fasteval._bootstrap.task import Task
from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scorer import Scorer, decided_classes
from fasteval._rows.histogram import Histogram
from fasteval._rows.keys import Scale
from fasteval._rows.multilabel import by_side
from fasteval._rows.order import Sorted
from fasteval._rows.picking import at_rows
from fasteval._rows.pieces import PieceCounts, Splitting
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import CellSums, Ranking
from fasteval._rows.summands import Pooled, Ranked

Which = tuple[int, Ranked]  # a model, and one of its rankings

MOST_BLUR = 0.15  # Noise of this share of a standard error widens that error by 1%.
MOST_FINENESS = 1 << 18

_FINENESS, _FINER_FOR_PAIRS = 256, 8
_MANY_RANKINGS = 16
_LIKELY_DESIGN_EFFECT = 4
_ROUNDING = 1e-13


@dataclass
class Segment:
    """Rows in memory give it `rankings` at the start. Partitions give it `histograms` first.

    Attributes:
        wanted: By metric, the error bound to reach for each model.
        factor: How many times finer than at first its stand-ins are cut.
        is_coarse: Whether the histograms must be split before a stand-in is cut from them.
    """

    name: Any
    n_rows: int
    task: Task
    summary: SegmentSummary
    rankings: dict[Which, Sorted] = field(default_factory=dict)
    histograms: dict[Which, Histogram] = field(default_factory=dict)
    values: list[Draws] = field(default_factory=list)
    wanted: dict[MetricSpec, Array] = field(default_factory=dict)
    stand_ins: dict[Which, StandIn] = field(default_factory=dict)
    folded: dict[Which, Folded] = field(default_factory=dict)
    spreads: dict[Which, Pair] = field(default_factory=dict)
    factor: int = 1
    is_coarse: bool = False

    def __post_init__(self) -> None:
        sizes, classes = self.summary.sizes, self.task.classes
        for spec in self.task.specs:
            # Buckets hide which groups hold both classes, but the metric's own weights show it.
            if spec.definition.rests_on == "mixed groups":
                sums = self.summary.summed[0][spec.summands(classes)[0]][0].sums
                if sums is not None and not self.summary.sizes.mixed:
                    label = classes.labels[spec.positive_class(classes)]
                    sizes = sizes.with_mixed(label, sums.entries()[2], sums.n_buckets - 1)
        self.summary = replace(self.summary, sizes=sizes)

    @cached_property
    def readers(self) -> dict[Ranked, list[MetricSpec]]:
        """The metrics that read each ranking."""
        readers: dict[Ranked, list[MetricSpec]] = {}
        for spec in self.task.specs:
            for key in spec.rankings(self.task.classes):
                readers.setdefault(key, []).append(spec)
        return readers

    @property
    def whiches(self) -> list[Which]:
        return [(model, key) for model in range(len(self.task.models)) for key in self.readers]

    @property
    def fineness(self) -> int:
        """The even bins for each class. A comparison gets more, as its differences vary less."""
        paired = _FINER_FOR_PAIRS if len(self.task.models) > 1 else 1
        return self.factor * paired * (_FINENESS // 4 if self._has_many else _FINENESS)

    @property
    def _has_many(self) -> bool:
        return len(self.readers) > _MANY_RANKINGS

    def grain(self, which: Which) -> Grain:
        sizes, key = self.summary.sizes, which[1]
        rows = key.sides(sizes.observations, sizes.n)
        effective = key.sides(sizes.effective[:-1], sizes.effective[-1])
        # The design effect of groups is guessed, and `sharpen` corrects a guess that is too low.
        guess = np.maximum(effective, np.divide(rows, _LIKELY_DESIGN_EFFECT) * sizes.is_grouped)
        spread, support = self.spreads.get(which, tuple(guess)), None
        if sizes.classes.is_multilabel and sizes.weights is not None:
            support = float(by_side(sizes.weights)[0].sum())
        return Grain(self.fineness, rows, effective, spread, self._has_many, support)

    def exact_panel(self) -> Panel:
        return [
            self._scorer(
                self.task.specs,
                model,
                None,
                {k: self.rankings[model, k].ranking for k in self.readers},
            )
            for model in range(len(self.task.models))
        ]

    def plan(self, which: Which) -> StandIn:
        readers = self.readers[which[1]]
        values = {own.spec: own.values[which[0]] for own in self.values if own.spec in readers}
        rows = self.rankings[which]
        if not len(rows.highs):
            rows = NoRows.on(rows.scale).sorted()
        return StandIn.of(rows, values, self.grain(which))

    def fold_job(self, which: Which, dealer: Dealer) -> Job:
        parts = in_chunks if isinstance(which[1], Pooled) else in_column_chunks
        return Job(self.stand_ins[which].folder(*which, dealer).fold, Folded.plus, parts)

    def panels(self, slots: Array) -> Iterator[Panel]:
        """A panel for the areas and sums, and one for operating points, which read other cells."""
        for kind in (AREA, POINT):
            if specs := [spec for spec in self.task.specs if kind_of(spec) == kind]:
                models = range(len(self.task.models))
                yield [self._stand_in_scorer(specs, model, kind, slots) for model in models]

    def _stand_in_scorer(
        self, specs: Sequence[MetricSpec], model: int, kind: str, slots: Array
    ) -> Scorer:
        rankings = {
            key: own.cuts[kind].ranking(self.folded[model, key].cuts[kind], slots)
            for key in self.readers
            if kind in (own := self.stand_ins[model, key]).cuts
        }
        residuals = {}
        for spec in specs:
            folded = (self.folded[model, key] for key in spec.rankings(self.task.classes))
            if parts := [own.residuals[spec.name] for own in folded if spec.name in own.residuals]:
                cells, buckets, sums = reduce(add, parts).entries()
                residuals[spec.name] = CellSums(
                    cells, 1, slots[buckets], sums * self._weight_in_mean(spec)
                )
        return replace(self._scorer(specs, model, slots, rankings), residuals=residuals)

    def _scorer(
        self,
        specs: Sequence[MetricSpec],
        model: int,
        slots: Array | None,
        rankings: Mapping[Ranked, Ranking],
    ) -> Scorer:
        task, summed = self.task, self.summary.summed[model]
        summands = {summand for spec in specs for summand in spec.summands(task.classes)}
        tallies = {key: [own.tally(slots) for own in summed[key]] for key in summands}
        decided = decided_classes(self.summary.classes, task.models[model].threshold is not None)
        return Scorer(specs, task.classes, decided, tallies, rankings)

    def _weight_in_mean(self, spec: MetricSpec) -> float:
        """The weight of each ranking in an unweighted average, and otherwise 1."""
        return 1 / len(spec.rankings(self.task.classes)) if spec.is_plain_mean else 1.0

    def sharpen(self, trial: Sequence[Draws]) -> bool:
        """Check the stand-ins on a trial. If they fail, make the next finer and return True."""
        excess = max(map(self._excess_blur, trial))
        has_strayed = False
        for which, folded in self.folded.items():
            assumed, found = self.grain(which).spread, self.stand_ins[which].spread(folded)
            if any(2 * own < other for own, other in zip(found, assumed, strict=True)):
                positives, negatives = np.minimum(assumed, np.divide(found, 1.5))
                self.spreads[which], has_strayed = (positives, negatives), True
        if excess > 1 and not has_strayed:
            wanted = self.factor * int(min(max(2 * excess, 4), MOST_FINENESS))
            room = MOST_FINENESS * self.factor // self.fineness
            self.factor = min(wanted, room) if self.factor < room else 2 * room
        return has_strayed or excess > 1

    def _excess_blur(self, draws: Draws) -> float:
        """The noise that binning adds to a metric, as a multiple of the most that is allowed."""
        spec, excess = draws.spec, 0.0
        own, least = standard_errors(draws, np.sqrt(0.5))  # Two blurs add as variances do.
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

    def error_bounds(self, spec: MetricSpec) -> Array:
        """Each model's error bound. That of a weighted average is the worst of its terms'."""
        keys, combine = (
            spec.rankings(self.task.classes),
            np.mean if spec.is_plain_mean else max,
        )
        return np.array(
            [
                combine(
                    [refinement.error_bound(self.histograms[model, k], spec) for k in keys] or [0]
                )
                for model in range(len(self.task.models))
            ],
            float,
        )

    def pieces(self, which: Which) -> Array:
        """Into how many pieces to cut each bin of a histogram."""
        histogram, readers = self.histograms[which], self.readers[which[1]]
        wanted = {spec: self.wanted[spec][which[0]] for spec in readers if spec in self.wanted}
        pieces = refinement.pieces_for_values(histogram, wanted)
        if self.is_coarse:
            finer = refinement.pieces_for_resampling(histogram, readers, self.grain(which))
            pieces = np.maximum(pieces, finer)
        return histogram.useful(pieces, self.n_rows)


def standard_errors(draws: Draws, share: float = 0.5) -> tuple[Array, Array]:
    """Each model's standard error, and the least of that and `share` times each difference's.

    Two models' error bounds add up in their difference, so each may use half of its allowance.
    """
    own = np.array([_spread(replicates) for replicates in draws.replicates])
    least = own.copy()
    for pair in map(list, combinations(range(len(own)), 2)):
        error = _spread(np.subtract(*draws.replicates[pair])) * share
        if error > _ROUNDING or abs(np.subtract(*draws.values[pair])) > _ROUNDING:
            least[pair] = np.fmin(least[pair], error)
    return own, least


def _spread(replicates: Array) -> float:
    defined = replicates[np.isfinite(replicates)]
    return float(defined.std()) if len(defined) > 1 else np.nan


def histogram_jobs(task: Task, segment: Any) -> dict[Hashable, Job]:
    whiches = [(m, key) for m in range(len(task.models)) for key in task.rankings_in(segment)]
    return {which: Job(partial(_counted, _histogram, which), _joined, at_once) for which in whiches}


class NoRows(Histogram):
    """The histogram of a ranking with no rows. Its one negative leaves every area undefined."""

    @classmethod
    def on(cls, scale: Scale) -> "NoRows":
        return cls(scale, np.array([[0.0, 1.0]]), np.zeros((1, 2), np.int64))


def _histogram(scores: Array, positive: Array, weights: Array) -> Histogram:
    return Histogram.of(scores, positive, weights) if len(scores) else NoRows.on(Scale.of(scores))


def _joined(left: Histogram, right: Histogram) -> Histogram:
    if isinstance(left, NoRows):
        return right
    return left if isinstance(right, NoRows) else left + right


def split_job(which: Which, splitting: Splitting) -> Job:
    return Job(partial(_counted, splitting.fill, which), parts=at_once, absorb=PieceCounts.absorb)


def _counted(count: Any, which: Which, sample: Sample) -> Histogram | PieceCounts:
    entries = which[1].entries(sample, sample.models[which[0]])
    weights = at_rows(sample.design.observed_weights, entries.rows)
    return count(entries.scores, entries.positive, weights)
