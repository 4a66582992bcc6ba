"""Rows in partitions: a first pass that checks them, and then a fold for each later pass."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.buckets import MOST_OWN_BUCKETS, few_groups
from fasteval._engine.source import Gathering, InMemory, Job, Key, ScaledRows, at_once
from fasteval._engine.task import Task
from fasteval._inputs.arrays import Array, promoted
from fasteval._inputs.coded import Coded, objects, segment_names, sorted_segments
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
from fasteval._inputs.excerpt import RowExcerpt
from fasteval._inputs.extents import Contents
from fasteval._inputs.limits import require_few_segments, table_bytes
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
from fasteval._rows.sample import Sample, Segments, joined
from fasteval._show.progress import Progress

_CHECKSUM: Key = (None, "checksum")
_GATHERED: Key = (None, "gathered")
_BYTES_BESIDE_A_ROW = 48  # its number, its segment, and its places in rankings and sheets

Surveyor = Callable[[Columns], Contents]
Types = Mapping[str, np.dtype[Any]]


class _Survey(NamedTuple):
    """What the first pass finds. `types` are the scores'; `groups` is None if there are many."""

    contents: Contents
    types: Types
    excerpt: RowExcerpt
    groups: Array | None
    checksum: int

    @classmethod
    def of(cls, surveyor: Surveyor, may_change: bool, index: int, columns: Columns) -> "_Survey":
        contents, counts = surveyor(columns), {}
        if (by := columns.coded.get("by")) is not None:
            require_few_segments(len(by.values))
        for name, own in columns.coded.items():
            if name in ("y_true", "by"):
                sizes = count_codes(own.codes.ravel(), len(own.values)).tolist()
                counts[name] = Counter(dict(zip(segment_names(own.values), sizes, strict=True)))
        types = {name: columns.numeric[name].dtype for name in contents.extents}
        groups = columns.numeric.get("groups")
        groups = None if groups is None else few_groups(groups)
        excerpt = RowExcerpt.of(columns, counts, index)
        return cls(contents, types, excerpt, groups, checksum(columns) if may_change else 0)

    def merged(self, other: "_Survey") -> "_Survey":
        excerpt, groups = self.excerpt + other.excerpt, None
        require_few_segments(len(excerpt.counts.get("by", ())))
        types = {name: promoted(own, other.types[name]) for name, own in self.types.items()}
        if self.groups is not None and other.groups is not None:
            groups = np.union1d(self.groups, other.groups)
            groups = groups if len(groups) <= MOST_OWN_BUCKETS else None
        contents = self.contents | other.contents
        return _Survey(contents, types, excerpt, groups, self.checksum + other.checksum)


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
    has_frequency: bool
    left_out: LeftOut
    checksum: int
    excerpt: RowExcerpt
    held: None = None
    n_spare_passes: int = 1

    @classmethod
    def surveyed(
        cls,
        given: Given,
        rules: Rules,
        cite: Cite | None,
        make_task: Callable[[Mapping[str, Array], Contents], Task],
        progress: Progress,
        surveyor: Surveyor,
    ) -> "Partitioned":
        """Run the first pass. `make_task` is given the distinct values of each column of labels."""

        def run(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
            for summary in in_threads(function, batches, rules.n_threads, slow=True):
                progress.advance()
                yield summary

        partitions = open_partitions(given, run)
        survey = partial(_Survey.of, surveyor, partitions.may_change)
        whole, found, left_out = first_pass(partitions, given, rules, cite, survey, _Survey.merged)
        for name, dtype in whole.types.items():
            if dtype.itemsize > 8:
                raise InputError(
                    f"`{name}` is {dtype}, which only fits in memory. Convert it to float64."
                )
        sizes = whole.excerpt.counts.get("by", Counter())
        return cls(
            partitions,
            progress,
            rules,
            make_task(found, whole.contents),
            whole.types,
            {None: whole.excerpt.n_rows} | {name: sizes[name] for name in sorted_segments(sizes)},
            whole.groups,
            given["groups"][0] is not None or rules.multidim,
            given["sample_weight"][0] is not None,
            given["frequency"][0] is not None,
            left_out,
            whole.checksum,
            whole.excerpt,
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

    def excerpts(self, names: Sequence[Any]) -> dict[Any, ScaledRows]:
        parts = self.excerpt.thinned().parts
        samples = [_sample(self.task, self.types, own.columns) for own in parts]
        sample = joined([replace(own, by=None) for own in samples])
        found = {None: ScaledRows(sample, 1 / np.concatenate([own.chances for own in parts]))}
        if len(names) > 1:
            codes = np.concatenate([_renumbered(self._places, own) for own in samples])
            segments = self._segments(sample, codes)
            for name in names[1:]:
                own, rows = segments.stacked(np.array([self._places[name]]))
                scales = found[None].scales[rows]
                found[name] = (
                    ScaledRows(replace(own, starts=None), scales) if len(own) else found[None]
                )
        return found

    def gathering(self, is_wanted: Array) -> Gathering:
        sizes = np.array(list(self.rows.values()))[1:]
        wanted = np.flatnonzero(is_wanted)
        wanted = wanted[np.argsort(sizes[wanted], kind="stable")]
        row_bytes = self.excerpt.row_bytes + _BYTES_BESIDE_A_ROW
        chosen = np.sort(wanted[np.cumsum(sizes[wanted]) * row_bytes <= table_bytes(whole=True)])
        is_chosen = np.isin(np.arange(len(sizes)), chosen)

        def segments(folded: Mapping[Key, Any]) -> Segments:
            samples, codes = zip(*folded[_GATHERED], strict=True)
            sample = replace(joined(samples), ids=np.concatenate([own.ids for own in samples]))
            return self._segments(sample, np.concatenate(codes))

        job = Job(partial(_rows_in, self._places, is_chosen), parts=at_once)
        return Gathering(chosen, {_GATHERED: job} if len(chosen) else {}, segments)

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {name: place for place, name in enumerate(list(self.rows)[1:])}

    def _segments(self, sample: Sample, codes: Array) -> Segments:
        by = Coded(codes, objects(list(self._places)))
        return Segments(replace(sample, by=by), keep_empty=True)


def _renumbered(places: Mapping[Any, int], sample: Sample) -> Array:
    """A partition's segments by their places among those of all the rows."""
    assert sample.by is not None
    try:
        table = np.array([places[name] for name in segment_names(sample.by.values)], np.int32)
    except KeyError:
        raise rows_changed() from None
    return table[sample.by.codes]


def _rows_in(
    places: Mapping[Any, int], is_chosen: Array, sample: Sample
) -> list[tuple[Sample, Array]]:
    codes = _renumbered(places, sample)
    rows = np.flatnonzero(is_chosen[codes].reshape(len(sample), -1).any(axis=1))
    return [(replace(sample, by=None)[rows], codes[rows])]


def _sample(task: Task, types: Types, columns: Columns, index: int = 0) -> Sample:
    scores = {
        name: columns.numeric[name].astype(kind, copy=False).view(kind)
        for name, kind in types.items()
    }
    try:
        return task.sample(replace(columns, numeric=columns.numeric | scores), index)
    except KeyError:  # The first pass did not see this label.
        raise rows_changed() from None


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
    sample = _sample(task, types, columns, index)
    return InMemory(sample, 1).fold(jobs) | {_CHECKSUM: checksum(columns) if may_change else 0}


def _merge(
    merges: Mapping[Key, Callable[[Any, Any], Any]], left: dict[Key, Any], right: dict[Key, Any]
) -> dict[Key, Any]:
    return left | right | {key: merges[key](left[key], right[key]) for key in left if key in right}
