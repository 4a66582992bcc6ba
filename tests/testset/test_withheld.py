"""An interval that the resamples cannot support is NaN, and a warning says why."""

import numpy as np
import pytest

import fasteval as fe
from tests.testset.common import quiet, rival, scored

pytestmark = quiet


def with_rare_classes(n_rare, n_common=10, size=40, seed=0):
    y = np.append(np.arange(n_common).repeat(size), n_common + np.arange(n_rare))
    is_right = np.random.default_rng(seed).random(len(y)) < 0.7
    return y, np.where(is_right, y, (y + 1) % (n_common + n_rare))


@pytest.mark.parametrize("method", ["auto", "bca", "percentile"])
def test_most_resamples_are_undefined(method):
    y, guess = with_rare_classes(4)
    ev = fe.evaluate(y, y_score=np.eye(14)[guess], metrics="roc_auc_macro", method=method, rng=0)
    (e,) = ev
    assert 100 < np.isfinite(e.replicates).sum() < 1000
    assert np.isnan([e.low, e.high]).all()
    assert f"no interval (NaN): it is undefined in {e.n_undefined:,} of" in " ".join(ev.warnings)


@pytest.mark.parametrize(
    ("method", "level", "least"), [("auto", 0.99, 40), ("bca", 0.95, 40), ("percentile", 0.99, 200)]
)
def test_too_few_resamples(method, level, least):
    y, p = scored(300)
    options = {"metrics": "roc_auc", "method": method, "confidence_level": level, "rng": 0}
    few, enough = (
        fe.compare(y, y_score={"old": rival(p), "new": p}, n_resamples=n, **options)
        for n in (least - 1, least)
    )
    assert np.isnan([few["new", "roc_auc"].low, few["new", "roc_auc"].pvalue]).all()
    assert any("raise `n_resamples`" in text for text in few.warnings)
    assert enough["new", "roc_auc"].low < enough["new", "roc_auc"].high


def test_a_segment_takes_three_groups():
    y, p = scored(1200)
    centre = np.arange(1200) % 12
    by = np.digitize(centre, [1, 3, 6])  # The segments hold 1, 2, 3 and 6 centres.
    metrics = ["roc_auc", "accuracy", "brier", "oe_ratio"]
    options = {"threshold": 0.5, "metrics": metrics, "n_resamples": 200, "rng": 0}
    for found in (
        fe.evaluate(y, y_score=p, groups=centre, by=by, **options),
        fe.compare(y, y_score={"a": p, "b": rival(p)}, groups=centre, by=by, **options),
    ):
        assert {e.segment for e in found if np.isnan(e.low)} == {0, 1}
        assert all(e.low < e.high for e in found if e.segment not in (0, 1))
        assert any("no interval (NaN): it rests on only 1 group" in w for w in found.warnings)


def test_positives_of_one_patient_give_no_interval_band_or_pair():
    y, p = scored(600, share=0.1)
    options = {"groups": np.where(y, -1, np.arange(600)), "stratify": True, "rng": 0}
    ev = fe.evaluate(y, y_score=p, threshold=0.5, metrics=["recall", "specificity"], **options)
    assert np.isnan(ev["recall"].low)
    assert ev["specificity"].low < ev["specificity"].high
    for found in (ev.roc_band(), ev.curve("precision_recall"), ev.best_threshold()):
        assert np.isnan([found.low, found.high]).all()
        assert any("NaN" in text for text in found.warnings)
    models = {"a": p, "b": rival(p, 1), "c": rival(p, 0.3)}
    board = fe.compare(y, y_score=models, metrics="roc_auc", **options).leaderboard()
    assert np.isnan([(pair.low, pair.pvalue) for pair in board.pairs()]).all()
    assert {(own.rank_low, own.rank_high) for own in board} == {(1, 3)}


@pytest.mark.parametrize(("n_common", "size", "has_interval"), [(10, 100, False), (300, 10, True)])
def test_a_class_of_one_row_matters_only_among_few_classes(n_common, size, has_interval):
    y, guess = with_rare_classes(1, n_common, size)
    (e,) = fe.evaluate(y, y_pred=guess, metrics="balanced_accuracy", n_resamples=200, rng=0)
    assert (e.low < e.high) == has_interval


@pytest.mark.parametrize(("metric", "if_half"), [("balanced_accuracy", 0.7), ("youden", 0.4)])
def test_three_positives_that_are_all_found_may_be_luck(metric, if_half):
    """A sensitivity of a half finds all three once in eight times. The specificity is 0.9."""
    counts = {"y_pred": [1, 1, 0], "frequency": [3, 100, 900]}
    assert fe.evaluate([1, 0, 0], metrics=metric, rng=0, **counts)[metric].low < if_half
