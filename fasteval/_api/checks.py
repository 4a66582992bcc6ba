"""The checks of a gate: parsing margins, and testing each difference against its margin."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

from fasteval._api.result import Findings
from fasteval._bootstrap.sizes import LEAST_UNITS, LEAST_UNITS_FOR_AUTO
from fasteval._inference import planning
from fasteval._inference.estimate import Difference
from fasteval._inputs.errors import InputError
from fasteval._inputs.options import real_number
from fasteval._metrics.definition import EVERY_CLASS, MetricSpec
from fasteval._metrics.names import parse_metric
from fasteval._present.result import Row

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]


class Margin(NamedTuple):
    """A loss in the metric's units or, if it is relative, as a share of the baseline's value."""

    size: float
    is_relative: bool

    @classmethod
    def of(cls, given: Any, name: str) -> "Margin":
        is_relative = isinstance(given, str) and given.strip().endswith("%")
        try:
            size = float(given.strip()[:-1]) / 100 if is_relative else real_number(given, name)
        except ValueError:
            size = math.nan
        if not 0 <= size < math.inf:
            raise InputError(
                f"In `{name}`, a margin is the loss to tolerate: a number from 0, such as 0.005, "
                f"or a share of the baseline's value, such as '1%'. It cannot be {given!r}."
            )
        return cls(size, is_relative)

    def in_units_of(self, difference: Difference) -> float:
        value = difference.baseline_estimate.value
        if self.is_relative and value == 0:
            segment = difference.segment
            where = "" if segment is None else f" in segment {segment!r}"
            raise InputError(
                f"The baseline's {difference.metric} is 0{where}, so a margin of "
                f"{100 * self.size:g}% of it means nothing. Give a number in the metric's own "
                f"units in `{'margins' if segment is None else 'segment_margins'}`."
            )
        return self.size * abs(value) if self.is_relative else self.size


def parse_margins(findings: Findings, given: Any, name: str) -> dict[MetricSpec, Margin]:
    if not isinstance(given, Mapping):
        raise InputError(
            f"`{name}` must map each metric to the loss to tolerate, as in "
            f"{{{findings.metrics[0]!r}: 0.005}}, not {given!r:.60}."
        )
    margins = {}
    for wanted, margin in given.items():
        for spec in _named(findings, wanted):
            if spec.higher_is_better is None:
                raise InputError(
                    f"{spec.name!r} is neither better high nor low, so it has no loss. Take it "
                    f"out of `{name}`."
                )
            if spec in margins:
                raise InputError(f"`{name}` gives {spec.name!r} two margins. Keep one.")
            margins[spec] = Margin.of(margin, name)
    return margins


def _named(findings: Findings, wanted: Any) -> list[MetricSpec]:
    """One metric or, for a name such as `recall[*]`, that of each class."""
    if isinstance(wanted, str) and f"[{EVERY_CLASS}]" in wanted and wanted not in findings.metrics:
        every = parse_metric(wanted)
        of_a_class = (spec for spec in findings._specs if spec.label is not None)
        if found := [spec for spec in of_a_class if replace(spec, label=EVERY_CLASS) == every]:
            return list(dict.fromkeys(found))
    return [findings._specs[findings.metrics.index(findings._metric(wanted))]]


class Check(NamedTuple):
    """One difference and the margin that it is tested against.

    `sign` turns the difference into a loss. `is_reliable` is false where a segment is too small for
    its interval to be trusted.
    """

    difference: Difference
    margin: float
    sign: int
    is_reliable: bool

    @classmethod
    def of(
        cls, findings: Findings, spec: MetricSpec, difference: Difference, margin: Margin
    ) -> "Check":
        sizes = findings._sizes[difference.segment]
        is_reliable = (
            difference.segment is None
            or difference.method == "tango"
            or sizes.behind(spec, sizes.units) >= LEAST_UNITS_FOR_AUTO
        )
        sign = -1 if spec.higher_is_better else 1
        return cls(difference, margin.in_units_of(difference), sign, is_reliable)

    def row(self, n_checks: int) -> Row:
        difference, verdict = self.difference, "inconclusive"
        bounds = difference._gate_bounds or (difference.low, difference.high)
        bound, loss = self.sign * bounds[self.sign > 0], self.sign * difference.value + 0.0
        if self.is_reliable and bound <= self.margin:
            verdict = "pass"
        elif self.is_reliable and loss > self.margin:
            least = self._least_loss(n_checks)
            if least > self.margin:
                verdict, bound = "fail", least
        needed = self._size_needed(n_checks, loss, bound) if verdict == "inconclusive" else None
        return {
            "model": difference.model,
            "baseline": difference.baseline,
            "metric": difference.metric,
            "segment": difference.segment,
            "verdict": verdict,
            "value": difference.value,
            "loss": loss,
            "margin": self.margin,
            "bound": bound,
            "n": difference.n,
            "size_needed": needed,
        }

    def _joint_level(self, n_checks: int) -> float:
        return 1 - (1 - self.difference.confidence_level) / n_checks

    def _least_loss(self, n_checks: int) -> float:
        """The lower confidence bound of the loss, Bonferroni-adjusted for all the checks."""
        difference = self.difference
        if math.isnan(difference.low):
            # There is no interval if every resample shows the same loss, which is then certain.
            is_certain = difference.standard_error == 0 and difference.n >= LEAST_UNITS
            return self.sign * difference.value if is_certain else math.nan
        # At extreme levels, bootstrap intervals and score intervals of small counts are too
        # narrow. So the usual interval is also stretched to that level, and the wider one counts.
        intervals = (difference._at_any_level(), difference._stretched())
        level = self._joint_level(n_checks)
        return min(self.sign * own.bounds(level)[self.sign < 0] for own in intervals)

    def _size_needed(self, n_checks: int, loss: float, bound: float) -> int | None:
        """The rows or groups at which the observed loss, if it held, would pass or fail."""
        difference, gap = self.difference, abs(self.margin - loss)
        if not (gap > 0 and difference.low < difference.high and difference._n_units):
            return None
        if difference._counts_rows:
            return None
        interval, level = difference._smooth(), difference.confidence_level
        if loss > self.margin:
            level = self._joint_level(n_checks)
            growth = planning.growth_for_reach(interval, level, self.sign < 0, gap)
        else:
            growth = planning.growth_for_reach(interval, level, self.sign > 0, gap)
            # The gate's allowance for unseen rows shrinks as 1 / n, not as 1 / √n.
            growth = max(growth, (bound - loss) / gap)
        size = max(growth, 1.1) * difference._n_units
        size = size if self.is_reliable else max(size, 2 * difference._n_units, LEAST_UNITS)
        if not size < 1e15:
            return None
        step = 10 ** max(len(str(int(size))) - 2, 0)
        return math.ceil(size / step) * step


def rows_of(checks: Sequence[Check]) -> list[Row]:
    n_checks = max(
        sum(check.is_reliable and not math.isnan(check.difference.value) for check in checks), 1
    )
    return [check.row(n_checks) for check in checks]


def verdict_of(rows: Sequence[Row]) -> Verdict:
    if any(row["verdict"] == "fail" for row in rows):
        return "fail"
    overall = (row for row in rows if row["segment"] is None)
    return "pass" if all(row["verdict"] == "pass" for row in overall) else "inconclusive"
