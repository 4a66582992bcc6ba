"""`mean` and `mean_loss`, of results that need no truth."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fasteval as fe
from tests.partitioned.common import as_arrays, as_batches, as_series
from tests.testset.common import (
    DESIGNS,
    design,
    observed_weights,
    quiet,
    row_resamples,
    scored,
)

Y, P = scored(600)


@given(
    st.lists(st.integers(-9, 9), min_size=1, max_size=20),
    st.sampled_from(DESIGNS),
    st.sampled_from([np.int8, np.float32, bool]),
)
@quiet
def test_the_value_is_the_weighted_mean(results, names, dtype):
    results = np.array(results).astype(dtype)
    options = design(names, 0 * results.astype(int))
    found = fe.evaluate(y_score=results, metrics=["mean", "mean_loss"], n_resamples=64, **options)
    expected = np.average(results.astype(float), weights=observed_weights(options, len(results)))
    assert list(map(float, found)) == pytest.approx([expected] * 2)


@pytest.mark.parametrize("names", ["plain", "groups sample_weight frequency"])
def test_the_spread_is_that_of_resampling_the_rows(names):
    options = design(names, Y)
    found = fe.evaluate(y_score=P, metrics="mean", rng=0, **options)["mean"]
    weights = row_resamples(Y, options, 2000)
    assert found.standard_error == pytest.approx((weights @ P / weights.sum(axis=1)).std(), rel=0.1)


@pytest.mark.parametrize("method", ["auto", "analytic"])
@pytest.mark.parametrize("truth", [None, np.where(Y, "x", "y")])
def test_zeros_and_ones_are_a_proportion(method, truth):
    old, new = P > 0.5, Y.astype(float)
    cmp = fe.compare(truth, y_score={"old": old, "new": new}, metrics="mean", method=method)
    found = cmp["new", "mean"]
    wilson = stats.binomtest(int(old.sum()), 600).proportion_ci(method="wilson")
    assert (found.baseline_estimate.low, found.baseline_estimate.high) == pytest.approx(wilson)
    assert (found.method, found.test) == ("tango", "mcnemar")
    gains, changes = int((new > old).sum()), int((new != old).sum())
    assert found.pvalue == pytest.approx(stats.binomtest(gains, changes).pvalue)


def test_beside_label_metrics_each_reads_its_own_column():
    called = (P > 0.7).astype(int)
    for more in ({"y_pred": called}, {"threshold": 0}, {"threshold": 1}):
        found = fe.evaluate(Y, y_score=P > 0.5, metrics=["mean", "accuracy"], **more)
        alone = fe.evaluate(Y, y_score=P > 0.5, metrics="accuracy", **more)["accuracy"]
        assert found["accuracy"].low == alone.low
        assert found["mean"].low == fe.evaluate(y_score=P > 0.5, metrics="mean")["mean"].low


def test_clustered_zeros_and_ones_stay_in_range_and_keep_an_interval_when_all_are_right():
    found = fe.evaluate(y_score=np.ones(200), groups=np.arange(200) // 4, metrics="mean")["mean"]
    assert 0.9 < found.low < found.high == 1


@pytest.mark.parametrize("cut", [as_batches, as_arrays, as_series])
@pytest.mark.parametrize("results", [Y, np.where(np.arange(600) == 599, 0.5, Y)])
def test_on_partitions(cut, results, folded):
    columns = {"y_true": Y, "y_score": results}
    found = fe.evaluate(y_score=cut(columns)["y_score"], metrics="mean", rng=0)["mean"]
    assert found.value == pytest.approx(results.mean())
    assert found.standard_error == pytest.approx(stats.sem(results), rel=0.1)
    assert (found.method == "wilson") == (results is Y)


def test_a_loss_is_better_low():
    cmp = fe.compare(y_score={"old": P, "new": P + 0.1 * Y}, metrics=["mean", "mean_loss"], rng=0)
    assert [cmp.gate({name: 0.01}).verdict for name in cmp.metrics] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": None}, "`y_true` is None"),
        ({"metrics": ["mean", "roc_auc"]}, "`y_true` is None"),
        ({"y_score": None, "y_pred": Y}, "`y_pred` has no meaning"),
        ({"y_score": None}, "each row's result"),
        ({"threshold": 0.5}, "`threshold` has no meaning"),
        ({"y_score": np.ones((600, 2))}, "one column"),
        ({"y_score": np.full((600, 2), 0.5), "y_true": Y}, "one number for each row"),
        ({"lower_is_positive": True}, "no meaning"),
        ({"method": "analytic"}, "no formula"),
        ({"y_score": [1, None]}, "missing"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate(**{"y_score": P, "metrics": "mean"} | options)
