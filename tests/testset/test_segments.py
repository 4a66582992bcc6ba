"""Segments are an axis of one computation, and each must equal a call on its own rows."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasteval as fe

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OF_SCORES = ["roc_auc", "average_precision", "ks", "roc_auc@max_fpr=0.3", "precision@share=0.3"]
OF_SCORES += ["recall@precision=0.6", "log_loss", "ece", "oe_ratio", "f1", "lr_positive"]
SIZE = fe.Metric("size", lambda cm: cm.matrix.shape[-1] + 0.0 * cm.matrix[..., 0, 0])
OF_LABELS = ["accuracy", "f1_macro", "specificity_micro", "balanced_accuracy", "mcc", SIZE]


def table(n, seed, n_segments=5):
    random = np.random.default_rng(seed)
    y = random.random(n) < 0.4
    scores = (1 / (1 + np.exp(-random.normal(size=(2, n)) - y))).round(2).clip(0.01, 0.99)
    design = {"sample_weight": random.integers(1, 5, n) / 2, "frequency": random.integers(1, 4, n)}
    design["groups"] = random.integers(0, n // 3 + 1, n)
    return y, scores, np.minimum(random.geometric(2 / n_segments, n), n_segments), design


def same(found, expected, tolerance=1e-11):
    return found == pytest.approx(expected, abs=tolerance, nan_ok=True)


@settings(max_examples=15)
@given(
    st.integers(0, 99),
    st.integers(8, 200),
    st.sampled_from([None, "sample_weight", "frequency", "groups"]),
)
def test_a_segment_has_the_values_of_a_call_on_its_rows(seed, n, name):
    y, (scores, _), by, design = table(n, seed)
    design, options = (
        {name: design[name]} if name else {},
        {"threshold": 0.6, "labels": [False, True]},
    )
    options["metrics"] = OF_SCORES + ["group_auc"] * (name == "groups")
    found = fe.evaluate(y, y_score=scores, by=by, n_resamples=64, rng=0, **design, **options)
    for segment in found.segments:
        own = {key: column[by == segment] for key, column in design.items()}
        for exact in fe.evaluate(
            y[by == segment], y_score=scores[by == segment], n_resamples=0, **own, **options
        ):
            estimate = found[exact.metric, segment]
            assert same(estimate.value, exact.value), exact.metric
            assert (estimate.n, estimate.n_positive) == (exact.n, exact.n_positive)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(12, 60), st.sampled_from([3, 7]))
def test_an_average_covers_the_classes_of_its_segment(seed, n, k):
    random = np.random.default_rng(seed)
    y, predicted, by = random.integers(0, k, n), random.integers(0, k, n), random.integers(0, 4, n)
    found = fe.evaluate(y, y_pred=predicted, by=by, metrics=OF_LABELS, n_resamples=64, rng=0)
    for segment in found.segments:
        rows = by == segment
        if len({*y[rows], *predicted[rows]}) > 2:
            for exact in fe.evaluate(
                y[rows], y_pred=predicted[rows], metrics=OF_LABELS, n_resamples=0
            ):
                assert same(found[exact.metric, segment].value, exact.value), exact.metric


def test_formulas_are_those_of_a_call_on_the_segment():
    y, (old, new), by, _ = table(600, 0)
    options = {"metrics": ["roc_auc", "accuracy"], "threshold": 0.6, "method": "analytic"}
    found = fe.compare(y, y_score={"old": old, "new": new}, by=by, **options)
    for segment in found.segments:
        rows = by == segment
        for exact in fe.compare(y[rows], y_score={"old": old[rows], "new": new[rows]}, **options):
            own = found["new", exact.metric, segment]
            assert same((own.low, own.high, own.pvalue), (exact.low, exact.high, exact.pvalue))
            assert same(own.model_estimate.low, exact.model_estimate.low)


@pytest.mark.parametrize("name", [None, "groups", "sample_weight"])
def test_short_segments_of_a_large_table_vary_as_on_their_own(name):
    y, (old, new), by, design = table(60_000, 1, n_segments=40)
    by, design = np.where(np.arange(len(y)) % 2, 0, by), {name: design[name]} if name else {}
    options = {"metrics": ["roc_auc", "brier"], "rng": 0, "n_resamples": 1000}
    found = fe.compare(y, y_score={"old": old, "new": new}, by=by, **design, **options)
    assert [found["new", "roc_auc", own].method for own in (0, 1)] == [
        "bootstrap score (bins, buckets)",
        "bootstrap score (buckets)",
    ]
    for segment in (1, 17, 39):
        rows = by == segment
        own = {key: column[rows] for key, column in design.items()}
        for exact in fe.compare(
            y[rows], y_score={"old": old[rows], "new": new[rows]}, **own, **options
        ):
            difference = found["new", exact.metric, segment]
            assert same(difference.value, exact.value)
            assert difference.standard_error == pytest.approx(exact.standard_error, rel=0.12)


def test_each_class_has_the_interval_that_it_has_when_asked_for_alone():
    random = np.random.default_rng(0)
    y, by = random.integers(0, 6, 500), random.integers(0, 3, 500)
    models = {name: np.where(random.random(500) < 0.7, y, (y + 1) % 6) for name in "ab"}
    names = ["recall[{}]", "f1[{}]", "lr_positive[{}]"]
    every, alone = (
        fe.compare(y, y_pred=models, by=by, metrics=[name.format(own) for name in names], rng=0)
        for own in ("*", 4)
    )
    for exact in alone:
        own = every["b", exact.metric, exact.segment]
        assert same((own.low, own.high, own.pvalue), (exact.low, exact.high, exact.pvalue))
        assert same(own.model_estimate.high, exact.model_estimate.high)


Y, (OLD, _), SIZES, _ = table(900, 2)
BY = {"size": SIZES, "country": np.array(["fr", "de", None], object)[np.arange(900) % 3]}
UNCROSSED = {"metrics": ["roc_auc", "accuracy"], "threshold": 0.6, "rng": 0, "crossed": False}


def assert_each_is_its_own_breakdown(found):
    expected = []
    for name, column in BY.items():
        alone = fe.evaluate(Y, y_score=OLD, by=column, **UNCROSSED | {"crossed": True})
        expected += [(name, segment) for segment in alone.segments]
        for exact in alone:
            own = found[exact.metric, exact.segment and (name, exact.segment)]
            assert same(own.value, exact.value, own.error_bound + 1e-11)
            assert own.standard_error == pytest.approx(exact.standard_error, rel=0.25)
    assert found.segments == expected
    assert found.options["crossed"] is False


def test_breakdowns_in_memory_and_stored():
    found = fe.evaluate(Y, y_score=OLD, by=BY, **UNCROSSED)
    assert_each_is_its_own_breakdown(pickle.loads(pickle.dumps(found)))
    assert found.contrast(("country", "de"))["roc_auc", ("country", "fr")].pvalue > 0


def test_breakdowns_of_a_stream(folded, hold_only):
    pa = pytest.importorskip("pyarrow")
    hold_only(1000)
    rows = pa.table({"y": Y, "old": OLD, **BY})
    stream = pa.RecordBatchReader.from_batches(rows.schema, rows.to_batches(200))
    found = fe.evaluate("y", y_score="old", by=list(BY), data=stream, **UNCROSSED)
    assert_each_is_its_own_breakdown(found)


@pytest.mark.parametrize("most_held", [100, 10_000])
def test_breakdowns_in_batches(most_held, monkeypatch):
    monkeypatch.setattr("fasteval._api.accumulator.MOST_HELD", most_held)
    total = fe.Accumulator(**UNCROSSED)
    for rows in np.split(np.arange(900), 3):
        by = {name: column[rows] for name, column in BY.items()}
        total.update(Y[rows], y_score=OLD[rows], by=by)
        total = pickle.loads(pickle.dumps(total))
    assert_each_is_its_own_breakdown(total.result())


def test_one_gate_covers_all_breakdowns():
    new = np.where(BY["country"] == "de", 1 - OLD, OLD)
    with warnings.catch_warnings(action="ignore"):
        found = fe.compare(Y, y_score={"old": OLD, "new": new}, by=BY, **UNCROSSED)
    checks = found.gate({"roc_auc": 0.2}, segment_margins={"roc_auc": 0.25}).checks
    assert len(checks) == 1 + 5 + 3
    assert [row["segment"] for row in checks if row["verdict"] == "fail"] == [("country", "de")]


def test_each_ordered_column_keeps_its_own_order():
    pd = pytest.importorskip("pandas")
    values = np.array(["low", "high"])[np.arange(900) % 2]
    orders = {"b": ["low", "high"], "a": ["high", "low"]}
    by = {name: pd.Categorical(values, order, ordered=True) for name, order in orders.items()}
    found = fe.evaluate(Y, y_score=OLD, by=by, **UNCROSSED)
    assert found.segments == [(name, value) for name in orders for value in orders[name]]


def test_a_breakdown_without_a_name_is_refused():
    with pytest.raises(fe.InputError, match="Give the columns by name"):
        fe.evaluate(Y, y_score=OLD, by=SIZES, **UNCROSSED)


def test_the_curve_of_long_segments_covers_all_rows_as_they_were():
    rng = np.random.default_rng(0)
    truth, by, weights = rng.random(50_000) < 0.3, np.arange(50_000) % 2, rng.uniform(1, 2, 50_000)
    scores = (rng.normal(size=50_000) + truth).round(2)
    ev = fe.evaluate(truth, y_score=scores, by=by, sample_weight=weights, n_resamples=200, rng=0)
    alone = fe.evaluate(truth, y_score=scores, sample_weight=weights, n_resamples=0)
    expected = alone.curve("precision_recall").value
    truth[:], scores[:], weights[:] = False, 0, 1
    assert ev.curve("precision_recall").value == pytest.approx(expected, abs=1e-12)
