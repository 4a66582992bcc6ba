"""The result of `evaluate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fasteval._counts.curve import Curve
from fasteval._counts.metrics import MetricLike
from fasteval._inputs.errors import InputError
from fasteval._present.result import Row
from fasteval._present.table import Table
from fasteval._testset.band import Band, roc_band
from fasteval._testset.estimate import Estimate
from fasteval._testset.findings import Findings, NotInResult
from fasteval._testset.ranked import RankedRows
from fasteval._testset.threshold import BestThreshold, best_threshold


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Findings):
    """`ev["roc_auc"]` is an Estimate, and `ev["roc_auc", "North"]` one for a segment.

    Iterating gives every Estimate, the overall ones first.

    Attributes:
        warnings: The warnings that the call issued.
        n_omitted: Rows dropped for a missing value.
    """

    _estimates: Mapping[tuple[str, Any], Estimate]
    _ranked: RankedRows | None
    _why_unranked: str

    def __getitem__(self, key: Any) -> Estimate:
        metric, *segment = key if isinstance(key, tuple) and len(key) == 2 else (key,)
        return self._estimates[self._metric(metric), self._segment(*segment)]

    def __contains__(self, key: Any) -> bool:
        try:
            return self[key] is not None
        except NotInResult:
            return False

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self._estimates.values())

    def roc_band(self, fpr: Any = None, *, simultaneous: bool = False) -> Band:
        """The overall ROC curve with a confidence band, from the same options as the intervals.

        Args:
            fpr: The false positive rates at which to read it; by default 0, 0.01, ..., 1.
            simultaneous: Whether the band holds at all of them at once, not at each on its own.
        """
        return roc_band(self._rows_by_score("roc_band"), self._settings, fpr, simultaneous)

    def best_threshold(self, criterion: MetricLike = "closest") -> BestThreshold:
        """The overall best threshold, its interval, and how it does on rows that did not choose it.

        Args:
            criterion: "closest" to the corner (0, 1), or any label metric, such as "youden".
        """
        return best_threshold(self._rows_by_score("best_threshold"), self._settings, criterion)

    def to_dicts(self) -> list[Row]:
        """A row for each metric and segment."""
        return self._rows(list(self))

    def _outline(self) -> Curve | None:
        """Enough of the overall ROC curve to draw it, if there is one."""
        return self._ranked and self._ranked.outline()

    def _rows_by_score(self, purpose: str) -> RankedRows:
        if self._ranked is None:
            raise InputError(f"{purpose} needs {self._why_unranked}.")
        return self._ranked

    def _tables(self) -> Sequence[Table]:
        estimates = list(self)
        rows = [estimate._shown() for estimate in estimates]
        return [self._table(estimates, rows, self._about_the_data(), self._notes(estimates))]
