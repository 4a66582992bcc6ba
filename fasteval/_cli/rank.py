"""`fasteval rank`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import fasteval as fe
from fasteval._cli.arguments import require_distinct
from fasteval._cli.dialect import dialect_from
from fasteval._cli.files.categories import NameColumn
from fasteval._cli.files.names import find_column, tidied
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.files.source import Source
from fasteval._cli.files.table import open_files, read_table
from fasteval._cli.flags import RankFlags
from fasteval._cli.output import Answer, Warn
from fasteval._cli.wording import library_errors
from fasteval._inputs.errors import InputError

# No name, or the one that pandas or readr makes up for an index.
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.\d+")


def answer(flags: RankFlags, warn: Warn) -> Answer:
    frame = _read_frame(flags, warn)
    scoring: dict[str, Any] = {
        "dataset": flags.dataset,
        "model": flags.model,
        "value": flags.value,
        "split": flags.split or None,
        "higher_is_better": not flags.lower_is_better,
        "test_train_ratio": flags.test_train_ratio,
    }
    baseline = flags.baseline and tidied(flags.baseline)
    testing: dict[str, Any] = {"test": flags.test, "alpha": flags.alpha, "baseline": baseline}
    with library_errors():
        summary = fe.Scoreboard.from_frame(frame, **scoring).summary(**testing)
    return Answer(summary, {"seed": None, "options": scoring | testing})


def _read_frame(flags: RankFlags, warn: Warn) -> dict[str, Any]:
    if (flags.model is None) != (flags.value is None):
        raise InputError(
            "Give both --model and --value for a table with a row for each result, or neither for "
            "one with a column for each model."
        )
    keys = [name for name in (flags.dataset, flags.model, *(flags.split or ())) if name is not None]
    values = [] if flags.value is None else [flags.value]
    require_distinct("The column", keys + values)
    with open_files(flags.files, keys + values, dialect_from(flags)) as sources:
        wanted: dict[str, Any] = {name: NameColumn(name) for name in keys}
        for name in values or _model_columns(sources, keys, warn):
            wanted[name] = NumberColumn(name, "score" if values else "model")
        table = read_table(sources, wanted)
    for warning in table.warnings:
        warn(warning)
    return {name: np.asarray(column) for name, column in table.columns.items()}


def _model_columns(sources: Sequence[Source], keys: Sequence[str], warn: Warn) -> list[str]:
    """Every other column of a wide table. One that some file lacks is an error later on."""
    models: list[str] = []
    for source in sources:
        taken = [find_column(key, source.names, source.file.name) for key in keys]
        for index, name in enumerate(map(tidied, source.names)):
            if index in taken:
                continue
            if not _UNNAMED.fullmatch(name):
                models.append(name)
            elif index:
                warn(f"Column {index + 1} of {source.file.name} has no name, so it is not ranked.")
    return list(dict.fromkeys(models))
