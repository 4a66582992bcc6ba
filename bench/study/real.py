"""Populations of real predictions. A test set is drawn with replacement, so the truth is known.

The predictions are those of scikit-learn's learners, on rows that they were not trained on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bench.study.truths import BINARY, MEAN_CURVES, MULTICLASS, Masses, surprise

REAL = "Real predictions"
_TRAINING, _KEPT = 3000, 30_000
_OF_TWO_CLASSES = [
    *("roc_auc", "average_precision", "sensitivity@specificity=0.8", "f1", "mcc"),
    *("log_loss", "brier", "calibration_slope", "calibration_intercept", "ece"),
]


def _learner(name):
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, pipeline, preprocessing

    learner = {
        "bayes": naive_bayes.GaussianNB(),
        "boosting": ensemble.HistGradientBoostingClassifier(max_iter=50, random_state=0),
        "forest": ensemble.RandomForestClassifier(50, min_samples_leaf=2, random_state=0),
        "extra trees": ensemble.ExtraTreesClassifier(50, min_samples_leaf=2, random_state=0),
        "logistic": linear_model.LogisticRegression(max_iter=500),
        "shrunk": linear_model.LogisticRegression(C=0.02),
        "neighbours": neighbors.KNeighborsClassifier(25),
    }[name]
    return pipeline.make_pipeline(preprocessing.StandardScaler(), learner)


def breast_cancer(model):
    """The models of the README. Each source gives the truth, the scores and any features."""
    path = Path(__file__).parents[2] / "docs" / "breast_cancer.csv"
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")
    return table["diagnosis"] == "malignant", table[model], None


@cache
def _out_of_fold(name, model):
    from sklearn import datasets, model_selection

    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    y = y > np.quantile(y, 0.7) if name == "diabetes" else y
    folds = model_selection.StratifiedKFold(3, shuffle=True, random_state=1)
    return y, model_selection.cross_val_predict(
        _learner(model), x, y, cv=folds, method="predict_proba"
    )


def bundled(name, positive=None):
    """A data set that comes with scikit-learn: all its classes, or `positive` against the rest."""

    def source(model):
        y, scores = _out_of_fold(name, model)
        return (y, scores, None) if positive is None else (y == positive, scores[:, positive], None)

    return source


def generated(seed, prevalence, separation, noise):
    """Learners on scikit-learn's generated task, where `noise` is the share of random labels."""

    @cache
    def source(model):
        from sklearn.datasets import make_classification

        shape = {"n_informative": 7, "class_sep": separation, "flip_y": noise}
        x, y = make_classification(
            _TRAINING + _KEPT, 16, weights=[1 - prevalence], random_state=seed, **shape
        )
        fitted = _learner(model).fit(x[:_TRAINING], y[:_TRAINING])
        return y[_TRAINING:] == 1, fitted.predict_proba(x[_TRAINING:])[:, 1], x[_TRAINING:]

    return source


@cache
def _neighbourhoods(source, model, n_groups=1200):
    """Rows that are nearest to the same one of a few, so that their errors go together."""
    from sklearn.metrics import pairwise_distances_argmin

    features = source(model)[2]
    nearest = pairwise_distances_argmin(features, features[:n_groups])
    return [np.flatnonzero(nearest == group) for group in range(n_groups)]


def _masses(positive, scores, weights):
    distinct, place = np.unique(scores, return_inverse=True)
    sides = (np.bincount(place, weights * own)[::-1] for own in (positive, ~positive))
    return Masses(distinct[::-1], *sides, 0.5)


@dataclass(frozen=True)
class Real:
    """Two `models` of one `source`. `size` counts rows, or groups if `is_grouped`.

    `unevenness` is the standard deviation of the logs of the rows' weights.
    """

    source: Callable
    models: tuple[str, str]
    size: int
    is_grouped: bool = False
    unevenness: float = 0.0
    kind: str = REAL

    def _weights(self, n):
        return np.random.default_rng(0).lognormal(0, self.unevenness, n)

    def truths(self, model="a"):
        y, scores, _ = self.source(self.models[model == "b"])
        weights = self._weights(len(y)) / self._weights(len(y)).sum()
        if scores.ndim == 1:
            masses = _masses(y, scores, weights)
            # A probability of 0 or 1 that is wrong leaves the fits undefined.
            is_wrong = (scores == ~y).any()
            names = [own for own in _OF_TWO_CLASSES if not (is_wrong and "calibration" in own)]
            return {name: float(BINARY[name](masses)) for name in names}
        k = scores.shape[1]
        matrix = np.bincount(y * k + scores.argmax(axis=1), weights, k * k).reshape(k, k)
        classes = [_masses(y == own, scores[:, own], weights) for own in range(k)]
        return {
            "f1_macro": float(MULTICLASS["f1_macro"](matrix)),
            "roc_auc_macro": float(MEAN_CURVES["roc_auc_macro"](classes)),
            "log_loss": float(weights @ surprise(scores[np.arange(len(y)), y])),
        }

    def draw(self, rng):
        """The arguments of `fasteval.compare`."""
        (y, a, _), (_, b, _) = map(self.source, self.models)
        rows, given = rng.integers(len(y), size=self.size), {}
        if self.is_grouped:
            members = _neighbourhoods(self.source, self.models[0])
            chosen = [members[own] for own in rng.integers(len(members), size=self.size)]
            rows = np.concatenate(chosen)
            given["groups"] = np.repeat(np.arange(self.size), list(map(len, chosen)))
        if self.unevenness:
            given["sample_weight"] = self._weights(len(y))[rows]
        given |= {"threshold": 0.5} if a.ndim == 1 else {"labels": list(range(a.shape[1]))}
        return {"y_true": y[rows], "y_score": {"a": a[rows], "b": b[rows]}, **given}
