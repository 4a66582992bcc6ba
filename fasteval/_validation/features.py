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

_ID = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z](Id|ID)"
    r"|(?i:(patient|subject|participant|person|speaker|user|customer)"
    r"[\W_]*(id|no|nr|num|number|code|key|name)?\W*)"
)
_FEWEST_IDS, _FEWEST_NAMED_IDS = 20, 6
_NEARLY_ALL = 0.9
# Neighbouring rows differ in class at most this often, as a share of what chance would give. It is
# what a column gives that is right in about 99 rows of 100.
_MOST_CHANGES = 0.05
_FEWEST_EXPECTED = 12  # With fewer, chance alone could do as well.
_ROWS_PER_VALUE = 5
# Rows of one value differ in class less often than chance by so many standard errors, and at most
# this share as often. Groups in which one label in ten differs give 0.36.
_CLEAR, _CLEAR_IF_NAMED = (5, 0.4), (4, 0.75)
_PAIRS_PER_VALUE = 4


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


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def identifies(name: str, values: Array, is_text: bool) -> str | None:
    """What the column identifies, by its name and its values: "rows", "groups" of them, or None."""
    present = values[~np.isnan(values)]
    n_distinct, is_named = len(np.unique(present)), is_named_like_an_id(name)
    if n_distinct < min(_FEWEST_IDS, len(values)) or (present % 1).any():
        return None
    if n_distinct < _NEARLY_ALL * len(present):
        return "groups" if is_named else None
    if is_named or is_text:
        return "rows"
    # Whole numbers that count the rows are all distinct, and in order or close together.
    is_counter = (np.diff(present) > 0).all() or np.ptp(present) < 2 * n_distinct
    return "rows" if n_distinct == len(values) >= _FEWEST_IDS and is_counter else None


def _order(values: Array) -> Array:
    """Equal values come in a fixed random order, since a file may be sorted by class."""
    return np.lexsort((np.random.default_rng(0).random(len(values)), values))


def _pairs(values: Array, groups: Array) -> tuple[Array, Array]:
    """A few pairs of rows for each value that repeats, which a split could divide."""
    order = _order(values)
    ordered = values[order]
    is_early = np.arange(len(order)) - ordered.searchsorted(ordered) < _PAIRS_PER_VALUE
    kept = is_early[:-1] & (ordered[1:] == ordered[:-1]) & (np.diff(groups[order]) != 0)
    return order[:-1][kept], order[1:][kept]


def keeps_class(name: str, values: Array, is_text: bool, truth: Array, groups: Array) -> bool:
    """Whether the column has many values, whose rows mostly share a class as a patient's do."""
    first, second = _pairs(values, groups)
    is_named = is_named_like_an_id(name)
    if len(np.unique(values[first])) < (_FEWEST_NAMED_IDS if is_named else _FEWEST_IDS):
        return False
    shares = np.bincount(truth[first]) / len(first)
    chance = 1 - shares @ shares
    if not (is_text or is_named):  # A measurement also has that class at the next value.
        chance = min(
            chance, np.mean(truth[first[_PAIRS_PER_VALUE:]] != truth[first[:-_PAIRS_PER_VALUE]])
        )
    n_changes, expected = np.count_nonzero(truth[first] != truth[second]), chance * len(first)
    n_errors, most = _CLEAR_IF_NAMED if is_named else _CLEAR
    is_clear = expected - n_changes > n_errors * np.sqrt(expected * (1 - chance))
    return bool(is_clear and n_changes <= most * expected)


def has_alike_rows(values: Array, X: Array, truth: Array, groups: Array) -> bool:
    """Whether rows of one value are much closer in some feature than rows of one class are."""
    first, second = _pairs(values, groups)
    mixed = first[_order(truth[first])]
    within, between = (
        np.nansum(np.abs(X[one] - X[other]), axis=0)
        for one, other in ((first, second), (mixed[1:], mixed[:-1]))
    )
    return bool(
        (
            (within < between / 2)
            & (np.count_nonzero(np.diff(X[mixed], axis=0), axis=0) >= _FEWEST_IDS)
        ).any()
    )


def independent_rows(truth: Array, groups: Array) -> Array:
    """A group of one class counts once, and another as far as its class varies."""
    cells = groups * (truth.max() + 1) + truth
    order = _order(cells)
    places = np.arange(len(order)) - cells[order].searchsorted(cells[order])
    largest = np.zeros(groups.max() + 1, int)
    np.maximum.at(largest, groups[order], places + 1)
    return order[places < np.maximum(np.bincount(groups) - largest, 1)[groups[order]]]


def gives_class_away(
    values: Array, is_text: bool, truth: Array, groups: Array, rows: Array
) -> bool:
    """Whether the column alone tells the class: by its value, by thresholds or by being empty.

    The `independent_rows` are put in the column's order, where such a column leaves the classes in
    runs. Rows of one group are alike without any leak, so only neighbours from two groups count.
    """
    if len(rows) < len(values) and len(np.unique(values[~np.isnan(values)])) <= truth.max() + 1:
        rows = groups = np.arange(len(values))  # A copy of the class is one in however few groups.
    order = rows[_order(values[rows])]
    values, truth = np.nan_to_num(values[order], nan=np.inf), truth[order]
    n_present, are_apart = int(np.isfinite(values).sum()), np.diff(groups[order]) != 0
    for n in {len(values), n_present if 2 * n_present >= len(values) else len(values)}:
        is_equal, counts = values[1:n] == values[: n - 1], are_apart[: n - 1]
        changes = counts & (truth[1:n] != truth[: n - 1])
        shares = np.bincount(truth[:n]) / n
        tries = [] if is_text else [(changes.sum() - np.count_nonzero(shares) + 1, counts.sum())]
        if (n - is_equal.sum()) * _ROWS_PER_VALUE <= n:
            tries.append((changes[is_equal].sum(), counts[is_equal].sum()))
        for n_changes, n_pairs in tries:
            if (1 - shares @ shares) * n_pairs >= max(_FEWEST_EXPECTED, n_changes / _MOST_CHANGES):
                return True
    return False
