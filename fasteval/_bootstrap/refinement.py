"""Bound the error from the unknown order inside a histogram's bins, and plan how to split them."""

from collections.abc import Mapping

import numpy as np

from fasteval._bootstrap.grain import POINT, Grain, definition_of, kind_of
from fasteval._bootstrap.window import window_of
from fasteval._inputs.arrays import Array, ratio
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.histogram import Histogram

_PIECES_FOR_NO_ERROR = 256
_PIECES_PER_CELL = 16


def error_bound(histogram: Histogram, spec: MetricSpec) -> float:
    errors = _errors(histogram, spec)
    return float(errors.max() if kind_of(spec) == POINT else errors.sum())


def pieces_for_values(histogram: Histogram, wanted: Mapping[MetricSpec, float]) -> Array:
    """Into how many pieces to cut each bin, for bounds as small as those `wanted`."""
    pieces = np.ones(len(histogram))
    for spec, bound in wanted.items():
        errors = _errors(histogram, spec)
        if not bound:
            own = np.where(errors > 0, _PIECES_FOR_NO_ERROR, 1)
        elif kind_of(spec) == POINT:
            own = np.where(errors > bound, 4 * errors / bound, 1)
        else:  # m pieces leave 1/m of a bin's error, so m in proportion to its root is cheapest.
            roots = np.sqrt(errors)
            own = roots * (roots.sum() / bound) * (errors.sum() > bound)
        pieces = np.maximum(pieces, own)
    return pieces


def pieces_for_resampling(histogram: Histogram, specs: list[MetricSpec], grain: Grain) -> Array:
    """Into how many pieces to cut each bin, so that a stand-in of that grain can be built."""
    weights = histogram.weights
    if not weights.any(axis=0).all():
        return np.ones(len(histogram))
    pieces = 2 * grain.fineness * weights / weights.sum(axis=0)
    for spec in (spec for spec in specs if kind_of(spec) == POINT):
        inside = weights * window_of(spec, *histogram.curve(), grain)[:, None]
        cells = np.nan_to_num(ratio(inside, inside.sum(axis=0))) * grain.n_window_cells
        pieces = np.maximum(pieces, np.where(cells > 1, cells * _PIECES_PER_CELL, 1))
    return pieces.max(axis=1)


def likely_error(histogram: Histogram, spec: MetricSpec, value: float, grain: Grain) -> float:
    """A guess at the standard error, from before there are any resamples."""
    totals, influence = histogram.weights.sum(axis=0), definition_of(spec).influence
    if not totals.all() or np.isnan(value):
        return np.inf
    if influence is None:
        return float(np.sqrt(max(value * min(spec.bounds[1] - value, 1), 0) / max(grain.spread)))
    ranking = histogram.sorted().ranking
    squares = (influence(ranking, totals, *spec.parameters) ** 2 * histogram.weights).sum(axis=0)
    return float(np.sqrt(squares @ (totals / grain.spread)))


def _errors(histogram: Histogram, spec: MetricSpec) -> Array:
    """The most that each bin's inner order can move the metric from its value with ties."""
    tp, fp = histogram.curve()
    bin_errors = definition_of(spec).bin_errors
    if not (tp[-1] and fp[-1]) or bin_errors is None:
        return np.zeros(len(histogram))
    return bin_errors(tp, fp, *spec.parameters) * histogram.is_mixed
