"""A first pass over large data, which places the grid nodes for calibration fits and smoothers."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from fasteval._bootstrap.source import Job, Key, Source
from fasteval._bootstrap.task import Task
from fasteval._metrics.calibration_grid import Grid, OnAGrid
from fasteval._metrics.calibration_risks import Lens, Outcomes, Sketch
from fasteval._metrics.scorer import summands_of
from fasteval._rows.sample import Sample
from fasteval._rows.summands import Ranked, Summand

Grids = dict[tuple[int, Summand], Grid]  # by model and summand

_SCORES_AT_ONCE = 1 << 20


def grids_for(source: Source, task: Task) -> dict[Any, Grids]:
    """Each segment's grids. They take one pass, or more where probabilities lie close together."""
    summands = [own for own in summands_of(task.specs, task.classes) if isinstance(own, OnAGrid)]
    lenses: dict[Any, Lens] = {
        (name, (model, summand.key)): Lens()
        for name in source.rows
        for model in range(len(task.models))
        for summand in summands
    }
    grids: dict[Any, Grids] = {name: {} for name in source.rows}
    while lenses:
        jobs: dict[Key, Job] = {
            key: Job(partial(_sketch, lens, *key[1]), parts=_parts) for key, lens in lenses.items()
        }
        sketches: dict[Any, Sketch] = source.fold(jobs)
        lenses = {key: lens for key, own in sketches.items() if (lens := own.closer_lens())}
        for (name, (model, key)), sketch in sketches.items():
            if (name, (model, key)) not in lenses:
                risks = sketch.risks()
                grids[name] |= {(model, own): own.grid(risks) for own in summands if own.key == key}
    return grids


def _parts(sample: Sample) -> Iterable[Sample]:
    return sample.chunks(_SCORES_AT_ONCE)


def _sketch(lens: Lens, model: int, key: Ranked, sample: Sample) -> Sketch:
    return Sketch.of(lens, Outcomes.of(key, sample, sample.models[model]))
