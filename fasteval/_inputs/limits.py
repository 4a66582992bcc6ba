"""The stated limits, and the checks that refuse a request before it takes time or memory."""

from fasteval._inputs.errors import InputError
from fasteval._inputs.machine import usable_memory

MOST_CLASSES = 10_000
MOST_SEGMENTS = 10_000
MOST_RESAMPLES = 10_000_000
MOST_SORTED = 2**31 - 1  # rows are indexed with 32 bits
MOST_OBSERVATIONS = 2**53  # counts are exact in a double
WEIGHT_TOTALS = (1e-60, 1e60)  # products of four totals neither overflow nor underflow


def memory_budget() -> int:
    """The bytes that one result, or the counts being resampled, may take."""
    return usable_memory() // 2


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    if n_bytes > memory_budget():
        raise InputError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and the limit is half of this machine's "
            f"or container's memory ({memory_budget() / 1e9:,.1f} GB). {remedy}"
        )
