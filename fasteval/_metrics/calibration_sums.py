"""The plain sums that the metrics of probabilities read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._rows.keys import Scale
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Ranked, Summand, Terms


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
