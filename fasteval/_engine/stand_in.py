"""A short ranking over buckets that varies under resampling as a long one does.

An area is nearly linear in the rows, except at the two ends of the ranking, where few rows decide
it. So only the ends are resampled as a ranking, and the other rows add their influence. An
operating point is not linear anywhere, but only the window in which it can fall needs any detail.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from fasteval._engine.buckets import Bucketing, Sums
from fasteval._inputs.arrays import Array, ratio
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import Binning, Envelope, RankingDefinition, ranking_of
from fasteval._rows.counting import at_rows
from fasteval._rows.order import Edges, Sorted, edges_at, graded_marks
from fasteval._rows.sample import Sample
from fasteval._rows.scores import Locator
from fasteval._rows.sheets import OBSERVED, Ranking, Sweep, flags_of
from fasteval._rows.summands import Ranked

AREA, POINT = "area", "point"

_LEAST_WINDOW_CELLS, _BINS_PER_WINDOW_CELL, _MOST_WIDENING = 256, 8, 16

Pair = tuple[float, float]  # of the positives and of the negatives


def kind_of(spec: MetricSpec) -> str:
    ranking = ranking_of(spec)
    return POINT if ranking and ranking.binning and ranking.binning.window else AREA


def definition_of(spec: MetricSpec) -> RankingDefinition:
    assert isinstance(spec.definition, RankingDefinition)
    return spec.definition


def binning_of(spec: MetricSpec) -> Binning:
    binning = definition_of(spec).binning
    assert binning is not None
    return binning


class Resolution(NamedTuple):
    """How fine to cut a ranking, and the sizes of its two classes.

    Attributes:
        fineness: The number of even bins for each class. Finer ones lie near both ends.
        is_among_many: Whether it is averaged with so many others that its own detail matters less.
        spread: The numbers of independent rows whose rates would vary as much as these do.
        support: The weight of all the labels' positives, where a row can have several.
        widening: How many times wider its windows are than those of all the rows would be.
    """

    fineness: int
    observations: Pair
    effective: Pair
    spread: Pair
    is_among_many: bool
    support: float | None = None
    widening: float = 1.0

    @property
    def n_window_cells(self) -> int:
        n_cells = max(self.fineness // _BINS_PER_WINDOW_CELL, _LEAST_WINDOW_CELLS)
        return int(n_cells * min(self.widening, _MOST_WIDENING))

    def marks(self, totals: Iterable[float], n_even: int) -> list[Array]:
        pairs = zip(totals, self.observations, strict=True)
        return [graded_marks(t, n_even, least=t / n) if t * n else np.empty(0) for t, n in pairs]


_REACH = 7  # No resample moves a rate by more standard deviations.
_MOST_BORDERS = 8


def window_of(spec: MetricSpec, tp: Array, fp: Array, resolution: Resolution) -> Array:
    """The bins in which the operating point can fall."""
    window = binning_of(spec).window
    assert window is not None
    return window(
        Envelope.of(tp, fp, resolution.spread, _REACH, resolution.effective), *spec.parameters
    )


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
    def of(cls, rows: Sorted, fine: Edges, spec: MetricSpec, resolution: Resolution) -> "Window":
        cells, n_cells = fine, resolution.n_window_cells
        for _ in range(2):  # A window can be narrower than a bin, so the first only finds its bins.
            known = fine | cells
            inside = window_of(spec, known.tp, known.fp, resolution)
            sides = (known.tp, known.fp)
            graded = resolution.marks((own[-1] for own in sides), n_cells // 4)
            marks = (_marks(*pair, inside, n_cells) for pair in zip(sides, graded, strict=True))
            cells = edges_at(rows.ranking, *marks)
        borders = known.at(np.diff(inside, prepend=False, append=False))
        cells |= borders
        is_inside = inside[known.positions.searchsorted(cells.positions[:-1], "right") - 1]
        noise = cls.noise(cells, rows.is_mixed(cells.positions), is_inside, spec)
        return cls(cells, borders.positions[:_MOST_BORDERS], *noise)

    @staticmethod
    def noise(cells: Edges, is_mixed: Array, is_inside: Array, spec: MetricSpec) -> Pair:
        """The `blur` and the `coarseness` of the cells that are inside a window."""
        weights = cells.weights * is_inside[:, None]
        shares = np.nan_to_num(ratio(weights, weights.sum(axis=0)))[is_mixed]
        # One class's share is the chance of falling in a cell, and the other's is the miss there.
        misses = np.sqrt((shares[:, ::-1] * shares**2).sum(axis=0).max() / 3)
        blur = 0.0
        if definition_of(
            spec
        ).beyond:  # It is read at the one threshold where a rate meets its limit.
            errors = binning_of(spec).errors(cells.tp, cells.fp, *spec.parameters)
            blur = float((errors * is_mixed * is_inside).max() / np.sqrt(12))
        return blur, 2 * _REACH * float(misses)


def _marks(cumulative: Array, graded: Array, inside: Array, n_even: int) -> Array:
    """Even marks along the weight of the bins `inside`, and the `graded` ones that fall there."""
    along = np.append(0, np.cumsum(np.diff(cumulative) * inside))
    wanted = np.linspace(0, along[-1], n_even + 1)[1:] if along[-1] else np.empty(0)
    bins = along.searchsorted(wanted) - 1
    even = cumulative[bins] + wanted - along[bins]
    return np.append(even, graded[inside[cumulative.searchsorted(graded) - 1]])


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


class FoldPlan(NamedTuple):
    """What a worker needs to fold its rows into a stand-in.

    `cells` and `residuals` are indexed by place (2 * bin + class). A cell of -1 is not live.

    Attributes:
        shares: About what share of the rows each cell gets.
    """

    model: int
    key: Ranked
    bucketing: Bucketing
    locator: Locator
    cells: Mapping[str, Array]
    shares: Mapping[str, Array]
    residuals: Mapping[str, Array]

    def on(self, finer: Locator) -> "FoldPlan":
        """The same plan, for the places of a locator that has all of this one's edges."""
        bins = self.locator.highs[:-1].searchsorted(finer.highs)
        places = (2 * bins[:, None] + np.arange(2)).ravel()
        cells, residuals = (
            {name: own[places] for name, own in tables.items()}
            for tables in (self.cells, self.residuals)
        )
        return self._replace(locator=finer, cells=cells, residuals=residuals)

    def fold(self, sample: Sample) -> Folded:
        scores, positive, rows = self.key.entries(sample, sample.models[self.model])
        return self.fold_places(sample, self.locator.places(scores, positive), rows)

    def fold_places(self, sample: Sample, places: Array, rows: Array | None) -> Folded:
        layers = (
            self._fold_layer(places, at_rows(buckets, rows), at_rows(weights, rows))
            for buckets, weights in self.bucketing.layers(sample)
        )
        return reduce(Folded.plus, layers)

    def _fold_layer(self, places: Array, buckets: Array, weights: Array) -> Folded:
        n = self.bucketing.n_buckets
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
        influences: By area metric, the whole influence of a row in each place.
        variances: By area metric, for a plan from an excerpt: the variance that it gives
            independent rows, and the true one.
    """

    fine: Edges
    locator: Locator
    cuts: Mapping[str, Cut]
    residuals: Mapping[str, Array]
    blurs: Mapping[str, float]
    coarseness: float
    borders: Array
    influences: Mapping[str, Array]
    variances: Mapping[str, Pair] = field(default_factory=dict)

    @classmethod
    def of(
        cls, rows: Sorted, values: Mapping[MetricSpec, float], resolution: Resolution
    ) -> "StandIn":
        """Plan a stand-in for the metrics in `values`, which may average over several rankings."""
        totals = rows.ranking.totals()
        fine = edges_at(rows.ranking, *resolution.marks(totals, resolution.fineness))
        cuts, residuals, blurs, borders = {}, {}, {}, np.empty(0, np.int64)
        coarseness, influences = 0.0, {}
        points = [spec for spec in values if kind_of(spec) == POINT]
        areas = [spec for spec in values if kind_of(spec) == AREA]
        if points:
            windows = [Window.of(rows, fine, spec, resolution) for spec in points if totals.all()]
            edges = reduce(or_, (own.edges for own in windows), fine.at(np.array([0, -1])))
            cuts[POINT], fine = Cut(edges, np.ones(edges.weights.size, bool)), fine | edges
            blurs = {spec.name: own.blur for spec, own in zip(points, windows, strict=False)}
            coarseness = max((own.coarseness for own in windows), default=0.0)
            borders = edges.positions.searchsorted([b for own in windows for b in own.borders])
        if areas:
            cuts[AREA] = _ends(fine, resolution)
        for spec in areas if totals.all() else ():
            found = _residual(rows, fine, cuts[AREA], spec, values[spec], resolution)
            influences[spec.name], residuals[spec.name], blurs[spec.name] = found
        locator = rows.locator(fine.positions)
        return cls(fine, locator, cuts, residuals, blurs, coarseness, borders, influences)

    def judged(
        self,
        folded: Folded,
        rows: Sorted,
        values: Mapping[MetricSpec, float],
        resolution: Resolution,
    ) -> "StandIn":
        """A plan that was made from an excerpt, with the noise that it has on all the `rows`."""
        areas = {spec: value for spec, value in values.items() if kind_of(spec) == AREA}
        true, blurs, variances, coarseness = StandIn.of(rows, areas, resolution), {}, {}, 0.0
        totals = np.array([true.fine.fp[-1], true.fine.tp[-1]])
        if not totals.all():
            return replace(self, blurs={}, coarseness=0.0)
        unit = (true.fine.weights * totals / resolution.effective[::-1]).ravel()
        middles = rows.highs[(true.fine.positions[:-1] + true.fine.positions[1:]) // 2]
        bins = self.locator.highs[:-1].searchsorted(middles)
        for name, influence in true.influences.items():
            used = self.influences.get(name, np.zeros(2 * len(self.locator)))
            used = used.reshape(-1, 2)[bins].ravel()
            blurs[name] = float(
                np.sqrt(true.blurs[name] ** 2 + (unit * (used - influence) ** 2).sum())
            )
            variances[name] = ((unit * used**2).sum(), (unit * influence**2).sum())
        for spec in (spec for spec in values if spec not in areas):
            cells, is_mixed = self._point_cells(folded, rows)
            is_inside = window_of(spec, cells.tp, cells.fp, resolution)
            blurs[spec.name], own = Window.noise(cells, is_mixed, is_inside, spec)
            coarseness = max(coarseness, own)
        return replace(self, blurs=blurs, coarseness=coarseness, variances=variances)

    def _point_cells(self, folded: Folded, rows: Sorted) -> tuple[Edges, Array]:
        """The cells of the operating points as the rows filled them, and which may be mixed."""
        edges, (cells, _, sums) = self.cuts[POINT].edges, folded.cuts[POINT].entries()
        weights = np.bincount(cells + 2, sums, edges.weights.size + 2).reshape(-1, 2)
        fp, tp = weights.cumsum(axis=0).T
        highs = self.locator.highs[self.fine.positions.searchsorted(edges.positions[1:-1]) - 1]
        firsts = np.minimum(rows.highs.searchsorted(highs, "right"), len(rows.highs) - 1)
        is_mixed = rows.lows[np.append(0, firsts)] != np.append(highs, rows.highs[-1])
        return Edges(edges.positions, tp, fp), is_mixed

    def fold_plan(self, model: int, key: Ranked, bucketing: Bucketing) -> FoldPlan:
        cells, shares = {}, {}
        for kind, cut in self.cuts.items():
            cell_of, weights = cut.cell_of(self.fine), cut.edges.weights.ravel()
            cells[kind] = np.where(cut.live[cell_of], cell_of, -1)
            shares[kind] = cut.live * weights / weights.sum()
        return FoldPlan(model, key, bucketing, self.locator, cells, shares, self.residuals)

    def spread(self, folded: Folded) -> Pair:
        """Estimate `Resolution.spread` from how the buckets' rates vary at the windows' borders."""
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


def _ends(fine: Edges, resolution: Resolution) -> Cut:
    """Coarse cells, of which those with the first and the last few units of a class are live."""
    totals = (fine.tp[-1], fine.fp[-1])
    fewer = _FEWER_AMONG_MANY if resolution.is_among_many else 1
    marks = resolution.marks(totals, _CELLS // fewer**2)
    found = [fine.tp.searchsorted(marks[0]), fine.fp.searchsorted(marks[1])]
    # A bin that holds much of a class stays by itself, or its place would be blurred.
    (heavy,) = np.nonzero((fine.weights * _CELLS > np.array(totals[::-1]) * fewer**2).any(axis=1))
    found += [heavy, heavy + 1]
    edges = fine.at(np.unique(np.concatenate([[0, len(fine.tp) - 1], *found])))
    n_live = _LIVE_UNITS // fewer
    live = [
        np.minimum(own[:-1], own[-1] - own[1:]) * size <= n_live * own[-1]
        for own, size in zip((edges.fp, edges.tp), resolution.effective[::-1], strict=True)
    ]
    return Cut(edges, np.stack(live, axis=1).ravel())


def _residual(
    rows: Sorted, fine: Edges, cut: Cut, spec: MetricSpec, value: float, resolution: Resolution
) -> tuple[Array, Array, float]:
    """An area's influence in each place, what the live cells leave of it, and the bins' blur."""
    definition, totals = definition_of(spec), np.array([fine.tp[-1], fine.fp[-1]])
    influence_of = binning_of(spec).influence
    assert influence_of is not None
    ranking = fine.ranking
    influence = influence_of(ranking, totals, *spec.parameters)[:, ::-1]
    in_cells = influence_of(cut.edges.ranking, totals, *spec.parameters)[:, ::-1].ravel()
    cell_of = cut.cell_of(fine)
    residual = influence.ravel() - (in_cells * cut.live)[cell_of]
    padded = np.concatenate([influence[:1], influence, influence[-1:]])
    ranges = (padded[2:] - padded[:-2]) * rows.is_mixed(fine.positions)[:, None]
    unit = (totals / resolution.effective)[::-1]
    blur = float(np.sqrt((fine.weights * ranges**2).sum(axis=0) @ unit / 12))
    if spec.average == "weighted":  # A positive also adds to its class's weight in the mean.
        own = definition.compute(Sweep(ranking, OBSERVED), *spec.parameters)[0]
        residual *= totals[0]
        residual[1::2] += (own - value) * ~cut.live[cell_of[1::2]]
        support = resolution.support or totals.sum()
        whole = (influence * totals[0] + [0, own - value]).ravel()
        return whole / support, residual / support, blur * totals[0] / support
    return influence.ravel(), residual, blur
