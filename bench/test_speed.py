"""Each case beside its peers: the answers must agree, and the ratios must reach their floors."""

from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace

import numpy as np
import pytest

from bench.cases import CASES
from bench.peer import in_own_process, parallel_gain, time_peer, version
from bench.results import Ratio


def assert_agreement(ours, theirs):
    """Values agree but for rounding, and the peer's resamples look like draws from ours."""
    if ours.value is not None:
        np.testing.assert_allclose(theirs.value, ours.value, rtol=1e-8, equal_nan=False)
    if ours.resampled is None or not len(ours.resampled):
        return
    centre, spread = np.mean(ours.resampled, axis=0), np.std(ours.resampled, axis=0)
    assert (abs(centre - theirs.value) <= 0.25 * spread).all()
    if theirs.resampled is not None and len(theirs.resampled):
        assert (abs(centre - theirs.resampled) <= 7 * spread).all()


@pytest.mark.benchmark(min_rounds=5, max_time=2.0)
@pytest.mark.parametrize("name", CASES)
def test_speed(name, benchmark, found):
    case = CASES[name]
    rows = case.make_data()
    case.run(rows, case.n_resamples)  # loads the kernels
    ours = benchmark(case.run, rows, case.n_resamples)
    if case.expected:
        np.testing.assert_allclose(ours.value, case.expected(rows), 1e-7, 1e-11, equal_nan=False)
    del rows
    ratios = []
    for index, peer in enumerate(case.peers):
        if version(peer.package) is None:
            found.missing.add(peer.package)
            continue
        try:
            theirs, seconds = in_own_process(time_peer, name, index)
        except BrokenProcessPool:  # rapidstats now and then overflows its stack
            if peer.floor or peer.package == "fasteval":
                raise
            found.crashed.append(f'{peer.name} crashed on "{case.title}".')
            continue
        if peer.same_answer:
            assert_agreement(ours, theirs)
        if peer.is_one_thread:
            peer = replace(peer, floor=min(peer.floor, 0.9 * in_own_process(parallel_gain)))
        ratios.append(Ratio(case, peer, benchmark.stats.stats.min, seconds))
    found.ratios += ratios
    assert not [f"{ratio.peer.name}: {ratio.times:.3g} x" for ratio in ratios if ratio.is_short]
