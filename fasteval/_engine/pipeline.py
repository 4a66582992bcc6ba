"""From a source of rows to replicates: the choice of a route, and then the one draw."""

from dataclasses import replace
from functools import partial

import numpy as np

from fasteval._engine import ranked
from fasteval._engine.binned import binned
from fasteval._engine.evidence import least_of_variances
from fasteval._engine.exact import exactly
from fasteval._engine.reduced import Reduced, Replicates, least_errors, replicates_of
from fasteval._engine.refinement import TRIAL
from fasteval._engine.resample import Advance
from fasteval._engine.source import InMemory, Job, Source, at_once
from fasteval._engine.task import Settings, Task
from fasteval._inputs.errors import Caveats, InputError, listing
from fasteval._rows.counting import count_codes
from fasteval._rows.sample import Sample, joined

_MOST_GATHERED = 5_000_000
_MOST_STRATA, _LEAST_STRATUM, _MOST_FREQUENCY = 32, 50, 16
_LEAST_MEAN_SEGMENT = 4000  # rows, for segments that cannot be stacked
_MOST_QUIET_ERROR = 0.1  # of a standard error


def reduce_rows(source: Source, task: Task, settings: Settings, caveats: Caveats) -> Reduced:
    reason = _why_exact(source, task, settings)
    if not reason and (reduced := binned(source, task, settings, caveats)):
        return reduced
    sample = source.held.sample if source.held else _gathered(source, task, reason)
    return exactly(sample, task, settings)


def replicate(
    reduced: Reduced, settings: Settings, caveats: Caveats, advance: Advance
) -> Replicates:
    """Resample the metrics, and warn of error bounds that are wide beside their standard errors."""
    draw = partial(replicates_of, reduced.sampler, reduced.scorers, reduced.values.shape)
    replicates = draw(settings, advance)
    if not reduced.error_bounds.any():
        return replicates
    if (variances := reduced.evidence.variances) is not None:
        errors = least_of_variances(variances)
    else:
        trial = replace(settings, n_resamples=TRIAL, method="percentile")
        drawn = (replicates if settings.n_resamples else draw(trial)).drawn
        errors = least_errors(reduced.values, drawn)[1]
    is_wide = reduced.error_bounds > _MOST_QUIET_ERROR * errors
    if wide := [spec.name for row, spec in reduced.task.metrics.ranked if is_wide[row].any()]:
        caveats.add(
            "The scores could not be binned finely enough to keep every value within a tenth of "
            f"its standard error, in {listing(wide)}. Each estimate's error_bound says how close "
            "it is, and its interval allows for that. For closer values, evaluate the rows in "
            "memory."
        )
    return replicates


def _why_exact(source: Source, task: Task, settings: Settings) -> str | None:
    """The reason to resample exactly, as the subject of an error message, or None."""
    is_independent = not (source.is_grouped or source.is_weighted)
    if source.rows[None] <= ranked.MOST_EXACT or (
        task.is_of_labels and is_independent and (source.held or not task.shown)
    ):
        return "A small table"
    if lacking := [spec.name for spec in task.specs if not spec.definition.can_be_approximated]:
        return listing(lacking)
    # With a bucket for each group, sums lose nothing.
    loses_nothing = not task.rankings and (
        source.few_groups is not None or not settings.n_resamples
    )
    if not settings.approximate and not loses_nothing:
        return "`approximate=False`"
    if not source.held:
        whole = [
            s.name for s in task.specs if any(t.is_of_groups for t in s.summands(task.classes))
        ]
        return listing(whole) if whole else None
    return "These rows" if _defies_buckets(source.held, settings) else None


def _defies_buckets(source: InMemory, settings: Settings) -> bool:
    """Whether rows in memory are better resampled exactly, whatever their number."""
    sample = source.sample
    frequency, k = sample.design.frequency, len(sample.classes)
    if any(model.scores is not None and model.scores.itemsize > 8 for model in sample.models):
        return True
    if settings.is_analytic or not settings.n_resamples:
        return settings.is_analytic
    if frequency is not None and sample.design.groups is None:
        are_short = (len(source.rows) - 1) * _LEAST_MEAN_SEGMENT > len(sample)
        if are_short or frequency.max() > _MOST_FREQUENCY:
            return True
    counts = count_codes(sample.truth, k) if settings.stratify else np.empty(0)
    return len(counts) > _MOST_STRATA or bool(((counts > 0) & (counts < _LEAST_STRATUM)).any())


def _gathered(source: Source, task: Task, reason: str | None) -> Sample:
    """The rows of all partitions, with those that are alike merged."""
    if task.is_of_labels and not (source.is_grouped or source.is_weighted or task.shown):
        job = Job(Sample.cells, _joined_cells)
    elif source.rows[None] <= ranked.MOST_EXACT:
        job = Job(_as_they_are, _side_by_side, at_once)
    else:
        job = Job(Sample.merged, partial(_merged, reason or "This call"), at_once)
    return joined([source.fold({(None, "rows"): job})[None, "rows"]])


def _joined_cells(left: Sample, right: Sample) -> Sample:
    return joined([left, right]).cells()


def _as_they_are(sample: Sample) -> Sample:
    return sample


def _side_by_side(left: Sample, right: Sample) -> Sample:
    return joined([left, right])


def _merged(reason: str, left: Sample, right: Sample) -> Sample:
    both = joined([left, right])
    if len(both) > _MOST_GATHERED and len(both := both.merged()) > _MOST_GATHERED:
        raise InputError(
            f"{reason} needs the rows in memory, and these have more than {_MOST_GATHERED:,} "
            "distinct ones. Pass them as arrays, or leave that out."
        )
    return both
