"""What a call asks for: its columns and models, and then the classes and metrics that fit them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasteval._counts.confusion import required
from fasteval._counts.keys import checked_threshold
from fasteval._counts.metrics import MetricSpec, default_metrics, parse_metrics
from fasteval._inputs.arrays import Array, stretches
from fasteval._inputs.classes import Classes, find_classes
from fasteval._inputs.columns import Columns, Kind
from fasteval._inputs.errors import Caveats, InputError, listing
from fasteval._inputs.limits import MOST_SEGMENTS

_ROW_SUM_SLACK = 0.01  # rounded probabilities may miss 1 by this much


@dataclass(frozen=True)
class Model:
    """One model's name in the result, and the names of its columns among those given."""

    name: Any
    labels: str | None
    scores: str | None
    threshold: Any

    @property
    def decides(self) -> bool:
        return self.labels is not None or self.threshold is not None


@dataclass(frozen=True)
class Extent:
    """What the checks need to know of a column of scores. `width` is 1 for a single column."""

    width: int
    lowest: float = 0.0
    highest: float = 1.0
    row_sum_error: float = 0.0

    @classmethod
    def of(cls, scores: Array, *, as_probabilities: bool) -> "Extent":
        width = 1 if scores.ndim == 1 else scores.shape[1]
        if not as_probabilities or not len(scores):
            return cls(width)
        sums = (scores[rows].sum(axis=1, dtype=float) for rows in stretches(len(scores)))
        error = max(float(abs(part - 1).max()) for part in sums) if width > 1 else 0.0
        return cls(width, float(scores.min()), float(scores.max()), error)

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            self.width,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            max(self.row_sum_error, other.row_sum_error),
        )


@dataclass(frozen=True)
class Task:
    """A request that is known to fit its data. It holds no column, so it can go to a worker."""

    models: Sequence[Model]
    classes: Classes
    specs: Sequence[MetricSpec]
    may_narrow: bool  # whether a segment has only the classes that occur in it, as a call would

    def classes_among(self, seen: Array) -> Classes:
        """The classes of a segment, given which of all the classes occur in it."""
        if not self.may_narrow or np.count_nonzero(seen) < 2:
            return self.classes
        positive = self.classes.positive
        kept = [index for index, occurs in enumerate(seen) if occurs or index == positive]
        labels = tuple(self.classes.labels[index] for index in kept)
        return Classes(labels, None if positive is None else kept.index(positive))


@dataclass
class Request:
    """Built up by a public function. The first model is the baseline of a comparison."""

    labels: Any
    pos_label: Any
    nan_policy: str
    specs: Sequence[MetricSpec] | None
    models: list[Model] = field(default_factory=list)
    given: dict[str, tuple[Any, Kind]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, y_true: Any, *, metrics: Any, labels: Any, pos_label: Any, nan_policy: str
    ) -> "Request":
        request = cls(
            labels, pos_label, nan_policy, None if metrics is None else parse_metrics(metrics)
        )
        request.given["y_true"] = (required(y_true, "y_true"), "label")
        return request

    def add_model(self, name: Any, y_pred: Any, y_score: Any, threshold: Any) -> None:
        """`name` is None for the only model."""
        if y_pred is None and y_score is None:
            raise InputError("Give predicted labels as `y_pred`, or scores as `y_score`.")
        if threshold is not None and y_pred is not None:
            raise InputError(
                "`threshold` turns scores into predicted labels, and `y_pred` already gives "
                "those. Leave out one of the two."
            )
        suffix = "" if name is None else f"[{name!r}]"
        self.given[f"y_pred{suffix}"] = (y_pred, "label")
        self.given[f"y_score{suffix}"] = (y_score, "scores")
        self.models.append(
            Model(
                name,
                None if y_pred is None else f"y_pred{suffix}",
                None if y_score is None else f"y_score{suffix}",
                None if threshold is None else checked_threshold(threshold),
            )
        )

    def add_design(self, *, sample_weight: Any, frequency: Any, groups: Any, by: Any) -> None:
        self.given["sample_weight"] = (sample_weight, "weight")
        self.given["frequency"] = (frequency, "frequency")
        self.given["groups"] = (groups, "key")
        self.given["by"] = (by, "key")

    def has(self, name: str) -> bool:
        return self.given[name][0] is not None

    @property
    def needs_probabilities(self) -> bool:
        return any(spec.needs == "probabilities" for spec in self.specs or ())

    def task(
        self,
        found: Mapping[str, Array],
        extents: Mapping[str, Extent],
        caveats: Caveats,
        *,
        analytic: bool,
    ) -> Task:
        """`found` and `extents` come from `contents`."""
        classes = self._classes(found, extents)
        for name, extent in extents.items():
            self._check_scores(name, extent, classes, caveats)
        by_class = {extent.width > 1 for extent in extents.values()}
        if self.needs_probabilities and len(by_class) > 1 and len(classes) > 2:
            raise InputError(
                "brier and log_loss cover all the classes given a column for each, but one class "
                "against the rest given a single column. Give every `y_score` the same shape."
            )
        specs = self.specs or self._default_specs(classes, by_class == {True})
        if analytic:
            specs = self._analytic_specs(specs)
        for spec in specs:
            self._check_metric(spec, classes, by_class == {True})
        may_narrow = len(classes) > 2 and self.labels is None and True not in by_class
        return Task(self.models, classes, specs, may_narrow)

    def as_options(self, task: Task) -> dict[str, Any]:
        thresholds = {model.name: model.threshold for model in self.models}
        return {
            "metrics": [spec.name for spec in task.specs],
            "threshold": thresholds if len(set(thresholds.values())) > 1 else self._first.threshold,
            "labels": list(task.classes.labels),
            "pos_label": task.classes.pos_label,
            "nan_policy": self.nan_policy,
        } | {name: self.has(name) for name in ("sample_weight", "frequency", "groups", "by")}

    @property
    def _first(self) -> Model:
        """Every model has the same kinds of column."""
        return self.models[0]

    def _classes(self, found: Mapping[str, Array], extents: Mapping[str, Extent]) -> Classes:
        """Where a frame of probabilities names its columns after the classes, that is the order."""
        classes = find_classes(found, self.labels, self.pos_label)
        is_settled = self.labels is not None
        for name in extents:
            header = [str(column) for column in getattr(self.given[name][0], "columns", ())]
            label_of = {str(label): label for label in classes.labels}
            if sorted(header) != sorted(label_of):
                continue
            if is_settled and header != list(label_of):
                raise InputError(
                    f"The columns of `{name}` are {listing(header)}, but the classes are in the "
                    f"order {listing(classes.labels)}. Put both in the same order."
                )
            classes = find_classes(found, [label_of[column] for column in header], self.pos_label)
            is_settled = True
        return classes

    def _check_scores(self, name: str, extent: Extent, classes: Classes, caveats: Caveats) -> None:
        if extent.width == 1:
            more = ", or give a column of probabilities for each class" * (len(classes) > 2)
            classes.require_positive("The meaning of a high score", more)
        elif extent.width != len(classes):
            raise InputError(
                f"`{name}` has {extent.width:,} columns, but the classes are "
                f"{listing(classes.labels)}. Give one column for each class, and name the classes "
                "in the columns' order with `labels`."
            )
        if extent.lowest < 0 or extent.highest > 1:
            raise InputError(
                f"brier and log_loss need probabilities from 0 to 1, but `{name}` runs from "
                f"{extent.lowest} to {extent.highest}. Convert the scores, or drop those metrics."
            )
        if extent.row_sum_error > _ROW_SUM_SLACK:
            caveats.add(
                f"The rows of `{name}` miss a sum of 1 by up to {extent.row_sum_error:.3g}. brier "
                "and log_loss take them as they are; divide each row by its sum if they should not."
            )

    def _default_specs(self, classes: Classes, by_class: bool) -> list[MetricSpec]:
        specs = []
        if self._first.scores:
            specs += default_metrics(len(classes) if by_class else 2, labels=False, scores=True)
        if self._first.decides:
            n_classes = len(classes) if self._first.labels else 2
            specs += default_metrics(n_classes, labels=True, scores=False)
        return specs

    def _analytic_specs(self, specs: Sequence[MetricSpec]) -> list[MetricSpec]:
        """Default metrics that have no formula are left out; any that were asked for must."""
        for name in ("groups", "sample_weight"):
            if self.has(name):
                raise InputError(
                    f'`method="analytic"` assumes independent rows of equal weight, so it cannot '
                    f'take `{name}`. Use `method="auto"`.'
                )
        paired = len(self.models) > 1
        kept = [
            spec
            for spec in specs
            if (spec.key == "roc_auc" and spec.average is None)
            or (spec.key in ("accuracy", "error") if paired else spec.is_proportion)
        ]
        if not kept or (self.specs and len(kept) < len(specs)):
            lacking = listing(spec.name for spec in specs if spec not in kept)
            covered = "accuracy" if paired else "proportions such as accuracy and sensitivity"
            raise InputError(
                f'`method="analytic"` has no formula for {lacking}. It covers roc_auc and '
                f'{covered}. Use `method="auto"`, or choose other `metrics`.'
            )
        return kept

    def _check_metric(self, spec: MetricSpec, classes: Classes, by_class: bool) -> None:
        model = self._first
        if spec.needs == "labels":
            if not model.decides:
                raise InputError(
                    f"{spec.name!r} needs predicted labels. Give `y_pred`, or a `threshold` for "
                    "the scores: none is assumed."
                )
            if not model.labels:
                classes.require_positive("A threshold")
        elif not model.scores:
            raise InputError(f"{spec.name!r} needs {spec.needs}. Give them as `y_score`.")
        elif spec.average and not by_class:
            raise InputError(
                f"{spec.name!r} averages over classes, so `y_score` needs a column of "
                f"probabilities for each class. For one column, drop '_{spec.average}'."
            )
        if spec.is_of_one_class:
            spec.positive_class(classes)


def contents(
    columns: Columns, *, as_probabilities: bool
) -> tuple[dict[str, Array], dict[str, Extent]]:
    """The distinct values of each column of labels, and the extent of each column of scores."""
    found = {name: column.values for name, column in columns.coded.items() if name.startswith("y_")}
    extents = {
        name: Extent.of(column, as_probabilities=as_probabilities)
        for name, column in columns.numeric.items()
        if name.startswith("y_")
    }
    return found, extents


def require_few_segments(count: int) -> None:
    if count > MOST_SEGMENTS:
        raise InputError(
            f"`by` has {count:,} distinct values, and the limit is {MOST_SEGMENTS:,} segments. To "
            "resample the rows of each patient or user together, pass the column as `groups`."
        )


def without_functions(specs: Sequence[MetricSpec]) -> tuple[MetricSpec, ...]:
    """What a result keeps of its metrics: a user's function may not pickle."""
    return tuple(
        replace(spec, custom=replace(spec.custom, function=_not_kept)) if spec.custom else spec
        for spec in specs
    )


def _not_kept(_: Any) -> Any:
    raise InputError("A result does not keep the function of a Metric. Pass the Metric itself.")
