"""From estimates to the lines of a forest plot."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from fasteval._api.result import Findings
from fasteval._api.worst import worst_segments
from fasteval._inputs.errors import InputError
from fasteval._inputs.segments import segment_text
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._present.plots.canvas import Axes, short_name, short_names
from fasteval._present.plots.forest import Entry, draw_forest

_MOST_ENTRIES = 72


def plot_estimates(
    ax: "Axes | None",
    findings: Findings,
    owned: Sequence[tuple[Any, Estimate]],
    metrics: Any,
    judged: Sequence[Estimate] = (),
) -> Axes:
    """`owned` pairs each estimate with its model, which is None where there is only one.

    Of too many segments, those are drawn that are worst in `judged`, or else in `owned`.
    """
    metrics = chosen_metrics(findings, metrics)
    models = list(dict.fromkeys(model for model, _ in owned))
    judged = [own for own in judged or [own for _, own in owned] if own.metric in metrics]
    most = max(_MOST_ENTRIES // (len(metrics) * len(models)) - 1, 0)
    kept = set(worst_segments(findings._specs, judged)[:most])
    segments = [segment for segment in findings.segments if segment in kept]
    found = {(estimate.metric, model, estimate.segment): estimate for model, estimate in owned}
    segment_names = ["(all)", *short_names(map(segment_text, segments))]
    entries = []
    for metric, metric_name in zip(metrics, short_names(metrics), strict=True):
        for model, model_name in zip(models, short_names(models), strict=True):
            path = [metric_name] if model is None else [metric_name, model_name]
            for segment, segment_name in zip([None, *segments], segment_names, strict=True):
                *group, name = [*path, segment_name] if segments else path
                estimate = found[metric, model, segment]
                entries.append(entry_of(": ".join(group), name, estimate, bool(segments)))

    first = owned[0][1]
    caption, reference = "Value", None
    if isinstance(first, Difference):
        caption, reference = f"Difference from {short_name(first.baseline)}", 0
    if any(entry.low <= entry.high for entry in entries):
        caption += f", with {100 * first.confidence_level:.10g}% interval"
    if len(segments) < len(findings.segments):
        shown = f"The worst {len(segments)}" if segments else "None"
        caption += f"\n{shown} of {len(findings.segments):,} segments are shown."
    return draw_forest(ax, entries, caption, reference)


def chosen_metrics(findings: Findings, metrics: Any) -> list[str]:
    if metrics is None:
        return findings.metrics
    several = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    names = list(dict.fromkeys(map(findings._metric, metrics if several else [metrics])))
    if not names:
        raise InputError("`metrics` is empty. Name at least one, or leave it out for all.")
    return names


def entry_of(group: str, name: str, estimate: Estimate, has_segments: bool = False) -> Entry:
    text = estimate._figure(estimate.value).text
    if estimate.low <= estimate.high:
        low, high = estimate._figure(estimate.low), estimate._figure(estimate.high)
        text += f" ({low.text} to {high.text})"
    elif estimate.method != "none" and not math.isnan(estimate.value):
        text += " (no interval)"
    is_overall = has_segments and estimate.segment is None
    return Entry(
        group, name, text, estimate.value, estimate.low, estimate.high, is_overall=is_overall
    )
