"""Rows dealt at random into buckets, which are then resampled in their place.

A bucket is a random sample of the independent units, so the buckets are independent units too, and
resampling them gives any smooth statistic the same spread. All rows of a group share a bucket.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.draws import Urn
from fasteval._bootstrap.units import Units, stream_key
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.coded import factorize
from fasteval._inputs.partitioned import rows_changed
from fasteval._kernels.buckets import deal
from fasteval._kernels.lanes import LANES
from fasteval._rows.keys import Scale
from fasteval._rows.locator import Locator
from fasteval._rows.sample import Sample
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
class Dealer:
    """Deals rows to buckets: `width` for each stratum, and one more that is never resampled.

    Attributes:
        groups: The keys of all the groups, sorted, if they are few enough to have a bucket each.
    """

    seed: int
    width: int
    n_strata: int = 1
    groups: Array | None = None

    @classmethod
    def of(cls, seed: int, n_strata: int, groups: Array | None) -> "Dealer":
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


class Drawing(NamedTuple):
    """How buckets are resampled. `slots` has each one's row in the sheets, then a row of ones."""

    urn: Urn
    slots: Array

    @classmethod
    def plain(cls, dealer: Dealer, strata: Array | None = None) -> "Drawing":
        """Resample the buckets as they are. If each holds one group, they can have `strata`."""
        n_strata = 1 if strata is None else int(strata.max()) + 1
        units = Units(np.ones(dealer.n_drawn, np.uint8), strata, n_strata)
        constant = np.full(dealer.n_strata + 1, ~len(units.wide_units), np.int32)
        return cls(Urn(units, Sheets.with_constant), np.append(units.slots, constant))

    @classmethod
    def of_fixed_size(cls, dealer: Dealer, sizes: Array, firmness: float) -> "Drawing":
        """Rescale each resampled stratum to its observed size, which uneven buckets would vary.

        That matters to strata and to metrics that are not ratios. A `firmness` below 1 leaves the
        size as much variance as the groups' own uneven sizes give it.
        """
        n_strata, width, n_drawn = dealer.n_strata, dealer.width, dealer.n_drawn
        units = Units(np.ones(n_drawn, np.uint8), np.arange(n_strata).repeat(width), n_strata)
        drawn, fixed = sizes[:n_drawn].reshape(n_strata, 1, width), sizes[n_drawn:, None, None]
        totals = drawn.sum(axis=-1, keepdims=True) + fixed
        is_narrow = units.slots >= 0

        def prepare(sheets: Sheets) -> Sheets:
            wide = np.ones((len(sheets.wide), dealer.n_buckets + 1, LANES))
            counts = wide[:, :n_drawn]
            counts[:, is_narrow] = sheets.narrow[:, units.slots[is_narrow]]
            counts[:, ~is_narrow] = sheets.wide[:, ~units.slots[~is_narrow]]
            counts = counts.reshape(-1, n_strata, width, LANES)
            found = np.einsum("sw,bswl->bsl", drawn[:, 0], counts)[:, :, None] + fixed
            scale = np.nan_to_num(ratio(totals + 0 * found, found), nan=1.0) ** firmness
            wide[:, :n_drawn] = (counts * scale).reshape(-1, n_drawn, LANES)
            wide[:, n_drawn:-1] = scale[:, :, 0]
            return Sheets(sheets.narrow, wide)

        return cls(Urn(units, prepare), ~np.arange(dealer.n_buckets + 1, dtype=np.int32))


def few_groups(keys: Array) -> Array | None:
    """The distinct keys in order, unless they are too many for a bucket each."""
    if len(np.unique(keys[:: len(keys) // (4 * MOST_OWN_BUCKETS) + 1])) > MOST_OWN_BUCKETS:
        return None
    found = factorize(keys).values.astype(np.int64)
    return np.sort(found) if len(found) <= MOST_OWN_BUCKETS else None
