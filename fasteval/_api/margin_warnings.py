"""Warnings that a verdict's margin makes it mean less than it seems to."""

import math
from collections.abc import Iterator, Sequence

from fasteval._bootstrap.sizes import LEAST_UNITS
from fasteval._inference.estimate import Difference
from fasteval._inference.intervals import critical_value
from fasteval._inputs.errors import listing
from fasteval._metrics.definition import MetricSpec

DEFAULT_MARGIN = 0.005

_LARGE_SHARE = 0.2


def of_any_margin(spec: MetricSpec, margin: float, n_classes: int) -> Iterator[str]:
    span = spec.definition.span(n_classes)
    if margin >= span:
        yield (
            f"A `margin` of {margin:g} spans the whole range of {spec.name}, so no model can "
            f"fail. It is in the metric's own units: for {margin:g} points in 100, give "
            f"{margin / 100:g}."
        )


def of_default_margin(spec: MetricSpec, overall: Sequence[Difference]) -> Iterator[str]:
    value = overall[0].baseline_estimate.value
    lowest, highest = (0.0, math.inf) if spec.custom else spec.bounds
    is_large = _LARGE_SHARE * abs(value - lowest) < DEFAULT_MARGIN
    if spec.higher_is_better:
        # Scores near their ceiling are common, so they count only where the margin hides a loss
        # that could double the baseline's errors.
        loss = max(-difference.low for difference in overall)
        is_large = is_large or highest - value < loss <= DEFAULT_MARGIN
    if is_large:
        yield (
            f"The default margin of {DEFAULT_MARGIN:g} is large beside the baseline's "
            f"{spec.name} of {value:.4g}, so a far worse model can pass. Give a `margin` that "
            "suits that scale."
        )


def of_segments(spec: MetricSpec, margin: float, parts: Sequence[Difference]) -> Iterator[str]:
    """Warn if an overall pass hides a segment whose loss is clearly beyond the margin.

    `parts` are the differences of every model in every segment.
    """
    if not parts:
        return
    # The joint bounds allow for the models. They are widened to allow for the segments too.
    alpha, n_models = 1 - parts[0].confidence_level, len({part.model for part in parts})
    stretch = critical_value(1 - alpha / len(parts)) / critical_value(1 - alpha / n_models)
    sign = -1 if spec.higher_is_better else 1

    def least_loss(part: Difference) -> float:
        if part.standard_error == 0 and math.isnan(part.low) and part.n >= LEAST_UNITS:
            return sign * part.value  # every resample shows this very loss
        bound = part._joint_bounds[bool(spec.higher_is_better)]
        return sign * (part.value + stretch * (bound - part.value))

    if beyond := [part for part in parts if least_loss(part) > margin]:
        worst = max(beyond, key=lambda part: sign * part.value)
        others = dict.fromkeys(part.segment for part in beyond if part.segment != worst.segment)
        yield (
            f"The verdict is a pass overall, but in segment {worst.segment!r}, {worst.model!r} "
            f"loses {sign * worst.value:.3g} in {spec.name}, clearly more than the margin of "
            f"{margin:g}.{f' Likewise in {listing(others)}.' if others else ''} Look at the "
            "segments before relying on the pass."
        )
