"""From the resamples of any curve to its band, and the band of the ROC curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.ranked import RankedRows, RankingSampler
from fasteval._engine.resample import Statistic
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.columns import read_numbers
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import Caveats, InputError
from fasteval._inputs.limits import require_memory
from fasteval._inputs.options import flag
from fasteval._intervals import methods
from fasteval._intervals.enough import why_no_band
from fasteval._intervals.proportions import wilson_bounds
from fasteval._intervals.rules import critical_value, student
from fasteval._rows.order import ALL_RUNS
from fasteval._rows.sheets import OBSERVED, Sweep
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes, short_name
from fasteval._show.plots.curves import Line, Ribbon, draw_roc
from fasteval._show.result import Row
from fasteval._show.table import Table

MOST_FOCI = 128  # Up to this many points, the bins of scores are made finest near them.
FEW_ROWS = 10  # With fewer successes or failures, resamples vary a proportion too little.

_DEFAULT_RATES = np.arange(101) / 100
_MOST_DOTS = 20


class CurveQuantiles(NamedTuple):
    """Pointwise quantiles of the resampled curves.

    `errors` are the standard errors, and `tail` the probability beyond each bound. `positives` and
    `negatives` are the effective sizes of the classes.
    """

    low: Array
    high: Array
    errors: Array
    tail: float
    positives: float
    negatives: float

    def binomial(self, share: Array, trials: Array | float) -> tuple[Array, Array]:
        return wilson_bounds(share, trials, critical_value(1 - 2 * self.tail))

    def at_least_binomial(self, share: Array, trials: Array | float) -> tuple[Array, Array]:
        """The quantiles, widened to the Wilson interval where successes or failures are few."""
        least, most = self.binomial(share, trials)
        is_few = np.minimum(share, 1 - share) * trials < FEW_ROWS
        low = np.where(is_few, np.minimum(self.low, least), self.low)
        return low, np.where(is_few, np.maximum(self.high, most), self.high)

    def as_a_share(self, share: Array) -> tuple[Array, Array]:
        """Wilson's interval for a share with these standard errors.

        Those rest on its events, which give Student's t its degrees of freedom.
        """
        trials = np.maximum(np.nan_to_num(ratio(share * (1 - share), self.errors**2)), 1)
        events = np.maximum(np.minimum(share, 1 - share) * trials, FEW_ROWS)
        z = student(critical_value(1 - 2 * self.tail), events)
        is_known = (share > 0) & (share < 1) & (self.errors > 0)
        low, high = np.where(is_known, wilson_bounds(share, trials, z), share)
        return low, high


class Trace(NamedTuple):
    """A curve's heights at some points, and how to find them in resamples of the `sampled`."""

    value: Array
    sampled: RankingSampler
    statistic: Statistic
    widened: Callable[[CurveQuantiles], tuple[Array, Array]]


class Bounds(NamedTuple):
    low: Array
    high: Array
    method: str
    n_undefined: int
    warnings: tuple[str, ...]


def bounds_of(
    trace: Trace, ranked: RankedRows, settings: Settings, simultaneous: bool, names: tuple[str, str]
) -> Bounds:
    """Resample a curve for its band. `names` are the points' noun and argument, for messages."""
    n_points, remedy = len(trace.value), f"fewer {names[0]} as `{names[1]}`"
    subject = f"A band at {n_points:,} {names[0]}"
    require_memory(3 * 8 * n_points * settings.n_resamples, subject, f"Give {remedy}.")
    curves = trace.sampled.replicates(trace.statistic, n_points, settings, 8 * n_points)
    curves = curves[:, ~np.isnan(curves).any(axis=0)]
    caveats, n_undefined = Caveats(), settings.n_resamples - curves.shape[1]
    sizes = ranked.check_resamples("The band", settings, n_undefined, caveats)
    low = high = np.full(n_points, np.nan)
    if cause := why_no_band(ranked.sizes, curves.shape[1], settings):
        caveats.undefined(f"The band is NaN: {cause}.")
    else:
        tail = (1 - settings.confidence_level) / 2
        if simultaneous:
            tail = min(tail, _joint_tail(curves, 2 * tail))
            if round(tail * (curves.shape[1] + 1)) <= 2:
                caveats.add(
                    "The simultaneous band may be too narrow: it rests on the outermost resamples "
                    f"alone. Raise `n_resamples`, or give {remedy}."
                )
        low, high = np.quantile(curves, [tail, 1 - tail], axis=1, method="weibull")
        low, high = trace.widened(CurveQuantiles(low, high, curves.std(axis=1), tail, *sizes))
    return Bounds(low, high, trace.sampled.method("percentile"), n_undefined, caveats.issue())


def _joint_tail(curves: Array, risk: float) -> float:
    """The pointwise tail probability at which a share `risk` of the curves leave the band."""
    n = curves.shape[1]
    # A curve's depth is its most extreme rank at any point, counted from the nearer end.
    depths = np.full(n, n)
    for heights in curves:
        order = np.argsort(heights)
        ordered = heights[order]
        outer = np.minimum(
            ordered.searchsorted(ordered, "right"), n - ordered.searchsorted(ordered)
        )
        depths[order] = np.minimum(depths[order], outer)
    # Resampled curves are rougher than sampled ones and stray more, so go one rank further in.
    return (float(np.quantile(depths, risk, method="lower")) + 1) / (n + 1)


@dataclass(frozen=True, repr=False, eq=False)
class Band(Described):
    """The ROC curve at chosen false positive rates, as `Evaluation.roc_band` returns it.

    Attributes
    ----------
    fpr, tpr : ndarray
        The rates, and the curve's height at each. Tied scores of both classes make a diagonal.
    low, high : ndarray
        The confidence bounds of `tpr`.
    simultaneous : bool
        Whether the bounds hold at all the rates at once, not at each on its own.
    confidence_level : float
        How often they should hold.
    method : str
        How they were found.
    seed : int
        That of the evaluation.
    n_undefined : int
        The resamples that were left out for lacking a class.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> truth, score = [0] * 100 + [1] * 100, [*range(100), *range(50, 150)]
    >>> band = fe.evaluate(truth, y_score=score, rng=0).roc_band([0.1, 0.2])
    >>> band.tpr.round(2), (band.low < band.tpr).tolist()
    (array([0.6, 0.7]), [True, True])
    """

    fpr: Array
    tpr: Array
    low: Array
    high: Array
    simultaneous: bool
    confidence_level: float
    method: str
    seed: int
    n_undefined: int
    warnings: tuple[str, ...]

    @with_shared_options
    def plot(self, ax: "Axes | None" = None, *, label: Any = None) -> Axes:
        """Draw the curve at these rates within its band.

        Parameters
        ----------
        label : optional
            The curve's name in the legend.

        Returns
        -------
        matplotlib.axes.Axes
        """
        order = np.argsort(self.fpr)
        x, y = self.fpr[order], self.tpr[order]
        name = "ROC curve" if label is None else short_name(label)
        dots = (x, y) if len(x) <= _MOST_DOTS else None
        return draw_roc(ax, [Line(name, x, y, dots)], self._ribbon())

    def _ribbon(self) -> Ribbon:
        order, kind = np.argsort(self.fpr), "simultaneous" if self.simultaneous else "pointwise"
        label = f"{100 * self.confidence_level:.10g}% {kind} band"
        return Ribbon(label, self.fpr[order], self.low[order], self.high[order])

    def to_dicts(self) -> list[Row]:
        names = ("fpr", "tpr", "low", "high")
        columns = [getattr(self, name).tolist() for name in names]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _tables(self) -> Sequence[Table]:
        kind = "simultaneous" if self.simultaneous else "pointwise"
        title = f"ROC curve with a {kind} {100 * self.confidence_level:.10g}% band"
        return [Table.from_dicts(self.to_dicts(), title, [f"{self.method}; seed {self.seed}."])]

    def _methods(self) -> list[str]:
        how = (self.method, self.confidence_level, self.seed)
        return methods.of_a_band("ROC curve", *how, simultaneous=self.simultaneous)


def roc_band(ranked: RankedRows, settings: Settings, fpr: Any, simultaneous: Any) -> Band:
    simultaneous = flag(simultaneous, "simultaneous")
    given = _checked_rates(fpr)
    if not settings.n_resamples:
        raise InputError(
            'roc_band needs resamples. Evaluate with `n_resamples` above 0, and not "analytic".'
        )
    rates, position = np.unique(given, return_inverse=True)
    observed = Sweep(ranked.observed, OBSERVED)
    tpr = observed.sensitivities(rates)[:, 0]
    foci = rates * observed.totals[1, 0] if len(rates) <= MOST_FOCI else ()
    sampled = ranked.for_curve(ALL_RUNS, settings, (), list(foci))
    trace = Trace(
        tpr,
        sampled,
        lambda sheets: Sweep(sampled.ranking, sheets).sensitivities(rates),
        partial(_widened, rates, tpr),
    )
    found = bounds_of(trace, ranked, settings, simultaneous, ("rates", "fpr"))
    return Band(
        given,
        tpr[position],
        found.low[position],
        found.high[position],
        simultaneous,
        settings.confidence_level,
        found.method,
        settings.seed,
        found.n_undefined,
        found.warnings,
    )


def _checked_rates(fpr: Any) -> Array:
    if fpr is None:
        return _DEFAULT_RATES
    rates = read_numbers([fpr] if np.isscalar(fpr) else fpr, "fpr").astype(float)
    if rates.min() < 0 or rates.max() > 1:
        raise InputError(
            f"`fpr` runs from {rates.min():g} to {rates.max():g}. Give rates from 0 to 1."
        )
    return rates


def _widened(rates: Array, tpr: Array, quantiles: CurveQuantiles) -> tuple[Array, Array]:
    """The band's bounds, widened where resamples understate the uncertainty.

    With few true positives or false negatives, the band is at least the Wilson interval. At a
    rate so extreme that the sample may well hold no negative beyond it, a bound goes to 0 or 1.
    """
    positives, negatives, tail = quantiles.positives, quantiles.negatives, quantiles.tail
    low, high = quantiles.at_least_binomial(tpr, positives)
    low[(1 - rates) ** negatives > tail] = 0
    high[rates**negatives > tail] = 1
    low[rates == 1] = 1
    return np.clip(low, 0, tpr), np.clip(high, tpr, 1)
