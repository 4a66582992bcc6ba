"""`--mean-of-segments` and `--pool`, in `evaluate` and `compare`."""

from dataclasses import replace

import fasteval as fe
from fasteval._cli.flags import OneTestSetFlags
from fasteval._cli.output import Answer
from fasteval._inputs.errors import InputError

_METHODS = ("mean_of_segments", "pool")  # Each is a flag, a method and a key of the JSON.


def check_across(flags: OneTestSetFlags) -> None:
    """Refuse before a long file is read."""
    for flag in (f"--{name.replace('_', '-')}" for name in _METHODS if getattr(flags, name)):
        if not flags.by:
            raise InputError(f"{flag} combines segments. Name their column with --by.")
        if flags.each and len(flags.by) > 1:
            raise InputError(
                f"{flag} needs segments that share no rows, and under --each a row is in one "
                "segment of every column. Give one --by, or leave out --each."
            )


def with_across(answer: Answer, flags: OneTestSetFlags) -> Answer:
    """Add what the flags ask for, of every metric and model."""
    result = answer.result
    assert isinstance(result, fe.Evaluation | fe.Comparison)
    models = [(own,) for own in result.models] if isinstance(result, fe.Comparison) else [()]
    for name in (name for name in _METHODS if getattr(flags, name)):
        method = getattr(result, name)
        found = [method(*model, metric) for metric in result.metrics for model in models]
        answer = replace(
            answer,
            facts={**answer.facts, name: [own.to_dicts()[0] for own in found]},
            derived=[*answer.derived, *found],
            comment=answer.comment and [*answer.comment, *found],
        )
    return answer
