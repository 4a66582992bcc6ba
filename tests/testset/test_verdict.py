"""A pass must mean what it seems to. Any warning that is not expected fails a test."""

import numpy as np
import pytest

import fasteval as fe
from tests.partitioned.common import as_batches, call
from tests.testset.common import rival, scored


def doubts(text):
    return pytest.warns(fe.StatisticalWarning, match=text)


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("coarse", [np.float32, np.float16])
@pytest.mark.parametrize("baseline", ["fine", "coarse"])
def test_log_loss_clips_every_model_alike(coarse, baseline, partitioned):
    y, p = scored(2000)
    votes = np.round(2 * p) / 2
    columns = {"y_true": y, "y_score": {"fine": votes, "coarse": votes.astype(coarse)}}
    columns["by"] = np.arange(2000) % 2
    columns = as_batches(columns) if partitioned else columns
    found = call(fe.compare, columns, metrics="log_loss", baseline=baseline, n_resamples=64, rng=0)
    assert [difference.value for difference in found] == [0, 0, 0]
    epsilon = float(np.finfo(coarse).eps)
    expected = -np.log(np.where(y, votes, 1 - votes).clip(epsilon, 1 - epsilon)).mean()
    assert next(iter(found)).baseline_estimate.value == pytest.approx(expected)


def test_formulas_do_not_choose_the_metric():
    y, p = scored(2000)
    options = {"y_pred": {"old": rival(p, 0.4) > 0.5, "new": p > 0.5}, "method": "analytic"}
    found = fe.compare(y, **options)
    with pytest.raises(fe.InputError, match="Name the `metric`"):
        found.verdict()
    assert found.verdict("accuracy") == "pass"
    assert fe.compare(y, metrics="accuracy", **options).verdict() == "pass"


@pytest.mark.parametrize("metric", ["log_loss", "brier"])
def test_the_default_margin_beside_a_small_loss(metric):
    y = np.arange(40_000) % 1000 == 0
    p = np.where(y, 0.02, 0.001)
    found = fe.compare(y, y_score={"old": p, "new": 4 * p}, metrics=metric, n_resamples=200, rng=0)
    with doubts(f"default margin of 0.005 is large beside the baseline's {metric}"):
        assert found.verdict() == "pass"
    assert found.verdict(margin=0.005) == "pass"


@pytest.mark.parametrize("metric", ["accuracy", "error"])
def test_the_default_margin_hides_four_times_the_errors(metric):
    row = np.arange(40_000)
    y = row % 2 == 0
    models = {"old": y ^ (row < 40), "new": y ^ (row < 160)}
    with doubts("default margin"):
        assert fe.compare(y, y_pred=models, metrics=metric, rng=0).verdict() == "pass"


@pytest.mark.parametrize("gap", [0, 1.2, 3])
def test_the_default_margin_is_quiet_on_ordinary_models(gap):
    y, p = scored(3000, gap=gap)
    names = ["roc_auc", "average_precision", "accuracy", "error", "mcc", "brier", "log_loss"]
    options = {"threshold": 0.5, "metrics": names, "by": np.arange(3000) % 3, "rng": 0}
    found = fe.compare(y, y_score={"old": rival(p), "new": p}, n_resamples=400, **options)
    assert {found.verdict(name) for name in names} <= {"pass", "inconclusive"}


@pytest.mark.parametrize(("metric", "span"), [("roc_auc", 1), ("brier", 1), ("mcc", 2)])
def test_a_margin_as_wide_as_the_range(metric, span):
    y, p = scored(500)
    models = {"old": p, "new": rival(p)}
    found = fe.compare(y, y_score=models, threshold=0.5, metrics=metric, rng=0)
    with doubts("spans the whole range"):
        assert found.verdict(margin=span) == "pass"
    assert found.verdict(margin=0.4 * span) == "pass"


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss", "accuracy"])
def test_a_pass_over_a_ruined_segment(metric):
    y, good = scored(4000, gap=2.5)
    old, site = rival(good, 0.3), np.arange(4000) % 20
    models = {"old": old, "new": np.where(site == 7, 0.5 + (old[::-1] - 0.5), good)}
    found = fe.compare(y, y_score=models, threshold=0.5, metrics=metric, by=site, rng=0)
    with doubts(r"pass overall, but in segment 7, 'new' loses .* 0\.005\. Look"):
        assert found.verdict() == "pass"


@pytest.mark.parametrize("seed", range(3))
def test_equal_models_in_many_segments_pass_quietly(seed):
    y, p = scored(20_000, seed=seed)
    models = {"old": rival(p, seed=10), "new": rival(p, seed=11)}
    options = {"by": np.arange(20_000) % 80, "metrics": "roc_auc", "method": "analytic"}
    assert fe.compare(y, y_score=models, **options).verdict(margin=0.015) == "pass"


def test_a_pvalue_at_its_floor_prints_as_a_bound():
    y, p = scored(1000)
    models = {"old": rival(p, 1), "new": p, "like": rival(rival(p, 1), 0.01, seed=5)}
    found = fe.compare(y, y_score=models, metrics="roc_auc", rng=0)
    assert found["new", "roc_auc"].pvalue == 2 / 2001
    assert {"<0.001", "<0.002"} <= set(repr(found["new", "roc_auc"]).split())
    assert "<" not in repr(found["like", "roc_auc"])
    assert "<" not in repr(fe.compare(y, y_score=models, method="analytic"))
