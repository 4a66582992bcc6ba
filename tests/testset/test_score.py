"""A bare number is the value that `evaluate` gives, after the same checks."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasteval as fe
from fasteval._metrics.names import DEFINITIONS

SCORES = st.sampled_from([-0.0, 0.0, 1.0, -3.0, 2.0]) | st.floats(-9, 9, width=32)
ROWS = st.lists(st.tuples(st.booleans(), SCORES), max_size=60)
TYPES = st.sampled_from([(bool, float), (int, np.float32), (float, int), (np.int16, np.float16)])


@given(ROWS, TYPES, st.booleans())
def test_areas_against_pairs_of_rows(rows, types, as_lists):
    columns = zip(*rows, (True, 1.0), (False, 0.0), strict=True)
    y, s = (np.array(own).astype(kind)[::-1] for own, kind in zip(columns, types, strict=True))
    gaps = s[y == 1, None].astype(float) - s[y == 0]
    precisions = [y[s >= own].mean() for own in s[y == 1]]
    y, s = (y.tolist(), s.tolist()) if as_lists else (y, s)
    assert fe.score("roc_auc", y, y_score=s) == pytest.approx((np.sign(gaps).mean() + 1) / 2)
    assert fe.score("auprc", y, y_score=s) == pytest.approx(np.mean(precisions))


def test_large_integers_are_not_rounded():
    assert fe.score("roc_auc", np.array([0, 1]), y_score=np.array([2**60, 2**60 + 1])) == 1
    with pytest.raises(fe.InputError, match="oversized"):
        fe.score("roc_auc", [0, 1, 0], y_score=[2**60, 2**60 + 1, 0.5])


@pytest.mark.parametrize("n", [50, 30_000])
def test_options_against_scikit_learn(n):
    skm = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(0)
    y, p, w = rng.integers(0, 3, n), rng.dirichlet([1, 1, 1], n), rng.random(n)
    names, s = np.array(["c", "a", "b"]), p[:, 1]
    pairs = [
        (fe.score("roc_auc", y == 1, y_score=s), skm.roc_auc_score(y == 1, s)),
        (fe.score("roc_auc", y > 0, y_score=s, pos_label=False), skm.roc_auc_score(y == 0, s)),
        (
            fe.score("f1", y, y_score=s, threshold=0.3, pos_label=1, sample_weight=w),
            skm.f1_score(y == 1, s >= 0.3, sample_weight=w),
        ),
        (fe.score("log_loss", names[y], y_score=p, labels=names), skm.log_loss(y, p)),
        (fe.score("mcc", y, y_pred=p.argmax(1)), skm.matthews_corrcoef(y, p.argmax(1))),
    ]
    for ours, theirs in pairs:
        assert type(ours) is float
        assert ours == pytest.approx(theirs, abs=1e-12)


def test_a_metric_of_ones_own_wins_over_a_name():
    assert fe.score(fe.Metric("roc_auc", lambda cm: cm.fn), [1, 1, 0], y_pred=[0, 0, 0]) == 2


@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [
        ([0, 1, 1], [0.1, np.nan, 0.3], "1 missing value"),
        ([0, 1, 1], [0.1, -np.inf, 0.3], "1 infinite value"),
        ([0, 1, np.nan], [0.1, 0.2, 0.3], "1 missing value"),
        ([0, 1, 0.5], [0.1, 0.2, 0.3], "fractional"),
        ([0, 1, 2], [0.1, 0.2, 0.3], "pos_label"),
        ([0, 1, 1], [0.1, 0.2], "differ in length"),
        ([0, 1], np.ma.array([0.1, 0.2], mask=[0, 1]), "1 missing value"),
        ([], [], "empty"),
    ],
)
def test_bad_columns(truth, scores, message):
    with pytest.raises(fe.InputError, match=message):
        fe.score("roc_auc", np.asanyarray(truth), y_score=np.asanyarray(scores))


@pytest.mark.parametrize("metric", [["roc_auc"], np.array([0, 1]), "roc_ac", "recall[*]"])
def test_it_takes_one_metric(metric):
    with pytest.raises(fe.InputError, match="metric"):
        fe.score(metric, [0, 1], y_pred=[0, 1])


def test_an_undefined_value_warns():
    with pytest.warns(fe.UndefinedMetricWarning, match="lacks positives or negatives"):
        assert math.isnan(fe.score("roc_auc", np.ones(3), y_score=np.arange(3.0)))


def test_results_and_falling_markers():
    assert fe.score("mean", y_score=[1, 0, 0.5], sample_weight=[2, 1, 1]) == 0.625
    assert fe.score("roc_auc", [0, 1, 1], y_score=[3.0, 2.0, 1.0], lower_is_positive=True) == 1
    with pytest.raises(fe.InputError, match="'group_auc' needs `groups`"):
        fe.score("group_auc", [0, 1], y_score=[0.1, 0.2])


def outcome(call):
    """The value or the refusal, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = call()
        except fe.InputError as error:
            found = str(error).replace("fasteval.evaluate and `nan", "`nan")
    return found, [(own.category, str(own.message)) for own in caught]


LABELS = [(0, 1)] * 4 + [(False, True), (0.0, 1.0), (-1, 1), (1, 2), (0, 1, 2), (0, 1, 2, 3, 4, 5)]
LABELS += [("b", "a"), ("a", "A"), ("a", "nan"), (0, 1, -100), (0, 1, 0.5), (0, 1, math.nan), (1,)]
FLAWS = [None] * 8 + [math.nan, math.inf, -1.0, 0.0, 2.0, 1e300]


@st.composite
def calls(draw, needs):
    """Columns that are mostly fit for the metric, and often just not."""
    rng, n = (
        np.random.default_rng(draw(st.integers(0, 999))),
        draw(st.sampled_from([1, 4, 40, 400])),
    )
    labels = draw(st.sampled_from(LABELS))

    def numbers():
        column = rng.integers(1, 20, n) / 20
        if (flaw := draw(st.sampled_from(FLAWS))) is not None:
            column[-1] = flaw
        return column

    given = {"y_true": rng.choice(labels, n)}
    if needs == "labels" and draw(st.booleans()):
        given["y_pred"] = rng.choice(draw(st.sampled_from([labels] * 30 + LABELS)), n)
    elif draw(st.integers(0, 5)) == 5:
        given["y_score"] = rng.dirichlet(np.ones(max(len(labels), 2)), n)
    else:
        with np.errstate(over="ignore"):
            given["y_score"] = numbers().astype(draw(st.sampled_from([float, np.float32, bool])))
    if draw(st.booleans()):
        given["sample_weight"] = numbers()
    if draw(st.booleans()):
        given = {name: own.tolist() for name, own in given.items()}
    if needs == "labels" and "y_score" in given:
        given["threshold"] = draw(st.sampled_from([0.5, 0.7, np.float64(0.7), 1, None, math.nan]))
    return given | {"pos_label": draw(st.sampled_from([None, labels[0], labels[-1], None, 7]))}


@pytest.mark.parametrize("key", [key for key in DEFINITIONS if key != "group_auc"])
@settings(max_examples=25)
@given(data=st.data())
def test_values_refusals_and_warnings_are_those_of_evaluate(key, data):
    definition = DEFINITIONS[key]
    suffixes = ["", "", "", "[1]", "[0]"] + ["_macro", "_weighted"] * definition.has_averages
    name, at, parameter = key.partition("@")
    name += data.draw(st.sampled_from(suffixes)) * definition.per_class
    name += f"@{parameter}={definition.parameter.example}" if at else ""
    columns = data.draw(calls(definition.needs))
    found, warned = outcome(lambda: fe.score(name, **columns))
    expected = outcome(
        lambda: next(iter(fe.evaluate(**columns, metrics=name, n_resamples=0))).value
    )
    assert warned == expected[1]
    assert found == pytest.approx(expected[0], abs=1e-12, nan_ok=True)


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 3)), max_size=30))
def test_a_matrix_of_arrays_is_that_of_lists(rows):
    def matrix(*columns):
        found = fe.confusion_matrix(*columns)
        return found.matrix.tolist(), list(found.labels), found.pos_label

    arrays = np.array(rows, int).reshape(-1, 2).T
    assert outcome(lambda: matrix(*arrays)) == outcome(lambda: matrix(*arrays.tolist()))
