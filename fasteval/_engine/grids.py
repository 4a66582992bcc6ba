"""The grids of calibration fits and smoothers, for rows that are summed in parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fasteval._engine.source import Job, Key, ScaledRows, Source
from fasteval._engine.task import Task
from fasteval._metrics.calibration_grid import Grid, Lens, OnAGrid, Outcomes, Risks, Sketch
from fasteval._rows.counting import at_rows
from fasteval._rows.sample import Sample
from fasteval._rows.sheets import product
from fasteval._rows.summands import Ranked, Summand

Grids = dict[tuple[int, Summand], Grid]  # by model and summand

_SCORES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class GridPlan:
    """The grids to sum the rows on, by segment.

    Where an excerpt placed their nodes, the same pass sketches all the rows through `lenses`, and
    the values come from those sketches.
    """

    summands: Sequence[OnAGrid]
    grids: Mapping[Any, Grids]
    lenses: Mapping[Any, Lens]

    @classmethod
    def of(
        cls, source: Source, names: Sequence[Any], task: Task, excerpts: Mapping[Any, ScaledRows]
    ) -> "GridPlan":
        summands = [own for own in task.metrics.summands if isinstance(own, OnAGrid)]
        lenses = {
            (name, ("sketch", model, summand.key)): Lens()
            for name in names
            for model in range(len(task.models))
            for summand in summands
        }
        if excerpts:
            sketches = {key: _of_excerpt(excerpts[key[0]], *key[1][1:]) for key in lenses}
            lenses = {key: own.lens for key, own in sketches.items()}
        else:
            sketches, lenses = _sketched(source, lenses), {}
        risks = {key: own.risks() for key, own in sketches.items()}
        return cls(summands, {name: {} for name in names} | _grids(summands, risks, {}), lenses)

    @property
    def jobs(self) -> dict[Key, Job]:
        return _jobs(self.lenses)

    def fitted(self, source: Source, folded: Mapping[Key, Any]) -> dict[Any, Grids]:
        """The grids of all the rows, where those were sketched by the `jobs`."""
        sketches = {key: folded[key] for key in self.lenses}
        sketches |= _sketched(source, _closer(sketches))
        return _grids(
            self.summands, {key: own.risks() for key, own in sketches.items()}, self.grids
        )


def _grids(
    summands: Sequence[OnAGrid], risks: Mapping[Any, Risks], placed: Mapping[Any, Grids]
) -> dict[Any, Grids]:
    grids: dict[Any, Grids] = {}
    for (name, (_, model, key)), own in risks.items():
        for summand in (summand for summand in summands if summand.key == key):
            nodes = placed[name][model, summand].nodes if placed else None
            grids.setdefault(name, {})[model, summand] = summand.grid(own, nodes)
    return grids


def _of_excerpt(excerpt: ScaledRows, model: int, key: Ranked) -> Sketch:
    sample = excerpt.sample
    outcomes = Outcomes.of(key, sample, sample.models[model])
    scales = at_rows(excerpt.scales, key.entries(sample, sample.models[model]).rows)
    return Sketch.in_focus(outcomes._replace(weights=product(scales, outcomes.weights)))


def _sketched(source: Source, lenses: Mapping[Any, Lens]) -> dict[Any, Sketch]:
    """These take one pass, or more where probabilities lie close together."""
    sketches: dict[Any, Sketch] = {}
    while lenses:
        sketches |= (found := source.fold(_jobs(lenses)))
        lenses = _closer(found)
    return sketches


def _closer(sketches: Mapping[Any, Sketch]) -> dict[Any, Lens]:
    return {key: lens for key, own in sketches.items() if (lens := own.closer_lens())}


def _jobs(lenses: Mapping[Any, Lens]) -> dict[Key, Job]:
    return {
        key: Job(partial(_sketch, lens, *key[1][1:]), parts=_parts) for key, lens in lenses.items()
    }


def _parts(sample: Sample) -> Iterable[Sample]:
    return sample.chunks(_SCORES_AT_ONCE)


def _sketch(lens: Lens, model: int, key: Ranked, sample: Sample) -> Sketch:
    return Sketch.of(lens, Outcomes.of(key, sample, sample.models[model]))
