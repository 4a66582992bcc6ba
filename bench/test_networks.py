"""A network's outputs with intervals, beside scikit-learn's values alone."""

import timeit
import tracemalloc

import numpy as np
import pytest
from scipy import special

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio

sk = pytest.importorskip("sklearn.metrics")

MOST_MEMORY = 1.5  # times the input, which counts


def race(found, title, ours, theirs, floor):
    estimates = list(ours())
    assert all(own.low < own.value < own.high for own in estimates)
    assert [own.value for own in estimates] == pytest.approx(theirs(), rel=1e-5)
    peer = Peer("scikit-learn, values alone", "scikit-learn", theirs, floor)
    times = (min(timeit.repeat(own, number=1, repeat=2)) for own in (ours, theirs))
    found.ratios.append(ratio := Ratio(Case(title, None, 0, ours, (peer,)), peer, *times))
    assert not ratio.is_short, f"{ratio.times:.3g} x"


def test_a_thousand_classes(found):
    rng, n, k = np.random.default_rng(0), 50_000, 1000
    truth, logits = rng.integers(k, size=n), rng.standard_normal((n, k), np.float32)
    logits[np.arange(n), truth] += 4

    def ours():
        metrics = ["accuracy", "accuracy@top=5", "log_loss"]
        return fe.evaluate(truth, y_score=logits, logits=True, metrics=metrics)

    def theirs():
        return [
            sk.accuracy_score(truth, logits.argmax(axis=1)),
            sk.top_k_accuracy_score(truth, logits, k=5),
            sk.log_loss(truth, special.softmax(logits, axis=1)),
        ]

    race(found, "Top-1, top-5 and log loss of 50,000 x 1,000 logits", ours, theirs, 5)
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 + peak / logits.nbytes <= MOST_MEMORY


def test_fourteen_labels(found):
    rng = np.random.default_rng(0)
    truth = (rng.random((200_000, 14)) < np.geomspace(0.01, 0.5, 14)).astype(np.int8)
    scores = special.expit(rng.normal(1.5 * truth - 2)).astype(np.float32)

    def ours():
        return fe.evaluate(truth, y_score=scores, multilabel=True)

    def theirs():
        return [sk.roc_auc_score(truth, scores), sk.average_precision_score(truth, scores)]

    race(found, "Macro AUC and mean average precision of 200,000 x 14 labels", ours, theirs, 2)
