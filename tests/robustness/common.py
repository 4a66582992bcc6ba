"""A job whose answer must be the same wherever it runs, and a way to run code in a new process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import fasteval as fe

ROOT = Path(__file__).parents[2]
PATIENCE = 240  # seconds; enough to compile on a busy machine

# Compiles one kernel.
SMALL_CALL = "import fasteval as fe; print(fe.confusion_matrix([0, 1, 1], [0, 1, 0]).tp)"


def job(seed):
    """Long enough to sort and resample on several threads."""
    random = np.random.default_rng(seed)
    y = random.random(70_000) < 0.4
    found = fe.evaluate(y, y_score=y + random.normal(size=len(y)), n_resamples=200, rng=0, n_jobs=2)
    return found.to_json(), [estimate.replicates.tolist() for estimate in found]


def start(code, environment=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": ROOT} | options
    environment = os.environ | {name: str(value) for name, value in (environment or {}).items()}
    return subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **options)


def finish(process):
    """What the process printed, on stdout and stderr. It must succeed."""
    try:
        out, errors = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    return out.strip(), errors
