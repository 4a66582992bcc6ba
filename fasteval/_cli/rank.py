"""`fasteval rank`."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import fasteval as fe
from fasteval._cli.arguments import drop_flags, files_from, require_distinct
from fasteval._cli.flags import RankFlags
from fasteval._cli.output import Answer, Warn
from fasteval._inputs.arrays import concatenate
from fasteval._inputs.coded import Coded
from fasteval._inputs.columns import inspect_columns
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.limits import table_bytes
from fasteval._inputs.partitioned import require_in_memory
from fasteval._metrics.names import is_metric
from fasteval._significance.columns import (
    is_loss,
    is_summary,
    names_metrics,
    refuse_summary_rows,
    summary_rows,
)
from fasteval._significance.strays import facts_among
from fasteval._tables.categories import NameColumn
from fasteval._tables.cells import tidied
from fasteval._tables.files import FileTable, files_by_model, open_files
from fasteval._tables.join import Join
from fasteval._tables.numbers import NumberColumn
from fasteval._tables.reader import ReadOptions
from fasteval._tables.source import UNNAMED, CellSource, Chunk


class _KeyColumn(NameColumn):
    """The data sets or splits of a table of results.

    A summary row, such as one that counts wins, is refused here. Otherwise the error would only say
    that its cells are not numbers.
    """

    def inspect(self, chunk: Chunk, parsed: Coded) -> None:
        super().inspect(chunk, parsed)
        if summaries := summary_rows(list(self.found)):
            refuse_summary_rows(list(self.found), f"{self.found[summaries[0]].first}. ")


def rank(flags: RankFlags, warn: Warn) -> Answer:
    if flags.lower_is_better and flags.higher_is_better:
        raise InputError("Give either --lower-is-better or --higher-is-better, not both.")
    _check_layout(flags)
    layout = {"dataset": flags.dataset, "model": flags.model, "value": flags.value}
    roles: dict[str, Any] = layout | {"split": flags.split or None}
    if flags.model_per_file:
        frame, roles = _from_files(flags, warn)
    else:
        frame = _read_frame(flags, warn)
        roles = {
            role: name for role, name in roles.items() if role != "dataset" or name is not None
        }
    scoring: dict[str, Any] = roles | {
        "higher_is_better": False if flags.lower_is_better else flags.higher_is_better or None,
        "test_train_ratio": flags.test_train_ratio,
    }
    if flags.only:
        scoring["models"] = list(map(tidied, flags.only))
    if flags.drop_missing:
        scoring["nan_policy"] = "omit"
    baseline = flags.baseline and tidied(flags.baseline)
    testing: dict[str, Any] = {"test": flags.test, "alpha": flags.alpha, "baseline": baseline}
    testing["alternative"] = flags.alternative
    board = fe.Scoreboard.from_frame(frame, **scoring)
    scoring["higher_is_better"] = board.higher_is_better
    summary = board.summary(**testing)._with_spread(flags.spread)
    if flags.rope is None:
        return Answer(summary, {"seed": None, "options": scoring | testing})
    tests = board.bayesian(flags.rope, baseline=baseline, rng=flags.seed)
    facts = {"seed": tests.seed, "options": scoring | testing | {"rope": flags.rope}}
    rows = [{"section": "bayesian", **row} for row in tests.to_dicts()]
    return Answer(summary, facts, [tests], more_rows=rows)


def _check_layout(flags: RankFlags) -> None:
    has_row_per_model = flags.model is not None and flags.value is None
    if flags.model_per_file and (flags.model is not None or flags.join):
        raise InputError(
            "With --model-per-file each file is a model. Leave out --model and --join."
        )
    if flags.dataset is None and not has_row_per_model:
        raise InputError(
            "Missing option '--dataset'. Name the column of data sets or, if each row is a model "
            "and each column a data set, give --model alone."
        )
    has_no_model = flags.value is not None and flags.model is None and not flags.model_per_file
    if has_no_model or (has_row_per_model and flags.dataset is not None):
        raise InputError(
            "Give both --model and --value for a table with a row for each result, or neither for "
            "one with a column for each model. A row for each model takes --model alone, without "
            "--dataset."
        )
    if flags.drop and flags.value is not None:
        raise InputError("--value names the one column of results, so leave out --drop.")


def _from_files(flags: RankFlags, warn: Warn) -> tuple[dict[Any, Any], dict[str, Any]]:
    """One long table of all the models' files, and the roles of its columns."""
    keys, parts = [flags.dataset or "", *(flags.split or ())], []
    headers: dict[str, None] = {}
    for model, path in files_by_model(flags.files).items():
        frame = _read_frame(replace(flags, files=[path]), warn)
        others = [name for name in frame if name not in keys]
        names = others[:1] if flags.value else others
        metrics = frame[others[-1]] if names != others else np.full(len(frame[keys[0]]), None)
        _require_splits({name: frame[name] for name in names}, path)
        headers |= dict.fromkeys(names)
        for name in names:
            added = (np.full(len(frame[name]), text, object) for text in (model, name))
            parts.append([*(frame[key] for key in keys), *added, frame[name], metrics])
    # The header of the results may show them to be losses. A space keeps the added names apart
    # from the files' own.
    model, column, value = (
        name + " " * (name in keys) for name in ("model", "column", next(iter(headers)))
    )
    value += " " * (value in (model, column))
    columns = map(concatenate, zip(*parts, strict=True))
    long = dict(zip([*keys, model, column, value, "metric  "], columns, strict=True))
    splits = [*keys[1:], *[column] * (len(headers) > 1)]
    return long, {"dataset": keys[0], "model": model, "value": value, "split": splits or None}


def _require_splits(columns: dict[str, Any], path: str) -> None:
    """Refuse columns of different metrics, whose mean would mean nothing."""
    names, facts = (
        list(columns),
        facts_among({name: np.ma.compressed(own) for name, own in columns.items()}),
    )
    if not names:
        raise InputError(f"{path} has no column of results.")
    are_numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
    odd = [
        name
        for name in names
        if is_metric(name) or is_loss(name) or is_summary(name) or name in facts
    ]
    if odd and (not are_numbered or any(map(is_metric, names))) and len(names) > 1:
        raise InputError(
            f"The columns of {path} would be averaged as splits, but they include {listing(odd)}. "
            "Name the one to rank by with --value, or leave others out with --drop."
        )


def _read_frame(flags: RankFlags, warn: Warn) -> dict[str, Any]:
    keys = [name for name in (flags.dataset, flags.model, *(flags.split or ())) if name is not None]
    values, dropped = [] if flags.value is None else [flags.value], flags.drop or []
    require_distinct("The column", keys + values + dropped)
    are_models = flags.model is None and not flags.model_per_file
    only = list(map(tidied, flags.only or ())) if are_models else []
    with open_files(files_from(flags, flags.drop_missing), keys + values + only) as table:
        wanted: dict[str, Any] = {
            name: NameColumn(name) if name == flags.model else _KeyColumn(name) for name in keys
        }
        require_distinct("The column", keys + only)
        names = values or only or _other_columns(table.sources, keys + dropped, warn)
        if flags.dataset is None and (summaries := summary_rows(names)):
            raise InputError(
                f"The other columns are data sets, but {listing(summaries)} would sum those up. "
                f"Add {drop_flags(summaries)} or, for a data set, rename it."
            )
        kind: Any = "result" if values or only else "model" if are_models else "unnamed result"
        results = [NumberColumn(name, kind) for name in names]
        wanted |= {column.name: column for column in results}
        # The library decides which gaps in the results matter.
        allows_gaps = flags.drop_missing or bool(flags.only and not are_models)
        gappy = list(names) if allows_gaps else []
        # A column that names the metric may show the results to be losses.
        for name in filter(names_metrics, table.sources[0].names if values or only else ()):
            is_taken = name.casefold() in map(str.casefold, [*wanted, *dropped])
            if not is_taken and all(source.has(name) for source in table.sources):
                wanted[name] = NameColumn(name)
                gappy.append(name)
        frame = _checked_columns(table, wanted, gappy, warn)
    if flags.dataset is None and (
        facts := facts_among({name: np.ma.compressed(frame[name]) for name in names})
    ):
        raise InputError(
            f"The other columns are data sets, but {listing(facts)} would describe the models. "
            f"Add {drop_flags(facts)} or, for a data set, give a row for each result."
        )
    if cell := next(filter(None, (column.with_spread.first for column in results)), None):
        warn(f"{cell}. In such cells, only the first number counts.")
    return frame


def _checked_columns(
    table: FileTable, wanted: dict[str, Any], with_gaps: Sequence[str], warn: Warn
) -> dict[str, Any]:
    table.require_columns(list(wanted))
    with ExitStack() as cleanup:
        columns, warnings = table.columns(wanted, ReadOptions(table_bytes(whole=True), cleanup))
    for warning in warnings:
        warn(warning)
    given: dict[str, Any] = {
        name: (own, "key" if isinstance(own, Coded) else "number") for name, own in columns.items()
    }
    require_in_memory(given, "rank")
    for fault in inspect_columns(given).faults:
        if fault.problem != "missing" or fault.column not in with_gaps:
            is_result = fault.problem == "missing" and given[fault.column][1] == "number"
            remedy = None if is_result or fault.problem != "missing" else "Fill it in."
            cite = partial(table.cite, {name: [name] for name in wanted})
            raise InputError(fault.message(remedy, cite))
    return {
        name: np.asarray(own) if isinstance(own, Coded) else own for name, own in columns.items()
    }


def _other_columns(sources: Sequence[CellSource], keys: Sequence[str], warn: Warn) -> list[str]:
    """The columns of a wide table that are not `keys`. Every file must have them all."""
    models: list[str] = []
    for source in sources:
        if isinstance(source, Join):
            raise InputError("With --join, name the columns to rank with --only.")
        taken = source.find_all(keys)
        for index, name in enumerate(map(tidied, source.names)):
            if index in taken:
                continue
            if not UNNAMED.fullmatch(name):
                models.append(name)
            elif index:
                warn(f"Column {index + 1} of {source.name} has no name, so it is not ranked.")
    return list(dict.fromkeys(models))
