"""Metrics that are a mean over the rows: of a loss of probabilities, or of any result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, by_segment, ratio
from fasteval._inputs.classes import Classes
from fasteval._metrics.definition import (
    NO_ROWS,
    UNBOUNDED,
    Definition,
    MetricSpec,
    Needs,
    Proportion,
    Reading,
    RestsOn,
    RowEffect,
    moves_of,
    typical_moves,
)
from fasteval._rows.sample import Predictions, Sample, shared_epsilon
from fasteval._rows.summands import Summand, Terms, Weight

_SCORES_AT_ONCE = 1 << 16
_LARGEST_LOSS = -np.log(np.finfo(float).eps)  # that of a clipped probability, as logits have none


@dataclass(frozen=True)
class EachRow(Summand):
    """A number for each row, from a function of a few rows at a time."""

    function: Callable[[Sample, Predictions], Array]

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        if model.scores is not None and model.scores.size <= _SCORES_AT_ONCE:
            return [Terms(values=self.function(sample, model))]
        own = Sample(sample.truth, sample.classes, [model])
        values = [self.function(part, part.models[0]) for part in own.chunks(_SCORES_AT_ONCE)]
        return [Terms(values=values[0] if len(values) == 1 else np.concatenate(values))]


def mean_of(summand: Summand, reading: Reading) -> Array:
    return ratio(reading.sums(summand)[0][0], reading.sums(Weight())[0][0])


def probability_moves(sample: Sample) -> Array | None:
    """The `moves_of` each model's probabilities from the baseline's, if there are several.

    A fault that hit an unlikely row moved its probability little, but its log odds much. So that
    shift is applied where it would move a probability the most, unless it is mere rounding.
    """
    if len(sample.models) == 1:
        return None
    positive = sample.classes.positive
    is_whole = all(model.scores is not None and model.scores.ndim > 1 for model in sample.models)
    columns = [own.probabilities_for(None if is_whole else positive or 0) for own in sample.models]
    first, moves = columns[0].astype(float), np.zeros((1, len(columns), len(sample)))
    for model, column in enumerate(columns[1:], 1):
        own = column.astype(float)
        up, down = np.sqrt(own * (1 - first)), np.sqrt(first * (1 - own))
        found = np.fmin(ratio(abs(up - down), up + down), np.sqrt(abs(own - first)))
        moves[0, model] = found.reshape(len(sample), -1).max(axis=1)
    return moves_of(moves, sample.starts_among())


def row_effect_of(loss: Summand, sample: Sample) -> RowEffect:
    """The row effect of a mean loss, found by also scoring each row as if it had another class."""
    positive, k = sample.classes.positive or 0, len(sample.classes)
    other = np.where(sample.truth == positive, (positive + 1) % k, positive)
    versions = (sample, replace(sample, truth=other.astype(sample.truth.dtype)))
    losses = np.minimum(
        [[loss.terms(rows, model)[0].values for model in sample.models] for rows in versions],
        _LARGEST_LOSS,
    )
    starts = sample.starts_among()
    mistake, _ = typical_moves(moves_of(losses[1:], starts))
    if len(sample.models) == 1:
        return RowEffect.of(sample, mistake)
    changes = losses - losses[:, :1]
    sides = (moves_of(np.maximum(own, 0), starts) for own in (-changes, changes))
    return RowEffect.of(sample, mistake, *sides)


@dataclass(frozen=True, kw_only=True, eq=False)
class LossDefinition(Definition):
    """The weighted mean of each row's `loss`. `binary_span` is its range for two classes."""

    loss: Summand
    binary_span: float | None = None
    needs: Needs = "probabilities"
    undefined_when: str = NO_ROWS
    higher_is_better: bool | None = False
    per_class: bool = False
    rests_on: RestsOn = "rows"

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [self.loss, Weight()]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        return mean_of(self.loss, reading)

    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        return row_effect_of(self.loss, sample)

    def span(self, n_classes: Any) -> Any:
        span = super().span(n_classes)
        return np.where(np.equal(n_classes, 2), self.binary_span or span, span)[()]


def _squared_error(sample: Sample, model: Predictions) -> Array:
    errors = model.probabilities_for(None).astype(float)
    if errors.ndim == 1:
        errors -= sample.is_class(sample.classes.positive)
        return np.square(errors, out=errors)
    errors[np.arange(len(sample)), sample.truth] -= 1
    total = np.einsum("ij,ij->i", errors, errors)
    return total / 2 if errors.shape[1] == 2 else total


def _log_loss(sample: Sample, model: Predictions) -> Array:
    assert model.scores is not None
    if model.are_logits:
        odds = model.scores_for(sample.truth if model.scores.ndim > 1 else None).astype(float)
        is_right = model.scores.ndim > 1 or sample.is_class(sample.classes.positive)
        return np.logaddexp(0, np.where(is_right, -odds, odds))
    if model.scores.ndim == 1:
        is_negative = sample.is_class(sample.classes.positive) ^ np.uint8(1)
        given = np.abs(np.subtract(is_negative, model.scores, dtype=float))
    else:
        given = model.scores[np.arange(len(sample)), sample.truth].astype(float)
    epsilon = model.epsilon or shared_epsilon([model.scores])
    return -np.log(given.clip(epsilon, 1 - epsilon, out=given), out=given)


SQUARED_ERROR, LOG_LOSS = EachRow(_squared_error), EachRow(_log_loss)


def reads_log_loss(spec: MetricSpec) -> bool:
    return getattr(spec.definition, "loss", None) == LOG_LOSS


LOSSES = [
    LossDefinition(
        key="brier",
        meaning="The mean of (probability - truth)², summed over the classes if there are over two",
        loss=SQUARED_ERROR,
        bounds=(0.0, 2.0),
        binary_span=1.0,
    ),
    LossDefinition(
        key="log_loss",
        meaning="The mean of -ln(probability of the true class)",
        loss=LOG_LOSS,
        bounds=(0.0, np.inf),
    ),
]


@dataclass(frozen=True)
class Results(Summand):
    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        return [Terms(values=_results(model))]


@dataclass(frozen=True, kw_only=True, eq=False)
class MeanDefinition(Definition):
    needs: Needs = "results"
    undefined_when: str = NO_ROWS
    bounds: tuple[float, float] = UNBOUNDED
    per_class: bool = False
    rests_on: RestsOn = "rows"

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [Results(), Weight()]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        return np.clip(mean_of(Results(), reading), *self.bounds)

    def fraction(self, spec: MetricSpec, reading: Reading) -> tuple[Array, Array]:
        return reading.sums(Results())[0][0], reading.sums(Weight())[0][0]

    def outcomes(self, spec: MetricSpec, sample: Sample, model: Predictions) -> Array:
        return _results(model) > 0

    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        """An unseen row is taken to be as extreme as the most extreme one that was seen."""
        if self.proportion:
            return super().row_effect(spec, sample)
        results = np.stack([_results(model) for model in sample.models])
        highest, lowest, change = (
            by_segment(np.maximum, own, sample.starts_among())
            for own in (results, -results, abs(results - results[0]))
        )
        return RowEffect(highest + lowest, change, 0 * change, change, 0 * change)


def _results(model: Predictions) -> Array:
    assert model.scores is not None
    return model.scores.astype(float, copy=False)


def as_share(spec: MetricSpec) -> MetricSpec:
    """The same metric, once every result is known to lie from 0 to 1."""
    if spec.needs != "results":
        return spec
    return replace(spec, definition=replace(spec.definition, bounds=(0.0, 1.0)))


def as_proportion(spec: MetricSpec) -> MetricSpec:
    """The same metric, once every result is known to be 0 or 1."""
    if spec.needs != "results":
        return spec
    part = Proportion(is_paired=True, has_exact_test=True)
    return replace(spec, definition=replace(spec.definition, bounds=(0.0, 1.0), proportion=part))


MEANS = [
    MeanDefinition(key="mean", meaning="The mean of each row's result, where higher is better"),
    MeanDefinition(
        key="mean_loss",
        meaning="The mean of each row's result, where lower is better",
        higher_is_better=False,
    ),
]


# Without a truth, each row's result is whether it is predicted positive.
SELECTED = MeanDefinition(
    key="selection_rate", meaning="The share of rows that are selected", higher_is_better=None
)
