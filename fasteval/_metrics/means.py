"""The mean of each row's own result, such as a grade or a loss. It needs no truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fasteval._inputs.arrays import Array, by_segment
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
)
from fasteval._metrics.losses import mean_of
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Summand, Terms, Weight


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
        return RowEffect(highest + lowest, change)


def _results(model: Predictions) -> Array:
    assert model.scores is not None
    return model.scores.astype(float, copy=False)


def as_proportion(spec: MetricSpec) -> MetricSpec:
    """The same metric, once every result is known to be 0 or 1."""
    if spec.needs != "results":
        return spec
    part = Proportion(is_paired=True, has_exact_test=True)
    return replace(spec, definition=replace(spec.definition, bounds=(0.0, 1.0), proportion=part))


DEFINITIONS = [
    MeanDefinition(key="mean", meaning="The mean of each row's result, where higher is better"),
    MeanDefinition(
        key="mean_loss",
        meaning="The mean of each row's result, where lower is better",
        higher_is_better=False,
    ),
]
