"""Rows that are resampled as they are: all of a table's, or those of its short segments.

Segments are stacked, so that one sort and one sweep serve many of them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fasteval._engine.evidence import (
    DeLong,
    Evidence,
    changes_of,
    excerpt_of,
    gains_of,
    has_changes,
    matrices_of,
    pair_tables,
    skills_of,
)
from fasteval._engine.ranked import RankedRows, units_of
from fasteval._engine.reduced import Overall, Part, Reduced, Scorers
from fasteval._engine.resample import Sampler
from fasteval._engine.scorer import Scorer
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._kernels.threads import in_threads
from fasteval._metrics.calibration_grid import OnAGrid
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.counting import at_rows
from fasteval._rows.order import ALL_RUNS, NEGATIVE_RUNS, Order
from fasteval._rows.sample import Predictions, Sample, Segments
from fasteval._rows.sheets import IN_ORDER
from fasteval._rows.summands import Ranked

Orders = Sequence[Mapping[Ranked, Order]]  # by model

# A stack stays in the cache. A segment costs as much as this many rows, and a class as 8 more.
_STACK_ROWS, _ROWS_PER_SEGMENT = 1 << 17, 32


class Slots(NamedTuple):
    """How rows are resampled: `of` gives each one's slot in the sheets and its weight there."""

    n_units: int
    of: Callable[[Sample, Array | None], tuple[Array, Array]]


def reads_one_ranking(task: Task, settings: Settings) -> bool:
    """Whether all metrics and strata depend on one ranking only, so its runs can be the units."""
    is_single = len(task.models) == 1 and task.rankings == [task.shown]
    is_single = is_single and all(ranking_of(s) and s.is_of_one_class for s in task.specs)
    return is_single and (len(task.classes) <= 2 or not settings.stratify)


def joinable_for(specs: Sequence[MetricSpec]) -> int:
    """Which runs of one class can merge without changing any of these metrics."""
    joins = all((ranking := ranking_of(spec)) and ranking.joins_positives for spec in specs)
    return ALL_RUNS if joins else NEGATIVE_RUNS


def exactly(sample: Sample, task: Task, settings: Settings) -> Reduced:
    """Resample N out of N: rows, groups, or the cells or runs that alike rows merge into."""
    design = sample.design
    is_on_runs = design.is_independent and sample.by is None and reads_one_ranking(task, settings)
    keep_rows = design.has_columns or not (
        is_on_runs or task.is_of_labels or _is_bare(task, settings)
    )
    sample, orders = _sorted(sample, task, settings, keep_rows=keep_rows)
    kept = [
        RankedRows.of(own[task.shown], sample.design, task.classes) for own in orders if task.shown
    ]
    if task.is_of_labels and design.is_independent:
        sample = sample.cells()
    sampler, slots = (None, None) if is_on_runs else _sampler(sample, settings)
    whole, pairs = _part(task, settings, slots, np.zeros(1, int), sample, None, orders)
    if is_on_runs and settings.n_resamples:
        units, ranking, *_ = kept[0].exactly(joinable_for(task.specs), settings)
        scorer = Scorer(task.metrics, rankings={task.rankings[0]: ranking})
        sampler, whole = Sampler(units), replace(whole, scorers=[Scorers(whole.segments, [scorer])])
    segments = Segments(sample)
    parts = stacked_parts(segments, np.arange(len(segments.names)), task, settings, slots)
    gains = (
        gains_of(task, sample)
        if has_changes(task, settings, is_independent=design.is_independent)
        and len(task.models) > 2
        else None
    )
    overall = Overall(
        kept,
        [rows.outline() for rows in kept if len(kept) > 1],
        matrices_of(sample) if task.has_matrices else None,
        pair_tables(task, gains, pairs),
        skills_of(sample),
    )
    return Reduced.of(task, [None, *segments.names], [whole, *parts], sampler, overall)


def stacked_parts(
    segments: Segments, chosen: Array, task: Task, settings: Settings, slots: Slots | None
) -> list[Part]:
    def part(stack: Array) -> Part:
        return _part(task, settings, slots, stack + 1, *segments.stacked(stack))[0]

    stacks = stacks_of(segments.sizes, chosen, task)
    is_worth_threads = len(stacks) > 1 and segments.sizes[chosen].sum() > _STACK_ROWS
    return list(in_threads(part, stacks, settings.n_threads if is_worth_threads else 1))


def stacks_of(sizes: Array, chosen: Array, task: Task) -> list[Array]:
    """Cut the chosen segments into stacks of like sizes."""
    summands, k = task.metrics.summands, len(task.classes)
    if not len(chosen) or any(isinstance(own, OnAGrid) for own in summands):
        return list(chosen[:, None])  # Each segment is fitted on a grid of its own.
    scales = np.log2(np.maximum(sizes[chosen], 256)).astype(int) // 2
    order = np.argsort(scales, kind="stable")
    chosen, n_cells = chosen[order], k * k if any(spec.custom for spec in task.specs) else k
    costs = sizes[chosen] + _ROWS_PER_SEGMENT + 8 * (n_cells + len(task.specs))
    borders = np.diff(np.cumsum(costs) // _STACK_ROWS) | np.diff(scales[order])
    return np.split(chosen, np.flatnonzero(borders) + 1)


def _sampler(sample: Sample, settings: Settings) -> tuple[Sampler | None, Slots | None]:
    if not settings.n_resamples:
        if settings.stratify and sample.design.groups is not None:
            sample.design.class_of_each_group(sample.truth)  # This refuses a mixed group.
        return None, None
    n_strata = len(sample.classes) if settings.stratify else None
    units, slots = units_of(sample.design, sample.truth, n_strata)
    return Sampler(units), Slots(
        len(units), lambda own, rows: (at_rows(slots, rows), own.design.drawn_weights)
    )


def _part(
    task: Task,
    settings: Settings,
    slots: Slots | None,
    segments: Array,
    sample: Sample,
    rows: Array | None,
    orders: Orders | None = None,
) -> tuple[Part, Array | None]:
    """Reduce a stack of segments. Also gives DeLong's variance of each pair in the first."""
    drawn = slots.of(sample, rows) if slots else None
    sample, sizes = _sized(sample, task, is_whole=rows is None)
    design = sample.design
    if orders is None:
        keep_rows = design.has_columns or not _is_bare(task, settings)
        orders = _orders(sample, sample.models, task.rankings, 1, keep_rows=keep_rows)

    def scorers(slots: Array, weights: Array) -> list[Scorer]:
        return [
            Scorer.of_rows(task.metrics, sample, model, own, slots, weights, sizes.occurs)
            for model, own in zip(sample.models, orders, strict=True)
        ]

    resampled = scorers(*drawn) if drawn else []
    is_same = resampled and design.frequency is None
    observed = resampled if is_same else scorers(IN_ORDER, design.observed_weights)
    values = np.stack([scorer.values()[..., 0] for scorer in observed], axis=1)
    excerpt, pairs, curves = sample, None, None
    if settings.is_auto and sample.n_segments == 1:
        (excerpt,) = excerpt_of(len(sample), sample)
    evidence = Evidence.of(task, settings, sizes, observed, excerpt)
    if has_changes(task, settings, is_independent=design.is_independent):
        evidence = replace(evidence, changes=changes_of(task, sample))
    if settings.is_analytic and task.rankings:
        (key,) = task.rankings
        delong = DeLong.of_rows([own[key] for own in orders], sample, key)
        evidence, pairs = replace(evidence, variances=delong.variances), delong.pairs[..., 0]
    if rows is not None and len(task.models) == 1 and task.shown in task.rankings:
        curves = replace(observed[0].rankings[task.shown], units=IN_ORDER)
    if slots and design.groups is not None:
        resampled = [scorer.by_unit(slots.n_units) for scorer in resampled]
    to_resample = [Scorers(segments, resampled)] if resampled else []
    return Part(
        segments, values, np.zeros(values.shape), evidence, to_resample, curves=curves
    ), pairs


def with_groups_cut(sample: Sample) -> Sample:
    """The sample with each group cut at the segments' borders."""
    if sample.design.groups is not None and sample.n_segments > 1:
        groups = sample.design.coded_groups
        keys = sample.segment_codes * np.int64(len(groups.values)) + groups.codes
        sample = replace(sample, design=replace(sample.design, groups=keys))
    return sample


def _sized(sample: Sample, task: Task, *, is_whole: bool) -> tuple[Sample, SampleSizes]:
    """The sample's sizes, and the sample itself with each group cut at the segments' borders."""
    sample = with_groups_cut(sample)
    sizes = SampleSizes.of(sample)
    if task.may_narrow:
        seen = np.ones((len(task.classes), 1), bool) if is_whole else sample.classes_seen()
        sizes = replace(sizes, occurs=task.occurring(seen))
    return sample, sizes


def _is_bare(task: Task, settings: Settings) -> bool:
    """Whether nothing needs to know which row each score came from."""
    return not settings.n_resamples and not (settings.is_analytic and len(task.models) > 1)


def _orders(
    sample: Sample,
    models: Sequence[Predictions],
    keys: Sequence[Ranked],
    n_threads: int,
    *,
    keep_rows: bool,
) -> list[dict[Ranked, Order]]:
    """Many rankings share the threads among them, and a few each use them all."""
    tasks = [(model, key) for model in models for key in keys]
    n_outer = (
        n_threads if len(tasks) > 2 * n_threads and len(tasks) * len(sample) > _STACK_ROWS else 1
    )

    def sort(task: tuple[Predictions, Ranked]) -> Order:
        return task[1].order(sample, task[0], keep_rows=keep_rows, n_threads=n_threads // n_outer)

    found = iter(list(in_threads(sort, tasks, n_outer)))
    return [{key: next(found) for key in keys} for _ in models]


def _sorted(
    sample: Sample, task: Task, settings: Settings, *, keep_rows: bool
) -> tuple[Sample, Orders]:
    """Sort every ranking. Rows that are resampled one by one move into the order of the first.

    That ranking then reads its counts in sequence, and those of similar models nearly so.
    """
    keys, sort = (
        task.rankings_in(None),
        partial(_orders, n_threads=settings.n_threads, keep_rows=keep_rows),
    )
    lead = next((key for key in task.rankings if type(key) is Ranked), None)
    if lead is None or not (keep_rows and settings.n_resamples) or sample.design.groups is not None:
        return sample, sort(sample, sample.models, keys)
    order = sort(sample, sample.models[:1], [lead])[0][lead]
    sample = sample[order.rows]
    (first,) = sort(sample, sample.models[:1], [key for key in keys if key != lead])
    first[lead] = replace(order, rows=np.arange(len(sample), dtype=np.int32))
    return sample, [first, *sort(sample, sample.models[1:], keys)]
