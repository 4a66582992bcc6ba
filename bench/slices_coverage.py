"""How often a search for slices errs, in simulation: python -m bench.slices_coverage [TRIALS].

With no bad slice it should report none. With two planted, it should name them, and its intervals
should hold the gaps that a huge sample has.
"""

import sys
import warnings

import numpy as np

import fasteval as fe
from bench.results import markdown

WIDTHS = (2, 3, 5, 8, 12, 20, 30, 40)
PLANTED = ({"c3": 1}, {"c1": 0, "c2": 2})

# By title: the rows, the metric, and how the rows depart from the plainest case.
DESIGNS = {
    "Accuracy of 95%": (5_000, "accuracy", {"skill": 3.3}),
    "Accuracy, uneven weights": (5_000, "accuracy", {"skill": 3.3, "weighted": True}),
    "Accuracy, users": (10_000, "accuracy", {"skill": 3.3, "users": 1_000}),
    "F1": (5_000, "f1", {}),
    "Macro F1, 10% positive": (10_000, "f1_macro", {"prevalence": 0.1}),
    "Log loss": (5_000, "log_loss", {"skill": 3.3}),
    "AUC": (10_000, "roc_auc", {}),
    "AUC, 2% positive": (20_000, "roc_auc", {"prevalence": 0.02}),
    "AUC, users": (10_000, "roc_auc", {"users": 1_000}),
    "Average precision, 5% positive": (20_000, "average_precision", {"prevalence": 0.05}),
    "Sensitivity at a specificity": (10_000, "sensitivity@specificity=0.9", {}),
    "ECE": (10_000, "ece", {"prevalence": 0.5}),
    "Two models' accuracy": (10_000, "accuracy", {"paired": True}),
    "Two models' log loss": (10_000, "log_loss", {"paired": True}),
    "Two models' AUCs": (10_000, "roc_auc", {"paired": True}),
    "The same, 2% positive": (20_000, "roc_auc", {"paired": True, "prevalence": 0.02}),
    "The same, users": (10_000, "roc_auc", {"paired": True, "users": 1_000}),
    "Two models' average precision": (
        20_000,
        "average_precision",
        {"paired": True, "prevalence": 0.05},
    ),
}


def rows_in(where, features):
    return np.all([features[column] == value for column, value in where.items()], axis=0)


def make(rng, n, harm, skill=1.8, prevalence=0.3, users=0, weighted=False, paired=False):
    """The features, and the other arguments. Half of the features are a user's own."""
    n_users = users or n
    activity = rng.lognormal(sigma=0.8, size=n_users)
    user = rng.choice(n_users, n, p=activity / activity.sum()) if users else np.arange(n)
    features = {
        f"c{i}": rng.integers(width, size=n_users)[user] if i % 2 else rng.integers(width, size=n)
        for i, width in enumerate(WIDTHS)
    }
    truth, shared = rng.random(n) < prevalence, rng.normal(size=n)

    def risks(loss):
        own = skill * (1 - loss) + bool(users) * 0.6 * rng.normal(size=n_users)[user]
        score = own * (truth - 0.5) + 0.8 * shared + 0.6 * rng.normal(size=n)
        return 1 / (1 + np.exp(-skill * score))

    scores = risks(harm * np.any([rows_in(own, features) for own in PLANTED], axis=0))
    return features, {
        "y_true": truth,
        "y_score": {"old": risks(0), "new": scores} if paired else scores,
        "groups": user if users else None,
        "sample_weight": rng.lognormal(size=n) if weighted else None,
        "threshold": 0.5,
    } | ({"baseline": "old"} if paired else {})


def true_gap(where, metric, features, given):
    def value(scores, rows):
        options = {"y_score": scores[rows], "threshold": 0.5, "n_resamples": 0}
        return fe.evaluate(given["y_true"][rows], metrics=metric, **options)[metric].value

    inside, scores = rows_in(where, features), given["y_score"]
    if "baseline" in given:
        return value(scores["new"], inside) - value(scores["old"], inside)
    return value(scores, inside) - value(scores, ~inside)


def search(seed, n, metric, harm, design):
    features, given = make(np.random.default_rng(seed), n, harm, **design)
    return fe.find_slices(features=features, metric=metric, rng=seed, n_jobs=1, **given)


def study(title, n_trials, harm=0.35):
    n, metric, design = DESIGNS[title]
    null = [search(seed, n, metric, 0, design) for seed in range(n_trials)]
    large = design | {"users": 100 * design.get("users", 0)}
    population, truths, covers = make(np.random.default_rng(0), 100 * n, harm, **large), {}, []
    n_planted = 0
    for seed in range(n_trials // 4):
        for own in search(seed, n, metric, harm, design):
            if own.segment not in truths:
                truths[own.segment] = true_gap(own.where, metric, *population)
            covers.append(own.low <= truths[own.segment] <= own.high)
            n_planted += own.where in PLANTED
    return (
        title,
        f"{null[0].n_tried:,}",
        f"{sum(map(bool, null))} of {n_trials}",
        f"{n_planted} of {n_trials // 4 * len(PLANTED)}",
        f"{len(covers) - n_planted}",
        f"{sum(covers)} of {len(covers)}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", fe.StatisticalWarning)
    trials = int(sys.argv[1]) if sys.argv[1:] else 400
    header = ("Case", "Slices", "False alarms", "Planted, named", "Others named", "Covered")
    print(markdown(header, [study(title, trials) for title in DESIGNS]))
