"""What the checks of a request need to know of its columns, in a form that partitions can merge."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.columns import Columns
from fasteval._inputs.signs import Signs

ReadAs: TypeAlias = Literal["scores", "probabilities", "logits"]


@dataclass(frozen=True)
class Extent:
    """What the checks need to know of a column of scores. `width` is 1 for a single column.

    `n_from_0_to_1` shows logits that look like probabilities. It is the number of scores if all lie
    from 0 to 1, and otherwise minus infinity, which no sum with other partitions can undo.
    """

    width: int
    lowest: float = 0.0
    highest: float = 1.0
    row_sum_error: float = 0.0
    is_binary: bool = False
    n_from_0_to_1: float = 0

    @classmethod
    def of(cls, scores: Array, reading: ReadAs) -> "Extent":
        width = 1 if scores.ndim == 1 else scores.shape[1]
        # The first 16 rows are checked alone, as they nearly always fail the tests below.
        parts = [scores[rows] for rows in (slice(16), *stretches(len(scores)))]
        is_binary = width == 1 and all(((part == 0) | (part == 1)).all() for part in parts)
        if reading == "scores" or not len(scores):
            return cls(width, is_binary=is_binary)
        if reading == "logits":
            is_within = all(0 <= part.min() <= part.max() <= 1 for part in parts)
            return cls(width, n_from_0_to_1=scores.size if is_within else -math.inf)
        sums = (scores[rows].sum(axis=1, dtype=float) for rows in stretches(len(scores)))
        error = max(float(abs(part - 1).max()) for part in sums) if width > 1 else 0.0
        return cls(width, float(scores.min()), float(scores.max()), error, is_binary)

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            self.width,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            max(self.row_sum_error, other.row_sum_error),
            self.is_binary and other.is_binary,
            self.n_from_0_to_1 + other.n_from_0_to_1,
        )


@dataclass(frozen=True)
class Contents:
    """The `Extent` of each column of scores or table of labels, and the signs of a mismatch."""

    extents: Mapping[str, Extent]
    signs: Signs

    @classmethod
    def of(cls, columns: Columns, reading: ReadAs, *, is_whole: bool) -> "Contents":
        extents = {
            name: Extent.of(column, "scores" if name.startswith(("y_true", "y_pred")) else reading)
            for name, column in columns.numeric.items()
            if name.startswith("y_")
        }
        return cls(extents, Signs.of(columns, is_whole=is_whole))

    def __or__(self, other: "Contents") -> "Contents":
        extents = {name: own | other.extents[name] for name, own in self.extents.items()}
        return Contents(extents, self.signs | other.signs)


def labels_found(columns: Columns) -> dict[str, Array]:
    """The distinct values of each column of labels."""
    return {name: own.values for name, own in columns.coded.items() if name.startswith("y_")}
