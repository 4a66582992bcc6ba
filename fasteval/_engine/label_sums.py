"""Sums by true and predicted label, which can be added up before all the classes are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from fasteval._engine.buckets import Layer, settled
from fasteval._inputs.arrays import Array
from fasteval._rows.counting import count_codes
from fasteval._rows.sample import Sample

_FEW_KEYS = 1 << 16


@dataclass(frozen=True)
class LabelSums:
    """Sparse sums, under the keys `(truth * len(calls) + call) * n_places + place`.

    A place is a bucket, or one of the three moments.

    Attributes:
        calls: The distinct pairs of a decision (a predicted label, or whether the score reaches
            the threshold) and a result of 0 or 1. Either may be None.
    """

    truths: tuple[Any, ...]
    calls: tuple[tuple[Any, Any], ...]
    n_places: int
    keys: Array
    values: Array

    @classmethod
    def of_moments(cls, sample: Sample) -> "LabelSums":
        """Sum the observations, their weights and their squared weights, as places 0, 1 and 2."""
        design, (calls, pairs) = sample.design, _pairs(sample, with_calls=True)
        n_pairs, weights = len(sample.classes) * len(calls), design.observed_weights
        moments = [_summed(pairs, n_pairs, design.frequency)] * 3
        if design.weights is not None:
            moments[1:] = (_summed(pairs, n_pairs, w) for w in (weights, weights * design.weights))
        parts = [(3 * keys + place, sums) for place, (keys, sums) in enumerate(moments)]
        return cls(sample.classes.labels, calls, 3, *settled(parts))

    @classmethod
    def of_buckets(
        cls, sample: Sample, layers: Sequence[Layer], n_buckets: int, *, with_calls: bool
    ) -> "LabelSums":
        calls, pairs = _pairs(sample, with_calls=with_calls)
        labels, firsts = sample.classes.labels, pairs * np.int64(n_buckets)
        n_keys = len(labels) * len(calls) * n_buckets
        by_layer = (_summed(firsts + own.buckets, n_keys, own.weights) for own in layers)
        return reduce(add, (cls(labels, calls, n_buckets, *own) for own in by_layer))

    def __add__(self, other: "LabelSums") -> "LabelSums":
        truths = tuple(dict.fromkeys(self.truths + other.truths))
        calls = tuple(dict.fromkeys(self.calls + other.calls))
        parts = []
        for own in (self, other):
            truth, call, places = own.columns()
            pairs = (
                indexes(own.truths, truths)[truth] * len(calls) + indexes(own.calls, calls)[call]
            )
            parts.append((pairs * self.n_places + places, own.values))
        return LabelSums(truths, calls, self.n_places, *settled(parts))

    def columns(self) -> tuple[Array, Array, Array]:
        """Each entry's index into `truths` and into `calls`, and its place."""
        pairs, places = np.divmod(self.keys, self.n_places)
        truth, call = np.divmod(pairs, len(self.calls))
        return truth, call, places


def indexes(values: Sequence[Any], among: Sequence[Any]) -> Array:
    """Each value's index in `among`, or -1, as for a class that was expected and never came."""
    index = {value: place for place, value in enumerate(among)}
    return np.array([index.get(value, -1) for value in values], np.int64)


def _pairs(sample: Sample, *, with_calls: bool) -> tuple[tuple[tuple[Any, Any], ...], Array]:
    """The possible calls, and each row's code `truth * len(calls) + call`."""
    (model,), pairs = sample.models, sample.truth
    decisions: Sequence[Any] = [None]
    results: Sequence[Any] = [None]
    if with_calls and (model.labels is not None or model.threshold is not None):
        decisions = (0, 1) if model.labels is None else sample.classes.labels
        pairs = pairs * np.int32(len(decisions)) + model.called(sample.classes)
    if with_calls and model.is_binary:
        results, pairs = (0, 1), pairs * np.int32(2) + (model.scores != 0)
    return tuple((decision, result) for decision in decisions for result in results), pairs


def _summed(keys: Array, n_keys: int, weights: Array | None) -> tuple[Array, Array]:
    """The distinct keys, and the weight of each."""
    if n_keys > max(_FEW_KEYS, len(keys)):
        values = np.ones(len(keys)) if weights is None or not len(weights) else weights
        return settled([(keys.astype(np.int64), values.astype(float, copy=False))])
    sums = count_codes(keys, n_keys, weights).astype(float)
    (found,) = sums.nonzero()
    return found, sums[found]
