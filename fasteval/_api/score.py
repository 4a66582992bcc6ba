"""One metric as a bare number, for loops that call it often."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fasteval._api.evaluate import evaluate
from fasteval._api.evaluation import Evaluation
from fasteval._engine.running import summands_in_general
from fasteval._inputs.arrays import Array
from fasteval._inputs.containers import is_tensor, to_array
from fasteval._inputs.documented import Column, Frame, with_shared_options
from fasteval._inputs.errors import InputError
from fasteval._kernels.steps import rank_if_clean
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.names import MetricLike, parse_metric
from fasteval._metrics.ranking import RankingDefinition
from fasteval._rows.sheets import OBSERVED, Ranking, Sweep

_OMIT = '`nan_policy="omit"`'
_MOST_SHORT = 1 << 12
_SCORE_TYPES = frozenset(map(np.dtype, (np.float64, np.float32, np.int64)))
_TRUTH_TYPES = _SCORE_TYPES | frozenset(map(np.dtype, (bool, np.uint8, np.int8, np.int32)))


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
    is_plain = y_pred is threshold is sample_weight is pos_label is labels is None
    is_plain = is_plain and y_confidence is data is ignore_index is background is None
    is_plain = is_plain and lower_is_positive is logits is multilabel is multidim is False
    if is_plain and isinstance(metric, str) and (area := _plain_area(metric)):
        ranking = _short_ranking(y_true, y_score)
        if ranking is not None:
            low, high = area.bounds
            return min(max(area.compute(Sweep(ranking, OBSERVED)).item(), low), high)
    (estimate,) = _evaluate(
        y_true,
        y_pred=y_pred,
        y_score=y_score,
        threshold=threshold,
        metrics=one_metric(metric).custom or metric,
        sample_weight=sample_weight,
        pos_label=pos_label,
        labels=labels,
        logits=logits,
        multilabel=multilabel,
        multidim=multidim,
        ignore_index=ignore_index,
        background=background,
        data=data,
        y_confidence=y_confidence,
        lower_is_positive=lower_is_positive,
        n_resamples=0,
        approximate=False,  # A bare number has no place for an error bound.
        rng=0,
        progress=False,
    )
    return estimate.value


def _evaluate(y_true: Any, **options: Any) -> Evaluation:
    try:
        return evaluate(y_true, **options)
    except InputError as error:  # `score` has no such argument, so say where to find it.
        error.args = (str(error).replace(_OMIT, f"fasteval.evaluate and {_OMIT}"),)
        raise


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


@lru_cache(maxsize=64)
def _plain_area(name: str) -> RankingDefinition | None:
    """The definition, if it is an area under the whole of the positive class's ranking."""
    definition = parse_metric(name).definition
    if (
        type(definition) is not RankingDefinition
        or definition.profile.is_rough
        or definition.parameter
    ):
        return None
    return definition if name in (definition.key, *definition.aliases) else None


def _short_ranking(y_true: Any, y_score: Any) -> Ranking | None:
    """The fast path's ranking, or None if the input is long or `evaluate` might object to it."""
    truth, scores = _short_column(y_true, "y_true"), _short_column(y_score, "y_score")
    if truth is None or scores is None or len(truth) != len(scores):
        return None
    if truth.dtype not in _TRUTH_TYPES or scores.dtype not in _SCORE_TYPES:
        return None
    keys, flags = np.empty(len(scores), scores.dtype), np.empty(len(scores), np.uint8)
    return Ranking(flags) if rank_if_clean(truth, scores, scores.argsort(), keys, flags) else None


def _short_column(values: Any, name: str) -> Array | None:
    if type(values) is not np.ndarray:
        is_flat = type(values) is list or (is_tensor(values) and values.ndim == 1)
        if not is_flat or len(values) > _MOST_SHORT:
            return None
        values = to_array(values, name)[0]
    return values if values.ndim == 1 and len(values) <= _MOST_SHORT else None
