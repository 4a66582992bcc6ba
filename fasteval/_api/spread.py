"""How the scores are spread, in as much detail as a picture shows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fasteval._engine.ranked import RankedRows
from fasteval._inputs.arrays import Array
from fasteval._kernels.steps import POSITIVE
from fasteval._metrics.calibration_risks import Risks
from fasteval._present.plots.risks import RiskShares

_N_BINS, _N_POINTS = 40, 10
_LEFT_OUT = 0.025  # the share of either class that may lie beyond the end of an axis
_ENDS = (1.0, 2.0, 3.0, 4.0, 5.0, 10.0)


def upper_end(ranked: RankedRows) -> float:
    """A round probability that few rows exceed, at which an axis can end."""
    positions, tp, fp = ranked.observed.landmarks.T
    passed = np.maximum(tp / tp[-1], fp / fp[-1]).searchsorted(_LEFT_OUT, "right") - 1
    place = int(positions[max(passed, 0)])
    highest = float(ranked.order.scale.scores(ranked.order.keys[place : place + 1])[0])
    if highest < 1e-300:
        return 1.0
    decade = math.floor(math.log10(highest))
    ends = (float(f"{end}e{decade}") for end in _ENDS)
    return min(next(end for end in ends if end > highest), 1.0)


def edges_for(models: Sequence[RankedRows], *, are_probabilities: bool) -> Array:
    """Histogram edges that suit all the models. Scores that are a few integers get a bin each."""
    if are_probabilities:
        return np.linspace(0, max(map(upper_end, models)), _N_BINS + 1)
    columns = (rows.turned(rows.scores()) for rows in models)
    finite = [scores[np.isfinite(scores)] for scores in columns]
    ends = [end for scores in finite if len(scores) for end in scores[[0, -1]].tolist()] or [0]
    low, high = min(ends), max(ends)
    if high - low <= 2 * _N_BINS and all((own == own.round()).all() for own in finite):
        return np.arange(low - 0.5, high + 1)
    return np.linspace(low - (low == high) / 2, high + (low == high) / 2, _N_BINS + 1)


def histogram_of(ranked: RankedRows, edges: Array) -> RiskShares:
    """Scores beyond the edges count in the outer bins."""
    if ranked.is_negated:
        mirror = histogram_of(replace(ranked, is_negated=False), -edges[::-1])
        return RiskShares(edges, mirror.shares[:, ::-1])
    stops = (-ranked.scores()).searchsorted(-edges[-2:0:-1], "right")
    lengths = np.diff(stops, prepend=0, append=len(ranked.order.flags))
    cells = np.arange(0, 2 * len(lengths), 2).repeat(lengths) + (ranked.order.flags & POSITIVE)
    weights = ranked.design.observed_weights
    sums = np.bincount(cells, weights if len(weights) else None, 2 * len(lengths))
    by_class = sums.reshape(-1, 2)[::-1].T
    return RiskShares(edges, by_class / by_class.sum(axis=1, keepdims=True))


def binned_points(risks: Risks) -> tuple[Array, Array]:
    """The mean probability and the share of positives in each decile. Ties are never split."""
    weights = risks.weights.sum(axis=1)
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    _, tenths = np.unique(np.minimum(middles * _N_POINTS // 1, _N_POINTS - 1), return_inverse=True)
    totals, expected, observed = (
        np.bincount(tenths, own)
        for own in (weights, weights * risks.probabilities, risks.weights[:, 1])
    )
    return expected / totals, observed / totals
