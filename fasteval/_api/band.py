"""A confidence band around the ROC curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasteval._bootstrap.ranked import RankedRows
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.sizes import LEAST_UNITS
from fasteval._inference.intervals import wilson_bounds
from fasteval._inputs.arrays import Array
from fasteval._inputs.columns import read_numbers
from fasteval._inputs.errors import Caveats, InputError
from fasteval._inputs.limits import require_memory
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
_MOST_FOCI = 128
_FEW_POSITIVES = 10
_ENOUGH_FOR_JOINT = 150


@dataclass(frozen=True, repr=False, eq=False)
class Band(Result):
    """The ROC curve at chosen false positive rates, between two confidence bounds.

    Attributes:
        tpr: The curve's height. Tied scores of both classes make a diagonal, as when it is drawn.
        simultaneous: Whether the bounds hold at all the rates at once, not at each on its own.
        n_undefined: The resamples that were left out for lacking a class.
        warnings: The warnings that the call issued.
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

    def plot(self, ax: "Axes | None" = None, *, label: Any = None) -> Axes:
        """Draw the curve at these rates within its band. `label` names it in the legend."""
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
    require_memory(
        3 * 8 * len(rates) * settings.n_resamples,
        f"A band at {len(rates):,} rates",
        "Give fewer rates as `fpr`.",
    )
    observed = Sweep(ranked.observed, OBSERVED)
    tpr = observed.sensitivities(rates)[:, 0]
    foci = rates * observed.totals[1, 0] if len(rates) <= _MOST_FOCI else ()
    drawable = ranked.for_curve(ALL_RUNS, settings, (), list(foci))
    curves = drawable.replicates(
        lambda sheets: Sweep(drawable.ranking, sheets).sensitivities(rates), settings, len(rates)
    )
    curves = curves[:, ~np.isnan(curves[0])]
    caveats, n_undefined = Caveats(), settings.n_resamples - curves.shape[1]
    sizes = ranked.check_resamples("The band", settings, n_undefined, caveats)
    low = high = np.full(len(rates), np.nan)
    if curves.size:
        tail = (1 - settings.confidence_level) / 2
        if simultaneous:
            tail = min(tail, _joint_tail(curves, 2 * tail))
            _check_joint_band(tail * (curves.shape[1] + 1), min(sizes), caveats)
        low, high = _bounds(rates, tpr, curves, tail, *sizes)
    return Band(
        given,
        tpr[position],
        low[position],
        high[position],
        simultaneous,
        settings.confidence_level,
        drawable.method("percentile"),
        settings.seed,
        n_undefined,
        caveats.issue(),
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


def _joint_tail(curves: Array, risk: float) -> float:
    """The share to leave in each tail at each rate, so that `risk` of the curves leave anywhere."""
    n = curves.shape[1]
    depths = np.full(n, n)  # a curve's fewest others, itself included, as far out at some rate
    for heights in curves:
        order = np.argsort(heights)
        ordered = heights[order]
        outer = np.minimum(
            ordered.searchsorted(ordered, "right"), n - ordered.searchsorted(ordered)
        )
        depths[order] = np.minimum(depths[order], outer)
    # One rank further in, as resampled curves are rougher than sampled ones and so stray more.
    return (float(np.quantile(depths, risk, method="lower")) + 1) / (n + 1)


def _check_joint_band(n_outside: float, n_units: float, caveats: Caveats) -> None:
    if round(n_outside) <= 2:
        caveats.add(
            "The simultaneous band may be too narrow: it rests on the outermost resamples alone. "
            "Raise `n_resamples`, or give fewer rates as `fpr`."
        )
    elif LEAST_UNITS <= n_units < _ENOUGH_FOR_JOINT:
        caveats.add(
            "The simultaneous band errs on the wide side with fewer than "
            f"{_ENOUGH_FOR_JOINT} independent rows or groups in a class."
        )


def _bounds(
    rates: Array, tpr: Array, curves: Array, tail: float, positives: float, negatives: float
) -> tuple[Array, Array]:
    """The resamples' quantiles, widened where few rows leave them no room to vary.

    Where few positives lie on one side, the curve is at least as uncertain as their proportion.
    At a rate beyond which the sample may well hold no negative, it can lie anywhere on that side.
    """
    low, high = np.quantile(curves, [tail, 1 - tail], axis=1, method="weibull")
    least, most = wilson_bounds(tpr, positives, 1 - 2 * tail)
    few = np.minimum(tpr, 1 - tpr) * positives < _FEW_POSITIVES
    low[few], high[few] = np.minimum(low, least)[few], np.maximum(high, most)[few]
    low[(1 - rates) ** negatives > tail] = 0
    high[rates**negatives > tail] = 1
    low[rates == 1] = 1
    return np.clip(low, 0, tpr), np.clip(high, tpr, 1)
