"""The same answers from threads, forks, spawned processes and joblib's workers."""

import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fasteval._kernels.threads import in_threads
from tests.robustness.common import PATIENCE, job

SEEDS = [0, 1, 2, 3]


@pytest.fixture(scope="module")
def expected():
    return [job(seed) for seed in SEEDS]


def test_threads(expected):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(job, SEEDS * 2)) == expected * 2


@pytest.mark.large
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes(expected, method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(job, SEEDS).get(PATIENCE) == expected


@pytest.mark.large
@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_joblib(expected, backend):
    joblib = pytest.importorskip("joblib")
    assert joblib.Parallel(2, backend=backend)(map(joblib.delayed(job), SEEDS)) == expected


def test_outcomes_keep_their_order_and_few_tasks_run_ahead():
    started = []

    def work(task):
        started.append(task)
        time.sleep(0.002 * (task % 3))
        return task

    for position, outcome in enumerate(in_threads(work, range(40), 3)):
        assert outcome == position
        assert len(started) <= position + 7


def test_a_task_that_nobody_waits_for_stops_at_its_next_step():
    running, stopped = threading.Event(), threading.Event()

    def work(task):
        if task == 0:
            running.wait(PATIENCE)
            raise ZeroDivisionError
        running.set()
        try:
            list(in_threads(time.sleep, [0.01] * 6000, 1))
        finally:
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        list(in_threads(work, range(2), 2))
    assert stopped.wait(20)
