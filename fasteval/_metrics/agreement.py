"""Cohen's kappa of ordered classes, where a near miss costs less than a far one."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError, listing
from fasteval._metrics.definition import Definition, Given, MetricSpec, Parameter, Reading
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Summand, Terms

_POWERS = {"linear": 1, "quadratic": 2}


@dataclass(frozen=True)
class Grades(Summand):
    """The weight at each grade of the truth and of the predictions, and at each distance."""

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        truth, predicted, classes = sample.decisions(model)
        grades = _grades(classes)
        true, called = grades.take(truth), grades.take(predicted)
        return [Terms(cells, len(classes)) for cells in (true, called, abs(true - called))]


@dataclass(frozen=True, kw_only=True, eq=False)
class WeightedKappa(Definition):
    """A segment keeps the grades of the classes that it lacks, so that distances stay the same."""

    def check(self, spec: MetricSpec, given: Given) -> None:
        classes = given.classes
        has_order = classes.is_declared or _are_numbers(classes)
        if not (has_order or given.has_threshold or len(classes) <= 2):
            raise InputError(
                f"{spec.name!r} depends on the order of the classes, which is not known for "
                f"{listing(classes.labels)}. Number them in order or, in evaluate and compare, "
                "list them as `labels`."
            )

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [Grades()]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        true, called, apart = (own.T for own in reading.sums(Grades()))
        power = _POWERS[spec.parameters[0]]
        return _kappa(apart @ np.arange(apart.shape[-1]) ** power, true, called, power)

    def of_matrix(self, spec: MetricSpec, matrix: Array, classes: Classes) -> Array:
        grades, power = _grades(classes), _POWERS[spec.parameters[0]]
        costs = abs(grades[:, None] - grades).astype(float) ** power
        true, called = (matrix.sum(axis, dtype=float)[..., grades.argsort()] for axis in (-1, -2))
        return _kappa(np.einsum("...ij,ij->...", matrix, costs), true, called, power)


def _are_numbers(classes: Classes) -> bool:
    return all(isinstance(label, numbers.Number) for label in classes.labels)


def _grades(classes: Classes) -> Array:
    """Each class's rank. Undeclared numbers are sorted, as headers may have reordered them."""
    if classes.is_declared or not _are_numbers(classes):
        return np.arange(len(classes), dtype=np.int32)
    return np.argsort(np.argsort(classes.labels)).astype(np.int32)


def _kappa(cost: Array, true: Array, called: Array, power: int) -> Array:
    """`true` and `called` are weights by grade. The cost by chance is found in linear time."""
    by_chance = _cost_from_above(true, called, power) + _cost_from_above(called, true, power)
    return np.clip(1 - ratio(cost * true.sum(axis=-1), by_chance), -1, 1)


def _cost_from_above(upper: Array, lower: Array, power: int) -> Array:
    """The cost over the pairs in which `upper` has the higher grade.

    Nothing is subtracted, so a cost of 0 is exact.
    """
    # Entry g is the weighted distance from grade g + 1 to all the grades below it.
    distances = lower.cumsum(axis=-1).cumsum(axis=-1)
    if power == 2:  # A square is the sum of two triangular numbers.
        distances = distances.cumsum(axis=-1)
        distances[..., 1:] += distances[..., :-1].copy()
    return (upper[..., 1:] * distances[..., :-1]).sum(axis=-1)


DEFINITIONS = [
    WeightedKappa(
        key="kappa@weights",
        chance=0.0,
        meaning="1 - the mean cost of a row over that by chance, where a cost is the distance "
        "between two classes, or its square",
        undefined_when="the truth and the predictions are all one class",
        needs="labels",
        parameter=Parameter("weights", "quadratic", "linear or quadratic", _POWERS.__contains__),
        bounds=(-1.0, 1.0),
        per_class=False,
    )
]
