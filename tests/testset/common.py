"""Data, plain row resampling in NumPy, and checks that hold for any random stream."""

import itertools

import numpy as np
import pytest
from scipy import stats

from tests.counts.common import close

RARE = 1e-6  # how often a statistical check may fail by chance
SIGMAS = 5

quiet = pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")


def scored(n, *, share=0.4, gap=1.2, digits=None, seed=0):
    """Truth, and probabilities that are tied if they are rounded to `digits`."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) < share * n).astype(int)
    p = 1 / (1 + np.exp(gap / 2 - gap * y - rng.normal(size=n)))
    return y, p if digits is None else p.round(digits)


def rival(scores, noise=0.15, seed=1):
    return np.clip(scores + np.random.default_rng(seed).normal(0, noise, len(scores)), 0.01, 0.99)


DESIGNS = [
    "plain", "stratify", "sample_weight", "frequency", "groups", "sample_weight frequency",
    "frequency stratify", "groups sample_weight frequency", "groups sample_weight stratify",
]  # fmt: skip


def design(names, y, seed=2):
    """The options that `names` lists. Under "stratify", each group holds one class."""
    rng, n = np.random.default_rng(seed), len(y)
    groups = rng.integers(0, max(2, 3 * n // 4), n)
    options = {
        "stratify": True,
        "sample_weight": rng.uniform(0.2, 3, n),
        "frequency": rng.integers(1, 5, n),
        "groups": groups // 2 + n * y if "stratify" in names else groups,
    }
    return {name: options[name] for name in names.split() if name != "plain"}


def observed_weights(options, n):
    return np.ones(n, int) * options.get("sample_weight", 1) * options.get("frequency", 1)


def row_resamples(y, options, n_resamples, seed=3):
    """Shape (resamples, rows): each row's weight when observations or groups are drawn."""
    rng, n = np.random.default_rng(seed), len(y)
    sizes, weights = options.get("frequency", np.ones(n)), options.get("sample_weight", 1)
    unit, strata = np.arange(n), y * options.get("stratify", False)
    if "groups" in options:
        _, first, unit = np.unique(options["groups"], return_index=True, return_inverse=True)
        sizes, weights, strata = np.ones(len(first)), weights * sizes, strata[first]
    counts = np.zeros((n_resamples, len(sizes)))
    for stratum in np.unique(strata):
        own = sizes[strata == stratum]
        counts[:, strata == stratum] = rng.multinomial(int(own.sum()), own / own.sum(), n_resamples)
    return counts[:, unit] * weights


def every_resample(n):
    """All the ways to draw n rows out of n, as counts."""
    bars = np.array(list(itertools.combinations(range(2 * n - 1), n - 1)))
    return np.diff(bars, prepend=-1, append=2 * n - 1) - 1


def curves(y, scores, weights):
    """The thresholds, and (tp, fp) at each under every row of `weights`."""
    thresholds = np.array([np.inf, *np.unique(scores)[::-1]])
    called = (scores[:, None] >= thresholds).astype(float)
    return thresholds, (weights * y) @ called, (weights * (1 - y)) @ called


def in_numpy(y, scores, weights, threshold=0.5):
    """Some metrics of each family, under every row of `weights`."""
    thresholds, tp, fp = curves(y, scores, weights)
    at, both = np.flatnonzero(thresholds >= threshold)[-1], tp[:, -1] * fp[:, -1] > 0
    with np.errstate(invalid="ignore"):
        tpr, fpr, precision = tp / tp[:, -1:], fp / fp[:, -1:], np.nan_to_num(tp / (tp + fp))
        ranking = {
            "roc_auc": (np.diff(fpr) * (tpr[:, 1:] + tpr[:, :-1])).sum(1) / 2,
            "average_precision": (np.diff(tpr) * precision[:, 1:]).sum(1),
            "ks": abs(tpr - fpr).max(1),
            "sensitivity@fpr=0.25": (tpr * (fpr <= 0.25 + 1e-12)).max(1),
            "specificity@sensitivity=0.9": ((1 - fpr) * (tpr >= 0.9 - 1e-12)).max(1),
            "precision@recall=0.8": (precision * (tpr >= 0.8 - 1e-12)).max(1),
        }
        return {name: np.where(both, values, np.nan) for name, values in ranking.items()} | {
            "sensitivity": tpr[:, at],
            "f1": 2 * tp[:, at] / (tp[:, at] + fp[:, at] + tp[:, -1]),
            "brier": weights @ (scores - y) ** 2 / weights.sum(1),
        }


def assert_are_resamples(weights, y, options):
    counts = weights / options.get("sample_weight", 1)
    sizes = options.get("frequency", np.ones(len(y)))
    if "groups" in options:
        _, first, group = np.unique(options["groups"], return_index=True, return_inverse=True)
        counts = counts / sizes
        assert counts == close(counts[:, first][:, group])
        counts, sizes, y = counts[:, first], np.ones(len(first)), y[first]
    assert counts == close(counts.round())
    assert len(np.unique(counts.round(), axis=0)) > len(counts) / 2
    strata = y * options.get("stratify", False)
    for stratum in set(strata):
        assert (counts[:, strata == stratum].sum(1).round() == sizes[strata == stratum].sum()).all()


def assert_fits(counts, probabilities):
    """Pearson's test, with the rare outcomes pooled."""
    expected = np.asarray(probabilities) * np.sum(counts)
    assert not np.asarray(counts)[expected == 0].any()
    order = np.argsort(expected)
    n_rare = max(np.count_nonzero(expected < 20), np.count_nonzero(expected[order].cumsum() < 20))
    pools = np.unique(expected[order][:n_rare].cumsum() // 20, return_index=True)[1][:-1]
    starts = np.unique([0, *pools, *range(n_rare + 1, len(order))])
    seen, due = (np.add.reduceat(np.asarray(v)[order], starts) for v in (counts, expected))
    assert len(due) > 1
    assert stats.chi2.sf(((seen - due) ** 2 / due).sum(), len(due) - 1) > RARE


def assert_follows(values, distribution):
    """Whole numbers against one of SciPy's discrete distributions."""
    shares = np.concatenate([[1e-3, 0.01], np.linspace(0.05, 0.95, 19), [0.99, 0.999]])
    edges = np.unique(distribution.ppf(shares))
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    assert_fits(counts, np.diff(distribution.cdf(edges), prepend=0, append=1))


def assert_alike(ours, theirs):
    """Two samples of one distribution, in shape and in mean. NaN counts as a value."""
    assert not np.isnan(theirs).all()
    ours, theirs = (np.nan_to_num(values, nan=-2).round(10) for values in (ours, theirs))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > RARE
    error = np.sqrt(ours.var() / len(ours) + theirs.var() / len(theirs))
    assert abs(ours.mean() - theirs.mean()) <= SIGMAS * error + 1e-9


def assert_same_spread(ours, theirs, n_resamples):
    """Two standard errors of near-normal replicates."""
    assert ours == pytest.approx(theirs, rel=SIGMAS / np.sqrt(n_resamples))
