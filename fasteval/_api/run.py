"""The steps that `evaluate` and `compare` share, from a request to its measurements."""

from functools import partial

from fasteval._api.request import Request
from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.partitions import Partitioned
from fasteval._bootstrap.pipeline import measure
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.source import InMemory
from fasteval._bootstrap.task import Task
from fasteval._inputs.columns import Columns, read_columns
from fasteval._inputs.errors import Caveats
from fasteval._inputs.extents import Contents, labels_found
from fasteval._inputs.limits import require_memory
from fasteval._inputs.partitioned import is_partitioned
from fasteval._inputs.segments import require_few_segments
from fasteval._inputs.weights import checked_weights
from fasteval._present.progress import Progress


def run(
    request: Request, settings: Settings, caveats: Caveats
) -> tuple[Task, int, list[Measurement]]:
    """The task, the rows omitted, and the measurements, of which the overall one is first."""
    request.check_settings(settings)
    if is_partitioned(request.given):
        return _run_in_passes(request, settings, caveats)
    columns, task = read(request, settings, caveats)
    by = columns.coded.get("by")
    require_room(task, 0 if by is None else len(by.values), settings)
    source = InMemory(task.sample(columns, n_threads=settings.n_threads), settings.n_threads)
    with Progress("Resampling", 1, settings.progress) as progress:
        return task, columns.n_omitted, measure(source, task, settings, caveats, progress.advance)


def read(request: Request, settings: Settings, caveats: Caveats) -> tuple[Columns, Task]:
    columns = checked_weights(read_columns(request.given, request.nan_policy))
    contents = Contents.of(columns, request.reading, is_whole=True)
    task = request.task(labels_found(columns), contents, caveats, analytic=settings.is_analytic)
    return columns, task


def _run_in_passes(
    request: Request, settings: Settings, caveats: Caveats
) -> tuple[Task, int, list[Measurement]]:
    with Progress("Passing over the rows", None, settings.progress) as progress:
        source = Partitioned.surveyed(
            request.given,
            request.nan_policy,
            partial(request.task, caveats=caveats, analytic=settings.is_analytic),
            progress,
            reading=request.reading,
            n_threads=settings.n_threads,
        )
        task = source.task
        require_room(task, len(source.rows) - 1, settings)
        return task, source.n_omitted, measure(source, task, settings, caveats, progress.advance)


def require_room(task: Task, n_segments: int, settings: Settings) -> None:
    require_few_segments(n_segments)
    n_estimates = (2 * len(task.models) - 1) * len(task.specs) * (n_segments + 1)
    require_memory(
        8 * n_estimates * settings.n_resamples,
        f"The replicates of {n_estimates:,} estimates",
        "Lower `n_resamples`, or ask for fewer metrics or segments.",
    )
