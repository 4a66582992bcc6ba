"""Plots of estimates and of curves."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from fasteval._api.point import Point
from fasteval._api.result import Findings, worst_segments
from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import MISSING_SEGMENT, segment_text
from fasteval._inputs.errors import InputError
from fasteval._inputs.periods import as_time
from fasteval._intervals.estimate import Difference, Estimate, entry_of
from fasteval._metrics.confusion import Confusion, label_metric
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import RATES, expanded, parse_metrics
from fasteval._metrics.scales import Reference, reference_of, scale_of
from fasteval._show.plots import curves
from fasteval._show.plots.canvas import Axes, draw_forest, short_name, short_names
from fasteval._show.plots.timeline import MOST_SERIES, Series, draw_timeline
from fasteval._show.table import format_number

_MOST_ENTRIES = 72

CURVE_KINDS = ("roc", "precision_recall", "threshold")

_MOST_DOTS = 50
_MOST_EVALUATED = 100_000
_FROM_AN_END = np.geomspace(1e-12, 1, 15_000)  # shares of a range, each 0.2% above the last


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
    first = owned[0][1]
    caption, reference = "Value", None
    if isinstance(first, Difference):
        caption, reference = f"Difference from {short_name(first.baseline)}", 0
    chosen = [(model, own) for model, own in owned if own.metric in metrics]
    if drawn := plot_over_time(ax, findings, chosen, caption, reference):
        return drawn
    judged = [own for own in judged or [own for _, own in owned] if own.metric in metrics]
    most = max(_MOST_ENTRIES // (len(metrics) * len(models)) - 1, 0)
    kept = set(worst_segments(findings._specs, judged)[:most])
    segments = [segment for segment in findings.segments if segment in kept]
    found = {(estimate.metric, model, estimate.segment): estimate for model, estimate in owned}
    segment_names = ["(all)", *short_names(map(segment_text, segments))]
    entries, specs = [], {spec.name: spec for spec in findings._specs}
    for metric, metric_name in zip(metrics, short_names(metrics), strict=True):
        for model, model_name in zip(models, short_names(models), strict=True):
            path = [metric_name] if model is None else [metric_name, model_name]
            for segment, segment_name in zip([None, *segments], segment_names, strict=True):
                *group, name = [*path, segment_name] if segments else path
                estimate = found[metric, model, segment]
                entry = entry_of(": ".join(group), name, estimate, bool(segments))
                at = reference_for(findings, specs[metric], estimate).value
                entries.append(entry._replace(scale=scale_of(specs[metric]), reference=at))
    if any(entry.low <= entry.high for entry in entries):
        caption += f", with {100 * first.confidence_level:.10g}% interval"
    if reference is None and any(math.isfinite(entry.reference) for entry in entries):
        caption += "\nA dotted line marks chance, or else the ideal."
    if len(segments) < len(findings.segments):
        shown = f"The worst {len(segments)}" if segments else "None"
        caption += f"\n{shown} of {len(findings.segments):,} segments are shown."
    return draw_forest(ax, entries, caption, reference)


def reference_for(findings: Findings, spec: MetricSpec, own: Estimate) -> Reference:
    """A result keeps its classes' sizes but not their weights, so weighted shares are unknown."""
    sizes = findings._sizes[own.segment]
    if sizes.is_weighted or not own.n:
        return reference_of(spec)
    prevalence, counts = (own.n_positive or 0) / own.n, sizes.observations
    # A threshold, or one column of scores, may set one class of many against the rest.
    is_whole = len(counts) == 2 or sizes.classes.positive is None
    is_known = is_whole and not sizes.classes.is_multilabel and not sizes.classes.background
    shares = (counts / counts.sum()).tolist() if is_known else ()
    return reference_of(spec, prevalence, shares)


def lines_over_time(owned: Sequence[tuple[Any, Estimate]]) -> dict[Any, dict[Any, Estimate]]:
    """Estimates by metric, model and other columns, and then by time, if a few lines show them."""
    lines: dict[tuple[Any, ...], dict[Any, Estimate]] = {}
    for model, own in owned:
        parts = own.segment if isinstance(own.segment, tuple) else (own.segment,)
        times = [time for time in map(as_time, parts) if time]
        if len(times) == 1:
            others = (part for part in parts if not as_time(part))
            lines.setdefault((own.metric, model, *others), {})[times[0]] = own
        elif own.segment is not None and (times or MISSING_SEGMENT not in parts):
            return {}
    kinds = {(type(t), getattr(t, "tzinfo", None) is None) for own in lines.values() for t in own}
    if len(kinds) != 1 or len(lines) > MOST_SERIES or max(map(len, lines.values())) < 2:
        return {}
    return lines


def plot_over_time(
    ax: "Axes | None",
    findings: Findings,
    owned: Sequence[tuple[Any, Estimate]],
    y_label: str,
    reference: float | None,
) -> "Axes | None":
    """Draw the `lines_over_time`, if there are any."""
    if not (lines := lines_over_time(owned)):
        return None
    scales, specs = dict[Any, list[Series]](), {spec.name: spec for spec in findings._specs}
    overall = {(own.metric, model): own.value for model, own in owned if own.segment is None}
    for key, points in lines.items():
        label = ", ".join(short_name(part) for part in key if part is not None)
        figures = [(e.value, e.low, e.high) for e in map(points.__getitem__, sorted(points))]
        line = overall.get(key[:2], math.nan) if reference is None else reference
        series = Series(label, sorted(points), np.transpose(figures), line)
        scales.setdefault(scale_of(specs[key[0]]), []).append(series)
    if any(own.low <= own.high for _, own in owned):
        y_label += f", with {100 * owned[0][1].confidence_level:.10g}% interval"
    period = findings._options["period"]
    caption = f"Start of the {period}" if period else "Time"
    has_undated = sum(map(len, lines.values())) < sum(e.segment is not None for _, e in owned)
    caption += "\nRows that have no time are not shown." * has_undated
    caption += "\nA dotted line is the value on all rows." * (reference is None)
    return draw_timeline(ax, list(scales.values()), y_label, caption)


def chosen_metrics(findings: Findings, metrics: Any) -> list[str]:
    if metrics is None:
        return findings.metrics
    several = isinstance(metrics, Iterable) and not isinstance(metrics, str)
    names = list(dict.fromkeys(map(findings._metric, metrics if several else [metrics])))
    if not names:
        raise InputError("`metrics` is empty. Name at least one, or leave it out for all.")
    return names


class Plottable(Protocol):
    """What the plots read of a `Curve`."""

    @property
    def thresholds(self) -> Array | None: ...
    @property
    def tpr(self) -> Array: ...
    @property
    def fpr(self) -> Array: ...
    @property
    def _tp(self) -> Array: ...
    @property
    def _fp(self) -> Array: ...
    @property
    def _positives(self) -> Array: ...
    @property
    def _negatives(self) -> Array: ...
    @property
    def _classes(self) -> Classes: ...
    def _confusion(self, points: Any) -> Confusion: ...
    def __len__(self) -> int: ...


def plot_curves(
    ax: "Axes | None",
    kind: str,
    named: Sequence[tuple[Any, Plottable, float | Estimate | None]],
    *,
    metrics: Any = None,
    point: Point | Sequence[Point | None] | None = None,
    ribbon: curves.Ribbon | None = None,
) -> Axes:
    """`named` holds each model's label, its curve, and the area under that if it is known.

    `point` is on the first curve, unless there is one for each.
    """
    points = point if isinstance(point, Sequence) else [point, *[None] * (len(named) - 1)]
    refuse_unless(kind, ("threshold",), metrics=metrics)
    first = named[0][1]
    require_both_classes(first)
    if kind == "threshold":
        return _plot_thresholds(ax, named[0][0], first, metrics, points[0])
    names = short_names("" if label is None else label for label, _, _ in named)
    lines = [
        _line(kind, _legend(kind, name, area), curve)._replace(mark=_mark(kind, own))
        for name, (_, curve, area), own in zip(names, named, points, strict=True)
    ]
    if kind == "roc":
        return curves.draw_roc(ax, lines, ribbon)
    prevalence = float(np.mean(first._positives / (first._positives + first._negatives)))
    return curves.draw_precision_recall(ax, lines, prevalence, ribbon)


def refuse_unless(kind: str, kinds: Sequence[str], **options: Any) -> None:
    """An option that would be ignored is an error."""
    for name, value in options.items():
        if value is not None and kind not in kinds:
            raise InputError(
                f"`{name}` has no effect where `kind` is {kind!r}. Leave it out, or set `kind` to "
                f"{' or '.join(map(repr, kinds))}."
            )


def has_both_classes(curve: Plottable) -> bool:
    return bool(curve._positives.all() and curve._negatives.all())


def require_both_classes(curve: Plottable) -> None:
    if not has_both_classes(curve):
        absent = "negative" if curve._positives.all() else "positive"
        raise InputError(f"There is no curve to draw: no row is truly {absent}. Give both classes.")


def _legend(kind: str, name: str, area: float | Estimate | None) -> str:
    if area is None:
        return name or ("ROC curve" if kind == "roc" else "Precision-recall curve")
    value = float(area)
    digits = 3 if value == 1 or 0.01 <= value < 0.9995 else 5
    text = f"{'AUC' if kind == 'roc' else 'AP'} {format_number(value, digits)}"
    if isinstance(area, Estimate) and area.low <= area.high:
        text += f" [{format_number(area.low, digits)}, {format_number(area.high, digits)}]"
    return f"{name} ({text})" if name else text


def _mark(kind: str, point: Point | None) -> curves.Mark | None:
    if point is None:
        return None
    if kind == "roc":
        return curves.Mark(point_label(point), 1 - point.specificity, point.sensitivity)
    tp, fp = np.array([point.confusion.tp, point.confusion.fp])
    return curves.Mark(point_label(point), point.sensitivity, float(ratio(tp, tp + fp)))


def point_label(point: Point) -> str:
    at = f"point {point.index}" if point.threshold is None else point.threshold
    # A threshold such as 0.99999 is not rounded to 1, which would be a very different classifier.
    if isinstance(at, float) and float(f"{at:.4g}") not in (at, 1):
        at = f"about {at:.4g}"
    if not point.criterion:
        return f"Threshold: {short_name(at)}"
    return f"Best threshold ({short_name(point.criterion)}): {short_name(at)}"


def _line(kind: str, label: str, curve: Plottable) -> curves.Line:
    tpr = curve.tpr
    x, y = (curve.fpr, tpr) if kind == "roc" else (tpr, ratio(curve._tp, curve._tp + curve._fp))
    dots = None
    if curve._positives.ndim:
        # A family of separate classifiers is joined in the same order as for its area.
        dots = (x, y) if len(x) <= _MOST_DOTS else None
        order = np.lexsort((y if kind == "roc" else -y, x.round(14)))
        x, y = np.append(0, x[order]), np.append(0 if kind == "roc" else np.nan, y[order])
        x, y = (np.append(x, 1), np.append(y, 1)) if kind == "roc" else (x, y)
    if kind != "roc":
        # Precision is undefined until a row is predicted positive, so the line starts level.
        start = int(np.isnan(y).argmin())
        y[:start] = y[start]
    return curves.Line(label, x, y, dots)


def _plot_thresholds(
    ax: "Axes | None", label: Any, curve: Plottable, metrics: Any, point: Point | None
) -> Axes:
    asked = parse_metrics(RATES if metrics is None else metrics)
    specs = expanded(asked, curve._classes)
    for spec in specs:
        if spec.needs != "labels":
            raise InputError(
                f"{spec.name!r} does not change with the threshold. Give label metrics as "
                "`metrics`, such as 'precision' or 'f1'."
            )
    if curve.thresholds is None or curve.thresholds.dtype.kind not in "biufO":
        raise InputError("This curve has no numbers as `thresholds`. Give them to fasteval.Curve.")
    points = _landmarks(curve)
    x = curve.thresholds[points].astype(float)
    order = np.argsort(x, kind="stable")
    falls = bool(len(x) > 1 and x[0] == -np.inf < x[-1])  # A low score then predicts positive.
    order = order[np.isfinite(x[order])]
    confusion, panels = curve._confusion(points[order]), dict[Any, dict[str, curves.Line]]()
    names = short_names(spec.name for spec in specs)
    for name, spec in zip(names, specs, strict=True):
        values = label_metric(confusion, spec)
        y = np.where(np.isfinite(values), values, np.nan)
        dots = (x[order], y) if len(y) <= _MOST_DOTS else None
        text = name if label is None else f"{short_name(label)}: {name}"
        # Rates that run in opposite ways still cross on one axis, as a trade-off should.
        scale = spec.bounds if spec.bounds == (0, 1) else scale_of(spec)
        panels.setdefault(scale, {})[name] = curves.Line(text, x[order], y, dots)
    mark = None
    if point is not None and point.threshold is not None:
        mark = point_label(point), float(point.threshold)
    return curves.draw_thresholds(ax, list(panels.values()), mark, falls=falls)


def _landmarks(curve: Plottable) -> Array:
    """The points to draw. Between them no count moves by 0.2%, so no metric moves visibly."""
    if len(curve) <= _MOST_EVALUATED or curve._positives.ndim:
        return np.arange(len(curve))
    shares = np.concatenate([_FROM_AN_END, 1 - _FROM_AN_END])
    found = [np.array([1, 2, len(curve)])]
    for counts in (curve._tp, curve._fp):
        marks = (shares * counts[-1]).astype(counts.dtype)
        found += [counts.searchsorted(marks, "left"), counts.searchsorted(marks, "right")]
    after = np.concatenate(found)
    return np.unique(np.concatenate([after - 1, after]).clip(0, len(curve) - 1))
