"""An estimator's own cross-validation, within a bootstrap resample.

A resample holds copies of rows. With a row on both sides of an inner split, a search would choose
whichever candidate memorizes best.
"""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError
from fasteval._validation.data import Data
from fasteval._validation.seeds import is_splitter


def inner_cvs(name: Any, estimator: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The `cv` parameters whose splits must be drawn for the estimator, by their full names."""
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
