"""The names of models, data sets and tests, and looking results up by them."""

import re
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError, NotInResult, listing, plural, suggestion
from fasteval._inputs.options import flag
from fasteval._show.result import Result, Row
from fasteval._show.table import Table
from fasteval._stored.state import Field, keyed_by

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
    r"|number|n|times|ranked|all|over|across|per|datasets?|data|sets?|tasks?|friedman|wilcoxon|rate|scores?"
    r"|accuracy|acc|error|auc|performance|results?|values?|relative|normali[sz]ed|absolute|class"
)
_SUMMARY_PHRASE = re.compile(
    r"\b(w [td] l|w l( [td])?)\b|\bp val(ue)?\b|\btop 1\b(?= count)"
    r"|\b1 st( places?)?$|\bfirst places?$|(?<= )first$"  # "first" alone is an ordinary name.
)

TEST_NAMES = {
    "pooled": "Student's t test with a pooled variance",
    "welch": "Welch's t test (Welch, 1947)",
    "paired": "the paired t test",
    "corrected": "the corrected resampled t test (Nadeau and Bengio, 2003)",
    "wilcoxon": "the Wilcoxon signed-rank test (Wilcoxon, 1945)",
}
HOLM = "the method of Holm (1979)"


def sides(alternative: str) -> str:
    if alternative == "two-sided":
        return "two-sided"
    return f"one-sided, for {'higher' if alternative == 'greater' else 'lower'} scores"


def design(models: Sized, datasets: Sized) -> str:
    return f"We compared {len(models):,} models on {plural(len(datasets), 'data set')}."


def read_direction(
    higher_is_better: object, names: Sequence[Any], columns: Mapping[Any, Array]
) -> bool:
    """Whether the highest score wins. It must be said if all of `names` are those of losses."""
    if higher_is_better is not None:
        return flag(higher_is_better, "higher_is_better")
    values = [column for column in columns.values() if len(column)]
    is_negated = all(own.max() <= 0 for own in values) and any(own.min() < 0 for own in values)
    if names and not is_negated and all(map(is_loss, names)):
        distinct = dict.fromkeys(names)
        subject = "is the name of a loss" if len(distinct) == 1 else "are names of losses"
        raise InputError(
            f"{listing(distinct)} {subject}, but the highest score would be ranked first. Give "
            "`higher_is_better=False` or, if higher really is better, `higher_is_better=True`."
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


def _words(name: str) -> str:
    """The words of a name in lower case with single spaces, however they were joined."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def is_loss(name: Any) -> bool:
    # In "recall@fpr=0.01", the loss is only the point at which a gain is measured.
    words = _words(str(name).partition("@")[0]).partition(" at ")[0]
    if _COMPLEMENT.fullmatch(words):
        return True
    return bool(_LOSS.search(words)) and not _INVERTED.search(words)


def is_summary(name: Any) -> bool:
    if not isinstance(name, str):
        return False
    words = _words(re.sub(r"(?<=.)\(.*", "", name).replace("#", "number "))
    words = re.sub(r" (vs|versus|against) .*|\b\d+ (?=data|task)|\b1 (to|vs) 1\b", "", words)
    tokens = _SUMMARY_PHRASE.sub("summary", words).split()
    return any(map(_SUMMARY.fullmatch, tokens)) and all(
        _SUMMARY.fullmatch(token) or _QUALIFIER.fullmatch(token) for token in tokens
    )


@dataclass(frozen=True, repr=False, eq=False)
class ModelMeans(Result, Mapping[Any, float]):
    """A mapping from each model to its mean score, or its mean rank, over the data sets.

    `means[model, dataset]` is its score, or rank, on one data set.

    Examples
    --------
    >>> means = fe.Scoreboard({"svm": [91, 84], "tree": [85, 80]}, datasets=["a", "b"]).means()
    >>> dict(means), means["tree", "b"]
    ({'svm': 87.5, 'tree': 82.5}, 80.0)
    """

    _name: str
    _models: tuple[Any, ...]
    _datasets: tuple[Any, ...]
    _means: Array
    _cells: Array

    _STORED = (Field("_cells", "by_dataset"),)

    def __getitem__(self, key: Any) -> float:
        if key not in self._models and isinstance(key, tuple) and len(key) == 2:
            row = _position(key[1], self._datasets, "data set")
            return float(self._cells[row, _position(key[0], self._models, "model")])
        return float(self._means[_position(key, self._models, "model")])

    def __iter__(self) -> Iterator[Any]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def to_dicts(self) -> list[Row]:
        return [{"model": model, self._name: mean} for model, mean in self.items()]

    def _tables(self) -> Sequence[Table]:
        return [Table.from_dicts([row | {"model": str(row["model"])} for row in self.to_dicts()])]


@dataclass(frozen=True, repr=False, eq=False)
class Pair(Result):
    """How `model` fares against `other`."""

    model: Any
    other: Any

    @abstractmethod
    def _reversed(self) -> Self:
        """The same comparison, seen from the other model."""

    def to_dicts(self) -> list[Row]:
        return [dict(vars(self))]


PairType = TypeVar("PairType", bound=Pair)


@dataclass(frozen=True, repr=False, eq=False)
class Pairs(Result, Generic[PairType]):
    """Look up `[model, other]` in either order, or iterate over each pair once."""

    _pairs: dict[tuple[Any, Any], PairType]

    _STORED = (Field("_pairs", "pairs", keyed_by("model", "other")),)

    def __getitem__(self, key: tuple[Any, Any]) -> PairType:
        if not isinstance(key, tuple) or len(key) != 2:
            raise NotInResult(f"Give two models, as in {list(next(iter(self._pairs)))}.")
        if key in self:
            return self._pairs[key] if key in self._pairs else self._pairs[key[::-1]]._reversed()
        for name in key:
            _position(name, self._models(), "model")
        raise NotInResult(f"{key[0]!r} was not compared with {key[1]!r}.")

    def __contains__(self, key: object) -> bool:
        if not isinstance(key, tuple) or not all(isinstance(name, Hashable) for name in key):
            return False
        return key in self._pairs or key[::-1] in self._pairs

    def __iter__(self) -> Iterator[PairType]:
        return iter(self._pairs.values())

    def __len__(self) -> int:
        return len(self._pairs)

    def to_dicts(self) -> list[Row]:
        return [row for pair in self for row in pair.to_dicts()]

    def _models(self) -> list[Any]:
        return list(dict.fromkeys(model for pair in self._pairs for model in pair))


def by_models(pairs: Sequence[PairType]) -> dict[tuple[Any, Any], PairType]:
    return {(pair.model, pair.other): pair for pair in pairs}


def _position(name: Any, names: Sequence[Any], noun: str) -> int:
    if name not in names:
        raise NotInResult(f"There is no {noun} {name!r}. {suggestion(name, names)}")
    return names.index(name)
