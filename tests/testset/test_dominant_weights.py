"""A few rows that outweigh all others must not round the others away."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests.partitioned.common import as_batches, call
from tests.testset.common import quiet, scored

pytestmark = quiet


def labelled(k, seed):
    rng = np.random.default_rng(seed)
    y, predicted = np.divmod(rng.permutation(3 * k * k) % (k * k), k)
    return y, predicted, rng.uniform(0.5, 2, len(y))


def in_fractions(truth, called, weights):
    tp, fn, fp, tn = (
        sum(map(Fraction, weights[(truth == t) & (called == c)].tolist()), Fraction(0))
        for t, c in [(1, 1), (1, 0), (0, 1), (0, 0)]
    )
    return tp, fn, fp, tn


@given(
    k=st.sampled_from([2, 3, 4, 5, 6, 9]),
    cell=st.sampled_from([(1, 1), (1, 0), (0, 1), (0, 0)]),
    power=st.sampled_from([6, 13, 17, 30]),
    partitioned=st.booleans(),
    seed=st.integers(0, 99),
)
def test_label_metrics_beside_one_heavy_row(k, cell, power, partitioned, seed):
    y, predicted, weights = labelled(k, seed)
    weights[np.argmax((y == cell[0]) & (predicted == cell[1]))] *= 10.0**power
    tp, fn, fp, tn = in_fractions(y == 1, predicted == 1, weights)
    expected = {
        "specificity": tn / (tn + fp),
        "fpr": fp / (tn + fp),
        "npv": tn / (tn + fn),
        "lr_positive": tp * (tn + fp) / (fp * (tp + fn)),
        "lr_negative": fn * (tn + fp) / (tn * (tp + fn)),
    }
    columns = {"y_true": y, "y_pred": predicted, "sample_weight": weights}
    columns = as_batches(columns) if partitioned else columns
    found = call(fe.evaluate, columns, metrics=list(expected), pos_label=1, n_resamples=0)
    for name, value in expected.items():
        assert found[name].value == pytest.approx(float(value), rel=1e-9, abs=0), name


def test_resamples_of_many_classes_agree_with_whole_matrices():
    y, predicted, weights = labelled(6, 0)
    weights[(y == 1) & (predicted == 1)] *= 1e13
    options = {"y_pred": predicted, "sample_weight": weights, "pos_label": 1, "rng": 0}
    names = ["specificity", "npv_macro", "mcc", "kappa"]
    whole = [fe.Metric(name, lambda cm, name=name: cm.metric(name)) for name in names]
    both = fe.evaluate(y, metrics=names, **options), fe.evaluate(y, metrics=whole, **options)
    for own, other in zip(*both, strict=True):
        assert own.replicates == pytest.approx(other.replicates, abs=1e-9)


def test_no_true_negatives_leave_no_trace():
    rng = np.random.default_rng(0)
    others = rng.integers(1, 7, 500)
    y, predicted = np.where(np.arange(500) % 2, [others, 0 * others], [0 * others, others])
    options = {"sample_weight": rng.random(500), "pos_label": 0, "rng": 0}
    found = fe.evaluate(y, y_pred=predicted, metrics="specificity", **options)["specificity"]
    assert found.value == 0
    assert not found.replicates.any()


@pytest.fixture
def heavy_at_the_top():
    y, scores = scored(200)
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    for label in (0, 1):
        weights[np.argmax(np.where(y == label, scores, -1))] = 1e18
    return y, scores, weights


def test_the_counts_below_a_best_threshold(heavy_at_the_top):
    y, scores, weights = heavy_at_the_top
    best = fe.evaluate(y, y_score=scores, sample_weight=weights, n_resamples=0).best_threshold()
    found = [getattr(best.confusion, name) for name in ("tp", "fn", "fp", "tn")]
    exact = in_fractions(y, scores >= best.threshold, weights)
    assert found == pytest.approx(list(map(float, exact)))


def test_the_counts_below_resampled_thresholds(heavy_at_the_top):
    y, scores, weights = heavy_at_the_top
    options = {"thresholds": [0.5], "sample_weight": weights, "rng": 0}
    batch = fe.bootstrap_confusion(y, y_score=scores, **options)
    _, fn, _, tn = map(float, in_fractions(y, scores >= 0.5, weights))
    assert [batch.fn.mean(), batch.tn.mean()] == pytest.approx([fn, tn], rel=0.02)


def test_finding_every_positive_includes_the_light_ones():
    y, scores = scored(200)
    weights = np.where(scores == scores[y == 1].max(), 1e13, 1)
    name = "specificity@sensitivity=1"
    found = fe.evaluate(y, y_score=scores, sample_weight=weights, metrics=name, n_resamples=0)
    assert found[name].value == pytest.approx((scores[y == 0] < scores[y == 1].min()).mean())
