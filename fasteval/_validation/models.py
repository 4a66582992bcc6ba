"""The user's estimators, and fresh, seeded copies of them."""

import copy
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError
from fasteval._validation.data import Data
from fasteval._validation.prior_state import require_unfitted


@dataclass(frozen=True)
class NamedEstimator:
    """A named estimator, and what must be known to fit it.

    `unseeded` holds the parameters to seed: None for a `random_state`, or an inner splitter.
    `unshuffled` names those of them whose owner has `shuffle=False`. `routing` is the setting of
    scikit-learn's metadata routing under which `fit` takes `groups`, or None if it takes none.
    `inner` holds the `cv` parameters that must keep the copies of a resampled row together.
    """

    name: Any
    estimator: Any
    unseeded: dict[str, Any]
    unshuffled: frozenset[str]
    takes_kernel: bool
    routing: bool | None
    inner: dict[str, Any]

    def fit(self, data: Data, train: Array, seeds: Sequence[int]) -> Any:
        """A seeded copy of the estimator, fitted on the rows `train`.

        Some estimators refuse a seed, above all where they do not shuffle. Others need one even
        then, as a network does for its first weights. Only a failed fit tells them apart.
        """
        settings = {
            name: seed if splitter is None else seeded_splitter(splitter, seed)
            for (name, splitter), seed in zip(self.unseeded.items(), seeds, strict=True)
        }
        while True:
            try:
                return self._fit_copy(settings, data, train)
            except (TypeError, ValueError) as error:
                if not settings or not re.search(r"random.state|seed", str(error), re.IGNORECASE):
                    raise
            refused = self.unshuffled.intersection(settings) or settings
            settings = {name: value for name, value in settings.items() if name not in refused}

    def _fit_copy(self, settings: dict[str, Any], data: Data, train: Array) -> Any:
        from sklearn import config_context
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        settings = settings | {
            key: with_copies_together(settings.get(key, cv), data, train)
            for key, cv in self.inner.items()
        }
        if settings and _has_parameters(estimator):
            estimator.set_params(**settings)
        elif settings:
            estimator.random_state = settings["random_state"]
        X, y = data.features(train, train if self.takes_kernel else None), data.y(train)
        if self.routing is None or data.groups is None:
            estimator.fit(X, y)
        else:
            with config_context(enable_metadata_routing=self.routing):
                estimator.fit(X, y, groups=np.asarray(data.groups[train]))
        return estimator


def read_models(
    estimators: Any, data: Data, *, is_bootstrap: bool, pretrained: bool
) -> list[NamedEstimator]:
    if hasattr(estimators, "fit"):
        estimators = {type(estimators).__name__: estimators}
    if not isinstance(estimators, Mapping) or not estimators:
        raise InputError(
            "`estimators` must be one estimator, or a dict of one or more by name, such as "
            f'{{"svm": SVC()}}, not {estimators!r:.80}.'
        )
    models = [_read_model(name, own, data, is_bootstrap) for name, own in estimators.items()]
    if not pretrained:
        for model in models:
            require_unfitted(model.name, model.estimator, data)
    return models


def _read_model(name: Any, estimator: Any, data: Data, is_bootstrap: bool) -> NamedEstimator:
    if isinstance(estimator, type):
        kind = estimator.__name__
        raise InputError(f"`estimators` holds the class {kind}. Give an instance: {kind}().")
    for method in ("fit", "predict"):
        if not hasattr(estimator, method):
            raise InputError(
                f"Model {name!r} is a {type(estimator).__name__}, which has no {method} method. "
                "Give a classifier, or a pipeline that ends in one."
            )
    if _has_parameters(estimator):
        parameters = estimator.get_params(deep=True)
    else:
        parameters = {"random_state": None} if is_unseeded(estimator) else {}
    unseeded = {
        key: value
        for key, value in parameters.items()
        if (key.rpartition("__")[2] == "random_state" and value is None)
        or (is_splitter(value) and is_unseeded(value))
    }
    unshuffled = frozenset(
        key
        for key in unseeded
        if parameters.get(key.removesuffix("random_state") + "shuffle") is False
    )
    takes_kernel = _takes_kernel(estimator)
    if takes_kernel and getattr(data.X, "shape", None) != (len(data), len(data)):
        raise InputError(
            f"Model {name!r} takes a precomputed kernel or distances, so `X` must be an array or "
            f"a sparse matrix of shape ({len(data)}, {len(data)})."
        )
    routing = None if data.groups is None else _routing_for_groups(estimator)
    inner = inner_cvs(name, estimator, parameters) if is_bootstrap else {}
    return NamedEstimator(name, estimator, unseeded, unshuffled, takes_kernel, routing, inner)


def _routing_for_groups(estimator: Any) -> bool | None:
    """Whether to turn metadata routing on to pass `groups`. None if nothing asks for them."""
    try:
        return True if asks_for_groups(estimator, "fit") else None
    except NotImplementedError:
        # Some part has no routing, but a search still hands `groups` to its own splitter.
        return False if asks_for_groups(getattr(estimator, "cv", None), "split") else None


def _has_parameters(estimator: Any) -> bool:
    return hasattr(estimator, "get_params") and hasattr(estimator, "set_params")


def _takes_kernel(estimator: Any) -> bool:
    from sklearn.utils import get_tags

    try:
        return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise
    except AttributeError:  # a mixin without BaseEstimator has no tags
        return False


def inner_cvs(name: Any, estimator: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The `cv` parameters whose splits must be drawn for the estimator, by their full names.

    A bootstrap resample holds copies of rows. With a row on both sides of an inner split, a search
    would choose whichever candidate memorizes best.
    """
    found = {}
    for key, cv in parameters.items():
        *path, last = key.split("__")
        if last != "cv" or isinstance(cv, str | bool) or asks_for_groups(cv, "split"):
            continue  # The copies of a row share its group.
        if _cuts_runs(cv, key.removesuffix("cv"), parameters):
            continue
        holders = [parameters.get("__".join(path[:n]), estimator) for n in range(len(path))]
        is_rule = cv is None or isinstance(cv, numbers.Integral) or is_splitter(cv)
        if not is_rule or not all(map(_passes_every_row, holders)):
            raise InputError(
                f"Model {name!r} splits its training rows again, by its {key!r}, and the copies of "
                'a row in a bootstrap resample cannot be kept together there. Use `cv="kfold"`.'
            )
        found[key] = cv
    return found


def with_copies_together(cv: Any, data: Data, train: Array) -> list[tuple[Array, ...]]:
    """The splits of the distinct rows in `train`, as the positions of all their copies."""
    from sklearn.model_selection import check_cv

    rows, places = np.unique(train, return_inverse=True)
    pairs = check_cv(cv, data.y(rows), classifier=True).split(data.features(rows), data.y(rows))
    return [tuple(np.flatnonzero(np.isin(places, side)) for side in pair) for pair in pairs]


def asks_for_groups(asker: Any, method: str) -> bool:
    from sklearn import config_context
    from sklearn.utils.metadata_routing import get_routing_for_object

    with config_context(enable_metadata_routing=True):
        return bool(get_routing_for_object(asker).consumes(method, ["groups"]))


def _cuts_runs(cv: Any, prefix: str, parameters: Mapping[str, Any]) -> bool:
    """Whether each fold is a run of rows. A resample is in order, so copies are then together."""
    from sklearn.model_selection import TimeSeriesSplit

    if is_splitter(cv):
        return getattr(cv, "shuffle", True) is False or isinstance(cv, TimeSeriesSplit)
    if cv is None and {f"{prefix}alphas", f"{prefix}store_cv_results"} <= parameters.keys():
        return False  # For a ridge, None means leave-one-out.
    is_count = cv is None or isinstance(cv, numbers.Integral)
    return is_count and parameters.get(f"{prefix}shuffle", False) is False


def _passes_every_row(holder: Any) -> bool:
    """Whether it is a pipeline, none of whose steps resamples the rows."""
    steps = getattr(holder, "named_steps", None)
    return steps is not None and not any(hasattr(step, "fit_resample") for step in steps.values())


def is_splitter(value: Any) -> bool:
    return hasattr(value, "split") and not isinstance(value, str | bytes | type)


def is_unseeded(value: Any) -> bool:
    return getattr(value, "random_state", 0) is None


def seeded_splitter(splitter: Any, seed: int) -> Any:
    """A splitter that gives the same splits on every run. The user's is left as it was."""
    if not hasattr(splitter, "random_state"):
        return splitter
    twin = copy.copy(splitter)
    twin.random_state = seed if is_unseeded(splitter) else copy.deepcopy(splitter.random_state)
    return twin
