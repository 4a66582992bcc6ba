"""Counting rows in the even pieces that some bins are cut into."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, on_a_cache_line, stretches
from fasteval._kernels import locate
from fasteval._rows.locator import Locator

_IN_CACHE = 1 << 17
_EMPTY_PIECE = (0, 0, np.iinfo(np.int64).max, np.iinfo(np.int64).min)
_HITS_PER_PIECE = 2


def empty_pieces(n: int) -> Array:
    """A table of `n` empty pieces, in the layout of `locate.fill_pieces`."""
    table = _aligned(n)
    table.view("V32")[:] = np.array(_EMPTY_PIECE).view("V32")  # This is faster than by columns.
    return table


def _aligned(n: int) -> Array:
    """An uninitialized table whose rows each lie in one cache line, so one prefetch gets a row."""
    return on_a_cache_line(np.empty, (n, 4), np.int64)


class Hits(NamedTuple):
    """Rows as `locate.find_pieces` leaves them. `weights` is empty where all are 1."""

    places: Array
    keys: Array
    weights: Array


@dataclass(frozen=True)
class PieceCounts:
    """The rows counted so far: those in `tables`, and `hits` that are not entered yet.

    A partition can have fewer rows than there are pieces, and `+` must not change its
    operands, which Dask may use again. So rows wait until they are worth a copy of the table.
    """

    n_pieces: int
    tables: tuple[Array, ...] = ()
    hits: tuple[Hits, ...] = ()

    def __add__(self, other: "PieceCounts") -> "PieceCounts":
        both = PieceCounts(self.n_pieces, self.tables + other.tables, self.hits + other.hits)
        if len(both.tables) > 1 or both._n_hits > _HITS_PER_PIECE * self.n_pieces:
            return PieceCounts(self.n_pieces, (both._table(),))
        return both

    def absorb(self, other: "PieceCounts") -> "PieceCounts":
        """Like `+`, but it may add in place, so the caller must not use either operand again."""
        if not self.tables:
            return self + other
        other._add_to(self.tables[0])
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Enter the hits before pickling if that keeps the message to the size of one table."""
        if self.hits and (self.tables or self._n_hits > self.n_pieces):
            return PieceCounts, (self.n_pieces, (self._table(),))
        return PieceCounts, (self.n_pieces, self.tables, self.hits)

    @property
    def _n_hits(self) -> int:
        return sum(len(hits.places) for hits in self.hits)

    def counted(self) -> Array:
        """A row for each piece, as `locate.fill_pieces` leaves it."""
        return self._table() if self.hits or not self.tables else self.tables[0]

    def _table(self) -> Array:
        if self.tables:
            table = _aligned(self.n_pieces)
            table[:] = self.tables[0]
        else:
            table = empty_pieces(self.n_pieces)
        replace(self, tables=self.tables[1:])._add_to(table)
        return table

    def _add_to(self, table: Array) -> None:
        for other in self.tables:
            locate.add_pieces(other, table)
        for hits in self.hits:
            locate.fill_pieces(*hits, table)


class Splitting(NamedTuple):
    """Some bins, each to be cut into even pieces. `ranges` are as `locate.find_pieces` has them."""

    locator: Locator
    ranges: Array
    n_pieces: int

    def fill(self, scores: Array, positive: Array, weights: Array) -> PieceCounts:
        def of_rows(rows: slice) -> PieceCounts:
            scale, places = self.locator.scale, self.locator.bins(scores[rows])
            bits, keys = scale.bits(scores[rows]), np.empty(len(places), np.int64)
            locate.find_pieces(bits, scale.floating, positive[rows], self.ranges, places, keys)
            return PieceCounts(self.n_pieces, hits=(Hits(places, keys, weights[rows].copy()),))

        parts = map(of_rows, stretches(len(scores), _IN_CACHE))
        return reduce(PieceCounts.absorb, parts, PieceCounts(self.n_pieces))
