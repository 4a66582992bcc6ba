"""Thresholds and Harrell's correction, against loops over scikit-learn."""

import math
import pickle

import numpy as np
import pytest

import fasteval as fe
from fasteval._metrics.names import metric_catalogue, parse_metric
from fasteval._validation.optimism import is_error_or_complement
from tests.validation.estimators import Answers, Nearest, Unfittable

pytest.importorskip("sklearn")

from sklearn import metrics as skm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

COST = fe.Metric("price", lambda cm: 5 * cm.fn + cm.fp, higher_is_better=False)
AT_03 = {
    "roc_auc": skm.roc_auc_score,
    "brier": skm.brier_score_loss,
    "log_loss": skm.log_loss,
    "f1": lambda y, p: skm.f1_score(y, p >= 0.3),
    "prevalence": lambda y, p: y.mean(),
    COST: lambda y, p: np.sum(5 * y * (p < 0.3) + (1 - y) * (p >= 0.3)),
}


def harrell(model, X, y, splits, functions, answer):
    def values(train, *row_sets):
        found = answer(clone(model).fit(X[train], y[train]))
        return np.array([[f(y[rows], found[rows]) for f in functions] for rows in row_sets])

    every = np.arange(len(y))
    gaps = [np.subtract(*values(train, train, every)) for train, _ in splits]
    return values(every, every)[0] - np.mean(gaps, axis=0)


@pytest.mark.parametrize("groups", [None, np.arange(120) // 4])
def test_against_a_loop(make, groups):
    X, y = make()
    models = {"logistic": LogisticRegression(), "bayes": GaussianNB()}
    options = {"cv": "bootstrap", "n_splits": 5, "threshold": 0.3, "groups": groups, "rng": 0}
    v = fe.validate(models, X, y, metrics=list(AT_03), **options)
    for name, model in models.items():
        expected = harrell(
            model, X, y, v.splits, AT_03.values(), lambda fit: fit.predict_proba(X)[:, 1]
        )
        assert [v[name, m].optimism_corrected for m in AT_03] == pytest.approx(expected)
    train, test = v.splits[3]
    held_out = GaussianNB().fit(X[train], y[train]).predict_proba(X[test])[:, 1]
    assert v["bayes", "brier"].scores[3] == pytest.approx(skm.brier_score_loss(y[test], held_out))


def test_many_classes_on_workers(make):
    X, y = make(90, 3)
    y = np.array(["c", "a", "b"])[y]
    options = {"cv": "bootstrap", "n_splits": 4, "metrics": "mcc", "n_jobs": 2, "rng": 0}
    with pytest.importorskip("joblib").parallel_config(backend="threading"):
        v = fe.validate({"m": GaussianNB()}, X, y, **options)
    (expected,) = harrell(
        GaussianNB(), X, y, v.splits, [skm.matthews_corrcoef], lambda fit: fit.predict(X)
    )
    assert v["m", "mcc"].optimism_corrected == pytest.approx(expected)


def test_it_is_shown_and_stored_only_under_the_bootstrap(make, tmp_path):
    folds = fe.validate({"m": Nearest()}, *make(), cv=3, metrics="error")
    assert folds["m", "error"].optimism_corrected is None
    assert "Corrected" not in str(folds)
    models = {"m": GaussianNB()}
    v = fe.validate(models, *make(), cv="bootstrap", n_splits=3, metrics="error", rng=0)
    value = pickle.loads(pickle.dumps(v))["m", "error"].optimism_corrected
    assert v.to_dicts()[0]["optimism_corrected"] == value > 0
    assert "Corrected" in str(v)
    assert f"{value:.4f}" in v.to_markdown()
    pytest.importorskip("jinja2")
    pytest.importorskip("matplotlib")
    fe.report(v["m", "error"], tmp_path / "page.html")
    assert f"for optimism, it is {value:.4f} for m" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("signal", [0, 3])
@pytest.mark.parametrize("metric", ["roc_auc", "brier", "f1", COST])
def test_it_is_withheld_from_a_model_that_memorizes(metric, signal):
    y = np.arange(300) % 2
    X = np.random.default_rng(0).normal(size=(300, 3)) + signal * np.outer(y, [1, 0, 0])
    models = {"tree": DecisionTreeClassifier(), "logistic": LogisticRegression()}
    v = fe.validate(models, X, y, cv="bootstrap", n_splits=10, metrics=metric, rng=0)
    assert v["tree", metric].optimism_corrected is None
    assert math.isfinite(v["logistic", metric].optimism_corrected)
    assert "withheld for 'tree'." in str(pickle.loads(pickle.dumps(v)))


def test_a_resample_without_a_value_is_not_passed_over():
    X, y = np.arange(30.0)[:, None], np.arange(30) == 0
    with pytest.warns(fe.StatisticalWarning) as caught:
        v = fe.validate({"m": Nearest()}, X, y, cv="bootstrap", n_splits=9, metrics="recall", rng=0)
    count = sum(0 not in train for train, _ in v.splits)
    assert math.isnan(v["m", "recall"].optimism_corrected)
    assert any(f"the fit on {count} of 9 resamples" in str(own.message) for own in caught)


def test_only_accuracy_and_error_have_632_estimates():
    names = [row["metric"] for row in metric_catalogue()]
    found = {name for name in names if is_error_or_complement(parse_metric(name))}
    assert found - {"hamming_loss"} == {"accuracy", "error"}


@pytest.mark.parametrize("pos_label", ["no", "yes"])
@pytest.mark.parametrize(("model", "threshold"), [(GaussianNB(), 0.3), (RidgeClassifier(), -0.2)])
def test_a_threshold_cuts_as_scikit_learn_does(make, model, threshold, pos_label):
    X, y = make()
    y = np.array(["no", "yes"])[y]
    v = fe.validate({"m": model}, X, y, cv=3, threshold=threshold, pos_label=pos_label, rng=0)
    fixed = FixedThresholdClassifier(model, threshold=threshold, pos_label=pos_label)
    held = v.predictions("m")
    assert held.y_pred.tolist() == cross_val_predict(fixed, X, y, cv=v.splits)[held.row].tolist()
    assert f"A score of {threshold} or more" in str(v)
    assert fe.validate({"m": model}, X, y, **v.options).scores() == v.scores()


def test_a_score_at_the_threshold_is_positive(make):
    model = Answers(predict_proba=lambda n: np.full(n, 0.7, np.float32))
    v = fe.validate({"m": model}, *make(), cv=2, metrics="recall", threshold=0.7)
    assert v["m", "recall"].value == 1


@pytest.mark.parametrize(
    ("model", "labels", "threshold", "message"),
    [
        (Unfittable(), [0, 1, 2], 0.5, "two classes, but there are 3"),
        (Unfittable(), ["a", "b"], 0.5, "pos_label"),
        (Unfittable(), [0, 1], "0.5", "must be a number"),
        (Nearest(), [0, 1], 0.5, "no predict_proba or decision_function"),
        (GaussianNB(), [0, 1], 20, "probability from 0 to 1"),
        (RidgeClassifier(), [0, 1], 0.2, "looks like a probability"),
    ],
)
def test_bad_thresholds(make, model, labels, threshold, message):
    X, y = make(60, len(labels))
    with pytest.raises(fe.InputError, match=message):
        fe.validate(model, X, np.array(labels)[y], cv=2, threshold=threshold)
