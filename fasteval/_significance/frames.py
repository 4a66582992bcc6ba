"""From a table of results, wide or long, to each model's scores in one order."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, objects
from fasteval._inputs.columns import inspect_columns, is_missing, require_equal_lengths
from fasteval._inputs.errors import InputError, listing, plural, suggestion

# Each model's column, the data sets, and how many of a column's rows each data set has.
Arranged: TypeAlias = tuple[dict[Any, Array], list[Any], Array]

# What spreadsheets, pandas, Polars and DuckDB call a column that has no name.
_UNNAMED = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|__index_level_\d+__|column\d+")
_RESET_INDEX = ("index", "level_0")
_MISSING_REMEDY = "Add the result, or leave out that data set or that model."


def from_mapping(scores: Any, datasets: Any) -> Arranged:
    """One score a data set, by position."""
    if not isinstance(scores, Mapping):
        raise InputError(
            f"`scores` must map each model's name to its scores, not be a {type(scores).__name__}. "
            "For a table, use Scoreboard.from_frame."
        )
    names = None if datasets is None else _dataset_names(datasets)

    def place(row: int) -> str:
        return f"on data set {names[row]!r}" if names and row < len(names) else f"at position {row}"

    columns = {name: _scores(values, name, place, "") for name, values in scores.items()}
    lengths = {repr(name): len(column) for name, column in columns.items()}
    require_equal_lengths(lengths if names is None else lengths | {"datasets": len(names)})
    size = max(lengths.values(), default=0)
    return columns, names or list(range(size)), np.ones(size, int)


def _dataset_names(datasets: Any) -> list[Any]:
    keys = _keys(datasets, "datasets", "`datasets`")
    if len(keys.values) < len(keys):
        repeated = keys.values[np.bincount(keys.codes) > 1]
        raise InputError(f"`datasets` repeats {listing(repeated)}. Give each data set one name.")
    return keys.values.tolist()


def from_table(frame: Any, dataset: Any, model: Any, value: Any, split: Any) -> Arranged:
    """Pair the rows by data set and split. Models and data sets keep their order of appearance."""
    if (model is None) != (value is None):
        raise InputError(
            "Give both `model` and `value` for a table with a row for each result, or neither "
            "for a table with a column for each model."
        )
    splits = [] if split is None else list(split) if isinstance(split, list | tuple) else [split]
    roles = [("dataset", dataset), *(("split", name) for name in splits)]
    if model is not None:
        roles += [("model", model), ("value", value)]
    columns = _columns(frame, [name for _, name in roles])
    _check_roles(columns, roles)
    keys = {
        name: _keys(columns[name], str(name), f"Column {name!r}")
        for role, name in roles
        if role != "value"
    }
    require_equal_lengths({str(name): len(column) for name, column in keys.items()})
    rows = _Rows(keys[dataset], {name: keys[name] for name in splits})
    if model is None:
        others = {name: column for name, column in columns.items() if name not in keys}
        arranged = _wide(others, rows)
    else:
        arranged = _long(keys[model], columns[value], value, rows)
    return arranged, rows.datasets.values.tolist(), np.bincount(rows.datasets.codes[rows.firsts])


class _Rows:
    """Sorts a table's rows into blocks. A block is one split of one data set."""

    def __init__(self, datasets: Coded, splits: dict[Any, Coded]) -> None:
        self.datasets, self._splits = datasets, splits
        blocks = datasets.codes.astype(np.int64)
        for column in splits.values():
            blocks = np.unique(blocks * len(column.values) + column.codes, return_inverse=True)[1]
        self.blocks = blocks
        self.firsts = np.unique(blocks, return_index=True)[1]

    def place(self, row: int) -> str:
        splits = "".join(f", {name} {_at(keys, row)!r}" for name, keys in self._splits.items())
        return f"on data set {_at(self.datasets, row)!r}{splits}"

    def scores(self, values: Any, name: Any, place: Callable[[int], str], advice: str) -> Array:
        size = len(self.blocks)
        column = _scores(
            values, name, lambda row: place(row) if row < size else f"at position {row}", advice
        )
        require_equal_lengths({"dataset": size, str(name): len(column)})
        return column

    def order(self, cells: Array, subject: Callable[[int], str]) -> Array:
        """The rows in order of their cells, of which none may repeat."""
        order = np.argsort(cells, kind="stable")
        repeats = order[1:][np.diff(cells[order]) == 0]
        if len(repeats):
            row = int(repeats.min())
            raise InputError(
                f"{subject(row)} has {np.count_nonzero(cells == cells[row])} results "
                f"{self.place(row)} ({plural(len(repeats), 'duplicate row')} in all). Remove the "
                "duplicates, or name the columns that tell runs and folds apart in `split`."
            )
        return order


def _wide(columns: dict[Any, Any], rows: _Rows) -> dict[Any, Array]:
    advice = (
        " Every other column is read as a model's scores: remove it, or give `model` and `value` "
        "if the table has a row for each result."
    )
    scores = {
        name: rows.scores(column, name, rows.place, advice)
        for name, column in columns.items()
        if not _is_leftover(name, column)
    }
    order = rows.order(rows.blocks, lambda _: "Each model")
    return {name: column[order] for name, column in scores.items()}


def _is_leftover(name: Any, column: Any) -> bool:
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


def _long(models: Coded, values: Any, name: Any, rows: _Rows) -> dict[Any, Array]:
    require_equal_lengths({"dataset": len(rows.blocks), "model": len(models)})
    scores = rows.scores(values, name, lambda r: f"for {_at(models, r)!r} {rows.place(r)}", "")
    n_models, n_blocks = len(models.values), len(rows.firsts)
    cells = rows.blocks * n_models + models.codes
    order = rows.order(cells, lambda row: f"Model {_at(models, row)!r}")
    if len(cells) < n_models * n_blocks:
        gap = int(np.count_nonzero(cells[order] == np.arange(len(cells))))
        block, model = divmod(gap, n_models)
        raise InputError(
            f"Model {models.values[model]!r} has no result {rows.place(rows.firsts[block])} "
            f"({plural(n_models * n_blocks - len(cells), 'missing result')} in all). "
            f"{_MISSING_REMEDY}"
        )
    return dict(zip(models.values, scores[order].reshape(n_blocks, n_models).T, strict=True))


def _columns(frame: Any, wanted: Sequence[Any]) -> dict[Any, Any]:
    if isinstance(frame, Mapping):
        return dict(frame)
    if isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        names = dict.fromkeys(name for row in frame for name in row)
        return {name: [row.get(name) for row in frame] for name in names}
    if not (hasattr(frame, "columns") and hasattr(frame, "shape")):
        raise InputError(
            "`frame` must be a pandas or Polars data frame, a mapping of columns or a list of "
            f"row dicts, not a {type(frame).__name__}."
        )
    headers = list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
    if len(set(headers)) < len(headers):
        repeated = dict.fromkeys(name for name in headers if headers.count(name) > 1)
        raise InputError(f"The table has several columns named {listing(repeated)}. Rename them.")
    levels = getattr(getattr(frame, "index", None), "names", ())  # of a pandas index
    index = {name: frame.index.get_level_values(name) for name in levels if name in wanted}
    return index | {name: frame[name] for name in headers}


def _check_roles(columns: Mapping[Any, Any], roles: Sequence[tuple[str, Any]]) -> None:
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


def _keys(values: Any, name: str, subject: str) -> Coded:
    """A column of names, coded in order of first appearance."""
    columns = inspect_columns({name: (() if values is None else values, "key")}, "raise")
    for fault in columns.faults:
        raise InputError(
            f"{subject} has {plural(fault.count, 'missing value')}, the first at position "
            f"{fault.position}. Fill them in, or remove those rows."
        )
    if not columns.n_rows:
        raise InputError(f"{subject} is empty. Give at least one row.")
    keys = columns.coded[name]
    order = np.argsort(np.unique(keys.codes, return_index=True)[1])
    names = keys.values[order]
    names = names.astype(str) if names.dtype.kind in "Mm" else names
    return keys.recoded(np.argsort(order), objects(names.tolist()))


def _scores(values: Any, name: Any, place: Callable[[int], str], advice: str) -> Array:
    """A column of finite numbers. `advice` is for one that holds something else."""
    columns = inspect_columns({str(name): (() if values is None else values, "number")}, "raise")
    for fault in sorted(columns.faults, key=lambda fault: fault.problem != "non-numeric"):
        shown = "" if fault.problem == "missing" else f" ({fault.value!r})"
        remedy = {
            "missing": _MISSING_REMEDY,
            "non-numeric": f"Scores must be numbers.{advice}",
        }.get(fault.problem, "Scores must be finite numbers that fit in 64 bits.")
        raise InputError(
            f"Column {name!r} has {plural(fault.count, f'{fault.problem} value')}, the first "
            f"{place(fault.position)}{shown}. {remedy}"
        )
    if not columns.n_rows:
        raise InputError(f"Column {name!r} is empty. Give at least one score.")
    return columns.numeric[str(name)]


def _at(keys: Coded, row: int) -> Any:
    return keys.values[keys.codes[row]]
