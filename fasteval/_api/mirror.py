"""A best threshold of a negated marker, back in the marker's own units."""

from dataclasses import replace
from typing import TypeVar

from fasteval._api.point import Point
from fasteval._api.threshold import BestThreshold
from fasteval._inputs.falling import negated

AnyPoint = TypeVar("AnyPoint", bound=Point)


def mirrored(point: AnyPoint) -> AnyPoint:
    texts = tuple((negated(value), _negated_text(text)) for value, text in point._texts)
    changes = {"threshold": negated(point.threshold), "_texts": texts}
    if isinstance(point, BestThreshold):
        changes |= {"low": negated(point.high), "high": negated(point.low)}
    return replace(point, **changes)


def _negated_text(text: str) -> str:
    return text[1:] if text.startswith("-") else text if float(text) == 0 else f"-{text}"
