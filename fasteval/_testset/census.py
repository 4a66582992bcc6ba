"""How much independent evidence a sample holds, which decides how far its intervals hold."""

from dataclasses import dataclass

import numpy as np

from fasteval._counts.label_metrics import ratio
from fasteval._counts.metrics import MetricSpec
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import factorize
from fasteval._inputs.errors import plural
from fasteval._testset.sample import Sample, count_codes

LEAST_UNITS = 30

_LEAST_EFFECTIVE = 15
_OF_ALL_ROWS = ("accuracy", "error", "prevalence")
OF_POSITIVES = ("sensitivity", "fnr")
OF_NEGATIVES = ("specificity", "fpr")


@dataclass(frozen=True)
class Census:
    """A unit is a group or, without groups, an observation.

    Attributes:
        observations: For each class.
        units: How many units hold each class, and last how many there are in all.
        effective: The same, less where their weights are uneven (Kish's effective size).
    """

    classes: Classes
    observations: Array
    units: Array
    effective: Array
    is_grouped: bool = False
    is_weighted: bool = False

    @classmethod
    def of(cls, sample: Sample) -> "Census":
        design, truth, k = sample.design, sample.truth, len(sample.classes)
        observations = count_codes(truth, k, design.frequency).astype(np.int64)
        units = np.append(observations, observations.sum())
        if design.is_independent:
            return cls(sample.classes, observations, units, units)
        weights = design.observed_weights if len(design.observed_weights) else None
        if design.groups is None:
            assert design.weights is not None
            sums, squares = (count_codes(truth, k, w) for w in (weights, weights * design.weights))
            effective = effective_sizes(sums, squares, squares.sum())
            return cls(sample.classes, observations, units, effective, is_weighted=True)
        n_groups = len(design.groups.values)
        pairs = factorize(design.groups.codes.astype(np.int64) * k + truth)
        group, truth = np.divmod(pairs.values, k)
        sizes = count_codes(pairs.codes, len(pairs.values), weights).astype(float)
        sums, squares = (np.bincount(truth, values, k) for values in (sizes, sizes**2))
        effective = effective_sizes(sums, squares, np.square(np.bincount(group, sizes)).sum())
        units = np.append(np.bincount(truth, minlength=k), n_groups)
        return cls(sample.classes, observations, units, effective, True, design.weights is not None)

    @property
    def is_independent(self) -> bool:
        return not (self.is_grouped or self.is_weighted)

    @property
    def n(self) -> int:
        return int(self.observations.sum())

    @property
    def n_positive(self) -> int | None:
        positive = self.classes.positive
        return None if positive is None else int(self.observations[positive])

    def behind(self, spec: MetricSpec, counts: Array) -> float:
        """Of `units` or `effective`: the fewest in any class that the metric rests on."""
        by_class, total = counts[:-1], counts[-1]
        is_balanced = spec.average == "macro" or spec.key == "balanced_accuracy"
        if spec.key in _OF_ALL_ROWS or spec.average == "micro":
            return float(total)
        if spec.is_of_one_class:
            positives, negatives = self.sides(counts, spec.positive_class(self.classes))
            if spec.key in OF_POSITIVES + OF_NEGATIVES:
                return positives if spec.key in OF_POSITIVES else negatives
            return min(positives, negatives)
        if len(by_class) > 2 and not is_balanced:
            return float(total)
        return float(by_class[by_class > 0].min())

    def shortfall(self, spec: MetricSpec) -> tuple[str, str] | None:
        """If there is too little to resample for this metric: a kind of cause, and its text."""
        n_units, effective = self.behind(spec, self.units), self.behind(spec, self.effective)
        noun = "group" if self.is_grouped else "row"
        enough = f"and it takes about {LEAST_UNITS} to be reliable"
        if self.is_grouped and self.units[-1] < LEAST_UNITS:
            return "groups", f"it rests on only {plural(int(self.units[-1]), noun)}, {enough}"
        if n_units < LEAST_UNITS:
            place = " of one class" if n_units < self.units[-1] else ""
            return "units", f"it rests on only {plural(int(n_units), noun)}{place}, {enough}"
        if effective < _LEAST_EFFECTIVE:
            return (
                "uneven",
                f"the {noun}s are so uneven that they count as {effective:.0f}, {enough}",
            )
        return None

    def sides(self, counts: Array, positive: int) -> tuple[float, float]:
        """Of `units` or `effective`: those of one class, and those of the rest."""
        rest = min(counts[:-1].sum() - counts[positive], counts[-1])
        return float(counts[positive]), float(rest)


def is_within_one_class(spec: MetricSpec, classes: Classes) -> bool:
    """Whether a proportion is the same with and without stratifying."""
    return spec.key in OF_POSITIVES or (spec.key in OF_NEGATIVES and len(classes) == 2)


def effective_sizes(sums: Array, squares: Array, all_squares: float) -> Array:
    """From each class's sum of weights and of squared weights."""
    sizes = ratio(np.append(sums, sums.sum()) ** 2, np.append(squares, all_squares))
    return np.nan_to_num(sizes)
