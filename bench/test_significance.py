"""The Bayesian signed-rank test beside baycomp."""

import timeit

import numpy as np
import pytest

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio

FLOOR = 20


@pytest.mark.parametrize("n_datasets", [14, 128])
def test_bayesian_signed_rank(n_datasets, found):
    baycomp = pytest.importorskip("baycomp")
    rng = np.random.default_rng(0)
    x = rng.uniform(0.6, 0.9, n_datasets)
    y = x - rng.normal(0.008, 0.02, n_datasets)

    def ours():
        test = fe.Scoreboard({"x": x, "y": y}).bayesian(0.01, rng=0)["x", "y"]
        return test.p_better, test.p_equivalent, test.p_worse

    def theirs():
        return baycomp.SignedRankTest.probs(x, y, rope=0.01, random_state=0)

    np.testing.assert_allclose(ours(), theirs(), atol=0.012)
    peer = Peer("baycomp", "baycomp", theirs, FLOOR)
    case = Case(f"Bayesian signed-rank test: {n_datasets} data sets", None, 0, ours, (peer,))
    ratio = Ratio(
        case,
        peer,
        min(timeit.repeat(ours, number=1, repeat=10)),
        min(timeit.repeat(theirs, number=1, repeat=2)),
    )
    found.ratios.append(ratio)
    assert not ratio.is_short, f"{ratio.times:.3g} x"
