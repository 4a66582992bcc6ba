"""One model's rows in order of score. An evaluation keeps them, for its band and best threshold."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.resample import Output, Sampler, Statistic, resample
from fasteval._engine.sizes import LEAST_UNITS, SampleSizes
from fasteval._engine.task import Settings
from fasteval._engine.units import Units
from fasteval._inputs.arrays import Array, concatenate
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import Caveats
from fasteval._inputs.options import negated
from fasteval._kernels.steps import POSITIVE
from fasteval._kernels.threads import in_threads
from fasteval._metrics.names import OF_SCORES, parse_metric
from fasteval._rows.order import Cells, Edges, Order, Sorted, edges_at, graded_marks, runs
from fasteval._rows.sample import Design, Sample
from fasteval._rows.scores import Scale, distinct_probabilities
from fasteval._rows.sheets import IN_ORDER, Ranking
from fasteval._rows.summands import Entries, Ranked

MOST_EXACT = 20_000  # Resampling this many units exactly costs about as much as a stand-in.

_LEAST_ROWS_FOR_BINS, _BINS_FOR_CURVES, _BINS_FOR_THRESHOLDS = 1_000_000, 2048, 512
_TIED = 8
_OUTLINE_POINTS, ROUGH_OUTLINE = 1024, 128


class Outline(NamedTuple):
    """Enough of a curve's points to draw it."""

    tp: Array
    fp: Array
    thresholds: Array


def outline(rows: Sorted) -> Outline:
    edges = thinned_edges(rows.ranking, _OUTLINE_POINTS)
    return Outline(edges.tp, edges.fp, rows.scale.thresholds(rows.highs[edges.positions[1:] - 1]))


def thinned_edges(ranking: Ranking, n_points: int = ROUGH_OUTLINE) -> Edges:
    least = float(ranking.weights.min()) if len(ranking.weights) else 1.0
    marks = (graded_marks(own, n_points, least=max(least, own * 1e-9)) for own in ranking.totals())
    return edges_at(ranking, *marks)


def units_of(design: Design, truth: Array, n_strata: int | None) -> tuple[Units, Array]:
    """The units of exact resampling, and each row's slot. `n_strata` stratifies them by `truth`."""
    if design.groups is None:
        sizes = np.ones(len(truth), np.uint8) if design.frequency is None else design.frequency
        units = Units(sizes, truth if n_strata else None, n_strata or 1)
        return units, units.slots
    groups, strata = design.coded_groups, design.class_of_each_group(truth) if n_strata else None
    units = Units(np.ones(len(groups.values), np.uint8), strata, n_strata or 1)
    return units, units.slots.take(groups.codes)


def few_runs(rows: Ranking, joinable: int, settings: Settings) -> Cells | None:
    """The runs of independent rows, if they are few enough to resample exactly."""
    if min(2 * rows.totals().min(), rows.n_steps()) > MOST_EXACT:
        return None
    cells = runs(rows, joinable, [0, len(rows.flags)], settings.n_threads)
    return cells if len(cells.flags) <= 2 * MOST_EXACT else None


class RankingSampler(NamedTuple):
    """A ranking that reads its counts from `units`. `cells` is None where entries are rows."""

    units: Units
    ranking: Ranking
    cells: Cells | None = None
    is_binned: bool = False

    @classmethod
    def of_cells(cls, cells: Cells, *, stratify: bool, is_binned: bool = False) -> "RankingSampler":
        units = Units(cells.sizes, cells.flags & POSITIVE if stratify else None, 2)
        return cls(units, Ranking(cells.flags, units.slots), cells, is_binned)

    def method(self, name: str) -> str:
        return f"{name} (bins)" if self.is_binned else name

    def replicates(
        self, statistic: Statistic, n_values: int, settings: Settings, work: int
    ) -> Array:
        """Resample a statistic of `n_values` numbers, which takes `work` besides the sweep."""
        out = np.empty((n_values, settings.n_resamples))
        resample(
            Sampler(self.units), [Output(statistic, out, len(self.ranking.flags) + work)], settings
        )
        return out


@dataclass(frozen=True)
class RankedRows:
    """One model's entries in descending order of score, with `design` in the same order.

    Attributes:
        classes: The negative class and the positive one.
        n_rows: The number of rows, which exceeds that of entries if those summarize partitions.
        is_pooled: Whether some entries stand for several distinct scores.
        is_negated: Whether these are the user's scores negated, as `lower_is_positive` has it.
    """

    order: Order
    design: Design
    classes: Classes
    n_rows: int
    is_pooled: bool = False
    is_negated: bool = False

    @classmethod
    def of(cls, order: Order, design: Design, classes: Classes) -> "RankedRows":
        """Build it from a `design` in the rows' own order, and from all the rows' `classes`."""
        in_order = design[order.rows] if design.has_columns else design
        sides = classes.against_the_rest()
        return cls(replace(order, rows=IN_ORDER), in_order, sides, len(order.keys))

    @property
    def observed(self) -> Ranking:
        return Ranking(self.order.flags, weights=self.design.observed_weights)

    @property
    def sizes(self) -> SampleSizes:
        return SampleSizes.of(
            Sample(self.order.flags & POSITIVE, self.classes, (), self.design)
        ).at(0)

    def exactly(self, joinable: int, settings: Settings) -> RankingSampler:
        """Prepare exact resampling. Independent rows merge into runs, as `joinable` allows."""
        flags = self.order.flags
        if self.design.is_independent:
            cells = runs(self.observed, joinable, [0, len(flags)], settings.n_threads)
            return RankingSampler.of_cells(cells, stratify=settings.stratify)
        units, slots = units_of(self.design, flags & POSITIVE, 2 if settings.stratify else None)
        return RankingSampler(units, Ranking(flags, slots, self.design.drawn_weights))

    def for_curve(
        self,
        joinable: int,
        settings: Settings,
        tp_foci: Sequence[float],
        fp_foci: Sequence[float],
        needed: Callable[[Edges], Array] | None = None,
    ) -> RankingSampler:
        """Prepare to resample thresholds or rates on the curve, in bins if the rows are many.

        Bins are finest near the foci, and are joined across any edge that is not `needed`.
        """
        rows = self.observed
        totals = rows.totals()
        is_long = self.n_rows > _LEAST_ROWS_FOR_BINS and rows.n_steps() > MOST_EXACT
        may_pool = settings.approximate and is_long and self.design.is_independent
        if not (may_pool and 2 * totals[0] > MOST_EXACT and totals[1]):
            return self.exactly(joinable, settings)._replace(is_binned=self.is_pooled)
        pairs = zip(totals, (tp_foci, fp_foci), strict=True)
        n_even = _BINS_FOR_THRESHOLDS if needed else _BINS_FOR_CURVES
        edges = edges_at(rows, *(graded_marks(total, n_even, foci) for total, foci in pairs))
        if needed:
            edges = edges.at(np.union1d(np.flatnonzero(needed(edges)), [0, len(edges.tp) - 1]))
        return RankingSampler.of_cells(edges.pooled(), stratify=settings.stratify, is_binned=True)

    def check_resamples(
        self,
        subject: str,
        settings: Settings,
        n_undefined: int,
        caveats: Caveats,
        least: int = LEAST_UNITS,
    ) -> tuple[float, float]:
        """Warn of what weakens a result read off the curve. Returns the effective class sizes."""
        if n_undefined:
            caveats.undefined(
                f"{subject} leaves out {n_undefined:,} of {settings.n_resamples:,} resamples, in "
                "which it is undefined. `stratify=True` keeps both classes in each."
            )
        sizes = self.sizes
        if shortfall := sizes.shortfall(parse_metric(OF_SCORES), least):
            caveats.add(f"{subject} may be too narrow: {shortfall}.")
        return sizes.sides(sizes.effective, 1)

    def turned(self, scores: Any) -> Any:
        """Scores or thresholds from the user's units to those of the ranking, or back."""
        return negated(scores) if self.is_negated else scores

    def scores(self) -> Array:
        """The scores as doubles. A pooled bin's is estimated as its middle."""
        scores = self.order.scale.scores(self.order.keys).astype(float, copy=False)
        if not self.is_pooled:
            return scores
        lowest, places = np.unique(scores, return_inverse=True)
        gaps = np.pad(np.diff(lowest), 1, mode="edge") if len(lowest) > 1 else np.zeros(2)
        # A bin far below the next is more likely one tied score than a wide bin.
        return np.minimum(lowest + np.minimum(gaps[1:], gaps[:-1]) / 2, lowest[-1])[places]

    def n_reaching(self, threshold: Any) -> int:
        """How many entries have `score >= threshold`, or for pooled bins most likely have."""
        stop, order = self.order.n_reaching(threshold), self.order
        if not self.is_pooled or stop in (0, len(order.keys)):
            return stop
        # Only the first bin below can straddle the threshold.
        starts = [stop]
        for _ in range(2):
            key = order.keys[min(starts[-1], len(order.keys) - 1)]
            starts.append(int(order.keys.searchsorted(key, "right")))
        above, lowest, below = (self.threshold_at(end) for end in starts)
        width = min(above - lowest, lowest - below)
        own, other = (self.observed[a:b].totals().sum() for a, b in pairwise(starts))
        # A bin far heavier than the next holds a tie, which is most likely on the threshold.
        reach = 2 * width if own > _TIED * other else width / 2
        return starts[1] if lowest + reach >= threshold else stop

    def in_type(self, dtype: Any) -> "RankedRows":
        """Return doubles to the narrower type that they came in, which rounds a threshold."""
        order, scale = self.order, Scale(np.dtype(dtype))
        keys = scale.keys(order.scale.scores(order.keys)).astype(scale.key_type)
        return replace(self, order=replace(order, scale=scale, keys=keys))

    def thresholds_at(self, positions: Array) -> Array:
        """Infinity, and then the threshold that calls the first `position` entries, for each."""
        return self.order.scale.thresholds(self.order.keys[positions - 1])

    def threshold_at(self, position: int) -> Any:
        return self.thresholds_at(np.array([position] if position else [], int))[-1:].item()

    def outline(self) -> Outline:
        return outline(Sorted(self.order.scale, self.observed, self.order.keys, self.order.keys))

    def sorted(self) -> "RankedRows":
        return self

    def as_probabilities(self) -> "RankedRows":
        """Convert logits to probabilities. Distinct scores stay distinct, so the ranking holds."""
        order, scale = self.order, Scale(np.dtype(float))
        is_new = np.append(True, order.keys[1:] != order.keys[:-1])
        keys = scale.keys(distinct_probabilities(order.scale.scores(order.keys), is_new))
        return replace(self, order=replace(order, scale=scale, keys=keys))


class UnsortedRows:
    """A copy of one model's rows, which is sorted only if a curve is asked for."""

    def __init__(
        self, parts: list[tuple[Entries, Design]], classes: Classes, n_threads: int
    ) -> None:
        self._rows: list[tuple[Entries, Design]] | RankedRows = parts
        self._classes, self._n_threads, self._are_logits = classes, n_threads, False

    @classmethod
    def of_each_model(cls, sample: Sample, key: Ranked, n_threads: int) -> list["UnsortedRows"]:
        entries, design = [key.entries(sample, model) for model in sample.models], sample.design
        columns = [entries[0].positive, design.weights, design.frequency, design.groups]
        columns += [own.scores for own in entries]
        copies: list[Any] = list(in_threads(copy, columns, n_threads))
        design = Design(*copies[1:4])
        parts = ((Entries(own, copies[0]), design) for own in copies[4:])
        return [cls([part], sample.classes, n_threads) for part in parts]

    @classmethod
    def of_copies(
        cls, parts: Sequence[Sample], key: Ranked, n_threads: int
    ) -> list["UnsortedRows"]:
        """Each model's, from samples that nobody else can change, such as the segments."""

        def rows(part: Sample, model: int) -> tuple[Entries, Design]:
            scores, positive, _ = key.entries(part, part.models[model])
            return Entries(np.ascontiguousarray(scores), positive), part.design

        return [
            cls([rows(part, model) for part in parts], parts[0].classes, n_threads)
            for model in range(len(parts[0].models))
        ]

    def sorted(self) -> RankedRows:
        rows = self._rows
        if not isinstance(rows, RankedRows):
            scores = concatenate([own.scores for own, _ in rows])
            entries = Entries(scores, concatenate([own.positive for own, _ in rows]))
            design = Design.joined([own for _, own in rows])
            order = entries.sorted(keep_rows=design.has_columns, n_threads=self._n_threads)
            rows = RankedRows.of(order, design, self._classes)
            rows = self._rows = rows.as_probabilities() if self._are_logits else rows
        return rows

    def as_probabilities(self) -> "KeptRows":
        if isinstance(self._rows, RankedRows):
            return self._rows.as_probabilities()
        twin = copy(self)
        twin._are_logits = True
        return twin


KeptRows = RankedRows | UnsortedRows
