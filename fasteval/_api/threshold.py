"""The best threshold, with its interval and its performance on rows that did not choose it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasteval._api.curve import of_cells
from fasteval._api.point import Point, mirrored, point_at, shortest_threshold
from fasteval._engine.ranked import RankedRows, RankingSampler
from fasteval._engine.search import (
    ThresholdSearch,
    compiled_goal,
    limited_goal,
    no_best_threshold,
    parse_criterion,
    value_of,
)
from fasteval._engine.sizes import LEAST_UNITS, LEAST_UNITS_FOR_AUTO
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import Caveats, InputError
from fasteval._inputs.options import negated
from fasteval._intervals import methods
from fasteval._intervals.enough import (
    CHANCE,
    REVERSED,
    beyond_the_point,
    is_below_chance,
    why_no_band,
)
from fasteval._intervals.rules import critical_value, normal_cdf, student
from fasteval._kernels.optimum import PRECISION, out_of_bag
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import MetricLike
from fasteval._rows.order import TIES_ONLY, Edges
from fasteval._rows.sheets import OBSERVED, Sheets, Sweep
from fasteval._show.described import Described
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table, format_number

_LEAST_WRONG, _ENOUGH_WRONG, _UNSEEN_ROWS = 15, 1000, 2


class _Rates(NamedTuple):
    sensitivity: float
    specificity: float


class OutOfBagRates(_Rates):
    """A named pair: the rates of each resample's best threshold on the rows that it did not draw.

    Attributes
    ----------
    sensitivity, specificity : float
        Pooled over the resamples.
    value : float
        The criterion at those rates. It is an attribute, and no third member of the pair.

    Examples
    --------
    >>> truth, score = [0] * 100 + [1] * 100, [*range(100), *range(50, 150)]
    >>> rates = fe.evaluate(truth, y_score=score, rng=0).best_threshold().out_of_bag
    >>> round(rates.sensitivity, 1), round(rates.specificity, 1)
    (0.7, 0.7)
    """

    value: float = math.nan


OutOfBagRates.__module__ = "fasteval"  # so that pickles name the public class


@dataclass(frozen=True, repr=False, eq=False)
class BestThreshold(Point, Described):
    """The best threshold with its interval, as `Evaluation.best_threshold` returns it.

    Its own sensitivity and specificity are too good, since these rows chose it.

    Attributes
    ----------
    low, high : float
        The bounds of the threshold's interval, or NaN if there is none.
    out_of_bag : OutOfBagRates
        The sensitivity and specificity to expect on new data.
    confidence_level : float
        How often the interval should hold the true best threshold.
    method : str
        How it was found.
    seed : int
        That of the evaluation.
    n_undefined : int
        The resamples that were left out for having no best threshold.
    warnings : tuple of str
        The warnings that the call issued.

    Examples
    --------
    >>> truth, score = [0] * 100 + [1] * 100, [*range(100), *range(50, 150)]
    >>> best = fe.evaluate(truth, y_score=score, rng=0).best_threshold()
    >>> best.threshold, best.low < best.threshold < best.high
    (75.0, True)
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
        return [row | interval | rates | {"out_of_bag_value": self.out_of_bag.value}]

    def _mirrored_bounds(self) -> dict[str, Any]:
        return {"low": negated(self.high), "high": negated(self.low)}

    def _tables(self) -> Sequence[Table]:
        goal = None
        with suppress(InputError):  # The name may be that of a user's metric.
            goal = limited_goal(parse_criterion(self.criterion))

        def line(rows: str, tpr: float, tnr: float, value: float) -> Row:
            shown = {"sensitivity": tpr, "specificity": tnr}
            if goal and (goal.least_precision or goal.goal == PRECISION):
                _, fp, _, tp = _at_rates(self.confusion, tpr, tnr)
                shown["precision"] = float(ratio(tp, tp + fp))
            elif not (goal or self.criterion == "closest" or math.isnan(self.value)):
                shown[self.criterion] = value
            return {"measured on": rows} | {
                k: Figure(format_number(x, 3)) for k, x in shown.items()
            }

        title = f"Best threshold ({self.criterion}): {self._text(self.threshold)}"
        rows = [line("these rows", self.sensitivity, self.specificity, self.value)]
        if self.low <= self.high:
            low, high = self._text(self.low), self._text(self.high)
            title += f", {100 * self.confidence_level:.10g}% interval {low} to {high}"
        if self.method != "none":
            rows.append(line("out of bag", *self.out_of_bag, self.out_of_bag.value))
        notes = self._notes()
        notes += ["Neighbouring scores were resampled as one, in bins."] * ("(" in self.method)
        notes += ["An interval and out-of-bag rates need resamples."] * (self.method == "none")
        return [Table.from_dicts(rows, title, notes)]

    def _methods(self) -> list[str]:
        return methods.of_a_threshold(self.criterion, self.method, self.confidence_level, self.seed)


def best_threshold(
    ranked: RankedRows, settings: Settings, wanted: MetricLike, highest_auc: float = math.nan
) -> BestThreshold:
    """`highest_auc` is the upper end of the AUC's interval, if the evaluation has one."""
    criterion, observed = parse_criterion(wanted), ranked.observed
    search = ThresholdSearch(observed, criterion, ranked.classes)
    (place,) = search.places(OBSERVED)
    if math.isnan(place):
        raise no_best_threshold(criterion)
    above = observed[: int(place)]
    counts = np.concatenate([above.totals(), observed[int(place) :].totals()])
    tp, fp, fn, tn = counts.astype(np.int64 if ranked.design.weights is None else float)
    point = point_at(
        of_cells([tn, fp, fn, tp], ranked.classes),
        criterion,
        None if ranked.is_pooled else above.n_steps(),
        ranked.threshold_at(int(place)),
    )
    caveats, method, n_undefined = Caveats(), "none", 0
    low, high, rates = math.nan, math.nan, OutOfBagRates(math.nan, math.nan)
    if settings.n_resamples:
        needed = partial(_contenders, criterion, ranked.classes)
        sampled = ranked.for_curve(TIES_ONLY, settings, [float(tp)], [float(fp)], needed)
        positions, rates = _resample(sampled, ranked, criterion, settings)
        if not math.isnan(sum(rates)):
            expected = of_cells(list(_at_rates(point.confusion, *rates)), ranked.classes)
            rates.value = float(value_of(expected, criterion))
        method, n_undefined = sampled.method("percentile"), settings.n_resamples - len(positions)
        is_widened = settings.method == "auto"
        least = LEAST_UNITS_FOR_AUTO if is_widened else LEAST_UNITS
        subject = "The threshold's interval"
        sizes = ranked.check_resamples(subject, settings, n_undefined, caveats, least)
        n_wrong = min(sizes[0] * (1 - point.sensitivity), sizes[1] * (1 - point.specificity))
        reach = None
        if limited_goal(criterion):
            if rows := beyond_the_point(criterion, ranked.sizes):
                caveats.add(f"The threshold and its interval are unreliable: they rest on {rows}.")
        elif is_widened and len(positions):
            # Where few rows lie on the wrong side, resamples miss what unseen ones would do.
            weights = (
                _UNSEEN_ROWS * np.array([tp + fn, fp + tn]) / ranked.sizes.effective_rows()[::-1]
            )
            reach = search.within_reach(int(place), *weights) if n_wrong < _ENOUGH_WRONG else None
        elif n_wrong < _LEAST_WRONG and min(sizes) >= LEAST_UNITS:
            caveats.add(
                f"The threshold's interval may be too narrow: only {n_wrong:.0f} of one class lie "
                f"on its wrong side, and it takes about {_LEAST_WRONG} to be reliable."
            )
        level = settings.confidence_level
        if is_widened and not ranked.design.is_independent:
            level = _expanded(level, min(sizes))
        if cause := why_no_band(ranked.sizes, len(positions), settings):
            caveats.undefined(f"The best threshold has no interval (NaN): {cause}.")
        else:
            low, high = _interval(ranked, positions, reach, level, caveats)
    is_reversed = highest_auc < CHANCE
    if math.isnan(highest_auc) and (is_reversed := _runs_backwards(ranked, settings)):
        caveats.add(REVERSED)
    texts = tuple((value, _in_short(ranked, value)) for value in (point.threshold, low, high))
    point = replace(point, _texts=texts, _is_reversed=is_reversed)
    best = BestThreshold(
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
    return mirrored(best) if ranked.is_negated else best


def _at_rates(confusion: Confusion, tpr: float, tnr: float) -> Array:
    """The tn, fp, fn and tp that the same classes would have at other rates."""
    negatives, positives = confusion.tn + confusion.fp, confusion.fn + confusion.tp
    return np.array([tnr, 1 - tnr, 1 - tpr, tpr]) * np.repeat([negatives, positives], 2)


def _expanded(level: float, n_units: float) -> float:
    """The level at which percentiles of few units are as wide as Student's interval would be."""
    n_units = max(n_units, 3)
    z = student(critical_value(level), n_units - 1) * math.sqrt(n_units / (n_units - 1))
    return float(1 - 2 * normal_cdf(-z))


def _runs_backwards(ranked: RankedRows, settings: Settings) -> bool:
    auc = float(Sweep(ranked.observed, OBSERVED).area()[0])
    if not auc < CHANCE:
        return False
    sizes = ranked.sizes
    return bool(is_below_chance(auc, *sizes.sides(sizes.effective, 1), settings.confidence_level))


def _in_short(ranked: RankedRows, threshold: Any) -> str:
    if not isinstance(threshold, float) or not math.isfinite(threshold):
        return str(threshold)
    order = ranked.order
    position = order.n_reaching(threshold)
    below = ranked.threshold_at(position + 1) if position < len(order.keys) else -math.inf
    if ranked.is_pooled:  # the next bin may hold any lower score
        below = math.nextafter(threshold, -math.inf)
    return shortest_threshold(threshold, below, order.scale.dtype)


def _contenders(criterion: MetricSpec, classes: Classes, edges: Edges) -> Array:
    """Which edges could be the best threshold of a resample."""
    search = ThresholdSearch(edges.ranking, criterion, classes)
    if not search.seems_monotone():
        return np.ones(len(edges.tp), bool)
    return search.contenders(edges.tp, edges.fp)


def _resample(
    sampled: RankingSampler, ranked: RankedRows, criterion: MetricSpec, settings: Settings
) -> tuple[Array, OutOfBagRates]:
    """How many of the rows lie above each defined resample's best threshold, and the rates."""
    ranking = sampled.ranking
    observed = ranked.observed if sampled.cells is None else sampled.cells.observed
    is_monotone = ThresholdSearch(observed, criterion, ranked.classes).seems_monotone()
    search = ThresholdSearch(ranking, criterion, ranked.classes, is_monotone=is_monotone)
    is_grouped = ranked.design.groups is not None
    sizes = np.ones(len(ranking.flags)) if is_grouped else sampled.units.sizes.astype(float)

    def statistic(sheets: Sheets) -> Array:
        places = search.places(sheets)
        left_out = ranking.sweep(out_of_bag, sheets, 4, sizes, sheets.by_sheet(places))
        return np.concatenate([places[None], left_out])

    values = sampled.replicates(statistic, 5, settings, 0 if compiled_goal(criterion) else 8192)
    values = values[:, ~np.isnan(values[0])]
    places, (positives, negatives, tp, fp) = values[0].astype(np.int64), values[1:].sum(axis=1)
    positions = places if sampled.cells is None else sampled.cells.ends[places - 1] * (places > 0)
    return positions, OutOfBagRates(float(ratio(tp, positives)), 1 - float(ratio(fp, negatives)))


def _interval(
    ranked: RankedRows,
    positions: Array,
    reach: tuple[int, int] | None,
    level: float,
    caveats: Caveats,
) -> tuple[Any, Any]:
    """Percentile bounds that are real thresholds. BCa covers far too seldom for an optimum."""
    ordered, tail = np.sort(positions), int((1 - level) / 2 * (len(positions) - 1))
    ends = [int(ordered[tail]), int(ordered[-1 - tail]), *(reach or ())]
    low, high = ranked.threshold_at(max(ends)), ranked.threshold_at(min(ends))
    if low == high:
        caveats.undefined(
            f"The best threshold has no interval (NaN): the resamples agree on {low}, so the data "
            "cannot show how far it could be from its true value."
        )
        return math.nan, math.nan
    return low, high
