"""Intervals as plain values, so that a stored estimate can give its bounds at any level."""

from dataclasses import fields
from typing import Any

from fasteval._inference.intervals import (
    Bootstrap,
    ClopperPearson,
    IntervalRule,
    Normal,
    Stretched,
    Tango,
    Welch,
    Widened,
    Wilson,
)
from fasteval._inference.mover import Mover
from fasteval._inference.ordered import Ordered
from fasteval._inference.score import BootstrapScore, Koopman
from fasteval._inputs.arrays import Array

Plain = tuple[Any, ...]  # a permanent name, and the interval's fields in order

_KINDS: dict[str, Any] = {
    "score": BootstrapScore,
    "normal": Normal,
    "tango": Tango,
    "welch": Welch,
    "wilson": Wilson,
    "clopper-pearson": ClopperPearson,
    "koopman": Koopman,
    "stretched": Stretched,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def as_plain(interval: IntervalRule | None) -> Plain | None:
    """None for a kind that is not stored. Its estimate then stretches the bounds that it has."""
    if isinstance(interval, Bootstrap):
        return "bca", interval.bias, interval.acceleration
    if isinstance(interval, Mover):
        parts = tuple(map(as_plain, interval.parts))
        return "mover", interval.values, parts, interval.correlation, interval.is_ratio
    if isinstance(interval, Widened):
        inner = as_plain(interval.inner)
        return inner and ("widened", inner, interval.error_bound)
    kind: Any = type(interval)
    if kind not in _NAMES:
        return None
    return _NAMES[kind], *(getattr(interval, field.name) for field in fields(kind))


def from_plain(plain: Plain, replicates: Array) -> IntervalRule:
    name, *values = plain
    if name == "widened":
        return Widened(from_plain(values[0], replicates), values[1])
    if name == "mover":
        first, second = (from_plain(part, replicates) for part in values[1])
        return Mover(values[0], (first, second), *values[2:])
    return Bootstrap(Ordered(replicates), *values) if name == "bca" else _KINDS[name](*values)
