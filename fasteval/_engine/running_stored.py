"""The stored form of the summary of one pass."""

from typing import Any

import numpy as np

from fasteval._engine.buckets import Sums
from fasteval._engine.digest import Digest, Reservoir
from fasteval._engine.label_sums import LabelSums
from fasteval._engine.running import Running
from fasteval._engine.summary import Summed
from fasteval._inputs.arrays import Array
from fasteval._inputs.errors import InputError
from fasteval._rows.histogram import Histogram
from fasteval._rows.keys import Scale
from fasteval._stored.fields import fields_of
from fasteval._stored.state import AS_IS, Form, Plain, dict_of, record, tuple_of

# More rows will be added to these sums. So this must rise with any change to the deal of the
# buckets, or to the order or the cells of a metric's summands.
_LAYOUT = 2


def _store_sums(sums: Sums) -> Plain:
    keys, values = (np.concatenate(own) for own in zip(*sums.listed, strict=True))
    return {"n_buckets": sums.n_buckets, "by_cell": sums.dense, "keys": keys, "values": values}


def _restore_sums(n_buckets: int, by_cell: dict[int, Array], keys: Array, values: Array) -> Sums:
    return Sums(n_buckets, by_cell, [(keys, values)], len(keys))


def _store_histogram(histogram: Histogram) -> Plain:
    extremes = histogram.scale.scores(histogram.extremes)
    return {"weights": histogram.weights, "extremes": extremes, "shift": histogram.shift}


def _restore_histogram(weights: Array, extremes: Array, shift: int) -> Histogram:
    scale = Scale.of(extremes)
    return Histogram(scale, weights, scale.keys(extremes), shift, is_stretched=True)


_SUMS = record(_store_sums, _restore_sums)
_LABEL_SUMS = fields_of(
    LabelSums, truths=AS_IS, calls=AS_IS, n_places=AS_IS, keys=AS_IS, values=AS_IS
)
_SEGMENTS = dict_of(
    fields_of(
        Running,
        n_rows=AS_IS,
        moments=_LABEL_SUMS,
        by_bucket=_LABEL_SUMS,
        summed=tuple_of(tuple_of(fields_of(Summed, totals=AS_IS, sums=_SUMS))),
        histograms=tuple_of(record(_store_histogram, _restore_histogram)),
        digests=tuple_of(
            fields_of(Digest, positive=AS_IS, keys=AS_IS, weights=AS_IS, n_rows=AS_IS, sums=_SUMS)
        ),
        mistakes=AS_IS,
        reservoir=fields_of(Reservoir, keys=AS_IS, labels=AS_IS, scores=AS_IS),
        bucket_sizes=AS_IS,
    )
)


def _restore_segments(layout: int, segments: Plain) -> Any:
    if layout != _LAYOUT:
        raise InputError(
            "This accumulator's sums were made by another release of fasteval, which laid them out "
            "differently. Open it with that release, and store its result()."
        )
    return _SEGMENTS.restore(segments)


SEGMENTS: Form = record(
    lambda segments: {"layout": _LAYOUT, "segments": _SEGMENTS.store(segments)}, _restore_segments
)
