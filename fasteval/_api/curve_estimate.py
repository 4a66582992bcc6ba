"""Precision-recall, calibration and decision curves, each within a confidence band."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fasteval._api import traces
from fasteval._api.band import Bounds, bounds_of
from fasteval._api.plots import point_label
from fasteval._api.point import Point
from fasteval._api.traces import binned_points, edges_for, histogram_of, upper_end
from fasteval._engine.ranked import RankedRows
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.columns import read_numbers
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import choice, flag
from fasteval._intervals import methods
from fasteval._kernels.steps import POSITIVE
from fasteval._metrics.confusion import trusted
from fasteval._rows.counting import count_codes
from fasteval._rows.scores import checked_threshold
from fasteval._show.described import Described
from fasteval._show.plots import curves
from fasteval._show.plots.canvas import Axes, short_names
from fasteval._show.plots.curves import (
    Mark,
    Ribbon,
    RiskShares,
    draw_calibration,
    draw_decision,
    draw_distributions,
)
from fasteval._show.result import Row
from fasteval._show.table import Table

CurveKind: TypeAlias = Literal["precision_recall", "calibration", "decision"]

# By kind: what the curve, its x and its value are called.
NAMES = {
    "precision_recall": ("Precision-recall curve", "recall", "precision"),
    "calibration": ("Calibration curve", "predicted probability", "observed proportion"),
    "decision": ("Decision curve", "threshold", "net benefit"),
}

_MOST_DOTS = 20
_RARE = 0.2  # If few probabilities exceed this, a decision curve's thresholds stop short of 1.

RISK_KINDS = ("calibration", "decision", "distribution")


@dataclass(frozen=True, repr=False, eq=False)
class CurveEstimate(Described):
    """A curve at chosen points, between two confidence bounds. `Evaluation.curve` makes it.

    Attributes
    ----------
    kind : {"precision_recall", "calibration", "decision"}
        Which curve it is.
    x : ndarray
        The recalls, predicted probabilities or thresholds.
    value : ndarray
        The precision, smoothed proportion of positives or net benefit at each.
    low, high : ndarray
        The band, which is NaN if nothing was resampled.
    prevalence : float
        The share of positives: the precision of chance, and what treating all would find.
    model : object
        The model's name in a comparison, and otherwise None.
    simultaneous : bool
        Whether the bounds hold at all the points at once, not at each on its own.
    confidence_level : float
        How often they should hold.
    method : str
        How they were found.
    seed : int
        That of the evaluation or the comparison.
    n_undefined : int
        The resamples that were left out because the curve is undefined in them.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> truth, score = [0] * 100 + [1] * 100, [*range(100), *range(50, 150)]
    >>> curve = fe.evaluate(truth, y_score=score, rng=0).curve("precision_recall", [0.4, 0.8])
    >>> curve.value.round(2), curve.prevalence
    (array([1.  , 0.73]), 0.5)
    """

    kind: str
    x: Array
    value: Array
    low: Array
    high: Array
    prevalence: float
    model: Any
    simultaneous: bool
    confidence_level: float
    method: str
    seed: int
    n_undefined: int
    warnings: tuple[str, ...]
    _upper_end: float = 1.0  # where a plot's axis of probabilities ends
    _histogram: tuple[Array, ...] | None = None
    _binned_points: tuple[Array, Array] | None = None

    def plot(self, ax: "Axes | None" = None, *, label: Any = None) -> Axes:
        """Draw the curve within its band.

        A calibration plot adds the diagonal, the observed proportion in each tenth of the rows,
        and each class's histogram. A decision curve adds treating all and treating none.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default on a new figure.
        label : optional
            The curve's name in the legend; by default the model's.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plot_traced(ax, [(self.model if label is None else label, self)], self._ribbon())

    def to_dicts(self) -> list[Row]:
        """A row for each point.

        Returns
        -------
        list of dict
        """
        names = ("x", "value", "low", "high")
        columns = [getattr(self, name).tolist() for name in names]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _methods(self) -> list[str]:
        how, name = (self.method, self.confidence_level, self.seed), self.kind.replace("_", "-")
        return methods.of_a_band(f"{name} curve", *how, simultaneous=self.simultaneous)

    def _ribbon(self) -> curves.Ribbon | None:
        order = np.argsort(self.x)
        ribbon = curves.Ribbon(self._band_name, self.x[order], self.low[order], self.high[order])
        return None if self.method == "none" else ribbon

    @property
    def _band_name(self) -> str:
        kind = "simultaneous" if self.simultaneous else "pointwise"
        return f"{100 * self.confidence_level:.10g}% {kind} band"

    def _tables(self) -> Sequence[Table]:
        title, x, value = NAMES[self.kind]
        title += "" if self.model is None else f" of {self.model}"
        rows = [{x: row.pop("x"), value: row.pop("value")} | row for row in self.to_dicts()]
        if self.method == "none":
            return [Table.from_dicts([row | {"low": None, "high": None} for row in rows], title)]
        notes = [f"{self.method}; seed {self.seed}."]
        return [Table.from_dicts(rows, f"{title}, with a {self._band_name}", notes)]


def curve_estimate(
    ranked: RankedRows,
    settings: Settings,
    kind: Any,
    at: Any = None,
    simultaneous: Any = False,
    *,
    model: Any = None,
) -> CurveEstimate:
    if kind == "roc":
        raise InputError("The ROC curve's band comes from `roc_band()` of an Evaluation.")
    kind, simultaneous = choice(kind, "kind", tuple(NAMES)), flag(simultaneous, "simultaneous")
    positives, negatives = ranked.observed.totals()
    if not (positives and negatives):
        absent = "negative" if positives else "positive"
        raise InputError(f"There is no curve: no row is truly {absent}. Give both classes.")
    if kind != "precision_recall" and (reason := why_not_probabilities(ranked)):
        raise InputError(f"A {NAMES[kind][0].lower()} needs probabilities, but {reason}.")
    top = 1.0 if kind == "precision_recall" else upper_end(ranked)
    spread = traces.risks_of(ranked) if kind == "calibration" else None
    given = _default_points(kind, top, spread) if at is None else _checked_points(at, kind)
    points, position = np.unique(given, return_inverse=True)
    if spread is None:
        is_inside = np.ones(len(points), bool)
        trace = traces.decision if kind == "decision" else traces.precision_recall
        value, make_trace = trace(ranked, points)
    else:
        lowest, highest = _score_range(ranked)
        is_inside = (at is None) | ((points >= lowest) & (points <= highest))
        if not is_inside.any():
            raise InputError(
                f"The probabilities run from {lowest:g} to {highest:g}, and a calibration curve "
                "says nothing beyond them. Give `at` within that range."
            )
        within = points[is_inside].clip(*spread.probabilities[[0, -1]])
        value, make_trace = traces.calibration(ranked, spread, within)
    found = Bounds(value * np.nan, value * np.nan, "none", 0, ())
    if settings.n_resamples:
        found = bounds_of(make_trace(settings), ranked, settings, simultaneous, ("points", "at"))
    heights = np.full((3, len(points)), np.nan)
    heights[:, is_inside] = value, found.low, found.high
    value, low, high = heights[:, position]
    return CurveEstimate(
        kind,
        given,
        value,
        low,
        high,
        float(positives / (positives + negatives)),
        model,
        simultaneous,
        settings.confidence_level,
        found.method,
        settings.seed,
        found.n_undefined,
        found.warnings,
        top if at is None else float(max(points[-1], top * (kind == "calibration")) or top),
        None if spread is None else tuple(histogram_of(ranked, np.linspace(0, top, 51))),
        None if spread is None else binned_points(spread),
    )


def without_band(
    ranked: RankedRows, settings: Settings, kind: str, at: Any = None
) -> CurveEstimate:
    return curve_estimate(ranked, replace(settings, n_resamples=0), kind, at)


def why_not_probabilities(ranked: RankedRows) -> str | None:
    if ranked.is_negated:
        return "`lower_is_positive` makes the scores a marker. Give 1 - p in place of that option"
    lowest, highest = _score_range(ranked)
    if lowest >= 0 and highest <= 1:
        return None
    return f"the scores run from {lowest:g} to {highest:g}. Convert them to lie from 0 to 1"


def _score_range(ranked: RankedRows) -> Any:
    return ranked.order.scale.scores(ranked.order.keys[[-1, 0]]).tolist()


def plot_traced(
    ax: "Axes | None",
    named: Sequence[tuple[Any, CurveEstimate]],
    ribbon: curves.Ribbon | None = None,
    marks: Sequence[curves.Mark | None] = (),
) -> Axes:
    """Curves of one kind, each with its label."""
    first, lines = named[0][1], []
    names = short_names(NAMES[first.kind][0] if label is None else label for label, _ in named)
    for name, (_, own), mark in zip(names, named, marks or [None] * len(named), strict=True):
        order = np.argsort(own.x)
        x, y = own.x[order], own.value[order]
        dots = own._binned_points or ((x, y) if len(x) <= _MOST_DOTS else None)
        lines.append(curves.Line(name, x, y, dots, mark))
    if first.kind == "precision_recall":
        return curves.draw_precision_recall(ax, lines, first.prevalence, ribbon, "default")
    top = max([own._upper_end for _, own in named] + [mark.x for mark in marks if mark])
    if first.kind == "decision":
        return draw_decision(ax, lines, first.prevalence, top, ribbon)
    histograms = [RiskShares(*own._histogram) for _, own in named if own._histogram]
    return draw_calibration(ax, lines, histograms, top, ribbon)


def _default_points(kind: str, top: float, spread: Any) -> Array:
    if kind == "calibration":
        lowest, highest = spread.probabilities[[0, -1]]
        return np.unique(np.linspace(lowest, min(highest, top), 101))
    if kind == "decision":
        step = 0.01 if top > _RARE else top / 100
        return np.array([float(f"{step * index:.6g}") for index in range(1, 100)])
    return np.arange(1, 101) / 100


def _checked_points(at: Any, kind: str) -> Array:
    points = read_numbers([at] if np.isscalar(at) else at, "at").astype(float)
    lowest, highest = points.min(), points.max()
    if lowest < 0 or highest > 1 or (kind == "decision" and highest == 1):
        allowed = "at least 0 and below 1" if kind == "decision" else "from 0 to 1"
        raise InputError(
            f"`at` runs from {lowest:g} to {highest:g}, but a {NAMES[kind][1]} must be {allowed}."
        )
    return points


class Shown(NamedTuple):
    """One model's rows, and the point to mark."""

    label: Any
    ranked: RankedRows
    point: Point | None


def point_of(point: Any, ranked: RankedRows) -> Point | None:
    """A `Point` as it is, or the `Point` at a threshold that is in the user's own units."""
    if point is None or isinstance(point, Point):
        return point
    if not isinstance(point, numbers.Real):
        raise InputError(
            f"`point` must be what best_threshold() returns, or a threshold, not {point!r:.60}."
        )
    threshold = checked_threshold(point, "point")
    stop = ranked.n_reaching(ranked.turned(threshold))
    positive, weights = ranked.order.flags & POSITIVE, ranked.design.observed_weights
    rest, called = (
        count_codes(positive[rows], 2, weights[rows]) for rows in (slice(stop, None), slice(stop))
    )
    matrix = np.column_stack([rest, called])
    specificity, sensitivity = ratio(matrix.diagonal(), matrix.sum(axis=1)).tolist()
    return Point("", None, threshold, sensitivity, specificity, trusted(matrix, ranked.classes))


def plot_risks(
    ax: "Axes | None", kind: str, shown: Sequence[Shown], settings: Settings, ribbon: Ribbon | None
) -> Axes:
    if kind == "distribution":
        return _plot_distributions(ax, shown)
    named = [(own.label, without_band(own.ranked, settings, kind)) for own in shown]
    marks = [_mark(own, curve, settings) for own, (_, curve) in zip(shown, named, strict=True)]
    return plot_traced(ax, named, ribbon, marks)


def _mark(shown: Shown, curve: CurveEstimate, settings: Settings) -> Mark | None:
    """The mark of the model's threshold on its curve, or None if it lies beyond the curve."""
    if shown.point is None or shown.point.threshold is None:
        return None
    at = float(shown.point.threshold)
    if not (0 <= at < 1 if curve.kind == "decision" else curve.x[0] <= at <= curve.x[-1]):
        return None
    value = without_band(shown.ranked, settings, curve.kind, at).value[0]
    return Mark(point_label(shown.point), at, float(value))


def _plot_distributions(ax: "Axes | None", shown: Sequence[Shown]) -> Axes:
    first = shown[0].ranked
    if not first.observed.totals().all():
        raise InputError("There are no two distributions to draw: one class never occurs.")
    are_probabilities = not any(why_not_probabilities(s.ranked) for s in shown)
    edges = edges_for([own.ranked for own in shown], are_probabilities=are_probabilities)
    histograms = [histogram_of(own.ranked, edges) for own in shown]
    marks = [
        (point_label(own.point), float(own.point.threshold))
        if own.point is not None and own.point.threshold is not None
        else None
        for own in shown
    ]
    names = short_names("" if own.label is None else own.label for own in shown)
    negative, positive = short_names(first.classes.labels)
    classes = [f"Negatives ({negative})", f"Positives ({positive})"]
    x_label = "Predicted probability" if are_probabilities else "Score"
    return draw_distributions(ax, names, histograms, classes, x_label, marks)
