import numpy as np
import pytest

import fasteval as fe
from tests.testset.common import quiet

pytestmark = quiet

Y, S = [0, 1, 0, 1], [0.1, 0.9, 0.6, 0.4]
THREE, WIDE = [0, 1, 2, 1], np.full((4, 3), 1 / 3)

SHARED = [
    ({"y_true": Y[:3]}, "`y_true`"),
    ({"y_true": None}, "`y_true`"),
    ({"y_true": [], "y_score": []}, "empty|no rows"),
    ({"y_true": S}, "`y_score`"),
    ({"y_true": [0, None, 0, 1]}, "`y_true`.*missing"),
    ({"y_true": THREE}, "`pos_label`"),
    ({"y_score": [0.1, np.nan, 0.2, np.nan]}, "`y_score.*2 missing.*1"),
    ({"y_score": [0.1, 0.2, np.inf, -np.inf]}, "`y_score.*infinite"),
    ({"y_score": list("abcd")}, "`y_score"),
    ({"y_score": np.array(S) * 1j}, "`y_score"),
    ({"y_score": WIDE}, "3 columns"),
    ({"y_score": np.zeros((4, 2, 2))}, "`y_score"),
    ({"y_score": [np.nan] * 4, "nan_policy": "omit"}, "missing"),
    ({"pos_label": 2}, "`pos_label`"),
    ({"labels": [0, 2]}, "`labels`"),
    ({"sample_weight": [1, -1, 1, 1]}, "`sample_weight`"),
    ({"sample_weight": [0] * 4}, "`sample_weight`"),
    ({"sample_weight": [1e308] * 4}, "`sample_weight`"),
    ({"sample_weight": [1, 1, 0, 0], "frequency": [0, 0, 1, 1]}, "nothing is left"),
    ({"frequency": [1, 1.5, 1, 1]}, "`frequency`"),
    ({"frequency": [2**62] * 4}, "`frequency`"),
    ({"groups": [1, 2]}, "`groups`"),
    ({"groups": "patient"}, "`groups`"),
    ({"groups": [1, 1, 2, 3], "stratify": True}, "row 0 holds several"),
    ({"stratify": Y}, "`stratify`"),
    ({"n_resamples": -1}, "`n_resamples`"),
    ({"n_resamples": 2.5}, "`n_resamples`"),
    ({"n_resamples": 10**12}, "`n_resamples`"),
    ({"rng": -1}, "`rng`"),
    ({"rng": "seed"}, "`rng`"),
    ({"n_jobs": 0}, "`n_jobs`"),
    ({"progress": "yes"}, "`progress`"),
    ({"nan_policy": "drop"}, "`nan_policy`"),
]
OF_ESTIMATES = [
    ({"metrics": "auc"}, "'roc_auc'"),
    ({"metrics": []}, "`metrics`"),
    ({"metrics": len}, "Metric"),
    ({"metrics": "f1"}, "`threshold`"),
    ({"metrics": "roc_auc_macro"}, "each class"),
    ({"metrics": "brier", "y_score": [0, 2, 0, 1]}, "from 0 to 1"),
    ({"metrics": "roc_auc", "y_true": THREE, "y_score": WIDE}, "roc_auc_macro"),
    ({"metrics": fe.Metric("scalar", lambda cm: 1.0), "threshold": 0.5}, "shape"),
    ({"threshold": 0.5, "y_true": THREE, "y_score": WIDE}, "`pos_label`"),
    ({"threshold": np.nan}, "`threshold`"),
    ({"threshold": "0.5"}, "`threshold`"),
    ({"threshold": [[1], [2, 3]]}, "`threshold`"),
    ({"confidence_level": 95}, "0.95"),
    ({"confidence_level": 1}, "`confidence_level`"),
    ({"method": "delong"}, "`method`"),
    ({"method": "analytic", "metrics": ["roc_auc", "ks"]}, "'ks'"),
    ({"method": "analytic", "metrics": "roc_auc@max_fpr=0.5"}, "no formula"),
    ({"method": "analytic", "groups": range(4)}, "`groups`"),
    ({"method": "analytic", "sample_weight": S}, "`sample_weight`"),
    ({"approximate": True}, "`approximate`"),
    ({"by": ["a", 1, "b", "b"]}, "`by` mixes types"),
]


def call(function, options):
    options = {"y_true": Y, "y_score": S} | options
    if function is fe.compare:
        options["y_score"] = dict.fromkeys("ab", options["y_score"])
    return function(options.pop("y_true"), **options)


@pytest.mark.parametrize(("options", "message"), SHARED + OF_ESTIMATES)
def test_shared_options(options, message):
    is_shared = any(options is shared for shared, _ in SHARED)
    for function in (fe.evaluate, fe.compare, *[fe.bootstrap_confusion] * is_shared):
        with pytest.raises(fe.InputError, match=message):
            call(function, options)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (fe.evaluate, {}, "`y_pred`.*`y_score`"),
        (fe.evaluate, {"y_pred": Y, "y_score": S, "threshold": 0.5}, "`threshold`"),
        (fe.evaluate, {"y_pred": S}, "`y_score`"),
        (fe.evaluate, {"y_pred": Y, "metrics": "roc_auc"}, "`y_score`"),
        (fe.evaluate, {"y_pred": THREE, "metrics": "f1"}, "f1_macro"),
        (fe.evaluate, {"y_score": {"a": S, "b": S}}, "`y_score`"),
        (fe.compare, {}, "two or more"),
        (fe.compare, {"y_score": {"a": S}}, "two or more"),
        (fe.compare, {"y_score": [S, S]}, "by name"),
        (fe.compare, {"y_score": {"a": S, "b": None}}, "a column"),
        (fe.compare, {"y_score": {"a": S, "b": S[:3]}}, r"y_score\['b'\]"),
        (fe.compare, {"y_score": {"a": S, "b": S}, "y_pred": {"a": Y, "c": Y}}, "same models"),
        (fe.compare, {"y_score": {"a": S, "b": S}, "baseline": "c"}, "`baseline`"),
        (fe.compare, {"y_score": {"a": S, "b": S}, "baseline": np.array(S)}, "`baseline`"),
        (fe.compare, {"y_score": {"a": S, "b": S}, "threshold": [1, 2, 3]}, "`threshold`"),
        (fe.compare, {"y_score": {"a": S, "b": S}, "threshold": {"a": 1}}, "`threshold`"),
        (fe.compare, {"y_pred": {"a": Y, "b": Y}, "metrics": "tpr", "method": "analytic"}, "tpr"),
        (fe.bootstrap_confusion, {}, "either"),
        (fe.bootstrap_confusion, {"y_pred": Y, "y_score": S}, "either"),
        (fe.bootstrap_confusion, {"y_pred": Y, "thresholds": [1]}, "either"),
        (fe.bootstrap_confusion, {"y_pred": Y, "n_resamples": 0}, "`n_resamples`"),
        (fe.bootstrap_confusion, {"y_score": S, "thresholds": []}, "`thresholds`"),
        (fe.bootstrap_confusion, {"y_score": S, "thresholds": [0.5, np.nan]}, "`thresholds`"),
        (fe.bootstrap_confusion, {"y_score": S, "thresholds": [[1], [2, 3]]}, "`thresholds`"),
    ],
)
def test_models(function, options, message):
    with pytest.raises(fe.InputError, match=message):
        function(Y, **options)


def test_losses_of_one_class_and_of_all_are_not_compared():
    options = {"y_score": {"a": WIDE[:, 1], "b": WIDE}, "pos_label": 1}
    assert fe.compare(THREE, **options)["b", "roc_auc"].value == 0
    with pytest.raises(fe.InputError, match="same shape"):
        fe.compare(THREE, metrics="brier", **options)


def test_limits_are_refused_before_the_work():
    n = 200_000
    y, distinct = np.arange(n) % 2, np.arange(n)
    with pytest.raises(fe.InputError, match=r"segments.*`groups`"):
        fe.evaluate(y, y_score=distinct, by=distinct)
    with pytest.raises(fe.InputError, match="classes"):
        fe.evaluate(y, y_pred=distinct)
    with pytest.raises(fe.InputError, match="`n_resamples`"):
        fe.evaluate(y, y_score=distinct, by=distinct % 1000, threshold=9, n_resamples=10**7)
    with pytest.raises(fe.InputError, match=r"200001, 2, 2.*`thresholds=`"):
        fe.bootstrap_confusion(y, y_score=distinct, n_resamples=10**6)
    ev = fe.evaluate(Y, y_score=S, n_resamples=200_000, metrics="roc_auc")
    with pytest.raises(fe.InputError, match="`fpr`"):
        ev.roc_band(np.linspace(0, 1, 900_000))


def test_curves_need_scores_and_sound_arguments():
    ev = fe.evaluate(Y, y_score=S)
    for method, argument, message in [
        (fe.evaluate(Y, y_pred=Y).roc_band, None, "`y_score`"),
        (fe.evaluate(Y, y_pred=Y).best_threshold, "f1", "`y_score`"),
        (fe.evaluate(THREE, y_score=WIDE).best_threshold, "f1", "`pos_label`"),
        (fe.evaluate(Y, y_score=S, n_resamples=0).roc_band, None, "`n_resamples`"),
        (fe.evaluate([1] * 4, y_score=S).best_threshold, "youden", "both classes"),
        (ev.roc_band, [5], "`fpr`"),
        (ev.roc_band, [], "`fpr`"),
        (ev.roc_band, [np.nan], "`fpr`"),
        (ev.roc_band, "low", "`fpr`"),
        (ev.best_threshold, "roc_auc", "does not change"),
        (ev.best_threshold, "nearest", "criterion"),
    ]:
        with pytest.raises(fe.InputError, match=message):
            method(argument)
