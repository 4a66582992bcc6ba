"""Rows in partitions: a first pass that checks them, and then a fold for each later pass."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.buckets import MOST_OWN_BUCKETS, few_groups
from fasteval._engine.source import InMemory, Job, Key
from fasteval._engine.task import Task
from fasteval._inputs.arrays import Array, promoted
from fasteval._inputs.checksum import checksum
from fasteval._inputs.columns import Cite, Columns, Given, LeftOut, Rules, raise_first
from fasteval._inputs.errors import InputError
from fasteval._inputs.extents import Contents, ReadAs
from fasteval._inputs.first_pass import first_pass
from fasteval._inputs.limits import require_few_segments
from fasteval._inputs.partitioned import (
    Partitions,
    inspect_partition,
    open_partitions,
    rows_changed,
)
from fasteval._inputs.segments import segment_names, sorted_segments
from fasteval._inputs.weights import without_weightless
from fasteval._kernels.threads import in_threads
from fasteval._present.progress import Progress
from fasteval._rows.counting import count_codes

_CHECKSUM: Key = (None, "checksum")

Types = Mapping[str, np.dtype[Any]]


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
