"""What the commands share: from flags to the library's arguments."""

import codecs
import csv
import math
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

import fasteval as fe
from fasteval._cli.flags import CommonFlags, EvaluateFlags, OneTestSetFlags, SlicesFlags
from fasteval._cli.output import Answer, Warn
from fasteval._engine.task import Settings
from fasteval._inputs.errors import InputError, listing, plural
from fasteval._metrics.names import PER_CLASS, needs_truth, parse_metrics
from fasteval._tables.files import Files, FileTable, open_files
from fasteval._tables.source import Dialect

_ACROSS = ("mean_of_segments", "pool")  # Each is a flag, a method and a key of the JSON.

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


def files_from(flags: CommonFlags, drop_missing: bool, n_threads: int | None = None) -> Files:
    if n_threads:
        pa.set_cpu_count(n_threads)
    lists = (flags.join or (), flags.on or (), flags.where or ())
    return Files(flags.files, _dialect(flags), *lists, drop_missing=drop_missing, is_command=True)


def spelled_out(mark: str | None) -> str | None:
    return mark and _SPELLED_OUT.get(mark.lower(), mark)


def _dialect(flags: CommonFlags) -> Dialect:
    delimiter = spelled_out(flags.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f"--delimiter must be one character, 'tab' or 'space', not {delimiter!r}.")
    if delimiter and not delimiter.isascii():  # pyarrow splits on a single byte.
        raise InputError(
            f"--delimiter must be an ASCII character, not {delimiter!r}. Replace it in the file "
            "with a comma or a tab."
        )
    if flags.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {flags.decimal!r}.")
    quote = "" if (flags.quote or "").lower() == "none" else flags.quote
    if quote and (len(quote) != 1 or not quote.isascii() or quote in f"{delimiter or ','} \r\n"):
        raise InputError(f"--quote must be 'none' or a mark such as \" or ', not {quote!r}.")
    encoding = _encoding(flags.encoding)
    return Dialect(
        delimiter, flags.decimal, flags.skip_rows, encoding, quote, flags.no_header, flags.sheet
    )


def _encoding(name: str | None) -> str | None:
    """The checked name of an encoding. UTF-8 gives None, because it needs no converted copy."""
    if name is None:
        return None
    try:
        "text".encode(name)
    except (LookupError, UnicodeError):
        raise InputError(
            f"--encoding {name!r} is not known. Common ones are utf-8, cp1252, latin-1 and utf-16."
        ) from None
    return None if codecs.lookup(name).name in ("utf-8", "utf-8-sig") else name


@contextmanager
def library_arguments(
    flags: OneTestSetFlags, outputs: Sequence[str], metrics: Sequence[str] | None, **layout: Any
) -> Iterator[dict[str, Any]]:
    """The open files as `data`, and the shared flags under their names in the library.

    `outputs` are the models' columns, and `layout` says where the models are.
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
    _check_across(flags)
    # The library checks these too, but a join reads its files as soon as it is opened.
    settings = Settings.checked(**options, progress=None)
    if needs_truth(parse_metrics(metrics) if metrics else None) and not flags.truth:
        raise InputError(
            "Missing option '--truth'. Name the column of true classes or, if --score holds each "
            "row's own result, give --metric mean or --metric mean_loss."
        )
    truths, labels = flags.truth or [], labels_from(flags.labels)
    if len(truths) > 1 and truths != labels and set(truths) == set(labels):
        raise InputError("--labels names the --truth columns in another order. Leave it out.")
    if flags.label_separator is not None and not (flags.label_separator and flags.multilabel):
        raise InputError("--label-separator takes the mark between labels, and needs --multilabel.")
    require_distinct("--by", flags.by or ())
    if flags.each and not flags.by:
        raise InputError("--each makes each column of --by a breakdown. Name them with --by.")
    truth = _one_or_labels(flags, "--truth", truths)
    design = {"sample_weight": flags.weight, "frequency": flags.frequency, "groups": flags.group}
    names = [
        *truths,
        *outputs,
        *(own for own in design.values() if own is not None),
        *(flags.by or ()),
    ]
    files = replace(
        files_from(flags, flags.drop_missing, settings.n_threads),
        truths=truths,
        outputs=outputs,
        label_separator=spelled_out(flags.label_separator),
        **layout,
    )
    with open_files(files, names) as table:
        if not table.models:
            table.require_columns(names)
        each = [f"{model}.{name}" for model in table.models for name in outputs]
        _refuse_truth_as_prediction(table, truths, each or outputs)
        yield {
            "y_true": truth,
            "data": table,
            **design,
            "by": flags.by or None,
            "crossed": not flags.each,
            "period": flags.period,
            "lower_is_positive": flags.lower_is_positive,
            "logits": flags.logits,
            "multilabel": flags.multilabel,
            "ignore_index": flags.ignore_index,
            "background": flags.background,
            "metrics": metrics or None,
            "pos_label": flags.positive,
            "labels": labels or None,
            "nan_policy": "omit" if flags.drop_missing else "raise",
            **options,
        }


@contextmanager
def with_one_model(
    flags: EvaluateFlags | SlicesFlags, metrics: Sequence[str] | None, threshold: str | None
) -> Iterator[dict[str, Any]]:
    """`library_arguments`, with those that give a single model."""
    if not flags.pred and not flags.score:
        raise InputError("Give the predicted classes with --pred, or scores with --score.")
    own = {
        "y_pred": _one_or_labels(flags, "--pred", flags.pred),
        "y_score": flags.score or None,
        "y_confidence": _one_or_labels(flags, "--pred-confidence", flags.pred_confidence),
        "threshold": None if threshold is None else threshold_from(threshold),
    }
    outputs = [*(flags.pred or ()), *(flags.score or ()), *(flags.pred_confidence or ())]
    with library_arguments(flags, outputs, metrics) as arguments:
        yield arguments | own


def asked_metrics(flags: OneTestSetFlags) -> list[str]:
    return [*(PER_CLASS if flags.per_class else ()), *(flags.metric or ())]


def _one_or_labels(flags: OneTestSetFlags, flag: str, names: Sequence[str] | None) -> Any:
    """One column or, with --multilabel, one for each label."""
    if not names or flags.multilabel:
        return names or None
    if len(set(names)) > 1:
        models = " To set models against each other, use fasteval compare." * (flag != "--truth")
        raise InputError(
            f"{flag} names {listing(names)}. Give one column or, if a row can have several labels, "
            f"add --multilabel.{models}"
        )
    return names[0]


def facts_about(result: Any, warn: Warn) -> dict[str, Any]:
    if result.n_omitted:
        warn(f"Left out {plural(result.n_omitted, 'row')} with a missing value.")
    counts = {"n_omitted": result.n_omitted, "n_ignored": result.n_ignored}
    return {"seed": result.seed, "options": result.options, "columns": result.columns} | counts


def threshold_from(text: str) -> float:
    """Parse --threshold. An integer beyond 2^53 stays an integer, since a float would round it."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise InputError(f"--threshold must be a number such as 0.5, not {text!r}.")
    return int(text) if abs(number) >= 2**53 and text.lstrip("+-").isdigit() else number


def drop_flags(names: Iterable[str]) -> str:
    """Flags to paste. With an equals sign, a name that starts with a dash is not taken for one."""
    return " ".join(f"--drop{'=' if name[:1] == '-' else ' '}{shlex.quote(name)}" for name in names)


def require_distinct(flag: str, names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"{flag} {name!r} is given twice. Name each once.")


def _refuse_truth_as_prediction(
    table: FileTable, truths: Sequence[str], outputs: Sequence[str]
) -> None:
    predicted = table.sources[0].find_all(outputs)
    for name, column in zip(truths, table.sources[0].find_all(truths), strict=True):
        if column in predicted:
            raise InputError(
                f"Column {name!r} is given as both the truth and a prediction, so it would be "
                "compared with itself. If they are in two files, match the rows with --join and "
                "--on, and write each column as STEM.COLUMN."
            )


def labels_from(given: Sequence[str] | None) -> list[str]:
    given = given or []
    listed = next(csv.reader(given, skipinitialspace=True)) if len(given) == 1 else given
    return [label.strip() for label in listed]


def _check_across(flags: OneTestSetFlags) -> None:
    for flag in (f"--{name.replace('_', '-')}" for name in _ACROSS if getattr(flags, name)):
        if not flags.by:
            raise InputError(f"{flag} combines segments. Name their column with --by.")
        if flags.each and len(flags.by) > 1:
            raise InputError(
                f"{flag} needs segments that share no rows, and under --each a row is in one "
                "segment of every column. Give one --by, or leave out --each."
            )


def with_across(answer: Answer, flags: OneTestSetFlags) -> Answer:
    """Add what --mean-of-segments and --pool ask for, of every metric and model."""
    result = answer.result
    assert isinstance(result, fe.Evaluation | fe.Comparison)
    models = [(own,) for own in result.models] if isinstance(result, fe.Comparison) else [()]
    for name in (name for name in _ACROSS if getattr(flags, name)):
        method = getattr(result, name)
        found = [method(*model, metric) for metric in result.metrics for model in models]
        answer = replace(
            answer,
            facts={**answer.facts, name: [own.to_dicts()[0] for own in found]},
            derived=[*answer.derived, *found],
            comment=answer.comment and [*answer.comment, *found],
        )
    return answer
