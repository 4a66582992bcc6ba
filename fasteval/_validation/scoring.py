"""Every metric of one model, on each split and on all held-out rows together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from fasteval._engine.scorer import observed_values
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import Caveats, InputError, plural
from fasteval._metrics.confusion import label_metric, trusted
from fasteval._metrics.definition import Given, MetricSpec
from fasteval._metrics.multilabel import HAMMING_LOSS
from fasteval._metrics.names import default_metrics, expanded, parse_metric, parse_metrics
from fasteval._rows.sample import Design, Predictions, Sample
from fasteval._show.result import Result, Row
from fasteval._show.table import Table
from fasteval._validation.data import Data
from fasteval._validation.outputs import Outputs

_MOST_ROWS_SHOWN = 10

_MOST_CELLS = 1 << 22  # in one batch of matrices, which only very many classes exceed
_KEY_COLUMNS = ("dataset", "model", "split")


@dataclass(frozen=True, repr=False, eq=False)
class HeldOut(Result):
    """One model's predictions for each test row of each split, in the order of the splits.

    Attributes
    ----------
    model : object
        The model's name.
    labels : tuple
        The classes.
    split, row : ndarray
        Each prediction's split, and its row's position in `X`.
    y_true, y_pred : ndarray
        The true and the predicted labels.
    y_score : ndarray or None
        What the ranking metrics used, or None if none was asked for. For two classes of which one
        is positive it is that class's column, and otherwise it has one for each of `labels`.
    y_proba : ndarray or None
        Likewise, what the metrics of probabilities used.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[i] for i in range(40)], [0] * 20 + [1] * 20
    >>> held = fe.validate({"bayes": GaussianNB()}, X, y, cv=4, rng=0).predictions("bayes")
    >>> fe.confusion_matrix(held.y_true, held.y_pred).metric("accuracy") > 0.9
    True
    """

    model: Any
    labels: tuple[Any, ...]
    split: Array
    row: Array
    y_true: Array
    y_pred: Array
    y_score: Array | None
    y_proba: Array | None

    def __len__(self) -> int:
        return len(self.row)

    def to_dicts(self) -> list[Row]:
        return self._rows(slice(None))

    def _rows(self, part: slice) -> list[Row]:
        columns = {}
        for name in ("split", "row", "y_true", "y_pred", "y_score", "y_proba"):
            values = getattr(self, name)
            if values is not None and values.ndim == 2:
                for label, column in zip(self.labels, values[part].T, strict=True):
                    columns[f"{name}_{label}"] = column.tolist()
            elif values is not None:
                columns[name] = values[part].tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _preview(self) -> Sequence[Table]:
        title = f"{plural(len(self), 'held-out prediction')} of {self.model}"
        notes = [f"The first {_MOST_ROWS_SHOWN} are shown."] if len(self) > _MOST_ROWS_SHOWN else []
        return [Table.from_dicts(self._rows(slice(_MOST_ROWS_SHOWN)), title, notes)]


def fold_score(spec: MetricSpec, sample: Sample, caveats: Caveats) -> float:
    """The metric's value or, where it has none, what scikit-learn's scorers take in its place."""
    value = float(observed_values([spec], sample)[0])
    if not math.isnan(value):
        return value
    weights = sample.design.observed_weights
    support = np.bincount(sample.truth, weights if len(weights) else None, len(sample.classes))
    if (parts := _of_each_class(spec, sample)) and np.count_nonzero(support) > 1:
        values = observed_values(parts, sample)
        for place in np.flatnonzero(np.isnan(values) & (support > 0)):
            values[place] = _without_credit(parts[place], sample, support, caveats)
        kept = ~np.isnan(values)
        if not kept.all():
            caveats.undefined(f"{spec.name} leaves out the classes that a test set lacks.")
        return float(spec.averaged(values[kept], support[kept]))
    return _without_credit(spec, sample, support, caveats)


def _of_each_class(spec: MetricSpec, sample: Sample) -> list[MetricSpec]:
    if spec.key == "balanced_accuracy":
        spec = parse_metric("recall_macro")
    if spec.average not in ("macro", "weighted"):
        return []
    return [replace(spec, average=None, label=str(label)) for label in sample.classes.labels]


def _without_credit(spec: MetricSpec, sample: Sample, support: Array, caveats: Caveats) -> float:
    """0 where only the predictions are at fault, as in the precision of a model that calls none."""
    why = spec.definition.undefined_when
    if spec.needs == "labels" and spec.higher_is_better and spec.bounds[1] == 1:
        perfect = replace(sample, models=[Predictions(labels=sample.truth)])
        if not math.isnan(observed_values([spec], perfect)[0]):
            caveats.undefined(f"{spec.name} counts as 0 where {why}.")
            return 0.0
    remedy = "Choose a `metric` that every model has a value of."
    if not support.all():
        remedy = "Give a `cv` whose test sets all hold every class, such as fewer stratified folds."
    raise InputError(
        f"{spec.name} has no value on a test set, as {why}, and a search cannot rank NaN. {remedy}"
    )


def usual_metrics(classes: Classes) -> list[MetricSpec]:
    """Two classes of which neither is positive get the metrics that treat all classes alike."""
    k = len(classes) if classes.positive is not None else max(len(classes), 3)
    return default_metrics(k, labels=True, scores=False)


def read_metrics(metrics: Any, classes: Classes, *, has_groups: bool = False) -> list[MetricSpec]:
    """The metrics, with every fault in them found before the first fit."""
    k = len(classes)
    specs = expanded(usual_metrics(classes) if metrics is None else parse_metrics(metrics), classes)
    for spec in specs:
        if spec.name in _KEY_COLUMNS:
            raise InputError(f"{spec.name!r} names a column of the scores. Rename that metric.")
        require_predictions(spec)
        if spec.custom:
            label_metric(trusted(np.broadcast_to(np.int64(1), (3, k, k)), classes), spec)
        # A symmetric metric such as AUC needs no positive class, as both classes have scores.
        elif spec.is_of_one_class and not (spec.definition.is_symmetric and k == 2):
            spec.positive_class(classes)
        spec.check(Given(classes, by_class=True, has_groups=has_groups))
    return specs


def require_predictions(spec: MetricSpec) -> None:
    if spec.definition is HAMMING_LOSS:
        raise InputError(
            f"{spec.name!r} is for rows with several labels, and these estimators give one class "
            "for each row. Use 'error', or pass the predictions to fasteval.evaluate."
        )
    if spec.needs == "results":
        raise InputError(
            f"{spec.name!r} averages a result that each row already has, and an estimator gives "
            "none. Choose a metric of its predictions, or pass the results to fasteval.evaluate."
        )


def compares_rows(spec: MetricSpec) -> bool:
    """Whether it sets rows' scores against each other, so that they must come from one fit."""
    if spec.needs == "scores":
        return spec.key not in ("accuracy@top", "group_auc")  # No split divides a group.
    return spec.key in ("discrimination_slope", "calibration_slope")


def with_a_positive(classes: Classes) -> Classes:
    """Take the second class as positive if none is, since the metrics of scores need one.

    The choice changes no value: `read_metrics` has refused any metric that would depend on it.
    """
    return replace(classes, positive=1) if classes.positive is None else classes


def score_splits(
    specs: Sequence[MetricSpec],
    data: Data,
    rows: Array,
    outputs: Outputs,
    bounds: Array,
    epsilon: float,
) -> dict[str, Array]:
    """By metric, the value on each split and then the out-of-fold value.

    `outputs` are for `rows`, which `bounds` divide into splits, or into none if there is only one
    bound. `epsilon` is where log loss clips the probabilities of every model.
    """
    values: dict[str, Array] = {}
    truth = data.truth.take(rows)
    for need, output in outputs.items():
        if not (wanted := [spec for spec in specs if spec.needs == need]):
            continue
        if need == "labels":
            found = _of_labels(wanted, data.classes, truth, output, bounds)
        else:
            design = Design(groups=None if data.groups is None else data.groups.codes.take(rows))
            model = Predictions(scores=output, epsilon=epsilon)
            found = _of_scores(
                wanted, Sample(truth, with_a_positive(data.classes), [model], design), bounds
            )
        values.update(zip((spec.name for spec in wanted), found, strict=True))
    return values


def _of_labels(
    specs: Sequence[MetricSpec], classes: Classes, truth: Array, predicted: Array, bounds: Array
) -> Array:
    k, n_splits = len(classes), len(bounds) - 1
    values = np.empty((len(specs), n_splits + 1))
    total = np.zeros((k, k), np.int64)
    if not n_splits:
        total += np.bincount(truth * np.int64(k) + predicted, minlength=k * k).reshape(k, k)
    for batch in stretches(n_splits, max(1, _MOST_CELLS // k**2)):
        edges = bounds[batch.start : batch.stop + 1]
        rows, size = slice(edges[0], edges[-1]), len(edges) - 1
        cells = np.repeat(np.arange(size) * k, np.diff(edges))
        cells += truth[rows]
        cells *= k
        cells += predicted[rows]
        matrices = np.bincount(cells, minlength=size * k * k).reshape(size, k, k)
        total += matrices.sum(axis=0)
        values[:, batch] = [label_metric(trusted(matrices, classes), spec) for spec in specs]
    values[:, -1:] = [label_metric(trusted(total[None], classes), spec) for spec in specs]
    return values


def _of_scores(specs: Sequence[MetricSpec], sample: Sample, bounds: Array) -> Array:
    parts = [*(slice(*ends) for ends in pairwise(bounds)), slice(None)]
    return np.column_stack([observed_values(specs, sample[part]) for part in parts])
