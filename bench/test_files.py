"""Large files, against pyarrow's own read in a warm process. Needs --huge and 5 GB of disk."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from bench.data import TRUE_AUC, truth_and_scores
from bench.peer import in_own_process
from bench.results import duration

pytestmark = pytest.mark.usefixtures("huge")

BLOCK_ROWS, N_SITES = 1_000_000, 30
EVALUATE = "evaluate --truth truth --score old"
COMPARE = "compare --truth truth --score old --score new --group user --metric roc_auc"


def write(path, n_rows, columns):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv
    import pyarrow.parquet

    def block(index):
        truth, old = truth_and_scores(BLOCK_ROWS, seed=index)
        rng = np.random.default_rng([index, 1])
        new, user = old + 0.3 * rng.random(BLOCK_ROWS), rng.integers(0, n_rows // 10, BLOCK_ROWS)
        table = pa.table({"truth": truth.view(np.int8), "old": old, "new": new, "user": user})
        if "name" in columns:
            sites = pa.array([f"site {number}" for number in range(N_SITES)])
            texts = {
                "label": pa.array(["ham", "spam"]).take(table["truth"]),
                "name": pc.binary_join_element_wise("user-", table["user"].cast(pa.string()), ""),
                "site": sites.take(rng.integers(0, N_SITES, BLOCK_ROWS)),
            }
            table = pa.table(texts | {"old": old, "new": new})
        return table.select(columns)

    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, block(0).schema) as out:
        for index in range(n_rows // BLOCK_ROWS):
            out.write_table(block(index))


def best_of(n_rounds, function):
    """The least time of some rounds after a first, and the last result."""
    times = []
    for _ in range(n_rounds + 1):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times[1:]), result


def read_time(path):
    import pyarrow.csv
    import pyarrow.parquet

    if path.suffix == ".csv":
        return best_of(3, lambda: len(pyarrow.csv.read_csv(path)))[0]
    batches = pyarrow.parquet.ParquetFile(path).iter_batches
    return best_of(3, lambda: sum(map(len, batches(1 << 20))))[0]


def call_time(path, function, truth, options):
    """The time of a call in a warm process, the first model's AUC, and any warnings."""
    import fasteval as fe

    call = getattr(fe, function)
    seconds, result = best_of(2, lambda: call(truth, data=path, rng=0, **options))
    first = next(iter(result))
    auc = getattr(first, "baseline_estimate", first)
    share = max(own.error_bound / own.standard_error for own in result)
    return seconds, auc.value, share, result.warnings


def assert_is_right(value, n_rows):
    assert abs(value - TRUE_AUC) < 5 * 0.46 / n_rows**0.5 + 1e-5  # five standard errors


TWO = {"y_score": ["old", "new"], "metrics": "roc_auc"}
BY_SITE = TWO | {"groups": "name", "by": "site", "pos_label": "spam"}


@pytest.mark.parametrize(
    ("case", "function", "columns", "options", "most_scans"),
    [
        ("One model", "evaluate", "truth old", {"y_score": "old"}, 6),
        ("Two models with groups", "compare", "truth old new user", TWO | {"groups": "user"}, 6),
        ("The same in text, by 30 segments", "compare", "label old new name site", BY_SITE, 10),
    ],
    ids=["one", "two", "segments"],
)
def test_parquet_as_data(found, tmp_path, case, function, columns, options, most_scans):
    path, n_rows, columns = tmp_path / "rows.parquet", 6 * 10**7, columns.split()
    in_own_process(write, path, n_rows, columns)
    scan = in_own_process(read_time, path)
    seconds, value, share, warnings = in_own_process(call_time, path, function, columns[0], options)
    path.unlink()
    assert_is_right(value, n_rows)
    assert share < 0.1
    assert not warnings
    measured = f"{duration(seconds)}, {seconds / scan:.1f} reads"
    found.files.append(
        (f"{case}: 60,000,000 rows of Parquet as `data`", measured, f"{most_scans} reads")
    )
    assert seconds <= most_scans * scan


def run(*arguments):
    """The time, the peak memory in bytes and the output of a Python process."""
    # Installed packages have their bytecode, so no timed run should have to compile it.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    started = time.perf_counter()
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, 1024 * usage.ru_maxrss, printed


@pytest.mark.parametrize(
    ("case", "suffix", "n_rows", "command", "most_reads"),
    [
        ("`evaluate`, 5,000,000 rows of CSV", ".csv", 5 * 10**6, EVALUATE, 5),
        ("`evaluate`, 60,000,000 rows of Parquet", ".parquet", 6 * 10**7, EVALUATE, 10),
        ("`compare` with `--group`, as many rows", ".parquet", 6 * 10**7, COMPARE, 10),
        ("`evaluate`, 200,000,000 rows of Parquet", ".parquet", 2 * 10**8, EVALUATE, None),
    ],
    ids=["csv", "parquet", "compare", "200 million"],
)
def test_a_large_file(found, tmp_path, case, suffix, n_rows, command, most_reads):
    path, words = tmp_path / f"rows{suffix}", command.split()
    columns = [name for name in ("truth", "old", "new", "user") if name in words]
    in_own_process(write, path, n_rows, columns)
    ours = ["-m", "fasteval", *words, str(path), "--format", "json"]
    read = in_own_process(read_time, path)
    # A child's peak starts at its parent's, so a fresh process has to start it.
    seconds, peak, printed = min(in_own_process(run, *ours) for _ in range(3))
    path.unlink()
    auc = json.loads(printed)["rows"][0]
    assert_is_right(auc.get("baseline_value", auc["value"]), n_rows)
    assert auc.get("error_bound", 0) < 0.05 * auc["standard_error"]
    measured = f"{duration(seconds)}, {seconds / read:.1f} reads, {peak / 1e9:.2f} GB"
    found.files.append((case, measured, f"{most_reads} reads, " * bool(most_reads) + "2 GB"))
    assert peak < 2e9
    assert most_reads is None or seconds <= most_reads * read
