"""Precision, recall and lift among the highest rows, and recall at a precision."""

import warnings
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval._engine import bounds, pilot, ranked
from tests import oracles
from tests.counts.common import close, quiet_curve, value_of
from tests.oracles import BUDGET_METRICS
from tests.partitioned.common import as_batches, assert_agree, call, pick, rows
from tests.testset.common import DESIGNS, design, observed_weights, quiet, scored
from tests.testset.test_values import FEW, drawn_weights, four_classes, probes

EDGES = ["precision@rows=0.5", "recall@rows=1000", "lift@share=1", "recall@precision=1"]
ALL = [*BUDGET_METRICS, *EDGES, "recall@precision=0", "recall@precision=0.75"]
ROW = st.tuples(st.integers(0, 1), st.integers(-4, 4), st.sampled_from([1, 1, 2, 0.125, 0.7]))
TABLE = st.lists(ROW, min_size=1, max_size=20).map(
    lambda own: list(map(np.array, zip(*own, strict=True)))
)


def test_a_tie_at_the_edge_is_shared():
    curve = fe.roc_curve([1, 1, 0, 0, 0, 1, 0, 0], [9, 5, 5, 5, 5, 2, 1, 1])
    assert curve.metric("precision@rows=3") == close(1.5 / 3)
    assert curve.metric("tpr@share=0.375") == close(1.5 / 3)
    assert curve.metric("lift@rows=3") == close(0.5 / 0.375)
    assert [curve.metric(f"recall@ppv={p}") for p in (0.5, 0.51)] == close([1, 1 / 3])


@quiet
@given(TABLE, st.sampled_from(DESIGNS), st.sampled_from([0, 2]))
def test_values_equal_the_oracles(columns, names, n_resamples):
    y, scores, weights = columns
    curve, options = quiet_curve(y, scores, sample_weight=weights), design(names, y)
    ev = fe.evaluate(y, y_score=scores, metrics=ALL, n_resamples=n_resamples, **options)
    for name in ALL:
        assert value_of(curve, name) == close(oracles.score_value(name, y, scores, weights)), name
        expected = oracles.score_value(name, y, scores, observed_weights(options, len(y)))
        assert ev[name].value == close(expected), name


@quiet
@pytest.mark.parametrize("names", ["plain", "frequency stratify", "groups sample_weight"])
def test_the_cut_moves_in_each_resample(names):
    y, predicted, scores = four_classes()
    averaged = [oracles.with_average("lift@rows=5", average) for average in oracles.AVERAGES]
    shown, options = probes(y, predicted), design(names, y) | FEW | {"pos_label": 2}
    ev = fe.evaluate(y, y_pred=predicted, y_score=scores, metrics=ALL + averaged + shown, **options)
    weights = drawn_weights(ev[probe] for probe in shown)
    for name in ALL + averaged:
        expected = [oracles.class_scores_value(name, y, scores, own, 2) for own in weights[::23]]
        assert ev[name].replicates[::23] == close(expected), name


@quiet
def test_each_segment_has_its_own_budget():
    y, scores = scored(60, digits=1)
    by = np.repeat(["large", "small", "well"], [50, 4, 6])
    y[by == "well"] = 0
    ev = fe.evaluate(y, y_score=scores, by=by, metrics=BUDGET_METRICS, **FEW)
    for e in (e for e in ev if e.segment):
        own = by == e.segment
        assert e.value == close(oracles.score_value(e.metric, y[own], scores[own]))
    assert ev["precision@rows=5", "small"].value == y[by == "small"].mean()
    assert ev["precision@rows=5", "well"].value == 0


@given(TABLE, st.integers(2, 9))
def test_the_bound_holds_however_coarse_the_bins(columns, n_bins):
    y, scores, weights = columns
    with (
        patch.object(pilot, "LEAST_BINS", n_bins),
        patch.object(bounds, "_MOST_BINS", 0),
        patch.object(ranked, "MOST_EXACT", 0),
    ):
        batches = as_batches({"y_true": y, "y_score": scores, "sample_weight": weights})
        found = call(fe.evaluate, batches, metrics=ALL, n_resamples=0)
    for e in found:
        exact = oracles.score_value(e.metric, y, scores, weights)
        assert e.value == pytest.approx(exact, abs=e.error_bound + 1e-12, nan_ok=True), e.metric


@pytest.mark.parametrize("names", ["", "by", "sample_weight", "groups"])
def test_approximate_resamples_spread_as_exact_ones_do(folded, names):
    columns = pick(rows(6000), *names.split())
    metrics = ["precision@rows=200", "recall@rows=2500", "lift@share=0.1", "recall@precision=0.5"]
    options = {"metrics": metrics, "n_resamples": 1500, "rng": 0}
    exact = call(fe.evaluate, columns, approximate=False, **options)
    assert_agree(call(fe.evaluate, as_batches(columns), **options), exact, 0.13)


def test_a_few_perfect_alerts_leave_room_for_doubt():
    scores = np.arange(4000)
    y = (scores % 4 == 0) | (scores >= 3900)
    metrics = ["precision@rows=20", "recall@rows=20", "lift@rows=20"]
    for e in fe.evaluate(y, y_score=scores, metrics=metrics, rng=0):
        assert 0.8 < e.low / e.value < 0.9, e.metric  # Wilson's bound for 20 of 20 is 0.84.
    with pytest.warns(fe.StatisticalWarning, match="only 3 rows at the top"):
        fe.evaluate(y, y_score=scores, metrics="precision@rows=3", rng=0)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("precision@rows=0", "rows must be a finite number above 0"),
        ("lift@share=10", "share must be a number above 0 and at most 1"),
        ("lift", "'lift@rows=100', 'lift@share=0.1'"),
        ("recall@k=3", "'recall@rows=100'"),
    ],
)
def test_bad_budgets(metric, message):
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate([0, 1], y_score=[1, 2], metrics=metric)


def test_classifiers_that_are_not_nested_have_no_highest_rows():
    family = fe.Confusion.from_counts(tp=[8, 5], fn=[2, 5], fp=[1, 4], tn=[9, 6])
    with pytest.raises(fe.InputError, match="lift@rows=3 needs a recall that never falls"):
        fe.Curve(family).metric("lift@rows=3")


def test_a_metric_without_a_bound_is_compared_beside_others_in_silence():
    rng = np.random.default_rng(0)
    truth = rng.random(300) < 0.4
    scores = rng.normal(size=300) + truth
    models = {"old": scores, "new": scores + rng.normal(0, 0.05, 300)}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = fe.compare(truth, y_score=models, metrics=["roc_auc", "lift@share=0.2"], rng=0)
    assert all(own.low < own.value < own.high for own in found)
