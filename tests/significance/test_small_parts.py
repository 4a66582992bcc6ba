import decimal
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from fasteval._significance.friedman import range_isf, range_sf
from fasteval._significance.pvalues import holm, sign_test
from tests.significance.oracles import close


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.01, math.nan]), max_size=8))
def test_holm_matches_its_definition(pvalues):
    family = sorted(p for p in pvalues if not math.isnan(p))
    steps = {p: min(1, (len(family) - family.index(p)) * p) for p in family}
    expected = [max((steps[q] for q in steps if q <= p), default=math.nan) for p in pvalues]
    np.testing.assert_array_equal(holm(np.array(pvalues)), expected)


@pytest.mark.parametrize("trials", [0, 1, 2, 13, 1_100, 2_501, 4_000])
def test_sign_test_matches_integer_counts(trials):
    ways, tail = 1, 0
    for wins in range(trials // 2 + 1):
        tail, ways = tail + ways, ways * (trials - wins) // (wins + 1)
        exact = min(1, 2 * tail / 2**trials)
        if exact > 1e-300:
            assert sign_test(wins, trials - wins) == close(exact, 1e-11)


@pytest.mark.parametrize("trials", [1_000_000, 1_000_001])
def test_sign_test_of_a_million_matches_long_decimals(trials):
    with decimal.localcontext(prec=40):
        weights = [decimal.Decimal(1)]  # of each number of wins, down from the middle
        for wins in range(trials // 2, trials // 2 - 22_000, -1):
            weights.append(weights[-1] * wins / (trials - wins + 1))
        total = 2 * sum(weights) - (trials % 2 == 0)
        for gap in (1, 30, 500, 2_500, 10_000, 18_000):
            wins = trials // 2 - gap
            assert sign_test(wins, trials - wins) == close(2 * sum(weights[gap:]) / total)


@pytest.mark.parametrize("z", [0.01, 1, 5])
def test_sign_test_of_a_trillion_is_normal(z):
    gap = int(z * 500_000)
    expected = 2 * special.ndtr(-(gap - 0.5) / 500_000)
    assert sign_test(5 * 10**11 + gap, 5 * 10**11 - gap) == close(expected)


@pytest.mark.parametrize("q", [0.001, 1, 5, 20, 50])
def test_range_of_two_is_a_normal_difference(q):
    assert range_sf(q, 2) == close(special.erfc(q / 2), 1e-11)


@pytest.mark.parametrize("k", [3, 10, 500])
def test_range_of_many(k):
    assert stats.studentized_range.sf(range_isf(0.05, k), k, np.inf) == close(0.05, 1e-8)
    assert range_sf(40, k) == close(math.comb(k, 2) * special.erfc(20))  # one pair at a time


def test_scipy_stats_is_never_imported():
    code = (
        "import sys, fasteval as fe; fe.wilcoxon_null;"
        "fe.Scoreboard({'a': range(8), 'b': range(1, 9)}).summary();"
        "assert 'scipy.stats' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
