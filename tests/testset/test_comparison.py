"""Comparisons treat every model alike. Any warning that is not expected fails a test."""

import numpy as np
import pytest

import fasteval as fe
from tests.partitioned.common import as_batches, call
from tests.testset.common import rival, scored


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


@pytest.mark.parametrize("seed", range(3))
def test_equal_models_in_many_segments_pass_quietly(seed):
    y, p = scored(20_000, seed=seed)
    models = {"old": rival(p, seed=10), "new": rival(p, seed=11)}
    options = {"by": np.arange(20_000) % 80, "metrics": "roc_auc", "method": "analytic"}
    assert fe.compare(y, y_score=models, **options).gate({"roc_auc": 0.015}).verdict == "pass"


def test_a_pvalue_at_its_floor_prints_as_a_bound():
    y, p = scored(1000)
    models = {"old": rival(p, 1), "new": p, "like": rival(rival(p, 1), 0.01, seed=5)}
    found = fe.compare(y, y_score=models, metrics="roc_auc", rng=0)
    assert found["new", "roc_auc"].pvalue == 2 / 2001
    assert {"<0.001", "<0.002"} <= set(repr(found["new", "roc_auc"]).split())
    assert "<" not in repr(found["like", "roc_auc"])
    assert "<" not in repr(fe.compare(y, y_score=models, method="analytic"))
