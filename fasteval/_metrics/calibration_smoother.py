"""The calibration curve: a local linear smoother of the truth, with tricube weights."""

from dataclasses import dataclass

import numpy as np

from fasteval._inputs.arrays import Array, ratio
from fasteval._kernels.calibration import tricube_sums
from fasteval._metrics.calibration_grid import Grid, OnAGrid, evenly_by
from fasteval._metrics.calibration_risks import Risks

_MOST_OWN_NODES, _NODES = 40, 20
_MOST_OWN_FITS, _FITS = 512, 256
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Smoothed(OnAGrid):
    """The summand whose grid gives each node's signed share of the mean calibration error."""

    def grid(self, risks: Risks) -> Grid:
        return Smoother(risks)


class Smoother(Grid):
    """The smoothed calibration curve. Every resample reuses the observed data's windows."""

    def __init__(self, risks: Risks) -> None:
        # A part of the rows may have no weight. Any grid serves it, as its sums are all 0.
        if not len(risks.probabilities):
            risks = Risks(np.zeros(1), np.ones((1, 2)), 1)
        points, weights = risks.probabilities, risks.weights
        self.nodes = _chosen_scores(risks, _MOST_OWN_NODES, _NODES)
        self._fitted_at = at = np.union1d(self.nodes, _chosen_scores(risks, _MOST_OWN_FITS, _FITS))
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
        of_all, of_positives = self._kernels @ _both_classes(sums), self._kernels[:2] @ sums[1:-4:2]
        return _local_line(np.concatenate([of_all, of_positives]))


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
