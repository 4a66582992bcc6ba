"""A gate's margins: reading them, and refusing one that no model could fail."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fasteval._api.result import Findings
from fasteval._engine.sizes import SampleSizes
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import real_number
from fasteval._intervals.estimate import Difference
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.names import parse_metric


class Margin(NamedTuple):
    """A loss in the metric's units or, if it is relative, as a share of the baseline's value."""

    size: float
    is_relative: bool

    @classmethod
    def of(cls, given: Any, name: str) -> "Margin":
        is_relative = isinstance(given, str) and given.strip().endswith("%")
        try:
            size = float(given.strip()[:-1]) / 100 if is_relative else real_number(given, name)
        except ValueError:
            size = math.nan
        if not 0 <= size < math.inf:
            raise InputError(
                f"In `{name}`, a margin is the loss to tolerate: a number from 0, such as 0.005, "
                f"or a share of the baseline's value, such as '1%'. It cannot be {given!r}."
            )
        return cls(size, is_relative)

    def in_units_of(self, difference: Difference) -> float:
        value = difference.baseline_estimate.value
        if self.is_relative and value == 0:
            segment = difference.segment
            where = "" if segment is None else f" in segment {segment!r}"
            raise InputError(
                f"The baseline's {difference.metric} is 0{where}, so a margin of "
                f"{100 * self.size:g}% of it means nothing. Give a number in the metric's own "
                f"units in `{'margins' if segment is None else 'segment_margins'}`."
            )
        return self.size * abs(value) if self.is_relative else self.size


def parse_margins(findings: Findings, given: Any, name: str) -> dict[MetricSpec, Margin]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"`{name}` must map each metric to the loss to tolerate, as in "
            f"{{{findings.metrics[0]!r}: 0.005}}, not {given!r:.60}."
        )
    margins = {}
    for wanted, margin in given.items():
        for spec in _named(findings, wanted):
            if spec.higher_is_better is None:
                raise InputError(
                    f"{spec.name!r} is neither better high nor low, so it has no loss. Take it "
                    f"out of `{name}`."
                )
            if spec in margins:
                raise InputError(f"`{name}` gives {spec.name!r} two margins. Keep one.")
            margins[spec] = Margin.of(margin, name)
    return margins


def _named(findings: Findings, wanted: Any) -> list[MetricSpec]:
    """One metric or, for a name such as `recall[*]`, that of each class."""
    if isinstance(wanted, str) and f"[{EVERY_CLASS}]" in wanted and wanted not in findings.metrics:
        every = parse_metric(wanted)
        of_a_class = (spec for spec in findings._specs if spec.label is not None)
        if found := [spec for spec in of_a_class if replace(spec, label=EVERY_CLASS) == every]:
            return list(dict.fromkeys(found))
    return [findings._specs[findings.metrics.index(findings._metric(wanted))]]


def require_failable(
    spec: MetricSpec,
    margin: Margin,
    differences: Sequence[Difference],
    sizes: SampleSizes,
    name: str,
) -> None:
    """Refuse a margin, of the argument `name`, that none of these differences could exceed."""
    given = f"{100 * margin.size:g}%" if margin.is_relative else f"{margin.size:g}"
    remedy = "Give a smaller one."
    if not margin.is_relative and margin.size >= 0.5:
        remedy = f"It is in the metric's own units: for {given} in 100, give {margin.size / 100:g}."
    chance, (best, worst) = spec.definition.chance, _extremes(spec, sizes)
    if chance is not None and not margin.is_relative and margin.size >= best - chance:
        raise InputError(
            f"In `{name}`, a margin of {given} in {spec.name} would let a coin replace a perfect "
            f"model. {remedy}"
        )
    # Nothing is worse than a baseline at the very worst, so a pass against it is right.
    rooms = [(abs(own.baseline_estimate.value - worst), own) for own in differences]
    rooms = [(room, own) for room, own in rooms if room > 0]
    is_whole_range = not margin.is_relative and margin.size >= abs(best - worst)
    if is_whole_range or (rooms and all(margin.in_units_of(own) >= room for room, own in rooms)):
        most = max((room for room, _ in rooms), default=0)
        raise InputError(
            f"In `{name}`, no model could fail a margin of {given} in {spec.name}, since the "
            f"baseline has only {most:.3g} to lose. {remedy}"
        )


def _extremes(spec: MetricSpec, sizes: SampleSizes) -> tuple[float, float]:
    """The best and the worst value that the metric can take."""
    low, high = spec.bounds
    if spec.higher_is_better:
        return high, low
    if scope := spec.definition.scope(spec, sizes.classes, sizes.observations):
        return low, scope.ceiling
    return low, low + spec.definition.span(len(sizes.classes)) if math.isfinite(low) else high
