from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests import oracles
from tests.counts.common import close, points, value_of


def family(tp, fp, positives, negatives, **options):
    tp, fp = np.array(tp), np.array(fp)
    cm = fe.Confusion.from_counts(tp=tp, fn=positives - tp, fp=fp, tn=negatives - fp)
    return fe.Curve(cm, **options)


def test_six_classifiers():
    tp, fp = [7, 9, 14, 17, 18, 20], [0, 0, 0, 1, 4, 17]
    curve = family(tp, fp, 20, 25)
    assert curve.fpr == close([0, 0, 0, 0.04, 0.16, 0.68])
    assert curve.tpr == close([0.35, 0.45, 0.7, 0.85, 0.9, 1])
    best = curve.best_threshold("closest")
    assert (best.index, best.threshold, best.sensitivity, best.specificity) == (3, None, 0.85, 0.96)
    assert curve.metric("roc_auc") == close(0.95)
    backwards = family(tp[::-1], fp[::-1], 20, 25, thresholds=list("fedcba"))
    assert backwards.metric("roc_auc") == close(0.95)
    assert backwards.best_threshold().threshold == "d"


@pytest.mark.parametrize(
    ("y", "scores", "metric", "expected"),
    [
        ([0] * 3 + [1] * 7, range(10), "roc_auc", 1),
        ([1, 0, 0, 1, 0, 1], [2, 2, 1, 1, 2, 3], "roc_auc", 11 / 18),
        ([0, 1, 0, 0, 0, 0, 1, 0], [0.3] * 8, "average_precision", 0.25),
        ([0, 1, 0, 1], [40.0, 42.0, 41.0, 43.0], "roc_auc", 1),
        ([1, 1, 0, 0, 1], [1, 2, 3, 5, 4], "roc_auc", 1 / 6),
        ([1, 0, 0, 0], [3, 1, 2, 4], "roc_auc", 2 / 3),
        ([0, 1] + [0] * 9, range(11, 0, -1), "sensitivity@specificity=0.9", 1),
    ],
    ids=["perfect", "ties", "constant", "large", "backwards", "one positive", "9 of 10"],
)
def test_known_traps(y, scores, metric, expected):
    assert fe.roc_curve(y, scores).metric(metric) == expected


def test_the_positive_class_is_not_guessed():
    y, scores = ["fraud", "ok", "fraud", "ok", "ok"], [0.9, 0.2, 0.4, 0.6, 0.1]
    assert fe.roc_curve(y, scores, pos_label="fraud").metric("roc_auc") == close(5 / 6)
    with pytest.raises(fe.InputError, match=r"'fraud', 'ok'.*`pos_label`"):
        fe.roc_curve(y, scores)


@pytest.mark.parametrize(("label", "absent"), [(0, "positive"), (1, "negative")])
def test_one_class(label, absent):
    with pytest.warns(fe.UndefinedMetricWarning, match=f"no row is truly {absent}"):
        curve = fe.roc_curve([label] * 3, [0.2, 0.5, 0.7])
    assert np.isnan([value_of(curve, name) for name in oracles.RANKING_METRICS]).all()
    with pytest.raises(fe.InputError, match="no best threshold"):
        curve.best_threshold()


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6), st.integers(0, 3)), max_size=20))
def test_points_and_the_first_of_the_best(rows):
    y, s, w = zip((0, 3, 1), (1, 3, 1), *rows, strict=True)
    curve, expected = fe.roc_curve(y, s, sample_weight=w), oracles.curve_points(y, s, w)
    assert points(curve) == expected
    _, p, n = expected[-1]
    for criterion, merit in {
        "closest": lambda tp, fp: -(Fraction(p - tp, p) ** 2) - Fraction(fp, n) ** 2,
        "youden": lambda tp, fp: Fraction(tp, p) - Fraction(fp, n),
        "f1": lambda tp, fp: Fraction(2 * tp, p + tp + fp),
        "error": lambda tp, fp: tp - fp,
    }.items():
        merits = [merit(tp, fp) for _, tp, fp in expected]
        best = curve.best_threshold(criterion)
        assert best.index == merits.index(max(merits))
        assert (best.threshold, best.confusion.tp, best.confusion.fp) == expected[best.index]


def test_small_weights_survive_beside_large_ones():
    curve = fe.roc_curve([0, 1, 0, 1], [1, 2, 3, 4], sample_weight=[1e-20, 3e-20, 1, 1])
    assert curve.confusion[2].metric("npv") == close(0.25)
    cm = fe.Confusion.from_counts(tp=[1e17, 0.1], fn=[1, 0.2], fp=[0.7, 3], tn=[0.1, 4])
    assert fe.Curve(cm).confusion == cm


@pytest.mark.parametrize("scale", range(2, 60, 3))
def test_equal_rates_from_different_totals_tie(scale):
    curve = family([1, 9], [3, 3 * scale], 10, np.array([10, 10 * scale]))
    assert curve.metric("roc_auc") == close(0.3 * 0.05 + 0.7 * 0.95)


def test_a_family_with_a_beaten_classifier():
    curve = family([8, 4], [2, 6], 10, 10)
    assert curve.metric("roc_auc") == close(0.2 * 0.4 + 0.4 * 0.6 + 0.4 * 0.7)
    assert curve.metric("sensitivity@fpr=0.7") == close(0.8)
    with pytest.raises(fe.InputError, match="recall that never falls"):
        curve.metric("average_precision")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.metric("brier"), "more than a curve"),
        (lambda c: c.metric("roc_auc_macro"), "more than a curve"),
        (lambda c: c.best_threshold("closet"), "Did you mean 'closest'"),
        (lambda c: c.best_threshold("roc_auc"), "does not change"),
        (lambda c: c.best_threshold("prevalence"), "no better when higher or lower"),
        (lambda c: fe.Curve(c.confusion[0]), "one leading axis"),
        (lambda c: fe.Curve(c.confusion[:0]), "empty"),
        (lambda c: fe.Curve(c.confusion, [1]), "one threshold for each"),
        (lambda c: fe.Curve(c.confusion, [1, [2], 3]), "`thresholds` cannot be read"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(fe.InputError, match=message):
        call(fe.roc_curve([0, 1], [1, 2]))


@pytest.mark.parametrize("metric", ["mean", "mean_loss"])
def test_means_of_results_need_more_than_counts(metric):
    curve = fe.roc_curve([0, 1], [1, 2])
    for result in (curve, curve.confusion):
        with pytest.raises(fe.InputError, match=metric):
            result.metric(metric)
