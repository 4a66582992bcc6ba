"""A table too large for memory, which can be read again and again, a batch of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

Batch: TypeAlias = Mapping[str, Any]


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
