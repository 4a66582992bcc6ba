"""How much independent evidence a sample holds, which decides how far its intervals hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasteval._inputs.arrays import STRETCH, Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import factorize
from fasteval._inputs.errors import plural
from fasteval._metrics.definition import MetricSpec, Scope
from fasteval._rows.counting import count_codes
from fasteval._rows.multilabel import OfLabel, by_side, in_all, memberships
from fasteval._rows.sample import Sample

LEAST_UNITS, LEAST_UNITS_FOR_AUTO = 30, 8


@dataclass(frozen=True)
class SampleSizes:
    """A unit is a group or, without groups, an observation.

    Rows with several labels are counted in the classes of `memberships`.

    Attributes:
        observations: The number in each class.
        units: How many units hold each class, and last how many there are in all.
        effective: Kish's effective size for each of `units`, which uneven weights reduce.
        weights: Each class's total weight. A stored result keeps neither this nor `mixed`.
        mixed: By label, the groups that hold that class and another, and their effective number.
    """

    classes: Classes
    observations: Array
    units: Array
    effective: Array
    is_grouped: bool = False
    is_weighted: bool = False
    weights: Array | None = None
    mixed: Mapping[Any, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample) -> "SampleSizes":
        is_weighted = sample.design.weights is not None
        if sample.design.groups is None:
            return cls.of_rows(sample.classes, moments(sample), is_weighted)
        counted, _ = memberships(sample)
        design, truth, k = counted.design, counted.truth, len(counted.classes)
        pairs = factorize(design.coded_groups.codes.astype(np.int64) * k + truth)
        weights = design.observed_weights if len(design.observed_weights) else None
        weighed = count_codes(pairs.codes, len(pairs.values), weights).astype(float)
        group, owner = np.divmod(pairs.values, k)
        observations = count_codes(truth, k, design.frequency)
        return cls.of_groups(sample.classes, observations, owner, group, weighed, is_weighted)

    @classmethod
    def of_rows(cls, classes: Classes, sums: Array, is_weighted: bool) -> "SampleSizes":
        """The sizes of independent rows, from their `moments`."""
        units, weights, squares = np.column_stack([sums, in_all(sums, classes)])
        units = units.astype(np.int64)
        effective = np.nan_to_num(ratio(weights**2, squares)) if is_weighted else units
        return cls(classes, units[:-1], units, effective, False, is_weighted, weights[:-1])

    @classmethod
    def of_groups(
        cls,
        classes: Classes,
        observations: Array,
        owner: Array,
        group: Array,
        weights: Array,
        is_weighted: bool,
        n_buckets: int | None = None,
    ) -> "SampleSizes":
        """The sizes of groups, from the weight of each class (`owner`) in each that holds it.

        With `n_buckets`, the groups were dealt at random into buckets, and the sizes are estimated.
        """
        k, mixed = len(observations), {}
        totals = np.bincount(
            group, weights * (owner == k - 1) if classes.is_multilabel else weights
        )
        most = np.append(observations, in_all(observations, classes))
        if n_buckets is None and not classes.is_multilabel:
            is_mixed = (np.bincount(group) > 1)[group]
            counted = _counted(owner[is_mixed], totals[group[is_mixed]], most[[-1] * k])
            mixed = dict(zip(classes.labels, zip(*counted[:2], strict=True), strict=True))
        owner = np.append(owner, np.full(np.count_nonzero(totals), k))
        weights = np.append(weights, totals[totals > 0])
        units, effective, sums = _counted(owner, weights, most, n_buckets)
        observations = observations.astype(np.int64)
        return cls(classes, observations, units, effective, True, is_weighted, sums[:-1], mixed)

    def with_mixed(self, label: Any, weights: Array, n_buckets: int) -> "SampleSizes":
        """Estimate `mixed` for a label, from the weight of its mixed groups in each bucket."""
        units, effective, _ = _counted(
            np.zeros(len(weights), int), weights, np.array([self.n]), n_buckets
        )
        return replace(self, mixed={**self.mixed, label: (units[0], effective[0])})

    def among(self, classes: Classes) -> "SampleSizes":
        """The sizes of only these classes."""
        if classes.is_multilabel:
            return self
        index = {label: place for place, label in enumerate(self.classes.labels)}
        kept = [index[label] for label in classes.labels]
        return replace(
            self,
            classes=classes,
            observations=self.observations[kept],
            units=self.units[[*kept, -1]],
            effective=self.effective[[*kept, -1]],
            weights=None if self.weights is None else self.weights[kept],
        )

    @property
    def is_independent(self) -> bool:
        return not (self.is_grouped or self.is_weighted)

    @property
    def n(self) -> int:
        return int(in_all(self.observations, self.classes))

    @property
    def n_missing_cells(self) -> int:
        is_multilabel, k = self.classes.is_multilabel, len(self.classes)
        return self.n * k - int(by_side(self.observations).sum()) if is_multilabel else 0

    @property
    def n_positive(self) -> int | None:
        positive = self.classes.positive
        return None if positive is None else int(self.observations[positive])

    def counts_for(self, spec: MetricSpec) -> tuple[int, int | None]:
        """`n` and `n_positive`. A metric of one label among several counts that label's cells."""
        if not spec.is_of_one_class or (spec.label is None and not self.classes.is_multilabel):
            return self.n, self.n_positive
        if spec.is_absent_from(self.classes):
            return self.n, 0
        if not self.classes.is_multilabel:
            return self.n, int(self.observations[spec.positive_class(self.classes)])
        positives, negatives = by_side(self.observations)[:, spec.positive_class(self.classes)]
        return int(positives + negatives), int(positives)

    def effective_rows(self) -> Array:
        """Each class's observations, reduced where the weights of its units are uneven."""
        return self.observations * self.effective[:-1] / np.maximum(self.units[:-1], 1)

    def scope(self, spec: MetricSpec) -> Scope | None:
        if self.weights is None:
            return None
        return spec.definition.scope(spec, self.classes, self.weights)

    def behind(self, spec: MetricSpec, counts: Array) -> float:
        """The smallest of `counts` (`units` or `effective`) in a class that the metric rests on."""
        fewest, scope = self._in_classes(spec, counts), self.scope(spec)
        if mixed := self._mixed(spec):
            return fewest * mixed[1] / max(self._in_classes(spec, self.effective), 1)
        if scope is None or scope.share == 1:
            return fewest
        # A few rows of many may each come from another group.
        in_scope = scope.share * (self.n if self.is_grouped else counts[-1])
        return min(fewest, round(float(in_scope), 6))

    def _mixed(self, spec: MetricSpec) -> tuple[float, float] | None:
        if spec.definition.rests_on != "mixed groups":
            return None
        return self.mixed.get(self.classes.labels[spec.positive_class(self.classes)])

    def _in_classes(self, spec: MetricSpec, counts: Array) -> float:
        by_class, total = counts[:-1], counts[-1]
        if self.classes.is_multilabel:
            return self._in_labels(spec, by_class)
        rests_on = spec.definition.rests_on
        if rests_on == "rows" or spec.average == "micro":
            return float(total)
        if spec.is_absent_from(self.classes):
            return float(total) if rests_on == "negatives" else 0.0
        if spec.is_of_one_class:
            positives, negatives = self.sides(counts, spec.positive_class(self.classes))
            sides = {"positives": positives, "negatives": negatives}
            return sides.get(rests_on, min(positives, negatives))
        if len(by_class) > 2 and not spec.is_mean_over_classes:
            return float(total)
        counted = by_class[self.classes.foreground] if spec.is_mean_over_classes else by_class
        return float(counted[counted > 0].min(initial=total))

    def _in_labels(self, spec: MetricSpec, by_class: Array) -> float:
        sides, total, rests_on = by_side(by_class), float(by_class[-1]), spec.definition.rests_on
        if spec.is_of_one_class:
            sides = sides[:, [spec.positive_class(self.classes)]]
        elif spec.average != "macro":
            sides = sides.sum(axis=1, keepdims=True)
        else:
            sides = sides[:, self.classes.foreground]
        counts = {"rows": sides.sum(axis=0), "positives": sides[0], "negatives": sides[1]}
        return min(float(counts.get(rests_on, sides).min()), total)

    def shortfall(self, spec: MetricSpec, least: int = LEAST_UNITS) -> tuple[str, str] | None:
        """If the metric rests on fewer than `least` units, the kind of cause and a text for it."""
        n_units, effective = self.behind(spec, self.units), self.behind(spec, self.effective)
        noun = "group" if self.is_grouped else "row"
        enough = f"and it takes about {least} to be reliable"
        if self.is_grouped and self.units[-1] < least:
            return "groups", f"it rests on only {plural(int(self.units[-1]), noun)}, {enough}"
        if mixed := self._mixed(spec):
            n_units = mixed[0]
        if n_units < least:
            place = " of one class" if n_units < self.units[-1] else ""
            place = " at the top" if n_units < self._in_classes(spec, self.units) else place
            place = " with both classes" if mixed else place
            return "units", f"it rests on only {plural(int(n_units), noun)}{place}, {enough}"
        if effective < least / 2:
            return (
                "uneven",
                f"the {noun}s are so uneven that they count as {effective:.0f}, {enough}",
            )
        return None

    def sides(self, counts: Array, positive: int) -> tuple[float, float]:
        """Split `counts` (`units` or `effective`) into those of one class and of the rest."""
        if self.classes.is_multilabel:
            return OfLabel(positive).sides(counts[:-1], counts[-1])
        rest = min(counts[:-1].sum() - counts[positive], counts[-1])
        return float(counts[positive]), float(rest)


def _counted(
    owner: Array, weights: Array, most: Array, n_buckets: int | None = None
) -> tuple[Array, Array, Array]:
    """For each class in `owner`: the number of groups, their effective number and their weight."""
    units = np.bincount(owner, minlength=len(most))
    sums, squares = (np.bincount(owner, own, len(most)) * 1.0 for own in (weights, weights**2))
    if n_buckets is not None:  # The spread among buckets is that of a sum of random groups.
        squares = np.maximum(squares - sums**2 / n_buckets, 0) / (1 - 1 / n_buckets)
    effective = np.fmin(ratio(sums**2, squares), most)
    if n_buckets is not None:
        occupied = np.minimum(units / n_buckets, 1 - 1 / n_buckets)
        estimate = np.maximum(-n_buckets * np.log1p(-occupied), effective)
        units = np.minimum(np.rint(estimate), most).astype(np.int64)
    return units, effective, sums


def is_within_one_class(spec: MetricSpec, classes: Classes) -> bool:
    """Whether a proportion is the same with and without stratifying."""
    rests_on = spec.definition.rests_on
    return rests_on == "positives" or (rests_on == "negatives" and len(classes) == 2)


def moments(sample: Sample) -> Array:
    """For each class: the number of observations, and the sums of their weights and squares."""
    if sample.classes.is_multilabel:
        return np.sum([moments(memberships(own)[0]) for own in sample.chunks(STRETCH)], axis=0)
    design, truth, k = sample.design, sample.truth, len(sample.classes)
    observations = count_codes(truth, k, design.frequency).astype(float)
    if design.weights is None:
        return np.stack([observations] * 3)
    weights = design.observed_weights
    sums = [count_codes(truth, k, own) for own in (weights, weights * design.weights)]
    return np.stack([observations, *sums])
