"""A confusion matrix of columns in memory, or of partitions in one pass."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes, declared_classes, find_classes
from fasteval._inputs.coding import coding_warnings
from fasteval._inputs.columns import Columns, read_columns, required
from fasteval._inputs.documented import Column, NanPolicy, with_shared_options
from fasteval._inputs.errors import warn
from fasteval._inputs.first_pass import first_pass
from fasteval._inputs.partitioned import Given, is_partitioned, open_partitions
from fasteval._inputs.signs import Signs, warn_of_mismatches
from fasteval._inputs.weights import checked_weights
from fasteval._metrics.confusion import Confusion, trusted
from fasteval._rows.counting import count_bytes, count_matrix

_Summary: TypeAlias = tuple[Counter[tuple[Any, Any]], Signs]


@with_shared_options
def confusion_matrix(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Sequence[Any] | None = None,
    pos_label: Any = None,
    sample_weight: Column | None = None,
    nan_policy: NanPolicy = "raise",
) -> Confusion:
    """Count how often each true class was predicted as each class.

    The columns may be Dask arrays or series.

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
    given: dict[str, Any] = {
        "y_true": (required(y_true, "y_true"), "label"),
        "y_pred": (required(y_pred, "y_pred"), "label"),
        "sample_weight": (sample_weight, "weight"),
    }
    if is_partitioned(given):
        return trusted(*_count_partitions(given, labels, pos_label, nan_policy))
    if labels is None and sample_weight is None and nan_policy == "raise":
        matrix = _count_booleans(y_true, y_pred)
        if matrix is not None:
            return trusted(matrix, declared_classes([False, True], pos_label))
    columns = checked_weights(read_columns(given, nan_policy))
    classes = find_classes({n: c.values for n, c in columns.coded.items()}, labels, pos_label)
    warn_of_mismatches(given, columns, labels)
    truth, predicted = map(classes.encode, columns.coded.values())
    matrix = count_matrix(truth, predicted, len(classes), columns.numeric.get("sample_weight"))
    return trusted(matrix, classes, columns.n_omitted)


def _count_booleans(y_true: Any, y_pred: Any) -> Array | None:
    """Boolean arrays can hold no bad value, so one pass both checks and counts them."""
    plain = all(type(column) is np.ndarray and column.dtype == bool for column in (y_true, y_pred))
    if not plain or y_true.ndim != 1 or y_true.shape != y_pred.shape or not len(y_true):
        return None
    return count_bytes(y_true.view(np.uint8), y_pred.view(np.uint8))


def _count_partitions(
    given: Given, labels: Any, pos_label: Any, nan_policy: str
) -> tuple[Array, Classes, int]:
    """The matrix, its classes and the rows omitted."""
    partitions = open_partitions(given, map)
    (counts, signs), found, n_omitted = first_pass(partitions, given, nan_policy, _summary, _merge)
    classes = find_classes(found, labels, pos_label)
    for message in coding_warnings(signs.counts) if labels is None else ():
        warn(message)
    index = {label: position for position, label in enumerate(classes.labels)}
    is_weighted = given["sample_weight"][0] is not None
    matrix = np.zeros((len(classes), len(classes)), float if is_weighted else np.int64)
    for (truth, predicted), count in counts.items():
        matrix[index[truth], index[predicted]] = count
    return matrix, classes, n_omitted


def _summary(columns: Columns) -> _Summary:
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
