"""Scores computed in float32 keep its noise when widened or subtracted from 1."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe

routes = pytest.mark.parametrize(
    "route",
    [
        lambda hits: (np.float32(hits) / 1000).tolist(),
        lambda hits: (np.float32(hits) / 10).tolist(),
        lambda hits: 1 - np.float32(hits) / 1000,
        lambda hits: (1 - np.float32(hits) / 1000).tolist(),
    ],
    ids=["widened", "percent", "error", "widened error"],
)


@routes
def test_a_constant_difference_is_flagged(route):
    with pytest.warns(fe.UndefinedMetricWarning, match="constant"):
        t = fe.t_test(route([981, 971, 991, 961]), route([971, 961, 981, 951]), method="paired")
    assert math.isnan(t.statistic)


@routes
@given(st.lists(st.tuples(st.integers(976, 989), st.integers(976, 989)), min_size=1, max_size=12))
def test_ties_are_those_of_the_counts(route, pairs):
    x, y = np.array(pairs).T
    assert fe.wilcoxon(route(x), route(y)).pvalue == fe.wilcoxon(x, y).pvalue


@routes
def test_equal_means_over_splits_are_a_tie(route):
    frame = {"dataset": ["d"] * 2, "fold": [0, 1], "a": route([971, 973]), "b": route([972, 972])}
    assert fe.Scoreboard.from_frame(frame, split="fold").win_tie_loss()["a", "b"].ties == 1


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([0.5, 0.75], [0.5 + 1e-10, 0.75 + 1e-10]),
        ([1e6 + 0.25, 1e6 + 0.5], [1e6 + 0.125, 1e6 + 0.375]),
        ([3 / 2**24, 5 / 2**24], [2 / 2**24, 4 / 2**24]),
        ([1_000_001 / 2**20, 1_000_003 / 2**20], [1_000_000 / 2**20, 1_000_002 / 2**20]),
    ],
)
def test_doubles_that_merely_fit_float32_keep_small_differences(x, y):
    assert fe.wilcoxon(x, y).n == 2
