"""What `method="auto"` does where the coverage study found the bootstrap wanting."""

import warnings

import numpy as np
import pytest

import fasteval as fe


def said(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*arguments, **options)
    return result, " ".join(str(warning.message) for warning in caught)


def binormal(n, shift=1.0):
    rng = np.random.default_rng(0)
    truth = np.arange(n) % 2
    return truth, rng.normal(size=n) + shift * truth, rng.normal(size=n) + shift * truth


@pytest.mark.parametrize(
    ("metric", "positives", "sign"),
    [("sensitivity", True, 1), ("fnr", True, -1), ("specificity", False, 1), ("fpr", False, -1)],
)
def test_a_rate_within_a_class_is_compared_as_that_class_s_accuracy(metric, positives, sign):
    truth, old, new = binormal(200)
    models = {"old": old > 0.5, "new": new > 0.2}
    found = fe.compare(truth, y_pred=models, metrics=metric, rng=0)["new", metric]
    rows = truth == positives
    within = {name: column[rows] for name, column in models.items()}
    expected = fe.compare(truth[rows], y_pred=within, metrics="accuracy", method="analytic")
    bounds = sorted(sign * getattr(expected["new", "accuracy"], end) for end in ("low", "high"))
    assert (found.method, found.test) == ("tango", "tango")
    assert [found.low, found.high] == pytest.approx(bounds)
    assert (found.pvalue < 0.05) == (found.low > 0 or found.high < 0)


def test_one_changed_row_does_not_rule_out_a_loss_in_silence():
    truth, scores, _ = binormal(200)
    old = scores > 0.5
    new = old.copy()
    new[np.flatnonzero(old & (truth == 0))[0]] = False
    models = {"old": old, "new": new}
    result, text = said(fe.compare, truth, y_pred=models, metrics=["specificity", "f1"], rng=0)
    assert result["new", "specificity"].low < 0
    assert result["new", "f1"].low < 0
    assert not text
    text = said(fe.compare, truth, y_pred=models, metrics="f1", method="percentile", rng=0)[1]
    assert "difference in f1 for 'new' is too narrow" in text


@pytest.mark.parametrize(("n", "warns"), [(4000, True), (12_000, False)])
def test_ks_warns_until_its_maximum_settles(n, warns):
    truth, scores, _ = binormal(n)
    assert (
        "too high" in said(fe.evaluate, truth, y_score=scores, metrics="ks", method="bca")[1]
    ) is warns


@pytest.mark.parametrize(("shift", "warns"), [(3, True), (1, False)])
def test_a_threshold_with_few_errors_warns(shift, warns):
    truth, scores, _ = binormal(200, shift)
    evaluation = fe.evaluate(truth, y_score=scores, method="percentile", rng=0)
    assert ("wrong side" in said(evaluation.best_threshold)[1]) is warns


def test_a_simultaneous_band_says_when_it_has_too_few_resamples():
    truth, scores, _ = binormal(1000)
    evaluation = fe.evaluate(truth, y_score=scores, n_resamples=200, rng=0)
    assert "outermost" in said(evaluation.roc_band, simultaneous=True)[1]


def test_few_resamples_do_not_matter_to_a_formula():
    truth, scores, _ = binormal(200)
    options = {"y_pred": scores > 0.5, "n_resamples": 50}
    assert said(fe.evaluate, truth, metrics="accuracy", **options)[1] == ""
    assert "50 resamples cannot" in said(fe.evaluate, truth, metrics="f1", **options)[1]


@pytest.mark.parametrize("method", ["bca", "analytic"])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("n_negative", "n_misranked", "warns"),
    [(100, 0.4, True), (100, 0.6, False), (3600, 2, True), (3600, 4, False), (40_000, 6, False)],
)
def test_an_auc_that_a_handful_of_rows_decide_warns(n_negative, n_misranked, warns, sign, method):
    """Ten of 100 positives each lie below the same share of the negatives."""
    positives = np.repeat([1 - n_misranked / 10 - 1e-9, 2], [10, 90])
    scores = np.append(positives, np.arange(n_negative) / n_negative)
    truth = np.arange(len(scores)) < 100
    options = {"metrics": "roc_auc", "method": method, "rng": 0}
    result, text = said(fe.evaluate, truth, y_score=sign * scores, **options)
    auc = result["roc_auc"].value
    assert min(auc, 1 - auc) == pytest.approx(n_misranked / 100)
    assert ("ranked apart from their class" in text) == warns
