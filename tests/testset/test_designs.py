"""Groups, weights, frequencies and segments, and the verdict of a comparison."""

import tracemalloc

import numpy as np
import pytest

import fasteval as fe
from tests.counts.common import close
from tests.testset.common import (
    DESIGNS,
    assert_same_spread,
    design,
    quiet,
    rival,
    scored,
)

pytestmark = quiet

B = 4000


def test_nine_copies():
    y, scores = scored(300)

    def errors(y, scores, **options):
        options |= {"metrics": ["roc_auc", "accuracy", "brier"], "method": "percentile"}
        ev = fe.evaluate(y, y_score=scores, threshold=0.5, n_resamples=B, rng=0, **options)
        return np.array([e.standard_error for e in ev])

    plain, nines, copies = errors(y, scores), np.full(300, 9), (y.repeat(9), scores.repeat(9))
    assert_same_spread(errors(*copies, groups=np.arange(300).repeat(9)), plain, B)
    assert_same_spread(errors(y, scores, sample_weight=nines), plain, B)
    assert_same_spread(errors(y, scores, frequency=nines, groups=np.arange(300)), plain, B)
    assert_same_spread(errors(y, scores, frequency=nines), plain / 3, B)
    assert_same_spread(errors(y, scores, frequency=nines, sample_weight=nines), plain / 3, B)
    assert_same_spread(errors(*copies), plain / 3, B)


@pytest.mark.parametrize("method", ["auto", "bca", "percentile"])
def test_ten_billion_observations(method):
    y, old = scored(1000)
    options = {"frequency": np.full(1000, 10**7), "threshold": 0.5, "rng": 0}
    options |= {"metrics": ["roc_auc", "accuracy"]}
    for call, scores in [(fe.evaluate, old), (fe.compare, {"old": old, "new": rival(old)})]:
        drawn, exact = (call(y, y_score=scores, method=m, **options) for m in (method, "analytic"))
        for e, formula in zip(drawn, exact, strict=True):
            assert (e.n, e.n_positive, e.value) == (10**10, 4 * 10**9, close(formula.value))
            assert_same_spread(e.standard_error, formula.standard_error, 2000)
            bounds = pytest.approx([formula.low, formula.high], abs=0.45 * e.standard_error)
            assert [e.low, e.high] == bounds


def rows_of(result, segment):
    """Intervals are left out, since a segment shares the resamples of all the rows."""
    rows = [row for row in result.to_dicts() if row["segment"] == segment]
    rows = [(row["metric"], round(row["value"], 12), row["n"]) for row in rows]
    return repr(rows)  # in which NaN equals NaN


def subset(options, rows):
    return {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in options.items()}


@pytest.mark.parametrize("names", DESIGNS)
@pytest.mark.parametrize("metrics", [None, "f1", ["roc_auc", "brier"]])
def test_a_segment_has_the_values_of_a_call_on_its_rows(names, metrics):
    y, old = scored(150, digits=2)
    new, by = rival(old), np.array(["north", "south", "east"], "U9")[np.arange(150) % 3]
    by[np.flatnonzero(y == 0)[:6]] = "one class"
    options = design(names, y) | {"threshold": 0.5, "metrics": metrics, "n_resamples": 99, "rng": 5}
    ev = fe.evaluate(y, y_score=old, by=by, **options)
    cmp = fe.compare(y, y_score={"old": old, "new": new}, by=by, **options)
    assert ev.segments == cmp.segments == ["east", "north", "one class", "south"]
    for segment in (None, "north", "one class"):
        rows = (by == segment) | (segment is None)
        own = subset(options, rows)
        alone = fe.evaluate(y[rows], y_score=old[rows], **own)
        assert rows_of(ev, segment) == rows_of(alone, None)
        paired = fe.compare(y[rows], y_score={"old": old[rows], "new": new[rows]}, **own)
        assert rows_of(cmp, segment) == rows_of(paired, None)


def test_a_segment_has_only_its_own_classes():
    rng = np.random.default_rng(0)
    by, names = np.arange(120) % 2, np.array(list("abcd"))
    y, predicted = (names[rng.integers(by, 4)] for _ in range(2))
    ev = fe.evaluate(y, y_pred=predicted, by=by, rng=0)
    alone = fe.evaluate(y[by == 1], y_pred=predicted[by == 1], rng=0)
    assert rows_of(ev, 1) == rows_of(alone, None)
    declared = fe.evaluate(y, y_pred=predicted, by=by, labels=names, rng=0)
    assert np.isnan(declared["f1_macro", 1].value)


def test_a_segment_of_one_class_keeps_its_counts():
    y, scores = scored(200)
    by = np.where((y == 0) & (np.arange(200) < 30), "clean", "mixed")
    with pytest.warns(fe.UndefinedMetricWarning, match="roc_auc in segment 'clean' is NaN"):
        ev = fe.evaluate(y, y_score=scores, by=by)
    e, other = ev["roc_auc", "clean"], ev["roc_auc", "mixed"]
    assert np.isnan([e.value, e.low, e.high, e.standard_error]).all()
    assert (e.n, e.n_positive) == ((by == "clean").sum(), 0)
    assert other.low < other.value < other.high


def test_rows_with_a_missing_value_or_no_weight_are_not_there():
    y, scores = scored(100)
    holed, weights, groups = scores.copy(), np.ones(100), np.arange(100.0) // 2
    holed[:3], groups[3], weights[4:8] = np.nan, np.nan, 0
    options = {"sample_weight": weights, "groups": groups, "rng": 0}
    ev = fe.evaluate(y, y_score=holed, nan_policy="omit", **options)
    kept = fe.evaluate(y[8:], y_score=scores[8:], **subset(options, slice(8, None)))
    assert (ev.to_json(), ev.n_omitted) == (kept.to_json(), 4)
    assert "4 rows with a missing value" in repr(ev)


@pytest.fixture(scope="module")
def models():
    y, old = scored(1500)
    return y, {"old": old, "same": rival(old, 0.01), "worse": rival(old, 0.3), "copy": old}


@pytest.mark.parametrize("metric", ["roc_auc", "brier"])
@pytest.mark.parametrize(
    ("names", "verdict"),
    [
        ("old same", "pass"),
        ("worse old", "pass"),
        ("old worse", "fail"),
        ("old same worse", "fail"),
        ("old copy", "inconclusive"),
    ],
)
def test_verdicts(models, metric, names, verdict):
    y, scores = models
    chosen = {name: scores[name] for name in names.split()}
    cmp = fe.compare(y, y_score=chosen, metrics=metric, method="percentile", n_resamples=400, rng=0)
    assert cmp.gate({metric: 0.005}).verdict == verdict


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_the_margin_meets_the_interval_and_a_fail_is_adjusted(models, higher_is_better):
    y, scores = models
    sign = 1 if higher_is_better else -1
    metric = fe.Metric("gain", lambda cm: sign * (cm.tp + cm.tn) / 1500, higher_is_better)
    chosen = {name: scores[name] for name in ("old", "same", "worse")}
    options = {"threshold": 0.5, "metrics": metric, "method": "percentile", "n_resamples": B}
    cmp = fe.compare(y, y_score=chosen, rng=0, **options)
    adjusted, least, most = np.quantile(
        -sign * cmp["worse", metric].replicates, [0.0125, 0.025, 0.975]
    )
    assert adjusted < least
    margins = (adjusted - 2 * (least - adjusted), adjusted + 1e-6, most - 1e-6, most + 1e-6)
    verdicts = [cmp.gate({metric: margin}).verdict for margin in margins]
    assert verdicts == ["fail", "inconclusive", "inconclusive", "pass"]


def test_a_threshold_for_each_model(models):
    y, scores = models
    given = {"a": scores["old"], "b": 10 * scores["same"]}
    called = {"a": given["a"] >= 0.4, "b": given["b"] >= 6}
    (expected,) = fe.compare(y, y_pred=called, metrics="f1", baseline="b", n_resamples=0)
    for threshold in ([0.4, 6], np.array([0.4, 6]), {"b": 6, "a": 0.4}):
        (d,) = fe.compare(y, y_score=given, threshold=threshold, metrics="f1", baseline="b")
        assert (d.model, d.baseline, d.value) == ("a", "b", close(expected.value))


def test_memory_does_not_grow_with_rows_times_resamples():
    y, scores = scored(50_000)

    def peak(n_resamples):
        tracemalloc.start()
        fe.evaluate(y, y_score=scores, n_resamples=n_resamples, method="bca", n_jobs=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)  # compiles
    assert peak(20_000) < peak(5000) + 2**20  # Fewer resamples do not fill a block.
