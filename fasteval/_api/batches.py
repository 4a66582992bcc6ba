"""Reading one batch, and what all the batches so far have shown of their columns."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._api.request import Request
from fasteval._inputs.arrays import Array, concatenate
from fasteval._inputs.coded import objects, segment_names, sorted_segments
from fasteval._inputs.columns import (
    MISSING,
    Given,
    inspect_columns,
    raise_first,
    require_usable_totals,
    weight_totals,
    without_weightless,
)
from fasteval._inputs.containers import is_tensor, plain_array
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.extents import Extent, excess_error, labels_found
from fasteval._inputs.headers import classes_of, header_names
from fasteval._inputs.limits import WEIGHT_TOTALS, require_few_classes, require_few_segments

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
        orders: By argument, the categories of each column that is ordered.
        names: By argument, the names of its columns in the first batch.
        n_sequences: With `multidim`, the number of rows, each of which is a group.
        breakdowns: With `crossed=False`, the names of the columns of `by`.
    """

    columns: tuple[str, ...] = ()
    width: int = 1
    headers: tuple[str, ...] | None = None
    score_type: str | None = None
    labels: Mapping[str, frozenset[Any]] = field(default_factory=dict)
    segments: frozenset[Any] = frozenset()
    totals: Mapping[str, float] = field(default_factory=dict)
    n_omitted: int = 0
    n_ignored: int = 0
    orders: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    names: Mapping[str, Any] = field(default_factory=dict)
    n_sequences: int = 0
    breakdowns: tuple[Any, ...] = ()

    def __or__(self, other: "Seen") -> "Seen":
        counted = ("n_omitted", "n_ignored", "n_sequences")
        counts = {name: getattr(self, name) + getattr(other, name) for name in counted}
        if not (self.columns and other.columns):
            return replace(self if self.columns else other, **counts)
        self._require_alike(other)
        labels = {name: own | other.labels[name] for name, own in self.labels.items()}
        segments = (
            self.segments if other.segments <= self.segments else self.segments | other.segments
        )
        for name, own in labels.items():
            require_few_classes(len(own), name)
        if segments is not self.segments:
            require_few_segments(len(sorted_segments(segments)))
        totals = {name: own + other.totals[name] for name, own in self.totals.items()}
        _require_small_totals(totals)
        kind = self.score_type and np.promote_types(self.score_type, str(other.score_type)).name
        return replace(
            self, score_type=kind, labels=labels, segments=segments, totals=totals, **counts
        )

    @property
    def scores(self) -> str | None:
        """The argument that gives scores, if any does."""
        return next((name for name in ("y_score", "y_confidence") if name in self.columns), None)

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
        if as_probabilities and shape and excess_error(scores):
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


def unsqueezed(given: Mapping[str, Any], n_axes: int) -> Mapping[str, Any]:
    """A last batch of one row gets back the axis that `squeeze` took. The truth has `n_axes`."""
    first: Any = next(iter(given.values()), None)
    is_array = isinstance(first, np.ndarray | np.generic) or is_tensor(first)
    if (first.ndim if is_array else 0 if isinstance(first, int | float) else None) != n_axes - 1:
        return given
    return {name: _as_one_row(own, name.startswith("y_")) for name, own in given.items()}


def _as_one_row(values: Any, is_output: bool) -> Any:
    if isinstance(values, np.ndarray | np.generic) or is_tensor(values):
        array: Any = values
        return array[None] if is_output or not array.ndim else array
    return [values] if isinstance(values, int | float) else values


def read_batch(
    request: Request, given: Given, n_before: int, before: Seen
) -> tuple[Batch, Seen, Extent | None]:
    """Check all that does not depend on the classes or on other batches.

    `given` are the request's columns or a part of them, after `n_before` of its rows.
    """
    columns = inspect_columns(given, request.rules)
    faults = (replace(own, position=own.position + n_before) for own in columns.faults)
    raise_first(faults, given, request.cite)
    columns, left_out = without_weightless(columns), columns.left_out
    counts = Seen(n_omitted=left_out.n_omitted, n_ignored=left_out.n_ignored)
    if not columns.n_rows:
        return {}, counts, None
    totals, coded = weight_totals(columns), columns.coded
    _require_small_totals(totals)
    batch = {name: np.asarray(own) for name, own in coded.items()}
    batch |= {name: np.array(own) for name, own in columns.numeric.items()}
    if request.rules.breakdowns:  # The values will be read again, and get their columns' names.
        batch["by"] = objects([value for _, value in coded["by"].values])[coded["by"].codes]
    if "groups" in batch:
        batch["groups"] = batch["groups"].astype(np.int64)
    if request.rules.multidim and not request.has("groups"):
        # Workers all count their rows from 0, so the rows' contents set them apart.
        contents = [own.codes for own in coded.values()] or list(columns.numeric.values())
        start = zlib.crc32(b"".join(own[:: len(own) // 4096 + 1].tobytes() for own in contents))
        batch["groups"] += (start << 30) + before.n_sequences
        counts = replace(counts, n_sequences=columns.n_given)
    segments = segment_names(coded["by"].values) if "by" in coded else []
    require_few_segments(len(segments))
    seen = replace(
        counts,
        columns=tuple(name for name, (column, _) in given.items() if column is not None),
        labels={name: frozenset(own.tolist()) for name, own in labels_found(columns).items()},
        segments=frozenset(segments),
        totals=totals,
        orders=request.orders,
        names=request.names,
        breakdowns=request.rules.breakdowns,
    )
    if request.multilabel:
        truth, names = batch["y_true"], request.labels and tuple(map(str, request.labels))
        seen = replace(seen, width=len(classes_of(truth.shape[1], request.labels)), headers=names)
        # The batch will be read as input again, where a missing cell must be NaN.
        if (is_missing := truth == MISSING).any():
            batch["y_true"] = np.where(is_missing, np.float16("nan"), truth)
    if seen.scores is None:
        return batch, seen, None
    scores = batch[seen.scores] = _as_floats(batch[seen.scores])
    extent = Extent.of_column(seen.scores, columns, request.reading)
    if extent.width > 1 and not request.multilabel:
        headers = header_names(request.given["y_score"][0])
        seen = replace(seen, width=extent.width, headers=tuple(headers) if headers else None)
    return batch, replace(seen, score_type=scores.dtype.name), extent


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    return {name: _joined([own[name] for own in batches]) for name in batches[0]}


def n_rows(batch: Batch) -> int:
    return len(next(iter(batch.values()), ()))


def _joined(parts: Sequence[Array]) -> Array:
    """Concatenate. A mix of uint64 and signed labels becomes objects, as floats would round it."""
    kinds = {own.dtype for own in parts}
    is_rounded = np.dtype(np.uint64) in kinds and any(kind.kind == "i" for kind in kinds)
    return concatenate([own.astype(object) for own in parts] if is_rounded else parts)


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
