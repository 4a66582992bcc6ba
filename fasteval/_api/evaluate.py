"""How good is one classifier on a test set, and how sure are we?"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fasteval._api.evaluation import Evaluation
from fasteval._api.request import Request
from fasteval._api.result import LazyMapping
from fasteval._api.run import Run, run
from fasteval._engine.ranked import thinned_edges
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, objects
from fasteval._inputs.documented import (
    Column,
    Frame,
    IntervalMethod,
    NanPolicy,
    Period,
    with_shared_options,
)
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import Seed
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.names import PER_CLASS, MetricLike, parse_metrics, table_metrics
from fasteval._rows.sheets import Ranking


class CellRows(NamedTuple):
    """Arguments of `evaluate`, with a row for each cell that is not empty."""

    y_true: Coded
    y_pred: Coded
    frequency: Array
    labels: list[Any]
    pos_label: Any
    metrics: Any


def as_rows(table: Confusion, metrics: Any, pos_label: Any, others: dict[str, Any]) -> CellRows:
    """`others` are the arguments that only rows can have."""
    if extra := [name for name, value in others.items() if value is not None]:
        raise InputError(
            f"A Confusion holds counts and no rows, so `{extra[0]}` cannot go with it. Leave it "
            "out, or give the rows' own labels as `y_true`."
        )
    counts = table.matrix
    if counts.ndim != 2:
        raise InputError("`y_true` is a batch of matrices. Pick one, as in batch[0].")
    if (counts % 1).any():
        raise InputError(
            "The table's counts are not whole numbers, and an interval needs the numbers of "
            "cases. Give those, and not weights or percentages."
        )
    if not counts.any():
        raise InputError("Every count in the table is 0. Give the numbers of cases.")
    labels, (truth, predicted) = objects(table.labels), counts.nonzero()
    return CellRows(
        Coded(truth.astype(np.int32), labels),
        Coded(predicted.astype(np.int32), labels),
        counts[truth, predicted],
        table.labels,
        table.pos_label if pos_label is None else pos_label,
        table_metrics(len(labels)) if metrics is None else metrics,
    )


@with_shared_options
def evaluate(
    y_true: Column | Frame | Confusion | None = None,
    *,
    y_pred: Column | Frame | None = None,
    y_score: Column | Frame | None = None,
    y_confidence: Column | None = None,
    data: Any = None,
    threshold: float | None = None,
    lower_is_positive: bool = False,
    logits: bool = False,
    multilabel: bool = False,
    multidim: bool = False,
    ignore_index: Any = None,
    background: Any = None,
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    by: Column | Mapping[Any, Column] | Frame | None = None,
    crossed: bool = True,
    period: Period | None = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    method: IntervalMethod = "auto",
    stratify: bool = False,
    groups: Column | None = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    approximate: Literal["auto", False] = "auto",
    pos_label: Any = None,
    labels: Sequence[Any] | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Evaluation:
    """Metrics of one model on a test set, each with a confidence interval.

    Columns may be lists, arrays, series, tensors or Dask collections, and pair by position. With
    `data`, they may be names instead.

    Parameters
    ----------
    y_true : array_like or Confusion, optional
        The true labels. A `Confusion` gives the intervals of a published table. The metrics "mean",
        "mean_loss" and "selection_rate" need no truth.
    y_score : array_like, optional
        Scores, where higher means positive, or a column for each class. With those, and no `y_pred`
        or `threshold`, a label metric that is named uses the highest score.

    Returns
    -------
    Evaluation

    Raises
    ------
    InputError
        If a column has a bad value, or the options do not fit each other or the columns.

    Examples
    --------
    >>> import fasteval as fe
    >>> truth, risk = [0, 0, 1, 0, 1] * 50, [0.1, 0.2, 0.3, 0.6, 0.9] * 50
    >>> ev = fe.evaluate(truth, y_score=risk, threshold=0.5, rng=0)
    >>> f"{ev['sensitivity']:.2f}"
    '0.50 (0.40 to 0.60)'
    """
    settings = Settings.checked(
        n_resamples=n_resamples,
        confidence_level=confidence_level,
        method=method,
        stratify=stratify,
        approximate=approximate,
        rng=rng,
        n_jobs=n_jobs,
        progress=progress,
    )
    if isinstance(y_true, Confusion):
        others = {"y_pred": y_pred, "y_score": y_score, "threshold": threshold, "by": by}
        others |= {"groups": groups, "sample_weight": sample_weight, "frequency": frequency}
        others |= {"y_confidence": y_confidence, "data": data}
        rows = as_rows(y_true, metrics, pos_label, others | {"labels": labels})
        y_true, y_pred, frequency, labels, pos_label, metrics = rows
    request = Request.of(
        y_true,
        metrics=metrics,
        labels=labels,
        pos_label=pos_label,
        nan_policy=nan_policy,
        logits=logits,
        multilabel=multilabel,
        multidim=multidim,
        ignore_index=ignore_index,
        background=background,
        data=data,
    )
    request.add_model(None, y_pred, y_score, threshold, lower_is_positive, y_confidence)
    request.add_design(
        sample_weight=sample_weight,
        frequency=frequency,
        groups=groups,
        by=by,
        crossed=crossed,
        period=period,
    )
    return evaluation_of(run(request, settings))


def classification_report(
    y_true: Column | Frame | Confusion, y_pred: Column | Frame | None = None, **options: Any
) -> Evaluation:
    """Each class's precision, recall and F1, their averages and the accuracy, with intervals.

    Parameters
    ----------
    y_true, y_pred : array_like
        The true and the predicted labels.
    options : keyword arguments
        Those of `evaluate`. Any `metrics` are added to the report's own.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import fasteval as fe
    >>> truth, predicted = ["cat", "dog", "dog", "fox"] * 50, ["cat", "dog", "cat", "fox"] * 50
    >>> report = fe.classification_report(truth, predicted, rng=0)
    >>> report["recall[dog]"].value, report["accuracy"].value
    (0.5, 0.75)
    """
    more = options.pop("metrics", None)
    specs = [] if more is None else parse_metrics(more)
    metrics = [*PER_CLASS, *(spec.custom or spec.name for spec in specs)]
    return evaluate(y_true, y_pred=y_pred, metrics=metrics, **options)


def evaluation_of(found: Run) -> Evaluation:
    reduced, estimates = found.reduced, found.estimates
    names = [[spec.name for spec in reduced.task.asked], reduced.segments]
    return Evaluation(
        **found.shared_fields(),
        _estimates=LazyMapping(names, lambda row, segment: estimates.estimate(row, 0, segment)),
        _ranked=next(iter(reduced.kept()), None),
        _why_unranked=_what_a_curve_needs(reduced.task),
        _confusion=next(iter(reduced.confusions()), None),
        _segment_curves=_segment_curves(reduced.segments[1:], reduced.curves),
    )


def _segment_curves(names: list[Any], curves: Sequence[tuple[Array, Ranking]]) -> Mapping[Any, Any]:
    homes = np.empty((len(names), 2), int)
    for number, (segments, _) in enumerate(curves):
        homes[segments - 1, 0], homes[segments - 1, 1] = number, np.arange(len(segments))

    def curve(segment: int) -> tuple[Array, Array]:
        number, place = homes[segment]
        return thinned_edges(curves[number][1].segment(place))[1:]

    return LazyMapping([names], curve) if curves else {}


def _what_a_curve_needs(task: Task) -> str:
    if task.models[0].scores is None:
        return "scores. Evaluate with `y_score`"
    if task.is_top_label:
        return "the scores of one class. Evaluate with `y_score`"
    if task.classes.is_multilabel:
        return "one label. Evaluate that label's column on its own"
    if all(spec.needs == "results" for spec in task.asked):
        return "a metric of scores. Evaluate with `y_true`, and other `metrics`"
    if task.classes.positive is None:
        return "one class to set against the rest. Evaluate with `pos_label`"
    return "the rows in memory, when they have `groups` or `sample_weight`"
