"""Standard errors of the approximate routes over those of exact resampling. Needs --huge."""

import warnings

import numpy as np
import pytest
from scipy import special

import fasteval as fe

N_ROWS, N_SEEDS = 60_000, 12
METRICS = ["roc_auc", "average_precision", "sensitivity@fpr=0.01", "ks", "log_loss", "f1"]

CASES = {
    "Independent rows": {},
    "Nearly equal models": {"noise": 0.01},
    "1 positive in 500": {"prevalence": 0.002},
    "Sorted rows": {"is_sorted": True},
    "Lognormal weights": {"sigma": 1.5},
    "Groups of ten": {"groups": lambda rng: rng.permutation(N_ROWS) // 10},
    "A third of the rows in five groups": {
        "groups": lambda rng: rng.integers(0, np.where(rng.random(N_ROWS) < 1 / 3, 5, 20_000))
    },
}


def rows(noise=0.7, prevalence=0.2, is_sorted=False, sigma=0, groups=None):
    rng = np.random.default_rng(0)
    truth, users = rng.random(N_ROWS) < prevalence, groups and groups(rng)
    logit = rng.normal(size=N_ROWS) + 1.5 * truth - 1
    logit += 0 if users is None else rng.normal(0, 0.5, N_ROWS)[users]
    order = np.argsort(logit) if is_sorted else slice(None)
    models = {"old": logit[order], "new": logit[order] + rng.normal(0, noise, N_ROWS)}
    return {
        "y_true": truth[order],
        "y_score": {name: special.expit(own) for name, own in models.items()},
        "groups": users,
        "sample_weight": rng.lognormal(0, sigma, N_ROWS) if sigma else None,
    }


def standard_errors(given, approximate):
    """By metric: the baseline's and the difference's, averaged over the seeds."""
    options = {"metrics": METRICS, "threshold": 0.5, "approximate": approximate}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.StatisticalWarning)
        results = [fe.compare(**given, **options, rng=seed) for seed in range(N_SEEDS)]
    assert all(("buckets" in d.method) == bool(approximate) for d in results[0])
    errors = [[(d.baseline_estimate.standard_error, d.standard_error) for d in r] for r in results]
    return np.mean(errors, axis=0)


@pytest.mark.parametrize("name", CASES)
def test_standard_errors_are_those_of_exact_resampling(name, found, huge):
    given = rows(**CASES[name])
    ratios = standard_errors(given, "auto") / standard_errors(given, False)
    found.approximation.append((name, *(f"{min(r):.3f} to {max(r):.3f}" for r in ratios.T)))
    assert abs(ratios - 1).max() <= 0.03
