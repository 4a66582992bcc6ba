"""Time one peer on one case, in a process of its own, since a peer may crash or hold threads."""

import importlib.metadata
import importlib.util
import multiprocessing
import shutil
import subprocess
import time
import timeit
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache

import numpy as np

from bench.cases import CASES

LEAST_ROUNDS = 3
PATIENCE_SECONDS = 2.0


@cache
def version(package):
    """None if it is not installed."""
    if package == "pROC":
        if not shutil.which("Rscript"):
            return None
        asked = ["Rscript", "-e", 'cat(format(packageVersion("pROC")))']
        return subprocess.run(asked, capture_output=True, text=True).stdout or None
    if importlib.util.find_spec(package) is None:
        return None
    return importlib.metadata.version({"sklearn": "scikit-learn"}.get(package, package))


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def parallel_gain():
    """What two threads gain on a vector loop in the cache, with nothing serial or shared."""
    import numba

    @numba.njit(nogil=True)
    def spin(values):
        for _ in range(200_000):
            for index in range(len(values)):
                values[index] = (values[index] ^ values[index] >> 7) * 3 + 1

    def best(n_threads):
        with ThreadPoolExecutor(n_threads) as pool:
            jobs = [np.arange(2048, dtype=np.uint64) for _ in range(2)]
            return min(timeit.repeat(lambda: list(pool.map(spin, jobs)), number=1, repeat=7))

    return best(1) / best(2)


def time_peer(case_name, index):
    """The peer's answer, and its best time for the case's full number of resamples."""
    case = CASES[case_name]
    peer = case.peers[index]
    # Until it has freed a large block, glibc maps each array afresh, which can double a time.
    np.empty(30_000_000, np.uint8)
    rows, n_resamples = (peer.make_data or case.make_data)(), peer.n_resamples or case.n_resamples
    times, started = [], time.perf_counter()
    while len(times) < LEAST_ROUNDS or time.perf_counter() - started < PATIENCE_SECONDS:
        before = time.perf_counter()
        answer = peer.run(rows, n_resamples)
        times.append(answer.seconds or time.perf_counter() - before)
        if len(times) == 1:  # the first round pays for imports
            started = time.perf_counter()
    # The value on the data themselves costs about one resample.
    return answer, min(times) * (case.n_resamples + 1) / (n_resamples + 1)
