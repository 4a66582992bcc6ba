"""An accumulator's options, and the task that they make while classes may still be missing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._api.batches import Batch, Seen
from fasteval._api.request import Request
from fasteval._engine.running import Recipe, takes_one_pass
from fasteval._engine.task import Settings, Task
from fasteval._inputs.classes import declared_classes, single_label
from fasteval._inputs.coded import objects, sorted_values
from fasteval._inputs.containers import Headed, is_number
from fasteval._inputs.errors import InputError, listing
from fasteval._inputs.extents import Contents, Extent, Signs
from fasteval._inputs.options import choice, flag
from fasteval._inputs.periods import checked_period
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.names import parse_metrics
from fasteval._rows.scores import checked_threshold
from fasteval._rows.summands import Ranked

_OF_SETTINGS = ("n_resamples", "confidence_level", "method", "stratify", "approximate")
_OF_ONE_WORKER = ("rng", "n_jobs", "progress")
_OF_THE_REQUEST = (
    *("metrics", "labels", "pos_label", "background", "nan_policy", "ignore_index"),
    *("logits", "multilabel", "multidim"),
)
_DESIGN = ("sample_weight", "frequency", "groups", "by")


@dataclass(frozen=True)
class Options:
    """`given` holds arguments of `evaluate`: checked, and as plain values."""

    given: Mapping[str, Any]

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        options = cls(given)
        settings, specs = options.settings, options.specs
        if not settings.approximate:
            raise InputError(
                "`approximate=False` needs every row, and an accumulator's memory is bounded. "
                "Leave it out, or keep the rows and pass them to fasteval.evaluate."
            )
        if lacking := [spec.name for spec in specs or () if not takes_one_pass(spec)]:
            raise InputError(
                f"{listing(lacking)} cannot be computed in one pass over batches. Choose other "
                "`metrics`, or keep the rows and pass them to fasteval.evaluate."
            )
        if given["threshold"] is not None:
            checked_threshold(given["threshold"])
        labels, pos_label = given["labels"], given["pos_label"]
        if labels is not None:
            labels = list(declared_classes(labels, pos_label).labels)
        pos_label = single_label(pos_label)
        plain = {
            "metrics": None if specs is None else [spec.custom or spec.name for spec in specs],
            "lower_is_positive": flag(given["lower_is_positive"], "lower_is_positive"),
            "logits": flag(given["logits"], "logits"),
            "multilabel": flag(given["multilabel"], "multilabel"),
            "crossed": flag(given["crossed"], "crossed"),
            "period": checked_period(given["period"]),
            "multidim": flag(given["multidim"], "multidim"),
            "nan_policy": choice(given["nan_policy"], "nan_policy", ("raise", "omit")),
            "ignore_index": single_label(given["ignore_index"], "ignore_index"),
            "background": single_label(given["background"], "background"),
            "labels": labels,
            "pos_label": pos_label,
            "rng": settings.seed,
        }
        options = cls(given | settings.as_options() | plain)
        options._check_without_rows()
        return options

    @cached_property
    def settings(self) -> Settings:
        return Settings.checked(**{key: self.given[key] for key in _OF_SETTINGS + _OF_ONE_WORKER})

    @cached_property
    def specs(self) -> list[MetricSpec] | None:
        return None if self.given["metrics"] is None else parse_metrics(self.given["metrics"])

    @cached_property
    def needs_probabilities(self) -> bool:
        """Whether the scores themselves must lie from 0 to 1."""
        reads_them = any(spec.needs == "probabilities" for spec in self.specs or ())
        return reads_them and not self.given["logits"]

    def require_alike(self, other: "Options") -> None:
        for name, own in self.given.items():
            theirs = other.given[name]
            if name == "metrics":
                is_alike = _identities(self.specs) == _identities(other.specs)
                own, theirs = ([s.name for s in one.specs or ()] or None for one in (self, other))
            else:
                is_alike = name in _OF_ONE_WORKER or own == theirs
            if not is_alike:
                raise InputError(
                    f"These accumulators differ in `{name}`: {own!r} and {theirs!r}. Make both "
                    "with the same options."
                )

    def request(self, columns: Mapping[str, Any], data: Any = None) -> Request:
        given, column = self.given, columns.get
        request = Request.of(column("y_true"), data=data, **{n: given[n] for n in _OF_THE_REQUEST})
        outputs = (column("y_pred"), column("y_score"), given["threshold"])
        request.add_model(None, *outputs, given["lower_is_positive"], column("y_confidence"))
        design = {name: column(name) for name in _DESIGN}
        crossed = given["crossed"] or design["by"] is None
        period = None if design["by"] is None else given["period"]
        request.add_design(**design, crossed=crossed, period=period, grouped_as="lasting group")
        return request

    def request_for(self, seen: Seen, rows: Batch | None = None) -> Request:
        """A request for rows that were checked as batches, or else for empty placeholders."""
        columns: dict[str, Any] = {name.partition("[")[0]: () for name in seen.columns}
        columns |= {name: own for name, own in (rows or {}).items() if name in columns}
        if seen.breakdowns:
            held = rows["by"].T if rows else [()] * len(seen.breakdowns)
            columns["by"] = dict(zip(seen.breakdowns, held, strict=True))
        if seen.headers:
            headed = "y_true" if self.given["multilabel"] else "y_score"
            values = rows[headed] if rows else np.empty((0, seen.width))
            columns[headed] = Headed(values, seen.headers)
        request = self.request(columns)
        request.line_up()
        request.names, request.orders = dict(seen.names), dict(seen.orders)
        request.segment_keys = [name for name in seen.columns if name.startswith("by")]
        request.reread = {"groups": (rows.get("groups"), "group")} if rows else None
        return request

    def task(self, seen: Seen, contents: Contents) -> Task:
        """The task that `evaluate` would make of the classes seen so far."""
        found = {name: objects(sorted_values(own, name)) for name, own in seen.labels.items()}
        analytic = self.settings.is_analytic
        return self.request_for(seen).task(found, contents, analytic=analytic)

    def task_so_far(self, seen: Seen, extent: Extent | None) -> tuple[Task, bool]:
        """A provisional task, and whether all of its classes are known.

        Placeholders stand for classes that have yet to appear, so this raises only for a fault
        that no later batch could mend.
        """
        extent = replace(extent or Extent(seen.width), n_from_0_to_1=0)  # A later row may not be.
        extents = {seen.scores: extent} if seen.scores else {}
        if self.given["multilabel"]:
            extents["y_true"] = Extent(seen.width)

        def task(more: list[Any]) -> Task:
            more = [*more, *{self.given["background"]} - {None}] if seen.width == 1 else more
            labels = {name: own.union(more) for name, own in seen.labels.items()}
            contents = Contents(extents, Signs({}, None))
            return self.task(replace(seen, labels=labels), contents)

        if self.given["labels"] is not None or not seen.labels:
            return task([]), True
        present, pos_label = set().union(*seen.labels.values()), self.given["pos_label"]
        expected = [] if pos_label is None else [pos_label]
        if seen.width > 1 and len(present.union(expected)) < seen.width:
            if present.union(expected) <= set(range(seen.width)):
                return task(list(range(seen.width))), True
            return task(self._made_up(present, seen.width)), False
        try:
            return task(expected * (seen.width > 1)), True
        except InputError as error:
            try:
                return task(self._made_up(present, 3 if seen.width == 1 else 0)), False
            except InputError:
                raise error from None

    def recipe(self, task: Task, seen: Seen) -> Recipe:
        settings = self.settings
        is_fixed = self.given["labels"] is not None or seen.width > 1 or settings.stratify
        is_fixed = is_fixed or task.classes.is_multilabel or seen.scores == "y_confidence"
        is_fixed = is_fixed or any(type(key) is not Ranked for key in task.rankings)
        is_grouped = seen.has("groups") or self.given["multidim"]
        design = (is_grouped, seen.has("sample_weight"), settings)
        return Recipe(task, is_fixed, *design, len(seen.segments))

    def _made_up(self, present: set[Any], least: int) -> list[Any]:
        """The classes seen or named in the options, plus placeholders until there are `least`."""
        pos_label, is_numeric = self.given["pos_label"], all(map(is_number, present))
        labels = present | ({pos_label, self.given["background"]} - {None})
        named = {spec.label for spec in self.specs or ()} - {None, EVERY_CLASS, *map(str, labels)}
        for text in map(str, named):
            labels.add(int(text) if is_numeric and text.lstrip("-").isdecimal() else text)
        top = max(present) if is_numeric else 0
        for place in range(least):
            if len(labels) < least:
                labels.add(top + place + 1 if is_numeric else f"(unseen {place + 1})")
        return list(labels)

    def _check_without_rows(self) -> None:
        """Refuse options that conflict whatever the columns are."""
        options = (
            self.given[name] for name in ("lower_is_positive", "logits", "multilabel", "multidim")
        )
        if any(options) or self.settings.is_analytic:
            request = self.request({"y_true": (), "y_score": ()})
            request.check_settings(self.settings)
            # A mean has a formula if its results turn out to be 0 or 1.
            specs = [spec for spec in self.specs or () if spec.needs != "results"]
            if specs and self.settings.is_analytic:
                request.analytic_specs(specs)


def _identities(specs: list[MetricSpec] | None) -> list[Any]:
    """What tells whether two accumulators have the same metrics.

    Custom functions are compared by their code, because one that was pickled by value is a new
    object on each worker.
    """
    return [
        (spec, spec.higher_is_better, spec.custom and _code_of(spec.custom.function))
        for spec in specs or ()
    ]


def _code_of(function: Any) -> Any:
    code = getattr(function, "__code__", None)
    return type(function) if code is None else (code.co_code, code.co_consts, code.co_names)
