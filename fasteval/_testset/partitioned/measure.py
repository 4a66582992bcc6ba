"""The passes after the survey: summarize, refine the bins until their bound is small, resample."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fasteval._counts.metrics import MetricSpec
from fasteval._counts.scorer import ranking_keys
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.errors import Caveats, InputError, listing
from fasteval._inputs.limits import memory_budget, require_memory
from fasteval._inputs.partitioned import rows_changed
from fasteval._kernels.lanes import LANES
from fasteval._resampling.influence import step_influences
from fasteval._resampling.jackknife import Jackknife
from fasteval._testset import delong
from fasteval._testset.decisions import Decisions
from fasteval._testset.measure import Measurement
from fasteval._testset.partitioned.histogram import FIRST_BINS, Locator, Pieces, Splitting
from fasteval._testset.partitioned.replicates import SumReader, thinned
from fasteval._testset.partitioned.segment import Segment
from fasteval._testset.partitioned.summary import Source, Summary, Wanted, entries
from fasteval._testset.partitioned.sums import Job, Layout
from fasteval._testset.partitioned.survey import Survey, merge_by_key
from fasteval._testset.plans import Draws
from fasteval._testset.request import Task
from fasteval._testset.sample import Sample
from fasteval._testset.settings import Settings

Item = TypeVar("Item")

_PILOT_RESAMPLES = 128
_MOST_ROUNDS = 40
_BINS_PER_PASS = 1 << 22  # 32 bytes each
_SUMS_PER_PASS = 1 << 24  # 8 bytes each
_BYTES_PER_BIN = 200  # at the caller's peak


def measure_partitions(
    survey: Survey, task: Task, settings: Settings, caveats: Caveats
) -> Iterator[Measurement]:
    """The overall measurement, then one for each segment."""
    passes = _Passes(survey, task, settings)
    for names in passes.batches():
        segments = passes.summarize(names)
        if unsettled := passes.refine(segments):
            places = listing("(all)" if name is None else name for name in unsettled)
            caveats.add(
                "The scores could not be binned finely enough to keep every value within 1% of its "
                f"standard error, in {places}. Each estimate's error_bound says how close it is."
            )
        draws = passes.resample(segments, task.specs, settings, "resample")
        variances = passes.variances(segments) if settings.is_analytic else {}
        for segment in segments:
            measurement = Measurement(
                segment.name,
                segment.census,
                draws[segment.name],
                Decisions.of(segment.cells) if segment.cells else None,
                variances.get(segment.name),
            )
            yield measurement if segment.name is not None else _with_curves(measurement, segment)


class _Plan(NamedTuple):
    segment: Segment
    layout: Layout
    reader: SumReader


@dataclass(frozen=True)
class _Passes:
    survey: Survey
    task: Task
    settings: Settings

    def batches(self) -> Iterator[list[Any]]:
        """Segments that share their passes, as many as keep a summary small."""
        return _batched(
            (
                (name, min(n, max(FIRST_BINS, 150 * math.sqrt(n))) * len(self._sources(name)))
                for name, n in self.survey.rows.items()
            ),
            _BINS_PER_PASS,
        )

    def summarize(self, names: Sequence[Any]) -> list[Segment]:
        is_independent = not (self.survey.is_grouped or self.survey.is_weighted)
        cells = is_independent and any(spec.needs == "labels" for spec in self.task.specs)
        jobs = {name: Wanted(self._sources(name), cells) for name in names}
        summaries = self.survey.each_segment(self.task, jobs, Summary.of, add)
        if len(summaries) < len(names):
            raise rows_changed()
        histograms = (h for summary in summaries.values() for h in summary.histograms.values())
        if not self.settings.approximate and any(h.is_mixed.any() for h in histograms):
            raise InputError(
                f"`approximate=False` needs the rows in memory once there are more than "
                f"{FIRST_BINS:,} distinct scores. Leave it out, or call .compute() on the columns."
            )
        rows = self.survey.rows
        return [Segment(n, rows[n], summaries[n], self.task, self.settings) for n in names]

    def refine(self, segments: Sequence[Segment]) -> list[Any]:
        """Split bins until every bound is small beside its standard error. Returns any failures.

        A pilot has the last word, since coarse bins may have hidden how small that error is.
        """
        pilot = replace(self.settings, n_resamples=_PILOT_RESAMPLES, method="percentile")
        specs = segments[0].of_scores
        pending = [s for s in segments if any(s.error_bounds(spec).any() for spec in specs)]
        for _ in range(_MOST_ROUNDS):
            due = [segment for segment in pending if segment.needs_pilot()]
            found = self.resample(due, specs, pilot, "pilot")
            settled = {segment.name for segment in due if segment.settle(found[segment.name])}
            pending = [segment for segment in pending if segment.name not in settled]
            n_bins = sum(len(h) for segment in segments for h in segment.histograms.values())
            if not pending or n_bins * _BYTES_PER_BIN > memory_budget():
                break
            self._split(pending)
        return [segment.name for segment in pending if segment.pieces()]

    def resample(
        self, segments: Sequence[Segment], specs: Sequence[MetricSpec], settings: Settings, use: str
    ) -> dict[Any, dict[str, Draws]]:
        draws = {s.name: s.local_draws(specs, settings) for s in segments}
        jackknife = None
        if settings.needs_jackknife:
            jackknife = Jackknife.in_blocks(len(self.task.classes) if settings.stratify else 1)
        n_lanes = 1 + settings.n_resamples + len(jackknife or ())
        layouts = ((s, layout) for s in segments if (layout := s.layout(specs, settings)))
        plans = (_Plan(s, layout, SumReader.of(layout, self.task)) for s, layout in layouts)
        for batch in _batched(((p, p.reader.n_cells * n_lanes) for p in plans), _SUMS_PER_PASS):
            for (segment, layout, _), lanes in self._lanes(batch, settings, use, jackknife):
                for spec, own in zip(layout.specs, lanes, strict=True):
                    value, replicates, left_out = np.split(own, [1, 1 + settings.n_resamples], 1)
                    one = Draws(spec, value[:, 0], replicates, left_out, jackknife)
                    draws[segment.name].append(segment.completed(one, layout))
        return {name: {one.spec.name: one for one in own} for name, own in draws.items()}

    def variances(self, segments: Sequence[Segment]) -> dict[Any, delong.Variances]:
        """DeLong's. A difference takes a pass, to pair each row's two influences."""
        if not segments[0].of_scores:
            return {}
        (key,) = ranking_keys(segments[0].of_scores, self.task.classes)
        models, variances, jobs, sizes = range(len(self.task.models)), {}, {}, {}
        for segment in segments:
            histograms = [segment.histograms[model, key] for model in models]
            totals = histograms[0].weights.sum(axis=0)
            own = [delong.variance(histogram.ranking, totals) for histogram in histograms]
            variances[segment.name] = delong.Variances(own, own)
            if totals.all() and len(models) > 1:
                jobs[segment.name] = (key, [_influences(segment, model, key) for model in models])
                sizes[segment.name] = totals
        squares = self.survey.each_segment(self.task, jobs, _paired_squares, add) if jobs else {}
        for name, by_model in squares.items():
            paired = [delong.unbiased(by_class, sizes[name]) for by_class in by_model]
            variances[name] = variances[name]._replace(of_difference=paired)
        return variances

    def _sources(self, name: Any) -> list[Source]:
        keys, classes = set(ranking_keys(self.task.specs, self.task.classes)), self.task.classes
        if name is None and self.task.models[0].scores and self.settings.approximate:
            keys |= {classes.positive} if classes.positive is not None else set()
        return [(model, key) for model in range(len(self.task.models)) for key in sorted(keys)]

    def _lanes(
        self, plans: Sequence["_Plan"], settings: Settings, use: str, jackknife: Jackknife | None
    ) -> Iterator[tuple["_Plan", Array]]:
        """The metrics of the data, the resamples and the jackknife, in as few passes as fit."""
        n_cells = sum(plan.reader.n_cells for plan in plans)
        n_fixed = 1 + len(jackknife or ())
        require_memory(32 * n_cells * (n_fixed + LANES), "The sums", "Ask for fewer metrics.")
        per_pass = max(_SUMS_PER_PASS // n_cells // LANES, 2) * LANES
        ranges = list(stretches(settings.n_resamples, per_pass)) or [slice(0, 0)]
        values: list[list[Array]] = [[] for _ in plans]
        for part in ranges:
            jobs = {
                segment.name: Job(
                    layout,
                    (settings.seed, use, part.start),
                    part.stop - part.start,
                    jackknife if part is ranges[-1] else None,
                    {
                        i: n if settings.stratify else n.sum(keepdims=True)
                        for i, n in segment.observations.items()
                    },
                    settings.stratify,
                )
                for segment, layout, _ in plans
            }
            sums = self.survey.each_segment(self.task, jobs, Job.sums, add)
            for (segment, _, reader), own in zip(plans, values, strict=True):
                own.append(reader.values(sums.pop(segment.name))[..., 1 if part.start else 0 :])
        return zip(plans, (np.concatenate(own, axis=-1) for own in values), strict=True)

    def _split(self, segments: Sequence[Segment]) -> None:
        """One pass. If that cannot hold all the pieces, some bins wait for the next."""
        room, jobs = _BINS_PER_PASS, {}
        for segment in segments:
            job = {}
            for source, wanted in segment.pieces().items():
                splitting = segment.histograms[source].splitting(wanted, room, segment.n_rows)
                if len(splitting.lows):
                    job[source], room = splitting, room - int(splitting.firsts[-1])
            if job:
                jobs[segment.name] = job
        if not jobs:
            return
        counted = self.survey.each_segment(
            self.task, jobs, _count_pieces, partial(merge_by_key, add)
        )
        for segment in segments:
            for source, splitting in jobs.get(segment.name, {}).items():
                found = counted[segment.name].pop(source)
                segment.histograms[source] = segment.histograms[source].refined(splitting, found)


def _batched(loads: Iterable[tuple[Item, float]], most: float) -> Iterator[list[Item]]:
    """Items in order, in batches whose loads stay within `most` unless one alone exceeds it."""
    batch: list[Item] = []
    total = 0.0
    for item, load in loads:
        if batch and total + load > most:
            yield batch
            batch, total = [], 0.0
        batch.append(item)
        total += load
    if batch:
        yield batch


def _count_pieces(job: Mapping[Source, Splitting], _: int, sample: Sample) -> dict[Source, Pieces]:
    return {source: splitting.fill(*entries(sample, source)) for source, splitting in job.items()}


def _influences(segment: Segment, model: int, key: int) -> tuple[Locator, Array]:
    """On the AUC, of a (positive, negative) in each bin."""
    histogram, spec = segment.histograms[model, key], segment.of_scores[0]
    table = step_influences(histogram.ranking, histogram.weights.sum(axis=0), spec)
    slacks, is_last = {spec.name: segment.slack(spec, model)}, np.zeros(len(table), bool)
    locator, tables = thinned(histogram, {spec.name: table}, slacks, is_last)
    return locator, tables[spec.name]


def _paired_squares(
    job: tuple[int, Sequence[tuple[Locator, Array]]], _: int, sample: Sample
) -> Array:
    key, tables = job
    influences = []
    for model, (locator, table) in enumerate(tables):
        scores, positive, _weights = entries(sample, (model, key))
        influences.append(table[locator.bins_of(scores), 1 - positive])
    return delong.paired_squares(influences, 1 - positive, sample.design.frequency)


def _with_curves(measurement: Measurement, segment: Segment) -> Measurement:
    sources = [(model, segment.task.classes.positive) for model in range(len(segment.task.models))]
    ranked = [segment.ranked(s) for s in segment.histograms if s in sources]
    if len(ranked) > 1:
        return replace(measurement, curves=[rows.outline() for rows in ranked])
    is_usable = bool(ranked) and segment.census.is_independent
    return replace(measurement, ranked=ranked[0]) if is_usable else measurement
