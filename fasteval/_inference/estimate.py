"""One metric's value with its interval, and the difference between two models' values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import Any

from fasteval._inference.stored import Plain
from fasteval._inputs.arrays import Array
from fasteval._present.result import Result, Row
from fasteval._present.table import Figure, Table, format_number

_ROW = (
    *("metric", "segment", "value", "low", "high", "standard_error", "method"),
    *("n", "n_positive", "n_undefined"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Result):
    """A metric's value on the test set, and how far it may be from its value on all such data.

    Attributes:
        segment: None for the overall result.
        low: The interval's lower bound, or NaN if there is no interval. Likewise `high`.
        method: How the interval was found, and in brackets any departure from exact resampling.
        replicates: The value in each resample, NaN where it is undefined.
        n: The observations: the rows, or the sum of their frequencies.
        n_positive: Those of the positive class, or None if there is no such class.
        n_undefined: The resamples that were left out of the interval for being NaN.
        error_bound: The most by which `value` can differ from the exact value. 0 in memory.
    """

    metric: str
    segment: Any
    value: float
    low: float
    high: float
    standard_error: float
    method: str
    confidence_level: float
    replicates: Array
    n: int
    n_positive: int | None
    n_undefined: int
    error_bound: float

    def to_dicts(self) -> list[Row]:
        row = {name: getattr(self, name) for name in _ROW}
        return [row | ({"error_bound": self.error_bound} if self.error_bound else {})]

    def _tables(self) -> Sequence[Table]:
        return [Table.from_dicts([self._shown()])]

    def _shown(self) -> Row:
        """The row for people."""
        return {
            "segment": None if self.segment is None else str(self.segment),
            "metric": self.metric,
            "value": self._figure(self.value),
            **self._shown_interval(),
            "std. error": self._figure(self.standard_error) if self.method != "none" else None,
            "method": self.method if self.method != "none" else None,
        }

    def _shown_interval(self) -> Row:
        heading = f"{100 * self.confidence_level:.10g}% interval"
        if self.method == "none":
            return {heading: None}
        low, high = (self._figure(bound).text for bound in (self.low, self.high))
        return {heading: Figure(f"{low} to {high}" if self.low <= self.high else "NaN")}

    def _figure(self, number: float) -> Figure:
        """Three decimals, or as many as show two digits of the standard error."""
        if not len(self.replicates) and self.method == "none":
            return Figure(format_number(number, 4))
        has_scale = 0 < self.standard_error < math.inf
        decimals = 1 - math.floor(math.log10(self.standard_error)) if has_scale else 3
        return Figure(format_number(number, min(max(decimals, 3), 12)))


@dataclass(frozen=True, repr=False, eq=False)
class Difference(Estimate):
    """An Estimate of a model's value less the baseline's, on the same resamples.

    Attributes:
        pvalue: Two-sided, for no difference.
        pvalue_adjusted: By Holm's method, over the models within this metric and segment.
        test: Where the p-value comes from: "bootstrap", "delong", "tango", "mcnemar" or "none".
        model_estimate: The model's own Estimate. Likewise `baseline_estimate`.
    """

    model: Any
    baseline: Any
    pvalue: float
    pvalue_adjusted: float
    test: str
    model_estimate: Estimate
    baseline_estimate: Estimate
    _joint_bounds: tuple[float, float]  # Bonferroni-adjusted over the models
    _gate_bounds: tuple[float, float] | None = None  # if a pass takes more than `low` and `high`
    _interval: Plain | None = None

    def to_dicts(self) -> list[Row]:
        (row,) = super().to_dicts()
        tested = {name: getattr(self, name) for name in ("pvalue", "pvalue_adjusted", "test")}
        values = {
            "model_value": self.model_estimate.value,
            "baseline_value": self.baseline_estimate.value,
        }
        return [{"model": self.model, "baseline": self.baseline} | row | tested | values]

    def _tables(self) -> Sequence[Table]:
        title = f"Difference from {self.baseline}"
        return [Table.from_dicts([self._shown()], title)]

    def _shown(self) -> Row:
        own, tested = super()._shown(), self.test != "none"
        return {
            "segment": own["segment"],
            "metric": self.metric,
            "model": str(self.model),
            "difference": own["value"],
            **self._shown_interval(),
            "p": self._pvalue_figure(self.pvalue) if tested else None,
            "Holm p": self._pvalue_figure(self.pvalue_adjusted) if tested else None,
            "test": self.test if tested else None,
            "method": own["method"],
        }

    @property
    def _is_at_floor(self) -> bool:
        """Whether the p-value is the least that this many resamples can show."""
        n_defined = len(self.replicates) - self.n_undefined
        return self.test != "mcnemar" and n_defined > 0 and self.pvalue <= 2 / (n_defined + 1)

    def _pvalue_figure(self, pvalue: float) -> Figure:
        if self._is_at_floor and pvalue < 1:
            bound = Context(2, ROUND_CEILING).create_decimal(f"{pvalue:.12g}")
            return Figure(f"<{float(bound):g}")
        return Figure("NaN" if math.isnan(pvalue) else f"{pvalue:.3g}" if pvalue else "<1e-300")
