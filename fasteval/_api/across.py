"""One figure from all the segments: their plain mean, or a random-effects estimate."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fasteval._api.result import Findings
from fasteval._inputs.errors import Caveats, InputError, listing
from fasteval._intervals.estimate import Difference, Estimate
from fasteval._intervals.finish import Choices, finish, limits_of_a_difference
from fasteval._intervals.means import each, labels_of, mean_of, rule_of_mean
from fasteval._intervals.pooled import FEWEST_SEGMENTS, Pooled, effect_of, pooled
from fasteval._intervals.rules import Normal, Rule
from fasteval._intervals.runs import METHOD, RunSpread, rows_part, with_runs
from fasteval._metrics.definition import MetricSpec

Lookup = Callable[[str, Any], Estimate]  # by metric and segment

_MEAN = "mean of segments"


def mean_of_segments(findings: Findings, metric: Any, look_up: Lookup) -> Any:
    """An `Estimate`, or a `Difference` if that is what `look_up` gives."""
    spec, whole, parts = _parts(findings, metric, look_up, "A mean of segments", 2)
    caveats = Caveats()
    fields = _mean(findings, spec, whole, parts, caveats)
    caveats.issue()
    if not isinstance(whole, Difference):
        return Estimate(**fields)
    for side in ("model_estimate", "baseline_estimate"):
        own = {segment: getattr(part, side) for segment, part in parts.items()}
        fields[side] = Estimate(**_mean(findings, spec, getattr(whole, side), own, Caveats()))
    return Difference(**fields, model=whole.model, baseline=whole.baseline)


def pool(findings: Findings, metric: Any, look_up: Lookup) -> Pooled:
    spec, whole, parts = _parts(findings, metric, look_up, "Pooling", FEWEST_SEGMENTS)
    if not findings._settings.has_intervals:
        raise InputError("Pooling weighs segments by their errors, so `n_resamples` cannot be 0.")
    if whole._over == "runs":
        raise InputError(
            "The segments of a recipe share its runs, so they are no independent sample to pool. "
            "Take their mean, or pool the differences of single models."
        )
    if findings._options["groups"] and all(part._n_units == 1 for part in parts.values()):
        raise InputError(
            "Each segment is a single group, so it has no error to be weighed by. Leave out "
            "`groups`: pooling already allows for the choice of segments."
        )
    effects, caveats = np.array([effect_of(part, spec) for part in parts.values()]), Caveats()
    is_known = np.isfinite(effects).all(axis=1) & (effects[:, 1] > 0)
    kept = {
        name: part for (name, part), known in zip(parts.items(), is_known, strict=True) if known
    }
    if len(kept) < len(parts):
        outcome = (
            "leaves out" if len(kept) >= FEWEST_SEGMENTS else "is NaN: too few are left without"
        )
        caveats.undefined(
            f"The pooled {spec.name} {outcome} {listing(own for own in parts if own not in kept)}, "
            "where it has no value or no interval. Merge small segments."
        )
    caveats.issue()
    share_groups = sum(part._n_units or 0 for part in parts.values()) > (whole._n_units or math.inf)
    return pooled(kept, effects[is_known], whole, spec, share_groups=share_groups)


def _parts(
    findings: Findings, metric: Any, look_up: Lookup, subject: str, fewest: int
) -> tuple[MetricSpec, Estimate, dict[Any, Estimate]]:
    """The metric, its estimate on all the rows, and those of the segments."""
    segments, spec = findings.segments, findings._spec(metric)
    if not findings._options["crossed"] and len({column for column, _ in segments}) > 1:
        raise InputError(
            f"{subject} needs segments that share no rows, and under `crossed=False` each row is "
            "in one segment of every column. Give `by` one column, or cross them."
        )
    if len(segments) < fewest:
        raise InputError(
            f"{subject} needs {fewest} or more segments, and there are {len(segments)}. Give `by` "
            "the column that names each row's task or site."
        )
    whole = look_up(spec.name, None)
    if findings._options["groups"] and whole._n_units is None and not whole._over:
        raise InputError(
            "This result was stored when each segment was resampled apart, which loses what their "
            "groups share. Compute it again."
        )
    return spec, whole, {segment: look_up(spec.name, segment) for segment in segments}


def _mean(
    findings: Findings,
    spec: MetricSpec,
    whole: Estimate,
    by_segment: Mapping[Any, Estimate],
    caveats: Caveats,
) -> dict[str, Any]:
    settings, parts, is_tested = (
        findings._settings,
        list(by_segment.values()),
        isinstance(whole, Difference),
    )
    mean = mean_of(parts, limits_of_a_difference(spec) if is_tested else spec.bounds)
    trials = np.array([_trials(findings, spec, part) for part in parts])
    is_short = (trials < 2) | each(parts, "_is_withheld") | np.isnan(each(parts, "standard_error"))
    name, spread, doubt = _MEAN, None, ""
    if whole._over == "runs":
        sides = (
            [each(parts, "model_estimate"), each(parts, "baseline_estimate")]
            if is_tested
            else [parts]
        )
        means = [
            np.mean([each(list(own._parts.values()), "value") for own in side], axis=0)
            for side in sides
        ]
        baseline = means[1][:, None] if is_tested else None
        name, spread = (
            METHOD,
            RunSpread.of(means[0][:, None], baseline, findings._options["paired_runs"]),
        )
    choices = Choices(~np.isnan(mean.value) & settings.has_intervals)
    if undefined := [own for own, part in by_segment.items() if math.isnan(part.value)]:
        caveats.undefined(
            f"The mean of {spec.name} over the segments is NaN, as it is in {listing(undefined)}. "
            "Merge or drop those segments."
        )
    elif is_short.any() and settings.has_intervals:
        short = [own for own, lacks in zip(by_segment, is_short, strict=True) if lacks]
        doubt = f"too few rows or groups show how it varies in {listing(short)}"
        caveats.undefined(
            f"The mean of {spec.name} over the segments has no interval (NaN): {doubt}. Merge or "
            "drop those segments."
        )
        choices.offer(name, True)
    elif settings.has_intervals:
        n_groups = int(findings._sizes[None].units[-1]) if findings._options["groups"] else None
        rules = [_rule_of(part) for part in parts]
        rule = rule_of_mean(mean, parts, rules, trials, n_groups, spec, settings)
        choices.offer(
            name, True, lambda _: rule if spread is None else with_runs(mean.value, rule, spread)
        )
    finished = finish(mean, choices.made, settings.confidence_level, is_tested=is_tested)
    if settings.is_analytic:
        finished.standard_error[:] = math.hypot(*each(parts, "standard_error")) / len(parts)
    if spread is not None:
        finished.standard_error[:] = np.hypot(finished.standard_error, spread.error)
    scheme = tuple(dict.fromkeys(word for part in parts for word in part._scheme if choices.made))
    fields = finished.fields(0, scheme) | labels_of(whole)
    if is_tested:
        pvalue = float(finished.pvalue[0])
        test = "welch" if spread else "bootstrap" if settings.n_resamples else "score"
        test = test if choices.made else "none"
        fields |= {"pvalue": pvalue, "pvalue_adjusted": pvalue, "test": test}
    return fields | {
        "_n_units": whole._n_units,
        "_doubt": doubt,
        "_over": "segments",
        "_parts": by_segment,
    }


def _rule_of(part: Estimate) -> Rule:
    """What the rows alone leave in doubt. Where they show no variation, that may be nothing."""
    if math.isnan(part.low):
        return Normal(part.value, 0.0)
    return rows_part(part) if part._over == "runs" else part._smooth()


def _trials(findings: Findings, spec: MetricSpec, part: Estimate) -> float:
    """The rows or groups on which a segment's value rests."""
    sizes = findings._sizes[part.segment]
    trials = getattr(part._smooth(), "trials", None)
    return float(sizes.behind(spec, sizes.units) if trials is None else trials)
