"""Intervals as plain values, so that a stored difference can give its bounds at any level."""

from dataclasses import astuple
from typing import Any

from fasteval._inference.intervals import Bootstrap, Interval, Normal, Tango
from fasteval._inference.ordered import Ordered
from fasteval._inference.score import BootstrapScore
from fasteval._inputs.arrays import Array

Plain = tuple[Any, ...]  # a permanent name, and the interval's fields in order

_KINDS: dict[str, Any] = {"score": BootstrapScore, "normal": Normal, "tango": Tango}


def as_plain(interval: Interval | None) -> Plain | None:
    if isinstance(interval, Bootstrap):
        return "bca", interval.bias, interval.acceleration
    names = [name for name, kind in _KINDS.items() if isinstance(interval, kind)]
    return (names[0], *astuple(interval)) if names else None  # type: ignore[call-overload]


def from_plain(plain: Plain, replicates: Array) -> Interval:
    name, *fields = plain
    return Bootstrap(Ordered(replicates), *fields) if name == "bca" else _KINDS[name](*fields)
