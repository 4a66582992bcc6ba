"""A call's columns and models, with the checks that need no row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from fasteval._engine.task import Model, Settings
from fasteval._inputs.cells import OF_LABELS, Kind
from fasteval._inputs.coded import segment_columns
from fasteval._inputs.columns import Columns, required
from fasteval._inputs.errors import InputError
from fasteval._inputs.extents import Contents, ReadAs
from fasteval._inputs.headers import label_names, order_in, reordered
from fasteval._inputs.options import flag
from fasteval._inputs.periods import checked_period
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.multilabel import for_multilabel
from fasteval._metrics.names import is_selection_rate, needs_truth, parse_metrics
from fasteval._rows.scores import checked_threshold
from fasteval._tables.door import Inputs, checked_rules


@dataclass(kw_only=True)
class Arguments(Inputs):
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
    ) -> Self:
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
        y_true = required(y_true, "y_true") if multilabel or needs_truth(specs) else y_true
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
        if self.is_of_selections:
            unused = {"y_confidence": y_confidence, "y_score": None if y_pred is None else y_score}
            self._refuse_without_truth(**unused)
        elif not self.has("y_true"):
            others = {"y_pred": y_pred, "y_confidence": y_confidence, "threshold": threshold}
            self._refuse_without_truth(**others, labels=self.labels, pos_label=self.pos_label)
            if y_score is None:
                raise InputError("Give each row's result, such as 0 or 1 or a grade, as `y_score`.")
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
        if self.is_of_selections and settings.stratify:
            raise InputError("`stratify=True` keeps the true classes' sizes. Give `y_true`.")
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
        period: Any = None,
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
        if period is not None and by is None:
            raise InputError("`period` cuts the times in `by`. Give their column as `by`.")
        self.rules = self.rules._replace(breakdowns=breakdowns, period=checked_period(period))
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
    def is_of_selections(self) -> bool:
        """Whether only the selection rate is asked for, of predictions that have no truth."""
        return not self.has("y_true") and is_selection_rate(self.specs)

    @property
    def needs_probabilities(self) -> bool:
        return any(spec.needs == "probabilities" for spec in self.specs or ())

    @property
    def reading(self) -> ReadAs:
        if self.logits or self.needs_probabilities:
            return "logits" if self.logits else "probabilities"
        return "results" if any(spec.needs == "results" for spec in self.specs or ()) else "scores"

    def surveyor(self, *, is_whole: bool) -> Callable[[Columns], Contents]:
        """What to learn from the rows, or from a part of them. It can go to a worker."""
        falling = [own.scores for own in self.models if own.scores and own.lower_is_positive]
        return partial(Contents.of, reading=self.reading, falling=falling, is_whole=is_whole)

    def _refuse_without_truth(self, **options: Any) -> None:
        options |= {"background": self.background, "ignore_index": self.rules.ignore_index}
        advice = ", and give each row's result as `y_score`" * self.is_of_results
        for name, value in options.items():
            if value is not None:
                raise InputError(f"`{name}` has no meaning without `y_true`. Leave it out{advice}.")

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
