"""Large data: fold the rows into sums and stand-ins, check those on a trial, and resample them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasteval._bootstrap import refinement
from fasteval._bootstrap.draws import (
    BINS,
    BUCKETS,
    Advance,
    Draws,
    Panel,
    Urn,
    observed,
    resampled,
)
from fasteval._bootstrap.exact import joinable_for, reads_one_ranking
from fasteval._bootstrap.grain import POINT, kind_of
from fasteval._bootstrap.ranked import Drawable, few_runs
from fasteval._bootstrap.segment import (
    MOST_FINENESS,
    Segment,
    split_job,
    standard_errors,
)
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.source import Job, Key, Source
from fasteval._bootstrap.summary import Summarizer
from fasteval._inputs.arrays import Array
from fasteval._kernels.threads import in_threads
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scorer import Scorer
from fasteval._rows.pieces import Splitting

MOST_ERROR = 0.01  # of a standard error

_AIM = 0.8 * MOST_ERROR  # This leaves a margin, since a trial's standard errors are rough.
_TRIAL = 128
_MOST_PASSES = 10
_BINS_PER_PASS, _MOST_BINS = 6_000_000, 8_000_000  # These keep the calling process under 2 GB.
_LEAST_GROWTH = 0.5  # Once the bins run short, a smaller gain is not worth a pass.


@dataclass
class Approximation:
    """Refines and resamples the stand-ins of all segments.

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
        self._drawing = self.summarizer.drawing(self.first_fold, whole.summary.sizes)
        is_alone = len(self.segments) == 1 and whole.summary.sizes.is_independent
        # Where one ranking is all that tells rows apart, its bins can be the units themselves.
        self._is_on_bins = is_alone and reads_one_ranking(task, self.settings)
        self._panels: list[tuple[Segment, Panel]] = []
        self._urn = self._drawing.urn
        self._scheme: tuple[str, ...] = (BUCKETS,)
        self._extra: Any = None
        self._find_values(self.segments)

    def settle(self) -> bool:
        """Refine until stand-ins and error bounds are fine enough. False if stand-ins are not."""
        is_drawn = self.settings.n_resamples > 0
        stale = [own for own in self.segments if is_drawn and own.readers]
        for segment in (own for own in self.segments if own.histograms):
            self._guess_errors(segment)
        for _ in range(_MOST_PASSES):
            splittings = self._splittings()
            if self._panels and not stale and not splittings:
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

    def draws(self, advance: Advance) -> list[list[Draws]]:
        """The values and replicates, by segment and metric."""
        if not self.settings.n_resamples:
            return [segment.values for segment in self.segments]
        self._build_panels()
        drawn = self._drawn(self.settings, advance)
        # The trial may have overestimated a standard error, so check the bounds once more.
        for segment, own in zip(self.segments, drawn, strict=True):
            if segment.histograms:
                self.want(segment, _least_errors(segment, own), MOST_ERROR)
        if not (any(own.wanted for own in self.segments) and self.split()):
            return drawn
        self._build_panels()
        return self._drawn(self.settings)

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
            dealer = self.summarizer.dealer
            jobs |= {
                (s.name, which): s.fold_job(which, dealer) for s in ready for which in s.whiches
            }
        if jobs and self.extra_job:
            jobs[None, "extra"], self.extra_job = self.extra_job, None
        folded = self.source.fold(jobs) if jobs else {}
        self._extra = folded.get((None, "extra"), self._extra)
        for segment in self.segments:
            segment.is_coarse = False
            for which in segment.whiches:
                if (segment.name, which) in folded:
                    segment.folded[which] = folded[segment.name, which]
                if splitting := splittings.get((segment.name, which)):
                    pieces = folded.pop((segment.name, ("split", which)))
                    segment.histograms[which] = segment.histograms[which].refined(splitting, pieces)
                    del segment.rankings[which]
        self._find_values([own for own in self.segments if own.name in waiting])
        if self._is_on_bins:
            self._plan(self.segments if self.settings.n_resamples else [])
            return []
        if ready:
            self._panels = []
        return held

    def _plan(self, segments: Iterable[Segment]) -> None:
        tasks = [(segment, which) for segment in segments for which in segment.whiches]
        planned = in_threads(lambda task: task[0].plan(task[1]), tasks, self.settings.n_threads)
        for (segment, which), stand_in in zip(tasks, planned, strict=True):
            segment.stand_ins[which], self._panels = stand_in, []

    def _find_values(self, segments: Sequence[Segment]) -> None:
        def find(segment: Segment) -> list[Draws]:
            for which in segment.histograms.keys() - segment.rankings.keys():
                segment.rankings[which] = segment.histograms[which].sorted()
            values = observed(segment.exact_panel())
            if not segment.histograms:
                return values
            return [replace(own, error_bounds=segment.error_bounds(own.spec)) for own in values]

        found = in_threads(find, segments, self.settings.n_threads)
        for segment, values in zip(segments, found, strict=True):
            segment.values = values

    def _guess_errors(self, segment: Segment) -> None:
        """Set the error bounds to aim for from guessed standard errors, before any trial."""
        errors = {}
        for own in segment.values:
            if keys := own.spec.rankings(segment.task.classes):
                by_model = [
                    [
                        refinement.likely_error(
                            segment.histograms[model, key],
                            own.spec,
                            value,
                            segment.grain((model, key)),
                        )
                        for key in keys
                    ]
                    for model, value in enumerate(own.values)
                ]
                errors[own.spec] = np.min(by_model, axis=1) / np.sqrt(len(keys))
        is_first = not segment.stand_ins and self.settings.n_resamples > 0
        # A comparison waits for the trial, since only that gives its differences' standard errors.
        self.want(segment, {} if is_first and len(segment.task.models) > 1 else errors)
        segment.is_coarse = is_first and any(kind_of(spec) == POINT for spec in errors)

    def want(self, segment: Segment, errors: Mapping[Any, Array], most: float = _AIM) -> None:
        """Ask for narrower error bounds where they exceed `most` times these standard errors."""
        segment.wanted = {}
        for own in (own for own in segment.values if own.spec in errors):
            assert own.error_bounds is not None
            is_wide = own.error_bounds > most * errors[own.spec]
            if is_wide.any():
                segment.wanted[own.spec] = np.where(is_wide, 0.85 * _AIM * errors[own.spec], np.inf)

    def split(self) -> bool:
        """Split bins for the wanted error bounds, in one pass. Returns whether any were split."""
        splittings = self._splittings()
        self._fold(splittings, [], {name for name, _ in splittings})
        return bool(splittings)

    def _splittings(self) -> dict[Key, Splitting]:
        histograms = {(s.name, w): own for s in self.segments for w, own in s.histograms.items()}
        wanted = {
            (s.name, which): s.pieces(which)
            for s in self.segments
            if s.histograms and (s.wanted or s.is_coarse)
            for which in s.whiches
        }
        sizes = {key: len(histograms[key]) + own.sum() for key, own in wanted.items() if own.any()}
        # Where the bins will not suffice, each ranking gets the same share of what it wants.
        free = _MOST_BINS - sum(len(own) for key, own in histograms.items() if key not in sizes)
        share = min(free / max(sum(sizes.values()), 1), 1)
        splittings: dict[Key, Splitting] = {}
        left = _BINS_PER_PASS
        for key, size in sizes.items():
            histogram = histograms[key]
            most = share * size - len(histogram)
            if share < 1 and most < _LEAST_GROWTH * len(histogram):
                continue
            own = histogram.splitting(wanted[key], min(most, _BINS_PER_PASS))
            # A splitting that does not fit waits for the next pass, which it would need anyway.
            if own and (not splittings or own.n_pieces <= left):
                splittings[key], left = own, left - own.n_pieces
        return splittings

    def _try_out(self) -> list[Segment]:
        """Draw a few resamples, and return the segments whose stand-ins prove too coarse."""
        self._build_panels()
        if not self.summarizer.task.rankings:
            return []
        trial = replace(self.settings, n_resamples=_TRIAL, method="percentile")
        stale = []
        for segment, draws in zip(self.segments, self._drawn(trial), strict=True):
            ranked = [own for own in draws if own.spec.rankings(segment.task.classes)]
            if self._scheme and segment.sharpen(ranked):
                stale.append(segment)
                segment.is_coarse = bool(segment.histograms)
            if segment.histograms:
                self.want(segment, _least_errors(segment, draws))
        return stale

    def _build_panels(self) -> None:
        if self._panels:
            return
        if self._is_on_bins:
            self._panels = [(self.segments[0], self._on_bins(self.segments[0]))]
            return
        has_bins, has_buckets = self.summarizer.task.rankings, self.summarizer.dealer.groups is None
        self._scheme = (BINS,) * bool(has_bins) + (BUCKETS,) * has_buckets
        slots = self._drawing.slots
        built = in_threads(lambda s: list(s.panels(slots)), self.segments, self.settings.n_threads)
        self._panels = [
            (s, panel) for s, own in zip(self.segments, built, strict=True) for panel in own
        ]

    def _on_bins(self, segment: Segment) -> Panel:
        """A panel that resamples the only ranking's bins, or its runs if those are few."""
        task = segment.task
        (which,) = segment.whiches
        is_exact = not (segment.histograms and segment.histograms[which].is_mixed.any())
        ranking = segment.rankings[which].ranking
        cells = few_runs(ranking, joinable_for(task.specs), self.settings) if is_exact else None
        self._scheme = (BINS,) if cells is None else ()
        cells = cells or segment.stand_ins[which].fine.pooled()
        drawable = Drawable.of_cells(cells, stratify=self.settings.stratify)
        self._urn, self._observed = Urn(drawable.units), {which[1]: cells.observed}
        return [Scorer(task.specs, task.classes, task.classes, {}, {which[1]: drawable.ranking})]

    def _drawn(
        self, settings: Settings, advance: Advance = lambda share: None
    ) -> list[list[Draws]]:
        panels = [panel for _, panel in self._panels]
        as_they_are = (
            [[replace(panels[0][0], rankings=self._observed)]] if self._is_on_bins else panels
        )
        drawn = resampled(
            self._urn, panels, [observed(own) for own in as_they_are], settings, advance
        )
        by_segment: dict[Any, dict[str, Draws]] = {own.name: {} for own in self.segments}
        for (segment, _), own in zip(self._panels, drawn, strict=True):
            by_segment[segment.name] |= {one.spec.name: one for one in own}
        return [
            [
                self._recentred(by_segment[segment.name][own.spec.name], own)
                for own in segment.values
            ]
            for segment in self.segments
        ]

    def _recentred(self, drawn: Draws, exact: Draws) -> Draws:
        is_ranked = drawn.spec.rankings(self.summarizer.task.classes)
        scheme = tuple(name for name in self._scheme if is_ranked or name != BINS)
        return drawn.recentred(exact, scheme)


def _least_errors(segment: Segment, draws: Sequence[Draws]) -> dict[MetricSpec, Array]:
    ranked = (own for own in draws if own.spec.rankings(segment.task.classes))
    return {own.spec: standard_errors(own)[1] for own in ranked}
