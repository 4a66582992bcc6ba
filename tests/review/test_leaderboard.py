import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests.stored.common import reopened
from tests.testset.common import design, quiet, rival, scored

Y, P = scored(1500)
MODELS = {"b": rival(P, 0.02, 1), "d": rival(P, 0.5, 2), "a": P, "c": rival(P, 0.2, 3)}


@pytest.mark.parametrize(
    ("metric", "method", "names"),
    [
        *(("roc_auc", method, "plain") for method in ("auto", "percentile", "analytic", "bca")),
        *(("accuracy", method, "frequency") for method in ("auto", "percentile", "analytic")),
        ("recall", "auto", "plain"),
        ("accuracy", "auto", "groups"),
        ("log_loss", "auto", "sample_weight"),
        ("f1", "auto", "stratify"),
    ],
)
def test_every_pair_is_what_a_comparison_with_that_baseline_gives(metric, method, names):
    options = {"metrics": metric, "method": method, "threshold": 0.5, "rng": 0, "n_resamples": 1000}
    options |= design(names, Y)
    by_baseline = {own: fe.compare(Y, y_score=MODELS, baseline=own, **options) for own in MODELS}
    board = reopened(by_baseline["b"]).leaderboard()
    for model, other in permutations(MODELS, 2):
        found, expected = board[model, other], by_baseline[other][model, metric]
        is_exact = other == "b" or expected.method in ("tango", "delong")
        slack = 1e-12 if is_exact else 0.15 * (expected.high - expected.low)
        assert (found.value, found.test) == (pytest.approx(expected.value), expected.test)
        assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=slack)
        assert not is_exact or found.pvalue == pytest.approx(expected.pvalue)
        assert (
            found.pvalue
            <= found.pvalue_adjusted
            == pytest.approx(board[other, model].pvalue_adjusted)
        )
    assert board.models[2:] == ["c", "d"]
    assert [(board[own].rank_low, board[own].rank_high) for own in "cd"][1] == (4, 4)
    assert len(board.pairs()) == 6


def test_adjusted_pvalues_are_those_of_the_largest_standardised_replicate():
    board = fe.compare(Y, y_score=MODELS, metrics="brier", method="percentile", rng=0).leaderboard()
    pairs = board.pairs()
    largest = np.max(
        [abs(d.replicates - d.replicates.mean()) / d.standard_error for d in pairs], axis=0
    )
    for pair in pairs:
        share = (1 + np.sum(largest >= abs(pair.value) / pair.standard_error)) / 2001
        assert pair.pvalue_adjusted == pytest.approx(max(share, pair.pvalue))


@given(
    st.integers(2, 5),
    st.integers(1, 40),
    st.integers(0, 99),
    st.sampled_from([1, 4]),
    st.sampled_from(["auto", "bca"]),
)
@quiet
def test_ranks_count_the_models_shown_to_be_better_and_worse(n_models, n, seed, top, method):
    rng = np.random.default_rng(seed)
    results = {m: rng.binomial(top, rng.choice([0, 0.3, 0.9, 1]), n) for m in range(n_models)}
    cmp = fe.compare(y_score=results, metrics="mean_loss", method=method, n_resamples=128, rng=0)
    board = cmp.leaderboard()
    for own in board:
        pairs = [board[own.model, other] for other in results if other != own.model]
        clear = [pair.value for pair in pairs if pair.pvalue_adjusted <= 0.05]
        assert own.value == pytest.approx(results[own.model].mean())
        assert own.rank == 1 + sum(
            other.sum() < results[own.model].sum() for other in results.values()
        )
        assert own.rank_low == 1 + sum(value > 0 for value in clear) <= own.rank
        assert own.rank_high == n_models - sum(value < 0 for value in clear) >= own.rank


def test_equal_models_are_seldom_told_apart():
    rng, n_split = np.random.default_rng(0), 0
    for _ in range(40):
        grades = dict(enumerate(rng.normal(size=(12, 200)) + rng.normal(size=200)))
        board = fe.compare(y_score=grades, metrics="mean", n_resamples=256, rng=rng).leaderboard()
        n_split += any(own.rank_low > 1 for own in board)
    assert n_split <= 5


@quiet
def test_a_model_without_a_value_comes_last_and_could_be_anywhere():
    models = {"never": 0 * Y, "good": Y, "coin": np.arange(1500) % 2}
    board = fe.compare(Y, y_pred=models, metrics="precision", rng=0).leaderboard()
    assert board.models == ["good", "coin", "never"]
    assert (board["never"].rank_low, board["never"].rank_high) == (1, 3)
    assert math.isnan(board["good", "never"].value)
    assert board["good", "coin"].low > 0.4
    assert board["coin"].rank_low == 2


def test_without_resamples_there_are_only_values():
    board = fe.compare(Y, y_score=MODELS, n_resamples=0).leaderboard()
    assert (board.metric, board["d"].rank, board["d"].rank_low) == ("roc_auc", 4, 1)
    assert math.isnan(board["a", "c"].pvalue)


def test_bad_input():
    cmp = fe.compare(Y, y_score=MODELS, threshold=0.5, metrics=["f1", "selection_rate"], rng=0)
    with pytest.raises(fe.InputError, match="neither better"):
        cmp.leaderboard("selection_rate")
    board = reopened(cmp.leaderboard())
    assert ("a", "b") in board
    for key in ("e", ("a", "e"), ("a", "a"), ("a", "b", "c")):
        assert key not in board


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@pytest.mark.parametrize("metric", ["roc_auc", "sensitivity", "f1", "ece"])
@pytest.mark.parametrize(("method", "n_resamples"), [("auto", 100), ("auto", 300), ("bca", 200)])
def test_a_pvalue_agrees_with_its_interval(metric, method, n_resamples):
    rng = np.random.default_rng(0)
    y, noise = rng.random(1000) < 0.4, rng.normal(size=(6, 1000))
    models = {i: 1 / (1 + np.exp(0.5 - i**2 / 8 * y - own)) for i, own in enumerate(noise)}
    options = {"method": method, "n_resamples": n_resamples, "confidence_level": 0.99, "rng": 0}
    pairs = (
        fe.compare(y, y_score=models, threshold=0.5, metrics=metric, **options)
        .leaderboard()
        .pairs()
    )
    excludes_zero = [pair.low > 0 or pair.high < 0 for pair in pairs]
    assert excludes_zero == [pair.pvalue <= 0.01 for pair in pairs]
    assert 0 < sum(excludes_zero) < len(pairs)
