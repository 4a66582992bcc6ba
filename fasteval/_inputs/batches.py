"""A table too large for memory, which can be read again and again, a batch of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded

Batch: TypeAlias = dict[str, Array | Coded]


@dataclass(frozen=True)
class Batches:
    """Each call of `read` starts a pass that yields the same batches (one at least) in order.

    A batch holds every column, by key. A `Coded` column's values may differ between batches, and
    class probabilities have shape (rows, classes).
    """

    read: Callable[[], Iterator[Batch]]

    def column(self, key: str) -> "BatchColumn":
        return BatchColumn(self, key)


@dataclass(frozen=True)
class BatchColumn:
    """Stands in for an array. Columns of the same `batches` are read together, in one pass."""

    batches: Batches
    key: str
