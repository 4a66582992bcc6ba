"""Resamples of partitions vary as those in memory do, in few passes with small summaries."""

import pickle

import numpy as np
import pytest

import fasteval as fe
from fasteval._engine import source
from fasteval._inputs import partitioned
from fasteval._inputs.partitioned import Batches
from tests.partitioned.common import (
    AREAS,
    as_batches,
    assert_agree,
    assert_identical,
    call,
    pick,
    rows,
)

METRICS = [*AREAS, "ks", "sensitivity@fpr=0.1", "precision@recall=0.8", "accuracy", "f1"]
SPREAD = 0.12  # five times the noise in the ratio of two standard errors from 2,000 resamples
DESIGNS = [(), ("frequency",), ("sample_weight",), ("sample_weight", "frequency"), ("groups",)]


pytestmark = pytest.mark.usefixtures("folded")


def both(function, columns, **options):
    exact = call(function, columns, rng=0, approximate=False, **options)
    return call(function, as_batches(columns), rng=0, **options), exact


def paired(columns, noise):
    score = columns["y_score"]
    other = score + noise * np.random.default_rng(5).normal(size=len(score))
    return columns | {"y_score": {"old": score, "new": other}}


@pytest.mark.parametrize("design", DESIGNS)
def test_standard_errors(few_bins, design):
    found, expected = both(fe.evaluate, pick(rows(6000), *design), metrics=METRICS, threshold=0.5)
    assert_agree(found, expected, SPREAD)
    for estimate in found:
        is_resampled = estimate.method != "wilson"
        assert ("buckets" in estimate.method) == (is_resampled and "groups" not in design)
        assert ("bins" in estimate.method) == (estimate.metric not in ("accuracy", "f1"))


@pytest.mark.parametrize("design", [(), ("sample_weight", "frequency"), ("groups", "frequency")])
@pytest.mark.parametrize("noise", [1, 0.02])
def test_paired_standard_errors(few_bins, design, noise):
    columns = paired(pick(rows(6000), *design), noise)
    found, expected = both(fe.compare, columns, metrics=METRICS, threshold=0.5)
    assert_agree(found, expected, SPREAD)
    assert_agree(*([d.model_estimate for d in result] for result in (found, expected)), SPREAD)


@pytest.mark.parametrize("method", ["percentile", "analytic"])
@pytest.mark.parametrize("change", [np.copy, np.exp])
def test_models_that_rank_alike_do_not_differ(few_bins, method, change):
    columns = pick(rows(5000))
    columns["y_score"] = {"old": columns["y_score"], "new": change(columns["y_score"])}
    for difference in call(fe.compare, as_batches(columns), method=method, n_resamples=200, rng=0):
        assert abs(difference.value) <= difference.error_bound + 1e-15
        assert difference.pvalue >= (1 if change is np.copy else 0.5)


@pytest.mark.parametrize("design", [(), ("frequency", "by")])
@pytest.mark.parametrize("noise", [None, 1, 0.02])
def test_analytic_intervals(few_bins, design, noise):
    columns = pick(rows(6000), *design)
    function, columns = (fe.compare, paired(columns, noise)) if noise else (fe.evaluate, columns)
    found, expected = both(function, columns, method="analytic", threshold=0.5)
    assert_agree(found, expected, 0.005)
    assert [e.method for e in found] == [e.method for e in expected]


@pytest.mark.parametrize("stratify", [False, True])
def test_every_resample_has_n_rows(stratify):
    columns = pick(rows(6000), "frequency") | {"sample_weight": np.ones(6000)}
    metrics = [
        fe.Metric("n", lambda cm: cm.matrix.sum(axis=(-2, -1))),
        fe.Metric("positives", lambda cm: cm.tp + cm.fn),
    ]
    options = {"metrics": metrics, "threshold": 0, "stratify": stratify, "rng": 0}
    n, positives = call(fe.evaluate, as_batches(columns), **options)
    assert n.replicates == pytest.approx(columns["frequency"].sum(), rel=1e-12)
    binomial = np.sqrt(positives.value * (1 - positives.value / n.value))
    assert positives.standard_error == pytest.approx(0 if stratify else binomial, rel=0.1, abs=1e-8)


def test_stratified_comparisons(few_bins):
    columns = paired(pick(rows(6000), "sample_weight", "by"), 0.5)
    assert_agree(*both(fe.compare, columns, stratify=True), SPREAD)


@pytest.mark.parametrize("design", ["sample_weight", "groups"])
def test_the_jackknife_finds_the_skew(design):
    """One row in a hundred is wrong, so BCa moves the interval well away from the percentiles."""
    wrong = np.arange(600) % 100 == 0
    columns = {"y_true": np.arange(600) % 2, "y_pred": np.arange(600) % 2 ^ wrong}
    columns[design] = np.linspace(1, 2, 600) if design == "sample_weight" else np.arange(600) // 2
    (found,), (expected,) = both(
        fe.evaluate, columns, metrics="error", method="bca", n_resamples=20_000
    )
    assert found.high == pytest.approx(expected.high, abs=0.35 * expected.standard_error)


def test_a_group_draws_the_same_counts_however_it_is_cut_or_typed():
    columns = pick(rows(1000), "groups")
    names = columns["groups"].astype(np.uint64) * np.uint64(2**57)
    first, second = (
        call(fe.evaluate, as_batches(columns | {"groups": groups}, edges), n_resamples=64, rng=0)
        for groups, edges in ((names, None), (names.astype(object), [0, 1000]))
    )
    np.testing.assert_allclose(
        first["roc_auc"].replicates, second["roc_auc"].replicates, equal_nan=False
    )


def test_threads_do_not_change_the_result(few_bins):
    columns = as_batches(paired(pick(rows(3000), "sample_weight", "by"), 0.5))
    assert_identical(*(call(fe.compare, columns, n_resamples=64, rng=4, n_jobs=n) for n in (1, 3)))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("stratify", [False, True])
def test_bands_and_thresholds_for_every_design(design, stratify):
    columns = pick(rows(6000), *design)
    if stratify and "groups" in design:
        columns["groups"] = 2 * columns["groups"] + (columns["y_true"] == columns["y_true"][0])
    found, expected = both(fe.evaluate, columns, n_resamples=1000, stratify=stratify)
    ours, theirs = (ev.roc_band([0.05, 0.2, 0.5]) for ev in (found, expected))
    width = theirs.high - theirs.low
    assert (abs(ours.tpr - theirs.tpr) < 0.15 * width).all()
    assert ours.high - ours.low == pytest.approx(width, rel=0.2)
    ours, theirs = (ev.best_threshold("youden") for ev in (found, expected))
    assert theirs.low <= ours.threshold <= theirs.high


@pytest.mark.parametrize("n_groups", [50, 6000])
def test_groups_of_two_classes_cannot_be_stratified(n_groups):
    columns = pick(rows(12_000)) | {"groups": np.arange(12_000) % n_groups}
    for given in (columns, as_batches(columns)):
        with pytest.raises(fe.InputError, match="each group to hold one class"):
            call(fe.evaluate, given, stratify=True)


def test_the_curve_is_kept():
    columns = pick(rows(2000))
    found, expected = both(fe.evaluate, columns, n_resamples=200)
    assert found.best_threshold().threshold == expected.best_threshold().threshold
    np.testing.assert_allclose(found.roc_band().tpr, expected.roc_band().tpr, equal_nan=False)


@pytest.fixture
def traffic(monkeypatch):
    """The bytes of what each pass sends to the workers and brings back."""
    sizes, summarize = [], partitioned._BatchPartitions.summarize

    def measured(self, function, merge):
        summary = summarize(self, function, merge)
        sizes.append((len(pickle.dumps(function)), len(pickle.dumps(summary))))
        return summary

    monkeypatch.setattr(partitioned._BatchPartitions, "summarize", measured)
    return sizes


def test_many_segments_do_not_swell_a_summary(traffic):
    columns = pick(rows(3000), "sample_weight") | {"by": np.arange(3000) % 60}
    assert_agree(*both(fe.evaluate, columns, n_resamples=64, method="percentile"))
    assert max(back for _, back in traffic) < 1e6


@pytest.mark.large
def test_millions_of_rows_send_and_bring_back_little(traffic, monkeypatch):
    monkeypatch.setattr(source, "_CHUNK", 1 << 18)

    def read():
        for seed in range(8):
            random = np.random.default_rng(seed)
            y = random.random(250_000) < 0.3
            yield {"y": y, "score": y + random.normal(size=len(y)), "weight": random.random(len(y))}

    y, score, weight = map(Batches(read).column, ["y", "score", "weight"])
    (auc,) = fe.evaluate(
        y, y_score=score, sample_weight=weight, metrics="roc_auc", n_resamples=256, rng=0
    )
    assert 0 < auc.error_bound < 0.05 * auc.standard_error
    assert max(map(max, traffic)) < 2e7  # This does not grow with the rows, which take 34 MB.
    assert traffic[-1][0] < 1e6
