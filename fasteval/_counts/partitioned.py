"""A confusion matrix of Dask columns, in one pass."""

from collections import Counter
from operator import add
from typing import Any

import numpy as np

from fasteval._counts.confusion import count_matrix
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes, find_classes
from fasteval._inputs.columns import Columns
from fasteval._inputs.first_pass import first_pass
from fasteval._inputs.partitioned import Given, open_partitions


def count_partitions(
    given: Given, labels: Any, pos_label: Any, nan_policy: str
) -> tuple[Array, Classes, int]:
    """The matrix, its classes and the rows omitted."""
    partitions = open_partitions(given, map)
    counts, found, n_omitted = first_pass(partitions, given, nan_policy, _count_pairs, add)
    classes = find_classes(found, labels, pos_label)
    index = {label: position for position, label in enumerate(classes.labels)}
    is_weighted = given["sample_weight"][0] is not None
    matrix = np.zeros((len(classes), len(classes)), float if is_weighted else np.int64)
    for (truth, predicted), count in counts.items():
        matrix[index[truth], index[predicted]] = count
    return matrix, classes, n_omitted


def _count_pairs(columns: Columns) -> Counter[tuple[Any, Any]]:
    """By the labels themselves, since each partition codes them in its own way."""
    truth, predicted = columns.coded.values()
    size = max(len(truth.values), len(predicted.values))
    matrix = count_matrix(truth.codes, predicted.codes, size, columns.numeric.get("sample_weight"))
    rows, cells = matrix.nonzero()
    pairs = zip(truth.values[rows].tolist(), predicted.values[cells].tolist(), strict=True)
    return Counter(dict(zip(pairs, matrix[rows, cells].tolist(), strict=True)))
