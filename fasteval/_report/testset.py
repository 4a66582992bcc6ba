"""The pages of `evaluate` and `compare`."""

import math
from contextlib import suppress
from typing import Any

from fasteval._api.checks import Check, rows_of
from fasteval._api.comparison import Comparison
from fasteval._api.contrast import Contrast
from fasteval._api.curve_estimate import point_of, why_not_probabilities
from fasteval._api.evaluation import Evaluation
from fasteval._api.gate import Gate
from fasteval._api.gate_limits import Margin
from fasteval._api.leaderboard import Leaderboard
from fasteval._api.plots import has_both_classes
from fasteval._api.point import Point
from fasteval._api.result import Findings, worst_segments
from fasteval._inputs.coded import segment_text
from fasteval._inputs.errors import InputError, plural
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.gaps import Gap
from fasteval._intervals.pooled import Pooled
from fasteval._metrics.definition import MetricSpec
from fasteval._report.contents import (
    PageContents,
    Picture,
    attributes,
    direction,
    in_words,
    number,
    options_of,
    p_is,
    percent,
)
from fasteval._report.counts import CAPTIONS, MATRIX, PRECISION_RECALL, THRESHOLDS, about_point

_MOST_MODELS_DESCRIBED, _MOST_MODELS_DRAWN, _MOST_SEGMENTS_DRAWN = 2, 6, 8


def of_evaluation(ev: Evaluation) -> PageContents:
    spec, threshold = ev._specs[0], ev.options["threshold"]
    data = ev._about_the_data() + ", weighted" * ev.options["sample_weight"]
    findings = [
        f"On {data}, {spec.name}{direction(spec.higher_is_better)} is {_value(ev[spec.name])}."
    ]
    findings += _across_segments(ev, spec.name)
    pictures, extras = _forests(ev, "estimates", "Estimates"), []
    bands: dict[str, Any] = {}
    if (outline := ev._outline()) is not None and has_both_classes(outline):
        ranked = ev._rows_by_score("A curve")
        point = point_of(threshold, ranked)
        if point is not None:
            findings.insert(0, _at_threshold(ev, point))
        else:
            with suppress(InputError):  # It cannot be found without resamples, for example.
                extras.append(point := ev.best_threshold())
                findings.append(about_point(point))
        with suppress(InputError):
            bands["roc"] = ev.roc_band()
        if not why_not_probabilities(ranked):
            bands |= {kind: ev.curve(kind) for kind in ("calibration", "decision")}
        # Calibration and decision curves mark only the user's threshold. One chosen from the data
        # does not reflect the relative harms that a decision curve weighs.
        points = {"roc": point, "calibration": threshold, "decision": threshold}
        curves = [
            Picture.of(CAPTIONS[kind], ev, kind=kind, band=bands.get(kind), point=own)
            for kind, own in points.items()
            if kind == "roc" or kind in bands
        ]
        pictures = [
            *curves,
            Picture.of(PRECISION_RECALL, ev, kind="precision_recall", point=point),
            *_segment_curves(ev),
            *pictures,
            Picture.of(CAPTIONS["distribution"], ev, kind="distribution", point=point),
            Picture.of(THRESHOLDS, ev, kind="threshold", point=point),
        ]
    if ev._confusion is not None and ev._confusion._has_picture():
        pictures.insert(0, Picture.of(MATRIX, ev._confusion))
    warned = [text for band in bands.values() for text in band.warnings]
    return PageContents("Evaluation", findings, pictures, options_of(ev), extras, warned)


def of_comparison(cmp: Comparison) -> PageContents:
    findings = [_about_metric(cmp, spec) for spec in cmp._specs]
    pictures = _forests(cmp, "differences", "Differences from the baseline")
    pictures += _forests(cmp, "estimates", "Each model's own values")
    if cmp._outlines and has_both_classes(next(iter(cmp._outlines.values()))):
        captions = {"roc": "The ROC curves", "precision_recall": PRECISION_RECALL}
        kept = [cmp._rows_of(model) for model in cmp._kept]
        if kept and not any(map(why_not_probabilities, kept)):
            captions |= {kind: CAPTIONS[kind] for kind in ("calibration", "decision")}
            if len(kept) <= _MOST_MODELS_DRAWN:
                captions["distribution"] = CAPTIONS["distribution"]
        point = cmp.options["threshold"] if kept else None
        pictures += [Picture.of(text, cmp, kind=k, point=point) for k, text in captions.items()]
    pictures += [
        Picture.of(f"{model}. {MATRIX}", matrix)
        for model, matrix in cmp._confusions.items()
        if len(cmp._confusions) <= _MOST_MODELS_DRAWN and matrix._has_picture()
    ]
    return PageContents("Comparison", findings, pictures, options_of(cmp))


def _at_threshold(ev: Evaluation, point: Point) -> str:
    rates = {"sensitivity": point.sensitivity, "specificity": point.specificity}
    texts = [
        f"{name} is {_value(ev[name]) if name in ev else number(rate)}"
        for name, rate in rates.items()
    ]
    rule = f"score {'<=' if ev.options.get('lower_is_positive') else '>='} {point.threshold}"
    return f"At the given threshold ({rule}), {' and '.join(texts)}."


def _segment_curves(ev: Evaluation) -> list[Picture]:
    names = ev._segments_with_curves
    drawable = set(names)
    worst = [own for own in worst_segments(ev._specs, ev) if own in drawable][:_MOST_SEGMENTS_DRAWN]
    which = "each segment" if len(worst) == len(names) else "the worst segments"
    shown = [name for name in names if name in worst]
    caption = f"The ROC curves of {which}" + " that hold both classes" * (names != ev.segments)
    return [Picture.of(caption, ev, kind="roc", segments=shown)] if shown else []


def of_estimate(estimate: Estimate) -> PageContents:
    where = "" if estimate.segment is None else f" of the segment {segment_text(estimate.segment)}"
    subject, tested = estimate.metric, ""
    if isinstance(estimate, Difference):
        subject = f"{estimate.metric} of {estimate.model} minus that of {estimate.baseline}"
        tested = _tested(estimate, adjusted=estimate.pvalue_adjusted > estimate.pvalue)
    if estimate._parts:
        subject = f"the mean over {len(estimate._parts):,} {estimate._over} of {subject}"
    finding = (
        f"On {plural(estimate.n, 'observation')}{where}, {subject} is {_value(estimate, tested)}."
    )
    method = attributes(estimate, "method", "confidence_level")
    method["n_resamples"] = len(estimate.replicates)
    pictures = [Picture.of(f"{estimate._summary}: {estimate.metric}", estimate)]
    return PageContents("Estimate", [finding], pictures * bool(estimate._parts), method)


def of_pooled(pooled: Pooled) -> PageContents:
    subject, tested = pooled.metric, ""
    if pooled.model is not None:
        subject += f" of {pooled.model} minus that of {pooled.baseline}"
        tested = f", {p_is(pooled.pvalue)}"
    finding = f"{pooled._summary}, {subject} is {_value(pooled, tested)}."
    if not math.isnan(pooled.value):
        finding += (
            f" In a new segment, expect {pooled._prediction}. Of the variation between segments, "
            f"{pooled.i_squared:.0%} is beyond chance (I²)."
        )
    pictures = [Picture.of(f"{pooled._summary}: {subject}", pooled)]
    method = attributes(pooled, "method", "scale", "confidence_level")
    return PageContents("Pooled estimate", [finding], pictures, method)


def _forests(findings: Findings, kind: str, caption: str) -> list[Picture]:
    """The forest plots. Metrics of at most 1 share a plot, unless there are segments."""
    shared = [
        spec.name for spec in findings._specs if spec.bounds[1] <= 1 and not findings.segments
    ]
    groups = [shared] * bool(shared) + [[name] for name in findings.metrics if name not in shared]
    by = ", by segment" * bool(findings.segments)
    return [
        Picture.of(f"{caption}: {in_words(names)}{by}", findings, kind=kind, metrics=names)
        for names in groups
    ]


def _value(estimate: Estimate, tested: str = "") -> str:
    if math.isnan(estimate.value):
        return "undefined"
    value, low, high = (
        estimate._figure(number).text for number in (estimate.value, estimate.low, estimate.high)
    )
    interval = f"{percent(estimate.confidence_level)} interval {low} to {high}"
    return f"{value} ({interval if estimate.low <= estimate.high else 'no interval'}{tested})"


def _across_segments(ev: Evaluation, metric: str) -> list[str]:
    estimates = [ev[metric, segment] for segment in ev.segments]
    defined = sorted((e for e in estimates if not math.isnan(e.value)), key=lambda e: e.value)
    parts = []
    if len(defined) > 1 and defined[0].value < defined[-1].value:
        ends = (f"{_value(e)} in {segment_text(e.segment)}" for e in (defined[0], defined[-1]))
        parts.append(f"runs from {' to '.join(ends)}")
    if missing := len(estimates) - len(defined):
        parts.append(f"is undefined in {missing:,} of them")
    segments = plural(len(estimates), "segment")
    return [f"Across {segments}, {metric} {', and '.join(parts)}."] if parts else []


def _about_metric(cmp: Comparison, spec: MetricSpec) -> str:
    differences = [cmp[model, spec.name] for model in cmp.models]
    start = f"In {'overall ' * bool(cmp.segments)}{spec.name}{direction(spec.higher_is_better)}"
    if len(differences) <= _MOST_MODELS_DESCRIBED:
        clauses = [_about_model(d, spec, adjusted=len(differences) > 1) for d in differences]
    else:
        models: dict[str, list[Any]] = {}
        for difference in differences:
            models.setdefault(_relation(difference, spec), []).append(difference.model)
        clauses = [
            f"{in_words(names)} {'is' if len(names) == 1 else 'are'} {relation} {cmp.baseline}"
            for relation, names in models.items()
        ]
    return " ".join([f"{start}, {'; '.join(clauses)}.", *_about_segments(cmp, spec)])


def _about_segments(cmp: Comparison, spec: MetricSpec) -> list[str]:
    """Name the segments in which a gate with no margin would stop a model, or else the worst."""
    if not cmp.segments or spec.higher_is_better is None:
        return []
    parts = [own for own in cmp if own.metric == spec.name and own.segment is not None]
    segments, harmed = plural(len(cmp.segments), "segment"), []
    is_tested = cmp._settings.n_resamples or cmp._settings.is_analytic
    if is_tested:
        checks = [Check.of(cmp, spec, d, cmp[d.model, spec.name], Margin(0, False)) for d in parts]
        harmed = [d for d, row in zip(parts, rows_of(checks), strict=True) if row["blocks"]]
    sign = 1 if spec.higher_is_better else -1
    shown = harmed or [own for own in parts if sign * own.value < 0]
    places: dict[Any, list[str]] = {}
    for own in sorted(shown, key=lambda own: -math.inf if own._is_lost else sign * own.value):
        figure = "undefined" if own._is_lost else own._figure(own.value).text
        places.setdefault(own.model, []).append(f"{segment_text(own.segment)} ({figure})")
    if harmed:
        clauses = [f"{model} is clearly worse in {in_words(own)}" for model, own in places.items()]
        return [f"Allowing for the {segments}, {'; '.join(clauses)}."]
    if not places:
        return []
    model, (place, *_) = next(iter(places.items()))
    doubt = ", which may be chance" * bool(is_tested)
    return [f"Of the {segments}, {model} loses most in {place}{doubt}."]


def _about_model(difference: Difference, spec: MetricSpec, *, adjusted: bool) -> str:
    own, base = (
        "undefined" if math.isnan(e.value) else difference._figure(e.value).text
        for e in (difference.model_estimate, difference.baseline_estimate)
    )
    relation = _relation(difference, spec)
    text = f"{difference.model} is {relation} {difference.baseline}: {own} against {base}"
    if math.isnan(difference.value):
        return text
    return f"{text}, a difference of {_value(difference, _tested(difference, adjusted=adjusted))}"


def _relation(difference: Difference, spec: MetricSpec) -> str:
    """A difference is claimed only where both the adjusted test and any interval show it."""
    if math.isnan(difference.value):
        return "not comparable with"
    if math.isnan(difference.pvalue_adjusted):
        return "not tested against"
    is_significant = difference.pvalue_adjusted <= 1 - difference.confidence_level
    if not is_significant or difference.low <= 0 <= difference.high or not difference.value:
        return "not clearly different from"
    if spec.higher_is_better is None:
        return "higher than" if difference.value > 0 else "lower than"
    return "better than" if (difference.value > 0) == spec.higher_is_better else "worse than"


def _tested(difference: Difference, *, adjusted: bool) -> str:
    pvalue = difference.pvalue_adjusted
    if difference._is_at_floor and pvalue < 1:
        bound = difference._pvalue_figure(pvalue).text.removeprefix("<")
        return f", {'Holm ' * adjusted}p < {bound}"
    return "" if math.isnan(pvalue) else f", {'Holm ' * adjusted}{p_is(pvalue)}"


def of_contrast(contrast: Contrast) -> PageContents:
    findings = [_about_gaps(contrast, spec) for spec in contrast._specs]
    pictures = [
        Picture.of(f"Gaps between segments: {name}", contrast, metrics=name)
        for name in contrast.metrics
    ]
    return PageContents("Contrast", findings, pictures, options_of(contrast))


def of_gap(gap: Gap) -> PageContents:
    kind = "over" if gap.is_ratio else "minus"
    subject = f"{gap.metric} in {segment_text(gap.segment)} {kind} that in {_reference(gap)}"
    method = {"method": gap.method, "confidence_level": gap.confidence_level}
    return PageContents("Contrast", [f"The {subject} is {gap:.3g}."], (), method)


def of_gate(gate: Gate) -> PageContents:
    level = gate._checks[0].difference.confidence_level
    pictures = [Picture.of("Each check's loss against its margin", gate)]
    return PageContents("Release gate", [gate._headline()], pictures, {"confidence_level": level})


def of_leaderboard(board: Leaderboard) -> PageContents:
    spec, leaders = board._specs[0], [own.model for own in board if own.rank == 1]
    rivals = [own.model for own in board if own.rank_low == 1 and own.rank > 1]
    outcome = "none of the models has a value"
    if leaders:
        verb = "leads" if len(leaders) == 1 else "lead"
        doubt = f"but {in_words(rivals)} could also be the best" if rivals else "clearly"
        outcome = f"{in_words(leaders)} {verb} the {plural(len(board), 'model')}, {doubt}"
    finding = f"In {spec.name}{direction(spec.higher_is_better)}, {outcome}."
    pictures = [Picture.of("The leaderboard", board)]
    return PageContents("Leaderboard", [finding], pictures, options_of(board))


def _about_gaps(contrast: Contrast, spec: MetricSpec) -> str:
    gaps = [gap for gap in contrast if gap.metric == spec.name]
    level, reference = gaps[0].confidence_level, _reference(gaps[0])
    if all(gap.test == "none" for gap in gaps):
        return f"In {spec.name}, no segment was tested against {reference}."
    clear = [gap for gap in gaps if gap.pvalue_adjusted <= 1 - level]
    allowing = f"at the {percent(1 - level)} level, allowing for {plural(len(gaps), 'segment')}"
    if not clear:
        return f"In {spec.name}, no segment differs clearly from {reference}, {allowing}."
    words = {None: ("lower", "higher"), True: ("worse", "better"), False: ("better", "worse")}
    sides: dict[str, list[str]] = {}
    for gap in clear:
        word = words[spec.higher_is_better][gap.value > gap.is_ratio]
        sides.setdefault(word, []).append(segment_text(gap.segment))
    clauses = " and ".join(f"{word} in {in_words(names)}" for word, names in sides.items())
    return f"Against {reference}, {spec.name} is {clauses}, {allowing}."


def _reference(gap: Gap) -> str:
    return "all the rows" if gap.baseline is None else segment_text(gap.baseline)
