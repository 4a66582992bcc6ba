"""The average `_samples`: a metric of each row's own labels, and then its mean over the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from fasteval._inputs.arrays import Array, ratio, stretches
from fasteval._inputs.classes import Classes
from fasteval._inputs.errors import InputError
from fasteval._metrics import labels
from fasteval._metrics.definition import Definition, Given, MetricSpec, Reading
from fasteval._metrics.margins import Margins
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Summand, Terms

_CELLS_AT_ONCE = 1 << 16


def _of_labels(
    definition: labels.LabelDefinition, truth: Array, called: Array, *more: float
) -> Array:
    cells = ((1, 1), (0, 1), (1, 0), (0, 0))
    counts = [((truth == t) & (called == c)).sum(axis=1, dtype=float) for t, c in cells]
    return ratio(*definition.formula(Margins(*counts), *more))


def _along_each_ranking(truth: Array, scores: Array) -> tuple[Array, Array, Array, Array]:
    """Each row from its lowest score up: its positives and negatives, and where each tie lies."""
    order = scores.argsort(axis=1)
    truth, scores = (np.take_along_axis(own, order, axis=1) for own in (truth, scores))
    is_edge = np.ones((len(scores), scores.shape[1] + 1), bool)
    is_edge[:, 1:-1] = scores[:, 1:] != scores[:, :-1]
    places = np.arange(is_edge.shape[1])
    starts = np.maximum.accumulate(places * is_edge, axis=1)[:, :-1]
    stops = np.minimum.accumulate(np.where(is_edge, places, places[-1])[:, ::-1], axis=1)[:, -2::-1]
    return truth == 1, truth == 0, starts, stops


def _before(marks: Array, places: Array) -> Array:
    return np.take_along_axis(np.pad(marks.cumsum(axis=1), [(0, 0), (1, 0)]), places, axis=1)


def _auc(truth: Array, scores: Array) -> Array:
    positive, negative, starts, stops = _along_each_ranking(truth, scores)
    beaten = (_before(negative, starts) + _before(negative, stops)) / 2
    return ratio(beaten.sum(axis=1, where=positive), positive.sum(axis=1) * negative.sum(axis=1))


def _average_precision(truth: Array, scores: Array) -> Array:
    positive, negative, starts, _ = _along_each_ranking(truth, scores)
    tp, fp = (own.sum(axis=1)[:, None] - _before(own, starts) for own in (positive, negative))
    total = ratio(tp, tp + fp).sum(axis=1, where=positive)
    return ratio(total, positive.sum(axis=1) * negative.any(axis=1))


# By key, each row's value from its truth, its outputs and any parameter.
_OF_EACH_ROW: dict[str, Callable[..., Array]] = {
    own.key: partial(_of_labels, own)
    for own in labels.DEFINITIONS
    if own.per_class and not own.ratio and own.bounds[1] == 1
} | {"roc_auc": _auc, "average_precision": _average_precision}


@dataclass(frozen=True)
class RowValues(Summand):
    """The metric of each row for which it is defined, and the weight of those rows."""

    key: str
    parameters: tuple[float, ...]
    reads_labels: bool

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        outputs, kept = (
            model.labels if self.reads_labels else model.scores,
            sample.classes.foreground,
        )
        assert outputs is not None
        values = np.empty(len(sample))
        for rows in stretches(len(sample), max(_CELLS_AT_ONCE // len(kept), 1)):
            own = sample.truth[rows, kept], outputs[rows, kept]
            values[rows] = _OF_EACH_ROW[self.key](*own, *self.parameters)
        is_defined = ~np.isnan(values)
        return [Terms(values=np.where(is_defined, values, 0)), Terms(values=is_defined * 1.0)]


@dataclass(frozen=True, kw_only=True, eq=False)
class OverSamples(Definition):
    """A row whose own value is undefined is left out. `of` is the key of the metric of a row."""

    of: str

    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [RowValues(self.of, spec.parameters, self.needs == "labels")]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        total, weight = reading.sums(*self.summands(spec, reading.classes))
        return ratio(total[0], weight[0]).clip(*self.bounds)

    def check(self, spec: MetricSpec, given: Given) -> None:
        if not given.classes.is_multilabel:
            raise InputError(
                f"{spec.name!r} is for rows with several labels. Evaluate with `multilabel=True` "
                "or, for one class in each row, use an average such as '_macro'."
            )


@cache
def over_samples(definition: Definition) -> Definition:
    name, at, parameter = definition.key.partition("@")
    if definition.key not in _OF_EACH_ROW:
        raise InputError(
            f"{definition.key!r} has no average '_samples'. That takes 'roc_auc', "
            "'average_precision', or a share of predicted labels such as 'f1'."
        )
    return OverSamples(
        key=f"{name}_samples{at}{parameter}",
        of=definition.key,
        meaning=f"The mean over the rows of each one's {name}",
        undefined_when=f"no row's own labels give it a {name}",
        needs=definition.needs,
        parameter=definition.parameter,
        bounds=definition.bounds,
        higher_is_better=definition.higher_is_better,
        per_class=False,
        rests_on="rows",
    )
