"""A best threshold of a negated marker, back in the marker's own units."""

from dataclasses import replace
from typing import TypeVar

from fasteval._api.point import Point
from fasteval._inputs.falling import negated

AnyPoint = TypeVar("AnyPoint", bound=Point)


def mirrored(point: AnyPoint) -> AnyPoint:
    texts = tuple((negated(value), _negated_text(text)) for value, text in point._texts)
    changes = {"threshold": negated(point.threshold), "_texts": texts}
    return replace(point, **changes, **point._mirrored_bounds(), _lower_is_positive=True)


def _negated_text(text: str) -> str:
    return text[1:] if text.startswith("-") else text if float(text) == 0 else f"-{text}"
