"""How much independent evidence a sample holds, which decides how far its intervals hold."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from fasteval._inputs.arrays import STRETCH, Array, ratio, read_only
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import factorize
from fasteval._inputs.errors import plural
from fasteval._kernels.threads import unlocked_property
from fasteval._metrics.definition import MetricSpec, Scope
from fasteval._rows.counting import count_codes
from fasteval._rows.sample import Sample
from fasteval._rows.summands import OfLabel, Ranked, by_side, in_all, memberships

LEAST_UNITS, LEAST_UNITS_FOR_AUTO = 30, 8


@dataclass(frozen=True)
class SampleSizes:
    """The sizes of one segment or, on a last axis of each array, of many.

    A unit is a group or, without groups, an observation. Rows with several labels are counted in
    the classes of `memberships`. A spec of several classes adds a first axis to any answer.

    Attributes:
        observations: The number in each class.
        units: How many units hold each class, and last how many there are in all.
        effective: Kish's effective size for each of `units`, which uneven weights reduce.
        weights: Each class's total weight. A stored result keeps neither this nor `mixed`.
        mixed: The groups that hold each class and another, and then their effective number.
        occurs: Which classes each segment keeps, where that may be only some.
    """

    classes: Classes
    observations: Array
    units: Array
    effective: Array
    is_grouped: bool = False
    is_weighted: bool = False
    weights: Array | None = None
    mixed: Array | None = None
    occurs: Array | None = None

    @classmethod
    def of(cls, sample: Sample) -> "SampleSizes":
        """The sizes of each of the sample's segments, none of which may share a group."""
        is_weighted = sample.design.weights is not None
        if sample.design.groups is None:
            return cls.of_rows(sample.classes, moments(sample), is_weighted)
        counted, _ = memberships(sample)
        design, truth, k = counted.design, counted.truth, len(counted.classes)
        groups = design.coded_groups
        pairs = factorize(groups.codes.astype(np.int64) * k + truth)
        weighed = count_codes(pairs.codes, len(pairs.values), design.observed_weights)
        segments = np.zeros(len(groups.values), np.int64)
        if sample.n_segments > 1:
            segments[groups.codes] = counted.segment_codes
        held = GroupWeights(*np.divmod(pairs.values, k), weighed.astype(float), segments)
        return cls.of_groups(
            sample.classes, counted.count(truth, k, design.frequency), held, is_weighted
        )

    @classmethod
    def of_rows(cls, classes: Classes, sums: Array, is_weighted: bool) -> "SampleSizes":
        """The sizes of independent rows, from their `moments`."""
        units, weights, squares = (np.vstack([own, in_all(own, classes)]) for own in sums)
        units = units.astype(np.int64)
        effective = np.nan_to_num(ratio(weights**2, squares)) if is_weighted else units
        return cls(classes, units[:-1], units, effective, False, is_weighted, weights[:-1])

    @classmethod
    def of_groups(
        cls,
        classes: Classes,
        observations: Array,
        held: "GroupWeights",
        is_weighted: bool,
        n_buckets: int | None = None,
    ) -> "SampleSizes":
        """With `n_buckets`, the groups were dealt into random buckets, so sizes are estimates."""
        (group, owner, weights, segments), (k, n), mixed = held, observations.shape, None
        totals = np.bincount(
            group, weights * (owner == k - 1) if classes.is_multilabel else weights
        )
        most, cells = (
            np.vstack([observations, in_all(observations, classes)]),
            owner * n + segments[group],
        )
        if n_buckets is None and not classes.is_multilabel:
            is_mixed = (np.bincount(group) > 1)[group]
            mixed = np.stack(_counted(cells[is_mixed], totals[group[is_mixed]], most[[-1] * k])[:2])
        (present,) = totals.nonzero()
        cells, weights = (
            np.append(cells, k * n + segments[present]),
            np.append(weights, totals[present]),
        )
        units, effective, sums = _counted(cells, weights, most, n_buckets)
        observations = observations.astype(np.int64)
        return cls(classes, observations, units, effective, True, is_weighted, sums[:-1], mixed)

    def with_mixed(self, index: int, weights: Array, n_buckets: int) -> "SampleSizes":
        """Estimate `mixed` for a class, from the weight of its mixed groups in each bucket."""
        mixed = np.zeros((2, *self.observations.shape)) if self.mixed is None else self.mixed.copy()
        cells = np.zeros(len(weights), int)
        mixed[:, index] = _counted(cells, weights, self.n, n_buckets)[:2]
        return replace(self, mixed=mixed)

    def at(self, segment: int) -> "SampleSizes":
        """The sizes of one segment, with all the classes."""
        arrays: dict[str, Any] = {
            name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)
        }
        return replace(self, **{name: own[..., segment] for name, own in arrays.items()})

    def of_segment(self, segment: int) -> "SampleSizes":
        """The sizes that a call on that segment's rows would have."""
        own = self.at(segment)
        if own.occurs is None or own.occurs.all():
            return own
        kept, and_all = own.occurs, np.append(own.occurs, True)
        return replace(
            own,
            classes=own.classes.among(kept),
            observations=own.observations[kept],
            units=own.units[and_all],
            effective=own.effective[and_all],
            weights=None if own.weights is None else own.weights[kept],
            mixed=None if own.mixed is None else own.mixed[:, kept],
            occurs=None,
        )

    @property
    def is_independent(self) -> bool:
        return not (self.is_grouped or self.is_weighted)

    @property
    def n_classes(self) -> Any:
        return len(self.classes) if self.occurs is None else self.occurs.sum(axis=0)

    @property
    def n(self) -> Any:
        return _plain(in_all(self.observations, self.classes))

    @property
    def rows(self) -> Array:
        """The observations in each class and then in all, as `units` are laid out."""
        return np.concatenate([self.observations, [self.n]])

    @property
    def n_missing_cells(self) -> int:
        is_multilabel, k = self.classes.is_multilabel, len(self.classes)
        return self.n * k - int(by_side(self.observations).sum()) if is_multilabel else 0

    @property
    def n_positive(self) -> Any:
        positive = self.classes.positive
        return None if positive is None else _plain(self.observations[positive])

    def counts_for(self, spec: MetricSpec) -> tuple[Any, Any]:
        """`n` and `n_positive`. A metric of one label among several counts that label's cells."""
        if not spec.is_of_one_class or (spec.label is None and not self.classes.is_multilabel):
            return self.n, self.n_positive
        positives, negatives = self.sides(self.rows, spec.positive_class(self.classes))
        return positives + negatives, positives

    def effective_rows(self) -> Array:
        """Each class's observations, reduced where the weights of its units are uneven."""
        return self.observations * self.effective[:-1] / np.maximum(self.units[:-1], 1)

    def scope(self, spec: MetricSpec) -> Scope | None:
        if self.weights is None:
            return None
        return spec.definition.scope(spec, self.classes, self.weights)

    def behind(self, spec: MetricSpec, counts: Array) -> Any:
        """The smallest of `counts` (such as `units`) in a class that the metric rests on."""
        if counts is not self.units and counts is not self.effective:
            return self._behind(spec, counts)
        if (key := (spec, counts is self.units)) not in self._known:
            self._known[key] = self._behind(spec, counts)
        return self._known[key]

    @unlocked_property
    def _known(self) -> dict[tuple[MetricSpec, bool], Any]:
        """Each rule and warning asks the same of each metric."""
        return {}

    def _behind(self, spec: MetricSpec, counts: Array) -> Any:
        fewest, scope = self._in_classes(spec, counts), self.scope(spec)
        if (mixed := self._mixed(spec)) is not None:
            fewest = fewest * mixed[1] / np.maximum(self._in_classes(spec, self.effective), 1)
        elif scope is not None:
            # A few rows of many may each come from another group.
            in_scope = np.round(scope.share * (self.n if self.is_grouped else counts[-1]), 6)
            fewest = np.where(scope.share == 1, fewest, np.minimum(fewest, in_scope))
        return _plain(read_only(np.asarray(fewest, float)))

    def sides(self, counts: Array, positive: Any) -> tuple[Any, Any]:
        """Split `counts` (such as `units`) into those of one class and of the rest."""
        key = (OfLabel if self.classes.is_multilabel else Ranked)(positive)
        own, rest = key.sides(counts[:-1], counts[-1])
        return _plain(own), _plain(rest)

    def lacks(self, spec: MetricSpec, least: int = LEAST_UNITS) -> dict[str, Any]:
        """By cause, whether the metric rests on fewer than `least` units. Only one cause holds."""
        few_groups = (self.units[-1] < least) & self.is_grouped
        few_units = ~few_groups & (self._units_behind(spec) < least)
        is_uneven = ~(few_groups | few_units) & (self.behind(spec, self.effective) < least / 2)
        return {"groups": few_groups, "units": few_units, "uneven": is_uneven}

    def is_short(self, spec: MetricSpec, least: int = LEAST_UNITS) -> Any:
        return reduce(or_, self.lacks(spec, least).values())

    def shortfall(self, spec: MetricSpec, least: int = LEAST_UNITS) -> str:
        """For one segment: what it `lacks` in words, or else ""."""
        lacks, noun = self.lacks(spec, least), "group" if self.is_grouped else "row"
        enough = f"and it takes about {least} to be reliable"
        if lacks["groups"]:
            return f"it rests on only {plural(int(self.units[-1]), noun)}, {enough}"
        if lacks["units"]:
            n_units = self._units_behind(spec)
            place = " of one class" if n_units < self.units[-1] else ""
            place = " at the top" if n_units < self._in_classes(spec, self.units) else place
            place = place if self._mixed(spec) is None else " with both classes"
            return f"it rests on only {plural(int(n_units), noun)}{place}, {enough}"
        if lacks["uneven"]:
            effective = self.behind(spec, self.effective)
            return f"the {noun}s are so uneven that they count as {effective:.0f}, {enough}"
        return ""

    def _units_behind(self, spec: MetricSpec) -> Any:
        mixed = self._mixed(spec)
        return self.behind(spec, self.units) if mixed is None else mixed[0]

    def _mixed(self, spec: MetricSpec) -> Array | None:
        if spec.definition.rests_on != "mixed groups" or self.mixed is None:
            return None
        return self.mixed[:, spec.positive_class(self.classes)]

    def _in_classes(self, spec: MetricSpec, counts: Array) -> Any:
        by_class, total, rests_on = counts[:-1], counts[-1], spec.definition.rests_on
        if self.classes.is_multilabel:
            return self._in_labels(spec, by_class)
        if rests_on == "rows" or spec.average == "micro":
            return total
        if spec.is_absent_from(self.classes):
            return total * (rests_on == "negatives")
        if spec.is_of_one_class:
            positives, negatives = self.sides(counts, spec.positive_class(self.classes))
            sides = {"positives": positives, "negatives": negatives}
            return sides.get(rests_on, np.minimum(positives, negatives))
        counted = by_class[self.classes.foreground] if spec.is_mean_over_classes else by_class
        fewest = np.minimum(np.where(counted > 0, counted, np.inf).min(axis=0), total)
        return fewest if spec.is_mean_over_classes else np.where(self.n_classes > 2, total, fewest)

    def _in_labels(self, spec: MetricSpec, by_class: Array) -> Any:
        sides = by_side(by_class)
        if spec.is_of_one_class:
            sides = sides[:, None, spec.positive_class(self.classes)]
        elif spec.average != "macro":
            sides = sides.sum(axis=1, keepdims=True)
        else:
            sides = sides[:, self.classes.foreground]
        counts = {"rows": sides.sum(axis=0), "positives": sides[0], "negatives": sides[1]}
        fewest = counts.get(spec.definition.rests_on, sides.min(axis=0)).min(axis=0)
        return np.minimum(fewest, by_class[-1])


class GroupWeights(NamedTuple):
    """The weight of each class in each group that holds it, and each group's segment."""

    group: Array
    owner: Array
    weights: Array
    segments: Array


def _plain(numbers: Any) -> Any:
    return numbers if numbers.ndim else numbers.item()


def _counted(
    cells: Array, weights: Array, most: Array, n_buckets: int | None = None
) -> tuple[Array, Array, Array]:
    """For each cell of `most`: the number of groups, their effective number and their weight."""
    units, sums, squares = (
        np.bincount(cells, own, most.size).reshape(most.shape) * 1.0
        for own in (None, weights, weights**2)
    )
    if n_buckets is not None:  # The spread among buckets is that of a sum of random groups.
        squares = np.maximum(squares - sums**2 / n_buckets, 0) / (1 - 1 / n_buckets)
    effective = np.fmin(ratio(sums**2, squares), most)
    if n_buckets is not None:
        occupied = np.minimum(units / n_buckets, 1 - 1 / n_buckets)
        units = np.minimum(np.rint(np.maximum(-n_buckets * np.log1p(-occupied), effective)), most)
    return units.astype(np.int64), effective, sums


def moments(sample: Sample) -> Array:
    """By class and segment: the observations, and the sums of their weights and squares."""
    if sample.classes.is_multilabel:
        parts = sample.chunks(STRETCH) if sample.n_segments == 1 else [sample]
        return np.sum([moments(memberships(own)[0]) for own in parts], axis=0)
    design, truth, k = sample.design, sample.truth, len(sample.classes)
    observations = sample.count(truth, k, design.frequency).astype(float)
    if design.weights is None:
        return np.stack([observations] * 3)
    weights = design.observed_weights
    sums = [sample.count(truth, k, own) for own in (weights, weights * design.weights)]
    return np.stack([observations, *sums])
