"""Metrics that read the scores of all the classes together."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from fasteval._inputs.arrays import Array, ratio, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError
from fasteval._metrics.areas import ROC_AUC
from fasteval._metrics.definition import NO_ROWS, Definition, Given, MetricSpec, Parameter, Reading
from fasteval._metrics.ranking import RankingDefinition
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Ranked, Summand, Terms, Versus, Weight

_SCORES_AT_ONCE = 1 << 17
_MOST_PAIRED_CLASSES = 100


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


DEFINITIONS = [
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
