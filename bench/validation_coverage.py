"""How often a validation's 95% intervals hold the truth, for a stable and an unstable learner.

    python -m bench.validation_coverage [--trials 250] [--rows 60 250 2000] [--distances 0 1.5 4]

The classes are two normal clouds: alike, overlapping or far apart. A million fits one by one would
take hours, so the learners predict for all splits at once. The first trial of each size checks that
`fe.validate` gives the same bounds. It exits with 1 if a case is clearly below 93%.
"""

import argparse
import sys
from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
from scipy import special, stats
from scipy.spatial import KDTree

import fasteval as fe
from fasteval._inputs.errors import Caveats
from fasteval._validation.data import derived_seeds, read_data
from fasteval._validation.protocols import choose_protocol
from fasteval._validation.score import Score
from fasteval._validation.scoring import read_metrics, score_splits
from fasteval._validation.splits import gather_splits
from fasteval._validation.uncertainty import Uncertainty

FLOOR = 0.93
DISTANCES = (0, 1.5, 4)
PROTOCOLS = {
    "hold-out": ("holdout", None, 1),
    "20 hold-outs": ("holdout", None, 20),
    "10 folds": ("kfold", 10, 1),
    "5 x 10 folds": ("kfold", 10, 5),
    "leave-one-out": ("loo", None, 1),
    "50 bootstraps": ("bootstrap", 50, 1),
}


class Learner:
    """`margins` scores the `rows`, each by the fit on the row of `copies` that `split` names."""

    def fit(self, X, y):
        self.X, self.y, self.classes_ = X, y, np.arange(2)
        return self

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


class Centroid(Learner):
    def decision_function(self, X):
        low, high = (self.X[self.y == label].mean(axis=0) for label in (0, 1))
        return (X - (low + high) / 2) @ (high - low)

    def margins(self, copies, split, rows):
        low, high = (
            copies @ (self.X * own[:, None]) / (copies @ own)[:, None]
            for own in (1.0 - self.y, 1.0 * self.y)
        )
        return ((self.X[rows] - (low + high)[split] / 2) * (high - low)[split]).sum(axis=1)

    def truth(self, distance, n_new, rng):
        at_zero, *units = self.decision_function(np.vstack([np.zeros(3), np.eye(3)]))
        slope = np.array(units) - at_zero
        low, high = np.array([at_zero, at_zero + distance * slope[0]]) / np.linalg.norm(slope)
        accuracy = (special.ndtr(-low) + special.ndtr(high)) / 2
        return {"accuracy": accuracy, "roc_auc": special.ndtr((high - low) / np.sqrt(2))}


class Neighbour(Learner):
    def decision_function(self, X):
        return self.y[KDTree(self.X).query(X)[1]] - 0.5

    def margins(self, copies, split, rows):
        tree, found, left = KDTree(self.X), np.empty(len(rows), int), np.arange(len(rows))
        near = tree.query(self.X, 5)[1][rows]
        for _ in range(2):  # The few rows whose near neighbours are all held out look further.
            is_trained = copies[split[left, None], near] > 0
            found[left] = near[np.arange(len(left)), is_trained.argmax(axis=1)]
            left = left[~is_trained.any(axis=1)]
            near = tree.query(self.X[rows[left]], 40)[1]
        return self.y[found] - 0.5

    def truth(self, distance, n_new, rng):
        X, y = draw(distance, n_new, rng)
        # With two scores and even classes, the area under the curve is the accuracy.
        return dict.fromkeys(("accuracy", "roc_auc"), np.mean(self.predict(X) == y))


LEARNERS = {"nearest centroid": Centroid, "one neighbour": Neighbour}


def draw(distance, n, rng):
    X, y = rng.normal(size=(n, 3)), rng.integers(2, size=n)
    X[:, 0] += distance * y
    return X, y


@cache
def mean_truth(learner, distance, n_train, is_resampled):
    """The learner's true metrics, averaged over new training sets of that size."""
    rng, found = np.random.default_rng(n_train), []
    for _ in range(max(60_000 // n_train, 100)):
        X, y = draw(distance, n_train, rng)
        rows = rng.integers(n_train, size=n_train) if is_resampled else slice(None)
        found.append(LEARNERS[learner]().fit(X[rows], y[rows]).truth(distance, n_train, rng))
    return {metric: np.mean([own[metric] for own in found]) for metric in found[0]}


def splits_of(protocol, data, seed):
    (split_seed,) = derived_seeds(seed, 0, 1)
    chosen = choose_protocol(*PROTOCOLS[protocol], None, data, split_seed, ranks=False)
    splits = gather_splits(chosen, data, 0, Caveats())
    return splits, np.array([np.bincount(train, minlength=len(data)) for train, _ in splits], float)


@cache
def leaving_one_out(n):
    return splits_of("leave-one-out", read_data(np.zeros((n, 1)), np.arange(n) % 2, None, None), 0)


def trial(protocol, distance, n, seed, rng):
    """Yield each learner's scores, each with its truth."""
    X, y = draw(distance, n, rng)
    data, (cv, n_splits, n_repeats) = read_data(X, y, None, None), PROTOCOLS[protocol]
    metrics = ["accuracy"] if cv == "loo" else ["accuracy", "roc_auc"]
    specs, summary = read_metrics(metrics, data.classes), "out_of_fold" if cv == "loo" else "mean"
    splits, copies = leaving_one_out(n) if cv == "loo" else splits_of(protocol, data, seed)
    rows, split = splits.held_out, np.repeat(np.arange(len(splits)), np.diff(splits.bounds))
    for name, learner in LEARNERS.items():
        margins = learner().fit(X, y).margins(copies, split, rows)
        outputs = {"labels": (margins > 0).view(np.uint8), "scores": np.c_[-margins, margins]}
        values = score_splits(specs, data, rows, outputs, splits.bounds, 0).items()
        scores = [Score(name, metric, own[:-1], own[-1], summary, True) for metric, own in values]
        scores = Uncertainty(specs, data, splits, 0.95, seed).with_intervals(scores, outputs)
        if seed == 0 and distance == DISTANCES[1]:
            options = {"cv": cv, "n_splits": n_splits, "n_repeats": n_repeats, "metrics": metrics}
            public = fe.validate(learner(), X, y, **options, rng=seed)
            np.testing.assert_allclose(
                *([(s.value, s.low, s.high) for s in own] for own in (scores, public))
            )
        train = splits[0][0]
        if len(splits) == 1:
            truth = learner().fit(X[train], y[train]).truth(distance, 10 * n, rng)
        else:
            truth = mean_truth(name, distance, len(train), cv == "bootstrap")
        yield from ((score, truth[score.metric]) for score in scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=250)
    parser.add_argument("--rows", type=int, nargs="+", default=[60, 250, 2000])
    parser.add_argument("--distances", type=float, nargs="+", default=DISTANCES)
    parser.add_argument("--protocols", nargs="+", default=PROTOCOLS, choices=PROTOCOLS)
    given, is_short = parser.parse_args(), False
    print("protocol        learner            mean  lowest  no interval  lowest at")
    for protocol in given.protocols:
        hits = defaultdict(lambda: defaultdict(list))
        for distance, n in product(given.distances, given.rows):
            rng = np.random.default_rng([n, int(10 * distance)])
            for seed in range(given.trials):
                for score, truth in trial(protocol, distance, n, seed, rng):
                    hit = score.low <= truth <= score.high if score.method != "none" else np.nan
                    hits[score.model][score.metric, n, distance].append(hit)
        for learner, cases in hits.items():
            shares = {case: np.nanmean(own) for case, own in cases.items()}
            metric, n, distance = worst = min(shares, key=shares.get)
            chance = stats.binom.cdf(round(shares[worst] * given.trials), given.trials, FLOOR)
            is_short |= chance < 0.01
            print(
                f"{protocol:15} {learner:17} {np.mean(list(shares.values())):.1%}  "
                f"{shares[worst]:6.1%}  {np.isnan(list(cases.values())).mean():11.1%}  "
                f"{metric}, {n:,} rows, distance {distance}",
                flush=True,
            )
    sys.exit(int(is_short))


if __name__ == "__main__":
    main()
