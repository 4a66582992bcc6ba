"""Rows pair by position. A pandas index can show that they were meant to pair otherwise."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np


def index_warning(columns: Mapping[str, Any]) -> str | None:
    """A message if two pandas columns have the same index labels in different orders.

    `columns` are by argument name, as the user gave them. Those without an index are passed over.
    """
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return None
    distinct: dict[str, Any] = {}
    for name, column in columns.items():
        if not isinstance(column, pandas.Series | pandas.DataFrame):
            continue
        if any(column.index.equals(index) for index in distinct.values()):
            continue
        for other, index in distinct.items():
            if _is_reordered(index, column.index):
                return (
                    f"`{other}` and `{name}` have the same index labels in different orders, but "
                    "rows are paired by position. To pair them by label, put them in one order "
                    "with .sort_index() or .loc. If position is right, pass .to_numpy()."
                )
        distinct[name] = column.index
    return None


def _is_reordered(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or not len(first):
        return False
    # The usual case, a split of the rows beside a fresh index, is settled without hashing.
    kinds = {index.inferred_type for index in (first, second)}
    if kinds & {"string", "datetime64"} and kinds & {"integer", "floating"}:
        return False
    if kinds == {"integer"} and (first.min(), first.max()) != (second.min(), second.max()):
        return False
    if all(isinstance(i.dtype, np.dtype) and i.dtype.kind == "i" for i in (first, second)):
        ours, theirs = first.to_numpy(), second.to_numpy()
    else:
        ours, theirs = np.split(first.append(second).factorize(use_na_sentinel=False)[0], 2)
    return not np.array_equal(ours, theirs) and np.array_equal(np.sort(ours), np.sort(theirs))
