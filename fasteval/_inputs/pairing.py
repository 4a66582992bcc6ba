"""Rows pair by position. A pandas index can show that they were meant to pair otherwise."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError

_N_PROBES = 1_000
_MOST_STRAYS = 0.1  # Beside a fresh index, more stray labels than this share are not "a few".
_SMALLEST_SPLIT = 0.005  # A shuffled frame that lacks a smaller share of its rows is not a split.
_CHANCE = 1e-4


def require_same_order(columns: Mapping[str, Any], *, allow_filtered: bool = True) -> None:
    """Raise `InputError` if two pandas indexes hold much the same labels, but not row for row.

    `columns` are by argument name, as the user gave them. Those without an index are passed over.
    `allow_filtered` accepts a frame that lacks a few rows beside a fresh index, as is usual where
    predictions were made for the rows that were left.
    """
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    distinct: dict[str, Any] = {}
    for name, column in columns.items():
        if not isinstance(column, pandas.Series | pandas.DataFrame):
            continue
        if any(column.index.equals(index) for index in distinct.values()):
            continue
        for other, index in distinct.items():
            if problem := _disagreement(index, column.index, allow_filtered):
                raise InputError(
                    f"`{other}` and `{name}` have {problem}, but rows are paired by position. To "
                    "pair them by label, select the same labels from both with .loc. If position "
                    "is right, pass .to_numpy()."
                )
        distinct[name] = column.index


def _disagreement(first: Any, second: Any, allow_filtered: bool) -> str | None:
    n = len(first)
    if n != len(second) or first.nlevels != second.nlevels or not n:
        return None
    kinds = {first.inferred_type, second.inferred_type}
    if kinds & {"string", "datetime64"} and kinds & {"integer", "floating"}:
        return None
    if _is_fresh(second):
        first, second = second, first
    is_fresh = _is_fresh(first)
    if is_fresh:
        # A fresh index only counts the rows, so a split of a frame shares many labels with it.
        most_strays = n * _MOST_STRAYS if allow_filtered else max(n * _MOST_STRAYS, 1)
        if allow_filtered and second.is_monotonic_increasing:
            return None
        if _are_integers(second) and np.count_nonzero(second.to_numpy() >= n) > most_strays:
            return None
    else:
        # Two sets of numbers can overlap by chance. Names and times cannot.
        most_strays = n / 2 if kinds <= {"integer", "floating"} else n - 1
    if n > _N_PROBES and _share_found(first, second) <= (1 - most_strays / n) / 2:
        return None
    ours, theirs = _codes(first, second)
    differ = np.flatnonzero(ours != theirs)
    if not differ.size:
        return None
    size = max(ours.max(), theirs.max()) + 1
    surplus = np.bincount(ours, minlength=size) - np.bincount(theirs, minlength=size)
    n_strays = int(np.abs(surplus).sum()) // 2
    if not n_strays:
        return "the same index labels in different orders"
    if n_strays > most_strays or (is_fresh and _may_be_a_split(second, n_strays)):
        return None
    row = int(differ[0])
    one, other = (index[row : row + 1].tolist()[0] for index in (first, second))
    return (
        f"{n - n_strays:,} of their {n:,} index labels in common, and {one!r} is beside {other!r}"
    )


def _are_integers(index: Any) -> bool:
    return isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu"


def _is_fresh(index: Any) -> bool:
    """Whether the labels count up from 0, and start again only as joined batches do."""
    if not _are_integers(index) or index[0] != 0:
        return False
    if hasattr(index, "step"):
        return bool(index[-1] == len(index) - 1)
    labels = index.to_numpy()
    return bool(((np.diff(labels) == 1) | (labels[1:] == 0)).all())


def _may_be_a_split(index: Any, n_strays: int) -> bool:
    """Whether a random split of a frame could lack as few of the labels 0 to n - 1."""
    n = len(index)
    if not _are_integers(index) or index.min() < 0 or index.is_monotonic_increasing:
        return False
    if _is_fresh(index):
        return True
    # The bound takes each choice of the strays, and the chance that no other label reaches n.
    choices = math.lgamma(n + 1) - math.lgamma(n_strays + 1) - math.lgamma(n - n_strays + 1)
    log_chance = choices + (n - n_strays) * math.log(n / (int(index.max()) + 1))
    return n_strays > n * _SMALLEST_SPLIT and log_chance > math.log(_CHANCE)


def _share_found(first: Any, second: Any) -> float:
    """The share of a sample of the first's labels that the second has. It hashes only those."""
    sample = first[np.random.default_rng(0).integers(len(first), size=_N_PROBES)]
    return float(sample.isin(second[second.isin(sample)]).mean())


def _codes(first: Any, second: Any) -> tuple[Array, Array]:
    """Both indexes as small whole numbers, which are equal where the labels are."""
    n = len(first)
    if all(_are_integers(own) and own.min() >= 0 and own.max() < 2 * n for own in (first, second)):
        return first.to_numpy(np.intp), second.to_numpy(np.intp)
    codes = first.append(second).factorize(use_na_sentinel=False)[0]
    return codes[:n], codes[n:]
