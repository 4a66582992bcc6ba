"""One family of metrics in every model and segment, as flat arrays for the rules to read."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasteval._engine.evidence import Evidence
from fasteval._engine.reduced import Reduced, Replicates
from fasteval._engine.resample import Influences
from fasteval._engine.scorer import Family
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, stretches
from fasteval._intervals.finish import Statistics, limits_of_a_difference, minus
from fasteval._metrics.definition import MetricSpec


class Subject(NamedTuple):
    """What one statistic is of. `model` is None in an evaluation."""

    spec: MetricSpec
    segment: Any
    model: Any
    is_difference: bool

    def __str__(self) -> str:
        text = f"the difference in {self.spec.name}" if self.is_difference else self.spec.name
        text += "" if self.model is None else f" for {self.model!r}"
        return text + ("" if self.segment is None else f" in segment {self.segment!r}")


@dataclass(frozen=True)
class Measured:
    """Each model's own values or, if `is_paired`, the later models' differences from the first.

    The statistics run through the family's metrics, then the models, and last the segments.
    """

    reduced: Reduced
    replicates: Replicates
    settings: Settings
    family: Family
    is_paired: bool = False

    @property
    def spec(self) -> MetricSpec:
        return self.family.spec

    @property
    def evidence(self) -> Evidence:
        return self.reduced.evidence

    @property
    def sizes(self) -> SampleSizes:
        return self.evidence.sizes

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        _, n_models, n_segments = self.reduced.values.shape
        return len(self.family.rows), n_models - self.is_paired, n_segments

    @cached_property
    def statistics(self) -> Statistics:
        values, bounds = self.reduced.values, np.nan_to_num(self.reduced.error_bounds)
        return Statistics(
            self._own(values, minus),
            self._own(self.replicates.drawn, minus),
            self._own(bounds, np.add),
            self._own(abs(values), np.maximum),
            limits_of_a_difference(self.spec) if self.is_paired else self.spec.bounds,
        )

    @cached_property
    def influences(self) -> Influences:
        jackknife, left_out = self.replicates.jackknife, self._own(self.replicates.left_out, minus)
        assert jackknife is not None
        parts = stretches(
            len(left_out), max((1 << 15) // len(jackknife), 1)
        )  # These stay in cache.
        return Influences(*np.hstack([jackknife.influences(left_out[own]) for own in parts]))

    def flat(self, by_segment: Any) -> Array:
        """Spread what the sizes say, by segment and perhaps by metric, over the statistics."""
        own = np.asarray(by_segment)
        found = np.empty(self.shape, own.dtype)
        found[:] = own[:, None] if own.ndim > 1 else own
        return found.ravel()

    def of_each(self, evidence: Array) -> Array:
        """The statistics' own entries in an array by metric, model and segment."""
        return self._own(evidence, lambda own, _: own)

    def of_the_baseline(self, evidence: Array) -> Array:
        """Like `of_each`, but for a difference it gives the baseline's entries."""
        return self._own(evidence, lambda own, first: np.broadcast_to(first, own.shape))

    def place(self, index: int) -> tuple[int, int, int]:
        """A statistic's metric, model and segment among all those of the call."""
        rest, segment = divmod(index, self.shape[2])
        member, model = divmod(rest, self.shape[1])
        return int(self.family.rows[member]), model + self.is_paired, segment

    def subject(self, index: int) -> Subject:
        (row, model, segment), task = self.place(index), self.reduced.task
        name = self.reduced.segments[segment]
        return Subject(task.specs[row], name, task.models[model].name, self.is_paired)

    def shortfall(self, index: int, least: int) -> str:
        row, _, segment = self.place(index)
        return self.sizes.at(segment).shortfall(self.reduced.task.specs[row], least)

    def _own(self, array: Array, paired: Callable[[Array, Array], Array]) -> Array:
        rows = self.family.rows
        is_run = rows[-1] - rows[0] == len(rows) - 1  # A slice spares a copy of the replicates.
        own = array[rows[0] : rows[-1] + 1] if is_run else array[rows]
        own = paired(own[:, 1:], own[:, :1]) if self.is_paired else own
        return own.reshape(math.prod(self.shape), *own.shape[3:])
