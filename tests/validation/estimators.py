"""Small estimators that owe nothing to scikit-learn."""

import os
import warnings

import numpy as np


class Nearest:
    """One nearest neighbour, with only `fit` and `predict`."""

    def fit(self, X, y):
        self.X, self.y = np.asarray(X), y

    def predict(self, X):
        return self.y[np.square(np.asarray(X)[:, None] - self.X).sum(-1).argmin(1)]


class Unfittable(Nearest):
    def fit(self, X, y):
        raise AssertionError("bad input must be refused before any fit")


class Guesser(Nearest):
    """Draws from its own `random_state`."""

    random_state = None

    def predict(self, X):
        return np.random.default_rng(self.random_state).choice(self.y, len(X))


class GlobalGuesser(Nearest):
    def predict(self, X):
        return np.random.choice(self.y, len(X))  # noqa: NPY002


class Grumbler(Nearest):
    def fit(self, X, y):
        warnings.warn(f"no convergence in process {os.getpid()}", FutureWarning, stacklevel=1)
        super().fit(X, y)


class AwkwardError(Exception):
    """Cannot be unpickled, as its arguments are not those it passes on."""

    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


class Fails(Nearest):
    """Fails when the row whose first feature is 0 is held out."""

    def __init__(self, awkward=False):
        self.awkward = awkward

    def fit(self, X, y):
        if 0 not in X[:, 0]:
            raise AwkwardError("this", "that") if self.awkward else ZeroDivisionError("no row 0")
        super().fit(X, y)


class Answers(Nearest):
    """Answers each named method with a function of the number of rows."""

    def __init__(self, **answers):
        for method, answer in answers.items():
            setattr(self, method, lambda X, answer=answer: answer(len(X)))
