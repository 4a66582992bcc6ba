"""What the names in a table of results give away: a column of losses, or a row of averages."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.options import flag

_LOSS = re.compile(
    r"\b(\w*loss(es)?|\w*errors?|err|brier(score)?|r?msl?e|mae|s?mape|fpr|fnr|fdr|eer|wer|cer|ece"
    r"|mce|ici|nll|crps|cost|deviance|perplexity|ppl|misclass\w*|(cross ?|normali[sz]ed )entropy"
    r"|false (positive|negative|discovery|omission|alarm)( rate|s)|miss rate|lr negative|bce|xent"
    r"|neg(ative)? log ?likelihood|mase|medae|rmspe|regret|divergence|distance|mistakes|latency"
    r"|(run ?|fit |train |training |score |test |predict |inference |wall |cpu )time)\b"
    r"|^((mean|avg|average) )?(rank|time|seconds|duration)$"
)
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
    r"|number|n|times|all|over|across|per|datasets?|data|sets?|tasks?|friedman|wilcoxon|rate|scores?"
    r"|accuracy|acc|error|auc|performance|results?|values?|relative|normali[sz]ed|absolute|class"
)
_SUMMARY_PHRASE = re.compile(
    r"\b(w [td] l|w l( [td])?)\b|\bp val(ue)?\b|\b(1 st|first)( places?)?$|\btop 1\b(?= count)"
)


def read_direction(
    higher_is_better: object, names: Sequence[Any], columns: Mapping[Any, Array]
) -> bool:
    """Whether the highest score wins. It must be said if all of `names` are those of losses."""
    if higher_is_better is not None:
        return flag(higher_is_better, "higher_is_better")
    values = [column for column in columns.values() if len(column)]
    is_negated = all(own.max() <= 0 for own in values) and any(own.min() < 0 for own in values)
    if names and not is_negated and all(map(_is_loss, names)):
        distinct = dict.fromkeys(names)
        subject = "is the name of a loss" if len(distinct) == 1 else "are names of losses"
        raise InputError(
            f"{listing(distinct)} {subject}, but the highest score would be ranked first. Give "
            "`higher_is_better=False` or, if higher really is better, `higher_is_better=True`."
        )
    return True


def summary_rows(datasets: Sequence[Any]) -> list[Any]:
    found = [name for name in datasets if _is_summary(name)]
    if datasets and isinstance(datasets[-1], str) and datasets[-1] == "All":
        found.append("All")  # This is the margin of a pivot table, while "ALL" is a data set.
    return found if len(found) < len(datasets) else []  # A summary needs rows to sum up.


def refuse_summary_rows(datasets: Sequence[Any], where: str = "") -> None:
    """Refuse a row such as "Mean" or "Wins", which every test would count as a data set."""
    found = summary_rows(datasets)
    if len(found) == 1:
        raise InputError(
            f"{where}The row {found[0]!r} looks like a summary of the other rows, and would be "
            "ranked as a data set. Delete that row or, if it is a data set, rename it."
        )
    if found:
        raise InputError(
            f"{where}The rows {listing(found)} look like summaries of the other rows, and would be "
            "ranked as data sets. Delete those rows or, if they are data sets, rename them."
        )


def _words(name: str) -> str:
    """The words of a name in lower case with single spaces, however they were joined."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def _is_loss(name: Any) -> bool:
    # In "recall@fpr=0.01", the loss is only the point at which a gain is measured.
    words = _words(str(name).partition("@")[0]).partition(" at ")[0]
    if _COMPLEMENT.fullmatch(words):
        return True
    return bool(_LOSS.search(words)) and not _INVERTED.search(words)


def _is_summary(name: Any) -> bool:
    if not isinstance(name, str):
        return False
    words = _words(re.sub(r"(?<=.)\(.*", "", name))
    words = re.sub(r" (vs|versus|against) .*|\b\d+ (?=data|task)|\b1 (to|vs) 1\b", "", words)
    tokens = _SUMMARY_PHRASE.sub("summary", words).split()
    return any(map(_SUMMARY.fullmatch, tokens)) and all(
        _SUMMARY.fullmatch(token) or _QUALIFIER.fullmatch(token) for token in tokens
    )
