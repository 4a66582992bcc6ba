"""A container's limits on memory and cores, read from a made-up file system."""

import os
import threading

import numpy as np
import pytest

import fasteval as fe
from fasteval._inputs import limits as machine

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")

MEGABYTES_20 = "20000000\n"
UNLIMITED = "9223372036854771712\n"


@pytest.fixture
def container(tmp_path, monkeypatch):
    """container(groups, files) puts the process in those control groups, on eight cores."""

    def forget():
        machine.usable_memory.cache_clear()
        machine._core_quotas.cache_clear()

    def enter(groups, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (files | {"proc/self/cgroup": groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(machine, "_ROOT", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
        forget()

    yield enter
    forget()


def matrices_of_32_megabytes():
    y = np.arange(2000) % 100
    return fe.bootstrap_confusion(y, y_pred=y, n_resamples=400, rng=0)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/\n", {"memory.max": MEGABYTES_20}),
        ("0::/job/step\n", {"job/step/memory.max": "max\n", "job/memory.max": MEGABYTES_20}),
        ("4:memory:/docker/1f\n0::/\n", {"memory/memory.limit_in_bytes": MEGABYTES_20}),
        ("4:memory:/a:b\n", {"memory/a:b/memory.limit_in_bytes": MEGABYTES_20}),
    ],
)
def test_a_result_too_large_for_the_container_is_refused(container, groups, files):
    container(groups, files)
    with pytest.raises(fe.InputError, match="container's memory"):
        matrices_of_32_megabytes()


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("", {}),
        ("0::/own\n", {"own/memory.max": "max\n", "other/memory.max": MEGABYTES_20}),
        ("4:memory:/\n", {"memory/memory.limit_in_bytes": UNLIMITED}),
    ],
)
def test_no_limit_refuses_nothing(container, groups, files):
    container(groups, files)
    assert matrices_of_32_megabytes().matrix.shape == (400, 100, 100)


@pytest.mark.parametrize(
    ("groups", "files", "is_limited"),
    [
        ("0::/\n", {"cpu.max": "50000 100000\n"}, True),
        ("0::/\n", {"cpu.max": "max 100000\n"}, False),
        ("0::/\n", {"cpu.max": "150000 100000\n"}, False),
        (
            "2:cpu,cpuacct:/\n",
            {"cpu/cpu.cfs_quota_us": "100", "cpu/cpu.cfs_period_us": "100"},
            True,
        ),
        (
            "2:cpu,cpuacct:/\n",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"},
            False,
        ),
    ],
)
def test_a_quota_of_one_core_runs_one_thread(container, monkeypatch, groups, files, is_limited):
    container(groups, files)
    y = np.arange(2_000_000) % 2
    scores = y + np.random.default_rng(0).normal(size=len(y))
    fe.roc_curve(y, scores)  # Kernels are loaded in a thread, once.
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda own: (started.append(own), start(own)))
    fe.roc_curve(y, scores)
    assert (len(started) == 0) == is_limited
