"""What results say of how they were made."""

import pickle
import re

import numpy as np
import pytest

import fasteval as fe

RNG = np.random.default_rng(0)
Y = RNG.random(600) < 0.4
MODELS = {name: 1 / (1 + np.exp(1 - 2 * Y - RNG.normal(size=600))) for name in ("old", "new", "x")}
OPTIONS = {"threshold": 0.5, "metrics": ["roc_auc", "accuracy"], "n_resamples": 500, "rng": 7}


def evaluated(**options):
    return fe.evaluate(Y, y_score=MODELS["old"], **OPTIONS | options)


def compared(**options):
    return fe.compare(Y, y_score=MODELS, **OPTIONS | options)


def compare_runs():
    models = {f"{name}{i}": own**i for name, own in MODELS.items() for i in (1, 2)}
    found = fe.compare(Y, y_score=models, **OPTIONS)
    return found.over_runs({name: [f"{name}1", f"{name}2"] for name in MODELS})


@pytest.mark.parametrize(
    ("make", "said", "unsaid"),
    [
        (
            evaluated,
            ["600 rows", "500 resamples", "seed 7", "accuracy came from the score"],
            "group",
        ),
        (
            lambda: evaluated(groups=np.arange(600) // 4),
            ["150 groups", "roc_auc and accuracy"],
            "from the score",
        ),
        (lambda: evaluated(method="bca", confidence_level=0.9), ["90%", "Efron, 1987"], "Wilson"),
        (lambda: evaluated(method="analytic", n_resamples=0), ["DeLong", "Wilson"], "bootstrap"),
        (lambda: evaluated(n_resamples=0), ["score >= 0.5"], "interval"),
        (lambda: compare_runs().leaderboard("roc_auc"), ["Welch", "2 of old"], "Westfall"),
        (compared, ["baseline, old", "Tango", "McNemar", "Holm"], "DeLong"),
        (lambda: compared().leaderboard("roc_auc"), ["3 models", "Westfall"], "accuracy"),
        (
            lambda: compared().gate({"roc_auc": 0.05}),
            ["non-inferiority to old", "0.05 in roc_auc"],
            "Tango",
        ),
        (
            lambda: evaluated(by=np.arange(600) % 3).contrast(),
            ["3 segments", "Zou", "Westfall"],
            "Holm",
        ),
        (
            lambda: evaluated().roc_band([0.2, 0.4], simultaneous=True),
            ["simultaneous 95%"],
            "pointwise",
        ),
        (lambda: evaluated().curve("calibration"), ["calibration curve", "pointwise"], "Mandel"),
        (lambda: evaluated().best_threshold("youden"), ["'youden'", "percentile"], "band"),
    ],
)
def test_the_paragraph_names_what_was_used_and_nothing_else(make, said, unsaid):
    result = make()
    text = result.describe_methods()
    assert [own for own in [f"fasteval {fe.__version__}", *said] if own not in text] == []
    assert unsaid not in text
    assert "\n" not in text
    assert pickle.loads(pickle.dumps(result)).describe_methods() == text


def test_a_bound_far_beyond_the_standard_error_is_explained():
    assert "reach far" not in str(evaluated()) + str(compared())
    perfect = fe.evaluate(Y, y_score=5 * Y + MODELS["old"], metrics="roc_auc", rng=0)
    assert "Bounds of roc_auc reach far to allow for a rare mistake" in str(perfect)


@pytest.mark.parametrize("metric", ["mean", "mean_loss"])
def test_results_from_0_to_1_have_their_bounds_there(metric):
    rates = np.array([0] * 28 + [0.1, 0.5])
    low, high, wider = (
        fe.evaluate(y_score=own, metrics=metric, rng=0)[metric]
        for own in (rates, 1 - rates, np.append(rates, -0.5))
    )
    assert 0 <= low.low < low.value
    assert high.value < high.high <= 1
    assert wider.low < 0


def test_a_late_batch_beyond_1_lifts_the_bounds():
    accumulator = fe.Accumulator(metrics="mean", rng=0)
    accumulator.update(y_score=RNG.random(1_100_000))
    accumulator = pickle.loads(pickle.dumps(accumulator))
    accumulator.update(y_score=np.full(1_100_000, 3.5))
    assert accumulator.result()["mean"].value == pytest.approx(2, abs=0.01)


def test_groups_in_buckets_get_no_false_count():
    n = 60_000
    y = np.arange(n) % 5 == 0
    scores = np.random.default_rng(0).normal(y, size=(2, n))
    models, groups = {"old": scores[0], "new": scores[1]}, np.arange(n) // 2
    cmp = fe.compare(y, y_score=models, groups=groups, metrics="roc_auc", n_resamples=100, rng=0)
    text = cmp.describe_methods()
    assert "into buckets" in text
    assert re.findall(r"([\d,]+) groups", text) in ([], ["30,000"])
    gate = cmp.gate({"roc_auc": 0.05})  # Its table has no column of methods to refer to.
    assert "resampled as one, in bins" in str(gate)
    assert "the method says" not in str(gate) + gate.describe_methods()
