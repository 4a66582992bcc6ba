"""The one step from statistics and their rules to bounds and p-values, for whole arrays."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from fasteval._engine.resample import Spread, spread_of
from fasteval._inputs.arrays import Array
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
            at = slice(None) if len(places) == len(self.is_open) else places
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


def picked(value: Any, at: Any) -> Any:
    """Some of the statistics of a rule, or of one of its fields."""
    if isinstance(value, Rule):
        return type(value)(*(picked(getattr(value, own.name), at) for own in fields(value)))
    if isinstance(value, tuple):
        return tuple(picked(own, at) for own in value)
    return value[at] if np.ndim(value) else value


def as_plain(value: Any, index: int) -> Any:
    """One statistic's rule as plain values, which an estimate keeps and pickles."""
    if isinstance(value, Mixed):
        places, rule = next(own for own in value.parts if index in own[0])
        return as_plain(rule, int(places.searchsorted(index)))
    if isinstance(value, Rule):
        given = (getattr(value, own.name) for own in fields(value) if own.name != "replicates")
        return _NAMES[type(value)], *(as_plain(own, index) for own in given)
    if isinstance(value, tuple):
        return tuple(as_plain(own, index) for own in value)
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value).item(index if value.ndim else 0)
    return value


def from_plain(plain: Plain, replicates: Array) -> Rule:
    name, *values = plain
    if name == "widened":
        values[0] = from_plain(values[0], replicates)
    elif name == "mover":
        values[1] = tuple(from_plain(part, replicates) for part in values[1])
    return cast(Rule, _KINDS[name](*[replicates] * (name == "bca"), *values))


def stacked(rules: Sequence[Rule]) -> Rule:
    """One rule for all the statistics that these rules each have one of."""

    def kind(value: Any) -> Hashable:
        if isinstance(value, Rule):
            return type(value), *(kind(getattr(value, own.name)) for own in fields(value))
        return (
            tuple(map(kind, value))
            if isinstance(value, tuple)
            else isinstance(value, str | bool) and value
        )

    def joined(values: Sequence[Any]) -> Any:
        if isinstance(first := values[0], Rule):
            return type(first)(
                *(joined([getattr(v, own.name) for v in values]) for own in fields(first))
            )
        if isinstance(first, tuple):
            return tuple(map(joined, zip(*values, strict=True)))
        is_shared = not np.ndim(first) and all(value == first for value in values)
        return first if is_shared else np.array(values)

    alike: dict[Hashable, list[int]] = {}
    for place, rule in enumerate(rules):
        alike.setdefault(kind(rule), []).append(place)
    return Mixed(
        len(rules), [(np.array(own), joined([rules[i] for i in own])) for own in alike.values()]
    )
