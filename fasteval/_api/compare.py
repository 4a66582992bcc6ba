"""Is one classifier better than another on the same test set?"""

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, Literal

import numpy as np

from fasteval._api.comparison import Comparison
from fasteval._api.curve import curve_of
from fasteval._api.request import Request
from fasteval._api.result import LazyMapping
from fasteval._api.run import Run, run
from fasteval._engine.task import Settings
from fasteval._inputs.containers import column_names
from fasteval._inputs.documented import (
    Column,
    Frame,
    IntervalMethod,
    NanPolicy,
    Period,
    with_shared_options,
)
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.options import Seed, negated
from fasteval._metrics.names import MetricLike
from fasteval._rows.scores import sigmoid


@with_shared_options
def compare(
    y_true: Column | Frame | None = None,
    *,
    y_pred: Mapping[Any, Column | Frame] | Frame | Sequence[str] | None = None,
    y_score: Mapping[Any, Column | Frame] | Frame | Sequence[str] | None = None,
    y_confidence: Mapping[Any, Column] | Frame | Sequence[str] | None = None,
    data: Any = None,
    baseline: Any = None,
    threshold: float | Mapping[Any, float] | Sequence[float] | None = None,
    lower_is_positive: bool | Mapping[Any, bool] = False,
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
) -> Comparison:
    """Each model's difference from a baseline, on the same resamples, with a p-value.

    Parameters
    ----------
    y_true : array_like, optional
        The true labels. The metrics "mean" and "mean_loss" need none.
    y_pred : mapping, data frame or list of str, optional
        Each model's predicted labels, by name. A list names columns of `data`.
    y_score : mapping, data frame or list of str, optional
        Each model's scores, by name: one column, or one for each class.
    y_confidence : mapping, data frame or list of str, optional
        Each model's probability of the class that it predicts. A list is in the order of `y_pred`.
    baseline : optional
        The name of the model that the others are set against; by default the first.
    threshold : float, mapping or sequence, optional
        Without `y_pred`, `score >= threshold` predicts the positive class. It is one number, or
        one for each model, by name or in their order.
    lower_is_positive : bool or mapping, default False
        Whether a low score means positive: for all models, or by name. One that is not named rises.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If a column has a bad value, or the options do not fit each other or the columns.

    Examples
    --------
    >>> import fasteval as fe
    >>> truth, old, new = [0, 0, 1, 1] * 50, [0, 1, 0, 1] * 50, [0, 0, 0, 1] * 50
    >>> cmp = fe.compare(truth, y_pred={"old": old, "new": new}, metrics="accuracy", rng=0)
    >>> f"{cmp['new', 'accuracy']:.2f}"
    '0.25 (0.20 to 0.31)'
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
    add_models(request, y_pred, y_score, y_confidence, threshold, lower_is_positive, baseline)
    request.add_design(
        sample_weight=sample_weight,
        frequency=frequency,
        groups=groups,
        by=by,
        crossed=crossed,
        period=period,
    )
    return _comparison_of(run(request, settings))


def add_models(
    request: Request,
    y_pred: Any,
    y_score: Any,
    y_confidence: Any,
    threshold: Any,
    lower_is_positive: Any,
    baseline: Any,
) -> None:
    """Add the models that these arguments of `compare` give, with the baseline first."""
    predictions = _by_model(request.by_name(y_pred), "y_pred")
    scores = _by_model(request.by_name(y_score), "y_score")
    confidences = _confidences(y_confidence, request, list(predictions))
    thresholds = _thresholds(threshold, _names(predictions, scores))
    models = _baseline_first(list(thresholds), baseline)
    falls = _falling(lower_is_positive, models)
    for model in models:
        outputs = (predictions.get(model), scores.get(model))
        request.add_model(model, *outputs, thresholds[model], falls[model], confidences.get(model))


def _comparison_of(found: Run) -> Comparison:
    reduced, estimates, task = found.reduced, found.estimates, found.reduced.task
    models, metrics = [model.name for model in task.models], [spec.name for spec in task.asked]
    outlines = {}
    for model, own in zip(task.models, reduced.overall.outlines, strict=False):
        cuts = negated(own.thresholds) if model.lower_is_positive else own.thresholds
        cuts = np.append(np.inf, sigmoid(cuts[1:])) if model.are_logits else cuts
        outlines[model.name] = curve_of(own.tp, own.fp, task.classes.against_the_rest(), cuts)
    tables, unscored = (
        reduced.overall.pair_tables if len(models) > 2 else {},
        found.left_out.unscored,
    )
    return Comparison(
        **found.shared_fields(baseline=models[0]),
        baseline=models[0],
        _differences=LazyMapping(
            [models[1:], metrics, reduced.segments],
            lambda model, row, segment: estimates.difference(row, model + 1, segment),
        ),
        _outlines=outlines,
        _pair_tables={name: tables[row] for row, name in enumerate(metrics) if row in tables},
        _kept=dict(zip(models, reduced.kept(), strict=False)),
        _confusions=dict(zip(models, reduced.confusions(), strict=False)),
        _skills=dict(zip(models, map(tuple, reduced.overall.skills), strict=False)),
        _unscored={
            model.name: max(unscored[column] for column in (model.labels, model.scores) if column)
            for model in task.models
        },
    )


def _by_model(given: Any, name: str) -> dict[Any, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) and not hasattr(given, "columns"):
        raise InputError(
            f"`{name}` must give each model's column by name, as in {{'old': a, 'new': b}}, "
            f"not as a {type(given).__name__}. A list of names needs their table as `data`."
        )
    keys = list(given if isinstance(given, Mapping) else column_names(given))
    if len(set(keys)) < len(keys) or any(key is None or given[key] is None for key in keys):
        raise InputError(
            f"`{name}` has the models {listing(keys)}. Give each a name of its own and a column."
        )
    return {key: given[key] for key in keys}


def _confidences(given: Any, request: Request, models: list[Any]) -> dict[Any, Any]:
    found = _by_model(request.by_name(given), "y_confidence")
    if set(found) != set(models) and not isinstance(given, Mapping) and len(found) == len(models):
        return dict(zip(models, found.values(), strict=True))
    if found and set(found) != set(models):
        raise InputError(
            f"`y_confidence` has the models {listing(found)}, but `y_pred` has "
            f"[{listing(models)}]. Give the same models in both."
        )
    return found


def _names(predictions: Mapping[Any, Any], scores: Mapping[Any, Any]) -> list[Any]:
    if predictions and scores and set(predictions) != set(scores):
        raise InputError(
            f"`y_pred` has the models {listing(predictions)}, but `y_score` has "
            f"{listing(scores)}. Give the same models in both."
        )
    names = list(scores or predictions)
    if len(names) < 2:
        raise InputError(
            "Give two or more models, as `y_score={'old': a, 'new': b}` or likewise as `y_pred`. "
            "For one model, use evaluate."
        )
    return names


def _thresholds(threshold: Any, models: list[Any]) -> dict[Any, Any]:
    if hasattr(threshold, "keys"):
        found = dict(threshold)
    elif np.iterable(threshold) and not isinstance(threshold, str | bytes | Set):
        values = list(threshold)
        found = dict(zip(models, values, strict=True)) if len(values) == len(models) else {}
    else:
        return dict.fromkeys(models, threshold)
    if set(found) != set(models) or any(value is None for value in found.values()):
        raise InputError(
            f"`threshold` must be one number, or one for each of the models {listing(models)}."
        )
    return {model: found[model] for model in models}


def _falling(lower_is_positive: Any, models: list[Any]) -> dict[Any, Any]:
    if not isinstance(lower_is_positive, Mapping):
        return dict.fromkeys(models, lower_is_positive)
    for name in lower_is_positive:
        if name not in models:
            raise InputError(
                f"`lower_is_positive` names {name!r}, which is not a model. "
                f"{suggestion(name, models)}"
            )
    return dict.fromkeys(models, False) | dict(lower_is_positive)


def _baseline_first(models: list[Any], baseline: Any) -> list[Any]:
    if not isinstance(baseline, Hashable):
        raise InputError(f"`baseline` takes a model's name, one of {listing(models)}.")
    if baseline is not None and baseline not in models:
        raise InputError(
            f"`baseline` is {baseline!r}, which is not a model. {suggestion(baseline, models)}"
        )
    return sorted(models, key=lambda model: baseline is not None and model != baseline)
