"""How finely a ranking is cut, and the two kinds of metric that read it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.ranking import RankingDefinition
from fasteval._rows.cells import graded_marks

AREA, POINT = "area", "point"

_LEAST_WINDOW_CELLS, _BINS_PER_WINDOW_CELL = 256, 8

Pair = tuple[float, float]  # of the positives and of the negatives


def kind_of(spec: MetricSpec) -> str:
    definition = spec.definition
    return POINT if isinstance(definition, RankingDefinition) and definition.is_rough else AREA


def definition_of(spec: MetricSpec) -> RankingDefinition:
    assert isinstance(spec.definition, RankingDefinition)
    return spec.definition


class Grain(NamedTuple):
    """How fine to cut a ranking, and the sizes of its two classes.

    Attributes:
        fineness: The number of even bins for each class. Finer ones lie near both ends.
        is_among_many: Whether it is averaged with so many others that its own detail matters less.
        spread: The numbers of independent rows whose rates would vary as much as these do.
        support: The weight of all the labels' positives, where a row can have several.
    """

    fineness: int
    observations: Pair
    effective: Pair
    spread: Pair
    is_among_many: bool
    support: float | None = None

    @property
    def n_window_cells(self) -> int:
        return max(self.fineness // _BINS_PER_WINDOW_CELL, _LEAST_WINDOW_CELLS)

    def marks(self, totals: Iterable[float], n_even: int) -> list[Array]:
        pairs = zip(totals, self.observations, strict=True)
        return [graded_marks(t, n_even, least=t / n) if t * n else np.empty(0) for t, n in pairs]
