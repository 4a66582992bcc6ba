"""What is resampled, and how a sheet of 64 resamples is drawn.

A unit stands for `size` independent observations that no metric can tell apart: a row, a group,
a bucket, a run of rows or a cell of a matrix. A resample is a multinomial count for each.

- Up to 128 observations: a row of bytes in the narrow sheet. It gets a Poisson count, and then
  each lane is mended to its exact total.
- Up to 1,024: several such rows, whose sum goes to a row of doubles in the wide sheet.
- More, or where there are few units: a binomial draw straight into the wide sheet.
"""

import hashlib
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels import draw
from fasteval._kernels.draw import GAMMA, STEPS_AT_ONCE, mix
from fasteval._kernels.lanes import LANES
from fasteval._rows.sheets import Sheets

LARGEST_SIZE = 128  # a count of 255 or more then has a probability below 1e-22

_VALUES = 1 << 16
_LEAST_SHARE = 32  # a rarer count is cheaper to leave to the second draw than to compare for
_COUNTS = np.arange(256)
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in _COUNTS])


class PoissonTables(NamedTuple):
    """Tables from which `draw.draw_poisson` draws exact counts, with a row for each size of unit.

    The 65,536 values of 16 random bits are shared out among a window of likely counts, rounding
    each share down. The few values left over send that lane to a second draw, in double precision,
    from exactly the probability that rounding left out.

    Attributes:
        steps: Signed 16-bit levels; the count rises by one above each.
        windows: The lowest count, the number of steps, and the level above which to draw again.
        leftovers: The cumulative distribution of the second draw.
    """

    steps: Array
    windows: Array
    leftovers: Array


def poisson_tables(sizes: Array, rate: float) -> tuple[PoissonTables, float]:
    """Tables for the means `rate * sizes`, and the highest count / size that a window can give."""
    means = rate * sizes[:, None]
    shares = _VALUES * np.exp(_COUNTS * np.log(means) - means - _LOG_FACTORIALS)
    likely = shares >= _LEAST_SHARE
    lowest = likely.argmax(axis=1)
    n_steps = -(-np.maximum(likely.sum(axis=1) - 1, 1) // STEPS_AT_ONCE) * STEPS_AT_ONCE
    inside = (lowest[:, None] <= _COUNTS) & ((lowest + n_steps)[:, None] >= _COUNTS)
    whole = np.floor(shares) * inside
    levels = np.cumsum(whole, axis=1) - (_VALUES // 2 + 1)
    leftovers = np.cumsum(shares - whole, axis=1)

    # The kernel may read past a window's end, where only the bits that it draws again are higher.
    n_rows, width = int(sizes.max()) + 1, max(int(n_steps.max()) + STEPS_AT_ONCE, LANES)
    tables = PoissonTables(
        np.full((n_rows, width), 2**15 - 1, np.int16),
        np.tile(np.array([0, 0, 2**15 - 1], np.int16), (n_rows, 1)),  # size 0 always draws 0
        np.empty((n_rows, len(_COUNTS))),
    )
    tables.steps[sizes] = np.take_along_axis(levels, lowest[:, None] + np.arange(width), axis=1)
    tables.windows[sizes] = np.stack([lowest, n_steps, levels[:, -1]], axis=1)
    tables.leftovers[sizes] = leftovers / leftovers[:, -1:]
    return tables, float(((lowest + n_steps) / sizes).max())


_LARGEST_IN_PIECES = 1024
_PICKS_AT_ONCE = 64
# Poisson totals aim this many standard deviations low, as adding a draw is cheaper than removing.
_AIM_LOW = 1.3


def stream_key(*path: object) -> np.uint64:
    """A random stream's key, hashed from the seed and from what the stream is for."""
    digest = hashlib.blake2b(repr(path).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def hashed(key: np.uint64, numbers: Array) -> Array:
    """64 independent bits for each number."""
    return mix.py_func(key + numbers.astype(np.uint64) * GAMMA)  # type: ignore[attr-defined]


class Units:
    """Units with their sizes and, if the resamples are stratified, their strata.

    Attributes:
        slots: Where each unit's counts are in the sheets.
        totals: The observations in each stratum.
    """

    def __init__(self, sizes: Array, strata: Array | None = None, n_strata: int = 1) -> None:
        self.sizes, self.strata = sizes, strata
        self.n_strata = 1 if strata is None else n_strata
        self.totals = self._by_stratum(slice(None), sizes)
        few = len(sizes) <= max(8, 0.4 * math.sqrt(self.totals.sum()))
        self.wide_units = np.flatnonzero(sizes > (0 if few else LARGEST_SIZE))
        wide_sizes = sizes[self.wide_units].astype(np.int64)
        in_pieces = wide_sizes <= (0 if few else _LARGEST_IN_PIECES)
        self._n_pieces = -(-wide_sizes // LARGEST_SIZE) * in_pieces
        self._lay_out_narrow(wide_sizes)
        self._lay_out_large(np.flatnonzero(~in_pieces))

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def sheet_bytes(self) -> int:
        return LANES * (len(self.row_sizes) + 8 * len(self.wide_units))

    def blank(self, n_sheets: int) -> Sheets:
        """Uninitialized sheets, with each row on a cache line of its own."""
        length = n_sheets * len(self.row_sizes) * LANES
        memory = np.empty(length + LANES, np.uint8)
        narrow = memory[-memory.ctypes.data % LANES :][:length].reshape(n_sheets, -1, LANES)
        return Sheets(narrow, np.empty((n_sheets, len(self.wide_units), LANES)))

    def fill_observed(self, sheets: Sheets) -> None:
        """Fill every lane with the observed counts."""
        sheets.narrow[:] = self.row_sizes[:, None]
        sheets.wide[:] = self.sizes[self.wide_units, None]

    def draw(self, sheets: Sheets, key: np.uint64, first: int) -> None:
        """Fill the sheets numbered from `first`."""
        narrow, wide = sheets
        shape = (len(narrow), self.n_strata, LANES)
        targets = np.full(shape, self.totals[:, None], float)
        numbers = np.arange(3 * first, 3 * (first + len(narrow)))
        large_keys, poisson_keys, mending_keys = hashed(key, numbers).reshape(-1, 3).T.copy()
        if len(self._large_rows):
            large = (self._large_sizes, self._large_rows, self._large_starts, self.totals)
            draw.split_off_large(*large, large_keys, targets, wide)
        if self._largest_pool:
            tables, peak = self._tables
            drawn, peaks = np.zeros(shape), np.full(len(narrow), peak)
            rows = (self.row_sizes, self.row_starts)
            draw.draw_poisson(*rows, *tables, poisson_keys, narrow, drawn, peaks)
            picks = np.empty((2, _PICKS_AT_ONCE), np.int64)
            mending = (targets - drawn, peaks, mending_keys, narrow, picks)
            draw.mend_totals(self.row_sizes, *self._places, *mending)
        self.join_pieces(sheets)

    def join_pieces(self, sheets: Sheets) -> None:
        if self._n_pieces.any():
            draw.join_pieces(self._first_pieces, self._n_pieces, *sheets)

    def prepare(self) -> None:
        """Build the tables now, so that threads do not each build them."""
        if self._largest_pool:
            _ = self._tables, self._places

    @property
    def large(self) -> tuple[Array, Array, Array]:
        """The sizes, wide rows and strata of the units that are drawn as binomials."""
        strata = np.repeat(np.arange(self.n_strata), np.diff(self._large_starts))
        return self._large_sizes, self._large_rows, strata

    def _by_stratum(self, units: slice | Array, values: Array) -> Array:
        if self.strata is None:
            return np.array([values.sum(dtype=np.int64)], float)
        return np.bincount(self.strata[units], values, self.n_strata)

    def _lay_out_narrow(self, wide_sizes: Array) -> None:
        """Lay out a row for each unit (empty if it is wide) and each piece, sorted by stratum."""
        n, n_pieces = len(self), self._n_pieces
        stops = n + np.cumsum(n_pieces)
        row_sizes = np.full(n + n_pieces.sum(), LARGEST_SIZE, np.uint8)
        row_sizes[:n] = self.sizes
        row_sizes[self.wide_units] = 0
        row_sizes[stops[n_pieces > 0] - 1] = (wide_sizes[n_pieces > 0] - 1) % LARGEST_SIZE + 1
        rows = np.arange(len(row_sizes), dtype=np.int32)
        self.row_starts = np.array([0, len(rows)])
        if self.strata is not None:
            strata = np.concatenate([self.strata, self.strata[self.wide_units].repeat(n_pieces)])
            order = np.argsort(strata.astype(np.uint16), kind="stable")
            rows[order], row_sizes = rows.copy(), row_sizes[order]
            self.row_starts = np.searchsorted(strata[order], np.arange(self.n_strata + 1))
        self.row_sizes = row_sizes
        self._first_pieces = rows[np.minimum(stops - n_pieces, len(rows) - 1)]
        self.slots = rows[:n]
        self.slots[self.wide_units] = ~np.arange(len(self.wide_units))

    def _lay_out_large(self, rows: Array) -> None:
        units = self.wide_units[rows]
        strata = np.zeros(len(rows), int) if self.strata is None else self.strata[units]
        order = np.argsort(strata, kind="stable")
        self._large_rows, self._large_sizes = rows[order], self.sizes[units[order]].astype(float)
        self._large_starts = np.searchsorted(strata[order], np.arange(self.n_strata + 1))
        self._largest_pool = (self.totals - self._by_stratum(units, self.sizes[units])).max()

    @cached_property
    def _tables(self) -> tuple[PoissonTables, float]:
        rate = max(0.5, 1 - _AIM_LOW / math.sqrt(self._largest_pool))
        largest = int(self.row_sizes.max())
        smallest = int(self.row_sizes.min()) or 1
        return poisson_tables(np.arange(smallest, largest + 1), rate)

    @cached_property
    def _places(self) -> tuple[Array, Array, int, Array]:
        """The `owners`, `fills`, `slot_size` and `starts` that `draw.mend_totals` describes."""
        sizes, no_fills = self.row_sizes, np.empty(0, np.uint8)
        if sizes.min() == sizes.max() == 1:
            return np.empty(0, np.int32), no_fills, 1, self.row_starts
        shift = max(0, int(sizes.sum(dtype=np.int64) // len(sizes)).bit_length() - 2)
        n_slots = (sizes + np.uint8((1 << shift) - 1)) >> shift
        owners = np.empty(n_slots.sum(dtype=np.int64) + draw.SPARE_SLOTS, np.int32)
        fills = np.empty(len(owners), np.uint8) if shift else no_fills
        starts = np.empty_like(self.row_starts)
        draw.list_slots(sizes, self.row_starts, shift, owners, fills, starts)
        return owners, fills, 1 << shift, starts
