"""The steps that `evaluate` and `compare` share, from a request to its measurements."""

from collections.abc import Iterable

from fasteval._inputs.columns import Columns, read_columns
from fasteval._inputs.errors import Caveats
from fasteval._inputs.limits import require_memory
from fasteval._inputs.partitioned import is_partitioned
from fasteval._inputs.weights import checked_weights
from fasteval._present.progress import Progress
from fasteval._testset.measure import Measurement, measure_all
from fasteval._testset.request import Request, Task, contents, require_few_segments
from fasteval._testset.settings import Settings


def run(
    request: Request, settings: Settings, caveats: Caveats
) -> tuple[Task, int, Iterable[Measurement]]:
    """The task, the rows omitted, and the measurements, of which the overall one is first."""
    if is_partitioned(request.given):
        return _run_in_passes(request, settings, caveats)
    columns, task = read(request, settings, caveats)
    by = columns.coded.get("by")
    _require_room(task, 0 if by is None else len(by.values), settings)
    return task, columns.n_omitted, measure_all(columns, task, settings)


def read(request: Request, settings: Settings, caveats: Caveats) -> tuple[Columns, Task]:
    columns = checked_weights(read_columns(request.given, request.nan_policy))
    found, extents = contents(columns, as_probabilities=request.needs_probabilities)
    return columns, request.task(found, extents, caveats, analytic=settings.is_analytic)


def _run_in_passes(
    request: Request, settings: Settings, caveats: Caveats
) -> tuple[Task, int, Iterable[Measurement]]:
    from fasteval._testset.partitioned.measure import measure_partitions
    from fasteval._testset.partitioned.survey import take_survey

    with Progress("Passing over the rows", None, settings.progress) as progress:
        survey = take_survey(request, settings, progress)
        task = request.task(survey.found, survey.extents, caveats, analytic=settings.is_analytic)
        _require_room(task, len(survey.rows) - 1, settings)
        return task, survey.n_omitted, list(measure_partitions(survey, task, settings, caveats))


def _require_room(task: Task, n_segments: int, settings: Settings) -> None:
    require_few_segments(n_segments)
    n_estimates = (2 * len(task.models) - 1) * len(task.specs) * (n_segments + 1)
    require_memory(
        8 * n_estimates * settings.n_resamples,
        f"The replicates of {n_estimates:,} estimates",
        "Lower `n_resamples`, or ask for fewer metrics or segments.",
    )
