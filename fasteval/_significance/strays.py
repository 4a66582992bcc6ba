"""Columns of a published table that would be ranked, but hold no results like the others'."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, listing
from fasteval._significance.columns import is_summary, words_of

_COUNTED = (
    r"(samples?|instances|examples|rows|observations|features?|attributes|dim(ension)?s?|class(es)?"
    r"|labels|train|test|layers|tokens|epochs)"
)
_FACT = re.compile(
    rf"((n|no|nr|num|number)( of)? ?{_COUNTED}|samples|instances|attributes|classes|year"
    r"|((n|no|num|number|total)( of)? ?)?param(eter)?s|[gmt]? ?(flo ?ps|ma ?cs)|imbalance( ratio)?"
    r"|((model|sample|data ?set|train|test) )?size|((series|sequence) )?length)( [kmbg]b?)?"
)
_TIME = re.compile(
    r"((run|fit|train|training|test|inference|wall|cpu) ?)?time( m?s)?|latency|seconds"
)
# An ensemble, an imputer or a pooling may have such a name, so its values decide.
_MAY_BE_MODEL = re.compile(
    r"((weighted|geometric|harmonic) )?(mean|average)|avg|median|min(imum)?|max(imum)?|sum|count"
    r"|best( of \w+)?|min ?max|ties|draw|rank|variance|sd"
)
_STATISTICS = (np.mean, np.median, np.min, np.max, np.sum)


def _plain(name: Any) -> str:
    """The words of a header, without a unit in brackets."""
    return words_of(re.sub(r"(?<=.)[(\[].*", "", str(name)).replace("#", "number "))


def facts_among(columns: Mapping[Any, Array]) -> list[Any]:
    """The columns that describe a model or a data set, such as "Params" or "n_samples"."""
    found = []
    for name, values in columns.items():
        words = _plain(name)
        # "Year" is also a well-known data set.
        is_score = words == "year" and not ((values >= 1900) & (values <= 2100)).any()
        is_score |= bool((values % 1).any() and abs(values).max() <= 1)  # as of "No labels"
        if (_FACT.fullmatch(words) and not is_score) or _TIME.fullmatch(words):
            found.append(name)
    results = [name for name in columns if name not in found]
    if len(results) > 2:  # Whatever its name, a count stands out from fractions or percentages.
        counts = [name for name in results if not (columns[name] % 1).any()]
        others = [np.abs(columns[name]).max(initial=0) for name in results if name not in counts]
        if len(others) > len(counts) and max(others) <= 100:
            bound = 1 if max(others) <= 1 else 100
            found += [name for name in counts if np.mean(columns[name] > bound) > 0.5]
    return found if results else []


def refuse_strays(
    columns: Mapping[Any, Array],
    headers: Sequence[Any],
    *,
    is_wide: bool,
    chosen_in: str = "`models`",
) -> None:
    """Refuse what would be ranked as a model, and is none or is on another scale."""
    if len(columns) < 2 or not all(map(len, columns.values())):
        return
    columns = {name: own.astype(float) for name, own in columns.items()}
    facts = facts_among(columns) if is_wide else []
    results = {name: own for name, own in columns.items() if name not in facts}
    if strays := facts + _summaries(results):
        raise InputError(
            f"{listing(strays)} would be ranked among the models, but may only be a "
            "summary, or a fact about the data sets. Name the models to rank in "
            f"{chosen_in}, or remove or rename what is no model."
        )
    fractions = [name for name, own in columns.items() if own.min() >= 0 and own.max() <= 1]
    others = [own for name, own in columns.items() if name not in fractions]
    if not others or np.max(others) > 100 or any(_TIME.fullmatch(_plain(own)) for own in headers):
        return
    usual = np.median(others, axis=0)
    for name in fractions:
        scaled = 100 * columns[name]
        if np.mean((usual > 1) & (usual / 2 < scaled) & (scaled < 2 * usual)) > 0.7:
            raise InputError(
                f"The scores of {name!r} look like fractions, and those of "
                f"{listing(own for own in columns if own not in fractions)} like percentages. Put "
                f"all on one scale or, if they are on one, name the models to rank in {chosen_in}."
            )


def _summaries(columns: Mapping[Any, Array]) -> list[Any]:
    named = [name for name in columns if is_summary(name)]
    others = np.array([own for name, own in columns.items() if name not in named])
    if len(others) < 2:
        return []

    def is_model(name: Any) -> bool:
        own = columns[name]
        # The table's last digit may have been rounded, in this column and in the others.
        digits = next((d for d in range(7) if np.allclose(own.round(d), own, 0, 1e-9)), 6)
        slack = min(10.0**-digits, others.std(axis=0).mean() / 4) + 1e-9
        is_statistic = any(np.allclose(own, f(others, axis=0), 0, slack) for f in _STATISTICS)
        is_in_scale = 1 / 3 < np.abs(own).mean() / (np.abs(others).mean() or np.inf) < 3
        return bool(_MAY_BE_MODEL.fullmatch(_plain(name)) and is_in_scale and not is_statistic)

    return [name for name in named if not is_model(name)]
