import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fasteval as fe
from fasteval._significance import scores as noise
from tests.significance.oracles import (
    ALTERNATIVES,
    ZERO_METHODS,
    by_enumeration,
    close,
    subset_counts,
)

PAIRS = st.lists(st.tuples(st.integers(90, 99), st.integers(90, 99)), min_size=1, max_size=9)


def assert_enumerated(differences, x, y=None, *, zero_method="wilcox", **options):
    plus, minus, pvalues = by_enumeration(differences, zero_method)
    for side in ALTERNATIVES:
        result = fe.wilcoxon(x, y, alternative=side, zero_method=zero_method, **options)
        assert (result.t_plus, result.t_minus, result.pvalue) == (plus, minus, pvalues[side])
        assert result.statistic == (min(plus, minus) if side == "two-sided" else plus)
        assert (result.n, result.method) == (sum(map(bool, differences)), "exact")


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=11), st.sampled_from(ZERO_METHODS))
def test_matches_every_sign_pattern(differences, zero_method):
    assert_enumerated(differences, differences, zero_method=zero_method)


@given(PAIRS, st.sampled_from([np.float64, np.float32, np.float16]))
def test_decimals_tie_as_their_exact_values_do(pairs, dtype):
    exact = [a - b for a, b in pairs]
    x, y = (np.array(pairs).T / 100).astype(dtype)
    assert_enumerated(exact, x, y)
    if dtype is np.float64:
        assert_enumerated(exact, x - y)
        assert_enumerated(exact, 1 - y, 1 - x)


@given(PAIRS, st.sampled_from([1e-200, 1e-12, 1e9, 1e200]))
def test_the_unit_does_not_matter(pairs, unit):
    x, y = np.array(pairs).T / 7 * unit
    assert_enumerated([a - b for a, b in pairs], x, y)


def test_ties_are_not_read_from_the_untied_table():
    d = [1, 1, 1, 1, 2, 2, 2, 3, 3, 3, -1, -1, -2, 4]
    found = [fe.wilcoxon(d, alternative=side).pvalue for side in ALTERNATIVES]
    assert found == [167 / 8192, 167 / 16384, 16295 / 16384]
    assert fe.wilcoxon(d).t_plus == 89.5


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_subtraction_does_not_split_equal_differences(dtype):
    a = np.array([0.3, 0.8, 0.9, 0.6, 0.7, 0.2], dtype)
    b = np.array([0.2, 0.7, 0.7, 0.4, 0.4, 0.3], dtype)
    for columns in ((a, b), (a - b,)):
        found = [fe.wilcoxon(*columns, alternative=side).pvalue for side in ALTERNATIVES]
        assert found == [1 / 8, 1 / 16, 63 / 64]
    assert fe.wilcoxon(a, b).t_plus == 19
    if dtype is np.float64:
        assert fe.wilcoxon(a, b, tolerance=0).pvalue == 3 / 32


@pytest.mark.parametrize("method", ["exact", "asymptotic"])
@pytest.mark.parametrize("zero_method", ZERO_METHODS)
@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_all_zeros(method, zero_method, alternative):
    result = fe.wilcoxon([0] * 20, method=method, zero_method=zero_method, alternative=alternative)
    assert (result.pvalue, result.n, result.n_zero) == (1, 0, 20)
    assert result.t_plus == (105 if zero_method == "zsplit" else 0)


@pytest.mark.parametrize("n", [70, 1_000, 1_074, 1_075, 5_000])
def test_all_positive(n):
    d = np.arange(1, n + 1)
    found = [fe.wilcoxon(d, alternative=side, method="exact").pvalue for side in ALTERNATIVES]
    assert found == [2 / 2**n, 1 / 2**n, 1]
    assert ("< 1e-300" in repr(fe.wilcoxon(d, method="exact"))) == (n > 1_075)


def test_far_tail_where_one_pattern_alone_underflows():
    n, t = 1_100, 1_090
    d = np.where(np.arange(1, n + 1) == t, -1, 1) * np.arange(1, n + 1)
    exact = Fraction(2 * sum(subset_counts(range(1, t + 1), t).values()), 2**n)
    assert exact > 1e-307
    assert fe.wilcoxon(d, method="exact").pvalue == close(exact, 1e-13)
    assert fe.wilcoxon(-d, method="exact").pvalue == close(exact, 1e-13)


@pytest.mark.parametrize("negatives", [1_250, 2_000, 2_499])
def test_one_magnitude_at_the_limit_is_binomial(negatives):
    ways, tail = 1, 1
    for count in range(negatives):
        ways = ways * (5_000 - count) // (count + 1)
        tail += ways
    result = fe.wilcoxon([-1] * negatives + [1] * (5_000 - negatives), method="exact")
    assert result.pvalue == close(Fraction(2 * tail, 2**5_000), 1e-12)


@pytest.mark.parametrize("zeros", [7, 30, 100_000])
def test_many_ranked_zeros_stay_exact(zeros):
    d = [1, -2, -3, 4, 5, -6, 7]
    counts = subset_counts([zeros + abs(value) for value in d], math.inf)
    exact = sum(ways for total, ways in counts.items() if total >= 4 * zeros + 17) / 2**7
    result = fe.wilcoxon(d + [0] * zeros, zero_method="pratt", alternative="greater")
    assert (result.pvalue, result.t_plus, result.method) == (exact, 4 * zeros + 17, "exact")


@pytest.mark.parametrize("zero_method", ZERO_METHODS)
@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_asymptotic_matches_scipy(zero_method, alternative):
    d = np.random.default_rng(0).integers(-9, 11, 1_500)
    options = {"zero_method": zero_method, "alternative": alternative}
    ours, theirs = fe.wilcoxon(d, **options), stats.wilcoxon(d, method="approx", **options)
    assert (ours.method, ours.statistic) == ("asymptotic", theirs.statistic)
    assert ours.pvalue == close(theirs.pvalue)


def test_many_split_zeros_do_not_inflate_the_p_value_of_auto():
    d = np.random.default_rng(0).integers(-1, 2, 3_000) * (np.arange(3_000) < 2_000)
    split = fe.wilcoxon(d, zero_method="zsplit")
    # All other differences have one size, so the exact test is the sign test.
    exact = stats.binomtest(np.count_nonzero(d > 0), np.count_nonzero(d)).pvalue
    assert split.pvalue == pytest.approx(exact, rel=0.1)
    assert "too large" not in str(split)
    asked = fe.wilcoxon(d, zero_method="zsplit", method="asymptotic")
    assert asked.pvalue == pytest.approx(stats.wilcoxon(d, zero_method="zsplit").pvalue)
    assert "too large" in str(asked)


def test_sorting_by_ranges_gives_the_same_test(monkeypatch):
    d = np.random.default_rng(1).normal(size=20_000).round(2)
    whole = fe.wilcoxon(d).to_dicts()
    monkeypatch.setattr(noise, "STRETCH", 10_000)
    assert fe.wilcoxon(d).to_dicts() == whole


def test_auto_counts_non_zero_pairs():
    assert fe.wilcoxon(np.arange(1_001)).method == "exact"
    assert fe.wilcoxon(np.arange(1_002)).method == "asymptotic"


@given(st.data(), *[st.sampled_from(["int8", "uint8", "int32", "int64", "uint64"])] * 2)
def test_integers_never_wrap_or_round(data, x_type, y_type):
    def column(dtype):
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        extremes = st.sampled_from([least, least + 1, 0, 1, most - 2, most - 1, most])
        return data.draw(st.lists(extremes, min_size=6, max_size=6))

    x, y = column(x_type), column(y_type)
    arrays = np.array(x, x_type), np.array(y, y_type)
    if max(x + y) - min(x + y) >= 2**64:
        with pytest.raises(fe.InputError, match="more than 64 bits"):
            fe.wilcoxon(*arrays)
    else:
        assert_enumerated([a - b for a, b in zip(x, y, strict=True)], *arrays)
    assert_enumerated(x, arrays[0])


def test_whole_floats_are_exact_and_mix_with_large_integers():
    d = [1, 2, -3, 4]
    assert_enumerated(d, [1e15 + value for value in d], [1e15] * 4)
    assert_enumerated(d, np.float32(d) + 16_000_000, np.float32([16_000_000] * 4))
    assert_enumerated(d, [2**60 + value for value in d], [2.0**60] * 4, tolerance=0)
    with pytest.raises(fe.InputError, match="beyond 2\\^53"):
        fe.wilcoxon([2**60 + 1, 1], [0.5, 0.5])


def test_a_huge_pair_does_not_blur_the_others():
    x = [1e13 + 0.5, 1.001, 1.002, 0.997, 1.004]
    assert_enumerated([9, 1, 2, -3, 4], x, [1e13 - 8.5, 1, 1, 1, 1])


def test_near_ties_do_not_chain():
    d = [100, -101, 102, -103, 104, 105, 1]
    assert_enumerated([1, -1, 2, -2, 3, 3, 0], d, tolerance=1)
    assert_enumerated([1, -1, 2, -2, 3, 3, 0], np.array(d) / 100, tolerance=0.01)


@given(st.permutations(range(5)))
def test_row_order_does_not_decide_a_tie(order):
    x = np.array([2.0**40 + 0.5, 0.5, 0, 0.75, 0.502])[list(order)]
    y = np.array([2.0**40, 0, 0.501, 0, 0])[list(order)]
    assert_enumerated([1, 1, -2, 4, 3], x, y)


def test_is_a_result_and_leaves_its_input_alone():
    x = np.array([0.5, -0.25, 1.5])
    result = pickle.loads(pickle.dumps(fe.wilcoxon(x)))
    assert x.tolist() == [0.5, -0.25, 1.5]
    assert result.to_dicts()[0]["t_plus"] == 5
    assert result.confidence_interval().value == 0.5625


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (([1, 2], [1]), {}, "differ in length"),
        (([],), {}, "empty"),
        (([1, 2], [1, np.nan]), {}, "`y` has 1 missing value, the first at position 1"),
        (([1, np.inf],), {}, "infinite"),
        (([1e308], [-1e308]), {}, "Rescale"),
        (([1],), {"tolerance": -1}, "`tolerance`"),
        (([1],), {"alternative": "two_sided"}, "Did you mean 'two-sided'"),
        ((np.arange(1, 5_002),), {"method": "exact"}, "at most 5,000"),
        (
            (np.maximum(np.arange(-30_000, 1_001), 0),),
            {"method": "exact", "zero_method": "pratt"},
            "Ranked zeros",
        ),
    ],
)
def test_bad_input(columns, options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.wilcoxon(*columns, **options)
