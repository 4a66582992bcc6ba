"""What a fitted estimator says about some rows, checked and put in the order of the classes."""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import Coded, factorize
from fasteval._inputs.errors import InputError, listing
from fasteval._validation.data import Data

# By what a metric needs. "labels" are class indexes; "scores" and "probabilities" are (n, K).
Outputs: TypeAlias = dict[str, Array]

_ROUNDING = 1e-6


def predict(
    fitted: Any, X: Any, n_rows: int, data: Data, train: Array, needs: Collection[str]
) -> Outputs:
    classes = data.classes
    outputs = {"labels": _class_indexes(fitted.predict(X), n_rows, classes)}
    methods = {need: _method(need, fitted, classes) for need in needs if need != "labels"}
    if not methods:
        return outputs
    learnt = np.asarray(
        fitted.classes_ if hasattr(fitted, "classes_") else np.unique(data.y(train))
    )
    columns = _encoded(factorize(learnt), classes, "its classes_ hold")
    answers = {
        method: _by_class(getattr(fitted, method)(X), method, n_rows, columns, len(classes))
        for method in set(methods.values())
    }
    return outputs | {need: answers[method] for need, method in methods.items()}


def joined(parts: Sequence[Outputs]) -> Outputs:
    return {need: np.concatenate([part[need] for part in parts]) for need in parts[0]}


def _method(need: str, fitted: Any, classes: Classes) -> str:
    """Margins rank two classes best, as they never saturate. More need a common scale."""
    methods = ["predict_proba"]
    if need == "scores":
        methods.insert(0 if len(classes) == 2 else 1, "decision_function")
    method = next((method for method in methods if hasattr(fitted, method)), None)
    if method is None:
        raise InputError(
            f"it has no {' or '.join(methods)}, which metrics of {need} need. Leave those out of "
            "`metrics`, or give a model that has it, such as a CalibratedClassifierCV"
        )
    if method == "decision_function" and len(classes) > 2 and _scores_pairs(fitted, set()):
        raise InputError('it scores pairs of classes. Set decision_function_shape="ovr"')
    return method


def _scores_pairs(part: Any, seen: set[int]) -> bool:
    """Whether a fitted estimator's `decision_function` has a column for each pair of classes.

    Three classes make three pairs, so the shape cannot tell. A search may have chosen the
    setting, so this looks at the fitted parts and not at the parameters that the user gave.
    """
    if id(part) in seen:
        return False
    seen.add(id(part))
    if isinstance(part, list | tuple):
        return any(_scores_pairs(item, seen) for item in part if hasattr(item, "fit"))
    if not hasattr(part, "fit"):
        return False
    if getattr(part, "decision_function_shape", None) == "ovo":
        return len(getattr(part, "classes_", ())) > 2
    attributes = getattr(part, "__dict__", {})
    if "final_estimator_" in attributes:  # In a stack or a pipeline, only the last part scores.
        return _scores_pairs(part.final_estimator_, seen)
    if hasattr(part, "named_steps"):
        return _scores_pairs(part.steps[-1][1], seen)
    return any(_scores_pairs(inner, seen) for inner in attributes.values())


def _class_indexes(predicted: Any, n_rows: int, classes: Classes) -> Array:
    labels = np.asarray(predicted)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"predict returned shape {labels.shape} for {n_rows:,} rows. It must give a label a row"
        )
    return np.array(_encoded(factorize(labels.ravel()), classes, "predict returned"))


def _encoded(column: Coded, classes: Classes, subject: str) -> Array:
    known = set(classes.labels)
    if unknown := [value for value in column.values.tolist() if value not in known]:
        raise InputError(
            f"{subject} {listing(unknown)}, but the classes in `y` are {listing(classes.labels)}. "
            "Give a classifier that predicts those labels"
        )
    return classes.encode(column)


def _by_class(answer: Any, method: str, n_rows: int, columns: Array, n_classes: int) -> Array:
    """A column for every class. One that training lacked gets the lowest possible score."""
    values = np.asarray(answer)
    values = values if values.dtype.kind == "f" else values.astype(float)
    is_probability = method == "predict_proba"
    if len(columns) == 2 and values.shape in ((n_rows,), (n_rows, 1)):
        values = np.column_stack([1 - values if is_probability else -values, values])
    if values.shape != (n_rows, len(columns)):
        raise InputError(
            f"{method} returned shape {values.shape}. It must give a column for each class that "
            f"was trained on: ({n_rows}, {len(columns)})"
        )
    if not np.isfinite(values).all():
        raise InputError(f"{method} returned NaN or infinity. It must give finite numbers")
    if is_probability and not -_ROUNDING <= values.min() <= values.max() <= 1 + _ROUNDING:
        raise InputError("predict_proba returned values outside 0 to 1. It must give probabilities")
    lowest = 0 if is_probability else np.finfo(values.dtype).min
    matched = np.full((n_rows, n_classes), lowest, values.dtype)
    matched[:, columns] = values
    return matched
