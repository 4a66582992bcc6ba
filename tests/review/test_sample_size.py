import numpy as np
import pytest
from scipy import stats

import fasteval as fe
from tests.testset.common import quiet, scored


def share(successes, n):
    return fe.evaluate(y_score=[1, 0], frequency=[successes, n - successes], metrics="mean")["mean"]


def paired(both, lost, gained):
    models = {"old": [1, 1, 0], "new": [1, 0, 1]}
    return fe.compare(y_score=models, frequency=[both, lost, gained], metrics="mean")["new", "mean"]


@pytest.mark.parametrize("successes", [0, 1, 20, 50, 100])
@pytest.mark.parametrize("width", [0.004, 0.05])
def test_a_proportion_just_reaches_the_width(successes, width):
    def wilson_width(n, p=successes / 100, z=1.959963984540054):
        return 2 * z * np.sqrt(p * (1 - p) * n + z * z / 4) / (n + z * z)

    n = share(successes, 100).sample_size(width=width)
    assert wilson_width(n) <= width * (1 + 1e-6) < wilson_width(n - 2)


@pytest.mark.parametrize(("effect", "power"), [(0.05, 0.8), (0.02, 0.9), (-0.08, 0.5)])
def test_mcnemars_exact_test_reaches_the_power(effect, power):
    n = paired(450, 25, 25).sample_size(effect=effect, power=power)
    changes = np.arange(n + 1)
    most = stats.binom.ppf(0.025, changes, 0.5) - 1  # of the rarer kind, for a rejection
    rejects = stats.binom.cdf(most, changes, 0.5 - abs(effect) / 0.2)
    assert stats.binom.pmf(changes, n, 0.1) @ rejects == pytest.approx(power + 0.025, abs=0.03)


def test_groups_are_counted_as_groups():
    rng, groups = np.random.default_rng(0), np.arange(3000) // 10
    old = rng.normal(size=3000)
    gain = rng.normal(size=300)[groups] + rng.normal(size=3000)
    found = fe.compare(
        y_score={"old": old, "new": old + gain}, metrics="mean", groups=groups, rng=0
    )
    spread, own = gain.reshape(300, 10).mean(axis=1).std(), found["new", "mean"]
    assert own.sample_size(effect=0.05) == pytest.approx((2.8016 * spread / 0.05) ** 2, rel=0.1)
    assert own.sample_size(width=0.05) == pytest.approx((3.92 * spread / 0.05) ** 2, rel=0.1)


@pytest.mark.parametrize("method", ["auto", "bca", "analytic"])
def test_an_auc_on_that_many_rows_has_the_width(method):
    def auc(n):
        y, p = scored(n)
        return fe.evaluate(y, y_score=p, metrics="roc_auc", method=method, rng=0)["roc_auc"]

    full = auc(auc(1500).sample_size(width=0.02))
    assert full.high - full.low == pytest.approx(0.02, rel=0.12)  # Pilots vary.


def test_a_contrast_counts_both_segments():
    right, by = np.tile([1, 1, 0, 0], 100), np.arange(400) % 2
    ev = fe.evaluate(y_score=right, by=by, metrics="mean", method="analytic")
    assert ev.contrast(0)["mean", 1].sample_size(effect=0.05) == pytest.approx(3140, rel=0.01)


@quiet
@pytest.mark.parametrize(
    ("pilot", "options", "message"),
    [
        (lambda: share(5, 10), {}, "either"),
        (lambda: share(5, 10), {"width": 0.1, "effect": 0.1}, "either"),
        (lambda: share(5, 10), {"effect": 0.1}, "needs a difference"),
        (lambda: share(5, 10), {"width": 0}, "above 0"),
        (lambda: share(5, 10), {"width": 1e-12}, "large enough"),
        (lambda: paired(9, 3, 3), {"effect": 0}, "above 0"),
        (lambda: paired(9, 3, 3), {"effect": 2}, "1 at most"),
        (lambda: paired(9, 3, 3), {"effect": 0.1, "power": 80}, "give 0.8"),
        (lambda: paired(9, 3, 3), {"effect": 0.1, "power": 0.01}, "of chance"),
        (lambda: fe.evaluate(y_score=[2, 2], metrics="mean")["mean"], {"width": 1}, "no interval"),
    ],
)
def test_bad_input(pilot, options, message):
    with pytest.raises(fe.InputError, match=message):
        pilot().sample_size(**options)


@quiet
def test_a_fixed_number_of_rows_is_refused_since_more_data_would_not_narrow_it():
    y, p = scored(600)
    metrics = ["precision@rows=60", "precision@share=0.1"]
    models = {"old": p, "new": p + np.random.default_rng(0).normal(0, 0.1, 600)}
    cmp = fe.compare(y, y_score=models, metrics=metrics, n_resamples=200, rng=0)
    with pytest.raises(fe.InputError, match="counts rows"):
        cmp["new", metrics[0]].model_estimate.sample_size(width=0.05)
    fixed, growing = cmp.gate(dict.fromkeys(metrics, 0.001)).checks
    assert (fixed["verdict"], fixed["size_needed"]) == ("inconclusive", None)
    assert growing["size_needed"] > 600


@quiet
def test_a_pilot_without_a_value_is_refused():
    table = fe.Confusion.from_counts(tp=19, fn=0, fp=0, tn=15)
    with pytest.raises(fe.InputError, match="dor is NaN"):
        fe.evaluate(table, metrics="dor")["dor"].sample_size(width=2)


def test_a_users_total_is_refused_and_a_users_rate_is_not():
    y, p = scored(600)
    total = fe.Metric("total", lambda cm: 5 * cm.fn + cm.fp, higher_is_better=False)
    rate = fe.Metric("rate", lambda cm: cm.tp / (cm.tp + cm.fn))
    models = {"old": p > 0.5, "new": p > 0.52, "third": p > 0.6}
    cmp = fe.compare(y, y_pred=models, metrics=[total, rate, "recall"], rng=0)
    own = cmp["new", total]
    for pilot in own, own.model_estimate, cmp.leaderboard(total)["new", "third"]:
        with pytest.raises(fe.InputError, match="counts rows"):
            pilot.sample_size(width=10)
    assert cmp.gate({total: own.value + 1})["new"].checks[0]["size_needed"] is None
    sizes = [cmp["new", name].model_estimate.sample_size(width=0.02) for name in ("rate", "recall")]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)
