"""What to measure and how: a request that is known to fit its data, and its checked settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._engine.scorer import Metrics
from fasteval._inputs.arrays import STRETCH, Array, stretches
from fasteval._inputs.cells import masked_logit
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import code_type
from fasteval._inputs.columns import Columns
from fasteval._inputs.errors import InputError
from fasteval._inputs.headers import Order, in_order
from fasteval._inputs.limits import MOST_RESAMPLES
from fasteval._inputs.options import (
    choice,
    flag,
    fraction,
    negated,
    negated_scores,
    seed_from,
    thread_count,
    whole_number,
)
from fasteval._inputs.partitioned import ROWS_PER_PARTITION
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.losses import reads_log_loss
from fasteval._metrics.names import parts_of
from fasteval._rows.sample import Design, Predictions, Sample, shared_epsilon
from fasteval._rows.scores import Scale, softmax_terms
from fasteval._rows.summands import Ranked


@dataclass(frozen=True)
class Settings:
    n_resamples: int
    confidence_level: float
    method: str
    stratify: bool
    approximate: bool
    seed: int
    n_jobs: int | None
    progress: bool | None

    @classmethod
    def checked(
        cls,
        *,
        n_resamples: Any,
        stratify: Any,
        rng: Any,
        n_jobs: Any,
        progress: Any,
        confidence_level: Any = 0.95,
        method: Any = "percentile",
        approximate: Any = False,
    ) -> "Settings":
        thread_count(n_jobs)
        method = choice(method, "method", ("auto", "bca", "percentile", "analytic"))
        n_resamples = whole_number(n_resamples, "n_resamples", least=0, most=MOST_RESAMPLES)
        return cls(
            0 if method == "analytic" else n_resamples,
            fraction(confidence_level, "confidence_level"),
            method,
            flag(stratify, "stratify"),
            _may_approximate(approximate),
            seed_from(rng),
            n_jobs,
            None if progress is None else flag(progress, "progress"),
        )

    @property
    def n_threads(self) -> int:
        return thread_count(self.n_jobs)

    @property
    def is_analytic(self) -> bool:
        return self.method == "analytic"

    @property
    def is_auto(self) -> bool:
        return self.n_resamples > 0 and self.method == "auto"

    @property
    def has_intervals(self) -> bool:
        return self.n_resamples > 0 or self.is_analytic

    @property
    def needs_jackknife(self) -> bool:
        return self.n_resamples > 0 and self.method in ("auto", "bca")

    def as_options(self) -> dict[str, Any]:
        return {
            "n_resamples": self.n_resamples,
            "confidence_level": self.confidence_level,
            "method": self.method,
            "stratify": self.stratify,
            "approximate": "auto" if self.approximate else False,
        }


def _may_approximate(value: Any) -> bool:
    if isinstance(value, str) and value.lower() == "auto":
        return True
    if isinstance(value, bool | np.bool_) and not value:
        return False
    raise InputError(f'`approximate` must be "auto" or False, not {value!r}.')


_MOST_STRIDED_COLUMNS = 8
_MOST_CELLS_KEPT = 1 << 20


@dataclass(frozen=True)
class Model:
    """One model's name in the result, and the names of its columns among those given."""

    name: Any
    labels: str | None
    scores: str | None
    threshold: Any
    order: Order | None = None  # where its columns of scores are not in the classes' order
    lower_is_positive: bool = False
    is_binary: bool = False  # whether its scores are results of 0 or 1
    are_logits: bool = False
    takes_highest: bool = False  # whether it predicts the class with the highest score
    is_confidence: bool = False  # whether its scores are the probabilities of its own predictions
    selects: Classes | None = None  # those of its predictions, if there is no truth

    @property
    def names_a_class(self) -> bool:
        """Whether it predicts labels, and not just whether a score reaches a threshold."""
        return self.labels is not None or self.takes_highest

    @property
    def decides(self) -> bool:
        return self.names_a_class or self.threshold is not None


@dataclass(frozen=True)
class Task:
    """What to measure. It holds no column, so it can go to a worker.

    The first model is a comparison's baseline.

    Attributes:
        may_narrow: Whether a segment keeps only its own classes, as a call on its rows would.
        segment_orders: For each column of `by`, its categories if they are ordered.
    """

    models: Sequence[Model]
    classes: Classes
    asked: Sequence[MetricSpec]
    may_narrow: bool
    segment_orders: Sequence[Sequence[Any] | None] = ()

    @cached_property
    def specs(self) -> list[MetricSpec]:
        """All that is measured: the metrics asked for, and what their intervals need."""
        ratios = (spec for spec in self.asked if spec.definition.ratio)
        return [*self.asked, *(part for spec in ratios for part in parts_of(spec))]

    @cached_property
    def metrics(self) -> Metrics:
        return Metrics.of(self.specs, self.classes)

    @property
    def rankings(self) -> list[Ranked]:
        return self.metrics.rankings

    @cached_property
    def shown(self) -> Ranked | None:
        """The ranking whose curve the result keeps."""
        positive = self.classes.positive
        has_scores = self.models[0].scores and any(s.needs != "results" for s in self.asked)
        has_scores = has_scores and not self.is_top_label
        return Ranked(positive) if positive is not None and has_scores else None

    @property
    def is_top_label(self) -> bool:
        """Whether the scores tell only of the predicted class, as confidences among three do."""
        classes = self.classes
        return self.models[0].is_confidence and len(classes) > 2 and not classes.is_multilabel

    def rankings_in(self, segment: Any) -> list[Ranked]:
        shown = [self.shown] if self.shown and segment is None else []
        return list(dict.fromkeys([*self.rankings, *shown]))

    @cached_property
    def is_of_labels(self) -> bool:
        """Whether the metrics read one label a row, so that the rows merge into a few cells."""
        return not self.classes.is_multilabel and all(s.needs == "labels" for s in self.specs)

    @property
    def has_matrices(self) -> bool:
        """Whether the result keeps each model's confusion matrix of all the rows."""
        first, classes = self.models[0], self.classes
        if classes.is_multilabel or first.selects:
            return False
        if not first.names_a_class:
            return first.threshold is not None and self.shown is not None
        return len(self.models) * len(classes) ** 2 <= _MOST_CELLS_KEPT

    def occurring(self, seen: Array) -> Array:
        """By class and segment, whether the segment keeps the class, given those seen in it."""
        occurs = seen | (seen.sum(axis=0) < 2)
        if self.classes.positive is not None:
            occurs[self.classes.positive] = True
        return occurs

    def sample(self, columns: Columns, partition: int | None = None, n_threads: int = 1) -> Sample:
        """Build the sample of all the rows, or of one partition of them."""
        classes, numeric, coded = self.classes, columns.numeric, columns.coded
        epsilon = shared_epsilon(numeric[model.scores] for model in self.models if model.scores)
        models = [self._predictions(model, columns, epsilon, n_threads) for model in self.models]
        weights, frequency = numeric.get("sample_weight"), numeric.get("frequency")
        design = Design(
            None if weights is None else weights.astype(float, copy=False),
            None if frequency is None else frequency.astype(np.int64, copy=False),
            numeric.get("groups"),
        )
        first = (partition or 0) * ROWS_PER_PARTITION
        truth = self._labels("y_true", columns)
        truth = np.zeros(columns.n_rows, np.uint8) if truth is None else truth
        sample = Sample(truth, classes, models, design, coded.get("by"), first)
        if self.models[0].are_logits and any(map(reads_log_loss, self.specs)):
            _refuse_masked_truth(sample)
        return sample

    def _labels(self, name: str | None, columns: Columns) -> Array | None:
        if name in columns.coded:
            return self.classes.encode(columns.coded[name])
        return columns.numeric.get(name or "")

    def _predictions(
        self, model: Model, columns: Columns, epsilon: float, n_threads: int
    ) -> Predictions:
        if model.selects:
            return Predictions(None, _selected(model, model.selects, columns) * 1.0, is_binary=True)
        labels, classes = self._labels(model.labels, columns), self.classes
        if model.scores is None:
            return Predictions(labels)
        scores, threshold, softmax = columns.numeric[model.scores], model.threshold, None
        if self.is_top_label:
            return Predictions(labels, scores, is_top_label=True)
        if model.is_confidence:
            is_called = labels == (1 if classes.is_multilabel else classes.positive)
            scores = np.where(is_called, scores, 1 - scores)
        if model.lower_is_positive:
            scores, threshold = negated_scores(scores), negated(threshold)
        scores = in_order(scores, model.order)
        if model.takes_highest:
            labels = _highest(scores)
        if model.are_logits and scores.ndim > 1 and not classes.is_multilabel:
            softmax = softmax_terms(scores, n_threads)
        found = Predictions(
            labels,
            self._laid_out(scores),
            threshold,
            epsilon,
            model.is_binary,
            model.are_logits,
            softmax,
        )
        return (
            _decided_by_label(found) if classes.is_multilabel and threshold is not None else found
        )

    def _laid_out(self, scores: Array) -> Array:
        """Copy the scores to column-major order, if many columns are each to be ranked."""
        if len(self.rankings) <= _MOST_STRIDED_COLUMNS or scores.flags.f_contiguous:
            return scores
        by_column = np.empty(scores.shape, scores.dtype, order="F")
        for rows in stretches(len(scores), 64):
            by_column[rows] = scores[rows]
        return by_column


def _selected(model: Model, classes: Classes, columns: Columns) -> Array:
    if model.labels is not None:
        return np.equal(classes.encode(columns.coded[model.labels]), classes.positive or 0)
    scores, threshold = columns.numeric[model.scores or ""], model.threshold
    if model.lower_is_positive:
        scores, threshold = negated_scores(scores), negated(threshold)
    scores = Predictions(None, scores, are_logits=model.are_logits).probabilities_for(1)
    return Scale.of(scores).reaches(scores, threshold)


def _highest(scores: Array) -> Array:
    """Each row's argmax, taken in chunks because NumPy would copy all of a column-major array."""
    labels = np.empty(len(scores), code_type(scores.shape[1]))
    for rows in stretches(len(scores), max(STRETCH // scores.shape[1], 1)):
        labels[rows] = scores[rows].argmax(axis=1)
    return labels


def _decided_by_label(model: Predictions) -> Predictions:
    assert model.scores is not None
    labels = np.empty_like(model.scores, np.uint8, order="F")
    for index in range(model.scores.shape[1]):
        scores = model.probabilities_for(index)
        labels[:, index] = Scale.of(scores).reaches(scores, model.threshold)
    return replace(model, labels=labels, threshold=None)


def _refuse_masked_truth(sample: Sample) -> None:
    for scores in (model.scores for model in sample.models):
        if scores is None or scores.dtype.kind != "f":
            continue
        if scores.shape == sample.truth.shape:
            positive = 1 if sample.classes.is_multilabel else sample.classes.positive
            own = scores[sample.truth == positive]
        else:
            own = scores[np.arange(len(scores)), sample.truth]
        if own.min(initial=0) <= masked_logit(scores.dtype):
            raise InputError(
                "In some row, `y_score` masks the true class with a logit of minus infinity, so "
                "the log loss is infinite. Check the mask, or choose other `metrics`."
            )
