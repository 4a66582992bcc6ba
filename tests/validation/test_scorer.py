"""Scorers, against those of scikit-learn and inside its searches."""

import math
import pickle

import numpy as np
import pytest

import fasteval as fe
from tests.validation.estimators import Nearest

pytest.importorskip("sklearn")

from sklearn import metrics as skm
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV

TWO = {"roc_auc": "roc_auc", "brier": "neg_brier_score", "f1": "f1", "auprc": "average_precision"}
MANY = {"roc_auc_macro": "roc_auc_ovr", "log_loss": "neg_log_loss", "f1_macro": "f1_macro"}


@pytest.mark.parametrize(("k", "names"), [(2, TWO), (6, MANY)])
@pytest.mark.parametrize("weights", [None, np.arange(120) % 4])
def test_against_scikit_learn(make, k, names, weights):
    X, y = make(120, k)
    model = LogisticRegression().fit(X[:60], y[:60])
    for ours, theirs in names.items():
        expected = skm.get_scorer(theirs)(model, X, y, sample_weight=weights)
        assert fe.scorer(ours)(model, X, y, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_the_positive_class_takes_its_own_column(make, model):
    X, y = make()
    text = np.array(["a", "b"])[y]
    margin = model.fit(X, text).decision_function(X)
    found = fe.scorer("average_precision", pos_label="a")(model, X, text)
    assert found == pytest.approx(skm.average_precision_score(y == 0, -margin))
    assert fe.scorer("roc_auc")(model, X, text) == pytest.approx(skm.roc_auc_score(y, margin))
    with pytest.raises(fe.InputError, match="pos_label"):
        fe.scorer("f1")(model, X, text)


def test_a_search_on_two_processes_pickles(make):
    X, y = make()
    weights = np.arange(120) % 3 + 1.0
    price = fe.Metric("price", lambda cm: 5 * cm.fn + cm.fp, higher_is_better=False)

    def their_price(truth, p, sample_weight):
        return -np.sum(sample_weight * (5 * truth * (p < 0.3) + (1 - truth) * (p >= 0.3)))

    scoring = {
        "price": fe.scorer(price, threshold=0.3),
        "their_price": skm.make_scorer(their_price, response_method="predict_proba"),
        "loss": fe.scorer("log_loss"),
        "their_loss": "neg_log_loss",
    }
    search = GridSearchCV(
        LogisticRegression(), {"C": [1e-3, 1]}, scoring=scoring, refit="loss", cv=2, n_jobs=2
    )
    results = search.set_params(error_score="raise").fit(X, y, sample_weight=weights).cv_results_
    for name in ("price", "loss"):
        assert results[f"mean_test_{name}"] == pytest.approx(results[f"mean_test_their_{name}"])
    assert search.best_params_ == {"C": 1}
    stored = pickle.dumps(search.set_params(scoring=scoring["loss"], n_jobs=1).fit(X, y))
    assert b"fasteval._" not in stored
    assert pickle.loads(stored).score(X, y) == search.score(X, y)


def test_a_fold_keeps_the_classes_that_it_lacks(make):
    X, y = make(90, 3)
    model = LogisticRegression().fit(X, y)
    X, y = X[y < 2], y[y < 2]
    expected = skm.log_loss(y, model.predict_proba(X), labels=[0, 1, 2])
    assert fe.scorer("log_loss")(model, X, y) == pytest.approx(-expected)
    with pytest.warns(fe.UndefinedMetricWarning, match="roc_auc_macro is NaN"):
        assert math.isnan(fe.scorer("roc_auc_macro")(model, X, y))


def test_any_estimator_with_predict_will_do(make):
    X, y = make()
    model = Nearest()
    model.fit(X, y)
    assert fe.scorer("accuracy")(model, X, y) == 1
    with pytest.raises(fe.InputError, match="Nearest cannot be scored: it has no predict_proba"):
        fe.scorer("brier")(model, X, y)


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("prevalence", {}, "'prevalence' has no better direction"),
        ("roc_auc", {"threshold": 0.5}, "would change nothing"),
        ("f1", {"threshold": "high"}, "must be a number"),
        (["f1"], {}, "one metric"),
    ],
)
def test_it_refuses_before_the_search(metric, options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.scorer(metric, **options)


def test_a_metric_of_several_labels_is_refused_when_the_scorer_is_made():
    with pytest.raises(fe.InputError, match="several labels"):
        fe.scorer("hamming_loss")
