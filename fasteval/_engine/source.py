"""Where rows come from. Everything that is large is read by folding jobs over them."""

import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from fasteval._engine.buckets import few_groups
from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels.threads import in_threads
from fasteval._rows.sample import Sample, Segments

_CHUNK = 1 << 18
_WIDE, _MOST_GROWTH = 64, 16

Key = tuple[Any, Hashable]  # a segment, or None for all the rows, and the name of a job


def in_chunks(sample: Sample) -> Iterable[Sample]:
    """Cut rows into chunks. Wide rows get more values in each, to repay the cost of a summary."""
    return sample.chunks(_CHUNK * min(max(sample.width // _WIDE, 1), _MOST_GROWTH))


def in_column_chunks(sample: Sample) -> Iterable[Sample]:
    """Cut rows into chunks for a job that reads one column of scores, however many there are."""
    return (sample[rows] for rows in stretches(len(sample), _CHUNK))


def at_once(sample: Sample) -> Iterable[Sample]:
    return [sample]


class Job(NamedTuple):
    """How to summarize some rows, how to merge two summaries, and how to cut rows into parts.

    `absorb` is a faster merge that may change its first operand.
    """

    summarize: Callable[[Sample], Any]
    merge: Callable[[Any, Any], Any] = operator.add
    parts: Callable[[Sample], Iterable[Sample]] = in_chunks
    absorb: Callable[[Any, Any], Any] | None = None


class ScaledRows(NamedTuple):
    """Some of the rows, and how many rows each of them stands for."""

    sample: Sample
    scales: Array


class Source(Protocol):
    """Checked rows, in memory or in partitions."""

    @property
    def rows(self) -> Mapping[Any, int]:
        """The number of rows in all, under the key None, and then in each segment in order."""

    @property
    def few_groups(self) -> Array | None:
        """The keys of the groups, if there are few."""

    @property
    def is_grouped(self) -> bool: ...

    @property
    def is_weighted(self) -> bool: ...

    @property
    def has_frequency(self) -> bool: ...

    @property
    def held(self) -> "InMemory | None":
        """The source itself, if its rows are in memory."""

    @property
    def n_spare_passes(self) -> int:
        """How many passes may refine what the first fold finds."""

    def fold(self, jobs: Mapping[Key, Job]) -> dict[Key, Any]:
        """Run the jobs in one pass over the rows, and return each one's merged summary."""

    def excerpts(self, names: Sequence[Any]) -> dict[Any, ScaledRows]:
        """By segment, rows from which to plan a pass. There are none where passes are cheap."""

    def gathering(self, is_wanted: Array) -> "Gathering":
        """How to get the rows of the wanted segments, or of as many as fit in memory."""


class Gathering(NamedTuple):
    """`segments` takes the result of a fold that had the `jobs`, and has the `chosen` in full."""

    chosen: Array
    jobs: Mapping[Key, Job]
    segments: Callable[[Mapping[Key, Any]], Segments]


@dataclass(frozen=True)
class InMemory:
    sample: Sample
    n_threads: int

    _split: dict[Any, Sample] = field(default_factory=dict, repr=False)
    n_spare_passes: int = 10

    @property
    def held(self) -> "InMemory":
        return self

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.sample)

    def samples(self, names: Collection[Any] | None = None) -> dict[Any, Sample]:
        """All the rows, and those of each segment that is named, or of every one."""
        if names is None or any(name not in self._split for name in names if name is not None):
            every = enumerate(self.segments.names)
            new = {n: np.array([i]) for i, n in every if names is None or n in names}
            stacks = in_threads(self.segments.stacked, new.values(), self.n_threads)
            self._split.update((name, own) for name, (own, _) in zip(new, stacks, strict=True))
        return {None: self.sample, **self._split}

    @property
    def copies(self) -> list[Sample]:
        """The segments' samples, if those that have been made hold each row once."""
        by, parts = self.sample.by, list(self._split.values())
        has_one_each = by is not None and by.codes.size == len(self.sample)
        return parts if has_one_each and sum(map(len, parts)) == len(self.sample) else []

    @cached_property
    def rows(self) -> dict[Any, int]:
        segments = zip(self.segments.names, self.segments.sizes.tolist(), strict=True)
        return {None: len(self.sample)} | dict(segments)

    @property
    def few_groups(self) -> Array | None:
        groups = self.sample.design.groups
        return None if groups is None else few_groups(groups)

    @property
    def is_grouped(self) -> bool:
        return self.sample.design.groups is not None

    @property
    def is_weighted(self) -> bool:
        return self.sample.design.weights is not None

    @property
    def has_frequency(self) -> bool:
        return self.sample.design.frequency is not None

    def fold(self, jobs: Mapping[Key, Job]) -> dict[Key, Any]:
        return _fold(jobs, self.samples({name for name, _ in jobs}), self.n_threads)

    def excerpts(self, names: Sequence[Any]) -> dict[Any, ScaledRows]:
        return {}

    def gathering(self, is_wanted: Array) -> Gathering:
        return Gathering(np.flatnonzero(is_wanted), {}, lambda _: self.segments)


def _fold(
    jobs: Mapping[Key, Job], segments: Mapping[Any, Sample], n_threads: int
) -> dict[Key, Any]:
    """Run jobs on rows in memory. Summaries merge in row order, so threads change no result."""

    def tasks() -> Iterator[tuple[Key, Sample]]:
        for key, job in jobs.items():
            if key[0] in segments:
                yield from ((key, part) for part in job.parts(segments[key[0]]))

    def run(task: tuple[Key, Sample]) -> tuple[Key, Any]:
        return task[0], jobs[task[0]].summarize(task[1])

    folded: dict[Key, Any] = {}
    for key, summary in in_threads(run, tasks(), n_threads):
        folded[key] = jobs[key].merge(folded[key], summary) if key in folded else summary
    return folded
