"""Bins against exact resampling, and the influence functions that vouch for them."""

import numpy as np
import pytest
from scipy import special

import fasteval as fe
from fasteval._engine.search import ThresholdSearch, merit, parse_criterion
from fasteval._inputs.classes import Classes
from fasteval._metrics.confusion import trusted
from fasteval._metrics.names import parse_metric
from fasteval._rows.order import sort_scores
from fasteval._rows.sheets import Ranking
from tests import oracles
from tests.counts.common import close
from tests.testset import common
from tests.testset.common import DESIGNS, assert_alike, assert_same_spread, quiet, scored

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
    found = spec.definition.binning.influence(ranking, totals, *spec.parameters)[steps, 1 - y]
    assert found == pytest.approx(slopes, abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weights", ["even", "heavy", "whale"])
def test_a_stand_in_follows_each_exact_resample(shape, weights):
    """With a bucket for each group, both routes draw the same counts."""
    n = 100_000
    y, scores = shaped(shape, n)
    rng = np.random.default_rng(1)
    groups, sizes = rng.integers(0, 3000, n), rng.lognormal(0, 1.5 * (weights == "heavy"), n)
    if weights == "whale":  # One group holds half of the highest negatives.
        groups[np.argsort(np.where(y, -np.inf, scores))[-2000::2]] = 0
    options = {"y_score": {"old": scores, "new": scores + rng.normal(0, 0.3 * scores.std(), n)}}
    options |= {"groups": groups, "sample_weight": sizes, "n_resamples": 64, "rng": 0}
    options |= {"metrics": AREAS + POINTS, "method": "percentile"}
    found, exact = (fe.compare(y, approximate=a, **options) for a in ("auto", False))
    assert all("bins" in difference.method for difference in found)
    for pair in zip(found, exact, strict=True):
        for ours, theirs in (pair, [own.baseline_estimate for own in pair]):
            assert ours.value == close(theirs.value)
            misses = np.sqrt(np.nanmean((ours.replicates - theirs.replicates) ** 2))
            # Noise of this size widens a standard error by under 3%.
            assert misses <= 0.24 * theirs.standard_error + 1e-12, ours.metric


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
@pytest.mark.parametrize("n_classes", [3, 20])
def test_averages_follow_each_exact_resample(average, n_classes):
    rng, n = np.random.default_rng(0), 21_000
    y = (n_classes * rng.random(n) ** 2).astype(int)
    logits = rng.normal(size=(n, n_classes)) + np.eye(n_classes)[y] * np.linspace(0, 3, n_classes)
    options = {"y_score": special.softmax(logits, axis=1), "groups": rng.integers(0, 4000, n)}
    options |= {"metrics": [f"roc_auc_{average}", f"average_precision_{average}", "log_loss"]}
    found, exact = (
        fe.evaluate(y, approximate=a, n_resamples=64, rng=0, **options) for a in ("auto", False)
    )
    for ours, theirs in zip(found, exact, strict=True):
        assert ours.value == close(theirs.value)
        assert ours.replicates == pytest.approx(theirs.replicates, abs=0.25 * theirs.standard_error)


@pytest.mark.parametrize("noise", [1e-2, 1e-4, 1e-9])
def test_nearly_equal_models_keep_the_standard_error_of_their_difference(noise):
    y, scores = shaped("ordinary", 200_000)
    rival = scores + np.random.default_rng(1).normal(0, noise, len(y))
    options = {"y_score": {"old": scores, "new": rival}, "metrics": "roc_auc", "rng": 0}
    (found,), (exact,) = (fe.compare(y, method=m, **options) for m in ("percentile", "analytic"))
    assert found.standard_error == pytest.approx(exact.standard_error, rel=0.08, abs=1e-15)


@pytest.mark.parametrize("design", [*DESIGNS, "groups stratify"])
def test_buckets_keep_standard_errors(design):
    y, scores = scored(30_000)
    cost = fe.Metric("cost", lambda cm: 5 * cm.fn + cm.fp)
    options = common.design(design, y) | {"y_score": scores, "threshold": 0.5, "rng": 0}
    options |= {"metrics": [*AREAS, "ks", "brier", "f1", cost], "by": np.arange(30_000) % 7 == 0}
    found, exact = (fe.evaluate(y, approximate=a, **options) for a in ("auto", False))
    for ours, theirs in zip(found, exact, strict=True):
        assert "buckets" in ours.method
        assert ours.value == close(theirs.value)
        assert ours.standard_error == pytest.approx(theirs.standard_error, rel=0.1), ours.metric


def test_the_seed_and_the_threads_do_not_move_a_value():
    y, scores = scored(600_000)
    options = common.design("groups sample_weight", y) | {"y_score": scores, "n_resamples": 64}
    options |= {"metrics": ["roc_auc", "log_loss", "sensitivity@fpr=0.1"]}
    first, second, other = (
        fe.evaluate(y, rng=rng, n_jobs=n, **options) for rng, n in ((0, 1), (0, 3), (1, 1))
    )
    assert first.to_json() == second.to_json()
    assert [own.value for own in first] == [own.value for own in other]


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
def test_bins_spare_small_data_and_serve_the_curve():
    y, scores = shaped("ordinary", 1_000_001)
    options = {"metrics": "roc_auc", "method": "bca", "n_resamples": 512, "rng": 0}
    assert fe.evaluate(y[::51], y_score=scores[::51], **options)["roc_auc"].method == "bca"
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


@pytest.mark.large
@pytest.mark.parametrize("criterion", ["closest", "youden", "f1", "accuracy", "cost@fn=5"])
@pytest.mark.parametrize(("prevalence", "shift"), [(0.5, 1.0), (0.5, 0.0), (0.05, 2.0)])
def test_no_resample_chooses_a_point_that_is_not_a_contender(criterion, prevalence, shift):
    rng, spec = np.random.default_rng(0), parse_criterion(criterion)
    markers = np.linspace(5, -5, 200) + shift / 2
    shares = [np.diff(special.ndtr(mean - markers), prepend=0) for mean in (shift, 0)]
    shares = np.array(shares) * [[prevalence], [1 - prevalence]]
    counts = rng.multinomial(2_000_000, shares.ravel() / shares.sum())
    resamples = np.vstack([counts, rng.multinomial(2_000_000, counts / 2_000_000, 500)])
    tp, fp = np.pad(
        resamples.reshape(-1, 2, 200).cumsum(axis=2), [(0, 0), (0, 0), (1, 0)]
    ).swapaxes(0, 1)
    cells = np.stack([fp[:, -1:] - fp, fp, tp[:, -1:] - tp, tp], axis=-1).reshape(-1, 201, 2, 2)
    chosen = np.nanargmax(merit(trusted(cells, Classes((0, 1), 1)), spec), axis=1)
    search = ThresholdSearch(Ranking.of_steps(*counts.reshape(2, -1)), spec, Classes((0, 1), 1))
    contenders = search.contenders(tp[0], fp[0])
    assert contenders[chosen].all()
    assert not shift or contenders.mean() < 0.6
