"""Check stand-ins and error bounds on a trial, and make those that fail finer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.bounds import (
    AIM,
    MOST_ERROR,
    likely_error,
    most_bins,
    pieces_for_resampling,
    pieces_for_values,
    split_job,
)
from fasteval._engine.buckets import Bucketing, BucketSampler
from fasteval._engine.evidence import DeLong, least_of_variances, squares_job
from fasteval._engine.exact import joinable_for
from fasteval._engine.ranked import RankingSampler, few_runs
from fasteval._engine.reduced import Scorers, least_errors, replicates_of
from fasteval._engine.resample import Sampler
from fasteval._engine.scorer import Scorer
from fasteval._engine.segment import MOST_FINENESS, RankingKey, Segment, stand_in_job
from fasteval._engine.source import Job, Key, Source
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._kernels.threads import in_threads
from fasteval._rows.histogram import Histogram, Splitting

TRIAL = 128

_ENOUGH = 0.8 * MOST_ERROR  # A trial's standard errors are rough.
_LEAST_GROWTH = 0.5  # Once the bins run short, a smaller gain is not worth a pass.

Splittings = Mapping[tuple[Any, RankingKey], Splitting]  # by segment and ranking


class Draw(NamedTuple):
    """How to resample, and each segment's scorers. `is_binned` is as a `Part` has it."""

    sampler: Sampler
    scorers: Sequence[Sequence[Scorers]]
    is_binned: bool


@dataclass(frozen=True)
class Approximation:
    """The long segments as far as they are refined. The first is all the rows.

    Attributes:
        is_on_bins: Whether one ranking is all that tells rows apart, so its bins can be the units.
        gaps: By segment, as a `Pilot` has them.
        squares: By segment, the `paired_squares` that DeLong's variances of differences need.
    """

    task: Task
    settings: Settings
    bucketing: Bucketing
    buckets: BucketSampler
    is_on_bins: bool
    segments: Sequence[Segment]
    gaps: Mapping[Any, Array]
    squares: Mapping[Any, Array] | None = None

    @cached_property
    def draw(self) -> Draw:
        if self.is_on_bins:
            return self._draw_of_bins(self.segments[0])
        built = in_threads(
            lambda own: list(own.stand_in_scorers(self.buckets.slots)),
            self.segments,
            min(self.settings.n_threads, len(self.segments)),
        )
        return Draw(self.buckets.sampler, list(built), bool(self.task.rankings))

    def _draw_of_bins(self, segment: Segment) -> Draw:
        """Resample the only ranking's bins, or its runs if those are few."""
        task, settings, (which,) = self.task, self.settings, segment.ranking_keys
        runs = None
        if not any(own.is_mixed.any() for own in segment.histograms.values()):
            runs = few_runs(segment.sorted(which).ranking, joinable_for(task.specs), settings)
        cells = runs or segment.stand_ins[which].fine.pooled()
        sampled = RankingSampler.of_cells(cells, stratify=settings.stratify)
        drawn, observed = (
            [Scorer(task.metrics, rankings={which[1]: own})]
            for own in (sampled.ranking, cells.observed)
        )
        return Draw(Sampler(sampled.units), [[segment.recentred(drawn, observed)]], runs is None)

    @cached_property
    def variances(self) -> list[DeLong]:
        """DeLong's, by segment, if the intervals are by formula."""
        return [
            DeLong.of(
                [own.sorted(which).ranking for which in own.ranking_keys],
                (self.squares or {}).get(own.name),
            )
            for own in self.segments
            if self.settings.is_analytic and self.task.rankings
        ]

    @property
    def unplanned(self) -> list[Segment]:
        """The segments that lack their stand-ins."""
        is_needed = self.settings.n_resamples and self.task.rankings
        return [own for own in self.segments if is_needed and not own.stand_ins]

    @property
    def lacks_squares(self) -> bool:
        return self.settings.is_analytic and len(self.task.models) > 1 and self.squares is None


def settled(source: Source, state: Approximation) -> tuple[Approximation, bool]:
    """Refine as far as the source's passes allow, and say whether the stand-ins then suffice."""
    n_passes = source.n_spare_passes
    while state.task.rankings:
        if state.unplanned:
            state, n_passes = _refined(source, state, {}), n_passes - (not state.is_on_bins)
        segments, errors = _tried(state)
        is_hopeless = any(own.fineness > MOST_FINENESS for own in segments)
        following = state if is_hopeless else replace(state, segments=segments)
        splittings = _splittings(following, errors) if n_passes > 0 else {}
        is_stale = is_hopeless or bool(following.unplanned)
        can_replan = following.unplanned and (n_passes > 0 or state.is_on_bins)
        if not (splittings or can_replan or state.lacks_squares):
            return state, not is_stale
        is_free = state.is_on_bins and not splittings
        state, n_passes = _refined(source, following, splittings), n_passes - (not is_free)
    return state, True


def _tried(state: Approximation) -> tuple[Sequence[Segment], list[Array]]:
    """The segments, less any stand-ins that fail, and the standard errors to bound values by."""
    settings, task, segments = state.settings, state.task, state.segments
    if settings.is_analytic and not state.lacks_squares:
        return segments, [least_of_variances(own.variances).T for own in state.variances]
    if not settings.n_resamples:
        return segments, [_likely_errors(own, state.gaps.get(own.name)) for own in segments]
    sampler, scorers, is_binned = state.draw
    in_order = [
        one._replace(segments=np.array([index])) for index, own in enumerate(scorers) for one in own
    ]
    trial = replace(settings, n_resamples=TRIAL, method="percentile")
    shape = (len(task.specs), len(task.models), len(segments))
    drawn = replicates_of(sampler, in_order, shape, trial).drawn
    pairs = list(zip(segments, np.moveaxis(drawn, 2, 0), strict=True))
    errors = [least_errors(segment.values, own)[1] for segment, own in pairs]
    return [(is_binned and segment.sharpened(own)) or segment for segment, own in pairs], errors


def _likely_errors(segment: Segment, gaps: Array | None) -> Array:
    """Guessed standard errors, where there is no trial."""
    task, errors = segment.task, np.full(segment.values.shape, np.inf)
    if gaps is None:
        return errors
    for row, spec in task.metrics.ranked:
        keys = spec.rankings(task.classes)
        for model, value in enumerate(segment.values[row]):
            each = (
                likely_error(segment.histograms[which], spec, value, segment.resolution(which))
                for which in ((model, key) for key in keys)
            )
            errors[row, model] = min(each) / np.sqrt(len(keys))
    return errors * np.minimum(gaps / 2, 1)


def _splittings(state: Approximation, errors: Sequence[Array]) -> Splittings:
    """How to split the bins whose error bounds are wide, or that are too coarse to resample."""
    histograms: dict[tuple[Any, RankingKey], Histogram] = {}
    wanted = {}
    for segment, own in zip(state.segments, errors, strict=True):
        histograms |= {(segment.name, which): one for which, one in segment.histograms.items()}
        is_coarse = state.is_on_bins and bool(state.unplanned)
        for which in segment.ranking_keys if segment.histograms else ():
            if (pieces := _pieces(segment, which, own, is_coarse=is_coarse)) is not None:
                wanted[segment.name, which] = pieces
    sizes = {key: len(histograms[key]) + own.sum() for key, own in wanted.items()}
    # Where the bins will not suffice, each ranking gets the same share of what it wants.
    free = most_bins() - sum(len(own) for key, own in histograms.items() if key not in sizes)
    share, splittings = min(free / max(sum(sizes.values()), 1), 1), {}
    for key, size in sizes.items():
        most = share * size - len(histograms[key])
        is_worthwhile = share == 1 or most >= _LEAST_GROWTH * len(histograms[key])
        if is_worthwhile and (splitting := histograms[key].splitting(wanted[key], most)):
            splittings[key] = splitting
    return splittings


def _pieces(segment: Segment, which: RankingKey, errors: Array, *, is_coarse: bool) -> Array | None:
    """Into how many pieces to cut each bin of a histogram. None if it is fine as it is."""
    (model, key), histogram = which, segment.histograms[which]
    wanted = {
        spec: AIM * errors[row, model]
        for spec, row in segment.readers[key].items()
        if segment.error_bounds[row, model] > _ENOUGH * errors[row, model]
    }
    if not (wanted or is_coarse):
        return None
    pieces = pieces_for_values(histogram, wanted)
    if is_coarse:
        finer = pieces_for_resampling(histogram, segment.readers[key], segment.resolution(which))
        pieces = np.maximum(pieces, finer)
    pieces = histogram.useful(pieces, segment.n_rows)
    return pieces if pieces.any() else None


def _refined(source: Source, state: Approximation, splittings: Splittings) -> Approximation:
    """The state after one pass, which splits bins and fills the stand-ins that are lacking."""
    jobs: dict[Key, Job] = {
        (name, ("bins", which)): split_job(own, *which) for (name, which), own in splittings.items()
    }
    plans = {} if state.is_on_bins else _plans(state)
    jobs |= {key: stand_in_job(plan, key[1], state.bucketing) for key, plan in plans.items()}
    for own in state.segments if state.lacks_squares else ():
        rankings = [own.sorted(which) for which in own.ranking_keys]
        jobs[own.name, "squares"] = squares_job(state.task.rankings[0], rankings)
    folded = source.fold(jobs) if jobs else {}

    def following(segment: Segment) -> Segment:
        name, keys = segment.name, segment.ranking_keys
        if split := [which for which in keys if (name, which) in splittings]:
            finer = {
                w: segment.histograms[w].refined(
                    splittings[name, w], folded.pop((name, ("bins", w))).pieces
                )
                for w in split
            }
            segment = segment.with_rankings(finer)
        if state.is_on_bins and state.settings.n_resamples:
            return replace(segment, stand_ins={which: segment.plan(which) for which in keys})
        if (name, keys[0]) not in plans:
            return segment
        stand_ins, sums = ({w: own[name, w] for w in keys} for own in (plans, folded))
        return replace(segment, stand_ins=stand_ins, folded=sums)

    squares = {name: own for (name, tag), own in folded.items() if tag == "squares"}
    segments = in_threads(following, state.segments, state.settings.n_threads if splittings else 1)
    return replace(state, segments=list(segments), squares=squares or state.squares)


def _plans(state: Approximation) -> dict[Any, Any]:
    """By segment and ranking, the stand-ins that are lacking."""
    keys = [(own, which) for own in state.unplanned for which in own.ranking_keys]
    plans = in_threads(
        lambda key: key[0].plan(key[1]), keys, min(state.settings.n_threads, len(keys))
    )
    return {(own.name, which): plan for (own, which), plan in zip(keys, plans, strict=True)}
