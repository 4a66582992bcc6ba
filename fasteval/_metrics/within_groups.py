"""The AUC within groups, such as each user's own ranking of items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import Array, ratio, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError
from fasteval._kernels import groups, sort
from fasteval._metrics.definition import Definition, Given, MetricSpec, Reading
from fasteval._rows.counting import count_codes
from fasteval._rows.design import Design
from fasteval._rows.keys import Scale
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Summand, Terms

_GROUPS_AT_ONCE = 1 << 12
_FIRST_ROOM, _GROWTH = 1 << 8, 4


@dataclass(frozen=True)
class GroupAreas(Summand):
    """For each group that holds class `index` and another: its weight, and that times its AUC."""

    index: int
    is_of_groups = True

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        areas, totals, rows = _by_group(sample, model.scores_for(self.index), self.index)
        (mixed,) = np.nonzero(~np.isnan(areas))
        areas, totals, rows = areas.take(mixed), totals.take(mixed), rows.take(mixed)
        # One row stands for the group, and its own weight is applied to the term later.
        if len(weights := sample.design.observed_weights):
            totals /= weights.take(rows)
        return [Terms(values=totals, rows=rows), Terms(values=totals * areas, rows=rows)]


def _by_group(sample: Sample, scores: Array, index: int) -> tuple[Array, Array, Array]:
    """Each group's AUC, its weight, and one of its rows."""
    (codes, n_groups), scale = _numbered(sample.design), Scale.of(scores)
    sizes = count_codes(codes, n_groups)
    stops, entries = np.cumsum(sizes) - sizes, np.empty((len(sample), 2), np.int64)
    bits, positive = scale.bits(scores), sample.is_class(index)
    groups.deal_to_groups(codes, bits, scale.floating, positive, stops, entries)
    weights = sample.design.observed_weights.astype(float, copy=False)
    found, rows = np.empty((2, len(sizes))), np.empty(len(sizes), np.int64)
    workspace = sort.workspace(int(sizes.max()), bits, bits)
    for batch in stretches(len(sizes), _GROUPS_AT_ONCE):
        first = stops[batch.start] - sizes[batch.start]
        ends = stops[batch] - first
        keys, marks = entries[first : first + ends[-1]].T.copy()
        sort.sort_buckets(ends, keys, marks, *workspace)
        own = np.empty((2, len(ends)))
        groups.rank_within(ends, keys, marks, weights, own)
        found[:, batch], rows[batch] = own, marks.take(ends - 1, mode="clip") >> 1
    return found[0], found[1], rows


def _numbered(design: Design) -> tuple[Array, int]:
    """Each row's group from 0, and their number. Scattered keys are hashed, to spare a sort."""
    keys = design.groups
    assert keys is not None
    if int(keys.max()) - int(keys.min()) <= len(keys):
        return design.coded_groups.codes, len(design.coded_groups.values)
    keys, codes = keys.astype(np.int64, copy=False), np.empty(len(keys), np.int32)
    known, room, done = keys[:0], _FIRST_ROOM, 0
    while done < len(keys):
        table, distinct = np.zeros((2 * room, 2), np.int64), np.empty(room, np.int64)
        groups.number_keys(known, table, distinct, 0, np.empty(len(known), np.int32))
        more, count = groups.number_keys(keys[done:], table, distinct, len(known), codes[done:])
        known, room, done = distinct[:count], room * _GROWTH, done + more
    return codes, len(known)


@dataclass(frozen=True, kw_only=True, eq=False)
class _GroupAuc(Definition):
    def check(self, spec: MetricSpec, given: Given) -> None:
        if not given.has_groups:
            raise InputError(
                f"{spec.name!r} ranks the rows within each group. Give `groups`, such as each "
                "row's user, or use 'roc_auc'."
            )

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [GroupAreas(spec.positive_class(classes))]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        weights, areas = reading.sums(*spec.summands(reading.classes))
        return np.minimum(ratio(areas[0], weights[0]), 1)


DEFINITIONS = [
    _GroupAuc(
        key="group_auc",
        chance=0.5,
        meaning="The AUC within each group that holds both classes, averaged with their sizes",
        undefined_when="no group holds both a positive and a negative",
        needs="scores",
        has_averages=False,
        is_symmetric=True,
        rests_on="mixed groups",
    )
]
