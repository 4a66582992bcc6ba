"""The page of `compare`."""

import math
from collections.abc import Sequence
from typing import Any

from fasteval._api.checks import Check, rows_of
from fasteval._api.comparison import Comparison
from fasteval._api.curve_estimate import (
    why_not_probabilities,
)
from fasteval._api.gate_limits import Margin
from fasteval._api.plots import has_both_classes
from fasteval._inputs.coded import segment_text
from fasteval._inputs.errors import plural
from fasteval._intervals.estimate import Difference
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.scales import scale_of
from fasteval._report.contents import (
    Alert,
    PageContents,
    Picture,
    data_of,
    direction,
    in_words,
    options_of,
)
from fasteval._report.counts import CAPTIONS, MATRIX, RISK_KINDS, SCORE_KINDS, miscalibration
from fasteval._report.estimates import (
    MOST_ALERTS,
    about_test,
    figure,
    grouped,
    judged,
    key_of,
    note_on,
    overall_forests,
    row_of_difference,
    segment_forests,
    segment_name,
    timelines,
    verdict_on,
    with_interval,
    with_p,
    worse_side,
)
from fasteval._report.forest import Block, Forest, Row

_MOST_MODELS_DESCRIBED, _MOST_MODELS_DRAWN = 2, 6


def of_comparison(cmp: Comparison) -> PageContents:
    """The first metric that names no class leads. Others get a sentence only for a clear loss."""
    harmed = {spec.name: _harmed(cmp, spec) for spec in cmp._specs}
    worse = {
        s.name for s in cmp._specs for m in cmp.models if verdict_on(cmp[m, s.name], s) == "worse"
    }
    first, *others = sorted(cmp._specs, key=lambda spec: spec.label is not None)
    others = [spec for spec in others if spec.name in worse or harmed[spec.name]]
    alerts = [
        Alert("warning", _about_metric(cmp, spec, harmed[spec.name]))
        if spec.name in worse
        else Alert(
            "warning",
            f"In {spec.name}{direction(spec.higher_is_better)}, {_losses(harmed[spec.name])}.",
        )
        for spec in others[:MOST_ALERTS]
    ]
    if rest := [spec.name for spec in others[MOST_ALERTS:]]:
        alerts.append(Alert("warning", f"There are also clear losses in {in_words(rest)}."))
    pictures = []
    if cmp._outlines and has_both_classes(next(iter(cmp._outlines.values()))):
        kept = {model: cmp._rows_of(model) for model in cmp._kept}
        is_few, kinds = 0 < len(kept) <= _MOST_MODELS_DRAWN, SCORE_KINDS[:2]
        if kept and not any(map(why_not_probabilities, kept.values())):
            kinds = [kind for kind in RISK_KINDS if is_few or kind != "distribution"]
            for model, ranked in kept.items() if is_few else ():
                alerts += miscalibration(f"the scores of {model}", ranked, cmp._settings)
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
        [*timelines(cmp), *pictures],
        options_of(cmp),
        status="warning" if first.name in worse or harmed[first.name] else "",
        alerts=alerts,
        forests=_forests(cmp, [own for part in harmed.values() for own in part]),
        data=data_of(cmp),
    )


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


def _about_model(difference: Difference, spec: MetricSpec, *, adjusted: bool) -> str:
    own, base = (
        "undefined" if math.isnan(e.value) else difference._figure(e.value).text
        for e in (difference.model_estimate, difference.baseline_estimate)
    )
    relation = _relation(difference, spec)
    text = f"{difference.model} is {relation} {difference.baseline}: {own} against {base}"
    if math.isnan(difference.value):
        return text
    tested = about_test(difference, adjusted=adjusted)
    return f"{text}, a difference of {with_interval(difference, tested)}"


def _relation(difference: Difference, spec: MetricSpec) -> str:
    verdict = verdict_on(difference, spec)
    words = {"not comparable": "with", "not tested": "against", "not clearly different": "from"}
    return f"{verdict} {words.get(verdict, 'than')}"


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


def _forests(cmp: Comparison, worse: Sequence[Difference]) -> list[Forest]:
    specs, bad, models = {s.name: s for s in cmp._specs}, set(map(key_of, worse)), cmp.models

    def row_of_whole(name: Any, own: Difference) -> Row:
        row = with_p(row_of_difference(name, own), own, len(models) > 1)
        return judged(row, verdict_on(own, specs[own.metric]))

    def by_metric(shown: list[Difference]) -> list[Block]:
        blocks = []
        for metric, differences in grouped(shown, lambda own: own.metric).items():
            rows = [row_of_whole(own.model, own) for own in differences]
            blocks.append(Block(metric, rows, note_on(specs[metric]), worse_side(specs[metric])))
        return blocks

    def by_scale(shown: list[Difference]) -> list[Block]:
        blocks = []
        for differences in grouped(shown, lambda own: scale_of(specs[own.metric])).values():
            spec = specs[differences[0].metric]
            rows = [row_of_whole(d.metric, d)._replace(note=note_on(spec)) for d in differences]
            blocks.append(Block("", rows, "", worse_side(spec)))
        return blocks

    def of_segments(shown: list[Difference]) -> Block:
        spec, rows = specs[shown[0].metric], []
        for own in shown:
            row = row_of_difference(segment_name(own), own, n=f"{own.n:,}")
            row = row._replace(is_overall=own.segment is None)
            is_worse = verdict_on(own, spec) == "worse" if row.is_overall else key_of(own) in bad
            rows.append(judged(row, "worse") if is_worse else row)
        heading = spec.name + f": {shown[0].model}" * (len(models) > 1)
        return Block(heading, rows, note_on(spec), worse_side(spec))

    legend = f"A difference is {'a model' if models[1:] else models[0]} minus {cmp.baseline}."
    listed = [cmp[model, name] for name in specs for model in models]
    title, subject = f"Differences from {cmp.baseline}", "model" if models[1:] else "metric"
    overall = overall_forests(
        cmp, title, subject, legend, by_metric if models[1:] else by_scale, listed
    )
    legend += " A segment is marked if its loss is clear, allowing for their number." * bool(bad)
    return overall + segment_forests(cmp, legend, list(cmp), bad, of_segments)
