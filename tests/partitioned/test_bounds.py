"""The error bound of a ranking metric holds, and is small beside its standard error."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasteval as fe
from fasteval._engine import bounds, pilot, ranked
from fasteval._inputs import excerpt
from fasteval._rows import histogram
from tests.oracles import RANKING_METRICS, score_value
from tests.partitioned.common import as_batches, assert_agree, call, pick, rows

EXTREME = ["precision@recall=0.01", "precision@recall=1", "sensitivity@fpr=0"]
SCORES = st.one_of(st.integers(-9, 9).map(float), st.floats(-1e300, 1e300), st.floats(0.999, 1))
ROW = st.tuples(st.integers(0, 1), SCORES, st.sampled_from([1, 1, 2, 0.125, 64]))


@settings(max_examples=60)
@given(st.lists(ROW, min_size=5, max_size=30), st.integers(2, 9), st.integers(0, 60), st.booleans())
def test_the_bound_holds_however_coarse_the_bins(table, n_bins, most_bins, is_weighted):
    truth, scores, weights = map(np.array, zip(*table, (0, 0.5, 1), (1, 0.25, 1), strict=True))
    weights = weights if is_weighted else None
    columns = {"y_true": truth, "y_score": scores} | (
        {"sample_weight": weights} if is_weighted else {}
    )
    with (
        patch.object(pilot, "LEAST_BINS", n_bins),
        patch.object(bounds, "_MOST_BINS", most_bins),
        patch.object(ranked, "MOST_EXACT", 0),
    ):
        found = call(
            fe.evaluate,
            as_batches(columns),
            metrics=RANKING_METRICS + EXTREME,
            n_resamples=0,
            rng=0,
        )
    for estimate in found:
        exact = score_value(estimate.metric, truth, scores, weights)
        assert abs(estimate.value - exact) <= estimate.error_bound + 1e-12, estimate.metric


def hard_shape(name, n):
    random = np.random.default_rng(3)
    truth, noise = random.random(n) < (1e-4 if name == "rare" else 0.4), random.normal(size=n)
    score = noise + truth * (6.03 if name == "near perfect" else 1.5)
    if name == "ties":
        score = np.where(random.random(n) < 0.7, score.round(), score)
    elif name == "crowded":
        score = 1 - 1e-9 / (1 + np.exp(score))
    elif name == "hidden":  # the first bins tie all that matters, so their error is far too large
        outliers = ~truth & (random.random(n) < 0.5)
        score = np.where(
            outliers, np.exp(-600 * random.random(n)), 1 + 1e-9 * (noise + 4.5 * truth)
        )
    return {"y_true": truth, "y_score": score}


@pytest.mark.parametrize("shape", ["rare", "near perfect", "ties", "crowded", "hidden"])
def test_hard_shapes(monkeypatch, shape):
    monkeypatch.setattr(pilot, "LEAST_BINS", 256)
    monkeypatch.setattr(excerpt, "EXCERPT_ROWS", 8000)
    columns = hard_shape(shape, 300_000 if shape in ("rare", "near perfect") else 40_000)
    metrics = ["roc_auc", "average_precision", "ks"]
    found, expected = (
        call(fe.evaluate, c, metrics=metrics, n_resamples=1000, method="percentile", rng=0)
        for c in (as_batches(columns), columns)
    )
    assert_agree(found, expected, 0.25)


def test_a_bound_that_cannot_be_met_is_reported(few_bins, monkeypatch):
    monkeypatch.setattr(bounds, "_MOST_BINS", 0)
    columns = pick(rows(3000))
    found = call(fe.evaluate, as_batches(columns), rng=0)
    assert "could not be binned finely enough" in found.warnings[-1]
    assert_agree(found, call(fe.evaluate, columns, rng=0))


def test_models_share_bins_that_do_not_suffice(few_bins, monkeypatch):
    monkeypatch.setattr(bounds, "_MOST_BINS", 2000)
    random = np.random.default_rng(0)
    truth = random.random(30_000) < 0.4
    old = random.normal(size=30_000) + truth
    columns = {"y_true": truth, "old": old, "new": old + random.normal(0, 0.05, 30_000)}
    y_true, *scores = as_batches(columns).values()
    found = call(fe.compare, {"y_true": y_true, "y_score": dict(enumerate(scores))}, rng=0)
    assert "could not be binned finely enough" in found.warnings[-1]
    auc = found[1, "roc_auc"]
    for own, score in ((auc.baseline_estimate, old), (auc.model_estimate, columns["new"])):
        # A thousand well-placed bins bound the error at about 0.0004.
        assert abs(own.value - fe.score("roc_auc", truth, y_score=score)) <= own.error_bound < 0.001


@settings(max_examples=100)
@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=40), st.integers(2, 9))
def test_first_bins_are_the_finest_leading_bits_that_fit(keys, most):
    least = next(shift for shift in range(64) if len({key >> shift for key in keys}) <= most)
    assert histogram._least_shift(np.sort(np.array(keys, np.int64)), most) == least


def test_integers_of_any_span_are_split_until_they_are_exact(few_bins):
    random = np.random.default_rng(0)
    truth = random.random(3000) < 0.5
    score = (
        random.choice([-(2**63) + 50, 0, 2**63 - 99], 3000) + random.integers(0, 40, 3000) + truth
    )
    columns = {"y_true": truth, "y_score": score}
    assert_agree(*(call(fe.evaluate, c, rng=0) for c in (as_batches(columns), columns)), 0.15)


@pytest.mark.parametrize("method", ["auto", "analytic"])
@pytest.mark.parametrize("seed", range(3))
def test_the_bounds_of_two_models_add_up_to_under_a_twentieth(few_bins, method, seed):
    random = np.random.default_rng(seed)
    truth = random.random(60_000) < 0.5
    old = random.normal(size=len(truth)) + truth
    columns = {"y_true": truth, "old": old, "new": old + random.normal(0, 1, len(truth))}
    y_true, *scores = as_batches(columns).values()
    given = {"y_true": y_true, "y_score": dict(enumerate(scores))}
    auc = call(fe.compare, given, metrics="roc_auc", method=method, rng=seed)[1, "roc_auc"]
    assert 0 < auc.error_bound < 0.05 * auc.standard_error


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "uint64"])
@pytest.mark.parametrize("n_values", [3, 100])
def test_few_distinct_scores_are_counted_exactly(few_bins, dtype, n_values):
    random = np.random.default_rng(n_values)
    truth = random.random(30_000) < 0.4
    scores = ((random.integers(0, n_values, len(truth)) + truth) * 10**9).astype(dtype)
    (found,) = call(
        fe.evaluate, as_batches({"y_true": truth, "y_score": scores}), metrics="roc_auc"
    )
    assert found.error_bound == 0
    assert found.value == pytest.approx(fe.score("roc_auc", truth, y_score=scores), abs=1e-14)


def test_one_model_is_not_said_to_rank_like_another(few_bins, monkeypatch):
    monkeypatch.setattr(bounds, "_MOST_BINS", 0)
    monkeypatch.setattr(excerpt, "EXCERPT_ROWS", 0)
    found = call(fe.evaluate, as_batches(pick(rows(30_000), "groups")), rng=0)
    assert any("bins are too coarse" in warning for warning in found.warnings)
    assert not any("models" in warning for warning in found.warnings)
