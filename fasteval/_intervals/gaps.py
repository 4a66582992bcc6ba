"""One metric's gaps between segments and a reference, from the one draw that they all share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.coded import segment_text
from fasteval._intervals import max_t
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.finish import (
    ROUNDING,
    Choice,
    Finished,
    Statistics,
    finish,
    limits_of_a_difference,
    minus,
    stacked,
)
from fasteval._intervals.rules import (
    Bootstrap,
    Mover,
    Rule,
    Welch,
    Widened,
    critical_value,
    normal_cdf,
    quietly,
    unwidened,
)
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import ranking_of
from fasteval._show.result import Row
from fasteval._show.table import Table
from fasteval._significance.pvalues import holm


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


@dataclass(frozen=True)
class Gaps:
    """One metric's gaps as arrays. Indexing makes the `Gap` of one part."""

    parts: Sequence[Estimate]
    reference: Estimate
    settings: Settings
    is_ratio: bool
    finished: Finished
    pvalues: Array
    adjusted: Array

    def __getitem__(self, index: int) -> Gap:
        part, reference, name = self.parts[index], self.reference, self.finished.name(index)
        both = [reference] if reference.segment is None else [part, reference]
        n_positive = None if part.n_positive is None else sum(own.n_positive or 0 for own in both)
        return Gap(
            **self.finished.fields(index, () if name == "none" else part._scheme),
            metric=part.metric,
            segment=part.segment,
            n=sum(own.n for own in both),
            n_positive=n_positive,
            model=part.segment,
            baseline=reference.segment,
            pvalue=float(self.pvalues[index]),
            pvalue_adjusted=float(self.adjusted[index]),
            test="bootstrap" if name == self.settings.method else name,
            model_estimate=part,
            baseline_estimate=reference,
            is_ratio=self.is_ratio,
            _n_units=sum(own._n_units or 0 for own in both) or None,
            _counts_rows=part._counts_rows,
            _is_max_t=self.settings.n_resamples > 0,
        )


@quietly
def gaps(
    parts: Sequence[Estimate],
    reference: Estimate,
    testable: Array,
    spec: MetricSpec,
    settings: Settings,
    *,
    is_ratio: bool,
) -> Gaps:
    """A part that is not `testable` gets a value and no interval."""
    against = _Against(parts, reference, spec, settings, is_ratio)
    shown = against.ratios if is_ratio else against.differences
    test = against.test(testable & ~np.isnan(shown.value))
    choice = Choice(test.name, test.places, test.shown, test.pvalue)
    finished = finish(
        shown, [choice] * (len(test.places) > 0), settings.confidence_level, is_tested=True
    )
    finished.chosen[np.isnan(finished.low)] = -1
    pvalues, scores = (
        np.where(np.isnan(finished.low), np.nan, finished.pvalue),
        np.full(len(parts), np.nan),
    )
    scores[test.places] = test.score
    if settings.n_resamples and len(parts) > 1:
        deviations = against.standardised[0]
        maxima = max_t.largest([deviations if testable.all() else deviations * testable[:, None]])
        adjusted = max_t.adjusted(scores, pvalues, maxima)
    else:
        adjusted = holm(pvalues)
    if not settings.n_resamples:
        finished.standard_error[:] = against.formula_errors
    return Gaps(parts, reference, settings, is_ratio, finished, pvalues, adjusted)


class _Test(NamedTuple):
    """The rules of the differences at some `places`, and of what is `shown`, which may be ratios.

    `score` is the z to set beside the other segments'.
    """

    name: str
    places: Array
    rule: Rule
    shown: Rule
    score: Array
    pvalue: Array


@dataclass(frozen=True)
class _Against:
    parts: Sequence[Estimate]
    reference: Estimate
    spec: MetricSpec
    settings: Settings
    is_ratio: bool

    def _each(self, name: str) -> Array:
        return np.array([getattr(part, name) for part in self.parts])

    @cached_property
    def _replicates(self) -> Array:
        return self._each("replicates")

    @cached_property
    def differences(self) -> Statistics:
        reference = self.reference
        return Statistics(
            minus(self._each("value"), reference.value),
            minus(self._replicates, reference.replicates),
            self._each("error_bound") + reference.error_bound,
            np.full(len(self.parts), abs(reference.value)),
            limits_of_a_difference(self.spec),
        )

    @cached_property
    def ratios(self) -> Statistics:
        reference, values, bounds = self.reference, self._each("value"), self._each("error_bound")
        value = _over(np.where(values >= 0, values, np.nan), reference.value)
        bound = _over(
            bounds + value * reference.error_bound, reference.value - reference.error_bound
        )
        return Statistics(
            value,
            ratio(self._replicates, reference.replicates),
            np.where(self.differences.error_bound > 0, bound, 0.0),
            self.differences.scale,
            (0.0, math.inf),
        )

    @cached_property
    def standardised(self) -> tuple[Array, Array]:
        noise = ROUNDING * abs(self.reference.value)
        return max_t.standardised(self.differences.replicates, noise)

    @property
    def formula_errors(self) -> Array:
        own, reference = self._each("standard_error"), self.reference
        if not self.is_ratio:
            return np.hypot(own, reference.standard_error)
        return _over(np.hypot(own, self.ratios.value * reference.standard_error), reference.value)

    def test(self, where: Array) -> _Test:
        reference, settings = self.reference, self.settings
        where = where & (self._each("method") != "none") & (reference.method != "none")
        # If the reference reaches 0, a ratio's replicates have no order, and Mover is used.
        reaches_zero = self.is_ratio and (reference.replicates <= 0).any()
        if settings.n_resamples and not settings.is_auto and not reaches_zero:
            test = self._bootstrap(np.flatnonzero(where & (self.standardised[1] > 0)))
        elif settings.is_analytic and ranking_of(self.spec):
            test = self._delong(np.flatnonzero(where & (self.formula_errors > 0)))
        else:
            where &= (self._each("low") < self._each("high")) & (reference.low < reference.high)
            test = self._mover(np.flatnonzero(where))
        bound, gap = (
            self.differences.error_bound[test.places],
            abs(self.differences.value[test.places]),
        )
        if not bound.any():
            return test
        # The gap may be off by both estimates' error bounds.
        pvalue = np.where(
            gap > 0, np.maximum(test.pvalue, Widened(test.rule, bound).pvalue()), test.pvalue
        )
        return test._replace(score=test.score * np.fmax(1 - bound / gap, 0), pvalue=pvalue)

    def _bootstrap(self, places: Array) -> _Test:
        def rule_of(statistics: Statistics, null: float = 0.0) -> Bootstrap:
            replicates, value = (
                statistics.replicates[places] - null,
                statistics.value[places] - null,
            )
            is_plain = self.settings.method == "percentile"
            return Bootstrap(replicates) if is_plain else Bootstrap.corrected(replicates, value)

        shown = tested = rule = rule_of(self.differences)
        if self.is_ratio:
            shown, tested = rule_of(self.ratios), rule_of(self.ratios, 1.0)
        score = self.differences.value[places] / self.standardised[1][places]
        return _Test(self.settings.method, places, rule, shown, score, tested.pvalue())

    def _delong(self, places: Array) -> _Test:
        """The unpaired test, with Welch's degrees of freedom as in pROC."""
        reference = self.reference
        values, errors, n = (self._each(name)[places] for name in ("value", "standard_error", "n"))
        total = errors**2 + reference.standard_error**2
        df = total**2 / (
            errors**4 / (n - 1) + np.divide(reference.standard_error**4, reference.n - 1)
        )
        rule = Welch(self.differences.value[places], np.sqrt(total), df)
        both = Welch(values, errors, df), Welch(reference.value, reference.standard_error, df)
        shown = (
            Mover((values, reference.value), both, 0.0, is_ratio=True) if self.is_ratio else rule
        )
        return _Test("delong", places, rule, shown, rule.value / rule.standard_error, rule.pvalue())

    def _mover(self, places: Array) -> _Test:
        reference, correlation = self.reference, np.zeros(len(places))
        if n_resamples := self.settings.n_resamples:
            own, other = (
                max_t.standardised(rows)[0]
                for rows in (self._replicates, reference.replicates[None])
            )
            correlation = np.einsum("ij,j->i", own, other[0])[places] / max(n_resamples - 1, 1)
        parts = (
            stacked([_standing_alone(self.parts[place]) for place in places]),
            _standing_alone(reference),
        )
        rule = Mover((self._each("value")[places], reference.value), parts, correlation.clip(-1, 1))
        value, usual = (
            self.differences.value[places],
            critical_value(self.settings.confidence_level),
        )
        low, high = rule.bounds(usual)
        score, reach = rule.score(), np.where(value < 0, high - value, value - low)
        # Towards a metric's bound, a score interval's far tail is too thin for small counts.
        fair = np.where(
            (score > usual) & (reach > 0), np.minimum(score, usual * abs(value) / reach), score
        )
        shown = replace(rule, is_ratio=self.is_ratio)
        return _Test("mover", places, rule, shown, fair, 2 * normal_cdf(-score))


def _over(top: Array, bottom: float) -> Array:
    return top / (bottom if bottom > 0 else np.nan)


def _standing_alone(estimate: Estimate) -> Rule:
    """An interval that does not need the estimate's replicates."""
    rule = unwidened(estimate._at_any_level())
    return estimate._stretched() if isinstance(rule, Bootstrap) else rule
