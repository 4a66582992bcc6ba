"""One metric's gaps between segments and a reference, from the one draw that they all share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasteval._inference import max_t
from fasteval._inference.estimate import Difference, Estimate
from fasteval._inference.evidence import floored
from fasteval._inference.intervals import (
    Bootstrap,
    IntervalRule,
    Welch,
    Widened,
    bounds_at,
    critical_value,
    crossing,
    has_no_width,
    normal_cdf,
    unwidened,
)
from fasteval._inference.mover import Mover
from fasteval._inference.ordered import Ordered
from fasteval._inference.statistic import ROUNDING, minus
from fasteval._inference.stored import as_plain
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.segments import segment_text
from fasteval._present.result import Row
from fasteval._present.table import Table
from fasteval._significance.holm import holm

_SURELY_UNEQUAL = 38.0  # A normal tail beyond this underflows.


@dataclass(frozen=True, repr=False, eq=False)
class Gap(Difference):
    """A `Difference` between a segment and a reference, or their ratio.

    Attributes
    ----------
    model, baseline : object
        The segment, and the reference segment or None for all the rows.
    model_estimate, baseline_estimate : Estimate
        The value and interval of each.
    is_ratio : bool
        Whether the value is a ratio, which is tested against 1.
    n, n_positive : int
        Those of all the rows that the gap rests on, the reference's included.
    pvalue_adjusted : float
        It allows for all the segments of this metric.

    Examples
    --------
    >>> right = [1] * 90 + [0] * 10 + [1] * 72 + [0] * 28
    >>> ev = fe.evaluate(y_score=right, metrics="mean", by=["a"] * 100 + ["b"] * 100, rng=0)
    >>> gap = ev.contrast("a", ratio=True)["mean", "b"]
    >>> round(gap.value, 2), gap.high < 1
    (0.8, True)
    """

    is_ratio: bool = False

    def to_dicts(self) -> list[Row]:
        (row,) = Estimate.to_dicts(self)
        names = ("is_ratio", "pvalue", "pvalue_adjusted", "test")
        values = {
            "segment_value": self.model_estimate.value,
            "reference_value": self.baseline_estimate.value,
            "segment_n": self.model_estimate.n,
        }
        return [row | {"reference": self.baseline} | {n: getattr(self, n) for n in names} | values]

    def _tables(self) -> Sequence[Table]:
        return [Table.from_dicts([self._shown()], self._title)]

    @property
    def _title(self) -> str:
        reference = "all rows" if self.baseline is None else segment_text(self.baseline)
        return f"Ratio to {reference}" if self.is_ratio else f"Difference from {reference}"

    def _shown(self) -> Row:
        _, _, _, (_, gap), *rest = super()._shown().items()
        own, other = self.model_estimate, self.baseline_estimate
        return {
            "metric": self.metric,
            "segment": segment_text(self.segment),
            "n": own.n,
            "value": own._figure(own.value),
            "reference": own._figure(other.value),
            "ratio" if self.is_ratio else "difference": gap,
            **dict(rest),
            "test": None,
            "method": None,
        }


def gaps(
    parts: Sequence[Estimate],
    reference: Estimate,
    testable: Sequence[bool],
    method: str,
    bounds: tuple[float, float],
    *,
    is_ratio: bool,
) -> list[Gap]:
    """`bounds` are the metric's. A part that is not `testable` gets a value and no interval."""
    n_resamples = len(reference.replicates)
    own = np.stack([part.replicates for part in parts])
    differences = minus(own, reference.replicates)
    correlations, errors, maxima = np.zeros(len(parts)), np.full(len(parts), np.nan), np.empty(0)
    if n_resamples:
        scaled = max_t.standardised(np.vstack([reference.replicates, own]))[0]
        correlations = np.einsum("ij,j->i", scaled[1:], scaled[0]) / max(n_resamples - 1, 1)
        scaled, errors = max_t.standardised(differences, ROUNDING * abs(reference.value))
        maxima = max_t.largest([scaled * np.array(testable)[:, None]])
    replicates = ratio(own, reference.replicates) if is_ratio else differences
    against, found, scores = _Against(reference, method, bounds, is_ratio), [], []
    for i, part in enumerate(parts):
        correlation = min(max(float(correlations[i]), -1), 1)
        test = against.test(part, correlation, differences[i], errors[i]) if testable[i] else None
        test = test and against.allowing_for_bins(part, test)
        found.append(against.gap(part, test, replicates[i], float(errors[i])))
        scores.append(math.nan if test is None else test.score)
    pvalues = np.array([gap.pvalue for gap in found])
    is_family = n_resamples and len(parts) > 1
    adjusted = max_t.adjusted(np.array(scores), pvalues, maxima) if is_family else holm(pvalues)
    for gap, pvalue in zip(found, adjusted.tolist(), strict=True):
        gap._set(pvalue_adjusted=pvalue)
    return found


@dataclass(frozen=True)
class _Test:
    """`interval` is of the difference. `score` is the z to set beside the other segments'."""

    name: str
    interval: IntervalRule
    score: float
    pvalue: float


@dataclass(frozen=True)
class _Against:
    reference: Estimate
    method: str
    bounds: tuple[float, float]
    is_ratio: bool

    def test(
        self, part: Estimate, correlation: float, replicates: Array, error: float
    ) -> _Test | None:
        reference, value = self.reference, self._difference(part)
        if math.isnan(value) or "none" in (part.method, reference.method):
            return None
        # If the reference reaches 0, a ratio's replicates have no order, and Mover is used.
        reaches_zero = self.is_ratio and (reference.replicates <= 0).any()
        if self.method in ("bca", "percentile") and not reaches_zero:
            if not error:
                return None
            tested = interval = self._bootstrap(replicates, value)
            if self.is_ratio and not math.isnan(times := self._ratio(part)):
                tested = self._bootstrap(
                    ratio(part.replicates, reference.replicates) - 1, times - 1
                )
            return _Test("bootstrap", interval, value / error, tested.pvalue())
        if part.method == "delong":
            return self._delong(part, value)
        if not (part.low < part.high and reference.low < reference.high):
            return None
        parts = _standing_alone(part), _standing_alone(reference)
        mover = Mover((part.value, reference.value), parts, correlation)

        def reach(z: float) -> float:
            return abs(bounds_at(mover, z)[value < 0] - value)

        # An allowance for bias can cover the whole gap.
        score = 0.0 if reach(0) >= abs(value) else crossing(reach, abs(value), _SURELY_UNEQUAL)
        pvalue, usual = 2 * normal_cdf(-score), critical_value(part.confidence_level)
        if score > usual and (usual_reach := reach(usual)):
            # Towards a metric's bound, a score interval's far tail is too thin for small counts.
            score = min(score, usual * abs(value) / usual_reach)
        return _Test("mover", mover, score, pvalue)

    def allowing_for_bins(self, part: Estimate, test: _Test) -> _Test:
        """The same test, of a gap that may be off by both estimates' error bounds."""
        bound, gap = part.error_bound + self.reference.error_bound, abs(self._difference(part))
        if not (bound > 0 and gap):
            return test
        pvalue = max(test.pvalue, Widened(test.interval, bound).pvalue())
        return replace(test, score=test.score * max(1 - bound / gap, 0), pvalue=pvalue)

    def gap(self, part: Estimate, test: _Test | None, replicates: Array, error: float) -> Gap:
        reference, level = self.reference, part.confidence_level
        value, limits = (
            self._difference(part),
            (self.bounds[0] - self.bounds[1], self.bounds[1] - self.bounds[0]),
        )
        interval = test.interval if test else None
        error_bound = part.error_bound + reference.error_bound
        if not len(replicates):
            error = math.hypot(part.standard_error, reference.standard_error)
        if self.is_ratio:
            value, limits = self._ratio(part), (0.0, math.inf)
            test = None if math.isnan(value) else test
            interval = (
                self._ratio_interval(test.interval, part, replicates, value) if test else None
            )
            error_bound = (
                _over(
                    part.error_bound + value * reference.error_bound,
                    reference.value - reference.error_bound,
                )
                if error_bound
                else 0.0
            )
            error = _over(
                math.hypot(part.standard_error, value * reference.standard_error), reference.value
            )
            error = Ordered(replicates).standard_deviation() if len(replicates) else error
        low, high = interval.bounds(level) if interval else (math.nan, math.nan)
        if math.isnan(low) or has_no_width(low, high, abs(reference.value)):
            low, high, test = math.nan, math.nan, None
        elif interval and error_bound > 0:
            interval, low, high = (
                Widened(interval, error_bound),
                low - error_bound,
                high + error_bound,
            )
        n_defined = int(np.count_nonzero(replicates == replicates))
        both = [reference] if reference.segment is None else [part, reference]
        name = "none" if test is None else self.method if test.name == "bootstrap" else test.name
        scheme = part.method.partition(" (")[2] if test else ""
        return Gap(
            metric=part.metric,
            segment=part.segment,
            value=value,
            low=max(low, limits[0]),
            high=min(high, limits[1]),
            standard_error=math.nan if math.isnan(value) else error,
            method=f"{name} ({scheme}" if scheme else name,
            confidence_level=level,
            replicates=replicates,
            n=sum(own.n for own in both),
            n_positive=None
            if part.n_positive is None
            else sum(own.n_positive or 0 for own in both),
            n_undefined=len(replicates) - n_defined,
            error_bound=error_bound,
            model=part.segment,
            baseline=reference.segment,
            pvalue=math.nan if test is None else floored(test.pvalue, n_defined, level),
            pvalue_adjusted=math.nan,
            test="none" if test is None else test.name,
            model_estimate=part,
            baseline_estimate=reference,
            is_ratio=self.is_ratio,
            _interval=as_plain(interval),
            _n_units=sum(own._n_units or 0 for own in both) or None,
            _counts_rows=part._counts_rows,
            _is_max_t=len(replicates) > 0,
        )

    def _difference(self, part: Estimate) -> float:
        gap = part.value - self.reference.value
        return 0.0 if abs(gap) < ROUNDING * abs(part.value) else gap

    def _ratio(self, part: Estimate) -> float:
        return _over(part.value, self.reference.value) if part.value >= 0 else math.nan

    def _bootstrap(self, replicates: Array, value: float) -> Bootstrap:
        ordered = Ordered(replicates)
        if self.method == "percentile":
            return Bootstrap(ordered)
        # For a nearly linear statistic, the replicates have the skewness of the influences.
        return Bootstrap.corrected(ordered, value, ordered.skewness() / 6)

    def _delong(self, part: Estimate, value: float) -> _Test | None:
        """The unpaired test, with Welch's degrees of freedom as in pROC."""
        variances = [(own.standard_error**2, own.n) for own in (part, self.reference)]
        total = sum(variance for variance, _ in variances)
        if not total > 0:
            return None
        df = 1 / sum((variance / total) ** 2 / (n - 1) for variance, n in variances)
        welch = Welch(value, math.sqrt(total), df)
        return _Test("delong", welch, value / welch.standard_error, welch.pvalue())

    def _ratio_interval(
        self, interval: IntervalRule, part: Estimate, replicates: Array, value: float
    ) -> IntervalRule:
        if isinstance(interval, Mover):
            return replace(interval, is_ratio=True)
        if isinstance(interval, Welch):
            both: Any = tuple(
                Welch(own.value, own.standard_error, interval.df) for own in (part, self.reference)
            )
            return Mover((part.value, self.reference.value), both, 0.0, is_ratio=True)
        return self._bootstrap(replicates, value)


def _over(top: float, bottom: float) -> float:
    return top / bottom if bottom > 0 else math.nan


def _standing_alone(estimate: Estimate) -> IntervalRule:
    """An interval that does not need the estimate's replicates."""
    interval = unwidened(estimate._at_any_level())
    is_storable = as_plain(interval) and not isinstance(interval, Bootstrap)
    return interval if is_storable else estimate._stretched()
