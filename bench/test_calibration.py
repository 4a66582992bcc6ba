"""The metrics of probabilities and the decision curve, beside loops over their usual packages."""

import timeit

import numpy as np
import pytest
from scipy.special import expit, logit

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio

RESAMPLES = 2000
TIMED = 10  # resamples of a peer's loop, whose time is then scaled up
FITS = ["calibration_intercept", "calibration_slope"]
TEN = [
    *("oe_ratio", *FITS, "ece", "ici", "scaled_brier", "normalized_entropy", "nagelkerke_r2"),
    *("discrimination_slope", "net_benefit@threshold=0.2"),
]


def risks(n):
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 1.3, n)
    return (rng.random(n) < expit(0.8 * logits - 0.2)).astype(np.int8), expit(logits)


def looped(statistic, y, p):
    rng = np.random.default_rng(0)
    picks = (rng.integers(0, len(y), len(y)) for _ in range(TIMED))
    return [statistic(y[rows], p[rows]) for rows in picks]


def check(found, name, n, ours, peer, scale):
    ours()
    ratio = Ratio(
        Case(f"{name}: {n:,} rows", None, RESAMPLES, ours, (peer,)),
        peer,
        min(timeit.repeat(ours, number=1, repeat=3)),
        scale * min(timeit.repeat(peer.run, number=1, repeat=2)),
    )
    found.ratios.append(ratio)
    assert not ratio.is_short, f"{ratio.times:.3g} x"


def test_intercept_and_slope(found):
    sm = pytest.importorskip("statsmodels.api")
    y, p = risks(100_000)

    def ours():
        return [e.value for e in fe.evaluate(y, y_score=p, metrics=FITS, rng=0)]

    def fits(y, p):
        x = logit(p)
        intercept = sm.Logit(y, np.ones(len(y)), offset=x).fit(disp=False).params[0]
        return intercept, sm.Logit(y, sm.add_constant(x)).fit(disp=False).params[1]

    np.testing.assert_allclose(ours(), fits(y, p), atol=1e-6)
    peer = Peer("statsmodels loop", "statsmodels", lambda: looped(fits, y, p), 300, TIMED)
    check(found, "Calibration intercept and slope", len(y), ours, peer, RESAMPLES / TIMED)


def test_decision_curve(found):
    dcurves, pd = pytest.importorskip("dcurves"), pytest.importorskip("pandas")
    (y, p), thresholds = risks(100_000), np.arange(1, 100) / 100

    def ours():
        ev = fe.evaluate(y, y_score=p, metrics="net_benefit@threshold=0.2", rng=0)
        return ev.curve("decision", thresholds).value

    def benefits(y, p):
        table = dcurves.dca(pd.DataFrame({"y": y, "p": p}), "y", ["p"], thresholds=thresholds)
        return table[table["model"] == "p"]["net_benefit"].to_numpy()

    np.testing.assert_allclose(ours(), benefits(y, p), atol=1e-12)
    peer = Peer("dcurves loop", "dcurves", lambda: looped(benefits, y, p), 1000, TIMED)
    check(found, "Decision curve at 99 thresholds", len(y), ours, peer, RESAMPLES / TIMED)


def test_all_ten_metrics(found):
    metrics = pytest.importorskip("sklearn.metrics")
    y, p = risks(10_000_000)

    def ours():
        return fe.evaluate(y, y_score=p, metrics=TEN, rng=0)

    assert ours()["scaled_brier"].value == pytest.approx(metrics.r2_score(y * 1.0, p), abs=1e-9)
    peer = Peer("one scikit-learn AUC", "scikit-learn", lambda: metrics.roc_auc_score(y, p), 1)
    check(found, "Ten metrics of probabilities", len(y), ours, peer, 1)
