"""What goes on a page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from fasteval._show.plots.canvas import Axes
from fasteval._show.result import Result
from fasteval._show.table import format_number

_MOST_NAMED = 5


class Picture(NamedTuple):
    caption: str
    draw: Callable[[Any], Axes]

    @classmethod
    def of(cls, caption: str, result: Any, **options: Any) -> "Picture":
        return cls(caption, partial(result.plot, **options))


@dataclass(frozen=True)
class PageContents:
    """The parts of a page. Its texts are unescaped, and the first of `findings` is the headline.

    Attributes:
        method: The arguments that repeat the result.
        extras: Results derived for the page, whose tables and warnings follow the result's own.
        warnings: Further warnings, from results that were computed only to be drawn.
    """

    title: str
    findings: Sequence[str]
    pictures: Sequence[Picture] = ()
    method: Mapping[str, Any] = field(default_factory=dict)
    extras: Sequence[Result] = ()
    warnings: Sequence[str] = ()


def number(value: float) -> str:
    return "undefined" if value != value else format_number(value)


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def bounds_text(kind: str, level: float, low: float, high: float) -> str:
    """Such as "95% band 0.1 to 0.3", or "no band" where a bound is NaN."""
    if low <= high:
        return f"{percent(level)} {kind} {number(low)} to {number(high)}"
    return f"no {kind}"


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
