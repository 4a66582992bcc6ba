"""Logits, and labels from the highest score, against exact arithmetic and plain probabilities."""

import pickle
import tracemalloc
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import fasteval as fe
from fasteval._api import accumulator
from tests.testset.common import design, quiet

OF_ONE = ["roc_auc", "average_precision", "log_loss", "brier", "ece", "oe_ratio", "scaled_brier"]
OF_ONE += ["net_benefit@threshold=0.3", "discrimination_slope", "f1"]
OF_EACH = ["roc_auc_macro", "average_precision_micro", "roc_auc_ovo", "log_loss", "brier", "ece"]
OF_EACH += ["accuracy", "accuracy@top=2", "f1_macro", "oe_ratio[*]", "normalized_entropy"]
FITS = ["calibration_slope", "calibration_intercept", "ici"]
EXTREME = st.sampled_from([-1000, -40, -1, 0, 2, 40, 41, 1000])


def network(n, k=1, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(max(k, 2), size=n)
    if k == 1:
        return y, rng.normal(2 * y - 1, 1.5)
    return y, rng.normal(1.5 * np.eye(k)[y], 1) + rng.normal(0, 5, (n, 1))


def probabilities(logits):
    return special.expit(logits) if logits.ndim == 1 else special.softmax(logits, axis=1)


def numbers(result):
    return np.array([(own.value, own.low, own.high) for own in result])


def area(positive, scores):
    pairs = [(a > b) + (a == b) / 2 for a in scores[positive] for b in scores[~positive]]
    return np.mean(pairs)


@pytest.mark.parametrize("names", ["plain", "groups sample_weight frequency"])
@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.parametrize("is_folded", [False, True])
def test_moderate_logits_equal_their_probabilities(k, names, is_folded, request):
    if is_folded:
        request.getfixturevalue("folded")
    y, logits = network(600, k)
    options = design(names, y) | {"by": np.arange(600) % 2, "n_resamples": 128, "rng": 0}
    options |= {"metrics": OF_EACH} if k > 2 else {"metrics": OF_ONE + FITS, "threshold": 0.3}
    ours = fe.evaluate(y, y_score=logits, logits=True, **options)
    theirs = fe.evaluate(y, y_score=probabilities(logits), **options)
    np.testing.assert_allclose(numbers(ours), numbers(theirs), atol=1e-6)


@quiet
@given(
    st.lists(st.tuples(EXTREME, EXTREME, EXTREME), min_size=6, max_size=9),
    st.sampled_from([np.float16, np.float32, float, int]),
)
def test_extreme_softmax_against_decimals(rows, dtype):
    y = np.arange(len(rows)) % 3
    with localcontext(prec=60):
        powers = np.array([[Decimal(z - max(row)).exp() for z in row] for row in rows])
        against = np.array([[sum(np.delete(row, c)) / row[c] for c in range(3)] for row in powers])
        loss = float(sum((1 + own).ln() for own in against[np.arange(len(y)), y]) / len(y))
        odds = np.array([[-float(own.ln()) for own in row] for row in against]).round(9)
    options = {"y_score": np.array(rows, dtype), "logits": True}
    assert fe.score("log_loss", y, **options) == pytest.approx(loss, rel=1e-12)
    if len(np.unique(odds[:, 0])) == len(y):  # Closer log odds may be beyond a double.
        assert fe.score("roc_auc[0]", y, **options) == pytest.approx(area(y == 0, odds[:, 0]))


@pytest.mark.parametrize("size", [40, 1000])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_confident_logits_neither_tie_nor_clip(size, width):
    y = np.array([0, 0, 1, 0, 1, 1, 0, 1])
    z = np.array([-2, -1, 0, 1, 0, 1, 2, 3], np.float32) + np.repeat([-size, size], 4)
    logits = z if width == 1 else np.column_stack([0 * z, z, 0 * z - 5000][:width])
    options = {"y_score": logits.astype(np.float32), "logits": True, "labels": range(max(width, 2))}
    assert fe.score("roc_auc[1]", y, **options) == area(y == 1, z)
    assert fe.score("log_loss", y, **options) == pytest.approx((2 * size + 2) / 8, rel=1e-14)


def test_a_tiny_loss_keeps_its_digits():
    loss = fe.score("log_loss", [0, 1], y_score=[[50.0, 0], [0, 50]], logits=True)
    assert loss == pytest.approx(np.exp(-50), rel=1e-12, abs=0)


@pytest.mark.parametrize(("threshold", "share"), [(0, 1), (0.5, 0.6), (1, 0), (0.75, 0.4)])
def test_a_threshold_is_a_probability(threshold, share):
    options = {"y_score": [-1000, -1e-30, 0, 1.2, 1000], "logits": True, "threshold": threshold}
    assert fe.score("selection_rate", [0, 1, 0, 1, 1], **options) == share


@pytest.mark.parametrize("n", [500, 40_000])
def test_the_slope_of_overconfident_logits(n):
    y, z = network(n)
    z *= 100

    def loss(both):
        return np.logaddexp(0, (1 - 2 * y) * (both[0] + both[1] * z / 100)).mean()

    slope = optimize.minimize(loss, [0, 1], tol=1e-10).x[1] / 100
    found = fe.evaluate(y, y_score=z, logits=True, metrics=FITS[0], n_resamples=128, rng=0)[FITS[0]]
    assert found.low < found.value == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("is_folded", [False, True])
def test_curves_and_thresholds_are_of_probabilities(is_folded, request):
    if is_folded:
        request.getfixturevalue("folded")
    y, z = network(400)
    options = {"n_resamples": 128, "rng": 0, "metrics": "log_loss"}
    ours = fe.evaluate(y, y_score=z, logits=True, **options)
    theirs = fe.evaluate(y, y_score=special.expit(z), **options)
    for kind in ("calibration", "decision", "precision_recall"):
        np.testing.assert_allclose(ours.curve(kind).low, theirs.curve(kind).low, atol=1e-9)
    best = ours.best_threshold()
    assert best.threshold == pytest.approx(theirs.best_threshold().threshold)
    again = fe.score("recall", y, y_score=z, logits=True, threshold=best.threshold)
    assert again == best.sensitivity


def test_saturated_logits_keep_their_curve_in_a_pickle():
    y, z = network(300)
    ours = pickle.loads(pickle.dumps(fe.evaluate(y, y_score=z + 100, logits=True, rng=0)))
    np.testing.assert_array_equal(
        ours.roc_band().low, fe.evaluate(y, y_score=z, rng=0).roc_band().low
    )


@pytest.mark.parametrize("shift", [-800, -300, 0, 25, 34, 100])
def test_a_threshold_gives_its_own_rates_or_is_refused(shift):
    y, z = network(300)
    options = {"y_score": z + shift, "logits": True, "n_resamples": 0}
    if shift in (-800, 34, 100):
        with pytest.raises(fe.InputError, match="without `logits=True`"):
            fe.evaluate(y, **options).best_threshold()
        return
    best = fe.evaluate(y, **options).best_threshold()
    again = fe.evaluate(y, threshold=best.threshold, metrics=["tpr", "tnr"], **options)
    assert [own.value for own in again] == [best.sensitivity, best.specificity]


@pytest.mark.parametrize("k", [1, 3])
def test_compare(k):
    (y, old), options = network(300, k), {"n_resamples": 128, "rng": 0}
    models = {"old": old, "new": old + np.random.default_rng(1).normal(size=old.shape)}
    options |= {"metrics": OF_EACH} if k > 1 else {"metrics": OF_ONE, "threshold": 0.4}
    ours = fe.compare(y, y_score=models, logits=True, **options)
    theirs = fe.compare(y, y_score={m: probabilities(z) for m, z in models.items()}, **options)
    np.testing.assert_allclose(numbers(ours), numbers(theirs), atol=1e-9)


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("route", ["accumulator", "partitions", "folded partitions"])
def test_in_pieces(k, route, monkeypatch, request):
    y, z = network(1500, k)
    options = {"metrics": OF_EACH} if k > 1 else {"metrics": OF_ONE, "threshold": 0.3}
    options |= {"logits": True, "n_resamples": 128, "rng": 0}
    whole = fe.evaluate(y, y_score=30 * z, **options)
    if route == "accumulator":
        monkeypatch.setattr(accumulator, "MOST_HELD", 400)
        acc = fe.Accumulator(**options)
        for rows in np.split(np.arange(1500), 5):
            acc.update(y[rows], y_score=30 * z[rows])
        found = pickle.loads(pickle.dumps(acc)).result()
    else:
        da = pytest.importorskip("dask.array")
        if route != "partitions":
            request.getfixturevalue("folded")
        found = fe.evaluate(da.from_array(y, 800), y_score=da.from_array(30 * z, 800), **options)
    for own, exact in zip(found, whole, strict=True):
        assert own.value == pytest.approx(exact.value, rel=1e-9, abs=own.error_bound), own.metric
        assert own.standard_error == pytest.approx(exact.standard_error, rel=0.4), own.metric


def test_the_highest_score_with_ties_to_the_first_class():
    rng = np.random.default_rng(0)
    scores, names = rng.integers(3, size=(300, 3)), np.array(["fish", "cat", "dog"])
    y = rng.choice(names, 300)
    options = {"labels": names, "metrics": ["accuracy", "recall[*]", "mcc"], "rng": 0}
    ours = fe.evaluate(y, y_score=scores, **options)
    theirs = fe.evaluate(y, y_pred=names[scores.argmax(axis=1)], **options)
    np.testing.assert_array_equal(numbers(ours), numbers(theirs))
    assert fe.evaluate(y, y_score=scores, n_resamples=0).metrics == [
        "roc_auc_macro",
        "average_precision_macro",
    ]


@pytest.mark.parametrize("k", [2, 3])
def test_another_class_than_the_positive_one_alone(k):
    y, z = network(200, k)
    scores = probabilities(z)
    each = [fe.score("average_precision", y == i, y_score=scores[:, i]) for i in range(k)]
    assert fe.score("average_precision[0]", y, y_score=scores) == each[0]
    found = fe.evaluate(y, y_score=scores, metrics="average_precision[*]", n_resamples=128)
    assert [own.value for own in found] == pytest.approx(each)
    options = {"metrics": "roc_auc[0]", "method": "analytic"}
    alone = fe.evaluate(y == 0, y_score=scores[:, 0], method="analytic")["roc_auc"]
    assert fe.evaluate(y, y_score=scores, **options)["roc_auc[0]"].low == pytest.approx(alone.low)
    with pytest.raises(fe.InputError, match="one class at a time"):
        fe.evaluate(y, y_score=scores, metrics="roc_auc[*]", method="analytic")


def test_many_classes_are_not_copied():
    y, z = network(25_000, 200)
    options = {"metrics": ["accuracy", "accuracy@top=5", "log_loss"], "n_resamples": 128}
    options |= {"y_score": z.astype(np.float32), "logits": True, "n_jobs": 1}
    fe.evaluate(y, **options)
    tracemalloc.start()
    fe.evaluate(y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < options["y_score"].nbytes / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 2}, "a probability from 0 to 1"),
        ({"lower_is_positive": True}, "Negate the logits"),
        ({"metrics": "mean"}, "'mean' reads the scores as results"),
        ({"y_score": None, "y_pred": [0, 1]}, "is about scores"),
        ({"logits": "yes"}, "`logits`"),
        ({"metrics": "accuracy"}, "needs predicted labels"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate([0, 1], **{"y_score": [-1, 2], "logits": True} | options)


def test_probabilities_that_are_called_logits():
    y, z = network(100, 3)
    with pytest.raises(fe.InputError, match="lies wholly from 0 to 1"):
        fe.score("log_loss", y, y_score=probabilities(z), logits=True)
