"""A random-effects estimate, which takes the segments as a sample of all such segments."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._intervals.estimate import Difference, Estimate, entry_of
from fasteval._intervals.finish import Choice, Statistics, finish, limits_of_a_difference
from fasteval._intervals.means import SLIGHT_BIAS, deviations, each, labels_of, likely_bias
from fasteval._intervals.proportions import RatioInterval, Wilson
from fasteval._intervals.rules import Stretched, Welch, critical_value, quietly
from fasteval._metrics.definition import MetricSpec
from fasteval._show.plots.canvas import Entry
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table, format_number, format_pvalue

FEWEST_SEGMENTS = 3  # A prediction interval has two degrees of freedom fewer.

_METHOD = "random effects"
_MOST_STEPS = 30
_RATIOS = ("lr_positive", "lr_negative", "dor", "oe_ratio", "lift@rows", "lift@share")
_SPREAD = ("scale", "tau", "i_squared", "prediction_low", "prediction_high")


@dataclass(frozen=True, repr=False, eq=False)
class Pooled(Estimate):
    """An `Estimate` for a typical segment, and how far others differ, as `pool` returns it.

    It has no replicates.

    Attributes
    ----------
    scale : {"logit", "log", "identity"}
        That on which the segments were pooled.
    tau : float
        The standard deviation of the segments' true values, on that scale.
    i_squared : float
        The share of the variation between segments that is beyond chance, from 0 to 1.
    prediction_low, prediction_high : float
        The bounds within which the true value in a new segment should lie.
    model, baseline : object
        The two models, if differences were pooled, and otherwise None.
    pvalue : float
        The two-sided p-value of no difference, or else NaN.

    Examples
    --------
    >>> right = [i < k for k in (150, 170, 180, 160, 188) for i in range(200)]
    >>> site = [i // 200 for i in range(1000)]
    >>> pooled = fe.evaluate(y_score=right, metrics="mean", by=site, rng=0).pool()
    >>> f"{pooled:.2f}", round(pooled.i_squared, 2), round(pooled.prediction_low, 2)
    ('0.86 (0.73 to 0.93)', 0.88, 0.41)
    """

    scale: str
    tau: float
    i_squared: float
    prediction_low: float
    prediction_high: float
    model: Any = None
    baseline: Any = None
    pvalue: float = math.nan

    def to_dicts(self) -> list[Row]:
        (row,) = super().to_dicts()
        row |= {name: getattr(self, name) for name in _SPREAD}
        if self.model is None:
            return [row]
        return [{"model": self.model, "baseline": self.baseline} | row | {"pvalue": self.pvalue}]

    @property
    def _summary(self) -> str:
        return f"Pooled over {len(self._parts):,} segments"

    @property
    def _prediction(self) -> str:
        low, high = self.prediction_low, self.prediction_high
        return f"{self._figure(low).text} to {self._figure(high).text}" if low <= high else "NaN"

    def _methods(self) -> list[str]:
        what = self.metric if self.model is None else f"The difference in {self.metric}"
        refit = ", refitted by quasi-likelihood" * ("quasi" in self.method)
        return [
            f"{what} was pooled over {len(self._parts):,} segments on the {self.scale} scale, "
            f"with Paule and Mandel's random-effects estimate{refit}.",
            f"Its {100 * self.confidence_level:.10g}% interval is Hartung and Knapp's, held to at "
            "least the width of a common effect's.",
            "The prediction interval is the wider of Higgins's and one that averages over the "
            "confidence distribution of tau.",
        ]

    def _own_entries(self) -> list[Entry]:
        bounds = self.prediction_low, self.prediction_high
        pooled = entry_of("", "Pooled", self, has_segments=True)
        return [
            pooled,
            Entry("", "A new segment", self._prediction, math.nan, *bounds, pooled.dots, True),
        ]

    def _tables(self) -> Sequence[Table]:
        is_own = self.model is None
        row = {
            "metric": self.metric,
            "model": None if is_own else str(self.model),
            "value" if is_own else "difference": self._figure(self.value),
            **self._shown_interval(),
            "p": None if is_own else Figure(format_pvalue(self.pvalue)),
            "in a new segment": Figure(self._prediction),
            "I²": Figure(f"{self.i_squared:.0%}" if self.i_squared >= 0 else "NaN"),
            "tau": Figure(format_number(self.tau, 3)),
            "scale": self.scale,
        }
        against = "" if is_own else f": difference from {self.baseline}"
        return [Table.from_dicts([row], f"{self._summary}, with random effects{against}")]


class _Scale(NamedTuple):
    """`slope` is the derivative of `back`, in terms of the metric's own value."""

    name: str
    to: Callable[[Any], Any]
    back: Callable[[Any], Any]
    slope: Callable[[Any], Any]


_LOGIT = _Scale(
    "logit", lambda p: np.log(p / (1 - p)), lambda x: 1 / (1 + np.exp(-x)), lambda p: p * (1 - p)
)
_LOG = _Scale("log", np.log, np.exp, np.positive)
_IDENTITY = _Scale("identity", np.positive, np.positive, np.ones_like)


def _scale_of(spec: MetricSpec, like: Estimate) -> _Scale:
    if isinstance(like, Difference):
        return _IDENTITY
    if spec.bounds == (0, 1) and spec.needs != "probabilities":
        return _LOGIT
    return _LOG if spec.key in _RATIOS else _IDENTITY


def _corrected(successes: Any, trials: Any, is_needed: Any) -> tuple[Any, Any]:
    """A share and its trials, after half a count is added to each cell if one is empty."""
    return (successes + is_needed / 2) / (trials + is_needed), trials + is_needed


@quietly
def effect_of(part: Estimate, spec: MetricSpec) -> tuple[float, float]:
    """A segment's value and variance on the scale of pooling. Either may be NaN."""
    if not part.low < part.high:
        return math.nan, math.nan
    scale, rule, z = _scale_of(spec, part), part._smooth(), critical_value(part.confidence_level)
    value, error = np.float64(part.value), part.standard_error
    if isinstance(rule, Wilson) and scale is _LOGIT:
        share, n = _corrected(rule.successes, rule.trials, value in (0, 1))
        return scale.to(share), 1 / (n * share * (1 - share))
    if isinstance(rule, RatioInterval) and scale is _LOG:
        shares, n = np.array(rule.shares), np.array([min(rule.top_trials), min(rule.bottom_trials)])
        is_of_odds = spec.key == "dor"
        shares, n = _corrected(shares * n, n, np.isin(shares, [0, int(is_of_odds)]).any())
        if is_of_odds:
            return -np.diff(_LOGIT.to(shares))[0], (1 / (n * shares * (1 - shares))).sum()
        return -np.diff(np.log(shares))[0], ((1 - shares) / (n * shares)).sum()
    if scale is _LOGIT and value in (0, 1):
        # The trials at which Wilson's interval would be as long as this one.
        trials = z * z * (1 / (part.high - part.low) - 1)
        share, n = _corrected(value * trials, trials, True)
        return scale.to(share), 1 / (n * share * (1 - share))
    if scale is _LOG and value == 0:  # Half an event, among as many as the upper bound implies.
        return np.log(part.high / (2 * z * z)), 2.0
    if not error > 1e-9 * (part.high - part.low):  # The resamples agree, which proves nothing.
        error = (part.high - part.low) / (2 * z)
    return scale.to(value), (error / scale.slope(value)) ** 2


class _Fit(NamedTuple):
    """Paule and Mandel's fit. `between` is the variance of the true values."""

    effects: Array
    variances: Array
    between: float

    @classmethod
    def of(cls, effects: Array, variances: Array) -> "_Fit":
        from scipy.optimize import brentq

        def excess(between: float) -> float:
            return cls(effects, variances, between).dispersion - 1

        most = 2 * effects.var(ddof=1)
        between = brentq(excess, 0, most, xtol=1e-14 * most) if excess(0) > 0 else 0.0
        return cls(effects, variances, between)

    @property
    def weights(self) -> Array:
        return 1 / (self.variances + self.between)

    @property
    def centre(self) -> float:
        return float(np.average(self.effects, weights=self.weights))

    @property
    def dispersion(self) -> float:
        """Cochran's Q over its degrees of freedom."""
        return float(self.weights @ (self.effects - self.centre) ** 2 / (len(self.effects) - 1))

    @property
    def shrunk(self) -> Array:
        """The best guess at each segment's true value."""
        return self.centre + self.between * self.weights * (self.effects - self.centre)


def _by_quasi_likelihood(fit: _Fit, values: Array, scale: _Scale) -> _Fit:
    """Refit with each segment's variance at its shrunken value, and not at its own.

    A segment that is lucky has a larger variance on this scale, so the plain weights pull towards
    the unlucky ones. That bias does not shrink as segments are added.
    """
    per_slope = fit.variances * scale.slope(scale.back(fit.effects))
    guesses = fit.shrunk
    for _ in range(_MOST_STEPS):
        slopes = scale.slope(expected := scale.back(guesses))
        fit = _Fit.of(guesses + (values - expected) / slopes, per_slope / slopes)
        guesses = guesses + (step := (fit.shrunk - guesses).clip(-1, 1))
        if abs(step).max() < 1e-6:
            break
    return fit


def _predicted_reach(fit: _Fit, error: float, level: float) -> float:
    """Higgins's prediction interval, or a wider one that allows for the doubt about tau.

    Noisy segments often give a tau of 0, whatever their number. So the second averages over every
    tau that Q leaves possible.
    """
    from scipy.optimize import brentq
    from scipy.special import chdtrc, ndtr

    k, unit = len(fit.effects), fit.between + 1 / fit.weights.mean()
    usual = Welch(0, math.sqrt(fit.between + error**2), k - 2).bounds(critical_value(level))[1]
    fits = [fit._replace(between=own) for own in (0, *unit * np.geomspace(1e-3, 1e4, 400))]
    chances = np.diff(chdtrc(k - 1, [own.dispersion * (k - 1) for own in fits]), prepend=0)
    shared = max(error**2 - 1 / fit.weights.sum(), 0)
    spreads = np.sqrt([own.between + 1 / own.weights.sum() + shared for own in fits])

    def excess(reach: float) -> float:
        return float(2 * chances @ ndtr(-reach / spreads) - (1 - level))

    return float(brentq(excess, usual, 40 * spreads[-1]) if excess(usual) > 0 else usual)


def _fitted(effects: Array, values: Array, scale: _Scale, spec: MetricSpec) -> tuple[_Fit, str]:
    """The plain fit, unless its bias is more than slight, and the method's name."""
    fit = _Fit.of(*effects.T)
    if scale is _IDENTITY or spec.ratio or values.min() == values.max():
        return fit, _METHOD
    other = _by_quasi_likelihood(fit, values, scale)
    is_biased = abs(other.centre - fit.centre) * math.sqrt(fit.weights.sum()) > SLIGHT_BIAS
    return (other, f"{_METHOD}, quasi-likelihood") if is_biased else (fit, _METHOD)


@quietly
def pooled(
    parts: Mapping[Any, Estimate],
    effects: Array,
    whole: Estimate,
    spec: MetricSpec,
    *,
    share_groups: bool,
) -> Pooled:
    """`effects` has each part's `effect_of` in a row, and `whole` is the estimate of all rows."""
    scale, level, k = _scale_of(spec, whole), whole.confidence_level, len(parts)
    own, z = list(parts.values()), critical_value(level)
    values = each(own, "value")
    names: dict[str, Any] = {}
    if isinstance(whole, Difference):
        names = {"model": whole.model, "baseline": whole.baseline}
    centre = error = between = i_squared = bound = reach = math.nan
    method, bias = _METHOD, 0.0
    if k >= FEWEST_SEGMENTS:
        fit, method = _fitted(effects, values, scale, spec)
        weights, between, dispersion = fit.weights, fit.between, fit.dispersion
        i_squared = 1 - 1 / max(fit._replace(between=0).dispersion, 1)
        shares = weights / weights.sum()
        centre, bound = fit.centre, shares @ each(own, "error_bound")
        # Segments that agree by luck would make Hartung and Knapp's interval narrower than that of
        # a common effect, so it is held to that width.
        variance = max(dispersion, (z / Welch(0, 1, k - 1).bounds(z)[1]) ** 2) / weights.sum()
        if share_groups:  # What the same groups add to every segment does not show between them.
            moves = deviations(own)
            moves = np.nan_to_num(moves / moves.std(axis=1, keepdims=True))
            moves *= (shares * np.sqrt(fit.variances))[:, None]
            variance += max(moves.sum(axis=0).var() - moves.var(axis=1).sum(), 0)
        error = math.sqrt(variance)
        reach = _predicted_reach(fit, error, level)
        if not spec.profile.is_smooth:  # Noise inflates a maximum or a distance in every segment.
            drift = shares @ deviations(own).mean(axis=1)
            bias = likely_bias(drift, error * scale.slope(scale.back(centre)), spec)
    value, rule = np.array([scale.back(centre)]), Welch(np.array([centre]), error, k - 1)
    down, up = max(bias, 0), max(-bias, 0)
    low, high = map(scale.back, rule.bounds(z))
    is_plain = scale is _IDENTITY and not bias
    shown = rule if is_plain else Stretched(value, low - down, high + up, level)
    limits = limits_of_a_difference(spec) if names else spec.bounds
    statistics = Statistics(value, np.empty((1, 0)), np.nan_to_num([bound]), abs(value), limits)
    choices = [Choice(method, np.arange(1), shown)] * (k >= FEWEST_SEGMENTS)
    finished = finish(statistics, choices, level, is_tested=bool(names))
    finished = replace(finished, standard_error=error * scale.slope(value))
    low, high = scale.back(centre - reach) - down, scale.back(centre + reach) + up
    if k >= FEWEST_SEGMENTS and np.isinf(scale.to(values)).all() and not np.ptp(values):
        # All are at an end of the range, from which only the added half counts moved them.
        finished.statistics.value[:] = values[0]
        finished.low[:], low = np.minimum(finished.low, values[0]), min(low, values[0])
        finished.high[:], high = np.maximum(finished.high, values[0]), max(high, values[0])
    counts: dict[str, Any] = {"n": sum(part.n for part in own)}
    if whole.n_positive is not None:
        counts["n_positive"] = sum(part.n_positive or 0 for part in own)
    return Pooled(
        **finished.fields(0) | labels_of(whole) | counts | names,
        scale=scale.name,
        tau=math.sqrt(between),
        i_squared=i_squared,
        prediction_low=float(np.maximum(low - bound, limits[0])),
        prediction_high=float(np.minimum(high + bound, limits[1])),
        pvalue=float(finished.pvalue[0]) if names else math.nan,
        _over="segments",
        _parts=parts,
    )
