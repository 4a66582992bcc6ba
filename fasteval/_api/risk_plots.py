"""The plots that an Evaluation and a Comparison draw from the rows that they keep."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fasteval._api.curve_estimate import (
    CurveEstimate,
    plot_traced,
    why_not_probabilities,
    without_band,
)
from fasteval._api.curve_plots import point_label
from fasteval._api.point import Point
from fasteval._api.spread import edges_for, histogram_of
from fasteval._engine.ranked import RankedRows
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import ratio
from fasteval._inputs.errors import InputError
from fasteval._kernels.steps import POSITIVE
from fasteval._metrics.confusion import trusted
from fasteval._present.plots.canvas import Axes, short_names
from fasteval._present.plots.curves import Mark, Ribbon
from fasteval._present.plots.risks import draw_distributions
from fasteval._rows.counting import count_codes
from fasteval._rows.keys import checked_threshold

RISK_KINDS = ("calibration", "decision", "distribution")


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
