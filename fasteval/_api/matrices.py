"""Confusion matrices: of columns, of partitions, and of many resamples at once."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from fasteval._api.request import Request
from fasteval._api.run import read
from fasteval._engine.ranked import units_of
from fasteval._engine.resample import Output, Sampler, resample
from fasteval._engine.sizes import LEAST_UNITS
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import declared_classes, find_classes
from fasteval._inputs.columns import Columns, required
from fasteval._inputs.documented import Column, NanPolicy, with_shared_options
from fasteval._inputs.errors import Caveats, InputError
from fasteval._inputs.extents import Signs, labels_found
from fasteval._inputs.limits import require_memory, usable_cores
from fasteval._inputs.options import Seed, whole_number
from fasteval._inputs.partitioned import (
    first_pass,
    is_partitioned,
    open_partitions,
    require_in_memory,
)
from fasteval._kernels.count import narrow_codes
from fasteval._kernels.lanes import LANES
from fasteval._kernels.steps import CLOSES
from fasteval._metrics.confusion import Confusion, trusted
from fasteval._metrics.names import OF_LABELS, OF_SCORES
from fasteval._rows.counting import count_bytes, count_codes, count_matrix
from fasteval._rows.order import sort_scores
from fasteval._rows.sample import Design, Sample
from fasteval._rows.scores import Locator, Scale, checked_threshold
from fasteval._rows.sheets import CellSums, Sheets
from fasteval._tables.door import Inputs, checked_rules

_Summary: TypeAlias = tuple[Counter[tuple[Any, Any]], Signs]

_MOST_SHORT = 1 << 16


@with_shared_options
def confusion_matrix(
    y_true: Column,
    y_pred: Column,
    *,
    data: Any = None,
    multidim: bool = False,
    ignore_index: Any = None,
    background: Any = None,
    labels: Sequence[Any] | None = None,
    pos_label: Any = None,
    sample_weight: Column | None = None,
    nan_policy: NanPolicy = "raise",
) -> Confusion:
    """Count how often each true class was predicted as each class.

    The columns may be Dask arrays or series, or names in a table of any size.

    Parameters
    ----------
    y_pred : array_like
        The predicted labels.
    labels : sequence, optional
        All the classes, in the order wanted; by default those found, sorted.
    sample_weight : array_like, optional
        A weight for each row.

    Returns
    -------
    Confusion

    Examples
    --------
    >>> cm = fe.confusion_matrix([0, 0, 1, 1, 1], [0, 1, 1, 1, 0])
    >>> cm.matrix.tolist(), cm.metric("accuracy")
    ([[1, 1], [1, 2]], 0.6)
    """
    is_plain = labels is sample_weight is data is ignore_index is background is None
    if is_plain and nan_policy == "raise" and multidim is False:
        matrix = _count_booleans(y_true, y_pred)
        if matrix is not None:
            return trusted(matrix, declared_classes([False, True], pos_label))
        if (matrix := _count_numbered(y_true, y_pred)) is not None:
            return trusted(
                matrix, find_classes({"y_true": np.arange(len(matrix))}, None, pos_label)
            )
    rules = checked_rules(nan_policy, ignore_index, multidim)
    inputs = Inputs(
        rules=rules, data=data, labels=labels, pos_label=pos_label, background=background
    )
    inputs.add("y_true", required(y_true, "y_true"), "label")
    inputs.add("y_pred", required(y_pred, "y_pred"), "label")
    inputs.add("sample_weight", sample_weight, "weight")
    with inputs.opened(n_threads=usable_cores()):
        inputs.warn()
        if is_partitioned(inputs.given):
            return _count_partitions(inputs)
        columns = inputs.read()
    classes = inputs.classes(labels_found(columns))
    signs = Signs.of(columns, is_whole=True)
    signs.require_none(None, inputs.settled, is_declared=labels is not None)
    truth, predicted = map(classes.encode, columns.coded.values())
    matrix = count_matrix(truth, predicted, len(classes), columns.numeric.get("sample_weight"))
    return trusted(matrix, classes, columns.left_out)


def _count_booleans(y_true: Any, y_pred: Any) -> Array | None:
    """Boolean arrays can hold no bad value, so one pass both checks and counts them."""
    plain = all(type(column) is np.ndarray and column.dtype == bool for column in (y_true, y_pred))
    if not plain or y_true.ndim != 1 or y_true.shape != y_pred.shape or not len(y_true):
        return None
    return count_bytes(y_true.view(np.uint8), y_pred.view(np.uint8))


def _count_numbered(y_true: Any, y_pred: Any) -> Array | None:
    """Short arrays of the labels 0 to k - 1, all of which the truth has, hold nothing to refuse."""
    plain = all(type(column) is np.ndarray and column.dtype == int for column in (y_true, y_pred))
    if not plain or y_true.ndim != 1 or y_true.shape != y_pred.shape or len(y_true) > _MOST_SHORT:
        return None
    truth, predicted = np.empty((2, len(y_true)), np.uint8)
    k = narrow_codes(y_true, truth)
    is_clean = k > 1 and 0 < narrow_codes(y_pred, predicted) <= k
    return count_matrix(truth, predicted, k, None) if is_clean else None


def _count_partitions(inputs: Inputs) -> Confusion:
    given, partitions = inputs.given, open_partitions(inputs.given, map)
    (counts, signs), found, left_out = first_pass(
        partitions, given, inputs.rules, inputs.cite, _summary, _merge
    )
    classes = inputs.classes(found)
    signs.require_none(None, inputs.settled, is_declared=inputs.labels is not None)
    index = {label: position for position, label in enumerate(classes.labels)}
    is_weighted = given["sample_weight"][0] is not None
    matrix = np.zeros((len(classes), len(classes)), float if is_weighted else np.int64)
    for (truth, predicted), count in counts.items():
        matrix[index[truth], index[predicted]] = count
    return trusted(matrix, classes, left_out)


def _summary(_: int, columns: Columns) -> _Summary:
    return _count_pairs(columns), Signs.of(columns, is_whole=False)


def _merge(left: _Summary, right: _Summary) -> _Summary:
    return left[0] + right[0], left[1] | right[1]


def _count_pairs(columns: Columns) -> Counter[tuple[Any, Any]]:
    """Counts by (true, predicted) label and not by code, since each partition has its own codes."""
    truth, predicted = columns.coded.values()
    size = max(len(truth.values), len(predicted.values))
    matrix = count_matrix(truth.codes, predicted.codes, size, columns.numeric.get("sample_weight"))
    rows, cells = matrix.nonzero()
    pairs = zip(truth.values[rows].tolist(), predicted.values[cells].tolist(), strict=True)
    return Counter(dict(zip(pairs, matrix[rows, cells].tolist(), strict=True)))


@with_shared_options
def bootstrap_confusion(
    y_true: Column,
    *,
    y_pred: Column | None = None,
    y_score: Column | None = None,
    data: Any = None,
    thresholds: Column | None = None,
    multidim: bool = False,
    ignore_index: Any = None,
    background: Any = None,
    n_resamples: int = 2000,
    stratify: bool = False,
    groups: Column | None = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    pos_label: Any = None,
    labels: Sequence[Any] | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Confusion:
    """The confusion matrix of each bootstrap resample, from which to compute anything else.

    Parameters
    ----------
    y_pred : array_like, optional
        The predicted labels, for matrices of shape (resamples, K, K).
    y_score : array_like, optional
        Or scores, for matrices of shape (resamples, thresholds, 2, 2).
    thresholds : array_like, optional
        In any order; by default all those of `roc_curve`. A resample's matrices at every
        threshold come from the same rows.
    n_resamples : int, default 2000
        The number of resamples, at least 1.

    Returns
    -------
    Confusion
        The matrices, with the `seed` that repeats them.

    Raises
    ------
    InputError
        Unless exactly one of `y_pred` and `y_score` is given, or if the matrices would not fit in
        memory.

    Examples
    --------
    >>> truth, predicted = [1] * 50 + [0] * 50, [1] * 40 + [0] * 55 + [1] * 5
    >>> batch = fe.bootstrap_confusion(truth, y_pred=predicted, n_resamples=100, rng=0)
    >>> batch.matrix.shape, batch.metric("f1").shape
    ((100, 2, 2), (100,))
    """
    settings = Settings.checked(
        n_resamples=whole_number(n_resamples, "n_resamples", least=1),
        stratify=stratify,
        rng=rng,
        n_jobs=n_jobs,
        progress=progress,
    )
    if (y_pred is None) == (y_score is None) or (y_score is None and thresholds is not None):
        raise InputError("Give either `y_pred`, or `y_score` with any `thresholds`.")
    chosen = None if thresholds is None else _checked_thresholds(thresholds)
    # The metric is never computed. It makes the request check the columns that the matrices need.
    metric = OF_SCORES if y_pred is None else OF_LABELS
    request = Request.of(
        y_true,
        metrics=metric,
        labels=labels,
        pos_label=pos_label,
        nan_policy=nan_policy,
        data=data,
        multidim=multidim,
        ignore_index=ignore_index,
        background=background,
    )
    request.add_model(None, y_pred, y_score, None)
    request.add_design(sample_weight=sample_weight, frequency=frequency, groups=groups, by=None)
    request.check_settings(settings)
    with request.opened(whole=True, n_threads=settings.n_threads, progress=settings.progress):
        require_in_memory(request.given, "bootstrap_confusion")
        columns, task = read(request, settings)
    request.warn()
    caveats = Caveats()
    sample = task.sample(columns)
    if sample.design.groups is not None and len(sample.design.coded_groups.values) < LEAST_UNITS:
        caveats.add(
            f"There are only {len(sample.design.coded_groups.values)} groups. With fewer than "
            f"{LEAST_UNITS}, resamples of them understate the uncertainty."
        )
    if y_pred is None:
        matrix, classes = _at_thresholds(sample, chosen, settings), task.classes.against_the_rest()
    else:
        matrix, classes = _of_labels(sample, settings), task.classes
    batch = trusted(matrix, classes, columns.left_out)
    batch._set(seed=settings.seed)
    caveats.issue()
    return batch


def _checked_thresholds(thresholds: Any) -> list[Any]:
    """Each threshold keeps its type, which decides how it compares with the scores."""
    is_list = np.iterable(thresholds) and not isinstance(thresholds, str | bytes | set | dict)
    values = list(thresholds) if is_list else [thresholds]
    if not values:
        raise InputError("`thresholds` must be a list of one or more numbers.")
    return [checked_threshold(value, "thresholds") for value in values]


def _of_labels(sample: Sample, settings: Settings) -> Array:
    k = len(sample.classes)
    matrix = _blank((k, k), sample.design, settings, "Lower `n_resamples`.")
    if sample.design.is_independent:
        sample = sample.cells()
    predicted = sample.models[0].called(sample.classes)
    cells = sample.truth.astype(np.int32) * k + predicted
    _fill(matrix, sample, cells, k * k, lambda sums: sums, settings)
    return matrix


def _at_thresholds(sample: Sample, thresholds: list[Any] | None, settings: Settings) -> Array:
    classes, design = sample.classes, sample.design
    scores = sample.models[0].scores_for(classes.require_positive("A threshold"))
    positive = sample.is_class(classes.positive)
    cuts, reached = _cuts(scores, positive, thresholds, settings)
    remedy = "Pass a shorter list as `thresholds=`, or lower `n_resamples`."
    matrix = _blank((len(reached), 2, 2), design, settings, remedy)

    # A row's interval is the number of cuts that it misses.
    intervals = Locator(Scale.of(scores), np.append(cuts, np.iinfo(np.int64).max)).bins(scores)
    if design.is_independent:
        strata, k = (sample.truth, len(classes)) if settings.stratify else (positive, 2)
        require_memory(8 * k * (len(cuts) + 1), "The cells", "Pass fewer `thresholds`.")
        sizes = count_codes(
            intervals.astype(np.int64) * k + strata, k * (len(cuts) + 1), design.frequency
        )
        (occupied,) = sizes.nonzero()
        intervals, strata = np.divmod(occupied, k)
        positive = strata == classes.positive if settings.stratify else strata
        sample = replace(
            sample, truth=strata, design=Design(None, sizes[occupied].astype(np.int64))
        )

    def matrices(sums: Array) -> Array:
        # Both sides are sums, since the total less one side would round light rows away.
        pairs = sums.reshape(-1, 2, sums.shape[-1])
        above, below = np.cumsum(pairs, axis=0), np.cumsum(pairs[::-1], axis=0)[::-1]
        return np.stack([below[reached + 1], above[reached]], axis=2)

    # The first pair of cells stays empty, for a threshold that no score reaches.
    cells = 2 * (intervals + 1) + positive
    _fill(matrix, sample, cells, 2 * (len(cuts) + 2), matrices, settings)
    return matrix


def _cuts(
    scores: Array, positive: Array, thresholds: list[Any] | None, settings: Settings
) -> tuple[Array, Array]:
    """Distinct ascending keys, and how many of them each threshold reaches down to."""
    if thresholds is None:
        order = sort_scores(scores, positive, keep_rows=False, n_threads=settings.n_threads)
        cuts = order.keys[(order.flags & CLOSES) > 0].astype(np.int64, copy=False)
        return cuts, np.arange(len(cuts) + 1)
    scale = Scale.of(scores)
    keys = [scale.cut(threshold) for threshold in thresholds]
    cuts = np.unique(np.array([key for key in keys if key is not None], np.int64))
    return cuts, np.array([0 if key is None else cuts.searchsorted(key, "right") for key in keys])


def _blank(shape: tuple[int, ...], design: Design, settings: Settings, remedy: str) -> Array:
    shape = (settings.n_resamples, *shape)
    # However few the resamples, a whole sheet of them is computed, with its working copies.
    n_lanes = max(settings.n_resamples, 4 * LANES)
    require_memory(8 * n_lanes * int(np.prod(shape[1:])), f"Matrices of shape {shape}", remedy)
    return np.empty(shape, np.int64 if design.weights is None else float)


def _fill(
    matrix: Array,
    sample: Sample,
    cells: Array,
    n_cells: int,
    arrange: Callable[[Array], Array],
    settings: Settings,
) -> None:
    """Tally each row into its cell. `arrange` makes matrices of the sums, with resamples last."""
    design = sample.design
    units, slots = units_of(
        design, sample.truth, len(sample.classes) if settings.stratify else None
    )
    tally = CellSums(cells, n_cells, slots, design.drawn_weights)
    tally = tally if design.groups is None else tally.by_unit(len(units))

    flat = matrix.reshape(len(matrix), -1).T

    def statistic(sheets: Sheets) -> Array:
        return arrange(tally.sums(sheets)).reshape(len(flat), -1)

    work = len(tally.cells) + 8 * max(n_cells, len(flat))
    resample(Sampler(units), [Output(statistic, flat, work)], settings)
