"""Metrics of each class, laid out with a row for a class and a column for a metric."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fasteval._api.result import MOST_ROWS_SHOWN, Findings, worst_first
from fasteval._inputs.coded import segment_text
from fasteval._intervals.estimate import Estimate, entry_of
from fasteval._metrics.definition import MetricSpec
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table

Owned = tuple[Any, Estimate]  # with its model, which is None where there is only one


def class_columns(findings: Findings) -> dict[str, tuple[str, MetricSpec]]:
    """By name, the heading and spec of each metric that covers all classes, or averages such."""
    classes = findings._sizes[None].classes
    every = {str(classes.labels[place]) for place in classes.foreground}
    kinds: dict[MetricSpec, list[MetricSpec]] = {}
    for spec in findings._specs:
        if spec.label is not None or spec.average:
            kinds.setdefault(replace(spec, label=None, average=None), []).append(spec)
    found: dict[str, tuple[str, MetricSpec]] = {}
    for specs in kinds.values():
        # Two spellings of one metric would share a cell.
        if every <= {spec.label for spec in specs} and len(set(specs)) == len(specs):
            first = next(spec for spec in specs if spec.label is not None)
            heading = first.name.replace(f"[{first.label}]", "", 1)
            found |= {spec.name: (heading, spec) for spec in specs}
    return found


def class_tables(
    findings: Findings, owned: Sequence[Owned], notes: Sequence[str], *, is_short: bool
) -> list[Table]:
    """The table of classes, and one of any other metrics. `is_short` keeps only the worst rows."""
    columns = class_columns(findings)
    lines: dict[tuple[Any, ...], list[Estimate]] = {}
    for model, own in owned:
        if own.metric in columns:
            spec = columns[own.metric][1]
            lines.setdefault((own.segment, spec.average, spec.label, model), []).append(own)
    segments = {segment: place for place, segment in enumerate(findings._sizes)}
    keys, own_notes = sorted(lines, key=lambda key: (segments[key[0]], key[1] is not None)), []
    if is_short and len(keys) > MOST_ROWS_SHOWN:
        homes = {id(own): key for key, line in lines.items() for own in line}
        ranked = worst_first(findings._specs, (own for line in lines.values() for own in line))
        kept = set(list(dict.fromkeys(homes[id(own)] for own in ranked))[:MOST_ROWS_SHOWN])
        own_notes.append(f"{len(kept)} of {len(keys):,} rows are shown: the worst of each metric.")
        keys = [key for key in keys if key in kept]
    if findings._settings.has_intervals:
        own_notes.append(
            f"In brackets: {100 * findings._settings.confidence_level:.10g}% intervals."
        )
    rows = [_row(findings, key, {columns[e.metric][0]: e for e in lines[key]}) for key in keys]
    blocks = [(segment, average is None) for segment, average, _, _ in keys]
    rules = [i for i in range(1, len(keys)) if blocks[i] != blocks[i - 1]]
    models = {id(own): model for model, own in owned}
    others = [own for _, own in owned if own.metric not in columns]
    others, cut = findings._worst(others) if is_short else (others, [])
    table = Table.from_dicts(
        rows, findings._about_the_data(), [*own_notes, *(() if others else notes)]
    )
    if not others:
        return [replace(table, rules=rules)]
    shown = [
        {"segment": None, "metric": None, "model": _text(models[id(own)])} | own._shown()
        for own in others
    ]
    return [replace(table, rules=rules), findings._table(others, shown, "", [*cut, *notes])]


def _text(model: Any) -> str | None:
    return None if model is None else str(model)


def _row(findings: Findings, key: tuple[Any, ...], cells: dict[str, Estimate]) -> Row:
    segment, average, label, model = key
    first = next(iter(cells.values()))
    place = "(all)" if segment is None else segment_text(segment)
    return {
        "segment": place if findings.segments else None,
        "class": f"({average})" if average else label,
        "model": _text(model),
        "n": first.n if average else first.n_positive,
    } | {heading: Figure(entry_of("", "", own).text) for heading, own in cells.items()}
