"""Every requested metric of one model in some segments, as observed or under some resamples."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, as_index, stretches
from fasteval._inputs.classes import Classes
from fasteval._metrics.calibration import distance_of
from fasteval._metrics.confusion import label_metric, trusted
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.margins import Margins
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.order import Order
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.sheets import IN_ORDER, OBSERVED, CellSums, Ranking, Sheets, Sweep
from fasteval._rows.summands import Ranked, Summand

_MOST_UNSTACKED, _STACK_ENTRIES = 8, 1 << 19


class Family(NamedTuple):
    """Metrics that differ only in their class, as one `spec`, and their `rows` among all."""

    spec: MetricSpec
    rows: Array


def families(specs: Sequence[MetricSpec], joins: Callable[[MetricSpec], bool]) -> list[Family]:
    """Group the metrics of single classes that `joins` accepts. Any other is a family of one."""
    members: dict[Hashable, list[int]] = {}
    for row, spec in enumerate(specs):
        is_joined = spec.label is not None and joins(spec)
        members.setdefault((spec.definition, spec.parameters) if is_joined else row, []).append(row)

    def family(rows: list[int]) -> Family:
        spec = specs[rows[0]]
        if len(rows) > 1:
            spec = replace(
                spec, label=EVERY_CLASS, among=tuple([str(specs[i].label) for i in rows])
            )
        return Family(spec, np.array(rows))

    return list(map(family, members.values()))


@dataclass(frozen=True)
class Metrics:
    """Some of a call's metrics and what they read. `rows` are their places among all of them."""

    specs: Sequence[MetricSpec]
    classes: Classes
    rows: Array

    @classmethod
    def of(cls, specs: Sequence[MetricSpec], classes: Classes) -> "Metrics":
        return cls(specs, classes, np.arange(len(specs)))

    def __len__(self) -> int:
        return len(self.specs)

    def __iter__(self) -> Iterator[tuple[int, MetricSpec]]:
        return zip(self.rows.tolist(), self.specs, strict=True)

    def only(self, keeps: Callable[[MetricSpec], Any]) -> "Metrics":
        chosen = [family.rows for family in self.families if keeps(family.spec)]
        if len(chosen) == len(self.families):
            return self
        places = np.sort(np.concatenate([self.rows[:0], *chosen]))
        return Metrics([self.specs[place] for place in places], self.classes, self.rows[places])

    @cached_property
    def families(self) -> list[Family]:
        """The label metrics of many classes are one formula over an axis of classes."""
        return families(self.specs, lambda spec: spec.needs == "labels")

    @cached_property
    def summands(self) -> list[Summand]:
        read = (family.spec.summands(self.classes) for family in self.families)
        return list(dict.fromkeys(chain.from_iterable(read)))

    @cached_property
    def rankings(self) -> list[Ranked]:
        read = (family.spec.rankings(self.classes) for family in self.families)
        return list(dict.fromkeys(chain.from_iterable(read)))

    @cached_property
    def ranked(self) -> "Metrics":
        return self.only(ranking_of)

    @cached_property
    def of_scores(self) -> "Metrics":
        return self.only(lambda spec: spec.needs != "labels")

    @cached_property
    def proportions(self) -> "Metrics":
        return self.only(lambda spec: spec.proportion)

    @cached_property
    def paired(self) -> "Metrics":
        return self.only(lambda spec: spec.proportion and spec.proportion.is_paired)

    @cached_property
    def distances(self) -> "Metrics":
        return self.only(distance_of)

    @cached_property
    def others(self) -> "Metrics":
        """Those that are not `distances`."""
        return self.only(lambda spec: not distance_of(spec))


@dataclass(frozen=True)
class Scorer:
    """Tallies and rankings whose entries take their counts from the resamples' units.

    Attributes:
        has_threshold: Whether the label metrics see one class against the rest.
        residuals: By metric's row, a sum that is added to its value.
        occurs: By class and segment, whether a call on that segment's rows would have the class.
    """

    metrics: Metrics
    has_threshold: bool = False
    tallies: Mapping[Summand, Sequence[CellSums]] = field(default_factory=dict)
    rankings: Mapping[Ranked, Ranking] = field(default_factory=dict)
    residuals: Mapping[int, CellSums] = field(default_factory=dict)
    n_segments: int = 1
    occurs: Array | None = None

    @classmethod
    def of_rows(
        cls,
        metrics: Metrics,
        sample: Sample,
        model: Predictions,
        orders: Mapping[Ranked, Order],
        slots: Array = IN_ORDER,
        weights: Array = NOTHING,
        occurs: Array | None = None,
    ) -> "Scorer":
        """A scorer with an entry for each row. `slots` and `weights` are in the rows' order."""
        weights = weights.astype(float, copy=False)
        tallies = {
            summand: [own.tally(sample, slots, weights) for own in summand.terms(sample, model)]
            for summand in metrics.summands
        }
        rankings = {key: orders[key].ranking(slots, weights) for key in metrics.rankings}
        has_threshold = model.threshold is not None
        return cls(metrics, has_threshold, tallies, rankings, {}, sample.n_segments, occurs)

    def by_unit(self, n_units: int) -> "Scorer":
        tallies = {key: [t.by_unit(n_units) for t in own] for key, own in self.tallies.items()}
        return replace(self, tallies=tallies)

    @cached_property
    def stacks(self) -> dict[Ranked, tuple[Ranking, int]]:
        """Many short rankings as the segments of a few, which read a sheet while it is cached."""
        alike: dict[bool, list[Ranked]] = {}
        for key, own in self.rankings.items() if len(self.rankings) > _MOST_UNSTACKED else ():
            if 0 < len(own.units) <= _STACK_ENTRIES // 2:
                alike.setdefault(len(own.weights) > 0, []).append(key)
        found: dict[Ranked, tuple[Ranking, int]] = {}
        for keys in alike.values():
            longest = max(len(self.rankings[key].flags) for key in keys)
            for part in stretches(len(keys), _STACK_ENTRIES // longest):
                stack = Ranking.stacked([self.rankings[key] for key in keys[part]])
                found |= {key: (stack, place) for place, key in enumerate(keys[part])}
        return found

    @property
    def all_tallies(self) -> list[CellSums]:
        return [*chain.from_iterable(self.tallies.values()), *self.residuals.values()]

    @property
    def size(self) -> int:
        """Entries read and cells written for one resample, as a measure of work and memory."""
        entries = sum(len(ranking.flags) for ranking in self.rankings.values())
        cells = 8 * len(self.metrics) * self.n_segments
        return entries + cells + sum(tally.size for tally in self.all_tallies)

    def values(self, sheets: Sheets = OBSERVED, metrics: Metrics | None = None) -> Array:
        """Shape (metrics, segments, resamples), of all its metrics or of some."""
        metrics = self.metrics if metrics is None else metrics
        reading, (n_sheets, n_lanes) = self._reading(sheets), sheets.shape
        values = np.empty((len(metrics), n_sheets * self.n_segments * n_lanes))
        for spec, places in metrics.families:
            values[as_index(places)] = spec.definition.value(spec, reading)
            if residual := self.residuals.get(metrics.rows[places[0]]):
                values[places] += residual.sums(sheets)
        return self._by_segment(values, sheets)

    def fractions(self) -> Array:
        """The observed successes and trials by metric and segment; NaN if it is no proportion."""
        found = np.full((2, len(self.metrics), self.n_segments), np.nan)
        for spec, places in self.metrics.families:
            if spec.proportion:
                found[0, places], found[1, places] = spec.definition.fraction(spec, self._observed)
        return found

    def gaps(self, spec: MetricSpec, sheets: Sheets) -> Array:
        """The signed gaps behind a distance, of shape (gaps, segments, resamples)."""
        reading, distance = self._reading(sheets), distance_of(spec)
        assert distance is not None
        return self._by_segment(distance.gaps(spec, reading.classes, reading.sums), sheets)

    def _reading(self, sheets: Sheets) -> "_LazyReading":
        return self._observed if sheets is OBSERVED else _LazyReading(self, sheets)

    @cached_property
    def _observed(self) -> "_LazyReading":
        # A copy, since a cycle would keep the rows alive until the garbage collector ran.
        return _LazyReading(replace(self), OBSERVED)

    def _by_segment(self, values: Array, sheets: Sheets) -> Array:
        by_sheet = values.reshape(len(values), -1, self.n_segments, sheets.shape[1])
        return by_sheet.swapaxes(1, 2).reshape(len(values), self.n_segments, -1)


class _LazyReading:
    """What the definitions read. Each sum and sweep is made once, when it is first asked for."""

    def __init__(self, scorer: Scorer, sheets: Sheets) -> None:
        self.classes, self._scorer, self._sheets = scorer.metrics.classes, scorer, sheets
        self._sums: dict[Summand, list[Array]] = {}
        self._margins: dict[Summand, Margins] = {}
        self._sweeps: dict[int, Sweep] = {}
        self._ranked: dict[Hashable, Array] = {}

    def sums(self, summand: Summand) -> Sequence[Array]:
        if summand not in self._sums:
            self._sums[summand] = [t.sums(self._sheets) for t in self._scorer.tallies[summand]]
        return self._sums[summand]

    def labels(self, summand: Summand) -> tuple[Margins, Classes]:
        if summand not in self._margins:
            sums, k = [own.T for own in self.sums(summand)], len(self.classes)
            if self.classes.is_multilabel:
                margins = Margins.of_labels(*sums)
            elif len(sums) == 1:
                margins = Margins.of_matrix(self._matrix(summand))
            else:
                margins = Margins.of_errors(sums[0][:, :k], sums[1][:, :k], sums[0][:, k:])
            if self._is_narrowed:
                margins = replace(margins, occurs=self._in_lanes(self._scorer.occurs).T)
            self._margins[summand] = margins
        return self._margins[summand], self._decided

    def custom(self, spec: MetricSpec, summand: Summand) -> Array:
        matrix, classes = self._matrix(summand), self._decided
        if not self._is_narrowed:
            return label_metric(trusted(matrix, classes), spec)
        patterns, codes = np.unique(np.asarray(self._scorer.occurs).T, axis=0, return_inverse=True)
        values, codes = np.empty(len(matrix)), self._in_lanes(codes.reshape(1, -1))[0]
        for code, occurs in enumerate(patterns):
            own = matrix[codes == code][:, occurs][:, :, occurs]
            values[codes == code] = label_metric(trusted(own, classes.among(occurs)), spec)
        return values

    def ranked(self, spec: MetricSpec, key: Ranked) -> Array:
        definition = ranking_of(spec)
        assert definition is not None
        sweep, place = self._sweep(key)
        alike = (sweep, definition, spec.parameters)
        if alike not in self._ranked:
            self._ranked[alike] = definition.compute(sweep, *spec.parameters).clip(*spec.bounds)
        return self._of_one(self._ranked[alike], place)

    def support(self, key: Ranked) -> Array:
        sweep, place = self._sweep(key)
        return self._of_one(sweep.totals[0], place)

    @cached_property
    def _decided(self) -> Classes:
        return decided_classes(self.classes, self._scorer.has_threshold)

    @property
    def _is_narrowed(self) -> bool:
        occurs = self._scorer.occurs
        return not (occurs is None or occurs.all()) and self._decided is self.classes

    def _in_lanes(self, by_segment: Any) -> Array:
        n_sheets, n_lanes = self._sheets.shape
        return np.tile(by_segment.repeat(n_lanes, axis=1), n_sheets)

    def _sweep(self, key: Ranked) -> tuple[Sweep, int | None]:
        """The sweep that covers a ranking and, if that is of a stack, the ranking's place in it."""
        stacked = None if self._sheets is OBSERVED else self._scorer.stacks.get(key)
        ranking, place = stacked or (self._scorer.rankings[key], None)
        if id(ranking) not in self._sweeps:
            self._sweeps[id(ranking)] = Sweep(ranking, self._sheets)
        return self._sweeps[id(ranking)], place

    def _of_one(self, values: Array, place: int | None) -> Array:
        if place is None:
            return values
        n_sheets, n_lanes = self._sheets.shape
        return values.reshape(n_sheets, -1, self._scorer.n_segments * n_lanes)[:, place].ravel()

    def _matrix(self, summand: Summand) -> Array:
        (sums,) = self.sums(summand)
        k = round(len(sums) ** 0.5)
        return sums.T.reshape(-1, k, k)


def decided_classes(classes: Classes, has_threshold: bool) -> Classes:
    """The classes that the label metrics see."""
    return classes.against_the_rest() if has_threshold and classes.positive is not None else classes


def observed_values(specs: Sequence[MetricSpec], sample: Sample, n_threads: int = 1) -> Array:
    """Each metric's value for the sample's first model. A NaN comes with no warning."""
    metrics, model = Metrics.of(specs, sample.classes), sample.models[0]
    weights = sample.design.observed_weights
    orders = {
        key: key.order(sample, model, keep_rows=len(weights) > 0, n_threads=n_threads)
        for key in metrics.rankings
    }
    return Scorer.of_rows(metrics, sample, model, orders, weights=weights).values()[:, 0, 0]
