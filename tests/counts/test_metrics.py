"""Every metric against the oracles and scikit-learn, and through the shared invariants."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval._engine.scorer import observed_values
from fasteval._inputs.classes import Classes
from fasteval._metrics.names import DEFINITIONS, FAMILIES, find_metric, parse_metric, parse_metrics
from fasteval._rows.sample import Predictions, Sample
from tests import oracles
from tests.counts.common import close, quiet_curve, value_of

AVERAGED = [oracles.with_average(m, a) for m in oracles.PER_CLASS_METRICS for a in oracles.AVERAGES]
OF_LABELS = oracles.LABEL_METRICS + AVERAGED
OF_SCORES = [*oracles.RANKING_METRICS, "roc_auc@max_fpr=0.5", "precision@recall=0"]
OF_SCORES += [f"{m}={rate}" for m in ("sensitivity@fpr", "specificity@tpr") for rate in (0, 1)]
WEIGHTS = st.sampled_from([1, 2, 0.1, 0.7, 1e-9, 3e7])


def table(*cells, most=25):
    return st.lists(st.tuples(*cells), min_size=1, max_size=most).map(
        lambda rows: [list(column) for column in zip(*rows, strict=True)]
    )


def test_every_metric_has_an_oracle():
    names = [*oracles.LABEL_METRICS, *oracles.SCORE_METRICS, *oracles.BUDGET_METRICS, "group_auc"]
    names += oracles.ORDINAL_METRICS + oracles.WHOLE_TABLE_METRICS
    covered = {parse_metric(name).key for name in names}
    tested_apart = {
        own.key for name in ("calibration", "means", "multilabel") for own in FAMILIES[name]
    }
    assert covered == set(DEFINITIONS) - tested_apart


@pytest.mark.parametrize("k", [2, 3, 5])
@given(data=st.data(), weighted=st.booleans())
def test_label_metrics_equal_the_oracles(k, data, weighted):
    label = st.integers(0, k - 1)
    y, p, w = data.draw(table(label, label, WEIGHTS, most=15))
    w = w if weighted else None
    cm = fe.confusion_matrix(y, p, labels=range(k), pos_label=1, sample_weight=w)
    for name in OF_LABELS:
        assert value_of(cm, name) == close(oracles.label_value(name, y, p, w, range(k))), name


@given(table(st.integers(0, 1), st.integers(-4, 4), WEIGHTS), st.booleans())
def test_score_metrics_equal_the_oracles(columns, weighted):
    y, s, w = columns
    w = w if weighted else None
    curve = quiet_curve(y, s, sample_weight=w)
    for name in OF_SCORES:
        assert value_of(curve, name) == close(oracles.score_value(name, y, s, w)), name


@given(table(st.integers(0, 1), st.integers(-4, 4), WEIGHTS, most=8))
def test_label_metrics_along_a_curve_equal_the_oracles(columns):
    y, s, w = columns
    curve = quiet_curve(y, s, sample_weight=w)
    called = [[int(score >= t) for score in s] for t in curve.thresholds]
    for name in oracles.LABEL_METRICS:
        expected = [oracles.label_value(name, y, p, w) for p in called]
        assert value_of(curve, name) == close(expected), name


@given(table(st.integers(0, 1), st.sampled_from([0, 1e-20, 0.1, 0.5, 0.75, 1.0])))
def test_losses_equal_the_oracles(columns):
    y, s = np.array(columns[0], np.uint8), np.array(columns[1], float)
    specs = parse_metrics(oracles.LOSS_METRICS)
    found = observed_values(specs, Sample(y, Classes((0, 1), 1), [Predictions(scores=s)]))
    assert found == close([oracles.score_value(name, y, s) for name in oracles.LOSS_METRICS])


@pytest.mark.parametrize("classes_present", [2, 3])
def test_metrics_of_class_probabilities_equal_the_oracles(classes_present):
    rng = np.random.default_rng(0)
    y, s = rng.integers(classes_present, size=20), rng.multinomial(8, [1 / 3] * 3, 20) / 8
    names = [oracles.with_average(m, a) for m in oracles.RANKING_METRICS for a in oracles.AVERAGES]
    names += oracles.SCORE_METRICS
    found = observed_values(
        parse_metrics(names), Sample(y, Classes((0, 1, 2), 1), [Predictions(scores=s)])
    )
    assert found == close([oracles.class_scores_value(name, y, s, positive=1) for name in names])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [2, 4])
def test_label_metrics_equal_scikit_learn(k, weighted):
    m = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(k)
    y = rng.integers(k, size=300)
    p = np.where(rng.random(300) < 0.6, y, rng.integers(k, size=300))
    w = rng.random(300) if weighted else None
    peers = {
        "accuracy": m.accuracy_score,
        "error": m.zero_one_loss,
        "balanced_accuracy": m.balanced_accuracy_score,
        "mcc": m.matthews_corrcoef,
        "kappa": m.cohen_kappa_score,
    }
    for name, function in {
        "recall": m.recall_score,
        "precision": m.precision_score,
        "f1": m.f1_score,
        "fbeta@beta=0.5": partial(m.fbeta_score, beta=0.5),
        "jaccard": m.jaccard_score,
    }.items():
        peers[name] = partial(function, average="binary" if k == 2 else None)
        for average in oracles.AVERAGES:
            peers[oracles.with_average(name, average)] = partial(function, average=average)
    cm = fe.confusion_matrix(y, p, sample_weight=w)
    assert cm.matrix == close(m.confusion_matrix(y, p, sample_weight=w))
    for name, peer in peers.items():
        assert cm.metric(name) == close(peer(y, p, sample_weight=w)), name
    if k == 2:
        ratios = cm.metric("lr_positive"), cm.metric("lr_negative")
        assert ratios == close(m.class_likelihood_ratios(y, p, sample_weight=w))


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_and_their_oracles_equal_scikit_learn(weighted):
    m = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=100)
    s = (rng.random(100) * 0.7 + 0.3 * y).round(2)
    w = rng.random(100) if weighted else None
    curve = fe.roc_curve(y, s, sample_weight=w)
    expected = m.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
    assert np.array([curve.fpr, curve.tpr, curve.thresholds]) == close(np.array(expected))
    for name, peer in {
        "roc_auc": m.roc_auc_score,
        "roc_auc@max_fpr=0.3": partial(m.roc_auc_score, max_fpr=0.3),
        "average_precision": m.average_precision_score,
        "brier": m.brier_score_loss,
        "log_loss": m.log_loss,
    }.items():
        assert oracles.score_value(name, y, s, w) == close(peer(y, s, sample_weight=w))
        if name not in oracles.LOSS_METRICS:
            assert curve.metric(name) == close(peer(y, s, sample_weight=w))


@pytest.mark.parametrize("name", OF_LABELS + OF_SCORES)
def test_invariants(name):
    rng = np.random.default_rng(2)
    y, output, w = rng.integers(3, size=(3, 60))
    scored = name in OF_SCORES
    output = rng.integers(9, size=60) + y if scored else output

    def value(rows, weights=None, labels=(0, 1, 2)):
        renamed = np.array(labels)
        options = {"pos_label": labels[2], "sample_weight": weights}
        if scored:
            return fe.roc_curve(renamed[y[rows]], output[rows], **options).metric(name)
        return fe.confusion_matrix(renamed[y[rows]], renamed[output[rows]], **options).metric(name)

    rows, shuffled = np.arange(60), rng.permutation(60)
    assert value(shuffled) == close(value(rows))
    assert value(shuffled, w[shuffled]) == close(value(rows, w))
    assert value(rows, labels=("z", "a", "m")) == close(value(rows))
    assert value(rows, w) == close(value(rows.repeat(w)))
    assert value(rows, w > 0) == close(value(rows[w > 0]))
    assert [value(rows, w * scale) for scale in (1e-55, 1e55)] == close([value(rows, w)] * 2)


def test_aliases_and_letter_case():
    specs = parse_metrics(["Recall", "tnr_macro", "ppv@recall=0.80"])
    assert find_metric("tpr", specs) == "Recall"
    assert find_metric("specificity_macro", specs) == "tnr_macro"
    assert find_metric("precision@sensitivity=.8", specs) == "ppv@recall=0.80"
    assert find_metric("specificity", specs) is None


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("acuracy", "Did you mean 'accuracy'"),
        ("auc", "Did you mean 'roc_auc'"),
        ("fbeta", "fbeta@beta=2"),
        ("fbeta@beta=-1", "beta must be"),
        ("fbeta@beta=nan", "beta must be"),
        ("roc_auc@max_fpr=0", "above 0"),
        ("sensitivity@specificity=90", "from 0 to 1"),
        ("mcc_macro", "drop '_macro'"),
        ("roc_auc", "needs scores"),
        ("", "no metric"),
        (len, "Wrap a function"),
    ],
)
def test_bad_metrics(metric, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Confusion.from_counts(tp=1, fn=2, fp=3, tn=4).metric(metric)


def test_own_metric():
    cost = fe.Metric("cost", lambda cm: 5 * cm.fn + cm.fp, higher_is_better=False)
    assert fe.Confusion.from_counts(tp=9, fn=10, fp=3, tn=15).metric(cost) == 53
    curve = fe.roc_curve([1, 0, 0, 1, 0], [5, 4, 3, 2, 1])
    assert curve.metric(cost).tolist() == [10, 5, 6, 7, 2, 3]
    assert curve.best_threshold(cost).threshold == 2
    with pytest.raises(fe.InputError, match="one number for each matrix"):
        curve.metric(fe.Metric("wrong", lambda cm: cm.matrix[0, 1]))
    with pytest.raises(fe.InputError, match="a name and a function"):
        fe.Metric("cost", 5)


def test_own_metric_is_undefined_where_masked():
    odds = fe.Metric("odds", lambda cm: np.ma.divide(cm.tp, cm.fp))
    batch = fe.Confusion.from_counts(tp=6, fn=1, fp=[0, 3], tn=1)
    assert value_of(batch, odds) == close([np.nan, 2])
