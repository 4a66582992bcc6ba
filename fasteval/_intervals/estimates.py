"""From replicates to estimates: which rule each gets, and the view of one when it is looked at."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.reduced import Overall, Reduced, Replicates
from fasteval._engine.scorer import Family, families
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.errors import Caveats
from fasteval._intervals.auto import Auto
from fasteval._intervals.cautions import Cautions, Doubt, withheld
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.finish import ROUNDING, Choice, Choices, Finished, Measured, finish, picked
from fasteval._intervals.proportions import ClopperPearson, RatioInterval, Tango, Wilson
from fasteval._intervals.rules import (
    Bootstrap,
    BootstrapScore,
    Normal,
    Pair,
    critical_value,
    quietly,
)
from fasteval._metrics.confusion import counting_rows
from fasteval._metrics.definition import Proportion, Ratio
from fasteval._metrics.names import parts_of
from fasteval._metrics.ranking import ranking_of
from fasteval._significance.pvalues import holm, sign_tests

_AUTO = "bootstrap score"
_FEWEST_FOR_WILSON = 3  # With fewer successes or failures, it covers too seldom.


class Estimates:
    """Every estimate and difference of a call, as arrays by family of metrics."""

    def __init__(
        self, reduced: Reduced, replicates: Replicates, settings: Settings, caveats: Caveats
    ) -> None:
        task, cautions = reduced.task, Cautions(caveats)
        self._counting_rows = counting_rows(task.asked, reduced.confusions())
        # A result must not keep the rows alive.
        reduced = replace(reduced, sampler=None, scorers=(), overall=Overall(), curves=())
        self._tables: list[list[_Table]] = []
        self._homes = np.empty((2, len(task.asked)), int)
        for number, family in enumerate(families(task.asked, lambda spec: True)):
            kinds = (False, True) if len(task.models) > 1 else (False,)
            measured = (Measured(reduced, replicates, settings, family, own) for own in kinds)
            self._tables.append([_table(own, cautions) for own in measured])
            self._homes[:, family.rows] = np.broadcast_arrays(number, np.arange(len(family.rows)))
        cautions.issue()
        self._made: dict[tuple[int, int, int], Estimate] = {}

    def estimate(self, row: int, model: int, segment: int) -> Estimate:
        if (row, model, segment) not in self._made:
            self._made[row, model, segment] = Estimate(
                **self._fields(row, model, segment, False)[0]
            )
        return self._made[row, model, segment]

    def difference(self, row: int, model: int, segment: int) -> Difference:
        found, table, index = self._fields(row, model, segment, True)
        models, gate = table.measured.reduced.task.models, table.gate_bounds[:, index].tolist()
        test = table.finished.name(index)
        if test != "none" and table.is_exact:
            test = "mcnemar"
        return Difference(
            **found,
            model=models[model].name,
            baseline=models[0].name,
            pvalue=float(table.finished.pvalue[index]),
            pvalue_adjusted=float(table.adjusted[index]),
            test=test if test in ("none", "mcnemar", "delong", "tango") else "bootstrap",
            model_estimate=self.estimate(row, model, segment),
            baseline_estimate=self.estimate(row, 0, segment),
            _gate_bounds=None if math.isnan(gate[0]) else (gate[0], gate[1]),
        )

    def _fields(
        self, row: int, model: int, segment: int, is_paired: bool
    ) -> tuple[dict[str, Any], "_Table", int]:
        number, member = self._homes[:, row].tolist()
        table = self._tables[number][is_paired]
        measured, finished = table.measured, table.finished
        index = (member * measured.shape[1] + model - is_paired) * measured.shape[2] + segment
        reduced, scheme = measured.reduced, ()
        spec = reduced.task.specs[row]
        if finished.name(index) in (_AUTO, "bca", "percentile"):
            is_binned = bool(reduced.is_binned[segment] and ranking_of(spec))
            scheme = ("bins",) * is_binned + ("buckets",) * reduced.is_bucketed
        found = finished.fields(index, scheme) | {
            "metric": spec.name,
            "segment": reduced.segments[segment],
            "n": int(table.n[index]),
            "n_positive": None if table.n_positive is None else int(table.n_positive[index]),
            "_doubt": next((why(index) for where, why in table.doubts if where[index]), ""),
            "_counts_rows": spec.name in self._counting_rows,
            "_n_units": int(measured.sizes.units[-1, segment]),
        }
        return found, table, index


class _Table(NamedTuple):
    """One family's estimates or differences. `is_exact` says that its test is McNemar's."""

    measured: Measured
    finished: Finished
    n: Array
    n_positive: Array | None
    doubts: Sequence[Doubt]
    adjusted: Array = NOTHING
    gate_bounds: Array = NOTHING
    is_exact: bool = False


def _table(measured: Measured, cautions: Cautions) -> _Table:
    spec, auto, level = measured.spec, Auto(measured), measured.settings.confidence_level
    choices = (
        _paired_choices(measured, auto) if measured.is_paired else _own_choices(measured, auto)
    )
    finished = finish(measured.statistics, choices, level, is_tested=measured.is_paired)
    n, n_positive = measured.sizes.counts_for(spec)
    n, n_positive = measured.flat(n), None if n_positive is None else measured.flat(n_positive)
    table = _Table(measured, finished, n, n_positive, cautions.check(measured, finished))
    if not measured.is_paired:
        return table
    changes = _changes(measured)
    is_exact = bool(changes and spec.proportion and spec.proportion.has_exact_test)
    if changes and is_exact:
        finished.pvalue[:] = np.where(
            finished.chosen < 0, np.nan, sign_tests(changes.gains, changes.losses)
        )
    by_model = finished.pvalue.reshape(measured.shape).swapaxes(1, 2)
    gate_bounds = np.full((2, len(n)), np.nan)
    if (has_score := finished.has(BootstrapScore) & ~np.isnan(finished.low)).any():
        gate_bounds[:, has_score] = auto.gate_bounds()[:, has_score]
    adjusted = holm(by_model).swapaxes(1, 2).ravel()
    return table._replace(adjusted=adjusted, gate_bounds=gate_bounds, is_exact=is_exact)


def _own_choices(measured: Measured, auto: Auto) -> list[Choice]:
    spec, settings, counts = measured.spec, measured.settings, measured.evidence.counts
    if spec.ratio and (settings.is_auto or settings.is_analytic):
        return _ratio_choices(measured, spec.ratio)
    choices = Choices(~np.isnan(measured.statistics.value) & settings.has_intervals)
    if counts is None or not spec.proportion:
        return _with_resamples(choices, measured, auto)
    successes, trials = map(measured.of_each, counts)
    wilson, exact = (partial(picked, kind(successes, trials)) for kind in (Wilson, ClopperPearson))
    if settings.is_analytic:
        choices.offer("wilson", True, wilson)
    elif settings.is_auto:
        fits, is_extreme = (
            _fits_formula(measured),
            np.minimum(successes, trials - successes) < _FEWEST_FOR_WILSON,
        )
        choices.offer("clopper-pearson", fits & is_extreme, exact)
        choices.offer("wilson", fits, wilson)
    if choices.is_open.any():
        trial = _with_resamples(Choices(choices.is_open), measured, auto)
        has_none = np.isnan(finish(measured.statistics, trial, settings.confidence_level).low)
        if not (has_none & choices.is_open).any():
            return choices.made + trial
        choices.offer("clopper-pearson", has_none, exact)
    return _with_resamples(choices, measured, auto)


def _paired_choices(measured: Measured, auto: Auto) -> list[Choice]:
    settings = measured.settings
    choices = Choices(~np.isnan(measured.statistics.value) & settings.has_intervals)
    if changes := _changes(measured):
        fits = settings.is_analytic or (settings.is_auto & _fits_formula(measured))
        choices.offer("tango", fits, partial(picked, changes))
    return _with_resamples(choices, measured, auto)


def _changes(measured: Measured) -> Tango | None:
    changes, counts = measured.evidence.changes, measured.evidence.counts
    if (
        changes is None
        or counts is None
        or not (measured.spec.proportion or Proportion()).is_paired
    ):
        return None
    return Tango(*map(measured.of_each, (*changes, counts[1])))


def _fits_formula(measured: Measured) -> Array:
    """The formulas take no account of fixed class sizes, which matter unless within one class."""
    rests_on, is_free = measured.spec.definition.rests_on, not measured.settings.stratify
    is_within = (rests_on == "negatives") & np.equal(measured.sizes.n_classes, 2)
    return measured.flat(is_within | (is_free or rests_on == "positives"))


def _with_resamples(choices: Choices, measured: Measured, auto: Auto) -> list[Choice]:
    """Give the remaining statistics DeLong's interval, or one from their replicates."""
    statistics, method = measured.statistics, measured.settings.method
    value, replicates = statistics.value, statistics.replicates
    if not choices.is_open.any():
        return choices.made
    if (variances := measured.evidence.variances) is not None:
        variance = variances[int(measured.is_paired), measured.is_paired :]
        variance = np.tile(variance.ravel(), measured.shape[0])
        error = np.sqrt(variance) * (variance > ROUNDING**2)
        choices.offer("delong", ~np.isnan(error), partial(picked, Normal(value, error)))
        choices.offer("delong", True)
    choices.offer(_AUTO if method == "auto" else method, np.logical_or(*withheld(measured)))
    if method == "auto":
        has_spread = np.isfinite(value + statistics.spread.standard_error)
        choices.offer(_AUTO, has_spread, lambda at: picked(auto.rule, at))
    elif method == "bca":
        choices.offer(
            "bca",
            True,
            lambda at: Bootstrap.corrected(
                replicates[at], value[at], measured.influences.skewness[at] / 6
            ),
        )
    choices.offer("percentile", True, lambda at: Bootstrap(replicates[at]))
    return choices.made


@quietly
def _ratio_choices(measured: Measured, part: Ratio) -> list[Choice]:
    spec, specs = measured.spec, measured.reduced.task.specs
    row_of = {own.name: row for row, own in enumerate(specs)}
    rows = np.array(
        [[row_of[own.name] for own in parts_of(specs[row])] for row in measured.family.rows]
    )
    shares = [
        replace(measured, family=Family(*own)) for own in zip(parts_of(spec), rows.T, strict=True)
    ]
    top, bottom = (share.statistics.value for share in shares)
    # A ratio of 0 to 0 could be anything.
    choices = Choices((top + bottom > 0) & ~((top == 1) & (bottom == 1) & part.is_of_odds))
    rule = RatioInterval(spec.key, spec.parameters, (top, bottom), *map(_trials, shares))
    choices.offer("cornfield" if part.is_of_odds else "koopman", True, partial(picked, rule))
    return choices.made


def _trials(share: Measured) -> Pair:
    """The independent trials at which Wilson's bounds would be this proportion's own."""
    if (counts := share.evidence.counts) is not None:
        return (share.of_each(counts[1]),) * 2
    value, level = share.statistics.value, share.settings.confidence_level
    found = finish(
        share.statistics, _with_resamples(Choices(~np.isnan(value)), share, Auto(share)), level
    )
    low, high = (
        np.where(
            (bound > 0) & (bound < 1) & (bound != value),
            critical_value(level) ** 2 * bound * (1 - bound) / (bound - value) ** 2,
            1.0,
        )
        for bound in (found.low, found.high)
    )
    return np.where(value == 0, high, low), np.where(value == 1, low, high)
