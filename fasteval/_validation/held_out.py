"""One model's predictions for the rows that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import plural
from fasteval._present.result import Result, Row
from fasteval._present.table import Table

_MOST_ROWS_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class HeldOut(Result):
    """One model's predictions for each test row of each split, in the order of the splits.

    Attributes
    ----------
    model : object
        The model's name.
    labels : tuple
        The classes.
    split, row : ndarray
        Each prediction's split, and its row's position in `X`.
    y_true, y_pred : ndarray
        The true and the predicted labels.
    y_score : ndarray or None
        What the ranking metrics used, or None if none was asked for. For two classes of which one
        is positive it is that class's column, and otherwise it has one for each of `labels`.
    y_proba : ndarray or None
        Likewise, what the metrics of probabilities used.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[i] for i in range(40)], [0] * 20 + [1] * 20
    >>> held = fe.validate({"bayes": GaussianNB()}, X, y, cv=4, rng=0).predictions("bayes")
    >>> fe.confusion_matrix(held.y_true, held.y_pred).metric("accuracy") > 0.9
    True
    """

    model: Any
    labels: tuple[Any, ...]
    split: Array
    row: Array
    y_true: Array
    y_pred: Array
    y_score: Array | None
    y_proba: Array | None

    def __len__(self) -> int:
        return len(self.row)

    def to_dicts(self) -> list[Row]:
        return self._rows(slice(None))

    def _rows(self, part: slice) -> list[Row]:
        columns = {}
        for name in ("split", "row", "y_true", "y_pred", "y_score", "y_proba"):
            values = getattr(self, name)
            if values is not None and values.ndim == 2:
                for label, column in zip(self.labels, values[part].T, strict=True):
                    columns[f"{name}_{label}"] = column.tolist()
            elif values is not None:
                columns[name] = values[part].tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _preview(self) -> Sequence[Table]:
        title = f"{plural(len(self), 'held-out prediction')} of {self.model}"
        notes = [f"The first {_MOST_ROWS_SHOWN} are shown."] if len(self) > _MOST_ROWS_SHOWN else []
        return [Table.from_dicts(self._rows(slice(_MOST_ROWS_SHOWN)), title, notes)]
