"""A confusion matrix of columns in memory, or of partitions in one pass."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import declared_classes
from fasteval._inputs.columns import Columns, required
from fasteval._inputs.documented import Column, NanPolicy, with_shared_options
from fasteval._inputs.extents import labels_found
from fasteval._inputs.first_pass import first_pass
from fasteval._inputs.machine import usable_cores
from fasteval._inputs.partitioned import is_partitioned, open_partitions
from fasteval._inputs.signs import Signs
from fasteval._metrics.confusion import Confusion, trusted
from fasteval._rows.counting import count_bytes, count_matrix
from fasteval._tables.door import Inputs, checked_rules

_Summary: TypeAlias = tuple[Counter[tuple[Any, Any]], Signs]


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
