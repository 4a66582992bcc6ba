"""The user's estimators, and fresh, seeded copies of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fasteval._inputs.errors import InputError
from fasteval._validation.data import Data
from fasteval._validation.seeds import is_splitter, is_unseeded, seeded_splitter


@dataclass(frozen=True)
class Model:
    """`unseeded` holds the parameters to seed: None for a `random_state`, or an inner splitter."""

    name: Any
    estimator: Any
    unseeded: dict[str, Any]
    takes_kernel: bool
    is_one_versus_one: bool

    def fresh(self, seeds: Sequence[int]) -> Any:
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        settings = {
            name: seed if splitter is None else seeded_splitter(splitter, seed)
            for (name, splitter), seed in zip(self.unseeded.items(), seeds, strict=True)
        }
        if settings and _has_parameters(estimator):
            estimator.set_params(**settings)
        elif settings:
            estimator.random_state = settings["random_state"]
        return estimator


def read_models(estimators: Any, data: Data) -> list[Model]:
    if hasattr(estimators, "fit"):
        estimators = {type(estimators).__name__: estimators}
    if not isinstance(estimators, Mapping) or not estimators:
        raise InputError(
            "`estimators` must be one estimator, or a dict of one or more by name, such as "
            f'{{"svm": SVC()}}, not {estimators!r:.80}.'
        )
    return [_read_model(name, estimator, data) for name, estimator in estimators.items()]


def _read_model(name: Any, estimator: Any, data: Data) -> Model:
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
    shapes = [value for key, value in parameters.items() if key.endswith("decision_function_shape")]
    takes_kernel = _takes_kernel(estimator)
    if takes_kernel and getattr(data.X, "shape", None) != (len(data), len(data)):
        raise InputError(
            f"Model {name!r} takes a precomputed kernel or distances, so `X` must be an array or "
            f"a sparse matrix of shape ({len(data)}, {len(data)})."
        )
    return Model(name, estimator, unseeded, takes_kernel, "ovo" in shapes)


def _has_parameters(estimator: Any) -> bool:
    return hasattr(estimator, "get_params") and hasattr(estimator, "set_params")


def _takes_kernel(estimator: Any) -> bool:
    from sklearn.utils import get_tags

    try:
        return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise
    except AttributeError:  # a mixin without BaseEstimator has no tags
        return False
