import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fasteval as fe
from fasteval._significance import null as subset_sums
from tests.significance.oracles import close, mid_ranks, subset_counts


@given(st.lists(st.integers(1, 40), min_size=1, max_size=25), st.sampled_from([1, 2, 3]))
def test_any_ranks_match_integer_counts(halves, multiple):
    halves = [multiple * half for half in halves]
    counts, total = subset_counts(halves, sum(halves)), 2 ** len(halves)
    null = fe.wilcoxon_null([half / 2 for half in halves])
    assert null.support.tolist() == [s / 2 for s in sorted(counts)]
    assert null.pmf.tolist() == [counts[s] / total for s in sorted(counts)]
    points = np.arange(-1, sum(halves) + 2)
    below = np.cumsum([counts[s] for s in points.tolist()]) / total
    assert null.cdf(points / 2 + 0.1).tolist() == below.tolist()
    assert null.sf(points / 2).tolist() == (1 - below).tolist()
    for alpha in (0.01, 0.0625, 0.9):
        rejected = [s / 2 for s in counts if 2 * below[s + 1] <= alpha]
        assert null.critical_value(alpha) == max(rejected, default=None)


def test_both_tails_keep_their_digits():
    null, counts = fe.wilcoxon_null(1_050), subset_counts(range(1, 1_051), 400)
    for t in (150, 400):
        exact = Fraction(sum(ways for s, ways in counts.items() if s <= t), 2**1_050)
        assert null.cdf(t) == close(exact, 1e-13)
        assert null.sf(null.support[-1] - t - 1) == close(exact, 1e-13)
    assert null.cdf(0) == 2.0**-1_050
    assert null.pmf.sum() == close(1, 1e-13)


@pytest.mark.parametrize("share", [0.5, 0.46, 0.4, 0.3, 0.1])
@pytest.mark.parametrize("tie", [1, 3, 601])
def test_a_long_test_matches_the_whole_distribution(tie, share):
    sizes = np.arange(601) // tie + 1
    signs = np.where(np.random.default_rng(tie).random(601) < share, 1, -1)
    test = fe.wilcoxon(signs * sizes, alternative="less")
    null = fe.wilcoxon_null(stats.rankdata(sizes))
    assert test.pvalue == close(null.cdf(test.t_plus), 1e-13)


def test_a_tail_far_below_the_normal_one_keeps_its_digits():
    # The large weight must be left out, and then at most 100 of the 1,000 others may count.
    found = subset_sums.probability_at_most(np.array([1] * 1000 + [10_000]), 100)
    assert found == close(Fraction(sum(math.comb(1000, k) for k in range(101)), 2**1001), 1e-13)


def test_support_keeps_values_whose_probability_underflows():
    null = fe.wilcoxon_null(np.ones(5_000))
    assert null.support.tolist() == list(range(5_001))
    assert null.pmf[0] == 0
    assert null.cdf(2_499) == close((1 - null.pmf[2_500]) / 2, 1e-13)


def test_short_kernel_calls_give_the_same_table(monkeypatch):
    ranks = [float(rank) for rank in mid_ranks([1, 1, 2, 3, 3, 3, 4, 5, 5, 6, 7, 8])]
    whole = fe.wilcoxon_null(ranks).to_dicts()
    monkeypatch.setattr(subset_sums, "_MOST_ADDITIONS_A_CALL", 1)
    assert fe.wilcoxon_null(ranks).to_dicts() == whole


def test_is_a_result():
    null = pickle.loads(pickle.dumps(fe.wilcoxon_null(3)))
    assert null.to_dicts()[3] == {"t": 3, "pmf": 0.25, "cdf": 0.625, "sf": 0.375}
    assert (null.cdf(np.inf), null.sf(-np.inf)) == (1, 1)
    assert not null.pmf.flags.writeable
    assert "21 of 5,051 values" in repr(fe.wilcoxon_null(100))


@pytest.mark.parametrize(
    ("n", "message"),
    [
        (0, "from 1 to 5,000"),
        (10**12, "from 1 to 5,000"),
        (3.5, "whole number"),
        (True, "whole number"),
        ([], "empty"),
        ([1, 2.25], "2.25 at position 1"),
        ([1, -2], "not a rank"),
        ([1, 10**9], "too large"),
        (np.ones(5_001), "at most 5,000"),
    ],
)
def test_bad_ranks(n, message):
    with pytest.raises(fe.InputError, match=message):
        fe.wilcoxon_null(n)


def test_bad_arguments():
    with pytest.raises(fe.InputError, match="`t` must be a number"):
        fe.wilcoxon_null(5).cdf(np.nan)
    with pytest.raises(fe.InputError, match="`alpha`"):
        fe.wilcoxon_null(5).critical_value(5)
