"""How good is one classifier on a test set, and how sure are we?"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from fasteval._api.evaluation import Evaluation
from fasteval._api.published import as_rows
from fasteval._api.request import Request
from fasteval._api.run import run
from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.task import Task
from fasteval._inference.diagnostics import Cautions
from fasteval._inference.inference import Inference
from fasteval._inputs.columns import LeftOut
from fasteval._inputs.documented import (
    Column,
    Frame,
    IntervalMethod,
    NanPolicy,
    with_shared_options,
)
from fasteval._inputs.errors import Caveats
from fasteval._inputs.options import Seed
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.names import MetricLike
from fasteval._metrics.stored import without_functions
from fasteval._metrics.totals import counting_rows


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
        The true labels. A `Confusion` gives the intervals of a published table. The metrics "mean"
        and "mean_loss" need no truth.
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
    request.add_design(sample_weight=sample_weight, frequency=frequency, groups=groups, by=by)
    caveats = Caveats()
    with run(request, settings, caveats) as found:
        return evaluation_of(request, settings, caveats, *found)


def evaluation_of(
    request: Request,
    settings: Settings,
    caveats: Caveats,
    task: Task,
    left_out: LeftOut,
    measurements: Sequence[Measurement],
) -> Evaluation:
    cautions = Cautions(caveats)
    overall = measurements[0]
    totals = counting_rows(task.asked, overall.confusions(task))
    estimates, sizes = {}, {}
    for measurement in measurements:
        inference = Inference(measurement, settings, cautions, totals)
        for spec in task.asked:
            estimates[spec.name, measurement.segment] = inference.estimate(spec)
        sizes[measurement.segment] = measurement.sizes
    return Evaluation(
        cautions.issue(),
        left_out.n_omitted,
        request.as_options(task),
        settings,
        without_functions(task.asked),
        sizes,
        estimates,
        next(iter(overall.curves(task)), None),
        _what_a_curve_needs(task),
        next(iter(overall.confusions(task)), None),
        {own.segment: own.outlines[0][:2] for own in measurements[1:] if own.outlines},
        n_ignored=left_out.n_ignored,
        _columns=request.names,
    )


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
