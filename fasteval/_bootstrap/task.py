"""A request that is known to fit its data, and the sample that it makes of checked columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.columns import Columns
from fasteval._inputs.falling import negated, negated_scores
from fasteval._inputs.headers import Order, in_order
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import parts_of
from fasteval._metrics.scorer import rankings_of
from fasteval._rows.design import Design, group_keys
from fasteval._rows.sample import Predictions, Sample, shared_epsilon
from fasteval._rows.summands import Ranked

_MOST_STRIDED_COLUMNS = 8
_ROWS_PER_PARTITION = 1 << 40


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

    @property
    def decides(self) -> bool:
        return self.labels is not None or self.threshold is not None


@dataclass(frozen=True)
class Task:
    """It holds no column, so it can go to a worker. The first model is a comparison's baseline.

    Attributes:
        may_narrow: Whether a segment has only the classes that occur in it, as a call would.
    """

    models: Sequence[Model]
    classes: Classes
    asked: Sequence[MetricSpec]
    may_narrow: bool

    @cached_property
    def specs(self) -> list[MetricSpec]:
        """All that is measured: the metrics asked for, and what their intervals need."""
        return [*self.asked, *(part for spec in self.asked for part in parts_of(spec))]

    @property
    def rankings(self) -> list[Ranked]:
        return rankings_of(self.specs, self.classes)

    @property
    def shown(self) -> Ranked | None:
        """The ranking whose curve the result keeps."""
        positive = self.classes.positive
        has_scores = self.models[0].scores and any(s.needs != "results" for s in self.asked)
        return Ranked(positive) if positive is not None and has_scores else None

    def rankings_in(self, segment: Any) -> list[Ranked]:
        shown = [self.shown] if self.shown and segment is None else []
        return list(dict.fromkeys([*self.rankings, *shown]))

    @property
    def is_of_labels(self) -> bool:
        return all(spec.needs == "labels" for spec in self.specs)

    def classes_among(self, seen: Array) -> Classes:
        """The classes of a segment, given which of all the classes occur in it."""
        if not self.may_narrow or np.count_nonzero(seen) < 2:
            return self.classes
        positive = self.classes.positive
        kept = [index for index, occurs in enumerate(seen) if occurs or index == positive]
        labels = tuple(self.classes.labels[index] for index in kept)
        return Classes(labels, None if positive is None else kept.index(positive))

    def sample(self, columns: Columns, partition: int | None = None) -> Sample:
        """Of all the rows, or of one partition of them."""
        classes, numeric, coded = self.classes, columns.numeric, columns.coded
        epsilon = shared_epsilon(numeric[model.scores] for model in self.models if model.scores)
        models = [
            Predictions(
                None if model.labels is None else classes.encode(coded[model.labels]),
                None if model.scores is None else self._laid_out(numeric[model.scores], model),
                negated(model.threshold) if model.lower_is_positive else model.threshold,
                epsilon,
                model.is_binary,
            )
            for model in self.models
        ]
        weights, frequency = numeric.get("sample_weight"), numeric.get("frequency")
        design = Design(
            None if weights is None else weights.astype(float, copy=False),
            None if frequency is None else frequency.astype(np.int64, copy=False),
            groups_of(columns, is_whole=partition is None),
        )
        first = (partition or 0) * _ROWS_PER_PARTITION
        has_truth = "y_true" in coded
        truth = classes.encode(coded["y_true"]) if has_truth else np.zeros(columns.n_rows, np.uint8)
        return Sample(truth, classes, models, design, coded.get("by"), first)

    def _laid_out(self, scores: Array, model: Model) -> Array:
        """Many columns that are each ranked are copied once to lie along memory."""
        if model.lower_is_positive:
            return negated_scores(scores)
        scores = in_order(scores, model.order)
        if len(self.rankings) <= _MOST_STRIDED_COLUMNS or scores.flags.f_contiguous:
            return scores
        by_column = np.empty(scores.shape, scores.dtype, order="F")
        for rows in stretches(len(scores), 64):
            by_column[rows] = scores[rows]
        return by_column


def groups_of(columns: Columns, *, is_whole: bool) -> Array | None:
    groups = columns.coded.get("groups", columns.numeric.get("groups"))
    return None if groups is None else group_keys(groups, is_whole=is_whole)
