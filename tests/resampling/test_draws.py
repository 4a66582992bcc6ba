"""Resample counts against the multinomial, read off as the cells of bootstrapped matrices."""

import numpy as np
import pytest
from scipy import stats

import fasteval as fe
from tests.robustness.common import finish, start
from tests.testset.common import (
    RARE,
    SIGMAS,
    assert_fits,
    assert_follows,
    every_resample,
    quiet,
)

pytestmark = quiet

B = 12_800
SIZES = {
    "few": [1, 2, 5],
    "ones": [1] * 12,
    "many ones": [1] * 300,
    "small": [1, 2, 3, 4, 7] * 8,
    "up to 128": [1, 64, 127, 128] * 20,
    "up to 1,024": [129, 256, 1000, 1024, 1] * 30,
    "huge": [1025, 10**6, 3 * 10**9, 10**12],
    "a few small among large": [1, 1] + [1500] * 260,
    "every kind": [1, 3, 128, 129, 1024, 1025] * 40 + [20_000],
}


def counts_of(sizes, y=None, n_resamples=B, rng=0, **options):
    """Every row has a cell of its own, so the matrices show its count."""
    k = int(np.ceil(np.sqrt(len(sizes))))
    truth, predicted = np.divmod(np.arange(len(sizes)), k) if y is None else y
    batch = fe.bootstrap_confusion(
        truth, y_pred=predicted, frequency=sizes, n_resamples=n_resamples, rng=rng, **options
    )
    return batch.matrix[:, truth, predicted], truth


@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("name", SIZES)
def test_counts_are_multinomial(name, stratify):
    sizes = np.array(SIZES[name])
    counts, truth = counts_of(sizes, stratify=stratify)
    strata = truth * stratify
    totals = np.bincount(strata, sizes).astype(int)
    assert counts.min() >= 0
    for stratum, total in enumerate(totals):
        assert (counts[:, strata == stratum].sum(1) == total).all()
    pooled = [[0, 0.0]]
    for stratum in range(len(totals)):
        own = strata == stratum
        due = B * sizes[own]
        pooled += [[own.sum() - 1, ((counts[:, own].sum(0) - due) ** 2.0 / due).sum()]]
    df, statistic = np.sum(pooled, axis=0)
    assert stats.chi2.sf(statistic, df) > RARE  # no unit is drawn too often
    for unit in {*np.unique(sizes, return_index=True)[1], len(sizes) - 1}:
        total = totals[strata[unit]]
        if sizes[unit] < total:
            assert_follows(counts[:, unit], stats.binom(total, sizes[unit] / total))
    half = np.flatnonzero(strata == 0)[::2]  # a sum of counts shows their covariances
    assert_follows(counts[:, half].sum(1), stats.binom(totals[0], sizes[half].sum() / totals[0]))


@pytest.mark.parametrize("n", [2, 4, 9])
def test_whole_resamples_are_multinomial(n):
    possible = every_resample(n)
    counts, _ = counts_of(np.ones(n, int), n_resamples=200_000)
    digits = (n + 1) ** np.arange(n)[::-1]
    seen = np.bincount(np.searchsorted(possible @ digits, counts @ digits), minlength=len(possible))
    assert_fits(seen, stats.multinomial(n, np.ones(n) / n).pmf(possible))


@pytest.mark.parametrize("name", ["few", "ones", "small", "up to 1,024", "huge"])
def test_resamples_units_strata_and_seeds_are_independent(name):
    sizes = np.array(SIZES[name])
    counts, truth = counts_of(sizes)
    standard = (counts - counts.mean(0)) / counts.std(0)
    limit = (SIGMAS + 1) / np.sqrt(B - 128)  # there are many comparisons
    for lag in (1, 2, 4, 16, 32, 63, 64, 65, 128):
        assert abs(standard[lag:].T @ standard[:-lag] / B).max() < 1.3 * limit, lag
    by_lane = standard.reshape(-1, 64, len(sizes)).mean(0)
    assert abs(by_lane).max() < 1.2 * limit * 8
    other, _ = counts_of(sizes, rng=1)
    assert abs(standard.T @ ((other - other.mean(0)) / other.std(0)) / B).max() < 1.3 * limit
    within, _ = counts_of(sizes, stratify=True)
    varies = within.std(0) > 0
    across = truth[varies, None] != truth[varies]
    assert abs(np.corrcoef(within[:, varies].T) * across).max() < 1.3 * limit


@pytest.mark.parametrize(
    ("n", "size"),
    [(2, 1), (19, 9), (20, 10), (21, 10), (100, 97), (500, 45), (10**4, 9), (10**4, 11),
     (10**5, 30_000), (10**10, 3), (10**10, 400), (10**10, 7 * 10**9)],
)  # fmt: skip
def test_two_cells_are_binomial(n, size):
    counts, _ = counts_of(np.array([size, n - size]), n_resamples=200_000)
    assert_follows(counts[:, 0], stats.binom(n, size / n))


def test_huge_cells_are_normal():
    """The binomial is normal to seven digits here, and older SciPy gets it wrong."""
    counts, _ = counts_of(np.array([7 * 10**13, 3 * 10**13]), n_resamples=200_000)
    assert_follows(counts[:, 0], stats.norm(7e13, 2.1e13**0.5))


def test_one_row_is_always_drawn():
    counts, _ = counts_of(np.array([7]), n_resamples=100)
    assert (counts == 7).all()


def test_groups_are_drawn_evenly_whatever_their_size():
    sizes, groups = np.arange(1, 37) ** 3, np.arange(36) // 2
    counts, _ = counts_of(sizes, groups=groups)
    draws = counts / sizes
    assert (draws[:, ::2] == draws[:, 1::2]).all()
    assert (draws[:, ::2].sum(1) == 18).all()
    for row in (0, 35):
        assert_follows(draws[:, row], stats.binom(18, 1 / 18))


def test_every_processor_draws_the_same_counts(tmp_path):
    """With AVX-512 a long table is bisected, and otherwise each of its steps is compared."""
    code = """
import hashlib, numpy as np, fasteval as fe
truth, predicted = np.divmod(np.arange(400), 20)
sizes = np.arange(400) % 128 + 1
batch = fe.bootstrap_confusion(truth, y_pred=predicted, frequency=sizes, rng=0)
print(hashlib.sha256(batch.matrix.tobytes()).hexdigest())
"""
    generic = start(code, {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": tmp_path})
    assert finish(start(code)) == finish(generic)


def test_the_checks_can_fail():
    rng = np.random.default_rng(0)
    assert_follows(rng.binomial(12, 1 / 12, B), stats.binom(12, 1 / 12))
    with pytest.raises(AssertionError):
        assert_follows(rng.poisson(1, 4 * B), stats.binom(12, 1 / 12))
