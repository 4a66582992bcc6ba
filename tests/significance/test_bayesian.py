from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasteval as fe

SCORES = {
    "a": [81, 93, 77, 88, 69, 95],
    "b": [78, 93, 78, 86, 64, 96],
    "c": [79, 90, 77, 85, 70, 94],
}


def probabilities(test):
    return test.p_better, test.p_equivalent, test.p_worse


def by_definition(differences, rope):
    """With every Walsh average built, and compared with the rope in exact arithmetic."""
    points = [0, *differences]
    sums = np.array([[a + b for a in points] for b in points], object)
    above = ((sums > 2 * rope).astype(float) + (sums >= 2 * rope)) / 2
    below = ((sums < -2 * rope).astype(float) + (sums <= -2 * rope)) / 2
    weights = np.random.default_rng(1).dirichlet([0.5] + [1] * len(differences), 30_000)
    regions = (above, 1 - above - below, below)
    shares = [((weights @ region) * weights).sum(axis=1) for region in regions]
    return np.bincount(np.argmax(shares, axis=0), minlength=3) / len(weights)


@settings(max_examples=20)
@given(st.lists(st.integers(-4, 4), min_size=1, max_size=8).filter(any), st.integers(0, 3))
def test_scores_in_hundredths_match_the_definition(steps, rope):
    base = np.arange(len(steps)) + 70
    board = fe.Scoreboard({"x": (base + steps) / 100, "y": base / 100})
    expected = by_definition([Fraction(step, 100) for step in steps], Fraction(rope, 100))
    found = probabilities(board.bayesian(rope / 100, rng=0)["x", "y"])
    assert found == pytest.approx(expected, abs=0.015)
    assert sum(found) == pytest.approx(1)


@pytest.mark.parametrize(("n", "rope"), [(5, 0.01), (30, 0.012), (12, 0)])
def test_agrees_with_baycomp(n, rope):
    baycomp = pytest.importorskip("baycomp")
    rng = np.random.default_rng(n)
    x = rng.uniform(0.6, 0.9, n)
    y = x - 0.005 - 0.02 * rng.standard_t(3, n)
    theirs = baycomp.SignedRankTest.probs(x, y, rope=rope, nsamples=15_000, random_state=0)
    ours = probabilities(fe.Scoreboard({"x": x, "y": y}).bayesian(rope, rng=0)["x", "y"])
    assert ours[:: 1 if rope else 2] == pytest.approx(theirs, abs=0.018)


def test_a_pair_depends_on_neither_the_other_models_nor_the_direction():
    every = fe.Scoreboard(SCORES).bayesian(1.25, rng=3)
    against = fe.Scoreboard(SCORES).bayesian(1.25, baseline="a", rng=3)
    losses = fe.Scoreboard(SCORES, higher_is_better=False).bayesian(1.25, rng=3)
    assert [(test.model, test.other) for test in against] == [("b", "a"), ("c", "a")]
    assert probabilities(against["a", "b"]) == probabilities(every["a", "b"])
    assert probabilities(losses["b", "a"]) == probabilities(every["a", "b"])
    assert every["a", "b"].p_better > every["a", "b"].p_worse


def test_the_seed_repeats_a_run():
    first = fe.Scoreboard(SCORES).bayesian(1)
    assert isinstance(first, fe.BayesianTests)
    assert fe.Scoreboard(SCORES).bayesian(1, rng=first.seed).to_dicts() == first.to_dicts()


@pytest.mark.parametrize(("rope", "expected"), [(0.01, (0, 1, 0)), (0, (0.5, 0, 0.5))])
def test_models_that_differ_only_by_rounding(rope, expected):
    board = fe.Scoreboard({"x": [0.1 + 0.2, 0.7], "y": [0.3, 0.7]})
    assert probabilities(board.bayesian(rope)["x", "y"]) == expected


@pytest.mark.parametrize("rope", [-0.01, np.inf, np.nan, "1%", None])
def test_bad_rope(rope):
    with pytest.raises(fe.InputError, match="`rope` must be"):
        fe.Scoreboard(SCORES).bayesian(rope)


def test_report(tmp_path):
    pytest.importorskip("jinja2")
    pytest.importorskip("matplotlib")
    tests = fe.Scoreboard(SCORES).bayesian(1, rng=0)
    fe.report(tests, tmp_path / "page.html")
    best = max(test.p_better for test in tests)
    assert f"better with probability {best:.3f}" in (tmp_path / "page.html").read_text()
