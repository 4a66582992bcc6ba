"""The difference between every two models, from what a comparison with one baseline keeps.

All pairs are tested at once, as arrays. A single pair's interval is made only when it is asked for.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fasteval._bootstrap.measurement import Measurement
from fasteval._inference import max_t
from fasteval._inference.estimate import Difference, Estimate
from fasteval._inference.evidence import floored
from fasteval._inference.intervals import (
    Bootstrap,
    IntervalRule,
    Normal,
    Tango,
    Widened,
    critical_value,
    has_no_width,
    unwidened,
    widened,
)
from fasteval._inference.ordered import Ordered
from fasteval._inference.score import BootstrapScore, standard_scores
from fasteval._inference.statistic import ROUNDING, minus
from fasteval._inference.stored import as_plain
from fasteval._inference.unseen import ONSET_OF_A_DIFFERENCE, slope_for
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.errors import InputError
from fasteval._metrics.definition import MetricSpec
from fasteval._significance.holm import holm


def pair_tables(overall: Measurement, specs: Sequence[MetricSpec]) -> dict[str, Array]:
    """By metric, what formulas need of each pair: discordant rows, or DeLong's variance."""
    tables = {}
    for spec in specs:
        if overall.proportions and spec.is_proportion and spec.definition.has_fixed_trials:
            tables[spec.name] = overall.proportions.gains(spec)
        elif overall.variances and overall.variances.of_pairs is not None:
            tables[spec.name] = overall.variances.of_pairs
    return tables


@dataclass(frozen=True)
class AllPairs:
    """Element (i, j) of each matrix is about model i less model j. The baseline is model 0.

    Attributes:
        differences: Each later model's, from the baseline.
        table: What `pair_tables` gives for this metric, if anything.
        unseen: How far one more row could move a difference, where that is known.
        limits: The range of a difference.
    """

    differences: Sequence[Difference]
    table: Array | None
    unseen: float
    limits: tuple[float, float]

    @cached_property
    def own(self) -> list[Estimate]:
        return [
            self.differences[0].baseline_estimate,
            *(d.model_estimate for d in self.differences),
        ]

    @cached_property
    def models(self) -> list[object]:
        return [self.differences[0].baseline, *(d.model for d in self.differences)]

    @cached_property
    def values(self) -> Array:
        own = np.array([estimate.value for estimate in self.own])
        return minus(np.repeat(own[:, None], len(own), axis=1), own)

    @cached_property
    def adjusted(self) -> Array:
        """P-values that allow for all the pairs."""
        if len(self.own) == 2:
            return np.full((2, 2), self.differences[0].pvalue)
        scores, pvalues = self._tests()
        pairs, adjusted = np.triu_indices(len(self.own), 1), np.full(scores.shape, np.nan)
        if self._n_resamples:
            adjusted[pairs] = max_t.adjusted(scores[pairs], pvalues[pairs], self._spread[1])
        else:
            adjusted[pairs] = holm(pvalues[pairs])
        return np.fmin(adjusted, adjusted.T)

    def difference(self, i: int, j: int) -> Difference:
        like, first = self.differences[max(i, j) - 1], self.own[i]
        value, replicates = (
            float(self.values[i, j]),
            minus(first.replicates, self.own[j].replicates),
        )
        ordered = Ordered(replicates)
        doubt, error_bound = self._why_withheld(i, j), float(self._error_bounds[i, j])
        interval = None if math.isnan(value) or doubt else self._interval(i, j, ordered)
        low, high = interval.bounds(like.confidence_level) if interval else (math.nan, math.nan)
        if math.isnan(low) or has_no_width(low, high, abs(first.value)):
            low = high = math.nan
        else:
            low, high = (
                max(low - error_bound, self.limits[0]),
                min(high + error_bound, self.limits[1]),
            )
        error = ordered.standard_deviation() if len(replicates) else math.nan
        if not len(replicates) and isinstance(interval, Tango | Normal):
            error = interval.standard_error
        pvalue = like.pvalue if not (i and j) else self._pvalue(i, j, interval, ordered, low)
        is_untested = like.test == "none" and interval is not None
        return Difference(
            **{name: getattr(like, name) for name in ("metric", "segment", "confidence_level")},
            **{name: getattr(like, name) for name in ("n", "n_positive")},
            method="percentile" if is_untested else like.method,
            test=self._test if is_untested else like.test,
            value=value,
            low=low,
            high=high,
            standard_error=error,
            replicates=replicates,
            n_undefined=len(replicates) - len(ordered),
            error_bound=error_bound,
            model=self.models[i],
            baseline=self.models[j],
            pvalue=pvalue,
            pvalue_adjusted=float(np.maximum(self.adjusted[i, j], pvalue)),
            model_estimate=first,
            baseline_estimate=self.own[j],
            _interval=as_plain(interval and widened(interval, error_bound)),
            _doubt=doubt,
            _n_units=like._n_units,
            _counts_rows=like._counts_rows,
            _is_max_t=self._n_resamples > 0,
        )

    def _why_withheld(self, i: int, j: int) -> str:
        """A pair has no interval if either model's difference from the baseline is refused one."""
        both = (self.differences[index - 1] for index in (i, j) if index)
        return next((own._doubt for own in both if own._is_withheld), "")

    @cached_property
    def _error_bounds(self) -> Array:
        own = [estimate.error_bound for estimate in self.own]
        return np.add.outer(own, own)

    @property
    def _n_resamples(self) -> int:
        return len(self.own[0].replicates)

    @cached_property
    def _known(self) -> list[IntervalRule]:
        return [unwidened(difference._at_any_level()) for difference in self.differences]

    @cached_property
    def _test(self) -> str:
        """Even if the baseline has no value, the other models' resamples can be compared."""
        tests = (d.test for d in self.differences if d.test != "none")
        return next(tests, "bootstrap" if self._n_resamples else "none")

    @cached_property
    def _table(self) -> Array:
        if self.table is not None:
            return self.table
        (known, *others) = self._known
        if others:
            raise InputError(
                "This comparison was stored without what the other pairs of models need. Compute "
                "it again."
            )
        if isinstance(known, Tango):
            return np.array([[0, known.losses], [known.gains, 0]])
        return (1 - np.eye(2)) * self.differences[0].standard_error ** 2

    @cached_property
    def _spread(self) -> tuple[Array, Array]:
        """Each pair's standard error, and in each resample the largest standardised pair."""
        replicates = np.stack([estimate.replicates for estimate in self.own])
        errors = np.zeros(self.values.shape)

        def blocks() -> Iterator[Array]:
            for i in range(len(replicates) - 1):
                with np.errstate(invalid="ignore"):
                    gaps = replicates[i + 1 :] - replicates[i]
                noise = ROUNDING * abs(self.own[i].value)
                block, errors[i, i + 1 :] = max_t.standardised(gaps, noise)
                yield block

        maxima = max_t.largest(blocks())
        return errors + errors.T, maxima

    @cached_property
    def _score_fields(self) -> tuple[Array, Array, Array, Array]:
        """The centres, low errors, low slopes and degrees of freedom of the default intervals.

        A pair without the baseline takes the more cautious of its two models' allowances.
        """
        bias, stretch, slope, df = np.tile([[0.0], [1.0], [0.0], [np.inf]], len(self.own))
        scored = {i: own for i, own in enumerate(self._known, 1) if isinstance(own, BootstrapScore)}
        for i, known in scored.items():
            bias[i], slope[i], df[i] = known.value - known.centre, max(known.slopes), known.df
            if error := self.differences[i - 1].standard_error:
                stretch[i] = known.errors[0] / error
        errors = self._spread[0] * np.maximum.outer(stretch, stretch)
        if any(known.errors[0] != known.errors[1] for known in scored.values()):
            # Such a metric has a bias that its replicates do not show, and its intervals do.
            down, up = np.transpose([(e.value - e.low, e.high - e.value) for e in self.own])
            errors = np.hypot.outer(down, up) / critical_value(self.own[0].confidence_level)
        for i, known in scored.items():
            errors[i, 0], errors[0, i] = known.errors
        slopes, others = np.maximum.outer(slope, slope), np.s_[1:, 1:]
        effects = np.maximum(slopes[others], self.unseen)
        slopes[others] = slope_for(effects, self._spread[0][others], ONSET_OF_A_DIFFERENCE)
        for i, known in scored.items():
            slopes[i, 0], slopes[0, i] = known.slopes
        return self.values - np.subtract.outer(bias, bias), errors, slopes, np.minimum.outer(df, df)

    def _interval(self, i: int, j: int, ordered: Ordered) -> IntervalRule | None:
        value, known = float(self.values[i, j]), self._known[max(i, j) - 1]
        if isinstance(known, Tango):
            return Tango(float(self._table[i, j]), float(self._table[j, i]), known.trials)
        if self._test == "delong":
            variance = float(self._table[i, j])
            return Normal(value, 0.0 if variance <= ROUNDING**2 else math.sqrt(variance))
        if not len(ordered):
            return None
        if isinstance(known, BootstrapScore) and math.isfinite(ordered.standard_deviation()):
            centre, error, slope, df = (float(own[i, j]) for own in self._score_fields)
            errors = error, float(self._score_fields[1][j, i])
            slopes = slope, float(self._score_fields[2][j, i])
            return BootstrapScore(value, centre, errors, slopes, df, known.may_be_unbiased)
        if not self.differences[0].method.startswith("bca"):
            return Bootstrap(ordered)
        if isinstance(known, Bootstrap) and not (i and j):
            return Bootstrap.corrected(ordered, value, known.acceleration * (1 if i else -1))
        return Bootstrap.corrected(ordered, value, ordered.skewness() / 6)

    def _pvalue(
        self, i: int, j: int, interval: IntervalRule | None, ordered: Ordered, low: float
    ) -> float:
        if not isinstance(interval, Bootstrap | BootstrapScore | Normal | Tango):
            return math.nan
        if self._test == "mcnemar":
            from fasteval._significance.sign_test import sign_test  # loads SciPy

            return sign_test(self._table[i, j], self._table[j, i])
        if math.isnan(low):
            return 1.0 if self.values[i, j] == 0 else math.nan
        bound, level = float(self._error_bounds[i, j]), self.own[0].confidence_level
        pvalue = Widened(interval, bound).pvalue() if bound > 0 else interval.pvalue()
        return floored(pvalue, len(ordered), level)

    def _tests(self) -> tuple[Array, Array]:
        """Each pair's z score and two-sided p-value."""
        from scipy.special import bdtr, ndtr

        if self._test == "none":
            scores = np.full(self.values.shape, np.nan)
        elif self._test in ("mcnemar", "tango"):
            scores = ratio(self._table - self._table.T, np.sqrt(self._table + self._table.T))
        elif self._test == "delong":
            scores = ratio(self.values, np.sqrt(self._table))
        elif scored := [own for own in self._known if isinstance(own, BootstrapScore)]:
            centres, errors, slopes, dfs = self._score_fields
            gaps = np.maximum(centres * np.sign(self.values), 0)
            gaps = np.minimum(gaps, abs(self.values)) if scored[0].may_be_unbiased else gaps
            errors, slopes = (np.where(self.values > 0, own, own.T) for own in (errors, slopes))
            scores = standard_scores(gaps, errors, slopes, dfs)
        else:
            scores = ratio(self.values, self._spread[0])
        scores = np.where((self.values == 0) & (self._test != "none"), 0, scores)
        if self._test != "mcnemar":
            is_withheld = np.array([False, *(own._is_withheld for own in self.differences)])
            scores = scores * (1 - np.fmin(ratio(self._error_bounds, abs(self.values)), 1))
            scores[np.logical_or.outer(is_withheld, is_withheld)] = np.nan
            return scores, 2 * ndtr(-abs(scores))
        wins, trials = np.minimum(self._table, self._table.T), self._table + self._table.T
        is_countable = trials < 2**31  # Beyond that, the normal tail is as good.
        exact = bdtr(wins * is_countable, (trials * is_countable).astype(np.int32), 0.5)
        return scores, np.minimum(2 * np.where(is_countable, exact, ndtr(-abs(scores))), 1)
