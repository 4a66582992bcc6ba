"""What an accumulator refuses, and that nothing else ever changes it."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import fasteval as fe
from fasteval._api import accumulator
from fasteval._engine import running
from tests.batches.common import fed, quietly, risks

Y, S = np.array([0, 1, 1]), np.array([0.2, 0.5, 0.9])


@pytest.mark.parametrize("n_before", [300, 1000])
@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"y_score": np.array([0.2, np.nan, 0.9])}, "1 missing value"),
        ({"y_score": np.array([0.2, np.inf, 0.9])}, "1 infinite value"),
        ({"y_score": np.array([0.2, 1.5, 0.9])}, "probabilities from 0 to 1"),
        ({"y_score": S[:2]}, "differ in length"),
        ({"y_score": np.eye(3)}, "width 1, and the new ones have 3"),
        ({"y_score": np.array([0, 1, 2**60])}, "may round"),
        ({"y_score": None, "y_pred": Y}, "the columns"),
        ({"groups": Y}, "the columns"),
        ({"y_true": np.array([0, 1, 2])}, "pos_label"),
        ({"y_true": np.array([0, 0.5, 1])}, "fractional"),
        ({"y_true": np.array([0, np.nan, 1])}, "missing"),
        ({"y_true": np.array(["a", "b", "a"])}, "mixes types"),
        ({"y_true": None}, "`y_true` is None"),
    ],
)
def test_a_bad_batch_changes_nothing(forgetful, n_before, batch, message):
    acc = fed(risks(n_before), metrics=["roc_auc", "brier"])
    before = pickle.dumps(acc)
    with pytest.raises(fe.InputError, match=message):
        acc.update(**{"y_true": Y, "y_score": S} | batch)
    assert pickle.dumps(acc) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["roc_auc", "ici"]}, "'ici' cannot be computed in one pass"),
        ({"approximate": False}, "`approximate=False` needs every row"),
        ({"metrics": "ks", "method": "analytic"}, "no formula for 'ks'"),
        ({"metrics": "brier", "lower_is_positive": True}, "no meaning"),
        ({"metrics": "roc_ac"}, "no metric"),
        ({"labels": [0, 1], "pos_label": 2}, "pos_label"),
        ({"threshold": "high"}, "threshold"),
        ({"nan_policy": "drop"}, "nan_policy"),
    ],
)
def test_options_are_refused_before_any_row(options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Accumulator(**options)


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({"metrics": "f1"}, {"y_true": Y, "y_score": S}, "needs predicted labels"),
        ({"labels": [0, 2]}, {"y_true": Y, "y_pred": Y}, "does not list"),
        ({}, {"y_true": ["a", "b", "b"], "y_score": S}, "pos_label"),
        ({}, {"y_true": [0, 1, 2], "y_score": np.eye(3, 2)}, "2 columns"),
        ({"method": "analytic"}, {"y_true": Y, "y_score": S, "groups": Y}, "groups"),
    ],
)
def test_columns_that_cannot_fit_are_refused_at_once(options, batch, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Accumulator(**options).update(**batch)


def test_the_columns_of_classes_are_never_guessed_wrong(forgetful):
    scores = np.full((600, 3), 1 / 3)
    acc = fe.Accumulator(metrics="log_loss")
    with pytest.raises(fe.InputError, match="classes must be known"):
        acc.update(["a", "b"] * 300, y_score=scores)
    acc.update([1, 2] * 300, y_score=scores)
    with pytest.raises(fe.InputError, match="3 columns, but the classes are 1, 2"):
        acc.result()
    with pytest.raises(fe.InputError, match="summed for the classes 0, 1, 2"):
        acc.update([3], y_score=scores[:1])


def test_scores_may_widen_only_where_that_changes_nothing(forgetful):
    narrow = risks(600) | {"y_score": np.full(600, 0.7, np.float32)}
    acc = fed(narrow, metrics="roc_auc", n_resamples=0)
    acc.update([1], y_score=[0.7])  # The double lies above the float32.
    assert acc.result()["roc_auc"].value > 0.5
    with pytest.raises(fe.InputError, match="summed as float32"):
        fed(narrow, threshold=0.7).update([1], y_score=[0.7])


def test_buffers_may_be_reused_and_batches_may_be_empty():
    acc = fe.Accumulator(metrics="accuracy", n_resamples=0)
    with pytest.raises(fe.InputError, match="no rows"):
        acc.result()
    truth, called = np.zeros(2, np.uint8), np.zeros(2, np.uint8)
    for values in ([0, 1], [1, 1], [0, 0]):
        acc.update([], y_pred=[])
        truth[:], called[:] = [0, 1], values
        acc.update(truth, y_pred=called)
    called[:] = 7
    assert acc.result()["accuracy"].value == 4 / 6
    assert repr(acc) == "<Accumulator of 6 rows>"


def test_results_merges_and_copies_leave_it_alone(forgetful):
    left, right = (fed(risks(800, seed), threshold=0.4, n_resamples=200) for seed in (0, 1))
    before = pickle.dumps((left, right))
    for other in (left + right, right + left, sum([left]), copy.copy(left), left + left):
        other.update(**risks(10))
        other.update(**risks(600))
    assert left.result().to_dicts() == left.result().to_dicts()
    assert pickle.dumps((left, right)) == before


def test_merging_takes_some_options_from_the_left_and_refuses_others():
    left = fed(risks(300), metrics="roc_auc", rng=5)
    assert (left + fed(risks(300), metrics="auroc", rng=6, n_jobs=2)).result().seed == 5
    assert (fe.Accumulator(metrics="roc_auc", rng=7) + left).result()["roc_auc"].n == 300
    with pytest.raises(fe.InputError, match="differ in `metrics`"):
        left + fe.Accumulator(metrics="ks")
    with pytest.raises(fe.InputError, match="differ in `confidence_level`"):
        left + fe.Accumulator(metrics="roc_auc", confidence_level=0.9)
    with pytest.raises(fe.InputError, match="the columns"):
        left + fed(risks(300) | {"by": np.zeros(300)}, metrics="roc_auc")
    misses, alarms = (fe.Metric("price", own) for own in (lambda cm: cm.fn, lambda cm: cm.fp))
    with pytest.raises(fe.InputError, match="differ in `metrics`"):
        fe.Accumulator(metrics=misses) + fe.Accumulator(metrics=alarms)


def test_it_pickles_as_plain_values_and_goes_on(forgetful):
    columns = risks(1400) | {"groups": np.arange(1400) % 90, "by": np.arange(1400) % 2}
    columns["y_score"] = np.column_stack([1 - columns["y_score"], columns["y_score"]])
    acc = fed(columns, metrics=["roc_auc", "log_loss", "f1"], threshold=0.4, n_resamples=200)
    stored = pickle.dumps(acc)
    assert b"fasteval._" not in stored
    opened = pickle.loads(stored)
    for own in (acc, opened):
        own.update(**columns)
    assert quietly(opened.result).to_json() == quietly(acc.result).to_json()
    state = acc.__getstate__()
    with pytest.raises(fe.InputError, match="newer version, and holds 'later'"):
        opened.__setstate__(state | {"options": state["options"] | {"later": True}})
    state["summary"]["segments"]["layout"] += 1
    with pytest.raises(fe.InputError, match="another release"):
        opened.__setstate__(state)


def test_its_size_levels_off(coarse, monkeypatch):
    monkeypatch.setattr(running, "_N_BUCKETS", 64)
    acc, sizes = fe.Accumulator(threshold=0.4, metrics=["roc_auc", "f1"]), []
    for seed in range(80):
        acc.update(**risks(600, seed), groups=np.arange(600) + 600 * seed)
        sizes.append(len(pickle.dumps(acc)))
    assert sizes[79] < 1.6 * sizes[9]


def test_sums_of_many_columns_need_no_million_rows(monkeypatch):
    monkeypatch.setattr(accumulator, "_MOST_SCORES_HELD", 50_000)
    scores = np.random.default_rng(0).dirichlet(np.ones(80), 4000)
    columns = {"y_true": np.arange(4000) % 80, "y_score": scores}
    acc = fed(columns, metrics="log_loss", n_resamples=0)
    assert len(pickle.dumps(acc)) < scores.nbytes / 4
    assert acc.result()["log_loss"].value == pytest.approx(fe.score("log_loss", **columns))


def test_it_takes_every_argument_of_evaluate():
    def defaults(function):
        parameters = inspect.signature(function).parameters
        return {name: own.default for name, own in parameters.items()}

    assert defaults(fe.Accumulator) | defaults(fe.Accumulator().update) == defaults(fe.evaluate)
