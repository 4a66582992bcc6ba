"""Values from pROC, caret and scikit-learn on public data."""

import numpy as np
import pytest

import fasteval as fe
from fasteval._engine.scorer import observed_values
from fasteval._inputs.classes import Classes
from fasteval._metrics.names import parse_metrics
from fasteval._rows.sample import Predictions, Sample
from tests.counts.common import close
from tests.oracles import AVERAGES

CARET = {
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "Pos Pred Value": "ppv",
    "Neg Pred Value": "npv",
    "F1": "f1",
    "Prevalence": "prevalence",
}


@pytest.fixture
def cases(reference, reference_table):
    """cases("kind") gives each entry's inputs, columns and values."""
    return lambda *kind: [
        (entry["inputs"], reference_table(entry["file"]), entry["values"])
        for entry in reference(*kind).values()
    ]


def curve_for(inputs, columns):
    scores = np.array(columns[inputs["score"]], float)
    return fe.roc_curve(columns[inputs["truth"]], scores, pos_label=inputs["positive"])


def test_areas(cases):
    for inputs, columns, values in cases("auc_delong"):
        assert curve_for(inputs, columns).metric("roc_auc") == close(values["auc"])
    for inputs, columns, values in cases("auc_ap"):
        for key, name in {
            "auc": "roc_auc",
            "average_precision": "average_precision",
            "mcclish_max_fpr_10": "roc_auc@max_fpr=0.1",
            "mcclish_max_fpr_20": "roc_auc@max_fpr=0.2",
        }.items():
            assert curve_for(inputs, columns).metric(name) == close(values[key])


def test_partial_areas(cases):
    chosen = [
        case
        for case in cases("partial_auc")
        if case[0]["focus"] == "specificity" and case[0]["range"][1] == 1
    ]
    assert chosen
    for inputs, columns, values in chosen:
        name = f"roc_auc@max_fpr={1 - inputs['range'][0]:.2f}"
        assert curve_for(inputs, columns).metric(name) == close(values["mcclish"])


def test_best_thresholds(cases):
    for inputs, columns, optima in cases("best_point"):
        best = curve_for(inputs, columns).best_threshold(inputs["method"].removesuffix(".topleft"))
        first = max(optima, key=lambda optimum: optimum["observed_threshold"])
        assert best.threshold == first["observed_threshold"]
        assert best.sensitivity == close(first["sensitivity"])
        assert best.specificity == close(first["specificity"])


def test_sensitivity_at_a_specificity(cases):
    for inputs, columns, values in cases("sensitivity_at_specificity"):
        name = f"sensitivity@specificity={inputs['specificity']}"
        assert curve_for(inputs, columns).metric(name) == close(values["attained_sensitivity"])


def test_coordinates(cases):
    for inputs, columns, values in cases("curves"):
        curve = curve_for(inputs, columns)
        for name in ("fpr", "tpr", "thresholds"):
            assert getattr(curve, name) == close(np.array(values["roc"][name], float))
        assert curve.confusion[:0:-1].metric("precision") == close(values["pr"]["precision"][:-1])


@pytest.mark.parametrize("tool", ["caret", "scikit-learn"])
def test_two_class_matrices(cases, tool):
    cells = ("tp", "fn", "fp", "tn")
    spellings = {"f2": "fbeta@beta=2", "Balanced Accuracy": "balanced_accuracy", **CARET}
    for inputs, columns, values in cases("confusion", tool):
        if "threshold" in inputs:
            called = np.array(columns[inputs["score"]], float) >= inputs["threshold"]
            predicted = np.where(called, inputs["positive"], inputs["negative"])
        else:
            predicted = columns[inputs["prediction"]]
        cm = fe.confusion_matrix(columns[inputs["truth"]], predicted, pos_label=inputs["positive"])
        assert [getattr(cm, cell) for cell in cells] == [values[cell] for cell in cells]
        in_caret = [*CARET, "Accuracy", "Kappa", "Balanced Accuracy"]
        for key in in_caret if tool == "caret" else values.keys() - cells:
            assert cm.metric(spellings.get(key, key)) == close(values[key]), key


def matrix_for(inputs, columns):
    truth, predicted = columns[inputs["truth"]], columns[inputs["prediction"]]
    return fe.confusion_matrix(truth, predicted, labels=inputs["classes"])


def test_four_class_matrix(cases):
    for inputs, columns, values in cases("multiclass_labels", "scikit-learn"):
        cm = matrix_for(inputs, columns)
        assert cm.matrix.tolist() == values["confusion_rows_truth"]
        for name in ("accuracy", "balanced_accuracy", "mcc", "kappa"):
            assert cm.metric(name) == close(values[name])
        for name in ("precision", "recall", "f1"):
            assert cm.metric(name) == close(values["per_class"][name])
            for average in AVERAGES:
                assert cm.metric(f"{name}_{average}") == close(values[average][name])
    for inputs, columns, values in cases("multiclass_labels", "caret"):
        for key, name in CARET.items():
            expected = [values["by_class"][f"Class: {label}"][key] for label in inputs["classes"]]
            assert matrix_for(inputs, columns).metric(name) == close(expected)


def test_four_class_scores(cases):
    for inputs, columns, values in cases("multiclass_scores", "scikit-learn"):
        labels, truth = inputs["classes"], columns[inputs["truth"]]
        scores = np.array([columns[name] for name in inputs["probability_columns"]], float).T
        expected = {name: values[name] for name in ("brier", "log_loss")}
        for name, key in {"roc_auc": "auc_ovr", "average_precision": "average_precision"}.items():
            expected |= {f"{name}_{average}": values[key][average] for average in AVERAGES}
            curves = [fe.roc_curve(truth, scores[:, k], pos_label=c) for k, c in enumerate(labels)]
            assert [curve.metric(name) for curve in curves] == close(values[key]["per_class"])
        codes = np.array([labels.index(label) for label in truth])
        classes, model = Classes(tuple(labels), None), Predictions(scores=scores)
        found = observed_values(parse_metrics(expected), Sample(codes, classes, [model]))
        assert found == close(list(expected.values()))
