"""Seeded inputs for the benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special

TRUE_AUC = 0.79995  # of the population that `truth_and_scores` draws from
EXAMPLE_FILE = Path(__file__).parents[1] / "docs" / "breast_cancer.csv"
THRESHOLDS = np.linspace(0.02, 0.98, 101)  # rapidstats gives nulls where no score reaches one

_SHIFT = 1.19  # between the classes' means, for an AUC of 0.8
_ROWS_PER_GROUP, _N_SEGMENTS = 10, 30


@dataclass(frozen=True)
class Scored:
    truth: np.ndarray
    scores: np.ndarray
    predicted: np.ndarray
    rival: np.ndarray  # a second model's scores
    weights: np.ndarray
    groups: np.ndarray
    segments: np.ndarray


def truth_and_scores(n_rows, prevalence=0.5, seed=0, dtype=np.float64):
    """Distinct scores from 0 to 1, made in place so that no temporary raises the peak memory."""
    rng = np.random.default_rng(seed)
    truth, scores = np.empty(n_rows, bool), np.empty(n_rows, dtype)
    for start in range(0, n_rows, 1 << 18):
        rows = slice(start, min(start + (1 << 18), n_rows))
        truth[rows] = rng.random(rows.stop - start) < prevalence
        marker = rng.normal(size=rows.stop - start) + _SHIFT * (truth[rows] - 0.5)
        scores[rows] = 1 / (1 + np.exp(-marker))
    return truth, scores


def scored(n_rows, prevalence=0.5, decimals=None):
    truth, scores = truth_and_scores(n_rows, prevalence)
    rng = np.random.default_rng(1)
    return Scored(
        truth,
        scores if decimals is None else scores.round(decimals),
        scores >= 0.5,
        special.expit(special.logit(scores) + rng.normal(scale=0.5, size=n_rows)),
        rng.uniform(0.5, 1.5, n_rows),
        rng.permutation(n_rows) // _ROWS_PER_GROUP,
        rng.integers(0, _N_SEGMENTS, n_rows),
    )


def classified(n_rows, n_classes):
    """The truth, and a probability for each class."""
    rng = np.random.default_rng(0)
    truth, logits = rng.permutation(n_rows) % n_classes, rng.normal(size=(n_rows, n_classes))
    logits[np.arange(n_rows), truth] += _SHIFT
    return truth, special.softmax(logits, axis=1)


def differences(n_pairs, decimals=None):
    values = np.random.default_rng(0).normal(0.02, size=n_pairs)
    return values if decimals is None else values.round(decimals)
