"""The standard errors of one pass, against resampling the rows themselves."""

import numpy as np
import pytest

import fasteval as fe
from tests.batches.common import fed, on_workers, quietly, risks, sorted_by

N = 8000
METRICS = ["roc_auc", "auprc", "sensitivity@fpr=0.2", "f1", "log_loss"]
OPTIONS = {"metrics": METRICS, "threshold": 0.4, "n_resamples": 1000}


def clustered(n_groups):
    groups = np.random.default_rng(1).integers(0, n_groups, N)
    columns, effects = risks(N), np.random.default_rng(2).uniform(0.3, 3, (n_groups, 2))
    columns["y_score"] **= effects[groups, columns["y_true"]]
    return columns | {"groups": groups}


@pytest.mark.parametrize(
    ("columns", "stratify"),
    [
        (risks(N), False),
        (risks(N), True),
        (risks(N) | {"sample_weight": np.random.default_rng(1).lognormal(size=N)}, False),
        (risks(N) | {"frequency": np.arange(N) % 30}, False),
        (clustered(25), False),
        (clustered(400), False),
    ],
)
def test_sorted_rows_on_several_workers(forgetful, columns, stratify):
    columns = sorted_by(columns, "y_score")
    found = quietly(on_workers(columns, stratify=stratify, **OPTIONS).result)
    exact = quietly(fe.evaluate, **columns, **OPTIONS, stratify=stratify, approximate=False, rng=0)
    for ours, theirs in zip(found, exact, strict=True):
        slack = 0.25 if "@" in ours.metric else 0.1  # The resamples of one point are rough.
        assert ours.standard_error == pytest.approx(theirs.standard_error, rel=slack), ours.metric
        assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=slack + 0.05)


def test_workers_whose_rows_are_sorted_alike(forgetful):
    shards = [sorted_by(risks(600, seed), "y_true", "y_score") for seed in range(8)]
    found = sum(fed(own, metrics="roc_auc") for own in shards).result()["roc_auc"]
    columns = {name: np.concatenate([own[name] for own in shards]) for name in shards[0]}
    delong = fe.evaluate(**columns, metrics="roc_auc", method="analytic")["roc_auc"]
    assert found.standard_error == pytest.approx(delong.standard_error, rel=0.1)


def test_a_group_keeps_its_bucket_under_any_seed(forgetful):
    columns = risks(600) | {"groups": np.arange(600)}
    first, again = (fed(columns, metrics="roc_auc", rng=seed) for seed in (1, 2))
    once, twice = first.result()["roc_auc"], (first + again).result()["roc_auc"]
    assert twice.n == 2 * once.n
    assert twice.standard_error == pytest.approx(once.standard_error, rel=0.02)


def test_formulas_are_those_of_evaluate(forgetful):
    columns, options = risks(N), {"threshold": 0.4, "method": "analytic"}
    pairs = zip(fed(columns, **options).result(), fe.evaluate(**columns, **options), strict=True)
    for ours, theirs in pairs:
        assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), rel=1e-9)


def test_contrasts_and_curves(forgetful):
    columns = risks(N) | {"by": np.arange(N) < 0.9 * N}
    options = {"metrics": "roc_auc", "n_resamples": 1000, "rng": 0}
    found, exact = fed(columns, **options).result(), fe.evaluate(**columns, **options)
    # Most of the rows less all of them varies little, but only if both share their resamples.
    ours, theirs = (own.contrast()["roc_auc", True] for own in (found, exact))
    assert ours.standard_error == pytest.approx(theirs.standard_error, rel=0.12)
    assert found.best_threshold().threshold == exact.best_threshold().threshold


def test_batches_of_one_class_do_not_widen_the_interval_of_a_loss(forgetful):
    columns = sorted_by(risks(N), "y_true", "y_score")
    columns["y_true"] = np.array(["ham", "spam"])[columns["y_true"]]
    options = {"metrics": ["scaled_brier", "oe_ratio"], "pos_label": "spam", "rng": 0}
    found = fed(columns, rows=np.arange(N)[::-1], **options).result()
    for ours, theirs in zip(found, fe.evaluate(**columns, **options), strict=True):
        assert ours.high - ours.low == pytest.approx(theirs.high - theirs.low, rel=0.1)
