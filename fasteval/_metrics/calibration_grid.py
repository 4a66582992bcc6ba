"""Fits and smoothers as functions of sums: the weight of each class at the nodes of a grid.

A first look at the probabilities gives the value itself, and places the nodes. Each row is then
shared between its two nodes, and a resample moves the value by as much as it moves the grid's.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._kernels.calibration import share_out
from fasteval._metrics.calibration_risks import Outcomes, Risks
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.sheets import IN_ORDER, CellSums, Sheets
from fasteval._rows.summands import Entries, Ranked, Summand, Terms


class Grid(ABC):
    nodes: Array

    @abstractmethod
    def place(self, probabilities: Array) -> Array:
        """The probabilities on the scale of the nodes."""

    @abstractmethod
    def read(self, sums: Array) -> Array:
        """Turn sums of shape (cells, resamples) into what the metrics read, resamples last."""

    def terms(self, entries: Entries) -> "GridTerms":
        n = len(entries.scores)
        cells, shares = np.empty((n, 2), np.int32), np.empty((n, 2))
        share_out(self.place(entries.scores), entries.positive, self.nodes, cells, shares)
        rows = np.arange(n, dtype=np.int32) if entries.rows is None else entries.rows
        terms = GridTerms(cells.ravel(), 2 * len(self.nodes) + 4, shares.ravel(), rows.repeat(2))
        terms.grid = self
        return terms

    def sums_of(self, probabilities: Array, weights: Array) -> Array:
        """The sums, of shape (cells, 1), of points with weights of (negatives, positives)."""
        terms = self.terms(Entries(probabilities, np.zeros(len(probabilities), np.uint8)))
        sums = np.zeros(terms.n_cells)
        for side in (0, 1):
            shares = terms.values * weights[:, side].repeat(2)
            sums += np.bincount(terms.cells + side, shares, terms.n_cells)
        return sums[:, None]


class GridTerms(Terms):
    grid: Grid

    def tally(self, sample: Sample, slots: Array = IN_ORDER, weights: Array = NOTHING) -> CellSums:
        return GridSums.of(self.grid, super().tally(sample, slots, weights))


@dataclass(frozen=True)
class GridSums(CellSums):
    """A tally whose sums are passed through `Grid.read`."""

    grid: Grid = field(kw_only=True)

    @classmethod
    def of(cls, grid: Grid, tally: CellSums) -> "GridSums":
        return cls(tally.cells, tally.n_cells, tally.units, tally.weights, grid=grid)

    @property
    def size(self) -> int:
        return super().size + 64 * self.n_cells

    def sums(self, sheets: Sheets) -> Array:
        return self.grid.read(super().sums(sheets))


@dataclass(frozen=True)
class OnAGrid(Summand):
    """A summand whose terms depend on a grid that is fitted to the data.

    `terms` needs all the rows of a segment. Where they come in parts, the `grid` of the whole is
    made first, and each part's terms come from that.
    """

    key: Ranked

    @abstractmethod
    def grid(self, risks: Risks) -> Grid: ...

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        """The rows' scores, in the form that the grid's `place` takes."""
        return self.key.probabilities(sample, model)

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        grid = self.grid(Risks.of(Outcomes.of(self.key, sample, model)))
        return [grid.terms(self.entries(sample, model))]


def evenly_by(cumulative: Array, n: int) -> Array:
    """The indexes at which an ascending array reaches each of n even marks, and its last."""
    marks = np.linspace(cumulative[0], cumulative[-1], n)
    return np.append(cumulative.searchsorted(marks), len(cumulative) - 1)
