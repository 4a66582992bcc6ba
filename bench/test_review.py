"""What contrasts, gates and leaderboards add to a call, and a fairness table beside fairlearn."""

import time
import timeit

import numpy as np
import pytest

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio

MOST_ADDED, FAIRLEARN_FLOOR = 0.2, 500
METRICS = ["roc_auc", "recall", "precision"]


def rows(n, n_models=1):
    rng = np.random.default_rng(0)
    y, shared = rng.random(n) < 0.3, rng.normal(size=n)
    scores = {m: y * (1 + m / 200) + shared + 0.3 * rng.normal(size=n) for m in range(n_models)}
    return y, scores, rng.integers(0, 50, n)


def fastest(function, repeat=5):
    return min(timeit.repeat(function, number=1, repeat=repeat))


@pytest.mark.parametrize("n", [20_000, 1_000_000])
@pytest.mark.parametrize("kind", ["contrast", "gate", "leaderboard"])
def test_what_it_adds(kind, n, found):
    y, scores, by = rows(n, {"contrast": 1, "gate": 2, "leaderboard": 50}[kind])
    options = {"metrics": METRICS, "threshold": 0.5, "by": by, "rng": 0}
    call, read = {
        "contrast": (lambda: fe.evaluate(y, y_score=scores[0], **options), fe.Evaluation.contrast),
        "gate": (
            lambda: fe.compare(y, y_score=scores, **options),
            lambda cmp: cmp.gate(dict.fromkeys(METRICS, 0.01)),
        ),
        "leaderboard": (
            lambda: fe.compare(y, y_score=scores, metrics="roc_auc", rng=0),
            fe.Comparison.leaderboard,
        ),
    }[kind]
    result = call()
    added = fastest(lambda: read(result)) / fastest(call, 2)
    title = f"A {kind} of 50 {'models' if kind == 'leaderboard' else 'segments'}, {n:,} rows"
    found.scale.append((title, f"adds {added:.1%}", f"at most {MOST_ADDED:.0%}"))
    assert added <= MOST_ADDED


def test_fairness_table(found):
    fairlearn = pytest.importorskip("fairlearn.metrics")
    y, scores, by = rows(100_000)
    predicted, by, n_theirs = scores[0] > 0.5, by % 5, 6
    functions = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
    }

    def ours():
        ev = fe.evaluate(y, y_pred=predicted, metrics=list(functions), by=by, rng=0)
        return ev, ev.contrast(0), ev.contrast(0, ratio=True)

    started = time.perf_counter()
    frame = fairlearn.MetricFrame(
        metrics=functions,
        y_true=y,
        y_pred=predicted,
        sensitive_features=by,
        n_boot=n_theirs,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    )
    seconds = (time.perf_counter() - started) * 2001 / (n_theirs + 1)
    ev, gaps, _ = ours()
    for name in functions:
        theirs = frame.by_group[name].to_numpy()
        np.testing.assert_allclose([ev[name, group].value for group in range(5)], theirs)
        np.testing.assert_allclose(gaps[name, 3].value, theirs[3] - theirs[0])
    peer = Peer("fairlearn", "fairlearn", None, FAIRLEARN_FLOOR, n_theirs)
    case = Case("Fairness table: 100,000 rows, 5 segments", None, 2000, ours, (peer,))
    found.ratios.append(ratio := Ratio(case, peer, fastest(ours), seconds))
    assert not ratio.is_short, f"{ratio.times:.3g} x"
