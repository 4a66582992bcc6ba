"""Rows in partitions: a first pass that checks them, and then a fold for each later pass."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasteval._bootstrap.buckets import MOST_OWN_BUCKETS, few_groups
from fasteval._bootstrap.source import Job, Key, fold
from fasteval._bootstrap.task import Task, groups_of
from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import Columns, inspect_columns, raise_first, sorted_values
from fasteval._inputs.errors import InputError
from fasteval._inputs.extents import Contents, ReadAs
from fasteval._inputs.first_pass import first_pass
from fasteval._inputs.partitioned import Given, Partitions, open_partitions, rows_changed
from fasteval._inputs.segments import require_few_segments, segment_names
from fasteval._inputs.weights import without_weightless
from fasteval._kernels.threads import in_threads
from fasteval._present.progress import Progress
from fasteval._rows.counting import count_codes

Types = Mapping[str, np.dtype[Any]]


class _Survey(NamedTuple):
    """What the first pass finds. `types` are the scores'; `groups` is None if there are many."""

    contents: Contents
    types: Types
    rows: Counter[Any]
    groups: Array | None

    @classmethod
    def of(cls, reading: ReadAs, columns: Columns) -> "_Survey":
        contents = Contents.of(columns, reading, is_whole=False)
        rows: Counter[Any] = Counter({None: columns.n_rows})
        if (by := columns.coded.get("by")) is not None:
            require_few_segments(len(by.values))
            counts = count_codes(by.codes, len(by.values)).tolist()
            rows.update(dict(zip(segment_names(by.values), counts, strict=True)))
        types = {name: columns.numeric[name].dtype for name in contents.extents}
        groups = groups_of(columns, is_whole=False)
        return cls(contents, types, rows, None if groups is None else few_groups(groups))

    def merged(self, other: "_Survey") -> "_Survey":
        rows, groups = self.rows + other.rows, None
        require_few_segments(len(rows) - 1)
        types = {name: np.promote_types(own, other.types[name]) for name, own in self.types.items()}
        if self.groups is not None and other.groups is not None:
            groups = np.union1d(self.groups, other.groups)
            groups = groups if len(groups) <= MOST_OWN_BUCKETS else None
        return _Survey(self.contents | other.contents, types, rows, groups)


@dataclass(frozen=True)
class Partitioned:
    """A `Source` that never holds more than a few partitions."""

    partitions: Partitions
    progress: Progress
    nan_policy: str
    task: Task
    types: Types
    rows: Mapping[Any, int]
    few_groups: Array | None
    is_grouped: bool
    is_weighted: bool
    n_omitted: int

    @classmethod
    def surveyed(
        cls,
        given: Given,
        nan_policy: str,
        make_task: Callable[[Mapping[str, Array], Contents], Task],
        progress: Progress,
        *,
        reading: ReadAs,
        n_threads: int,
    ) -> "Partitioned":
        """Run the first pass. `make_task` is given the distinct values of each column of labels."""

        def run(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
            for summary in in_threads(function, batches, n_threads, slow=True):
                progress.advance()
                yield summary

        partitions, summarize = open_partitions(given, run), partial(_Survey.of, reading)
        whole, found, n_omitted = first_pass(
            partitions, given, nan_policy, summarize, _Survey.merged
        )
        for name, dtype in whole.types.items():
            if dtype.itemsize > 8:
                raise InputError(
                    f"`{name}` is {dtype}, which only fits in memory. Convert it to float64."
                )
        segments = sorted_values((name for name in whole.rows if name is not None), "by")
        return cls(
            partitions,
            progress,
            nan_policy,
            make_task(found, whole.contents),
            whole.types,
            {segment: whole.rows[segment] for segment in (None, *segments)},
            whole.groups,
            given["groups"][0] is not None,
            given["sample_weight"][0] is not None,
            n_omitted,
        )

    def fold(self, jobs: Mapping[Key, Job]) -> dict[Key, Any]:
        self.progress.advance()
        work = partial(_fold_partition, jobs, self.task, self.nan_policy, self.types)
        may_absorb = not self.partitions.may_repeat_merges
        merges = {key: (may_absorb and job.absorb) or job.merge for key, job in jobs.items()}
        folded = self.partitions.summarize(work, partial(_merge, merges))
        if folded.keys() != jobs.keys():
            raise rows_changed()
        return folded


def _fold_partition(
    jobs: Mapping[Key, Job], task: Task, nan_policy: str, types: Types, index: int, given: Given
) -> dict[Key, Any]:
    columns = inspect_columns(given, nan_policy)
    raise_first(columns.faults, given)
    columns = without_weightless(columns)
    if not columns.n_rows:
        return {}
    scores = {name: columns.numeric[name].astype(kind, copy=False) for name, kind in types.items()}
    try:
        sample = task.sample(replace(columns, numeric=columns.numeric | scores), index)
    except KeyError:  # The first pass did not see this label.
        raise rows_changed() from None
    segments, wanted = {None: sample}, {segment for segment, _ in jobs}
    if wanted != {None}:
        segments |= {
            name: sample[at] for name, at in sample.segment_rows().items() if name in wanted
        }
    return fold(jobs, segments, n_threads=1)


def _merge(
    merges: Mapping[Key, Callable[[Any, Any], Any]], left: dict[Key, Any], right: dict[Key, Any]
) -> dict[Key, Any]:
    return left | right | {key: merges[key](left[key], right[key]) for key in left if key in right}
