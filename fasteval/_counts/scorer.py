"""Every requested metric of one model, for the observed data or for a block of resamples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fasteval._counts.confusion import Confusion, label_metric, trusted
from fasteval._counts.curve import is_class
from fasteval._counts.keys import Scale
from fasteval._counts.label_metrics import Margins, ratio
from fasteval._counts.metrics import MetricSpec
from fasteval._counts.order import Order, sort_scores
from fasteval._counts.readers import IN_ORDER, OBSERVED, Ranking, Sheets, Tally
from fasteval._counts.score_metrics import Sweep
from fasteval._inputs.arrays import NOTHING, Array, stretches
from fasteval._inputs.classes import Classes

POOLED = -1  # the ranking of every class's scores together, for a micro average

_MOST_CLASSES_DENSE = 4
_RESIDUE = 1e-12


@dataclass(frozen=True)
class Predictions:
    """One model's output: class indexes, and scores of shape (n,) or (n, K)."""

    labels: Array | None = None
    scores: Array | None = None
    threshold: Any = None

    def __getitem__(self, rows: Any) -> "Predictions":
        labels, scores = (c if c is None else c[rows] for c in (self.labels, self.scores))
        return Predictions(labels, scores, self.threshold)

    def scores_for(self, key: int) -> Array:
        """The scores that one ranking sorts. `key` is a class, or POOLED."""
        assert self.scores is not None
        return (
            self.scores.ravel() if key == POOLED or self.scores.ndim == 1 else self.scores[:, key]
        )

    def decisions(self, truth: Array, classes: Classes) -> tuple[Array, Array, Classes]:
        """The truth, the predicted labels and their classes, as the label metrics see them."""
        if self.labels is not None:
            return truth, self.labels, classes
        called = self.called(classes)
        return is_class(truth, classes, classes.positive), called, classes.against_the_rest()

    def called(self, classes: Classes) -> Array:
        """The predicted labels or, without them, whether each score reaches the threshold."""
        if self.labels is not None:
            return self.labels
        scores = self.scores_for(classes.require_positive("A threshold"))
        scale, called = Scale.of(scores), np.empty(len(scores), np.uint8)
        for rows in stretches(len(scores), 1 << 16):
            called[rows] = scale.reaches(scores[rows], self.threshold)
        return called

    def losses(self, truth: Array, classes: Classes, spec: MetricSpec) -> Array:
        """Each row's loss."""
        assert self.scores is not None
        epsilon = float(np.finfo(self.scores.dtype if self.scores.dtype.kind == "f" else float).eps)
        losses = np.empty(len(truth))
        for rows in stretches(len(truth), 1 << 16):
            given, true = self.scores[rows].astype(float), truth[rows]
            if given.ndim == 1:
                given = np.stack([1 - given, given], axis=1)
                true = is_class(true, classes, classes.positive)
            losses[rows] = spec.definition.loss(true, given, epsilon)
        return losses


@dataclass(frozen=True)
class LabelTally:
    """Whole matrices in one tally or, for many classes, only the margins in two."""

    tallies: tuple[Tally, ...]
    classes: Classes

    @classmethod
    def of(
        cls,
        specs: Sequence[MetricSpec],
        decisions: tuple[Array, Array, Classes],
        units: Array = IN_ORDER,
        weights: Array = NOTHING,
    ) -> "LabelTally":
        truth, predicted, classes = decisions
        truth, predicted, k = truth.astype(np.int32), predicted.astype(np.int32), len(classes)
        if k <= _MOST_CLASSES_DENSE or any(spec.custom for spec in specs):
            return cls((Tally(truth * k + predicted, k * k, units, weights),), classes)
        right = truth == predicted
        by_truth = Tally(np.where(right, truth, k + truth), 2 * k, units, weights)
        return cls((by_truth, Tally(np.where(right, k, predicted), k + 1, units, weights)), classes)

    def read(self, sheets: Sheets) -> tuple[Margins, Confusion | None]:
        sums, k = [tally.sums(sheets).T for tally in self.tallies], len(self.classes)
        if len(sums) == 2:
            margins = Margins.of_errors(sums[0][:, :k], sums[1][:, :k], sums[0][:, k:])
            # tn is a difference of sums, of which rounding can leave a trace where it is 0.
            noise = _RESIDUE * sums[0].sum(axis=1, keepdims=True)
            is_residue = (margins.tn < noise) & (margins.tn % 1 != 0)
            return margins._replace(tn=np.where(is_residue, 0, margins.tn)), None
        matrix = sums[0].reshape(-1, k, k)
        return Margins.of_matrix(matrix), trusted(matrix, self.classes)


@dataclass(frozen=True)
class Scorer:
    """`rankings` are keyed as `ranking_keys` says; `losses` by metric, with None for the weight."""

    specs: Sequence[MetricSpec]
    classes: Classes
    labels: LabelTally | None = None
    rankings: Mapping[int, Ranking] = field(default_factory=dict)
    losses: Mapping[str | None, Tally] = field(default_factory=dict)

    @property
    def tallies(self) -> list[Tally]:
        return [*(self.labels.tallies if self.labels else ()), *self.losses.values()]

    @property
    def size(self) -> int:
        """Entries read and cells written for one resample, as a measure of work and memory."""
        entries = sum(len(ranking.flags) for ranking in self.rankings.values())
        return entries + sum(len(tally.cells) + 8 * tally.n_cells for tally in self.tallies)

    def with_tallies(self, change: Callable[[Tally], Tally]) -> "Scorer":
        """`change` is applied in the order of `tallies`."""
        labels = self.labels and replace(
            self.labels, tallies=tuple(map(change, self.labels.tallies))
        )
        losses = {key: change(tally) for key, tally in self.losses.items()}
        return replace(self, labels=labels, losses=losses)

    def values(self, sheets: Sheets = OBSERVED) -> Array:
        """Shape (metrics, resamples)."""
        counts = self.labels.read(sheets) if self.labels else None
        sweeps = {key: Sweep(ranking, sheets) for key, ranking in self.rankings.items()}
        sums = {key: tally.sums(sheets)[0] for key, tally in self.losses.items()}
        values = []
        for spec in self.specs:
            if spec.needs == "labels":
                assert counts is not None
                values.append(self._label_metric(spec, *counts))
            elif spec.needs == "scores":
                values.append(np.clip(self._score_metric(spec, sweeps), *spec.bounds))
            else:
                values.append(ratio(sums[spec.key], sums[None]))
        return np.stack(values)

    def _label_metric(self, spec: MetricSpec, margins: Margins, matrix: Confusion | None) -> Array:
        assert self.labels is not None
        if spec.custom and matrix is not None:
            return label_metric(matrix, spec)
        positive = spec.positive_class(self.labels.classes) if spec.is_of_one_class else None
        return spec.of_margins(margins, positive)

    def _score_metric(self, spec: MetricSpec, sweeps: Mapping[int, Sweep]) -> Array:
        chosen = [sweeps[key] for key in ranking_keys([spec], self.classes)]
        values = [spec.definition.compute(swept, *spec.parameters) for swept in chosen]
        if spec.average in (None, "micro"):
            return values[0]
        support = np.stack([swept.totals[0] for swept in chosen], axis=-1)
        return spec.averaged(np.stack(values, axis=-1), support)


def ranking_keys(specs: Sequence[MetricSpec], classes: Classes) -> list[int]:
    """The rankings that these metrics need: classes, each against the rest, or POOLED."""
    keys: set[int] = set()
    for spec in specs:
        if spec.needs == "scores" and spec.average is None:
            keys.add(spec.positive_class(classes))
        elif spec.needs == "scores":
            keys.update([POOLED] if spec.average == "micro" else range(len(classes)))
    return sorted(keys)


def positives_for(key: int, truth: Array, classes: Classes) -> Array:
    """A byte for each of `Predictions.scores_for(key)`."""
    if key == POOLED:
        return (truth[:, None] == np.arange(len(classes))).ravel().view(np.uint8)
    return is_class(truth, classes, key)


def sort_model(
    specs: Sequence[MetricSpec],
    classes: Classes,
    truth: Array,
    model: Predictions,
    *,
    keep_rows: bool,
    n_threads: int,
) -> dict[int, Order]:
    return {
        key: sort_scores(
            model.scores_for(key),
            positives_for(key, truth, classes),
            keep_rows=keep_rows,
            n_threads=n_threads,
        )
        for key in ranking_keys(specs, classes)
    }


def row_scorer(
    specs: Sequence[MetricSpec],
    classes: Classes,
    truth: Array,
    model: Predictions,
    orders: Mapping[int, Order],
    units: Array = IN_ORDER,
    weights: Array = NOTHING,
) -> Scorer:
    """A scorer with an entry for each row. `units` and `weights` are in the rows' own order."""
    weights = weights.astype(float, copy=False)
    rankings = {}
    for key, order in orders.items():
        rows = order.rows // len(classes) if key == POOLED else order.rows
        in_order = (column.take(rows) if len(column) else column for column in (units, weights))
        rankings[key] = Ranking(order.flags, *in_order)
    labels = None
    if any(spec.needs == "labels" for spec in specs):
        labels = LabelTally.of(specs, model.decisions(truth, classes), units, weights)
    losses = loss_tallies(specs, classes, truth, model, units, weights)
    return Scorer(specs, classes, labels, rankings, losses)


def loss_tallies(
    specs: Sequence[MetricSpec],
    classes: Classes,
    truth: Array,
    model: Predictions,
    units: Array,
    weights: Array,
) -> dict[str | None, Tally]:
    wanted = {spec.key: spec for spec in specs if spec.needs == "probabilities"}
    if not wanted:
        return {}
    one_cell = np.zeros(len(truth), np.int32)
    tallies: dict[str | None, Tally] = {None: Tally(one_cell, 1, units, weights)}
    for key, spec in wanted.items():
        losses = model.losses(truth, classes, spec)
        tallies[key] = Tally(one_cell, 1, units, losses * weights if len(weights) else losses)
    return tallies


def observed_values(
    specs: Sequence[MetricSpec], classes: Classes, truth: Array, model: Predictions
) -> Array:
    """Each metric's value on unweighted rows that have been checked. NaN brings no warning."""
    orders = sort_model(specs, classes, truth, model, keep_rows=False, n_threads=1)
    return row_scorer(specs, classes, truth, model, orders).values()[:, 0]
