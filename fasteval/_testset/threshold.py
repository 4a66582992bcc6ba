"""The best threshold, with its interval and its performance on rows that did not choose it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasteval._counts.curve import (
    Point,
    no_best_threshold,
    parse_criterion,
    point_at,
    threshold_cell,
    two_by_two,
)
from fasteval._counts.label_metrics import ratio
from fasteval._counts.metrics import MetricLike, MetricSpec
from fasteval._counts.readers import OBSERVED, Sheets
from fasteval._counts.search import ThresholdSearch, compiled_goal
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import Caveats
from fasteval._kernels.optimum import out_of_bag
from fasteval._present.result import Row
from fasteval._present.table import Figure, Table, format_number
from fasteval._resampling.cells import TIES_ONLY
from fasteval._testset.census import LEAST_UNITS
from fasteval._testset.ranked import Drawable, RankedRows
from fasteval._testset.settings import Settings

_LEAST_WRONG = 15


class OutOfBagRates(NamedTuple):
    """Of each resample's best threshold, on the rows that the resample did not draw, pooled."""

    sensitivity: float
    specificity: float


@dataclass(frozen=True, repr=False, eq=False)
class BestThreshold(Point):
    """A Point whose own sensitivity and specificity are too good, since its data chose it.

    Attributes:
        low: The lower bound of the threshold's percentile interval, or NaN. Likewise `high`.
        out_of_bag: The `.sensitivity` and `.specificity` to expect on new data.
        n_undefined: The resamples that were left out for having no best threshold.
        warnings: The warnings that the call issued.
    """

    low: Any
    high: Any
    out_of_bag: OutOfBagRates
    confidence_level: float
    method: str
    seed: int
    n_undefined: int
    warnings: tuple[str, ...]

    def to_dicts(self) -> list[Row]:
        (row,) = super().to_dicts()
        interval = {name: getattr(self, name) for name in ("low", "high", "method", "n_undefined")}
        rates = {f"out_of_bag_{name}": rate for name, rate in self.out_of_bag._asdict().items()}
        return [row | interval | rates]

    def _tables(self) -> Sequence[Table]:
        def line(rows: str, *rates: float) -> list[Any]:
            return [rows, *(Figure(format_number(rate, 3)) for rate in rates)]

        cell = threshold_cell(self.threshold)
        title = f"Best threshold ({self.criterion}): {cell and cell.text}"
        rows = [line("these rows", self.sensitivity, self.specificity)]
        if self.low <= self.high:
            title += f", {100 * self.confidence_level:.10g}% interval {self.low} to {self.high}"
        if self.method != "none":
            rows.append(line("out of bag", *self.out_of_bag))
        notes = ["Neighbouring scores were resampled as one, in bins."] * ("(" in self.method)
        notes += ["An interval and out-of-bag rates need resamples."] * (self.method == "none")
        return [Table(["measured on", "sensitivity", "specificity"], rows, title, notes)]


def best_threshold(ranked: RankedRows, settings: Settings, wanted: MetricLike) -> BestThreshold:
    criterion, observed = parse_criterion(wanted), ranked.observed
    (place,) = ThresholdSearch(observed, criterion, ranked.classes).places(OBSERVED)
    if math.isnan(place):
        raise no_best_threshold(criterion)
    above = observed[: int(place)]
    counts = np.concatenate([above.totals(), observed.totals()])
    tp, fp, positives, negatives = counts.astype(
        np.int64 if ranked.design.weights is None else float
    )
    point = point_at(
        two_by_two(tp, fp, positives, negatives, ranked.classes),
        criterion,
        None if ranked.is_pooled else above.n_steps(),
        ranked.threshold_at(int(place)),
    )
    caveats, method, n_undefined = Caveats(), "none", 0
    low, high, rates = math.nan, math.nan, OutOfBagRates(math.nan, math.nan)
    if settings.n_resamples:
        drawable = ranked.for_curve(TIES_ONLY, settings, [float(tp)], [float(fp)])
        positions, rates = _resample(drawable, ranked, criterion, settings)
        method, n_undefined = drawable.method("percentile"), settings.n_resamples - len(positions)
        sizes = ranked.check_resamples("The threshold's interval", settings, n_undefined, caveats)
        n_wrong = min(sizes[0] * (1 - point.sensitivity), sizes[1] * (1 - point.specificity))
        if n_wrong < _LEAST_WRONG and min(sizes) >= LEAST_UNITS:
            caveats.add(
                f"The threshold's interval may be too narrow: only {n_wrong:.0f} of one class lie "
                f"on its wrong side, and it takes about {_LEAST_WRONG} to be reliable."
            )
        low, high = _interval(ranked, positions, settings.confidence_level, caveats)
    return BestThreshold(
        **vars(point),
        low=low,
        high=high,
        out_of_bag=rates,
        confidence_level=settings.confidence_level,
        method=method,
        seed=settings.seed,
        n_undefined=n_undefined,
        warnings=caveats.issue(),
    )


def _resample(
    drawable: Drawable, ranked: RankedRows, criterion: MetricSpec, settings: Settings
) -> tuple[Array, OutOfBagRates]:
    """How many of the rows lie above each defined resample's best threshold, and the rates."""
    ranking = drawable.ranking
    search = ThresholdSearch(ranking, criterion, ranked.classes)
    is_grouped = ranked.design.groups is not None
    sizes = np.ones(len(ranking.flags)) if is_grouped else drawable.units.sizes.astype(float)

    def statistic(sheets: Sheets) -> Array:
        places = search.places(sheets)
        left_out = ranking.sweep(out_of_bag, sheets, 4, sizes, sheets.by_sheet(places))
        return np.concatenate([places[None], left_out])

    values = drawable.replicates(statistic, settings, 0 if compiled_goal(criterion) else 1024)
    values = values[:, ~np.isnan(values[0])]
    places, (positives, negatives, tp, fp) = values[0].astype(np.int64), values[1:].sum(axis=1)
    positions = places if drawable.cells is None else drawable.cells.ends[places - 1] * (places > 0)
    return positions, OutOfBagRates(float(ratio(tp, positives)), 1 - float(ratio(fp, negatives)))


def _interval(
    ranked: RankedRows, positions: Array, level: float, caveats: Caveats
) -> tuple[Any, Any]:
    """Percentile bounds that are real thresholds. BCa covers far too seldom for an optimum."""
    if not len(positions):
        return math.nan, math.nan
    ordered, tail = np.sort(positions), int((1 - level) / 2 * (len(positions) - 1))
    low, high = (ranked.threshold_at(int(ordered[index])) for index in (-1 - tail, tail))
    if low == high:
        caveats.undefined(
            f"The best threshold has no interval (NaN): the resamples agree on {low}, so the data "
            "cannot show how far it could be from its true value."
        )
        return math.nan, math.nan
    return low, high
