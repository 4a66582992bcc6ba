"""The first fold over a segment's rows: its sums, in all and in buckets, and its sample sizes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from fasteval._bootstrap.buckets import Dealer, Drawing, Layer
from fasteval._bootstrap.grids import Grids, grids_for
from fasteval._bootstrap.matrices import has_matrices, matrices_of
from fasteval._bootstrap.sizes import SampleSizes, moments
from fasteval._bootstrap.source import Job, Source, at_once, in_chunks
from fasteval._bootstrap.sums import Sums
from fasteval._bootstrap.task import Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._kernels.buckets import lowest_hashes
from fasteval._metrics.calibration_grid import Grid, GridSums, GridTerms, OnAGrid
from fasteval._metrics.scorer import summands_of
from fasteval._rows.counting import count_codes
from fasteval._rows.design import mixed_group
from fasteval._rows.multilabel import cells_of, memberships
from fasteval._rows.picking import at_rows
from fasteval._rows.sample import Sample, joined
from fasteval._rows.sheets import CellSums, product
from fasteval._rows.summands import Summand, Terms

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
    """The first fold's result. `summed` is by model, and `classes` are those that occur.

    `cells` is kept only for proportions of independent rows.
    """

    summed: Sequence[Mapping[Summand, Sequence[Summed]]]
    sizes: SampleSizes
    classes: Classes
    cells: Sample | None


@dataclass(frozen=True)
class Summarizer:
    """The jobs of the first fold, and what their results mean."""

    task: Task
    dealer: Dealer
    is_grouped: bool
    is_weighted: bool
    is_resampled: bool
    stratify: bool
    grids: Mapping[Any, Grids]

    @classmethod
    def of(
        cls, source: Source, task: Task, seed: int, *, draws: bool, stratify: bool
    ) -> "Summarizer":
        dealer = Dealer.of(seed, len(task.classes) if stratify else 1, source.few_groups)
        grids = grids_for(source, task)
        return cls(task, dealer, source.is_grouped, source.is_weighted, draws, stratify, grids)

    @property
    def _fixes_size(self) -> bool:
        counts_rows = any(spec.custom or spec.definition.counts_rows for spec in self.task.specs)
        return self.dealer.groups is None and (self.stratify or counts_rows)

    def jobs(self, segment: Any) -> dict[Hashable, Job]:
        task, dealer = self.task, self.dealer
        jobs: dict[Hashable, Job] = {"moments": Job(moments)}
        if summands := summands_of(task.specs, task.classes):
            parts = at_once if any(own.is_of_groups for own in summands) else in_chunks
            summarize = partial(
                _summed, summands, self.grids[segment], dealer if self.is_resampled else None
            )
            jobs["summed"] = Job(summarize, _added, parts)
        if task.may_narrow and segment is not None:
            jobs["seen"] = Job(Sample.classes_seen, np.logical_or)
        if self.is_grouped:
            jobs["classes"] = Job(partial(_class_weights, dealer), Summed.plus)
        elif not self.is_weighted and any(spec.is_proportion for spec in task.specs):
            jobs["cells"] = cells_job()
        if segment is None and "cells" not in jobs and has_matrices(task):
            jobs["matrices"] = Job(
                matrices_of, parts=in_chunks if len(task.classes) <= _FEW_CELLS else at_once
            )
        if segment is None and self._fixes_size:
            jobs["sizes"] = Job(partial(_sizes, dealer))
            if self.is_grouped:
                jobs["lowest"] = Job(partial(_lowest_hashes, dealer), np.minimum)
        return jobs

    def summary(self, folded: Mapping[Hashable, Any]) -> SegmentSummary:
        task, dealer = self.task, self.dealer
        if self.is_grouped:
            owners, buckets, weights = folded["classes"].sums.entries()
            by_group = (folded["moments"][0], owners, buckets, weights, self.is_weighted)
            sizes = SampleSizes.of_groups(
                task.classes, *by_group, dealer.width if dealer.groups is None else None
            )
        else:
            sizes = SampleSizes.of_rows(task.classes, folded["moments"], self.is_weighted)
        classes = task.classes_among(folded["seen"]) if "seen" in folded else task.classes
        summed = folded.get("summed", [{} for _ in task.models])
        return SegmentSummary(summed, sizes, classes, folded.get("cells"))

    def drawing(self, folded: Mapping[Hashable, Any], sizes: SampleSizes) -> Drawing:
        """How to resample the buckets, given the first fold and the sizes of all the rows."""
        dealer = self.dealer
        if self._fixes_size:
            firmness = self._firmness(folded["lowest"], sizes) if self.is_grouped else 1.0
            return Drawing.of_fixed_size(dealer, folded["sizes"], firmness)
        if not self.stratify:
            return Drawing.plain(dealer)
        owners, groups, _ = folded["classes"].sums.entries()
        if len(groups) > dealer.width:
            raise mixed_group("one")
        return Drawing.plain(dealer, owners[np.argsort(groups)])

    def _firmness(self, lowest: Array, sizes: SampleSizes) -> float:
        """The `firmness` for `Drawing.of_fixed_size`: 1 for even groups, and less for uneven."""
        # A group of two classes has the same hash in two strata. Only each bucket's lowest hash is
        # known, so this checks a random sample of the groups.
        seen = lowest[lowest != _NO_HASH]
        if len(np.unique(seen)) < len(seen):
            raise mixed_group("one")
        n_groups = max(len(seen) * len(lowest) / (lowest / 2.0**64).sum(), 1)
        return 1 - float(np.sqrt(max(1 - sizes.effective[-1] / n_groups, 0)))


def cells_job() -> Job:
    return Job(cells_of, _joined_cells)


def _joined_cells(left: Sample, right: Sample) -> Sample:
    return joined([left, right]).cells()


def _summed(
    summands: Sequence[Summand], grids: Grids, dealer: Dealer | None, sample: Sample
) -> list[dict[Summand, list[Summed]]]:
    layers, n_buckets = (dealer.layers(sample), dealer.n_buckets) if dealer else ([], 0)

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


def _class_weights(dealer: Dealer, sample: Sample) -> Summed:
    counted, rows = memberships(sample)
    terms = Terms(counted.truth, len(counted.classes), rows=rows)
    unstratified = replace(dealer, n_strata=1)
    return Summed.of(terms, sample, unstratified.layers(sample), unstratified.n_buckets)


def _sizes(dealer: Dealer, sample: Sample) -> Array:
    """The observations in each bucket or, with groups, their weight."""
    if sample.design.groups is None:
        sample = replace(sample, design=replace(sample.design, weights=None))
    layers = dealer.layers(sample)
    counts = (count_codes(own.buckets, dealer.n_buckets, own.weights) for own in layers)
    return sum(counts, np.zeros(dealer.n_buckets))


def _lowest_hashes(dealer: Dealer, sample: Sample) -> Array:
    assert sample.design.groups is not None
    lowest = np.full(dealer.n_drawn, _NO_HASH, np.uint64)
    lowest_hashes(sample.design.groups, dealer.layers(sample)[0].buckets, lowest)
    return lowest
