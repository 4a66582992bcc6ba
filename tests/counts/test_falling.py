"""Curves and best thresholds of a marker that falls with disease, against the negated marker."""

import pickle

import numpy as np
import pytest

import fasteval as fe
from tests.counts.common import close, points
from tests.testset.common import quiet, scored

pytestmark = quiet

SIDE = "at or below"


def marker(dtype, centre=0):
    y, risk = scored(120)
    return y, (centre + 100 * (1 - risk)).astype(dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "uint8", "int64"])
@pytest.mark.parametrize("weights", [None, np.arange(120) % 3 + 0.5])
def test_the_curve_is_that_of_the_negated_marker(dtype, weights):
    y, values = marker(dtype)
    curve = fe.roc_curve(y, values, lower_is_positive=True, sample_weight=weights)
    plain = fe.roc_curve(y, -values.astype(float), sample_weight=weights)
    assert curve.thresholds.tolist() == [-np.inf, *np.unique(values).tolist()]
    assert points(curve) == [(-threshold, tp, fp) for threshold, tp, fp in points(plain)]
    for name in ("roc_auc", "precision@rows=10"):
        assert curve.metric(name) == plain.metric(name)
    assert SIDE in repr(curve)
    assert SIDE not in repr(plain) + repr(plain.best_threshold())


@pytest.mark.parametrize("centre", [0, -100])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
@pytest.mark.parametrize("n_resamples", [None, 0, 200])
def test_the_printed_threshold_makes_the_same_decisions(dtype, centre, n_resamples):
    y, values = marker(dtype, centre)
    if n_resamples is None:
        result = fe.roc_curve(y, values, lower_is_positive=True)
    else:
        result = fe.evaluate(y, y_score=values, lower_is_positive=True, n_resamples=n_resamples)
    best = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result)).best_threshold("youden")))
    text = best._text(best.threshold)
    assert len(text) < 8
    assert text in repr(best)
    assert SIDE in repr(best)
    assert "AUC is below" not in repr(best)
    for threshold in (best.threshold, float(text)):
        assert best.confusion == fe.confusion_matrix(y, (values <= threshold) * 1)
    if n_resamples:
        assert best.low < best.threshold < best.high
    elif n_resamples == 0:
        assert np.isnan([best.low, best.high]).all()


def test_the_interval_is_that_of_the_negated_marker():
    y, values = marker(float)
    best = fe.evaluate(y, y_score=values, lower_is_positive=True, rng=0).best_threshold()
    plain = fe.evaluate(y, y_score=-values, rng=0).best_threshold()
    assert [best.low, best.threshold, best.high] == close(
        [-plain.high, -plain.threshold, -plain.low]
    )


def test_whole_numbers_lose_no_digits():
    values = 2**62 + np.arange(4)
    curve = fe.roc_curve([1, 1, 0, 0], values, lower_is_positive=True)
    assert curve.best_threshold().threshold == 2**62 + 1


def test_the_best_may_be_to_call_no_row_positive():
    best = fe.roc_curve([0, 0, 1], [1, 2, 3], lower_is_positive=True).best_threshold("accuracy")
    assert best.threshold == -np.inf
    assert "-inf" in repr(best)


@pytest.mark.parametrize("falls", [False, True])
def test_the_wrong_direction_names_the_option(falls):
    y, values = marker(float)
    curve = fe.roc_curve(y, -values if falls else values, lower_is_positive=falls)
    assert "`lower_is_positive`" in repr(curve.best_threshold())


def test_the_option_is_a_flag():
    with pytest.raises(fe.InputError, match="lower_is_positive"):
        fe.roc_curve([0, 1], [1, 2], lower_is_positive="yes")
