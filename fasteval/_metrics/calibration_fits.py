"""The logistic fits and the smoother of calibration, each on a grid of its own."""

from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import NOTHING, Array, ratio, stretches
from fasteval._kernels.calibration import fit_logistic, tricube_sums
from fasteval._kernels.lanes import LANES
from fasteval._metrics.calibration_grid import Grid, OnAGrid, Risks, evenly_by, expit, logit
from fasteval._rows.sample import Predictions, Sample
from fasteval._rows.summands import Entries

INTERCEPT, SLOPE = 0, 1

_MOST_OWN_NODES = 64
_NODES = (24, 48, 96, 192)
_MOST_DRIFT = 0.005  # The grid's fits must come this close to the true ones, on the logit scale.
_AT_THE_BORDER = 5
_ROUNDING = 1e-12

_MOST_OWN_SMOOTHER_NODES, _SMOOTHER_NODES = 40, 20
_MOST_OWN_FITS, _FITS = 512, 256


@dataclass(frozen=True)
class Fits(OnAGrid):
    """The summand whose grid gives the calibration intercept and the calibration slope."""

    def grid(self, risks: Risks, nodes: Array | None = None) -> Grid:
        return _FitGrid(risks.of_logits or risks, nodes, are_logits=risks.of_logits is not None)

    def entries(self, sample: Sample, model: Predictions) -> Entries:
        return self.key.entries(sample, model)


class _FitGrid(Grid):
    def __init__(self, risks: Risks, nodes: Array | None, *, are_logits: bool) -> None:
        self._are_logits = are_logits
        logits = self.place(risks.probabilities)
        is_finite = np.isfinite(logits)
        x, weights = logits[is_finite], risks.weights[is_finite]
        certain = [risks.weights[logits == side].sum(axis=0) for side in (-np.inf, np.inf)]
        self._centre, self._spread = _centre_and_spread(x, weights.sum(axis=1))
        self._starts = np.zeros((3, 1))
        self._starts = exact = self._fitted(x, np.vstack([weights, *certain])[None])
        if nodes is None and len(x) <= _MOST_OWN_NODES:
            self.nodes, self._shift = (x if len(x) else np.zeros(1)), np.zeros((3, 1))
            return
        for n_nodes in _NODES:
            self.nodes = self._nodes(x, weights, n_nodes) if nodes is None else nodes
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


@dataclass(frozen=True)
class Smoothed(OnAGrid):
    """The summand whose grid gives each node's signed share of the mean calibration error."""

    def grid(self, risks: Risks, nodes: Array | None = None) -> Grid:
        return Smoother(risks, nodes)


class Smoother(Grid):
    """The smoothed calibration curve. Every resample reuses the observed data's windows."""

    def __init__(self, risks: Risks, nodes: Array | None = None) -> None:
        # A part of the rows may have no weight. Any grid serves it, as its sums are all 0.
        if not len(risks.probabilities):
            risks = Risks(np.zeros(1), np.ones((1, 2)), 1)
        points, weights = risks.probabilities, risks.weights
        if nodes is None:
            nodes = _chosen_scores(risks, _MOST_OWN_SMOOTHER_NODES, _SMOOTHER_NODES)
        self.nodes = nodes
        self._fitted_at = at = np.union1d(nodes, _chosen_scores(risks, _MOST_OWN_FITS, _FITS))
        sums = np.empty((5, len(at)))
        tricube_sums(points, weights, at, _reaches(risks, at), sums)
        self._fits = _local_line(sums)
        reaches = _reaches(risks, self.nodes)[:, None]
        distances = np.clip(self.nodes - self.nodes[:, None], -reaches, reaches) / reaches
        near = (1 - abs(distances) ** 3) ** 3
        self._kernels = np.stack([near, near * distances, near * distances**2])
        observed = self.sums_of(points, weights)
        self._weights = _both_classes(observed) / weights.sum()
        self._on_grid = self._smoothed(observed)
        self._gaps = (self.curve(self.nodes) - self.nodes)[:, None]
        sizes = weights * (abs(self.curve(points) - points) / weights.sum())[:, None]
        exact = np.copysign(_both_classes(self.sums_of(points, sizes)), self._gaps)
        self._shift = exact - self._shares(observed)

    def curve(self, probabilities: Array) -> Array:
        """The fits at the scores that occur, joined by straight lines. NaN beyond them."""
        return np.interp(probabilities, self._fitted_at, self._fits, np.nan, np.nan)

    def moves(self, sums: Array) -> Array:
        """How far each resample moves the curve at each node."""
        return self._smoothed(sums) - self._on_grid

    def effective_shares(self) -> Array:
        """The effective sample size of the fit at each node, as a share of all the rows."""
        zeroth, first, second = self._kernels @ self._weights
        variance = zeroth * second - first**2
        tilted = ratio(self._kernels[0] * second - self._kernels[1] * first, variance)
        influence = np.where(
            variance > _ROUNDING * zeroth * second, tilted, self._kernels[0] / zeroth
        )
        return 1 / (influence**2 @ self._weights)[:, 0]

    def place(self, probabilities: Array) -> Array:
        return probabilities.astype(float, copy=False)

    def read(self, sums: Array) -> Array:
        return self._shares(sums) + self._shift

    def _shares(self, sums: Array) -> Array:
        weights = _both_classes(sums)
        gaps = np.where(weights > 0, self._gaps + self.moves(sums), 0)
        return ratio(weights * gaps, weights.sum(axis=0))

    def _smoothed(self, sums: Array) -> Array:
        both, positives = _both_classes(sums), sums[1:-4:2]
        found = np.empty((5, *both.shape))
        # BLAS would spread a larger product over threads, which would fight ours for the cores.
        for part in stretches(both.shape[1], LANES):
            found[:3, :, part] = self._kernels @ both[:, part]
            found[3:, :, part] = self._kernels[:2] @ positives[:, part]
        return _local_line(found)


def _both_classes(sums: Array) -> Array:
    """The weight at each node. The last four cells, for infinite values, are left out."""
    return sums[:-4:2] + sums[1:-4:2]


def _chosen_scores(risks: Risks, most: int, n: int) -> Array:
    """All the scores if they are few, or else some at even steps of weight and of probability."""
    points = risks.probabilities
    if len(points) <= most:
        return points
    by_weight, by_value = evenly_by(risks.weights.sum(axis=1).cumsum(), n), evenly_by(points, n)
    # A score below a mark may be the last before a gap, across which the curve can jump.
    is_gap = np.diff(points)[by_value[1:] - 1] > (points[-1] - points[0]) / (2 * n)
    return np.unique(points[np.concatenate([by_weight, by_value, by_value[1:][is_gap] - 1])])


def _reaches(risks: Risks, at: Array) -> Array:
    """The least distance within which two thirds of the observations lie, by weight."""
    points, n = risks.probabilities, max(risks.n_observations, 1)
    cumulative = np.append(0, risks.weights.sum(axis=1).cumsum())
    needed = cumulative[-1] * (min(max(2 * n // 3, 2), n) / n - _ROUNDING)
    stops = cumulative.searchsorted(cumulative[:-1] + needed)
    highs = points[stops[stops <= len(points)] - 1]
    lows = points[: len(highs)]
    after = ((lows + highs) / 2).searchsorted(at)
    windows = np.clip([after - 1, after], 0, len(lows) - 1)
    reaches = np.maximum(at - lows[windows], highs[windows] - at).min(axis=0)
    return np.maximum(reaches, np.nextafter(0, 1))  # A window of no width holds its own ties.


def _local_line(sums: Array) -> Array:
    """The local linear fit at each window's centre, from the sums of `tricube_sums`.

    In a window with only one distinct score, the line is level.
    """
    distance, square, outcome, product = ratio(sums[1:], sums[0])
    variance = square - distance**2
    slope = ratio(product - distance * outcome, variance)
    return outcome - distance * np.where(variance > _ROUNDING * square, slope, 0)
