"""From one segment's measurement to estimates: which interval each gets, and its p-value."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fasteval._counts.metrics import MetricSpec
from fasteval._inputs.arrays import Array
from fasteval._resampling.intervals import (
    Bootstrap,
    ClopperPearson,
    Interval,
    Normal,
    Tango,
    Wilson,
    has_no_width,
    small_sample_stretch,
)
from fasteval._resampling.ordered import Ordered
from fasteval._significance.holm import holm
from fasteval._testset.cautions import Cautions, Subject
from fasteval._testset.census import is_within_one_class
from fasteval._testset.estimate import Difference, Estimate
from fasteval._testset.measure import Measurement
from fasteval._testset.plans import Draws
from fasteval._testset.settings import Settings

_ROUNDING = 1e-14  # two values this close, relative to their size, are the same
_FORMULAS = ("none", "wilson", "clopper-pearson", "tango")
_FEWEST_FOR_WILSON = 3  # with fewer successes or failures, it covers too seldom


class _Statistic(NamedTuple):
    """One model's metric, or a difference. `scale` is the size of what was subtracted."""

    subject: Subject
    draws: Draws
    value: float
    replicates: Array
    ordered: Ordered
    left_out: Array | None
    error_bound: float
    limits: tuple[float, float]
    scale: float


class _Choice(NamedTuple):
    name: str
    interval: Interval | None = None
    standard_error: float = math.nan


_NO_INTERVAL = _Choice("none")


@dataclass(frozen=True)
class Inference:
    measurement: Measurement
    settings: Settings
    cautions: Cautions

    def estimate(self, spec: MetricSpec, index: int = 0, model: Any = None) -> Estimate:
        draws = self.measurement.draws[spec.name]
        value = float(draws.values[index])
        statistic = _Statistic(
            Subject(spec, self.measurement.segment, model),
            draws,
            value,
            draws.replicates[index],
            Ordered(draws.replicates[index]),
            None if draws.left_out is None else draws.left_out[index],
            0.0 if draws.error_bounds is None else float(draws.error_bounds[index]),
            spec.bounds,
            abs(value),
        )
        if math.isnan(value):
            message = f"{statistic.subject} is NaN: {spec.why_undefined()}."
            self.cautions.undefined(spec.why_undefined(), statistic.subject, message)
        else:
            self.cautions.check_operating_point(statistic.subject, self.measurement.census)
        return Estimate(**self._fields(statistic, self._own_interval(statistic, index)))

    def differences(self, spec: MetricSpec, models: list[Any]) -> list[Difference]:
        """Each later model against the first."""
        own = [self.estimate(spec, index, model) for index, model in enumerate(models)]
        joint_level = 1 - (1 - self.settings.confidence_level) / (len(models) - 1)
        found = []
        for index, model in enumerate(models[1:], start=1):
            statistic = self._difference(spec, index, model)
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
                    _joint_bounds=_bounds(statistic, choice, joint_level),
                )
            )
        adjusted = holm(np.array([difference.pvalue for difference in found])).tolist()
        return [replace(d, pvalue_adjusted=p) for d, p in zip(found, adjusted, strict=True)]

    def _difference(self, spec: MetricSpec, index: int, model: Any) -> _Statistic:
        draws, span = self.measurement.draws[spec.name], spec.bounds[1] - spec.bounds[0]
        replicates = _minus(draws.replicates[index], draws.replicates[0])
        return _Statistic(
            Subject(spec, self.measurement.segment, model, is_difference=True),
            draws,
            float(_minus(draws.values[[index]], draws.values[[0]])[0]),
            replicates,
            Ordered(replicates),
            None if draws.left_out is None else _minus(draws.left_out[index], draws.left_out[0]),
            0.0 if draws.error_bounds is None else float(draws.error_bounds[[0, index]].sum()),
            (-span, span),
            float(abs(draws.values[[0, index]]).max()),
        )

    def _own_interval(self, statistic: _Statistic, index: int) -> _Choice:
        spec, decisions = statistic.subject.spec, self.measurement.decisions
        if math.isnan(statistic.value):
            return _NO_INTERVAL
        if decisions is None or not spec.is_proportion:
            variances = self.measurement.variances
            if variances is not None:
                return self._delong(statistic, variances.own[index])
            return self._bootstrap(statistic)
        successes, trials = decisions.proportion(spec, index)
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

    def _paired_interval(self, statistic: _Statistic, index: int) -> _Choice:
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
        if is_asked_for and tango.gains + tango.losses:
            return _Choice("tango", tango)
        return self._bootstrap(statistic)

    def _test(self, statistic: _Statistic, choice: _Choice, index: int) -> tuple[str, float]:
        changes, interval = self._changes(statistic, index), choice.interval
        if choice is _NO_INTERVAL:
            return "none", math.nan
        if changes is not None and statistic.subject.spec.key in ("accuracy", "error"):
            from fasteval._significance.sign_test import sign_test  # loads SciPy

            return "mcnemar", sign_test(*changes[:2])
        test = choice.name if choice.name in ("delong", "tango") else "bootstrap"
        if not isinstance(interval, Bootstrap | Normal | Tango):
            return test, math.nan
        if math.isnan(_bounds(statistic, choice, self._level)[0]):
            return test, 1.0 if statistic.value == 0 else math.nan
        n_defined = len(statistic.ordered)
        return test, max(interval.pvalue(), 2 / (n_defined + 1) if n_defined else 0.0)

    def _changes(self, statistic: _Statistic, index: int) -> tuple[int, int, int] | None:
        decisions = self.measurement.decisions
        return decisions.changes(statistic.subject.spec, index) if decisions else None

    def _may_use_formula(self, spec: MetricSpec) -> bool:
        """The formulas take no account of fixed class sizes."""
        fits = not self.settings.stratify or is_within_one_class(
            spec, self.measurement.census.classes
        )
        return self.settings.method == "auto" and fits

    def _delong(self, statistic: _Statistic, variance: float) -> _Choice:
        if math.isnan(variance):
            message = f"{statistic.subject} has no interval: it takes two rows of each class."
            self.cautions.undefined("one row", statistic.subject, message)
            return _Choice("delong")
        error = math.sqrt(variance) if variance > _ROUNDING**2 else 0.0
        return _Choice("delong", Normal(statistic.value, error), error)

    def _bootstrap(self, statistic: _Statistic) -> _Choice:
        if not len(statistic.replicates):
            return _NO_INTERVAL
        spec, census, ordered = statistic.subject.spec, self.measurement.census, statistic.ordered
        name = method = self.settings.method
        stretch = 1.0
        if method == "auto":
            stretch = small_sample_stretch(census.behind(spec, census.effective))
            method = _best_covering(statistic.subject)
            name = f"expanded {method}"
        if not len(ordered):
            return _Choice(name)
        if method == "normal":
            return _Choice(name, Normal(statistic.value, stretch * ordered.standard_deviation()))
        if method == "percentile":
            return _Choice(name, Bootstrap(ordered, stretch=stretch))
        assert statistic.draws.jackknife is not None
        assert statistic.left_out is not None
        acceleration = statistic.draws.jackknife.acceleration(statistic.left_out)
        return _Choice(name, Bootstrap.corrected(ordered, statistic.value, acceleration, stretch))

    @property
    def _level(self) -> float:
        return self.settings.confidence_level

    def _fields(self, statistic: _Statistic, choice: _Choice) -> dict[str, Any]:
        census, replicates = self.measurement.census, statistic.replicates
        low, high = _bounds(statistic, choice, self._level)
        n_undefined = len(replicates) - len(statistic.ordered)
        error = statistic.ordered.standard_deviation() if len(replicates) else choice.standard_error
        if choice is not _NO_INTERVAL:
            self._check(statistic, choice, n_undefined, has_bounds=not math.isnan(low))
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
            "n": census.n,
            "n_positive": census.n_positive,
            "n_undefined": n_undefined,
            "error_bound": statistic.error_bound,
        }

    def _check(
        self, statistic: _Statistic, choice: _Choice, n_undefined: int, *, has_bounds: bool
    ) -> None:
        subject, cautions, census = statistic.subject, self.cautions, self.measurement.census
        if n_undefined:
            n_resamples = len(statistic.replicates)
            cautions.of_undefined(subject, census, n_undefined, n_resamples, self.settings.stratify)
        if isinstance(choice.interval, Bootstrap):
            cautions.check_resamples(len(statistic.replicates), self._level)
        if choice.interval is not None and not has_bounds:
            cause = "its variance is 0" if self.settings.is_analytic else "the resamples agree"
            cautions.undefined(
                "no width",
                subject,
                f"{subject} has no interval (NaN): {cause}, so the data cannot show how far it "
                "could be from its true value.",
            )
        elif isinstance(choice.interval, Bootstrap | Normal):
            cautions.check_evidence(subject, census)
            cautions.check_known_weaknesses(subject, census, statistic.value, statistic.ordered)


def _best_covering(subject: Subject) -> str:
    """As the coverage study found. BCa's corrections are mostly noise for a difference."""
    if not subject.is_difference:
        return "bca"
    return "normal" if subject.spec.optimum and subject.spec.parameters else "percentile"


def _bounds(statistic: _Statistic, choice: _Choice, level: float) -> tuple[float, float]:
    """Within the metric's range, and NaN if they have no width."""
    if choice.interval is None:
        return math.nan, math.nan
    low, high = choice.interval.bounds(level)
    if math.isnan(low) or has_no_width(low, high, statistic.scale):
        return math.nan, math.nan
    return max(low, statistic.limits[0]), min(high, statistic.limits[1])


def _minus(own: Array, baseline: Array) -> Array:
    """Exactly 0 where the two differ by rounding only, as sums taken in another order do."""
    with np.errstate(invalid="ignore"):
        difference = own - baseline
        difference[abs(difference) < _ROUNDING * abs(own)] = 0
    return difference
