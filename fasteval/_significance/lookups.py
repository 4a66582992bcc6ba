"""Results that are looked up by model or by pair of models, and the words that describe tests."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import NotInResult, plural, suggestion
from fasteval._show.result import Result, Row
from fasteval._show.table import Table
from fasteval._stored.state import Field, keyed_by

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
