"""A metric's value without an `Evaluation` around it. None stands for "ask `evaluate`".

Nothing here refuses or warns. Whatever might need either is left to `evaluate`, so both agree.
"""

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fasteval._api.request import Request
from fasteval._api.run import read
from fasteval._engine.scorer import decided_classes, observed_values
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings, Task
from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import factorize
from fasteval._inputs.containers import plain_array, to_array
from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import WEIGHT_TOTALS
from fasteval._inputs.partitioned import is_partitioned
from fasteval._intervals.enough import LEAST_BEYOND, rows_beyond
from fasteval._kernels.count import count_pairs, narrow_codes
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.labels import LabelDefinition
from fasteval._metrics.losses import LossDefinition
from fasteval._metrics.ranking import RankingDefinition, ranking_of
from fasteval._rows.order import Sorted, sorted_packed
from fasteval._rows.sample import Design, Predictions, Sample, is_class, shared_epsilon
from fasteval._rows.scores import Scale
from fasteval._rows.sheets import OBSERVED, Ranking, Sweep

# Beside so many values, the overhead of `evaluate` is slight, and its threads and chunks help.
_MOST_VALUES = 1 << 19
_MOST_CLASSES_DENSE, _MOST_LABELS_KEPT = 64, 1024
_NUMBERS = frozenset(map(np.dtype, ("bool", "u1", "i1", "i2", "i4", "i8", "f4", "f8")))
_OPTIONS = (type(None), bool, int, float, str, np.float64, np.float32, np.int64)
_ALIKE = Design()
_SETTINGS = Settings.checked(n_resamples=0, stratify=False, rng=0, n_jobs=None, progress=False)

Found = tuple[np.dtype[Any], Hashable]  # a column's type, and its labels or their number from 0


def checked_value(y_true: Any, **given: Any) -> float | None:
    """The value of any short columns in memory, after the checks that `evaluate` makes."""
    if given["data"] is not None or given["multidim"] or isinstance(y_true, Confusion):
        return None
    try:
        request = _request(y_true, **given)
        columns = [column for column, _ in request.given.values() if column is not None]
        if is_partitioned(request.given) or max(map(_size, columns)) > _MOST_VALUES:
            return None
        task, sample = _read(request)
    except InputError:
        return None
    value = _of_a_sample(task.asked[0], sample)
    return None if math.isnan(value) else value


def _request(
    y_true: Any,
    y_pred: Any,
    y_score: Any,
    threshold: Any,
    sample_weight: Any = None,
    y_confidence: Any = None,
    lower_is_positive: Any = False,
    **options: Any,
) -> Request:
    request = Request.of(y_true, nan_policy="raise", **options)
    request.add_model(None, y_pred, y_score, threshold, lower_is_positive, y_confidence)
    request.add_design(sample_weight=sample_weight, frequency=None, groups=None, by=None)
    return request


def _size(column: Any) -> float:
    if isinstance(column, list | tuple):
        return len(column)
    return math.prod(getattr(column, "shape", [math.inf]))


def _read(request: Request) -> tuple[Task, Sample]:
    with request.opened(whole=True, n_threads=1, progress=False):
        columns, task = read(request, _SETTINGS)
    return task, task.sample(columns)


def _of_a_sample(spec: MetricSpec, sample: Sample) -> float:
    """The value, or NaN if it comes with a warning."""
    has_point = (ranking := ranking_of(spec)) and ranking.beyond
    if has_point and rows_beyond(spec, SampleSizes.of(sample)) < LEAST_BEYOND:
        return math.nan
    return float(observed_values([spec], sample)[0])


class _Plan(NamedTuple):
    """What follows from the metric, the options and the labels that occur, whatever the rows.

    Attributes:
        decided: The classes that a metric of labels sees.
        positive: The class that a metric of one class is about.
        codes: For the truth and any predictions, each label's class, or None if that is its place.
    """

    spec: MetricSpec
    classes: Classes
    decided: Classes
    positive: Any
    codes: list[Array | None]
    scale: Scale
    epsilon: float


def routine_value(
    metric: str,
    y_true: Any,
    y_pred: Any,
    y_score: Any,
    weights: Any,
    threshold: Any,
    pos_label: Any,
) -> float | None:
    """The value of plain columns whose labels have passed the checks before."""
    if type(threshold) not in _OPTIONS or type(pos_label) not in _OPTIONS:
        return None
    truth, output = _column(y_true), _column(y_pred if y_score is None else y_score)
    if truth is None or output is None or len(truth) != len(output):
        return None
    if weights is not None and (weights := _weights(weights, len(truth))) is None:
        return None
    found, truth = _coded(truth)
    if y_score is None:
        predicted, output = _coded(output)
        plan = found and predicted and _plan(metric, found, predicted, None, threshold, pos_label)
    elif y_pred is None and output.dtype in _NUMBERS and not output.dtype.metadata:
        output = output.astype(np.uint8) if output.dtype.kind == "b" else output
        plan = found and _plan(metric, found, None, output.dtype, threshold, pos_label)
    else:
        return None
    if not plan or (y_score is not None and not _are_in_range(output, plan.spec)):
        return None
    truth = truth if plan.codes[0] is None else plan.codes[0].take(truth)
    output = output if plan.codes[1] is None else plan.codes[1].take(output)
    value = _by_definition(plan, truth, output, weights, threshold, are_labels=y_score is None)
    return None if math.isnan(value) else value


def _by_definition(
    plan: _Plan, truth: Array, output: Array, weights: Any, threshold: Any, *, are_labels: bool
) -> float:
    """The three usual kinds of metric are read directly, as a `Scorer` costs more than they do."""
    spec, classes, definition = plan.spec, plan.classes, plan.spec.definition
    if isinstance(definition, LabelDefinition) and (k := len(plan.decided)) <= _MOST_CLASSES_DENSE:
        if not are_labels:
            truth = is_class(truth, classes, classes.positive)
            output = plan.scale.reaches(output, threshold).view(np.uint8)
        matrix = np.zeros((k, k), np.int64 if weights is None and k > 2 else float)
        count_pairs(truth, output, NOTHING if weights is None else weights, matrix)
        return float(definition.of_matrix(spec, matrix, plan.decided))
    if type(definition) is RankingDefinition and not (definition.beyond or spec.average):
        positive = is_class(truth, classes, plan.positive)
        if weights is None:
            ranking = Ranking(sorted_packed(plan.scale, output, positive)[1])
        else:
            ranking = Sorted.of_rows(output, positive, weights, 1).ranking
        value = definition.compute(Sweep(ranking, OBSERVED), *spec.parameters).item()
        return float(min(max(value, definition.bounds[0]), definition.bounds[1]))
    model = (
        Predictions(output) if are_labels else Predictions(None, output, threshold, plan.epsilon)
    )
    sample = Sample(truth, classes, [model], _ALIKE if weights is None else Design(weights))
    if type(definition) is not LossDefinition:
        return _of_a_sample(spec, sample)
    losses = definition.loss.terms(sample, model)[0].values
    if weights is None:
        return float(np.add.reduce(losses)) / len(losses)
    return float((losses * weights).sum() / weights.sum())


@lru_cache(maxsize=256, typed=True)
def _plan(
    metric: str,
    found: Found,
    predicted: Found | None,
    score_type: np.dtype[Any] | None,
    threshold: Any,
    pos_label: Any,
) -> _Plan | None:
    """Put one row of each label through the checks. None if they refuse, or depend on the rows."""
    truth = _labels(found)
    labels = truth[:0] if predicted is None else _labels(predicted)
    if not set(labels.tolist()) <= set(truth.tolist()):
        return None  # How often a class is only predicted decides whether that is a fault.
    y_pred = None if predicted is None else np.resize(labels, len(truth))
    scores = np.zeros(len(truth), score_type)
    y_score = None if score_type is None else scores
    options = {"metrics": metric, "labels": None, "pos_label": pos_label}
    try:
        task, sample = _read(_request(truth, y_pred, y_score, threshold, **options))
    except InputError:
        return None
    spec, called = task.asked[0], sample.models[0].labels
    codes = (sample.truth, labels if called is None else called[: len(labels)])
    return _Plan(
        spec,
        task.classes,
        decided_classes(task.classes, threshold is not None),
        spec.positive_class(task.classes) if spec.is_of_one_class else None,
        [None if own.tolist() == list(range(len(own))) else own for own in codes],
        Scale.of(scores),
        shared_epsilon([scores]),
    )


def _labels(found: Found) -> Array:
    kind, labels = found
    return np.array(range(labels) if isinstance(labels, int) else labels, kind)


def _column(values: Any) -> Array | None:
    if type(values) is list and len(values) <= _MOST_VALUES:
        try:
            values = to_array(values, "")[0]
        except InputError:
            return None
    column = plain_array(values)
    is_short = column is not None and column.ndim == 1 and 0 < len(column) <= _MOST_VALUES
    return column if is_short else None


def _coded(column: Array) -> tuple[Found | None, Array]:
    """A column's labels, unless they are of an unusual type, and each row's place among them."""
    kind = column.dtype
    if kind in _NUMBERS:
        codes = np.empty(len(column), np.uint8)
        if count := narrow_codes(column.view(np.uint8) if kind.kind == "b" else column, codes):
            return (kind, count) if kind.kind != "b" or count <= 2 else None, codes
    elif kind.kind != "U" and (kind.kind != "O" or set(map(type, column)) != {str}):
        return None, column
    coded = factorize(column)
    labels = coded.values.tolist()
    if len(labels) > _MOST_LABELS_KEPT or labels[-1] != labels[-1]:
        return None, column
    if kind.kind in "UO":  # Text comes in order of appearance, which would seldom repeat.
        order = sorted(range(len(labels)), key=labels.__getitem__)
        places = np.argsort(order).astype(coded.codes.dtype)
        return (np.dtype(object), tuple(sorted(labels))), places.take(coded.codes)
    return (kind, tuple(labels)), coded.codes


def _extremes(numbers: Array) -> tuple[Any, Any]:
    """The lowest and the highest, which are both NaN if any number is."""
    return numbers.item(numbers.argmin()), numbers.item(numbers.argmax())


def _are_in_range(scores: Array, spec: MetricSpec) -> bool:
    low, high = _extremes(scores)
    if spec.needs == "probabilities":
        return bool(0 <= low <= high <= 1)
    return bool(-math.inf < low <= high < math.inf)


def _weights(values: Any, n_rows: int) -> Array | None:
    """The weights, if none is 0 and their total is sure to be within its limits."""
    weights = _column(values)
    if weights is None or weights.dtype not in _NUMBERS or len(weights) != n_rows:
        return None
    low, high = _extremes(weights)
    is_usable = WEIGHT_TOTALS[0] < low and high * n_rows < WEIGHT_TOTALS[1] / 2
    return weights.astype(float, copy=False) if is_usable else None
