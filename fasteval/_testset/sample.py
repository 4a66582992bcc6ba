"""Checked rows in memory, and the ways to cut and merge them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fasteval._counts.confusion import count_matrix
from fasteval._counts.scorer import Predictions
from fasteval._inputs.arrays import NOTHING, Array, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import Coded, code_type, factorize
from fasteval._inputs.columns import Columns
from fasteval._inputs.errors import InputError, listing
from fasteval._resampling.units import Units
from fasteval._testset.request import Task

_MOST_CELLS_DENSE = 1 << 16


@dataclass(frozen=True)
class Design:
    """How rows stand for observations. `groups` has no value that no row holds."""

    weights: Array | None = None
    frequency: Array | None = None
    groups: Coded | None = None

    def __getitem__(self, rows: Any) -> "Design":
        return Design(
            None if self.weights is None else self.weights[rows],
            None if self.frequency is None else self.frequency[rows],
            None if self.groups is None else self.groups[rows].trimmed(),
        )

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
        if self.frequency is None:
            return NOTHING if self.weights is None else self.weights
        return self.frequency.astype(float) * (1 if self.weights is None else self.weights)

    @property
    def drawn_weights(self) -> Array:
        """What each row weighs for one draw of its unit; empty for 1."""
        if self.groups is not None:
            return self.observed_weights
        return NOTHING if self.weights is None else self.weights

    def units(self, truth: Array, n_classes: int, *, stratify: bool) -> tuple[Units, Array]:
        """What is resampled, and the slot in which each row finds its count."""
        if self.groups is None:
            sizes = np.ones(len(truth), np.uint8) if self.frequency is None else self.frequency
            units = Units(sizes, truth if stratify else None, n_classes)
            return units, units.slots
        strata = self.class_of_each_group(truth) if stratify else None
        units = Units(np.ones(len(self.groups.values), np.uint8), strata, n_classes)
        return units, units.slots.take(self.groups.codes)

    def class_of_each_group(self, truth: Array) -> Array:
        assert self.groups is not None
        classes = np.empty(len(self.groups.values), truth.dtype)
        classes[self.groups.codes] = truth
        mixed = self.groups.codes[classes[self.groups.codes] != truth]
        if len(mixed):
            raise InputError(
                "`stratify=True` needs each group to hold one class, but the group "
                f"{listing(self.groups.values[mixed[:1]].tolist())} holds several. Leave it out."
            )
        return classes


@dataclass(frozen=True)
class Sample:
    """`truth` and predicted labels are indexes into `classes`. The baseline model comes first."""

    truth: Array
    classes: Classes
    models: Sequence[Predictions]
    design: Design

    @classmethod
    def of(cls, columns: Columns, task: Task) -> "Sample":
        classes, numeric = task.classes, columns.numeric
        models = [
            Predictions(
                None if model.labels is None else classes.encode(columns.coded[model.labels]),
                None if model.scores is None else numeric[model.scores],
                model.threshold,
            )
            for model in task.models
        ]
        weights, frequency = numeric.get("sample_weight"), numeric.get("frequency")
        design = Design(
            None if weights is None else weights.astype(float, copy=False),
            None if frequency is None else frequency.astype(np.int64, copy=False),
            columns.coded.get("groups"),
        )
        return cls(classes.encode(columns.coded["y_true"]), classes, models, design)

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Any) -> "Sample":
        models = [model[rows] for model in self.models]
        return Sample(self.truth[rows], self.classes, models, self.design[rows])

    def classes_seen(self) -> Array:
        seen = np.zeros(len(self.classes), bool)
        for column in (self.truth, *(model.labels for model in self.models)):
            if column is not None:
                seen[column] = True
        return seen

    def with_classes(self, classes: Classes) -> "Sample":
        """The same rows, where `classes` are some of the present ones and cover all that occur."""
        if len(classes) == len(self.classes):
            return self
        kept = set(classes.labels)
        index = np.cumsum([label in kept for label in self.classes.labels], dtype=np.int32) - 1
        models = [
            m if m.labels is None else replace(m, labels=index[m.labels]) for m in self.models
        ]
        return Sample(index[self.truth], classes, models, self.design)

    def decided(self) -> "Sample":
        """Only the truth and the predicted labels, as the label metrics see them."""
        decisions = [model.decisions(self.truth, self.classes) for model in self.models]
        truth, _, classes = decisions[0]
        return Sample(truth, classes, [Predictions(d[1]) for d in decisions], self.design)

    def cells(self) -> "Sample":
        """A row for each combination of the truth and the decisions, with its frequency."""
        calls = [model.called(self.classes) for model in self.models]
        columns, frequency = joint_cells([self.truth, *calls], self.design.frequency)
        models = [
            Predictions(labels=column)
            if model.labels is not None
            else Predictions(scores=column, threshold=1)
            for model, column in zip(self.models, columns[1:], strict=True)
        ]
        return Sample(columns[0], self.classes, models, Design(frequency=frequency))


def segments_of(by: Coded) -> Iterator[tuple[Any, Array]]:
    """Each segment's name and rows."""
    narrow = by.codes if by.codes.itemsize == 1 else by.codes.astype(np.uint16)  # sorts by radix
    rows = np.argsort(narrow, kind="stable")
    stops = np.cumsum(count_codes(by.codes, len(by.values)))
    return zip(segment_names(by.values), np.split(rows, stops[:-1]), strict=True)


def segment_names(values: Array) -> list[Any]:
    """Plain Python values. Dates in nanoseconds would otherwise become integers."""
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "ns":
        coarse = values.astype(values.dtype.str.replace("ns", "us"))
        return coarse.tolist() if (coarse == values).all() else values.astype(str).tolist()
    return values.tolist()


def count_codes(codes: Array, n_codes: int, weights: Array | None = None) -> Array:
    """`np.bincount`, without its copy of a whole narrow column."""
    if n_codes == 2 and weights is None:
        ones = np.count_nonzero(codes)
        return np.array([len(codes) - ones, ones])
    counts = np.zeros(n_codes, np.int64 if weights is None else float)
    for rows in stretches(len(codes), max(1 << 18, n_codes)):
        counts += np.bincount(codes[rows], None if weights is None else weights[rows], n_codes)
    return counts


def joint_cells(columns: Sequence[Array], frequency: Array | None) -> tuple[list[Array], Array]:
    """The distinct rows of columns of small codes, in sorted order, and their observations."""
    codes, cells = columns[0], [np.arange(int(columns[0].max()) + 1)]
    for position, column in enumerate(columns[1:], start=2):
        width = max(len(cells[0]), int(column.max()) + 1, 2)
        if position == len(columns) and width**2 <= _MOST_CELLS_DENSE:
            counts = count_matrix(codes, column, width, frequency)
            old, new = np.nonzero(counts)
            return [*(cell[old] for cell in cells), new], counts[old, new].astype(np.int64)
        width = int(column.max()) + 1
        pairs = codes.astype(code_type(len(cells[0]) * width + 1)) * width
        coded = factorize(np.add(pairs, column, out=pairs, casting="unsafe")).trimmed()
        old, new = np.divmod(coded.values.astype(np.int64), width)
        codes, cells = coded.codes, [*(cell[old] for cell in cells), new]
    return cells, count_codes(codes, len(cells[0]), frequency).astype(np.int64)
