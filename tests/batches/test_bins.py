"""What is read from bins of scores allows for them."""

import numpy as np
import pytest

import fasteval as fe
from tests.testset.common import quiet

pytestmark = quiet

N = 1_200_000


@pytest.fixture(scope="module")
def crowded():
    """A third of the scores are too close together for one pass to tell apart."""
    rng, n = np.random.default_rng(0), 3 * N
    y, by = rng.random(n) < 0.4, np.arange(n) % 2
    scores = y + rng.normal(size=n)
    scores[:N] = 0.7 + 1e-10 * (scores[:N] + y[:N] * by[:N])
    accumulator = fe.Accumulator(metrics="roc_auc", n_resamples=128, rng=0)
    accumulator.update(y, y_score=scores, by=by)
    exact = fe.evaluate(y, y_score=scores, by=by, metrics="roc_auc", n_resamples=0)
    return accumulator.result(), exact


def test_an_interval_allows_for_its_error_bound(crowded):
    for found, exact in zip(*crowded, strict=True):
        assert abs(found.value - exact.value) > 5 * found.standard_error
        assert found.low < exact.value < found.high


@pytest.mark.parametrize("ratio", [False, True])
def test_so_does_a_gap(crowded, ratio):
    found, exact = (own.contrast(0, ratio=ratio)["roc_auc", 1] for own in crowded)
    assert abs(found.value - exact.value) > 5 * found.standard_error
    assert found.low < exact.value < found.high
    assert found.pvalue > 0.05


@pytest.mark.parametrize(
    ("dtype", "share"), [(np.float32, 1), (np.float16, 1), (np.float32, 0.05), (float, 0.05)]
)
def test_a_decision_curve_keeps_the_rows_at_each_threshold(dtype, share):
    """That share of the risks is rounded, and so lies on a threshold."""
    rng, at = np.random.default_rng(0), [0.1, 0.3, 0.7, 0.9]
    risk = rng.random(N)
    y = rng.random(N) < np.sqrt(risk)
    risk = np.where(rng.random(N) < share, risk.round(1), risk).astype(dtype)
    accumulator = fe.Accumulator(metrics="roc_auc", n_resamples=0)
    accumulator.update(y, y_score=risk)
    expected = [np.mean((risk >= t) * np.where(y, 1, -t / (1 - t))) for t in at]
    assert accumulator.result().curve("decision", at).value == pytest.approx(expected, abs=2e-5)
