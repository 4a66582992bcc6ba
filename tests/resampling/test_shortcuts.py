"""Cells, runs and rows all give the distribution of plain row resampling."""

import numpy as np
import pytest
from scipy import spatial, stats

import fasteval as fe
from tests import oracles
from tests.counts.common import close
from tests.testset.common import (
    DESIGNS,
    assert_alike,
    assert_fits,
    design,
    every_resample,
    in_numpy,
    quiet,
    rival,
    row_resamples,
    scored,
)

pytestmark = quiet

B = 4000
FAMILIES = {
    "cells": ["sensitivity", "f1"],
    "runs": ["roc_auc", "ks", "sensitivity@fpr=0.25", "specificity@sensitivity=0.9"],
    "runs with a precision": ["roc_auc", "precision@recall=0.8"],
    "runs of negatives, cut": ["roc_auc", "average_precision", "sensitivity", "f1"],
    "rows": ["roc_auc", "average_precision", "f1", "brier"],
}


def test_the_numpy_metrics_equal_the_oracles():
    y, scores = scored(20, digits=1)
    weights = row_resamples(y, design("sample_weight", y), 3)
    for name, values in in_numpy(y, scores, weights).items():
        for value, own in zip(values, weights, strict=True):
            if name in oracles.SCORE_METRICS:
                assert value == close(oracles.score_value(name, y, scores, own))
            else:
                assert value == close(oracles.label_value(name, y, (scores >= 0.5) * 1, own))


@pytest.fixture(scope="module")
def ten_rows():
    """With a tie and a run, and every resample that there is."""
    y = np.array([1, 0, 1, 1, 0, 1, 0, 1, 0, 1])
    scores = np.array([9, 8, 7, 6, 5, 5, 4, 3, 2, 1]) / 10
    counts = every_resample(10)
    return y, scores, counts, in_numpy(y, scores, counts)


@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_replicates_are_exactly_those_of_some_resample(ten_rows, family, stratify):
    y, scores, counts, values = ten_rows
    metrics = FAMILIES[family]
    chances = stats.multinomial(10, [0.1] * 10).pmf(counts)
    kept = (counts @ y == y.sum()) | (not stratify)
    possible = np.nan_to_num([values[name][kept] for name in metrics], nan=-1).T
    _, first, outcome = np.unique(possible.round(10), True, True, axis=0)
    options = {"stratify": stratify, "n_resamples": 20_000, "method": "percentile", "rng": 0}
    ev = fe.evaluate(y, y_score=scores, threshold=0.5, metrics=metrics, **options)
    drawn = np.nan_to_num([e.replicates for e in ev], nan=-1).T
    tree = spatial.KDTree(possible[first])
    distances, nearest = tree.query(drawn)
    assert distances.max() < 1e-12
    expected = np.bincount(outcome.ravel(), chances[kept]) / chances[kept].sum()
    assert_fits(np.bincount(nearest, minlength=len(first)), expected)


SHAPES = {
    "distinct": (150, {}),
    "tied": (600, {"digits": 1}),
    "rare positives": (900, {"share": 0.02, "gap": 2.5, "digits": 2}),
}


@pytest.mark.parametrize(
    ("shape", "names"),
    [("distinct", names) for names in DESIGNS]
    + [(shape, names) for shape in list(SHAPES)[1:] for names in ("plain", "frequency stratify")],
)
def test_distribution_is_that_of_row_resampling(shape, names):
    n, kind = SHAPES[shape]
    y, scores = scored(n, **kind)
    options = design(names, y)
    expected = in_numpy(y, scores, row_resamples(y, options, B))
    options |= {"threshold": 0.5, "n_resamples": B, "method": "percentile", "rng": 0}
    for metrics in FAMILIES.values():
        for e in fe.evaluate(y, y_score=scores, metrics=metrics, **options):
            assert_alike(e.replicates, expected[e.metric])


@pytest.mark.parametrize("names", ["plain", "frequency stratify", "groups sample_weight frequency"])
def test_differences_are_paired(names):
    y, old = scored(150)
    models, options = {"old": old, "near": rival(old, 0.04), "far": rival(old)}, design(names, y)
    weights = row_resamples(y, options, B)
    values = {model: in_numpy(y, scores, weights) for model, scores in models.items()}
    options |= {"threshold": 0.5, "n_resamples": B, "method": "percentile", "rng": 0}
    for metrics in (FAMILIES["cells"], FAMILIES["runs"], FAMILIES["rows"]):
        for d in fe.compare(y, y_score=models, metrics=metrics, **options):
            assert_alike(d.replicates, values[d.model][d.metric] - values["old"][d.metric])


def test_strata_are_all_the_classes_when_one_is_set_against_the_rest():
    y, scores = np.arange(90) % 3, np.random.default_rng(0).random(90)
    scores += 2 * (y == 0) - 2 * (y == 2)  # so the AUC varies only with the mix of the rest
    options = {"y_score": scores, "pos_label": 1, "stratify": True, "n_resamples": 100}
    for metrics in (["roc_auc"], ["roc_auc", "specificity"], ["specificity"]):
        for e in fe.evaluate(y, threshold=0, metrics=metrics, **options):
            assert e.replicates == close(np.full(100, 0.5))
    assert (fe.bootstrap_confusion(y, thresholds=[0], **options).fp == 30).all()
