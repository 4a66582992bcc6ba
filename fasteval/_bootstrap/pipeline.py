"""From a source of rows to measurements, and the choice between exact and approximate."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fasteval._bootstrap import delong, pooled_curve
from fasteval._bootstrap.approximate import MOST_ERROR, Approximation
from fasteval._bootstrap.draws import Advance, Draws
from fasteval._bootstrap.exact import measure_exactly
from fasteval._bootstrap.exposures import Exposures
from fasteval._bootstrap.matrices import has_matrices, matrices_of
from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.proportions import Proportions
from fasteval._bootstrap.ranked import (
    MOST_EXACT,
    ROUGH_OUTLINE,
    KeptRows,
    RankedRows,
    UnsortedRows,
    outline,
)
from fasteval._bootstrap.segment import Segment, Which, histogram_jobs, standard_errors
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.source import InMemory, Job, Key, Source, at_once
from fasteval._bootstrap.summary import Summarizer, cells_job
from fasteval._bootstrap.task import Task
from fasteval._inputs.errors import Caveats, InputError, listing
from fasteval._kernels.threads import in_threads
from fasteval._rows.counting import count_codes
from fasteval._rows.order import Order, Sorted
from fasteval._rows.sample import Sample, joined
from fasteval._rows.sheets import IN_ORDER

_MOST_GATHERED = 5_000_000
_MOST_STRATA, _LEAST_STRATUM, _MOST_FREQUENCY = 32, 50, 16
_MOST_ROWS_FOR_ONE_THREAD = 1 << 22


def measure(
    source: Source, task: Task, settings: Settings, caveats: Caveats, advance: Advance
) -> list[Measurement]:
    """The measurement of all the rows, and then one for each segment."""
    reason = _why_exact(source, task, settings)
    found = None if reason else _approximately(source, task, settings, caveats, advance)
    if found is None:
        if not isinstance(source, InMemory):
            source = InMemory(_gathered(source, task, reason), settings.n_threads)
        found = measure_exactly(source.sample, task, settings, advance)
    exposures = Exposures(source, task)
    return [replace(own, exposures=exposures) for own in found]


def _why_exact(source: Source, task: Task, settings: Settings) -> str | None:
    """The reason to resample exactly, as the subject of an error message, or None."""
    is_independent = not (source.is_grouped or source.is_weighted)
    is_in_memory = isinstance(source, InMemory)
    if source.rows[None] <= MOST_EXACT or (
        task.is_of_labels and is_independent and (is_in_memory or not task.shown)
    ):
        return "A small table"
    if lacking := [spec.name for spec in task.specs if not spec.definition.can_be_approximated]:
        return listing(lacking)
    # With a bucket for each group, sums lose nothing.
    loses_nothing = not task.rankings and (
        source.few_groups is not None or not settings.n_resamples
    )
    if not settings.approximate and not loses_nothing:
        return "`approximate=False`"
    if not isinstance(source, InMemory):
        whole = [
            s.name for s in task.specs if any(t.is_of_groups for t in s.summands(task.classes))
        ]
        return listing(whole) if whole else None
    return "These rows" if _defies_buckets(source.sample, settings) else None


def _defies_buckets(sample: Sample, settings: Settings) -> bool:
    """Whether rows in memory are better resampled exactly, whatever their number."""
    frequency, k = sample.design.frequency, len(sample.classes)
    if any(model.scores is not None and model.scores.itemsize > 8 for model in sample.models):
        return True
    if settings.is_analytic or not settings.n_resamples:
        return settings.is_analytic
    if frequency is not None and sample.design.groups is None and frequency.max() > _MOST_FREQUENCY:
        return True
    counts = count_codes(sample.truth, k) if settings.stratify else np.empty(0)
    return len(counts) > _MOST_STRATA or bool(((counts > 0) & (counts < _LEAST_STRATUM)).any())


def _gathered(source: Source, task: Task, reason: str | None) -> Sample:
    """The rows of all partitions, with those that are alike merged."""
    if task.is_of_labels and not (source.is_grouped or source.is_weighted or task.shown):
        job = cells_job()
    elif source.rows[None] <= MOST_EXACT:
        job = Job(_as_they_are, _side_by_side, at_once)
    else:
        job = Job(Sample.merged, partial(_merged, reason or "This call"), at_once)
    return joined([source.fold({(None, "rows"): job})[None, "rows"]])


def _as_they_are(sample: Sample) -> Sample:
    return sample


def _side_by_side(left: Sample, right: Sample) -> Sample:
    return joined([left, right])


def _merged(reason: str, left: Sample, right: Sample) -> Sample:
    both = joined([left, right])
    if len(both) > _MOST_GATHERED and len(both := both.merged()) > _MOST_GATHERED:
        raise InputError(
            f"{reason} needs the rows in memory, and these have more than {_MOST_GATHERED:,} "
            "distinct ones. Pass them as arrays, or leave that out."
        )
    return both


def _approximately(
    source: Source, task: Task, settings: Settings, caveats: Caveats, advance: Advance
) -> list[Measurement] | None:
    """Measure through stand-ins. None if the rows are in memory and bins prove too coarse."""
    summarizer = Summarizer.of(
        source, task, settings.seed, draws=settings.n_resamples > 0, stratify=settings.stratify
    )
    jobs: dict[Key, Job] = {}
    for name in source.rows:
        own = summarizer.jobs(name)
        own |= {} if isinstance(source, InMemory) else histogram_jobs(task, name)
        jobs |= {(name, tag): job for tag, job in own.items()}
    folded: dict[Any, dict[Hashable, Any]] = {name: {} for name in source.rows}
    for (name, tag), summary in source.fold(jobs).items():
        folded[name][tag] = summary
    segments = [
        Segment(name, n_rows, task, summarizer.summary(folded[name]))
        for name, n_rows in source.rows.items()
    ]
    kept: Sequence[KeptRows] = []
    if isinstance(source, InMemory):
        kept = _sort(source, segments, settings)
    else:
        for segment in segments:
            whiches: list[Any] = list(histogram_jobs(task, segment.name))
            segment.histograms = {which: folded[segment.name].pop(which) for which in whiches}
    approximation = Approximation(source, summarizer, folded[None], segments, settings)
    whole, key = segments[0], task.shown
    shown, folders = [(model, key) for model in range(len(task.models)) if key], []
    if shown and not kept and not whole.summary.sizes.is_independent:
        folders = [pooled_curve.folder_for(whole, which, summarizer.dealer) for which in shown]
        approximation.extra_job = pooled_curve.fold_job(folders)
    is_settled = approximation.settle()
    if not is_settled and isinstance(source, InMemory):
        return None
    variances = _variances(approximation) if settings.is_analytic and task.rankings else {}
    measurements = [
        Measurement(
            segment.name,
            segment.summary.sizes.among(segment.summary.classes),
            {},
            None
            if segment.summary.cells is None
            else Proportions(segment.summary.cells, task.classes),
            variances.get(segment.name),
        ).with_draws(draws)
        for segment, draws in zip(segments, approximation.draws(advance), strict=True)
    ]
    _check_bounds(measurements, caveats, is_settled=is_settled)
    if folders:
        kept = list(map(partial(pooled_curve.of_buckets, whole), folders, approximation.extra()))
    kept = kept or [pooled_curve.of_independent_rows(whole, own, model) for model, own in shown]
    matrices, cells = folded[None].get("matrices"), whole.summary.cells
    if cells is not None and has_matrices(task):
        matrices = matrices_of(cells)
    measurements[0] = replace(measurements[0], kept=kept, matrices=matrices)
    if len(shown) > 1:
        rows = [whole.rankings[which] for which in shown]
        outlines = list(in_threads(outline, rows, settings.n_threads))
        measurements[0] = replace(measurements[0], outlines=outlines)
    elif key in task.rankings:
        for index, segment in enumerate(segments[1:], start=1):
            rough = outline(segment.rankings[shown[0]], ROUGH_OUTLINE)
            measurements[index] = replace(measurements[index], outlines=[rough])
    return measurements


def _sort(source: InMemory, segments: Sequence[Segment], settings: Settings) -> Sequence[KeptRows]:
    """Give each segment its rankings. Returns what the result keeps of each model's rows."""
    task, whole = segments[0].task, source.sample

    def sort(job: tuple[Segment, Which], n_threads: int = 1) -> Sorted:
        segment, (model, key) = job
        sample = source.segments[segment.name]
        weights, entries = sample.design.observed_weights, key.entries(sample, sample.models[model])
        order = entries.sorted(keep_rows=len(weights) > 0, n_threads=n_threads)
        return Sorted.of(order, weights, n_threads)

    jobs = [
        (segment, (model, key))
        for segment in segments
        for model in range(len(task.models))
        for key in (task.rankings_in(segment.name) if len(task.models) > 1 else task.rankings)
    ]
    short = [job for job in jobs if job[0].n_rows <= _MOST_ROWS_FOR_ONE_THREAD and len(jobs) > 1]
    for (segment, which), rows in zip(
        short, in_threads(sort, short, settings.n_threads), strict=True
    ):
        segment.rankings[which] = rows
    for segment, which in jobs:
        if which not in segment.rankings:
            segment.rankings[which] = sort((segment, which), settings.n_threads)
    if task.shown is None:
        return []
    if (0, task.shown) not in segments[0].rankings or whole.design.has_columns:
        return UnsortedRows.of_each_model(whole, task.shown, settings.n_threads)
    shown = (segments[0].rankings[model, task.shown] for model in range(len(task.models)))
    orders = (Order(own.scale, own.highs, own.ranking.flags, IN_ORDER) for own in shown)
    return [RankedRows.of(order, whole.design, task.classes) for order in orders]


def _variances(approximation: Approximation) -> Mapping[Any, delong.Variances]:
    """DeLong's variances from partitions, splitting bins until error bounds are small enough."""
    segments, source = approximation.segments, approximation.source
    (key,) = segments[0].task.rankings
    while True:
        rows = {s.name: [s.rankings[which] for which in s.whiches] for s in segments}
        jobs: dict[Key, Job] = {
            (name, "squares"): delong.squares_job(key, own)
            for name, own in rows.items()
            if len(own) > 1
        }
        squares = source.fold(jobs) if jobs else {}
        found = {
            name: delong.of_bins(own, squares.get((name, "squares"))) for name, own in rows.items()
        }
        for segment in segments:
            errors = found[segment.name].least_errors()
            approximation.want(segment, dict.fromkeys(segment.readers[key], errors))
        if not approximation.split():
            return found


def _check_bounds(
    measurements: Sequence[Measurement], caveats: Caveats, *, is_settled: bool
) -> None:
    def is_wide(draws: Draws, variances: delong.Variances | None) -> bool:
        if draws.error_bounds is None or not (variances or draws.replicates.size):
            return False
        errors = variances.least_errors() if variances else standard_errors(draws)[1]
        return bool((draws.error_bounds > MOST_ERROR * errors).any())

    wide = {
        name: None
        for m in measurements
        for name, own in m.draws.items()
        if is_wide(own, m.variances)
    }
    if wide:
        caveats.add(
            "The scores could not be binned finely enough to keep every value within 1% of its "
            f"standard error, in {listing(wide)}. Each estimate's error_bound says how close it "
            "is, and its interval allows for that."
        )
    if not is_settled:
        caveats.add(
            "The models rank the rows too much alike for bins to tell them apart, so the intervals "
            "of their differences may be too wide. Pass arrays to resample the rows exactly."
        )
