"""Reading one batch, and what all the batches so far have shown of their columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._api.request import Request
from fasteval._bootstrap.task import groups_of
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import require_few_classes
from fasteval._inputs.columns import MISSING, inspect_columns, raise_first, sorted_values
from fasteval._inputs.containers import plain_array
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.extents import Extent, labels_found
from fasteval._inputs.headers import header_names
from fasteval._inputs.limits import WEIGHT_TOTALS
from fasteval._inputs.multilabel import classes_of
from fasteval._inputs.pairing import require_same_order
from fasteval._inputs.partitioned import require_in_memory
from fasteval._inputs.segments import require_few_segments, segment_names
from fasteval._inputs.weights import require_usable_totals, weight_totals, without_weightless

Batch = Mapping[str, Array]  # checked columns that no caller can change, by argument name

_MOST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Seen:
    """All that a later batch must agree with.

    Attributes:
        columns: The names of the columns given. It is empty before the first row.
        width: The number of columns of scores or, with `multilabel`, of the truth.
        headers: The column names of a frame of scores or, with `multilabel`, the labels' names.
        labels: The distinct values of each column of labels.
        totals: The sums of the weights and of the frequencies.
    """

    columns: tuple[str, ...] = ()
    width: int = 1
    headers: tuple[str, ...] | None = None
    score_type: str | None = None
    labels: Mapping[str, frozenset[Any]] = field(default_factory=dict)
    segments: frozenset[Any] = frozenset()
    totals: Mapping[str, float] = field(default_factory=dict)
    n_omitted: int = 0

    def __or__(self, other: "Seen") -> "Seen":
        n_omitted = self.n_omitted + other.n_omitted
        if not (self.columns and other.columns):
            return replace(self if self.columns else other, n_omitted=n_omitted)
        self._require_alike(other)
        labels = {name: own | other.labels[name] for name, own in self.labels.items()}
        segments = (
            self.segments if other.segments <= self.segments else self.segments | other.segments
        )
        for name, own in labels.items():
            require_few_classes(len(own), name)
        if segments is not self.segments:
            require_few_segments(len(sorted_values(segments, "by")))
        totals = {name: own + other.totals[name] for name, own in self.totals.items()}
        _require_small_totals(totals)
        kind = self.score_type and np.promote_types(self.score_type, str(other.score_type)).name
        return Seen(
            self.columns, self.width, self.headers, kind, labels, segments, totals, n_omitted
        )

    def has(self, name: str) -> bool:
        return any(own.partition("[")[0] == name for own in self.columns)

    def _require_alike(self, other: "Seen") -> None:
        for what, before, now in (
            ("the columns", listing(self.columns), listing(other.columns)),
            ("scores or labels of width", self.width, other.width),
            ("the headers", self.headers, other.headers),
        ):
            if before != now:
                raise InputError(
                    f"The rows so far have {what} {before}, and the new ones have {now}. Give "
                    "every batch the same."
                )

    def routine_batch(self, given: Mapping[str, Any], *, as_probabilities: bool) -> Batch | None:
        """The fast path: a copy of plain arrays that hold nothing new, and otherwise None."""
        if tuple(given) != self.columns or self.headers:
            return None
        batch: dict[str, Array] = {}
        for name, values in given.items():
            column = plain_array(values)
            if column is None or not column.size:
                return None
            if name == "y_score" and self._are_routine_scores(column, as_probabilities):
                batch[name] = column.copy()
            elif name in self._ranges and _is_within(column, *self._ranges[name]):
                batch[name] = _compact(column, *self._ranges[name])
            else:
                return None
        return batch if len(set(map(len, batch.values()))) == 1 else None

    def _are_routine_scores(self, scores: Array, as_probabilities: bool) -> bool:
        shape = (self.width,) if self.width > 1 else ()
        if scores.dtype != self.score_type or not scores.ndim or scores.shape[1:] != shape:
            return False
        # argmin and argmax both point at a NaN if there is one, which then fails the test.
        low, high = scores.item(scores.argmin()), scores.item(scores.argmax())
        return 0 <= low <= high <= 1 if as_probabilities else -math.inf < low <= high < math.inf

    @cached_property
    def _ranges(self) -> dict[str, tuple[int, int]]:
        """The lowest and highest label of each column whose labels are consecutive integers."""
        ranges: dict[str, tuple[int, int]] = {}
        for name, labels in self.labels.items():
            if all(isinstance(own, int | float) for own in labels):
                low, high = int(min(labels)), int(max(labels))
                if high - low + 1 == len(labels):
                    ranges[name] = (low, high)
        return ranges


def read_batch(request: Request) -> tuple[Batch, Seen, Extent | None]:
    """Check all that does not depend on the classes or on other batches."""
    given = request.given
    require_in_memory(given, "An accumulator")
    columns = inspect_columns(given, request.nan_policy)
    raise_first(columns.faults, given)
    require_same_order({name: column for name, (column, _) in given.items()})
    columns = without_weightless(columns)
    if not columns.n_rows:
        return {}, Seen(n_omitted=columns.n_omitted), None
    totals, coded = weight_totals(columns), columns.coded
    _require_small_totals(totals)
    batch = {name: np.asarray(own) for name, own in coded.items() if name != "groups"}
    batch |= {name: np.array(own) for name, own in columns.numeric.items()}
    if (groups := groups_of(columns, is_whole=False)) is not None:
        batch["groups"] = groups.astype(np.int64)
    segments = segment_names(coded["by"].values) if "by" in coded else []
    require_few_segments(len(segments))
    seen = Seen(
        tuple(name for name, (column, _) in given.items() if column is not None),
        labels={name: frozenset(own.tolist()) for name, own in labels_found(columns).items()},
        segments=frozenset(segments),
        totals=totals,
        n_omitted=columns.n_omitted,
    )
    if request.multilabel:
        truth, names = batch["y_true"], request.labels and tuple(map(str, request.labels))
        seen = replace(seen, width=len(classes_of(truth.shape[1], request.labels)), headers=names)
        # The batch will be read as input again, where a missing cell must be NaN.
        if (is_missing := truth == MISSING).any():
            batch["y_true"] = np.where(is_missing, np.float16("nan"), truth)
    if "y_score" not in batch:
        return batch, seen, None
    scores = batch["y_score"] = _as_floats(batch["y_score"])
    extent = Extent.of(scores, request.reading)
    if extent.width > 1 and not request.multilabel:
        headers = header_names(given["y_score"][0])
        seen = replace(seen, width=extent.width, headers=tuple(headers) if headers else None)
    return batch, replace(seen, score_type=scores.dtype.name), extent


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return {name: _joined([own[name] for own in batches]) for name in batches[0]}


def n_rows(batch: Batch) -> int:
    return len(next(iter(batch.values()), ()))


@dataclass(frozen=True)
class Headed:
    """Scores under the headers of the frames that they came in."""

    scores: Array
    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        """This must be a property, because a frame is recognized by its type having `columns`."""
        return self.names

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scores.shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.scores, dtype)


def _joined(parts: Sequence[Array]) -> Array:
    """Concatenate. A mix of uint64 and signed labels becomes objects, as floats would round it."""
    kinds = {own.dtype for own in parts}
    is_rounded = np.dtype(np.uint64) in kinds and any(kind.kind == "i" for kind in kinds)
    return np.concatenate(parts, dtype=object if is_rounded else None)


def _is_within(labels: Array, low: int, high: int) -> bool:
    kind = labels.dtype.kind
    if labels.ndim != 1 or kind not in "biuf" or (kind == "f" and (labels != labels.round()).any()):
        return False
    return low <= labels.item(labels.argmin()) and labels.item(labels.argmax()) <= high


def _compact(labels: Array, low: int, high: int) -> Array:
    """A copy, with a byte for each label where that is enough."""
    is_small = labels.dtype.kind == "i" and -128 <= low <= high < 128
    return labels.astype(np.int8) if is_small else labels.copy()


def _as_floats(scores: Array) -> Array:
    """Integer scores become doubles, so that batches of any type share one scale."""
    is_float = scores.dtype.kind == "f"
    if scores.itemsize > 8 or (
        not is_float and max(-int(scores.min()), int(scores.max())) > _MOST_EXACT_INTEGER
    ):
        raise InputError(
            f"`y_score` holds values of {scores.dtype} that a double may round, and an accumulator "
            "keeps doubles. Rescale them, or convert them to float64."
        )
    return scores if is_float else scores.astype(float)


def _require_small_totals(totals: Mapping[str, float]) -> None:
    """Refuse only totals that are too large, since later batches may raise one that is small."""
    require_usable_totals({name: max(own, WEIGHT_TOTALS[0]) for name, own in totals.items()})
