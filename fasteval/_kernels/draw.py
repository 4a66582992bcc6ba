"""Draw resamples as counts, 64 at a time. `_engine.units` describes the layout.

Every array has a leading axis of sheets, with one random key for each.
"""

import math
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import (
    LANES,
    any_lane,
    can_look_up,
    convert,
    filled,
    load,
    look_up,
    next_lane,
    prefetch,
    reinterpret,
    store,
    where,
)

GAMMA = np.uint64(0x9E3779B97F4A7C15)  # the stream's state advances by this much

STEPS_AT_ONCE = 6  # steps of a Poisson table that are compared without a branch

_MOST_COMPARED = 12  # A longer table is quicker to bisect.
_WORDS = 16  # 64-bit words that give each lane 16 random bits
_WORD_OFFSETS = np.arange(_WORDS, dtype=np.uint64) * GAMMA
_ROWS_PER_FLUSH = 256  # the most byte counts that a 16-bit total can hold
SPARE_SLOTS = _WORDS  # `list_slots` writes this many at a time


@helper
def mix(z: Any) -> Any:
    """64 random bits from a state. Works on one state, on lanes, or (as `py_func`) on arrays."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def unit_interval(bits: Any) -> float:
    """A number in [0, 1) from the top 53 bits."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@helper
def binomial(n: float, p: float, state: Any) -> tuple[float, Any]:
    """An exact binomial draw and the next state. Where n keeps changing, NumPy's is far slower."""
    smaller = min(p, 1.0 - p)
    if n * smaller < 10:
        count, state = _by_inversion(n, smaller, state)
    else:
        count, state = _by_rejection(n, smaller, state)
    return (count if p <= 0.5 else n - count), state


@helper
def _by_inversion(n: float, p: float, state: Any) -> tuple[float, Any]:
    state += GAMMA
    u = unit_interval(mix(state))
    count, mass = 0.0, math.exp(n * math.log1p(-p))
    while u > mass and count < n and mass > 0:
        u -= mass
        mass *= (n - count) / (count + 1) * p / (1 - p)
        count += 1
    return count, state


@helper
def _by_rejection(n: float, p: float, state: Any) -> tuple[float, Any]:
    """Hörmann's transformed rejection (BTRS, 1993), for p <= 1/2 and n p >= 10."""
    deviation = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u = unit_interval(mix(state + GAMMA)) - 0.5
        state += GAMMA + GAMMA
        v = unit_interval(mix(state))
        edge = 0.5 - abs(u)
        count = np.floor((2 * a / edge + b) * u + n * p + 0.5)
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return count, state
        height = v * (2.83 + 5.1 / b) * deviation / (a / (edge * edge) + b)
        if 0 <= count <= n and _lies_under_mass(height, count, n, p):
            return count, state


@helper
def _lies_under_mass(height: float, k: float, n: float, p: float) -> bool:
    """Whether height <= P(k) / P(mode)."""
    mode = np.floor((n + 1) * p)
    odds, variance, distance = p / (1 - p), n * p * (1 - p), abs(k - mode)
    if distance <= 20:
        ratio, i = 1.0, min(k, mode) + 1
        while i <= max(k, mode):
            ratio *= odds * ((n + 1) / i - 1)
            i += 1
        return height <= ratio if k > mode else height * ratio <= 1
    level = math.log(height)
    if distance < variance / 2 - 1:  # the normal curve, with a bound on its error, mostly decides
        normal = -distance * distance / (2 * variance)
        slack = distance / variance * (((distance / 3 + 0.625) * distance + 1 / 6) / variance + 0.5)
        if abs(level - normal) > slack:
            return level < normal
    return level <= (
        (mode + 0.5) * math.log((mode + 1) / (odds * (n - mode + 1)))
        + (n + 1) * math.log1p((k - mode) / (n - k + 1))
        + (k + 0.5) * math.log(odds * (n - k + 1) / (k + 1))
        + (_stirling_error(mode) + _stirling_error(n - mode))
        - (_stirling_error(k) + _stirling_error(n - k))
    )


@helper
def _stirling_error(k: float) -> float:
    x = k + 1
    if k < 30:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - 0.5 * math.log(2 * math.pi)
    return (1 / 12 - (1 / 360 - 1 / 1260 / (x * x)) / (x * x)) / x


@helper
def _word_offsets(array: Array) -> Any:
    return load(_WORD_OFFSETS, 0, reinterpret(filled(np.int16(0), array), np.uint64))


@kernel(writes="targets wide")
def split_off_large(
    sizes: Array,
    rows: Array,
    starts: Array,
    totals: Array,
    keys: Array,
    targets: Array,
    wide: Array,
) -> None:
    """Draw each large unit's count as a binomial, and subtract it from its stratum's `targets`."""
    for sheet in range(len(keys)):
        state = keys[sheet]
        for stratum in range(len(totals)):
            left = totals[stratum]
            for unit in range(starts[stratum], starts[stratum + 1]):
                share = sizes[unit] / left
                left -= sizes[unit]
                for lane in range(LANES):
                    count, state = binomial(targets[sheet, stratum, lane], share, state)
                    wide[sheet, rows[unit], lane] = count
                    targets[sheet, stratum, lane] -= count


@kernel(writes="narrow totals peaks")
def draw_poisson(
    sizes: Array,
    starts: Array,
    steps: Array,
    windows: Array,
    leftovers: Array,
    keys: Array,
    narrow: Array,
    totals: Array,
    peaks: Array,
) -> None:
    """Independent Poisson counts from the tables of `_engine.units`.

    Adds each stratum's counts to `totals`, and raises `peaks` to the highest count / size.
    """
    offsets = _word_offsets(narrow)
    zero = filled(np.int16(0), narrow)
    for sheet in range(len(keys)):
        key = keys[sheet]
        for stratum in range(len(starts) - 1):
            stop = starts[stratum + 1]
            for first in range(starts[stratum], stop, _ROWS_PER_FLUSH):
                subtotal = zero
                for row in range(first, min(first + _ROWS_PER_FLUSH, stop)):
                    state = key + np.uint64(row) * np.uint64(_WORDS) * GAMMA
                    bits = reinterpret(mix(offsets + state), np.int16)
                    size = sizes[row]
                    counts = zero + windows[size, 0]
                    step = 0
                    if can_look_up() and windows[size, 1] > _MOST_COMPARED:
                        counts += _bisect(load(steps, size * steps.shape[1], zero), bits)
                        step = LANES - 1
                    while step < windows[size, 1]:
                        for _ in range(STEPS_AT_ONCE):
                            counts = where(bits > steps[size, np.uint64(step)], counts + 1, counts)
                            step += 1
                    at = (sheet * narrow.shape[1] + row) * LANES
                    undecided = bits > windows[size, 2]
                    if any_lane(undecided):
                        store(narrow, at, convert(counts, np.uint8))
                        peak = _settle(narrow, sheet, row, undecided, leftovers, size, state)
                        peaks[sheet] = max(peaks[sheet], peak)
                        counts = convert(load(narrow, at, zero), np.int16)
                    store(narrow, at, convert(counts, np.uint8))
                    subtotal += counts
                at = (sheet * totals.shape[1] + stratum) * LANES
                store(totals, at, load(totals, at, zero) + convert(subtotal, np.float64))


@helper
def _bisect(steps: Any, bits: Any) -> Any:
    """How many of the first 63 steps lie below each lane's bits."""
    below = filled(np.int16(0), bits)
    for shift in range(5, -1, -1):
        is_above = bits > look_up(steps, below + ((1 << shift) - 1))
        below = where(is_above, below + (1 << shift), below)
    return below


@helper
def _settle(
    narrow: Array, sheet: int, row: int, undecided: Any, leftovers: Array, size: int, state: int
) -> float:
    """Draw the undecided lanes from the leftover distribution. Returns the peak count / size."""
    peak, lane = 0, next_lane(undecided, 0)
    while lane < LANES:
        u = unit_interval(mix(mix(~state) + np.uint64(lane) * GAMMA))
        count = 0
        for shift in range(7, -1, -1):
            count += (leftovers[size, np.uint64(count + (1 << shift) - 1)] <= u) << shift
        narrow[sheet, row, lane] = count
        peak, lane = max(peak, count), next_lane(undecided, lane + 1)
    return peak / size


@kernel(writes="owners fills slot_starts")
def list_slots(
    sizes: Array, starts: Array, shift: int, owners: Array, fills: Array, slot_starts: Array
) -> None:
    """Divide each row's observations into slots of 2^shift places, for `mend_totals`."""
    slot: Any = 0
    slot_starts[0] = 0
    for stratum in range(len(starts) - 1):
        for row in range(starts[stratum], starts[stratum + 1]):
            size = np.int64(sizes[row])
            n_slots = (size + (1 << shift) - 1) >> shift
            rows = filled(np.int32(row), _word_offsets(sizes))
            for first in range(slot, slot + n_slots, SPARE_SLOTS):  # overshoots, to save a branch
                store(owners, first, rows)
            if shift:
                for place in range(n_slots):
                    fills[slot + place] = min(size - (place << shift), 1 << shift)
            slot += n_slots
        slot_starts[stratum + 1] = slot


@kernel(writes="narrow picks")
def mend_totals(
    sizes: Array,
    owners: Array,
    fills: Array,
    slot_size: int,
    starts: Array,
    shortfalls: Array,
    peaks: Array,
    keys: Array,
    narrow: Array,
    picks: Array,
) -> None:
    """Bring each lane to its exact total.

    Given their total, Poisson counts are multinomial. They stay so when we add uniformly chosen
    observations or remove uniformly chosen draws. An observation is picked as a place in a slot:
    `owners` holds each slot's row and `fills` its places in use. Empty arrays mean one of each.
    """
    for sheet in range(len(keys)):
        state = keys[sheet]
        for stratum in range(len(starts) - 1):
            first, n_slots = starts[stratum], starts[stratum + 1] - starts[stratum]
            for lane in range(LANES):
                short = np.int64(shortfalls[sheet, stratum, lane])
                while short:
                    # Picks go in batches, so that their cache misses overlap.
                    n_picks = min(short if short > 0 else -4 * short, picks.shape[1])
                    for pick in range(n_picks):
                        bits = mix(state + np.uint64(pick + 1) * GAMMA)
                        slot = first + np.int64(unit_interval(bits) * n_slots)
                        picks[0, pick], picks[1, pick] = slot, np.int64(bits) & (slot_size - 1)
                    state += np.uint64(n_picks) * GAMMA
                    for pick in range(n_picks):
                        slot = np.uint64(picks[0, pick])
                        row = np.int64(owners[slot]) if len(owners) else np.int64(slot)
                        is_seated = picks[1, pick] < fills[slot] if len(fills) else True
                        picks[0, pick], picks[1, pick] = row, is_seated
                        prefetch(narrow, (sheet * narrow.shape[1] + row) * LANES)
                    for pick in range(n_picks):
                        chosen, change = np.uint64(picks[0, pick]), picks[1, pick]
                        if short < 0:
                            state += GAMMA
                            level = unit_interval(mix(state)) * peaks[sheet] * sizes[chosen]
                            change *= -np.int64(level < narrow[sheet, chosen, lane])
                        narrow[sheet, chosen, lane] += change
                        short -= change
                        if not short:
                            break


@kernel(writes="wide")
def join_pieces(first_pieces: Array, n_pieces: Array, narrow: Array, wide: Array) -> None:
    """Add up the rows of each unit that was drawn in pieces."""
    zero = filled(np.int16(0), narrow)
    for sheet in range(len(narrow)):
        for unit in range(len(n_pieces)):
            if n_pieces[unit]:
                total = zero
                for row in range(first_pieces[unit], first_pieces[unit] + n_pieces[unit]):
                    at = (sheet * narrow.shape[1] + row) * LANES
                    total += convert(load(narrow, at, zero), np.int16)
                store(wide, (sheet * wide.shape[1] + unit) * LANES, convert(total, np.float64))


@kernel(writes="narrow")
def leave_out_blocks(
    sizes: Array, starts: Array, n_blocks: int, key: Any, first: int, narrow: Array
) -> None:
    """Deal each stratum's observations into `n_blocks` blocks, and leave block j out of lane j."""
    for sheet in range(len(narrow)):
        first_block = (first + sheet) * LANES
        for stratum in range(len(starts) - 1):
            for row in range(starts[stratum], starts[stratum + 1]):
                at = (sheet * narrow.shape[1] + row) * LANES
                prefetch(narrow, at + 16 * LANES)
                store(narrow, at, filled(sizes[row], narrow))
                for copy in range(sizes[row]):
                    bits = mix(key + np.uint64(256 * row + copy) * GAMMA)
                    block = stratum * n_blocks + np.int64(unit_interval(bits) * n_blocks)
                    lane = block - first_block
                    narrow[sheet, row, lane % LANES] -= (lane >= 0) & (lane < LANES)


@kernel(writes="wide")
def leave_out_shares(
    sizes: Array, rows: Array, strata: Array, n_blocks: int, key: Any, first: int, wide: Array
) -> None:
    """What `leave_out_blocks` does, for units too large to deal out one observation at a time."""
    for sheet in range(len(wide)):
        state = mix(~key + np.uint64(first + sheet) * GAMMA)
        for unit in range(len(sizes)):
            for lane in range(LANES):
                left_out = 0.0
                if ((first + sheet) * LANES + lane) // n_blocks == strata[unit]:
                    left_out, state = binomial(sizes[unit], 1 / n_blocks, state)
                wide[sheet, rows[unit], lane] = sizes[unit] - left_out
