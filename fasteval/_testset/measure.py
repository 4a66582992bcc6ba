"""Everything that is computed from the rows of one segment, in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasteval._counts.curve import Curve
from fasteval._counts.metrics import MetricSpec
from fasteval._counts.order import Order, sort_scores
from fasteval._counts.scorer import POOLED, positives_for, ranking_keys
from fasteval._inputs.columns import Columns
from fasteval._present.progress import Progress
from fasteval._resampling.bins import LEAST_ROWS
from fasteval._testset import delong
from fasteval._testset.census import Census
from fasteval._testset.decisions import Decisions
from fasteval._testset.plans import Advance, Draws, Orders, by_rows, by_runs
from fasteval._testset.ranked import RankedRows
from fasteval._testset.request import Task
from fasteval._testset.sample import Sample, segments_of
from fasteval._testset.settings import Settings


@dataclass(frozen=True)
class Measurement:
    """`draws` are by metric name. Only the overall result has `ranked` or `curves`."""

    segment: Any
    census: Census
    draws: Mapping[str, Draws]
    decisions: Decisions | None = None
    variances: delong.Variances | None = None
    ranked: RankedRows | None = None
    curves: Sequence[Curve] = field(default_factory=tuple)


def measure_all(columns: Columns, task: Task, settings: Settings) -> Iterator[Measurement]:
    """The overall measurement, then one for each segment."""
    sample, by = Sample.of(columns, task), columns.coded.get("by")
    if settings.stratify and sample.design.groups is not None:
        sample.design.class_of_each_group(sample.truth)
    with Progress("Resampling", 1 if by is None else 2, settings.progress) as progress:
        yield _measure(None, sample, task.specs, settings, progress.advance)
        for name, rows in () if by is None else segments_of(by):
            part = sample[rows]
            if task.may_narrow:
                part = part.with_classes(task.classes_among(part.classes_seen()))
            advance = scaled(progress.advance, len(part) / len(sample))
            yield _measure(name, part, task.specs, settings, advance)


def scaled(advance: Advance, factor: float) -> Advance:
    return lambda share: advance(share * factor)


def by_kind(specs: Sequence[MetricSpec]) -> dict[str, list[MetricSpec]]:
    kinds: dict[str, list[MetricSpec]] = {}
    for spec in specs:
        kinds.setdefault(spec.needs, []).append(spec)
    return kinds


def can_use_runs(specs: Sequence[MetricSpec], task: Sample | Task, settings: Settings) -> bool:
    """Whether one ranking alone tells apart all the rows that the metrics and strata do."""
    is_single = len(task.models) == 1 and not any(spec.average for spec in specs)
    return is_single and (len(task.classes) <= 2 or not settings.stratify)


def _measure(
    segment: Any, sample: Sample, specs: Sequence[MetricSpec], settings: Settings, advance: Advance
) -> Measurement:
    census, kinds = Census.of(sample), by_kind(specs)
    cells = sample.cells() if "labels" in kinds and census.is_independent else None
    # Each kind of metric has its own shortcut. They share resamples where that is affordable.
    is_long = settings.approximate and len(sample) > LEAST_ROWS
    apart = census.is_independent and (is_long or not settings.n_resamples)
    families = list(kinds.values()) if apart else [list(specs)]
    on_runs = next((f for f in families if _is_on_runs(f, sample, settings)), None)

    keys = ranking_keys(specs, sample.classes)
    lead = next((key for key in keys if key != POOLED), None)
    shown = sample.classes.positive if segment is None else None
    if shown is not None and sample.models[0].scores is not None:
        keys = sorted({*keys, shown})
    needs_rows = sample.design.has_columns or ("scores" in kinds and on_runs is None)
    sample, orders = _sorted(sample, keys, lead, needs_rows, settings)

    def ranked(model: int, key: int) -> RankedRows:
        classes = replace(sample.classes, positive=key).against_the_rest()
        return RankedRows.of(orders[model][key], sample.design, classes)

    draws: list[Draws] = []
    for family in families:
        share = scaled(advance, 1 / len(families))
        own_keys = ranking_keys(family, sample.classes)
        if family is on_runs:
            threshold = sample.models[0].threshold
            rows = ranked(0, own_keys[0])
            draws += by_runs(rows, sample.classes, threshold, family, settings, share)
        else:
            on_cells = cells is not None and list(by_kind(family)) == ["labels"]
            own = [{key: order[key] for key in own_keys} for order in orders]
            source = cells if cells is not None and on_cells else sample
            draws += by_rows(source, family, own, settings, share)

    measurement = Measurement(
        segment, census, {d.spec.name: d for d in draws}, Decisions.of(cells) if cells else None
    )
    if settings.is_analytic and "scores" in kinds:
        (key,) = ranking_keys(specs, sample.classes)
        variances = delong.variances([order[key] for order in orders], sample.design)
        measurement = replace(measurement, variances=variances)
    if shown is None or shown not in keys:
        return measurement
    if len(orders) == 1:
        return replace(measurement, ranked=ranked(0, shown))
    return replace(measurement, curves=[ranked(m, shown).outline() for m in range(len(orders))])


def _is_on_runs(family: Sequence[MetricSpec], sample: Sample, settings: Settings) -> bool:
    kinds = by_kind(family)
    if "scores" not in kinds or "probabilities" in kinds or not sample.design.is_independent:
        return False
    by_threshold = "labels" not in kinds or sample.models[0].labels is None
    return by_threshold and can_use_runs(kinds["scores"], sample, settings)


def _sorted(
    sample: Sample, keys: Sequence[int], lead: int | None, keep_rows: bool, settings: Settings
) -> tuple[Sample, Orders]:
    """Every ranking. Rows that are resampled one by one move into the order of the first.

    That ranking then reads its counts in sequence, and those of similar models nearly so.
    """

    def sort(sample: Sample, model: int, key: int) -> Order:
        scores = sample.models[model].scores_for(key)
        positive = positives_for(key, sample.truth, sample.classes)
        return sort_scores(scores, positive, keep_rows=keep_rows, n_threads=settings.n_threads)

    orders: list[dict[int, Order]] = [{} for _ in sample.models]
    if lead is not None and keep_rows and settings.n_resamples and sample.design.groups is None:
        first = sort(sample, 0, lead)
        sample = sample[first.rows]
        orders[0][lead] = replace(first, rows=np.arange(len(sample), dtype=np.int32))
    for model, own in enumerate(orders):
        own |= {key: sort(sample, model, key) for key in keys if key not in own}
    return sample, orders
