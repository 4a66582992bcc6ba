"""A release gate: whether challengers lose more than is tolerated, overall or in a segment."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fasteval._api.checks import Check, Verdict, rows_of, verdict_of
from fasteval._api.gate_limits import Margin, checked_skill, parse_margins, require_failable
from fasteval._api.result import Findings
from fasteval._engine.evidence import Skill
from fasteval._inputs.coded import segment_text
from fasteval._inputs.documented import with_shared_options
from fasteval._inputs.errors import InputError, NotInResult, first_few, plural, suggestion
from fasteval._intervals import methods
from fasteval._intervals.estimate import Difference
from fasteval._metrics.confusion import Confusion
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._show.described import Described
from fasteval._show.plots.canvas import Axes, Entry, draw_forest, short_name
from fasteval._show.result import Row
from fasteval._show.table import Figure, Table
from fasteval._stored.state import Field, Form

# These keep the Markdown under 50 lines, however many checks there are.
_MOST_ROWS, _MOST_SEGMENTS_NAMED, _MOST_WARNINGS = 24, 30, 5
_MOST_DRAWN = 60
_ORDER = ("fail", "inconclusive", "pass")


def _completed(row: Row) -> Row:
    """A stored row, with the keys that an earlier release did not write."""
    blocks = row["verdict"] == "fail" or (row["verdict"] != "pass" and row["segment"] is None)
    return row | {"blocks": row.get("blocks", blocks), "reason": row.get("reason")}


@dataclass(frozen=True, repr=False, eq=False)
class Gate(Described):
    """Whether the challengers may replace the baseline, as `Comparison.gate` returns it.

    It is true only for a pass. `gate["new"]` is the gate of that model alone. It prints, and
    converts to Markdown, as a summary for a pull request. `checks` and `to_dicts` have every check.

    Attributes
    ----------
    verdict : {"pass", "fail", "inconclusive"}
        A fail if any check fails, and a pass if none blocks.
    warnings : tuple of str
        Those of the comparison.

    Examples
    --------
    >>> old, new = [1] * 160 + [0] * 40, [1] * 190 + [0] * 10
    >>> cmp = fe.compare(y_score={"old": old, "new": new}, metrics="mean", rng=0)
    >>> gate = cmp.gate({"mean": 0.01})
    >>> gate.verdict, bool(gate), round(gate.checks[0]["loss"], 2)
    ('pass', True, -0.15)
    """

    verdict: Verdict
    warnings: tuple[str, ...]
    _checks: Sequence[Check]
    _rows: Sequence[Row]
    _unit: str
    _notes: tuple[str, ...]
    _columns: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    _STORED = (
        Field(
            "_checks",
            "checks",
            Form(lambda own: list(map(tuple, own)), lambda plain: [Check(*c) for c in plain]),
        ),
        Field("_rows", "rows", Form(list, lambda plain: list(map(_completed, plain)))),
    )

    @property
    def checks(self) -> list[Row]:
        """A row for each model, metric and segment.

        `loss` is the difference, `value`, signed so that more is worse. `bound` is what was set
        against the `margin`: for a fail the least that the loss can be, and otherwise the most.
        `size_needed` is about how many rows, or groups, would settle an inconclusive check.
        `blocks` is whether the check stands in the way of a pass. `reason` says why one is
        inconclusive, unless it is only that its interval holds the margin.
        """
        return [dict(row) for row in self._rows]

    @property
    def models(self) -> list[Any]:
        """The challengers."""
        return list(dict.fromkeys(row["model"] for row in self._rows))

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __getitem__(self, model: Any) -> "Gate":
        checks = [check for check in self._checks if check.difference.model == model]
        if not checks:
            raise NotInResult(f"{model!r} is not a challenger. {suggestion(model, self.models)}")
        rows = rows_of(checks)
        return replace(self, verdict=verdict_of(rows), _checks=checks, _rows=rows)

    __iter__ = None  # Python would otherwise look up the models 0, 1, 2 and so on.

    def to_dicts(self) -> list[Row]:
        """The same as `checks`.

        Returns
        -------
        list of dict
        """
        return self.checks

    def to_markdown(self, *, digits: int | None = None) -> str:
        """A comment for a pull request: the verdict, and then what failed or could not be told.

        Parameters
        ----------
        digits : int, optional
            A fixed number of decimals.

        Returns
        -------
        str
        """
        text = super().to_markdown(digits=digits)
        text = text.replace(f"Verdict: {self.verdict}.", f"**Verdict: {self.verdict}.**", 1)
        return re.sub(r"(?<![^\W_])@", "@<!-- -->", text)  # An @ would mention a GitHub user.

    @with_shared_options
    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw each loss with its interval, as a multiple of its margin unless some margin is 0.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ranked = self._worst_first()
        shown = sorted(ranked[:_MOST_DRAWN], key=lambda pair: _heading(pair[1], self.models))
        is_scaled, entries = not any(check.margin == 0 for check in self._checks), []
        for check, row in shown:
            own = check.difference
            losses = [check.sign * x for x in (own.value, *(own.low, own.high)[:: check.sign])]
            value, low, high = (x / check.margin if is_scaled else x - check.margin for x in losses)
            name = "(all)" if own.segment is None else short_name(segment_text(own.segment))
            heading, verdict = _heading(row, self.models), _outcome(row)
            entry = Entry(heading, name, verdict, value, low, high, is_overall=own.segment is None)
            entries.append(entry._replace(scale=None if is_scaled else own.metric))
        caption = "Loss as a multiple of its margin" if is_scaled else "Loss beyond its margin"
        caption += f", with {100 * self._checks[0].difference.confidence_level:.10g}% interval"
        if len(shown) < len(ranked):
            caption += f"\nThe worst {len(shown)} of {len(ranked):,} checks are shown."
        return draw_forest(ax, _within_view(entries), caption, float(is_scaled))

    def _worst_first(self) -> list[tuple[Check, Row]]:
        """What decides the verdict comes first: failures, other blocks, and the overall checks."""
        is_scaled = all(check.margin != 0 for check in self._checks)

        def place(pair: tuple[Check, Row]) -> tuple[Any, ...]:
            row = pair[1]
            excess = (row["loss"] - row["margin"]) / (row["margin"] if is_scaled else 1)
            return (
                row["verdict"] != "fail",
                not row["blocks"],
                not (row["blocks"] and row["reason"]),
                row["segment"] is not None,
                _ORDER.index(row["verdict"]),
                math.inf if math.isnan(excess) else -excess,
            )

        return sorted(zip(self._checks, self._rows, strict=True), key=place)

    def _headline(self) -> str:
        baseline = self._rows[0]["baseline"]
        failed = [row for row in self._rows if row["verdict"] == "fail"]
        first = self._worst_first()[0][1]
        noun = "segment " * isinstance(segment := first["segment"], int | float)
        where = "" if segment is None else f" in {noun}{segment_text(segment)}"
        if failed:
            more = f", and {plural(len(failed) - 1, 'more check')} failed" * (len(failed) > 1)
            reason = (
                f"Against {baseline}, {first['model']} loses more {first['metric']}{where} than "
                f"its margin allows{more}."
            )
        elif self:
            reason = f"Every overall loss against {baseline} is shown to be within its margin."
        elif first["reason"]:
            reason = (
                f"Against {baseline}, {first['model']} cannot pass in {first['metric']}{where}: "
                f"{first['reason']}."
            )
        else:
            reason = f"A loss against {baseline} beyond its margin is neither shown nor ruled out."
        return f"Verdict: {self.verdict}. {reason}"

    def _methods(self) -> list[str]:
        differences = [check.difference for check in self._checks]
        margins = methods.in_words(
            f"{check.margin:.3g} in {check.difference.metric}"
            for check in self._checks
            if check.difference.segment is None
        )
        has_floor = any(own._gate_bounds for own in differences)
        floor = (
            "The bootstrap score bound of a metric with a range was at least three rows' worth "
            "from the value (Hanley and Lippman-Hand, 1983)."
        )
        return [
            f"The test set had {self._notes[0]}",
            *self._notes[1:],
            f"Each model was tested for non-inferiority to {differences[0].baseline}, with "
            f"margins of {margins}.",
            "A check passed if the worse bound of its difference lay within its margin, and "
            "failed if the loss was shown to exceed it, allowing for the number of checks.",
            *methods.of_intervals(differences, "differences in "),
            *[floor] * has_floor,
        ]

    def _tables(self) -> Sequence[Table]:
        ranked = self._worst_first()
        # A segment's check gets a line only if it blocks, or its loss is beyond the margin.
        listed = [
            (check, row)
            for check, row in ranked
            if row["segment"] is None or row["blocks"] or row["loss"] > row["margin"]
        ]
        notes = []
        if len(listed) > _MOST_ROWS:
            notes.append(f"Not listed: {plural(len(listed) - _MOST_ROWS, 'more check')}.")
        if len(self.models) > 1:
            alone = "; ".join(f"{model}: {self[model].verdict}" for model in self.models)
            notes.append(f"Each model alone: {alone}.")
        notes += self._about_segments([row for _, row in ranked if row["segment"] is not None])
        notes += [f"Warning: {text}" for text in self.warnings[:_MOST_WARNINGS]]
        if len(self.warnings) > _MOST_WARNINGS:
            notes[-1] += f" ({plural(len(self.warnings) - _MOST_WARNINGS, 'more warning')}.)"
        rows = [self._shown(*pair) for pair in listed[:_MOST_ROWS]]
        return [Table.from_dicts(rows, self._headline(), [*notes, " ".join(self._notes)])]

    def _shown(self, check: Check, row: Row) -> Row:
        own, has_segments = check.difference, self._rows[-1]["segment"] is not None
        side = "at least" if row["verdict"] == "fail" else "at most"
        bound = (
            "unknown" if math.isnan(row["bound"]) else f"{side} {own._figure(row['bound']).text}"
        )
        segment = "(all)" if own.segment is None else segment_text(own.segment)
        needed = row["size_needed"]
        return {
            "check": _outcome(row),
            "model": str(own.model),
            "metric": own.metric,
            "segment": segment if has_segments else None,
            "baseline": own._figure(own.baseline_estimate.value),
            "loss": own._figure(row["loss"]),
            "true loss": Figure(bound),
            "margin": Figure(f"{check.margin:.4g}"),
            f"{self._unit}s to settle it": needed and Figure(f"about {needed:,}"),
        }

    def _about_segments(self, rows: Sequence[Row]) -> list[str]:
        """Notes that count the segments' passed checks, and name the segments too small to tell."""
        if not rows:
            return []
        n_passed = sum(row["verdict"] == "pass" for row in rows)
        needed: dict[Any, int | None] = {}
        blocking = {row["segment"] for row in rows if row["blocks"]}
        unchecked = [row for row in rows if math.isnan(row["loss"]) and not row["blocks"]]
        for row in rows:
            is_open = row["verdict"] == "inconclusive" and not math.isnan(row["loss"])
            if is_open and row["segment"] not in blocking:
                needed.setdefault(row["segment"], row["size_needed"])  # The worst check is first.
        n_failed = sum(row["verdict"] == "fail" for row in rows)
        failed = "" if n_passed == len(rows) else f", and {n_failed or 'none'} failed"
        notes = [f"In the segments, {n_passed:,} of {plural(len(rows), 'check')} passed{failed}."]
        names = [
            segment_text(segment) + (f" ({size:,})" if size else "")
            for segment, size in needed.items()
        ]
        if needed:
            notes.append(
                "Too small to tell, and so not blocking (in brackets, about how many "
                f"{self._unit}s would settle the worst check): "
                f"{first_few(names, _MOST_SEGMENTS_NAMED)}."
            )
        if unchecked:
            where = [f"{row['metric']} in {segment_text(row['segment'])}" for row in unchecked]
            notes.append(
                "Not checked, as the baseline has no value there: "
                f"{first_few(where, _MOST_SEGMENTS_NAMED)}. Give `segment_margins` a metric that "
                "one class defines, such as log_loss or accuracy."
            )
        return notes


def _within_view(entries: Sequence[Entry]) -> list[Entry]:
    """Make the far bounds of tiny segments infinite, so that they do not set the plot's scale."""
    told = [entry for entry in entries if entry.is_overall or entry.text != "inconclusive"]
    ends = [x for entry in told for x in (entry.low, entry.high)] + [e.value for e in entries]
    reach = 2 * max((abs(x) for x in ends if math.isfinite(x)), default=math.inf)
    return [
        entry._replace(
            low=-math.inf if entry.low < -reach else entry.low,
            high=math.inf if entry.high > reach else entry.high,
        )
        for entry in entries
    ]


def _outcome(row: Row) -> str:
    """The verdict, marked where a segment blocks although it has not failed."""
    is_marked = row["blocks"] and row["verdict"] != "fail" and row["segment"] is not None
    return str(row["verdict"]) + ", blocks" * is_marked


def _heading(row: Row, models: Sequence[Any]) -> str:
    return short_name(row["metric"]) + f": {short_name(row['model'])}" * (len(models) > 1)


def gate(
    findings: Findings,
    differences: Mapping[tuple[Any, str, Any], Difference],
    margins: Any,
    segment_margins: Any,
    unscored: Mapping[Any, int],
    skill: Skill | None,
    matrix: Confusion | None,
) -> Gate:
    """`differences` are by model, metric and segment, with the overall ones first.

    `unscored` counts the outputs that each model lacks where the baseline has one. The skill and
    the matrix are the baseline's, if it has them.
    """
    overall = parse_margins(findings, margins, "margins")
    if not overall:
        raise InputError("`margins` is empty. Give at least one metric its margin.")
    within = overall
    if segment_margins is not None:
        within = parse_margins(findings, segment_margins, "segment_margins")
        if within and not findings.segments:
            raise InputError(
                "`segment_margins` needs segments. Compare with `by`, or leave it out."
            )
    if not (findings._settings.n_resamples or findings._settings.is_analytic):
        raise InputError("A gate needs intervals, so `n_resamples` cannot be 0. Leave it out.")
    by_name = [{spec.name: (spec, own) for spec, own in one.items()} for one in (overall, within)]
    checks = []
    for (model, metric, segment), difference in differences.items():
        if wanted := by_name[segment is not None].get(metric):
            whole = differences[model, metric, None]
            check = Check.of(findings, wanted[0], difference, whole, wanted[1])
            if segment is None and unscored.get(model):
                check = check._replace(doubt=_left_unscored(findings, unscored[model]))
            checks.append(check)
    first = checks[0].difference
    own = {s: differences[first.model, s.name, None].baseline_estimate for s in findings._specs}
    gated, sizes = [*overall, *within], findings._sizes[None]
    if doubt := checked_skill(first.baseline, gated, own, sizes, skill, matrix):
        checks = [
            c if c.difference.segment is not None else c._replace(doubt=doubt) for c in checks
        ]
    _require_failable(
        findings, overall, [c for c in checks if c.difference.segment is None], "margins"
    )
    if segment_margins is not None:
        parts = [check for check in checks if check.difference.segment is not None]
        _require_failable(findings, within, parts, "segment_margins")
    rows = rows_of(checks)
    notes = f"{findings._about_the_data()}.", *findings._notes([c.difference for c in checks])
    unit = "group" if findings._options["groups"] else "row"
    return Gate(
        verdict_of(rows), findings.warnings, checks, rows, unit, notes, _columns=findings._columns
    )


def _left_unscored(findings: Findings, count: int) -> str:
    unit = "cell" if findings._options.get("multilabel") else findings._unit
    return (
        f"it left {plural(count, unit)} unscored that the baseline scored. Fill in what would be "
        "served for those, or drop them before comparing"
    )


def _require_failable(
    findings: Findings, margins: Mapping[MetricSpec, Margin], checks: Sequence[Check], name: str
) -> None:
    """A margin that several classes share is of use if any of them could fail it."""
    by_metric: dict[str, list[Difference]] = {spec.name: [] for spec in margins}
    for check in checks:
        by_metric[check.difference.metric].append(check.difference)
    shared: dict[tuple[MetricSpec, Margin], list[Difference]] = {}
    for spec, margin in margins.items():
        kind = spec if spec.label is None else replace(spec, label=EVERY_CLASS)
        shared.setdefault((kind, margin), []).extend(by_metric[spec.name])
    for (spec, margin), differences in shared.items():
        require_failable(spec, margin, differences, findings._sizes[None], name)
