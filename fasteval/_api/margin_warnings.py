"""Warnings that a gate's margin makes it mean less than it seems to."""

from collections.abc import Iterator

from fasteval._metrics.definition import MetricSpec


def of_any_margin(spec: MetricSpec, margin: float, n_classes: int) -> Iterator[str]:
    span = spec.definition.span(n_classes)
    if margin >= span:
        yield (
            f"A margin of {margin:g} spans the whole range of {spec.name}, so no model can "
            f"fail. It is in the metric's own units: for {margin:g} points in 100, give "
            f"{margin / 100:g}."
        )
