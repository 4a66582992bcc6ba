"""Columns that are never in memory all at once: Dask collections, and files read in batches.

The rest of the library sees either as `Partitions`, which runs a function on every partition and
merges what comes back. The order of merging is fixed, so the outcome does not depend on timing.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, Protocol, TypeAlias, TypeVar

from fasteval._inputs.arrays import stretches
from fasteval._inputs.batches import BatchColumn, Batches
from fasteval._inputs.cells import Kind
from fasteval._inputs.columns import Columns, Given, Rules, inspect_columns
from fasteval._inputs.dask_pieces import Pieces
from fasteval._inputs.errors import InputError

Summary = TypeVar("Summary")
Runner: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

# A summary waits in a worker's memory at each level of a tree of merges, but only one waits in a
# chain. So runs of this many partitions are merged one by one, and only the runs form a tree.
_CHAIN = 16
ROWS_PER_PARTITION = 1 << 40  # Rows are numbered as if each partition had this many.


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
            "memory. Use evaluate, which does not, or call .compute() on Dask columns first."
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
        merged, length = partial(dask.delayed(_merge_summaries), merging), _CHAIN
        while len(level) > 1:
            level, length = [reduce(merged, level[run]) for run in stretches(len(level), length)], 2
        return level[0].compute()


class _Opaque:
    def __init__(self, content: Any) -> None:
        self.content = content


def _summarize_partition(shared: _Opaque, index: int, *columns: Any) -> _Opaque | None:
    if len({len(column) for column in columns}) > 1:
        return None
    function, kinds = shared.content
    given = {name: (column, kinds[name]) for name, column in zip(kinds, columns, strict=True)}
    return _Opaque(function(index, given))


def _merge_summaries(merge: _Opaque, left: _Opaque | None, right: _Opaque | None) -> _Opaque | None:
    return _Opaque(merge.content(left.content, right.content)) if left and right else None
