"""`fasteval evaluate`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import fasteval as fe
from fasteval._cli.arguments import (
    classes_from,
    facts_about,
    label_columns,
    library_arguments,
    only_one,
    require_distinct,
    threshold_from,
    truth_column,
)
from fasteval._cli.files.categories import integer_in
from fasteval._cli.files.labels import ClassReader
from fasteval._cli.files.names import folded
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.flags import EvaluateFlags, Format
from fasteval._cli.output import Answer, Warn
from fasteval._cli.wording import in_flags, library_errors
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.headers import classes_named, loose_conflict
from fasteval._metrics.criteria import parse_criterion


def answer(flags: EvaluateFlags, warn: Warn) -> Answer:
    scores = flags.score or []
    if not flags.pred and not scores:
        raise InputError("Give the predicted classes with --pred, or scores with --score.")
    require_distinct("--score", scores)
    threshold = None if flags.threshold is None else threshold_from(flags.threshold)
    classes = classes_from(flags, one_score=len(scores) == 1)
    wanted = truth_column(flags, classes, flags.metric)
    if not wanted and (len(scores) != 1 or flags.pred):
        raise InputError(
            "Without --truth, give each row's result as one --score. To set several against each "
            "other, use fasteval compare."
        )
    _check_criterion(flags)
    has_contrast = _wants_contrast(flags)
    if flags.pred and flags.multilabel:
        wanted["y_pred"] = label_columns(flags, "--pred", flags.pred)
    elif flags.pred:
        wanted["y_pred"] = classes.column(only_one("--pred", flags.pred))
    if scores and flags.multilabel:
        wanted["y_score"] = label_columns(flags, "--score", scores)
    elif scores:
        columns = [NumberColumn(name) for name in scores]
        wanted["y_score"] = columns if len(columns) > 1 else columns[0]

    with library_arguments(flags, classes, wanted, warn) as arguments:
        if len(scores) > 1 and not flags.multilabel:
            arguments["labels"] = _class_of_each(scores, classes, arguments["labels"], warn)
        with library_errors():
            result = fe.evaluate(arguments.pop("y_true"), threshold=threshold, **arguments)
        facts, appendix = facts_about(result, warn), []
        has_one_score = [column.n_items for column in classes.scores] == [1]
        if flags.criterion or (has_one_score and flags.format is not Format.CSV):
            # There is no best threshold if only one class occurs, which matters only if asked for.
            with library_errors() if flags.criterion else suppress(InputError):
                appendix.append(result.best_threshold(flags.criterion or "closest"))
                facts["best_threshold"] = appendix[0].to_dicts()[0]
    if not has_contrast:
        return Answer(result, facts, appendix)
    with library_errors():
        contrast = result.contrast(_reference(flags, result.segments), ratio=flags.ratio)
    return Answer(result, facts | {"contrast": contrast.to_dicts()}, appendix, derived=[contrast])


def _check_criterion(flags: EvaluateFlags) -> None:
    if flags.criterion is None:
        return
    if len(flags.score or ()) != 1 or flags.multilabel or flags.format is Format.CSV:
        raise InputError(
            "--criterion chooses the best threshold, which takes one --score and is not part of "
            "--format csv. Leave it out."
        )
    with library_errors():
        parse_criterion(flags.criterion)


def _wants_contrast(flags: EvaluateFlags) -> bool:
    by, reference = flags.by or [], flags.reference or []
    is_wanted = bool(flags.contrast or reference or flags.ratio)
    if is_wanted and not by:
        raise InputError("A contrast is between segments. Name their column with --by.")
    if reference and len(reference) != len(by):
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


def _class_of_each(
    scores: Sequence[str], classes: ClassReader, labels: list[Any] | None, warn: Warn
) -> list[Any]:
    """The class whose probability each column holds."""
    known = labels or classes.found()
    alike = {folded(str(label)): label for label in known}
    meant = [classes.meaning(name) for name in scores]
    named = [m if m in known else alike.get(folded(str(m)), m) for m in meant]
    loosely_named = classes_named(scores, known)
    if labels is None and not set(known) <= set(named):
        if loosely_named:
            return loosely_named
        raise InputError(
            f"Several --score columns are the probabilities of the classes, but {listing(scores)} "
            f"are not named after the classes {listing(known)}. Give the class of each column, in "
            "order, with --labels. To set models against each other, use fasteval compare."
        )
    if labels is not None and len(labels) != len(scores):
        raise InputError(
            f"--labels lists {len(labels)} classes, but there are {len(scores)} --score columns. "
            "Give one column for each class."
        )
    if labels is not None and labels != named and set(labels) == set(named):
        raise InputError(
            f"The --score columns are named after the classes in the order {listing(named)}, but "
            f"--labels has {listing(labels)}. Put both in the same order."
        )
    if labels and loosely_named and labels != loosely_named:
        warn(in_flags(loose_conflict("y_score", scores, labels)))
    return labels or named
