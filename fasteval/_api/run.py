"""The steps that `evaluate` and `compare` share, from a request to its estimates."""

from functools import partial
from typing import Any, NamedTuple

from fasteval._api.request import Request
from fasteval._api.result import LazyMapping
from fasteval._engine.partitions import Partitioned
from fasteval._engine.pipeline import reduce_rows, replicate
from fasteval._engine.reduced import Reduced
from fasteval._engine.resample import Advance
from fasteval._engine.running import summands_in_general
from fasteval._engine.source import InMemory, Source
from fasteval._engine.task import Settings, Task
from fasteval._inputs.columns import Columns, LeftOut
from fasteval._inputs.errors import Caveats
from fasteval._inputs.extents import labels_found
from fasteval._inputs.limits import require_few_segments, require_memory
from fasteval._inputs.partitioned import is_partitioned
from fasteval._intervals.estimates import Estimates
from fasteval._metrics.stored import without_functions
from fasteval._show.progress import Progress


class Run(NamedTuple):
    """What a call found, from which its result is made."""

    request: Request
    settings: Settings
    left_out: LeftOut
    reduced: Reduced
    estimates: Estimates
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        request: Request,
        settings: Settings,
        left_out: LeftOut,
        reduced: Reduced,
        caveats: Caveats,
        advance: Advance,
    ) -> "Run":
        replicates = replicate(reduced, settings, caveats, advance)
        estimates = Estimates(reduced, replicates, settings, caveats)
        return cls(request, settings, left_out, reduced, estimates)

    def shared_fields(self, **options: Any) -> dict[str, Any]:
        """The fields of `Findings`."""
        task, sizes = self.reduced.task, self.reduced.evidence.sizes
        return {
            "warnings": self.warnings,
            "n_omitted": self.left_out.n_omitted,
            "n_ignored": self.left_out.n_ignored,
            "_options": self.request.as_options(task) | options,
            "_settings": self.settings,
            "_specs": without_functions(task.asked),
            "_sizes": LazyMapping([self.reduced.segments], sizes.of_segment),
            "_columns": self.request.names,
        }


def run(request: Request, settings: Settings) -> Run:
    request.check_settings(settings)
    needs_all_rows = not settings.approximate or any(
        own.is_of_groups for spec in request.specs or () for own in summands_in_general(spec)
    )
    options, caveats = {"n_threads": settings.n_threads, "progress": settings.progress}, Caveats()
    with request.opened(whole=needs_all_rows, **options):
        for note in request.notes:
            caveats.add(note)
        in_passes = is_partitioned(request.given)
        title, total = ("Passing over the rows", None) if in_passes else ("Resampling", 1)
        with Progress(title, total, settings.progress) as progress:
            source, task, left_out = _source(request, settings, progress)
            reduced = reduce_rows(source, task, settings, caveats)
            found = Run.of(request, settings, left_out, reduced, caveats, progress.advance)
    return found._replace(warnings=caveats.issue())


def _source(
    request: Request, settings: Settings, progress: Progress
) -> tuple[Source, Task, LeftOut]:
    if is_partitioned(request.given):
        make_task = partial(request.task, analytic=settings.is_analytic)
        source = Partitioned.surveyed(
            request.given,
            request.rules,
            request.cite,
            make_task,
            progress,
            request.surveyor(is_whole=False),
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
    contents = request.surveyor(is_whole=True)(columns)
    return columns, request.task(labels_found(columns), contents, analytic=settings.is_analytic)


def require_room(task: Task, n_segments: int, settings: Settings) -> None:
    require_few_segments(n_segments)
    n_estimates = (2 * len(task.models) - 1) * len(task.specs) * (n_segments + 1)
    require_memory(
        8 * n_estimates * settings.n_resamples,
        f"The replicates of {n_estimates:,} estimates",
        "Lower `n_resamples`, or ask for fewer metrics or segments.",
    )
