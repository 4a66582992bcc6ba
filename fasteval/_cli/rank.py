"""`fasteval rank`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import fasteval as fe
from fasteval._cli.arguments import require_distinct
from fasteval._cli.files.categories import NameColumn, ResultsKeyColumn
from fasteval._cli.files.join import Join
from fasteval._cli.files.names import tidied
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.files.source import TableFile
from fasteval._cli.files.table import read_table
from fasteval._cli.flags import RankFlags
from fasteval._cli.inputs import open_tables
from fasteval._cli.output import Answer, Warn
from fasteval._cli.wording import library_errors
from fasteval._inputs.errors import InputError

# This matches an empty name, and those that pandas and readr make up for an index.
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.\d+")


def answer(flags: RankFlags, warn: Warn) -> Answer:
    frame = _read_frame(flags, warn)
    scoring: dict[str, Any] = {
        "dataset": flags.dataset,
        "model": flags.model,
        "value": flags.value,
        "split": flags.split or None,
        "higher_is_better": False if flags.lower_is_better else None,
        "test_train_ratio": flags.test_train_ratio,
    }
    if flags.only:
        scoring["models"] = list(map(tidied, flags.only))
    if flags.drop_missing:
        scoring["nan_policy"] = "omit"
    baseline = flags.baseline and tidied(flags.baseline)
    testing: dict[str, Any] = {"test": flags.test, "alpha": flags.alpha, "baseline": baseline}
    with library_errors():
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
    with open_tables(flags, keys + values + only, flags.drop_missing) as sources:
        wanted: dict[str, Any] = {
            name: NameColumn(name) if name == flags.model else ResultsKeyColumn(name)
            for name in keys
        }
        require_distinct("The column", keys + only)
        names = values or only or _model_columns(sources, keys, warn)
        results = [NumberColumn(name, "result" if values or only else "model") for name in names]
        for column in results:  # The library decides which gaps matter.
            column.keeps_gaps = flags.drop_missing or bool(values and flags.only)
        wanted |= {column.name: column for column in results}
        table = read_table(sources, wanted, drop_missing=None if flags.drop_missing else False)
    for warning in table.warnings:
        warn(warning)
    if cell := next(filter(None, (column.with_spread.first for column in results)), None):
        warn(f"{cell}. In such cells, only the first number counts.")
    return {name: np.asarray(column) for name, column in table.columns.items()}


def _model_columns(
    sources: Sequence[TableFile | Join], keys: Sequence[str], warn: Warn
) -> list[str]:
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
                warn(f"Column {index + 1} of {source.file.name} has no name, so it is not ranked.")
    return list(dict.fromkeys(models))
