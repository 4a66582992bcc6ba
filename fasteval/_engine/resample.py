"""The one resampling loop: draw a few sheets, read statistics off them, and keep only those."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fasteval._engine.task import Settings
from fasteval._engine.units import Units, stream_key
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.limits import memory_budget, require_memory
from fasteval._kernels import draw
from fasteval._kernels.count import describe
from fasteval._kernels.lanes import LANES
from fasteval._kernels.threads import in_threads
from fasteval._rows.sheets import Sheets
from fasteval._show.progress import Progress

_MOST_ONE_BY_ONE = 512
_BLOCKS = 128
_LEAST_BLOCKS_PER_STRATUM = 8
_LEAST_SHARE_LEFT_OUT = 1e-7  # one observation in ten billion moves a metric by rounding error only


class Influences(NamedTuple):
    """The skewness and excess kurtosis of statistics, from their influence values."""

    skewness: Array
    kurtosis: Array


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
        is_defined, (order, firsts, strata) = np.isfinite(values), self._by_stratum
        weights = (self.weights * is_defined)[..., order]
        values = np.where(is_defined, values, 0)[..., order]

        def in_stratum(own: Array) -> Array:
            sums = np.add.reduceat(own, firsts, axis=-1)
            return sums if len(firsts) == 1 else sums[..., strata]

        sizes = np.maximum(in_stratum(weights), 1)
        change = (in_stratum(weights * values) / sizes - values) / self.removed[order]
        influence = (change - in_stratum(weights * change) / sizes) * ((sizes - 1) / sizes)
        spread = np.sqrt((weights * influence**2).sum(axis=-1, keepdims=True))
        influence = np.divide(influence, spread, out=0 * influence, where=weights * spread > 0)
        cubes = weights * influence * influence * influence
        excess = (cubes * influence).sum(axis=-1) - 3 / (weights.sum(axis=-1) + 1)
        return Influences(cubes.sum(axis=-1), np.where(spread[..., 0] > 0, excess, 0))

    @cached_property
    def _by_stratum(self) -> tuple[Any, Array, Array]:
        """The lanes in order of stratum, where each stratum starts, and each lane's stratum."""
        if not self.strata.any():
            return slice(None), np.zeros(1, int), self.strata
        order = np.argsort(self.strata, kind="stable")
        _, firsts, strata = np.unique(self.strata[order], return_index=True, return_inverse=True)
        return order, firsts, strata

    def _fill_one_by_one(self, units: Units, sheets: Sheets, first: int) -> None:
        units.fill_observed(sheets)
        chosen = np.arange(first * LANES, min(len(self), (first + len(sheets.narrow)) * LANES))
        sheet, lane = np.divmod(chosen - first * LANES, LANES)
        slot, removed = units.slots[chosen], self.removed[chosen]
        for counts, rows in ((sheets.narrow, slot), (sheets.wide, ~slot)):
            here = rows >= 0
            counts[sheet[here], rows[here], lane[here]] -= removed[here].astype(counts.dtype)


# Takes sheets, and returns an array whose last axis has an element for each of their lanes.
Statistic: TypeAlias = Callable[[Sheets], Array]

Advance: TypeAlias = Callable[[float], None]  # Takes the share of the work that was just done.

# A block has enough work to outweigh Python's overhead, unless it would leave the cache.
_BLOCK_WORK, _BLOCK_BYTES = 1 << 25, 1 << 22
_CALL_WORK, _CALLS_HIDDEN, _MOST_BLOCK_BYTES = 1 << 20, 32, 1 << 25
_SLOW_BYTES = 1 << 28
_IN_CACHE = 1 << 15


def n_sheets_for(n_lanes: int) -> int:
    return -(-n_lanes // LANES)


class Sampler(NamedTuple):
    """The units to draw, and what turns their counts into the sheets that statistics read."""

    units: Units
    prepare: Callable[[Sheets], Sheets] = lambda sheets: sheets

    def as_observed(self) -> Sheets:
        sheets = self.units.blank(1)
        self.units.fill_observed(sheets)
        return self.prepare(sheets)


class Output(NamedTuple):
    """A statistic, and the place `at` which its values go in `out`.

    The last axis of `out` has the resamples, and then the lanes of any jackknife.

    Attributes:
        work: About how many entries the statistic reads for one resample.
        n_calls: About how many NumPy calls it makes, whatever the size of a block.
    """

    statistic: Statistic
    out: Array
    work: int
    n_calls: int = 0
    at: tuple[Any, ...] = (...,)


def resample(
    sampler: Sampler,
    outputs: Sequence[Output],
    settings: Settings,
    advance: Advance | None = None,
    jackknife: Jackknife | None = None,
) -> None:
    """Fill the outputs, a block of sheets at a time. Without `advance`, it shows its own progress.

    Each sheet has its own random stream, so nothing depends on threads or on block sizes.
    """
    if advance is None:
        with Progress("Resampling", 1, settings.progress) as bar:
            return resample(sampler, outputs, settings, bar.advance, jackknife)
    units, n_resamples, n_left_out = sampler.units, settings.n_resamples, len(jackknife or ())
    draw_key, jackknife_key = (stream_key(settings.seed, use) for use in ("resample", "jackknife"))
    n_drawn, sheet_bytes = n_sheets_for(n_resamples), units.sheet_bytes
    n_sheets = n_drawn + n_sheets_for(n_left_out)
    remedy = "Pass the columns as Dask arrays, or set `n_resamples=0`."
    require_memory(sheet_bytes, f"Resampling {len(units):,} units", remedy)
    cost = max(sheet_bytes, LANES * sum(own.work for own in outputs))
    blocks = list(stretches(n_sheets, _block_size(outputs, cost, sheet_bytes)))
    mine = threading.local()  # Reusing the sheets saves faulting their pages in again.
    units.prepare()

    def run_block(block: slice) -> int:
        if not hasattr(mine, "sheets"):
            mine.sheets = units.blank(blocks[0].stop)
        sheets, places = mine.sheets.part(0, block.stop - block.start), []
        border = min(max(n_drawn - block.start, 0), len(sheets.narrow))
        if border:
            units.draw(sheets.part(0, border), draw_key, block.start)
            places.append(
                (0, block.start * LANES, min((block.start + border) * LANES, n_resamples))
            )
        if jackknife is not None and border < len(sheets.narrow):
            first = block.start + border - n_drawn
            jackknife.fill(units, sheets.part(border, None), jackknife_key, first)
            stop = min((block.stop - n_drawn) * LANES, n_left_out)
            places.append((border * LANES, n_resamples + first * LANES, n_resamples + stop))
        sheets = sampler.prepare(sheets)
        for statistic, out, _, _, at in outputs:
            values = statistic(sheets)
            for lane, start, stop in places:
                out[(*at, slice(start, stop))] = values[..., lane : lane + stop - start]
        return block.stop - block.start

    n_threads = min(settings.n_threads, len(blocks), memory_budget() // sheet_bytes)
    for n_done in in_threads(run_block, blocks, n_threads, slow=cost > _SLOW_BYTES):
        advance(n_done / n_sheets)
    return None


def _block_size(outputs: Sequence[Output], cost: int, sheet_bytes: int) -> int:
    n_calls = sum(own.n_calls for own in outputs)
    room = min(_BLOCK_BYTES * max(1, n_calls // _CALLS_HIDDEN), _MOST_BLOCK_BYTES)
    n_values = max((own.out[(*own.at, 0)].size for own in outputs), default=0)
    n_cached = room // max(sheet_bytes, 8 * LANES * n_values)
    return max(1, min(max(_BLOCK_WORK, n_calls * _CALL_WORK) // cost, n_cached))


class Spread(NamedTuple):
    """The number, mean and standard deviation of the replicates that are not NaN."""

    n_defined: Array
    mean: Array
    standard_error: Array


def spread_of(replicates: Array) -> Spread:
    """Over the last axis. The standard error is exactly 0 if all the replicates are equal."""
    shape, n_resamples = replicates.shape[:-1], replicates.shape[-1]
    rows = replicates.reshape(math.prod(shape), n_resamples).astype(float, copy=False)
    n, found = np.zeros(len(rows), np.int64), np.full((2, len(rows)), np.nan)
    for part in stretches(len(rows) if n_resamples else 0, _IN_CACHE // (n_resamples or 1) + 1):
        describe(np.ascontiguousarray(rows[part]), n[part], found[0, part], found[1, part])
    return Spread(n.reshape(shape), found[0].reshape(shape), found[1].reshape(shape))
