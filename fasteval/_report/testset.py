"""The pages of `evaluate` and `compare`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fasteval._api.checks import Check, rows_of
from fasteval._api.comparison import Comparison
from fasteval._api.contrast import Contrast
from fasteval._api.curve_estimate import (
    curve_estimate,
    point_of,
    why_not_probabilities,
    without_band,
)
from fasteval._api.evaluation import Evaluation
from fasteval._api.gate_limits import Margin
from fasteval._api.leaderboard import Leaderboard
from fasteval._api.plots import has_both_classes, lines_over_time
from fasteval._api.point import Point
from fasteval._api.result import worst_segments
from fasteval._engine.ranked import RankedRows
from fasteval._engine.task import Settings
from fasteval._inputs.coded import segment_text
from fasteval._inputs.errors import InputError, plural
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.gaps import Gap
from fasteval._intervals.pooled import Pooled
from fasteval._metrics.definition import MetricSpec
from fasteval._report.contents import (
    Alert,
    PageContents,
    Picture,
    attributes,
    data_of,
    direction,
    in_words,
    number,
    options_of,
    p_is,
    percent,
)
from fasteval._report.counts import CAPTIONS, MATRIX, THRESHOLDS
from fasteval._report.estimates import (
    figure,
    forests_of_comparison,
    forests_of_contrast,
    forests_of_evaluation,
    forests_of_leaderboard,
    grouped,
    verdict_on,
    worse_side,
)

_MOST_MODELS_DESCRIBED, _MOST_MODELS_DRAWN, _MOST_SEGMENTS_DRAWN, _MOST_ALERTS = 2, 6, 8, 3
_MOST_TIMELINES = 3
_RISK_KINDS: Sequence[str] = ("calibration", "roc", "distribution", "decision", "precision_recall")
_SCORE_KINDS: Sequence[str] = ("roc", "precision_recall", "distribution")
# Miscalibration is marked if the odds are off by this factor, and the probability by this much.
_MARKED_ODDS, _MARKED_GAP = 1.5, 0.05


def of_evaluation(ev: Evaluation) -> PageContents:
    spec, threshold = ev._specs[0], ev.options["threshold"]
    data = ev._about_the_data() + ", weighted" * ev.options["sample_weight"]
    findings = [
        f"On {data}, {spec.name}{direction(spec.higher_is_better)} is {_value(ev[spec.name])}."
    ]
    findings += _across_segments(ev, spec.name)
    worse, pictures = _worse_segments(ev), []
    alerts = [_about_worse(ev, gaps) for gaps in grouped(worse, lambda gap: gap.metric).values()][
        :_MOST_ALERTS
    ]
    bands: dict[str, Any] = {}
    if (outline := ev._outline()) is not None and has_both_classes(outline):
        ranked = ev._rows_by_score("A curve")
        if (point := point_of(threshold, ranked)) is not None:
            findings.insert(0, _at_threshold(ev, point))
        with suppress(InputError):  # There is none without resamples, for example.
            bands["roc"] = ev.roc_band()
        if not why_not_probabilities(ranked):
            bands |= {kind: ev.curve(kind) for kind in ("calibration", "decision")}
            alerts += _miscalibration("the scores", ranked, ev._settings)
        kinds = _RISK_KINDS if "calibration" in bands else _SCORE_KINDS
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
        [*_timelines(ev), *pictures],
        options_of(ev),
        warnings=[text for band in bands.values() for text in band.warnings],
        alerts=alerts,
        forests=forests_of_evaluation(ev, worse),
        data=data_of(ev),
    )


def of_comparison(cmp: Comparison) -> PageContents:
    """The first metric leads. Another gets a sentence only if a model is clearly worse in it."""
    harmed = {spec.name: _harmed(cmp, spec) for spec in cmp._specs}
    worse = {
        s.name for s in cmp._specs for m in cmp.models if verdict_on(cmp[m, s.name], s) == "worse"
    }
    first, *others = cmp._specs
    others = [spec for spec in others if spec.name in worse or harmed[spec.name]]
    alerts = [
        Alert("warning", _about_metric(cmp, spec, harmed[spec.name]))
        if spec.name in worse
        else Alert(
            "warning",
            f"In {spec.name}{direction(spec.higher_is_better)}, {_losses(harmed[spec.name])}.",
        )
        for spec in others[:_MOST_ALERTS]
    ]
    if rest := [spec.name for spec in others[_MOST_ALERTS:]]:
        alerts.append(Alert("warning", f"There are also clear losses in {in_words(rest)}."))
    pictures = []
    if cmp._outlines and has_both_classes(next(iter(cmp._outlines.values()))):
        kept = {model: cmp._rows_of(model) for model in cmp._kept}
        is_few, kinds = 0 < len(kept) <= _MOST_MODELS_DRAWN, _SCORE_KINDS[:2]
        if kept and not any(map(why_not_probabilities, kept.values())):
            kinds = [kind for kind in _RISK_KINDS if is_few or kind != "distribution"]
            for model, ranked in kept.items() if is_few else ():
                alerts += _miscalibration(f"the scores of {model}", ranked, cmp._settings)
        point = cmp.options["threshold"] if kept else None
        pictures = [Picture.of(CAPTIONS[kind], cmp, kind=kind, point=point) for kind in kinds]
    pictures += [
        Picture.of(f"{model}. {MATRIX}", matrix)
        for model, matrix in cmp._confusions.items()
        if len(cmp._confusions) <= _MOST_MODELS_DRAWN and matrix._has_picture()
    ]
    return PageContents(
        "Comparison",
        [_about_metric(cmp, first, harmed[first.name])],
        [*_timelines(cmp), *pictures],
        options_of(cmp),
        status="warning" if first.name in worse or harmed[first.name] else "",
        alerts=alerts,
        forests=forests_of_comparison(cmp, [own for part in harmed.values() for own in part]),
        data=data_of(cmp),
    )


def _timelines(result: Evaluation | Comparison | Contrast) -> list[Picture]:
    """Each of the first metrics over time, if the segments are times."""
    pictures = []
    for metric in result.metrics[:_MOST_TIMELINES] if result.segments else ():
        owned = [
            (own.model if type(own) is Difference else None, own)
            for own in result
            if own.metric == metric
        ]
        if lines_over_time(owned):
            pictures.append(Picture.of(f"{metric} over time", result, metrics=metric))
    return pictures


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


def _miscalibration(whose: str, ranked: RankedRows, settings: Settings) -> list[Alert]:
    """Name the dot of the calibration plot that is most clearly off, if any is far off.

    The curve must agree with its dot, since a smoother can stray where the rows are few.
    """
    curve = without_band(ranked, settings, "calibration")
    x, seen = curve._binned_points or np.empty((2, 0))
    odds, due = seen * (1 - x), x * (1 - seen)
    least = min(_MARKED_GAP, curve.prevalence / 2, (1 - curve.prevalence) / 2)
    is_marked = (np.maximum(odds, due) > _MARKED_ODDS * np.minimum(odds, due)) & (
        abs(seen - x) >= least
    )
    if not is_marked.any():
        return []
    band = curve_estimate(ranked, settings, "calibration", simultaneous=True)
    low, high = (np.interp(x, band.x, bound) for bound in (band.low, band.high))
    beyond = np.where(is_marked, np.where(seen > x, low - x, x - high), np.nan)
    if not (beyond > 0).any():
        return []
    at = int(np.nanargmax(beyond))
    digits = max(-1 - math.floor(math.log10(abs(seen[at] - x[at]))), 0)
    text = (
        f"As probabilities, {whose} are markedly miscalibrated: where they average "
        f"{x[at]:.{digits}%}, {seen[at]:.{digits}%} of the rows are positive."
    )
    return [Alert("warning", text)]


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


def _about_metric(cmp: Comparison, spec: MetricSpec, harmed: Sequence[Difference]) -> str:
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
    return " ".join([f"{start}, {'; '.join(clauses)}.", *_about_segments(cmp, spec, harmed)])


def _in_segments(cmp: Comparison, spec: MetricSpec) -> list[Difference]:
    return [cmp._differences[m, spec.name, own] for own in cmp.segments for m in cmp.models]


def _is_tested(cmp: Comparison) -> bool:
    return bool(cmp._settings.n_resamples or cmp._settings.is_analytic)


def _harmed(cmp: Comparison, spec: MetricSpec) -> list[Difference]:
    """The segments' differences at which a gate with no margin would stop a model."""
    if not cmp.segments or spec.higher_is_better is None or not _is_tested(cmp):
        return []
    parts = _in_segments(cmp, spec)
    checks = [Check.of(cmp, spec, d, cmp[d.model, spec.name], Margin(0, False)) for d in parts]
    return [own for own, row in zip(parts, rows_of(checks), strict=True) if row["blocks"]]


def _about_segments(cmp: Comparison, spec: MetricSpec, harmed: Sequence[Difference]) -> list[str]:
    """Name the segments that are harmed, or else the worst."""
    segments = plural(len(cmp.segments), "segment")
    if harmed:
        return [f"Allowing for the {segments}, {_losses(harmed)}."]
    losing = [own for own in _in_segments(cmp, spec) if worse_side(spec) * own.value > 0]
    if not losing:
        return []
    worst = max(losing, key=lambda own: abs(own.value))
    doubt = ", which may be chance" * _is_tested(cmp)
    return [f"Of the {segments}, {worst.model} loses most in {_place(worst)}{doubt}."]


def _losses(harmed: Sequence[Difference]) -> str:
    ranked = sorted(harmed, key=lambda own: -math.inf if own._is_lost else -abs(own.value))
    return "; ".join(
        f"{model} is clearly worse in {in_words(list(map(_place, own)))}"
        for model, own in grouped(ranked, lambda own: own.model).items()
    )


def _place(own: Difference) -> str:
    return f"{segment_text(own.segment)} ({figure(own, own.value)})"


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
    verdict = verdict_on(difference, spec)
    words = {"not comparable": "with", "not tested": "against", "not clearly different": "from"}
    return f"{verdict} {words.get(verdict, 'than')}"


def _tested(difference: Difference, *, adjusted: bool) -> str:
    pvalue = difference.pvalue_adjusted
    if difference._is_at_floor and pvalue < 1:
        bound = difference._pvalue_figure(pvalue).text.removeprefix("<")
        return f", {'Holm ' * adjusted}p < {bound}"
    return "" if math.isnan(pvalue) else f", {'Holm ' * adjusted}{p_is(pvalue)}"


def of_contrast(contrast: Contrast) -> PageContents:
    first, *others = contrast._specs
    specs = {spec.name: spec for spec in contrast._specs}
    worse = {gap.metric for gap in contrast if verdict_on(gap, specs[gap.metric]) == "worse"}
    others = sorted(others, key=lambda spec: spec.name not in worse)[:_MOST_ALERTS]
    return PageContents(
        "Contrast",
        [
            _about_gaps(contrast, spec)
            for spec in (first, *others)
            if spec is first or spec.name not in worse
        ],
        _timelines(contrast),
        method=options_of(contrast),
        status="warning" if first.name in worse else "",
        alerts=[Alert("warning", _about_gaps(contrast, s)) for s in others if s.name in worse],
        forests=forests_of_contrast(contrast, _reference(next(iter(contrast)))),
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
    rivals = [own.model for own in board if own.rank_low == 1 and own.rank > 1]
    outcome = "none of the models has a value"
    if leaders:
        verb = "leads" if len(leaders) == 1 else "lead"
        doubt = f"but {in_words(rivals)} could also be the best" if rivals else "clearly"
        outcome = f"{in_words(leaders)} {verb} the {plural(len(board), 'model')}, {doubt}"
    finding = f"In {spec.name}{direction(spec.higher_is_better)}, {outcome}."
    return PageContents(
        "Leaderboard",
        [finding],
        method=options_of(board),
        forests=forests_of_leaderboard(board),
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
