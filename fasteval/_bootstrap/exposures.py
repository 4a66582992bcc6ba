"""How far rows that the sample missed could move a metric. Each answer takes a pass, on demand."""

from functools import partial
from typing import Any

import numpy as np

from fasteval._bootstrap.source import Job, Key, Source, at_once
from fasteval._bootstrap.task import Task
from fasteval._inputs.arrays import Array, mid_ranks
from fasteval._metrics.definition import Exposure, MetricSpec
from fasteval._rows.multilabel import cell_by_cell
from fasteval._rows.sample import Sample

_CLEAR_TREND = 2.2  # standard errors
_MOST_ROWS_COUNTED = 3  # The rows of one group say little more than a few of them do.


class Exposures:
    def __init__(self, source: Source, task: Task) -> None:
        self._source, self._task = source, task
        self._found: dict[Key, Exposure] = {}
        self._trends: dict[Key, Array] = {}

    def has_size_trend(self, segment: Any) -> bool:
        """Whether the first model clearly does better or worse on larger groups."""
        if not self._trends:
            job = Job(_size_trend, parts=at_once)
            self._trends = self._source.fold({(name, None): job for name in self._source.rows})
        sums, squares = self._trends[segment, None]
        return bool((sums**2 > _CLEAR_TREND**2 * squares).any())

    def of(self, segment: Any, spec: MetricSpec) -> Exposure:
        if (segment, spec.name) not in self._found:
            # Metrics of one kind tend to be wanted together, and partitions are slow to read.
            kind = type(spec.definition).exposure
            alike = [own for own in self._task.specs if type(own.definition).exposure is kind]
            self._found |= self._source.fold(
                {
                    (name, own.name): Job(partial(own.definition.exposure, own), Exposure.joined)
                    for name in self._source.rows
                    for own in alike
                }
            )
        return self._found[segment, spec.name]


def _size_trend(sample: Sample) -> Array:
    """Score tests of a trend in the outcomes with log group size, in negatives and positives.

    Returns the two scores, and then their variances.
    """
    sample = cell_by_cell(sample) if sample.classes.is_multilabel else sample
    model, groups = sample.models[0], sample.design.coded_groups.codes
    sizes = np.log(np.bincount(groups))
    if model.scores is not None and sample.classes.positive is not None:
        outcomes = mid_ranks(model.scores_for(sample.classes.positive))
    elif model.scores is not None:
        outcomes = mid_ranks(model.scores_for(sample.truth))
    else:
        outcomes = np.equal(model.called(sample.classes), sample.truth)
    sides, found = sample.truth == sample.classes.positive, np.zeros((2, 2))
    for side in np.unique(sides):
        rows = sides == side
        counts, sums = (
            np.bincount(groups[rows], own, len(sizes)) for own in (None, outcomes[rows])
        )
        weights, means = np.minimum(counts, _MOST_ROWS_COUNTED), sums / np.maximum(counts, 1)
        x, y = (own - np.average(own, weights=weights) for own in (sizes, means))
        found[:, int(side)] = (weights * x) @ y, (weights * x) ** 2 @ y**2
    return found
