"""`fasteval compare`."""

import math
from dataclasses import replace
from typing import Any

import fasteval as fe
from fasteval._cli.arguments import (
    classes_from,
    facts_about,
    label_columns,
    library_arguments,
    require_distinct,
    threshold_from,
    truth_column,
)
from fasteval._cli.files.names import folded
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.flags import CompareFlags, Format
from fasteval._cli.output import Answer, Warn
from fasteval._cli.wording import in_flags, library_errors
from fasteval._inputs.errors import InputError, suggestion
from fasteval._metrics.names import parse_metric
from fasteval._present.result import Result

_EXIT_CODES = {"pass": 0, "fail": 3, "inconclusive": 4}


def answer(flags: CompareFlags, warn: Warn) -> Answer:
    models = _models(flags)
    margins, segment_margins = _margins(flags)
    metrics = _metrics(flags, [*margins, *(segment_margins or ())])
    options = {
        "baseline": _baseline(flags.baseline, models),
        "threshold": _thresholds(flags, models),
        "metrics": metrics,
    }
    classes = classes_from(flags, one_score=bool(flags.score))
    argument, column = ("y_score", NumberColumn) if flags.score else ("y_pred", classes.column)
    keys = {model: f"{argument}[{model!r}]" for model in models}
    wanted = truth_column(flags, classes, metrics)
    if not wanted and not flags.score:
        raise InputError("Without --truth, give each model's results as --score columns.")
    flag = "--score" if flags.score else "--pred"
    for model, key in keys.items():
        wanted[key] = label_columns(flags, flag, [model]) if flags.multilabel else column(model)

    with library_arguments(flags, classes, wanted, warn) as arguments, library_errors():
        if flags.multilabel and any(wanted[key][0].n_items == 1 for key in keys.values()):
            raise InputError(
                "With --multilabel, give each model as one column of lists such as [0.2, 0.9], "
                "with a number for each label."
            )
        arguments[argument] = {model: arguments.pop(key) for model, key in keys.items()}
        result = fe.compare(arguments.pop("y_true"), **arguments | options)
        facts = facts_about(result, warn)
        derived: list[Result] = []
        if flags.leaderboard:
            board = result.leaderboard()
            derived.append(board)
            facts["leaderboard"] = board.to_dicts()
            if flags.format is Format.JSON:
                facts["leaderboard_pairs"] = [pair.to_dicts()[0] for pair in board.pairs()]
        if margins:
            gate = result.gate(margins, segment_margins=segment_margins)
            # A gate prints its own warnings, so they must name flags instead of arguments.
            gate = replace(gate, warnings=tuple(map(in_flags, gate.warnings)))
            facts |= {
                "verdict": gate.verdict,
                "gate": {"verdict": gate.verdict, "checks": gate.checks},
            }
            return Answer(
                result,
                facts,
                conclusion=gate._headline(),
                exit_code=_EXIT_CODES[gate.verdict],
                derived=[gate, *derived],
                comment=[gate, *derived],
            )
    return Answer(result, facts, derived=derived)


def _models(flags: CompareFlags) -> list[str]:
    if flags.score and flags.pred:
        raise InputError("Give the models either as --score columns or as --pred columns.")
    models = flags.score or flags.pred or []
    if len(models) < 2:
        raise InputError(
            "Give two or more models, as in --score old --score new, or --pred old --pred new."
        )
    require_distinct("--score" if flags.score else "--pred", models)
    return models


def _baseline(name: str | None, models: list[str]) -> str | None:
    if name is None or name in models:
        return name
    alike = [model for model in models if folded(model) == folded(name)]
    if len(alike) != 1:
        raise InputError(
            f"--baseline {name!r} is not one of the models. {suggestion(name, models)}"
        )
    return alike[0]


def _thresholds(flags: CompareFlags, models: list[str]) -> Any:
    thresholds = [threshold_from(text) for text in flags.threshold or []]
    if len(thresholds) <= 1:
        return thresholds[0] if thresholds else None
    if len(thresholds) != len(models):
        raise InputError(
            f"There are {len(thresholds)} thresholds for {len(models)} models. Give --threshold "
            "once, or once for each model, in their order."
        )
    return dict(zip(models, thresholds, strict=True))


def _margins(flags: CompareFlags) -> tuple[dict[Any, Any], dict[Any, Any] | None]:
    """The margins of --gate and of --segment-gate, checked before a long file is read."""
    if flags.segment_gate and not (flags.gate and flags.by):
        raise InputError("--segment-gate needs --gate for the overall margins, and --by.")
    margins = _by_metric(flags.gate or [], "--gate")
    return margins, _by_metric(flags.segment_gate or [], "--segment-gate") or None


def _by_metric(texts: list[str], flag: str) -> dict[str, Any]:
    margins: dict[str, Any] = {}
    for text in texts:
        metric, _, margin = (part.strip() for part in text.rpartition("="))
        try:
            size = float(margin.removesuffix("%"))
        except ValueError:
            size = math.nan
        if not (metric and 0 <= size < math.inf) or ("@" in metric and "=" not in metric):
            raise InputError(
                f"{flag} takes a metric and the loss to tolerate, as in roc_auc=0.005, log_loss=1% "
                f"or sensitivity@specificity=0.9=0.01, not {text!r}."
            )
        if metric in margins:
            raise InputError(f"{flag} gives {metric!r} two margins. Keep one.")
        margins[metric] = margin if margin.endswith("%") else size
    return margins


def _metrics(flags: CompareFlags, gated: list[str]) -> list[str] | None:
    """The metrics of --metric, and any others that a gate needs."""
    metrics = list(flags.metric or [])
    with library_errors():
        for name in gated:
            if parse_metric(name) not in map(parse_metric, metrics):
                metrics.append(name)
    return metrics or None
