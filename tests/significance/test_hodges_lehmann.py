import math
import statistics
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval._inputs.arrays import stretches
from fasteval._significance import hodges_lehmann
from tests.significance.oracles import ALTERNATIVES, subset_counts, walsh_averages

DIFFERENCES = st.lists(st.integers(-20, 20), min_size=1, max_size=25)


@given(DIFFERENCES, st.sampled_from(ALTERNATIVES), st.sampled_from([0.3, 0.8, 0.9375, 0.95]))
def test_bounds_are_walsh_averages_at_the_critical_value(d, alternative, level):
    averages = walsh_averages(d)
    counts = subset_counts(range(1, len(d) + 1), math.inf)
    below = np.cumsum([counts[t] for t in range(len(averages) + 1)]) / 2 ** len(d)
    outside = int((below <= (1 - level) / (2 if alternative == "two-sided" else 1)).sum())
    padded = [-math.inf, *averages, math.inf]
    found = fe.wilcoxon(d, alternative=alternative).confidence_interval(level)
    assert found.value == statistics.median(averages)
    assert found.low == (-math.inf if alternative == "less" else padded[outside])
    assert found.high == (math.inf if alternative == "greater" else padded[-1 - outside])


@pytest.mark.parametrize("sizes", [(0, 0, 1, 1, 1, 2, 2, 5), (1,) * 8, (1, 1, 1, 2, 3, 3, 3, 3)])
def test_covers_under_ties_and_zeros(sizes):
    intervals = [
        fe.wilcoxon(1 + np.multiply(signs, sizes)).confidence_interval(0.9)
        for signs in product((-1, 1), repeat=len(sizes))
    ]
    assert np.mean([found.low <= 1 <= found.high for found in intervals]) >= 0.9


@pytest.mark.parametrize("alternative", ALTERNATIVES)
@pytest.mark.parametrize("spread", [3, 10_000])
def test_asymptotic_interval_inverts_the_test(alternative, spread):
    d = np.random.default_rng(0).integers(-spread, spread + 2, 1_200)
    found = fe.wilcoxon(d, alternative=alternative).confidence_interval(0.9)
    assert "asymptotic" in found.method
    for bound, outwards in ((found.low, -0.25), (found.high, 0.25)):
        if math.isfinite(bound):
            outside, inside = (
                fe.wilcoxon(d - bound - step, alternative=alternative).pvalue
                for step in (outwards, -outwards)
            )
            assert outside <= 0.1
            assert inside > 0.1 or found.low == found.high


@pytest.mark.parametrize("method", ["exact", "asymptotic"])
def test_five_pairs_cannot_reach_95_percent(method):
    found = fe.wilcoxon([1, 1, 1, 1, 1], method=method).confidence_interval()
    assert (found.value, found.low, found.high) == (1, -math.inf, math.inf)
    assert '"-Infinity"' in found.to_json()


def test_noise_does_not_move_a_bound_off_zero():
    found = fe.wilcoxon([0.1 + 0.2] * 5 + [0.5, 0.6, 0.7], [0.3] * 8).confidence_interval()
    assert found.low == 0


@given(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=14))
def test_selection_by_sampling_finds_every_average(d):
    halves = np.sort(d) / 2
    expected = sorted(a + b for i, a in enumerate(halves) for b in halves[i:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hodges_lehmann, "_SAMPLE_SIZE", 8)
        patch.setattr(hodges_lehmann, "stretches", lambda length: stretches(length, 3))
        found = [hodges_lehmann.walsh_average(halves, k) for k in range(len(expected))]
    assert found == expected
