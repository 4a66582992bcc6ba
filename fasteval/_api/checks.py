"""The checks of a gate, each of which tests one difference against its margin."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fasteval._api.gate_limits import Margin
from fasteval._api.result import Findings
from fasteval._engine.resample import spread_of
from fasteval._engine.sizes import LEAST_UNITS, LEAST_UNITS_FOR_AUTO, SampleSizes
from fasteval._inputs.arrays import Array
from fasteval._intervals import planning
from fasteval._intervals.enough import beyond_the_point, enough_resamples
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.finish import stacked
from fasteval._intervals.rules import critical_value
from fasteval._intervals.runs import chance_from_runs
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.summands import by_side
from fasteval._show.result import Row

_LEAST_VARIANCE = 0.05  # Models that agree on all other rows may still differ in this segment.
_FEW_TRIALS = 8  # With this many, a segment's own variance counts half.
_LARGEST_LOSS = 4  # in standard deviations of a row, for a metric that has no range
_CHANCE_OF_UNDEFINED = 0.1  # of the baseline's own, since the models' predictions go together
_SKIPPED = (
    "it is undefined, as some class is absent. Give `segment_margins` a metric that needs only the "
    "others, such as a weighted average"
)

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]

_RISK_OF_BLOCKING = 0.005  # The chances are upper bounds, so the true risk is several times less.


@dataclass(frozen=True)
class SegmentHarm:
    """One model's difference in a segment, beside its difference on all the rows."""

    spec: MetricSpec
    part: Difference
    sizes: SampleSizes
    whole: Difference
    all_sizes: SampleSizes

    def chance_of_undefined(self) -> float:
        """About how often an equal model would be undefined where the baseline is not."""
        baseline = self.part.baseline_estimate
        if self.spec.higher_is_better and self.part.model_estimate.low > 0:
            return 1.0  # This is a likelihood ratio that is undefined for want of mistakes.
        if self._trials(self.sizes) >= LEAST_UNITS or not len(baseline.replicates):
            return 0.0
        return _CHANCE_OF_UNDEFINED * baseline.n_undefined / len(baseline.replicates)

    def chance_of_loss(self, excess: float) -> float:
        """A bound on the chance of losing so much more than the margin, if truly no more is lost.

        It is Hoeffding's (1963, theorem 3) for a mean of bounded trials. A few trials say little
        of their variance, so that comes from all the rows.
        """
        part, whole = self.part, self.whole
        n_all, n = self._trials(self.all_sizes), self._trials(self.sizes)
        if part.n_undefined and not (self.sizes.is_grouped or self._is_mean):
            # A metric of k rows, as a precision may be, is undefined in about e^-k of resamples.
            n = min(n, max(-math.log(part.n_undefined / len(part.replicates)), 1))
        scale = whole.n / part.n if part._counts_rows and self.spec.custom else 1
        excess, own = excess * scale, _variance(part, n) * scale**2
        largest = self.spec.definition.span(len(self.all_sizes.classes))
        if math.isinf(largest):
            spread = math.sqrt(_variance(whole.baseline_estimate, n_all))
            largest = max(_LARGEST_LOSS * spread, excess + own / excess)
        variance = max(_variance(whole, n_all), _LEAST_VARIANCE * largest**2)
        variance += max(own - variance, 0) * n / (n + _FEW_TRIALS)
        return _hoeffding(min(excess / largest, 1), min(variance / largest**2, 1)) ** n

    @property
    def _is_mean(self) -> bool:
        return self.spec.is_mean_over_classes and len(self.sizes.classes) > 2

    def _rows(self, sizes: SampleSizes) -> float:
        """The rows that the metric rests on, fewer where their weights are uneven."""
        rows = sizes.rows if sizes.is_grouped else sizes.effective
        if self._is_mean:
            rows = rows[:-1][rows[:-1] > 0]
            return min(len(rows) ** 2 / float((1 / rows).sum()), sizes.n)
        return sizes.behind(self.spec, rows)

    def _trials(self, sizes: SampleSizes) -> float:
        """The independent trials that the rows are worth, by the baseline's design effect."""
        baseline, (low, high) = self.whole.baseline_estimate, self.spec.bounds
        value, error = baseline.value, _error_of_rows(baseline)
        if not error > 1e-9:
            return max(sizes.behind(self.spec, sizes.effective), 1)
        variance = (value - low) * (high - value) if math.isfinite(high - low) else value**2
        worth = variance / error**2 / max(self._rows(self.all_sizes), 1)
        if sizes.is_grouped:
            worth /= 2  # That variance is a generous guess, and a group's rows may be copies.
        elif math.isinf(high - low):
            worth = 1
        return max(self._rows(sizes) * min(worth, 1), 1)


def _variance(estimate: Estimate, n: float) -> float:
    """That of one of `n` trials, or 0 if it is unknown."""
    return error**2 * n if math.isfinite(error := _error_of_rows(estimate)) else 0.0


def _error_of_rows(estimate: Estimate) -> float:
    """The standard error, less a recipe's part that is due to its runs."""
    if estimate._over == "runs":
        return float(spread_of(estimate.replicates).standard_error)
    return estimate.standard_error


def _hoeffding(excess: float, variance: float) -> float:
    """The bound for one trial, which is at most 1 above its mean."""
    seen, due = (excess + variance) / (1 + variance), variance / (1 + variance)
    return float((due / seen) ** seen * ((1 - due) / max(1 - seen, 1e-300)) ** (1 - seen))


class Check(NamedTuple):
    """One difference and the margin that it is tested against.

    Attributes:
        sign: Turns the difference into a loss.
        can_fail: False where a segment is too small for its interval to show a loss.
        doubt: Why the interval cannot be trusted with a pass, or "".
        chance: How likely an equal model is to show such harm in a segment.
        least_bound: The upper bound of the loss is taken to be at least this.
        is_skipped: Whether a segment has rows enough to check, and lacks only some class.
    """

    difference: Difference
    margin: float
    sign: int
    can_fail: bool
    doubt: str = ""
    chance: float = 1.0
    least_bound: float = -math.inf
    is_skipped: bool = False

    @classmethod
    def of(
        cls,
        findings: Findings,
        spec: MetricSpec,
        difference: Difference,
        overall: Difference,
        margin: Margin,
    ) -> "Check":
        """`overall` is the same model's difference in that metric on all the rows."""
        sizes, is_formula = findings._sizes[difference.segment], difference.method == "tango"
        has_enough = sizes.behind(spec, sizes.units) >= LEAST_UNITS_FOR_AUTO
        can_fail = difference.segment is None or is_formula or has_enough
        sign, size = -1 if spec.higher_is_better else 1, margin.in_units_of(difference)
        chance, excess = 1.0, sign * difference.value - size
        if difference.segment is not None:
            harm = SegmentHarm(spec, difference, sizes, overall, findings._sizes[None])
            if difference._is_lost:
                chance = harm.chance_of_undefined()
            elif excess > 0:
                chance = harm.chance_of_loss(excess) if math.isfinite(excess) else 0.0
                if difference._over == "runs":  # The rows' bound knows nothing of unlucky runs.
                    chance = max(chance, chance_from_runs(difference, excess))
        doubt = "" if is_formula else _doubt(findings, spec, difference)
        least, is_skipped = (
            _least_bound(spec, difference, sign),
            _is_skipped(spec, difference, sizes),
        )
        return cls(difference, size, sign, can_fail, doubt, chance, least, is_skipped)

    def row(self, least: float, growth: Callable[[], float], n_in_segments: int) -> Row:
        """`least` is the loss's lower bound, and `growth` finds the data that would decide."""
        difference, verdict, reason = self.difference, "inconclusive", None
        bounds = difference._gate_bounds or (difference.low, difference.high)
        bound, loss = self.sign * bounds[self.sign > 0], self.sign * difference.value + 0.0
        bound = max(bound, self.least_bound)
        if self.can_fail and bound <= self.margin and not self.doubt:
            verdict = "pass"
        elif self.can_fail and min(least, loss) > self.margin:
            verdict, bound = "fail", least
        blocks = verdict == "fail" or (verdict != "pass" and difference.segment is None)
        if verdict == "inconclusive":
            is_harmful = self.chance * max(n_in_segments, 1) <= _RISK_OF_BLOCKING
            blocks, reason = blocks or is_harmful, self.doubt or None
            if difference._is_lost:
                reason = "it is undefined for the challenger, and not for the baseline"
            elif self.is_skipped:
                blocks, reason = True, _SKIPPED
            elif is_harmful:
                reason = "its loss is too large to put down to chance"
        needed = self._size_needed(growth(), loss, bound) if verdict == "inconclusive" else None
        return {
            "model": difference.model,
            "baseline": difference.baseline,
            "metric": difference.metric,
            "segment": difference.segment,
            "verdict": verdict,
            "value": difference.value,
            "loss": loss,
            "margin": self.margin,
            "bound": bound,
            "n": difference.n,
            "size_needed": needed,
            "blocks": blocks,
            "reason": reason,
        }

    def _size_needed(self, growth: float, loss: float, bound: float) -> int | None:
        """The rows or groups at which the observed loss, if it held, would pass or fail."""
        difference, gap = self.difference, abs(self.margin - loss)
        if not (gap > 0 and difference.low < difference.high and difference._n_units):
            return None
        if difference._counts_rows or (self.can_fail and self.doubt and bound <= self.margin):
            return None
        if loss <= self.margin:
            # The gate's allowance for unseen rows shrinks as 1 / n, not as 1 / √n.
            growth = max(growth, (bound - loss) / gap)
        size = max(growth, 1.1) * difference._n_units
        size = size if self.can_fail else max(size, 2 * difference._n_units, LEAST_UNITS)
        if not size < 1e15:
            return None
        step = 10 ** max(len(str(int(size))) - 2, 0)
        return math.ceil(size / step) * step


def _doubt(findings: Findings, spec: MetricSpec, difference: Difference) -> str:
    """Why a difference's interval is unreliable, or else "". Older results did not record it."""
    sizes, settings = findings._sizes[difference.segment], findings._settings
    least = LEAST_UNITS_FOR_AUTO if settings.method == "auto" else LEAST_UNITS
    if 0 < settings.n_resamples < (enough := enough_resamples(settings.confidence_level)):
        return f"it takes {enough:,} resamples to place its bounds, not {settings.n_resamples:,}"
    if math.isnan(difference.value) or difference._doubt:
        return difference._doubt
    if shortfall := sizes.shortfall(spec, least):
        return shortfall
    if rows := beyond_the_point(spec, sizes):
        return f"it rests on {rows}"
    if difference.n_undefined > settings.n_resamples * (1 - settings.confidence_level) / 2:
        return f"it is undefined in {difference.n_undefined:,} resamples, which could fill a tail"
    return ""


def _is_skipped(spec: MetricSpec, difference: Difference, sizes: SampleSizes) -> bool:
    """One absent class makes a mean over the classes undefined, however badly the others fare."""
    if difference.segment is None or not (
        spec.is_mean_over_classes and math.isnan(difference.value)
    ):
        return False
    units = sizes.units[:-1]
    units = by_side(units).min(axis=0) if sizes.classes.is_multilabel else units
    return bool(np.count_nonzero(units >= LEAST_UNITS) >= 2)


def _least_bound(spec: MetricSpec, difference: Difference, sign: int) -> float:
    """For a precision and its kin, the loss from the baseline's own bound to the challenger's.

    Resamples of a few predictions that are all right show no doubt, while their formula does.
    """
    if not ((spec.proportion and not spec.proportion.is_paired) or spec.definition.ratio):
        return -math.inf
    both = difference.model_estimate, difference.baseline_estimate
    own, baseline = (estimate.high if sign > 0 else estimate.low for estimate in both)
    return -math.inf if math.isnan(own - baseline) else sign * (own - baseline)


def rows_of(checks: Sequence[Check]) -> list[Row]:
    n_checks = sum(check.can_fail and not math.isnan(check.difference.value) for check in checks)
    n_in_segments = sum(check.difference.segment is not None for check in checks)
    level = checks[0].difference.confidence_level
    usual, joint = critical_value(level), critical_value(1 - (1 - level) / max(n_checks, 1))
    signs = np.array([check.sign for check in checks])
    excess = np.array([own.sign * own.difference.value - own.margin for own in checks])

    @cache
    def growths() -> Array:
        rules = stacked([own.difference._smooth() for own in checks])
        z, is_high = np.where(excess > 0, joint, usual), (excess > 0) == (signs < 0)
        return np.asarray(planning.growth_for_reach(rules, z, is_high, abs(excess)))

    def growth(index: int) -> float:
        return float(growths()[index])

    # Only a loss beyond its margin can fail.
    least = (
        _least_losses(checks, signs, joint) if (excess > 0).any() else np.full(len(checks), -np.inf)
    )
    return [
        check.row(least.item(index), partial(growth, index), n_in_segments)
        for index, check in enumerate(checks)
    ]


def _least_losses(checks: Sequence[Check], signs: Array, z: float) -> Array:
    """The lower confidence bound of each loss, at the z that allows for all the checks."""
    differences = [check.difference for check in checks]
    # At extreme levels, bootstrap intervals and score intervals of small counts are too narrow.
    # So the usual interval is also stretched to that level, and the wider one counts.
    kinds = (Difference._at_any_level, Difference._stretched)
    bounds = np.array([stacked(list(map(kind, differences))).bounds(z) for kind in kinds])
    least = (signs * np.where(signs < 0, bounds[:, 1], bounds[:, 0])).min(axis=0)
    for index, own in enumerate(differences):
        if math.isnan(own.low):
            # There is no interval if every resample shows the same loss, which is then certain.
            is_certain = own.standard_error == 0 and own.n >= LEAST_UNITS and not own._is_withheld
            least[index] = signs[index] * own.value if is_certain else math.nan
    return np.asarray(least)


def verdict_of(rows: Sequence[Row]) -> Verdict:
    if any(row["verdict"] == "fail" for row in rows):
        return "fail"
    return "inconclusive" if any(row["blocks"] for row in rows) else "pass"
