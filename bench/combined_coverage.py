"""How often `mean_of_segments`, `pool` and `over_runs` hold the truth.

Run it as `python -m bench.combined_coverage [SAMPLES] [mean | pool | runs ...]`. A row's score is
normal with a spread of 1, so every true value has a formula. A row is right if its score is over 0.
"""

import sys
import warnings

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

import fasteval as fe

OPTIONS = {"n_resamples": 256, "n_jobs": 1}


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def scored(rng, metric, values, sizes, n_users=0):
    """Segments with those true values. A user, who spans them, shares 30% of the variance."""
    by = np.repeat(np.arange(len(sizes)), sizes)
    noise, groups = rng.normal(size=len(by)), None
    if n_users:
        groups = rng.integers(n_users, size=len(by))
        noise = 0.7**0.5 * noise + 0.3**0.5 * rng.normal(size=n_users)[groups]
    columns = {"by": by, "groups": groups, "metrics": metric, "rng": rng, **OPTIONS}
    if metric == "mean":
        return columns | {"y_score": ndtri(values)[by] + noise > 0}
    truth = rng.random(len(by)) < 0.3
    return columns | {"y_true": truth, "y_score": 2**0.5 * ndtri(values)[by] * truth + noise}


def mean(rng, metric, values, sizes, n_users=0):
    found = fe.evaluate(**scored(rng, metric, values, sizes, n_users)).mean_of_segments()
    return [holds(found, values.mean())]


def mean_of_biased(rng, metric, values, sizes):
    """Small segments overstate these two metrics."""
    shift, cuts = 2**0.5 * ndtri(values)[:, None], np.linspace(8, -8, 2001)
    tpr, fpr = ndtr(shift - cuts), ndtr(-cuts)
    truth = (np.gradient(tpr, axis=1) * 0.3 * tpr / (0.3 * tpr + 0.7 * fpr)).sum(axis=1)
    truth = ndtr(shift) / ndtr(-shift) if metric == "dor" else truth
    found = fe.evaluate(**scored(rng, metric, values, sizes), threshold=0).mean_of_segments()
    return [holds(found, truth.mean())]


def mean_difference(rng, values, sizes):
    columns = scored(rng, "mean", values, sizes)
    old = columns.pop("y_score")
    new = old ^ (rng.random(len(old)) < np.where(old, 0.03, 0.2))
    found = fe.compare(y_score={"old": old, "new": new}, **columns).mean_of_segments("new")
    return [holds(found, (0.2 * (1 - values) - 0.03 * values).mean())]


def pool(rng, metric, k, size, centre, tau, n_users=0):
    new, *values = expit(logit(centre) + tau * rng.normal(size=k + 1))
    sizes = rng.integers(size // 2, 2 * size, k)
    found = fe.evaluate(**scored(rng, metric, np.array(values), sizes, n_users)).pool()
    return [holds(found, centre), found.prediction_low <= new <= found.prediction_high]


def runs(rng, metric, counts, spreads, paired=False, n=1000):
    """Two equal recipes. Runs share most of a row's noise, as do those of one recipe."""
    truth, shared, seeds = rng.random(n) < 0.3, rng.normal(size=n), rng.normal(size=max(counts))
    models, recipes = {}, {}
    for recipe, count, spread in zip("ab", counts, spreads, strict=True):
        luck = rng.normal(size=count)
        luck = 0.6 * luck + 0.8 * seeds if paired else luck
        noise = 0.9 * shared + 0.3 * rng.normal(size=n) + 0.1**0.5 * rng.normal(size=(count, n))
        # This keeps the mean over all runs at 0.8, whatever their spread.
        skill = (ndtri(0.8) * (1 + spread**2) ** 0.5 + spread * luck)[:, None]
        scores = skill + noise > 0 if metric == "mean" else 2**0.5 * skill * truth + noise
        recipes[recipe] = [f"{recipe}{run}" for run in range(count)]
        models |= dict(zip(recipes[recipe], scores, strict=True))
    truth = None if metric == "mean" else truth
    compared = fe.compare(truth, y_score=models, metrics=metric, rng=rng, **OPTIONS)
    found = compared.over_runs(recipes, paired=paired)["b", metric]
    return [
        found.pvalue <= 0.05,
        holds(found.model_estimate, 0.8),
        compared["b0", metric].pvalue <= 0.05,
    ]


UNEVEN = np.geomspace(30, 1000, 8).astype(int)
STUDIES = {
    "mean": (
        "coverage",
        {
            "8 tasks of 30 to 1,000": (mean, "mean", np.linspace(0.5, 0.9, 8), UNEVEN),
            "40 tasks of 10, near 1": (mean, "mean", np.linspace(0.9, 0.99, 40), [10] * 40),
            "8 tasks of 100, 20 users": (mean, "mean", np.linspace(0.5, 0.9, 8), [100] * 8, 20),
            "10 AUCs of 100": (mean, "roc_auc", np.linspace(0.7, 0.95, 10), [100] * 10),
            "30 average precisions of 80": (
                mean_of_biased,
                "average_precision",
                np.full(30, 0.75),
                [80] * 30,
            ),
            "20 odds ratios of 300": (mean_of_biased, "dor", np.full(20, 0.7), [300] * 20),
            "differences, 8 tasks": (mean_difference, np.linspace(0.5, 0.9, 8), UNEVEN),
        },
    ),
    "pool": (
        "coverage, and that of the prediction interval",
        {
            "4 sites of 200, tau 0.3": (pool, "mean", 4, 200, 0.8, 0.3),
            "10 sites of 200, tau 0": (pool, "mean", 10, 200, 0.8, 0.0),
            "10 sites of 200, tau 0.5": (pool, "mean", 10, 200, 0.8, 0.5),
            "30 sites of 50 at 0.9, tau 0.3": (pool, "mean", 30, 50, 0.9, 0.3),
            "100 sites of 100, tau 0.5": (pool, "mean", 100, 100, 0.8, 0.5),
            "30 AUCs of 60 at 0.9, tau 0.3": (pool, "roc_auc", 30, 60, 0.9, 0.3),
            "10 sites of 200, 40 users": (pool, "mean", 10, 200, 0.8, 0.3, 40),
            "10 AUCs of 200, tau 0.3": (pool, "roc_auc", 10, 200, 0.8, 0.3),
        },
    ),
    "runs": (
        "called different, coverage of a recipe's value, and called different by one run each",
        {
            "3 and 3": (runs, "mean", (3, 3), (0.08, 0.08)),
            "3 and 3, paired": (runs, "mean", (3, 3), (0.08, 0.08), True),
            "3 and 3, paired, wild": (runs, "mean", (3, 3), (0.4, 0.4), True),
            "10 steady and 3 wild": (runs, "mean", (10, 3), (0.05, 0.3)),
            "10 and 10, no luck": (runs, "mean", (10, 10), (0, 0)),
            "10 and 10, paired": (runs, "mean", (10, 10), (0.2, 0.2), True),
            "5 and 5, AUCs": (runs, "roc_auc", (5, 5), (0.08, 0.08)),
        },
    ),
}


def main(n_samples, names):
    warnings.simplefilter("ignore", fe.StatisticalWarning)
    for name in names:
        heading, cases = STUDIES[name]
        print(f"{name}: {heading}, in %")
        for case, (trial, *arguments) in cases.items():
            rng = np.random.default_rng(0)
            shares = np.mean([trial(rng, *arguments) for _ in range(n_samples)], axis=0)
            print(f"  {case:32}", *(f"{100 * share:5.1f}" for share in shares), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, sys.argv[2:] or list(STUDIES))
