"""The stated limits, and the checks that refuse a request before it takes time or memory."""

from fasteval._inputs.errors import InputError
from fasteval._inputs.machine import usable_memory

MOST_CLASSES = 10_000
MOST_SEGMENTS = 10_000
MOST_RESAMPLES = 10_000_000
MOST_SORTED = 2**31 - 1  # rows are indexed with 32 bits
MOST_OBSERVATIONS = 2**53  # counts are exact in a double
WEIGHT_TOTALS = (1e-60, 1e60)  # products of four totals neither overflow nor underflow

_MOST_HELD = 600_000_000
_BATCH_ROWS, _BATCH_BYTES = 1 << 20, (1 << 24, 1 << 26)


def require_few_classes(count: int, name: str) -> None:
    if count > MOST_CLASSES:
        raise InputError(
            f"`{name}` has {count:,} distinct labels, and the limit is {MOST_CLASSES:,} classes. "
            "Check that it holds classes, not identifiers or scores."
        )


def require_few_segments(count: int) -> None:
    if count > MOST_SEGMENTS:
        raise InputError(
            f"`by` has {count:,} distinct values, and the limit is {MOST_SEGMENTS:,} segments. To "
            "resample the rows of each patient or user together, pass the column as `groups`."
        )


def memory_budget() -> int:
    """The bytes that one result, or the counts being resampled, may take."""
    return usable_memory() // 2


def table_bytes(*, whole: bool) -> int:
    """The most bytes of a table's columns to hold. Evaluating them takes a few times as much.

    Beyond a fixed size batches are as quick, so only a call that needs the rows `whole` gets more.
    """
    return usable_memory() // 4 if whole else min(held_bytes(), _MOST_HELD)


def held_bytes() -> int:
    """The most bytes of rows to hold where a summary could stand in for them."""
    return usable_memory() // 12


def batch_bytes(row_bytes: float) -> float:
    """The size of a batch. Wide rows get a larger one, to repay the cost of its summary."""
    wanted = min(max(_BATCH_ROWS * row_bytes, _BATCH_BYTES[0]), _BATCH_BYTES[1])
    return min(wanted, table_bytes(whole=False) / 4)


def join_bytes() -> int:
    """The most bytes of cells to match by their keys."""
    return usable_memory() // 8


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    if n_bytes > memory_budget():
        raise InputError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and the limit is half of this machine's "
            f"or container's memory ({memory_budget() / 1e9:,.1f} GB). {remedy}"
        )
