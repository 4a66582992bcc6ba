"""From one segment's measurement to estimates: which interval each gets, and its p-value."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.sizes import is_within_one_class
from fasteval._inference.auto import Auto
from fasteval._inference.diagnostics import Cautions
from fasteval._inference.estimate import Difference, Estimate
from fasteval._inference.evidence import floored, too_few_resamples, too_few_units
from fasteval._inference.intervals import (
    Bootstrap,
    ClopperPearson,
    IntervalRule,
    Normal,
    Tango,
    Widened,
    Wilson,
    critical_value,
    has_no_width,
    widened,
)
from fasteval._inference.ratios import RatioInterval
from fasteval._inference.score import BootstrapScore
from fasteval._inference.statistic import ROUNDING, Statistic, Subject
from fasteval._inference.stored import as_plain
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import parts_of
from fasteval._metrics.ranking import ranking_of
from fasteval._significance.holm import holm

_AUTO = "bootstrap score"
_FORMULAS = ("none", "wilson", "clopper-pearson", "tango", "koopman", "cornfield")
_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789,")  # Such causes share one warning.
_FEWEST_FOR_WILSON = 3  # With fewer successes or failures, it covers too seldom.


class _Choice(NamedTuple):
    name: str
    interval: IntervalRule | None = None
    standard_error: float = math.nan
    why_withheld: str = ""


_NO_INTERVAL = _Choice("none")


@dataclass(frozen=True)
class Inference:
    """Makes the estimates and differences of one segment, and notes what to warn of."""

    measurement: Measurement
    settings: Settings
    cautions: Cautions
    counting_rows: frozenset[str]  # the metrics for which no sample size can be planned

    def estimate(self, spec: MetricSpec, index: int = 0, model: Any = None) -> Estimate:
        statistic = self._statistic(spec, index, model)
        value = statistic.value
        if math.isnan(value):
            message = f"{statistic.subject} is NaN: {spec.why_undefined()}."
            self.cautions.undefined(spec.why_undefined(), statistic.subject, message)
        else:
            self.cautions.check_operating_point(statistic.subject, self.measurement.sizes)
        found = Estimate(**self._fields(statistic, self._own_interval(statistic, index)))
        if (ranking := ranking_of(spec)) and ranking.chance is not None and found.method != "none":
            sizes = self.measurement.sizes
            self.cautions.check_direction(statistic.subject, sizes, value, found.high, self._level)
        return found

    def differences(self, spec: MetricSpec, models: list[Any]) -> list[Difference]:
        """The difference of each later model from the first."""
        own = [self.estimate(spec, index, model) for index, model in enumerate(models)]
        found = []
        for index, model in enumerate(models[1:], start=1):
            statistic = self._statistic(spec, index, model, is_difference=True)
            choice = self._paired_interval(statistic, index)
            test, pvalue = self._test(statistic, choice, index)
            found.append(
                Difference(
                    **self._fields(statistic, choice),
                    model=model,
                    baseline=models[0],
                    pvalue=pvalue,
                    pvalue_adjusted=pvalue,
                    test=test,
                    model_estimate=own[index],
                    baseline_estimate=own[0],
                    _gate_bounds=self._gate_bounds(statistic, choice),
                )
            )
        adjusted = holm(np.array([difference.pvalue for difference in found])).tolist()
        return [replace(d, pvalue_adjusted=p) for d, p in zip(found, adjusted, strict=True)]

    def _statistic(
        self, spec: MetricSpec, index: int, model: Any = None, *, is_difference: bool = False
    ) -> Statistic:
        subject = Subject(spec, self.measurement.segment, model, is_difference)
        return Statistic(subject, self.measurement.draws[spec.name], index)

    def _own_interval(self, statistic: Statistic, index: int) -> _Choice:
        spec, proportions = statistic.subject.spec, self.measurement.proportions
        is_wanted = self.settings.method == "auto" and len(statistic.replicates)
        if (is_wanted or self.settings.is_analytic) and (parts := parts_of(spec)):
            return self._ratio_interval(spec, [self._statistic(part, index) for part in parts])
        if math.isnan(statistic.value):
            return _NO_INTERVAL
        if proportions is None or not spec.is_proportion:
            variances = self.measurement.variances
            if variances is not None:
                return self._delong(statistic, variances.own[index])
            return self._bootstrap(statistic)
        successes, trials = proportions.of(spec, index)
        wilson = Wilson(successes, trials)
        if self.settings.is_analytic:
            return _Choice("wilson", wilson, wilson.standard_error)
        if not len(statistic.replicates):
            return _NO_INTERVAL
        exact = _Choice("clopper-pearson", ClopperPearson(successes, trials))
        if self._may_use_formula(spec):
            is_extreme = min(successes, trials - successes) < _FEWEST_FOR_WILSON
            return exact if is_extreme else _Choice("wilson", wilson)
        choice = self._bootstrap(statistic)
        return exact if math.isnan(_bounds(statistic, choice, self._level)[0]) else choice

    def _ratio_interval(self, spec: MetricSpec, parts: list[Statistic]) -> _Choice:
        top, bottom = (part.value for part in parts)
        if not RatioInterval.exists(spec, top, bottom):
            return _NO_INTERVAL
        interval = RatioInterval(spec, (top, bottom), *map(self._trials, parts))
        return _Choice(interval.name, interval, interval.standard_error)

    def _trials(self, share: Statistic) -> tuple[float, float]:
        """The independent trials at which Wilson's bounds would be this proportion's own."""
        if (proportions := self.measurement.proportions) is not None:
            return (proportions.of(share.subject.spec, share.index)[1],) * 2
        z = critical_value(self._level)
        low, high = (
            z * z * bound * (1 - bound) / (bound - share.value) ** 2
            if 0 < bound < 1 and bound != share.value
            else 1.0
            for bound in _bounds(share, self._bootstrap(share), self._level)
        )
        return (high if share.value == 0 else low), (low if share.value == 1 else high)

    def _gate_bounds(self, statistic: Statistic, choice: _Choice) -> tuple[float, float] | None:
        if not isinstance(choice.interval, BootstrapScore):
            return None
        if math.isnan(_bounds(statistic, choice, self._level)[0]):
            return None
        low, high = Auto(statistic, self.measurement, self._level).for_a_gate(choice.interval)
        return low - statistic.error_bound, high + statistic.error_bound

    def _paired_interval(self, statistic: Statistic, index: int) -> _Choice:
        if math.isnan(statistic.value):
            return _NO_INTERVAL
        changes, variances = self._changes(statistic, index), self.measurement.variances
        if changes is None:
            if variances is not None:
                return self._delong(statistic, variances.of_difference[index])
            return self._bootstrap(statistic)
        tango = Tango(*changes)
        if self.settings.is_analytic:
            return _Choice("tango", tango, tango.standard_error)
        is_asked_for = len(statistic.replicates) and self._may_use_formula(statistic.subject.spec)
        if is_asked_for:
            return _Choice("tango", tango)
        return self._bootstrap(statistic)

    def _test(self, statistic: Statistic, choice: _Choice, index: int) -> tuple[str, float]:
        changes, interval = self._changes(statistic, index), choice.interval
        if choice is _NO_INTERVAL:
            return "none", math.nan
        if changes is not None and statistic.subject.spec.definition.has_exact_test:
            from fasteval._significance.sign_test import sign_test  # loads SciPy

            return "mcnemar", sign_test(*changes[:2])
        test = choice.name if choice.name in ("delong", "tango") else "bootstrap"
        if not isinstance(interval, Bootstrap | BootstrapScore | Normal | Tango):
            return test, math.nan
        if math.isnan(_bounds(statistic, choice, self._level)[0]):
            return test, 1.0 if statistic.value == 0 else math.nan
        if statistic.error_bound > 0:
            interval = Widened(interval, statistic.error_bound)
        return test, floored(interval.pvalue(), len(statistic.ordered), self._level)

    def _changes(self, statistic: Statistic, index: int) -> tuple[int, int, int] | None:
        proportions = self.measurement.proportions
        return proportions.changes(statistic.subject.spec, index) if proportions else None

    def _may_use_formula(self, spec: MetricSpec) -> bool:
        """The formulas take no account of fixed class sizes."""
        fits = not self.settings.stratify or is_within_one_class(
            spec, self.measurement.sizes.classes
        )
        return self.settings.method == "auto" and fits

    def _delong(self, statistic: Statistic, variance: float) -> _Choice:
        if math.isnan(variance):
            message = f"{statistic.subject} has no interval: it takes two rows of each class."
            self.cautions.undefined("one row", statistic.subject, message)
            return _Choice("delong")
        error = math.sqrt(variance) if variance > ROUNDING**2 else 0.0
        return _Choice("delong", Normal(statistic.value, error), error)

    def _bootstrap(self, statistic: Statistic) -> _Choice:
        if not len(statistic.replicates):
            return _NO_INTERVAL
        method, ordered = self.settings.method, statistic.ordered
        if cause := self._why_withheld(statistic):
            return _Choice(_AUTO if method == "auto" else method, why_withheld=cause)
        if method == "auto":
            has_spread = math.isfinite(statistic.value + statistic.standard_error)
            if has_spread:
                return _Choice(_AUTO, Auto(statistic, self.measurement, self._level).interval())
            method = "percentile"
        if method == "percentile":
            return _Choice(method, Bootstrap(ordered))
        acceleration = statistic.influences.skewness / 6
        return _Choice(method, Bootstrap.corrected(ordered, statistic.value, acceleration))

    def _why_withheld(self, statistic: Statistic) -> str:
        counts = len(statistic.ordered), len(statistic.replicates)
        if self.settings.method != "auto":
            return too_few_resamples(*counts, self._level)
        spec, sizes = statistic.subject.spec, self.measurement.sizes
        return too_few_units(spec, sizes, statistic.standard_error) or too_few_resamples(*counts)

    @property
    def _level(self) -> float:
        return self.settings.confidence_level

    def _fields(self, statistic: Statistic, choice: _Choice) -> dict[str, Any]:
        sizes, replicates = self.measurement.sizes, statistic.replicates
        low, high = _bounds(statistic, choice, self._level)
        n_undefined = len(replicates) - len(statistic.ordered)
        error = statistic.standard_error if len(replicates) else choice.standard_error
        doubt = ""
        if choice is not _NO_INTERVAL:
            doubt = self._check(statistic, choice, n_undefined, has_bounds=not math.isnan(low))
        n, n_positive = sizes.counts_for(statistic.subject.spec)
        scheme = ", ".join(statistic.draws.scheme)
        is_resampled = len(replicates) and choice.name not in _FORMULAS
        return {
            "metric": statistic.subject.spec.name,
            "segment": self.measurement.segment,
            "value": statistic.value,
            "low": low,
            "high": high,
            "standard_error": math.nan if math.isnan(statistic.value) else error,
            "method": f"{choice.name} ({scheme})" if scheme and is_resampled else choice.name,
            "confidence_level": self._level,
            "replicates": replicates,
            "n": n,
            "n_positive": n_positive,
            "n_undefined": n_undefined,
            "error_bound": statistic.error_bound,
            "_interval": as_plain(
                choice.interval and widened(choice.interval, statistic.error_bound)
            ),
            "_doubt": doubt,
            "_counts_rows": statistic.subject.spec.name in self.counting_rows,
            "_n_units": int(sizes.units[-1]),
        }

    def _check(
        self, statistic: Statistic, choice: _Choice, n_undefined: int, *, has_bounds: bool
    ) -> str:
        """Warn of what weakens the interval. Returns the reason to doubt it, if there is one."""
        subject, cautions, sizes = statistic.subject, self.cautions, self.measurement.sizes
        if n_undefined and not isinstance(choice.interval, RatioInterval):
            n_resamples = len(statistic.replicates)
            cautions.of_undefined(subject, sizes, n_undefined, n_resamples, self.settings.stratify)
        if cause := choice.why_withheld:
            kind = "withheld", cause.translate(_WITHOUT_NUMBERS)
            cautions.undefined(kind, subject, f"{subject} has no interval (NaN): {cause}.")
            return cause
        if isinstance(choice.interval, Bootstrap | BootstrapScore):
            cautions.check_resamples(len(statistic.replicates), self._level)
        if choice.interval is not None and not has_bounds:
            cause = "its variance is 0" if self.settings.is_analytic else "the resamples agree"
            cautions.undefined(
                "no width",
                subject,
                f"{subject} has no interval (NaN): {cause}, so the data cannot show how far it "
                "could be from its true value.",
            )
        elif isinstance(choice.interval, BootstrapScore) or (
            isinstance(choice.interval, RatioInterval) and not sizes.is_independent
        ):
            return cautions.check_units(subject, self.measurement)
        elif isinstance(choice.interval, Bootstrap | Normal):
            few = cautions.check_evidence(subject, sizes)
            weak = cautions.check_known_weaknesses(
                subject, sizes, statistic.value, statistic.ordered
            )
            return few or weak
        return ""


def _bounds(statistic: Statistic, choice: _Choice, level: float) -> tuple[float, float]:
    """The bounds, clipped to the metric's range. They are NaN if the interval has no width."""
    if choice.interval is None:
        return math.nan, math.nan
    low, high = choice.interval.bounds(level)
    if math.isnan(low) or has_no_width(low, high, statistic.scale):
        return math.nan, math.nan
    low, high = low - statistic.error_bound, high + statistic.error_bound
    return max(low, statistic.limits[0]), min(high, statistic.limits[1])
