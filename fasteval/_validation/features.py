"""A raw table of features: models that can fit it, and columns that would spoil their scores."""

import re
from importlib import import_module
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, suggestion
from fasteval._validation.models import is_unseeded

BUILT_IN = {
    "knn": ("neighbors", "KNeighborsClassifier", {}),
    "tree": ("tree", "DecisionTreeClassifier", {}),
    "bayes": ("naive_bayes", "GaussianNB", {}),
    "logistic": ("linear_model", "LogisticRegression", {"max_iter": 1000}),
    "forest": ("ensemble", "RandomForestClassifier", {}),
    "svm": ("svm", "SVC", {}),
}
_MOST_CATEGORIES = 50
_SMOOTHING = 0.05

_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z](Id|ID)")
_FEWEST_IDS = 20
_NEARLY_ALL = 0.9
# Neighbouring rows differ in class at most this often, as a share of what chance would give. It is
# what a column gives that is right in about 99 rows of 100.
_MOST_CHANGES = 0.05
_FEWEST_EXPECTED = 12  # With fewer, chance alone could do as well.
_ROWS_PER_VALUE = 5


def estimator_named(name: str) -> Any:
    """A built-in model, or what `module:name` holds. A class or a function is called."""
    if name in BUILT_IN:
        module, kind, options = BUILT_IN[name]
        return getattr(import_module(f"sklearn.{module}"), kind)(**options)
    module, colon, attribute = name.partition(":")
    if not (colon and all(part.isidentifier() for part in [*module.split("."), attribute])):
        raise InputError(
            f"There is no model {name!r}. {suggestion(name, BUILT_IN)} One of your own is written "
            "module:name, as in sklearn.ensemble:ExtraTreesClassifier."
        )
    try:
        found = getattr(import_module(module), attribute)
        is_made = hasattr(found, "fit") and not isinstance(found, type)
        found = found if is_made or not callable(found) else found()
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == module.split(".")[0]
        remedy = " Install it or, for a file in this folder, set PYTHONPATH=." * is_absent
        reason = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise InputError(f"Model {name!r} cannot be loaded: {reason}.{remedy}") from error
    if not (hasattr(found, "fit") and hasattr(found, "predict")):
        raise InputError(
            f"Model {name!r} gives a {type(found).__name__}, which lacks fit or predict. Name a "
            "classifier, its class, or a function that returns one."
        )
    return found


def prepared(name: str, estimator: Any, X: Array, is_text: Array) -> Any:
    """The estimator behind its preparation, all of which is fitted on the training rows alone."""
    from sklearn.base import clone
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    filled = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    spread = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MOST_CATEGORIES, sparse_output=False
    )
    if name == "bayes" and (is_text.any() or np.isnan(X).any()):
        # An indicator that is constant within a class would otherwise outweigh all the others.
        estimator = clone(estimator).set_params(var_smoothing=_SMOOTHING)
    columns = make_column_transformer(
        (make_pipeline(filled, StandardScaler()), np.flatnonzero(~is_text)),
        (spread, np.flatnonzero(is_text)),
    )
    has_tags = hasattr(estimator, "__sklearn_tags__")
    return make_pipeline(columns, estimator) if has_tags else _Chain(columns, estimator)


class _Chain:
    """A pipeline that ends in an object which scikit-learn's own would refuse."""

    def __init__(self, columns: Any, estimator: Any) -> None:
        self.columns, self.estimator = columns, estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        seed = {"random_state": None} if deep and is_unseeded(self.estimator) else {}
        return {"columns": self.columns, "estimator": self.estimator} | seed

    def set_params(self, random_state: int) -> None:
        self.estimator.random_state = random_state

    def fit(self, X: Array, y: Array) -> None:
        self.estimator.fit(self.columns.fit_transform(X), y)

    def __getattr__(self, name: str) -> Any:
        if name not in ("classes_", "predict", "predict_proba", "decision_function"):
            raise AttributeError(name)
        own = getattr(self.estimator, name)
        return own if name == "classes_" else lambda X: own(self.columns.transform(X))


def identifies(name: str, values: Array, is_text: bool) -> str | None:
    """What the column identifies: "rows", "groups" of them, or None."""
    present = values[~np.isnan(values)]
    n_distinct, is_named = len(np.unique(present)), bool(_ID.fullmatch(name))
    if n_distinct < min(_FEWEST_IDS, len(values)) or (present % 1).any():
        return None
    if n_distinct < _NEARLY_ALL * len(present):
        return "groups" if is_named else None
    if is_named or is_text:
        return "rows"
    # Whole numbers that count the rows are all distinct, and in order or close together.
    is_counter = (np.diff(present) > 0).all() or np.ptp(present) < 2 * n_distinct
    return "rows" if n_distinct == len(values) >= _FEWEST_IDS and is_counter else None


def gives_class_away(values: Array, is_text: bool, truth: Array) -> bool:
    """Whether the column alone tells the class: by its value, by thresholds or by being empty.

    Rows are put in the column's order, where such a column leaves the classes in runs.
    """
    # Equal values come in a fixed random order, since a file may be sorted by class.
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    values, truth = np.nan_to_num(values[order], nan=np.inf), truth[order]
    n_present = int(np.isfinite(values).sum())
    for n in {len(values), n_present if 2 * n_present >= len(values) else len(values)}:
        is_equal, changes = values[1:n] == values[: n - 1], truth[1:n] != truth[: n - 1]
        shares = np.bincount(truth[:n]) / n
        chance, n_equal = 1 - shares @ shares, int(is_equal.sum())
        tries = [] if is_text else [(changes.sum() - np.count_nonzero(shares) + 1, n - 1)]
        if (n - n_equal) * _ROWS_PER_VALUE <= n:
            tries.append((changes[is_equal].sum(), n_equal))
        for n_changes, n_pairs in tries:
            if chance * n_pairs >= max(_FEWEST_EXPECTED, n_changes / _MOST_CHANGES):
                return True
    return False
