"""How time and memory grow. Needs --huge, Linux and 8 GB of memory."""

import os
import re
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from bench.data import TRUE_AUC, truth_and_scores
from bench.peer import in_own_process
from bench.results import duration

PARTITION_ROWS = 5_000_000
GB = 1e9


pytestmark = pytest.mark.usefixtures("huge")


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def assert_is_right(value, standard_error, error_bound=0):
    assert abs(value - TRUE_AUC) < 5 * standard_error + 1e-5
    assert error_bound < 0.05 * standard_error


def evaluate(n_rows, n_rounds=1, dtype=np.float64, **options):
    """The best time, and the process's peak memory."""
    import fasteval as fe

    truth, scores = truth_and_scores(n_rows, dtype=dtype)
    times = []
    for _ in range(n_rounds):
        started = time.perf_counter()
        auc = fe.evaluate(truth, y_score=scores, **options)["roc_auc"]
        times.append(time.perf_counter() - started)
    assert_is_right(auc.value, auc.standard_error)
    return min(times), peak_bytes()


def test_time_grows_no_faster_than_the_rows(found):
    times = {10**power: in_own_process(evaluate, 10**power, 4)[0] for power in range(5, 9)}
    steps = [later / earlier for earlier, later in pairwise(times.values())]
    for (n_rows, seconds), step in zip(times.items(), [None, *steps], strict=True):
        growth = f", {step:.1f} x the row above" if step else ""
        row = (f"Default `evaluate`, {n_rows:,} rows", duration(seconds) + growth)
        found.scale.append((*row, "13 x" * bool(step)))
    assert 0.8 <= min(steps) <= max(steps) <= 13  # Below 1 is allowed for noise alone.


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_memory_for_100_million_rows(found, dtype):
    in_own_process(evaluate, 2_000_000, 1, dtype)  # so that no compiler adds to the peak
    peak = in_own_process(evaluate, 10**8, 1, dtype)[1]
    times = peak / (10**8 * (1 + np.dtype(dtype).itemsize))
    case = f"The process's peak memory: 100,000,000 booleans and {dtype} scores"
    found.scale.append((case, f"{peak / GB:.1f} GB, {times:.1f} x the inputs", "3 x"))
    assert times <= 3


def peak_for_resamples(n_resamples):
    return evaluate(1000, n_resamples=n_resamples)[1]


def test_memory_for_ten_times_the_resamples(found):
    in_own_process(peak_for_resamples, 200_000)  # so that no compiler adds to the peak
    few, many = (in_own_process(peak_for_resamples, n) for n in (200_000, 2_000_000))
    times = (many - few) / (2 * 8 * 1_800_000)
    row = (
        "From 200,000 to 2,000,000 resamples of two metrics",
        f"{times:.2f} x the new replicates",
    )
    found.scale.append((*row, "1 x"))
    assert 0.5 <= times <= 1.15  # The slack is for the allocator's granularity.


def partition(index):
    """The truth, two models' scores, and groups of about ten rows."""
    import pandas as pd

    truth, scores = truth_and_scores(PARTITION_ROWS, seed=index)
    rng = np.random.default_rng([index, 1])
    rival, groups = scores + 0.3 * rng.random(len(truth)), rng.integers(0, 10**8, len(truth))
    return pd.DataFrame({"truth": truth, "old": scores, "new": rival, "user": groups}, copy=False)


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def test_a_billion_rows_on_dask(found):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    import fasteval as fe

    rows = dd.from_map(partition, range(10**9 // PARTITION_ROWS), meta=partition(0)[:0])
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        fe.evaluate(rows.partitions[:2].truth, y_score=rows.partitions[:2].old)  # loads the kernels
        summing = timed(rows[["truth", "old"]].sum().compute)[1]
        result, one = timed(fe.evaluate, rows.truth, y_score=rows.old)
        models = {"old": rows.old, "new": rows.new}
        compared, two = timed(fe.compare, rows.truth, y_score=models, groups=rows.user)
        peak = max(client.run(peak_bytes).values())
    for auc in (result["roc_auc"], compared["new", "roc_auc"].baseline_estimate):
        assert_is_right(auc.value, auc.standard_error, auc.error_bound)
    found.dask += [
        (
            "1,000,000,000 generated rows, two Dask workers",
            f"{duration(one)}, {one / summing:.1f} x making and summing them",
            "5 x",
        ),
        ("Two models there, with groups", f"{duration(two)}, {two / one:.1f} x one model", "3 x"),
        ("A worker's peak memory in both", f"{peak / GB:.2f} GB", "2 GB"),
    ]
    assert one <= 5 * summing
    assert two <= 3 * one
    assert peak < 2 * GB


def test_dask_workers_keep_to_a_limit(found):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    import fasteval as fe

    rows = dd.from_map(partition, range(48), meta=partition(0)[:0])
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, memory_limit=2 * GB, **options) as cluster,
        Client(cluster) as client,
    ):
        workers, models = client.run(os.getpid), {"old": rows.old, "new": rows.new}
        compared, seconds = timed(fe.compare, rows.truth, y_score=models, groups=rows.user)
        peak, were_restarted = (
            max(client.run(peak_bytes).values()),
            client.run(os.getpid) != workers,
        )
    auc = compared["new", "roc_auc"].baseline_estimate
    assert_is_right(auc.value, auc.standard_error, auc.error_bound)
    case = f"Two models on {48 * PARTITION_ROWS:,} rows, with a `memory_limit` of 2 GB"
    found.dask.append((case, f"{duration(seconds)}, {peak / GB:.2f} GB", "2 GB"))
    assert not were_restarted
    assert peak < 2 * GB
