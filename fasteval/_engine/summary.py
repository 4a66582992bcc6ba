"""The first fold over a segment's rows: its sums, in all and in buckets, and its sample sizes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.buckets import Bucketing, BucketSampler, Layer, Sums
from fasteval._engine.evidence import changes_of, excerpt_of, gains_of, has_changes, matrices_of
from fasteval._engine.grids import Grids
from fasteval._engine.sizes import GroupWeights, SampleSizes, moments
from fasteval._engine.source import Job, Source, at_once, in_chunks
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._kernels.count import lowest_hashes
from fasteval._metrics.calibration_grid import (
    Grid,
    GridSums,
    GridTerms,
    OnAGrid,
)
from fasteval._rows.counting import at_rows, count_codes
from fasteval._rows.sample import Sample, joined, mixed_group
from fasteval._rows.sheets import CellSums, product
from fasteval._rows.summands import Summand, Terms, memberships

_FEW_CELLS = 16
_NO_HASH = np.iinfo(np.uint64).max


class Summed(NamedTuple):
    """The sums of one `Terms`, in all and by bucket.

    The totals are summed separately, so that a value never depends on the seed.
    """

    totals: Array
    sums: Sums | None
    grid: Grid | None = None

    @classmethod
    def of(cls, terms: Terms, sample: Sample, layers: Sequence[Layer], n_buckets: int) -> "Summed":
        n_terms, n_cells = len(sample if terms.rows is None else terms.rows), terms.n_cells
        values = product(terms.values, at_rows(sample.design.observed_weights, terms.rows))
        if len(terms.cells):
            totals = count_codes(terms.cells, n_cells, values).astype(float)
        else:
            totals = np.zeros(n_cells)
            totals[0] = values.sum() if len(values) else n_terms
        grid = terms.grid if isinstance(terms, GridTerms) else None
        if not layers:
            return cls(totals, None, grid)
        counts = np.full(n_cells, n_terms // n_cells)
        if n_cells > _FEW_CELLS:
            counts = count_codes(terms.cells, n_cells)
        parts = (
            Sums.of(
                terms.cells,
                np.arange(n_cells),
                counts,
                at_rows(buckets, terms.rows),
                product(terms.values, at_rows(weights, terms.rows)) if len(layers) > 1 else values,
                n_buckets,
            )
            for buckets, weights in layers
        )
        return cls(totals, reduce(add, parts), grid)

    def plus(self, other: "Summed") -> "Summed":
        sums = None if self.sums is None or other.sums is None else self.sums + other.sums
        return Summed(self.totals + other.totals, sums, self.grid)

    def tally(self, slots: Array | None = None) -> CellSums:
        """The sums to resample, given the buckets' `slots`. Without those, the observed totals."""
        n_cells = len(self.totals)
        if slots is None or self.sums is None:
            tally = CellSums(np.arange(n_cells), n_cells, weights=self.totals)
        else:
            cells, buckets, values = self.sums.entries()
            tally = CellSums(cells, n_cells, slots[buckets], values)
        return tally if self.grid is None else GridSums.of(self.grid, tally)


@dataclass(frozen=True)
class SegmentSummary:
    """The first fold's result. `summed` is by model, and `excerpt` has some of the rows."""

    summed: Sequence[Mapping[Summand, Sequence[Summed]]]
    sizes: SampleSizes
    changes: Array | None
    excerpt: Sample | None


@dataclass(frozen=True)
class Summarizer:
    """The jobs of the first fold, and what their results mean."""

    task: Task
    bucketing: Bucketing
    is_grouped: bool
    is_weighted: bool
    settings: Settings
    grids: Mapping[Any, Grids]

    @classmethod
    def of(
        cls, source: Source, task: Task, settings: Settings, grids: Mapping[Any, Grids]
    ) -> "Summarizer":
        n_strata = len(task.classes) if settings.stratify else 1
        bucketing = Bucketing.of(settings.seed, n_strata, source.few_groups)
        return cls(task, bucketing, source.is_grouped, source.is_weighted, settings, grids)

    @property
    def _fixes_size(self) -> bool:
        counts_rows = any(spec.custom or spec.definition.counts_rows for spec in self.task.specs)
        return self.bucketing.groups is None and (self.settings.stratify or counts_rows)

    def jobs(self, segment: Any, n_rows: int) -> dict[Hashable, Job]:
        task, bucketing, settings = self.task, self.bucketing, self.settings
        jobs: dict[Hashable, Job] = {"moments": Job(moments)}
        if summands := task.metrics.summands:
            parts = at_once if any(own.is_of_groups for own in summands) else in_chunks
            drawn = bucketing if settings.n_resamples else None
            jobs["summed"] = Job(
                partial(_summed, summands, self.grids[segment], drawn), _added, parts
            )
        if task.may_narrow and segment is not None:
            jobs["seen"] = Job(Sample.classes_seen, np.logical_or)
        if self.is_grouped:
            jobs["classes"] = Job(partial(_class_weights, bucketing), Summed.plus)
        if settings.is_auto:
            jobs["excerpt"] = Job(partial(excerpt_of, n_rows))
        if has_changes(task, settings, is_independent=not (self.is_grouped or self.is_weighted)):
            jobs["changes"] = Job(partial(changes_of, task))
        if segment is not None:
            return jobs
        if "changes" in jobs and len(task.models) > 2:
            jobs["gains"] = Job(partial(gains_of, task))
        if task.has_matrices:
            parts = in_chunks if len(task.classes) <= _FEW_CELLS else at_once
            jobs["matrices"] = Job(matrices_of, parts=parts)
        return jobs | self.size_jobs()

    def size_jobs(self) -> dict[Hashable, Job]:
        """The jobs on all the rows that `sampler` needs, to keep a resample's size."""
        jobs: dict[Hashable, Job] = {}
        if self._fixes_size:
            jobs["sizes"] = Job(partial(_sizes, self.bucketing))
            if self.is_grouped:
                jobs["lowest"] = Job(partial(_lowest_hashes, self.bucketing), np.minimum)
        return jobs

    def summary(self, folded: Mapping[Hashable, Any], grids: Grids | None = None) -> SegmentSummary:
        """`grids` take the place of those with the same nodes that the rows were summed on."""
        task, bucketing = self.task, self.bucketing
        summed = folded.get("summed", [{} for _ in task.models])
        for (model, summand), grid in (grids or {}).items():
            summed[model][summand] = [own._replace(grid=grid) for own in summed[model][summand]]
        if self.is_grouped:
            owners, buckets, weights = folded["classes"].sums.entries()
            held = GroupWeights(buckets, owners, weights, np.zeros(bucketing.width + 1, int))
            n_buckets = bucketing.width if bucketing.groups is None else None
            sizes = SampleSizes.of_groups(
                task.classes, folded["moments"][0], held, self.is_weighted, n_buckets
            )
            sizes = sizes if n_buckets is None else _with_mixed(sizes, task, summed[0])
        else:
            sizes = SampleSizes.of_rows(task.classes, folded["moments"], self.is_weighted)
        if task.may_narrow:
            seen = folded.get("seen", np.ones((len(task.classes), 1), bool))
            sizes = replace(sizes, occurs=task.occurring(seen))
        excerpt = joined(folded["excerpt"]) if "excerpt" in folded else None
        return SegmentSummary(summed, sizes, folded.get("changes"), excerpt)

    def sampler(self, folded: Mapping[Hashable, Any], sizes: SampleSizes) -> BucketSampler:
        """How to resample the buckets, given the first fold and the sizes of all the rows."""
        bucketing = self.bucketing
        if self._fixes_size:
            rescaling = self._rescaling(folded["lowest"], sizes) if self.is_grouped else 1.0
            return BucketSampler.of_fixed_size(bucketing, folded["sizes"], rescaling)
        if not self.settings.stratify:
            return BucketSampler.plain(bucketing)
        owners, groups, _ = folded["classes"].sums.entries()
        if len(groups) > bucketing.width:
            raise mixed_group("one")
        return BucketSampler.plain(bucketing, owners[np.argsort(groups)])

    def _rescaling(self, lowest: Array, sizes: SampleSizes) -> float:
        """For `BucketSampler.of_fixed_size`: 1 for even groups, and less for uneven ones."""
        # A group of two classes has the same hash in two strata. Only each bucket's lowest hash is
        # known, so this checks a random sample of the groups.
        seen = lowest[lowest != _NO_HASH]
        if len(np.unique(seen)) < len(seen):
            raise mixed_group("one")
        n_groups = max(len(seen) * len(lowest) / (lowest / 2.0**64).sum(), 1)
        return 1 - float(np.sqrt(max(1 - sizes.effective[-1, 0] / n_groups, 0)))


def _with_mixed(
    sizes: SampleSizes, task: Task, summed: Mapping[Summand, Sequence[Summed]]
) -> SampleSizes:
    """Buckets hide which groups hold both classes, but the metric's own weights show it."""
    mixed = None if task.classes.is_multilabel else np.zeros((2, *sizes.observations.shape))
    sizes = replace(sizes, mixed=mixed)
    for _, spec in task.metrics.only(lambda spec: spec.definition.rests_on == "mixed groups"):
        if sums := summed[spec.summands(task.classes)[0]][0].sums:
            positive = spec.positive_class(task.classes)
            sizes = sizes.with_mixed(positive, sums.entries()[2], sums.n_buckets - 1)
    return sizes


def _summed(
    summands: Sequence[Summand], grids: Grids, bucketing: Bucketing | None, sample: Sample
) -> list[dict[Summand, list[Summed]]]:
    layers, n_buckets = (bucketing.layers(sample), bucketing.n_buckets) if bucketing else ([], 0)

    def terms(index: int, summand: Summand) -> Sequence[Terms]:
        model = sample.models[index]
        if isinstance(summand, OnAGrid):
            return [grids[index, summand].terms(summand.entries(sample, model))]
        return summand.terms(sample, model)

    by_model: list[dict[Summand, list[Summed]]] = []
    for index in range(len(sample.models)):
        by_model.append(
            {
                summand: by_model[0][summand]
                if by_model and not summand.is_of_a_model
                else [Summed.of(t, sample, layers, n_buckets) for t in terms(index, summand)]
                for summand in summands
            }
        )
    return by_model


def _added(left: Sequence[Any], right: Sequence[Any]) -> list[dict[Summand, list[Summed]]]:
    return [
        {summand: list(map(Summed.plus, own, other[summand])) for summand, own in one.items()}
        for one, other in zip(left, right, strict=True)
    ]


def _class_weights(bucketing: Bucketing, sample: Sample) -> Summed:
    counted, rows = memberships(sample)
    terms = Terms(counted.truth, len(counted.classes), rows=rows)
    unstratified = replace(bucketing, n_strata=1)
    return Summed.of(terms, sample, unstratified.layers(sample), unstratified.n_buckets)


def _sizes(bucketing: Bucketing, sample: Sample) -> Array:
    """The observations in each bucket or, with groups, their weight."""
    if sample.design.groups is None:
        sample = replace(sample, design=replace(sample.design, weights=None))
    layers = bucketing.layers(sample)
    counts = (count_codes(own.buckets, bucketing.n_buckets, own.weights) for own in layers)
    return sum(counts, np.zeros(bucketing.n_buckets))


def _lowest_hashes(bucketing: Bucketing, sample: Sample) -> Array:
    assert sample.design.groups is not None
    lowest = np.full(bucketing.n_drawn, _NO_HASH, np.uint64)
    lowest_hashes(sample.design.groups, bucketing.layers(sample)[0].buckets, lowest)
    return lowest
