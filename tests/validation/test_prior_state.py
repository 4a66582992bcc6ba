"""Estimators that keep what they have learnt when they are cloned."""

import numpy as np
import pytest

import fasteval as fe

pytest.importorskip("sklearn")

from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.tree import DecisionTreeClassifier

X, Y = np.random.default_rng(0).normal(size=(80, 100)), np.arange(80) % 2


class Hoarder:
    """Adds each fit's rows to those that it has, and answers as the nearest of them."""

    def __init__(self, classes=(0, 1)):
        self.classes, self.rows, self.answers = classes, [], []

    def fit(self, X, y):
        self.rows += list(X)
        self.answers += list(y)
        return self

    def predict(self, X):
        return np.array(self.answers)[np.square(X[:, None] - self.rows).sum(-1).argmin(1)]


class Encoder(Hoarder):
    def transform(self, X):
        return self.predict(X)[:, None]

    def __sklearn_tags__(self):
        return BaseEstimator().__sklearn_tags__()


class Network:
    """Starts from random weights, and each fit goes on from the present ones."""

    def __init__(self, width=100):
        self.width, self.weights = width, np.random.normal(size=width) / 100  # noqa: NPY002

    def fit(self, X, y):
        self.weights += np.linalg.lstsq(X, 2 * y - 1 - X @ self.weights, rcond=None)[0]
        return self

    def predict(self, X):
        return (X @ self.weights > 0).astype(int)


class Fixed:
    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.model.predict(X)


class Rule:
    def __init__(self):
        self.weights = np.eye(100)[0]

    def fit(self, X, y):
        return self

    def predict(self, X):
        return (X @ self.weights > 0).astype(int)


def accuracy(model, y=Y, **options):
    found = fe.validate({"m": model}, X, y, cv=4, metrics="accuracy", rng=0, **options)
    return found["m", "accuracy"].value


FITTED = {
    "rows": lambda: Hoarder().fit(X, Y),
    "weights": lambda: Network().fit(X, Y),
    "step": lambda: make_pipeline(Encoder().fit(X, Y), LogisticRegression()),
    "wrapped": lambda: Fixed(DecisionTreeClassifier().fit(X, Y)),
    "wrapped weights": lambda: Fixed(Network().fit(X, Y)),
    "frozen": lambda: FrozenEstimator(DecisionTreeClassifier().fit(X, Y)),
    "in a grid": lambda: GridSearchCV(
        Pipeline([("last", LogisticRegression())]),
        [{"last": [make_pipeline(FrozenEstimator(LogisticRegression().fit(X, Y)))]}],
        cv=2,
    ),
    "calibrated": lambda: CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(X, Y))),
}


@pytest.mark.parametrize("kind", FITTED)
def test_a_fit_that_would_leak_is_refused(kind):
    with pytest.raises(fe.InputError, match=r"'m' seems to be fitted .* `pretrained=True`"):
        accuracy(FITTED[kind]())
    assert accuracy(FITTED[kind](), pretrained=True) > 0.9  # on noise, so that is the leak


@pytest.mark.parametrize("kind", [Hoarder, Network])
def test_an_unfitted_one_is_at_chance_on_noise(kind):
    assert accuracy(kind()) == pytest.approx(0.5, abs=0.2)


def test_a_fit_that_cloning_resets_does_no_harm():
    forest = RandomForestClassifier(5, warm_start=True, random_state=0)
    assert accuracy(forest) == accuracy(forest.fit(X, Y)) < 0.7


def test_a_fixed_rule_is_not_taken_for_a_fit():
    assert accuracy(Rule(), (X[:, 0] > 0).astype(int)) == 1


def test_the_options_repeat_a_pretrained_run():
    model = FrozenEstimator(LogisticRegression().fit(X[:40], Y[:40]))
    v = fe.validate({"m": model}, X[40:], Y[40:], cv=2, metrics="accuracy", pretrained=True)
    assert v["m", "accuracy"].value == pytest.approx(model.score(X[40:], Y[40:]))
    assert fe.validate({"m": model}, X[40:], Y[40:], **v.options).scores() == v.scores()
