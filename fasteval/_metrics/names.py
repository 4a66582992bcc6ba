"""The table of metrics: their spellings, and the defaults."""

import difflib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._metrics import (
    agreement,
    areas,
    calibration,
    labels,
    losses,
    multilabel,
    operating_points,
)
from fasteval._metrics.definition import EVERY_CLASS, Definition, Metric, MetricSpec, Parameter
from fasteval._metrics.multilabel import for_multilabel
from fasteval._metrics.samples import over_samples

MetricLike: TypeAlias = str | Metric

# In the order and the groups of the manual's tables.
FAMILIES: dict[str, Sequence[Definition]] = {
    "labels": labels.DEFINITIONS,
    "agreement": agreement.DEFINITIONS,
    "multilabel": multilabel.DEFINITIONS,
    "areas": areas.AREA_METRICS,
    "points": operating_points.OPERATING_POINTS,
    "budgets": operating_points.BUDGETS,
    "classes": areas.OF_ALL_CLASSES,
    "groups": areas.WITHIN_GROUPS,
    "losses": losses.LOSSES,
    "calibration": calibration.DEFINITIONS,
    "means": losses.MEANS,
}
DEFINITIONS = {own.key: own for family in FAMILIES.values() for own in family}
_ALIASES = {alias: key for key, definition in DEFINITIONS.items() for alias in definition.aliases}
_SPELLING = re.compile(r"(\w+?)(?:_(macro|micro|weighted|samples))?(?:@(\w+)=(.*))?")
_OF_A_CLASS = re.compile(r"([^\[@]*)\[(.*)\](\s*(?:@[^\]]*)?)", re.DOTALL)

OF_SCORES, OF_LABELS = "roc_auc", "accuracy"  # where only one is needed
AREAS = {"roc": "roc_auc", "precision_recall": "average_precision"}  # by kind of curve
RATES = ("sensitivity", "specificity")
PER_CLASS = (
    *(
        name + kind
        for kind in ("[*]", "_macro", "_weighted")
        for name in ("precision", "recall", "f1")
    ),
    "accuracy",
)

_AVERAGED_AREAS = ["roc_auc_macro", "average_precision_macro"]


def parse_metric(metric: Any) -> MetricSpec:
    """Read `name[_macro|_micro|_weighted|_samples|[class]][@key=value]`, or wrap a `Metric`."""
    if isinstance(metric, Metric):
        return MetricSpec(metric.name, f"custom:{metric.name}", labels.CUSTOM, custom=metric)
    if not isinstance(metric, str):
        raise InputError(
            f"A metric is a name or a fasteval.Metric, not {metric!r}. "
            "Wrap a function of a Confusion as Metric('name', function)."
        )
    named = _OF_A_CLASS.fullmatch(metric)
    plain, label = (named[1] + named[3], named[2]) if named else (metric, None)
    parts = _SPELLING.fullmatch(plain.lower().replace(" ", ""))
    name, average, parameter, number = parts.groups() if parts else (metric, None, None, None)
    name = _ALIASES.get(name, name)
    key = f"{name}@{_ALIASES.get(parameter, parameter)}" if parameter else name
    if key not in DEFINITIONS:
        raise InputError(f"There is no metric {metric!r}. {_advice(plain, name)}")
    definition = DEFINITIONS[key]
    if average and not definition.per_class:
        raise InputError(
            f"{name!r} covers all classes at once, so drop '_{average}' from {metric!r}."
        )
    if label is not None and not definition.per_class:
        raise InputError(
            f"{name!r} covers all classes at once, so drop '[{label}]' from {metric!r}."
        )
    if average and label is not None:
        raise InputError(f"{metric!r} names both an average and a class. Keep one of the two.")
    if average and not definition.has_averages:
        raise InputError(
            f"{name!r} has no average over classes. For each class's value, ask for '{name}[*]'."
        )
    wanted = definition.parameter
    parameters = (_parameter(metric, wanted, number or ""),) if wanted else ()
    if average == "samples":  # To the engine this is a mean over rows, and not over classes.
        definition, average = over_samples(definition), None
    return MetricSpec(metric, definition.key, definition, average, parameters, label=label)


def parse_metrics(metrics: Any) -> list[MetricSpec]:
    """One metric or several. Asking for the same spelling twice is asking once."""
    single = isinstance(metrics, str) or not isinstance(metrics, Iterable)
    by_name: dict[str, MetricSpec] = {}
    for spec in map(parse_metric, [metrics] if single else metrics):
        if by_name.setdefault(spec.name, spec).custom != spec.custom:
            raise InputError(f"Two different metrics are called {spec.name!r}. Rename one.")
    if not by_name:
        raise InputError("`metrics` is empty. Name at least one, or leave it out for the defaults.")
    return list(by_name.values())


def is_selection_rate(specs: Sequence[MetricSpec] | None) -> bool:
    """Whether the metrics read only the predictions of the positive class."""
    return specs is not None and set(specs) == {parse_metric("selection_rate")}


def needs_truth(specs: Sequence[MetricSpec] | None) -> bool:
    return not (specs and (all(s.needs == "results" for s in specs) or is_selection_rate(specs)))


def expanded(specs: Iterable[MetricSpec], classes: Classes) -> list[MetricSpec]:
    """The specs, with each one such as `recall[*]` replaced by a spec for every class."""
    by_name: dict[str, MetricSpec] = {}
    for spec in specs:
        for own in _for_each_class(spec, classes) if spec.label == EVERY_CLASS else [spec]:
            if by_name.setdefault(own.name, own).custom != own.custom:
                raise InputError(f"Two different metrics are called {own.name!r}. Rename one.")
    return list(by_name.values())


def _for_each_class(spec: MetricSpec, classes: Classes) -> list[MetricSpec]:
    texts = [str(label) for label in classes.labels]
    if len(set(texts)) < len(texts):
        raise InputError(f"{spec.name!r} needs classes that differ as text. Rename them.")
    before, _, after = spec.name.partition(f"[{EVERY_CLASS}]")
    shared = (spec.key, spec.definition, spec.average, spec.parameters, spec.custom)
    return [
        MetricSpec(f"{before}[{text}]{after}", *shared, label=text)
        for place, text in enumerate(texts)
        if classes.labels[place] not in classes.background
    ]


def parts_of(spec: MetricSpec) -> list[MetricSpec]:
    """The proportions that are measured along with a ratio, under names that no user can give."""
    return [
        replace(
            spec, name=f"{spec.name}\0{key}", key=key, definition=DEFINITIONS[key], parameters=()
        )
        for key in (spec.ratio.of if spec.ratio else ())
    ]


def find_metric(wanted: Any, specs: Iterable[MetricSpec]) -> str | None:
    """The name under which a result holds a metric, given any spelling of it."""
    specs = list(specs)
    name = wanted.name if isinstance(wanted, Metric) else wanted
    if any(spec.name == name for spec in specs):
        return name
    try:
        same = parse_metric(wanted)
    except InputError:
        return None
    return next((spec.name for spec in specs if spec == same), None)


def is_metric(name: str) -> bool:
    """Whether a word in a column's name is a metric, as in test_accuracy."""
    words = {name.lower(), *re.split(r"[\W_]+", name.lower())}
    return bool(words & {*DEFINITIONS, *_ALIASES, "auc", "acc"})


def metric_catalogue() -> list[dict[str, Any]]:
    """A row for each built-in metric. One that takes a number is spelled with an example."""
    return [
        {
            "metric": spec.name,
            "aliases": ", ".join(spec.definition.aliases),
            "needs": spec.needs,
            "better": {True: "higher", False: "lower", None: "neither"}[spec.higher_is_better],
            "averages": "_macro, _micro, _weighted"
            * (spec.is_of_one_class and spec.definition.has_averages),
        }
        for spec in map(parse_metric, _spellings())
    ]


def nearest_metrics(name: str, known: list[str]) -> str:
    """A sentence with the names nearest to a mistyped one, and one on how to see them all."""
    is_near = difflib.get_close_matches(name.casefold(), known)
    guess = f"{suggestion(name, known)} " if is_near else ""
    return f"{guess}The command `fasteval metrics` lists every metric."


def example_of(definition: Definition) -> str:
    """A spelling of the metric, with an example of its parameter."""
    name, parameter = definition.usual_name or _stem(definition), definition.parameter
    return f"{name}@{parameter.name}={parameter.example}" if parameter else name


def _stem(definition: Definition) -> str:
    return definition.key.partition("@")[0]


def _spellings() -> list[str]:
    return [example_of(definition) for definition in DEFINITIONS.values()]


def _advice(metric: str, name: str) -> str:
    forms = [example_of(own) for own in DEFINITIONS.values() if _stem(own) == name]
    if forms:
        return f"Write it as one of {listing(forms)}."
    if name == "auc":
        return "Did you mean 'roc_auc'?"
    return nearest_metrics(metric, [*_spellings(), *_ALIASES])


def _parameter(metric: str, parameter: Parameter, text: str) -> float | str:
    try:
        value = text if isinstance(parameter.example, str) else float(text)
    except ValueError:
        value = math.nan
    if not parameter.accepts(value):
        raise InputError(f"In the metric {metric!r}, {parameter.name} must be {parameter.allowed}.")
    return value


def default_metrics(n_classes: int, *, labels: bool, scores: bool) -> list[MetricSpec]:
    if n_classes <= 2:
        of_scores = list(AREAS.values())
        of_labels = ["accuracy", *RATES, "precision", "f1", "mcc"]
    else:
        of_scores = _AVERAGED_AREAS
        of_labels = ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]
    return parse_metrics(of_scores * scores + of_labels * labels)


def multilabel_defaults(*, labels: bool, scores: bool) -> list[MetricSpec]:
    of_labels = ["accuracy", "hamming_loss", "f1_macro", "f1_micro"]
    return list(map(for_multilabel, parse_metrics(_AVERAGED_AREAS * scores + of_labels * labels)))


def table_metrics(n_classes: int) -> list[str]:
    """What a paper reports of a table of counts."""
    usual = [spec.name for spec in default_metrics(n_classes, labels=True, scores=False)]
    return usual + ["npv", "lr_positive", "lr_negative"] * (n_classes <= 2)
