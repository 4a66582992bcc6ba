"""The command line on large files, against pyarrow's own read. Needs --huge and 2 GB of disk."""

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

BLOCK_ROWS = 1_000_000
READS = {
    ".csv": "import pyarrow.csv as c; "
    "c.read_csv({path!r}, convert_options=c.ConvertOptions(include_columns={columns}))",
    ".parquet": "import pyarrow.parquet as p; "
    "sum(map(len, p.ParquetFile({path!r}).iter_batches(1 << 20, columns={columns})))",
}
EVALUATE = "evaluate --truth truth --score old"
COMPARE = "compare --truth truth --score old --score new --group user --metric roc_auc"


def write(path, n_rows, columns):
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    def block(index):
        truth, old = truth_and_scores(BLOCK_ROWS, seed=index)
        rng = np.random.default_rng([index, 1])
        new, user = old + 0.3 * rng.random(BLOCK_ROWS), rng.integers(0, n_rows // 10, BLOCK_ROWS)
        table = pa.table({"truth": truth.view(np.int8), "old": old, "new": new, "user": user})
        return table.select(columns)

    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, block(0).schema) as out:
        for index in range(n_rows // BLOCK_ROWS):
            out.write_table(block(index))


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
        ("`compare` with `--group`, as many rows", ".parquet", 6 * 10**7, COMPARE, 15),
        ("`evaluate`, 200,000,000 rows of Parquet", ".parquet", 2 * 10**8, EVALUATE, None),
    ],
    ids=["csv", "parquet", "compare", "200 million"],
)
def test_a_large_file(found, tmp_path, case, suffix, n_rows, command, most_reads):
    path, words = tmp_path / f"rows{suffix}", command.split()
    columns = [name for name in ("truth", "old", "new", "user") if name in words]
    in_own_process(write, path, n_rows, columns)
    reading = READS[suffix].format(path=str(path), columns=columns)
    ours = ["-m", "fasteval", *words, str(path), "--format", "json"]
    read = min(run("-c", reading)[0] for _ in range(3))
    # A child's peak starts at its parent's, so a fresh process has to start it.
    seconds, peak, printed = min(in_own_process(run, *ours) for _ in range(3))
    path.unlink()
    auc = json.loads(printed)["rows"][0]
    value = auc.get("baseline_value", auc["value"])
    assert abs(value - TRUE_AUC) < 5 * 0.46 / n_rows**0.5 + 1e-5  # five standard errors
    assert auc.get("error_bound", 0) < 0.01 * auc["standard_error"]
    measured = f"{duration(seconds)}, {seconds / read:.1f} reads, {peak / 1e9:.2f} GB"
    found.scale.append((case, measured, f"{most_reads} reads, " * bool(most_reads) + "2 GB"))
    assert peak < 2e9
    assert most_reads is None or seconds <= most_reads * read
