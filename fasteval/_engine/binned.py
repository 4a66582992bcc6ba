"""Large data: fold long segments into sums and stand-ins, and stack the short ones beside them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fasteval._engine import ranked
from fasteval._engine.bounds import split_job
from fasteval._engine.evidence import pair_tables, skills_of
from fasteval._engine.exact import Slots, reads_one_ranking, stacked_parts
from fasteval._engine.grids import GridPlan
from fasteval._engine.pilot import Pilot, first_splittings
from fasteval._engine.pooled_curve import of_buckets, of_independent_rows, plan_for
from fasteval._engine.ranked import KeptRows, RankedRows, UnsortedRows, outline
from fasteval._engine.reduced import Overall, Part, Reduced
from fasteval._engine.refinement import Approximation, Splittings, settled
from fasteval._engine.segment import RankingKey, Segment
from fasteval._engine.source import InMemory, Job, Key, ScaledRows, Source
from fasteval._engine.stand_in import FoldPlan, StandIn
from fasteval._engine.summary import Summarizer
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats
from fasteval._kernels.threads import in_threads
from fasteval._rows.order import Order, Sorted
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import IN_ORDER

_MOST_ROWS_FOR_ONE_THREAD = 1 << 22

Folds = dict[Any, dict[Hashable, Any]]  # by segment and job


def binned(source: Source, task: Task, settings: Settings, caveats: Caveats) -> Reduced | None:
    """Reduce through buckets. None if the rows are in memory and bins prove too coarse."""
    names, is_independent = list(source.rows), not (source.is_grouped or source.is_weighted)
    is_short = np.array(list(source.rows.values()))[1:] <= ranked.MOST_EXACT
    # A row with a frequency is dealt to several buckets, which a stack cannot do.
    short = source.gathering(is_short & (source.is_grouped or not source.has_frequency))
    places = np.delete(np.arange(len(names)), short.chosen + 1).tolist()
    long = [names[place] for place in places]
    is_on_bins = len(names) == 1 and is_independent and reads_one_ranking(task, settings)
    excerpts = {} if task.is_of_labels and not task.shown else source.excerpts(long)
    grids = GridPlan.of(source, long, task, excerpts)
    summarizer = Summarizer.of(source, task, settings, grids.grids)
    plan = _FirstFold.of(excerpts, summarizer, is_on_bins=is_on_bins)
    jobs: dict[Key, Job] = {
        (name, tag): job
        for name in long
        for tag, job in summarizer.jobs(name, source.rows[name]).items()
    }
    found = source.fold(jobs | plan.jobs | grids.jobs | dict(short.jobs))
    fitted = grids.fitted(source, found)
    stacks = short.segments(found) if len(short.chosen) else None
    folded = _by_segment(found)
    segments = [
        Segment(
            name, place, source.rows[name], task, summarizer.summary(folded[name], fitted.get(name))
        )
        for name, place in zip(long, places, strict=True)
    ]
    if held := source.held:
        segments = _sorted(held, segments, settings)
    else:
        n_threads = min(settings.n_threads, len(segments))
        segments = list(in_threads(partial(plan.counted, folded), segments, n_threads))
    buckets = summarizer.sampler(folded[None], segments[0].summary.sizes)
    first = (task, settings, summarizer.bucketing, buckets, is_on_bins, segments, plan.gaps)
    state, is_fine = settled(source, Approximation(*first))
    if not is_fine and held:
        return None
    if not is_fine:
        caveats.add(_too_coarse(task))
    whole, parts = state.segments[0], _parts(state)
    if stacks:
        parts += stacked_parts(stacks, short.chosen, task, settings, _slots(state))
    shown = [(model, task.shown) for model in range(len(task.models)) if task.shown]
    outlines = in_threads(
        lambda which: outline(whole.sorted(which)),
        shown if len(shown) > 1 else [],
        settings.n_threads if len(shown) > 1 else 1,
    )
    pairs = state.variances[0].pairs[..., 0] if state.variances else None
    overall = Overall(
        _kept_rows(held, whole, settings) if held else plan.kept(whole, folded[None]),
        list(outlines),
        folded[None].get("matrices"),
        pair_tables(task, folded[None].get("gains"), pairs),
        skills_of(whole.summary.excerpt),
    )
    sampler = state.draw.sampler if settings.n_resamples else None
    is_bucketed = not is_on_bins and summarizer.bucketing.groups is None
    return Reduced.of(task, names, parts, sampler, overall, is_bucketed=is_bucketed)


def _by_segment(found: dict[Key, Any]) -> Folds:
    """This empties `found`, so that each summary can be freed once it is read."""
    folded: Folds = {}
    for name, tag in list(found):
        folded.setdefault(name, {})[tag] = found.pop((name, tag))
    return folded


def _too_coarse(task: Task) -> str:
    if len(task.models) > 1:
        problem = (
            "The models rank the rows too much alike for bins to tell them apart, so the intervals "
            "of their differences may be too wide."
        )
    else:
        problem = "The bins are too coarse for these scores, so the intervals may be inexact."
    return f"{problem} Pass arrays to resample the rows exactly."


@dataclass(frozen=True)
class _FirstFold:
    """What the first fold makes of the rankings of partitions. Rows in memory are sorted instead.

    Attributes:
        stand_ins: By segment and ranking.
        plans: By the same, those of its stand-in and then of the curve to keep, if it has them.
        factors, gaps: By segment, as a `Pilot` has them.
    """

    splittings: Splittings
    stand_ins: Mapping[Any, Mapping[RankingKey, StandIn]]
    plans: Mapping[tuple[Any, RankingKey], Sequence[FoldPlan]]
    factors: Mapping[Any, int]
    gaps: Mapping[Any, Array]

    @classmethod
    def of(
        cls, excerpts: Mapping[Any, ScaledRows], summarizer: Summarizer, *, is_on_bins: bool
    ) -> "_FirstFold":
        task, settings, bucketing = summarizer.task, summarizer.settings, summarizer.bucketing
        keys = [(model, key) for model in range(len(task.models)) for key in task.rankings]
        keys = keys if settings.n_resamples and not is_on_bins else []
        # A histogram can stand for independent rows in a result, but others need their buckets.
        pools_curves = summarizer.is_grouped or summarizer.is_weighted

        def plan(name: Any) -> tuple[Pilot, dict[RankingKey, StandIn]]:
            pilot = Pilot.of(task, name, excerpts[name], settings)
            return pilot, {which: pilot.plan(which) for which in keys}

        pilots, stand_ins, plans = {}, {}, {}
        planned = in_threads(plan, excerpts, min(settings.n_threads, len(excerpts)))
        for name, (pilot, own) in zip(excerpts, planned, strict=True):
            pilots[name], stand_ins[name] = pilot, own
            for which, guess in pilot.guesses.items():
                plans[name, which] = (
                    [own[which].fold_plan(*which, bucketing)] if which in own else []
                )
                if pools_curves and name is None and which[1] == task.shown:
                    plans[name, which].append(plan_for(guess, which, bucketing))
        factors = {name: own.factor for name, own in pilots.items()}
        gaps = {name: own.gaps for name, own in pilots.items()}
        return cls(first_splittings(pilots, plans), stand_ins, plans, factors, gaps)

    @property
    def jobs(self) -> dict[Key, Job]:
        return {
            (name, which): split_job(own, *which, self.plans[name, which])
            for (name, which), own in self.splittings.items()
        }

    def counted(self, folded: Folds, segment: Segment) -> Segment:
        """The segment with its histograms and its stand-ins."""
        name, task, own = segment.name, segment.task, folded[segment.name]
        histograms = {}
        for which in product(range(len(task.models)), task.rankings_in(name)):
            pieces, own[which] = own[which]  # This frees each table of pieces once it is read.
            histograms[which] = self.splittings[name, which].histogram(pieces)
        segment = replace(segment, factor=self.factors.get(name, 1)).with_rankings(histograms)
        plans = self.stand_ins.get(name, {})
        return segment.with_guesses(plans, {which: own[which][0] for which in plans})

    def kept(self, whole: Segment, folded: Mapping[Hashable, Any]) -> list[RankedRows]:
        """What the result keeps in place of each model's rows."""
        task = whole.task
        shown = [(model, task.shown) for model in range(len(task.models)) if task.shown]
        if whole.summary.sizes.is_independent:
            return [of_independent_rows(whole, key, model) for model, key in shown]
        return [of_buckets(whole, self.plans[None, w][-1], folded[w][-1]) for w in shown]


def _sorted(source: InMemory, segments: Sequence[Segment], settings: Settings) -> list[Segment]:
    """The segments with their rankings."""
    task = segments[0].task
    samples = source.samples({segment.name for segment in segments})

    def sort(job: tuple[Segment, RankingKey], n_threads: int = 1) -> Sorted:
        segment, (model, key) = job
        sample = samples[segment.name]
        return key.observed(sample, sample.models[model], n_threads)

    jobs = [
        (segment, (model, key))
        for segment in segments
        for model in range(len(task.models))
        for key in (task.rankings_in(segment.name) if len(task.models) > 1 else task.rankings)
    ]
    short = [job for job in jobs if job[0].n_rows <= _MOST_ROWS_FOR_ONE_THREAD and len(jobs) > 1]
    rankings: dict[Any, dict[RankingKey, Sorted]] = {segment.name: {} for segment in segments}
    for (own, which), rows in zip(short, in_threads(sort, short, settings.n_threads), strict=True):
        rankings[own.name][which] = rows
    for own, which in jobs:
        if which not in rankings[own.name]:
            rankings[own.name][which] = sort((own, which), settings.n_threads)
    n_threads = min(settings.n_threads, len(segments))
    return list(in_threads(lambda own: own.with_rankings(rankings[own.name]), segments, n_threads))


def _kept_rows(source: InMemory, whole: Segment, settings: Settings) -> Sequence[KeptRows]:
    """What the result keeps of each model's rows, where those are in memory."""
    task, sample = whole.task, source.sample
    if task.shown is None:
        return []
    if (0, task.shown) not in whole.rankings or sample.design.has_columns:
        if copies := source.copies:
            return UnsortedRows.of_copies(copies, task.shown, settings.n_threads)
        return UnsortedRows.of_each_model(sample, task.shown, settings.n_threads)
    shown = (whole.sorted((model, task.shown)) for model in range(len(task.models)))
    orders = (Order(own.scale, own.highs, own.ranking.flags, IN_ORDER) for own in shown)
    return [RankedRows.of(order, sample.design, task.classes) for order in orders]


def _parts(state: Approximation) -> list[Part]:
    settings, parts = state.settings, []
    for index, segment in enumerate(state.segments):
        if settings.n_resamples:
            part = segment.part(settings, state.draw.scorers[index], is_binned=state.draw.is_binned)
        else:
            part = segment.part(settings, [], is_binned=False)
        if state.variances:
            variances = state.variances[index].variances
            part = replace(part, evidence=replace(part.evidence, variances=variances))
        parts.append(part)
    return parts


def _slots(state: Approximation) -> Slots | None:
    """How the rows of short segments are resampled: each with its bucket."""

    def of(sample: Sample, _: Array | None) -> tuple[Array, Array]:
        ((buckets, weights),) = state.bucketing.layers(sample)
        return state.buckets.slots.take(buckets), weights

    return Slots(len(state.buckets.slots), of) if state.settings.n_resamples else None
