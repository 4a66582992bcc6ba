"""What the checks for mismatched columns need to know of the rows, merged over any partitions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from fasteval._inputs.coding import LabelCounts, count_labels, require_alike_codings
from fasteval._inputs.columns import Columns
from fasteval._inputs.errors import InputError
from fasteval._inputs.excerpt import Excerpt
from fasteval._inputs.headers import Arrangement
from fasteval._inputs.score_columns import confidence_votes, label_order_votes, require_class_scores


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
    def of(cls, columns: Columns, *, is_whole: bool) -> "Signs":
        """`is_whole` says that these are all the rows, not one partition of them."""
        if "y_true" in columns.numeric:
            return cls({}, None, label_order_votes(columns))
        if "y_true" not in columns.coded:
            return cls({}, None)
        counts = count_labels(columns, is_whole=is_whole)
        return cls(counts, Excerpt.of(columns), confidence_votes(columns))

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
