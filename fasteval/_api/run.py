"""The steps that `evaluate` and `compare` share, from a request to its measurements."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from fasteval._api.request import Request
from fasteval._bootstrap.measurement import Measurement
from fasteval._bootstrap.partitions import Partitioned
from fasteval._bootstrap.pipeline import measure
from fasteval._bootstrap.running import summands_in_general
from fasteval._bootstrap.settings import Settings
from fasteval._bootstrap.source import InMemory, Source
from fasteval._bootstrap.task import Task
from fasteval._inputs.columns import Columns, LeftOut
from fasteval._inputs.errors import Caveats
from fasteval._inputs.extents import Contents, labels_found
from fasteval._inputs.limits import require_few_segments, require_memory
from fasteval._inputs.partitioned import is_partitioned
from fasteval._inputs.segments import sorted_segments
from fasteval._present.progress import Progress


@contextmanager
def run(
    request: Request, settings: Settings, caveats: Caveats
) -> Iterator[tuple[Task, LeftOut, list[Measurement]]]:
    """The task, the rows left out, and the measurements, of which the overall one is first.

    The rows can be read again within the block, which the intervals may need.
    """
    request.check_settings(settings)
    needs_all_rows = not settings.approximate or any(
        own.is_of_groups for spec in request.specs or () for own in summands_in_general(spec)
    )
    options = {"n_threads": settings.n_threads, "progress": settings.progress}
    with request.opened(whole=needs_all_rows, **options):
        for note in request.notes:
            caveats.add(note)
        in_passes = is_partitioned(request.given)
        title, total = ("Passing over the rows", None) if in_passes else ("Resampling", 1)
        with Progress(title, total, settings.progress) as progress:
            source, task, left_out = _source(request, settings, progress)
            found = measure(source, task, settings, caveats, progress.advance)
        yield task, left_out, in_order(found, request)


def _source(
    request: Request, settings: Settings, progress: Progress
) -> tuple[Source, Task, LeftOut]:
    if is_partitioned(request.given):
        make_task = partial(request.task, analytic=settings.is_analytic)
        source = Partitioned.surveyed(
            request.given, request.rules, request.cite, make_task, progress, reading=request.reading
        )
        require_room(source.task, len(source.rows) - 1, settings)
        return source, source.task, source.left_out
    columns, task = read(request, settings)
    by = columns.coded.get("by")
    require_room(task, 0 if by is None else len(by.values), settings)
    sample = task.sample(columns, n_threads=settings.n_threads)
    return InMemory(sample, settings.n_threads), task, columns.left_out


def read(request: Request, settings: Settings) -> tuple[Columns, Task]:
    columns = request.read()
    contents = Contents.of(columns, request.reading, is_whole=True)
    return columns, request.task(labels_found(columns), contents, analytic=settings.is_analytic)


def in_order(measurements: Sequence[Measurement], request: Request) -> list[Measurement]:
    """The overall measurement, and then the segments in the order of any ordered categories."""
    if not any(request.segment_orders):
        return list(measurements)
    whole, *segments = measurements
    by_name = {own.segment: own for own in segments}
    return [whole, *(by_name[name] for name in sorted_segments(by_name, request.segment_orders))]


def require_room(task: Task, n_segments: int, settings: Settings) -> None:
    require_few_segments(n_segments)
    n_estimates = (2 * len(task.models) - 1) * len(task.specs) * (n_segments + 1)
    require_memory(
        8 * n_estimates * settings.n_resamples,
        f"The replicates of {n_estimates:,} estimates",
        "Lower `n_resamples`, or ask for fewer metrics or segments.",
    )
