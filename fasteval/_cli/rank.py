"""`fasteval rank`."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

import fasteval as fe
from fasteval._cli.arguments import files_from, require_distinct
from fasteval._cli.flags import RankFlags
from fasteval._cli.output import Answer, Warn
from fasteval._inputs.coded import Coded
from fasteval._inputs.columns import inspect_columns
from fasteval._inputs.errors import InputError
from fasteval._inputs.limits import table_bytes
from fasteval._inputs.partitioned import require_in_memory
from fasteval._significance.lookups import refuse_summary_rows, summary_rows
from fasteval._tables.categories import NameColumn
from fasteval._tables.cells import tidied
from fasteval._tables.files import FileTable, open_files
from fasteval._tables.join import Join
from fasteval._tables.numbers import NumberColumn
from fasteval._tables.reader import ReadOptions
from fasteval._tables.source import CellSource, Chunk

# This matches an empty name, and those that pandas and readr make up for an index.
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.\d+")


class _KeyColumn(NameColumn):
    """The data sets or splits of a table of results.

    A summary row, such as one that counts wins, is refused here. Otherwise the error would only say
    that its cells are not numbers.
    """

    def inspect(self, chunk: Chunk, parsed: Coded) -> None:
        super().inspect(chunk, parsed)
        if summaries := summary_rows(list(self.found)):
            refuse_summary_rows(list(self.found), f"{self.found[summaries[0]].first}. ")


def answer(flags: RankFlags, warn: Warn) -> Answer:
    if flags.lower_is_better and flags.higher_is_better:
        raise InputError("Give either --lower-is-better or --higher-is-better, not both.")
    frame = _read_frame(flags, warn)
    scoring: dict[str, Any] = {
        "dataset": flags.dataset,
        "model": flags.model,
        "value": flags.value,
        "split": flags.split or None,
        "higher_is_better": False if flags.lower_is_better else flags.higher_is_better or None,
        "test_train_ratio": flags.test_train_ratio,
    }
    if flags.only:
        scoring["models"] = list(map(tidied, flags.only))
    if flags.drop_missing:
        scoring["nan_policy"] = "omit"
    baseline = flags.baseline and tidied(flags.baseline)
    testing: dict[str, Any] = {"test": flags.test, "alpha": flags.alpha, "baseline": baseline}
    board = fe.Scoreboard.from_frame(frame, **scoring)
    scoring["higher_is_better"] = board.higher_is_better
    summary = board.summary(**testing)._with_spread(flags.spread)
    if flags.rope is None:
        return Answer(summary, {"seed": None, "options": scoring | testing})
    tests = board.bayesian(flags.rope, baseline=baseline, rng=flags.seed)
    facts = {"seed": tests.seed, "options": scoring | testing | {"rope": flags.rope}}
    rows = [{"section": "bayesian", **row} for row in tests.to_dicts()]
    return Answer(summary, facts, [tests], more_rows=rows)


def _read_frame(flags: RankFlags, warn: Warn) -> dict[str, Any]:
    if (flags.model is None) != (flags.value is None):
        raise InputError(
            "Give both --model and --value for a table with a row for each result, or neither for "
            "one with a column for each model."
        )
    keys = [name for name in (flags.dataset, flags.model, *(flags.split or ())) if name is not None]
    values = [] if flags.value is None else [flags.value]
    require_distinct("The column", keys + values)
    only = [] if values else list(map(tidied, flags.only or ()))
    with open_files(files_from(flags, flags.drop_missing), keys + values + only) as table:
        wanted: dict[str, Any] = {
            name: NameColumn(name) if name == flags.model else _KeyColumn(name) for name in keys
        }
        require_distinct("The column", keys + only)
        names = values or only or _model_columns(table.sources, keys, warn)
        results = [NumberColumn(name, "result" if values or only else "model") for name in names]
        wanted |= {column.name: column for column in results}
        # The library decides which gaps in the results matter.
        allows_gaps = flags.drop_missing or bool(values and flags.only)
        frame = _checked_columns(table, wanted, names if allows_gaps else (), warn)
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


def _model_columns(sources: Sequence[CellSource], keys: Sequence[str], warn: Warn) -> list[str]:
    """The columns of a wide table that are not `keys`. Every file must have them all."""
    models: list[str] = []
    for source in sources:
        if isinstance(source, Join):
            raise InputError("With --join, name the columns to rank with --only.")
        taken = source.find_all(keys)
        for index, name in enumerate(map(tidied, source.names)):
            if index in taken:
                continue
            if not _UNNAMED.fullmatch(name):
                models.append(name)
            elif index:
                warn(f"Column {index + 1} of {source.name} has no name, so it is not ranked.")
    return list(dict.fromkeys(models))
