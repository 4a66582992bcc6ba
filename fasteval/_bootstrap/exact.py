"""Exact resampling, N out of N: of rows, of groups, or of the cells that alike rows merge into."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fasteval._bootstrap import delong
from fasteval._bootstrap.draws import Advance, Panel, Urn, observed, resampled
from fasteval._bootstrap.matrices import has_matrices, matrices_of
from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.proportions import Proportions
from fasteval._bootstrap.ranked import ROUGH_OUTLINE, RankedRows, outline, units_of
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.sizes import SampleSizes
from fasteval._bootstrap.task import Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import ranking_of
from fasteval._metrics.scorer import Scorer
from fasteval._rows.cells import ALL_RUNS, NEGATIVE_RUNS
from fasteval._rows.multilabel import cells_of
from fasteval._rows.order import Order, Sorted
from fasteval._rows.picking import at_rows
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import IN_ORDER
from fasteval._rows.summands import Ranked

Orders = Sequence[Mapping[Ranked, Order]]  # by model


def reads_one_ranking(task: Task, settings: Settings) -> bool:
    """Whether all metrics and strata depend on one ranking only, so its runs can be the units."""
    is_single = len(task.models) == 1 and all(
        ranking_of(s) and s.is_of_one_class for s in task.specs
    )
    is_single = is_single and task.rankings == [task.shown]
    return is_single and (len(task.classes) <= 2 or not settings.stratify)


def joinable_for(specs: Sequence[MetricSpec]) -> int:
    """Which runs of one class can merge without changing any of these metrics."""
    joins = all((ranking := ranking_of(spec)) and ranking.joins_positives for spec in specs)
    return ALL_RUNS if joins else NEGATIVE_RUNS


def measure_exactly(
    sample: Sample, task: Task, settings: Settings, advance: Advance
) -> list[Measurement]:
    """The measurement of all the rows, and then one for each segment."""
    is_alone = sample.design.is_independent and sample.by is None
    is_on_runs = is_alone and reads_one_ranking(task, settings)
    keep_rows = sample.design.has_columns or not (is_on_runs or task.is_of_labels)
    sample, orders = _sorted(sample, task, settings, keep_rows=keep_rows)
    curves = _curves(sample, task, orders)
    if task.is_of_labels and sample.design.is_independent:
        sample = sample.cells()
    whole, *segments = (
        [_by_runs(sample, task, curves["kept"][0], settings, advance)]
        if is_on_runs
        else _by_rows(sample, task, orders, settings, advance)
    )
    matrices = matrices_of(sample) if has_matrices(task) else None
    return [replace(whole, matrices=matrices, **curves), *segments]


def _by_runs(
    sample: Sample, task: Task, ranked: RankedRows, settings: Settings, advance: Advance
) -> Measurement:
    (key,), rows = task.rankings, ranked.observed
    scorer = Scorer(task.specs, task.classes, task.classes, {}, {key: rows})
    draws = observed([scorer])
    if settings.n_resamples:
        units, ranking, *_ = ranked.exactly(joinable_for(task.specs), settings)
        panel = [replace(scorer, rankings={key: ranking})]
        (draws,) = resampled(Urn(units), [panel], [draws], settings, advance)
    variance = [delong.variance(rows, rows.totals())] if settings.is_analytic else None
    variances = None if variance is None else delong.Variances(variance, variance)
    return Measurement(None, SampleSizes.of(sample), {}, None, variances).with_draws(draws)


def _by_rows(
    sample: Sample, task: Task, orders: Orders, settings: Settings, advance: Advance
) -> list[Measurement]:
    units, slots = None, IN_ORDER
    if settings.n_resamples:
        n_strata = len(task.classes) if settings.stratify else None
        units, slots = units_of(sample.design, sample.truth, n_strata)
    elif settings.stratify and sample.design.groups is not None:
        sample.design.class_of_each_group(sample.truth)
    measurements, panels, values = [], [], []
    for name, rows in {None: None, **sample.segment_rows()}.items():
        part = sample if rows is None else sample[rows]
        own = orders if rows is None else _orders(part, task.rankings, settings, keep_rows=True)
        may_narrow = task.may_narrow and rows is not None
        occurring = task.classes_among(part.classes_seen()) if may_narrow else task.classes
        design, panel = part.design, partial(_panel, part, task, own, occurring)
        drawn = [] if units is None else panel(at_rows(slots, rows), design.drawn_weights)
        is_same = drawn and design.frequency is None
        values.append(observed(drawn if is_same else panel(IN_ORDER, design.observed_weights)))
        if units is not None:
            panels.append(
                drawn if design.groups is None else [_by_unit(s, len(units)) for s in drawn]
            )
        measurements.append(_described(name, part, occurring, task, own, settings))
    if units is not None:
        values = resampled(Urn(units), panels, values, settings, advance)
    return [own.with_draws(draws) for own, draws in zip(measurements, values, strict=True)]


def _panel(
    sample: Sample, task: Task, orders: Orders, occurring: Classes, slots: Array, weights: Array
) -> Panel:
    read = [{key: own[key] for key in task.rankings} for own in orders]
    return [
        Scorer.of_rows(task.specs, sample, model, own, slots, weights, occurring)
        for model, own in zip(sample.models, read, strict=True)
    ]


def _described(
    name: Any, sample: Sample, occurring: Classes, task: Task, orders: Orders, settings: Settings
) -> Measurement:
    """A segment's measurement, which still lacks its draws."""
    proportions, variances = None, None
    if sample.design.is_independent and any(spec.is_proportion for spec in task.specs):
        proportions = Proportions(cells_of(sample), task.classes)
    if settings.is_analytic and task.rankings:
        variances = delong.variances([own[task.rankings[0]] for own in orders], sample.design)
    sizes, outlines = SampleSizes.of(sample).among(occurring), []
    if name is not None and len(orders) == 1 and task.shown in task.rankings:
        rows = Sorted.of(orders[0][task.shown], sample.design.observed_weights)
        outlines = [outline(rows, ROUGH_OUTLINE)]
    return Measurement(name, sizes, {}, proportions, variances, outlines=outlines)


def _by_unit(scorer: Scorer, n_units: int) -> Scorer:
    tallies = {key: [t.by_unit(n_units) for t in own] for key, own in scorer.tallies.items()}
    return replace(scorer, tallies=tallies)


def _curves(sample: Sample, task: Task, orders: Orders) -> dict[str, Any]:
    if (key := task.shown) is None:
        return {}
    kept = [RankedRows.of(own[key], sample.design, task.classes) for own in orders]
    return {"kept": kept, "outlines": [rows.outline() for rows in kept if len(kept) > 1]}


def _orders(
    sample: Sample, keys: Sequence[Ranked], settings: Settings, *, keep_rows: bool
) -> list[dict[Ranked, Order]]:
    return [
        {
            key: key.entries(sample, model).sorted(
                keep_rows=keep_rows, n_threads=settings.n_threads
            )
            for key in keys
        }
        for model in sample.models
    ]


def _sorted(
    sample: Sample, task: Task, settings: Settings, *, keep_rows: bool
) -> tuple[Sample, Orders]:
    """Sort every ranking. Rows that are resampled one by one move into the order of the first.

    That ranking then reads its counts in sequence, and those of similar models nearly so.
    """
    keys = task.rankings_in(None)
    lead = next((key for key in task.rankings if type(key) is Ranked), None)
    if lead is None or not (keep_rows and settings.n_resamples) or sample.design.groups is not None:
        return sample, _orders(sample, keys, settings, keep_rows=keep_rows)
    first = _orders(replace(sample, models=sample.models[:1]), [lead], settings, keep_rows=True)
    sample = sample[first[0][lead].rows]
    first[0][lead] = replace(first[0][lead], rows=np.arange(len(sample), dtype=np.int32))
    others = [key for key in keys if key != lead]
    first[0] |= _orders(
        replace(sample, models=sample.models[:1]), others, settings, keep_rows=True
    )[0]
    rest = _orders(replace(sample, models=sample.models[1:]), keys, settings, keep_rows=True)
    return sample, first + rest
