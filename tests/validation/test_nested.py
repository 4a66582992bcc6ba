"""Estimators with parts of their own: searches, pipelines and inner splitters."""

import numpy as np
import pytest

import fasteval as fe

pytest.importorskip("sklearn")

import joblib
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

PAIRS = SVC(kernel="linear", decision_function_shape="ovo")


def choosing(estimator, **grid):
    return GridSearchCV(estimator, {name: [value] for name, value in grid.items()}, cv=2)


@pytest.mark.parametrize(
    "model",
    [
        choosing(SVC(), decision_function_shape="ovo"),
        make_pipeline(StandardScaler(), choosing(SVC(), decision_function_shape="ovo")),
        choosing(make_pipeline(StandardScaler(), RidgeClassifier()), ridgeclassifier=PAIRS),
        choosing(RFE(SVC(kernel="linear")), estimator__decision_function_shape="ovo"),
    ],
)
def test_scores_of_pairs_are_refused_whoever_chose_them(model, make):
    with pytest.raises(fe.InputError, match="pairs of classes"):
        fe.validate(model, *make(60, 3), cv=2, metrics="roc_auc_macro")


@pytest.mark.parametrize(
    "model",
    [
        choosing(PAIRS, decision_function_shape="ovr"),
        OneVsRestClassifier(PAIRS),
        make_pipeline(RFE(PAIRS, n_features_to_select=2), RidgeClassifier()),
        StackingClassifier([("svm", PAIRS)], RidgeClassifier(), cv=2),
    ],
)
def test_pairs_that_do_not_reach_the_scores_are_accepted(model, make):
    found = fe.validate({"m": model}, *make(150, 3), cv=2, metrics="roc_auc_macro", rng=0)
    assert found["m", "roc_auc_macro"].value > 0.6


class Witness(GroupKFold):
    """Checks that each row comes with its own group, which its last feature also holds."""

    def split(self, X, y=None, groups=None):
        assert groups.tolist() == [f"p{number:02.0f}" for number in X[:, -1]]
        return super().split(X, y, groups)


@pytest.fixture
def grouped(make):
    X, y = make(90)
    numbers = np.random.default_rng(0).integers(15, size=90)
    return np.column_stack([X, numbers]), y, np.array([f"p{number:02}" for number in numbers])


@pytest.mark.parametrize("routing", [True, False])
@pytest.mark.parametrize("wrap", [lambda search: search, make_pipeline])
def test_groups_reach_an_inner_splitter(wrap, routing, grouped):
    X, y, groups = grouped
    model = wrap(GridSearchCV(LogisticRegression(), {"C": [1e-3, 1]}, cv=Witness(2)))
    with sklearn.config_context(enable_metadata_routing=routing):
        found = fe.validate({"m": model}, X, y, cv=3, groups=groups, metrics="accuracy", rng=0)
    with sklearn.config_context(enable_metadata_routing=True):
        theirs = cross_val_score(model, X, y, cv=list(found.splits), params={"groups": groups})
    assert found["m", "accuracy"].scores == pytest.approx(theirs)


@pytest.mark.parametrize("cv", [Witness(2), KFold(2)])
def test_groups_with_a_part_that_has_no_routing(cv, grouped):
    X, y, groups = grouped
    search = GridSearchCV(AdaBoostClassifier(), {"n_estimators": [2]}, cv=cv)
    found = fe.validate({"m": search}, X, y, cv=2, groups=groups, metrics="accuracy", rng=0)
    assert found["m", "accuracy"].n_undefined == 0


class Encoder(TransformerMixin, BaseEstimator):
    """Hands its options to KFold, which refuses a seed unless it shuffles."""

    def __init__(self, shuffle=False, random_state=None):
        self.shuffle, self.random_state = shuffle, random_state

    def fit(self, X, y):
        self.folds_ = KFold(2, shuffle=self.shuffle, random_state=self.random_state)
        return self

    def transform(self, X):
        return X


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(Encoder(), MLPClassifier(3, max_iter=2)),
        MLPClassifier(3, max_iter=2, shuffle=False),
    ],
)
def test_only_the_part_that_refuses_a_seed_goes_without(model, make):
    # On threads nothing seeds the global stream, so only a network's own seed repeats it.
    with joblib.parallel_config("threading", n_jobs=2):
        first, second = (
            fe.validate({"m": model}, *make(), cv=2, metrics="brier", rng=0) for _ in range(2)
        )
    assert first.to_dicts() == second.to_dicts()


def test_a_seed_of_the_users_own_is_not_taken_away(make):
    with pytest.raises(fe.InputError, match="random_state has no effect"):
        fe.validate(make_pipeline(Encoder(random_state=1), SVC()), *make(), cv=2)


@pytest.mark.parametrize("wrap", [lambda search: search, make_pipeline])
@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True)])
def test_the_bootstrap_does_not_make_a_search_choose_to_memorize(make, wrap, cv):
    best = KNeighborsClassifier(31)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 31]}, cv=cv)
    models = {"search": wrap(search), "best": best}
    v = fe.validate(models, *make(600), cv="bootstrap", n_splits=3, metrics="accuracy", rng=0)
    assert v["search", "accuracy"].scores.tolist() == v["best", "accuracy"].scores.tolist()


def test_the_bootstrap_refuses_inner_splits_that_it_cannot_reach(make):
    search = GridSearchCV(SVC(), {"C": [1]}, cv=KFold(2, shuffle=True))
    stack = StackingClassifier([("s", search)], RidgeClassifier())
    with pytest.raises(fe.InputError, match=r"'s__cv'.* Use `cv=\"kfold\"`"):
        fe.validate(stack, *make(), cv="bootstrap")
