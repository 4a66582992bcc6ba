"""What a call asks for: its columns and models, and then the classes and metrics that fit them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from fasteval._engine.scorer import Metrics
from fasteval._engine.task import Model, Settings, Task
from fasteval._inputs.arrays import Array
from fasteval._inputs.cells import OF_LABELS, Kind
from fasteval._inputs.classes import Classes, single_label
from fasteval._inputs.coding import padding_advice
from fasteval._inputs.columns import required
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.extents import Contents, Extent, ReadAs
from fasteval._inputs.headers import (
    Arrangement,
    are_default_names,
    arrange,
    header_names,
    with_absent_classes,
)
from fasteval._inputs.multilabel import classes_of, label_names, order_in, reordered
from fasteval._inputs.options import flag
from fasteval._inputs.segments import segment_columns
from fasteval._metrics.calibration import without_scores
from fasteval._metrics.defaults import default_metrics, multilabel_defaults
from fasteval._metrics.definition import Given, MetricSpec
from fasteval._metrics.means import as_proportion
from fasteval._metrics.multilabel import for_multilabel
from fasteval._metrics.names import expanded, parse_metrics, parts_of
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.keys import checked_threshold
from fasteval._tables.door import Inputs, checked_rules

_TOO_MANY_FOR_CHANCE = 50  # So many logits that all lie from 0 to 1 are probabilities.
_NO_TRUTH = Classes((None,), None)


@dataclass(kw_only=True)
class Request(Inputs):
    """Built up by a public function. The first model is the baseline of a comparison."""

    specs: Sequence[MetricSpec] | None
    multilabel: bool = False
    models: list[Model] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        y_true: Any,
        *,
        metrics: Any,
        labels: Any,
        pos_label: Any,
        nan_policy: str,
        data: Any = None,
        ignore_index: Any = None,
        background: Any = None,
        logits: Any = False,
        multilabel: Any = False,
        multidim: Any = False,
    ) -> "Request":
        specs = None if metrics is None else parse_metrics(metrics)
        if multilabel := flag(multilabel, "multilabel"):
            specs = specs and list(map(for_multilabel, specs))
            if pos_label is not None:
                raise InputError(
                    "With `multilabel=True` each label is positive where it is 1. Leave out "
                    "`pos_label`, and name a label in the metric, as in 'roc_auc[dog]'."
                )
        request = cls(
            rules=checked_rules(nan_policy, ignore_index, multidim, logits),
            data=data,
            labels=labels,
            pos_label=pos_label,
            background=background,
            specs=specs,
            multilabel=multilabel,
        )
        y_true = y_true if request.is_of_results else required(y_true, "y_true")
        request.add("y_true", y_true, "marks" if multilabel else "label")
        return request

    def add_model(
        self,
        name: Any,
        y_pred: Any,
        y_score: Any,
        threshold: Any,
        lower_is_positive: Any = False,
        y_confidence: Any = None,
    ) -> None:
        """`name` is None for the only model."""
        if not self.has("y_true"):
            others = {"y_pred": y_pred, "y_confidence": y_confidence, "threshold": threshold}
            self._refuse_without_truth(y_score, **others)
        if falls := flag(lower_is_positive, "lower_is_positive"):
            self._check_falling(y_score)
        if y_confidence is not None and (y_pred is None or y_score is not None):
            raise InputError(
                "`y_confidence` is the probability of the predicted class. Give it beside "
                "`y_pred`, and in place of `y_score`."
            )
        if y_pred is None and y_score is None:
            raise InputError("Give predicted labels as `y_pred`, or scores as `y_score`.")
        if threshold is not None and y_pred is not None:
            raise InputError(
                "`threshold` turns scores into predicted labels, and `y_pred` already gives "
                "those. Leave out one of the two."
            )
        threshold = None if threshold is None else checked_threshold(threshold)
        if self.logits:
            self._check_logits(y_score, threshold, falls=falls)
        suffix, is_confidence = "" if name is None else f"[{name!r}]", y_confidence is not None
        scores = y_confidence if is_confidence else y_score
        key = f"{'y_confidence' if is_confidence else 'y_score'}{suffix}"
        kind: Kind = "scores" if self.has("y_true") and not is_confidence else "number"
        self.add(f"y_pred{suffix}", y_pred, "marks" if self.multilabel else "label")
        self.add(key, scores, "label scores" if self.multilabel else kind)
        self.models.append(
            Model(
                name,
                None if y_pred is None else f"y_pred{suffix}",
                None if scores is None else key,
                threshold,
                lower_is_positive=falls,
                are_logits=self.logits,
                is_confidence=is_confidence,
            )
        )

    @contextmanager
    def opened(self, **options: Any) -> Iterator[Self]:
        with super().opened(**options):
            self.line_up()
            yield self

    def line_up(self) -> None:
        """The first table with headers names the labels, and later ones are put in its order."""
        has_moved_truth = False
        for name, (table, kind) in self.given.items():
            if table is None or kind not in OF_LABELS:
                continue
            self.labels = label_names(table, name, self.labels)
            order = order_in(table, name, self.labels)
            if order is None and has_moved_truth:
                raise InputError(
                    f"`labels` and the headers of `y_true` are in different orders, and `{name}` "
                    "has no headers to say which it follows. Put both in the same order."
                )
            if order is not None and order != sorted(order):
                has_moved_truth |= name == "y_true"
                self.given[name] = (reordered(table, order), kind)

    def check_settings(self, settings: Settings) -> None:
        if self.rules.multidim and (settings.stratify or settings.is_analytic):
            option = "`stratify=True`" if settings.stratify else '`method="analytic"`'
            raise InputError(
                f"{option} takes single labels as the units, and with `multidim=True` whole rows "
                "are. Leave it out."
            )
        if self.multilabel and settings.stratify:
            raise InputError(
                "`stratify=True` needs each row to be of one class, which with `multilabel=True` "
                "it is not. Leave it out."
            )
        if self.multilabel and settings.is_analytic:
            raise InputError(
                '`method="analytic"` has no formulas for `multilabel=True`. Use `method="auto"`.'
            )

    def add_design(
        self,
        *,
        sample_weight: Any,
        frequency: Any,
        groups: Any,
        by: Any,
        crossed: Any = True,
        grouped_as: Kind = "group",
    ) -> None:
        if self.rules.multidim and frequency is not None and groups is None:
            raise InputError(
                "With `multidim=True`, each row is resampled whole, so `frequency` cannot make it "
                "several. Repeat the rows, or give `sample_weight`."
            )
        self.add("sample_weight", sample_weight, "weight")
        self.add("frequency", frequency, "frequency")
        self.add("groups", groups, grouped_as)
        columns, breakdowns = segment_columns(self.by_name(by), crossed=flag(crossed, "crossed"))
        self.rules = self.rules._replace(breakdowns=breakdowns)
        for name, column in columns.items():
            self.add(name, column, "segment")

    @property
    def logits(self) -> bool:
        return self.rules.logits

    def has(self, name: str) -> bool:
        # A `by` of several columns is held under their own names, so it is given but not a key.
        return name not in self.given or self.given[name][0] is not None

    @property
    def is_of_results(self) -> bool:
        """Whether the scores are read only as each row's own result."""
        return self.specs is not None and all(spec.needs == "results" for spec in self.specs)

    @property
    def needs_probabilities(self) -> bool:
        return any(spec.needs == "probabilities" for spec in self.specs or ())

    @property
    def reading(self) -> ReadAs:
        return (
            "logits" if self.logits else "probabilities" if self.needs_probabilities else "scores"
        )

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
        specs = list(map(as_proportion, specs)) if is_binary else specs
        if analytic:
            specs = self.analytic_specs(specs)
        takes_highest = by_class and not self._first.decides
        takes_highest = takes_highest and any(spec.needs == "labels" for spec in specs)
        for spec in specs:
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
            "threshold": thresholds if len(set(thresholds.values())) > 1 else self._first.threshold,
            "lower_is_positive": falls if len(set(falls.values())) > 1 else any(falls.values()),
            "logits": self.logits,
            "multilabel": self.multilabel,
            "labels": list(task.classes.labels) if self.has("y_true") else [],
            "pos_label": task.classes.pos_label,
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

    def _refuse_without_truth(self, y_score: Any, **options: Any) -> None:
        options |= {"labels": self.labels, "pos_label": self.pos_label}
        options |= {"background": self.background, "ignore_index": self.rules.ignore_index}
        for name, value in options.items():
            if value is not None:
                raise InputError(
                    f"`{name}` has no meaning without `y_true`. Leave it out, and give each row's "
                    "result as `y_score`."
                )
        if y_score is None:
            raise InputError("Give each row's result, such as 0 or 1 or a grade, as `y_score`.")

    def _check_falling(self, y_score: Any) -> None:
        if y_score is None:
            raise InputError("`lower_is_positive` is about scores. Give them as `y_score`.")
        for spec in self.specs or ():
            if spec.needs in ("probabilities", "results"):
                raise InputError(
                    f"{spec.name!r} reads the scores as {spec.needs}, so `lower_is_positive` has "
                    "no meaning for it. Leave out one of the two."
                )

    def _check_logits(self, y_score: Any, threshold: Any, *, falls: bool) -> None:
        if y_score is None:
            raise InputError("`logits=True` is about scores. Give them as `y_score`.")
        if falls:
            raise InputError(
                "A logit rises with its class's probability, so `lower_is_positive` has no meaning "
                "with `logits=True`. Negate the logits instead."
            )
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(
                f"With `logits=True`, `threshold` is a probability from 0 to 1, not {threshold}. "
                "For a logit of 0, give 0.5."
            )
        for spec in self.specs or ():
            if spec.needs == "results":
                raise InputError(
                    f"{spec.name!r} reads the scores as results, so `logits=True` has no meaning "
                    "for it. Leave out one of the two."
                )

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
                "set models against each other, use `fasteval compare`."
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
