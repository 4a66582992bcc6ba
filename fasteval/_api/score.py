"""One metric as a bare number, for loops that call it often."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fasteval._api.bare import checked_value, routine_value
from fasteval._api.evaluate import evaluate
from fasteval._engine.running import summands_in_general
from fasteval._inputs.documented import Column, Frame, with_shared_options
from fasteval._inputs.errors import InputError
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.names import MetricLike, parse_metric

_OMIT = '`nan_policy="omit"`'


@with_shared_options
def score(
    metric: MetricLike,
    y_true: Column | Frame | None = None,
    *,
    y_pred: Column | Frame | None = None,
    y_score: Column | Frame | None = None,
    y_confidence: Column | None = None,
    data: Any = None,
    threshold: float | None = None,
    sample_weight: Column | None = None,
    pos_label: Any = None,
    labels: Sequence[Any] | None = None,
    logits: bool = False,
    multilabel: bool = False,
    multidim: bool = False,
    ignore_index: Any = None,
    background: Any = None,
    lower_is_positive: bool = False,
) -> float:
    """The exact value of one metric, with the checks of `evaluate` and no interval.

    Parameters
    ----------
    metric : str or Metric
        One metric. Where it is undefined the value is NaN, with a warning.
    y_true : array_like, optional
        The true labels. A mean of each row's own result needs none.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If a column has a bad value, or the metric does not fit the columns or has several values.

    Examples
    --------
    >>> import fasteval as fe
    >>> fe.score("roc_auc", [0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
    0.75
    """
    is_routine = labels is y_confidence is data is ignore_index is background is None
    is_routine = is_routine and lower_is_positive is logits is multilabel is multidim is False
    if is_routine and y_true is not None and isinstance(metric, str) and _is_of_the_truth(metric):
        value = routine_value(metric, y_true, y_pred, y_score, sample_weight, threshold, pos_label)
        if value is not None:
            return value
    options: dict[str, Any] = {
        "y_pred": y_pred,
        "y_score": y_score,
        "threshold": threshold,
        "metrics": one_metric(metric).custom or metric,
        "sample_weight": sample_weight,
        "pos_label": pos_label,
        "labels": labels,
        "logits": logits,
        "multilabel": multilabel,
        "multidim": multidim,
        "ignore_index": ignore_index,
        "background": background,
        "data": data,
        "y_confidence": y_confidence,
        "lower_is_positive": lower_is_positive,
    }
    if (value := checked_value(y_true, **options)) is not None:
        return value
    try:
        # A bare number has no place for an error bound, so it is never approximated.
        (estimate,) = evaluate(
            y_true, **options, n_resamples=0, approximate=False, rng=0, progress=False
        )
    except InputError as error:  # `score` has no such argument, so say where to find it.
        error.args = (str(error).replace(_OMIT, f"fasteval.evaluate and {_OMIT}"),)
        raise
    return estimate.value


def one_metric(metric: Any) -> MetricSpec:
    """Parse a metric, and refuse one that has several values or needs `groups`."""
    if isinstance(metric, list | tuple | np.ndarray):
        raise InputError(
            "The first argument is one metric, such as 'roc_auc'. For several, use "
            "fasteval.evaluate with `n_resamples=0`."
        )
    spec = parse_metric(metric)
    if spec.label == EVERY_CLASS:
        raise InputError(
            f"{spec.name!r} is a metric for each class, and this takes one. Name a class or an "
            "average, or use fasteval.evaluate."
        )
    if any(own.is_of_groups for own in summands_in_general(spec)):
        raise InputError(
            f"{spec.name!r} needs `groups`, which a bare score does not take. Use "
            "fasteval.evaluate or fasteval.validate."
        )
    return spec


@lru_cache(maxsize=256)
def _is_of_the_truth(metric: str) -> bool:
    return one_metric(metric).needs != "results"
