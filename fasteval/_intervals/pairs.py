"""The difference between every two models, from what a comparison with one baseline keeps.

All pairs are tested at once, as arrays. A single pair's interval is made only when it is asked for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count

import numpy as np

from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.errors import InputError
from fasteval._intervals import max_t
from fasteval._intervals.auto import ONSET, ONSET_OF_COUNTS, slope_for
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.finish import (
    ROUNDING,
    Choice,
    Choices,
    Finished,
    Statistics,
    finish,
    minus,
    picked,
)
from fasteval._intervals.proportions import Tango
from fasteval._intervals.rules import (
    Bootstrap,
    BootstrapScore,
    Normal,
    Rule,
    critical_value,
    normal_cdf,
    unwidened,
)
from fasteval._significance.pvalues import holm, sign_tests


@dataclass(frozen=True)
class AllPairs:
    """Element (i, j) of each matrix is about model i less model j. The baseline is model 0.

    Attributes:
        differences: Each later model's, from the baseline.
        table: This metric's entry in `Overall.pair_tables`, if it has one.
        unseen: How far one more row could move a difference, where that is known.
        limits: The range of a difference.
    """

    differences: Sequence[Difference]
    table: Array | None
    unseen: float
    limits: tuple[float, float]
    settings: Settings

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
        scores, pvalues = self._tests
        pairs, adjusted = np.triu_indices(len(self.own), 1), np.full(scores.shape, np.nan)
        if self._n_resamples:
            adjusted[pairs] = max_t.adjusted(scores[pairs], pvalues[pairs], self._spread[1])
        else:
            adjusted[pairs] = holm(pvalues[pairs])
        return np.fmin(adjusted, adjusted.T)

    def between(self, i: Array, j: Array) -> list[Difference]:
        """The difference of each model in `i` from its match in `j`."""
        replicates = self._replicates
        statistics = Statistics(
            self.values[i, j],
            minus(replicates[i], replicates[j]),
            self._error_bounds[i, j],
            abs(np.array([own.value for own in self.own]))[i],
            self.limits,
        )
        choices = self._choices(i, j, statistics)
        finished = finish(statistics, choices, self.settings.confidence_level, is_tested=True)
        if self._test == "mcnemar":
            finished.pvalue[:] = np.where(finished.chosen < 0, np.nan, self._tests[1][i, j])
        return [self._difference(finished, *own) for own in zip(count(), i.tolist(), j.tolist())]

    def _difference(self, finished: Finished, index: int, i: int, j: int) -> Difference:
        like = self.differences[max(i, j) - 1]
        pvalue = float(finished.pvalue[index]) if i and j else like.pvalue
        is_untested = like.test == "none" and finished.chosen[index] >= 0
        found = finished.fields(index, like._scheme)
        found["method"] = found["method"] if is_untested else like.method
        shared = ("metric", "segment", "n", "n_positive", "_n_units", "_counts_rows")
        both = (self.differences[own - 1] for own in (i, j) if own)
        return Difference(
            **found,
            **{name: getattr(like, name) for name in shared},
            test=self._test if is_untested else like.test,
            model=self.models[i],
            baseline=self.models[j],
            pvalue=pvalue,
            pvalue_adjusted=float(np.maximum(self.adjusted[i, j], pvalue)),
            model_estimate=self.own[i],
            baseline_estimate=self.own[j],
            _doubt=next((own._doubt for own in both if own._is_withheld), ""),
            _is_max_t=self._n_resamples > 0,
        )

    @cached_property
    def _is_withheld(self) -> Array:
        """A pair has no interval if either model's difference from the baseline is refused one."""
        own = np.array([False, *(difference._is_withheld for difference in self.differences)])
        return np.logical_or.outer(own, own)

    @cached_property
    def _replicates(self) -> Array:
        return np.stack([estimate.replicates for estimate in self.own])

    @cached_property
    def _error_bounds(self) -> Array:
        own = [estimate.error_bound for estimate in self.own]
        return np.add.outer(own, own)

    @property
    def _n_resamples(self) -> int:
        return len(self.own[0].replicates)

    @cached_property
    def _known(self) -> list[Rule]:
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
        replicates, errors = self._replicates, np.zeros(self.values.shape)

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
        slopes[others] = np.maximum(
            slope_for(slopes[others], self._spread[0][others], ONSET),
            slope_for(np.asarray(self.unseen), self._spread[0][others], ONSET_OF_COUNTS),
        )
        for i, known in scored.items():
            slopes[i, 0], slopes[0, i] = known.slopes
        return self.values - np.subtract.outer(bias, bias), errors, slopes, np.minimum.outer(df, df)

    def _score_rule(self, i: Array, j: Array) -> BootstrapScore:
        centres, errors, slopes, dfs = self._score_fields
        may_be_unbiased = any(getattr(own, "may_be_unbiased", False) for own in self._known)
        sides = (errors[i, j], errors[j, i]), (slopes[i, j], slopes[j, i])
        return BootstrapScore(self.values[i, j], centres[i, j], *sides, dfs[i, j], may_be_unbiased)

    def _choices(self, i: Array, j: Array, statistics: Statistics) -> list[Choice]:
        """Each pair has a rule of the kind that its later model's own difference has."""
        value, replicates, later = statistics.value, statistics.replicates, np.maximum(i, j) - 1
        choices = Choices(~np.isnan(value) & ~self._is_withheld[i, j])

        def known(name: str) -> Array:
            return np.array([getattr(own, name, np.nan) for own in self._known], float)[later]

        trials = known("trials")
        choices.offer(
            "tango",
            trials > 0,
            lambda at: picked(Tango(self._table[i, j], self._table[j, i], trials), at),
        )
        if self._test == "delong":
            variance = self._table[i, j]
            rule = Normal(value, np.sqrt(variance) * (variance > ROUNDING**2))
            choices.offer("delong", True, partial(picked, rule))
        choices.is_open &= statistics.spread.n_defined > 0
        is_scored = (known("df") > 0) & np.isfinite(statistics.spread.standard_error)
        choices.offer("bootstrap score", is_scored, lambda at: self._score_rule(i[at], j[at]))
        if self.settings.method == "bca":
            # Only the differences from the baseline have had a jackknife.
            jackknifed = known("acceleration") * np.sign(i - j)
            has_own = ~np.isnan(jackknifed) & (i * j == 0)
            choices.offer(
                "bca",
                has_own,
                lambda at: Bootstrap.corrected(replicates[at], value[at], jackknifed[at]),
            )
            choices.offer("bca", True, lambda at: Bootstrap.corrected(replicates[at], value[at]))
        choices.offer("percentile", True, lambda at: Bootstrap(replicates[at]))
        return choices.made

    @cached_property
    def _tests(self) -> tuple[Array, Array]:
        """Each pair's z score and two-sided p-value."""
        if self._test == "none":
            scores = np.full(self.values.shape, np.nan)
        elif self._test in ("mcnemar", "tango"):
            scores = Tango(self._table, self._table.T, None).score()
        elif self._test == "delong":
            scores = ratio(self.values, np.sqrt(self._table))
        elif any(isinstance(own, BootstrapScore) for own in self._known):
            scores = self._score_rule(*np.indices(self.values.shape)).score()
        else:
            scores = ratio(self.values, self._spread[0])
        scores = np.where((self.values == 0) & (self._test != "none"), 0, scores)
        if self._test == "mcnemar":
            return scores, sign_tests(self._table, self._table.T)
        scores = scores * (1 - np.fmin(ratio(self._error_bounds, abs(self.values)), 1))
        scores[self._is_withheld] = np.nan
        return scores, 2 * normal_cdf(-abs(scores))
