"""Estimates and differences in a page's sentences, and as the rows of its forests."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from fasteval._api.comparison import Comparison
from fasteval._api.contrast import Contrast
from fasteval._api.evaluation import Evaluation
from fasteval._api.plots import lines_over_time
from fasteval._api.result import Findings, worst_first
from fasteval._inputs.coded import segment_text
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.gaps import Gap
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scales import Reference
from fasteval._report.contents import Picture, p_is, percent
from fasteval._report.forest import MOST_ROWS, Block, Forest, Row, Status
from fasteval._show.table import format_number
from fasteval._validation.score import Score

T = TypeVar("T")
E = TypeVar("E", bound=Estimate)

MOST_ALERTS, _MOST_TIMELINES = 3, 3
MOST_OPEN, _MOST_OPEN_IN_A_BLOCK, _MOST_OPEN_BLOCKS = 14, 6, 3

_FEWEST_FOLDED = 5

_STATUS: dict[str, Status] = {"better": "good", "worse": "bad"}


def figure(estimate: Estimate, number: float) -> str:
    """With the digits of that estimate, so that they agree within its row."""
    return "undefined" if math.isnan(number) else estimate._figure(number).text


def row_of(name: Any, own: Estimate, heading: str = "value", **before: str) -> Row:
    """`before` are the cells to the left of the value."""
    cells = before | {heading: figure(own, own.value)}
    if own.method != "none":
        bounds = f"{figure(own, own.low)} to {figure(own, own.high)}"
        cells[f"{percent(own.confidence_level)} interval"] = (
            bounds if own.low <= own.high else "none"
        )
    return Row(str(name), cells, own.value, own.low, own.high)


def row_of_difference(
    name: Any, own: Difference, sides: Sequence[str] = ("baseline", "challenger"), **before: str
) -> Row:
    values = (figure(own, e.value) for e in (own.baseline_estimate, own.model_estimate))
    is_ratio = isinstance(own, Gap) and own.is_ratio
    before |= dict(zip(sides, values, strict=True))
    row = row_of(name, own, "ratio" if is_ratio else "difference", **before)
    return row._replace(reference=float(is_ratio))


def judged(row: Row, verdict: str) -> Row:
    return row._replace(verdict=verdict, status=_STATUS.get(verdict, ""))


def verdict_on(own: Difference, spec: MetricSpec) -> str:
    nothing = float(isinstance(own, Gap) and own.is_ratio)
    value, low, high = (number - nothing for number in (own.value, own.low, own.high))
    return verdict_of(value, low, high, own.pvalue_adjusted, own.confidence_level, worse_side(spec))


def verdict_of(
    value: float, low: float, high: float, pvalue: float, level: float, worse: int
) -> str:
    """A difference is claimed only where both the adjusted test and any interval show it."""
    if math.isnan(value):
        return "not comparable"
    if math.isnan(pvalue):
        return "not tested"
    if pvalue > 1 - level or low <= 0 <= high or not value:
        return "not clearly different"
    if not worse:
        return "higher" if value > 0 else "lower"
    return "worse" if value * worse > 0 else "better"


def worse_side(spec: MetricSpec | Score) -> int:
    return {True: -1, False: 1, None: 0}[spec.higher_is_better]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def segment_name(own: Estimate) -> str:
    return "All rows" if own.segment is None else segment_text(own.segment)


def note_on(spec: MetricSpec | Score, reference: Reference | None = None) -> str:
    notes = ["lower is better"] * (spec.higher_is_better is False)
    if reference and reference.meaning:
        notes.append(f"{reference.meaning}: {format_number(float(f'{reference.value:.3g}'))}")
    return "; ".join(notes)


def long_forests(
    title: str,
    subject: str,
    legend: str,
    blocks_of: Callable[[list[E]], list[Block]],
    listed: Sequence[E],
    ranked: Sequence[E],
    chosen: Sequence[E],
    selection: str = "include the worst",
) -> list[Forest]:
    """One forest of all that is `listed` or, if that is long, of the `chosen` and a folded one.

    `ranked` says which to keep if even that is too long.
    """
    kept = set(map(id, [*chosen, *ranked[: MOST_ROWS - len(chosen)]]))
    whole = Forest(title, subject, blocks_of([own for own in listed if id(own) in kept]), legend)
    if len(listed) <= max(MOST_OPEN, len(chosen)) + _FEWEST_FOLDED:
        return [whole]
    legend += f" These {len(chosen):,} of {len(listed):,} rows {selection}."
    return [Forest(title, subject, blocks_of(list(chosen)), legend), whole.folded(len(listed))]


def overall_forests(
    findings: Findings,
    title: str,
    subject: str,
    legend: str,
    blocks_of: Callable[[list[E]], list[Block]],
    listed: list[E],
) -> list[Forest]:
    """Of too many classes or models, the worst stay open."""
    if not listed:
        return []
    ranked = worst_first(findings._specs, listed)
    worst = set(map(id, ranked[:MOST_OPEN]))
    chosen = [own for own in listed if id(own) in worst]
    return long_forests(title, subject, legend, blocks_of, listed, ranked, chosen)


def segment_forests(
    findings: Findings,
    legend: str,
    listed: list[E],
    bad: Collection[tuple[Any, str, Any]],
    block_of: Callable[[list[E]], Block],
) -> list[Forest]:
    """A block for each metric and model. `bad` holds the `key_of` what is clearly worse."""
    if not findings.segments:
        return []

    def block_key(own: E) -> tuple[Any, str]:
        return key_of(own)[:2]

    def blocks_of(shown: list[E]) -> list[Block]:
        return list(map(block_of, grouped(shown, block_key).values()))

    ranked = worst_first(findings._specs, listed)
    ranked.sort(key=lambda own: key_of(own) not in bad)
    blocks, troubled = grouped(ranked, block_key), {key[:2] for key in bad}
    opened = [key for i, key in enumerate(grouped(listed, block_key)) if not i or key in troubled]
    most = _MOST_OPEN_IN_A_BLOCK if len(opened) > 1 else MOST_OPEN
    most = most if len(findings.segments) < most else _MOST_OPEN_IN_A_BLOCK
    chosen, sides = [], {spec.name: worse_side(spec) for spec in findings._specs}
    for key in opened[:_MOST_OPEN_BLOCKS]:
        whole, side = next(own for own in blocks[key] if own.segment is None), sides[key[1]]
        # A large segment can be the worst by its interval only because that is narrow.
        parts = [
            own
            for own in blocks[key]
            if own is not whole
            and (
                key_of(own) in bad or most == MOST_OPEN or not side * (own.value - whole.value) < 0
            )
        ][:most]
        parts.sort(
            key=lambda own: (key_of(own) not in bad, math.isnan(own.value), -side * own.value)
        )
        chosen += [whole, *parts]
    return long_forests("By segment", "segment", legend, blocks_of, listed, ranked, chosen)


def key_of(own: Estimate) -> tuple[Any, str, Any]:
    """The model, if a comparison has the estimate, and then the metric and the segment."""
    model = own.model if isinstance(own, Difference) and not isinstance(own, Gap) else None
    return model, own.metric, own.segment


def with_p(row: Row, own: Difference, is_adjusted: bool) -> Row:
    if own.test == "none" or math.isnan(own.pvalue_adjusted):
        return row
    text = own._pvalue_figure(own.pvalue_adjusted).text
    return row._replace(cells={**row.cells, "adjusted p" if is_adjusted else "p": text})


def with_interval(estimate: Estimate, tested: str = "") -> str:
    if math.isnan(estimate.value):
        return "undefined"
    value, low, high = (
        estimate._figure(number).text for number in (estimate.value, estimate.low, estimate.high)
    )
    interval = f"{percent(estimate.confidence_level)} interval {low} to {high}"
    return f"{value} ({interval if estimate.low <= estimate.high else 'no interval'}{tested})"


def about_test(difference: Difference, *, adjusted: bool) -> str:
    pvalue = difference.pvalue_adjusted
    if difference._is_at_floor and pvalue < 1:
        bound = difference._pvalue_figure(pvalue).text.removeprefix("<")
        return f", {'Holm ' * adjusted}p < {bound}"
    return "" if math.isnan(pvalue) else f", {'Holm ' * adjusted}{p_is(pvalue)}"


def timelines(result: Evaluation | Comparison | Contrast) -> list[Picture]:
    """Each of the first metrics over time, if the segments are times."""
    pictures = []
    for metric in result.metrics[:_MOST_TIMELINES] if result.segments else ():
        if lines_over_time([(key_of(own)[0], own) for own in result if own.metric == metric]):
            pictures.append(Picture.of(f"{metric} over time", result, metrics=metric))
    return pictures
