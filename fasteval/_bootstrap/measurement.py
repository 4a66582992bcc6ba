"""Everything that is computed from the rows of one segment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fasteval._bootstrap.delong import Variances
from fasteval._bootstrap.draws import Draws
from fasteval._bootstrap.exposures import Exposures
from fasteval._bootstrap.proportions import Proportions
from fasteval._bootstrap.ranked import KeptRows, Outline
from fasteval._bootstrap.sizes import SampleSizes


@dataclass(frozen=True)
class Measurement:
    """`draws` are by metric name. The segment None is all the rows.

    Attributes:
        kept: Each model's rows, which only the segment None has.
        outlines: The curves of several models or, in a segment, that of the only model.
        exposures: They take a pass over the rows, so they are asked only where they can matter.
    """

    segment: Any
    sizes: SampleSizes
    draws: Mapping[str, Draws]
    proportions: Proportions | None = None
    variances: Variances | None = None
    kept: Sequence[KeptRows] = ()
    outlines: Sequence[Outline] = ()
    exposures: Exposures | None = None

    @property
    def ranked(self) -> KeptRows | None:
        return self.kept[0] if self.kept else None

    def with_draws(self, draws: Sequence[Draws]) -> "Measurement":
        return replace(self, draws={own.spec.name: own for own in draws})
