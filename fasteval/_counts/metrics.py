"""From a metric's spelling to its definition, and users' own metrics."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from fasteval._counts.label_metrics import LABEL_METRICS, LabelDefinition, Margins, ratio
from fasteval._counts.score_metrics import LOSS_METRICS, SCORE_METRICS, Optimum
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError, listing, suggestion
from fasteval._inputs.options import flag

_ALIASES = {"recall": "sensitivity", "tpr": "sensitivity", "tnr": "specificity", "ppv": "precision"}
_SPELLING = re.compile(r"(\w+?)(?:_(macro|micro|weighted))?(?:@(\w+)=(.*))?")
_DEFINITIONS: dict[str, Any] = {
    **{f"{name}@{d.parameter}" if d.parameter else name: d for name, d in LABEL_METRICS.items()},
    **SCORE_METRICS,
    **LOSS_METRICS,
}
_EXAMPLES = {"beta": 2, "max_fpr": 0.1, "fpr": 0.01}


@dataclass(frozen=True)
class Metric:
    """A metric of your own, such as a cost. It works wherever the name of a label metric does.

    Args:
        name: What rows and look-ups call it.
        function: Takes a `Confusion` with any leading axes, and returns an array of that shape.
        higher_is_better: The direction that best thresholds and verdicts use.
    """

    name: str
    function: Callable[[Any], Any]
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or not callable(self.function):
            raise InputError("A Metric needs a name and a function: Metric('cost', function).")
        flag(self.higher_is_better, "higher_is_better")


MetricLike: TypeAlias = str | Metric


@dataclass(frozen=True)
class MetricSpec:
    """One requested metric. Two specs are equal if they differ only in spelling."""

    name: str = field(compare=False)
    key: str
    average: str | None = None
    parameters: tuple[float, ...] = ()
    custom: Metric | None = field(default=None, compare=False)

    @property
    def definition(self) -> Any:
        return _DEFINITIONS[self.key]

    @property
    def needs(self) -> Literal["labels", "scores", "probabilities"]:
        if self.key in SCORE_METRICS:
            return "scores"
        return "probabilities" if self.key in LOSS_METRICS else "labels"

    @property
    def higher_is_better(self) -> bool | None:
        return (self.custom or self.definition).higher_is_better

    @property
    def bounds(self) -> tuple[float, float]:
        return (-math.inf, math.inf) if self.custom else self.definition.bounds

    @property
    def is_of_one_class(self) -> bool:
        """Whether it takes one class against the rest, with no average."""
        return not self.custom and self.definition.per_class and self.average is None

    @property
    def is_proportion(self) -> bool:
        built_in = self.needs == "labels" and not self.custom
        return built_in and self.definition.is_proportion and self.average is None

    @property
    def optimum(self) -> Optimum | None:
        make = self.definition.optimum if self.needs == "scores" else None
        return make and make(*self.parameters)

    def why_undefined(self) -> str:
        if self.custom:
            return "its function returned NaN"
        return f"{'for some class, ' if self.average else ''}{self.definition.undefined_when}"

    def positive_class(self, classes: Classes) -> int:
        """The class that a metric of one class is about."""
        if self.key == "youden" and len(classes) == 2:  # the same for either class
            return classes.positive or 0
        name, at, parameter = self.name.partition("@")
        average = f", or ask for an average such as '{name}_macro{at}{parameter}'"
        return classes.require_positive(repr(self.name), average if len(classes) > 2 else "")

    def terms(self, margins: Margins, positive: int | None) -> tuple[Array, Array]:
        """A label metric's numerator and denominator; for each class if `positive` is None."""
        if self.average == "micro":
            margins = margins.apply(lambda counts: counts.sum(axis=-1, dtype=float))
        elif self.is_of_one_class and positive is not None:
            margins = margins.of_class(positive)
        floats = margins.apply(lambda counts: np.asarray(counts, float))
        return self.definition.formula(floats, *self.parameters)

    def of_margins(self, margins: Margins, positive: int | None) -> Array:
        values = ratio(*self.terms(margins, positive))
        if self.average in ("macro", "weighted"):
            values = self.averaged(values, margins.tp + margins.fn)
        return np.clip(values, *self.bounds)

    def averaged(self, values: Array, support: Array) -> Array:
        """Over the last axis. A class that never occurs has no say in a weighted average."""
        if self.average == "macro":
            return values.mean(axis=-1)
        return ratio(np.where(support > 0, values * support, 0).sum(axis=-1), support.sum(axis=-1))


def parse_metric(metric: Any) -> MetricSpec:
    """Read `name[_macro|_micro|_weighted][@key=value]`, or wrap a `Metric`."""
    if isinstance(metric, Metric):
        return MetricSpec(metric.name, f"custom:{metric.name}", custom=metric)
    if not isinstance(metric, str):
        raise InputError(
            f"A metric is a name or a fasteval.Metric, not {metric!r}. "
            "Wrap a function of a Confusion as Metric('name', function)."
        )
    parts = _SPELLING.fullmatch(metric.lower().replace(" ", ""))
    name, average, parameter, number = parts.groups() if parts else (metric, None, None, None)
    name = _ALIASES.get(name, name)
    key = f"{name}@{_ALIASES.get(parameter, parameter)}" if parameter else name
    if key not in _DEFINITIONS:
        raise InputError(f"There is no metric {metric!r}. {_advice(metric, name)}")
    if average and not _DEFINITIONS[key].per_class:
        raise InputError(
            f"{name!r} covers all classes at once, so drop '_{average}' from {metric!r}."
        )
    return MetricSpec(
        metric, key, average, (_number(metric, parameter, number or ""),) if parameter else ()
    )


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


def default_metrics(n_classes: int, *, labels: bool, scores: bool) -> list[MetricSpec]:
    if n_classes <= 2:
        of_scores = ["roc_auc", "average_precision"]
        of_labels = ["accuracy", "sensitivity", "specificity", "precision", "f1", "mcc"]
    else:
        of_scores = ["roc_auc_macro", "average_precision_macro"]
        of_labels = ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]
    return parse_metrics(of_scores * scores + of_labels * labels)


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


def _spellings() -> list[str]:
    def example(key: str, definition: LabelDefinition) -> str:
        parameter = definition.parameter
        name = key.partition("@")[0]
        return f"{name}@{parameter}={_EXAMPLES.get(parameter, 0.9)}" if parameter else name

    return [example(key, definition) for key, definition in _DEFINITIONS.items()]


def _advice(metric: str, name: str) -> str:
    forms = [form for form in _spellings() if form.partition("@")[0] == name]
    if forms:
        return f"Write it as one of {listing(forms)}."
    if name in ("auc", "auroc"):
        return "Did you mean 'roc_auc'?"
    return suggestion(metric, [*_spellings(), *_ALIASES])


def _number(metric: str, parameter: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if parameter == "beta":
        valid, allowed = 0 <= value <= 1e6, "from 0 to 1,000,000"
    elif parameter == "max_fpr":
        valid, allowed = 0 < value <= 1, "above 0 and at most 1"
    else:
        valid, allowed = 0 <= value <= 1, "from 0 to 1"
    if not valid:
        raise InputError(f"In the metric {metric!r}, {parameter} must be a number {allowed}.")
    return value
