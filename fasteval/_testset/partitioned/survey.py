"""The first pass, which finds the classes and segments, and how every later pass reads rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import Columns, inspect_columns, raise_first, sorted_values
from fasteval._inputs.errors import InputError
from fasteval._inputs.first_pass import first_pass
from fasteval._inputs.partitioned import Given, Partitions, open_partitions, rows_changed
from fasteval._inputs.weights import without_weightless
from fasteval._kernels.threads import in_threads
from fasteval._present.progress import Progress
from fasteval._testset.request import Extent, Request, Task, contents, require_few_segments
from fasteval._testset.sample import Sample, count_codes, segment_names, segments_of
from fasteval._testset.settings import Settings

Job = TypeVar("Job")
Summary = TypeVar("Summary")


class _Contents(NamedTuple):
    extents: dict[str, Extent]
    dtypes: dict[str, np.dtype[Any]]
    rows: Counter[Any]


@dataclass(frozen=True)
class Survey:
    """`rows` are by segment, sorted, after None for all of them. `dtypes` are the scores'."""

    partitions: Partitions
    progress: Progress
    nan_policy: str
    found: Mapping[str, Array]
    extents: Mapping[str, Extent]
    dtypes: Mapping[str, np.dtype[Any]]
    rows: Mapping[Any, int]
    n_omitted: int
    is_grouped: bool
    is_weighted: bool

    def each_segment(
        self,
        task: Task,
        jobs: Mapping[Any, Job],
        function: Callable[[Job, int, Sample], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> dict[Any, Summary]:
        """One pass: `function(job, partition, rows)` for each segment that has a job."""
        work = partial(_summarize, function, jobs, task, self.nan_policy, self.dtypes)
        self.progress.advance()
        return self.partitions.summarize(work, partial(merge_by_key, merge))


def take_survey(request: Request, settings: Settings, progress: Progress) -> Survey:
    if request.has("groups") and settings.stratify:
        raise InputError(
            "`stratify=True` needs each of the `groups` to hold one class, which cannot be checked "
            "without gathering the rows. Leave `stratify` out, or evaluate in memory."
        )

    def run(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        for summary in in_threads(function, batches, settings.n_threads, slow=True):
            progress.advance()
            yield summary

    partitions = open_partitions(request.given, run)
    summarize = partial(_contents, request.needs_probabilities)
    whole, found, n_omitted = first_pass(
        partitions, request.given, request.nan_policy, summarize, _merge_contents
    )
    for name, dtype in whole.dtypes.items():
        if dtype.itemsize > 8:
            raise InputError(
                f"`{name}` is {dtype}, which only fits in memory. Convert it to float64."
            )
    segments = sorted_values((name for name in whole.rows if name is not None), "by")
    return Survey(
        partitions,
        progress,
        request.nan_policy,
        found,
        whole.extents,
        whole.dtypes,
        {segment: whole.rows[segment] for segment in (None, *segments)},
        n_omitted,
        request.has("groups"),
        request.has("sample_weight"),
    )


def merge_by_key(
    merge: Callable[[Summary, Summary], Summary],
    left: Mapping[Any, Summary],
    right: Mapping[Any, Summary],
) -> dict[Any, Summary]:
    both = {key: merge(left[key], right[key]) for key in left if key in right}
    return {**left, **right, **both}


def _contents(as_probabilities: bool, columns: Columns) -> _Contents:
    _, extents = contents(columns, as_probabilities=as_probabilities)
    rows: Counter[Any] = Counter({None: columns.n_rows})
    if (by := columns.coded.get("by")) is not None:
        require_few_segments(len(by.values))
        counts = count_codes(by.codes, len(by.values)).tolist()
        rows.update(dict(zip(segment_names(by.values), counts, strict=True)))
    return _Contents(extents, {name: columns.numeric[name].dtype for name in extents}, rows)


def _merge_contents(left: _Contents, right: _Contents) -> _Contents:
    rows = left.rows + right.rows
    require_few_segments(len(rows) - 1)
    extents = merge_by_key(Extent.__or__, left.extents, right.extents)
    return _Contents(extents, merge_by_key(np.promote_types, left.dtypes, right.dtypes), rows)


def _summarize(
    function: Callable[[Any, int, Sample], Any],
    jobs: Mapping[Any, Any],
    task: Task,
    nan_policy: str,
    dtypes: Mapping[str, np.dtype[Any]],
    index: int,
    given: Given,
) -> dict[Any, Any]:
    columns = inspect_columns(given, nan_policy)
    raise_first(columns.faults, given)
    columns = without_weightless(columns)
    if not columns.n_rows:
        return {}
    scores = {name: columns.numeric[name].astype(kind, copy=False) for name, kind in dtypes.items()}
    try:
        sample = Sample.of(replace(columns, numeric=columns.numeric | scores), task)
    except KeyError:  # a label that the survey did not see
        raise rows_changed() from None
    summaries = {None: function(jobs[None], index, sample)} if None in jobs else {}
    if any(segment is not None for segment in jobs):
        for segment, rows in segments_of(columns.coded["by"]):
            if segment in jobs:
                summaries[segment] = function(jobs[segment], index, sample[rows])
    return summaries
