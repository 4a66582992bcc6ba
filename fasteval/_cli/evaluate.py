"""`fasteval evaluate`, and `fasteval counts`, which evaluates a published table."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any, cast

import fasteval as fe
from fasteval._cli.arguments import (
    asked_metrics,
    facts_about,
    with_across,
    with_one_model,
)
from fasteval._cli.flags import CountsFlags, EvaluateFlags, Format
from fasteval._cli.output import Answer, Warn
from fasteval._engine.search import parse_criterion
from fasteval._inputs.coding import folded
from fasteval._inputs.documented import IntervalMethod
from fasteval._inputs.errors import InputError, listing
from fasteval._metrics.confusion import MOST_CLASSES_PRINTED
from fasteval._tables.categories import integer_in


def evaluate(flags: EvaluateFlags, warn: Warn) -> Answer:
    scores = flags.score or []
    if flags.metric and not flags.truth and len(scores) + len(flags.pred or ()) > 1:
        raise InputError(
            "Without --truth, give each row's result as one --score. To set several against each "
            "other, use fasteval compare."
        )
    _check_criterion(flags)
    has_contrast = _wants_contrast(flags)
    with with_one_model(flags, asked_metrics(flags), flags.threshold) as arguments:
        result = fe.evaluate(**arguments)
    facts = facts_about(result, warn)
    appendix: list[Any] = []
    if flags.criterion or (len(scores) == 1 and flags.format is not Format.CSV):
        # There is no best threshold if only one class occurs, which matters only if asked for.
        with nullcontext() if flags.criterion else suppress(InputError):
            appendix.append(result.best_threshold(flags.criterion or "closest"))
            facts["best_threshold"] = appendix[0].to_dicts()[0]
    unasked = [] if flags.criterion else list(appendix)
    if (matrix := result._confusion) and len(matrix.labels) <= MOST_CLASSES_PRINTED:
        appendix.insert(0, matrix)
        unasked.append(matrix)
        facts["confusion"] = matrix.to_dicts()
    answer = Answer(result, facts, appendix, unasked=unasked)
    if has_contrast:
        contrast = result.contrast(_reference(flags, result.segments), ratio=flags.ratio)
        answer = replace(
            answer, facts=facts | {"contrast": contrast.to_dicts()}, derived=[contrast]
        )
    return with_across(answer, flags)


def _check_criterion(flags: EvaluateFlags) -> None:
    if flags.criterion is None:
        return
    if len(flags.score or ()) != 1 or flags.multilabel or flags.format is Format.CSV:
        raise InputError(
            "--criterion chooses the best threshold, which takes one --score and is not part of "
            "--format csv. Leave it out."
        )
    parse_criterion(flags.criterion)


def _wants_contrast(flags: EvaluateFlags) -> bool:
    by, reference = flags.by or [], flags.reference or []
    is_wanted = bool(flags.contrast or reference or flags.ratio)
    if is_wanted and not by:
        raise InputError("A contrast is between segments. Name their column with --by.")
    if reference and flags.each and len(reference) != 2:
        raise InputError("With --each, give --reference twice: the column, and then its value.")
    if reference and not flags.each and len(reference) != len(by):
        raise InputError(f"Give --reference once for each --by, in the same order: {listing(by)}.")
    return is_wanted


def _reference(flags: EvaluateFlags, segments: Sequence[Any]) -> Any:
    """The segment that --reference names. Its text may stand for an integer, or differ in case."""
    parts = []
    for place, text in enumerate(flags.reference or ()):
        known = {own[place] if isinstance(own, tuple) else own for own in segments}
        alike = [
            own for own in known if folded(str(own)) == folded(text) or own == integer_in(text)
        ]
        parts.append(alike[0] if len(alike) == 1 else text)
    return tuple(parts) if len(parts) > 1 else next(iter(parts), None)


def counts(flags: CountsFlags, warn: Warn) -> Answer:
    result = fe.evaluate(
        fe.Confusion.from_counts(tp=flags.tp, fn=flags.fn, fp=flags.fp, tn=flags.tn),
        metrics=flags.metric or None,
        n_resamples=flags.resamples,
        confidence_level=flags.confidence,
        method=cast(IntervalMethod, flags.method),
        stratify=flags.stratify,
        rng=flags.seed,
    )
    return Answer(result, {"seed": result.seed, "options": result.options, "n_omitted": 0})
