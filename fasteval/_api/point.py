"""One classifier of a curve: its threshold and its counts."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Any, TypeVar

import numpy as np

from fasteval._engine.search import limited_goal, merit, value_of
from fasteval._inputs.arrays import ratio
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import negated
from fasteval._intervals.enough import REVERSED_NOTE
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.definition import MetricSpec
from fasteval._show.result import Result, Row
from fasteval._show.table import Figure, Table

_DOUBLE_DIGITS = 17

AnyPoint = TypeVar("AnyPoint", bound="Point")


def shortest_threshold(threshold: Any, below: Any, dtype: np.dtype[Any] | None = None) -> str:
    """A number that `threshold` reaches and the next lower score, `below`, does not.

    A typed number is compared in the precision of the scores. If their `dtype` is not known, the
    text must serve every type that could have held these two.
    """
    if not isinstance(threshold, float) or not math.isfinite(threshold):
        return str(threshold)
    with np.errstate(over="ignore"):
        kinds: list[Any] = [
            kind
            for kind in (np.float16, np.float32, np.float64)
            if float(kind(threshold)) == threshold and float(kind(below)) == below
        ]
        if dtype is not None:
            kinds = [dtype.type if dtype.kind == "f" else np.float64]
        for digits in range(1, _DOUBLE_DIGITS):
            for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR):
                number = float(Context(digits, rounding).plus(Decimal(threshold)))
                if all(below < float(kind(number)) <= threshold for kind in kinds):
                    return repr(number).removesuffix(".0")
    return repr(threshold)


@dataclass(frozen=True, repr=False, eq=False)
class Point(Result):
    """One classifier of a `Curve`, as its `best_threshold` returns it.

    Attributes
    ----------
    criterion : str
        What it is the best at.
    index : int or None
        Its place in the curve, or None if the scores were read from partitions in bins.
    threshold : float or None
        Scores from here up are positive, or from here down under `lower_is_positive`. None if the
        curve has no thresholds.
    sensitivity, specificity : float
        Its rates on these rows.
    confusion : Confusion
        Its counts.
    value : float
        The criterion on these rows, such as the recall for "recall@precision=0.8".

    Examples
    --------
    >>> best = fe.roc_curve([0, 0, 1, 0, 1, 1], [1, 3, 4, 6, 6, 9]).best_threshold("f1")
    >>> best.threshold, best.sensitivity, best.confusion.fp
    (4.0, 1.0, 1)
    """

    criterion: str
    index: int | None
    threshold: Any
    sensitivity: float
    specificity: float
    confusion: Confusion
    value: float = field(default=math.nan, kw_only=True)
    # Pairs of a threshold and the shortest text that makes the same classifier.
    _texts: tuple[tuple[Any, str], ...] = field(default=(), kw_only=True)
    _is_reversed: bool = field(default=False, kw_only=True)  # the AUC is clearly below chance
    _lower_is_positive: bool = field(default=False, kw_only=True)

    def to_dicts(self) -> list[Row]:
        names = ("criterion", "index", "threshold", "sensitivity", "specificity")
        counts = {name: getattr(self.confusion, name) for name in ("tp", "fn", "fp", "tn")}
        return [{name: getattr(self, name) for name in names} | counts | {"value": self.value}]

    def _tables(self) -> Sequence[Table]:
        (row,) = self.to_dicts()
        if isinstance(self.threshold, numbers.Real):
            row["threshold"] = Figure(self._text(self.threshold))
        return [Table.from_dicts([row], "Best threshold", self._notes())]

    def _notes(self) -> list[str]:
        side = "Scores at or below the threshold are predicted positive."
        return [side] * self._lower_is_positive + [REVERSED_NOTE] * self._is_reversed

    def _mirrored_bounds(self) -> dict[str, Any]:
        """The fields, other than the threshold, that change when the scores are negated."""
        return {}

    def _text(self, threshold: Any) -> str:
        return next((text for value, text in self._texts if value == threshold), str(threshold))


def point_at(cm: Confusion, criterion: MetricSpec, index: int | None, threshold: Any) -> Point:
    rates = ratio(np.array([cm.tp, cm.tn]), np.array([cm.tp + cm.fn, cm.tn + cm.fp])).tolist()
    if limited_goal(criterion) and not (cm.tp > 0 and merit(cm, criterion) > -math.inf):
        raise InputError(
            f"No threshold finds a positive row within the limit of {criterion.name!r}. Relax it."
        )
    value = float(value_of(cm, criterion))
    return Point(criterion.name, index, threshold, rates[0], rates[1], cm, value=value)


def mirrored(point: AnyPoint) -> AnyPoint:
    """A point that was found on negated scores, with its thresholds back in the scores' units."""
    texts = tuple((negated(value), _negated_text(text)) for value, text in point._texts)
    changes = {"threshold": negated(point.threshold), "_texts": texts}
    return replace(point, **changes, **point._mirrored_bounds(), _lower_is_positive=True)


def _negated_text(text: str) -> str:
    return text[1:] if text.startswith("-") else text if float(text) == 0 else f"-{text}"
