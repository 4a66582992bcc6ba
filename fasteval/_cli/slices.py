"""`fasteval slices`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import fasteval as fe
from fasteval._cli.arguments import (
    facts_about,
    library_arguments,
    one_or_labels,
    require_distinct,
    threshold_from,
)
from fasteval._cli.compare import with_models
from fasteval._cli.flags import SlicesFlags
from fasteval._cli.output import Answer, Warn
from fasteval._inputs.errors import InputError


def answer(flags: SlicesFlags, warn: Warn) -> Answer:
    for name in ("by", "each", "mean_of_segments", "pool", "per_class"):
        if getattr(flags, name):
            raise InputError(
                f"A search takes no --{name.replace('_', '-')}. Name its columns with --feature, "
                "and its one metric with --metric."
            )
    if len(flags.metric or ()) != 1:
        raise InputError("Name the one metric to search by, as in --metric roc_auc.")
    require_distinct("--feature", flags.feature)
    opened = _with_one_model if flags.baseline is None else with_models
    # Features are found in the files as the columns of --by are.
    with opened(replace(flags, by=flags.feature), flags.metric) as arguments:
        del arguments["crossed"]
        arguments["features"], arguments["metric"] = arguments.pop("by"), arguments.pop("metrics")
        result = fe.find_slices(**arguments, max_columns=flags.max_columns, n_slices=flags.slices)
    facts = {"n_tried": result.n_tried, "overall": result.overall.to_dicts()[0]}
    return Answer(result, facts_about(result, warn) | facts, conclusion=result._about_the_search())


@contextmanager
def _with_one_model(flags: SlicesFlags, metrics: list[str] | None) -> Iterator[dict[str, Any]]:
    thresholds, n_preds = flags.threshold or [], len(flags.pred or ())
    has_several = len(thresholds) > 1 or (n_preds > 1 and not flags.multilabel)
    if has_several or flags.model or flags.model_per_file or flags.lower_is_positive_for:
        raise InputError("To search between two models, name one of them with --baseline.")
    if not flags.pred and not flags.score:
        raise InputError("Give the predicted classes with --pred, or scores with --score.")
    own = {
        "y_pred": one_or_labels(flags, "--pred", flags.pred),
        "y_score": flags.score or None,
        "y_confidence": one_or_labels(flags, "--pred-confidence", flags.pred_confidence),
        "threshold": threshold_from(thresholds[0]) if thresholds else None,
    }
    outputs = [*(flags.pred or ()), *(flags.score or ()), *(flags.pred_confidence or ())]
    with library_arguments(flags, outputs, metrics) as arguments:
        yield arguments | own
