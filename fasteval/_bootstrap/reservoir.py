"""A few rows, spread evenly over all that have passed."""

from typing import NamedTuple

import numpy as np

from fasteval._bootstrap.label_sums import indexes
from fasteval._inputs.arrays import Array
from fasteval._inputs.classes import Classes
from fasteval._inputs.coded import code_type, objects
from fasteval._rows.logits import softmax_terms
from fasteval._rows.sample import Predictions, Sample

_MOST_ROWS, _LEAST_ROWS, _MOST_SCORES = 1024, 64, 1 << 14
_GOLDEN = (5**0.5 - 1) / 2


class Reservoir(NamedTuple):
    """A mergeable sample of rows, which keeps those with the lowest keys.

    The i-th row picked from a batch of n has the key (i + 0.5) / n, so each batch is represented in
    proportion to its size.
    """

    keys: Array
    labels: Array
    scores: Array

    @classmethod
    def of(cls, sample: Sample) -> "Reservoir":
        scores, n = sample.models[0].scores, len(sample)
        assert scores is not None
        size = min(_room(scores), n)
        places = np.arange(size) * _GOLDEN % 1
        rows = (places * n).astype(np.int64) if size < n else places.argsort()
        labels = sample.truth[rows]
        if not sample.classes.is_multilabel:
            labels = objects(sample.classes.labels)[labels]
        return cls((np.arange(size) + 0.5) / n, labels, scores[rows])

    def plus(self, other: "Reservoir") -> "Reservoir":
        keys, labels, scores = map(np.concatenate, zip(self, other, strict=True))
        kept = np.argsort(keys, kind="stable")[: _room(scores)]
        return Reservoir(keys[kept], labels[kept], scores[kept])

    def sample(self, classes: Classes, *, are_logits: bool) -> Sample:
        truth, scores, softmax = self.labels, self.scores, None
        if not classes.is_multilabel:
            truth = indexes(truth.tolist(), classes.labels).astype(code_type(len(classes)))
            softmax = softmax_terms(scores) if are_logits and scores.ndim > 1 else None
        model = Predictions(scores=scores, are_logits=are_logits, softmax=softmax)
        return Sample(truth, classes, [model])


def _room(scores: Array) -> int:
    return min(max(_MOST_SCORES // scores[:1].size, _LEAST_ROWS), _MOST_ROWS)
