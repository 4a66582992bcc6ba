"""The page of `evaluate`."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fasteval._api.curve_estimate import (
    point_of,
    why_not_probabilities,
)
from fasteval._api.evaluation import Evaluation
from fasteval._api.plots import has_both_classes, reference_for
from fasteval._api.point import Point
from fasteval._api.result import worst_segments
from fasteval._inputs.coded import segment_text
from fasteval._inputs.errors import InputError, plural
from fasteval._intervals.estimate import Estimate
from fasteval._intervals.gaps import Gap
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.scales import scale_of
from fasteval._report.contents import (
    Alert,
    PageContents,
    Picture,
    data_of,
    direction,
    in_words,
    number,
    options_of,
)
from fasteval._report.counts import (
    CAPTIONS,
    MATRIX,
    RISK_KINDS,
    SCORE_KINDS,
    THRESHOLDS,
    miscalibration,
)
from fasteval._report.estimates import (
    MOST_ALERTS,
    figure,
    grouped,
    judged,
    key_of,
    note_on,
    overall_forests,
    row_of,
    segment_forests,
    segment_name,
    timelines,
    verdict_on,
    with_interval,
    worse_side,
)
from fasteval._report.forest import Block, Forest, Row

_MOST_SEGMENTS_DRAWN = 8
_SUMMARIES = ("accuracy", "f1_macro")


def of_evaluation(ev: Evaluation) -> PageContents:
    families, threshold = _families(ev), ev.options["threshold"]
    in_families = {own.metric for family in families.values() for own in family}
    alone = [spec for spec in ev._specs if spec.name not in in_families]
    leads = _leads(ev, alone)
    spec, findings = leads[0], [_headline(ev, leads, families)] * bool(alone)
    findings += [_across_classes(ev, *family) for family in list(families.items())[:MOST_ALERTS]]
    worse, pictures = _worse_segments(ev), []
    if not any(gap.metric == spec.name for gap in worse):
        findings += _across_segments(ev, spec.name)
    by_metric = grouped(worse, lambda gap: gap.metric)
    named = [own.name for own in dict.fromkeys([*leads, *ev._specs]) if own.name in by_metric]
    alerts = [_about_worse(ev, by_metric[name]) for name in named[:MOST_ALERTS]]
    bands: dict[str, Any] = {}
    if (outline := ev._outline()) is not None and has_both_classes(outline):
        ranked = ev._rows_by_score("A curve")
        if (point := point_of(threshold, ranked)) is not None:
            findings.insert(0, _at_threshold(ev, point))
        with suppress(InputError):  # There is none without resamples, for example.
            bands["roc"] = ev.roc_band()
        if not why_not_probabilities(ranked):
            bands |= {kind: ev.curve(kind) for kind in ("calibration", "decision")}
            alerts += miscalibration("the scores", ranked, ev._settings)
        kinds = RISK_KINDS if "calibration" in bands else SCORE_KINDS
        pictures = [
            Picture.of(CAPTIONS[kind], ev, kind=kind, band=bands.get(kind), point=threshold)
            for kind in kinds
        ]
        pictures += map(
            Picture.folded,
            [*_segment_curves(ev), Picture.of(THRESHOLDS, ev, kind="threshold", point=point)],
        )
    if ev._confusion is not None and ev._confusion._has_picture():
        pictures.insert(4 * ("calibration" in bands), Picture.of(MATRIX, ev._confusion))
    return PageContents(
        "Evaluation",
        findings,
        [*timelines(ev), *pictures],
        options_of(ev),
        warnings=[text for band in bands.values() for text in band.warnings],
        alerts=alerts,
        forests=_forests(ev, alone, families, worse),
        data=data_of(ev),
    )


def _leads(ev: Evaluation, alone: Sequence[MetricSpec]) -> list[MetricSpec]:
    """The first metric of all the classes or, after a table of classes, what sums that up best."""
    is_table = ev._specs[0] not in alone
    summaries = [spec for name in _SUMMARIES for spec in alone if is_table and spec.name == name]
    return summaries or [(alone or ev._specs)[0]]


def _headline(
    ev: Evaluation, leads: Sequence[MetricSpec], families: dict[str, list[Estimate]]
) -> str:
    data = ev._about_the_data() + ", weighted" * ev.options["sample_weight"]
    values = [
        f"{spec.name}{direction(spec.higher_is_better)} is {with_interval(ev[spec.name])}"
        for spec in leads
    ]
    return " ".join([f"On {data}, {in_words(values)}.", *_worst_class(ev, families)])


def _worst_class(ev: Evaluation, families: dict[str, list[Estimate]]) -> list[str]:
    """By F1 if there is one, since precision and recall each see only one kind of error."""
    name = "f1" if "f1" in families else next(iter(families), "")
    specs = {spec.name: spec for spec in ev._specs}
    losses = {
        own.metric: worse_side(specs[own.metric]) * own.value
        for own in families.get(name, ())
        if not math.isnan(own.value)
    }
    if len(set(losses.values())) < 2:
        return []
    most = max(losses.values())
    worst, *tied = (metric for metric, loss in losses.items() if loss == most)
    alike = f", as for {len(tied):,} more" * bool(tied)
    return [
        f"The worst {_unit(ev)} is {specs[worst].label}, whose {name} is "
        f"{with_interval(ev[worst])}{alike}."
    ]


def _unit(ev: Evaluation) -> str:
    return "label" if ev._sizes[None].classes.is_multilabel else "class"


def _at_threshold(ev: Evaluation, point: Point) -> str:
    rates = {"sensitivity": point.sensitivity, "specificity": point.specificity}
    texts = [
        f"{name} is {with_interval(ev[name]) if name in ev else number(rate)}"
        for name, rate in rates.items()
    ]
    score = "probability" if ev.options.get("logits") else "score"
    rule = f"{score} {'<=' if ev.options.get('lower_is_positive') else '>='} {point.threshold}"
    return f"At the given threshold ({rule}), {' and '.join(texts)}."


def _families(ev: Evaluation) -> dict[str, list[Estimate]]:
    """The estimates of each metric that several classes have, under its name without a class."""
    specs = [spec for spec in ev._specs if spec.label is not None]
    kinds = grouped(specs, lambda spec: replace(spec, label=EVERY_CLASS)).values()
    return {
        own[0].name.replace(f"[{own[0].label}]", ""): [ev[spec.name] for spec in own]
        for own in kinds
        if len(own) > 1
    }


def _across_classes(ev: Evaluation, name: str, family: Sequence[Estimate]) -> str:
    labels = {spec.name: spec.label for spec in ev._specs}
    unit = _unit(ev)
    span = (
        _span(family, lambda own: f"for {unit} {labels[own.metric]}")
        or f"is the same for each {unit}"
    )
    return f"The {name} {span}."


def _across_segments(ev: Evaluation, metric: str) -> list[str]:
    estimates = [ev[metric, segment] for segment in ev.segments]
    span = _span(estimates, lambda own: f"in {segment_text(own.segment)}")
    return [f"Across {plural(len(estimates), 'segment')}, {metric} {span}."] * bool(span)


def _span(estimates: Sequence[Estimate], where: Callable[[Estimate], str]) -> str:
    defined = sorted((e for e in estimates if not math.isnan(e.value)), key=lambda e: e.value)
    parts = []
    if len(defined) > 1 and defined[0].value < defined[-1].value:
        ends = (f"{with_interval(own)} {where(own)}" for own in (defined[0], defined[-1]))
        parts.append(f"runs from {' to '.join(ends)}")
    if missing := len(estimates) - len(defined):
        parts.append(f"is undefined in {missing:,} of them")
    return ", and ".join(parts)


def _worse_segments(ev: Evaluation) -> list[Gap]:
    """The gaps of the segments that a contrast shows to be worse than all the rows."""
    specs = {spec.name: spec for spec in ev._specs}
    with suppress(InputError):  # There may be no segments, or no way to test them.
        return [gap for gap in ev.contrast() if verdict_on(gap, specs[gap.metric]) == "worse"]
    return []


def _about_worse(ev: Evaluation, gaps: Sequence[Gap]) -> Alert:
    places = [f"{segment_text(g.segment)} ({figure(g, g.model_estimate.value)})" for g in gaps]
    first, segments = gaps[0], plural(len(ev.segments), "segment")
    return Alert(
        "warning",
        f"Allowing for the {segments}, {first.metric} is clearly worse in {in_words(places)} than "
        f"on all rows ({figure(first, first.baseline_estimate.value)}).",
    )


def _segment_curves(ev: Evaluation) -> list[Picture]:
    names = ev._segments_with_curves
    drawable = set(names)
    worst = [own for own in worst_segments(ev._specs, ev) if own in drawable][:_MOST_SEGMENTS_DRAWN]
    which = "each segment" if len(worst) == len(names) else "the worst segments"
    shown = [name for name in names if name in worst]
    caption = f"The ROC curves of {which}" + " that hold both classes" * (names != ev.segments)
    return [Picture.of(caption, ev, kind="roc", segments=shown)] if shown else []


def _forests(
    ev: Evaluation,
    alone: Sequence[MetricSpec],
    families: dict[str, list[Estimate]],
    worse: Sequence[Gap],
) -> list[Forest]:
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

    def by_class(shown: list[Estimate]) -> list[Block]:
        blocks = []
        for name, family in grouped(shown, lambda own: family_of[own.metric]).items():
            rows = [
                row_of(specs[own.metric].label, own, n=f"{own.n_positive or 0:,}")._replace(
                    reference=reference_for(ev, specs[own.metric], own).value
                )
                for own in family
            ]
            blocks.append(Block(name, rows, note_on(specs[family[0].metric])))
        return blocks

    family_of = {own.metric: name for name, family in families.items() for own in family}
    legend = "A dotted line marks the value that is named under the metric."
    overall = overall_forests(
        ev, "Estimates", "metric", legend, by_scale, [ev[s.name] for s in alone]
    )
    legend = "A dotted line marks chance, or else the ideal."
    overall += overall_forests(
        ev, "By class", "class", legend, by_class, [ev[n] for n in family_of]
    )
    legend = "The dotted line is the value on all rows."
    legend += " A segment is marked if it is clearly worse, allowing for their number." * bool(bad)
    return overall + segment_forests(ev, legend, list(ev), bad, of_segments)
