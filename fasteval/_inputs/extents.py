"""What the checks keep of the rows: the extent of the scores, and signs of a mismatch."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from fasteval._inputs.arrays import STRETCH, Array, stretches
from fasteval._inputs.coding import LabelCounts, count_labels, require_alike_codings
from fasteval._inputs.columns import Columns
from fasteval._inputs.errors import InputError
from fasteval._inputs.headers import Arrangement
from fasteval._inputs.score_columns import (
    Excerpt,
    class_score_votes,
    confidence_votes,
    label_order_votes,
    require_class_scores,
)

ReadAs: TypeAlias = Literal["scores", "results", "probabilities", "logits"]

_ROW_SLACK, _MEAN_SLACK = 0.01, 0.001  # Both allow for a softmax in bfloat16.
_STANDARD_ERRORS = 5


@dataclass(frozen=True)
class Signs:
    """The label counts and the sample of scores from which mismatched columns are detected.

    Attributes:
        votes: By the message of a refusal, the rows that point to it less those that do not.
    """

    counts: LabelCounts
    excerpt: Excerpt | None
    votes: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Columns, *, is_whole: bool, falling: Collection[str] = ()) -> "Signs":
        """`is_whole` says that these are all the rows, not one partition of them."""
        if "y_true" in columns.numeric:
            return cls({}, None, label_order_votes(columns, falling) | class_score_votes(columns))
        if "y_true" not in columns.coded:
            return cls({}, None)
        counts = count_labels(columns, is_whole=is_whole)
        return cls(
            counts, Excerpt.of(columns), confidence_votes(columns) | class_score_votes(columns)
        )

    def __or__(self, other: "Signs") -> "Signs":
        counts = {name: own + other.counts[name] for name, own in self.counts.items()}
        messages = {**self.votes, **other.votes}
        votes = {text: self.votes.get(text, 0) + other.votes.get(text, 0) for text in messages}
        excerpt = self.excerpt and other.excerpt and self.excerpt | other.excerpt
        return Signs(counts, excerpt, votes)

    def require_none(
        self,
        arrangement: Arrangement | None,
        settled: Collection[Any],
        *,
        is_declared: bool,
        are_logits: bool = False,
    ) -> None:
        """Refuse any mismatch. Each model's scores must have one column, or one for each class.

        `settled` are the labels that some argument names, and `is_declared` says that all are.
        """
        for message in (message for message, n_rows in self.votes.items() if n_rows > 0):
            raise InputError(message)
        if not is_declared:
            require_alike_codings(self.counts, settled, has_class_scores=self.excerpt is not None)
        if self.excerpt and arrangement:
            options = {"is_declared": is_declared, "are_logits": are_logits}
            require_class_scores(self.excerpt, arrangement, **options)


@dataclass(frozen=True)
class Extent:
    """What the checks need to know of a column of scores. `width` is 1 for a single column.

    `n_from_0_to_1` shows logits that look like probabilities. It is the number of scores if all lie
    from 0 to 1, and otherwise minus infinity, which no sum with other partitions can undo.
    `excess_error` is how far a row's sum is from 1, where that is more than rounding explains.
    """

    width: int
    lowest: float = 0.0
    highest: float = 1.0
    excess_error: float = 0.0
    is_binary: bool = False
    n_from_0_to_1: float = 0
    are_shares: bool = False  # whether they are known to lie from 0 to 1

    @classmethod
    def of(cls, scores: Array, reading: ReadAs, *, sum_to_1: bool = True) -> "Extent":
        """`sum_to_1` says that several columns, if they are probabilities, are those of classes."""
        width = 1 if scores.ndim == 1 else scores.shape[1]
        sum_to_1 = sum_to_1 and width > 1
        # The first 16 rows are checked alone, as they nearly always fail the tests below.
        parts = [
            scores[rows] for rows in (slice(16), *stretches(len(scores), STRETCH // width + 1))
        ]
        is_binary = width == 1 and all(((part == 0) | (part == 1)).all() for part in parts)
        if reading == "scores" or not len(scores):
            return cls(width, is_binary=is_binary, are_shares=is_binary)
        if reading == "results":
            is_within = all(0 <= part.min() <= part.max() <= 1 for part in parts)
            return cls(width, is_binary=is_binary, are_shares=is_within)
        if reading == "logits":
            is_within = all(0 <= part.min() <= part.max() <= 1 for part in parts)
            is_within = is_within and not (sum_to_1 and any(map(excess_error, parts[1:])))
            n_within = scores.size if is_within and scores.any() else 0
            return cls(width, n_from_0_to_1=n_within if is_within else -math.inf)
        error = max(map(excess_error, parts[1:])) if sum_to_1 else 0.0
        lowest, highest = float(scores.min()), float(scores.max())
        return cls(width, lowest, highest, error, is_binary, 0, 0 <= lowest <= highest <= 1)

    @classmethod
    def of_column(cls, name: str, columns: Columns, reading: ReadAs) -> "Extent":
        reading = reading if name.startswith("y_score") else "scores"
        reading = "probabilities" if name.startswith("y_confidence") else reading
        return cls.of(columns.numeric[name], reading, sum_to_1="y_true" in columns.coded)

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            self.width,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            max(self.excess_error, other.excess_error),
            self.is_binary and other.is_binary,
            self.n_from_0_to_1 + other.n_from_0_to_1,
            self.are_shares and other.are_shares,
        )


@dataclass(frozen=True)
class Contents:
    """The `Extent` of each column of scores or table of labels, and the signs of a mismatch."""

    extents: Mapping[str, Extent]
    signs: Signs

    @classmethod
    def of(
        cls, columns: Columns, reading: ReadAs, falling: Collection[str], *, is_whole: bool
    ) -> "Contents":
        extents = {
            name: Extent.of_column(name, columns, reading)
            for name in columns.numeric
            if name.startswith("y_")
        }
        return cls(extents, Signs.of(columns, is_whole=is_whole, falling=falling))

    def __or__(self, other: "Contents") -> "Contents":
        extents = {name: own | other.extents[name] for name, own in self.extents.items()}
        return Contents(extents, self.signs | other.signs)


def excess_error(probabilities: Array) -> float:
    """The most that a row's sum misses 1 by, or 0 if rounding explains it.

    Rounding moves each value by up to half of its last decimal, and errs in both directions.
    """
    # On short rows, einsum is several times as fast as sum.
    kind = np.promote_types(probabilities.dtype, np.float32)
    errors = np.einsum("ij->i", probabilities, dtype=kind) - 1
    worst = float(max(errors.item(errors.argmax()), -errors.item(errors.argmin())))
    if worst <= _MEAN_SLACK:
        return 0.0
    noise = _STANDARD_ERRORS * max(errors.std(), _ROW_SLACK / 4) / math.sqrt(len(errors))
    if worst <= _ROW_SLACK and abs(errors.mean()) <= _MEAN_SLACK + noise:
        return 0.0
    slack, k = 1e-3 if probabilities.itemsize <= 2 else 1e-6, probabilities.shape[1]
    for step in 10.0 ** -np.arange(1, 7):
        if abs(probabilities - step * np.rint(probabilities / step)).max() <= min(slack, step / 10):
            # A value of 0 can only have been rounded down.
            most = np.where(errors > 0, np.count_nonzero(probabilities, axis=1), k) * step / 2
            if (abs(errors) <= most + _MEAN_SLACK).all():
                return 0.0
            break
    # With two significant digits, each value has a last decimal of its own.
    steps = 10 ** (np.floor(np.log10(np.maximum(probabilities, 1e-30, dtype=float))) - 1)
    is_rounded = abs(probabilities / steps - np.rint(probabilities / steps)).max() <= 100 * slack
    is_explained = (abs(errors) <= steps.clip(max=0.01).sum(axis=1) / 2 + _MEAN_SLACK).all()
    return 0.0 if is_rounded and is_explained else worst


def labels_found(columns: Columns) -> dict[str, Array]:
    """The distinct values of each column of labels."""
    return {name: own.values for name, own in columns.coded.items() if name.startswith("y_")}
