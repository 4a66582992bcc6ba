"""The sort, on both sides of the size at which it starts to use buckets."""

from fractions import Fraction

import numpy as np
import pytest

import fasteval as fe
from fasteval._rows.scores import Scale, checked_threshold

EXTREMES = [-1.7976931348623157e308, -1, -5e-324, -0.0, 0.0, 5e-324, 1, 1.7976931348623157e308]
SCORES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "constant": lambda rng, n: np.full(n, 0.5),
    "few values": lambda rng, n: rng.integers(3, size=n) / 7,
    "one heavy tie": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.05),
    "crowded": lambda rng, n: np.r_[1 + rng.integers(5000, size=n - 2) * 2.0**-52, 1e300, -1e300],
    "nested crowds": lambda rng, n: 1 + rng.random(n) * 2.0 ** -rng.integers(52, size=n),
    "every magnitude": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-320, 300, n),
    "extremes": lambda rng, n: rng.choice(EXTREMES, n),
    "ascending": lambda rng, n: np.arange(n) / 3,
    "periodic": lambda rng, n: np.arange(n) % 256 - 100,
    "all of int64": lambda rng, n: np.r_[rng.integers(-(2**63), 2**63, n - 2), -(2**63), 2**63 - 1],
    "all of uint64": lambda rng, n: rng.integers(2**64, size=n, dtype=np.uint64),
    "int8": lambda rng, n: rng.integers(-128, 128, n, dtype=np.int8),
    "float16": lambda rng, n: rng.normal(size=n).astype(np.float16),
    "strided float32": lambda rng, n: rng.random(2 * n, dtype=np.float32)[::-2],
    "signed float32": lambda rng, n: np.append(
        rng.normal(size=n - 4), [0.0, -0.0, 3e38, -3e38]
    ).astype(np.float32),
    "tied float32": lambda rng, n: rng.choice(
        np.array([-3.4e38, -1, -1e-45, -0.0, 0.0, 1e-45, 1, 3.4e38], np.float32), n
    ),
    "negative float32": lambda rng, n: -1 - rng.random(n, dtype=np.float32),
    "longdouble": lambda rng, n: 1 + rng.integers(9999, size=n) * np.finfo(np.longdouble).eps,
}


def assert_sorted_like_numpy(kind, n, weighted):
    rng = np.random.default_rng(n)
    y, scores = rng.random(n) < 0.3, SCORES[kind](rng, n)
    weights = rng.integers(1, 4, n) if weighted else np.ones(n, int)
    curve = fe.roc_curve(y, scores, sample_weight=weights if weighted else None, n_jobs=2)
    levels, place = np.unique(scores, return_inverse=True)
    assert curve.thresholds.tolist() == [np.inf, *levels[::-1].tolist()]
    positives, negatives = (np.bincount(place, weights * side)[::-1] for side in (y, ~y))
    cm = curve.confusion
    assert np.array_equal(cm.tp[1:], positives.cumsum())
    assert np.array_equal(cm.fp[1:], negatives.cumsum())
    assert np.array_equal(cm.tn[1:], negatives.sum() - negatives.cumsum())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [1000, 65_536, 65_537])
@pytest.mark.parametrize("kind", SCORES)
def test_against_numpy(kind, n, weighted):
    assert_sorted_like_numpy(kind, n, weighted)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["normal", "one heavy tie"])
def test_rows_shared_between_threads(kind, weighted):
    assert_sorted_like_numpy(kind, 600_000, weighted)


def exact(number):
    if isinstance(number, np.integer) or number in (-np.inf, np.inf):
        return number.item() if isinstance(number, np.generic) else number
    return Fraction(*number.as_integer_ratio())


@pytest.mark.parametrize(
    "scores",
    [
        np.array([-128, 0, 1, 127], np.int8),
        np.array([-(2**63), 1, 2**60, 2**60 + 1]),
        np.array([0, 2**60, 2**64 - 1], np.uint64),
        np.array([-0.0, 1 / 3, 0.5, 2.0**60]),
        np.array([-1, 1 / np.longdouble(3), 0.5, np.longdouble(2**60) + 1]),
    ],
    ids=lambda scores: scores.dtype.name,
)
def test_a_threshold_of_any_type_compares_exactly(scores):
    thresholds = [-np.inf, np.inf, 0, 0.5, -0.5, 1e30, -1e30, 2**60 + 1, 2**64 - 1, 2**70]
    thresholds += [Fraction(1, 3), np.int64(2**60 + 1), np.float32(0.5), np.longdouble(2**60) + 1]
    for threshold in thresholds:
        expected = [exact(score) >= exact(threshold) for score in scores]
        assert Scale.of(scores).reaches(scores, threshold).tolist() == expected, threshold


def test_a_python_float_takes_the_precision_of_the_scores():
    scores = np.array([0.7, 0.69], np.float32)
    assert Scale.of(scores).reaches(scores, 0.7).tolist() == [True, False]
    assert Scale.of(scores).reaches(scores, np.float64(0.7)).tolist() == [False, False]


@pytest.mark.parametrize("threshold", [np.nan, "0.5", True, 10**400], ids=lambda t: str(t)[:5])
def test_bad_thresholds(threshold):
    with pytest.raises(fe.InputError, match="`threshold`"):
        checked_threshold(threshold)
