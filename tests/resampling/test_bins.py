"""Bins against exact resampling, and the influence functions that vouch for them."""

import numpy as np
import pytest
from scipy import special

import fasteval as fe
from fasteval._counts.metrics import parse_metric
from fasteval._counts.order import sort_scores
from fasteval._counts.readers import OBSERVED, Ranking
from fasteval._counts.score_metrics import Sweep
from fasteval._kernels.steps import CLOSES, POSITIVE
from fasteval._resampling import bins, influence
from fasteval._resampling.cells import ALL_RUNS, NEGATIVE_RUNS
from tests import oracles
from tests.counts.common import close
from tests.testset.common import assert_alike, assert_same_spread, quiet, scored

pytestmark = quiet

AREAS = ["roc_auc", "roc_auc@max_fpr=0.3", "average_precision"]
POINTS = ["ks", "sensitivity@fpr=0.01", "specificity@sensitivity=0.9", "precision@recall=0.8"]
SHAPES = {
    "ordinary": (0.1, 1.5, lambda z: z),
    "0.01% positives": (1e-4, 2.5, lambda z: z),
    "AUC 0.99999": (0.5, 6.03, lambda z: z),
    "heavy ties": (0.05, 2, lambda z: np.where(z < 1, z.round(), z)),
    "crowded near 1": (0.05, 2, lambda z: special.expit(z + 26)),
}


def shaped(shape, n):
    share, gap, transform = SHAPES[shape]
    y = (np.arange(n) < share * n).astype(np.uint8)
    return y, transform(np.random.default_rng(0).normal(size=n) + gap * y)


def ranking_of(y, scores, weights=None):
    order = sort_scores(scores, y.astype(np.uint8), keep_rows=True, n_threads=1)
    return Ranking(order.flags, weights=order.sorted(weights))


@pytest.mark.parametrize("name", AREAS)
def test_influences_are_derivatives(name):
    y, scores = scored(30, digits=1)
    weights = np.random.default_rng(0).integers(1, 4, 30).astype(float)
    value = oracles.score_value(name, y, scores, weights)
    nudged = weights + np.eye(30) * 2.0**-20
    slopes = np.array([oracles.score_value(name, y, scores, w) - value for w in nudged]) * 2**20
    ranking, spec = ranking_of(y, scores, weights), parse_metric(name)
    totals, steps = ranking.totals(), np.unique(-scores, return_inverse=True)[1]
    found = influence.step_influences(ranking, totals, spec)[steps, 1 - y]
    assert found == pytest.approx(slopes, abs=1e-7)
    means = np.bincount(y, weights * slopes) / np.bincount(y, weights)
    for stratify, centred in [(False, slopes), (True, slopes - means[y])]:
        error = influence.standard_error(ranking, totals, spec, stratify)
        assert error == pytest.approx(np.sqrt(weights @ centred**2), rel=1e-5)


def delong_error(positives, negatives):
    """From the weight of each class in each step, in descending order."""
    variance = 0
    for own, other in ((positives, negatives), (negatives, positives)):
        placements = (other.cumsum() - other / 2) / other.sum()
        variance += np.cov(placements, aweights=own, ddof=0) / own.sum()
    return np.sqrt(variance)


def error_of(flags, sizes):
    closes, positive = (flags & CLOSES) > 0, flags & POSITIVE
    steps = closes.cumsum() - closes
    return delong_error(*(np.bincount(steps, sizes * side) for side in (positive, 1 - positive)))


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "0.01% positives"])
def test_accepted_bins_keep_the_standard_error(shape):
    rows = ranking_of(*shaped(shape, 300_000))
    cells = bins.checked_bins(rows, [parse_metric("roc_auc")], ALL_RUNS, False, 1)
    assert len(cells.sizes) < 10_000
    assert cells.sizes.sum() == 300_000
    exact = error_of(rows.flags, np.ones(300_000))
    assert error_of(cells.flags, cells.sizes) == pytest.approx(exact, rel=0.001)


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "0.01% positives"])
def test_bins_lose_no_operating_point_of_a_resample(shape):
    n, rng = 300_000, np.random.default_rng(1)
    rows = ranking_of(*shaped(shape, n))
    resamples = [np.bincount(rng.integers(0, n, n), minlength=n).astype(float) for _ in range(5)]
    for spec in map(parse_metric, POINTS):
        cells = bins.checked_bins(rows, [spec], ALL_RUNS, False, 1)
        cell_of_row = np.empty(n, int)
        for side in (0, POSITIVE):
            own, members = (np.flatnonzero(f & POSITIVE == side) for f in (cells.flags, rows.flags))
            cell_of_row[members] = own.repeat(cells.sizes[own])
        for counts in resamples:
            binned = Ranking(cells.flags, weights=np.bincount(cell_of_row, counts))
            exact = Ranking(rows.flags, weights=counts)
            ours, theirs = (Sweep(r, OBSERVED).best(spec.optimum)[0] for r in (binned, exact))
            assert ours == close(theirs), spec.name


@pytest.mark.parametrize("name", AREAS)
def test_bins_that_are_too_coarse_are_refused(name):
    y, scores = shaped("ordinary", 200_000)
    rows, specs = ranking_of(y, scores), [parse_metric(name)]
    assert bins.checked_bins(rows, specs, NEGATIVE_RUNS, False, 1) is not None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bins, "graded_marks", lambda total, *_: total * np.arange(1, 4) / 4)
        assert bins.checked_bins(rows, specs, NEGATIVE_RUNS, False, 1) is None


@pytest.mark.large
@pytest.mark.parametrize("shape", SHAPES)
def test_bins_against_exact_resampling(shape):
    y, scores = shaped(shape, 1_050_000)
    options = {"y_score": scores, "metrics": AREAS + POINTS, "method": "percentile", "rng": 0}
    binned = fe.evaluate(y, n_resamples=384, **options)
    exact = fe.evaluate(y, n_resamples=384, approximate=False, **options)
    assert "bins" not in repr(exact)
    if shape == "ordinary":
        assert all("bins" in e.method for e in binned)
        assert "bins" in repr(binned)
    for ours, theirs in zip(binned, exact, strict=True):
        assert ours.value == close(theirs.value)
        assert_alike(ours.replicates, theirs.replicates)
        if ours.metric in AREAS:
            assert_same_spread(ours.standard_error, theirs.standard_error, 256)


@pytest.mark.large
def test_bins_start_beyond_a_million_rows_and_serve_the_curve():
    y, scores = shaped("ordinary", 1_000_001)
    options = {"metrics": "roc_auc", "method": "bca", "n_resamples": 512, "rng": 0}
    assert fe.evaluate(y[1:], y_score=scores[1:], **options)["roc_auc"].method == "bca"
    binned = fe.evaluate(y, y_score=scores, **options)
    exact = fe.evaluate(y, y_score=scores, approximate=False, **options)
    assert fe.evaluate(y, y_score=scores, n_jobs=1, **options).to_json() == binned.to_json()
    ours, theirs = (ev.roc_band([0.001, 0.1, 0.5]) for ev in (binned, exact))
    assert ("bins" in ours.method, "bins" in theirs.method) == (True, False)
    assert ours.tpr == close(theirs.tpr)
    assert (abs(ours.low - theirs.low) < 0.25 * (theirs.high - theirs.low)).all()
    ours, theirs = (ev.best_threshold("youden") for ev in (binned, exact))
    assert ours.threshold == theirs.threshold
    reach = 0.4 * (theirs.high - theirs.low)
    assert [ours.low, ours.high] == pytest.approx([theirs.low, theirs.high], abs=reach)
    assert ours.out_of_bag == pytest.approx(theirs.out_of_bag, abs=0.003)
