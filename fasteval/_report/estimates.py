"""Estimates and differences as the rows of a page's forests."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from fasteval._api.comparison import Comparison
from fasteval._api.contrast import Contrast
from fasteval._api.evaluation import Evaluation
from fasteval._api.leaderboard import Leaderboard, Standing
from fasteval._api.plots import reference_for
from fasteval._api.result import Findings, worst_first
from fasteval._inputs.coded import segment_text
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.gaps import Gap
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scales import Reference, scale_of
from fasteval._report.contents import percent
from fasteval._report.forest import MOST_ROWS, Block, Forest, Row, Status
from fasteval._show.table import format_number

T = TypeVar("T")
E = TypeVar("E", bound=Estimate)

MOST_OPEN, _MOST_OPEN_IN_A_BLOCK, _MOST_OPEN_BLOCKS = 14, 6, 3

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
    """A difference is claimed only where both the adjusted test and any interval show it."""
    nothing = float(isinstance(own, Gap) and own.is_ratio)
    if math.isnan(own.value):
        return "not comparable"
    if math.isnan(own.pvalue_adjusted):
        return "not tested"
    is_significant = own.pvalue_adjusted <= 1 - own.confidence_level
    if not is_significant or own.low <= nothing <= own.high or own.value == nothing:
        return "not clearly different"
    if spec.higher_is_better is None:
        return "higher" if own.value > nothing else "lower"
    return "better" if (own.value > nothing) == spec.higher_is_better else "worse"


def worse_side(spec: MetricSpec) -> int:
    return {True: -1, False: 1, None: 0}[spec.higher_is_better]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def segment_name(own: Estimate) -> str:
    return "All rows" if own.segment is None else segment_text(own.segment)


def note_on(spec: MetricSpec, reference: Reference | None = None) -> str:
    notes = ["lower is better"] * (spec.higher_is_better is False)
    if reference and reference.meaning:
        notes.append(f"{reference.meaning}: {format_number(float(f'{reference.value:.3g}'))}")
    return "; ".join(notes)


def _forests(
    title: str,
    subject: str,
    legend: str,
    blocks_of: Callable[[list[E]], list[Block]],
    listed: Sequence[E],
    ranked: Sequence[E],
    chosen: Sequence[E],
) -> list[Forest]:
    """One forest of all that is `listed` or, if that is long, of the `chosen` and a folded one.

    `ranked` says which to keep if even that is too long.
    """
    kept = set(map(id, [*chosen, *ranked[: MOST_ROWS - len(chosen)]]))
    whole = Forest(title, subject, blocks_of([own for own in listed if id(own) in kept]), legend)
    if len(listed) <= max(MOST_OPEN, len(chosen)):
        return [whole]
    legend += f" These are {len(chosen):,} of {len(listed):,} rows."
    return [Forest(title, subject, blocks_of(list(chosen)), legend), whole.folded(len(listed))]


def _overall(
    findings: Findings,
    title: str,
    subject: str,
    legend: str,
    blocks_of: Callable[[list[E]], list[Block]],
    listed: list[E],
) -> list[Forest]:
    """Of too many classes or models, the worst stay open."""
    ranked = worst_first(findings._specs, listed)
    worst = set(map(id, ranked[:MOST_OPEN]))
    chosen = [own for own in listed if id(own) in worst]
    legend += " The worst of each metric are shown first." * (len(listed) > MOST_OPEN)
    return _forests(title, subject, legend, blocks_of, listed, ranked, chosen)


def _by_segment(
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
    legend += " The worst segments are shown first." * (len(listed) > MOST_OPEN)
    return _forests("By segment", "segment", legend, blocks_of, listed, ranked, chosen)


def key_of(own: Estimate) -> tuple[Any, str, Any]:
    """The model, if a comparison has the estimate, and then the metric and the segment."""
    model = own.model if isinstance(own, Difference) and not isinstance(own, Gap) else None
    return model, own.metric, own.segment


def forests_of_evaluation(ev: Evaluation, worse: Sequence[Gap]) -> list[Forest]:
    specs, bad = {spec.name: spec for spec in ev._specs}, set(map(key_of, worse))

    def of_metric(own: Estimate) -> Row:
        reference = reference_for(ev, specs[own.metric], own)
        note = note_on(specs[own.metric], reference)
        return row_of(own.metric, own)._replace(note=note, reference=reference.value)

    def by_scale(shown: list[Estimate]) -> list[Block]:
        scales = grouped(shown, lambda own: scale_of(specs[own.metric]))
        return [Block("", list(map(of_metric, own))) for own in scales.values()]

    def of_segments(shown: list[Estimate]) -> Block:
        metric, rows = shown[0].metric, []
        for own in shown:
            row = row_of(segment_name(own), own, n=f"{own.n:,}")
            row = row._replace(reference=ev[metric].value, is_overall=own.segment is None)
            rows.append(judged(row, "worse") if key_of(own) in bad else row)
        return Block(metric, rows, note_on(specs[metric]))

    legend = "A dotted line marks the value that is named under the metric."
    overall = _overall(ev, "Estimates", "metric", legend, by_scale, [ev[name] for name in specs])
    legend = "The dotted line is the value on all rows."
    legend += " A segment is marked if it is clearly worse, allowing for their number." * bool(bad)
    return overall + _by_segment(ev, legend, list(ev), bad, of_segments)


def forests_of_comparison(cmp: Comparison, worse: Sequence[Difference]) -> list[Forest]:
    specs, bad, models = {s.name: s for s in cmp._specs}, set(map(key_of, worse)), cmp.models

    def by_metric(shown: list[Difference]) -> list[Block]:
        blocks = []
        for metric, differences in grouped(shown, lambda own: own.metric).items():
            spec, rows = specs[metric], []
            for own in differences:
                row = row_of_difference(own.model if models[1:] else metric, own)
                rows.append(judged(with_p(row, own, bool(models[1:])), verdict_on(own, spec)))
            if models[1:]:
                blocks.append(Block(metric, rows, note_on(spec), worse_side(spec)))
            else:
                blocks.append(
                    Block("", [rows[0]._replace(note=note_on(spec))], "", worse_side(spec))
                )
        return blocks

    def of_segments(shown: list[Difference]) -> Block:
        spec, rows = specs[shown[0].metric], []
        for own in shown:
            row = row_of_difference(segment_name(own), own, n=f"{own.n:,}")
            row = row._replace(is_overall=own.segment is None)
            rows.append(judged(row, "worse") if key_of(own) in bad else row)
        heading = spec.name + f": {shown[0].model}" * (len(models) > 1)
        return Block(heading, rows, note_on(spec), worse_side(spec))

    legend = f"A difference is {'a model' if models[1:] else models[0]} minus {cmp.baseline}."
    listed = [cmp[model, name] for name in specs for model in models]
    title, subject = f"Differences from {cmp.baseline}", "model" if models[1:] else "metric"
    overall = _overall(cmp, title, subject, legend, by_metric, listed)
    legend += " A segment is marked if its loss is clear, allowing for their number." * bool(bad)
    return overall + _by_segment(cmp, legend, list(cmp), bad, of_segments)


def forests_of_contrast(contrast: Contrast, reference: str) -> list[Forest]:
    specs = {spec.name: spec for spec in contrast._specs}

    def blocks_of(shown: list[Gap]) -> list[Block]:
        blocks = []
        for metric, gaps in grouped(shown, lambda gap: gap.metric).items():
            spec, rows = specs[metric], []
            for gap in gaps:
                size = f"{gap.model_estimate.n:,}"
                row = row_of_difference(segment_name(gap), gap, ("reference", "value"), n=size)
                rows.append(judged(with_p(row, gap, True), verdict_on(gap, spec)))
            blocks.append(Block(metric, rows, note_on(spec), worse_side(spec)))
        return blocks

    listed, n_segments = list(contrast), len(contrast.segments)
    ranked = [listed[i] for i in sorted(range(len(listed)), key=lambda i: i % n_segments)]
    worst = set(map(id, ranked[:MOST_OPEN]))
    chosen = [gap for gap in listed if id(gap) in worst]
    legend = "The worst come first. The adjusted p allows for the segments; the interval does not."
    return _forests(f"Against {reference}", "segment", legend, blocks_of, listed, ranked, chosen)


def forests_of_leaderboard(board: Leaderboard) -> list[Forest]:
    spec, listed = board._specs[0], list(board)

    def blocks_of(shown: list[Standing]) -> list[Block]:
        rows, reference = [], reference_for(board, spec, listed[0])
        for own in shown:
            ranks = {"rank": str(own.rank), "could be": own._ranks * (own.method != "none")}
            row = row_of(own.model, own, "value", **ranks)
            rows.append(row._replace(reference=reference.value, is_overall=own.rank == 1))
        return [Block(spec.name, rows, note_on(spec, reference))]

    legend = "The ranges of ranks hold for all models at once." * (listed[0].method != "none")
    return _forests("Standings", "model", legend, blocks_of, listed, listed, listed[:MOST_OPEN])


def with_p(row: Row, own: Difference, is_adjusted: bool) -> Row:
    if own.test == "none" or math.isnan(own.pvalue_adjusted):
        return row
    text = own._pvalue_figure(own.pvalue_adjusted).text
    return row._replace(cells={**row.cells, "adjusted p" if is_adjusted else "p": text})
