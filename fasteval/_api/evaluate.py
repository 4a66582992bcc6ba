"""How good is one classifier on a test set, and how sure are we?"""

from collections.abc import Sequence
from typing import Any, Literal

from fasteval._api.evaluation import Evaluation
from fasteval._api.published import as_rows
from fasteval._api.request import Request, without_functions
from fasteval._api.run import run
from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.task import Task
from fasteval._inference.diagnostics import Cautions
from fasteval._inference.inference import Inference
from fasteval._inputs.errors import Caveats
from fasteval._inputs.options import Seed
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.names import MetricLike


def evaluate(
    y_true: Any = None,
    *,
    y_pred: Any = None,
    y_score: Any = None,
    threshold: float | None = None,
    lower_is_positive: bool = False,
    metrics: MetricLike | Sequence[MetricLike] | None = None,
    by: Any = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    method: str = "auto",
    stratify: bool = False,
    groups: Any = None,
    sample_weight: Any = None,
    frequency: Any = None,
    approximate: Literal["auto", False] = "auto",
    pos_label: Any = None,
    labels: Sequence[Any] | None = None,
    nan_policy: str = "raise",
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Evaluation:
    """Metrics of one model on a test set, each with a confidence interval.

    Args:
        y_true: The true labels. All columns may be Dask arrays or series. A `Confusion` gives the
            intervals of a published table. "mean" and "mean_loss" need no truth.
        y_pred: The predicted labels.
        y_score: Scores, where higher means positive, or class probabilities of shape (n, K).
        threshold: Without `y_pred`, `score >= threshold` predicts the positive class.
        lower_is_positive: For a marker that falls with disease: `score <= threshold` is positive.
        metrics: Names or `Metric`s; by default the usual ones for what is given.
        by: A column of segments, or several as a mapping or a frame. Each segment gets the values
            of a call on its rows alone.
        n_resamples: Bootstrap resamples. 0 gives point estimates only.
        confidence_level: How often an interval should hold the true value.
        method: "auto" (the best-covering for each metric), "bca", "percentile" or "analytic".
        stratify: Keep each class's size in every resample, as if the prevalence were known.
        groups: A column of patients or users, whose rows are resampled together.
        sample_weight: A weight that travels with each row, which is still one observation.
        frequency: How many identical observations each row stands for.
        approximate: "auto" may resample bins of scores beyond 1,000,000 rows; False never does.
        pos_label: The positive class, unless the labels are 0/1, -1/1 or False/True.
        labels: The classes, in the order of the columns of `y_score`; by default sorted.
        nan_policy: "raise", or "omit" to drop rows with a missing value.
        rng: A seed or a NumPy generator. The result records the seed in any case.
        n_jobs: Threads; by default every core. The result does not depend on it.
        progress: Whether to show a bar; by default once a terminal or notebook has waited.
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
        rows = as_rows(y_true, metrics, pos_label, others | {"labels": labels})
        y_true, y_pred, frequency, labels, pos_label, metrics = rows
    request = Request.of(
        y_true, metrics=metrics, labels=labels, pos_label=pos_label, nan_policy=nan_policy
    )
    request.add_model(None, y_pred, y_score, threshold, lower_is_positive)
    request.add_design(sample_weight=sample_weight, frequency=frequency, groups=groups, by=by)
    caveats = Caveats()
    return evaluation_of(request, settings, caveats, *run(request, settings, caveats))


def evaluation_of(
    request: Request,
    settings: Settings,
    caveats: Caveats,
    task: Task,
    n_omitted: int,
    measurements: Sequence[Measurement],
) -> Evaluation:
    cautions = Cautions(caveats)
    estimates, sizes, whole = {}, {}, measurements[0]
    for measurement in measurements:
        inference = Inference(measurement, settings, cautions)
        for spec in task.asked:
            estimates[spec.name, measurement.segment] = inference.estimate(spec)
        sizes[measurement.segment] = measurement.sizes
    return Evaluation(
        cautions.issue(),
        n_omitted,
        request.as_options(task),
        settings,
        without_functions(task.asked),
        sizes,
        estimates,
        next(iter(whole.kept), None),
        _what_a_curve_needs(task),
        next(iter(whole.confusions(task)), None),
        {own.segment: own.outlines[0][:2] for own in measurements[1:] if own.outlines},
    )


def _what_a_curve_needs(task: Task) -> str:
    if task.models[0].scores is None:
        return "scores. Evaluate with `y_score`"
    if all(spec.needs == "results" for spec in task.asked):
        return "a metric of scores. Evaluate with `y_true`, and other `metrics`"
    if task.classes.positive is None:
        return "one class to set against the rest. Evaluate with `pos_label`"
    return "the rows in memory, when they have `groups` or `sample_weight`"
