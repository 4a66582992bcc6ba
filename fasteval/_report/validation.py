"""The pages of `validate`."""

import math
from typing import Any

import numpy as np

from fasteval._inputs.errors import plural
from fasteval._report.contents import PageContents, Picture, direction, in_words, number
from fasteval._validation.held_out import HeldOut
from fasteval._validation.score import Score
from fasteval._validation.validation import Validation


def of_validation(validation: Validation) -> PageContents:
    by_metric = [
        [validation[model, metric] for model in validation.models] for metric in validation.metrics
    ]
    findings = [_finding(scores) for scores in by_metric]
    if len(validation.models) > 1:
        findings.append("These values are not tested against each other, so gaps may be chance.")
    pictures = [
        Picture.of(f"Held-out {metric} of each model", validation, metrics=metric)
        for metric in validation.metrics
    ]
    return PageContents("Validation", findings, pictures, validation.options)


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
        return f"{start}, the {metric} of {first.model} is {number(first.value)}."
    if first.higher_is_better is None:  # No model leads where neither direction is better.
        return f"{start}, the {metric} is {_by_model([(s.model, s.value) for s in scores])}."
    is_loss = first.higher_is_better is False
    best = (min if is_loss else max)(score.value for score in defined)
    leaders = [s.model for s in defined if math.isclose(s.value, best, rel_tol=1e-12)]
    text = (
        f"{start}, {in_words(leaders)} {'has' if len(leaders) == 1 else 'share'} the "
        f"{'lowest' if is_loss else 'highest'} {metric} of {len(scores):,} models, {number(best)}."
    )
    missing = [score.model for score in scores if math.isnan(score.value)]
    return f"{text} It is undefined for {in_words(missing)}." if missing else text
