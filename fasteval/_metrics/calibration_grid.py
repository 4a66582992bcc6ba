"""Fits and smoothers as functions of sums: the weight of each class at the nodes of a grid.

A first look at the probabilities gives the value itself, and places the nodes. Each row is then
shared between its two nodes, and a resample moves the value by as much as it moves the grid's.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, stretches
from fasteval._kernels.calibration import share_out, sketch
from fasteval._rows.counting import at_rows
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.scores import sigmoid
from fasteval._rows.sheets import IN_ORDER, CellSums, Sheets
from fasteval._rows.summands import Entries, Ranked, Summand, Terms

_N_CELLS = 1 << 15
_LEAST_MIDDLE_CELLS = 256
_MIDDLE = (0.35, 0.65)  # Any two thirds of the rows, such as a smoother's window, include these.
_FINEST_SCALE = 1e-9
_ROWS_AT_ONCE = 1 << 18


def logit(probabilities: Array) -> Array:
    odds = np.subtract(1, probabilities, dtype=float)
    with np.errstate(divide="ignore"):
        return np.log(np.divide(probabilities, odds, out=odds), out=odds)


def expit(logits: Array) -> Array:
    odds = np.exp(-abs(logits))
    return np.where(logits > 0, 1, odds) / (1 + odds)


class Outcomes(NamedTuple):
    """Probabilities or logits, with a byte that marks each positive. Empty `weights` are all 1."""

    scores: Array
    positive: Array
    weights: Array
    n_observations: int
    are_logits: bool = False

    @classmethod
    def of(cls, key: Ranked, sample: Sample, model: Predictions) -> "Outcomes":
        entries, design = key.entries(sample, model), sample.design
        n = len(entries.scores)
        if design.frequency is not None:
            n = int(at_rows(design.frequency, entries.rows).sum())
        weights = at_rows(design.observed_weights, entries.rows)
        return cls(entries.scores, entries.positive, weights, n, model.are_logits)


@dataclass(frozen=True)
class Risks:
    """Distinct probabilities in ascending order, with the weight of (negatives, positives).

    Where logits were given, `of_logits` holds the distinct logits in the same way. It keeps apart
    those whose probabilities round to one number.
    """

    probabilities: Array
    weights: Array
    n_observations: int
    of_logits: "Risks | None" = None

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Risks":
        if len(outcomes.scores) <= _N_CELLS:
            return cls.of_each(outcomes)
        return Sketch.in_focus(outcomes).risks()

    @classmethod
    def of_each(cls, outcomes: Outcomes) -> "Risks":
        scores, positive, weights, n, are_logits = outcomes
        if are_logits:
            risks = cls.of_each(Outcomes(sigmoid(scores), positive, weights, n))
            return replace(risks, of_logits=cls.of_each(Outcomes(scores, positive, weights, n)))
        distinct, places = np.unique(scores.astype(float), return_inverse=True)
        cells = 2 * places + positive
        sums = np.bincount(cells, weights if len(weights) else None, 2 * len(distinct))
        by_class = sums.reshape(-1, 2).astype(float)
        occurs = by_class.any(axis=1)
        return cls(distinct[occurs], by_class[occurs], n)


class Lens(NamedTuple):
    """The logit at which a sketch's cells are narrowest, and the scale on which they widen."""

    centre: float = 0.0
    scale: float = 4.0


@dataclass(frozen=True)
class Sketch:
    """The occupied rows of the table that the kernel `sketch` fills."""

    lens: Lens
    cells: Array
    table: Array
    n_observations: int
    are_logits: bool

    @classmethod
    def of(cls, lens: Lens, outcomes: Outcomes) -> "Sketch":
        scores, positive, weights, n, are_logits = outcomes
        table = _blank()
        for rows in stretches(len(scores), _ROWS_AT_ONCE):
            logits = scores[rows].astype(float) if are_logits else logit(scores[rows])
            sketch(logits, positive[rows], weights[rows].astype(float), *lens, table)
        return cls._occupied(lens, table.reshape(-1, 4), n, are_logits)

    @classmethod
    def in_focus(cls, outcomes: Outcomes) -> "Sketch":
        found = cls.of(Lens(), outcomes)
        while lens := found.closer_lens():
            found = cls.of(lens, outcomes)
        return found

    @classmethod
    def _occupied(cls, lens: Lens, table: Array, n: int, are_logits: bool) -> "Sketch":
        cells = np.flatnonzero(table[:, 0])
        return cls(lens, cells, table.take(cells, axis=0), n, are_logits)

    def __add__(self, other: "Sketch") -> "Sketch":
        table = _blank().reshape(-1, 4)
        table[self.cells] = self.table
        both = table.take(other.cells, axis=0)
        for column, join in enumerate((np.add, np.add, np.minimum, np.maximum)):
            join(both[:, column], other.table[:, column], out=both[:, column])
        table[other.cells] = both
        n = self.n_observations + other.n_observations
        return self._occupied(self.lens, table, n, self.are_logits)

    def closer_lens(self) -> Lens | None:
        """A lens for a finer sketch, or None if this one resolves the middle rows well enough."""
        is_finite = np.isfinite(self.table[:, 1])
        if not is_finite.any():
            return None
        cells, (weights, _, least, most) = self.cells[is_finite] >> 1, self.table[is_finite].T
        cumulative = weights.cumsum()
        first, last = cells[cumulative.searchsorted(np.multiply(_MIDDLE, cumulative[-1]))]
        inside = (cells >= first) & (cells <= last)
        if last - first >= _LEAST_MIDDLE_CELLS or (least == most)[inside].all():
            return None
        low, high = float(least[inside].min()), float(most[inside].max())
        scale = max(high - low, _FINEST_SCALE)
        is_new = self.lens == Lens() or scale < self.lens.scale / 2
        return Lens((low + high) / 2, scale) if is_new else None

    def risks(self) -> Risks:
        """The rows of each cell and class are put at their mean logit."""
        weights, sums, least, most = self.table.T
        means = np.clip(sums / weights, least, most)
        if self.are_logits:
            return Risks.of_each(
                Outcomes(means, self.cells & 1, weights, self.n_observations, True)
            )
        # Only a probability of exactly 0 or 1 may come back as one.
        scores = np.clip(expit(means), np.nextafter(0, 1), np.nextafter(1, 0))
        scores = np.where(np.isinf(means), means > 0, scores)
        return Risks.of_each(Outcomes(scores, self.cells & 1, weights, self.n_observations))


def _blank() -> Array:
    return np.tile([0, 0, np.inf, -np.inf], (_N_CELLS + 2, 2, 1))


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
    def grid(self, risks: Risks, nodes: Array | None = None) -> Grid:
        """The grid for these risks, on `nodes` if those had to be placed beforehand."""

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
