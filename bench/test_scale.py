"""How time and memory grow. Needs --huge, Linux, 8 GB of memory and 3 GB of scratch disk."""

import json
import os
import re
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from bench.data import truth_and_scores
from bench.peer import in_own_process
from bench.results import duration

TRUE_AUC = 0.79995  # of the population that `truth_and_scores` draws from
PARTITION_ROWS = 5_000_000
GB = 1e9


@pytest.fixture(autouse=True)
def _only_on_request(request):
    if not request.config.getoption("huge"):
        pytest.skip("needs --huge")


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def assert_is_right(value, standard_error, error_bound=0):
    assert abs(value - TRUE_AUC) < 5 * standard_error + 1e-5
    assert error_bound < 0.01 * standard_error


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
    assert max(steps) <= 13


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
    few, many = (in_own_process(peak_for_resamples, n) for n in (200_000, 2_000_000))
    times = (many - few) / (2 * 8 * 1_800_000)
    row = (
        "From 200,000 to 2,000,000 resamples of two metrics",
        f"{times:.2f} x the new replicates",
    )
    found.scale.append((*row, "1 x"))
    assert times <= 1.15  # the allocator's granularity


def partition(index):
    return np.stack(truth_and_scores(PARTITION_ROWS, seed=index), axis=1)


def test_a_billion_rows_on_dask(found):
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    import fasteval as fe

    pieces = (dask.delayed(partition)(index) for index in range(10**9 // PARTITION_ROWS))
    rows = da.concatenate([da.from_delayed(piece, (PARTITION_ROWS, 2), float) for piece in pieces])
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        started = time.perf_counter()
        auc = fe.evaluate(rows[:, 0] > 0, y_score=rows[:, 1])["roc_auc"]
        seconds, peak = time.perf_counter() - started, max(client.run(peak_bytes).values())
    assert_is_right(auc.value, auc.standard_error, auc.error_bound)
    measured = f"{duration(seconds)}, {peak / GB:.2f} GB a worker"
    found.scale.append(("1,000,000,000 generated rows, two Dask workers", measured, "2 GB"))
    assert peak < 2 * GB


def write_parquet(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema({"truth": pa.bool_(), "score": pa.float64()})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for index in range(200):
            writer.write_table(pa.table(list(truth_and_scores(10**6, seed=index)), schema=schema))


def test_200_million_rows_of_parquet(found, tmp_path):
    path = tmp_path / "rows.parquet"
    in_own_process(write_parquet, path)
    seconds, peak, auc = in_own_process(run_command, path)
    path.unlink()
    assert_is_right(auc["value"], auc["standard_error"], auc["error_bound"])
    measured = f"{duration(seconds)}, {peak / GB:.2f} GB"
    found.scale.append(("200,000,000 rows of Parquet, command line", measured, "2 GB"))
    assert peak < 2 * GB


def run_command(path):
    flags = ["--truth", "truth", "--score", "score", "--format", "json"]
    command, started = [sys.executable, "-m", "fasteval", "evaluate", path, *flags], time.time()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.time() - started, 1024 * usage.ru_maxrss, json.loads(printed)["rows"][0]
