"""What goes on a page."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, NamedTuple

from fasteval._report.forest import Forest, Status
from fasteval._show.plots.canvas import Axes
from fasteval._show.result import Result
from fasteval._show.table import format_number

_MOST_NAMED = 5
_MOST_DECIMALS, _LEAST_PLAIN = 4, 1e-3


class Picture(NamedTuple):
    caption: str
    draw: Callable[[Any], Axes]
    is_folded: bool = False

    @classmethod
    def of(cls, caption: str, result: Any, **options: Any) -> "Picture":
        return cls(caption, partial(result.plot, **options))

    def folded(self) -> "Picture":
        return self._replace(is_folded=True)


class Alert(NamedTuple):
    """Something that a reader must not miss."""

    status: Status
    text: str


@dataclass(frozen=True)
class PageContents:
    """The parts of a page. Its texts are unescaped, and the first of `findings` is the headline.

    Attributes:
        method: The arguments that repeat the result.
        warnings: Further warnings, from results that were computed only to be drawn.
        status: The sign before the headline, if it is a verdict.
        forests: The estimates with their intervals drawn. The printed tables are then folded.
        data: What the result was computed on, if the result cannot say so itself.
        has_tables: False if the forests say all that the printed tables do.
    """

    title: str
    findings: Sequence[str]
    pictures: Sequence[Picture] = ()
    method: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    warnings: Sequence[str] = ()
    status: Status = ""
    alerts: Sequence[Alert] = ()
    forests: Sequence[Forest] = ()
    data: str = ""
    has_tables: bool = True


def number(value: float) -> str:
    return "undefined" if value != value else format_number(value)


def agreeing(values: Sequence[float]) -> list[str]:
    """With one number of decimals, except for any that would then lose its first two digits."""
    plain = [value for value in values if _LEAST_PLAIN <= abs(value) < math.inf or not value]
    decimals = max((len(format_number(value).partition(".")[2]) for value in plain), default=0)
    return [
        format_number(value, min(decimals, _MOST_DECIMALS))
        if _LEAST_PLAIN <= abs(value) < 1e15 or not value
        else number(value)
        for value in values
    ]


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def within(kind: str, level: float, value: float, low: float, high: float) -> str:
    """Such as "0.20 (95% band 0.15 to 0.30)", or "0.2 (no band)" where a bound is NaN."""
    if not low <= high:
        return f"{number(value)} (no {kind})"
    texts = agreeing([value, low, high])
    return f"{texts[0]} ({percent(level)} {kind} {texts[1]} to {texts[2]})"


def p_is(pvalue: float) -> str:
    if pvalue != pvalue:
        return "p is undefined"
    return f"p = {pvalue:.3g}" if pvalue else "p < 1e-300"


def in_words(items: Sequence[Any]) -> str:
    """Such as "a, b and c", or the first few and a count of the rest."""
    texts = [str(item) for item in items[:_MOST_NAMED]]
    texts += [f"{len(items) - _MOST_NAMED:,} more"] * (len(items) > _MOST_NAMED)
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))


def direction(higher_is_better: bool | None) -> str:
    """The remark to put after a metric's name if lower values are better."""
    return " (lower is better)" if higher_is_better is False else ""


def options_of(result: Any) -> dict[str, Any]:
    """The arguments that repeat a result, with the seed that it drew."""
    return {**result.options, "rng": result.seed}


def attributes(result: Result, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def data_of(findings: Any) -> str:
    return about_data([f"{findings._about_the_data()}.", *findings._notes([next(iter(findings))])])


def about_data(notes: Sequence[str]) -> str:
    """A table's notes, less those on resampling, which the methods cover."""
    return " ".join(note for note in notes if "resample" not in note)
