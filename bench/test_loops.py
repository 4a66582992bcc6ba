"""A bare number beside scikit-learn, and accumulated batches beside torchmetrics."""

import timeit

import numpy as np
import pytest

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio

SCORE_FLOOR, BATCHES_FLOOR = 60, 3
N_ROWS, BATCH = 10_000_000, 1024


def rows(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, n)
    return truth, 1 / (1 + np.exp(0.6 - 1.2 * truth - rng.normal(size=n)))


def check_floor(found, title, ours, peer, theirs, *, number, repeat):
    # The two take turns, or one slow spell of the machine could cover every round of the faster.
    rounds = [[timeit.timeit(own, number=number) for own in (ours, theirs)] for _ in range(repeat)]
    best = np.min(rounds, axis=0) / number
    ratio = Ratio(Case(title, None, 0, ours, (peer,)), peer, *best.tolist())
    found.ratios.append(ratio)
    assert not ratio.is_short, f"{ratio.times:.3g} x"


def test_a_bare_auc(found):
    metrics = pytest.importorskip("sklearn.metrics")
    truth, scores = rows(100)

    def ours():
        return fe.score("roc_auc", truth, y_score=scores)

    def theirs():
        return metrics.roc_auc_score(truth, scores)

    assert ours() == pytest.approx(theirs(), abs=1e-12)
    peer = Peer("scikit-learn", "sklearn", theirs, SCORE_FLOOR)
    check_floor(found, "A bare AUC of 100 rows", ours, peer, theirs, number=100, repeat=10)


@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("accuracy", "accuracy_score"),
        ("f1", "f1_score"),
        ("mcc", "matthews_corrcoef"),
        ("log_loss", "log_loss"),
        ("brier", "brier_score_loss"),
    ],
)
def test_other_bare_values(found, metric, function):
    peer_function = getattr(pytest.importorskip("sklearn.metrics"), function)
    truth, scores = rows(300)
    is_of_scores = metric in ("log_loss", "brier")
    output = scores if is_of_scores else (scores >= 0.5).astype(int)
    given = {"y_score" if is_of_scores else "y_pred": output}

    def ours():
        return fe.score(metric, truth, **given)

    def theirs():
        return peer_function(truth, output)

    assert ours() == pytest.approx(theirs(), abs=1e-12)
    peer = Peer("scikit-learn", "sklearn", theirs, 10)
    check_floor(found, f"A bare {metric} of 300 rows", ours, peer, theirs, number=30, repeat=10)


def test_a_longer_bare_auc(found):
    scors = pytest.importorskip("scors")
    truth, scores = rows(6000)
    truth = truth.astype(bool)

    def ours():
        return fe.score("roc_auc", truth, y_score=scores)

    def theirs():
        return scors.roc_auc(truth, scores)

    assert ours() == pytest.approx(theirs(), abs=1e-12)
    peer = Peer("scors", "scors", theirs, 1)
    check_floor(found, "A bare AUC of 6,000 rows", ours, peer, theirs, number=100, repeat=10)


def test_accumulated_batches(found):
    classification = pytest.importorskip("torchmetrics.classification")
    torch = pytest.importorskip("torch")
    truth, scores = map(torch.from_numpy, rows(N_ROWS))
    batches = list(zip(truth.split(BATCH), scores.float().split(BATCH), strict=True))

    def ours():
        acc = fe.Accumulator(metrics="roc_auc", rng=0)
        for y_true, y_score in batches:
            acc.update(y_true, y_score=y_score)
        return acc.result()["roc_auc"]

    def theirs():
        metric = classification.BinaryAUROC()
        for y_true, y_score in batches:
            metric.update(y_score, y_true)
        return float(metric.compute())

    auc = ours()
    assert auc.error_bound < 0.1 * auc.standard_error
    assert auc.value == pytest.approx(theirs(), abs=auc.error_bound + 1e-5)  # It sums in float32.
    peer = Peer("torchmetrics, value alone", "torchmetrics", theirs, BATCHES_FLOOR)
    title = "AUC with its interval: 10,000,000 rows in batches of 1,024"
    check_floor(found, title, ours, peer, theirs, number=1, repeat=3)
