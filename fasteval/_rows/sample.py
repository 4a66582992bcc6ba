"""Checked rows in memory, and the ways to cut and merge them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, concatenate, segment_codes, stretches, whole
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import (
    Coded,
    code_type,
    factorize,
    objects,
    segment_names,
    sorted_segments,
)
from fasteval._inputs.errors import InputError
from fasteval._kernels.count import sort_by_code
from fasteval._kernels.threads import unlocked_property
from fasteval._rows.counting import count_codes, count_in_segments, joint_cells, pick
from fasteval._rows.scores import Scale, log_odds, sigmoid
from fasteval._rows.sheets import product


@dataclass(frozen=True)
class Design:
    """Each column is None if absent. `groups` holds an integer that identifies each row's group."""

    weights: Array | None = None
    frequency: Array | None = None
    groups: Array | None = None

    def __getitem__(self, rows: Any) -> "Design":
        return Design(*(pick(c, rows) for c in (self.weights, self.frequency, self.groups)))

    @classmethod
    def joined(cls, parts: Sequence["Design"]) -> "Design":
        """Concatenate designs that have the same columns."""
        columns = zip(*((own.weights, own.frequency, own.groups) for own in parts), strict=True)
        return cls(*(None if own[0] is None else concatenate(own) for own in columns))

    @property
    def is_independent(self) -> bool:
        """Whether observations that look alike are interchangeable."""
        return self.weights is None and self.groups is None

    @property
    def has_columns(self) -> bool:
        return not self.is_independent or self.frequency is not None

    @property
    def observed_weights(self) -> Array:
        """What each row weighs in the data as they are; empty for 1."""
        weights = NOTHING if self.weights is None else self.weights
        return weights if self.frequency is None else product(self.frequency.astype(float), weights)

    @property
    def drawn_weights(self) -> Array:
        """What each row weighs for one draw of its unit; empty for 1."""
        if self.groups is not None:
            return self.observed_weights
        return NOTHING if self.weights is None else self.weights

    @unlocked_property
    def coded_groups(self) -> Coded:
        """The groups, numbered from 0."""
        assert self.groups is not None
        return factorize(self.groups)

    def class_of_each_group(self, truth: Array) -> Array:
        codes = self.coded_groups.codes
        classes = np.empty(len(self.coded_groups.values), truth.dtype)
        classes[codes] = truth
        if len(mixed := np.flatnonzero(classes[codes] != truth)):
            raise mixed_group(f"that of row {mixed[0]:,}", " (rows count from 0)")
        return classes


def mixed_group(which: str, aside: str = "") -> InputError:
    return InputError(
        f"`stratify=True` needs each group to hold one class, but {which} holds several{aside}. "
        "Leave it out."
    )


@dataclass(frozen=True)
class Predictions:
    """One model's output: class indexes, and scores of shape (n,) or (n, K).

    `epsilon` is where log loss clips the scores, if not at their own precision. `is_binary` says
    that the scores are results of 0 or 1, which are counted as labels are. Logits stay as they
    came, and those of a softmax have each row's `softmax_terms` beside them. With `is_top_label`,
    a score is the probability of the predicted class.
    """

    labels: Array | None = None
    scores: Array | None = None
    threshold: Any = None
    epsilon: float | None = None
    is_binary: bool = False
    are_logits: bool = False
    softmax: Array | None = None
    is_top_label: bool = False

    def __getitem__(self, rows: Any) -> "Predictions":
        labels, scores, softmax = (pick(c, rows) for c in (self.labels, self.scores, self.softmax))
        return replace(self, labels=labels, scores=scores, softmax=softmax)

    def scores_for(self, index: int | Array | None, rows: Array | None = None) -> Array:
        """The scores of one class, of a class for each row, or of all. Logits give log odds."""
        assert self.scores is not None
        scores = self.scores
        if isinstance(index, np.ndarray):
            scores = scores[np.arange(len(index)), index]
        elif index is not None and scores.ndim > 1:
            scores = scores[:, index]
        terms = self.softmax
        if rows is not None:
            scores, terms = pick(scores, rows), pick(terms, rows)
        return scores if terms is None else log_odds(scores, terms)

    def as_probabilities(self, scores: Array) -> Array:
        """Convert the result of `scores_for` to probabilities, if it is log odds."""
        return sigmoid(scores) if self.are_logits else scores

    def probabilities_for(self, index: int | Array | None) -> Array:
        return self.as_probabilities(self.scores_for(index))

    def called(self, classes: Classes) -> Array:
        """The predicted labels or, without them, whether each score reaches the threshold."""
        if self.labels is not None:
            return self.labels
        scores = self.probabilities_for(classes.require_positive("A threshold"))
        return Scale.of(scores).reaches(scores, self.threshold).view(np.uint8)

    def decided(self, classes: Classes) -> "Predictions":
        """Reduce the predictions to the decisions that proportions read, as small codes."""
        if self.is_binary and self.scores is not None:
            return replace(self, scores=self.scores.astype(np.uint8, copy=False))
        if self.labels is not None:
            return Predictions(labels=self.labels)
        return Predictions(scores=self.called(classes), threshold=1)


@dataclass(frozen=True)
class Sample:
    """`truth` and predicted labels are indexes into `classes`. The baseline model comes first.

    Where the classes are multilabel, both have a column of 0 and 1 for each, and the truth marks
    the cells that are missing.

    Attributes:
        by: Each row's segment. With several breakdowns, its codes have a column for each.
        ids: Each row's place among all the rows, or that of the first if they are consecutive.
        starts: Where each segment starts, if the rows are those of several, one after another.
    """

    truth: Array
    classes: Classes
    models: Sequence[Predictions]
    design: Design = field(default_factory=Design)
    by: Coded | None = None
    ids: Array | int = 0
    starts: Array | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Any) -> "Sample":
        """The rows of a slice or of an array of positions."""
        if isinstance(self.ids, int):
            first = rows.start or 0 if isinstance(rows, slice) else rows
            ids = first + np.int64(self.ids) if self.ids else first
        else:
            ids = self.ids[rows]
        return Sample(
            pick(self.truth, rows),
            self.classes,
            [model[rows] for model in self.models],
            self.design[rows],
            None if self.by is None else self.by[rows],
            ids if isinstance(ids, np.ndarray) else int(ids),
        )

    @property
    def width(self) -> int:
        """The most values that the truth or a model has in a row."""
        tables = (self.truth, *(m.scores for m in self.models if m.scores is not None))
        return max(own[:1].size for own in tables)

    def is_class(self, index: int | None) -> Array:
        return is_class(self.truth, self.classes, index)

    def decisions(self, model: Predictions) -> tuple[Array, Array, Classes]:
        """The truth, the predicted labels and their classes, as the label metrics see them."""
        called, classes = model.called(self.classes), self.classes
        if model.labels is not None:
            return self.truth, called, classes
        return self.is_class(classes.positive), called, classes.against_the_rest()

    @property
    def n_segments(self) -> int:
        return 1 if self.starts is None else len(self.starts) - 1

    @unlocked_property
    def segment_codes(self) -> Array:
        return segment_codes(self.starts_among())

    def starts_among(self, rows: Array | None = None) -> Array:
        """Where each segment starts among some ascending rows, or among all of them."""
        if self.starts is None or self.n_segments == 1:
            return whole(len(self if rows is None else rows))
        return self.starts if rows is None else rows.searchsorted(self.starts.astype(rows.dtype))

    def count(self, codes: Array, n_codes: int, weights: Array | None = None) -> Array:
        """Count the rows, or sum their weights, by code and segment."""
        if self.n_segments == 1:
            return count_codes(codes, n_codes, weights)[:, None]
        return count_in_segments(codes, n_codes, self.starts_among(), weights)

    def classes_seen(self) -> Array:
        """By class and segment, whether it is in the truth or in some model's labels."""
        columns = (self.truth, *(m.labels for m in self.models if m.labels is not None))
        return np.any([self.count(column, len(self.classes)) for column in columns], axis=0)

    def chunks(self, n_values: int) -> Iterator["Sample"]:
        """Cut the rows into consecutive chunks of about `n_values` scores for each model."""
        width = self.width
        if len(self) * width <= n_values:
            return iter([self])
        return (self[rows] for rows in stretches(len(self), max(n_values // width, 1)))

    def cells(self) -> "Sample":
        """A row for each combination of truth, decisions and segment, with its frequency."""
        decided = [model.decided(self.classes) for model in self.models]
        calls = [own for m in decided for own in (m.labels, m.scores) if own is not None]
        by = [] if self.by is None else list(self.by.codes.reshape(len(self), -1).T)
        columns, frequency = joint_cells([self.truth, *calls, *by], self.design.frequency)
        merged = iter(columns[1:])
        models = [
            replace(
                model,
                labels=None if model.labels is None else next(merged),
                scores=None if model.scores is None else next(merged),
            )
            for model in decided
        ]
        segments = None if self.by is None else Coded(np.stack(list(merged), -1), self.by.values)
        return Sample(columns[0], self.classes, models, Design(frequency=frequency), segments)

    def merged(self) -> "Sample":
        """Merge the rows that are equal in every column into one row with a frequency."""
        design = self.design
        columns = [
            self.truth,
            design.weights,
            design.groups,
            None if self.by is None else self.by.codes,
        ]
        columns += [column for m in self.models for column in (m.labels, m.scores)]
        keys = [own for c in columns if c is not None for own in c.reshape(len(self), -1).T]
        order = np.lexsort(keys)
        differs = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
        if differs.all():
            return self
        starts = np.flatnonzero(np.append(True, differs))
        counts = np.ones(len(self), np.int64) if design.frequency is None else design.frequency
        kept = self[order[starts]]
        design = replace(kept.design, frequency=np.add.reduceat(counts[order], starts))
        return replace(kept, design=design, ids=0)


def joined(parts: Sequence[Sample]) -> Sample:
    """Concatenate samples that have the same classes and models."""

    def join(columns: Iterable[Any]) -> Any:
        listed = list(columns)
        return None if listed[0] is None else concatenate(listed)

    models = [
        replace(
            own[0],
            labels=join(m.labels for m in own),
            scores=join(m.scores for m in own),
            softmax=join(m.softmax for m in own),
        )
        for own in zip(*(part.models for part in parts), strict=True)
    ]
    designs, frequency = [part.design for part in parts], None
    if any(design.frequency is not None for design in designs):
        frequency = join(
            np.ones(len(part), np.int64) if design.frequency is None else design.frequency
            for part, design in zip(parts, designs, strict=True)
        )
    design = Design(join(d.weights for d in designs), frequency, join(d.groups for d in designs))
    by = _joined_segments([part.by for part in parts if part.by is not None])
    return Sample(join(part.truth for part in parts), parts[0].classes, models, design, by)


def _joined_segments(parts: Sequence[Coded]) -> Coded | None:
    if not parts:
        return None
    names = [segment_names(part.values) for part in parts]
    ordered = sorted_segments({name for own in names for name in own})
    code_of = {name: code for code, name in enumerate(ordered)}
    recoded = (np.array([code_of[name] for name in own], np.int32) for own in names)
    codes = np.concatenate([new[part.codes] for new, part in zip(recoded, parts, strict=True)])
    return Coded(codes.astype(code_type(len(ordered))), objects(ordered))


def is_class(truth: Array, classes: Classes, index: int | None) -> Array:
    """A byte for each row: whether it is of that class."""
    if index == 1 and len(classes) == 2 and truth.dtype == np.uint8:
        return truth
    return (truth == index).view(np.uint8)


def shared_epsilon(scores: Iterable[Array]) -> float:
    """The coarsest precision among the scores, at which log loss clips every model.

    Otherwise the model with the coarser type would be clipped sooner, and so lose less.
    """
    kinds = [column.dtype if column.dtype.kind == "f" else float for column in scores]
    return max((float(np.finfo(kind).eps) for kind in kinds), default=0.0)


class Segments:
    """The rows of each segment that has any, in the segments' order."""

    def __init__(self, sample: Sample, *, keep_empty: bool = False) -> None:
        self._sample, self.names, self.sizes = replace(sample, by=None), [], np.empty(0, np.int64)
        if (by := sample.by) is None:
            return
        codes = by.codes.ravel()
        sizes = count_codes(codes, len(by.values))
        kind = np.int32 if len(sample) < 2**31 else np.int64
        self._firsts, self._rows = np.cumsum(sizes) - sizes, np.empty(len(codes), kind)
        sort_by_code(codes, len(codes) // len(sample), self._firsts.copy(), self._rows)
        held = np.flatnonzero(sizes + keep_empty)
        self.names, self.sizes = segment_names(by.values[held]), sizes[held]
        self._firsts = self._firsts[held]

    def stacked(self, chosen: Array) -> tuple[Sample, Array]:
        """A sample of the chosen segments, one after another, and the positions of its rows."""
        firsts, sizes = self._firsts[chosen], self.sizes[chosen]
        starts = np.append(0, np.cumsum(sizes))
        if len(chosen) == 1:
            rows = self._rows[firsts[0] : firsts[0] + sizes[0]]
        else:
            rows = self._rows[np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(sizes)]
        return replace(self._sample[rows], starts=starts), rows
