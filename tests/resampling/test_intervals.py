"""Bootstrap bounds and p-values, worked out again from the replicates."""

import numpy as np
import pytest
from scipy import optimize, stats

import fasteval as fe
from tests.counts.common import close
from tests.testset.common import (
    DESIGNS,
    design,
    in_numpy,
    observed_weights,
    quiet,
    rival,
    scored,
)

pytestmark = quiet


def leave_one_out(y, options):
    """The rows' weights without each unit, how many such units there are, and their strata."""
    n, strata = len(y), y * options.get("stratify", False)
    whole = observed_weights(options, n)
    if "groups" in options:
        names, first = np.unique(options["groups"], return_index=True)
        return whole * (options["groups"] != names[:, None]), np.ones(len(names)), strata[first]
    sizes = options.get("frequency", np.ones(n))
    return whole - np.eye(n) * whole / sizes, sizes, strata


def acceleration(values, sizes, strata):
    """Efron and Tibshirani (1993), equation 15.36."""
    cubes = squares = 0
    for stratum in set(strata):
        own = values[strata == stratum].repeat(sizes[strata == stratum].astype(int))
        influence = (own.mean() - own) * (len(own) - 1) / len(own)
        cubes, squares = cubes + (influence**3).sum(), squares + (influence**2).sum()
    return cubes / squares**1.5 / 6


def bca(estimate, a):
    replicates = estimate.replicates[~np.isnan(estimate.replicates)]
    gaps = (replicates - estimate.value).round(12)
    bias = stats.norm.ppf(np.mean(gaps < 0) + np.mean(gaps == 0) / 2)
    z = bias + np.array(stats.norm.interval(estimate.confidence_level))
    return np.quantile(replicates, stats.norm.cdf(bias + z / (1 - a * z)))


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_percentile_bounds_and_standard_error(level):
    y, scores = scored(40, share=0.08)
    options = {"threshold": 0.5, "confidence_level": level, "method": "PERCENTILE", "rng": 0}
    ev = fe.evaluate(y, y_score=scores, metrics=["roc_auc", "f1", "accuracy", "brier"], **options)
    assert ev["roc_auc"].n_undefined
    for e in ev:
        tails = [(1 - level) / 2, (1 + level) / 2]
        assert [e.low, e.high] == close(np.nanquantile(e.replicates, tails))
        assert e.standard_error == close(np.nanstd(e.replicates, ddof=1))
        assert (e.method, e.n_undefined) == ("percentile", np.isnan(e.replicates).sum())


@pytest.mark.parametrize("names", DESIGNS)
def test_bca_bounds_follow_from_the_jackknife(names):
    y, old = scored(70, digits=2)
    new, options = rival(old), design(names, y)
    weights, *units = leave_one_out(y, options)
    before, after = in_numpy(y, old, weights), in_numpy(y, new, weights)
    options |= {"threshold": 0.5, "method": "BCa", "n_resamples": 500, "rng": 0}
    for metrics in (["f1"], ["roc_auc", "ks"], ["average_precision", "f1"], ["roc_auc", "brier"]):
        for e in fe.evaluate(y, y_score=old, metrics=metrics, **options):
            expected = bca(e, acceleration(before[e.metric], *units))
            assert [e.low, e.high] == pytest.approx(expected, abs=1e-9), e.metric
            assert e.method == "bca"
        for d in fe.compare(y, y_score={"old": old, "new": new}, metrics=metrics, **options):
            expected = bca(d, acceleration(after[d.metric] - before[d.metric], *units))
            assert [d.low, d.high] == pytest.approx(expected, abs=1e-9), d.metric


def test_leave_one_out_areas_of_six_rows():
    y, scores = [1, 1, 1, 0, 0, 0], [5, 3, 2, 4, 2, 1]
    left_out = np.array([7, 9, 10, 11, 8, 7]) / 12
    e = fe.evaluate(y, y_score=scores, method="bca", confidence_level=0.6, rng=0)["roc_auc"]
    assert [e.low, e.high] == close(bca(e, acceleration(left_out, np.ones(6), np.zeros(6))))


@pytest.mark.parametrize("stratify", [False, True])
def test_acceleration_from_blocks_of_many_rows(stratify):
    """One loss outweighs the rest, so the acceleration is large however the blocks fall."""
    y, noise = scored(3000)
    scores = np.where(y, 1 - noise / 100, noise / 100)
    scores[np.flatnonzero(y)[:2]] = 1e-9, 0.2
    losses = -np.log(np.where(y, scores, 1 - scores))
    exact = acceleration(-losses, np.ones(3000), y * stratify)
    options = {"metrics": "log_loss", "method": "bca", "stratify": stratify, "rng": 0}
    e = fe.evaluate(y, y_score=scores, confidence_level=0.9, **options)["log_loss"]
    implied = optimize.brentq(lambda a: bca(e, a)[1] - e.high, -0.3, 0.3)
    assert implied == pytest.approx(exact, rel=0.1)


def test_scipy_finds_much_the_same_bounds():
    y, scores = scored(120)
    losses = (scores - y) ** 2
    for method in ("percentile", "bca"):
        options = {"method": method, "n_resamples": 10_000}
        theirs = stats.bootstrap((losses,), np.mean, **options, random_state=0)
        e = fe.evaluate(y, y_score=scores, metrics="brier", rng=0, **options)["brier"]
        margin = 0.25 * e.standard_error
        assert [e.low, e.high] == pytest.approx(list(theirs.confidence_interval), abs=margin)


@pytest.mark.parametrize("method", ["auto", "bca", "percentile", "analytic"])
@pytest.mark.parametrize("sign", [1, -1])
def test_pvalue_is_where_the_interval_reaches_zero(method, sign):
    y, old = scored(200)
    models = dict(list({"old": old, "new": rival(old, 0.1, seed=27)}.items())[::sign])

    def difference(level):
        options = {"metrics": "roc_auc", "method": method, "confidence_level": level, "rng": 0}
        (d,) = fe.compare(y, y_score=models, **options)
        return d

    pvalue = difference(0.95).pvalue
    assert 0.005 < pvalue < 0.9
    wider, narrower = difference(1 - 0.98 * pvalue), difference(1 - 1.02 * pvalue)
    assert wider.low <= 0 <= wider.high
    assert not narrower.low <= 0 <= narrower.high
    assert wider.pvalue == pvalue


@pytest.mark.parametrize("method", ["bca", "percentile"])
def test_pvalues_agree_with_intervals_of_coarse_metrics(method):
    metrics = ["sensitivity", "f1", "ks", "roc_auc", "sensitivity@fpr=0.25"]
    outcomes = set()
    for seed in range(25):
        y, old = scored(50, seed=seed)
        models = {"old": old, "new": rival(old, 0.3, seed + 99)}
        options = {"metrics": metrics, "method": method, "n_resamples": 400, "rng": seed}
        for d in fe.compare(y, y_score=models, threshold=0.5, **options):
            assert (d.pvalue < 0.05) == (d.low > 0 or d.high < 0), (seed, d)
            outcomes.add(d.pvalue < 0.05)
    assert outcomes == {False, True}


@pytest.mark.parametrize("method", ["bca", "percentile"])
def test_pvalue_has_a_floor(method):
    y, scores = scored(400, gap=3)
    options = {"metrics": "roc_auc", "n_resamples": 499, "method": method}
    (d,) = fe.compare(y, y_score={"old": 1 - scores, "new": scores}, **options)
    assert (d.pvalue, d.test) == (2 / 500, "bootstrap")
