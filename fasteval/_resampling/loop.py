"""The block loop: draw a few sheets, hand them to a statistic, keep only what it returns."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fasteval._counts.readers import Sheets
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.limits import memory_budget, require_memory
from fasteval._kernels.lanes import LANES
from fasteval._kernels.threads import in_threads
from fasteval._resampling.jackknife import Jackknife
from fasteval._resampling.units import Units, stream_key

# Takes sheets, and returns an array whose last axis has an element for each of their lanes.
Statistic: TypeAlias = Callable[[Sheets], Array]

_BLOCK_BYTES = 1 << 22  # enough work to hide Python's share of a block
_SLOW_BYTES = 1 << 28


def n_sheets_for(n_lanes: int) -> int:
    return -(-n_lanes // LANES)


@dataclass(frozen=True)
class Resampler:
    """Each sheet has its own random stream, so nothing depends on threads or on block sizes.

    Attributes:
        work: About how many entries the statistic reads for one resample.
        advance: Called with the share of the resamples that a block has finished.
    """

    units: Units
    seed: int
    n_threads: int
    work: int
    advance: Callable[[float], None] = lambda share: None

    def blocks(self, statistic: Statistic, n_resamples: int) -> Iterator[tuple[slice, Array]]:
        """The statistic for consecutive ranges of resamples."""
        key = stream_key(self.seed, "resample")
        self.units.prepare()
        for lanes, values in self._run(
            statistic, n_resamples, lambda sheets, first: self.units.draw(sheets, key, first)
        ):
            self.advance((lanes.stop - lanes.start) / n_resamples)
            yield lanes, values

    def replicates(self, statistic: Statistic, n_resamples: int) -> Array:
        return _collect(self.blocks(statistic, n_resamples), n_resamples)

    def leave_out(self, statistic: Statistic, jackknife: Jackknife) -> Array:
        key = stream_key(self.seed, "jackknife")
        blocks = self._run(
            statistic, len(jackknife), lambda s, first: jackknife.fill(self.units, s, key, first)
        )
        return _collect(blocks, len(jackknife))

    def _run(
        self, statistic: Statistic, n_lanes: int, fill: Callable[[Sheets, int], None]
    ) -> Iterator[tuple[slice, Array]]:
        sheet_bytes = self.units.sheet_bytes
        remedy = "Pass the columns as Dask arrays, or set `n_resamples=0`."
        require_memory(sheet_bytes, f"Resampling {len(self.units):,} units", remedy)
        cost = max(sheet_bytes, self.work * LANES)
        blocks = list(stretches(n_sheets_for(n_lanes), max(1, _BLOCK_BYTES // cost)))
        mine = threading.local()  # reusing the sheets saves faulting their pages in again

        def run_block(block: slice) -> tuple[slice, Array]:
            if not hasattr(mine, "sheets"):
                mine.sheets = self.units.blank(blocks[0].stop)
            sheets = Sheets(*(counts[: block.stop - block.start] for counts in mine.sheets))
            fill(sheets, block.start)
            lanes = slice(block.start * LANES, min(block.stop * LANES, n_lanes))
            return lanes, statistic(sheets)[..., : lanes.stop - lanes.start]

        n_threads = min(self.n_threads, len(blocks), memory_budget() // sheet_bytes)
        return in_threads(run_block, blocks, n_threads, slow=cost > _SLOW_BYTES)


def _collect(blocks: Iterator[tuple[slice, Array]], n_lanes: int) -> Array:
    lanes, values = next(blocks)
    collected = np.empty((*values.shape[:-1], n_lanes))
    collected[..., lanes] = values
    for lanes, values in blocks:
        collected[..., lanes] = values
    return collected
