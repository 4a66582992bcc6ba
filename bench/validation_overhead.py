"""What validation costs beyond the fits: six metrics of a trivial model on 10 x 10 folds."""

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate

import fasteval as fe

N_FOLDS = N_REPEATS = 10
# fasteval's name for each metric, and scikit-learn's.
METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "f1",
    "mcc": "matthews_corrcoef",
}


def make_data(n_rows=100_000):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 4)), rng.integers(2, size=n_rows)


def _model():
    # It guesses at random: for a constant guess, some of the metrics are undefined.
    return DummyClassifier(strategy="stratified", random_state=0)


def _folds():
    return RepeatedStratifiedKFold(n_splits=N_FOLDS, n_repeats=N_REPEATS, random_state=0)


def bare_loop(X, y):
    """Split, fit and predict, and score nothing."""
    return [
        _model().fit(X[train], y[train]).predict(X[test]) for train, test in _folds().split(X, y)
    ]


def with_fasteval(X, y):
    return fe.validate(_model(), X, y, cv=_folds(), metrics=list(METRICS), progress=False)


def with_scikit_learn(X, y):
    return cross_validate(_model(), X, y, cv=_folds(), scoring=METRICS)
