"""What a call asks for, checked against its rows: the classes, and the metrics that fit them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fasteval._api.arguments import Arguments
from fasteval._engine.scorer import Metrics
from fasteval._engine.task import Model, Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes, find_classes, single_label
from fasteval._inputs.coding import padding_advice
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.extents import Contents, Extent
from fasteval._inputs.headers import (
    Arrangement,
    are_default_names,
    arrange,
    classes_of,
    header_names,
    with_absent_classes,
)
from fasteval._metrics.calibration import without_scores
from fasteval._metrics.definition import Given, MetricSpec
from fasteval._metrics.losses import SELECTED, as_proportion, as_share
from fasteval._metrics.names import (
    default_metrics,
    expanded,
    multilabel_defaults,
    parse_metrics,
    parts_of,
)
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.summands import YES_OR_NO

_TOO_MANY_FOR_CHANCE = 50  # So many logits that all lie from 0 to 1 are probabilities.
_NO_TRUTH = Classes((None,), None)


class Request(Arguments):
    """Makes the `Task`, once the columns have been read."""

    def task(self, found: Mapping[str, Array], contents: Contents, *, analytic: bool) -> Task:
        """`found` has the distinct values of each column of labels."""
        extents, signs = contents.extents, contents.signs
        for name, extent in extents.items():
            if extent.n_from_0_to_1 >= _TOO_MANY_FOR_CHANCE:
                raise InputError(
                    f"`{name}` lies wholly from 0 to 1, so it seems to hold probabilities. Leave "
                    "out `logits=True` and, if they are logits after all, apply the sigmoid first."
                )
        if self.multilabel:
            signs.require_none(None, (), is_declared=True)
            return self._multilabel_task(extents)
        if self.is_of_selections:
            return self._selection_task(found, analytic=analytic)
        is_declared = self.labels is not None
        wide = {name: self.given[name][0] for name, extent in extents.items() if extent.width > 1}
        self._check_single_columns(list(wide))
        implied = None if is_declared or not wide else self._implied_classes(found, extents, wide)
        classes = self.classes(found, implied) if found else _NO_TRUTH
        arrangement = arrange(wide, classes, is_declared=is_declared)
        classes = arrangement.classes
        is_top_label = self._first.is_confidence and len(classes) > 2
        for name, extent in () if self.is_of_results else extents.items():
            if not is_top_label:
                self._check_scores(name, extent, arrangement, found["y_true"])
            self._check_range(name, extent)
        options = {"is_declared": is_declared, "are_logits": self.logits}
        signs.require_none(arrangement, self.settled, **options)
        by_class = bool(wide) and len(wide) == len(extents)
        if self.needs_probabilities and wide and not by_class and len(classes) > 2:
            raise InputError(
                f"{self._of_probabilities} would cover all the classes given a column for each, "
                "but one class against the rest given a single column. Give every `y_score` the "
                "same shape."
            )
        specs = expanded(self.specs or self._default_specs(classes, by_class), classes)
        if is_top_label or not self._first.scores:
            specs = list(map(without_scores, specs))
        is_binary = any(spec.needs == "results" for spec in specs) and all(
            extent.is_binary for extent in extents.values()
        )
        if all(extent.are_shares for extent in extents.values()):
            specs = list(map(as_share, specs))
        specs = list(map(as_proportion, specs)) if is_binary else specs
        if analytic:
            specs = self.analytic_specs(specs)
        takes_highest = by_class and not self._first.decides
        takes_highest = takes_highest and any(spec.needs == "labels" for spec in specs)
        for spec in self._unlike(specs, classes):
            self._check_metric(spec, classes, by_class)
        if analytic and len(Metrics.of(specs, classes).rankings) > 1:
            raise InputError(
                '`method="analytic"` takes the AUC of one class at a time. Name one, or use '
                '`method="auto"`.'
            )
        may_narrow = len(classes) > 2 and not (classes.is_declared or wide)
        models = [
            replace(
                model,
                order=arrangement.orders.get(model.scores or ""),
                is_binary=is_binary,
                takes_highest=takes_highest,
            )
            for model in self.models
        ]
        return Task(models, classes, specs, may_narrow, self.segment_orders)

    def _implied_classes(
        self, found: Mapping[str, Array], extents: Mapping[str, Extent], wide: Mapping[str, Any]
    ) -> list[Any] | None:
        """The classes of several columns of scores, where the rows lack some of them."""
        name, seen = next(iter(wide)), {label for own in found.values() for label in own.tolist()}
        width, headers = extents[name].width, header_names(wide[name])
        if len(seen) >= width:
            return None
        if len(order := self.orders.get("y_true", ())) == width:
            return list(order)
        if headers and (
            (name in self.names and self.data is not None) or not are_default_names(headers)
        ):
            return with_absent_classes(headers, list(seen))
        # In a tensor, a label is its column's number.
        if (self.rules.multidim or self.rules.ignore_index is not None) and seen <= {*range(width)}:
            return list(range(width))
        numberings = (list(range(first, first + width)) for first in (0, 1) if self.is_file)
        return next((n for n in numberings if seen <= set(n) and seen & {0, width}), None)

    def _selection_task(self, found: Mapping[str, Array], *, analytic: bool) -> Task:
        """Each row's result is whether it is predicted positive, and the metric is their mean."""
        if not self._first.decides:
            raise InputError("'selection_rate' needs `y_pred`, or a `threshold` for the scores.")
        classes = find_classes(found, self.labels, self.pos_label) if found else YES_OR_NO
        classes.require_positive("'selection_rate'")
        specs = [as_proportion(replace(spec, definition=SELECTED)) for spec in self.specs or ()]
        models = [replace(model, selects=classes) for model in self.models]
        specs = self.analytic_specs(specs) if analytic else specs
        return Task(models, _NO_TRUTH, specs, False, self.segment_orders)

    def _multilabel_task(self, extents: Mapping[str, Extent]) -> Task:
        classes = self.with_background(classes_of(extents["y_true"].width, self.labels))
        first = self._first
        for name, extent in extents.items():
            self._check_range(name, extent)
        specs = self.specs or multilabel_defaults(labels=first.decides, scores=bool(first.scores))
        specs = expanded(specs, classes)
        specs = specs if first.scores else list(map(without_scores, specs))
        for spec in specs:
            self._check_metric(spec, classes, by_class=True)
        return Task(self.models, classes, specs, False, self.segment_orders)

    def as_options(self, task: Task) -> dict[str, Any]:
        thresholds = {model.name: model.threshold for model in self.models}
        falls = {model.name: model.lower_is_positive for model in self.models}
        return {
            "metrics": [spec.name for spec in task.asked],
            "crossed": not self.rules.breakdowns,
            "period": self.rules.period,
            "threshold": thresholds if len(set(thresholds.values())) > 1 else self._first.threshold,
            "lower_is_positive": falls if len(set(falls.values())) > 1 else any(falls.values()),
            "logits": self.logits,
            "multilabel": self.multilabel,
            "labels": list(task.classes.labels) if self.has("y_true") else [],
            "pos_label": (task.models[0].selects or task.classes).pos_label,
            "nan_policy": self.rules.nan_policy,
            "ignore_index": self.rules.ignore_index,
            "background": single_label(self.background, "background"),
            "multidim": self.rules.multidim,
        } | {name: self.has(name) for name in ("sample_weight", "frequency", "groups", "by")}

    @property
    def _first(self) -> Model:
        """Every model has the same kinds of column."""
        return self.models[0]

    @property
    def _of_probabilities(self) -> str:
        return " and ".join(spec.name for spec in self.specs or () if spec.needs == "probabilities")

    def _check_single_columns(self, wide: Sequence[str]) -> None:
        """`wide` names the scores that have a column for each class."""
        readers = [repr(spec.name) for spec in self.specs or () if spec.needs == "results"]
        for model in (model for model in self.models if model.scores in wide):
            if readers or model.lower_is_positive:
                reader = readers[0] if readers else "`lower_is_positive`"
                raise InputError(
                    f"{reader} needs one number for each row, but `{model.scores}` has several "
                    "columns. Give one."
                )

    def _check_scores(
        self, name: str, extent: Extent, arrangement: Arrangement, truth: Array
    ) -> None:
        classes, header = arrangement.classes, arrangement.headers.get(name)
        if extent.width == 1 and classes.positive is None:
            more = ", or give a column of probabilities for each class" * (len(classes) > 2)
            classes.require_positive("The meaning of a high score", more, padding_advice(truth))
        elif extent.width not in (1, len(classes)):
            raise InputError(
                f"`{name}` has {extent.width:,} columns, but the classes are "
                f"{listing(classes.labels)}. Give one column for each class, and name the classes "
                f"in the columns' order with `labels`.{padding_advice(truth)}"
            )
        is_numbered = not header and classes.labels[-1:] in ((extent.width - 1,), (extent.width,))
        is_known = classes.is_declared or is_numbered or (header and header.classes)
        if self.needs_names and extent.width > 1 and not is_known:
            raise InputError(
                f"The columns of `{name}` are scores for the classes {listing(classes.labels)}, "
                "but are not named after them. Give the class of each, in order, with `labels`. To "
                "set models against each other, use `fasteval compare`, or in a search for slices "
                "give `baseline`."
            )

    def _check_range(self, name: str, extent: Extent) -> None:
        if (extent.lowest < 0 or extent.highest > 1) and self._first.is_confidence:
            raise InputError(
                f"`{name}` runs from {extent.lowest} to {extent.highest}. Give it as a probability "
                "from 0 to 1."
            )
        if extent.lowest < 0 or extent.highest > 1:
            raise InputError(
                f"For {self._of_probabilities}, scores must be probabilities from 0 to 1, but "
                f"`{name}` runs from {extent.lowest} to {extent.highest}. Convert the scores, or "
                "drop those metrics. If they are logits, set `logits=True`."
            )
        if extent.excess_error:
            raise InputError(
                f"For {self._of_probabilities}, each row of `{name}` must add up to 1, but they "
                f"miss it by up to {extent.excess_error:.3g}, which is more than rounding "
                "explains. Divide each row by its sum or, if a row can have several labels, give "
                "`multilabel=True`."
            )

    def _default_specs(self, classes: Classes, by_class: bool) -> list[MetricSpec]:
        specs = []
        if self._first.is_confidence and len(classes) > 2:
            return default_metrics(len(classes), labels=True, scores=False) + parse_metrics("ece")
        if self._first.scores:
            specs += default_metrics(len(classes) if by_class else 2, labels=False, scores=True)
        if self._first.decides:
            n_classes = len(classes) if self._first.labels else 2
            specs += default_metrics(n_classes, labels=True, scores=False)
        return specs

    def analytic_specs(self, specs: Sequence[MetricSpec]) -> list[MetricSpec]:
        """The metrics that have a formula. Other defaults are dropped, and named ones refused."""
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
            if ((ranking := ranking_of(spec)) and ranking.variances and spec.average is None)
            or (parts_of(spec) and not paired)
            or (spec.proportion and (spec.proportion.has_exact_test or not paired))
        ]
        if not kept or (self.specs and len(kept) < len(specs)):
            lacking = listing(spec.name for spec in specs if spec not in kept)
            covered = "accuracy" if paired else "proportions such as accuracy and sensitivity"
            covered += ", and the mean of results that are all 0 or 1" * self.is_of_results
            raise InputError(
                f'`method="analytic"` has no formula for {lacking}. It covers roc_auc and '
                f'{covered}. Use `method="auto"`, or choose other `metrics`.'
            )
        return kept

    def _unlike(self, specs: Sequence[MetricSpec], classes: Classes) -> Iterable[MetricSpec]:
        """The metrics to check. Predicted labels fit a metric of one class as they do any other."""
        if not self._first.labels:
            return specs
        found: dict[Hashable, MetricSpec] = {}
        for place, spec in enumerate(specs):
            is_alike = spec.label in classes.by_text and spec.needs == "labels"
            found.setdefault((spec.key, spec.parameters) if is_alike else place, spec)
        return found.values()

    def _check_metric(self, spec: MetricSpec, classes: Classes, by_class: bool) -> None:
        model = self._first
        if spec.needs == "labels":
            if not model.decides and (self.multilabel or not by_class):
                raise InputError(
                    f"{spec.name!r} needs predicted labels. Give `y_pred`, or a `threshold` for "
                    "the scores: none is assumed."
                )
            if model.threshold is not None and not self.multilabel:
                classes.require_positive("A threshold")
        elif not model.scores:
            raise InputError(f"{spec.name!r} needs {spec.needs}. Give them as `y_score`.")
        elif model.is_confidence and len(classes) > 2 and not self.multilabel:
            if not spec.definition.reads_top_label:
                raise InputError(
                    f"{spec.name!r} needs the scores of a class, and among {len(classes):,} "
                    "classes `y_confidence` gives only 'ece'. Give `y_score` a column for each "
                    "class."
                )
        elif spec.average and not by_class:
            raise InputError(
                f"{spec.name!r} averages over classes, so `y_score` needs a column of "
                f"probabilities for each class. For one column, drop '_{spec.average}'."
            )
        if spec.is_of_one_class:
            spec.positive_class(classes)
        has_threshold = any(own.threshold is not None for own in self.models)
        has_threshold = has_threshold and not self.multilabel
        spec.check(
            Given(classes, by_class, has_threshold, self.has("groups") or self.rules.multidim)
        )
