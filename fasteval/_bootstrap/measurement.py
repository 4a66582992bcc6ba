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
from fasteval._bootstrap.task import Task
from fasteval._inputs.arrays import Array
from fasteval._metrics.confusion import Confusion, trusted
from fasteval._metrics.scorer import decided_classes


@dataclass(frozen=True)
class Measurement:
    """The results for one segment, where None is all the rows. `draws` are by metric name.

    Attributes:
        kept: Each model's rows, which only the segment None has.
        outlines: The curves of several models or, in a segment, that of the only model.
        exposures: Computed on demand, since each takes a pass over the rows.
        matrices: Each model's confusion matrix, for the segment None.
    """

    segment: Any
    sizes: SampleSizes
    draws: Mapping[str, Draws]
    proportions: Proportions | None = None
    variances: Variances | None = None
    kept: Sequence[KeptRows] = ()
    outlines: Sequence[Outline] = ()
    exposures: Exposures | None = None
    matrices: Array | None = None

    def confusions(self, task: Task) -> list[Confusion]:
        """Each model's confusion matrix, or an empty list if the models predict no labels."""
        if self.matrices is None:
            return []
        classes = decided_classes(task.classes, not task.models[0].names_a_class)
        return [trusted(matrix, classes) for matrix in self.matrices]

    def curves(self, task: Task) -> list[KeptRows]:
        """Each model's rows as a result keeps them, where thresholds are never logits."""
        return [own.as_probabilities() if task.models[0].are_logits else own for own in self.kept]

    def with_draws(self, draws: Sequence[Draws]) -> "Measurement":
        return replace(self, draws={own.spec.name: own for own in draws})
