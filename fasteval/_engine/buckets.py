"""Rows dealt at random into buckets, which are then resampled in their place.

A bucket is a random sample of the independent units, so the buckets are independent units too, and
resampling them gives any smooth statistic the same spread. All rows of a group share a bucket.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fasteval._engine.resample import Sampler
from fasteval._engine.units import Units, stream_key
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.coded import factorize
from fasteval._inputs.partitioned import rows_changed
from fasteval._kernels.count import add_looked_up, add_to_table, deal
from fasteval._kernels.lanes import LANES
from fasteval._rows.counting import at_rows
from fasteval._rows.sample import Sample
from fasteval._rows.scores import Locator, Scale
from fasteval._rows.sheets import Sheets, product

# The choice of buckets moves a standard error by about 1 / sqrt(2 * N_BUCKETS), which is 0.8%.
N_BUCKETS = 8192
MOST_OWN_BUCKETS = 4096

_LEAST_WIDTH = 64
_MOST_PIECES = 16
_IN_SEQUENCE, _UNSTRATIFIED = np.empty(0, np.int64), np.empty(0, np.uint8)


class Layer(NamedTuple):
    """Each row's bucket, and its weight in that bucket. Empty `weights` are all 1."""

    buckets: Array
    weights: Array


@dataclass(frozen=True)
class Bucketing:
    """Deals rows to buckets: `width` for each stratum, and one more that is never resampled.

    Attributes:
        groups: The keys of all the groups, sorted, if they are few enough to have a bucket each.
    """

    seed: int
    width: int
    n_strata: int = 1
    groups: Array | None = None

    @classmethod
    def of(cls, seed: int, n_strata: int, groups: Array | None) -> "Bucketing":
        if groups is not None:
            return cls(seed, len(groups), groups=groups)
        width = max(N_BUCKETS // n_strata // _LEAST_WIDTH, 1) * _LEAST_WIDTH
        return cls(seed, width, n_strata)

    @property
    def n_drawn(self) -> int:
        return self.n_strata * self.width

    @property
    def n_buckets(self) -> int:
        return self.n_drawn + self.n_strata

    def layers(self, sample: Sample) -> list[Layer]:
        """Deal the rows. A row's weights add up, over the layers, to its weight in the data."""
        design = sample.design
        if design.groups is not None:
            return [Layer(self._of_groups(sample, design.groups), design.observed_weights)]
        if design.frequency is None:
            return [Layer(self._dealt(sample, sample.ids, 0), design.observed_weights)]
        # The count of f observations has the variance of one observation of weight sqrt(f), so the
        # rest of their weight is held constant. A large f is dealt in pieces, to limit the skew.
        frequency = design.frequency.astype(float)
        n_pieces = np.minimum(np.ceil(frequency / _MOST_PIECES), _MOST_PIECES)
        root = np.sqrt(frequency / n_pieces)
        layers = [
            Layer(self._dealt(sample, sample.ids, piece), root * (piece < n_pieces))
            for piece in range(int(n_pieces.max()))
        ]
        strata = (
            sample.truth.astype(np.int32) if self.n_strata > 1 else np.zeros(len(sample), np.int32)
        )
        layers.append(Layer(self.n_drawn + strata, frequency - root * n_pieces))
        return [Layer(own.buckets, product(own.weights, design.drawn_weights)) for own in layers]

    def _of_groups(self, sample: Sample, keys: Array) -> Array:
        if self.groups is None:
            return self._dealt(sample, keys, 0)
        keys = keys.astype(np.int64, copy=False)
        # A locator takes scores in descending order, whose keys are their complements.
        buckets = Locator(Scale(keys.dtype), self.groups).bins(~keys)
        if (self.groups.take(buckets) != keys).any():
            raise rows_changed()
        return buckets

    def _dealt(self, sample: Sample, ids: Array | int, piece: int) -> Array:
        keys, first = (_IN_SEQUENCE, ids) if isinstance(ids, int) else (ids, 0)
        strata = sample.truth if self.n_strata > 1 else _UNSTRATIFIED
        buckets = np.empty(len(sample), np.int32)
        deal(keys, first, stream_key(self.seed, "buckets", piece), strata, self.width, buckets)
        return buckets


class BucketSampler(NamedTuple):
    """How buckets are resampled. `slots` has each one's row in the sheets, then a row of ones."""

    sampler: Sampler
    slots: Array

    @classmethod
    def plain(cls, bucketing: Bucketing, strata: Array | None = None) -> "BucketSampler":
        """Resample the buckets as they are. If each holds one group, they can have `strata`."""
        n_strata = 1 if strata is None else int(strata.max()) + 1
        units = Units(np.ones(bucketing.n_drawn, np.uint8), strata, n_strata)
        constant = np.full(bucketing.n_strata + 1, ~len(units.wide_units), np.int32)
        return cls(Sampler(units, Sheets.with_constant), np.append(units.slots, constant))

    @classmethod
    def of_fixed_size(cls, bucketing: Bucketing, sizes: Array, rescaling: float) -> "BucketSampler":
        """Rescale each resampled stratum to its observed size, which uneven buckets would vary.

        That matters to strata and to metrics that are not ratios. A `rescaling` below 1 leaves the
        size as much variance as the groups' own uneven sizes give it.
        """
        n_strata, width, n_drawn = bucketing.n_strata, bucketing.width, bucketing.n_drawn
        units = Units(np.ones(n_drawn, np.uint8), np.arange(n_strata).repeat(width), n_strata)
        drawn, fixed = sizes[:n_drawn].reshape(n_strata, 1, width), sizes[n_drawn:, None, None]
        totals = drawn.sum(axis=-1, keepdims=True) + fixed
        is_narrow = units.slots >= 0

        def prepare(sheets: Sheets) -> Sheets:
            wide = np.ones((len(sheets.wide), bucketing.n_buckets + 1, LANES))
            counts = wide[:, :n_drawn]
            counts[:, is_narrow] = sheets.narrow[:, units.slots[is_narrow]]
            counts[:, ~is_narrow] = sheets.wide[:, ~units.slots[~is_narrow]]
            counts = counts.reshape(-1, n_strata, width, LANES)
            found = np.einsum("sw,bswl->bsl", drawn[:, 0], counts)[:, :, None] + fixed
            scale = np.nan_to_num(ratio(totals + 0 * found, found), nan=1.0) ** rescaling
            wide[:, :n_drawn] = (counts * scale).reshape(-1, n_drawn, LANES)
            wide[:, n_drawn:-1] = scale[:, :, 0]
            return Sheets(sheets.narrow, wide)

        return cls(Sampler(units, prepare), ~np.arange(bucketing.n_buckets + 1, dtype=np.int32))


def few_groups(keys: Array) -> Array | None:
    """The distinct keys in order, unless they are too many for a bucket each."""
    if len(np.unique(keys[:: len(keys) // (4 * MOST_OWN_BUCKETS) + 1])) > MOST_OWN_BUCKETS:
        return None
    found = factorize(keys).values.astype(np.int64)
    return np.sort(found) if len(found) <= MOST_OWN_BUCKETS else None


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
