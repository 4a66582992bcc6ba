"""`fasteval compare` and `fasteval slices`, the commands that take several models."""

import csv
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

import fasteval as fe
from fasteval._api.recipes import Runs, checked_runs
from fasteval._cli.arguments import (
    asked_metrics,
    facts_about,
    library_arguments,
    require_distinct,
    threshold_from,
    with_across,
    with_one_model,
)
from fasteval._cli.flags import CompareFlags, Format, ModelsFlags, SlicesFlags
from fasteval._cli.output import Answer, Warn, in_flags
from fasteval._inputs.coding import folded
from fasteval._inputs.errors import InputError, suggestion
from fasteval._metrics.names import parse_metric
from fasteval._show.result import Result

_EXIT_CODES = {"pass": 0, "fail": 3, "inconclusive": 4}


def compare(flags: CompareFlags, warn: Warn) -> Answer:
    return with_across(_answer(flags, warn), flags)


def _answer(flags: CompareFlags, warn: Warn) -> Answer:
    margins, segment_margins = _margins(flags)
    result = _compared(flags, _metrics(flags, [*margins, *(segment_margins or ())]))
    facts = facts_about(result, warn)
    derived: list[Result] = []
    if flags.leaderboard:
        board = result.leaderboard()
        derived.append(board)
        facts["leaderboard"] = board.to_dicts()
        if flags.format is Format.JSON:
            facts["leaderboard_pairs"] = [pair.to_dicts()[0] for pair in board.pairs()]
    if not margins:
        return Answer(result, facts, derived=derived)
    gate = result.gate(margins, segment_margins=segment_margins)
    # A gate prints its own warnings, so they must name flags instead of arguments.
    gate = replace(gate, warnings=tuple(map(in_flags, gate.warnings)))
    facts |= {"verdict": gate.verdict, "gate": {"verdict": gate.verdict, "checks": gate.checks}}
    return Answer(
        result,
        facts,
        conclusion=gate._headline(),
        exit_code=_EXIT_CODES[gate.verdict],
        derived=[gate, *derived],
        comment=[gate, *derived],
    )


def _compared(flags: CompareFlags, metrics: list[str] | None) -> fe.Comparison:
    if runs := _runs(flags):
        if not (flags.score or flags.pred or flags.model or flags.model_per_file):
            flags = replace(flags, score=[name for own in runs.values() for name in own])
        flags = replace(flags, baseline=next(iter(runs.values()))[0])
    if flags.gate and flags.model_per_file and len(flags.files) == 1 and not flags.baseline:
        raise InputError(
            "The files come in alphabetical order, which does not say which model the gate "
            "protects. Name it with --baseline."
        )
    if flags.model is None and not flags.model_per_file:
        _named(runs, next(iter(_outputs(flags).values())))  # This needs no file.
    with _with_models(flags, metrics) as arguments:
        runs = _named(runs, list(arguments[next(iter(_outputs(flags)))]))
        result = fe.compare(**arguments)
    return result.over_runs(runs, paired=flags.paired_runs) if runs else result


@contextmanager
def _with_models(flags: ModelsFlags, metrics: list[str] | None) -> Iterator[dict[str, Any]]:
    """`library_arguments`, with those that give several models."""
    outputs = _outputs(flags)
    columns = next(iter(outputs.values()))
    if flags.model is None and not flags.model_per_file:
        _by_model(flags, columns)  # A slip is reported before a long file is opened.
    names = [name for own in outputs.values() for name in own]
    layout = {"model": flags.model, "model_per_file": flags.model_per_file}
    with library_arguments(flags, names, metrics, **layout) as arguments:
        found = list(arguments["data"].models)
        for argument, own in outputs.items():
            each = [[f"{model}.{name}" for name in own] for model in found] or own
            arguments[argument] = dict(zip(found or columns, each, strict=True))
        yield arguments | _by_model(flags, found or columns)


def _runs(flags: CompareFlags) -> Runs:
    """Each recipe's runs, with the recipe of --baseline first."""
    if flags.paired_runs and not flags.runs:
        raise InputError("--paired-runs needs the recipes. Give each as --runs RECIPE=A,B,C.")
    runs: Runs = {}
    for text in flags.runs or ():
        recipe, _, names = (part.strip() for part in text.partition("="))
        if not (recipe and names) or recipe in runs or len(flags.runs or ()) < 2:
            raise InputError(
                "Give --runs once for each of two or more recipes, as in --runs old=a1,a2,a3 "
                f"--runs new=b1,b2,b3, and not as {text!r} alone or again."
            )
        runs[recipe] = [own.strip() for own in next(csv.reader([names], skipinitialspace=True))]
    if runs and flags.baseline:
        first = _model_named(flags.baseline, list(runs), "--baseline")
        runs = {first: runs[first]} | runs
    return runs and checked_runs(runs, None, flags.paired_runs)


def _named(runs: Runs, models: list[str]) -> Runs:
    return {r: [_model_named(name, models, "--runs") for name in own] for r, own in runs.items()}


def _by_model(flags: ModelsFlags, models: list[str]) -> dict[str, Any]:
    """The library's arguments that name models."""
    falling = flags.lower_is_positive_for or ()
    falls = {_model_named(name, models, "--lower-is-positive-for"): True for name in falling}
    return {
        "lower_is_positive": flags.lower_is_positive or falls or False,
        "baseline": flags.baseline and _model_named(flags.baseline, models, "--baseline"),
        "threshold": _thresholds(flags, models),
    }


def _outputs(flags: ModelsFlags) -> dict[str, list[str]]:
    """By argument, a column for each model, or else the columns that every model has."""
    given = {"y_score": flags.score, "y_pred": flags.pred, "y_confidence": flags.pred_confidence}
    outputs = {argument: names for argument, names in given.items() if names}
    if flags.model is not None and flags.model_per_file:
        raise InputError("Give the models either with --model or with --model-per-file.")
    if flags.model is not None or flags.model_per_file:
        if not outputs:
            raise InputError("Name the column that each model has, with --score or --pred.")
        return outputs
    if flags.score and flags.pred:
        raise InputError("Give the models either as --score columns or as --pred columns.")
    models = flags.score or flags.pred or []
    if len(models) < 2:
        raise InputError(
            "Give two or more models, as in --score old --score new, or --pred old --pred new. If "
            "a column names each row's model, give --model. If each has a file, --model-per-file."
        )
    require_distinct("--score" if flags.score else "--pred", models)
    if len(flags.pred_confidence or models) != len(models):
        raise InputError("Give --pred-confidence once for each --pred, in the same order.")
    return outputs


def _model_named(name: str, models: list[str], flag: str) -> str:
    alike = [name] if name in models else [own for own in models if folded(own) == folded(name)]
    if len(alike) != 1:
        raise InputError(f"{flag} {name!r} is not one of the models. {suggestion(name, models)}")
    return alike[0]


def _thresholds(flags: ModelsFlags, models: list[str]) -> Any:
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
    metrics = asked_metrics(flags)
    for name in gated:
        if parse_metric(name) not in map(parse_metric, metrics):
            metrics.append(name)
    return metrics or None


def slices(flags: SlicesFlags, warn: Warn) -> Answer:
    for name in ("by", "each", "mean_of_segments", "pool", "per_class"):
        if getattr(flags, name):
            raise InputError(
                f"A search takes no --{name.replace('_', '-')}. Name its columns with --feature, "
                "and its one metric with --metric."
            )
    if len(flags.metric or ()) != 1:
        raise InputError("Name the one metric to search by, as in --metric roc_auc.")
    require_distinct("--feature", flags.feature)
    opened = _with_one_model if flags.baseline is None else _with_models
    # Features are found in the files as the columns of --by are.
    with opened(replace(flags, by=flags.feature), flags.metric) as arguments:
        del arguments["crossed"]
        arguments["features"], arguments["metric"] = arguments.pop("by"), arguments.pop("metrics")
        result = fe.find_slices(**arguments, max_columns=flags.max_columns, n_slices=flags.slices)
    facts = {"n_tried": result.n_tried, "overall": result.overall.to_dicts()[0]}
    return Answer(result, facts_about(result, warn) | facts, conclusion=result._about_the_search())


def _with_one_model(
    flags: SlicesFlags, metrics: list[str] | None
) -> AbstractContextManager[dict[str, Any]]:
    thresholds, n_preds = flags.threshold or [], len(flags.pred or ())
    has_several = len(thresholds) > 1 or (n_preds > 1 and not flags.multilabel)
    if has_several or flags.model or flags.model_per_file or flags.lower_is_positive_for:
        raise InputError("To search between two models, name one of them with --baseline.")
    return with_one_model(flags, metrics, next(iter(thresholds), None))
