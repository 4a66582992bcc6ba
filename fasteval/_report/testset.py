"""The pages of `evaluate` and `compare`."""

import math
from contextlib import suppress
from typing import Any

from fasteval._api.comparison import Comparison
from fasteval._api.curve_plots import has_both_classes
from fasteval._api.evaluation import Evaluation
from fasteval._api.result import Findings
from fasteval._inference.estimate import Difference, Estimate
from fasteval._inputs.errors import InputError, plural
from fasteval._metrics.definition import MetricSpec
from fasteval._report.contents import (
    Contents,
    Picture,
    attributes,
    direction,
    in_words,
    p_is,
    percent,
)
from fasteval._report.counts import PRECISION_RECALL, ROC, THRESHOLDS, about_point

_MOST_MODELS_DESCRIBED = 2


def of_evaluation(ev: Evaluation) -> Contents:
    spec = ev._specs[0]
    data = ev._about_the_data() + ", weighted" * ev.options["sample_weight"]
    findings = [
        f"On {data}, {spec.name}{direction(spec.higher_is_better)} is {_value(ev[spec.name])}."
    ]
    findings += _across_segments(ev, spec.name)
    pictures = _forests(ev, "estimates", "Estimates")
    band = point = None
    if (outline := ev._outline()) is not None and has_both_classes(outline):
        with suppress(InputError):  # as without resamples
            band = ev.roc_band()
        with suppress(InputError):
            point = ev.best_threshold()
            findings.append(about_point(point))
        pictures = [
            Picture.of(ROC, ev, kind="roc", band=band, point=point),
            Picture.of(PRECISION_RECALL, ev, kind="precision_recall", point=point),
            *pictures,
            Picture.of(THRESHOLDS, ev, kind="threshold", point=point),
        ]
    extras = [point] if point else []
    warned = band.warnings if band else ()
    return Contents("Evaluation", findings, pictures, _method(ev), extras, warned)


def of_comparison(cmp: Comparison) -> Contents:
    findings = [_about_metric(cmp, spec) for spec in cmp._specs]
    pictures = _forests(cmp, "differences", "Differences from the baseline")
    pictures += _forests(cmp, "estimates", "Each model's own values")
    if cmp._outlines and has_both_classes(next(iter(cmp._outlines.values()))):
        pictures.append(Picture.of("The ROC curves", cmp, kind="roc"))
        pictures.append(Picture.of(PRECISION_RECALL, cmp, kind="precision_recall"))
    return Contents("Comparison", findings, pictures, _method(cmp))


def of_estimate(estimate: Estimate) -> Contents:
    where = "" if estimate.segment is None else f" of the segment {estimate.segment}"
    subject, tested = estimate.metric, ""
    if isinstance(estimate, Difference):
        subject = f"{estimate.metric} of {estimate.model} minus that of {estimate.baseline}"
        tested = _tested(estimate, adjusted=estimate.pvalue_adjusted > estimate.pvalue)
    finding = (
        f"On {plural(estimate.n, 'observation')}{where}, {subject} is {_value(estimate, tested)}."
    )
    method = attributes(estimate, "method", "confidence_level")
    return Contents("Estimate", [finding], (), method | {"n_resamples": len(estimate.replicates)})


def _method(findings: Findings) -> dict[str, Any]:
    return findings.options | {"rng": findings.seed}


def _forests(findings: Findings, kind: str, caption: str) -> list[Picture]:
    """Metrics share a picture only where they are few lines on one scale."""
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
        ends = (f"{_value(e)} in {e.segment}" for e in (defined[0], defined[-1]))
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
    return f"{start}, {'; '.join(clauses)}."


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
