"""The caller's side of resampling: what to sum, and the metrics of the sums that come back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from fasteval._counts.metrics import MetricSpec
from fasteval._counts.readers import IN_ORDER, OBSERVED, Ranking, Sheets, Tally, step_flags
from fasteval._counts.score_metrics import Sweep
from fasteval._counts.scorer import Predictions, Scorer, ranking_keys
from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.classes import Classes
from fasteval._kernels.lanes import LANES
from fasteval._kernels.steps import CLOSES
from fasteval._resampling.cells import edges_at, graded_marks
from fasteval._resampling.influence import step_influences
from fasteval._resampling.loop import n_sheets_for
from fasteval._testset.partitioned.histogram import Histogram, Locator
from fasteval._testset.partitioned.sums import Binning, Layout
from fasteval._testset.request import Task
from fasteval._testset.sample import Design, Sample

_MOST_UNPOOLED = 1024
_MOST_ENTRIES = 1 << 17  # in a table of influences, however alike two models are
_EVEN_FOR_AREAS, _EVEN_FOR_OPTIMA = 48, 256
_FINEST = 0.02  # of the standard deviation of a count, near an optimum


def binning(
    histogram: Histogram,
    shares: Mapping[MetricSpec, float],
    slacks: Mapping[str, float],
    n_rows: int,
    *,
    may_pool: bool,
) -> Binning:
    """`shares` are the weights of this ranking in the metrics. `slacks` are as in `thinned`."""
    ranking, totals = histogram.ranking, histogram.weights.sum(axis=0)
    if len(histogram) <= _MOST_UNPOOLED or not may_pool:
        pooled = np.arange(len(histogram), dtype=np.int32)
        return Binning(histogram.coarse(np.ones(len(pooled), bool)), pooled, {}, False)
    if not totals.all():  # the metrics are undefined
        whole = histogram.coarse(np.arange(len(histogram)) == len(histogram) - 1)
        return Binning(whole, np.zeros(1, np.int32), {}, True)
    swept, row_weight = Sweep(ranking, OBSERVED), totals.sum() / n_rows
    places = [int(swept.best(spec.optimum)[1][0]) for spec in shares if spec.optimum]
    foci = np.array([ranking[:place].totals() for place in places]).reshape(-1, 2).T
    n_even = _EVEN_FOR_OPTIMA if places else _EVEN_FOR_AREAS
    marks = (
        graded_marks(
            total, n_even, list(own), max(row_weight, _FINEST * math.sqrt(total * row_weight))
        )
        for total, own in zip(totals, foci, strict=True)
    )
    stops = np.cumsum((ranking.flags & CLOSES) > 0)[edges_at(ranking, *marks).positions[1:] - 1]
    sizes = np.diff(stops, prepend=0)
    pooled = np.arange(len(stops), dtype=np.int32).repeat(sizes)
    coarse = Ranking.of_steps(*np.add.reduceat(histogram.weights, stops - sizes).T)
    residuals = {}
    for spec, share in shares.items():
        if not spec.optimum:
            fine, rough = (step_influences(r, totals, spec) for r in (ranking, coarse))
            residuals[spec.name] = share * (fine - rough[pooled])
    is_last = np.diff(pooled, append=-1) != 0
    locator, residuals = thinned(histogram, residuals, slacks, is_last)
    return Binning(locator, pooled[is_last], residuals, True)


def thinned(
    histogram: Histogram, tables: Mapping[str, Array], slacks: Mapping[str, float], is_last: Array
) -> tuple[Locator, dict[str, Array]]:
    """Tables of influences, small enough to send to every worker.

    Neighbouring bins share an entry while their influences, times the class's total, differ by
    less than the slack. `is_last` marks bins that must end an entry, and gains the others that do.
    """
    totals = histogram.weights.sum(axis=0)
    for name, table in tables.items():
        travelled = np.cumsum(abs(np.diff(table, axis=0, prepend=table[:1])) @ totals)
        slack = max(slacks[name], travelled[-1] / _MOST_ENTRIES * (len(table) > _MOST_ENTRIES))
        levels = np.floor(travelled / slack) if slack else travelled
        is_last[:-1] |= levels[1:] != levels[:-1]
    is_last[-1] = True
    starts = np.flatnonzero(np.append(True, is_last[:-1]))
    sizes = np.diff(starts, append=len(histogram))[:, None]
    means = {name: np.add.reduceat(table, starts) / sizes for name, table in tables.items()}
    return histogram.coarse(is_last), means


@dataclass(frozen=True)
class SumReader:
    """Scorers whose units are the rows of the sums, so that every metric keeps its one sweep."""

    scorers: Sequence[Scorer]
    corrections: Mapping[tuple[int, str], int]
    n_cells: int

    @classmethod
    def of(cls, layout: Layout, task: Task) -> "SumReader":
        rows = count()

        def take(n: int) -> Array:
            return ~np.fromiter(rows, np.int32, n)

        def reading(tally: Tally) -> Tally:
            return Tally(np.arange(tally.n_cells), tally.n_cells, take(tally.n_cells))

        empty = layout.scorers(_no_rows(task, layout.classes), IN_ORDER, NOTHING)
        scorers = [scorer.with_tallies(reading) for scorer in empty]
        rankings: list[dict[int, Ranking]] = [{} for _ in scorers]
        keys = dict(
            zip(
                *(ranking_keys(layout.specs, c) for c in (task.classes, layout.classes)),
                strict=True,
            )
        )
        for (model, key), binned in layout.binnings.items():
            flags = step_flags(np.ones((binned.n_cells // 2, 2), bool))
            ones = np.ones(len(flags))  # without weights, a sweep takes its sheets for whole counts
            rankings[model][keys[key]] = Ranking(flags, take(binned.n_cells), ones)
        return cls(
            [
                replace(s, specs=layout.specs, rankings=r)
                for s, r in zip(scorers, rankings, strict=True)
            ],
            {pair: next(rows) for pair in layout.corrected},
            next(rows),
        )

    def values(self, sums: Array) -> Array:
        """Shape (metrics, models, lanes). The first lane of `sums` is the data as they are."""
        n_lanes, n_sheets = sums.shape[1], n_sheets_for(sums.shape[1])
        padded = np.pad(sums, ((0, 0), (0, n_sheets * LANES - n_lanes)), "edge")
        wide = np.ascontiguousarray(padded.reshape(-1, n_sheets, LANES).transpose(1, 0, 2))
        sheets = Sheets(np.empty((n_sheets, 0, LANES), np.uint8), wide)
        values = np.stack([scorer.values(sheets) for scorer in self.scorers], axis=1)[..., :n_lanes]
        names = [spec.name for spec in self.scorers[0].specs]
        for (model, name), row in self.corrections.items():
            values[names.index(name), model] += sums[row] - sums[row, 0]
        return values


def _no_rows(task: Task, classes: Classes) -> Sample:
    """A sample from which tallies take their sizes."""
    codes = np.empty(0, np.uint8)
    models = [
        Predictions(codes if m.labels else None, NOTHING if m.scores else None, m.threshold)
        for m in task.models
    ]
    return Sample(codes, classes, models, Design())
