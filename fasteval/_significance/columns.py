"""The columns of a table of results, whatever holds it, and what their names give away."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.containers import column_names, is_missing
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.options import flag

# What spreadsheets, pandas, Polars and DuckDB call a column that has no name.
_UNNAMED = re.compile(r"\s*|Unnamed: \d+(\.\d+)?|__index_level_\d+__|column\d+")
_RESET_INDEX = ("index", "level_0")
_MODELS = re.compile(r"(?i)(model|classifier|estimator|method|algorithm|system)s?([ _]?names?)?")

_LOSS = re.compile(
    r"\b(\w*loss(es)?|\w*errors?|err|brier(score)?|r?msl?e|mae|s?mape|fpr|fnr|fdr|eer|wer|cer|ece"
    r"|mce|ici|nll|crps|cost|deviance|perplexity|ppl|misclass\w*|(cross ?|normali[sz]ed )entropy"
    r"|false (positive|negative|discovery|omission|alarm)( rate|s)|miss rate|lr negative|bce|xent"
    r"|neg(ative)? log ?likelihood|mase|medae|rmspe|regret|divergence|distance|mistakes|latency"
    r"|(run ?|fit |train |training |score |test |predict |inference |wall |cpu )time)\b"
    r"|^((mean|avg|average) )?(rank|time|seconds|duration)$"
)
_DOWN = re.compile(r"(?i)[↓⬇▼⇓]|\\downarrow|(lower|smaller|less)[ _](is[ _])?better")
_UP = re.compile(r"(?i)[↑⬆▲⇑]|\\uparrow|(higher|larger|more)[ _](is[ _])?better")
_METRICS = re.compile(r"(?i)(eval\w*[ _])?(metric|measure|scoring|criterion)s?([ _]?name)?")
_GAIN = re.compile(r"\b(acc|accuracy|auc|auroc|auprc|f 1|precision|recall|mcc|kappa|dice|iou)\b")
_COMPLEMENT = re.compile(r"(1|100|one) (minus )?(acc|accuracy|(roc )?auc|auroc|f 1|recall)")
# These words turn a loss into a gain, as in "neg_log_loss", "1 - error" and "scaled_brier".
_INVERTED = re.compile(
    r"^(1|100) |\b(negated|minus|inv|inverse|scaled|skill|d 2|reduction|improvement|gain"
    r"|accuracy|acc|auc)\b|(?<!lr )\bneg(ative)?\b(?! log ?likelihood| rate)"
)
# A row is a summary if its name has a _SUMMARY word, and all its other words are _QUALIFIER words.
_SUMMARY = re.compile(
    r"(geo|g)?means?|averages?|avg|median|(sub)?totals?|sum|summe|gesamt|overall|summary"
    r"|(avg|mean|average)?rank(s|ings?)?|wins?|ties?|loss(es)?|draws?|best|count|min|max|minimum"
    r"|maximum|std|stdev|stddev|sd|deviation|variance|wtl|pvalue|mpce"
)
_QUALIFIER = re.compile(
    r"grand|arithmetic|geometric|geo|harmonic|(un)?weighted|macro|micro|standard|dev|ave|of|no|num"
    r"|number|n|times|ranked|all|over|across|per|datasets?|data|sets?|tasks?|friedman|wilcoxon|rate|scores?"
    r"|accuracy|acc|error|auc|performance|results?|values?|relative|normali[sz]ed|absolute|class"
)
_SUMMARY_PHRASE = re.compile(
    r"\b(w [td] l|w l( [td])?)\b|\bp val(ue)?\b|\btop 1\b(?= count)"
    r"|\b1 st( places?)?$|\bfirst places?$|(?<= )first$"  # "first" alone is an ordinary name.
)


def is_leftover(name: Any, column: Any) -> bool:
    """Whether a column is only the row numbers, or the blanks, that came with saving a table."""
    unnamed = bool(_UNNAMED.fullmatch(str(name)))
    if not unnamed and name not in _RESET_INDEX:
        return False
    values = np.atleast_1d(column).tolist()
    texts = ["" if is_missing(value) else str(value).removesuffix(".0") for value in values]
    if not any(texts):
        return unnamed
    if all(text.isdecimal() for text in texts):
        # Sorting a frame shuffles its index, and filtering leaves gaps in it.
        numbers = [int(text) for text in texts]
        distinct = sorted(set(numbers))
        if numbers == distinct or distinct == list(range(len(numbers))):
            return True
    if not unnamed:
        return False
    raise InputError(
        f"The table has a column with no name ({name!r}), which may be an index or a model. "
        "Remove it, or give it a name."
    )


def is_frame(frame: Any) -> bool:
    return hasattr(frame, "columns") and hasattr(frame, "shape")


def columns_of(frame: Any, wanted: Sequence[Any], *, takes_index: bool = False) -> dict[Any, Any]:
    """With `takes_index`, a pandas index of names stands in for a missing column "dataset"."""
    if isinstance(frame, Mapping):
        return dict(frame)
    if isinstance(frame, list | tuple) and all(isinstance(row, Mapping) for row in frame):
        names = dict.fromkeys(name for row in frame for name in row)
        return {name: [row.get(name) for row in frame] for name in names}
    if not is_frame(frame):
        raise InputError(
            "`frame` must be a pandas or Polars data frame, a mapping of columns or a list of "
            f"row dicts, not a {type(frame).__name__}."
        )
    headers = column_names(frame)
    if len(set(headers)) < len(headers):
        repeated = dict.fromkeys(name for name in headers if headers.count(name) > 1)
        raise InputError(f"The table has several columns named {listing(repeated)}. Rename them.")
    levels = getattr(getattr(frame, "index", None), "names", ())  # of a pandas index
    index = {name: frame.index.get_level_values(name) for name in levels if name in wanted}
    if takes_index and len(levels) == 1 and not index and "dataset" not in headers:
        index = _datasets_in(frame.index)
    return index | {name: frame[name] for name in headers}


def _datasets_in(index: Any) -> dict[str, Any]:
    if index.name is None and index.dtype.kind in "iu":  # These are only row numbers.
        return {}
    if _MODELS.fullmatch(str(index.name)):
        raise InputError(
            f"The index is {index.name!r}, so its models would be ranked as data sets. For a row "
            f"for each model, use Scoreboard.from_frame with `model={index.name!r}`."
        )
    return {"dataset": index}


def check_roles(columns: Mapping[Any, Any], roles: Sequence[tuple[str, Any]]) -> None:
    if not columns:
        raise InputError("The table is empty. Give at least one row.")
    taken: dict[Any, str] = {}
    for role, name in roles:
        if not isinstance(name, Hashable):
            raise InputError(f"`{role}` must be a column's name, not a {type(name).__name__}.")
        if name not in columns:
            raise InputError(f"`{role}` names no column: {name!r}. {suggestion(name, columns)}")
        if name in taken:
            raise InputError(
                f"Column {name!r} is given for both `{taken[name]}` and `{role}`. Use it once."
            )
        taken[name] = role


def names_metrics(header: Any, value: Any = "") -> bool:
    """Whether a column says which metric each row's result is.

    Beside a `value` such as "accuracy", a "criterion" is only a setting of the model.
    """
    return bool(_METRICS.fullmatch(str(header).strip()) and not _GAIN.search(words_of(str(value))))


def read_direction(
    higher_is_better: object,
    headers: Sequence[Any],
    metrics: Sequence[Any],
    datasets: Sequence[Any],
    columns: Mapping[Any, Array],
) -> bool:
    """Whether the highest score wins. It must be said if the names are those of losses.

    That takes all of `headers`, or one of `metrics`, or a down arrow on any name.
    """
    names = [name for name in (*headers, *metrics, *datasets) if isinstance(name, str)]
    down, up = (list(filter(arrow.search, names)) for arrow in (_DOWN, _UP))
    if down and up:
        raise InputError(
            f"{down[0]!r} is marked as a loss and {up[0]!r} as a gain, but all are ranked one way. "
            "Rank them apart, or negate the losses and remove their marks."
        )
    if higher_is_better is not None:
        return flag(higher_is_better, "higher_is_better")
    values = [column for column in columns.values() if len(column)]
    is_negated = all(own.max() <= 0 for own in values) and any(own.min() < 0 for own in values)
    losses = [*(headers if all(map(is_loss, headers)) else ()), *filter(is_loss, metrics)]
    if distinct := dict.fromkeys(down or ([] if is_negated else losses)):
        subject = "is the name of a loss" if len(distinct) == 1 else "are names of losses"
        apart = " Rank the other metrics apart." * (0 < sum(map(is_loss, metrics)) < len(metrics))
        raise InputError(
            f"{listing(distinct)} {subject}, but the highest score would be ranked first. Give "
            "`higher_is_better=False` or, if higher really is better, `higher_is_better=True`."
            + apart
        )
    return True


def summary_rows(datasets: Sequence[Any]) -> list[Any]:
    found = [name for name in datasets if is_summary(name)]
    if datasets and isinstance(datasets[-1], str) and datasets[-1] == "All":
        found.append("All")  # This is the margin of a pivot table, while "ALL" is a data set.
    return found if len(found) < len(datasets) else []  # A summary needs rows to sum up.


def refuse_summary_rows(datasets: Sequence[Any], where: str = "", noun: str = "row") -> None:
    """Refuse a row such as "Mean" or "Wins", which every test would count as a data set."""
    found = summary_rows(datasets)
    if len(found) == 1:
        raise InputError(
            f"{where}The {noun} {found[0]!r} looks like a summary of the other {noun}s, and would "
            f"be ranked as a data set. Delete that {noun} or, if it is a data set, rename it."
        )
    if found:
        raise InputError(
            f"{where}The {noun}s {listing(found)} look like summaries of the other {noun}s, and "
            f"would be ranked as data sets. Delete those {noun}s or, if they are data sets, rename "
            "them."
        )


def words_of(name: str) -> str:
    """The words of a name in lower case with single spaces, however they were joined."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def is_loss(name: Any) -> bool:
    if _DOWN.search(str(name)) or _UP.search(str(name)):
        return not _UP.search(str(name))
    # In "recall@fpr=0.01", the loss is only the point at which a gain is measured.
    words = words_of(str(name).partition("@")[0]).partition(" at ")[0]
    if _COMPLEMENT.fullmatch(words):
        return True
    return bool(_LOSS.search(words)) and not _INVERTED.search(words)


def is_summary(name: Any) -> bool:
    if not isinstance(name, str):
        return False
    words = words_of(re.sub(r"(?<=.)\(.*", "", name).replace("#", "number "))
    words = re.sub(r" (vs|versus|against) .*|\b\d+ (?=data|task)|\b1 (to|vs) 1\b", "", words)
    tokens = _SUMMARY_PHRASE.sub("summary", words).split()
    return any(map(_SUMMARY.fullmatch, tokens)) and all(
        _SUMMARY.fullmatch(token) or _QUALIFIER.fullmatch(token) for token in tokens
    )
