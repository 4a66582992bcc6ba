"""What a fitted estimator says about some rows, checked and put in the order of the classes."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import Coded, factorize
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.extents import excess_error
from fasteval._rows.sample import shared_epsilon
from fasteval._rows.scores import Scale, checked_threshold

# The keys are what metrics need: "labels" as class indexes, and "scores" and "probabilities" with a
# column for each class.
Outputs: TypeAlias = dict[str, Array]

_ROUNDING = 1e-6


class NotFinite(InputError):
    """A fitted estimator's output holds NaN or infinity."""


def read_threshold(threshold: Any, classes: Classes) -> Any:
    if threshold is None:
        return None
    if len(classes) > 2:
        raise InputError(
            f"`threshold` decides between two classes, but there are {len(classes):,}: "
            f"{listing(classes.labels)}. Leave it out, or code `y` as one class and the rest."
        )
    classes.require_positive("A threshold")
    return checked_threshold(threshold)


def predict(
    fitted: Any,
    X: Any,
    n_rows: int,
    classes: Classes,
    trained_on: Array,
    needs: Collection[str],
    threshold: Any,
) -> Outputs:
    """The outputs in `needs`. The labels `trained_on` stand in for a missing `classes_`."""
    outputs = {}
    methods = {need: _method(need, fitted, classes) for need in needs if need != "labels"}
    if "labels" in needs and threshold is None:
        outputs["labels"] = _class_indexes(fitted.predict(X), n_rows, classes)
    elif "labels" in needs:
        methods["labels"] = _method_to_cut(fitted, threshold)
    if not methods:
        return outputs
    learnt = np.asarray(fitted.classes_ if hasattr(fitted, "classes_") else np.unique(trained_on))
    columns = _encoded(factorize(learnt), classes, "its classes_ hold")
    answers = {
        method: _by_class(getattr(fitted, method)(X), method, n_rows, columns, len(classes))
        for method in set(methods.values())
    }
    outputs |= {need: answers[method] for need, method in methods.items()}
    if "labels" in methods:
        positive = classes.require_positive("A threshold")
        scores = outputs["labels"][:, positive]
        is_called = Scale.of(scores).reaches(scores, threshold)
        outputs["labels"] = np.where(is_called, positive, 1 - positive).astype(np.uint8)
    return outputs


def joined(parts: Sequence[Outputs]) -> Outputs:
    return {need: np.concatenate([part[need] for part in parts]) for need in parts[0]}


def at_rows(outputs: Outputs, rows: Array) -> Outputs:
    return {need: output.take(rows, axis=0) for need, output in outputs.items()}


def epsilon_of(models: Iterable[Outputs]) -> float:
    """Where the probabilities of all these models are clipped before a logarithm."""
    return shared_epsilon(own["probabilities"] for own in models if "probabilities" in own)


def _method_to_cut(fitted: Any, threshold: Any) -> str:
    """As in scikit-learn, a threshold is a probability wherever the model gives those."""
    if hasattr(fitted, "predict_proba"):
        if not 0 <= threshold <= 1:
            raise InputError(
                f"`threshold` is {threshold}, but it applies to predict_proba. Give a probability "
                "from 0 to 1"
            )
        return "predict_proba"
    if not hasattr(fitted, "decision_function"):
        raise InputError(
            "it has no predict_proba or decision_function for `threshold` to apply to. Leave that "
            "out, or give a model that has one"
        )
    if 0 < threshold < 1:
        raise InputError(
            f"it has no predict_proba, and `threshold={threshold}` looks like a probability, which "
            "its decision_function is not. Wrap it in a CalibratedClassifierCV or, to cut the "
            "margin there, in a FixedThresholdClassifier in place of `threshold`"
        )
    return "decision_function"


def _method(need: str, fitted: Any, classes: Classes) -> str:
    """The name of the estimator's method that gives scores or probabilities.

    Two classes are ranked best by `decision_function`, which never saturates at 0 or 1. More
    classes need the common scale of `predict_proba`.
    """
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
        raise NotFinite(f"{method} returned NaN or infinity. It must give finite numbers")
    if is_probability and not -_ROUNDING <= values.min() <= values.max() <= 1 + _ROUNDING:
        raise InputError("predict_proba returned values outside 0 to 1. It must give probabilities")
    if is_probability and (error := excess_error(values)):
        raise InputError(
            f"predict_proba returned a row whose sum misses 1 by {error:.3g}. It must add up to 1"
        )
    lowest = 0 if is_probability else np.finfo(values.dtype).min
    matched = np.full((n_rows, n_classes), lowest, values.dtype)
    matched[:, columns] = values
    return matched
