"""The columns of a table of results, whatever holds it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from fasteval._inputs.containers import column_names, is_missing
from fasteval._inputs.errors import InputError, listing, suggestion

# What spreadsheets, pandas, Polars and DuckDB call a column that has no name.
_UNNAMED = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|__index_level_\d+__|column\d+")
_RESET_INDEX = ("index", "level_0")
_MODELS = re.compile(r"(?i)(model|classifier|estimator|method|algorithm|system)s?([ _]?names?)?")


def is_leftover(name: Any, column: Any) -> bool:
    """Whether a column is only the row numbers, or the blanks, that came with saving a table."""
    unnamed = bool(_UNNAMED.fullmatch(str(name)))
    if not unnamed and name not in _RESET_INDEX:
        return False
    values = np.atleast_1d(column).tolist()
    texts = ["" if is_missing(value) else str(value).removesuffix(".0") for value in values]
    if not any(texts):
        return unnamed
    if all(text.isdecimal() for text in texts):
        # Sorting a frame shuffles its index, and filtering leaves gaps in it.
        numbers = [int(text) for text in texts]
        distinct = sorted(set(numbers))
        if numbers == distinct or distinct == list(range(len(numbers))):
            return True
    if not unnamed:
        return False
    raise InputError(
        f"The table has a column with no name ({name!r}), which may be an index or a model. "
        "Remove it, or give it a name."
    )


def is_frame(frame: Any) -> bool:
    return hasattr(frame, "columns") and hasattr(frame, "shape")


def columns_of(frame: Any, wanted: Sequence[Any], *, takes_index: bool = False) -> dict[Any, Any]:
    """With `takes_index`, a pandas index of names stands in for a missing column "dataset"."""
    if isinstance(frame, Mapping):
        return dict(frame)
    if isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        names = dict.fromkeys(name for row in frame for name in row)
        return {name: [row.get(name) for row in frame] for name in names}
    if not is_frame(frame):
        raise InputError(
            "`frame` must be a pandas or Polars data frame, a mapping of columns or a list of "
            f"row dicts, not a {type(frame).__name__}."
        )
    headers = column_names(frame)
    if len(set(headers)) < len(headers):
        repeated = dict.fromkeys(name for name in headers if headers.count(name) > 1)
        raise InputError(f"The table has several columns named {listing(repeated)}. Rename them.")
    levels = getattr(getattr(frame, "index", None), "names", ())  # of a pandas index
    index = {name: frame.index.get_level_values(name) for name in levels if name in wanted}
    if takes_index and len(levels) == 1 and not index and "dataset" not in headers:
        index = _datasets_in(frame.index)
    return index | {name: frame[name] for name in headers}


def _datasets_in(index: Any) -> dict[str, Any]:
    if index.name is None and index.dtype.kind in "iu":  # These are only row numbers.
        return {}
    if _MODELS.fullmatch(str(index.name)):
        raise InputError(
            f"The index is {index.name!r}, so its models would be ranked as data sets. For a row "
            f"for each model, use Scoreboard.from_frame with `model={index.name!r}`."
        )
    return {"dataset": index}


def check_roles(columns: Mapping[Any, Any], roles: Sequence[tuple[str, Any]]) -> None:
    if not columns:
        raise InputError("The table is empty. Give at least one row.")
    taken: dict[Any, str] = {}
    for role, name in roles:
        if not isinstance(name, Hashable):
            raise InputError(f"`{role}` must be a column's name, not a {type(name).__name__}.")
        if name not in columns:
            raise InputError(f"`{role}` names no column: {name!r}. {suggestion(name, columns)}")
        if name in taken:
            raise InputError(
                f"Column {name!r} is given for both `{taken[name]}` and `{role}`. Use it once."
            )
        taken[name] = role
