"""The pages of single estimates, contrasts, leaderboards and slices."""

import math
from collections.abc import Sequence

from fasteval._api.contrast import Contrast
from fasteval._api.leaderboard import Leaderboard, Standing
from fasteval._api.plots import reference_for
from fasteval._api.slices import Slice, Slices
from fasteval._inputs.coded import segment_text
from fasteval._inputs.errors import plural
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.gaps import Gap
from fasteval._intervals.pooled import Pooled
from fasteval._metrics.definition import MetricSpec
from fasteval._report.contents import (
    Alert,
    PageContents,
    about_data,
    attributes,
    data_of,
    direction,
    in_words,
    options_of,
    p_is,
    percent,
)
from fasteval._report.estimates import (
    MOST_ALERTS,
    MOST_OPEN,
    about_test,
    grouped,
    judged,
    long_forests,
    note_on,
    row_of,
    row_of_difference,
    segment_name,
    timelines,
    verdict_on,
    with_interval,
    with_p,
    worse_side,
)
from fasteval._report.forest import MOST_ROWS, Block, Forest, Row


def of_estimate(estimate: Estimate) -> PageContents:
    where = "" if estimate.segment is None else f" of the segment {segment_text(estimate.segment)}"
    subject, tested = estimate.metric, ""
    if isinstance(estimate, Difference):
        subject = f"{estimate.metric} of {estimate.model} minus that of {estimate.baseline}"
        tested = about_test(estimate, adjusted=estimate.pvalue_adjusted > estimate.pvalue)
    if estimate._parts:
        subject = f"the mean over {len(estimate._parts):,} {estimate._over} of {subject}"
    data = plural(estimate.n, "observation")
    finding = f"On {data}{where}, {subject} is {with_interval(estimate, tested)}."
    method = attributes(estimate, "method", "confidence_level")
    method["n_resamples"] = len(estimate.replicates)
    return PageContents(
        estimate._summary or "Estimate", [finding], (), method, forests=_forests_of_parts(estimate)
    )


def of_pooled(pooled: Pooled) -> PageContents:
    subject, tested = pooled.metric, ""
    if pooled.model is not None:
        subject += f" of {pooled.model} minus that of {pooled.baseline}"
        tested = f", {p_is(pooled.pvalue)}"
    finding = f"{pooled._summary}, {subject} is {with_interval(pooled, tested)}."
    if not math.isnan(pooled.value):
        finding += (
            f" In a new segment, expect {pooled._prediction}. Of the variation between segments, "
            f"{pooled.i_squared:.0%} is beyond chance (I²)."
        )
    method = attributes(pooled, "method", "scale", "confidence_level")
    bounds = pooled.prediction_low, pooled.prediction_high
    cells = {f"{percent(pooled.confidence_level)} interval": pooled._prediction}
    new = [Row("A new segment", cells, math.nan, *bounds, is_overall=True)] * (
        bounds[0] <= bounds[1]
    )
    forests = _forests_of_parts(pooled, new)
    return PageContents("Pooled estimate", [finding], (), method, forests=forests)


def _forests_of_parts(whole: Estimate, more: Sequence[Row] = ()) -> list[Forest]:
    """An estimate, above any segments or runs that it combines. Of many, the extremes stay open."""
    is_difference = getattr(whole, "baseline", None) is not None
    heading, line = ("difference", 0.0) if is_difference else ("value", whole.value)
    names = {id(own): segment_text(name) for name, own in whole._parts.items()}

    def blocks_of(shown: list[Estimate]) -> list[Block]:
        first = row_of(whole._summary or whole.metric, whole, heading)._replace(is_overall=True)
        rows = [first, *more, *(row_of(names[id(own)], own, heading) for own in shown)]
        rows = [row._replace(reference=line) for row in rows]
        return [Block(whole.metric * bool(names), rows)]

    listed = list(whole._parts.values())
    ranked = sorted(listed, key=lambda own: (math.isnan(own.value), -abs(own.value - whole.value)))
    chosen = sorted(ranked[:MOST_OPEN], key=float)
    subject = whole._over[:-1] or "metric"
    title = f"By {subject}" if names else "Estimate"
    return long_forests(title, subject, "", blocks_of, listed, ranked, chosen, "lie furthest out")


def of_contrast(contrast: Contrast) -> PageContents:
    first, *others = contrast._specs
    specs = {spec.name: spec for spec in contrast._specs}
    worse = {gap.metric for gap in contrast if verdict_on(gap, specs[gap.metric]) == "worse"}
    others = sorted(others, key=lambda spec: spec.name not in worse)[:MOST_ALERTS]
    return PageContents(
        "Contrast",
        [
            _about_gaps(contrast, spec)
            for spec in (first, *others)
            if spec is first or spec.name not in worse
        ],
        timelines(contrast),
        options_of(contrast),
        status="warning" if first.name in worse else "",
        alerts=[Alert("warning", _about_gaps(contrast, s)) for s in others if s.name in worse],
        forests=_forests_of_gaps(contrast, _reference(next(iter(contrast)))),
        data=data_of(contrast),
        has_tables=False,
    )


def of_gap(gap: Gap) -> PageContents:
    kind = "over" if gap.is_ratio else "minus"
    subject = f"{gap.metric} in {segment_text(gap.segment)} {kind} that in {_reference(gap)}"
    method = {"method": gap.method, "confidence_level": gap.confidence_level}
    return PageContents("Contrast", [f"The {subject} is {gap:.3g}."], (), method)


def of_leaderboard(board: Leaderboard) -> PageContents:
    spec, leaders = board._specs[0], [own.model for own in board if own.rank == 1]
    rivals = [
        own.model
        for own in board
        if own.rank_low == 1 and own.rank > 1 and not math.isnan(own.value)
    ]
    outcome = "none of the models has a value"
    if leaders:
        verb = "leads" if len(leaders) == 1 else "lead"
        doubt = f"but {in_words(rivals)} could also be the best" if rivals else "clearly"
        outcome = f"{in_words(leaders)} {verb} the {plural(len(board), 'model')}, {doubt}"
        if undefined := [own.model for own in board if math.isnan(own.value)]:
            outcome += f". It is undefined for {in_words(undefined)}"
    finding = f"In {spec.name}{direction(spec.higher_is_better)}, {outcome}."
    return PageContents(
        "Leaderboard",
        [finding],
        method=options_of(board),
        forests=_forests_of_standings(board),
        data=data_of(board),
    )


def _about_gaps(contrast: Contrast, spec: MetricSpec) -> str:
    gaps = [gap for gap in contrast if gap.metric == spec.name]
    level, reference = gaps[0].confidence_level, _reference(gaps[0])
    if all(gap.test == "none" for gap in gaps):
        return f"In {spec.name}, no segment was tested against {reference}."
    clear = [gap for gap in gaps if not verdict_on(gap, spec).startswith("not")]
    allowing = f"at the {percent(1 - level)} level, allowing for {plural(len(gaps), 'segment')}"
    if not clear:
        return f"In {spec.name}, no segment differs clearly from {reference}, {allowing}."
    sides: dict[str, list[str]] = {}
    for gap in clear:
        sides.setdefault(verdict_on(gap, spec), []).append(segment_text(gap.segment))
    clauses = " and ".join(f"{word} in {in_words(names)}" for word, names in sides.items())
    return f"Against {reference}, {spec.name} is {clauses}, {allowing}."


def _reference(gap: Gap) -> str:
    return "all the rows" if gap.baseline is None else segment_text(gap.baseline)


def _forests_of_gaps(contrast: Contrast, reference: str) -> list[Forest]:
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
    return long_forests(
        f"Against {reference}", "segment", legend, blocks_of, listed, ranked, chosen
    )


def _forests_of_standings(board: Leaderboard) -> list[Forest]:
    spec, listed = board._specs[0], list(board)

    def blocks_of(shown: list[Standing]) -> list[Block]:
        rows = []
        for own in shown:
            ranks = {"rank": str(own.rank), "could be": own._ranks * (own.method != "none")}
            row = row_of(own.model, own, "value", **ranks)
            rows.append(row._replace(reference=listed[0].value, is_overall=own.rank == 1))
        return [Block(spec.name, rows, note_on(spec, reference_for(board, spec, listed[0])))]

    legend = "The dotted line is the leader's value."
    legend += " The ranges of ranks hold for all models at once." * (listed[0].method != "none")
    return long_forests(
        "Standings", "model", legend, blocks_of, listed, listed, listed[:MOST_OPEN], "are the best"
    )


def of_slices(slices: Slices) -> PageContents:
    spec, (model, baseline) = slices._specs[0], slices._models
    subject = "the model is worse than in the other rows"
    subject = subject if model is None else f"{model} is worse than {baseline}"
    finding = (
        f"In {spec.name}{direction(spec.higher_is_better)}, a search of "
        f"{plural(slices.n_tried, 'slice')} found {len(slices) or 'none'} where {subject}."
    )
    sides = ("other rows", "value") if model is None else ("baseline", "challenger")
    rows = [
        judged(
            with_p(row_of_difference(own.segment, own, sides, n=f"{own.n:,}"), own, True), "worse"
        )
        for own in slices[:MOST_ROWS]
    ]
    block = Block(spec.name, rows, note_on(spec), worse_side(spec))
    forest = Forest(
        "Slices that are shown to be worse", "slice", [block], slices._about_the_search()
    )
    return PageContents(
        "Slices",
        [finding, *map(_about_slice, slices[:1])],
        method=options_of(slices),
        status="warning" if slices else "",
        forests=[forest] * bool(slices),
        data=about_data([f"{slices._about_the_data()}.", *slices._notes([slices.overall])]),
    )


def of_slice(found: Slice) -> PageContents:
    return PageContents(
        "Slice", [_about_slice(found)], (), attributes(found, "method", "confidence_level")
    )


def _about_slice(found: Slice) -> str:
    numbers = (found.model_estimate, found.baseline_estimate, found, found.low, found.high)
    own, other, gap, low, high = (found._figure(float(number)).text for number in numbers)
    if found.model is None:
        values = f"{own}, against {other} in the other rows"
    else:
        values = f"{own} for {found.model}, against {other} for {found.baseline}"
    return (
        f"Where {found.segment}, {found.metric} is {values}: a difference of {gap} "
        f"({percent(found.confidence_level)} interval {low} to {high}, allowing for the search)."
    )
