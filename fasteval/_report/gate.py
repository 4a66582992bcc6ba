"""The page of a release gate. It shows differences, as a comparison does, and never flips them."""

import math
from collections.abc import Sequence
from typing import Any

from fasteval._api.checks import Check
from fasteval._api.gate import Gate
from fasteval._inputs.errors import plural
from fasteval._report.contents import Alert, PageContents, about_data, in_words
from fasteval._report.estimates import (
    MOST_OPEN,
    figure,
    grouped,
    row_of_difference,
    segment_name,
)
from fasteval._report.forest import MOST_ROWS, Block, Forest, Row, Status

_STATUS: dict[str, Status] = {"fail": "bad", "inconclusive": "doubt", "pass": "good"}
_MOST_DESCRIBED, _MOST_UNSETTLED_OPEN = 3, 3


def of_gate(gate: Gate) -> PageContents:
    ranked, baseline = gate._worst_first(), gate._rows[0]["baseline"]
    blocking = [pair for pair in ranked if pair[1]["blocks"]]
    suspect = [pair for pair in ranked if not pair[1]["blocks"] and _is_beyond(pair[0])]
    alerts = [_about(gate, *pair) for pair in [*blocking, *suspect][:_MOST_DESCRIBED]]
    findings = [gate._headline(), _counts(gate)]
    if len(gate.models) > 1:
        alone = "; ".join(f"{model}: {gate[model].verdict}" for model in gate.models)
        findings.append(f"Each model alone: {alone}.")
    unsettled = [p for p in ranked if p[1]["verdict"] != "pass" and not p[1]["blocks"]]
    if names := list(dict.fromkeys(segment_name(check.difference) for check, _ in unsettled)):
        findings.append(f"Too small to tell, and so not blocking: {in_words(names)}.")

    legend = (
        f"A difference is the challenger minus {baseline}. The solid line is the limit that its "
        "margin sets, and the hatched side is beyond it. A check passes if its worst case is "
        "within the limit, and fails if its best case, allowing for all the checks, is beyond it. "
        "A thin line extends the interval to that case."
    )
    forests = [_forest(gate, "Checks", ranked[:MOST_ROWS], legend)]
    if len(ranked) > MOST_OPEN:
        decisive = [pair for pair in ranked if pair[1]["blocks"] or pair[1]["segment"] is None]
        chosen = [*decisive, *unsettled[:_MOST_UNSETTLED_OPEN]][:MOST_OPEN]
        legend += f" These are {len(chosen):,} of {len(ranked):,} checks."
        first = _forest(gate, "The checks that matter most", chosen, legend)
        forests = [first, forests[0].folded(len(ranked))]
    return PageContents(
        "Release gate",
        findings,
        method={"confidence_level": gate._checks[0].difference.confidence_level},
        status=_STATUS[gate.verdict],
        alerts=alerts,
        forests=forests,
        data=about_data(gate._notes),
        has_tables=False,
    )


def _is_beyond(check: Check) -> bool:
    """Whether its own interval, which allows for no other check, lies wholly beyond the limit."""
    own = check.difference
    return min(check.sign * own.low, check.sign * own.high) > check.margin


def _counts(gate: Gate) -> str:
    rows = grouped(gate._rows, lambda row: row["verdict"])
    words = {"fail": "failed", "inconclusive": "could not be settled", "pass": "passed"}
    counts = [f"{len(rows[verdict]):,} {words[verdict]}" for verdict in words if verdict in rows]
    return f"Of {plural(len(gate._rows), 'check')}, {in_words(counts)}."


def _about(gate: Gate, check: Check, row: dict[str, Any]) -> Alert:
    own = check.difference
    where = "on all rows" if own.segment is None else f"in {segment_name(own)}"
    before, after = (figure(own, e.value) for e in (own.baseline_estimate, own.model_estimate))
    text = (
        f"{'Failed' if row['verdict'] == 'fail' else 'Inconclusive'} {where}: {own.metric} is "
        f"{after} for {own.model} and {before} for {own.baseline}."
    )
    if not math.isnan(own.value + row["bound"]):
        text += (
            f" The difference is {figure(own, own.value)}, {_case(check, row)}, and the limit is "
            f"{_limit(check)}."
        )
    if not row["blocks"]:
        text += f" Among {len(gate._rows):,} checks that may be chance, so it does not block."
    if row["size_needed"]:
        text += f" About {plural(row['size_needed'], gate._unit)} would settle it."
    return Alert(_STATUS[row["verdict"]], text)


def _case(check: Check, row: dict[str, Any]) -> str:
    """The bound that was set against the limit."""
    side = "best" if row["verdict"] == "fail" else "worst"
    return f"at {side} {figure(check.difference, check.sign * row['bound'])}"


def _limit(check: Check) -> str:
    """With the row's digits, unless those would show a margin as 0."""
    limit = check.sign * check.margin
    text = figure(check.difference, limit)
    return text if float(text) or not limit else f"{limit:.2g}"


def _forest(
    gate: Gate, title: str, pairs: Sequence[tuple[Check, dict[str, Any]]], legend: str
) -> Forest:
    blocks, has_rivals = [], len(gate.models) > 1
    for metric, own in grouped(pairs, lambda pair: pair[1]["metric"]).items():
        own.sort(key=lambda pair: pair[1]["segment"] is not None)
        rows, sign = [_row(gate, *pair, has_rivals) for pair in own], own[0][0].sign
        blocks.append(Block(metric, rows, "lower is better" * (sign > 0), sign))
    return Forest(title, "check", blocks, legend)


def _row(gate: Gate, check: Check, row: dict[str, Any], has_rivals: bool) -> Row:
    own, verdict = check.difference, row["verdict"]
    shown = row_of_difference(f"{own.model}: " * has_rivals + segment_name(own), own)
    remarks = [] if math.isnan(row["bound"]) else [_case(check, row)]
    if verdict == "inconclusive" and row["blocks"]:
        remarks.insert(0, "blocks a pass")
    if row["size_needed"]:
        remarks.append(f"needs about {plural(row['size_needed'], gate._unit)}")
    return shown._replace(
        cells={**shown.cells, "limit": _limit(check)},
        note=f"n = {own.n:,}",
        limit=check.sign * check.margin,
        reach=check.sign * row["bound"],
        status=_STATUS[verdict],
        verdict=verdict,
        remark="; ".join(filter(None, [*remarks, row["reason"]])),
        is_overall=own.segment is None,
    )
