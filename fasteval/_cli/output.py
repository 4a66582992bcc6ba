"""Running a command: results to stdout, everything else to stderr, and an exit code."""

import glob
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import fasteval as fe
from fasteval._cli.flags import CommonFlags, Format, OutputFlags
from fasteval._inputs.errors import InputError, require
from fasteval._show.result import Result, Row
from fasteval._show.table import Table, csv_text, fixed_decimals, printable, strict_json

_FLAGS = {
    "y_true": "--truth",
    "y_pred": "--pred",
    "y_score": "--score",
    "y_confidence": "--pred-confidence",
    "ignore_index": "--ignore-index",
    "background": "--background",
    "data": "the file",
    "features": "--feature",
    "max_columns": "--max-columns",
    "n_slices": "--slices",
    "pos_label": "--positive",
    "metrics": "--metric",
    "sample_weight": "--weight",
    "groups": "--group",
    "n_resamples": "--resamples",
    "confidence_level": "--confidence",
    "rng": "--seed",
    "n_jobs": "--jobs",
    "test_train_ratio": "--test-train-ratio",
    'nan_policy="omit"': "--drop-missing",
    "models": "--only",
    "rope": "--rope",
    "spread": "--spread",
    "approximate=False": "--exact",
    "stratify=True": "--stratify",
    "stratify=False": "no --stratify",
    "higher_is_better=False": "--lower-is-better",
    "higher_is_better=True": "--higher-is-better",
    "lower_is_positive": "--lower-is-positive",
    "lower_is_positive=True": "--lower-is-positive",
    "crossed=False": "--each",
    "runs": "--runs",
    "paired=True": "--paired-runs",
    "logits=True": "--logits",
    "multilabel=True": "--multilabel",
    "margins": "--gate",
    "segment_margins": "--segment-gate",
    "reference": "--reference",
    "frame": "the file",
    "y": "--truth",
    "X": "the features",
    "out_of_fold": "the out-of-fold value",
    "n_splits": "--splits",
    "n_repeats": "--repeats",
    "test_size": "--test-size",
    "pretrained=True": "--pretrained",
} | {
    name: f"--{name}"
    for name in (
        *("alpha", "baseline", "by", "dataset", "frequency", "labels", "method"),
        *("metric", "model", "period", "split", "stratify", "test", "threshold", "value"),
        *("alternative", "cv"),
    )
}
# Users' own text is always quoted. It is matched first, so that backticks within it stay.
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PARTS = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|`(?P<name>\w+)(?:\[(?P<column>{_QUOTED})\]|=(?P<value>[^`]*))?`"
    r"|`(?P<command>fasteval \w+)`"
)

BAD_INPUT = 2

Warn = Callable[[str], None]


def in_flags(message: str) -> str:
    """`pos_label` becomes --positive, and `y_score['new']` becomes column 'new'."""
    return _PARTS.sub(_translate, message)


def _translate(match: re.Match[str]) -> str:
    name, column, value = match.group("name", "column", "value")
    if match["command"]:
        return f"'{match['command']}'"
    if column:
        return f"{'column' if match.start() else 'Column'} {column}"
    if value and f"{name}={value}" in _FLAGS:
        return _FLAGS[f"{name}={value}"]
    if name not in _FLAGS:
        return match[0]
    return " ".join(filter(None, [_FLAGS[name], value and value.strip('"')]))


@dataclass(frozen=True)
class Answer:
    """People see `result`, then `appendix`. JSON has `facts` beside the rows.

    Attributes:
        conclusion: What goes to standard error beside CSV, which has no place for it.
        derived: A contrast, a gate or a leaderboard. They follow the result, and in CSV take its
            place, since they are what was asked for.
        comment: What Markdown shows in place of the result.
        keeps_rows: Whether CSV has the result's rows, although something is derived.
        unasked: The part of the appendix that no flag asked for, which a report leaves out.
    """

    result: Result
    facts: Mapping[str, Any]
    appendix: Sequence[Result] = ()
    conclusion: str = ""
    exit_code: int = 0
    more_rows: Sequence[Row] = ()
    derived: Sequence[Result] = ()
    comment: Sequence[Result] = ()
    keeps_rows: bool = False
    unasked: Sequence[Result] = ()

    @property
    def rows(self) -> list[Row]:
        return [*self.result.to_dicts(), *self.more_rows]


def run(command: Callable[[Any, Warn], Answer], flags: OutputFlags) -> int:
    """`command` is given the flags, and a function to call with each warning of its own."""
    issued: list[str] = []

    def warn(message: str) -> None:
        if message not in issued:
            issued.append(message)
            _write(sys.stderr, f"Warning: {printable(message)}\n")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", fe.StatisticalWarning)
            warnings.showwarning = lambda message, *_, **__: warn(in_flags(str(message)))
            if flags.report:
                _check_report(flags.report, flags)
            elif flags.title is not None:
                raise InputError("--title heads a report. Add --report FILE.html, or leave it out.")
            answer = command(flags, warn)
            with fixed_decimals(flags.digits):
                _write(sys.stdout, _rendered(answer, flags.format, issued))
            if answer.conclusion and flags.format is Format.CSV:
                _write(sys.stderr, f"{printable(answer.conclusion)}\n")
            if flags.report:
                with fixed_decimals(flags.digits):
                    _report(answer, flags.report, flags.title, issued)
    except (InputError, ImportError, OSError, MemoryError) as error:
        _write(sys.stderr, f"Error: {printable(_reason(error))}\n")
        return BAD_INPUT
    return answer.exit_code


def _report(answer: Answer, path: Path, title: str | None, issued: Sequence[str]) -> None:
    from fasteval._report.page import write_page  # It loads every kind of result.

    asked = [own for own in answer.appendix if own not in answer.unasked]
    results = [*answer.derived, answer.result, *asked]
    listed = {in_flags(text) for own in results for text in getattr(own, "warnings", ())}
    notes = [text for text in issued if text not in listed]
    write_page(results, path, title, notes, in_flags)


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Try fewer --resamples or segments, and no --exact."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return in_flags(str(error))


def _check_report(path: Path, flags: OutputFlags) -> None:
    """Check that the report can be written, before any time is spent on the results."""
    if path.is_dir():
        raise InputError(f"--report {path} is a folder. Name a file, such as report.html.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"--report cannot be written: {path.parent} is not a writable folder.")
    inputs = [*flags.files, *(flags.join or ())] if isinstance(flags, CommonFlags) else []
    if path.exists() and any(_reads(argument, path) for argument in inputs):
        raise InputError(f"--report {path} would overwrite the input. Name another file.")
    for module in ("matplotlib", "jinja2"):
        require(module, extra="plot")


def _reads(argument: str, path: Path) -> bool:
    """Whether a FILE argument leads to that file, by a glob, a link or a redirection."""
    if argument == "-":
        try:
            return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
        except io.UnsupportedOperation:  # a stream in memory
            return False
    if os.path.exists(argument):
        return path.samefile(argument)
    matches = glob.iglob(os.path.expanduser(argument), recursive=True)
    return any(os.path.exists(name) and path.samefile(name) for name in matches)


def _rendered(answer: Answer, form: Format, issued: Sequence[str]) -> str:
    if form is Format.CSV:
        derived = () if answer.keeps_rows else answer.derived
        return csv_text([row for own in derived for row in own.to_dicts()] or answer.rows)
    if form is Format.JSON:
        about = {"version": fe.__version__, **answer.facts, "warnings": issued}
        return strict_json({**about, "rows": answer.rows}, indent=2) + "\n"
    results = [answer.result, *answer.appendix, *answer.derived]
    if form is Format.MARKDOWN:
        results = list(answer.comment) or results
        blocks = [result.to_markdown() for result in results]
    elif form is Format.LATEX:
        blocks = [result.to_latex() for result in results]
    else:  # not `repr`, which shortens a long result
        blocks = [table.to_text() for table in _joined(results)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _joined(results: Sequence[Result]) -> list[Table]:
    """The results' tables. Neighbours that differ only in their rows become one."""
    tables: list[Table] = []
    for table in (own for result in results for own in result._tables()):
        if tables and replace(tables[-1], rows=table.rows) == table:
            tables[-1] = replace(table, rows=[*tables[-1].rows, *table.rows])
        else:
            tables.append(table)
    return tables


def _write(stream: TextIO, text: str) -> None:
    """Write the text. A closed pipe, as after `head`, is ignored so that the exit code survives."""
    if isinstance(stream, io.TextIOWrapper):
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again at exit
        if not isinstance(error, BrokenPipeError):
            raise
