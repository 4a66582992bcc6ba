"""The columns that describe slices: categories as they are, and many numbers cut at quintiles."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, spread
from fasteval._inputs.categories import Limit, ToArray, to_coded
from fasteval._inputs.coded import FEW_ROWS, Coded, objects
from fasteval._inputs.containers import arrow_column, is_number, only_column
from fasteval._inputs.errors import InputError
from fasteval._inputs.periods import are_times, in_periods

MOST_UNCUT = 100

_QUINTILES = (0.2, 0.4, 0.6, 0.8)


def as_feature(
    values: Any, name: str, period: str | None, to_array: ToArray, n_threads: int
) -> Coded:
    """A range of numbers has the value (low, high), and holds `low` but not `high`."""
    values, limit = only_column(values), _limit(name)
    kind = str(getattr(values, "dtype", getattr(arrow_column(values), "type", ""))).lower()
    if kind.startswith(("float", "double")):
        numbers, gaps = to_array(values)
        some = numbers[spread(len(numbers), min(FEW_ROWS, len(numbers)))]
        if (
            numbers.dtype.kind == "f" and len(np.unique(some)) > 2 * MOST_UNCUT
        ):  # This spares a sort.
            return _at_quintiles(numbers, np.isnan(numbers) | (gaps is not None and gaps))
    if period:
        column = in_periods(values, name, period, to_array, limit)
    else:
        column = to_coded(values, to_array, limit, n_threads).trimmed()
    is_missing = column.is_missing()
    found = column.values[~is_missing]
    if len(found) <= MOST_UNCUT or kind.startswith(("categor", "enum", "dictionary")):
        return column
    if not period and are_times(found):
        raise InputError(
            f"`{name}` holds {len(found):,} different times. Say how to cut them, as with "
            '`period="month"`.'
        )
    if found.dtype == object and all(map(is_number, found)):
        found = np.array(found.tolist(), int if all(type(own) is int for own in found) else float)
    if found.dtype.kind not in "iuf":
        return column
    numbers = np.zeros(len(column.values), found.dtype)
    numbers[~is_missing] = found
    return _at_quintiles(numbers[column.codes], is_missing[column.codes])


def _limit(name: str) -> Limit:
    def refuse(count: int) -> None:
        raise InputError(
            f"`{name}` has at least {count:,} different values, which are too many to try. Drop "
            "it or, if it holds times, give `period`. Give each row's user as `groups`."
        )

    return refuse


def _at_quintiles(numbers: Array, is_missing: Array) -> Coded:
    ordered, edges = np.sort(numbers[~is_missing]), list[Any]()
    for share in _QUINTILES:
        edge = ordered[int(share * len(ordered))]
        # A value that fills a fifth, as 0 often does, gets a range of its own.
        if edge <= (edges[-1] if edges else ordered[0]):
            edge = ordered[min(ordered.searchsorted(edge, "right"), len(ordered) - 1)]
        edges += [edge] * (edge not in edges)
    codes = np.zeros(len(numbers), np.uint8)
    for edge in edges:
        codes += numbers >= edge
    codes[is_missing] = len(edges) + 1
    ranges = pairwise([-math.inf, *(edge.item() for edge in edges), math.inf])
    return Coded(codes, objects([*ranges, None]))
