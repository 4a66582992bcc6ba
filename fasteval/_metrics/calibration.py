"""Metrics of whether probabilities are right, and of what acting on them is worth."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, ratio, segment_means
from fasteval._inputs.classes import Classes
from fasteval._metrics import losses
from fasteval._metrics.calibration_fits import INTERCEPT, SLOPE, Fits, Smoothed
from fasteval._metrics.definition import (
    NO_POSITIVES,
    NO_ROWS,
    ONE_CLASS,
    UNBOUNDED,
    Definition,
    Given,
    MetricSpec,
    Needs,
    Parameter,
    Profile,
    Reading,
    RestsOn,
    RowEffect,
    Scope,
    moves_of,
)
from fasteval._metrics.labels import LabelDefinition
from fasteval._metrics.margins import Margins
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.scores import Scale
from fasteval._rows.summands import Ranked, Summand, Terms, Weight

_BINS, _MOST_BINS = 10, 1000
_LEAST_PROBABILITY = 1e-9

Sums = Callable[[Summand], Sequence[Array]]

_AT_MOST_ONE = (-math.inf, 1.0)
_BENEFIT: dict[str, Any] = {
    "key": "net_benefit@threshold",
    "meaning": "(TP - FP t / (1 - t)) / (P + N), where `score >= t` predicts positive",
    "undefined_when": NO_ROWS,
    "parameter": Parameter("threshold", 0.1, "at least 0 and below 1", lambda t: 0 <= t < 1),
    "bounds": _AT_MOST_ONE,
    "rests_on": "rows",
}
_STANDARDIZED: dict[str, Any] = _BENEFIT | {
    "key": "standardized_net_benefit@threshold",
    "meaning": "The net benefit over the prevalence: (TP - FP t / (1 - t)) / P",
    "undefined_when": NO_POSITIVES,
    "rests_on": "positives",
}


@dataclass(frozen=True)
class Sides(Summand):
    """The weight of the negatives and of the positives."""

    key: Ranked
    is_of_a_model = False

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        entries = self.key.entries(sample, model)
        return [Terms(entries.positive, 2, rows=entries.rows)]


@dataclass(frozen=True)
class Expected(Summand):
    """The probabilities of the negatives and of the positives."""

    key: Ranked

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        scores, positive, rows = self.key.probabilities(sample, model)
        return [Terms(positive, 2, np.ascontiguousarray(scores, float), rows)]


@dataclass(frozen=True)
class Treated(Summand):
    """The true negatives, false negatives, false positives and true positives at a threshold."""

    key: Ranked
    threshold: float

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        scores, positive, rows = self.key.probabilities(sample, model)
        called = Scale.of(scores).reaches(scores, self.threshold).view(np.uint8)
        return [Terms(called + called + positive, 4, rows=rows)]


@dataclass(frozen=True)
class Truths(Summand):
    """The weight of each class that the scores tell apart."""

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        if _has_a_column_each(model):
            return [Terms(sample.truth, len(sample.classes))]
        return [Terms(sample.is_class(sample.classes.positive), 2)]


@dataclass(frozen=True)
class BinnedGaps(Summand):
    """The truth less the probability, in bins of equal width that are closed on the right."""

    n_bins: int

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        scores, outcomes = _confidences(sample, model)
        gaps = np.subtract(outcomes, scores, dtype=float)
        return [Terms(_bins_of(scores, self.n_bins), self.n_bins, gaps)]


def _confidences(sample: Sample, model: Predictions) -> tuple[Array, Array]:
    """Each row's probability of one class, and whether the row is of that class.

    That is the positive class or, given columns for more than two, the most probable one.
    """
    assert model.scores is not None
    if model.is_top_label:
        return model.scores, sample.truth == model.labels
    if _has_a_column_each(model) and len(sample.classes) > 2:
        highest = model.scores.argmax(axis=1)
        return model.probabilities_for(highest), highest == sample.truth
    positive = sample.classes.require_positive("The calibration of two classes")
    return model.probabilities_for(positive), sample.is_class(positive)


def _bins_of(scores: Array, n_bins: int) -> Array:
    """The edges have the scores' precision, so that a float32 of 0.1 lies in the first of ten."""
    edges = (np.arange(n_bins + 1) / n_bins).astype(
        scores.dtype if scores.dtype.kind == "f" else float
    )
    edges[0] = -1
    bins = np.multiply(scores, n_bins, dtype=float).astype(np.int32)
    bins -= scores <= edges.take(bins)
    return bins


def _has_a_column_each(model: Predictions) -> bool:
    return model.scores is not None and model.scores.ndim > 1


@dataclass(frozen=True, kw_only=True, eq=False)
class _OfProbabilities(Definition):
    needs: Needs = "probabilities"

    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        return RowEffect.of(sample, 1.0, losses.probability_moves(sample))


@dataclass(frozen=True, kw_only=True, eq=False)
class _OfOneClass(_OfProbabilities):
    """`reads` gives a class's summands, and `formula` takes their sums. Both take the parameter."""

    reads: Callable[..., Sequence[Summand]]
    formula: Callable[..., Array]

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        keys = spec.keys(classes)
        support = [Sides(key) for key in keys if spec.average == "weighted"]
        return [*(own for key in keys for own in self.reads(key, *spec.parameters)), *support]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        keys, values = spec.keys(reading.classes), []
        for key in keys:
            sums = (reading.sums(own)[0] for own in self.reads(key, *spec.parameters))
            values.append(self.formula(*sums, *spec.parameters))
        if len(keys) == 1:
            return values[0]
        is_weighted = spec.average == "weighted"
        support = [reading.sums(Sides(key))[0][1] for key in keys] if is_weighted else values
        return spec.averaged(np.stack(values, axis=-1), np.stack(support, axis=-1))


@dataclass(frozen=True, kw_only=True, eq=False)
class _ObservedOverExpected(_OfOneClass):
    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        """One more positive counts for more, the fewer are expected."""

        def expected(key: Ranked, model: Predictions) -> Array:
            scores, _, rows = key.probabilities(sample, model)
            return segment_means(scores, sample.starts_among(rows))

        keys = spec.keys(sample.classes)
        means = np.mean([[expected(key, model) for model in sample.models] for key in keys], axis=0)
        return super().row_effect(spec, sample).times(1 / np.where(means, means, 1))


class _Intercept(_OfOneClass):
    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        """A row moves the intercept by its residual over the sum of p (1 - p)."""
        effect, scales = super().row_effect(spec, sample), [1.0]
        for key in spec.keys(sample.classes):
            entries = key.probabilities(sample, sample.models[0])
            p = entries.scores.astype(float).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
            share = entries.positive.mean()  # The row is counted among the rarer class.
            if 0 < share < 1:
                # These odds are shifted to match the prevalence, roughly as the fit would.
                odds = p / (1 - p) * share / (1 - share) * (1 / p.mean() - 1)
                scales.append(min(share, 1 - share) / np.mean(odds / (1 + odds) ** 2))
        return effect.times(max(scales))._replace(mistake=effect.mistake)


class _Slope(_OfOneClass):
    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        """A wrong row with an extreme logit has far more leverage than its probability shows."""
        effects = [super().row_effect(spec, sample)]
        for key in spec.keys(sample.classes):
            entries = [key.probabilities(sample, model) for model in sample.models]
            pulls = np.stack([_pulls_on_slope(own.scores) for own in entries], axis=1)
            share = entries[0].positive.mean()  # The row is counted among the rarer class.
            moves = abs(pulls - pulls[:, :1]) * min(share, 1 - share)
            starts = sample.starts_among(entries[0].rows)
            effects.append(RowEffect.of(sample, 1.0, moves_of(moves, starts)))
        return RowEffect(*np.max(effects, axis=0))


def _pulls_on_slope(probabilities: Array) -> Array:
    """Each row's influence on the slope of a calibrated model, as a negative and as a positive."""
    p = probabilities.astype(float).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    logits, weights = np.log(p / (1 - p)), p * (1 - p)
    logits -= np.average(logits, weights=weights)
    information = np.mean(weights * logits**2)
    return np.stack([-p, 1 - p]) * logits / (information if information > 1e-12 else np.inf)


@dataclass(frozen=True, kw_only=True, eq=False)
class _NetBenefit(_OfOneClass):
    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        harm = spec.parameters[0] / (1 - spec.parameters[0])
        return RowEffect.of(sample, harm)


class _NetBenefitOfLabels(LabelDefinition):
    def scope(self, spec: MetricSpec, classes: Classes, weights: Array) -> Scope:
        """One more row would add a true positive's 1, or take away a false positive's harm."""
        return Scope(1.0, max(spec.parameters[0] / (1 - spec.parameters[0]), 1.0))


@dataclass(frozen=True, kw_only=True, eq=False)
class _AgainstPrevalence(_OfProbabilities):
    """`formula` takes the mean `loss`, and that of always predicting each class's share."""

    loss: losses.EachRow
    of_shares: Callable[[Array], Array]
    formula: Callable[[Array, Array], Array]
    undefined_when: str = "the truth has only one class"
    per_class: bool = False

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [self.loss, Truths()]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        (weights,), (loss,) = reading.sums(Truths()), reading.sums(self.loss)
        total = weights.sum(axis=0)
        return self.formula(ratio(loss[0], total), self.of_shares(ratio(weights, total)))

    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        """The loss's row effect, rescaled for a row that joins the rarer of two classes."""
        (truths,) = Truths().terms(sample, sample.models[0])
        counts = sample.count(truths.cells, truths.n_cells) + 0.5
        shares = counts / counts.sum(axis=0)
        scale = (shares.min(axis=0) if len(sample.classes) == 2 else 1) / self.of_shares(shares)
        mistake, *changes = effect = losses.row_effect_of(self.loss, sample).times(scale)
        if not self.higher_is_better:
            return effect
        return RowEffect(mistake, *changes[2:], *changes[:2])  # It falls where the loss rises.


@dataclass(frozen=True, kw_only=True, eq=False)
class DistanceDefinition(_OfProbabilities):
    """The sum of the sizes of some signed gaps. Noise in a gap near 0 can only add to it."""

    undefined_when: str = NO_ROWS
    higher_is_better: bool | None = False
    rests_on: RestsOn = "rows"
    profile: Profile = Profile.DISTANCE

    @abstractmethod
    def gaps(self, spec: MetricSpec, classes: Classes, sums: Sums) -> Array:
        """The signed gaps, of shape (gaps, resamples)."""

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        return abs(self.gaps(spec, reading.classes, reading.sums)).sum(axis=0)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Binned(DistanceDefinition):
    per_class: bool = False
    reads_top_label: bool = True

    def check(self, spec: MetricSpec, given: Given) -> None:
        if len(given.classes) == 2:
            given.classes.require_positive(repr(spec.name))

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [BinnedGaps(int(*spec.parameters or [_BINS])), Weight()]

    def gaps(self, spec: MetricSpec, classes: Classes, sums: Sums) -> Array:
        return ratio(*(sums(summand)[0] for summand in self.summands(spec, classes)))


@dataclass(frozen=True, kw_only=True, eq=False)
class _FromTheSmoother(DistanceDefinition):
    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        keys = spec.keys(classes)
        return [*map(Smoothed, keys), *(Sides(key) for key in keys if spec.average == "weighted")]

    def gaps(self, spec: MetricSpec, classes: Classes, sums: Sums) -> Array:
        keys = spec.keys(classes)
        support = np.array(
            [sums(Sides(k))[0][1] if spec.average == "weighted" else 1 for k in keys]
        )
        pairs = zip(keys, ratio(support, support.sum(axis=0)), strict=True)
        return np.concatenate([sums(Smoothed(key))[0] * share for key, share in pairs])


def distance_of(spec: MetricSpec) -> DistanceDefinition | None:
    return spec.definition if isinstance(spec.definition, DistanceDefinition) else None


def net_benefit(tp: Array, fp: Array, total: Array, threshold: Any) -> Array:
    return ratio(tp - fp * (threshold / (1 - threshold)), total)


def _benefit_of_labels(m: Margins, threshold: float) -> tuple[Array, Array]:
    return net_benefit(m.tp, m.fp, m.tp + m.fp + m.fn + m.tn, threshold), np.ones(())


def without_scores(spec: MetricSpec) -> MetricSpec:
    """The metric's definition on predicted labels, if it has one, and otherwise the metric."""
    return replace(spec, definition=_OF_LABELS[spec.key]) if spec.key in _OF_LABELS else spec


def _brier_of(shares: Array) -> Array:
    total = (shares * (1 - shares)).sum(axis=0)
    return total / 2 if len(shares) == 2 else total


def _entropy_of(shares: Array) -> Array:
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=0)


def _nagelkerke(loss: Array, entropy: Array) -> Array:
    return ratio(np.expm1(2 * (loss - entropy)), np.expm1(-2 * entropy))


_OF_LABELS = {
    own.key: own
    for own in (
        _NetBenefitOfLabels(formula=_benefit_of_labels, **_BENEFIT),
        _NetBenefitOfLabels(
            formula=lambda m, t: (net_benefit(m.tp, m.fp, m.tp + m.fn, t), np.ones(())),
            **_STANDARDIZED,
        ),
    )
}
_NET_BENEFIT = _NetBenefit(
    reads=lambda key, threshold: [Treated(key, threshold)],
    formula=lambda cells, threshold: net_benefit(cells[3], cells[2], cells.sum(axis=0), threshold),
    **_BENEFIT,
)

DEFINITIONS: list[Definition] = [
    _ObservedOverExpected(
        key="oe_ratio",
        meaning="The positives observed over the sum of the probabilities",
        undefined_when="every probability is 0",
        reads=lambda key: [Sides(key), Expected(key)],
        formula=lambda sides, expected: ratio(sides[1], expected.sum(axis=0)),
        bounds=(0.0, math.inf),
        higher_is_better=None,
        rests_on="rows",
    ),
    _Intercept(
        key="calibration_intercept",
        meaning="The intercept of a logistic fit with the logit of the probability as its offset",
        undefined_when=f"{ONE_CLASS}, or too many probabilities are exactly 0 or 1 for any shift "
        "to match their number",
        reads=lambda key: [Fits(key)],
        formula=lambda fits: fits[INTERCEPT],
        bounds=UNBOUNDED,
        higher_is_better=None,
    ),
    _Slope(
        key="calibration_slope",
        meaning="The coefficient of the probability's logit in a logistic fit with an intercept",
        undefined_when="the classes' probabilities do not overlap, they are all equal, or one of "
        "exactly 0 or 1 is wrong and needs clipping",
        reads=lambda key: [Fits(key)],
        formula=lambda fits: fits[SLOPE],
        bounds=UNBOUNDED,
        higher_is_better=None,
    ),
    _Binned(
        key="ece",
        meaning="The mean gap between probability and outcome, over 10 bins of equal width",
    ),
    _Binned(
        key="ece@bins",
        meaning="The same over that many bins",
        parameter=Parameter(
            "bins",
            15,
            f"a whole number from 1 to {_MOST_BINS:,}",
            lambda bins: 1 <= bins <= _MOST_BINS and bins == int(bins),
        ),
    ),
    _FromTheSmoother(
        key="ici",
        meaning="The mean distance between the probability and the smoothed calibration curve",
        bounds=(0.0, math.inf),
    ),
    _AgainstPrevalence(
        key="scaled_brier",
        meaning="1 - the Brier score over that of predicting the prevalence",
        loss=losses.SQUARED_ERROR,
        of_shares=_brier_of,
        formula=lambda loss, baseline: 1 - ratio(loss, baseline),
        bounds=_AT_MOST_ONE,
    ),
    _AgainstPrevalence(
        key="normalized_entropy",
        meaning="The log loss over that of predicting the prevalence",
        loss=losses.LOG_LOSS,
        of_shares=_entropy_of,
        formula=ratio,
        bounds=(0.0, math.inf),
        higher_is_better=False,
    ),
    _AgainstPrevalence(
        key="nagelkerke_r2",
        meaning="Cox and Snell's R² of the probabilities as given, over its highest possible value",
        loss=losses.LOG_LOSS,
        of_shares=_entropy_of,
        formula=_nagelkerke,
        bounds=_AT_MOST_ONE,
    ),
    _OfOneClass(
        key="discrimination_slope",
        chance=0.0,
        meaning="The mean probability of the positives less that of the negatives",
        undefined_when=ONE_CLASS,
        reads=lambda key: [Sides(key), Expected(key)],
        formula=lambda sides, expected: np.subtract(*ratio(expected, sides)[::-1]),
        bounds=(-1.0, 1.0),
    ),
    _NET_BENEFIT,
    _NetBenefit(
        reads=_NET_BENEFIT.reads,
        formula=lambda cells, t: net_benefit(cells[3], cells[2], cells[1] + cells[3], t),
        **_STANDARDIZED,
    ),
]
