"""The summary of rows that are seen only once, in any order, while classes and segments arrive.

The pipeline looks at the rows before it chooses its bins. Here nothing may depend on the rows to
come. So a ranking has a histogram by leading bits for its value and a digest for its resamples, and
until the classes are fixed, the metrics of labels wait as sums by label.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add, call
from typing import Any, TypeVar

import numpy as np

from fasteval._engine.buckets import Bucketing, Layer
from fasteval._engine.digest import GROWTH_FOR_AREAS, GROWTH_FOR_POINTS, Digest, Reservoir
from fasteval._engine.label_sums import LabelSums
from fasteval._engine.scorer import Metrics
from fasteval._engine.source import InMemory
from fasteval._engine.stand_in import POINT, kind_of
from fasteval._engine.summary import Summarizer, Summed
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.limits import require_memory, usable_memory
from fasteval._kernels.threads import in_threads
from fasteval._metrics.calibration_grid import OnAGrid
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.counting import at_rows
from fasteval._rows.histogram import Histogram
from fasteval._rows.order import Sorted
from fasteval._rows.sample import Sample
from fasteval._rows.summands import Ranked, Summand, memberships

T = TypeVar("T")

# Accumulators with different seeds must deal a group to the same bucket, so its seed is fixed.
_DEAL, _N_BUCKETS, _LEAST_WIDTH = 0, 2048, 64
_MOST_BINS, _LEAST_BINS, _BINS_IN_ALL = 1 << 20, 1 << 8, 1 << 23  # 32 bytes each
_MEMORY_PER_BIN = 512  # A fold and a result copy the bins, which then take a quarter of it.
_DIGEST_ENTRIES, _ENTRY_BYTES = 1 << 17, 32  # These are measured, and include the copies.
_ROWS_FOR_THREADS = 1 << 17


def summands_in_general(spec: MetricSpec) -> Sequence[Summand]:
    """The kinds of sum that a metric reads, for checks that come before any classes are known."""
    return replace(spec, label=None).summands(Classes((0, 1), 1))


def takes_one_pass(spec: MetricSpec) -> bool:
    summands = summands_in_general(spec)
    needs_all_rows = any(own.is_of_groups or isinstance(own, OnAGrid) for own in summands)
    return spec.definition.can_be_approximated and not needs_all_rows


@dataclass(frozen=True)
class Running:
    """The summary of one segment. Its lists are in the order of the `Recipe`'s.

    Attributes:
        mistakes: The highest `RowEffect.mistake` so far, for each metric that averages results.
        reservoir: Typical rows, from which metrics of probabilities get their `RowEffect`.
        bucket_sizes: What `Summarizer.sampler` needs to keep a resample's size, where that matters.
    """

    n_rows: int
    moments: LabelSums
    by_bucket: LabelSums | None
    summed: Sequence[Sequence[Summed]]
    histograms: Sequence[Histogram]
    digests: Sequence[Digest]
    mistakes: Mapping[str, float]
    reservoir: Reservoir | None
    bucket_sizes: Mapping[str, Array]


RunningSegments = Mapping[Any, Running]  # None is all the rows


@dataclass(frozen=True)
class Recipe:
    """Decides what is kept of the rows, and merges it. `task` has the classes known so far."""

    task: Task
    has_fixed_classes: bool
    is_grouped: bool
    is_weighted: bool
    settings: Settings
    n_segments: int

    @cached_property
    def summarizer(self) -> Summarizer:
        n_strata = len(self.task.classes) if self.settings.stratify else 1
        width = max(_N_BUCKETS // n_strata // _LEAST_WIDTH, 1) * _LEAST_WIDTH
        design = (self.is_grouped, self.is_weighted, self.settings)
        return Summarizer(self.task, Bucketing(_DEAL, width, n_strata), *design, {None: {}})

    @cached_property
    def summands(self) -> list[Summand]:
        """The summands that are summed as the rows arrive."""
        waiting = self.waiting_specs
        specs = [spec for spec in self.task.specs if not waiting or spec.needs != "labels"]
        return Metrics.of(specs, self.task.classes).summands

    @cached_property
    def waiting_specs(self) -> list[MetricSpec]:
        """The metrics of labels, if they must wait for the classes to be known."""
        return [s for s in self.task.specs if s.needs == "labels" and not self.has_fixed_classes]

    def rankings_in(self, segment: Any) -> list[Ranked]:
        """The metrics' rankings and then, for independent rows, that of the curve to keep."""
        is_independent = not (self.is_grouped or self.is_weighted)
        return self.task.rankings_in(segment) if is_independent else self.task.rankings

    def with_rows(self, segments: RunningSegments, sample: Sample) -> RunningSegments:
        n_before = segments[None].n_rows if segments else 0
        self._require_room(n_before + len(sample))
        sample = replace(sample, ids=_first_id(sample, n_before))
        parts = InMemory(sample, self.settings.n_threads).samples()
        found = {
            name: self._with_rows(segments.get(name), name, own) for name, own in parts.items()
        }
        return self._within_room({**segments, **found})

    def merged(self, left: RunningSegments, right: RunningSegments) -> RunningSegments:
        both = {name: self._merged(left[name], right[name], name) for name in left if name in right}
        return self._within_room({**left, **right, **both})

    def _require_room(self, n_rows: int) -> None:
        n_entries = sum(min(n_rows, n * _DIGEST_ENTRIES) for n in (1, self.n_segments))
        require_memory(
            self._n_rankings * n_entries * _ENTRY_BYTES,
            f"The rows are too many to hold, and a summary of {self._n_rankings:,} rankings"
            + f" in {self.n_segments:,} segments" * bool(self.n_segments),
            "Name `metrics` that rank no scores, such as accuracy and log_loss, or those of fewer "
            "classes.",
        )

    def _with_rows(self, old: Running | None, name: Any, sample: Sample) -> Running:
        bucketing, (model,) = self.summarizer.bucketing, sample.models
        layers, n_buckets, by_bucket = bucketing.layers(sample), bucketing.n_buckets, None
        counted, rows = memberships(sample)
        if self.is_grouped or self.waiting_specs:
            with_calls = bool(self.waiting_specs)
            dealt = [Layer(*(at_rows(column, rows) for column in own)) for own in layers]
            by_bucket = LabelSums.of_buckets(counted, dealt, n_buckets, with_calls=with_calls)
        histograms, digests = self._ranked(old, name, sample, layers)
        jobs = self.summarizer.size_jobs() if name is None else {}
        new = Running(
            len(sample),
            LabelSums.of_moments(counted),
            by_bucket,
            [
                [Summed.of(terms, sample, layers, n_buckets) for terms in own.terms(sample, model)]
                for own in self.summands
            ],
            [],
            digests,
            self._mistakes(sample),
            Reservoir.of(sample)
            if any(s.needs == "probabilities" for s in self.task.specs)
            else None,
            {key: jobs[key].summarize(sample) for key in _BUCKET_SIZES if key in jobs},
        )
        # The rows went straight into the old histograms, which saves making one of their own.
        new = new if old is None else self._merged(replace(old, histograms=[]), new, name)
        return replace(new, histograms=histograms)

    def _ranked(
        self, old: Running | None, name: Any, sample: Sample, layers: Sequence[Layer]
    ) -> tuple[list[Histogram], list[Digest]]:
        keys, weights = self.rankings_in(name), sample.design.observed_weights
        histograms = list(old.histograms) if old else [Histogram.for_one_pass()] * len(keys)
        digests, n_buckets = [], self.summarizer.bucketing.n_buckets
        for index, key in enumerate(keys):
            entries = key.entries(sample, sample.models[0])
            if entries.scores.dtype != np.float32:
                entries = entries._replace(scores=entries.scores.astype(float, copy=False))
            order = entries.sorted(keep_rows=len(weights) > 0, n_threads=self.settings.n_threads)
            rows = Sorted.of(order.as_doubles(), weights)
            steps: list[Callable[[], Any]] = [
                partial(histograms[index].with_rows, rows, self._most_bins(name))
            ]
            if index < self._n_rankings:
                steps.append(partial(Digest.of, entries, rows, layers, n_buckets, self._growth))
            n_threads = self.settings.n_threads if len(sample) >= _ROWS_FOR_THREADS else 1
            histograms[index], *digest = in_threads(call, steps, n_threads)
            digests += digest
        return histograms, digests

    def _mistakes(self, sample: Sample) -> dict[str, float]:
        specs = [spec for spec in self.task.specs if spec.needs == "results"]
        return {s.name: float(s.definition.row_effect(s, sample).mistake[0, 0]) for s in specs}

    def _merged(self, left: Running, right: Running, name: Any) -> Running:
        most, sizes = self._most_bins(name), right.bucket_sizes
        return Running(
            left.n_rows + right.n_rows,
            left.moments + right.moments,
            left.by_bucket and right.by_bucket and left.by_bucket + right.by_bucket,
            _pairwise(lambda a, b: _pairwise(Summed.plus, a, b), left.summed, right.summed),
            _pairwise(lambda a, b: a.plus(b, most), left.histograms, right.histograms),
            _pairwise(lambda a, b: a.plus(b, self._growth), left.digests, right.digests),
            {key: max(own, right.mistakes[key]) for key, own in left.mistakes.items()},
            left.reservoir and right.reservoir and left.reservoir.plus(right.reservoir),
            {key: _BUCKET_SIZES[key](own, sizes[key]) for key, own in left.bucket_sizes.items()},
        )

    def _within_room(self, segments: RunningSegments) -> RunningSegments:
        """Coarsen any histogram that is over its share of the bins, which new segments shrink."""
        return {
            name: replace(own, histograms=[h.within(self._most_bins(name)) for h in own.histograms])
            for name, own in segments.items()
        }

    def _most_bins(self, segment: Any) -> int:
        n_histograms = max(self._n_rankings, 1) * (1 if segment is None else self.n_segments)
        in_all = min(_BINS_IN_ALL, usable_memory() // _MEMORY_PER_BIN)
        return min(max(in_all // n_histograms, _LEAST_BINS), _MOST_BINS)

    @cached_property
    def _n_rankings(self) -> int:
        return len(self.task.rankings)

    @cached_property
    def _growth(self) -> float:
        has_points = any(kind_of(spec) == POINT for spec in self.task.specs)
        return GROWTH_FOR_POINTS if has_points else GROWTH_FOR_AREAS


_BUCKET_SIZES: dict[str, Callable[[Array, Array], Array]] = {"sizes": add, "lowest": np.minimum}


def _pairwise(merge: Callable[[T, T], T], left: Sequence[T], right: Sequence[T]) -> list[T]:
    return [merge(*pair) for pair in zip(left, right, strict=True)]


def _first_id(sample: Sample, n_before: int) -> int:
    """The id of the batch's first row. Rows are dealt to buckets by their ids.

    Workers that all counted from 0 would deal their i-th rows to one bucket. If their rows were
    sorted alike, the buckets would then vary too much. So the start depends on the rows too.
    """
    (model,), step = sample.models, max(len(sample) // 4096, 1)
    columns = (sample.truth, model.labels, None if model.scores is None else model.scores[::step])
    parts = (np.ascontiguousarray(own).data for own in columns if own is not None)
    return (reduce(lambda start, part: zlib.crc32(part, start), parts, 0) << 30) + n_before
