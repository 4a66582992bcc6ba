"""A confidence band around the ROC curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fasteval._api.band_bounds import MOST_FOCI, CurveQuantiles, Trace, bounds_of
from fasteval._engine.ranked import RankedRows
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import read_numbers
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import flag
from fasteval._present.plots.canvas import Axes, short_name
from fasteval._present.plots.curves import Line, Ribbon, draw_roc
from fasteval._present.result import Result, Row
from fasteval._present.table import Table
from fasteval._rows.cells import ALL_RUNS
from fasteval._rows.sheets import OBSERVED
from fasteval._rows.sweep import Sweep

_DEFAULT_RATES = np.arange(101) / 100
_MOST_DOTS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Band(Result):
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
        errs_wide=True,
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
