"""Sums by cell and bucket, which rows are folded into and which partitions can merge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.buckets import add_looked_up, add_to_table
from fasteval._rows.picking import at_rows
from fasteval._rows.sheets import product

_LISTED, _SKIPPED = -1, -2


@dataclass(frozen=True)
class Sums:
    """Sums by cell and bucket. Cells with many entries are `dense`, and the others are `listed`.

    Attributes:
        listed: Arrays of `cell * n_buckets + bucket`, with their values. A key may repeat.
        n_settled: How many entries were listed when the repeats were last added up.
    """

    n_buckets: int
    dense: dict[int, Array]
    listed: list[tuple[Array, Array]]
    n_settled: int = 0

    @classmethod
    def of(
        cls, places: Array, cell_of: Array, counts: Array, buckets: Array, values: Array, n: int
    ) -> "Sums":
        """Add each value to one of `n` buckets of the cell `cell_of[place]`, unless that is -1.

        `counts` has about how many entries each cell gets. Empty `places` are all 0, and empty
        `values` all 1.
        """
        (crowded,) = np.nonzero(4 * counts >= n)
        columns = np.append(np.full(len(counts), _LISTED), _SKIPPED).astype(np.int32)
        columns[crowded] = np.arange(len(crowded))
        table, left = np.zeros((len(crowded), n)), np.empty(len(buckets), np.int32)
        left = left[: add_to_table(places, columns[cell_of], buckets, values, table, left)]
        cells = cell_of.take(places.take(left)) if len(places) else cell_of[0]
        keys = cells * np.int64(n) + buckets.take(left)
        listed = [(keys, at_rows(values, left) if len(values) else np.ones(len(left)))]
        return cls(n, dict(zip(crowded.tolist(), table, strict=True)), listed)

    @classmethod
    def looked_up(
        cls, places: Array, table: Array, buckets: Array, weights: Array, n: int
    ) -> "Sums":
        """The sums of a single cell, to which each entry adds `table[place]` times its weight."""
        if 4 * len(places) < n:
            return cls(n, {}, [(buckets.astype(np.int64), product(table[places], weights))])
        sums = np.zeros(n)
        add_looked_up(places, table, buckets, weights, sums)
        return cls(n, {0: sums}, [])

    @classmethod
    def pooled(cls, parts: Sequence[tuple["Sums", Array]]) -> "Sums":
        """Add up several `Sums`, each paired with an array that maps its cells to the new ones."""
        n, listed = parts[0][0].n_buckets, []
        for own, cell_of in parts:
            for keys, values in own.listed:
                cells, buckets = np.divmod(keys, n)
                listed.append((cell_of[cells], buckets.astype(np.int32), values))
        cells, buckets, values = (np.concatenate(column) for column in zip(*listed, strict=True))
        counts = np.bincount(cells, minlength=max(own.max() for _, own in parts) + 1)
        for own, cell_of in parts:
            counts[cell_of[list(own.dense)]] = n
        pooled = cls.of(cells, np.arange(len(counts)), counts, buckets, values, n)
        for own, cell_of in parts:
            for cell, sums in own.dense.items():
                pooled.dense[int(cell_of[cell])] += sums
        return pooled

    def __add__(self, other: "Sums") -> "Sums":
        both = {
            cell: own + other.dense[cell] for cell, own in self.dense.items() if cell in other.dense
        }
        dense, n_settled = self.dense | other.dense | both, max(self.n_settled, other.n_settled)
        added = Sums(self.n_buckets, dense, self.listed + other.listed, n_settled)
        if sum(len(keys) for keys, _ in added.listed) <= 2 * max(self.n_buckets, n_settled):
            return added
        keys, values = settled(added.listed)
        return Sums(self.n_buckets, dense, [(keys, values)], len(keys))

    def entries(self) -> tuple[Array, Array, Array]:
        """The cells, buckets and values of the sums that are not 0, in order of cell."""
        n = self.n_buckets
        dense = [(cell * n + np.arange(n), self.dense[cell]) for cell in sorted(self.dense)]
        keys, values = settled([*dense, *self.listed])
        cells, buckets = np.divmod(keys, n)
        return cells, buckets, values


def settled(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The distinct keys in order, and the sum of the values of each, unless that is 0."""
    keys, values = (np.concatenate(own) for own in zip(*parts, strict=True))
    if len(keys) and keys.max() < 4 * len(keys):
        sums = np.bincount(keys, values)
        (keys,) = sums.nonzero()
        return keys, sums[keys]
    order = np.argsort(keys, kind="stable")
    keys, values = keys.take(order), values.take(order)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    sums = np.add.reduceat(values, starts) if len(starts) else values
    return keys[starts][sums != 0], sums[sums != 0]
