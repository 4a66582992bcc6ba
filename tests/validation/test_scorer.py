"""Scorers, against those of scikit-learn and inside its searches."""

import pickle

import numpy as np
import pytest

import fasteval as fe
from tests.validation.estimators import Nearest

pytest.importorskip("sklearn")

from sklearn import config_context
from sklearn import metrics as skm
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifier
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.naive_bayes import GaussianNB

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
    areas = [skm.roc_auc_score(y == k, model.predict_proba(X)[:, k]) for k in (0, 1)]
    recall = skm.recall_score(y, model.predict(X), labels=[0, 1], average="macro")
    for metric, value in {"roc_auc_macro": np.mean(areas), "balanced_accuracy": recall}.items():
        with pytest.warns(fe.UndefinedMetricWarning, match="leaves out the classes"):
            assert fe.scorer(metric)(model, X, y) == pytest.approx(value)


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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("ours", "theirs", "n_rare"),
    [
        *((name, name, 2) for name in ("balanced_accuracy", "f1_macro", "precision_macro")),
        ("precision_weighted", "precision_weighted", 2),
        ("precision", "precision", 0),
        ("mcc", "matthews_corrcoef", 0),
    ],
)
def test_undefined_values_rank_candidates_as_in_scikit_learn(make, ours, theirs, n_rare):
    X, y = make()
    y[:40], y[:n_rare] = 0, 2
    scoring = {"ours": fe.scorer(ours), "theirs": theirs}
    search = GridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, scoring=scoring, refit="ours")
    results = search.fit(X, y).cv_results_
    assert results["mean_test_ours"] == pytest.approx(results["mean_test_theirs"])
    assert search.best_params_ == {"C": 1}


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize(
    ("scorer", "y", "message"),
    [
        (fe.scorer("roc_auc"), np.arange(120) < 3, "Give a `cv` whose"),
        (fe.scorer("recall"), np.arange(120) < 3, "Give a `cv` whose"),
        (fe.scorer("f1"), np.array(["a", "b"] * 60), "pos_label"),
        (fe.scorer("brier"), np.arange(120) % 2, "no predict_proba"),
        (fe.scorer("f1", threshold=0.3), np.arange(120) % 2, "looks like a probability"),
    ],
)
def test_a_refusal_stops_a_search(make, scorer, y, message, several):
    options = {"scoring": {"s": scorer}, "refit": "s"} if several else {"scoring": scorer}
    with pytest.raises(fe.InputError, match=message):
        GridSearchCV(RidgeClassifier(), {"alpha": [1e6, 1]}, **options).fit(make()[0], y)


def test_a_refusal_comes_back_from_a_worker(make):
    X, y = make()
    with pytest.raises(fe.InputError, match="no predict_proba"):
        cross_val_score(RidgeClassifier(), X, y, scoring=fe.scorer("brier"), n_jobs=2)


@pytest.mark.filterwarnings("ignore")
def test_a_fit_that_diverged_only_fails_its_own_candidate(make):
    X, y = make()
    X[:, 2] = 0  # Without smoothing, a variance of 0 makes the probabilities NaN.
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [0, 1]}, scoring=fe.scorer("brier"))
    assert search.fit(X, y).best_index_ == 1
    assert np.isnan(search.cv_results_["mean_test_score"][0])


@pytest.mark.parametrize("request_", [True, False, "scored", "by default"])
def test_weights_under_metadata_routing(make, request_):
    X, y = make()
    params = {"sample_weight": 1 + 9.0 * y} | ({"scored": 5.0 - y} if request_ == "scored" else {})
    ours, theirs = fe.scorer("accuracy"), skm.get_scorer("accuracy")
    with config_context(enable_metadata_routing=True):
        if request_ != "by default":
            ours = pickle.loads(pickle.dumps(ours.set_score_request(sample_weight=request_)))
        theirs.set_score_request(sample_weight=request_ == "by default" or request_)
        model = LogisticRegression().set_fit_request(sample_weight=True)
        found, expected = (
            cross_val_score(model, X, y, scoring=own, params=params) for own in (ours, theirs)
        )
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "function", "options"),
    [
        ("f1", skm.f1_score, {"pos_label": "a"}),
        ("mcc", skm.matthews_corrcoef, {}),
        ("error", skm.zero_one_loss, {"greater_is_better": False}),
    ],
)
def test_it_tunes_a_threshold_as_scikit_learn_does(make, metric, function, options):
    X, y = make()
    y = np.array(["a", "b"])[y]
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=own, thresholds=9, cv=2).fit(X, y)
        for own in (
            fe.scorer(metric, pos_label=options.get("pos_label")),
            skm.make_scorer(function, **options),
        )
    )
    assert ours.best_threshold_ == theirs.best_threshold_
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert pickle.loads(pickle.dumps(ours)).predict(X).tolist() == theirs.predict(X).tolist()


@pytest.mark.parametrize("scorer", [fe.scorer("roc_auc"), fe.scorer("f1", threshold=0.3)])
def test_what_cannot_tune_a_threshold(make, scorer):
    with pytest.raises(fe.InputError, match="threshold"):
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scorer).fit(*make())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_it_serves_an_estimator_with_its_own_search(make):
    ours, theirs = (
        LogisticRegressionCV(Cs=3, cv=2, scoring=own).fit(*make())
        for own in (fe.scorer("log_loss"), "neg_log_loss")
    )
    assert ours.scores_[1] == pytest.approx(theirs.scores_[1])
