"""What `method="auto"` promises: formulas against their sources, and a slice of the study."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import fasteval as fe
from bench.study.sets import DEVELOPMENT
from bench.study.trials import DIFFERENCE, OWN, study
from bench.study.truths import GATED
from fasteval._intervals.rules import BootstrapScore, student

quiet = pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")


def of_table(tp, fn, fp, tn, metric, **options):
    given = {"y_pred": [1, 0, 1, 0], "frequency": [tp, fn, fp, tn], "metrics": metric}
    return fe.evaluate([1, 1, 0, 0], **given, **options)[metric]


def score_statistic(ratio, x, n, y, m):
    """Pearson's, with the likeliest proportions found by search."""

    def loss(p):
        return -stats.binom.logpmf(x, n, ratio * p) - stats.binom.logpmf(y, m, p)

    limits = (1e-12, min(1, 1 / ratio) - 1e-12)
    p = optimize.minimize_scalar(loss, bounds=limits, options={"xatol": 1e-13}).x
    return sum((k - t * q) ** 2 / (t * q * (1 - q)) for k, t, q in ((x, n, ratio * p), (y, m, p)))


@pytest.mark.parametrize("method", ["auto", "analytic"])
@pytest.mark.parametrize("table", [(36, 4, 16, 64), (90, 10, 1, 99), (3, 9, 20, 5)])
def test_likelihood_ratios_have_score_intervals(table, method):
    tp, fn, fp, tn = table
    for metric, top, bottom in (("lr_positive", tp, fp), ("lr_negative", fn, tn)):
        found = of_table(*table, metric, method=method)
        for bound in (found.low, found.high):
            statistic = score_statistic(bound, top, tp + fn, bottom, fp + tn)
            assert statistic == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


@quiet
@pytest.mark.parametrize("options", [{}, {"sample_weight": [1, 1, 2, 2]}])
def test_a_likelihood_ratio_with_an_empty_cell_has_one_finite_bound(options):
    above = of_table(90, 10, 0, 100, "lr_positive", **options)
    assert math.isnan(above.value)
    assert 10 < above.low < 40
    assert above.high == math.inf
    below = of_table(100, 0, 10, 90, "lr_negative", **options)
    assert (below.value, below.low) == (0, 0)
    assert 0.02 < below.high < 0.1


@pytest.mark.parametrize("df", [4, 7, 30, 1000])
def test_student_s_quantile(df):
    assert student(stats.norm.ppf(0.975), df) == pytest.approx(stats.t.ppf(0.975, df), rel=0.007)


@given(
    st.floats(-1, 1),
    st.floats(-0.2, 0.2),
    st.floats(0.01, 1),
    st.floats(-1, 1),
    st.floats(2, 100),
    st.floats(0.5, 0.999),
)
def test_a_pvalue_is_the_level_at_which_the_interval_leaves_zero(value, bias, error, w, df, level):
    interval = BootstrapScore(value, value - bias, (error, error), (w, -w), df)
    low, high = interval.bounds(stats.norm.isf((1 - level) / 2))
    assert low <= value <= high
    if abs(interval.pvalue() - (1 - level)) > 1e-9:
        assert (interval.pvalue() < 1 - level) == (low > 0 or high < 0)


def test_a_perfect_ranking_allows_for_a_row_that_is_not():
    lows = [
        fe.evaluate(np.arange(n) >= n / 2, y_score=np.arange(n))["roc_auc"].low for n in (60, 600)
    ]
    assert 0.85 < lows[0] < 0.97 < lows[1] < 0.998


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "f1", "brier"])
@pytest.mark.parametrize(("n", "verdict"), [(200, "inconclusive"), (10_000, "pass")])
def test_identical_predictions_pass_with_enough_rows(metric, n, verdict):
    y = np.arange(n) % 2
    scores = 0.2 * y + 0.8 * np.random.default_rng(0).random(n)
    found = fe.compare(y, y_score={"a": scores, "b": scores}, threshold=0.5, metrics=metric)
    assert found["b", metric].pvalue == 1
    assert pickle.loads(pickle.dumps(found)).gate({metric: 0.005}).verdict == verdict


@pytest.mark.parametrize("noise", [0.02, 1.0])
def test_an_equal_model_passes_a_margin_of_five_standard_errors_and_four_rows(noise):
    y, rng, n_passes = np.arange(2000) % 2, np.random.default_rng(0), 0
    for _ in range(60):
        a, b = rng.normal(size=2000) + 2 * y + rng.normal(0, noise, (2, 2000))
        found = fe.compare(y, y_score={"a": a, "b": b}, metrics="roc_auc", n_resamples=256, rng=rng)
        margin = max(5 * found["b", "roc_auc"].standard_error, 4 / 2000)
        n_passes += bool(found.gate({"roc_auc": margin}))
    assert n_passes >= 57


def test_groups_that_do_worse_the_larger_they_are_bring_a_warning():
    rng = np.random.default_rng(0)
    sizes = np.ceil(150 / np.arange(1, 151) ** 0.9).astype(int)
    groups = np.arange(150).repeat(sizes)
    y, noise = rng.random(len(groups)) < 0.5, rng.normal(size=len(groups))
    assert not fe.evaluate(y, y_score=noise + 2 * y, groups=groups, rng=0).warnings
    with pytest.warns(fe.StatisticalWarning, match="larger ones"):
        fe.evaluate(y, y_score=noise + y * (3 - np.log(sizes)[groups] / 2), groups=groups, rng=0)


@pytest.mark.large
@pytest.mark.parametrize(
    "name", ["2% hard positives", "8 groups", "0.5% flipped", "0.6% of 10%", "lognormal 1.5, small"]
)
def test_a_slice_of_the_coverage_study(name):
    cases = study(DEVELOPMENT[name], 300, ["roc_auc", "f1", "log_loss"])
    for (who, metric), case in cases.items():
        assert case.n_hits >= 0.9 * case.n_quiet > 200, (who, metric)
        if who == DIFFERENCE and case.truth * GATED[metric] < 0:
            assert case.passes(GATED[metric]).mean() <= 0.06, metric


@pytest.mark.large
def test_the_models_of_the_readme_are_covered_and_told_apart():
    cases = study(DEVELOPMENT["breast cancer, 569"], 400, ["average_precision", "log_loss"])
    assert min(case.n_hits for case in cases.values()) >= 0.915 * 400
    assert cases[DIFFERENCE, "log_loss"].power > 0.8


def test_a_clear_gain_in_log_loss_is_found_despite_extreme_probabilities():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 8, 1000)
    y = rng.logistic(size=1000) < logits
    models = {"timid": special.expit(logits / 3), "sharp": special.expit(logits)}
    found = fe.compare(y, y_score=models, metrics="log_loss", rng=0)["sharp", "log_loss"]
    assert found.value < -6 * found.standard_error
    assert found.high < 0


@pytest.mark.parametrize("is_balanced", [True, False], ids=["fixed sizes", "random sizes"])
def test_a_macro_average_of_small_classes_is_covered_however_they_were_sampled(is_balanced):
    n_classes, n, truth, covered = 1000, 30_000, 0.75025, 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        y = np.arange(n) % n_classes if is_balanced else rng.integers(0, n_classes, n)
        predicted = np.where(rng.random(n) < 0.75, y, rng.integers(0, n_classes, n))
        result = fe.evaluate(y, y_pred=predicted, metrics="f1_macro", n_resamples=320, rng=seed)
        covered += result["f1_macro"].low <= truth <= result["f1_macro"].high
    assert covered >= 55


@pytest.mark.large
def test_a_recall_whose_precision_is_barely_within_reach_is_covered():
    metric = "recall@precision=0.5"
    rate = study(DEVELOPMENT["small, weak"], 400, [metric])[OWN, metric]
    assert rate.n_hits >= 0.925 * rate.n_quiet > 300


@pytest.mark.large
@pytest.mark.parametrize(
    ("name", "kind", "metric"),
    [
        ("small t", OWN, "average_precision"),
        ("15 groups", OWN, "average_precision"),
        ("four grades", DIFFERENCE, "recall@precision=0.5"),
    ],
)
def test_rankings_that_can_jump_are_covered(name, kind, metric):
    rate = study(DEVELOPMENT[name], 400, [metric])[kind, metric]
    assert rate.n_hits >= 0.92 * rate.n_quiet > 300


@pytest.mark.parametrize("n", [200, 2000])
def test_the_ks_of_useless_scores_reaches_zero(n):
    y, rng = np.arange(n) % 3 == 0, np.random.default_rng(0)
    found = [
        fe.evaluate(y, y_score=rng.random(n), metrics="ks", n_resamples=256, rng=rng)["ks"]
        for _ in range(200)
    ]
    assert np.mean([ks.low == 0 for ks in found]) >= 0.91
    # With no signal, the 99.9th percentile of the statistic is about 4 / sqrt(n).
    assert max(ks.high for ks in found) < 8 / math.sqrt(n)


@pytest.mark.large
@pytest.mark.parametrize(
    ("name", "metrics", "n_trials", "least"),
    [
        ("50 scored classes", ["ks_macro", "average_precision_macro"], 60, 0.88),
        ("8 nearly perfect classes", ["ks_macro"], 400, 0.915),
        ("25 middling classes", ["recall_macro@precision=0.5"], 100, 0.88),
        ("5 classes at their budget", ["precision_macro@share=0.2"], 150, 0.9),
    ],
)
def test_rankings_averaged_over_classes_are_covered(name, metrics, n_trials, least):
    rates = study(DEVELOPMENT[name], n_trials, metrics)
    for metric in metrics:
        assert rates[OWN, metric].n_hits >= least * n_trials, metric
        assert rates[DIFFERENCE, metric].n_hits >= 0.88 * n_trials, metric


@pytest.mark.large
def test_the_mean_ks_of_two_labels_is_covered():
    rng, truth, n_hits = np.random.default_rng(0), 2 * stats.norm.cdf(0.75) - 1, 0
    for _ in range(500):
        y = rng.random((600, 2)) < [0.04, 0.15]
        given = {"y_score": 1.5 * y + rng.normal(size=y.shape), "multilabel": True, "rng": rng}
        found = fe.evaluate(y, **given, metrics="ks_macro", n_resamples=256)["ks_macro"]
        n_hits += found.low <= truth <= found.high
    assert n_hits >= 0.93 * 500


@quiet
def test_uneven_weights_leave_an_adjusted_test_its_power():
    rng, by, n_found = np.random.default_rng(0), np.arange(4000) % 20, 0
    for _ in range(60):
        y, weights = rng.random(4000) < 0.2, rng.lognormal(0, 0.8, 4000)
        given = {"y_score": 3 * y * (by != 1) + rng.normal(size=4000), "sample_weight": weights}
        found = fe.evaluate(y, **given, by=by, metrics="roc_auc", rng=rng)
        n_found += found.contrast()["roc_auc", 1].pvalue_adjusted < 0.05
    assert n_found >= 44


def test_a_mean_of_skewed_results_is_covered():
    results, by = np.random.default_rng(0).lognormal(0, 1.5, 50_000), np.arange(50_000) // 100
    options = {"metrics": "mean", "n_resamples": 256, "approximate": False, "rng": 0}
    found = fe.evaluate(y_score=results, by=by, **options)
    assert np.mean([own.low <= math.exp(1.5**2 / 2) <= own.high for own in found]) >= 0.93
