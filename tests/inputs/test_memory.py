"""Wide input in a process whose memory is capped: it fits, or it is refused."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_AS")

START = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (3 << 29, 3 << 29))
import numpy as np
import fasteval as fe
rng = np.random.default_rng(0)
"""


def run(program):
    # The cap counts address space, of which each thread would reserve much and use little.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, "-c", START + program]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    return (done.stdout + done.stderr).splitlines()[-1]


def test_a_thousand_rankings_are_refused_before_they_fill_it():
    last = run("""
acc, y, scores = fe.Accumulator(), np.arange(1000), rng.random((1000, 1000), np.float32)
for _ in range(2000):
    acc.update(y, y_score=scores)
""")
    assert "InputError" in last
    assert "1,000 rankings" in last


def test_rankings_of_labels_are_folded_before_they_fill_it():
    last = run("""
y = rng.random((5000, 40)) < 0.2
scores = (rng.random(y.shape) + y / 2).round(2)
acc = fe.Accumulator(multilabel=True, metrics="roc_auc_macro", n_resamples=0, n_jobs=1)
for _ in range(220):
    acc.update(y, y_score=scores)
expected = fe.score("roc_auc_macro", y, y_score=scores, multilabel=True)
print(acc.result()["roc_auc_macro"].value - expected)
""")
    assert abs(float(last)) < 1e-12


def test_a_sparse_matrix_that_is_too_large_when_dense():
    last = run("""
from scipy import sparse
marks = sparse.eye_array(100_000, 4000, format="csr")
fe.evaluate(marks, y_pred=marks, multilabel=True)
""")
    assert "InputError: As a dense table" in last
