import math
import pickle

import numpy as np
import pytest
from scipy import stats

import fasteval as fe
from tests.significance.oracles import ALTERNATIVES, close

METHODS = ("pooled", "paired", "welch")
X, Y = np.array([5, 9, 4, 12, 8, 7]), np.array([3, 10, 1, 6, 8, 2])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_matches_scipy(method, alternative):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=9), rng.normal(1, 3, 9 if method == "paired" else 14)
    if method == "paired":
        theirs = stats.ttest_rel(x, y, alternative=alternative)
    else:
        theirs = stats.ttest_ind(x, y, equal_var=method == "pooled", alternative=alternative)
    ours = fe.t_test(x, y, method=method, alternative=alternative)
    assert (ours.statistic, ours.df) == (close(theirs.statistic), close(theirs.df))
    assert ours.pvalue == close(theirs.pvalue)
    interval = ours.confidence_interval(0.9)
    assert [interval.low, interval.high] == list(map(close, theirs.confidence_interval(0.9)))


def test_overlapping_folds_are_corrected():
    d, zeros = [0.02, 0.01, 0.03, 0.01, 0.03], [0] * 5
    corrected = fe.t_test(d, zeros, method="corrected", test_train_ratio=0.25)
    assert (corrected.statistic**2, corrected.df) == (close(80 / 9), 4)
    assert corrected.pvalue == close(0.04068152582748663)
    assert corrected.confidence_interval(1 - corrected.pvalue).low == pytest.approx(0, abs=1e-10)
    assert fe.t_test(d, zeros, method="paired").pvalue == close(0.011056493393450051)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("x", "y", "method", "difference"),
    [
        ([0.8, 0.7, 0.9, 0.6], [0.7, 0.6, 0.8, 0.5], "paired", 0.1),
        ([0.3, 0.7], [0.1 + 0.2, 0.7], "paired", 0),
        ([0.3, 0.1 + 0.2, 0.3], [0.1, 0.1, 0.1], "pooled", 0.2),
        ([0.3, 0.1 + 0.2, 0.3], [0.3, 0.3], "welch", 0),
    ],
)
def test_constant_data_are_flagged(x, y, method, difference, dtype):
    with pytest.warns(fe.UndefinedMetricWarning, match="constant"):
        result = fe.t_test(np.array(x, dtype), np.array(y, dtype), method=method)
    interval = result.confidence_interval()
    assert all(map(math.isnan, (result.statistic, result.pvalue, interval.low, interval.high)))
    assert (result.mean_difference, result.standard_error) == (close(difference, 1e-6), 0)
    assert pickle.loads(pickle.dumps(result)).warnings[0] in repr(result)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "change",
    [
        lambda v: v * 1e-250,
        lambda v: v * 1e250,
        lambda v: v + 2**62,
        lambda v: v + 1e15,
        lambda v: v.astype(np.uint64) + np.uint64(2**64 - 20),
        lambda v: (v * 20 - 128).astype(np.int8),
        lambda v: v.astype(np.uint8),
    ],
)
def test_shift_scale_and_type_do_not_matter(method, change):
    expected = fe.t_test(X / 1, Y / 1, method=method)
    found = fe.t_test(change(X), change(Y), method=method)
    assert (found.statistic, found.df) == (close(expected.statistic), close(expected.df))


def test_one_constant_sample_is_enough_variance():
    result = fe.t_test([1, 1, 1], [0.7, 0.8, 0.9], method="welch")
    assert (result.statistic, result.df) == (close(2 * math.sqrt(3)), close(2))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y, {"method": "corrected"}, "needs `test_train_ratio`"),
        (Y, {"method": "corrected", "test_train_ratio": 0}, "above 0"),
        (Y, {"method": "paired", "test_train_ratio": 0.1}, "no effect"),
        (Y, {"method": "student"}, "`method`"),
        (Y[:3], {"method": "paired"}, "differ in length"),
        ([1], {"method": "welch"}, "at least 2"),
        ([1, None], {"method": "welch"}, "missing"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.t_test(X, y, **options)
