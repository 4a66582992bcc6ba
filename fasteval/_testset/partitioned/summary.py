"""What the second pass learns of one segment: its counts, label cells and first histograms."""

import hashlib
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fasteval._counts.scorer import POOLED, Predictions, positives_for
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._resampling.units import hashed, stream_key
from fasteval._testset.census import Census, effective_sizes
from fasteval._testset.partitioned.histogram import Histogram
from fasteval._testset.partitioned.survey import merge_by_key
from fasteval._testset.sample import Design, Sample, count_codes

Source: TypeAlias = tuple[int, int]  # a model, and one of its rankings

_GROUPS_COUNTED = 1024  # more than this many make no difference to an interval or a warning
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
        groups: The lowest few names of the groups that hold each class, and of all groups.
    """

    observations: Mapping[int, Array]
    weights: Array
    seen: Array
    groups: Mapping[int, Array]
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
            groups[_ALL] = _lowest(names)
            for index in observations.nonzero()[0].tolist():
                groups[index] = _lowest(names[np.unique(design.groups.codes[truth == index])])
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
            merge_by_key(lambda a, b: _lowest(np.append(a, b)), self.groups, other.groups),
            self.cells and other.cells and _joined(self.cells, other.cells),
            merge_by_key(add, self.histograms, other.histograms),
        )

    def census(self, all_classes: Classes, classes: Classes) -> Census:
        kept = [all_classes.labels.index(label) for label in classes.labels]
        observations = np.sum(list(self.observations.values()), axis=0)[kept]
        units = effective = np.append(observations, observations.sum())
        sums, squares = self.weights[:, kept]
        if self.groups:
            units = effective = np.array([len(self.groups.get(key, ())) for key in (*kept, _ALL)])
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


def group_names(values: Array) -> Array:
    """64 bits for each group, the same in every partition and process, whatever the number type."""
    if values.dtype.kind in "biumM":
        bits = values.astype(np.int64)
    else:
        bits = np.fromiter(map(_bits, values.tolist()), np.uint64, len(values))
    return hashed(stream_key("groups"), bits)


def _bits(value: Any) -> int:
    if isinstance(value, numbers.Real) and abs(value) < 2**63 and int(value) == value:  # type: ignore[call-overload]
        return int(value) % 2**64  # type: ignore[call-overload]
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=8).digest())


def _lowest(names: Array) -> Array:
    return np.unique(names)[:_GROUPS_COUNTED].copy()


def _joined(*parts: Sample) -> Sample:
    def join(columns: Sequence[Array | None]) -> Any:
        return None if columns[0] is None else np.concatenate(columns)

    models = [
        Predictions(join([m.labels for m in own]), join([m.scores for m in own]), own[0].threshold)
        for own in zip(*(part.models for part in parts), strict=True)
    ]
    design = Design(frequency=join([part.design.frequency for part in parts]))
    return Sample(join([part.truth for part in parts]), parts[0].classes, models, design).cells()
