"""What every metric of a ranking has, and what it takes for one to be approximated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._metrics.definition import (
    ONE_CLASS,
    Definition,
    MetricSpec,
    Needs,
    Reading,
    RowEffect,
    moves_of,
)
from fasteval._rows.order import percentiles
from fasteval._rows.sample import Sample
from fasteval._rows.summands import Ranked


class Envelope(NamedTuple):
    """How low and how high each class's rate can be, at each edge of some bins.

    `totals` are the weights of the positives and of the negatives, and `total_ranges` how low
    and how high each can be.
    """

    low_tpr: Array
    high_tpr: Array
    low_fpr: Array
    high_fpr: Array
    totals: tuple[float, float]
    total_ranges: Array

    @classmethod
    def of(
        cls,
        tp: Array,
        fp: Array,
        sizes: Sequence[float],
        reach: float,
        units: Sequence[float] = (1, 1),
    ) -> "Envelope":
        """The envelope if each class strays by at most `reach` standard deviations.

        Their rates vary as in samples of these `sizes`, and their totals as counts of `units` do.
        """
        bounds = []
        for cumulative, size in zip((tp, fp), sizes, strict=True):
            rate = cumulative / cumulative[-1]
            spread = rate * (1 - rate) / size
            stray = (reach * np.sqrt(spread.clip(0)) + reach**2 / size) * (spread > 0)
            bounds += [np.maximum(rate - stray, 0), np.minimum(rate + stray, 1)]
        totals, drift = (tp[-1], fp[-1]), reach / np.sqrt(np.maximum(units, 1))
        ranges = np.transpose([np.maximum(1 - drift, 0) * totals, (1 + drift + drift**2) * totals])
        return cls(bounds[0], bounds[1], bounds[2], bounds[3], totals, ranges)


class Binning(NamedTuple):
    """The part of a metric that lets bins stand in for rows. An area has an `influence`, and an
    operating point a `window`.

    Attributes:
        errors: Takes the cumulative tp and fp at the edges of bins, and gives the most by which
            the order inside each can move the value. These add up, unless there is a `window`.
        influence: Takes a `Ranking` and its two totals, and gives how the value moves with the
            weight of a positive, and of a negative, in each step.
        window: Takes an `Envelope`, and marks the bins in which the rows' order can matter.
    """

    errors: Callable[..., Array]
    influence: Callable[..., Array] | None = None
    window: Callable[..., Array] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class RankingDefinition(Definition):
    """Each function also takes the metric's parameter, if it has one.

    Attributes:
        compute: Takes a `Sweep`, and gives the value in each resample.
        binning: Without it, the metric is always computed and resampled exactly.
        variances: For a formula's interval: each class's sum of squared influences, by segment.
        beyond: Gives the class whose rate fixes an operating point, and its share past the point.
        joins_positives: Whether the order among neighbouring positives makes no difference.
        needs_nested_sets: Whether each point must call all the positives of the one before.
    """

    compute: Callable[..., Array]
    binning: Binning | None = None
    variances: Callable[..., Array] | None = None
    beyond: Callable[..., tuple[Literal["positive", "negative"], float]] | None = None
    joins_positives: bool = False
    needs_nested_sets: bool = False
    needs: Needs = "scores"
    undefined_when: str = ONE_CLASS

    def rankings(self, spec: MetricSpec, classes: Classes) -> Sequence[Ranked]:
        return spec.keys(classes)

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        keys = spec.rankings(reading.classes)
        values = [reading.ranked(spec, key) for key in keys]
        if len(keys) == 1:
            return values[0]
        support = [reading.support(key) for key in keys] if spec.average == "weighted" else values
        return spec.averaged(np.stack(values, axis=-1), np.stack(support, axis=-1))

    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        """A row that moves through a share of the ranking can move the metric by as much."""
        if len(sample.models) == 1:
            return super().row_effect(spec, sample)
        found = []
        for key in spec.rankings(sample.classes):
            entries = [key.entries(sample, model) for model in sample.models]
            starts = sample.starts_among(entries[0].rows)
            ranks = np.stack([percentiles(own.scores, starts) for own in entries])
            found.append(moves_of(abs(ranks - ranks[0])[None], starts))
        moves = np.mean(found, axis=0)
        moves[0] = np.max(found, axis=0)[0]
        return RowEffect.of(sample, self.span(len(sample.classes)), moves)

    @property
    def can_be_approximated(self) -> bool:
        return self.binning is not None


def ranking_of(spec: MetricSpec) -> RankingDefinition | None:
    """The definition, if the metric is one of a ranking."""
    return spec.definition if isinstance(spec.definition, RankingDefinition) else None
