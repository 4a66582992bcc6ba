"""`fasteval compare`."""

import math
from typing import Any

import fasteval as fe
from fasteval._cli.arguments import (
    classes_from,
    facts_about,
    library_arguments,
    require_distinct,
    threshold_from,
)
from fasteval._cli.files.names import folded
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.flags import CompareFlags
from fasteval._cli.output import Answer, Warn
from fasteval._cli.wording import library_errors
from fasteval._inputs.errors import InputError, suggestion

_VERDICTS = {
    "pass": (0, "A loss of more than {margin:g} in {metric} is ruled out."),
    "fail": (3, "A model loses more than {margin:g} in {metric}."),
    "inconclusive": (
        4,
        "A loss of more than {margin:g} in {metric} is neither shown nor ruled out.",
    ),
}


def answer(flags: CompareFlags, warn: Warn) -> Answer:
    models = _models(flags)
    options = {
        "baseline": _baseline(flags.baseline, models),
        "threshold": _thresholds(flags, models),
        "metrics": flags.metric or None if flags.margin is None else [_gate(flags, flags.margin)],
    }
    classes = classes_from(flags, two=bool(flags.score))
    argument, column = ("y_score", NumberColumn) if flags.score else ("y_pred", classes.column)
    keys = {model: f"{argument}[{model!r}]" for model in models}
    wanted: dict[str, Any] = {"y_true": classes.column(flags.truth)}
    wanted |= {key: column(model) for model, key in keys.items()}

    with library_arguments(flags, classes, wanted, warn) as arguments, library_errors():
        arguments[argument] = {model: arguments.pop(key) for model, key in keys.items()}
        result = fe.compare(arguments.pop("y_true"), **arguments | options)
        facts = facts_about(result, warn)
        if flags.margin is None:
            return Answer(result, facts)
        verdict = result.verdict(margin=flags.margin)
    exit_code, reason = _VERDICTS[verdict]
    reason = reason.format(margin=flags.margin, metric=_gate(flags, flags.margin))
    facts |= {"margin": flags.margin, "verdict": verdict}
    return Answer(result, facts, conclusion=f"Verdict: {verdict}. {reason}", exit_code=exit_code)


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


def _gate(flags: CompareFlags, margin: float) -> str:
    """The one metric that --margin applies to."""
    if not math.isfinite(margin):
        raise InputError(f"--margin must be a finite number, not {margin}.")
    metrics = flags.metric or (["roc_auc"] if flags.score else [])
    if len(metrics) != 1:
        raise InputError("--margin applies to one metric. Give exactly one --metric.")
    return metrics[0]
