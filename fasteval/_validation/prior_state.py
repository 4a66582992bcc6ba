"""Signs that an estimator has learnt something which cloning does not take away.

scikit-learn's `clone` rebuilds an estimator from its parameters, but copies any other object with
all that it holds. If that was fitted on these rows, every split's model has seen its test rows.
"""

import copy
import inspect
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from fasteval._inputs.errors import InputError
from fasteval._validation.data import Data, global_stream
from fasteval._validation.outputs import predict

_MOST_ROWS = 1_000
_MOST_SETTINGS = 20  # A longer argument may hold what was learnt.
_N_NEW = 20  # new instances, which show how well random initial weights can predict
_BEYOND_CHANCE = 4  # standard deviations
_CONTAINERS = (list, tuple, set, frozenset, Mapping)


def require_unfitted(name: Any, estimator: Any, data: Data) -> None:
    parts = [part for part in _copied_parts(estimator) if any(map(_is_data, _within(part)))]
    if not parts:
        return
    with warnings.catch_warnings(action="ignore"), global_stream(0):
        fitted = next((part for part in parts if _shows_a_fit(part)), None)
        if fitted is None and _predicts_already(estimator, parts, data):
            fitted = parts[0]
    if fitted is not None:
        raise InputError(
            f"Model {name!r} seems to be fitted already, and cloning does not reset its "
            f"{type(fitted).__name__}, so it may have seen the test rows. Give an unfitted one or, "
            "if it has never seen these rows, `pretrained=True`."
        )


def _copied_parts(value: Any) -> Iterator[Any]:
    """What can learn in an estimator, its parameters and its grids, unless `clone` rebuilds it."""
    if isinstance(value, _CONTAINERS) or (isinstance(value, np.ndarray) and value.dtype == object):
        inner = value.values() if isinstance(value, Mapping) else getattr(value, "flat", value)
    elif isinstance(value, type):
        return
    else:
        is_rebuilt = hasattr(value, "get_params")
        can_learn = hasattr(value, "fit") or hasattr(value, "state_dict")
        if can_learn and (not is_rebuilt or _is_frozen(value)):
            yield value
        inner = value.get_params(deep=False).values() if is_rebuilt else ()
    for own in inner:
        yield from _copied_parts(own)


def _is_frozen(part: Any) -> bool:
    from sklearn.base import clone

    try:
        return clone(part) is part
    except Exception:  # The first fit reports why it cannot be cloned.
        return False


def _attributes(value: Any) -> Mapping[str, Any]:
    if isinstance(value, type | ModuleType) or inspect.isroutine(value):
        return {}
    slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
    return slots | getattr(value, "__dict__", {})


def _within(value: Any) -> Iterator[Any]:
    """An object and all that it holds. The start of a long container stands for the rest."""
    pending, seen = [value], {}
    while pending:
        own = pending.pop()
        if id(own) in seen:
            continue
        seen[id(own)] = own  # Holding it keeps its id from being used again.
        yield own
        if isinstance(own, _CONTAINERS):
            items = own.values() if isinstance(own, Mapping) else own
            pending += [item for item, _ in zip(items, range(100), strict=False)]
        elif not hasattr(own, "shape"):
            pending += _attributes(own).values()


def _is_data(value: Any) -> bool:
    """Whether it is a container with something in it, or an array that is not all zeros."""
    if isinstance(value, np.ndarray):
        return bool(value.any() if value.dtype.kind in "biuf" else value.size)
    if isinstance(value, _CONTAINERS):
        return len(value) > 0
    return isinstance(shape := getattr(value, "shape", ()), tuple) and len(shape) > 0


def _shows_a_fit(part: Any) -> bool:
    """Whether it holds a fitted scikit-learn estimator, or data where a new instance has none."""
    for own in _within(part):
        if not isinstance(own, type) and hasattr(type(own), "get_params"):
            learnt = _attributes(own).keys() - inspect.signature(type(own)).parameters.keys()
            if any(re.fullmatch("[^_].*_", k) and getattr(own, k) is not None for k in learnt):
                return True
    if (new := _rebuilt(part)) is None:
        return False
    blank = _attributes(new)
    return any(
        any(map(_is_data, _within(value))) and not any(map(_is_data, _within(blank.get(key))))
        for key, value in _attributes(part).items()
    )


def _rebuilt(part: Any) -> Any:
    """A new instance with the same arguments, or None if those are lost or could hold a fit."""
    held = {key.lstrip("_"): value for key, value in _attributes(part).items()}
    try:
        arguments = {key: held[key] for key in inspect.signature(type(part)).parameters}
        data = filter(_is_data, _within(arguments))
        if any(hasattr(own, "shape") or len(own) > _MOST_SETTINGS for own in data):
            return None
        return type(part)(**copy.deepcopy(arguments))
    except Exception:
        return None


def _predicts_already(estimator: Any, parts: list[Any], data: Data) -> bool:
    """Whether, before any fit, it beats both chance and new instances of its class."""
    if not (skill := _skill(estimator, data)) > _BEYOND_CHANCE:
        return False
    if parts[0] is not estimator or _rebuilt(estimator) is None:
        return True
    new = [_skill(_rebuilt(estimator), data) for _ in range(_N_NEW)]
    return bool(skill > max(new) and skill > np.mean(new) + _BEYOND_CHANCE * np.std(new, ddof=1))


def _skill(estimator: Any, data: Data) -> float:
    """The z of its accuracy against that on shuffled labels, or 0 if it cannot predict yet."""
    rows = np.random.default_rng(0).choice(len(data), min(len(data), _MOST_ROWS), replace=False)
    try:
        X, twin = data.features(rows), copy.deepcopy(estimator)
        said = predict(twin, X, len(rows), data.classes, data.labels, ["labels"], None)["labels"]
    except Exception:
        return 0.0
    truth = data.truth[rows]
    p, q = (np.bincount(own, minlength=len(data.classes)) / len(rows) for own in (truth, said))
    chance = float(p @ q)
    variance = (chance + chance**2 - float(p * q @ (p + q))) / len(rows)
    return (float(np.mean(said == truth)) - chance) / math.sqrt(max(variance, 1 / len(rows) ** 2))
