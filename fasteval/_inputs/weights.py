"""Weights and frequencies, once their columns have been read."""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import Columns
from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import MOST_OBSERVATIONS, WEIGHT_TOTALS

_NAMES = ("sample_weight", "frequency")


def weighty_rows(columns: Columns) -> Array | None:
    """Which rows have neither weight 0 nor frequency 0, or None if all of them do."""
    given = [columns.numeric[name] for name in _NAMES if name in columns.numeric]
    if all(column.all() for column in given):
        return None
    return np.logical_and.reduce([column > 0 for column in given])


def without_weightless(columns: Columns) -> Columns:
    """Drop the rows of weight or frequency 0, which must count exactly as if they were absent."""
    keep = weighty_rows(columns)
    return columns if keep is None else columns.kept(keep)


def weight_totals(columns: Columns) -> dict[str, float]:
    with np.errstate(over="ignore"):
        present = (name for name in _NAMES if name in columns.numeric)
        return {name: float(columns.numeric[name].sum(dtype=float)) for name in present}


def require_usable_totals(totals: dict[str, float]) -> None:
    """`totals` come from `weight_totals`, after weightless rows have gone."""
    if 0 in totals.values():
        names = "` or `".join(totals)
        raise InputError(f"`{names}` is 0 in every row, so nothing is left to evaluate.")
    if totals.get("frequency", 0) > MOST_OBSERVATIONS:
        raise InputError(
            f"`frequency` adds up to {totals['frequency']:.3g}, and counts are exact only up to "
            f"{MOST_OBSERVATIONS:.3g}. If these are weights, pass them as `sample_weight`."
        )
    least, most = WEIGHT_TOTALS
    if not least <= totals.get("sample_weight", 1) <= most:
        raise InputError(
            f"`sample_weight` adds up to {totals['sample_weight']:.3g}. Multiply it by a constant, "
            f"so that the total lies between {least:g} and {most:g}."
        )


def checked_weights(columns: Columns) -> Columns:
    """The columns without weightless rows, once the totals are known to be usable."""
    columns = without_weightless(columns)
    require_usable_totals(weight_totals(columns))
    return columns
