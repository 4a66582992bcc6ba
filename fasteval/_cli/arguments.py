"""What `evaluate` and `compare` share: from flags to the library's arguments."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from fasteval._bootstrap.settings import Settings
from fasteval._cli.files.categories import GroupColumn, SegmentColumn
from fasteval._cli.files.join import Join
from fasteval._cli.files.labels import ClassReader
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.files.source import TableFile
from fasteval._cli.files.table import column_names, read_table, require_columns
from fasteval._cli.flags import OneTestSetFlags
from fasteval._cli.inputs import open_tables
from fasteval._cli.output import Warn
from fasteval._cli.wording import library_errors
from fasteval._inputs.errors import InputError, listing, plural
from fasteval._inputs.multilabel import order_of
from fasteval._metrics.multilabel import for_multilabel
from fasteval._metrics.names import parse_metrics


def classes_from(flags: OneTestSetFlags, *, one_score: bool) -> ClassReader:
    return ClassReader(
        _labels(flags), flags.positive, one_score=one_score, drop_missing=flags.drop_missing
    )


@contextmanager
def library_arguments(
    flags: OneTestSetFlags, classes: ClassReader, wanted: Mapping[str, Any], warn: Warn
) -> Iterator[dict[str, Any]]:
    """The `wanted` columns, with the shared columns and options under their names in the library.

    Any truth comes first in `wanted`. Columns that come in batches last as long as the block.
    """
    options: dict[str, Any] = {
        "n_resamples": flags.resamples,
        "confidence_level": flags.confidence,
        "method": flags.method,
        "stratify": flags.stratify,
        "approximate": False if flags.exact else "auto",
        "rng": flags.seed,
        "n_jobs": flags.jobs,
    }
    with library_errors():  # the library checks these too, but only after a long file is read
        n_threads = Settings.checked(**options, progress=None).n_threads
        for spec in parse_metrics(flags.metric) if flags.metric else ():
            if flags.multilabel:
                for_multilabel(spec)
    outcomes, labels = column_names(wanted), _labels(flags)
    truths = _label_names(flags) if flags.multilabel else None
    if truths and truths != labels and set(truths) == set(labels):
        raise InputError("--labels names the --truth columns in another order. Leave it out.")
    if not flags.multilabel:
        classes.scores = [column for column in wanted.values() if isinstance(column, NumberColumn)]
    for column in classes.scores:
        column.takes_booleans = "y_true" not in wanted
    wanted = {**wanted, **_shared_columns(flags)}
    with open_tables(flags, column_names(wanted), flags.drop_missing, n_threads) as sources:
        require_columns(sources, column_names(wanted))
        if "y_true" in wanted:
            _refuse_truth_as_prediction(sources[0], outcomes, len(set(flags.truth or ())))
        table = read_table(
            sources, wanted, drop_missing=flags.drop_missing, whole=flags.exact, classes=labels
        )
        for warning in table.warnings:
            warn(warning)
        columns = dict(table.columns)
        if len(flags.by or ()) > 1:
            columns["by"] = {name: columns.pop(f"by {name}") for name in flags.by or ()}
        names: list[Any] | None
        if flags.multilabel:
            names = labels or truths
        else:
            names = [classes.meaning(label) for label in labels] or _listed_classes(classes)
        yield {
            "y_true": None,
            **columns,
            "lower_is_positive": flags.lower_is_positive,
            "logits": flags.logits,
            "multilabel": flags.multilabel,
            "metrics": flags.metric or None,
            "pos_label": None if flags.positive is None else classes.meaning(flags.positive),
            "labels": names,
            "nan_policy": "omit" if flags.drop_missing else "raise",
            **options,
        }


def truth_column(
    flags: OneTestSetFlags, classes: ClassReader, metrics: Sequence[str] | None
) -> dict[str, Any]:
    """The first entry of the wanted columns: the truth, or nothing if the metrics need none."""
    if flags.truth and flags.multilabel:
        return {"y_true": label_columns(flags, "--truth", flags.truth)}
    if flags.truth:
        return {"y_true": classes.column(only_one("--truth", flags.truth))}
    with library_errors():
        if metrics and all(spec.needs == "results" for spec in parse_metrics(metrics)):
            return {}
    raise InputError(
        "Missing option '--truth'. Name the column of true classes or, if --score holds each row's "
        "own result, give --metric mean or --metric mean_loss."
    )


def only_one(flag: str, names: Sequence[str]) -> str:
    if len(set(names)) > 1:
        models = " To set models against each other, use fasteval compare." * (flag != "--truth")
        raise InputError(
            f"{flag} names {listing(names)}. Give one column or, if a row can have several labels, "
            f"add --multilabel.{models}"
        )
    return names[0]


def _label_names(flags: OneTestSetFlags) -> list[str] | None:
    """The label names that several --truth columns give. One column, of lists, gives None."""
    return flags.truth if len(flags.truth or ()) > 1 else None


def label_columns(flags: OneTestSetFlags, flag: str, names: Sequence[str]) -> list[NumberColumn]:
    """A column for each label in the order of --truth, or one column of lists."""
    require_distinct(flag, names)
    if len(names) == len(truths := _label_names(flags) or ()):
        order = order_of(names, truths, f"The {flag} columns")
        names = names if order is None else [names[place] for place in order]
    columns = [NumberColumn(name) for name in names]
    for column in columns:
        column.takes_booleans, column.keeps_gaps = flag != "--score", flags.drop_missing
    return columns


def facts_about(result: Any, warn: Warn) -> dict[str, Any]:
    if result.n_omitted:
        warn(f"Left out {plural(result.n_omitted, 'row')} with a missing value.")
    return {"seed": result.seed, "options": result.options, "n_omitted": result.n_omitted}


def threshold_from(text: str) -> float:
    """Parse --threshold. An integer beyond 2^53 stays an integer, since a float would round it."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise InputError(f"--threshold must be a number such as 0.5, not {text!r}.")
    return int(text) if abs(number) >= 2**53 and text.lstrip("+-").isdigit() else number


def require_distinct(flag: str, names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{flag} {name!r} is given twice. Name each column once.")


def _refuse_truth_as_prediction(
    source: TableFile | Join, names: Sequence[str], n_truths: int
) -> None:
    found = source.find_all(names)
    for name, column in zip(names[:n_truths], found, strict=False):
        if column in found[n_truths:]:
            raise InputError(
                f"Column {name!r} is given as both the truth and a prediction, so it would be "
                "compared with itself. If they are in two files, match the rows with --join and "
                "--on, and write each column as STEM.COLUMN."
            )


def _listed_classes(classes: ClassReader) -> list[int] | None:
    """The class of each item, where the scores are lists and the user gave no --labels."""
    n_items, found = max((column.n_items for column in classes.scores), default=1), classes.found()
    if n_items == 1:
        return None
    for first in (0, 1):
        listed = list(range(first, first + n_items))
        if set(found) <= set(listed) and (0 in found or n_items in found):
            return listed
    raise InputError(
        f"Each score is a list of {n_items} numbers, and the classes are {listing(found)}. Give "
        "the class of each number, in order, with --labels."
    )


def _labels(flags: OneTestSetFlags) -> list[str]:
    given = flags.labels or []
    listed = next(csv.reader(given, skipinitialspace=True)) if len(given) == 1 else given
    return [label.strip() for label in listed]


def _shared_columns(flags: OneTestSetFlags) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if flags.weight is not None:
        columns["sample_weight"] = NumberColumn(flags.weight, "weight")
    if flags.frequency is not None:
        columns["frequency"] = NumberColumn(flags.frequency, "frequency")
    if flags.group is not None:
        columns["groups"] = GroupColumn(flags.group)
    by = flags.by or []
    require_distinct("--by", by)
    columns |= {f"by {name}" if len(by) > 1 else "by": SegmentColumn(name) for name in by}
    return columns
