"""Top-k accuracy, the AUC of pairs of classes, weighted kappa, and metrics of a named class."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests import oracles
from tests.counts.common import close, value_of
from tests.oracles import ORDINAL_METRICS, WHOLE_TABLE_METRICS
from tests.partitioned.common import as_batches, assert_agree, call
from tests.testset.common import DESIGNS, design, observed_weights, quiet, scored
from tests.testset.test_values import FEW, drawn_weights, four_classes, probes

pytestmark = quiet

PETS = np.array(["cat", "Dog", "[a b]@c=1", "fish"])


def expected_value(name, y, predicted, scores, weights):
    if name in ORDINAL_METRICS:
        return oracles.label_value(name, y, predicted, weights, range(scores.shape[1]))
    return oracles.class_scores_value(name, y, scores, weights)


def graded(n, k, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(k, n, p=np.arange(1, k + 1) / (k * (k + 1) / 2))
    scores = np.exp(rng.normal(size=(n, k)) - abs(np.arange(k) - y[:, None]) / 2)
    return y, scores.argmax(axis=1), scores / scores.sum(axis=1, keepdims=True)


@given(st.integers(2, 6), st.integers(0, 99), st.sampled_from(DESIGNS), st.sampled_from([0, 2]))
def test_values_equal_the_oracles(k, seed, names, n_resamples):
    y, predicted, scores = graded(1 + seed % 20, k, seed)
    scores, options, metrics = (
        scores.round(1),
        design(names, y),
        ORDINAL_METRICS + WHOLE_TABLE_METRICS,
    )
    weights = observed_weights(options, len(y))
    options |= {"labels": range(k), "n_resamples": n_resamples}
    for e in fe.evaluate(y, y_pred=predicted, y_score=scores, metrics=metrics, **options):
        assert e.value == close(expected_value(e.metric, y, predicted, scores, weights)), e.metric
    cm = fe.confusion_matrix(y, predicted, labels=range(k), sample_weight=weights)
    for name in ORDINAL_METRICS:
        assert value_of(cm, name) == close(expected_value(name, y, predicted, scores, weights))


@pytest.mark.parametrize("names", ["plain", "frequency stratify", "groups sample_weight"])
def test_inside_resamples(names):
    y, predicted, scores = four_classes()
    shown, metrics = probes(y, predicted), ORDINAL_METRICS + WHOLE_TABLE_METRICS
    options = design(names, y) | FEW
    ev = fe.evaluate(y, y_pred=predicted, y_score=scores, metrics=metrics + shown, **options)
    weights = drawn_weights(ev[probe] for probe in shown)[::23]
    for name in metrics:
        expected = [expected_value(name, y, predicted, scores, own) for own in weights]
        assert ev[name].replicates[::23] == close(expected), name


def test_scikit_learn_agrees():
    sk = pytest.importorskip("sklearn.metrics")
    y, predicted, scores = graded(500, 7)
    peers = {
        "accuracy@top=1": sk.accuracy_score(y, predicted),
        "accuracy@top=3": sk.top_k_accuracy_score(y, scores, k=3),
        "roc_auc_ovo": sk.roc_auc_score(y, scores, multi_class="ovo"),
    }
    for weights in ("linear", "quadratic"):
        peers[f"kappa@weights={weights}"] = sk.cohen_kappa_score(y, predicted, weights=weights)
    for name, value in peers.items():
        (e,) = fe.evaluate(y, y_pred=predicted, y_score=scores, metrics=name, rng=0)
        assert e.low < e.value == close(value), name


@pytest.mark.parametrize("names", ["plain", "groups sample_weight"])
def test_partitions_agree_with_exact_resampling(folded, names):
    y, predicted, scores = graded(5000, 3)
    columns = {"y_true": y, "y_pred": predicted, "y_score": scores} | design(names, y)
    metrics = [*ORDINAL_METRICS, *WHOLE_TABLE_METRICS, "recall[*]", "roc_auc[0]"]
    options = {"metrics": metrics, "n_resamples": 1500, "rng": 0}
    exact = call(fe.evaluate, columns, approximate=False, **options)
    assert_agree(call(fe.evaluate, as_batches(columns), **options), exact, 0.13)


@pytest.mark.parametrize("cut", [dict, as_batches])
def test_a_segment_may_lack_a_whole_pair_of_classes(folded, cut):
    y, _, scores = graded(3000, 3)
    rows = np.argsort(y)
    models = {"old": scores[rows], "new": scores[rows].round(2)}
    columns = {"y_true": y[rows], "y_score": models, "by": y[rows] == 2}
    overall, *segments = call(fe.compare, cut(columns), metrics="roc_auc_ovo", n_resamples=200)
    assert overall.low < overall.value < overall.high
    assert np.isnan([own.value for own in segments]).all()


def test_of_two_classes_they_are_the_plain_metrics():
    y, scores = scored(80)
    metrics = ["roc_auc_ovo", "kappa@weights=linear", "roc_auc", "kappa"]
    options = {"threshold": 0.5, "metrics": metrics, "pos_label": "Dog", **FEW}
    replicates = [e.replicates for e in fe.evaluate(PETS[y], y_score=scores, **options)]
    assert np.array(replicates[:2]) == close(np.array(replicates[2:]))


def test_kappa_takes_its_order_from_labels():
    y, predicted, _ = graded(60, 4)
    name = "kappa@weights=Quadratic"
    expected = close(oracles.label_value(name.lower(), y, predicted))
    assert fe.score(name, PETS[y], y_pred=PETS[predicted], labels=PETS) == expected
    cm = fe.confusion_matrix(PETS[y], PETS[predicted], labels=PETS)
    assert pickle.loads(pickle.dumps(cm)).metric(name) == expected
    with pytest.raises(fe.InputError, match=r"order of the classes.*`labels`"):
        fe.evaluate(PETS[y], y_pred=PETS[predicted], metrics=name)
    with pytest.raises(fe.InputError, match=r"order of the classes.*`labels`"):
        fe.confusion_matrix(PETS[y], PETS[predicted]).metric(name)


def test_kappa_keeps_numbers_in_order_whatever_the_headers():
    pd = pytest.importorskip("pandas")
    y, predicted, scores = graded(60, 4)
    frame, name = pd.DataFrame(scores)[[2, 0, 3, 1]], ORDINAL_METRICS[0]
    (e,) = fe.evaluate(y, y_pred=predicted, y_score=frame, metrics=name, **FEW)
    assert e.value == close(oracles.label_value(name, y, predicted))


def test_a_segment_keeps_the_classes_that_it_lacks():
    y, predicted, _ = graded(200, 5)
    lacks = (y != 2) & (predicted != 2)
    metrics = [*ORDINAL_METRICS, "recall[*]", "specificity[*]", "cost[2]@fn=3", "dor[2]"]
    ev = fe.evaluate(y, y_pred=predicted, by=lacks, metrics=metrics, rng=0)
    for name in ORDINAL_METRICS:
        expected = oracles.label_value(name, y[lacks], predicted[lacks], labels=range(5))
        assert ev[name, True].value == close(expected)
    assert np.isnan(ev["recall[2]", True].value)
    assert ev["specificity[2]", True].low < ev["specificity[2]", True].value == 1
    assert ev["recall[3]", True].value == close((predicted == y)[lacks & (y == 3)].mean())


@pytest.mark.parametrize("names", ["plain", "groups sample_weight"])
def test_a_named_class_is_taken_as_the_positive_one(names):
    y, predicted, scores = graded(150, 4)
    forms = ["Recall[{}]", "fbeta[{}]@beta=2", "lr_positive[{}]", "roc_auc[{}]", "lift[{}]@rows=20"]
    options = design(names, y) | {"y_pred": PETS[predicted], "y_score": scores, "labels": PETS}
    every = [form.format("*") for form in forms]
    ev = pickle.loads(pickle.dumps(fe.evaluate(PETS[y], metrics=every, rng=0, **options)))
    assert ev.metrics == [form.format(pet) for form in forms for pet in PETS]
    assert ev["tpr[Dog]"].metric == "Recall[Dog]"
    for pet in PETS:
        plain = [form.replace("[{}]", "") for form in forms]
        alone = fe.evaluate(PETS[y], metrics=plain, pos_label=pet, rng=0, **options)
        for form, e in zip(forms, alone, strict=True):
            own = ev[form.format(pet)]
            assert own.value == close(e.value)
            assert [own.low, own.high] == pytest.approx([e.low, e.high], abs=e.standard_error / 2)


def test_named_classes_of_matrices_and_curves():
    cm = fe.Confusion([[5, 1], [2, 2]], ["well", "ill"], pos_label="ill")
    assert cm.metric("recall[well]") == close(5 / 6)
    assert cm.metric("recall[*]") == close([5 / 6, 1 / 2])
    curve = fe.roc_curve(["a", "b", "a", "b"], [1, 2, 3, 4], pos_label="b")
    assert curve.metric("recall[a]") == close(1 - curve.fpr)
    assert curve.metric("roc_auc[b]") == 0.75
    for wrong, message in [("roc_auc[a]", "scores of that class"), ("roc_auc[*]", "a curve")]:
        with pytest.raises(fe.InputError, match=message):
            curve.metric(wrong)
    with pytest.raises(fe.InputError, match="several metrics"):
        curve.best_threshold("f1[*]")


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("recall[dog]", "not among .*'Dog'"),
        ("recall[cat]", "a threshold only tells 'Dog' from the rest"),
        ("roc_auc[*]", "needs the scores of that class"),
        ("recall_macro[cat]", "both an average and a class"),
        ("accuracy[cat]", r"drop '\[cat\]'"),
        ("recal[cat]", "Did you mean 'recall'"),
        ("accuracy@top=2", "a column of `y_score` for each class"),
        ("accuracy@top=1.5", "whole number"),
        ("accuracy@top=inf", "whole number"),
        ("roc_auc_ovo", "a column of `y_score` for each class"),
        ("kappa@weights=2", "linear or quadratic"),
    ],
)
def test_refusals(metric, message):
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate(PETS, y_score=range(4), threshold=2, pos_label="Dog", metrics=metric)


def test_too_many_pairs_of_classes_are_refused():
    with pytest.raises(fe.InputError, match="at most 100"):
        fe.evaluate(range(101), y_score=np.eye(101), metrics="roc_auc_ovo")


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
def test_the_row_of_a_class_has_its_size():
    y = np.repeat([0, 1, 2], [50, 30, 17])
    options = {"y_pred": np.roll(y, 3), "metrics": ["accuracy", "f1[*]"], "n_resamples": 0}
    ev = fe.evaluate(y, **options)
    assert [e.n_positive for e in ev] == [None, 50, 30, 17]
    assert [line.split()[1] for line in str(ev).splitlines()[3:6]] == ["50", "30", "17"]
    by_half = fe.evaluate(y, by=np.arange(97) // 60, **options)
    assert [by_half[f"f1[{k}]", 0].n_positive for k in range(3)] == [50, 10, 0]


@pytest.mark.parametrize("extra", [(), ("by",), ("sample_weight", "by")])
def test_a_class_is_resampled_alike_among_few_rankings_and_among_many(extra):
    rng = np.random.default_rng(0)
    truth = rng.integers(12, size=3000)
    scores = (rng.normal(size=(3000, 12)) + 2 * np.eye(12)[truth]).round(1)
    columns = {"by": rng.integers(3, size=3000), "sample_weight": rng.uniform(1, 2, 3000)}
    options = {name: columns[name] for name in extra} | {"y_score": scores, "n_resamples": 200}
    names = ["roc_auc[{}]", "average_precision[{}]", "ks[{}]"]
    many = fe.evaluate(truth, metrics=[own.format("*") for own in names], rng=1, **options)
    few = [own.format(label) for own in names for label in (0, 7)]
    for own in fe.evaluate(truth, metrics=few, rng=1, **options):
        assert many[own.metric, own.segment].replicates == pytest.approx(own.replicates)
