"""The metrics that read all of a row's labels at once. Those of one label need nothing more."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._inputs.classes import Classes
from fasteval._inputs.columns import MISSING
from fasteval._inputs.errors import InputError
from fasteval._metrics import labels, losses
from fasteval._metrics.definition import NO_ROWS, Definition, Given, MetricSpec, Reading, RowEffect
from fasteval._metrics.samples import OverSamples
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Summand, Terms, cell_by_cell, rows_of

_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class EachCell(Summand):
    """A loss summed over each row's known cells, and the number of those."""

    loss: Summand

    def terms(self, sample: Sample, model: Predictions) -> Sequence[Terms]:
        sums = []
        for part in Sample(sample.truth, sample.classes, [model]).chunks(_CELLS_AT_ONCE):
            cells = cell_by_cell(part)
            (own,) = self.loss.terms(cells, cells.models[0])
            sums.append(np.bincount(rows_of(part.truth != MISSING), own.values, len(part)))
        n_known = (sample.truth != MISSING).sum(axis=1, dtype=float)
        return [Terms(values=np.concatenate(sums)), Terms(values=n_known)]


@dataclass(frozen=True, kw_only=True, eq=False)
class _LossOfCells(losses.LossDefinition):
    def summands(self, spec: MetricSpec, classes: Classes) -> Sequence[Summand]:
        return [EachCell(self.loss)]

    def value(self, spec: MetricSpec, reading: Reading) -> Array:
        loss, n_cells = reading.sums(EachCell(self.loss))
        return ratio(loss[0], n_cells[0])

    def row_effect(self, spec: MetricSpec, sample: Sample) -> RowEffect:
        return losses.row_effect_of(self.loss, cell_by_cell(sample))


@dataclass(frozen=True, kw_only=True, eq=False)
class _OfCells(labels.LabelDefinition):
    def check(self, spec: MetricSpec, given: Given) -> None:
        if not given.classes.is_multilabel:
            raise InputError(
                f"{spec.name!r} is for rows with several labels. Evaluate with `multilabel=True` "
                "or, for one class in each row, use 'error'."
            )

    def of_matrix(self, spec: MetricSpec, matrix: Array, classes: Classes) -> Array:
        self.check(spec, Given(classes))
        return super().of_matrix(spec, matrix, classes)


HAMMING_LOSS = _OfCells(
    key="hamming_loss",
    meaning="With `multilabel=True`: the share of wrong cells",
    formula=lambda m: ((m.fp + m.fn).sum(-1), (m.tp + m.fp + m.fn + m.tn).sum(-1)),
    undefined_when=NO_ROWS,
    higher_is_better=False,
    per_class=False,
    rests_on="rows",
)
DEFINITIONS = [HAMMING_LOSS]


def _averaged_over_cells(loss: losses.LossDefinition) -> Definition:
    given = {own.name: getattr(loss, own.name) for own in fields(loss)}
    return replace(_LossOfCells(**given), bounds=(0.0, loss.binary_span or loss.bounds[1]))


_LOSSES = {own.key: _averaged_over_cells(own) for own in losses.LOSSES}


def for_multilabel(spec: MetricSpec) -> MetricSpec:
    """The metric as it is defined on rows with several labels."""
    if spec.key in _LOSSES:
        return replace(spec, definition=_LOSSES[spec.key])
    if isinstance(spec.definition, _OfCells | labels.OfWholeRows | OverSamples):
        return spec
    if not (spec.definition.per_class and spec.definition.has_averages):
        raise InputError(
            f"{spec.name!r} is not defined with `multilabel=True`. Choose a metric that has an "
            "average over labels, such as 'f1_macro', or evaluate one label's column on its own."
        )
    if spec.average is None and spec.label is None:
        name, at, parameter = spec.name.partition("@")
        raise InputError(
            f"{spec.name!r} is a metric of one label. With `multilabel=True`, ask for an average "
            f"such as '{name}_macro{at}{parameter}', or for each label with "
            f"'{name}[*]{at}{parameter}'."
        )
    return spec
