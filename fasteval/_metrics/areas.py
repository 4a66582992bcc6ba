"""Areas under the ROC curve and under the precision-recall curve.

In the influence functions, `totals` are the weights of the positives and of the negatives, and
results come in the same order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from fasteval._inputs.arrays import Array, by_segment, ratio, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError
from fasteval._kernels import sort
from fasteval._kernels.count import deal_to_groups, number_keys, rank_within
from fasteval._kernels.steps import CLOSES, area_influence, precision_influence
from fasteval._metrics.definition import (
    NO_ROWS,
    Definition,
    Given,
    MetricSpec,
    Parameter,
    Profile,
    Reading,
)
from fasteval._metrics.ranking import Binning, RankingDefinition
from fasteval._rows.counting import count_codes
from fasteval._rows.sample import Design, Predictions, Sample
from fasteval._rows.scores import Scale
from fasteval._rows.sheets import OBSERVED, Ranking, Sweep
from fasteval._rows.summands import Ranked, Summand, Terms, Versus, Weight

_NO_STEPS = np.empty((0, 2))

_SCORES_AT_ONCE = 1 << 17
_MOST_PAIRED_CLASSES = 100

_GROUPS_AT_ONCE = 1 << 12
_FIRST_ROOM, _GROWTH = 1 << 8, 4


def auc_variances(ranking: Ranking, totals: Array) -> Array:
    """Each class's sum of squared influences on the AUC. Weights are taken as frequencies."""
    sums, squares = _placements(ranking, totals, 1.0, _NO_STEPS)
    return ratio(np.maximum(squares - ratio(sums**2, totals), 0), totals**2)


def _placements(ranking: Ranking, totals: Array, max_fpr: float, values: Array) -> Array:
    """The sums of the rows' placements and of their squares, each by class and segment."""
    limits = np.vstack([totals, totals * [[1], [max_fpr]]])
    if max_fpr < 1:
        limits[2] *= Sweep(ranking, OBSERVED).sensitivities(np.array([max_fpr]))[0]
    sums, weights = np.empty((totals.shape[1], 4)), np.asarray(ranking.weights, float)
    area_influence(ranking.flags, weights, ranking.starts, limits.T, sums, values)
    return sums.reshape(-1, 2, 2).T


def auc_influence(ranking: Ranking, totals: Array, max_fpr: float = 1.0) -> Array:
    values, totals = np.empty((ranking.n_steps(), 2)), totals.reshape(2, -1)
    means = ratio(_placements(ranking, totals, max_fpr, values)[0], totals)
    scales = ratio(-1, totals * max_fpr * (2 - max_fpr))
    if totals.shape[1] > 1:
        n_steps = by_segment(np.add, ranking.flags & CLOSES > 0, ranking.starts).astype(np.int64)
        means, scales = (own.repeat(n_steps, axis=1) for own in (means, scales))
    values -= means.T
    values *= scales.T
    return values


def _area_errors(tp: Array, fp: Array, max_fpr: float = 1.0) -> Array:
    """The curve crosses each bin's rectangle, which a tie cuts along the diagonal."""
    gains, losses = np.diff(tp), np.diff(fp)
    if max_fpr < 1:
        inside = np.clip(max_fpr * fp[-1] - fp[:-1], 0, losses)
        losses = np.where(inside < losses, 2 * inside, inside)
    return gains * losses / (2 * tp[-1] * fp[-1] * max_fpr * (2 - max_fpr))


def _precision_influence(ranking: Ranking, totals: Array) -> Array:
    values = np.empty((ranking.n_steps(), 2))
    weights = ranking.weights.astype(float, copy=False)
    positives, negatives = totals.tolist()
    sums = precision_influence(ranking.flags, weights, positives, negatives, values)
    values[:, 0] -= (sums[0] + sums[2]) / totals[0]
    values /= totals[0]
    return values


def _precision_errors(tp: Array, fp: Array) -> Array:
    # A positive's precision is at most that with none of the bin's negatives above it. With all
    # of them above, it is concave in the positive's place, so it lies above its chord.
    tied = np.nan_to_num(ratio(tp[1:], tp[1:] + fp[1:]), copy=False)
    highest = np.nan_to_num(ratio(tp[1:], tp[1:] + fp[:-1]), copy=False)
    first = np.nan_to_num(ratio(tp[:-1], tp[:-1] + fp[1:]), copy=False, nan=1.0)
    return np.diff(tp) / tp[-1] * np.maximum(highest - tied, (tied - first) / 2)


ROC_AUC = RankingDefinition(
    key="roc_auc",
    meaning="The chance that a positive outscores a negative, where a tie counts half",
    aliases=("auroc", "c_statistic"),
    compute=Sweep.area,
    binning=Binning(_area_errors, auc_influence),
    variances=auc_variances,
    joins_positives=True,
    chance=0.5,
    is_symmetric=True,
    profile=Profile.BALANCED,
)
AVERAGE_PRECISION = RankingDefinition(
    key="average_precision",
    meaning="The sum over thresholds of precision times the gain in recall, not interpolated",
    aliases=("pr_auc", "auprc"),
    compute=Sweep.average_precision,
    binning=Binning(_precision_errors, _precision_influence),
    profile=Profile.TOP_HEAVY,
    needs_nested_sets=True,
)

AREA_METRICS = [
    ROC_AUC,
    RankingDefinition(
        key="roc_auc@max_fpr",
        meaning="The area up to that false positive rate, on McClish's scale, where chance is 0.5",
        parameter=Parameter("max_fpr", 0.1, "a number above 0 and at most 1", lambda f: 0 < f <= 1),
        compute=Sweep.area,
        binning=ROC_AUC.binning,
        beyond=lambda max_fpr: ("negative", max_fpr),
        profile=Profile.TOP_HEAVY,
        joins_positives=True,
        chance=0.5,
    ),
    AVERAGE_PRECISION,
]


@dataclass(frozen=True)
class InTheTop(Summand):
    """The chance that the true class is among the `k` highest, if ties were broken at random."""

    k: float

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        assert model.scores is not None
        chances = np.empty(len(sample))
        for rows in stretches(len(sample), max(_SCORES_AT_ONCE // len(sample.classes), 1)):
            scores = model.scores[rows]
            own = np.take_along_axis(scores, sample.truth[rows, None], axis=1)
            above, tied = _count(scores > own), _count(scores == own)
            chances[rows] = np.clip((self.k - above) / tied, 0, 1)
        return [Terms(values=chances)]


def _count(marks: Array) -> Array:
    return marks.view(np.uint8).sum(axis=1, dtype=np.uint16)  # The limit on classes fits 16 bits.


def _require_a_column_for_each_class(spec: MetricSpec, given: Given) -> None:
    if not given.by_class:
        raise InputError(f"{spec.name!r} needs a column of `y_score` for each class, not just one.")


@dataclass(frozen=True, kw_only=True, eq=False)
class _TopAccuracy(Definition):
    def check(self, spec: MetricSpec, given: Given) -> None:
        _require_a_column_for_each_class(spec, given)

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [InTheTop(*spec.parameters), Weight()]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        right, total = (reading.sums(own)[0][0] for own in spec.summands(reading.classes))
        return np.minimum(ratio(right, total), 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class _OneVersusOne(RankingDefinition):
    def check(self, spec: MetricSpec, given: Given) -> None:
        if len(given.classes) != 2:
            _require_a_column_for_each_class(spec, given)
        if len(given.classes) > _MOST_PAIRED_CLASSES:
            raise InputError(
                f"{spec.name!r} ranks every pair of classes, so it takes at most "
                f"{_MOST_PAIRED_CLASSES} of them, not {len(given.classes):,}. Use 'roc_auc_macro'."
            )

    def rankings(self, spec: MetricSpec, classes: Classes) -> Sequence[Ranked]:
        return [Versus(*pair) for pair in permutations(classes.foreground, 2)]


OF_ALL_CLASSES = [
    _TopAccuracy(
        key="accuracy@top",
        meaning="The share of rows whose true class is among that many of their highest scores",
        undefined_when=NO_ROWS,
        needs="scores",
        parameter=Parameter("top", 5, "a whole number from 1 up", lambda k: k >= 1 and k % 1 == 0),
        per_class=False,
        rests_on="rows",
    ),
    _OneVersusOne(
        key="roc_auc_ovo",
        meaning="Hand and Till's: the mean AUC of each class against each other one",
        undefined_when="a class never occurs in the truth",
        compute=ROC_AUC.compute,
        binning=ROC_AUC.binning,
        joins_positives=True,
        chance=0.5,
        per_class=False,
        rests_on="each class",
    ),
]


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
    deal_to_groups(codes, bits, scale.floating, positive, stops, entries)
    weights = sample.design.observed_weights.astype(float, copy=False)
    found, rows = np.empty((2, len(sizes))), np.empty(len(sizes), np.int64)
    workspace = sort.workspace(int(sizes.max()), bits, bits)
    for batch in stretches(len(sizes), _GROUPS_AT_ONCE):
        first = stops[batch.start] - sizes[batch.start]
        ends = stops[batch] - first
        keys, marks = entries[first : first + ends[-1]].T.copy()
        sort.sort_buckets(ends, keys, marks, *workspace)
        own = np.empty((2, len(ends)))
        rank_within(ends, keys, marks, weights, own)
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
        number_keys(known, table, distinct, 0, np.empty(len(known), np.int32))
        more, count = number_keys(keys[done:], table, distinct, len(known), codes[done:])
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


WITHIN_GROUPS = [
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
