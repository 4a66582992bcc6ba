"""Which estimates a shortened table or plot must keep."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from fasteval._intervals.estimate import Difference, Estimate
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec

E = TypeVar("E", bound=Estimate)


def worst_first(specs: Iterable[MetricSpec], estimates: Iterable[E]) -> list[E]:
    """The estimates in turns: the worst of each model and metric, then the next worst, and so on.

    The classes of a metric share its turn, and their overall values have a turn of their own. Each
    turn takes the worst by interval and the worst by value. The first alone would miss a small
    segment that is ruined, and the second would lose a clear loss among the noise of small ones.
    """
    by_name, listed = {spec.name: spec for spec in specs}, list(estimates)
    kinds = {
        name: spec if spec.label is None else replace(spec, label=EVERY_CLASS)
        for name, spec in by_name.items()
    }
    overall = {own.metric: own.value for own in listed if own.segment is None}
    losses = [_losses(own, by_name[own.metric], overall[own.metric]) for own in listed]
    peers: dict[Any, list[int]] = {}
    for i, own in enumerate(listed):
        key = getattr(own, "model", None), kinds[own.metric], own.segment is None
        peers.setdefault(key, []).append(i)
    turns = [(math.inf, False, 0)] * len(listed)
    for members in peers.values():
        for way in range(2):
            known = sorted((-losses[i][way], i) for i in members if not math.isnan(losses[i][way]))
            for turn, (_, i) in enumerate(known):
                turns[i] = min(turns[i], (turn, listed[i].segment is not None, way))
        if len(members) == 1 and listed[members[0]].segment is None:
            turns[members[0]] = (0, False, 0)  # even if it is NaN
    return [listed[i] for i in sorted(range(len(listed)), key=turns.__getitem__)]


def worst_segments(specs: Iterable[MetricSpec], estimates: Iterable[Estimate]) -> list[Any]:
    """The segments of these estimates, in the order of `worst_first`."""
    ranked = worst_first(specs, estimates)
    return list(dict.fromkeys(own.segment for own in ranked if own.segment is not None))


def _losses(own: Estimate, spec: MetricSpec, overall: float) -> tuple[float, float]:
    """The least loss that the interval allows, and the loss itself, up to a common constant."""
    if isinstance(own, Difference) and own._is_lost:
        return math.nan, math.inf
    if spec.higher_is_better is None:  # Then the furthest from the usual counts as the worst.
        usual = 0 if isinstance(own, Difference) else overall
        return max(own.low - usual, usual - own.high), abs(own.value - usual)
    return (-own.high, -own.value) if spec.higher_is_better else (own.low, own.value)
