"""The table of classes, averages over samples, and metrics without a truth."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fasteval as fe
from tests import oracles

RNG = np.random.default_rng(0)
TRUTH = RNG.choice(["cat", "dog", "fox"], 600)
CALLED = np.where(RNG.random(600) < 0.7, TRUTH, RNG.permutation(TRUTH))


def test_the_report_prints_what_scikit_learn_does():
    sk = pytest.importorskip("sklearn.metrics")
    expected = sk.classification_report(TRUTH, CALLED, output_dict=True)
    report = fe.classification_report(TRUTH, CALLED, rng=0)
    lines = repr(pickle.loads(pickle.dumps(report))).splitlines()
    assert lines[1].split() == ["class", "n", "precision", "recall", "f1"]
    for name in ("cat", "dog", "fox", "macro avg", "weighted avg"):
        (line,) = (own for own in lines if own.lstrip("(").startswith(name.split()[0]))
        size, *values = map(float, re.sub(r"\(.*?\)|[a-z]", "", line).split())
        assert [*values, size] == pytest.approx(list(expected[name].values()), abs=6e-4)
    assert report["accuracy"].value == pytest.approx(expected["accuracy"])


def test_segments_and_models_have_rows_of_their_own():
    options = {"metrics": ["iou[*]", "dice[*]"], "by": np.arange(600) % 2, "n_resamples": 0}
    cmp = fe.compare(TRUTH, y_pred={"old": CALLED, "new": TRUTH}, **options)
    header, _, *lines = repr(cmp).split("\n\n")[0].splitlines()[1:]
    assert header.split() == ["segment", "class", "model", "n", "iou", "dice"]
    assert len([line for line in lines if "---" not in line]) == 3 * 3 * 2
    assert cmp["new", "jaccard[cat]"].baseline_estimate.value == pytest.approx(
        oracles.label_value("jaccard", TRUTH, CALLED, positive="cat")
    )


def test_a_long_table_keeps_the_worst_classes():
    truth = np.arange(3000) % 300
    text = repr(fe.evaluate(truth, y_pred=truth % 299, metrics="recall[*]", n_resamples=0))
    assert "120 of 300 rows" in text
    assert re.search(r"^299 +10 +0", text, re.M)


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@given(
    arrays(float, (6, 4), elements=st.sampled_from([0, 1, 1, 0, np.nan]), fill=st.nothing()),
    arrays(float, (6, 4), elements=st.sampled_from([0.1, 0.4, 0.6, 0.9]), fill=st.nothing()),
    st.sampled_from(["f1", "precision", "iou", "fbeta@beta=2", "roc_auc", "average_precision"]),
)
def test_an_average_over_samples_is_the_mean_of_the_defined_rows(y, scores, name):
    y[0], weights, values = [1, 0, 1, 0], np.arange(1, 7), []
    scores[0, 0] = 0.9
    for truth, own in zip(y, scores, strict=True):
        truth, own = truth[truth >= 0].astype(int), own[truth >= 0]
        if name in oracles.RANKING_METRICS:
            values.append(oracles.score_value(name, truth, own))
        else:
            values.append(oracles.label_value(name.replace("iou", "jaccard"), truth, own > 0.5))
    options = {"multilabel": True, "threshold": 0.5, "sample_weight": weights, "nan_policy": "omit"}
    metric = oracles.with_average(name, "samples")
    (found,) = fe.evaluate(y, y_score=scores, metrics=metric, n_resamples=0, **options)
    assert found.value == pytest.approx(
        np.ma.average(np.ma.masked_invalid(values), weights=weights)
    )


def test_an_average_over_samples_has_the_interval_of_a_mean():
    y, scores = RNG.random((800, 5)) < 0.4, RNG.random((800, 5))
    y[:, 0], y[:, 1], called = True, False, scores > 0.4
    each = 2 * (y & called).sum(1) / (y.sum(1) + called.sum(1))
    options = {"multilabel": True, "threshold": 0.4, "by": np.arange(800) % 2, "rng": 0}
    ev = fe.evaluate(y, y_score=scores, metrics=["f1_samples", "roc_auc_samples"], **options)
    found = pickle.loads(pickle.dumps(ev))["dice_samples"]
    assert found.high - found.low == pytest.approx(3.92 * each.std() / 800**0.5, rel=0.1)
    with pytest.raises(fe.InputError, match="multilabel=True"):
        fe.score("f1_samples", [0, 1], y_pred=[0, 1])


def test_a_macro_average_names_the_empty_class():
    with pytest.warns(fe.UndefinedMetricWarning, match="No row is truly 'owl'"):
        fe.evaluate(
            TRUTH, y_pred=CALLED, labels=["cat", "dog", "fox", "owl"], metrics="recall_macro"
        )


@pytest.mark.parametrize(
    "given",
    [
        {"y_pred": CALLED, "pos_label": "dog"},
        {"y_pred": CALLED == "dog"},
        {"y_score": (CALLED == "dog") * 0.7, "threshold": 0.7},
        {"y_score": (CALLED != "dog") * 0.7, "threshold": 0, "lower_is_positive": True},
        {"y_score": (CALLED == "dog") - 0.8, "threshold": 0.5, "logits": True},
    ],
)
def test_the_selection_rate_needs_no_truth(given):
    options = {"metrics": "selection_rate", "by": TRUTH, "rng": 0}
    found = pickle.loads(pickle.dumps(fe.evaluate(**given, **options)))
    expected = fe.evaluate(np.arange(600) % 2, y_pred=CALLED == "dog", **options)
    for own, other in zip(found, expected, strict=True):
        assert (own.value, own.low, own.n_positive) == (other.value, other.low, None)
    assert found.contrast("dog", ratio=True)["selection_rate", "cat"].high < 0.8
    assert fe.score("selection_rate", **given) == np.mean(CALLED == "dog")


@pytest.mark.parametrize("repeats", [1, 2000])
def test_the_selection_rate_of_batches(repeats):
    accumulator = fe.Accumulator(metrics="selection_rate", n_resamples=0)
    for _ in range(2):
        accumulator.update(y_pred=np.tile(CALLED == "dog", repeats))
    assert accumulator.result()["selection_rate"].value == pytest.approx(np.mean(CALLED == "dog"))
