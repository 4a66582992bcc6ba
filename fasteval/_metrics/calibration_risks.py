"""How one model's probabilities are spread in each class: exactly, or from a mergeable sketch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels.calibration import sketch
from fasteval._rows.logits import sigmoid
from fasteval._rows.picking import at_rows
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Ranked

_N_CELLS = 1 << 15
_LEAST_MIDDLE_CELLS = 256
_MIDDLE = (0.35, 0.65)  # Any two thirds of the rows, such as a smoother's window, include these.
_FINEST_SCALE = 1e-9
_ROWS_AT_ONCE = 1 << 18


def logit(probabilities: Array) -> Array:
    odds = np.subtract(1, probabilities, dtype=float)
    with np.errstate(divide="ignore"):
        return np.log(np.divide(probabilities, odds, out=odds), out=odds)


def expit(logits: Array) -> Array:
    odds = np.exp(-abs(logits))
    return np.where(logits > 0, 1, odds) / (1 + odds)


class Outcomes(NamedTuple):
    """Probabilities or logits, with a byte that marks each positive. Empty `weights` are all 1."""

    scores: Array
    positive: Array
    weights: Array
    n_observations: int
    are_logits: bool = False

    @classmethod
    def of(cls, key: Ranked, sample: Sample, model: Predictions) -> "Outcomes":
        entries, design = key.entries(sample, model), sample.design
        n = len(entries.scores)
        if design.frequency is not None:
            n = int(at_rows(design.frequency, entries.rows).sum())
        weights = at_rows(design.observed_weights, entries.rows)
        return cls(entries.scores, entries.positive, weights, n, model.are_logits)


@dataclass(frozen=True)
class Risks:
    """Distinct probabilities in ascending order, with the weight of (negatives, positives).

    Where logits were given, `of_logits` holds the distinct logits in the same way. It keeps apart
    those whose probabilities round to one number.
    """

    probabilities: Array
    weights: Array
    n_observations: int
    of_logits: "Risks | None" = None

    @classmethod
    def of(cls, outcomes: Outcomes) -> "Risks":
        if len(outcomes.scores) <= _N_CELLS:
            return cls.of_each(outcomes)
        found = Sketch.of(Lens(), outcomes)
        while lens := found.closer_lens():
            found = Sketch.of(lens, outcomes)
        return found.risks()

    @classmethod
    def of_each(cls, outcomes: Outcomes) -> "Risks":
        scores, positive, weights, n, are_logits = outcomes
        if are_logits:
            risks = cls.of_each(Outcomes(sigmoid(scores), positive, weights, n))
            return replace(risks, of_logits=cls.of_each(Outcomes(scores, positive, weights, n)))
        distinct, places = np.unique(scores.astype(float), return_inverse=True)
        cells = 2 * places + positive
        sums = np.bincount(cells, weights if len(weights) else None, 2 * len(distinct))
        by_class = sums.reshape(-1, 2).astype(float)
        occurs = by_class.any(axis=1)
        return cls(distinct[occurs], by_class[occurs], n)


class Lens(NamedTuple):
    """The logit at which a sketch's cells are narrowest, and the scale on which they widen."""

    centre: float = 0.0
    scale: float = 4.0


@dataclass(frozen=True)
class Sketch:
    """The occupied rows of the table that the kernel `sketch` fills."""

    lens: Lens
    cells: Array
    table: Array
    n_observations: int
    are_logits: bool

    @classmethod
    def of(cls, lens: Lens, outcomes: Outcomes) -> "Sketch":
        scores, positive, weights, n, are_logits = outcomes
        table = _blank()
        for rows in stretches(len(scores), _ROWS_AT_ONCE):
            logits = scores[rows].astype(float) if are_logits else logit(scores[rows])
            sketch(logits, positive[rows], weights[rows].astype(float), *lens, table)
        return cls._occupied(lens, table.reshape(-1, 4), n, are_logits)

    @classmethod
    def _occupied(cls, lens: Lens, table: Array, n: int, are_logits: bool) -> "Sketch":
        cells = np.flatnonzero(table[:, 0])
        return cls(lens, cells, table.take(cells, axis=0), n, are_logits)

    def __add__(self, other: "Sketch") -> "Sketch":
        table = _blank().reshape(-1, 4)
        table[self.cells] = self.table
        both = table.take(other.cells, axis=0)
        for column, join in enumerate((np.add, np.add, np.minimum, np.maximum)):
            join(both[:, column], other.table[:, column], out=both[:, column])
        table[other.cells] = both
        n = self.n_observations + other.n_observations
        return self._occupied(self.lens, table, n, self.are_logits)

    def closer_lens(self) -> Lens | None:
        """A lens for a finer sketch, or None if this one resolves the middle rows well enough."""
        is_finite = np.isfinite(self.table[:, 1])
        if not is_finite.any():
            return None
        cells, (weights, _, least, most) = self.cells[is_finite] >> 1, self.table[is_finite].T
        cumulative = weights.cumsum()
        first, last = cells[cumulative.searchsorted(np.multiply(_MIDDLE, cumulative[-1]))]
        inside = (cells >= first) & (cells <= last)
        if last - first >= _LEAST_MIDDLE_CELLS or (least == most)[inside].all():
            return None
        low, high = float(least[inside].min()), float(most[inside].max())
        scale = max(high - low, _FINEST_SCALE)
        is_new = self.lens == Lens() or scale < self.lens.scale / 2
        return Lens((low + high) / 2, scale) if is_new else None

    def risks(self) -> Risks:
        """The rows of each cell and class are put at their mean logit."""
        weights, sums, least, most = self.table.T
        means = np.clip(sums / weights, least, most)
        if self.are_logits:
            return Risks.of_each(
                Outcomes(means, self.cells & 1, weights, self.n_observations, True)
            )
        # Only a probability of exactly 0 or 1 may come back as one.
        scores = np.clip(expit(means), np.nextafter(0, 1), np.nextafter(1, 0))
        scores = np.where(np.isinf(means), means > 0, scores)
        return Risks.of_each(Outcomes(scores, self.cells & 1, weights, self.n_observations))


def _blank() -> Array:
    return np.tile([0, 0, np.inf, -np.inf], (_N_CELLS + 2, 2, 1))
