"""Columns that are not what they seem are refused, a remedy works, and clean ones are not."""

import numpy as np
import pytest
from scipy import special

import fasteval as fe
from tests.batches.common import fed, quietly
from tests.partitioned.common import as_batches

N = 400
random = np.random.default_rng(0)
Y, K = random.integers(0, 2, N), random.integers(0, 3, N)
RISK = special.expit(random.normal(2 * Y - 1))
SHARES = special.softmax(random.normal(size=(N, 3)) + 2 * np.eye(3)[K], axis=1)
CALLED, GUESS = (RISK > 0.5).astype(int), SHARES.argmax(axis=1)
MARKS = random.random((N, 4)) < 0.3
FOUND = special.expit(random.normal(2 * MARKS - 1))
TWO_DIGITS = np.char.mod("%.2g", SHARES).astype(float)
CONFIDENCE = np.maximum(RISK, 1 - RISK)


def named(*names):
    return {"y_true": np.array(names)[K], "y_pred": np.array(names)[GUESS]}


def of_labels(true, predicted):
    return {"y_true": np.array(true)[K], "y_pred": np.array(predicted)[GUESS]}


# The columns, any options, the message, and the arguments that settle it.
CASES = {
    "look-alikes": (
        named("cat", "Cat ", "dog"),
        {},
        "Spell them alike",
        {"labels": ["cat", "Cat ", "dog"]},
    ),
    "sets": (
        named("sea", "sky", "sea|sky"),
        {},
        "set of labels",
        {"labels": ["sea", "sky", "sea|sky"]},
    ),
    "no label": (
        named("a", "b", "NA"),
        {},
        "missing label",
        {"ignore_index": "NA", "metrics": "accuracy"},
    ),
    "unknown": (
        of_labels(["a", "b", "unknown"], list("aba")),
        {},
        "missing label",
        {"ignore_index": "unknown", "pos_label": "a"},
    ),
    "renamed": (of_labels(list("abc"), list("abx")), {}, "never has", {"labels": list("abcx")}),
    "free text": (
        {
            "y_true": np.array(list("abc"))[K],
            "y_pred": np.char.add("It is ", np.arange(N).astype(str)),
        },
        {},
        "never has",
        {"y_pred": np.array(list("abc"))[GUESS]},
    ),
    "no group": (
        {"y_true": Y, "y_pred": CALLED, "groups": np.array(["ann", "bo", "unknown"])[K]},
        {},
        "missing group",
        {"groups": K},
    ),
    "probabilities": (
        {"y_true": K, "y_score": SHARES},
        {"logits": True},
        "wholly from 0 to 1",
        {"logits": False},
    ),
    "sums": (
        {"y_true": K, "y_score": 0.97 * SHARES},
        {"metrics": "log_loss"},
        "add up to 1",
        {"y_score": SHARES.round(2)},
    ),
    "confidence": (
        {"y_true": Y, "y_pred": CALLED, "y_score": CONFIDENCE},
        {},
        "`y_confidence`",
        {"y_score": None, "y_confidence": CONFIDENCE},
    ),
    "confidence in percent": (
        {"y_true": Y, "y_pred": CALLED, "y_score": 100 * CONFIDENCE},
        {},
        "`y_confidence`",
        {"y_score": 100 * RISK},
    ),
    "confidence as a logarithm": (
        {"y_true": Y, "y_pred": CALLED, "y_score": np.log(CONFIDENCE)},
        {},
        "`y_confidence`",
        {"y_score": np.log(RISK)},
    ),
    "sums of significant digits": (
        {"y_true": K, "y_score": 0.97 * TWO_DIGITS},
        {"metrics": "log_loss"},
        "add up to 1",
        {"y_score": TWO_DIGITS},
    ),
    "a score as a confidence": (
        {"y_true": Y, "y_pred": RISK > 0.3, "y_confidence": RISK},
        {},
        "probability of one class",
        {"y_confidence": np.where(RISK > 0.3, RISK, 1 - RISK)},
    ),
    "labels' scores as confidences": (
        {"y_true": MARKS, "y_pred": FOUND > 0.5, "y_confidence": FOUND},
        {"multilabel": True},
        "probability of one class",
        {"y_confidence": np.maximum(FOUND, 1 - FOUND)},
    ),
    "order of falling labels": (
        {"y_true": np.eye(3)[K], "y_score": -SHARES[:, [1, 0, 2]]},
        {"multilabel": True, "lower_is_positive": True},
        "column 0 fits label 1; column 1 fits label 0",
        {"y_score": -SHARES},
    ),
    "order of labels": (
        {"y_true": MARKS, "y_score": FOUND[:, [0, 2, 1, 3]]},
        {"multilabel": True},
        "column 1 fits label 2; column 2 fits label 1",
        {"y_score": FOUND},
    ),
}
ROUTES = {
    "memory": lambda columns, options: fe.evaluate(**columns, **options),
    "partitions": lambda columns, options: fe.evaluate(**as_batches(columns), **options),
    "accumulator": lambda columns, options: fed(columns, size=150, **options).result(),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_and_the_remedy_works(case, route):
    columns, options, message, remedy = CASES[case]
    with pytest.raises(fe.InputError, match=message):
        ROUTES[route](columns, options | {"n_resamples": 0})
    settled = quietly(fe.evaluate, **columns | options | remedy, n_resamples=0)
    assert 0 < next(iter(settled)).value < 1


def test_a_model_may_abstain_on_a_whole_class():
    columns = of_labels(list("abc"), ["a", "b", "abstain"])
    assert fe.score("accuracy", **columns) == np.mean((K == GUESS) & (K < 2))


def uneven_classes(rng):
    k = rng.choice([2, 3, 10, 100])
    shares = rng.permutation(rng.choice([1, 0.7, 0.3]) ** np.arange(k) + 0.001)
    truth = rng.choice(k, rng.choice([20, 200, 1000]), p=shares / shares.sum())
    return truth, rng.normal(size=(len(truth), k)) + rng.choice([0, 0.5, 4]) * np.eye(k)[truth]


def guesses(rng):
    truth, logits = uneven_classes(rng)
    fe.confusion_matrix(truth, logits.argmax(axis=1))


def rounded_probabilities(rng):
    truth, logits = uneven_classes(rng)
    shares = special.softmax(logits, axis=1).round(rng.choice([2, 3]))
    fe.score("brier", truth, y_score=shares, labels=range(shares.shape[1]))


def related_labels(rng):
    causes = 3 * rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 40))
    marks = causes > rng.uniform(0, 7, 40)
    scores = rng.uniform(0, 1, 40) * causes + rng.normal(size=causes.shape)
    fe.score("hamming_loss", marks, y_score=scores, threshold=0, multilabel=True)


@pytest.mark.parametrize(
    ("trial", "n_trials", "most"),
    [(guesses, 2000, 5), (rounded_probabilities, 200, 0), (related_labels, 60, 0)],
)
def test_false_alarms_are_rare(trial, n_trials, most):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(n_trials):
        try:
            quietly(trial, rng)
        except fe.InputError as error:
            alarms.append(str(error))
    assert len(alarms) <= most, alarms[0]


@pytest.mark.parametrize(("ignored", "kind"), [("9", int), (9, str), ("9", float)])
def test_an_ignored_label_of_another_type(ignored, kind):
    truth = np.where(np.arange(N) % 5, Y, 9).astype(kind)
    with pytest.raises(fe.InputError, match="`ignore_index` is"):
        fe.score("accuracy", truth, y_pred=Y.astype(kind), ignore_index=ignored)
    assert fe.score("accuracy", truth, y_pred=Y.astype(kind), ignore_index=kind(9)) == 1


def test_true_confidences_are_never_taken_for_scores():
    rng = np.random.default_rng(0)
    for _ in range(300):
        n, threshold = rng.choice([15, 60, 500]), rng.choice([0, 0.05, 0.2, 0.5, 0.9])
        risk = special.expit(rng.normal(rng.normal(-1), rng.uniform(0.1, 3), n))
        truth, called = np.arange(n) % 2, risk >= (threshold or rng.random(n))
        confidence = np.where(called, risk, 1 - risk).round(rng.choice([2, 9]))
        found = fe.score("brier", truth, y_pred=called, y_confidence=confidence)
        assert found == pytest.approx(np.mean((truth - risk) ** 2), abs=0.01)


@pytest.mark.parametrize("kind", ["classes", "labels"])
def test_few_groups_do_not_hide_swapped_columns(kind):
    rng, groups = np.random.default_rng(0), np.arange(6000) % 20
    truth = rng.integers(4, size=6000) if kind == "classes" else rng.random((6000, 4)) < 0.3
    scores = rng.normal(size=(6000, 4)) + 1.5 * (np.eye(4)[truth] if kind == "classes" else truth)
    options = {"groups": groups, "multilabel": kind == "labels", "metrics": "roc_auc_macro"}
    assert fe.evaluate(truth, y_score=scores, **options, n_resamples=0)["roc_auc_macro"].value > 0.8
    with pytest.raises(fe.InputError, match="column 0 fits"):
        fe.evaluate(truth, y_score=scores[:, [1, 0, 2, 3]], **options)


def test_a_table_of_frequencies_does_not_hide_swapped_columns():
    truth, called = np.divmod(np.arange(16), 4)
    scores = 0.1 + 0.6 * np.eye(4)[called]
    options = {"frequency": np.where(truth == called, 1200, 100), "metrics": "accuracy"}
    assert fe.evaluate(truth, y_score=scores, **options)["accuracy"].value == 0.8
    with pytest.raises(fe.InputError, match="column 0 fits 1"):
        fe.evaluate(truth, y_score=scores[:, [1, 0, 3, 2]], **options)


def test_probabilities_of_two_significant_digits():
    shares = np.random.default_rng(0).dirichlet([2] * 6, 3000)
    rounded, truth = np.char.mod("%.2g", shares).astype(float), np.arange(3000) % 6
    expected = -np.log(rounded[np.arange(3000), truth]).mean()
    assert abs(rounded.sum(axis=1) - 1).max() > 0.012
    assert fe.score("log_loss", truth, y_score=rounded) == pytest.approx(expected, abs=0.001)


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@pytest.mark.parametrize(
    "given",
    [
        {"y_pred": CALLED ^ (np.arange(N) % 30 == 0), "y_score": 51 + 48 * RISK},
        {"y_pred": CALLED ^ (np.arange(N) % 30 == 0), "y_score": 0.6 * (RISK - 1)},
        {"y_pred": CALLED, "y_confidence": np.full(N, 0.4)},
        {"y_pred": CALLED, "groups": np.resize(["NA", "EU", "APAC", "LATAM"], N)},
    ],
    ids=["marks", "margins", "one confidence", "regions"],
)
def test_what_only_resembles_a_mistake_is_taken(given):
    ev = fe.evaluate(Y, **given, n_resamples=0)
    assert ev["accuracy"].value == np.mean(given["y_pred"] == Y)


def test_half_precision_zeros_are_refused_without_a_stray_warning():
    scores = special.expit(18 * np.random.default_rng(0).normal(size=(N, 3))).astype(np.float16)
    with pytest.raises(fe.InputError, match="add up to 1"):
        fe.evaluate(K, y_score=scores, metrics="log_loss")
