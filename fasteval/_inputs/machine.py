"""The memory and cores that this process may use, within a container's limits."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_ROOT = Path("/")
_ASSUMED_MEMORY = 16 * 2**30  # where the system does not say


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
