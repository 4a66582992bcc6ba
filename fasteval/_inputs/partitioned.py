"""Columns that are never in memory all at once: Dask collections, and files read in batches.

The rest of the library sees either as `Partitions`, which runs a function on every partition and
merges what comes back. The order of merging is fixed, so the outcome does not depend on timing.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import partial, reduce
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.cells import Kind
from fasteval._inputs.coded import looked_up, objects
from fasteval._inputs.columns import (
    Cite,
    Columns,
    Fault,
    Given,
    LeftOut,
    Rules,
    inspect_columns,
    raise_first,
    require_rows,
    require_usable_totals,
    weight_totals,
    without_weightless,
)
from fasteval._inputs.dask_pieces import Pieces
from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import require_few_classes
from fasteval._kernels.keys import mix_rows

Batch: TypeAlias = Mapping[str, Any]

Summary = TypeVar("Summary")
Runner: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

# A summary waits in a worker's memory at each level of a tree of merges, but only one waits in a
# chain. So the tree is kept shallow: each of its nodes is a chain of this many.
_CHAIN = 16
ROWS_PER_PARTITION = 1 << 40  # Rows are numbered as if each partition had this many.

_STRETCH = 1 << 16


@dataclass(frozen=True)
class Batches:
    """Each call of `read` starts a pass that yields the same batches (one at least) in order.

    A batch holds every column, by key. A `Coded` column's values may differ between batches, and
    class probabilities have shape (rows, classes).

    Attributes:
        may_change: Whether a pass reads something that others could write to.
        is_delayed: Whether the batches are Dask's delayed objects.
    """

    read: Callable[[], Iterator[Batch]]
    may_change: bool = True
    is_delayed: bool = False

    def column(self, key: str) -> "BatchColumn":
        return BatchColumn(self, key)


@dataclass(frozen=True)
class BatchColumn:
    """Stands in for an array. Columns of the same `batches` are read together, in one pass.

    Attributes:
        headers: The names of its columns, if it has several that are named.
        order: Its categories, if they are ordered.
        picks: Which of its columns to take, if they are to be in another order.
    """

    batches: Batches
    key: str
    headers: tuple[str, ...] | None = None
    order: tuple[Any, ...] | None = None
    picks: tuple[int, ...] | None = None

    def of(self, batch: Batch) -> Any:
        return batch[self.key] if self.picks is None else batch[self.key][:, list(self.picks)]

    def reordered(self, order: Sequence[int]) -> "BatchColumn":
        headers = self.headers and tuple(self.headers[place] for place in order)
        return replace(self, headers=headers, picks=tuple(order))


class Partitions(Protocol):
    may_repeat_merges: bool  # If a merge may be run twice, it must not change its operands.
    may_change: bool  # whether a later pass could give other rows

    def __iter__(self) -> Iterator[Given]:
        """The partitions one by one, in this process."""

    def summarize(
        self,
        function: Callable[[int, Given], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        """One pass: `function(index, columns)` for each partition, merged from left to right."""


def is_partitioned(given: Given) -> bool:
    return any(isinstance(column, BatchColumn) or is_dask(column) for column, _ in given.values())


def require_in_memory(given: Given, function: str) -> None:
    if is_partitioned(given):
        raise InputError(
            f"{function} would have to gather every row, and these are on Dask or too large for "
            "memory. Use evaluate, which does not. Dask columns that fit can be given as `data`."
        )


def open_partitions(given: Given, run: Runner) -> Partitions:
    """`run` is an ordered `map`, which spreads the batches of a file over threads."""
    present = {name: pair for name, pair in given.items() if pair[0] is not None}
    first = next(iter(present.values()))[0]
    kinds = {name: kind for name, (_, kind) in present.items()}
    if isinstance(first, BatchColumn) and first.batches.is_delayed:
        parts = list(first.batches.read())
        pieces = {name: list(map(column.of, parts)) for name, (column, _) in present.items()}
        return _DaskPartitions(kinds, Pieces(pieces, {}))
    if isinstance(first, BatchColumn):
        return _BatchPartitions(first.batches, present, run)
    if eager := [name for name, (column, _) in present.items() if not is_dask(column)]:
        raise InputError(
            f"`{eager[0]}` is in memory, but other columns are on Dask. Make all of them Dask "
            "arrays or series, for example with dask.array.from_array."
        )
    for name, (column, _) in present.items():
        if not column.ndim:
            raise InputError(f"`{name}` must be a column, but has no dimensions.")
    return _DaskPartitions(kinds, Pieces.of({name: own for name, (own, _) in present.items()}))


def inspect_partition(given: Given, rules: Rules, index: int) -> Columns:
    return inspect_columns(given, rules._replace(n_threads=1), index * ROWS_PER_PARTITION)


def rows_changed() -> InputError:
    return InputError(
        "The rows changed between two passes over them. Make sure that the files stay as they "
        "are, and that the Dask columns give the same values each time (seed them, or persist)."
    )


def is_dask(column: Any) -> bool:
    return hasattr(column, "__dask_graph__") and hasattr(column, "to_delayed")


class _BatchPartitions:
    may_repeat_merges = False

    def __init__(self, batches: Batches, given: Given, run: Runner) -> None:
        self._batches, self._given, self._run = batches, given, run
        self.may_change = batches.may_change

    def __iter__(self) -> Iterator[Given]:
        for batch in self._batches.read():
            yield {name: (column.of(batch), kind) for name, (column, kind) in self._given.items()}

    def summarize(self, function: Callable[..., Any], merge: Callable[..., Any]) -> Any:
        return reduce(merge, self._run(lambda numbered: function(*numbered), enumerate(self)))


class _DaskPartitions:
    may_repeat_merges = may_change = True

    def __init__(self, kinds: Mapping[str, Kind], pieces: Pieces) -> None:
        self._kinds, self._pieces = kinds, pieces
        self._parts = pieces.side_by_side() or pieces.aligned()

    def __iter__(self) -> Iterator[Given]:
        import dask

        for part in self._parts:
            pairs = zip(dask.compute(*part), self._kinds.values(), strict=True)
            yield dict(zip(self._kinds, pairs, strict=True))

    def summarize(self, function: Callable[..., Any], merge: Callable[..., Any]) -> Any:
        summary = self._compute(function, merge)
        if summary is None:
            self._parts = self._pieces.aligned()
            summary = self._compute(function, merge)
        if summary is None:
            raise rows_changed()
        return summary.content

    def _compute(self, function: Callable[..., Any], merge: Callable[..., Any]) -> "_Opaque | None":
        """The merged summary, or None if the columns of some partition differ in length."""
        import dask

        # The functions are wrapped, so that Dask ships each once and seeks no tasks inside it.
        shared = dask.delayed(_Opaque((function, self._kinds)), traverse=False)
        merging = dask.delayed(_Opaque(merge), traverse=False)
        level = [
            dask.delayed(_summarize_partition)(shared, index, *columns)
            for index, columns in enumerate(self._parts)
        ]
        merged = partial(dask.delayed(_merge_summaries), merging)
        while len(level) > 1:
            level = [reduce(merged, level[run]) for run in stretches(len(level), _CHAIN)]
        return level[0].compute()


class _Opaque:
    def __init__(self, content: Any) -> None:
        self.content = content

    def __sizeof__(self) -> int:
        """By this Dask decides which operand of a merge to move, and what to spill to disk."""
        return _bytes_in(self.content)


def _bytes_in(content: Any) -> int:
    if is_dataclass(content):
        content = vars(content)
    if isinstance(content, dict):
        content = list(content.values())
    if isinstance(content, tuple | list):
        return sum(map(_bytes_in, content))
    return content.nbytes if isinstance(content, np.ndarray) else 0


def _summarize_partition(shared: _Opaque, index: int, *columns: Any) -> _Opaque | None:
    if len({len(column) for column in columns}) > 1:
        return None
    function, kinds = shared.content
    given = {name: (column, kinds[name]) for name, column in zip(kinds, columns, strict=True)}
    return _Opaque(function(index, given))


def _merge_summaries(merge: _Opaque, left: _Opaque | None, right: _Opaque | None) -> _Opaque | None:
    return _Opaque(merge.content(left.content, right.content)) if left and right else None


@dataclass(frozen=True)
class _Part:
    """What the pass has found in one or more partitions.

    `n_kept` counts rows of weight 0 too. `summary` is None where no row is left.
    """

    n_given: int
    n_kept: int
    left_out: LeftOut
    faults: tuple[Fault, ...]
    totals: dict[str, float]
    labels: dict[str, dict[Any, None]]
    summary: Any


def first_pass(
    partitions: Partitions,
    given: Given,
    rules: Rules,
    cite: Cite | None,
    summarize: Callable[[int, Columns], Summary],
    merge: Callable[[Summary, Summary], Summary],
) -> tuple[Summary, dict[str, Array], LeftOut]:
    """The merged summary, the distinct values of each column of labels, and the rows left out."""
    whole = partitions.summarize(partial(_inspect, summarize, rules), partial(_merge, merge))
    raise_first(whole.faults, given, cite)
    require_rows(whole.n_kept, whole.left_out)
    require_usable_totals(whole.totals)
    found = {name: objects(list(values)) for name, values in whole.labels.items()}
    return whole.summary, found, whole.left_out


def _inspect(summarize: Callable[..., Any], rules: Rules, index: int, given: Given) -> _Part:
    columns = inspect_partition(given, rules, index)
    counts = (columns.n_given, columns.n_rows, columns.left_out)
    if columns.faults or not columns.n_rows:
        return _Part(*counts, columns.faults, {}, {}, None)
    weighty = without_weightless(columns)
    labels = {}
    for name, column in weighty.coded.items():
        if name in given and given[name][1] == "label":  # `by` may be given in parts.
            require_few_classes(len(column.values), name)
            labels[name] = dict.fromkeys(column.values.tolist())
    summary = summarize(index, weighty) if weighty.n_rows else None
    return _Part(*counts, (), weight_totals(weighty), labels, summary)


def _merge(merge: Callable[[Any, Any], Any], left: _Part, right: _Part) -> _Part:
    labels = {name: left.labels.get(name, {}) | values for name, values in right.labels.items()}
    for name, values in labels.items():
        require_few_classes(len(values), name)
    totals = Counter(left.totals)
    totals.update(right.totals)
    n_before = left.n_given
    faults = (*left.faults, *(replace(f, position=f.position + n_before) for f in right.faults))
    summaries = [part.summary for part in (left, right) if part.summary is not None]
    return _Part(
        left.n_given + right.n_given,
        left.n_kept + right.n_kept,
        left.left_out + right.left_out,
        faults,
        dict(totals),
        left.labels | labels,
        merge(*summaries) if len(summaries) == 2 else next(iter(summaries), None),
    )


def checksum(columns: Columns) -> int:
    """It ignores the order of the rows, which a shuffle may change without harm."""
    tables = {
        name: np.array([zlib.crc32(ascii(value).encode()) for value in own.values.tolist()])
        for name, own in columns.coded.items()
    }
    total = 0
    for rows in stretches(columns.n_rows, _STRETCH):
        states = np.zeros(rows.stop - rows.start, np.uint64)
        labels = (looked_up(tables[name], own.codes[rows]) for name, own in columns.coded.items())
        for cells in (*labels, *(own[rows] for own in columns.numeric.values())):
            cells = cells.astype(float) if cells.itemsize > 8 else cells
            mix_rows(cells.view(f"u{cells.itemsize}").reshape(len(states), -1), states)
        total += int(states.sum())
    return total
