"""The pages of validations."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fasteval._inputs.errors import plural
from fasteval._report.contents import (
    PageContents,
    Picture,
    direction,
    in_words,
    number,
    p_is,
    percent,
    within,
)
from fasteval._report.estimates import (
    MOST_ALERTS,
    MOST_OPEN,
    grouped,
    judged,
    note_on,
    verdict_of,
    worse_side,
)
from fasteval._report.forest import Block, Forest, Row
from fasteval._show.table import format_number, format_pvalue
from fasteval._validation.score import Score
from fasteval._validation.scoring import HeldOut
from fasteval._validation.shown import ranked_parts, what_to_report
from fasteval._validation.validation import ByDataset, Validation

_MOST_PICTURES = 12  # of one kind
_LEGEND = "A dotted line marks the value that is named beside the metric."


def of_validation(validation: Validation) -> PageContents:
    models, metrics = validation.models, validation.metrics
    findings = [_finding([validation[model, m] for model in models]) for m in metrics[:MOST_ALERTS]]
    if len(models) > 1:
        findings.insert(1, _about_tests(validation, metrics[0]))
    pictures = []
    has_scores = any(spec.needs != "labels" for spec in validation._specs)
    if has_scores and ranked_parts(validation._truth, validation._classes, validation.splits):
        pictures.append(Picture.of("The ROC curve of each model", validation, kind="roc"))
    pictures += [
        Picture.of(
            f"The held-out predictions of {model}", validation, kind="confusion", model=model
        )
        for model in models[:_MOST_PICTURES]
    ]
    pictures.append(Picture.of("The score of each split", validation).folded())
    forests = _forests("Estimates", [_block(validation, metric) for metric in metrics])
    if validation._differences:
        forests += _differences(validation)
    data = f"{validation._title}. {what_to_report(list(validation), validation.splits)}"
    return PageContents(
        "Validation", findings, pictures, validation.options, forests=forests, data=data
    )


def of_datasets(result: ByDataset) -> PageContents:
    findings, blocks = [], []
    for name, run in result.runs.items():
        metric = run.metrics[0]
        findings.append(f"{name}: {_about_metric([run[model, metric] for model in run.models])}")
        blocks.append(_block(run, metric)._replace(heading=f"{name}: {metric}"))
    options = {name: run.options for name, run in result.runs.items()}
    forests = _forests("By data set", blocks)
    return PageContents("Validation", findings[:MOST_ALERTS], (), options, forests=forests)


def _forests(title: str, blocks: list[Block], legend: str = _LEGEND) -> list[Forest]:
    """The first blocks stay open, if there are many."""
    whole = Forest(title, "model", blocks, legend)
    n_open = max(MOST_OPEN // len(blocks[0].rows), 1)
    if len(blocks) <= n_open:
        return [whole]
    return [replace(whole, blocks=blocks[:n_open]), whole.folded(len(whole.rows))]


def _block(validation: Validation, metric: str) -> Block:
    _, reference = validation._axis_of(metric)
    scores = [validation[model, metric] for model in validation.models]
    rows = [_row(s.model, "value", s.value, s.low, s.high, s.confidence_level) for s in scores]
    rows = [row._replace(reference=reference.value) for row in rows]
    return Block(metric, rows, note_on(scores[0], reference))


def _differences(validation: Validation) -> list[Forest]:
    blocks, first = [], validation.models[0]
    for metric, tests in grouped(validation._differences, lambda test: test["metric"]).items():
        score, rows = validation[first, metric], []
        level, side = score.confidence_level, worse_side(score)
        for test in tests:
            value, pvalue = test["value"], test["pvalue_adjusted"]
            row = _row(test["model"], "difference", value, test["low"], test["high"], level)
            cells = {**row.cells, "adjusted p": "" if math.isnan(pvalue) else format_pvalue(pvalue)}
            verdict = verdict_of(value, test["low"], test["high"], pvalue, level, side)
            rows.append(judged(row._replace(cells=cells, reference=0.0), verdict))
        blocks.append(Block(metric, rows, note_on(score), side))
    return _forests(f"Differences from {first}", blocks, f"A difference is a model minus {first}.")


def _row(name: Any, heading: str, value: float, low: float, high: float, level: float) -> Row:
    texts = ["undefined" if math.isnan(x) else format_number(x, 4) for x in (value, low, high)]
    bounds = f"{texts[1]} to {texts[2]}" * (low <= high)
    return Row(
        str(name), {heading: texts[0], f"{percent(level)} interval": bounds}, value, low, high
    )


def _about_tests(validation: Validation, metric: str) -> str:
    tests = [row for row in validation._differences if row["metric"] == metric]
    if not tests:
        return "These values are not tested against each other, so gaps may be chance."
    alpha = 1 - next(iter(validation)).confidence_level
    found = [
        f"{row['model']} is {'higher' if row['value'] > 0 else 'lower'} by "
        f"{number(abs(row['value']))} (Holm {p_is(row['pvalue_adjusted'])})"
        for row in tests
        if row["pvalue_adjusted"] <= alpha
    ]
    outcome = in_words(found) if found else "no model is shown to differ"
    return f"Against {validation.models[0]} in {metric}, {outcome}."


def _with_bounds(score: Score) -> str:
    return within("interval", score.confidence_level, score.value, score.low, score.high)


def of_score(score: Score) -> PageContents:
    return PageContents("Validation", [_finding([score])])


def of_held_out(held_out: HeldOut) -> PageContents:
    right = np.count_nonzero(held_out.y_true == held_out.y_pred)
    predictions = plural(len(held_out), "held-out prediction")
    return PageContents(
        "Held-out predictions", [f"{held_out.model} gets {right:,} of {predictions} right."]
    )


def _finding(scores: list[Score]) -> str:
    text = _about_metric(scores)
    values = [(s.model, s.optimism_corrected) for s in scores if s.optimism_corrected is not None]
    if not values:
        return text
    return f"{text} Fitted on all rows and corrected for optimism, it is {_by_model(values)}."


def _by_model(values: list[tuple[Any, float]]) -> str:
    return in_words([f"{number(value)} for {model}" for model, value in values])


def _about_metric(scores: list[Score]) -> str:
    first = scores[0]
    start, metric = "On the held-out rows", f"{first.metric}{direction(first.higher_is_better)}"
    if first.summary == "mean" and len(first.scores) > 1:
        start, metric = f"Over {len(first.scores):,} splits", f"mean {metric}"
    defined = [score for score in scores if not math.isnan(score.value)]
    if not defined:
        return f"{start}, the {metric} is undefined for {in_words([s.model for s in scores])}."
    if len(scores) == 1:
        return f"{start}, the {metric} of {first.model} is {_with_bounds(first)}."
    if first.higher_is_better is None:  # No model leads where neither direction is better.
        return f"{start}, the {metric} is {_by_model([(s.model, s.value) for s in scores])}."
    is_loss = first.higher_is_better is False
    best = (min if is_loss else max)(score.value for score in defined)
    leaders = [s.model for s in defined if math.isclose(s.value, best, rel_tol=1e-12)]
    alone = next(s for s in defined if s.model == leaders[0])
    value = _with_bounds(alone) if len(leaders) == 1 else number(best)
    text = (
        f"{start}, {in_words(leaders)} {'has' if len(leaders) == 1 else 'share'} the "
        f"{'lowest' if is_loss else 'highest'} {metric} of {len(scores):,} models, {value}."
    )
    missing = [score.model for score in scores if math.isnan(score.value)]
    return f"{text} It is undefined for {in_words(missing)}." if missing else text
