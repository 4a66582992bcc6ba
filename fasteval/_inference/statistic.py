"""One number with its resamples: a model's metric, or a difference between two such."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasteval._bootstrap.draws import Draws
from fasteval._bootstrap.jackknife import Influences
from fasteval._inference.ordered import Ordered
from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec

ROUNDING = 1e-14  # Two values this close, relative to their size, are the same.


class Subject(NamedTuple):
    """What a warning is about. `model` is None in an evaluation."""

    spec: MetricSpec
    segment: Any = None
    model: Any = None
    is_difference: bool = False

    def __str__(self) -> str:
        text = f"the difference in {self.spec.name}" if self.is_difference else self.spec.name
        text += "" if self.model is None else f" for {self.model!r}"
        return text + ("" if self.segment is None else f" in segment {self.segment!r}")


@dataclass(frozen=True)
class Statistic:
    """The metric of the model at `index` in `draws`, minus the first model's for a difference."""

    subject: Subject
    draws: Draws
    index: int

    @cached_property
    def value(self) -> float:
        return float(self._own(self.draws.values[:, None])[0])

    @cached_property
    def replicates(self) -> Array:
        return self._own(self.draws.replicates)

    @cached_property
    def ordered(self) -> Ordered:
        return Ordered(self.replicates)

    @cached_property
    def standard_error(self) -> float:
        return self.ordered.standard_deviation()

    @property
    def influences(self) -> Influences:
        assert self.draws.jackknife is not None
        assert self.draws.left_out is not None
        return self.draws.jackknife.influences(self._own(self.draws.left_out))

    @property
    def error_bound(self) -> float:
        bounds = self.draws.error_bounds
        return 0.0 if bounds is None else float(np.nansum(bounds[self._models]))

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.subject.spec.bounds
        return (low - high, high - low) if self.subject.is_difference else (low, high)

    @property
    def scale(self) -> float:
        """The largest size of the models' own values, by which rounding errors are judged."""
        return float(abs(self.draws.values[self._models]).max())

    @property
    def _models(self) -> list[int]:
        return [0, self.index] if self.subject.is_difference else [self.index]

    def _own(self, by_model: Array) -> Array:
        own = by_model[self.index]
        return minus(own, by_model[0]) if self.subject.is_difference else own


def minus(own: Array, baseline: Array) -> Array:
    """Subtract, giving exactly 0 where the two differ only by rounding, as reordered sums do."""
    with np.errstate(invalid="ignore"):
        difference = own - baseline
        difference[abs(difference) < ROUNDING * abs(own)] = 0
    return difference
