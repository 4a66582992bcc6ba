"""Each metric is what `evaluate` makes of a model's outputs, or is refused by name."""

import re
import warnings

import numpy as np
import pytest

import fasteval as fe
from fasteval._metrics.names import metric_catalogue, parse_metric
from tests.validation.estimators import Unfittable
from tests.validation.test_optimism import harrell

pytest.importorskip("sklearn")

from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

NAMES = [row["metric"] for row in metric_catalogue() if row["needs"] != "results"]
NAMES.remove("hamming_loss")
NAMES += ["precision@rows=7", "accuracy@top=2", "recall[1]", "roc_auc[0]", "oe_ratio_macro"]


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings(action="ignore", category=fe.StatisticalWarning):
        yield


@pytest.mark.parametrize(("n_classes", "pos_label"), [(2, None), (2, 0), (3, 2)])
def test_against_evaluate(make, n_classes, pos_label):
    (X, y), groups = make(240, n_classes), np.arange(240) // 8
    options = {"metrics": [*NAMES, "f1[*]"], "pos_label": pos_label}
    v = fe.validate({"m": GaussianNB()}, X, y, cv=2, groups=groups, rng=0, **options)
    train, test = v.splits[1]
    model, X, y = GaussianNB().fit(X[train], y[train]), X[test], y[test]
    outputs = {"y_pred": model.predict(X), "y_score": model.predict_proba(X)}
    expected = fe.evaluate(y, **outputs, groups=groups[test], n_resamples=0, **options)
    assert v.metrics == tuple(own.metric for own in expected)
    for own in expected:
        assert v["m", own.metric].scores[1] == pytest.approx(own.value), own.metric
        direction = parse_metric(own.metric).higher_is_better
        if direction is None or own.metric == "group_auc":
            with pytest.raises(fe.InputError, match=re.escape(own.metric)):
                fe.scorer(own.metric)
        else:
            found = fe.scorer(own.metric, pos_label=pos_label)(model, X, y)
            assert found == pytest.approx(own.value if direction else -own.value), own.metric


def test_the_optimism_of_calibration_and_of_groups(make):
    (X, y), groups = make(), np.arange(120) // 10

    def slope(truth, risks):
        fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
        return fit.fit(np.log(risks[:, :1] / (1 - risks[:, :1])), truth).coef_.item()

    def group_auc(truth, outputs):
        aucs = np.empty(len(truth))
        for group in np.unique(outputs[:, 1]):
            rows = outputs[:, 1] == group
            risks, positive = outputs[rows, 0], truth[rows] == 1
            aucs[rows] = np.mean(risks[positive, None] > risks[~positive])
        return aucs.mean()

    functions = {
        "calibration_slope": slope,
        "oe_ratio": lambda truth, outputs: truth.sum() / outputs[:, 0].sum(),
        "group_auc": group_auc,
    }
    model, options = LogisticRegression(), {"cv": "bootstrap", "n_splits": 5, "rng": 0}
    v = fe.validate({"m": model}, X, y, metrics=list(functions), groups=groups, **options)

    def answer(fit):
        return np.column_stack([fit.predict_proba(X)[:, 1], groups])

    expected = harrell(model, X, y, v.splits, functions.values(), answer)
    assert [own.optimism_corrected for own in v] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("metric", "n_classes"),
    [
        ("mean", 2),
        ("mean_loss", 2),
        ("group_auc[b]", 2),
        ("kappa@weights=linear", 3),
        ("recall[z]", 3),
        ("calibration_slope", 2),
    ],
)
def test_refused_before_any_fit(make, metric, n_classes):
    X, y = make(60, n_classes)
    with pytest.raises(fe.InputError, match=re.escape(metric)):
        fe.validate(Unfittable(), X, np.array(["a", "b", "c"])[y], cv=2, metrics=metric)


@pytest.mark.parametrize("metric", ["mean", "mean_loss", "recall[*]"])
def test_no_scorer(metric):
    with pytest.raises(fe.InputError, match=re.escape(metric)):
        fe.scorer(metric)


def test_no_model_leads_without_a_direction(make, tmp_path):
    pytest.importorskip("jinja2")
    pytest.importorskip("matplotlib")
    v = fe.validate({"a": GaussianNB(), "b": LogisticRegression()}, *make(), metrics="oe_ratio")
    fe.report(v, tmp_path / "page.html")
    sentence = r"mean oe_ratio is [\d.]+ for a and [\d.]+ for b\."
    assert re.search(sentence, (tmp_path / "page.html").read_text("utf-8"))
