"""How far a histogram's bins can move a metric, and how finely to cut them for a given bound."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fasteval._engine.source import Job, at_once
from fasteval._engine.stand_in import (
    POINT,
    Folded,
    FoldPlan,
    Resolution,
    binning_of,
    kind_of,
    window_of,
)
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.limits import usable_memory
from fasteval._metrics.definition import MetricSpec
from fasteval._rows.counting import at_rows
from fasteval._rows.histogram import Histogram, PieceCounts, Splitting
from fasteval._rows.sample import Sample
from fasteval._rows.summands import Ranked

MOST_ERROR = 0.05  # of a standard error
AIM = 0.55 * MOST_ERROR  # This leaves a margin, since the standard errors are rough until the end.

_MOST_BINS = 8_000_000  # This keeps a process under 2 GB.
_AMPLE_MEMORY = 4 * 10**9  # With less, the partitions in flight leave the bins far less room.
_PIECES_FOR_NO_ERROR = 256
_PIECES_PER_CELL = 16


def most_bins() -> int:
    """The bins that all the histograms share."""
    return int(_MOST_BINS * min(usable_memory() / _AMPLE_MEMORY, 1) ** 2)


class Counts(NamedTuple):
    """A ranking's rows by piece, and as each plan folded them."""

    pieces: PieceCounts
    folded: Sequence[Folded]

    def plus(self, other: "Counts") -> "Counts":
        return Counts(self.pieces + other.pieces, list(map(Folded.plus, self.folded, other.folded)))

    def absorb(self, other: "Counts") -> "Counts":
        folded = list(map(Folded.plus, self.folded, other.folded))
        return Counts(self.pieces.absorb(other.pieces), folded)


def split_job(splitting: Splitting, model: int, key: Ranked, plans: Sequence[FoldPlan] = ()) -> Job:
    """The splitting must have every edge of the `plans`, so that each score is located once."""
    plans = [plan.on(splitting.locator) for plan in plans]
    return Job(partial(_counted, splitting, model, key, plans), Counts.plus, at_once, Counts.absorb)


def _counted(
    splitting: Splitting, model: int, key: Ranked, plans: Sequence[FoldPlan], sample: Sample
) -> Counts:
    scores, positive, rows = key.entries(sample, sample.models[model])
    places = splitting.locator.places(scores, positive)
    folded = [plan.fold_places(sample, places, rows) for plan in plans]
    weights = at_rows(sample.design.observed_weights, rows)
    places >>= 1
    return Counts(splitting.fill(scores, positive, weights, places), folded)


def error_bound(histogram: Histogram, spec: MetricSpec) -> float:
    errors = bin_errors(histogram, spec)
    return float(errors.max() if kind_of(spec) == POINT else errors.sum())


def pieces_for_values(histogram: Histogram, wanted: Mapping[MetricSpec, float]) -> Array:
    """Into how many pieces to cut each bin, for bounds as small as those `wanted`."""
    pieces = np.ones(len(histogram))
    for spec, bound in wanted.items():
        errors = bin_errors(histogram, spec)
        if not bound:
            own = np.where(errors > 0, _PIECES_FOR_NO_ERROR, 1)
        elif kind_of(spec) == POINT:
            own = np.where(errors > bound, 4 * errors / bound, 1)
        else:  # m pieces leave 1/m of a bin's error, so m in proportion to its root is cheapest.
            roots = np.sqrt(errors)
            own = roots * (roots.sum() / bound) * (errors.sum() > bound)
        pieces = np.maximum(pieces, own)
    return pieces


def pieces_for_resampling(
    histogram: Histogram, specs: Iterable[MetricSpec], resolution: Resolution
) -> Array:
    """Into how many pieces to cut each bin, so that a stand-in of that resolution can be built."""
    weights = histogram.weights
    if not weights.any(axis=0).all():
        return np.ones(len(histogram))
    pieces = 2 * resolution.fineness * weights / weights.sum(axis=0)
    for spec in (spec for spec in specs if kind_of(spec) == POINT):
        inside = weights * window_of(spec, *histogram.curve(), resolution)[:, None]
        cells = np.nan_to_num(ratio(inside, inside.sum(axis=0))) * resolution.n_window_cells
        pieces = np.maximum(pieces, np.where(cells > 1, cells * _PIECES_PER_CELL, 1))
    return pieces.max(axis=1)


def likely_error(
    histogram: Histogram, spec: MetricSpec, value: float, resolution: Resolution
) -> float:
    """A guess at the standard error, from before there are any resamples."""
    totals, influence = histogram.weights.sum(axis=0), binning_of(spec).influence
    if not totals.all() or np.isnan(value):
        return np.inf
    if influence is None:
        return float(
            np.sqrt(max(value * min(spec.bounds[1] - value, 1), 0) / max(resolution.spread))
        )
    ranking = histogram.sorted().ranking
    weights = histogram.weights.compress(histogram.weights.any(axis=1), axis=0)
    squares = (influence(ranking, totals, *spec.parameters) ** 2 * weights).sum(axis=0)
    return float(np.sqrt(squares @ (totals / resolution.spread)))


def bin_errors(histogram: Histogram, spec: MetricSpec) -> Array:
    """The most that each bin's inner order can move the metric from its value with ties."""
    tp, fp = histogram.curve()
    if not (tp[-1] and fp[-1]):
        return np.zeros(len(histogram))
    return binning_of(spec).errors(tp, fp, *spec.parameters) * histogram.is_mixed
