"""From a table of results, wide or long, to each model's scores in one order."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.coded import Coded, objects
from fasteval._inputs.columns import Rules, inspect_columns, require_equal_lengths
from fasteval._inputs.errors import Caveats, InputError, listing, plural, suggestion
from fasteval._inputs.pairing import require_same_order
from fasteval._significance.columns import (
    check_roles,
    columns_of,
    is_frame,
    is_leftover,
    names_metrics,
    refuse_summary_rows,
)
from fasteval._significance.strays import facts_among, refuse_strays

_DATASET, _SCORE = "data set", "scores"
_ADD = "Add the result, or leave out that data set or that model."
_ADD_OR_OMIT = 'Add the result, or keep only what every model has with `nan_policy="omit"`.'

_WITH_SPREAD = (
    "Keep only the first number of each such cell, or give the file to `fasteval rank`, which "
    "reads them."
)


class Arranged(NamedTuple):
    """Each model's column of scores, in which data set i takes up `n_splits[i]` rows.

    `headers` are what the user called the scores, and `metrics` what the rows say they are. Either
    may show them to be losses.
    """

    columns: dict[Any, Array]
    datasets: list[Any]
    n_splits: Array
    headers: list[Any]
    metrics: Sequence[Any] = ()


def from_columns(scores: Any, datasets: Any, caveats: Caveats) -> Arranged:
    """Read one score for each data set, paired by position."""
    if is_frame(scores) and datasets is None:
        columns = columns_of(scores, ["dataset"], takes_index=True)
        columns.setdefault("dataset", np.arange(scores.shape[0]))
        return from_table(
            columns, "dataset", None, None, None, models=None, omit=False, caveats=caveats
        )
    scores = columns_of(scores, []) if is_frame(scores) else scores
    if not isinstance(scores, Mapping):
        raise InputError(
            f"`scores` must map each model's name to its scores, not be a {type(scores).__name__}. "
            "For a table, use Scoreboard.from_frame."
        )
    _check_indexes([("datasets", datasets), *scores.items()])
    names = None if datasets is None else _dataset_names(datasets)
    series = [column for column in scores.values() if hasattr(column, "iloc")]
    refuse_summary_rows(names or (series[0].index.tolist() if series else []))

    def place(row: int) -> str:
        return f"on data set {names[row]!r}" if names and row < len(names) else f"at position {row}"

    columns = {name: _scores(values, name, place, "", _ADD)[0] for name, values in scores.items()}
    lengths = {repr(name): len(column) for name, column in columns.items()}
    require_equal_lengths(lengths if names is None else lengths | {"datasets": len(names)})
    size = max(lengths.values(), default=0)
    headers = [getattr(values, "name", None) or name for name, values in scores.items()]
    refuse_strays(columns, headers, is_wide=True, chosen_in="`models` of Scoreboard.from_frame")
    return Arranged(columns, names or list(range(size)), np.ones(size, int), headers)


def _check_indexes(columns: Iterable[tuple[Any, Any]]) -> None:
    require_same_order({str(name): column for name, column in columns}, allow_filtered=False)


def _dataset_names(datasets: Any) -> list[Any]:
    keys = _keys(datasets, "datasets", "`datasets`")
    if len(keys.values) < len(keys):
        repeated = keys.values[np.bincount(keys.codes) > 1]
        raise InputError(f"`datasets` repeats {listing(repeated)}. Give each data set one name.")
    return keys.values.tolist()


def from_table(
    frame: Any,
    dataset: Any,
    model: Any,
    value: Any,
    split: Any,
    *,
    models: Any,
    omit: bool,
    caveats: Caveats,
) -> Arranged:
    """Pair the rows by data set and split. Models and data sets keep their order of appearance."""
    if model is None and value is not None:
        raise InputError(
            "Give both `model` and `value` for a table with a row for each result, or neither "
            "for a table with a column for each model."
        )
    splits = [] if split is None else list(split) if isinstance(split, list | tuple) else [split]
    is_by_model = model is not None and value is None
    if is_by_model:
        frame, dataset, value = _by_result(frame, dataset, model, splits), _DATASET, _SCORE
    roles = [("dataset", dataset), *(("split", name) for name in splits)]
    if model is not None:
        roles += [("model", model), ("value", value)]
    columns = columns_of(frame, [name for _, name in roles], takes_index=dataset == "dataset")
    check_roles(columns, roles)
    keys = {
        name: _keys(columns[name], str(name), f"Column {name!r}")
        for role, name in roles
        if role != "value"
    }
    require_equal_lengths({str(name): len(column) for name, column in keys.items()})
    _check_indexes(columns.items())
    refuse_summary_rows(keys[dataset].values.tolist())
    rows = _Rows(keys[dataset], {name: keys[name] for name in splits}, omit)
    are_chosen = models is not None
    if model is None:
        others = {name: column for name, column in columns.items() if name not in keys}
        if models is None:
            models = [name for name, column in others.items() if not is_leftover(name, column)]
        else:
            models = _chosen(models, list(others))
        scores, kept = _wide({name: others[name] for name in models}, rows, caveats)
    else:
        scores, kept = _long(keys[model], models, columns[value], value, rows, caveats)
    n_splits = np.bincount(rows.owners[kept], minlength=len(rows.datasets.values))
    datasets = rows.datasets.values[n_splits > 0].tolist()
    headers = list(scores) if model is None else [value]
    if not are_chosen:
        refuse_strays(scores, headers, is_wide=model is None)
    named = (
        np.asarray(own).tolist() for name, own in columns.items() if names_metrics(name, value)
    )
    metrics = dict.fromkeys(text for own in named for text in own if isinstance(text, str))
    # A paper's columns are as often metrics as they are data sets.
    metrics |= dict.fromkeys(datasets if is_by_model else ())
    return Arranged(scores, datasets, n_splits[n_splits > 0], headers, list(metrics))


def _by_result(frame: Any, dataset: Any, model: Any, splits: list[Any]) -> dict[Any, Any]:
    """The long form of a table that has a row for each model and a column for each data set."""
    roles = [("model", model), *(("split", name) for name in splits)]
    columns = columns_of(frame, [name for _, name in roles])
    check_roles(columns, roles)
    if dataset != "dataset" or dataset in columns:
        raise InputError(
            "Give both `model` and `value` for a table with a row for each result. With `model` "
            "alone, each other column is a data set, and none names them."
        )
    _check_indexes(columns.items())
    keys = {name: _keys(columns.pop(name), str(name), f"Column {name!r}") for _, name in roles}
    results = {name: own for name, own in columns.items() if not is_leftover(name, own)}
    if not results:
        raise InputError(f"The table has no column of scores beside {listing(keys)}.")
    refuse_summary_rows(list(results), noun="column")
    require_equal_lengths({str(name): len(own) for name, own in (keys | results).items()})
    advice, cells = " Every other column is read as a data set's scores: remove it.", []
    for name, own in results.items():
        scores, present = _scores(
            own, name, lambda row: f"for {_at(keys[model], row)!r}", advice, None
        )
        cells.append(np.ma.array(scores, mask=~present))
    if facts := facts_among(
        {name: own.compressed() for name, own in zip(results, cells, strict=True)}
    ):
        raise InputError(
            f"{listing(facts)} would be ranked among the data sets, but such a column "
            "describes the models. Leave it out or, if it is a data set, "
            "give a row for each result."
        )
    return {name: np.tile(np.asarray(own), len(results)) for name, own in keys.items()} | {
        _DATASET: objects(list(results)).repeat(len(keys[model])),
        _SCORE: np.ma.concatenate(cells),
    }


def _chosen(models: Any, known: list[Any]) -> list[Any]:
    """The names in the argument `models`, checked against those in the table."""
    names = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else []
    if len(names) < 2:
        raise InputError(f"`models` must list 2 or more models, not {models!r}.")
    for name in names:
        if name not in known:
            raise InputError(
                f"`models` has {name!r}, which is not a model in the table. "
                f"{suggestion(name, known)}"
            )
        if names.count(name) > 1:
            raise InputError(f"`models` repeats {name!r}. Name the models to rank, each once.")
    return [known[known.index(name)] for name in names]


class _Rows:
    """Sorts a table's rows into blocks. A block is one split of one data set."""

    def __init__(self, datasets: Coded, splits: dict[Any, Coded], omit: bool) -> None:
        self.datasets, self._splits, self.omit = datasets, splits, omit
        blocks = datasets.codes.astype(np.int64)
        for column in splits.values():
            blocks = np.unique(blocks * len(column.values) + column.codes, return_inverse=True)[1]
        self.blocks = blocks
        self.firsts = np.unique(blocks, return_index=True)[1]
        self.owners = datasets.codes[self.firsts]  # the data set of each block

    def place(self, row: int) -> str:
        splits = "".join(f", {name} {_at(keys, row)!r}" for name, keys in self._splits.items())
        return f"on data set {_at(self.datasets, row)!r}{splits}"

    def scores(
        self, values: Any, name: Any, place: Callable[[int], str], advice: str, remedy: str | None
    ) -> tuple[Array, Array]:
        """Read a column with `_scores`, and check that it has a value for each row."""
        size = len(self.blocks)

        def where(row: int) -> str:
            return place(row) if row < size else f"at position {row}"

        column, present = _scores(values, name, where, advice, remedy)
        require_equal_lengths({"dataset": size, str(name): len(column)})
        return column, present

    def report_gaps(
        self, kept: Array, dropped: Array, n_results: Mapping[Any, int], caveats: Caveats
    ) -> None:
        """Say which blocks were left out. `n_results` counts the blocks that each model has."""
        if not dropped.any():
            return
        n_blocks = np.count_nonzero(kept | dropped)
        if not kept.any():
            model = min(n_results, key=n_results.__getitem__)
            raise InputError(
                f"No {'split' if self._splits else 'data set'} has a result for every model: "
                f"{model!r} has the fewest, {n_results[model]:,} of {n_blocks:,}. Leave such "
                "models out with `models`."
            )
        names = self.datasets.values
        left, lost = (np.bincount(self.owners[b], minlength=len(names)) for b in (kept, dropped))
        whole, partly = names[(lost > 0) & (left == 0)], (lost > 0) & (left > 0)
        parts = [f"{plural(len(whole), 'data set')} ({listing(whole)})"] if len(whole) else []
        if partly.any():
            parts.append(f"{plural(int(lost[partly].sum()), 'split')} of {listing(names[partly])}")
        lacking = listing(model for model, count in n_results.items() if count < n_blocks)
        caveats.add(
            f"Results of {lacking} are missing, so every model is ranked without "
            f"{' and '.join(parts)}."
        )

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


def _wide(columns: dict[Any, Any], rows: _Rows, caveats: Caveats) -> tuple[dict[Any, Array], Array]:
    """Each model's scores in the blocks that all models have, and a mask of those blocks."""
    advice = (
        " Every other column is read as a model's scores: remove it, name the columns to rank in "
        "`models`, or give `model` and `value` if the table has a row for each result."
    )
    scores, n_results, complete = {}, {}, np.ones(len(rows.blocks), bool)
    remedy = None if rows.omit else _ADD_OR_OMIT
    for name, column in columns.items():
        scores[name], present = rows.scores(column, name, rows.place, advice, remedy)
        n_results[name] = int(present.sum())
        complete &= present
    order = rows.order(rows.blocks, lambda _: "Each model")
    kept = complete[order]
    rows.report_gaps(kept, ~kept, n_results, caveats)
    return {name: column[order[kept]] for name, column in scores.items()}, kept


def _long(
    keys: Coded, models: Any, values: Any, name: Any, rows: _Rows, caveats: Caveats
) -> tuple[dict[Any, Array], Array]:
    """The same as `_wide`, from a table with a row for each result."""
    require_equal_lengths({"dataset": len(rows.blocks), "model": len(keys)})
    known = keys.values.tolist()
    names = known if models is None else _chosen(models, known)
    remedy = None if rows.omit or models is not None else _ADD_OR_OMIT
    scores, present = rows.scores(
        values, name, lambda row: f"for {_at(keys, row)!r} {rows.place(row)}", "", remedy
    )
    places = {model: place for place, model in enumerate(names)}
    column_of = np.array([places.get(model, -1) for model in known])[keys.codes]
    chosen = column_of >= 0
    # The rows of models that were not chosen get cells of their own, so they never repeat.
    cells = np.where(chosen, rows.blocks * len(names) + column_of, -1 - np.arange(len(keys)))
    order = rows.order(cells, lambda row: f"Model {_at(keys, row)!r}")
    order = order[(chosen & present)[order]]
    used = np.bincount(rows.blocks[chosen], minlength=len(rows.firsts)) > 0
    kept = np.bincount(rows.blocks[order], minlength=len(rows.firsts)) == len(names)
    dropped = used & ~kept
    if dropped.any() and not rows.omit:
        block = dropped.argmax()
        absent = np.setdiff1d(range(len(names)), column_of[order[rows.blocks[order] == block]])
        n_missing = len(names) * int(used.sum()) - len(order)
        raise InputError(
            f"Model {names[absent[0]]!r} has no result {rows.place(rows.firsts[block])} "
            f"({plural(n_missing, 'missing result')} in all). {_ADD_OR_OMIT}"
        )
    n_results = np.bincount(column_of[order], minlength=len(names)).tolist()
    rows.report_gaps(kept, dropped, dict(zip(names, n_results, strict=True)), caveats)
    table = scores[order[kept[rows.blocks[order]]]].reshape(-1, len(names))
    return dict(zip(names, table.T, strict=True)), kept


def _keys(values: Any, name: str, subject: str) -> Coded:
    """A column of names, coded in order of first appearance."""
    columns = inspect_columns({name: (() if values is None else values, "key")})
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


def _scores(
    values: Any, name: Any, place: Callable[[int], str], advice: str, remedy: str | None
) -> tuple[Array, Array]:
    """A column of finite numbers, and a mask of those that are present.

    `advice` is for a column that holds something other than numbers. `remedy` is for one with
    missing values, which are allowed if it is None.
    """
    columns = inspect_columns({str(name): (() if values is None else values, "number")})
    remedies = {"missing": remedy, "non-numeric": f"Scores must be numbers.{advice}"}
    for fault in sorted(columns.faults, key=lambda fault: fault.problem != "non-numeric"):
        shown = "" if fault.problem == "missing" else f" ({fault.value!r})"
        if re.match(r"\s*[-+]?[\d.]+\s*(±|\+/?-|\()", str(fault.value)):
            remedies["non-numeric"] = _WITH_SPREAD
        ending = remedies.get(fault.problem, "Scores must be finite numbers that fit in 64 bits.")
        if ending:
            raise InputError(
                f"Column {name!r} has {plural(fault.count, f'{fault.problem} value')}, the first "
                f"{place(fault.position)}{shown}. {ending}"
            )
    if not (size := columns.n_rows):
        raise InputError(f"Column {name!r} is empty. Give at least one score.")
    if not columns.faults:
        return columns.numeric[str(name)], np.ones(size, bool)
    # Only missing values are left. Omitting them beside the row numbers shows which rows remain.
    numbered = inspect_columns(
        {"s": (values, "number"), "row": (np.arange(size), "number")}, Rules("omit")
    )
    scores, present = np.zeros(size, numbered.numeric["s"].dtype), np.zeros(size, bool)
    scores[numbered.numeric["row"]], present[numbered.numeric["row"]] = numbered.numeric["s"], True
    return scores, present


def _at(keys: Coded, row: int) -> Any:
    return keys.values[keys.codes[row]]
