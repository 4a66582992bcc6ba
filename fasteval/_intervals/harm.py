"""Whether chance can explain a challenger's harm in a segment that is too small for an interval."""

import math
from dataclasses import dataclass

import numpy as np

from fasteval._engine.sizes import LEAST_UNITS, SampleSizes
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._metrics.definition import MetricSpec

_LEAST_VARIANCE = 0.05  # Models that agree on all other rows may still differ in this segment.
_FEW_TRIALS = 8  # With this many, a segment's own variance counts half.
_LARGEST_LOSS = 4  # in standard deviations of a row, for a metric that has no range
_CHANCE_OF_UNDEFINED = 0.1  # of the baseline's own, since the models' predictions go together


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
        rows = sizes.observations if sizes.is_grouped else sizes.effective[:-1]
        if self._is_mean:
            rows = rows[rows > 0]
            return min(len(rows) ** 2 / float((1 / rows).sum()), sizes.n)
        total = sizes.n if sizes.is_grouped else sizes.effective[-1]
        return sizes.behind(self.spec, np.append(rows, total))

    def _trials(self, sizes: SampleSizes) -> float:
        """The independent trials that the rows are worth, by the baseline's design effect."""
        baseline, (low, high) = self.whole.baseline_estimate, self.spec.bounds
        value, error = baseline.value, baseline.standard_error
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
    return estimate.standard_error**2 * n if math.isfinite(estimate.standard_error) else 0.0


def _hoeffding(excess: float, variance: float) -> float:
    """The bound for one trial, which is at most 1 above its mean."""
    seen, due = (excess + variance) / (1 + variance), variance / (1 + variance)
    return float((due / seen) ** seen * ((1 - due) / max(1 - seen, 1e-300)) ** (1 - seen))
