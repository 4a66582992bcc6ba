"""The one step from statistics and their rules to bounds and p-values, for whole arrays."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, NamedTuple, cast

import numpy as np

from fasteval._engine.evidence import Evidence
from fasteval._engine.reduced import Reduced, Replicates
from fasteval._engine.resample import Influences, Spread, spread_of
from fasteval._engine.scorer import Family
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, as_index, stretches
from fasteval._intervals.proportions import ClopperPearson, RatioInterval, Tango, Wilson
from fasteval._intervals.rules import (
    NOISE,
    Bootstrap,
    BootstrapScore,
    Mixed,
    Mover,
    Normal,
    Rule,
    Stretched,
    Welch,
    Widened,
    critical_value,
    quietly,
    widened,
)
from fasteval._metrics.definition import MetricSpec

ROUNDING = 1e-14  # Two values this close, relative to their size, are the same.

_ALL = slice(None)

Plain = tuple[Any, ...]  # a rule's permanent name, and its fields in order

_KINDS: dict[str, Any] = {
    "bca": Bootstrap,
    "clopper-pearson": ClopperPearson,
    "mover": Mover,
    "normal": Normal,
    "ratio": RatioInterval,
    "score": BootstrapScore,
    "stretched": Stretched,
    "tango": Tango,
    "welch": Welch,
    "widened": Widened,
    "wilson": Wilson,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


@dataclass(frozen=True)
class Statistics:
    """Numbers with their resamples, such as a metric's values or their differences.

    Attributes:
        scale: The size of the numbers that each came from, by which rounding errors are judged.
        limits: Their range.
    """

    value: Array
    replicates: Array
    error_bound: Array
    scale: Array
    limits: tuple[float, float]

    def __len__(self) -> int:
        return len(self.value)

    @cached_property
    def spread(self) -> Spread:
        return spread_of(self.replicates)

    @property
    def n_resamples(self) -> int:
        return int(self.replicates.shape[1])


class Choice(NamedTuple):
    """The `rule` of the statistics at some `places`. Without one, their interval is withheld.

    `pvalue` is that of a test other than the rule's own.
    """

    name: str
    places: Array
    rule: Rule | None = None
    pvalue: Array | None = None


class Choices:
    """Gives each statistic the first rule that is offered for it."""

    def __init__(self, is_wanted: Array) -> None:
        self.made: list[Choice] = []
        self.is_open = is_wanted.copy()

    def offer(self, name: str, where: Any, make: Callable[[Any], Rule] | None = None) -> None:
        """`make` takes an index of the statistics, and is called only if there are any."""
        (places,) = (self.is_open & where).nonzero()
        if len(places):
            at = _ALL if len(places) == len(self.is_open) else places
            self.made.append(Choice(name, places, make and make(at)))
            self.is_open[places] = False


@dataclass(frozen=True)
class Finished:
    """The statistics with their intervals. `chosen` indexes `choices`, or is -1 for none."""

    statistics: Statistics
    level: float
    choices: Sequence[Choice]
    chosen: Array
    low: Array
    high: Array
    standard_error: Array
    pvalue: Array

    def has(self, *kinds: type) -> Array:
        """Which statistics have a rule of those kinds."""
        return np.array([*(isinstance(own.rule, kinds) for own in self.choices), False])[
            self.chosen
        ]

    def name(self, index: int) -> str:
        return "none" if self.chosen[index] < 0 else self.choices[self.chosen[index]].name

    def fields(self, index: int, scheme: tuple[str, ...] = ()) -> dict[str, Any]:
        """What an `Estimate` takes from here. `scheme` is how resamples depart from exact ones."""
        statistics, name, plain = self.statistics, self.name(index), None
        error_bound = float(statistics.error_bound[index])
        if self.chosen[index] >= 0 and (choice := self.choices[self.chosen[index]]).rule:
            plain = as_plain(
                widened(choice.rule, error_bound), int(choice.places.searchsorted(index))
            )
        return {
            "value": float(statistics.value[index]),
            "low": float(self.low[index]),
            "high": float(self.high[index]),
            "standard_error": float(self.standard_error[index]),
            "method": f"{name} ({', '.join(scheme)})" if scheme else name,
            "confidence_level": self.level,
            "replicates": statistics.replicates[index],
            "n_undefined": statistics.n_resamples - int(statistics.spread.n_defined[index]),
            "error_bound": error_bound,
            "_interval": plain,
            "_scheme": scheme,
        }


@quietly
def finish(
    statistics: Statistics, choices: Sequence[Choice], level: float, *, is_tested: bool = False
) -> Finished:
    """Bounds are clipped to the range, allow for error bounds, and are NaN without any width."""
    value, bound, n_defined = statistics.value, statistics.error_bound, statistics.spread.n_defined
    low, high, pvalue = np.full((3, len(value)), np.nan)
    chosen, error = np.full(len(value), -1), statistics.spread.standard_error.copy()
    for index, (_, places, rule, own_test) in enumerate(choices):
        chosen[places] = index
        if rule is None:
            continue
        low[places], high[places] = rule.bounds(critical_value(level))
        if not statistics.n_resamples:
            error[places] = getattr(rule, "standard_error", np.nan)
        if is_tested:
            tested = widened(rule, bound[places]).pvalue() if own_test is None else own_test
            # A p-value is no lower than the resamples can show, unless that defies the interval.
            floor = 2 / (n_defined[places] + 1)
            pvalue[places] = np.where(floor < 1 - level, np.maximum(tested, floor), tested)
    has_width = ~np.isnan(low) & ~(high - low <= NOISE * statistics.scale / 10) & (low != high)
    pvalue = np.where(has_width, pvalue, np.where((value == 0) & ~np.isnan(low), 1.0, np.nan))
    low = np.where(has_width, np.maximum(low - bound, statistics.limits[0]), np.nan)
    high = np.where(has_width, np.minimum(high + bound, statistics.limits[1]), np.nan)
    error[np.isnan(value)] = np.nan
    return Finished(statistics, level, choices, chosen, low, high, error, pvalue)


def minus(own: Array, baseline: Any) -> Array:
    """Subtract, giving exactly 0 where the two differ only by rounding, as reordered sums do."""
    with np.errstate(invalid="ignore"):
        difference = own - baseline
        difference[abs(difference) < ROUNDING * abs(own)] = 0
    return difference


def limits_of_a_difference(spec: MetricSpec) -> tuple[float, float]:
    low, high = spec.bounds
    return low - high, high - low


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    """A rule's fields, or none for any other type. Views ask too often to look each time."""
    return tuple(own.name for own in fields(kind)) if issubclass(kind, Rule) else ()


def picked(value: Any, at: Any) -> Any:
    """Some of the statistics of a rule, or of one of its fields."""
    if names := _field_names(value.__class__):
        return type(value)(*(picked(getattr(value, name), at) for name in names))
    if isinstance(value, tuple):
        return tuple(picked(own, at) for own in value)
    return value[at] if np.ndim(value) else value


def as_plain(value: Any, index: int) -> Any:
    """One statistic's rule as plain values, which an estimate keeps and pickles."""
    if isinstance(value, np.ndarray):
        return value.item(index if value.ndim else 0)
    if isinstance(value, tuple):
        return tuple([as_plain(own, index) for own in value])
    if type(value) is Mixed:
        places, rule = next(own for own in value.parts if index in own[0])
        return as_plain(rule, int(places.searchsorted(index)))
    if names := _field_names(value.__class__):
        given = [as_plain(getattr(value, name), index) for name in names if name != "replicates"]
        return _NAMES[type(value)], *given
    return value.item() if isinstance(value, np.generic) else value


def from_plain(plain: Plain, replicates: Array) -> Rule:
    name, *values = plain
    if name == "widened":
        values[0] = from_plain(values[0], replicates)
    elif name == "mover":
        values[1] = tuple(from_plain(part, replicates) for part in values[1])
    return cast(Rule, _KINDS[name](*[replicates] * (name == "bca"), *values))


def stacked(rules: Sequence[Rule]) -> Rule:
    """One rule for all the statistics that these rules each have one of."""

    def joined(values: Sequence[Any]) -> Any:
        if names := _field_names((first := values[0]).__class__):
            return type(first)(*(joined(list(map(attrgetter(name), values))) for name in names))
        if isinstance(first, tuple):
            return tuple(map(joined, zip(*values, strict=True)))
        is_shared = not isinstance(first, np.ndarray) and len(set(values)) == 1
        return first if is_shared else np.array(values)

    alike: dict[Hashable, list[int]] = {}
    for place, rule in enumerate(rules):
        alike.setdefault(_kind(rule), []).append(place)
    return Mixed(
        len(rules), [(np.array(own), joined([rules[i] for i in own])) for own in alike.values()]
    )


def _kind(rule: Rule) -> Hashable:
    """Rules of one kind differ only in numbers, which can be arrays."""
    if isinstance(rule, Widened):
        return Widened, _kind(rule.inner)
    if isinstance(rule, Mover):
        return Mover, rule.is_ratio, *map(_kind, rule.parts)
    return rule.key if type(rule) is RatioInterval else type(rule)


class Subject(NamedTuple):
    """What one statistic is of. `model` is None in an evaluation."""

    spec: MetricSpec
    segment: Any
    model: Any
    is_difference: bool

    def __str__(self) -> str:
        text = f"the difference in {self.spec.name}" if self.is_difference else self.spec.name
        text += "" if self.model is None else f" for {self.model!r}"
        return text + ("" if self.segment is None else f" in segment {self.segment!r}")


@dataclass(frozen=True)
class Measured:
    """Each model's own values or, if `is_paired`, the later models' differences from the first.

    The statistics run through the family's metrics, then the models, and last the segments.
    """

    reduced: Reduced
    replicates: Replicates
    settings: Settings
    family: Family
    is_paired: bool = False

    @property
    def spec(self) -> MetricSpec:
        return self.family.spec

    @property
    def evidence(self) -> Evidence:
        return self.reduced.evidence

    @property
    def sizes(self) -> SampleSizes:
        return self.evidence.sizes

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        _, n_models, n_segments = self.reduced.values.shape
        return len(self.family.rows), n_models - self.is_paired, n_segments

    @cached_property
    def statistics(self) -> Statistics:
        values, bounds = self.reduced.values, np.fmax(self.reduced.error_bounds, 0)
        return Statistics(
            self._own(values, minus),
            self._own(self.replicates.drawn, minus),
            self._own(bounds, np.add),
            self._own(abs(values), np.maximum),
            limits_of_a_difference(self.spec) if self.is_paired else self.spec.bounds,
        )

    @cached_property
    def influences(self) -> Influences:
        jackknife, left_out = self.replicates.jackknife, self._own(self.replicates.left_out, minus)
        assert jackknife is not None
        parts = stretches(
            len(left_out), max((1 << 15) // len(jackknife), 1)
        )  # These stay in cache.
        return Influences(*np.hstack([jackknife.influences(left_out[own]) for own in parts]))

    def flat(self, by_segment: Any) -> Array:
        """Spread what the sizes say, by segment and perhaps by metric, over the statistics."""
        own = np.asarray(by_segment)
        found = np.empty(self.shape, own.dtype)
        found[:] = own[:, None] if own.ndim > 1 else own
        return found.ravel()

    def of_each(self, evidence: Array) -> Array:
        """The statistics' own entries in an array by metric, model and segment."""
        return self._own(evidence, lambda own, _: own)

    def of_the_baseline(self, evidence: Array) -> Array:
        """Like `of_each`, but for a difference it gives the baseline's entries."""
        return self._own(evidence, lambda own, first: np.broadcast_to(first, own.shape))

    def place(self, index: int) -> tuple[int, int, int]:
        """A statistic's metric, model and segment among all those of the call."""
        rest, segment = divmod(index, self.shape[2])
        member, model = divmod(rest, self.shape[1])
        return int(self.family.rows[member]), model + self.is_paired, segment

    def subject(self, index: int) -> Subject:
        (row, model, segment), task = self.place(index), self.reduced.task
        name = self.reduced.segments[segment]
        return Subject(task.specs[row], name, task.models[model].name, self.is_paired)

    def shortfall(self, index: int, least: int) -> str:
        row, _, segment = self.place(index)
        return self.sizes.at(segment).shortfall(self.reduced.task.specs[row], least)

    def _own(self, array: Array, paired: Callable[[Array, Array], Array]) -> Array:
        own = array[as_index(self.family.rows)]
        own = paired(own[:, 1:], own[:, :1]) if self.is_paired else own
        return own.reshape(math.prod(self.shape), *own.shape[3:])
