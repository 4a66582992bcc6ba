"""Each model's confusion matrix over all the rows, which a result keeps for its report."""

import numpy as np

from fasteval._bootstrap.task import Task
from fasteval._inputs.arrays import Array
from fasteval._rows.counting import count_matrix
from fasteval._rows.sample import Sample

_MOST_CELLS = 1 << 20


def has_matrices(task: Task) -> bool:
    first, classes = task.models[0], task.classes
    if classes.is_multilabel:
        return False
    if not first.names_a_class:
        return first.threshold is not None and task.shown is not None
    return len(task.models) * len(classes) ** 2 <= _MOST_CELLS


def matrices_of(sample: Sample) -> Array:
    """Confusion matrices of shape (models, classes, classes); integers unless rows are weighted."""
    design = sample.design
    weights = design.observed_weights if len(design.observed_weights) else None
    decisions = map(sample.decisions, sample.models)
    found = [count_matrix(truth, called, len(k), weights) for truth, called, k in decisions]
    return np.array(found, np.int64 if design.weights is None else float)
