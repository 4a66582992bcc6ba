"""What the checks for mismatched columns need to know of the rows, merged over any partitions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fasteval._inputs.coding import LabelCounts, coding_warnings, count_labels
from fasteval._inputs.columns import Columns
from fasteval._inputs.errors import warn
from fasteval._inputs.excerpt import Excerpt
from fasteval._inputs.headers import Arrangement
from fasteval._inputs.pairing import require_same_order
from fasteval._inputs.score_columns import score_warnings


@dataclass(frozen=True)
class Signs:
    """The label counts and the sample of scores from which mismatched columns are detected."""

    counts: LabelCounts
    excerpt: Excerpt | None

    @classmethod
    def of(cls, columns: Columns, *, is_whole: bool) -> "Signs":
        """`is_whole` says that these are all the rows, not one partition of them."""
        if "y_true" not in columns.coded:
            return cls({}, None)
        return cls(count_labels(columns, is_whole=is_whole), Excerpt.of(columns))

    def __or__(self, other: "Signs") -> "Signs":
        counts = {name: own + other.counts[name] for name, own in self.counts.items()}
        return Signs(counts, self.excerpt and other.excerpt and self.excerpt | other.excerpt)

    def warnings(
        self, arrangement: Arrangement, *, is_declared: bool, are_logits: bool = False
    ) -> Iterator[str]:
        """The warnings. Each model's scores must have one column, or one for each class."""
        if not is_declared:
            yield from coding_warnings(self.counts)
        if self.excerpt:
            yield from score_warnings(self.excerpt, arrangement, are_logits=are_logits)


def warn_of_mismatches(given: Mapping[str, Any], columns: Columns, labels: Any = None) -> None:
    """The checks of a function that takes no class scores, and whose result keeps no warnings."""
    require_same_order({name: column for name, (column, _) in given.items()})
    if labels is None:
        for message in coding_warnings(count_labels(columns, is_whole=True)):
            warn(message)
