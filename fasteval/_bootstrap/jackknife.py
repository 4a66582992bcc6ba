"""The jackknife behind BCa's acceleration, as more sheets for the same sweep."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.units import Units
from fasteval._inputs.arrays import Array
from fasteval._kernels import draw
from fasteval._kernels.lanes import LANES
from fasteval._rows.sheets import Sheets

_MOST_ONE_BY_ONE = 512
_BLOCKS = 128
_LEAST_BLOCKS_PER_STRATUM = 8
_LEAST_SHARE_LEFT_OUT = 1e-7  # one observation in ten billion moves a metric by rounding error only


class Influences(NamedTuple):
    """A statistic's standard error, skewness and excess kurtosis, from its influence values."""

    standard_error: float = 0.0
    skewness: float = 0.0
    kurtosis: float = 0.0


@dataclass(frozen=True)
class Jackknife:
    """Lane j leaves out `removed[j]` of `weights[j]` like observations or blocks in `strata[j]`."""

    weights: Array
    removed: Array
    strata: Array
    blocks_per_stratum: int | None = None

    @classmethod
    def of(cls, units: Units) -> "Jackknife":
        """Leave out each unit if they are few, and otherwise random blocks of observations."""
        if len(units) > _MOST_ONE_BY_ONE:
            return cls.in_blocks(units.n_strata)
        sizes = units.sizes.astype(float)
        removed = np.minimum(sizes, np.ceil(np.sqrt(sizes * sizes.sum()) * _LEAST_SHARE_LEFT_OUT))
        return cls(
            sizes, removed, np.zeros(len(units), int) if units.strata is None else units.strata
        )

    @classmethod
    def in_blocks(cls, n_strata: int) -> "Jackknife":
        n_blocks = max(_LEAST_BLOCKS_PER_STRATUM, _BLOCKS // n_strata)
        ones = np.ones(n_blocks * n_strata)
        return cls(ones, ones, np.arange(n_strata).repeat(n_blocks), n_blocks)

    def __len__(self) -> int:
        return len(self.weights)

    def fill(self, units: Units, sheets: Sheets, key: np.uint64, first: int) -> None:
        if self.blocks_per_stratum is None:
            self._fill_one_by_one(units, sheets, first)
            return
        where = (self.blocks_per_stratum, key, first)
        draw.leave_out_blocks(units.row_sizes, units.row_starts, *where, sheets.narrow)
        if len(units.large[0]):
            draw.leave_out_shares(*units.large, *where, sheets.wide)
        units.join_pieces(sheets)

    def influences(self, values: Array) -> Influences:
        """Estimate the moments from each lane's value, centring the influences within strata."""
        defined = np.isfinite(values)
        weights, strata = self.weights[defined], self.strata[defined]
        if not len(weights):
            return Influences()
        sizes = np.bincount(strata, weights)[strata]
        centre = np.bincount(strata, weights * values[defined])[strata] / sizes
        change = (centre - values[defined]) / self.removed[defined]
        change -= np.bincount(strata, weights * change)[strata] / sizes
        influence = change * (sizes - 1) / sizes
        spread = math.sqrt(weights @ influence**2)
        if not spread:
            return Influences()
        third, fourth = (float(weights @ (influence / spread) ** power) for power in (3, 4))
        error = math.sqrt(weights @ (change * influence))
        return Influences(error, third, fourth - 3 / (weights.sum() + 1))

    def _fill_one_by_one(self, units: Units, sheets: Sheets, first: int) -> None:
        units.fill_observed(sheets)
        chosen = np.arange(first * LANES, min(len(self), (first + len(sheets.narrow)) * LANES))
        sheet, lane = np.divmod(chosen - first * LANES, LANES)
        slot, removed = units.slots[chosen], self.removed[chosen]
        for counts, rows in ((sheets.narrow, slot), (sheets.wide, ~slot)):
            here = rows >= 0
            counts[sheet[here], rows[here], lane[here]] -= removed[here].astype(counts.dtype)
