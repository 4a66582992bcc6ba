"""The stretch of a ranking in which resamples can put an operating point, cut into cells."""

from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.grain import Grain, definition_of
from fasteval._inputs.arrays import Array, ratio
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import Envelope
from fasteval._rows.cells import Edges, edges_at
from fasteval._rows.order import Sorted

_REACH = 7  # No resample moves a rate by more standard deviations.
_MOST_BORDERS = 8


def window_of(spec: MetricSpec, tp: Array, fp: Array, grain: Grain) -> Array:
    """The bins in which the operating point can fall."""
    window = definition_of(spec).window
    assert window is not None
    return window(Envelope.of(tp, fp, grain.spread, _REACH, grain.effective), *spec.parameters)


class Window(NamedTuple):
    """The cells in which an operating point can fall.

    The point is read at an edge, which can be up to a cell away from its true place.

    Attributes:
        borders: The positions where the window begins and ends.
        blur: The standard error that this adds, judged by the cell of the observed point.
        coarseness: That error as a share of the metric's standard error, judged by all the cells.
    """

    edges: Edges
    borders: Array
    blur: float
    coarseness: float

    @classmethod
    def of(cls, rows: Sorted, fine: Edges, spec: MetricSpec, grain: Grain) -> "Window":
        cells, n_cells = fine, grain.n_window_cells
        for _ in range(2):  # A window can be narrower than a bin, so the first only finds its bins.
            known = fine | cells
            inside = window_of(spec, known.tp, known.fp, grain)
            sides = (known.tp, known.fp)
            graded = grain.marks((own[-1] for own in sides), n_cells // 4)
            marks = (_marks(*pair, inside, n_cells) for pair in zip(sides, graded, strict=True))
            cells = edges_at(rows.ranking, *marks)
        borders = known.at(np.diff(inside, prepend=False, append=False))
        cells |= borders
        is_mixed, definition = rows.is_mixed(cells.positions), definition_of(spec)
        is_inside = inside[known.positions.searchsorted(cells.positions[:-1], "right") - 1]
        weights = cells.weights * is_inside[:, None]
        shares = np.nan_to_num(ratio(weights, weights.sum(axis=0)))[is_mixed]
        # One class's share is the chance of falling in a cell, and the other's is the miss there.
        misses = np.sqrt((shares[:, ::-1] * shares**2).sum(axis=0).max() / 3)
        blur = 0.0
        if definition.is_at_a_limit and definition.bin_errors:
            errors = definition.bin_errors(cells.tp, cells.fp, *spec.parameters)
            blur = float((errors * is_mixed * is_inside).max() / np.sqrt(12))
        return cls(cells, borders.positions[:_MOST_BORDERS], blur, 2 * _REACH * float(misses))


def _marks(cumulative: Array, graded: Array, inside: Array, n_even: int) -> Array:
    """Even marks along the weight of the bins `inside`, and the `graded` ones that fall there."""
    along = np.append(0, np.cumsum(np.diff(cumulative) * inside))
    wanted = np.linspace(0, along[-1], n_even + 1)[1:] if along[-1] else np.empty(0)
    bins = along.searchsorted(wanted) - 1
    even = cumulative[bins] + wanted - along[bins]
    return np.append(even, graded[inside[cumulative.searchsorted(graded) - 1]])
