"""A sample sort of integer keys that carries a payload, with radix passes inside each bucket."""

from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.lanes import prefetch

BUCKET_LEVELS = 8
N_BUCKETS = 1 << BUCKET_LEVELS

_BELOW_SIGN_32, _BELOW_SIGN_64 = 2**31 - 1, 2**63 - 1
_LEFT_TO_INSERTION = 24
_MOST_SLOT_BITS = 16  # the slots' counts still fit in the second-level cache
_FAN_OUT_BITS = 8  # for a range too long for that cache

_LOOK_AHEAD = 32


@helper
def signed_magnitude(bits: Any, floating: int) -> Any:
    """Map a float's bits to an integer that sorts as the float does. It is its own inverse.

    `floating` masks the bits below the float's sign. With 0, integers stay as they are.
    """
    negative = (bits >> 63) & (-floating >> 63)
    return (bits ^ (negative & floating)) - negative  # the subtraction joins -0.0 to 0.0


@kernel(writes="buckets sizes")
def assign_buckets(bits: Array, floating: int, tree: Array, buckets: Array, sizes: Array) -> None:
    """Find each key's bucket in a binary tree of splitters, stored by level from index 1."""
    for i in range(len(bits)):
        key = ~signed_magnitude(bits[i], floating)
        node = np.uint64(1)
        for _ in range(BUCKET_LEVELS):
            node = node + node + np.uint64(key > tree[node])
        buckets[i] = node - np.uint64(N_BUCKETS)
    for i in range(len(bits)):
        sizes[buckets[i]] += 1


@kernel(writes="cursors keys payload")
def fill_buckets(
    bits: Array,
    floating: int,
    given: Array,
    buckets: Array,
    cursors: Array,
    keys: Array,
    payload: Array,
) -> None:
    for i in range(len(bits)):
        place = np.uint64(cursors[buckets[i]])
        cursors[buckets[i]] += 1
        keys[place] = ~signed_magnitude(bits[i], floating)
        payload[place] = given[i]
        prefetch(keys, np.int64(place) + _LOOK_AHEAD)  # Hardware follows fewer streams.
        prefetch(payload, np.int64(place) + _LOOK_AHEAD)


@kernel(writes="keys")
def find_keys(bits: Array, floating: int, keys: Array) -> None:
    for i in range(len(bits)):
        keys[i] = ~signed_magnitude(np.int64(bits[i]), floating)


@kernel(writes="packed")
def pack_classes(bits: Array, floating: int, positive: Array, packed: Array) -> int:
    """Turn scores' bits into keys that end in the class, for which the sign bit makes room.

    The keys whose sign bit was set, which are those of scores from 0 up, come first. Their number
    is returned.
    """
    front, back = np.uint64(0), np.uint64(len(bits) - 1)
    for i in range(len(bits)):
        key = ~signed_magnitude(np.int64(bits[i]), floating)
        packed[front] = packed[back] = key << 1 | positive[i]
        front += np.uint64(key < 0)
        back -= np.uint64(key >= 0)
    return np.int64(front)  # type: ignore[return-value]


@kernel(writes="wide")
def widen_keys(keys: Array, wide: Array) -> None:
    """From the keys of float32 scores to those of the same scores as doubles."""
    for i in range(len(keys)):
        score = np.int32(signed_magnitude(~np.int64(keys[i]), _BELOW_SIGN_32)).view(np.float32)
        wide[i] = ~signed_magnitude(np.float64(score).view(np.int64), _BELOW_SIGN_64)


def workspace(length: int, keys: Array, payload: Array) -> tuple[Array, Array, Array, Array]:
    """The last four arguments of `sort_buckets`. Pages that it does not touch cost nothing."""
    return (
        np.empty(length, keys.dtype),
        np.empty(length, payload.dtype),
        np.empty(min(4 * length + 1, 1 << _MOST_SLOT_BITS), np.uint32),
        np.empty((length // _LEFT_TO_INSERTION + 1, 2), np.int64),
    )


@kernel(writes="keys payload spare_keys spare_payload slots pending")
def sort_buckets(
    stops: Array,
    keys: Array,
    payload: Array,
    spare_keys: Array,
    spare_payload: Array,
    slots: Array,
    pending: Array,
) -> None:
    start = 0
    for stop in stops:
        _sort(keys[start:stop], payload[start:stop], spare_keys, spare_payload, slots, pending)
        start = stop


@helper
def _sort(
    keys: Array,
    payload: Array,
    spare_keys: Array,
    spare_payload: Array,
    slots: Array,
    pending: Array,
) -> None:
    """A stable sort: spread each crowded range over slots by value, then finish by insertion."""
    pending[0, 0], pending[0, 1] = 0, len(keys)
    n_pending = 1 if len(keys) > _LEFT_TO_INSERTION else 0
    while n_pending:
        n_pending -= 1
        start, stop = np.uint64(pending[n_pending, 0]), np.uint64(pending[n_pending, 1])
        low = high = keys[start]
        for i in range(start, stop):
            low, high = min(low, keys[i]), max(high, keys[i])
        if low == high:
            continue
        shift = _slot_shift(np.int64(stop - start), np.uint64(high - low))
        n_slots = (np.uint64(high - low) >> shift) + np.uint64(1)
        for slot in range(n_slots):
            slots[slot] = 0
        for i in range(start, stop):
            slots[np.uint64(keys[i] - low) >> shift] += 1
        filled = np.int64(0)
        for slot in range(n_slots):
            size = np.int64(slots[slot])
            if size > _LEFT_TO_INSERTION:
                pending[n_pending, 0] = np.int64(start) + filled
                pending[n_pending, 1] = np.int64(start) + filled + size
                n_pending += 1
            slots[slot] = filled
            filled += size
        for i in range(start, stop):
            slot = np.uint64(keys[i] - low) >> shift
            place = slots[slot]
            slots[slot] = place + 1
            spare_keys[place], spare_payload[place] = keys[i], payload[i]
        for i in range(stop - start):
            keys[start + i] = spare_keys[i]
        for i in range(stop - start):
            payload[start + i] = spare_payload[i]
    _insert_each(keys, payload)


@helper
def _slot_shift(length: Any, span: Any) -> Any:
    """The shift that leaves about two slots for each key."""
    bits = _FAN_OUT_BITS
    if length <= 1 << _MOST_SLOT_BITS:
        bits = 1
        while 1 << bits <= 2 * length and bits < _MOST_SLOT_BITS:
            bits += 1
    shift = np.uint64(0)
    while span >> shift >> np.uint64(bits):
        shift += np.uint64(1)
    return shift


@helper
def _insert_each(keys: Array, payload: Array) -> None:
    one: Any = np.uint64(1)
    for i in range(one, np.uint64(len(keys))):
        key = keys[i]
        if key < keys[i - one]:
            carried, j = payload[i], i
            while j and key < keys[j - one]:
                keys[j], payload[j] = keys[j - one], payload[j - one]
                j -= one
            keys[j], payload[j] = key, carried


@kernel(writes="out")
def gather(column: Array, rows: Array, out: Array) -> None:
    """Like `take`, but it asks for each row early, which hides most of the wait for memory."""
    for i in range(len(rows)):
        prefetch(column, rows[min(i + _LOOK_AHEAD, len(rows) - 1)])
        out[i] = column[np.uint64(rows[i])]
