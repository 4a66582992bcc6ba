"""Large data: fold long segments into sums and stand-ins, and check those on a trial."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from fasteval._engine import ranked
from fasteval._engine.evidence import DeLong, least_of_variances, pair_tables, squares_job
from fasteval._engine.exact import Slots, joinable_for, reads_one_ranking, stacked_parts
from fasteval._engine.pooled_curve import fold_job, of_buckets, of_independent_rows, plan_for
from fasteval._engine.ranked import (
    KeptRows,
    RankedRows,
    RankingSampler,
    UnsortedRows,
    few_runs,
    outline,
)
from fasteval._engine.reduced import Overall, Part, Reduced, Scorers, least_errors, replicates_of
from fasteval._engine.resample import Sampler
from fasteval._engine.scorer import Scorer
from fasteval._engine.segment import (
    MOST_FINENESS,
    RankingKey,
    Segment,
    histogram_jobs,
    likely_error,
    split_job,
)
from fasteval._engine.source import InMemory, Job, Key, Source
from fasteval._engine.stand_in import POINT, kind_of
from fasteval._engine.summary import Summarizer
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats
from fasteval._inputs.limits import usable_memory
from fasteval._kernels.threads import in_threads
from fasteval._rows.histogram import Histogram, Splitting
from fasteval._rows.order import Order, Sorted
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import IN_ORDER

MOST_ERROR = 0.05  # of a standard error
TRIAL = 128

_AIM = 0.75 * MOST_ERROR  # This leaves a margin, since a trial's standard errors are rough.
_MOST_PASSES = 10
_BINS_PER_PASS, _MOST_BINS = 6_000_000, 8_000_000  # These keep the calling process under 2 GB.
_AMPLE_MEMORY = 4 * 10**9  # With less, there are fewer bins in proportion.
_LEAST_GROWTH = 0.5  # Once the bins run short, a smaller gain is not worth a pass.
_MOST_ROWS_FOR_ONE_THREAD = 1 << 22


def binned(source: Source, task: Task, settings: Settings, caveats: Caveats) -> Reduced | None:
    """Reduce through buckets. None if the rows are in memory and bins prove too coarse."""
    names, held = list(source.rows), source.held
    is_short = np.array(list(source.rows.values())) <= ranked.MOST_EXACT
    # A row with a frequency is dealt to several buckets, which a stack cannot do.
    is_short &= held is not None and (held.sample.design.frequency is None or held.is_grouped)
    places = {names[place]: place for place in np.flatnonzero(~is_short).tolist()}
    summarizer = Summarizer.of(source, list(places), task, settings)
    segments, folded = _first_fold(source, places, summarizer)
    kept = _sort(held, segments, settings) if held else []
    approximation = Approximation(source, summarizer, folded, segments, settings)
    whole, plans = segments[0], []
    shown = [(model, task.shown) for model in range(len(task.models)) if task.shown]
    if not kept and not whole.summary.sizes.is_independent:
        plans = [plan_for(whole, which, summarizer.bucketing) for which in shown]
        approximation.extra_job = fold_job(plans) if plans else None
    if not approximation.settle():
        if held:
            return None
        caveats.add(
            "The models rank the rows too much alike for bins to tell them apart, so the intervals "
            "of their differences may be too wide. Pass arrays to resample the rows exactly."
        )
    parts, pairs = approximation.parts()
    if held and is_short.any():
        slots = approximation.slots if settings.n_resamples else None
        parts += stacked_parts(held.segments, np.flatnonzero(is_short) - 1, task, settings, slots)
    if plans:
        kept = list(map(partial(of_buckets, whole), plans, approximation.extra()))
    rankings = [whole.rankings[which] for which in shown if len(shown) > 1]
    overall = Overall(
        kept or [of_independent_rows(whole, key, model) for model, key in shown],
        list(in_threads(outline, rankings, settings.n_threads if rankings else 1)),
        folded.get("matrices"),
        pair_tables(task, folded.get("gains"), pairs),
    )
    sampler = approximation.sampler if settings.n_resamples else None
    return Reduced.of(task, names, parts, sampler, overall, is_bucketed=approximation.is_bucketed)


def _first_fold(
    source: Source, places: Mapping[Any, int], summarizer: Summarizer
) -> tuple[list[Segment], Mapping[Hashable, Any]]:
    """The segments at these places, and the summaries of all the rows."""
    task, jobs = summarizer.task, dict[Key, Job]()
    for name in places:
        own = summarizer.jobs(name, source.rows[name])
        own |= {} if source.held else histogram_jobs(task, name)
        jobs |= {(name, tag): job for tag, job in own.items()}
    folded: dict[Any, dict[Hashable, Any]] = {name: {} for name in places}
    for (name, tag), summary in source.fold(jobs).items():
        folded[name][tag] = summary
    segments = []
    for name, own in folded.items():
        histograms: Any = {
            tag: own.pop(tag) for tag in list(own) if isinstance(own[tag], Histogram)
        }
        summary = summarizer.summary(own)
        segments.append(
            Segment(name, places[name], source.rows[name], task, summary, histograms=histograms)
        )
    return segments, folded[None]


def _sort(source: InMemory, segments: Sequence[Segment], settings: Settings) -> Sequence[KeptRows]:
    """Give each segment its rankings. Returns what the result keeps of each model's rows."""
    task, whole = segments[0].task, source.sample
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


@dataclass
class Approximation:
    """Refines the stand-ins of the long segments.

    The first segment is all the rows, and `first_fold` holds the results of its first pass.
    """

    source: Source
    summarizer: Summarizer
    first_fold: Mapping[Hashable, Any]
    segments: Sequence[Segment]
    settings: Settings
    extra_job: Job | None = None  # a job on all the rows, which joins the next pass

    def __post_init__(self) -> None:
        whole, task = self.segments[0], self.summarizer.task
        self._buckets = self.summarizer.sampler(self.first_fold, whole.summary.sizes)
        is_alone = len(self.source.rows) == 1 and whole.summary.sizes.is_independent
        # Where one ranking is all that tells rows apart, its bins can be the units themselves.
        self._is_on_bins = is_alone and reads_one_ranking(task, self.settings)
        self._scorers: list[list[Scorers]] = []
        self._is_binned, self._extra = bool(task.rankings), cast(Any, None)
        self.sampler = self._buckets.sampler
        self.is_bucketed = not self._is_on_bins and self.summarizer.bucketing.groups is None
        self._find_values(self.segments)

    @property
    def slots(self) -> Slots:
        """How the rows of short segments are resampled: each with its bucket."""

        def of(sample: Sample, _: Array | None) -> tuple[Array, Array]:
            ((buckets, weights),) = self.summarizer.bucketing.layers(sample)
            return self._buckets.slots.take(buckets), weights

        return Slots(len(self._buckets.slots), of)

    def settle(self) -> bool:
        """Refine until stand-ins and error bounds are fine enough. False if stand-ins are not."""
        is_drawn = self.settings.n_resamples > 0
        stale = [own for own in self.segments if is_drawn and own.readers]
        for segment in (own for own in self.segments if own.histograms):
            self._guess_errors(segment)
        for _ in range(_MOST_PASSES):
            splittings = self._splittings()
            if self._scorers and not stale and not splittings:
                break
            waiting = {name for name, _ in splittings}
            stale = self._fold(splittings, stale, waiting)
            if not is_drawn:
                if not splittings:
                    break
                for segment in self.segments:
                    self._guess_errors(segment)
            elif not stale:
                stale = self._try_out()
                if any(own.fineness > MOST_FINENESS for own in stale):
                    return False
        if waiting_for_first := [own for own in stale if not own.stand_ins]:
            self._fold({}, waiting_for_first, set())
        return not stale

    def parts(self) -> tuple[list[Part], Array | None]:
        """Each segment's part, and DeLong's variance of each pair of models on all the rows."""
        settings, is_drawn = self.settings, self.settings.n_resamples > 0
        variances = (
            self._variances() if settings.is_analytic and self.summarizer.task.rankings else []
        )
        scorers = self._built_scorers() if is_drawn else [[] for _ in self.segments]
        parts = [
            segment.part(settings, own, is_binned=is_drawn and self._is_binned)
            for segment, own in zip(self.segments, scorers, strict=True)
        ]
        for index, own in enumerate(variances):
            evidence = replace(parts[index].evidence, variances=own.variances)
            parts[index] = replace(parts[index], evidence=evidence)
        return parts, variances[0].pairs[..., 0] if variances else None

    def extra(self) -> Any:
        """The result of `extra_job`, which takes a pass of its own if it could join none."""
        if self.extra_job:
            return self.source.fold({(None, "extra"): self.extra_job})[None, "extra"]
        return self._extra

    def _fold(
        self, splittings: Mapping[Key, Splitting], stale: list[Segment], waiting: set[Any]
    ) -> list[Segment]:
        """Split bins and fill the `stale` segments' stand-ins, in one pass if any is needed.

        `waiting` names the segments whose bins are being split. Returns those that must wait for
        finer bins before they get their stand-ins.
        """
        held = [own for own in stale if own.name in waiting and own.is_coarse]
        ready = [own for own in stale if not (own.name in waiting and own.is_coarse)]
        jobs: dict[Key, Job] = {
            (name, ("split", which)): split_job(which, own)  # type: ignore[arg-type]
            for (name, which), own in splittings.items()
        }
        if not self._is_on_bins:
            self._plan(ready)
            bucketing = self.summarizer.bucketing
            jobs |= {
                (s.name, which): s.fold_job(which, bucketing)
                for s in ready
                for which in s.ranking_keys
            }
        if jobs and self.extra_job:
            jobs[None, "extra"], self.extra_job = self.extra_job, None
        folded = self.source.fold(jobs) if jobs else {}
        self._extra = folded.get((None, "extra"), self._extra)
        for segment in self.segments:
            segment.is_coarse = False
            for which in segment.ranking_keys:
                if (segment.name, which) in folded:
                    segment.folded[which] = folded[segment.name, which]
                if splitting := splittings.get((segment.name, which)):
                    pieces = folded.pop((segment.name, ("split", which)))
                    segment.histograms[which] = segment.histograms[which].refined(splitting, pieces)
                    del segment.rankings[which]
        self._find_values([own for own in self.segments if own.name in waiting])
        if waiting:
            self._scorers = []
        if self._is_on_bins:
            self._plan(self.segments if self.settings.n_resamples else [])
            return []
        if ready:
            self._scorers = []
        return held

    def _plan(self, segments: Iterable[Segment]) -> None:
        tasks = [(segment, which) for segment in segments for which in segment.ranking_keys]
        planned = in_threads(lambda task: task[0].plan(task[1]), tasks, self.settings.n_threads)
        for (segment, which), stand_in in zip(tasks, planned, strict=True):
            segment.stand_ins[which], self._scorers = stand_in, []

    def _find_values(self, segments: Sequence[Segment]) -> None:
        list(in_threads(Segment.find_values, segments, min(self.settings.n_threads, len(segments))))

    def _guess_errors(self, segment: Segment) -> None:
        """Set the error bounds to aim for from guessed standard errors, before any trial."""
        task, errors = segment.task, np.full(segment.values.shape, np.inf)
        is_first = not segment.stand_ins and self.settings.n_resamples > 0
        # A comparison waits for the trial, since only that gives its differences' standard errors.
        for row, spec in () if is_first and len(task.models) > 1 else task.metrics.ranked:
            keys = spec.rankings(task.classes)
            for model, value in enumerate(segment.values[row]):
                ranking_keys = ((model, key) for key in keys)
                each = (
                    likely_error(segment.histograms[w], spec, value, segment.resolution(w))
                    for w in ranking_keys
                )
                errors[row, model] = min(each) / np.sqrt(len(keys))
        _want(segment, errors)
        segment.is_coarse = is_first and any(kind_of(spec) == POINT for spec in task.specs)

    def _variances(self) -> list[DeLong]:
        """DeLong's variances from partitions, splitting bins until error bounds are small."""
        (key,) = self.summarizer.task.rankings
        while True:
            rows = {s.name: [s.rankings[which] for which in s.ranking_keys] for s in self.segments}
            jobs: dict[Key, Job] = {
                (name, "squares"): squares_job(key, own)
                for name, own in rows.items()
                if len(own) > 1
            }
            squares = self.source.fold(jobs) if jobs else {}
            found = [
                DeLong.of([one.ranking for one in own], squares.get((name, "squares")))
                for name, own in rows.items()
            ]
            for segment, own in zip(self.segments, found, strict=True):
                _want(segment, least_of_variances(own.variances).T)
            if not (splittings := self._splittings()):
                return found
            self._fold(splittings, [], {name for name, _ in splittings})

    def _splittings(self) -> dict[Key, Splitting]:
        histograms = {(s.name, w): own for s in self.segments for w, own in s.histograms.items()}
        wanted = {
            (s.name, which): s.pieces(which)
            for s in self.segments
            if s.histograms and (s.wanted or s.is_coarse)
            for which in s.ranking_keys
        }
        sizes = {key: len(histograms[key]) + own.sum() for key, own in wanted.items() if own.any()}
        # Where the bins will not suffice, each ranking gets the same share of what it wants.
        free = _affordable(_MOST_BINS) - sum(
            len(own) for key, own in histograms.items() if key not in sizes
        )
        share = min(free / max(sum(sizes.values()), 1), 1)
        splittings: dict[Key, Splitting] = {}
        left = _affordable(_BINS_PER_PASS)
        for key, size in sizes.items():
            histogram = histograms[key]
            most = share * size - len(histogram)
            if share < 1 and most < _LEAST_GROWTH * len(histogram):
                continue
            own = histogram.splitting(wanted[key], min(most, _affordable(_BINS_PER_PASS)))
            # A splitting that does not fit waits for the next pass, which it would need anyway.
            if own and (not splittings or own.n_pieces <= left):
                splittings[key], left = own, left - own.n_pieces
        return splittings

    def _try_out(self) -> list[Segment]:
        """Draw a few resamples, and return the segments whose stand-ins prove too coarse."""
        task, scorers = self.summarizer.task, self._built_scorers()
        if not task.rankings:
            return []
        trial = replace(self.settings, n_resamples=TRIAL, method="percentile")
        in_order = [
            one._replace(segments=np.array([index]))
            for index, own in enumerate(scorers)
            for one in own
        ]
        shape = (len(task.specs), len(task.models), len(self.segments))
        drawn, stale = replicates_of(self.sampler, in_order, shape, trial).drawn, []
        for index, segment in enumerate(self.segments):
            if self._is_binned and segment.sharpen(drawn[:, :, index]):
                stale.append(segment)
                segment.is_coarse = bool(segment.histograms)
            if segment.histograms:
                _want(segment, least_errors(segment.values, drawn[:, :, index])[1])
        return stale

    def _built_scorers(self) -> list[list[Scorers]]:
        if not self._scorers and self._is_on_bins:
            self._scorers = [[self._on_bins(self.segments[0])]]
        elif not self._scorers:
            slots, n_threads = self._buckets.slots, self.settings.n_threads
            built = in_threads(
                lambda own: list(own.stand_in_scorers(slots)), self.segments, n_threads
            )
            self._scorers = list(built)
        return self._scorers

    def _on_bins(self, segment: Segment) -> Scorers:
        """Resample the only ranking's bins, or its runs if those are few."""
        task, (which,) = segment.task, segment.ranking_keys
        is_exact = not (segment.histograms and segment.histograms[which].is_mixed.any())
        ranking = segment.rankings[which].ranking
        cells = few_runs(ranking, joinable_for(task.specs), self.settings) if is_exact else None
        self._is_binned = cells is None
        cells = cells or segment.stand_ins[which].fine.pooled()
        sampled = RankingSampler.of_cells(cells, stratify=self.settings.stratify)
        self.sampler = Sampler(sampled.units)
        drawn, observed = (
            [Scorer(task.metrics, rankings={which[1]: own})]
            for own in (sampled.ranking, cells.observed)
        )
        return segment.recentred(drawn, observed)


def _want(segment: Segment, errors: Array) -> None:
    """Ask for narrower error bounds where they are wide beside these standard errors."""
    is_wide = segment.error_bounds > _AIM * errors
    bounds = np.where(is_wide, 0.85 * _AIM * errors, np.inf)
    segment.wanted = {
        s: bounds[row] for row, s in segment.task.metrics.ranked if is_wide[row].any()
    }


def _affordable(n_bins: int) -> int:
    return min(n_bins, n_bins * usable_memory() // _AMPLE_MEMORY)
