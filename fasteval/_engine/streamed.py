"""An accumulator's summary of one pass: its stored form, and how it is reduced."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fasteval._engine.buckets import BucketSampler, Layer, Sums
from fasteval._engine.digest import Digest, DigestScorer, Reservoir
from fasteval._engine.evidence import DeLong, matrices_of, no_effects
from fasteval._engine.label_sums import LabelSums, indexes
from fasteval._engine.pooled_curve import of_independent_rows
from fasteval._engine.reduced import Overall, Reduced, Scorers
from fasteval._engine.running import Recipe, Running, RunningSegments
from fasteval._engine.scorer import Metrics
from fasteval._engine.segment import Segment
from fasteval._engine.summary import Summed
from fasteval._engine.task import Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import code_type, sorted_segments
from fasteval._inputs.errors import InputError
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.histogram import Histogram
from fasteval._rows.sample import Design, Predictions, Sample
from fasteval._rows.scores import Scale
from fasteval._rows.summands import Terms, counted_classes
from fasteval._stored.state import AS_IS, Form, Plain, dict_of, fields_of, record, tuple_of

# More rows will be added to these sums. So this must rise with any change to the deal of the
# buckets, or to the order or the cells of a metric's summands.
_LAYOUT = 2

_LABEL_SUMS = fields_of(
    LabelSums, truths=AS_IS, calls=AS_IS, n_places=AS_IS, keys=AS_IS, values=AS_IS
)

_FINER, _MOST_FINE_RANKINGS = 32, 32


def _store_sums(sums: Sums) -> Plain:
    keys, values = (np.concatenate(own) for own in zip(*sums.listed, strict=True))
    return {"n_buckets": sums.n_buckets, "by_cell": sums.dense, "keys": keys, "values": values}


def _restore_sums(n_buckets: int, by_cell: dict[int, Array], keys: Array, values: Array) -> Sums:
    return Sums(n_buckets, by_cell, [(keys, values)], len(keys))


def _store_histogram(histogram: Histogram) -> Plain:
    extremes = histogram.scale.scores(histogram.extremes)
    return {"weights": histogram.weights, "extremes": extremes, "shift": histogram.shift}


def _restore_histogram(weights: Array, extremes: Array, shift: int) -> Histogram:
    scale = Scale.of(extremes)
    return Histogram(scale, weights, scale.keys(extremes), shift, is_stretched=True)


_SUMS = record(_store_sums, _restore_sums)
_SEGMENTS = dict_of(
    fields_of(
        Running,
        n_rows=AS_IS,
        moments=_LABEL_SUMS,
        by_bucket=_LABEL_SUMS,
        summed=tuple_of(tuple_of(fields_of(Summed, totals=AS_IS, sums=_SUMS))),
        histograms=tuple_of(record(_store_histogram, _restore_histogram)),
        digests=tuple_of(
            fields_of(Digest, positive=AS_IS, keys=AS_IS, weights=AS_IS, n_rows=AS_IS, sums=_SUMS)
        ),
        mistakes=AS_IS,
        reservoir=fields_of(Reservoir, keys=AS_IS, labels=AS_IS, scores=AS_IS),
        bucket_sizes=AS_IS,
    )
)


def _restore_segments(layout: int, segments: Plain) -> Any:
    if layout != _LAYOUT:
        raise InputError(
            "This accumulator's sums were made by another release of fasteval, which laid them out "
            "differently. Open it with that release, and store its result()."
        )
    return _SEGMENTS.restore(segments)


SEGMENTS: Form = record(
    lambda segments: {"layout": _LAYOUT, "segments": _SEGMENTS.store(segments)}, _restore_segments
)


def streamed(kept: RunningSegments, recipe: Recipe, score_type: str | None) -> Reduced:
    """`recipe` must have the final classes."""
    task, settings = recipe.task, recipe.settings
    names = [None, *sorted_segments(name for name in kept if name is not None)]
    segments = [_segment(name, place, kept[name], recipe) for place, name in enumerate(names)]
    # Error bounds can be judged only beside standard errors, so those are drawn for them too.
    is_drawn = settings.n_resamples or any(own.error_bounds.any() for own in segments)
    buckets = _bucket_sampler(kept[None], segments[0], recipe) if is_drawn else None
    is_fine, parts = len(segments) * len(task.rankings) <= _MOST_FINE_RANKINGS, []
    for segment in segments:
        own = kept[segment.name]
        scorers = list(_scorers(segment, own, buckets.slots, is_fine)) if buckets else []
        part = segment.part(settings, scorers, is_binned=True)
        evidence = replace(part.evidence, effects=_effects(own, task))
        if settings.is_analytic and task.rankings:
            delong = DeLong.of([segment.sorted((0, task.rankings[0])).ranking])
            evidence = replace(evidence, variances=delong.variances)
        parts.append(replace(part, evidence=evidence))
    overall = Overall()
    if task.shown and segments[0].summary.sizes.is_independent:
        rows = of_independent_rows(segments[0], task.shown, 0)
        if score_type in ("float16", "float32") and not task.models[0].are_logits:
            rows = rows.in_type(score_type)
        overall = overall._replace(kept=[rows])
    if task.has_matrices:
        matrices = matrices_of(_moments(kept[None], task)[1])
        overall = overall._replace(
            matrices=matrices if recipe.is_weighted else matrices.astype(np.int64)
        )
    sampler = buckets.sampler if buckets else None
    return Reduced.of(task, names, parts, sampler, overall, is_bucketed=True)


def _effects(kept: Running, task: Task) -> Array:
    """`Evidence.effects`, from what was recorded as the rows passed."""
    effects, classes = no_effects(task, 1), task.classes
    for row, spec in task.metrics.of_scores:
        if kept.reservoir and spec.needs == "probabilities":
            rows = kept.reservoir.sample(classes, are_logits=task.models[0].are_logits)
            effects[:, row] = spec.definition.row_effect(spec, rows)
        else:
            effects[0, row] = kept.mistakes.get(spec.name, spec.definition.span(len(classes)))
    return effects


def _segment(name: Any, place: int, kept: Running, recipe: Recipe) -> Segment:
    summary = recipe.summarizer.summary(_first_fold(name, kept, recipe))
    histograms = {
        (0, key): own if len(own) else Histogram.of_no_rows(own.scale)
        for key, own in zip(recipe.rankings_in(name), kept.histograms, strict=True)
    }
    return Segment(name, place, kept.n_rows, recipe.task, summary).with_rankings(histograms)


def _first_fold(name: Any, kept: Running, recipe: Recipe) -> dict[Hashable, Any]:
    """What `Summarizer.jobs` would have made of the rows, had the classes been known."""
    task, bucketing = recipe.task, recipe.summarizer.bucketing
    counted, weighed, squared = _moments(kept, task)
    k = len(counted.classes)
    sums = [own.count(own.truth, k, own.design.weights) for own in (counted, weighed, squared)]
    summed = dict(zip(recipe.summands, kept.summed, strict=True))
    folded: dict[Hashable, Any] = {"moments": np.stack(sums).astype(float), "summed": [summed]}
    if task.may_narrow and name is not None:
        folded["seen"] = counted.classes_seen()
    if kept.by_bucket is None:
        return folded
    dealt, buckets = _as_rows(kept.by_bucket, task)
    layer = Layer(buckets.astype(np.int32), kept.by_bucket.values)
    if recipe.is_grouped:
        unstratified = layer._replace(buckets=layer.buckets % bucketing.width)
        folded["classes"] = Summed.of(Terms(dealt.truth, k), dealt, [unstratified], bucketing.width)
    for summand in Metrics.of(recipe.waiting_specs, task.classes).summands:
        in_all, by_bucket = (summand.terms(own, own.models[0]) for own in (weighed, dealt))
        summed[summand] = [
            Summed(
                Summed.of(totals, weighed, [], 0).totals,
                Summed.of(terms, dealt, [layer], bucketing.n_buckets).sums,
            )
            for totals, terms in zip(in_all, by_bucket, strict=True)
        ]
    return folded


def _moments(kept: Running, task: Task) -> list[Sample]:
    """Three samples, weighted by the counts, the summed weights and the summed squared weights."""
    rows, moment = _as_rows(kept.moments, task)
    return [rows[np.flatnonzero(moment == own)] for own in range(3)]


def _as_rows(sums: LabelSums, task: Task) -> tuple[Sample, Array]:
    """A sample with a row for each sum, weighted by that sum, and the place of each."""
    (model,), (truth, call, places) = task.models, sums.columns()
    classes = counted_classes(task.classes)
    decisions, results = zip(*sums.calls, strict=True)
    codes, said = code_type(len(classes)), Predictions()
    if model.names_a_class and decisions[0] is not None:
        said = Predictions(indexes(decisions, classes.labels)[call].astype(codes))
    elif decisions[0] is not None:
        said = Predictions(scores=np.array(decisions, np.uint8)[call], threshold=1)
    if model.is_binary and results[0] is not None:
        scores, threshold = np.array(results, float)[call], model.threshold
        said = replace(said, scores=scores, threshold=threshold, is_binary=True)
    true = indexes(sums.truths, classes.labels)[truth].astype(codes)
    return Sample(true, classes, [said], Design(sums.values)), places


def _bucket_sampler(kept: Running, whole: Segment, recipe: Recipe) -> BucketSampler:
    summarizer = recipe.summarizer
    if kept.bucket_sizes or not recipe.is_grouped:
        sizes: Mapping[Any, Array] = kept.bucket_sizes
        return summarizer.sampler(sizes, whole.summary.sizes)
    # Few groups leave most buckets empty, and drawing those would vary the number of groups.
    assert kept.by_bucket is not None
    occupied = np.unique(kept.by_bucket.columns()[2])
    sampler, slots = BucketSampler.plain(replace(summarizer.bucketing, width=len(occupied)))
    by_bucket = np.full(summarizer.bucketing.n_buckets + 1, slots[-1])
    by_bucket[occupied] = slots[: len(occupied)]
    return BucketSampler(sampler, by_bucket)


def _scorers(segment: Segment, kept: Running, slots: Array, is_fine: bool) -> Iterator[Scorers]:
    """Those of the metrics of sums, and those of rankings, where there are any."""
    task = segment.task
    if of_sums := task.metrics.only(lambda spec: not ranking_of(spec)):
        yield segment.recentred([segment.scorer(of_sums, 0, slots, {})])
    if not task.rankings:
        return
    n_wide = int(~slots.min()) + 1
    firsts = n_wide + np.cumsum([0, *(len(own.keys) for own in kept.digests)])
    # No trial can widen a window that proves too narrow, so each allows for the worst.
    spreads = {which: segment.resolution(which).effective for which in segment.ranking_keys}
    segment, rankings = replace(segment, spreads=spreads, factor=_FINER if is_fine else 1), {}
    for key, digest, first in zip(task.rankings, kept.digests, firsts, strict=False):
        rankings[key] = digest.ranking(segment.plan((0, key)).fine, int(first))
    factors = [own.factors(slots) for own in kept.digests]
    scorer = DigestScorer(task.metrics.ranked, rankings=rankings, factors=factors, n_wide=n_wide)
    yield segment.recentred([scorer])
