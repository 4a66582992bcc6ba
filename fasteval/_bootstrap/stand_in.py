"""A short ranking over buckets that varies under resampling as a long one does.

An area is nearly linear in the rows, except at the two ends of the ranking, where few rows decide
it. So only the ends are resampled as a ranking, and the other rows add their influence. An
operating point is not linear anywhere, but only the window in which it can fall needs any detail.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.buckets import Dealer
from fasteval._bootstrap.grain import AREA, POINT, Grain, Pair, definition_of, kind_of
from fasteval._bootstrap.sums import Sums
from fasteval._bootstrap.window import Window
from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.cells import Edges, edges_at
from fasteval._rows.locator import Locator
from fasteval._rows.order import Sorted
from fasteval._rows.picking import at_rows
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import OBSERVED, Ranking, flags_of
from fasteval._rows.summands import Ranked
from fasteval._rows.sweep import Sweep

_CELLS, _LIVE_UNITS = 128, 256  # for each class
_FEWER_AMONG_MANY = 4


class Cut(NamedTuple):
    """A ranking cut into cells, each one class of one bin. Only `live` cells are resampled."""

    edges: Edges
    live: Array

    def cell_of(self, fine: Edges) -> Array:
        """The cell that holds each place (2 * bin + class) of the finer bins."""
        steps = self.edges.positions.searchsorted(fine.positions[:-1], "right") - 1
        return (2 * steps[:, None] + np.arange(2)).ravel()

    def ranking(self, sums: Sums, slots: Array) -> Ranking:
        weights = self.edges.weights.ravel()
        (held,) = np.nonzero(~self.live & (weights > 0))
        constant = (held, np.full(len(held), -1), weights[held])
        cells, buckets, values = map(np.concatenate, zip(sums.entries(), constant, strict=True))
        order = np.argsort(cells, kind="stable")
        cells = cells[order]
        return Ranking(flags_of(cells >> 1, cells & 1), slots[buckets[order]], values[order])


class Folded(NamedTuple):
    """The live cells of each cut, and each metric's residual, by bucket."""

    cuts: Mapping[str, Sums]
    residuals: Mapping[str, Sums]

    def plus(self, other: "Folded") -> "Folded":
        cuts = {kind: own + other.cuts[kind] for kind, own in self.cuts.items()}
        return Folded(
            cuts, {name: own + other.residuals[name] for name, own in self.residuals.items()}
        )


class Folder(NamedTuple):
    """What a worker needs to fold its rows into a stand-in.

    `cells` and `residuals` are indexed by place (2 * bin + class). A cell of -1 is not live.

    Attributes:
        shares: About what share of the rows each cell gets.
    """

    model: int
    key: Ranked
    dealer: Dealer
    locator: Locator
    cells: Mapping[str, Array]
    shares: Mapping[str, Array]
    residuals: Mapping[str, Array]

    def fold(self, sample: Sample) -> Folded:
        entries = self.key.entries(sample, sample.models[self.model])
        places, layers = self.locator.places(entries.scores, entries.positive), []
        for layer in self.dealer.layers(sample):
            buckets, weights = (at_rows(column, entries.rows) for column in layer)
            layers.append(self._fold_layer(places, buckets, weights))
        return reduce(Folded.plus, layers)

    def _fold_layer(self, places: Array, buckets: Array, weights: Array) -> Folded:
        n = self.dealer.n_buckets
        cuts = {
            kind: Sums.of(places, cells, self.shares[kind] * len(places), buckets, weights, n)
            for kind, cells in self.cells.items()
        }
        residuals = {
            name: Sums.looked_up(places, table, buckets, weights, n)
            for name, table in self.residuals.items()
        }
        return Folded(cuts, residuals)


@dataclass(frozen=True)
class StandIn:
    """The plan of the stand-in for one ranking of one model.

    Attributes:
        fine: The bins that rows are placed in.
        residuals: By area metric, the influence of a row in each place that its cell leaves out.
        blurs: By metric, the standard error that pooling scores in bins adds.
        coarseness: The highest `Window.coarseness` among its windows.
        borders: Where windows begin and end, among the edges of their cut.
    """

    fine: Edges
    locator: Locator
    cuts: Mapping[str, Cut]
    residuals: Mapping[str, Array]
    blurs: Mapping[str, float]
    coarseness: float
    borders: Array

    @classmethod
    def of(cls, rows: Sorted, values: Mapping[MetricSpec, float], grain: Grain) -> "StandIn":
        """Plan a stand-in for the metrics in `values`, which may average over several rankings."""
        totals = rows.ranking.totals()
        fine = edges_at(rows.ranking, *grain.marks(totals, grain.fineness))
        cuts, residuals, blurs, borders = {}, {}, {}, np.empty(0, np.int64)
        coarseness = 0.0
        points = [spec for spec in values if kind_of(spec) == POINT]
        areas = [spec for spec in values if kind_of(spec) == AREA]
        if points:
            windows = [Window.of(rows, fine, spec, grain) for spec in points if totals.all()]
            edges = reduce(or_, (own.edges for own in windows), fine.at(np.array([0, -1])))
            cuts[POINT], fine = Cut(edges, np.ones(edges.weights.size, bool)), fine | edges
            blurs = {spec.name: own.blur for spec, own in zip(points, windows, strict=False)}
            coarseness = max((own.coarseness for own in windows), default=0.0)
            borders = edges.positions.searchsorted([b for own in windows for b in own.borders])
        if areas:
            cuts[AREA] = _ends(fine, grain)
        for spec in areas if totals.all() else ():
            residual, blur = _residual(rows, fine, cuts[AREA], spec, values[spec], grain)
            residuals[spec.name], blurs[spec.name] = residual, blur
        locator = Locator(rows.scale, rows.highs[fine.positions[1:] - 1])
        return cls(fine, locator, cuts, residuals, blurs, coarseness, borders)

    def folder(self, model: int, key: Ranked, dealer: Dealer) -> Folder:
        cells, shares = {}, {}
        for kind, cut in self.cuts.items():
            cell_of, weights = cut.cell_of(self.fine), cut.edges.weights.ravel()
            cells[kind] = np.where(cut.live[cell_of], cell_of, -1)
            shares[kind] = cut.live * weights / weights.sum()
        return Folder(model, key, dealer, self.locator, cells, shares, self.residuals)

    def spread(self, folded: Folded) -> Pair:
        """Estimate `Grain.spread` from how the buckets' rates vary at the windows' borders."""
        sizes = [np.inf, np.inf]
        if not len(self.borders):
            return sizes[0], sizes[1]
        sums = folded.cuts[POINT]
        cells, buckets, values = sums.entries()
        is_drawn = buckets < sums.n_buckets - 1
        for side, positive in enumerate((1, 0)):
            own = (cells & 1) == positive
            steps, where, weights = cells[own] >> 1, buckets[own], values[own] / values[own].sum()
            for border in self.borders:
                rate = weights[steps < border].sum()
                strays = np.bincount(where, weights * ((steps < border) - rate) * is_drawn[own])
                if min(rate, 1 - rate) > 1e-12 and strays.var():
                    sizes[side] = min(sizes[side], rate * (1 - rate) / (strays**2).sum())
        return sizes[0], sizes[1]


def _ends(fine: Edges, grain: Grain) -> Cut:
    """Coarse cells, of which those with the first and the last few units of a class are live."""
    totals = (fine.tp[-1], fine.fp[-1])
    fewer = _FEWER_AMONG_MANY if grain.is_among_many else 1
    marks = grain.marks(totals, _CELLS // fewer**2)
    found = [fine.tp.searchsorted(marks[0]), fine.fp.searchsorted(marks[1])]
    # A bin that holds much of a class stays by itself, or its place would be blurred.
    (heavy,) = np.nonzero((fine.weights * _CELLS > np.array(totals[::-1]) * fewer**2).any(axis=1))
    found += [heavy, heavy + 1]
    edges = fine.at(np.unique(np.concatenate([[0, len(fine.tp) - 1], *found])))
    n_live = _LIVE_UNITS // fewer
    live = [
        np.minimum(own[:-1], own[-1] - own[1:]) * size <= n_live * own[-1]
        for own, size in zip((edges.fp, edges.tp), grain.effective[::-1], strict=True)
    ]
    return Cut(edges, np.stack(live, axis=1).ravel())


def _residual(
    rows: Sorted, fine: Edges, cut: Cut, spec: MetricSpec, value: float, grain: Grain
) -> tuple[Array, float]:
    """An area's influence in each place beyond that of the live cells, and the blur of the bins."""
    definition, totals = definition_of(spec), np.array([fine.tp[-1], fine.fp[-1]])
    assert definition.influence is not None
    ranking = fine.ranking
    influence = definition.influence(ranking, totals, *spec.parameters)[:, ::-1]
    in_cells = definition.influence(cut.edges.ranking, totals, *spec.parameters)[:, ::-1].ravel()
    cell_of = cut.cell_of(fine)
    residual = influence.ravel() - (in_cells * cut.live)[cell_of]
    padded = np.concatenate([influence[:1], influence, influence[-1:]])
    ranges = (padded[2:] - padded[:-2]) * rows.is_mixed(fine.positions)[:, None]
    unit = (totals / grain.effective)[::-1]
    blur = float(np.sqrt((fine.weights * ranges**2).sum(axis=0) @ unit / 12))
    if spec.average == "weighted":  # A positive also adds to its class's weight in the mean.
        own = definition.compute(Sweep(ranking, OBSERVED), *spec.parameters)[0]
        residual *= totals[0]
        residual[1::2] += (own - value) * ~cut.live[cell_of[1::2]]
        support = grain.support or totals.sum()
        return residual / support, blur * totals[0] / support
    return residual, blur
