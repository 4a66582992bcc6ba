"""The mean over segments, and random-effects pooling."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import t

import fasteval as fe

RIGHT, SIZES = np.array([150, 340, 90, 400, 280, 61]), np.array([200, 400, 100, 500, 300, 100])


def of_counts(right=RIGHT, sizes=SIZES, **options):
    results = np.concatenate([np.arange(n) < k for k, n in zip(right, sizes, strict=True)])
    by = np.repeat(np.arange(len(sizes)), sizes)
    return fe.evaluate(y_score=results, metrics="mean", by=by, rng=0, **options)


def sites(n=3000):
    rng = np.random.default_rng(0)
    y, site, noise = rng.random(n) < 0.3, rng.integers(6, size=n), rng.normal(size=(2, n))
    return y, site, {"old": y + noise[0], "new": (0.8 + site / 4) * y + noise[0] + noise[1] / 2}


def assert_like_statsmodels(pooled, effects, variances, back):
    meta = pytest.importorskip("statsmodels.stats.meta_analysis")
    fit = meta.combine_effects(effects, variances, method_re="pm", use_t=True, atol=1e-12)
    reach = t.ppf(0.975, len(effects) - 2) * np.sqrt(fit.tau2 + fit.var_hksj_re)
    assert fit.tau2 > 0
    assert [pooled.tau**2, pooled.i_squared] == pytest.approx([fit.tau2, fit.i2])
    assert pooled.value == pytest.approx(back(fit.mean_effect_re))
    assert [pooled.low, pooled.high] == pytest.approx(back(fit.conf_int(use_t=True)[3]))
    least, most = (back(fit.mean_effect_re + own * reach) for own in (1 - 1e-6, 1.3))
    assert least < pooled.prediction_high < most


@pytest.mark.parametrize("method", ["auto", "analytic"])
def test_shares_pool_as_in_statsmodels(method):
    variances = 1 / RIGHT + 1 / (SIZES - RIGHT)
    assert_like_statsmodels(of_counts(method=method).pool(), logit(RIGHT / SIZES), variances, expit)


def test_aucs_ratios_and_differences_pool_on_their_scales():
    y, site, scores = sites()
    options = {"threshold": 0.8, "by": site, "rng": 0, "n_resamples": 256}
    ev = fe.evaluate(y, y_score=scores["new"], metrics=["roc_auc", "lr_positive"], **options)
    aucs, errors = np.transpose([(e.value, e.standard_error) for e in list(ev)[2::2]])
    assert_like_statsmodels(ev.pool(), logit(aucs), (errors / aucs / (1 - aucs)) ** 2, expit)
    called = scores["new"] >= 0.8
    tp, fp, p, n = (np.bincount(site, own) for own in (y & called, ~y & called, y, ~y))
    variances = 1 / tp - 1 / p + 1 / fp - 1 / n
    assert_like_statsmodels(ev.pool("lr_positive"), np.log(tp / p * n / fp), variances, np.exp)
    cmp = fe.compare(y, y_score=scores, metrics="roc_auc", **options)
    gains, errors = np.transpose([(d.value, d.standard_error) for d in list(cmp)[1:]])
    assert_like_statsmodels(pooled := cmp.pool("new"), gains, errors**2, np.asarray)
    assert pooled.pvalue == pytest.approx(2 * t.sf(pooled.value / pooled.standard_error, 5))


def test_segments_that_agree_exactly_keep_the_width_of_a_common_effect():
    pooled = of_counts([80] * 4, [100] * 4).pool()
    assert (pooled.tau, pooled.i_squared) == (0, 0)
    assert "over 4 segments on the logit scale" in pooled.describe_methods()
    assert logit(pooled.high) - logit(0.8) == pytest.approx(1.96 / 64**0.5, rel=1e-3)


def test_noisy_segments_with_no_tau_do_not_promise_that_a_new_one_is_alike():
    pooled = of_counts([70, 75, 80, 75, 75, 70, 80] * 5, [100] * 35).pool()
    assert pooled.tau == 0
    assert pooled.prediction_high - pooled.prediction_low > 1.3 * (pooled.high - pooled.low)


def test_many_small_segments_are_not_pulled_towards_a_half():
    pooled = of_counts(np.random.default_rng(0).binomial(30, 0.9, 200), [30] * 200).pool()
    assert pooled.low < 0.9 < pooled.high < 0.92


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)).filter(sum), min_size=3, max_size=6)
)
def test_any_counts_give_ordered_bounds(cells):
    right, sizes = np.array(cells)[:, 0] * 2, np.sum(cells, axis=1) * 2
    ev = of_counts(right, sizes, method="analytic")
    mean, pooled = ev.mean_of_segments(), ev.pool()
    assert mean.value == pytest.approx(np.mean(right / sizes))
    assert 0 <= mean.low <= mean.value <= mean.high <= 1
    assert 0 <= pooled.prediction_low <= pooled.low < pooled.high <= pooled.prediction_high <= 1


@pytest.mark.parametrize("method", ["auto", "analytic", "bca"])
def test_the_mean_has_the_error_of_fixed_segments(method):
    mean, shares = of_counts(method=method).mean_of_segments(), RIGHT / SIZES
    error = np.sqrt((shares * (1 - shares) / SIZES).sum()) / 6
    assert mean.value == pytest.approx(shares.mean())
    assert mean.standard_error == pytest.approx(error, rel=0.05)
    assert mean.high - mean.low == pytest.approx(3.92 * error, rel=0.06)


def test_groups_that_span_the_segments_do_not_count_again():
    results, user = np.tile(np.arange(200) < 140, 5), np.tile(np.arange(200), 5)
    options = {"by": np.arange(1000) // 200, "groups": user, "sample_weight": np.full(1000, 2.0)}
    ev = fe.evaluate(y_score=results, metrics="mean", rng=0, **options)
    for found in (ev.mean_of_segments(), ev.pool()):
        assert found.high - found.low > 0.97 * 3.92 * (0.21 / 200) ** 0.5


def test_a_comparison_gives_the_difference_of_the_means():
    y, site, scores = sites()
    cmp = fe.compare(y, y_score=scores, by=site, rng=0, n_resamples=256)
    old, new = (
        np.mean([fe.score("roc_auc", y[site == s], y_score=own[site == s]) for s in range(6)])
        for own in scores.values()
    )
    gain = cmp.mean_of_segments("new")
    assert [gain.value, gain.baseline_estimate.value] == pytest.approx([new - old, old])
    assert gain.low > 0
    assert gain.pvalue < 0.05


def test_segments_without_a_value_or_an_interval_are_named():
    y, site, scores = sites()
    with pytest.warns(fe.UndefinedMetricWarning):
        ev = fe.evaluate(y & (site != 4), y_score=scores["new"], by=site, metrics="roc_auc", rng=0)
    with pytest.warns(fe.UndefinedMetricWarning, match="as it is in 4"):
        assert np.isnan(ev.mean_of_segments().value)
    with pytest.warns(fe.UndefinedMetricWarning, match="leaves out 4"):
        assert ev.pool().to_dicts()[0]["n_segments"] == 5
    with pytest.warns(fe.UndefinedMetricWarning, match="no interval"):
        assert np.isnan(of_counts([1, 0, 1, 1], [1] * 4, method="analytic").mean_of_segments().low)


def test_refusals():
    y, site, scores = sites(600)
    options = {"y_score": scores["new"], "n_resamples": 0}
    overlapping = fe.evaluate(y, by={"a": site, "b": site > 2}, crossed=False, **options)
    for name in ("pool", "mean_of_segments"):
        with pytest.raises(fe.InputError, match="crossed=False"):
            getattr(overlapping, name)()
        with pytest.raises(fe.InputError, match="or more segments"):
            getattr(fe.evaluate(y, **options), name)()
    with pytest.raises(fe.InputError, match="n_resamples"):
        of_counts(n_resamples=0).pool()
    with pytest.raises(fe.InputError, match="more rows would not"):
        of_counts().pool().sample_size(width=0.1)
    assert of_counts(n_resamples=0).mean_of_segments().method == "none"


@pytest.mark.parametrize("name", ["pool", "mean_of_segments"])
def test_they_pickle_print_and_draw(name, tmp_path):
    ev = of_counts()
    found = getattr(ev, name)()
    for other in (
        pickle.loads(pickle.dumps(found)),
        getattr(pickle.loads(pickle.dumps(ev)), name)(),
    ):
        assert (other.to_json(), repr(other)) == (found.to_json(), repr(found))
    assert "6 segments" in repr(found)
    pytest.importorskip("matplotlib")
    fe.report(found, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert 'class="interval"' in page
    assert f"{found.value:.3f}" in page


def test_sites_that_are_also_the_groups_are_refused():
    y, site, scores = sites(600)
    with pytest.warns(fe.StatisticalWarning):
        ev = fe.evaluate(y, y_score=scores["new"], by=site, groups=site, n_resamples=100, rng=0)
    with pytest.raises(fe.InputError, match="Leave out `groups`"):
        ev.pool()


@pytest.mark.parametrize("end", [0, 1])
def test_segments_that_are_all_at_an_end_pool_to_it(end):
    pooled = of_counts(end * SIZES).pool()
    bounds = [(pooled.low, pooled.high), (pooled.prediction_low, pooled.prediction_high)]
    assert pooled.value == end
    for own in bounds:
        assert own[end] == end
        assert 3 / SIZES.sum() < abs(own[1 - end] - end) < 0.05


def test_a_mean_of_segments_describes_itself():
    y, site, models = sites()
    cmp = fe.compare(y, y_score=models, metrics="roc_auc", by=site, rng=0)
    text = cmp.mean_of_segments("new").describe_methods()
    assert "plain mean over 6 segments" in text
    assert "the difference in roc_auc came from the mean of the segments' own bounds" in text
    assert "Wilson (1927)" in of_counts()["mean"].describe_methods()


@pytest.mark.parametrize(("metric", "truth"), [("ece", 0), ("ks", 0.45)])
def test_the_bias_of_each_segment_does_not_average_away(metric, truth):
    rng, hits = np.random.default_rng(0), []
    for _ in range(30):
        risk = rng.uniform(0.05, 0.95, 3000)
        given = {"y_score": risk, "by": np.arange(3000) // 150, "n_resamples": 256, "rng": 0}
        ev = fe.evaluate(rng.random(3000) < risk, metrics=metric, **given)
        hits.append([own.low <= truth <= own.high for own in (ev.pool(), ev.mean_of_segments())])
    assert np.mean(hits, axis=0).min() >= 0.9
