"""A published table of counts, as the rows that it stands for."""

from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, objects
from fasteval._inputs.errors import InputError
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.defaults import table_metrics


class CellRows(NamedTuple):
    """Arguments of `evaluate`, with a row for each cell that is not empty."""

    y_true: Coded
    y_pred: Coded
    frequency: Array
    labels: list[Any]
    pos_label: Any
    metrics: Any


def as_rows(table: Confusion, metrics: Any, pos_label: Any, others: dict[str, Any]) -> CellRows:
    """`others` are the arguments that only rows can have."""
    if extra := [name for name, value in others.items() if value is not None]:
        raise InputError(
            f"A Confusion holds counts and no rows, so `{extra[0]}` cannot go with it. Leave it "
            "out, or give the rows' own labels as `y_true`."
        )
    counts = table.matrix
    if counts.ndim != 2:
        raise InputError("`y_true` is a batch of matrices. Pick one, as in batch[0].")
    if (counts % 1).any():
        raise InputError(
            "The table's counts are not whole numbers, and an interval needs the numbers of "
            "cases. Give those, and not weights or percentages."
        )
    if not counts.any():
        raise InputError("Every count in the table is 0. Give the numbers of cases.")
    labels, (truth, predicted) = objects(table.labels), counts.nonzero()
    return CellRows(
        Coded(truth.astype(np.int32), labels),
        Coded(predicted.astype(np.int32), labels),
        counts[truth, predicted],
        table.labels,
        table.pos_label if pos_label is None else pos_label,
        table_metrics(len(labels)) if metrics is None else metrics,
    )
