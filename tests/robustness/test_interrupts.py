"""Ctrl-C stops a long call, leaves no work running, and leaves the library usable."""

import json
import os

import pytest

from tests.robustness.common import SMALL_CALL, finish, start

pytestmark = [pytest.mark.large, pytest.mark.skipif(os.name != "posix", reason="needs signals")]

PRELUDE = """
import gc, json, os, signal, sys, threading, time
import numpy as np
import fasteval as fe

signal.signal(signal.SIGINT, signal.default_int_handler)

def join_the_pools():
    for thread in threading.enumerate():
        if thread.name.startswith("fasteval"):
            thread.join()
"""

LONG_CALLS = """
from fasteval._inputs.partitioned import Batches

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
        gc.collect()  # Python drops an interrupt that lands in a finalizer.
        watcher = threading.Thread(target=interrupt, args=(function, sent), daemon=True)
        watcher.start()
        try:
            while watcher.is_alive():  # On a busy machine it can miss a whole call.
                call(200_000, 500_000, n_jobs)
            time.sleep(5)  # The signal may still be on its way.
        except KeyboardInterrupt:
            join_the_pools()
            delays[f"{call.__name__} on {n_jobs}"] = time.monotonic() - sent[0]
        assert call(2000, 200, n_jobs).to_json() == before
print(json.dumps(delays))
"""

# The signal is sent from the callback in which LLVM asks for a kernel's machine code.
FIRST_CALL = """
import llvmlite.binding

set_object_cache, sent = llvmlite.binding.ExecutionEngine.set_object_cache, []

def set_interrupting_cache(engine, notify, find):
    def interrupting(module):
        if not sent:
            sent.append(True)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.05)
        return find(module)

    set_object_cache(engine, notify, interrupting)

llvmlite.binding.ExecutionEngine.set_object_cache = set_interrupting_cache
try:
    fe.confusion_matrix([0, 1, 1], [0, 1, 0])
except KeyboardInterrupt:
    print("interrupted")
print(fe.confusion_matrix([0, 1, 1], [0, 1, 0]).tp)
"""


def test_ctrl_c():
    out, errors = finish(start(PRELUDE + LONG_CALLS))
    delays = json.loads(out)
    assert len(delays) == 6, (list(delays), errors)
    assert max(delays.values()) < 30, delays  # generous, for a busy machine that is compiling


def test_ctrl_c_while_a_kernel_is_compiled_or_loaded(tmp_path):
    for _cache in "cold", "warm":
        out, errors = finish(start(PRELUDE + FIRST_CALL, {"NUMBA_CACHE_DIR": tmp_path}))
        assert (out.split(), errors) == (["interrupted", "1"], "")


def test_a_first_call_at_exit():
    out, errors = finish(start(f"import atexit; atexit.register(exec, {SMALL_CALL!r}, {{}})"))
    assert (out, errors) == ("1", "")
