"""Where does a model do worse than elsewhere, or worse than its baseline?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from fasteval._api.compare import add_models
from fasteval._api.request import Request
from fasteval._api.run import Run, read, require_room
from fasteval._api.slice_search import LEAST_UNITS, SliceSearch, Terms, breakdowns_of
from fasteval._api.slices import Slice, Slices, where_text
from fasteval._engine.pipeline import reduce_rows
from fasteval._engine.source import InMemory
from fasteval._engine.task import Settings, Task
from fasteval._inputs.coded import named_columns, segment_names
from fasteval._inputs.documented import Column, Frame, NanPolicy, Period, with_shared_options
from fasteval._inputs.errors import Caveats, InputError, listing
from fasteval._inputs.options import Seed, whole_number
from fasteval._inputs.partitioned import is_partitioned
from fasteval._inputs.periods import checked_period
from fasteval._metrics.names import MetricLike
from fasteval._show.progress import Progress

_FEWEST_RESAMPLES = 200  # Far in the tails, a noisy standard error gives false findings.


@with_shared_options
def find_slices(
    y_true: Column | Frame | None = None,
    *,
    features: Column | Mapping[Any, Column] | Frame,
    metric: MetricLike,
    y_pred: Column | Mapping[Any, Column | Frame] | Frame | None = None,
    y_score: Column | Mapping[Any, Column | Frame] | Frame | None = None,
    y_confidence: Column | Mapping[Any, Column] | Frame | None = None,
    baseline: Any = None,
    max_columns: int = 2,
    n_slices: int = 10,
    period: Period | None = None,
    data: Any = None,
    threshold: float | Mapping[Any, float] | Sequence[float] | None = None,
    lower_is_positive: bool | Mapping[Any, bool] = False,
    logits: bool = False,
    multilabel: bool = False,
    multidim: bool = False,
    ignore_index: Any = None,
    background: Any = None,
    n_resamples: int = 2000,
    confidence_level: float = 0.95,
    method: Literal["auto"] = "auto",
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
) -> Slices:
    """Search the values of some columns, and their combinations, for where a model is worse.

    One model's slice is set against the other rows. With `baseline`, the challenger is set against
    that within the slice. A slice that is worse only where it overlaps a stronger one is left out.

    Parameters
    ----------
    y_true : array_like, optional
        The true labels. The metrics "mean" and "mean_loss" need none.
    features : mapping, data frame or list of str
        The columns that describe slices. Numbers of over 100 values are cut at their quintiles. A
        missing value is "(missing)".
    metric : str or Metric
        One metric that has a better direction.
    baseline : optional
        The name of one of two models, which `y_pred` or `y_score` then give as in `compare`.
    max_columns : int, default 2
        The most columns whose values one slice fixes.
    n_slices : int, default 10
        The most slices to report.
    period : {"hour", "day", "week", "month", "year"}, optional
        Where to cut the times among `features`.
    data : table or path, optional
        A table whose columns the other arguments name. They must fit in memory.
    n_resamples : int, default 2000
        The number of bootstrap resamples of each strong candidate, and at least 200.
    confidence_level : float, default 0.95
        How often no slice should be reported where none is worse, and how often all the intervals
        should hold their true values.
    method : {"auto"}, default "auto"
        No other method's intervals hold far enough into the tails.

    Returns
    -------
    Slices

    Raises
    ------
    InputError
        If a column has a bad value, the metric has no direction, or the slices are too many.

    Examples
    --------
    >>> import fasteval as fe
    >>> right, site = [1, 0] * 50 + [1] * 190 + [0] * 10, ["a"] * 100 + ["b", "c"] * 100
    >>> fe.find_slices(y_score=right, metric="mean", features={"site": site}, rng=0).segments
    ['site = a']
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
    if settings.method != "auto":
        raise InputError(
            "A search needs intervals that hold far into the tails, and those of "
            f'`method="{settings.method}"` do not. Leave it out.'
        )
    whole_number(n_resamples, "n_resamples", least=_FEWEST_RESAMPLES)
    if metric is None:
        raise InputError("Name the `metric` to search by, such as 'roc_auc' or 'accuracy'.")
    request = Request.of(
        y_true,
        metrics=metric,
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
    if baseline is not None:
        add_models(request, y_pred, y_score, y_confidence, threshold, lower_is_positive, baseline)
    elif isinstance(y_pred, Mapping) or isinstance(y_score, Mapping):
        raise InputError("To search between two models, name one of them as `baseline`.")
    else:
        request.add_model(None, y_pred, y_score, threshold, lower_is_positive, y_confidence)
    if len(request.models) > 2:
        raise InputError(
            f"A search sets one challenger against `baseline`, and there are "
            f"{len(request.models) - 1}. Search for each in turn."
        )
    request.add_design(sample_weight=sample_weight, frequency=frequency, groups=groups, by=None)
    request.rules = request.rules._replace(period=checked_period(period))
    columns = named_columns(request.by_name(features), "features")
    for name, column in columns.items():
        request.add(f"features[{name!r}]", column, "feature")
    options = {
        "max_columns": whole_number(max_columns, "max_columns", least=1),
        "n_slices": whole_number(n_slices, "n_slices", least=1),
        "baseline": request.models[0].name,
        "features": list(columns),
    }
    request.check_settings(settings)
    with request.opened(whole=True, n_threads=settings.n_threads, progress=settings.progress):
        if is_partitioned(request.given):
            raise InputError(
                "A search takes the rows in memory, and these are on Dask or too large. Give "
                "a Dask frame as `data`, or search a sample of the rows or fewer `features`."
            )
        return _searched(request, settings, options)


def _searched(request: Request, settings: Settings, options: dict[str, Any]) -> Slices:
    (columns, task), names, caveats = read(request, settings), options["features"], Caveats()
    task, is_paired = _checked(task), len(task.models) > 1
    require_room(task, 2, settings)
    keyed = {key: columns.coded[key] for key in (f"features[{name!r}]" for name in names)}
    breakdowns, features = breakdowns_of(keyed, options["max_columns"]), list(keyed.values())
    for note in request.notes:
        caveats.add(note)
    with Progress("Searching", 1, settings.progress) as bar:
        sample = task.sample(columns, n_threads=settings.n_threads)
        reduced = reduce_rows(InMemory(sample, settings.n_threads), task, settings, caveats)
        whole = Run.of(request, settings, columns.left_out, reduced, caveats, lambda _: None)
        overall = (
            whole.estimates.difference(0, 1, 0) if is_paired else whole.estimates.estimate(0, 0, 0)
        )
        if overall._counts_rows and not is_paired:
            raise InputError(
                f"{overall.metric!r} counts rows, so a slice differs from the other rows by its "
                "size alone. Use a rate, as in '@share=0.1'."
            )
        search = SliceSearch(sample, features, task, settings)
        shown = search.run(breakdowns, options["n_slices"], bar.advance)
    if not search.n_tried:
        caveats.add(
            f"No slice could be tried: each needs {LEAST_UNITS} rows of every class that "
            f"{overall.metric} rests on. Give `features` that vary, and have fewer values."
        )

    def where(terms: Terms) -> dict[Any, Any]:
        return {names[i]: segment_names(features[i].values[[code]])[0] for i, code in terms}

    if search.unjudged:
        caveats.undefined(
            f"{overall.metric} seems worse where {where_text(where(search.unjudged[0]))!r}, but "
            "there is too little variation for an interval, so that slice is not reported."
        )
    return Slices(
        **whole._replace(warnings=caveats.issue()).shared_fields(**options),
        n_tried=search.n_tried,
        overall=overall,
        _found=tuple(Slice._of(own, where(terms), is_paired) for terms, own in shown),
    )


def _checked(task: Task) -> Task:
    """Every slice keeps all the classes, so that an average over them means the same in each."""
    if len(task.asked) > 1:
        raise InputError(f"`metric` gives {listing(own.name for own in task.asked)}. Name one.")
    if task.asked[0].higher_is_better is None:
        raise InputError(
            f"{task.asked[0].name!r} has no better direction, so no slice is worse in it. Choose "
            "another `metric`, or contrast the segments of an evaluation."
        )
    return replace(task, may_narrow=False)
