"""The stated limits, and the checks that refuse a request before it takes time or memory."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from fasteval._inputs.errors import InputError

_ROOT = Path("/")
_ASSUMED_MEMORY = 16 * 2**30  # where the system does not say

MOST_CLASSES = 10_000
MOST_SEGMENTS = 10_000
MOST_SLICES, MOST_BREAKDOWNS = 1_000_000, 10_000
MOST_RESAMPLES = 10_000_000
MOST_SORTED = 2**31 - 1  # rows are indexed with 32 bits
MOST_OBSERVATIONS = 2**53  # counts are exact in a double
WEIGHT_TOTALS = (1e-60, 1e60)  # products of four totals neither overflow nor underflow

_MOST_HELD = 600_000_000
_BATCH_ROWS, _BATCH_BYTES = 1 << 20, (1 << 24, 1 << 26)


@cache
def usable_memory() -> int:
    """The bytes of physical memory, or the container's or the process's limit if that is lower."""
    if not hasattr(os, "sysconf"):
        return _ASSUMED_MEMORY
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _control_groups("memory"):
        limits += _numbers(folder, "memory.max") or _numbers(folder, "memory.limit_in_bytes")
    import resource  # Windows lacks it, as it does `sysconf`.

    caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min([*limits, *(cap for cap in caps if cap != resource.RLIM_INFINITY)])


def is_in_memory(folder: str) -> bool:
    """Whether a folder's files take memory, as they do on Linux's tmpfs."""
    with suppress(OSError):
        mounts = (line.split() for line in (_ROOT / "proc/self/mounts").read_bytes().splitlines())
        kinds = {Path(os.fsdecode(point)): kind for _, point, kind, *_ in mounts}
        path = Path(folder).resolve()
        return next((kinds[own] for own in (path, *path.parents) if own in kinds), b"") == b"tmpfs"
    return False


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_core_quotas()])


@cache
def _core_quotas() -> tuple[int, ...]:
    quotas = (
        _numbers(folder, "cpu.max") or _numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for folder in _control_groups("cpu")
    )
    return tuple(math.ceil(time / period) for time, period in filter(None, quotas) if time > 0)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's Linux control group, and of those above it, which also bind."""
    with suppress(OSError):
        for line in os.fsdecode((_ROOT / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            # Version 2 names no controller, and version 1 has a tree for each.
            if not controllers or controller in controllers.split(","):
                tree = _ROOT / "sys/fs/cgroup" / (controllers and controller)
                own = PurePosixPath(path.lstrip("/"))
                yield from (tree / group for group in (own, *own.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """The integers in these files. There are none if a file is absent or says "max" (no limit)."""
    try:
        return [int(word) for name in names for word in (folder / name).read_bytes().split()]
    except (OSError, ValueError):
        return []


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
            "resample the rows of each patient or user together, pass the column as `groups`. "
            'To cut times, give a period, as with `period="month"`.'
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
