"""Each warning, when it is due and not otherwise, and the classic mistakes."""

import warnings

import numpy as np
import pytest
from scipy import stats

import fasteval as fe
from tests.counts.common import close
from tests.testset.common import RARE, quiet, rival, scored

Y, SCORES = scored(400)
LARGE_CELLS = [54_000, 6000, 6000, 54_000]
METHODS = ["auto", "bca", "percentile", "analytic"]


def warned(call, *args, **options):
    """The result, once its `.warnings` are seen to be those issued, at the caller's line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*args, **options)
    assert result.warnings == tuple(str(warning.message) for warning in caught)
    assert all(issubclass(warning.category, fe.StatisticalWarning) for warning in caught)
    assert all(warning.filename == __file__ for warning in caught)
    return result


def says(result, text):
    return any(text in message for message in result.warnings)


@pytest.mark.parametrize("method", METHODS)
def test_ample_data_bring_no_warning(method):
    options = {"threshold": 0.5, "method": method}
    assert not fe.evaluate(Y, y_score=SCORES, **options).warnings
    assert not fe.compare(Y, y_score={"a": SCORES, "b": rival(SCORES)}, **options).warnings


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"groups": np.arange(400) % 7}, "only 7 groups"),
        ({"groups": np.arange(400) % 29, "method": "bca"}, "only 29 groups"),
        ({"groups": np.where(Y, np.arange(400) % 7, np.arange(400) % 90)}, "7 groups of one class"),
        ({"sample_weight": np.where(np.arange(400) < 3, 1e4, 1)}, "uneven"),
        ({"metrics": "sensitivity@fpr=0.04"}, "the 9 negative rows"),
        ({"metrics": "sensitivity@specificity=0.96"}, "the 9 negative rows"),
        ({"metrics": "specificity@sensitivity=0.95"}, "the 8 positive rows"),
        ({"metrics": "precision@recall=0.95"}, "the 8 positive rows"),
        ({"n_resamples": 20}, "`n_resamples`"),
    ],
)
def test_thin_evidence(options, text):
    assert says(warned(fe.evaluate, Y, y_score=SCORES, **options), text)
    assert says(warned(fe.compare, Y, y_score={"a": SCORES, "b": rival(SCORES)}, **options), text)


def test_just_enough_evidence():
    assert not says(warned(fe.evaluate, Y, y_score=SCORES, groups=np.arange(400) % 30), "groups")
    metric = "specificity@sensitivity=0.9375"
    assert not says(warned(fe.evaluate, Y, y_score=SCORES, metrics=metric), "beyond")


def test_probabilities_that_do_not_add_up():
    halves = np.stack([1 - SCORES, SCORES], axis=1) / 2
    with pytest.raises(fe.InputError, match="must add up to 1"):
        fe.evaluate(Y, y_score=halves, metrics="log_loss")


def test_many_segments_share_one_warning():
    ev = warned(fe.evaluate, Y, y_score=SCORES, by=np.arange(400) // 2, method="analytic")
    assert 0 < len(ev.warnings) < 6
    assert max(map(len, ev.warnings)) < 600


def test_resamples_that_lose_the_rare_class():
    y, scores = scored(1000, share=0.002)
    ev = warned(fe.evaluate, y, y_score=scores, metrics="roc_auc", n_resamples=5000, rng=0)
    (e,) = ev
    assert stats.binomtest(e.n_undefined, 5000, 0.1350645224466836).pvalue > RARE
    assert e.n_undefined == np.isnan(e.replicates).sum()
    assert says(ev, f"undefined in {e.n_undefined:,} of 5,000")
    assert e.low < e.high
    assert warned(fe.evaluate, y, y_score=scores, stratify=True)["roc_auc"].n_undefined == 0


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_perfect_ranking_has_no_interval(method):
    y = [0] * 3 + [1] * 7
    ev = warned(fe.evaluate, y, y_score=range(10), metrics="roc_auc", method=method)
    (e,) = ev
    assert (e.value, e.standard_error) == (1, 0)
    assert np.isnan([e.low, e.high]).all()
    assert says(ev, "no interval")


@pytest.mark.parametrize("method", METHODS[1:3])
@pytest.mark.parametrize("name", ["groups", "sample_weight"])
def test_all_correct_but_not_independent(method, name):
    column = np.arange(400) // 2 + 0.1
    ev = warned(fe.evaluate, Y, y_pred=Y, method=method, **{name: column})
    for e in ev:
        assert e.value == close(1)
        assert np.isnan([e.low, e.high]).all(), e
    assert says(ev, "no interval")


@pytest.mark.parametrize("method", METHODS)
def test_one_class(method):
    with pytest.warns(fe.UndefinedMetricWarning, match="roc_auc is NaN"):
        ev = fe.evaluate([0, 0, 0], y_score=[0.2, 0.5, 0.7], method=method)
    assert np.isnan([[e.value, e.low, e.high] for e in ev]).all()
    cmp = warned(fe.compare, [1], y_score={"a": [1], "b": [2]}, metrics="roc_auc", method=method)
    assert np.isnan([cmp["b", "roc_auc"].value, cmp["b", "roc_auc"].pvalue]).all()
    assert cmp.gate({"roc_auc": 0.005}).verdict == "inconclusive"


def test_delong_needs_two_of_each_class():
    ev = warned(fe.evaluate, [1, 0, 0, 0], y_score=[3, 1, 2, 4], method="analytic")
    (e,) = ev
    assert [e.value, e.standard_error, e.low] == close([2 / 3, np.nan, np.nan])
    assert says(ev, "two rows of each class")


@pytest.mark.parametrize("method", METHODS[1:])
def test_identical_models(method):
    y, scores = [1] * 4 + [0] * 4, np.array([5, 2, 7, 3, 4, 1, 6, 3])
    cmp = warned(fe.compare, y, y_score={"a": scores, "b": 2 * scores}, method=method)
    assert {(d.value, d.standard_error, d.pvalue, d.pvalue_adjusted) for d in cmp} == {(0, 0, 1, 1)}
    assert says(cmp, "no interval")


@quiet
def test_models_that_differ_only_within_runs_are_identical_despite_rounding():
    order = np.argsort(SCORES)
    runs = np.empty(400)
    runs[order] = np.cumsum(np.diff(Y[order], prepend=0) != 0)
    models = {"a": SCORES, "b": runs + np.random.default_rng(0).random(400) / 2}
    weights = np.random.default_rng(1).random(400)
    (d,) = fe.compare(Y, y_score=models, metrics="roc_auc", sample_weight=weights)
    assert (d.value, d.pvalue) == (0, 1)


@quiet
@pytest.mark.parametrize(
    ("y", "scores", "metric", "expected"),
    [
        ([1, 0, 0, 1, 0, 1], [2, 2, 1, 1, 2, 3], "roc_auc", 11 / 18),
        ([0, 1, 0, 0, 0, 0, 1, 0], [0.3] * 8, "average_precision", 1 / 4),
        ([0, 1, 0, 1], [40.0, 42.0, 41.0, 43.0], "roc_auc", 1),
        ([1, 1, 0, 0, 1], [1, 2, 3, 5, 4], "roc_auc", 1 / 6),
        ([1, 1, 0, 0], [0, 0, 0, 1], "f1", 0),
        (np.repeat([0, 0, 1, 1], LARGE_CELLS), np.repeat([0, 1, 0, 1], LARGE_CELLS), "mcc", 0.8),
    ],
)  # fmt: skip
def test_classic_mistakes(y, scores, metric, expected):
    ev = fe.evaluate(y, y_score=scores, threshold=1, metrics=metric)
    assert ev[metric].value == close(expected)


@quiet
def test_text_labels_need_a_positive_class():
    y, scores = ["fraud", "ok", "fraud", "ok", "ok"], [0.9, 0.2, 0.4, 0.6, 0.1]
    assert fe.evaluate(y, y_score=scores, pos_label="fraud")["roc_auc"].value == close(5 / 6)
    with pytest.raises(fe.InputError, match=r"'fraud', 'ok'.*`pos_label`"):
        fe.evaluate(y, y_score=scores)
    assert fe.evaluate(y, y_pred=y[::-1], metrics="accuracy")["accuracy"].value == 0.6
