"""Every requested metric of one model, for the observed data or for a block of resamples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array
from fasteval._inputs.classes import Classes
from fasteval._metrics.confusion import label_metric, trusted
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.margins import Margins
from fasteval._metrics.ranking import ranking_of
from fasteval._rows.order import Order
from fasteval._rows.picking import at_rows
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.sheets import IN_ORDER, OBSERVED, CellSums, Ranking, Sheets
from fasteval._rows.summands import Ranked, Summand
from fasteval._rows.sweep import Sweep


@dataclass(frozen=True)
class Scorer:
    """Tallies and rankings whose entries take their counts from the resamples' units.

    Attributes:
        classes: The classes by which the rows are coded.
        decided: The classes that the label metrics see: those that occur, or two by a threshold.
        residuals: By metric, a sum that is added to its value.
    """

    specs: Sequence[MetricSpec]
    classes: Classes
    decided: Classes
    tallies: Mapping[Summand, Sequence[CellSums]] = field(default_factory=dict)
    rankings: Mapping[Ranked, Ranking] = field(default_factory=dict)
    residuals: Mapping[str, CellSums] = field(default_factory=dict)

    @classmethod
    def of_rows(
        cls,
        specs: Sequence[MetricSpec],
        sample: Sample,
        model: Predictions,
        orders: Mapping[Ranked, Order],
        slots: Array = IN_ORDER,
        weights: Array = NOTHING,
        occurring: Classes | None = None,
    ) -> "Scorer":
        """A scorer with an entry for each row. `slots` and `weights` are in the rows' order."""
        weights = weights.astype(float, copy=False)
        tallies = {
            summand: [
                own.tally(len(sample), slots, weights) for own in summand.terms(sample, model)
            ]
            for summand in summands_of(specs, sample.classes)
        }
        rankings = {
            key: Ranking(order.flags, at_rows(slots, order.rows), at_rows(weights, order.rows))
            for key, order in orders.items()
        }
        decided = decided_classes(occurring or sample.classes, model.threshold is not None)
        return cls(specs, sample.classes, decided, tallies, rankings)

    @property
    def all_tallies(self) -> list[CellSums]:
        return [
            *(tally for own in self.tallies.values() for tally in own),
            *self.residuals.values(),
        ]

    @property
    def size(self) -> int:
        """Entries read and cells written for one resample, as a measure of work and memory."""
        entries = sum(len(ranking.flags) for ranking in self.rankings.values())
        return entries + sum(tally.size for tally in self.all_tallies)

    @cached_property
    def kept(self) -> list[int]:
        """The indexes of the `decided` classes, where those are some of the rows' classes."""
        index = {label: place for place, label in enumerate(self.classes.labels)}
        return [index[label] for label in self.decided.labels]

    def values(self, sheets: Sheets = OBSERVED) -> Array:
        """Shape (metrics, resamples)."""
        reading = _LazyReading(self, sheets)
        values = np.stack([spec.definition.value(spec, reading) for spec in self.specs])
        for index, spec in enumerate(self.specs):
            if spec.name in self.residuals:
                values[index] += self.residuals[spec.name].sums(sheets)[0]
        return values


class _LazyReading:
    """What the definitions read. Each sum and sweep is made once, when it is first asked for."""

    def __init__(self, scorer: Scorer, sheets: Sheets) -> None:
        self.classes, self._scorer, self._sheets = scorer.classes, scorer, sheets
        self._sums: dict[Summand, list[Array]] = {}
        self._margins: dict[Summand, Margins] = {}
        self._sweeps: dict[Ranked, Sweep] = {}

    def sums(self, summand: Summand) -> Sequence[Array]:
        if summand not in self._sums:
            self._sums[summand] = [t.sums(self._sheets) for t in self._scorer.tallies[summand]]
        return self._sums[summand]

    def labels(self, summand: Summand) -> tuple[Margins, Classes]:
        if summand not in self._margins:
            sums, k = [own.T for own in self.sums(summand)], len(self.classes)
            if self.classes.is_multilabel:
                self._margins[summand] = Margins.of_labels(*sums)
            elif len(sums) == 1:
                self._margins[summand] = Margins.of_matrix(self._matrix(summand))
            else:
                errors = (sums[0][:, :k], sums[1][:, :k], sums[0][:, k:])
                kept = slice(None) if len(self._scorer.decided) == k else self._scorer.kept
                self._margins[summand] = Margins.of_errors(*(own[:, kept] for own in errors))
        return self._margins[summand], self._scorer.decided

    def custom(self, spec: MetricSpec, summand: Summand) -> Array:
        return label_metric(trusted(self._matrix(summand), self._scorer.decided), spec)

    def ranked(self, spec: MetricSpec, key: Ranked) -> Array:
        definition = ranking_of(spec)
        assert definition is not None
        return np.clip(definition.compute(self._sweep(key), *spec.parameters), *spec.bounds)

    def support(self, key: Ranked) -> Array:
        return self._sweep(key).totals[0]

    def _sweep(self, key: Ranked) -> Sweep:
        if key not in self._sweeps:
            self._sweeps[key] = Sweep(self._scorer.rankings[key], self._sheets)
        return self._sweeps[key]

    def _matrix(self, summand: Summand) -> Array:
        (sums,) = self.sums(summand)
        k = round(len(sums) ** 0.5)
        matrix = sums.T.reshape(-1, k, k)
        if k == len(self._scorer.decided):
            return matrix
        return matrix[:, self._scorer.kept][:, :, self._scorer.kept]


def decided_classes(classes: Classes, has_threshold: bool) -> Classes:
    return classes.against_the_rest() if has_threshold and classes.positive is not None else classes


def summands_of(specs: Iterable[MetricSpec], classes: Classes) -> list[Summand]:
    return list(dict.fromkeys(summand for spec in specs for summand in spec.summands(classes)))


def rankings_of(specs: Iterable[MetricSpec], classes: Classes) -> list[Ranked]:
    return list(dict.fromkeys(key for spec in specs for key in spec.rankings(classes)))


def observed_values(specs: Sequence[MetricSpec], sample: Sample, n_threads: int = 1) -> Array:
    """Each metric's value for the sample's first model. A NaN comes with no warning."""
    model, weights = sample.models[0], sample.design.observed_weights
    orders = {
        key: key.entries(sample, model).sorted(keep_rows=len(weights) > 0, n_threads=n_threads)
        for key in rankings_of(specs, sample.classes)
    }
    return Scorer.of_rows(specs, sample, model, orders, weights=weights).values()[:, 0]
