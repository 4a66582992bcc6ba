"""The block loop: draw a few sheets, hand them to a statistic, keep only what it returns."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fasteval._bootstrap.jackknife import Jackknife
from fasteval._bootstrap.units import Units, stream_key
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.limits import memory_budget, require_memory
from fasteval._kernels.lanes import LANES
from fasteval._kernels.threads import in_threads
from fasteval._rows.sheets import Sheets

# Takes sheets, and returns an array whose last axis has an element for each of their lanes.
Statistic: TypeAlias = Callable[[Sheets], Array]

# A block has enough work to outweigh Python's overhead, unless its sheets would leave the cache.
_BLOCK_WORK, _BLOCK_BYTES = 1 << 25, 1 << 22
_CALL_WORK, _CALLS_HIDDEN, _MOST_BLOCK_BYTES = 1 << 20, 32, 1 << 25
_SLOW_BYTES = 1 << 28


def n_sheets_for(n_lanes: int) -> int:
    return -(-n_lanes // LANES)


@dataclass(frozen=True)
class Resampler:
    """Runs a statistic over resamples, a block of sheets at a time.

    Each sheet has its own random stream, so nothing depends on threads or on block sizes.

    Attributes:
        work: About how many entries the statistic reads for one resample.
        advance: Called with the share of the work that a block has finished.
        n_calls: About how many NumPy calls the statistic makes, whatever the size of a block.
    """

    units: Units
    seed: object
    n_threads: int
    work: int
    advance: Callable[[float], None] = lambda share: None
    n_calls: int = 0

    def blocks(
        self, statistic: Statistic, n_resamples: int, jackknife: Jackknife | None = None
    ) -> Iterator[tuple[slice, Array]]:
        """The statistic for consecutive lanes: whole sheets of resamples, then the jackknife."""
        draw_key, jackknife_key = (stream_key(self.seed, use) for use in ("resample", "jackknife"))
        n_drawn = n_sheets_for(n_resamples)
        n_sheets = n_drawn + n_sheets_for(len(jackknife or ()))
        sheet_bytes = self.units.sheet_bytes
        remedy = "Pass the columns as Dask arrays, or set `n_resamples=0`."
        require_memory(sheet_bytes, f"Resampling {len(self.units):,} units", remedy)
        cost = max(sheet_bytes, self.work * LANES)
        room = min(_BLOCK_BYTES * max(1, self.n_calls // _CALLS_HIDDEN), _MOST_BLOCK_BYTES)
        per_block = min(max(_BLOCK_WORK, self.n_calls * _CALL_WORK) // cost, room // sheet_bytes)
        blocks = list(stretches(n_sheets, max(1, per_block)))
        mine = threading.local()  # reusing the sheets saves faulting their pages in again
        self.units.prepare()

        def run_block(block: slice) -> tuple[slice, Array]:
            if not hasattr(mine, "sheets"):
                mine.sheets = self.units.blank(blocks[0].stop)
            sheets = mine.sheets.part(0, block.stop - block.start)
            border = min(max(n_drawn, block.start), block.stop)
            if border > block.start:
                drawn = sheets.part(0, border - block.start)
                self.units.draw(drawn, draw_key, block.start)
            if jackknife is not None and border < block.stop:
                left_out = sheets.part(border - block.start, None)
                jackknife.fill(self.units, left_out, jackknife_key, border - n_drawn)
            return slice(block.start * LANES, block.stop * LANES), statistic(sheets)

        n_threads = min(self.n_threads, len(blocks), memory_budget() // sheet_bytes)
        for lanes, values in in_threads(run_block, blocks, n_threads, slow=cost > _SLOW_BYTES):
            self.advance((lanes.stop - lanes.start) / (n_sheets * LANES))
            yield lanes, values

    def replicates(self, statistic: Statistic, n_resamples: int) -> Array:
        return self.with_jackknife(statistic, n_resamples, None)[0]

    def with_jackknife(
        self, statistic: Statistic, n_resamples: int, jackknife: Jackknife | None
    ) -> tuple[Array, Array]:
        """The statistic under each resample, and under each lane of the jackknife."""
        border, n_left_out = n_sheets_for(n_resamples) * LANES, len(jackknife or ())
        n_lanes = border + n_sheets_for(n_left_out) * LANES
        collected = np.empty(0)
        for lanes, values in self.blocks(statistic, n_resamples, jackknife):
            if not lanes.start:
                collected = np.empty((*values.shape[:-1], n_lanes))
            collected[..., lanes] = values
        return collected[..., :n_resamples], collected[..., border : border + n_left_out]
