"""`fasteval counts`."""

from typing import cast

import fasteval as fe
from fasteval._cli.flags import CountsFlags
from fasteval._cli.output import Answer, Warn
from fasteval._inputs.documented import IntervalMethod


def answer(flags: CountsFlags, warn: Warn) -> Answer:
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
