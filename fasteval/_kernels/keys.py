"""Integer keys for text, read where Arrow holds it, and small codes for keys."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fasteval._inputs.arrays import Array
from fasteval._kernels.draw import GAMMA, mix
from fasteval._kernels.jit import helper, kernel

NUMBER, TEXT, EMPTY = 0, 1, 2  # what `read_identifiers` finds in a cell

_MOST_INLINE = 12  # Arrow keeps a text of up to this many bytes within its view.
_MOST_DIGITS, _HIGHEST_TENTH = 19, 2**63 // 10
_SALT = np.uint64(0xC1FEA5D3F9B6E78D)  # No text has these bytes, so a factor is never 0.
_MASKS = np.array([(1 << 8 * min(max(n, 0), 8)) - 1 for n in range(-8, 17)], np.uint64)


@intrinsic
def _read(_: Any, address: Any, kind: Any) -> Any:
    """The integer of that type at an address, which need not be aligned."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = ir.IntType(kind.instance_type.bitwidth).as_pointer()
        return builder.load(builder.inttoptr(values[0], pointer), align=1)

    return kind.instance_type(types.int64, kind), generate


@intrinsic
def _folded_product(_: Any, left: Any, right: Any) -> Any:
    """The two halves of a 128-bit product, one over the other, as in wyhash."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), values[0].type)

    return types.uint64(types.uint64, types.uint64), generate


@helper
def _word(address: Any, length: Any) -> Any:
    """Up to 8 bytes as one number, read one by one."""
    word = np.uint64(0)
    for i in range(min(length, 8)):
        word |= np.uint64(_read(address + i, np.uint8)) << np.uint64(8 * i)
    return word


@helper
def _hash(address: Any, length: Any, limit: Any) -> Any:
    """Hash `length` bytes, without reading at or beyond `limit`."""
    state = GAMMA * np.uint64(length + 1)
    while length > 16:
        low, high = _read(address, np.uint64), _read(address + 8, np.uint64)
        state = _folded_product(low ^ _SALT, high ^ state)
        address, length = address + 16, length - 16
    if address + 16 <= limit:  # Reading all 16 spares a branch that would often be mispredicted.
        low = _read(address, np.uint64) & _MASKS[np.uint64(length + 8)]
        high = _read(address + 8, np.uint64) & _MASKS[np.uint64(length)]
    else:
        low, high = _word(address, length), _word(address + 8, length - 8)
    return _folded_product(low ^ _SALT, high ^ state)


@kernel(writes="keys")
def hash_spans(starts: Array, stops: Array, data: Array, keys: Array) -> None:
    """Hash each text to 64 bits. It lies in `data` from its start to its stop."""
    base = np.int64(data.ctypes.data)
    for i in range(len(keys)):
        keys[i] = _hash(base + starts[i], np.int64(stops[i] - starts[i]), base + len(data))


@kernel(writes="keys")
def hash_views(views: Array, buffers: Array, keys: Array) -> None:
    """The same hash of Arrow's string views. `buffers` has each buffer's address and limit."""
    base = np.int64(views.ctypes.data)
    for i in range(len(keys)):
        length: Any = np.int64(views[i, 0])
        address, limit = base + 16 * i + 4, base + 16 * len(keys)
        if length > _MOST_INLINE:
            # The view of a null may point anywhere, so it is kept within the buffers.
            buffer = min(int(views[i, 2]), len(buffers) - 1)
            address, limit = buffers[buffer, 0] + np.int64(views[i, 3]), buffers[buffer, 1]
            length = max(min(length, limit - address), 0)
        keys[i] = _hash(address, length, limit)


@kernel(writes="keys")
def hash_code_points(starts: Array, stops: Array, data: Array, keys: Array) -> None:
    """A slower hash of UTF-8 text. Stored accumulators depend on it, so it must never change."""
    for i in range(len(keys)):
        state, at = GAMMA, np.int64(starts[i])
        while at < stops[i]:
            point, at = np.int64(data[at]), at + 1
            if point >= 0xC0:
                n_more = 1 + (point >= 0xE0) + (point >= 0xF0)
                point &= 0x3F >> n_more
                for _ in range(min(n_more, stops[i] - at)):
                    point, at = point << 6 | (np.int64(data[at]) & 0x3F), at + 1
            state = mix(state + GAMMA + np.uint64(point))
        keys[i] = state


@helper
def _is_space(byte: Any) -> bool:
    return bool((byte == ord(" ")) | (np.uint8(byte - ord("\t")) < 5))


@kernel(writes="starts stops numbers kinds")
def read_identifiers(
    data: Array, starts: Array, stops: Array, numbers: Array, kinds: Array
) -> None:
    """Trim each span, and read the integers among them. 7.0 counts as 7, but 007 does not."""
    for i in range(len(kinds)):
        start, stop = np.int64(starts[i]), np.int64(stops[i])
        while start < stop and _is_space(data[start]):
            start += 1
        while start < stop and _is_space(data[stop - 1]):
            stop -= 1
        starts[i], stops[i], kinds[i] = start, stop, TEXT if start < stop else EMPTY
        if stop - start > 2 and (data[stop - 2] | 2) == ord(".") and data[stop - 1] == ord("0"):
            stop -= 2  # A comma differs from a point in that one bit.
        if not 0 < stop - start <= _MOST_DIGITS + 1:
            continue
        first = start + (data[start] == ord("-"))
        at, number = first, np.int64(0)
        while at < stop and np.uint8(data[at] - ord("0")) < 10 and number < _HIGHEST_TENTH:
            at, number = at + 1, 10 * number + np.int64(data[at]) - ord("0")
        if first < at == stop and (data[first] != ord("0") or stop - start == 1):
            numbers[i], kinds[i] = -number if first > start else number, NUMBER


@kernel(writes="slots firsts codes")
def code_keys(keys: Array, slots: Array, firsts: Array, codes: Array) -> int:
    """Number the keys by first appearance, and count them. It gives -1 if `firsts` is too short.

    `slots` is a hash table of zeros, with a power of 2 of rows. Each holds a key and its code + 1.
    """
    count, mask = 0, np.uint64(len(slots) - 1)
    for i in range(len(keys)):
        key = keys[i]
        slot = _folded_product(np.uint64(key), GAMMA) & mask
        while (slots[slot, 0] != key) & (slots[slot, 1] != 0):
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot, 1]:
            if count == len(firsts):
                return -1
            firsts[count], count = i, count + 1
            slots[slot, 0], slots[slot, 1] = key, count
        codes[i] = slots[slot, 1] - 1
    return count


@kernel(writes="out")
def look_up(table: Array, codes: Array, out: Array) -> None:
    """`table[codes]`, without NumPy's copy of narrow codes."""
    for i in range(len(codes)):
        out[i] = table[np.uint64(codes[i])]


@kernel(writes="states")
def mix_rows(cells: Array, states: Array) -> None:
    """Mix each row's cells into its state, for a checksum."""
    for i in range(len(states)):
        state = np.uint64(states[i])
        for j in range(cells.shape[1]):
            state = mix(state + GAMMA + np.uint64(cells[i, j]))
        states[i] = state
