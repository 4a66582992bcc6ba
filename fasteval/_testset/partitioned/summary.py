"""What the second pass learns of one segment: its counts, label cells and first histograms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fasteval._counts.scorer import POOLED, Predictions, positives_for
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._testset.census import Census, effective_sizes
from fasteval._testset.partitioned.groups import Groups, group_names
from fasteval._testset.partitioned.histogram import Histogram
from fasteval._testset.partitioned.survey import merge_by_key
from fasteval._testset.sample import Design, Sample, count_codes

Source: TypeAlias = tuple[int, int]  # a model, and one of its rankings

_ALL = -1


class Wanted(NamedTuple):
    sources: Sequence[Source]
    cells: bool


@dataclass(frozen=True)
class Summary:
    """Classes are indexes into those of the whole task.

    Attributes:
        observations: Of each class, by partition.
        weights: Each class's sum of weights, and of their squares.
        groups: A sample of the groups that hold each class, and of all groups.
    """

    observations: Mapping[int, Array]
    weights: Array
    seen: Array
    groups: Mapping[int, Groups]
    cells: Sample | None
    histograms: Mapping[Source, Histogram]

    @classmethod
    def of(cls, wanted: Wanted, partition: int, sample: Sample) -> "Summary":
        design, truth, k = sample.design, sample.truth, len(sample.classes)
        observations = count_codes(truth, k, design.frequency).astype(np.int64)
        weights = np.zeros((2, k))
        if design.weights is not None:
            weighed = design.observed_weights
            weights[:] = [count_codes(truth, k, w) for w in (weighed, weighed * design.weights)]
        groups = {}
        if design.groups is not None:
            names = group_names(design.groups.values)
            codes, each = design.groups.codes, design.observed_weights
            groups[_ALL] = Groups.of(names, codes, each)
            for index in observations.nonzero()[0].tolist():
                rows = truth == index
                groups[index] = Groups.of(names, codes[rows], each[rows] if len(each) else each)
        return cls(
            {partition: observations},
            weights,
            sample.classes_seen() if k > 2 else observations > 0,
            groups,
            sample.cells() if wanted.cells else None,
            {source: Histogram.of(*entries(sample, source)) for source in wanted.sources},
        )

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            {**self.observations, **other.observations},
            self.weights + other.weights,
            self.seen | other.seen,
            merge_by_key(add, self.groups, other.groups),
            self.cells and other.cells and _joined(self.cells, other.cells),
            merge_by_key(add, self.histograms, other.histograms),
        )

    def census(self, all_classes: Classes, classes: Classes) -> Census:
        kept = [all_classes.labels.index(label) for label in classes.labels]
        observations = np.sum(list(self.observations.values()), axis=0)[kept]
        units = effective = np.append(observations, observations.sum())
        sums, squares = self.weights[:, kept]
        if self.groups:
            found = [self.groups[k].counts() if k in self.groups else (0, 0) for k in (*kept, _ALL)]
            units, effective = np.array(found, float).T
        elif sums.any():
            effective = effective_sizes(sums, squares, squares.sum())
        return Census(classes, observations, units, effective, bool(self.groups), bool(sums.any()))


def entries(sample: Sample, source: Source) -> tuple[Array, Array, Array]:
    """The scores of one ranking, whether each is a positive's, and its weight (empty for 1)."""
    model, key = source
    weights = sample.design.observed_weights
    return (
        sample.models[model].scores_for(key),
        positives_for(key, sample.truth, sample.classes),
        weights.repeat(len(sample.classes)) if key == POOLED else weights,
    )


def _joined(*parts: Sample) -> Sample:
    def join(columns: Sequence[Any]) -> Any:
        return None if columns[0] is None else np.concatenate(columns)

    models = [
        Predictions(join([m.labels for m in own]), join([m.scores for m in own]), own[0].threshold)
        for own in zip(*(part.models for part in parts), strict=True)
    ]
    design = Design(frequency=join([part.design.frequency for part in parts]))
    return Sample(join([part.truth for part in parts]), parts[0].classes, models, design).cells()
