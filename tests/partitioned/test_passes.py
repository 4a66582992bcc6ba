"""Partitions are read twice for one model, and three times for anything."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

import fasteval as fe
from tests.partitioned.common import assert_agree

dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

N_ROWS, N_PARTITIONS = 240_000, 4
CLASSES = ["a", "b", "c"]


@cache
def table():
    random = np.random.default_rng(0)
    kind = random.choice(3, N_ROWS, p=[0.6, 0.3, 0.1])
    logits = random.normal(size=(N_ROWS, 3)) + 1.5 * np.eye(3)[kind]
    by_class = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    columns = {
        "y": (kind > 0).astype(int),
        "kind": kind,
        "old": 1 - by_class[:, 0],
        "new": 1 - by_class[:, 0] + 0.1 * random.normal(size=N_ROWS),
        "twin": 1 - by_class[:, 0] + 1e-4 * random.normal(size=N_ROWS),
        "user": random.integers(0, N_ROWS // 10, N_ROWS),
        "weight": random.exponential(size=N_ROWS),
        "site": random.choice(4, N_ROWS, p=[0.6, 0.35, 0.04, 0.01]),
        "shop": random.integers(0, 500, N_ROWS),
    }
    return pd.DataFrame(columns | dict(zip(CLASSES, by_class.T, strict=True)))


def counted(function, order, truth="y", **options):
    """The results from partitions and from memory, and the most reads of any partition."""
    frame, reads = table().sort_values(order) if order else table(), Counter()

    def read(index):
        reads[index] += 1
        return frame.iloc[index * N_ROWS // N_PARTITIONS : (index + 1) * N_ROWS // N_PARTITIONS]

    options = {"y_score": "old", "n_resamples": 512, "rng": 0} | options
    parts = [dask.delayed(read)(index) for index in range(N_PARTITIONS)]
    with dask.config.set(scheduler="synchronous"):
        found = function(truth, data=dd.from_delayed(parts, meta=frame[:0]), **options)
    return found, function(truth, data=frame, **options), max(reads.values())


@pytest.mark.parametrize(
    ("order", "options"),
    [
        (None, {}),
        ("old", {}),
        ("y", {"groups": "user"}),
        ("old", {"sample_weight": "weight", "metrics": ["roc_auc", "sensitivity@fpr=0.1"]}),
        ("site", {"by": "site", "threshold": 0.5}),
        ("kind", {"truth": "kind", "y_score": CLASSES, "labels": [0, 1, 2]}),
        ("old", {"metrics": ["roc_auc", "calibration_slope", "ici"]}),
        (None, {"method": "analytic"}),
    ],
    ids=["plain", "sorted", "late class", "point", "late site", "three", "fits", "analytic"],
)
def test_one_model_takes_two_reads(order, options):
    found, expected, n_reads = counted(fe.evaluate, order, **options)
    assert_agree(found, expected, 0.2, slack=1e-6)
    assert n_reads == 2
    assert not found.warnings


@pytest.mark.parametrize(
    ("order", "options", "most"),
    [
        ("y", {"groups": "user"}, 2),
        ("site", {"by": "site", "metrics": ["roc_auc", "ks"]}, 3),
        ("old", {"y_score": ["old", "twin"], "metrics": "roc_auc"}, 3),
        (None, {"method": "analytic"}, 3),
    ],
    ids=["late class", "late site", "twins", "analytic"],
)
def test_a_comparison_takes_three_reads_at_most(order, options, most):
    found, expected, n_reads = counted(fe.compare, order, **{"y_score": ["old", "new"]} | options)
    assert_agree(found, expected, 0.2)
    assert n_reads <= most
    assert not found.warnings


@pytest.mark.parametrize("by", [{"by": "shop"}, {"by": ["shop", "site"], "crossed": False}])
def test_short_segments_are_gathered_and_so_exact(by):
    found, expected, n_reads = counted(fe.evaluate, "site", groups="user", metrics="roc_auc", **by)
    assert_agree(found, expected, 0.3)
    assert sum(own.error_bound == 0 for own in found) >= 500
    assert n_reads == 2
