"""The stored forms of classes and of requested metrics."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError
from fasteval._metrics.definition import Metric, MetricSpec
from fasteval._metrics.losses import as_proportion, as_share
from fasteval._metrics.names import parse_metric
from fasteval._stored.state import Plain, record, tuple_of


def _store_classes(classes: Classes) -> Plain:
    return {
        "labels": classes.labels,
        "pos_label": classes.pos_label,
        "is_declared": classes.is_declared,
        "is_multilabel": classes.is_multilabel,
        "background": classes.background,
    }


def _restore_classes(
    labels: tuple[Any, ...],
    pos_label: Any,
    is_declared: bool = False,
    is_multilabel: bool = False,
    background: tuple[Any, ...] = (),
) -> Classes:
    positive = None if pos_label is None else labels.index(pos_label)
    return Classes(labels, positive, is_declared, is_multilabel, background)


CLASSES = record(_store_classes, _restore_classes)


def _store_metric(spec: MetricSpec) -> Plain:
    """A user's function is not kept. `is_binary` marks a mean of results that are all 0 or 1."""
    return {
        "name": spec.name,
        "is_custom": spec.key.startswith("custom:"),
        "higher_is_better": spec.custom and spec.custom.higher_is_better,
        "is_binary": spec.needs == "results" and spec.proportion is not None,
        "is_share": spec.needs == "results" and spec.bounds == (0, 1),
    }


def _restore_metric(
    name: str,
    is_custom: bool,
    higher_is_better: bool | None,
    is_binary: bool = False,
    is_share: bool = False,
) -> MetricSpec:
    if not is_custom:
        spec = as_share(parse_metric(name)) if is_share else parse_metric(name)
        return as_proportion(spec) if is_binary else spec
    spec = parse_metric(Metric(name, _not_kept, bool(higher_is_better)))
    # A validation keeps the direction in its scores, and only the name here.
    return replace(spec, custom=None) if higher_is_better is None else spec


def without_functions(specs: Sequence[MetricSpec]) -> tuple[MetricSpec, ...]:
    """The specs as a result keeps them: without users' functions, which may not pickle."""
    return tuple(
        replace(spec, custom=replace(spec.custom, function=_not_kept)) if spec.custom else spec
        for spec in specs
    )


def _not_kept(_: Any) -> NoReturn:
    raise InputError("A result does not keep the function of a Metric. Pass the Metric itself.")


METRICS = tuple_of(record(_store_metric, _restore_metric))
