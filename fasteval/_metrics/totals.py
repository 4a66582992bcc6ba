"""Which metrics grow with the number of rows, as a total cost does and a rate does not."""

from collections.abc import Sequence

import numpy as np

from fasteval._metrics.confusion import Confusion, label_metric, trusted
from fasteval._metrics.definition import MetricSpec

_SLACK = 0.05  # A rate with a pseudo-count, such as tp / (tp + fp + 1), is still a rate.


def counting_rows(specs: Sequence[MetricSpec], observed: Sequence[Confusion]) -> frozenset[str]:
    """The names of those metrics. A user's function is tried on twice the `observed` counts."""

    def is_a_rate(spec: MetricSpec, cm: Confusion) -> bool:
        once, twice = label_metric(trusted(np.stack([cm.matrix, 2 * cm.matrix]), cm._classes), spec)
        return bool(np.isclose(twice, once, rtol=_SLACK, atol=0, equal_nan=True))

    def counts_rows(spec: MetricSpec) -> bool:
        if spec.custom is None:
            return spec.definition.counts_rows
        return not (observed and all(is_a_rate(spec, cm) for cm in observed))

    return frozenset(spec.name for spec in specs if counts_rows(spec))
