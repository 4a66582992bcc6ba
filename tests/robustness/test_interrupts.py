"""Ctrl-C stops a long call, leaves no work running, and leaves the library usable."""

import json
import os

import pytest

from tests.robustness.common import finish, start

pytestmark = [pytest.mark.large, pytest.mark.skipif(os.name != "posix", reason="needs signals")]

SCRIPT = """
import json, os, signal, sys, threading, time
import numpy as np
import fasteval as fe
from fasteval._inputs.partitioned import Batches

signal.signal(signal.SIGINT, signal.default_int_handler)
score = np.random.default_rng(0).random(20_000_000)
y = score * 1000 % 1 < 0.5

def resample(n, n_resamples, n_jobs):
    return fe.evaluate(y[:n], y_score=score[:n], n_resamples=n_resamples, rng=0, n_jobs=n_jobs)

def sort(n, _, n_jobs):
    return fe.evaluate(y[:n * 100], y_score=score[:n * 100], n_resamples=0, rng=0, n_jobs=n_jobs)

def batches(n, n_resamples, n_jobs):
    column = Batches(lambda: iter([{"y": y[:5 * n], "s": score[:5 * n]}] * 8)).column
    return fe.evaluate(
        column("y"), y_pred=column("y"), sample_weight=column("s"), metrics="prevalence",
        n_resamples=n_resamples, rng=0, n_jobs=n_jobs,
    )

def is_in(function):
    for frame in sys._current_frames().values():
        while frame:
            if frame.f_code.co_name == function:
                return True
            frame = frame.f_back

def interrupt(function, sent):
    while not is_in(function):
        time.sleep(0.002)
    time.sleep(0.03)
    sent.append(time.monotonic())
    os.kill(os.getpid(), signal.SIGINT)

delays = {}
for call, function in (resample, "run_block"), (sort, "sort_scores"), (batches, "run_block"):
    for n_jobs in 1, 2:
        before, sent = call(2000, 200, n_jobs).to_json(), []
        threading.Thread(target=interrupt, args=(function, sent), daemon=True).start()
        try:
            call(200_000, 500_000, n_jobs)
        except KeyboardInterrupt:
            heard = time.monotonic() - sent[0]
            for thread in threading.enumerate():
                if thread.name.startswith("fasteval"):
                    thread.join()
            delays[f"{call.__name__} on {n_jobs}"] = heard, time.monotonic() - sent[0]
        assert call(2000, 200, n_jobs).to_json() == before
print(json.dumps(delays))
"""


def test_ctrl_c():
    delays = json.loads(finish(start(SCRIPT))[0])
    assert len(delays) == 6
    assert max(idle for _, idle in delays.values()) < 10, delays  # generous, for a busy machine
