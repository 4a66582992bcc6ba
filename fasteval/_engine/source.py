"""Where rows come from. Everything that is large is read by folding jobs over them."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import add
from typing import Any, NamedTuple, Protocol

import numpy as np

from fasteval._engine.buckets import MOST_OWN_BUCKETS, few_groups
from fasteval._engine.task import Task
from fasteval._inputs.arrays import Array, promoted, stretches
from fasteval._inputs.coded import segment_names, sorted_segments
from fasteval._inputs.columns import (
    Cite,
    Columns,
    Given,
    LeftOut,
    Rules,
    raise_first,
    without_weightless,
)
from fasteval._inputs.errors import InputError
from fasteval._inputs.extents import Contents, ReadAs
from fasteval._inputs.limits import require_few_segments
from fasteval._inputs.partitioned import (
    Partitions,
    checksum,
    first_pass,
    inspect_partition,
    open_partitions,
    rows_changed,
)
from fasteval._kernels.threads import in_threads
from fasteval._rows.counting import count_codes
from fasteval._rows.sample import Sample, Segments
from fasteval._show.progress import Progress

_CHUNK = 1 << 18
_WIDE, _MOST_GROWTH = 64, 16

Key = tuple[Any, Hashable]  # a segment, or None for all the rows, and the name of a job

_CHECKSUM: Key = (None, "checksum")

Types = Mapping[str, np.dtype[Any]]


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
    def held(self) -> "InMemory | None":
        """The source itself, if its rows are in memory."""

    def fold(self, jobs: Mapping[Key, Job]) -> dict[Key, Any]:
        """Run the jobs in one pass over the rows, and return each one's merged summary."""


@dataclass(frozen=True)
class InMemory:
    sample: Sample
    n_threads: int

    _split: dict[Any, Sample] = field(default_factory=dict, repr=False)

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

    def fold(self, jobs: Mapping[Key, Job]) -> dict[Key, Any]:
        return _fold(jobs, self.samples({name for name, _ in jobs}), self.n_threads)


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


class _Survey(NamedTuple):
    """What the first pass finds. `types` are the scores'; `groups` is None if there are many."""

    contents: Contents
    types: Types
    rows: Counter[Any]
    groups: Array | None
    checksum: int

    @classmethod
    def of(cls, reading: ReadAs, may_change: bool, columns: Columns) -> "_Survey":
        contents = Contents.of(columns, reading, is_whole=False)
        rows: Counter[Any] = Counter({None: columns.n_rows})
        if (by := columns.coded.get("by")) is not None:
            require_few_segments(len(by.values))
            counts = count_codes(by.codes.ravel(), len(by.values)).tolist()
            rows.update(dict(zip(segment_names(by.values), counts, strict=True)))
        types = {name: columns.numeric[name].dtype for name in contents.extents}
        groups = columns.numeric.get("groups")
        groups = None if groups is None else few_groups(groups)
        return cls(contents, types, rows, groups, checksum(columns) if may_change else 0)

    def merged(self, other: "_Survey") -> "_Survey":
        rows, groups = self.rows + other.rows, None
        require_few_segments(len(rows) - 1)
        types = {name: promoted(own, other.types[name]) for name, own in self.types.items()}
        if self.groups is not None and other.groups is not None:
            groups = np.union1d(self.groups, other.groups)
            groups = groups if len(groups) <= MOST_OWN_BUCKETS else None
        contents = self.contents | other.contents
        return _Survey(contents, types, rows, groups, self.checksum + other.checksum)


@dataclass(frozen=True)
class Partitioned:
    """A `Source` that never holds more than a few partitions."""

    partitions: Partitions
    progress: Progress
    rules: Rules
    task: Task
    types: Types
    rows: Mapping[Any, int]
    few_groups: Array | None
    is_grouped: bool
    is_weighted: bool
    left_out: LeftOut
    checksum: int
    held: None = None

    @classmethod
    def surveyed(
        cls,
        given: Given,
        rules: Rules,
        cite: Cite | None,
        make_task: Callable[[Mapping[str, Array], Contents], Task],
        progress: Progress,
        *,
        reading: ReadAs,
    ) -> "Partitioned":
        """Run the first pass. `make_task` is given the distinct values of each column of labels."""

        def run(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
            for summary in in_threads(function, batches, rules.n_threads, slow=True):
                progress.advance()
                yield summary

        partitions = open_partitions(given, run)
        survey = partial(_Survey.of, reading, partitions.may_change)
        whole, found, left_out = first_pass(partitions, given, rules, cite, survey, _Survey.merged)
        for name, dtype in whole.types.items():
            if dtype.itemsize > 8:
                raise InputError(
                    f"`{name}` is {dtype}, which only fits in memory. Convert it to float64."
                )
        segments = sorted_segments(name for name in whole.rows if name is not None)
        return cls(
            partitions,
            progress,
            rules,
            make_task(found, whole.contents),
            whole.types,
            {segment: whole.rows[segment] for segment in (None, *segments)},
            whole.groups,
            given["groups"][0] is not None or rules.multidim,
            given["sample_weight"][0] is not None,
            left_out,
            whole.checksum,
        )

    def fold(self, jobs: Mapping[Key, Job]) -> dict[Key, Any]:
        self.progress.advance()
        may_change = self.partitions.may_change
        work = partial(_fold_partition, jobs, self.task, self.rules, self.types, may_change)
        may_absorb = not self.partitions.may_repeat_merges
        merges = {key: (may_absorb and job.absorb) or job.merge for key, job in jobs.items()}
        folded = self.partitions.summarize(work, partial(_merge, merges | {_CHECKSUM: add}))
        if (folded.pop(_CHECKSUM, 0) - self.checksum) % 2**64 or folded.keys() != jobs.keys():
            raise rows_changed()
        return folded


def _fold_partition(
    jobs: Mapping[Key, Job],
    task: Task,
    rules: Rules,
    types: Types,
    may_change: bool,
    index: int,
    given: Given,
) -> dict[Key, Any]:
    columns = inspect_partition(given, rules, index)
    raise_first(columns.faults, given)
    columns = without_weightless(columns)
    if not columns.n_rows:
        return {}
    scores = {
        name: columns.numeric[name].astype(kind, copy=False).view(kind)
        for name, kind in types.items()
    }
    try:
        sample = task.sample(replace(columns, numeric=columns.numeric | scores), index)
    except KeyError:  # The first pass did not see this label.
        raise rows_changed() from None
    return InMemory(sample, 1).fold(jobs) | {_CHECKSUM: checksum(columns) if may_change else 0}


def _merge(
    merges: Mapping[Key, Callable[[Any, Any], Any]], left: dict[Key, Any], right: dict[Key, Any]
) -> dict[Key, Any]:
    return left | right | {key: merges[key](left[key], right[key]) for key in left if key in right}
