"""Logits as each class's log odds against the rest, which no rounding ties or clips."""

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels.threads import in_threads

_SCORES_AT_ONCE = 1 << 16
_MOST_SORTED = 64
_LEAST, _BELOW_HALF, _BELOW_ONE = np.nextafter([0, 0.5, 1], [1, 0, 0])


def sigmoid(logits: Array) -> Array:
    """The logistic function. It never rounds to 0, to 1 or up to 0.5, so those thresholds hold."""
    logits = logits.astype(float, copy=False)
    odds = np.exp(-abs(logits))
    below = np.clip(odds / (1 + odds), _LEAST, _BELOW_HALF)
    return np.where(logits < 0, below, np.minimum(1 / (1 + odds), _BELOW_ONE))


def distinct_probabilities(descending: Array, is_new: Array) -> Array:
    """The sigmoid of sorted logits, nudged so that those marked `is_new` stay distinct."""
    steps = np.cumsum(is_new)
    bits = np.minimum.accumulate(sigmoid(descending).view(np.int64) + steps) - steps
    return np.maximum(bits, steps[-1] - steps + 1).view(float)


def softmax_terms(logits: Array, n_threads: int = 1) -> Array:
    """For each row: its highest logit, that class's log odds, and its odds against."""
    terms = np.empty((len(logits), 3))

    def fill(rows: slice) -> None:
        part = np.array(logits[rows], float, order="C")
        if part.shape[1] <= _MOST_SORTED:  # Rows that differ only in order then round alike.
            part.sort(axis=1)
        highest = np.arange(len(part)), part.argmax(axis=1)
        top, part[highest] = part[highest], -np.inf
        second = part.max(axis=1)
        with np.errstate(over="ignore"):
            part -= second[:, None]
            rest, lead = np.exp(part, out=part).sum(axis=1), top - second
        terms[rows] = np.column_stack([top, lead - np.log(rest), rest * np.exp(-lead)])

    parts = list(stretches(len(logits), max(_SCORES_AT_ONCE // logits.shape[1], 1)))
    list(in_threads(fill, parts, min(n_threads, len(parts))))
    return terms


def log_odds(logits: Array, terms: Array) -> Array:
    """The log odds of one logit in each row, or of all, given the rows' `softmax_terms`."""
    top, of_the_top, against = terms.T if logits.ndim == 1 else terms.T[:, :, None]
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        behind = np.subtract(logits, top, dtype=float)
        return np.where(behind == 0, of_the_top, behind - np.log1p(against - np.exp(behind)))
