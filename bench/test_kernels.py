"""The hot loops use vector instructions, and a first run compiles them in time."""

import os
import platform
import re
import subprocess
import sys
import time

import pytest

from bench.data import EXAMPLE_FILE, scored
from bench.peer import in_own_process
from bench.results import duration

HOT = {
    "draw": ["draw_poisson"],
    "sweep": ["discordance", "precision_sum", "tally"],
    "optimum": ["running_totals", "out_of_bag"],
    "count": ["count_binary"],
}


def assemblies():
    """Of each hot kernel's 64-lane version. The one-lane version takes None for its draws."""
    import importlib

    import fasteval as fe

    rows = scored(5000)
    fe.evaluate(rows.truth, y_score=rows.scores, threshold=0.5, n_jobs=1).best_threshold()
    found = {}
    for module, names in HOT.items():
        for name in names:
            versions = getattr(
                importlib.import_module(f"fasteval._kernels.{module}"), name
            ).versions
            [wide] = [own for types, own in versions.items() if type(None) not in types]
            found[name] = wide.inspect_asm(wide.signatures[0]).partition(".Lfunc_end0")[0]
    return found


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")
def test_the_hot_loops_vectorize(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))  # cached code cannot be inspected
    for name, assembly in in_own_process(assemblies).items():
        assert re.search(r"\bv(padd[bwdq]|addpd)\b.*%[yz]mm", assembly), name
        assert "NRT_" not in assembly, name


def test_the_first_run(tmp_path, found):
    flags = ["--truth=diagnosis", "--positive=malignant", "--score=logistic", "--threshold=0.5"]
    command = [sys.executable, "-m", "fasteval", "evaluate", EXAMPLE_FILE, *flags]
    started = time.perf_counter()
    subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    seconds = time.perf_counter() - started
    found.scale.append(("The README's command, first run, compiling", duration(seconds), "15 s"))
    assert seconds <= 15
