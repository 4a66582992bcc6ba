"""From the summary of one pass to measurements, as the pipeline gives them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fasteval._bootstrap import delong, pooled_curve
from fasteval._bootstrap.buckets import Drawing, Layer
from fasteval._bootstrap.digest import DigestScorer
from fasteval._bootstrap.draws import BINS, BUCKETS, Advance, Draws, Panel, observed, resampled
from fasteval._bootstrap.exposures import Exposures
from fasteval._bootstrap.label_sums import LabelSums, indexes
from fasteval._bootstrap.matrices import has_matrices, matrices_of
from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.proportions import Proportions
from fasteval._bootstrap.ranked import ROUGH_OUTLINE, outline
from fasteval._bootstrap.running import Recipe, Running, Segments
from fasteval._bootstrap.segment import NoRows, Segment, standard_errors
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.summary import Summed
from fasteval._bootstrap.task import Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import code_type
from fasteval._inputs.errors import Caveats, listing
from fasteval._inputs.segments import sorted_segments
from fasteval._metrics.definition import Exposure, MetricSpec
from fasteval._metrics.scorer import summands_of
from fasteval._rows.counting import count_codes
from fasteval._rows.design import Design
from fasteval._rows.multilabel import counted_classes
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Terms

MOST_ERROR = 0.1  # of a standard error

_TRIAL = 128
_FINER, _MOST_FINE_RANKINGS = 32, 32


class _KeptExposures(Exposures):
    """Exposures from what was recorded as the rows passed, since they cannot be read again."""

    def __init__(self, segments: Segments, task: Task) -> None:
        self._segments, self._task = segments, task

    def has_size_trend(self, segment: Any) -> bool:
        return True  # No group was ever seen whole, so a trend cannot be ruled out.

    def of(self, segment: Any, spec: MetricSpec) -> Exposure:
        kept, classes = self._segments[segment], self._task.classes
        if kept.reservoir and spec.needs == "probabilities":
            rows = kept.reservoir.sample(classes, are_logits=self._task.models[0].are_logits)
            return spec.definition.exposure(spec, rows)
        span = spec.definition.span(len(classes))
        return Exposure(np.array([kept.mistakes.get(spec.name, span)]), np.zeros(1))


def measure_running(
    kept: Segments,
    recipe: Recipe,
    settings: Settings,
    caveats: Caveats,
    advance: Advance,
    score_type: str | None,
) -> list[Measurement]:
    """Measure all the rows, and then each segment. `recipe` must have the final classes."""
    names = [None, *sorted_segments(name for name in kept if name is not None)]
    segments = [_segment(name, kept[name], recipe) for name in names]
    task, exposures = recipe.task, _KeptExposures(kept, recipe.task)
    draws = [segment.values for segment in segments]
    is_inexact = any(_bound(own) for values in draws for own in values)
    if settings.n_resamples:
        checked = draws = _resampled(segments, kept, recipe, settings, advance)
    elif is_inexact:  # The bounds can be judged only beside standard errors.
        trial = replace(settings, n_resamples=_TRIAL, method="percentile")
        checked = _resampled(segments, kept, recipe, trial, lambda share: None)
    if is_inexact:
        _check_bounds(checked, caveats)
    measurements = []
    for segment, own in zip(segments, draws, strict=True):
        summary, variances = segment.summary, None
        if settings.is_analytic and task.rankings:
            variances = delong.of_bins([segment.rankings[0, task.rankings[0]]], None)
        proportions = None if summary.cells is None else Proportions(summary.cells, task.classes)
        sizes = summary.sizes.among(summary.classes)
        found = Measurement(segment.name, sizes, {}, proportions, variances, exposures=exposures)
        if segment.name is not None and task.shown in task.rankings:
            rough = outline(segment.rankings[0, task.shown], ROUGH_OUTLINE)
            found = replace(found, outlines=[rough])
        measurements.append(found.with_draws(own))
    if task.shown and segments[0].summary.sizes.is_independent:
        rows = pooled_curve.of_independent_rows(segments[0], task.shown, 0)
        if score_type in ("float16", "float32") and not task.models[0].are_logits:
            rows = rows.in_type(score_type)
        measurements[0] = replace(measurements[0], kept=[rows])
    if has_matrices(task):
        matrices = matrices_of(_moments(kept[None], task)[1])
        matrices = matrices if recipe.is_weighted else matrices.astype(np.int64)
        measurements[0] = replace(measurements[0], matrices=matrices)
    return measurements


def _segment(name: Any, kept: Running, recipe: Recipe) -> Segment:
    summary = recipe.summarizer.summary(_first_fold(name, kept, recipe))
    segment = Segment(name, kept.n_rows, recipe.task, summary)
    for key, histogram in zip(recipe.rankings_in(name), kept.histograms, strict=True):
        segment.histograms[0, key] = histogram if len(histogram) else NoRows.on(histogram.scale)
    bounds = [segment.error_bounds(spec) for spec in recipe.task.specs]
    segment.rankings = {which: own.sorted() for which, own in segment.histograms.items()}
    values = zip(observed(segment.exact_panel()), bounds, strict=True)
    segment.values = [replace(own, error_bounds=bound) for own, bound in values]
    return segment


def _first_fold(name: Any, kept: Running, recipe: Recipe) -> dict[Hashable, Any]:
    """What `Summarizer.jobs` would have made of the rows, had the classes been known."""
    task, dealer = recipe.task, recipe.summarizer.dealer
    counted, weighed, squared = _moments(kept, task)
    k = len(counted.classes)
    sums = [count_codes(own.truth, k, own.design.weights) for own in (counted, weighed, squared)]
    summed = dict(zip(recipe.summands, kept.summed, strict=True))
    folded: dict[Hashable, Any] = {"moments": np.stack(sums).astype(float), "summed": [summed]}
    if task.may_narrow and name is not None:
        folded["seen"] = counted.classes_seen()
    has_cells = not (recipe.is_grouped or recipe.is_weighted or task.classes.is_multilabel)
    if has_cells and any(s.is_proportion for s in task.specs):
        frequency = counted.design.observed_weights.astype(np.int64)
        folded["cells"] = replace(counted, design=Design(frequency=frequency))
    if kept.by_bucket is None:
        return folded
    dealt, buckets = _as_rows(kept.by_bucket, task)
    layer = Layer(buckets.astype(np.int32), kept.by_bucket.values)
    if recipe.is_grouped:
        unstratified = layer._replace(buckets=layer.buckets % dealer.width)
        folded["classes"] = Summed.of(Terms(dealt.truth, k), dealt, [unstratified], dealer.width)
    for summand in summands_of(recipe.waiting_specs, task.classes):
        in_all, by_bucket = (summand.terms(own, own.models[0]) for own in (weighed, dealt))
        summed[summand] = [
            Summed(
                Summed.of(totals, weighed, [], 0).totals,
                Summed.of(terms, dealt, [layer], dealer.n_buckets).sums,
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


def _resampled(
    segments: Sequence[Segment],
    kept: Segments,
    recipe: Recipe,
    settings: Settings,
    advance: Advance,
) -> list[list[Draws]]:
    """The values and replicates, by segment and metric."""
    drawing = _drawing(kept[None], segments[0], recipe)
    is_fine = len(segments) * len(recipe.task.rankings) <= _MOST_FINE_RANKINGS
    by_segment = [_panels(own, kept[own.name], drawing.slots, is_fine) for own in segments]
    panels = [panel for own in by_segment for panel in own]
    drawn = iter(resampled(drawing.urn, panels, list(map(observed, panels)), settings, advance))
    found = []
    for segment, own in zip(segments, by_segment, strict=True):
        by_name = {draws.spec.name: draws for _ in own for draws in next(drawn)}
        found.append(
            [_recentred(by_name[one.spec.name], one, recipe.task) for one in segment.values]
        )
    return found


def _drawing(kept: Running, whole: Segment, recipe: Recipe) -> Drawing:
    summarizer = recipe.summarizer
    if kept.bucket_sizes or not recipe.is_grouped:
        sizes: Mapping[Any, Array] = kept.bucket_sizes
        return summarizer.drawing(sizes, whole.summary.sizes)
    # Few groups leave most buckets empty, and drawing those would vary the number of groups.
    assert kept.by_bucket is not None
    occupied = np.unique(kept.by_bucket.columns()[2])
    urn, slots = Drawing.plain(replace(summarizer.dealer, width=len(occupied)))
    by_bucket = np.full(summarizer.dealer.n_buckets + 1, slots[-1])
    by_bucket[occupied] = slots[: len(occupied)]
    return Drawing(urn, by_bucket)


def _panels(segment: Segment, kept: Running, slots: Array, is_fine: bool) -> list[Panel]:
    """A panel for the metrics of sums and one for those of rankings, where there are any."""
    task, (scorer,) = segment.task, segment.exact_panel()
    panels: list[Panel] = []
    summed = segment.summary.summed[0]
    for is_ranked in (False, True):
        specs = [spec for spec in task.specs if bool(spec.rankings(task.classes)) == is_ranked]
        if not specs:
            continue
        summands = summands_of(specs, task.classes)
        tallies = {key: [own.tally(slots) for own in summed[key]] for key in summands}
        if not is_ranked:
            panels.append([replace(scorer, specs=specs, tallies=tallies, rankings={})])
            continue
        n_wide = int(~slots.min()) + 1
        firsts = n_wide + np.cumsum([0, *(len(own.keys) for own in kept.digests)])
        segment.factor, rankings = _FINER if is_fine else 1, {}
        for key, digest, first in zip(task.rankings, kept.digests, firsts, strict=False):
            # No trial can widen a window that proves too narrow, so each allows for the worst.
            segment.spreads[0, key] = segment.grain((0, key)).effective
            rankings[key] = digest.ranking(segment.plan((0, key)).fine, int(first))
        factors = [own.factors(slots) for own in kept.digests]
        common = (specs, scorer.classes, scorer.decided, tallies, rankings)
        panels.append([DigestScorer(*common, factors=factors, n_wide=n_wide)])
    return panels


def _recentred(drawn: Draws, exact: Draws, task: Task) -> Draws:
    scheme = (BINS, BUCKETS) if drawn.spec.rankings(task.classes) else (BUCKETS,)
    return drawn.recentred(exact, scheme)


def _bound(draws: Draws) -> float:
    return 0.0 if draws.error_bounds is None else float(draws.error_bounds[0])


def _check_bounds(by_segment: Sequence[Sequence[Draws]], caveats: Caveats) -> None:
    wide = {
        draws.spec.name: None
        for own in by_segment
        for draws in own
        if _bound(draws) > MOST_ERROR * standard_errors(draws)[0][0]
    }
    if wide:
        caveats.add(
            "One pass could not bin the scores finely enough to keep every value within a tenth of "
            f"its standard error, in {listing(wide)}. Each estimate's error_bound says how close "
            "it is, and its interval allows for that. For closer values, pass the rows to "
            "fasteval.evaluate."
        )
