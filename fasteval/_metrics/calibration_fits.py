"""The two logistic fits of the truth on the logit of the probability."""

from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, ratio
from fasteval._kernels.calibration import fit_logistic
from fasteval._metrics.calibration_grid import Grid, OnAGrid, evenly_by
from fasteval._metrics.calibration_risks import Risks, expit, logit
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Entries

INTERCEPT, SLOPE = 0, 1

_MOST_OWN_NODES = 64
_NODES = (24, 48, 96, 192)
_MOST_DRIFT = 0.005  # The grid's fits must come this close to the true ones, on the logit scale.
_AT_THE_BORDER = 5
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Fits(OnAGrid):
    """The summand whose grid gives the calibration intercept and the calibration slope."""

    def grid(self, risks: Risks) -> Grid:
        return _FitGrid(risks.of_logits or risks, are_logits=risks.of_logits is not None)

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        return self.key.entries(sample, model)


class _FitGrid(Grid):
    def __init__(self, risks: Risks, *, are_logits: bool) -> None:
        self._are_logits = are_logits
        logits = self.place(risks.probabilities)
        is_finite = np.isfinite(logits)
        x, weights = logits[is_finite], risks.weights[is_finite]
        certain = [risks.weights[logits == side].sum(axis=0) for side in (-np.inf, np.inf)]
        self._centre, self._spread = _centre_and_spread(x, weights.sum(axis=1))
        self._starts = np.zeros((3, 1))
        self._starts = exact = self._fitted(x, np.vstack([weights, *certain])[None])
        if len(x) <= _MOST_OWN_NODES:
            self.nodes, self._shift = (x if len(x) else np.zeros(1)), np.zeros((3, 1))
            return
        for n_nodes in _NODES:
            self.nodes = self._nodes(x, weights, n_nodes)
            sums = self.sums_of(risks.probabilities, risks.weights)
            self._shift = exact - self._fitted(self.nodes, sums.T.reshape(1, -1, 2))
            if not (abs(self._shift) > _MOST_DRIFT * np.maximum(abs(exact), 1)).any():
                break

    def place(self, probabilities: Array) -> Array:
        return probabilities.astype(float) if self._are_logits else logit(probabilities)

    def read(self, sums: Array) -> Array:
        fits = self._fitted(self.nodes, sums.T.reshape(sums.shape[1], -1, 2)) + self._shift
        return np.stack([fits[0], fits[2] / self._spread])

    def _fitted(self, x: Array, weights: Array) -> Array:
        """The intercept alone, and then both coefficients of the standardized logit.

        `weights` has the shape (resamples, points, 2), and ends with probabilities of 0 and of 1.
        """
        finite, missed, false = weights[:, :-2], weights[:, -2, 1], weights[:, -1, 0]
        negatives, positives = finite.sum(axis=1).T
        alone, both = np.ones((2, len(weights), 2))
        alone[:, 0], both[:] = self._starts[0], self._starts[1:, 0]
        # No intercept moves a probability of 0 or 1, so the other rows must offset its errors.
        surplus = missed - false
        slack = _ROUNDING * (missed + false)
        alone[(positives + surplus <= slack) | (negatives - surplus <= slack)] = np.nan
        both[(missed + false > 0) | ~_overlap(finite > 0)] = np.nan
        fit_logistic(x, finite, surplus, alone)
        fit_logistic((x - self._centre) / self._spread, finite, NOTHING, both)
        return np.stack([alone[:, 0], *both.T])

    def _nodes(self, x: Array, weights: Array, n_nodes: int) -> Array:
        """Nodes that are densest where either fit has most Fisher information.

        A density that follows its cube root minimizes the error of linear interpolation.
        """
        shift, a, b = self._starts[:, 0]
        gaps, chosen = np.diff(x), [np.array([0, len(x) - 1])]
        for logits in (x + shift, a + b * (x - self._centre) / self._spread):
            if not np.isnan(logits[0]):
                information = weights.sum(axis=1) * expit(logits) * expit(-logits)
                need = np.cbrt((information[1:] + information[:-1]) * gaps**2)
                chosen.append(evenly_by(np.append(0, need.cumsum()), n_nodes))
        # Whether a resample is separated depends on the few rows where the classes meet.
        negatives, positives = (np.flatnonzero(side) for side in weights.T)
        lower, upper = (positives, negatives) if b < 0 else (negatives, positives)
        chosen += [lower[-_AT_THE_BORDER:], upper[:_AT_THE_BORDER]]
        return np.unique(x[np.concatenate(chosen)])


def _centre_and_spread(x: Array, weights: Array) -> tuple[float, float]:
    centre = float(ratio(weights @ x, weights.sum()))
    spread = float(np.sqrt(ratio(weights @ (x - centre) ** 2, weights.sum())))
    return (centre, spread) if spread > 0 else (0.0, 1.0)


def _overlap(occurs: Array) -> Array:
    """Whether the classes' logits overlap. If they are separated, the slope is infinite."""
    if not occurs.shape[1]:
        return np.zeros(len(occurs), bool)
    first, last = occurs.argmax(axis=1), occurs.shape[1] - 1 - occurs[:, ::-1].argmax(axis=1)
    return ((first < last[:, ::-1]) & occurs.any(axis=1)).all(axis=1)
