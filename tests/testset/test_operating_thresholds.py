"""A best threshold under a constraint, and a comparison's ROC band."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests import oracles

POINTS = [name for name in oracles.RANKING_METRICS if "@" in name and "auc" not in name]
RNG = np.random.default_rng(0)
Y = RNG.random(1500) < 0.3
SCORE = 1.8 * Y + RNG.normal(size=1500)


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 8), st.integers(1, 3)), max_size=25),
    st.sampled_from(POINTS),
)
def test_the_threshold_attains_the_operating_point(rows, name):
    y, score, weight = np.transpose([*rows, (1, 9, 1), (0, 3, 1)])
    options = {"y_score": score, "sample_weight": weight}
    best = fe.evaluate(y, **options, n_resamples=0).best_threshold(name)
    goal, limit, level = name.replace("=", "@").split("@")
    attained, kept = (
        oracles.label_value(m, y, score >= best.threshold, weight) for m in (goal, limit)
    )
    assert best.value == pytest.approx(oracles.score_value(name, y, score, weight))
    assert best.value == pytest.approx(attained)
    assert kept <= float(level) if limit == "fpr" else kept >= float(level)
    point = fe.roc_curve(y, score, sample_weight=weight).best_threshold(name)
    assert point.value == pytest.approx(best.value)


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(1500) // 3}])
def test_the_value_out_of_bag(options):
    ev = fe.evaluate(Y, y_score=SCORE, rng=0, n_resamples=256, **options)
    best = pickle.loads(pickle.dumps(ev.best_threshold("recall@precision=0.8")))
    sensitivity, _ = best.out_of_bag
    assert best.low < best.threshold < best.high
    assert best.out_of_bag.value == pytest.approx(sensitivity)
    assert "precision" in repr(best).splitlines()[1]
    youden = ev.best_threshold("youden")
    assert youden.value > youden.out_of_bag.value == pytest.approx(sum(youden.out_of_bag) - 1)


def test_a_limit_out_of_reach_is_refused():
    y, score = [0, 1, 0, 0] * 20, [4, 3, 2, 1] * 20
    for source in (fe.evaluate(y, y_score=score, n_resamples=0), fe.roc_curve(y, score)):
        with pytest.raises(fe.InputError, match="Relax it"):
            source.best_threshold("recall@precision=0.8")
        with pytest.raises(fe.InputError, match="without an average"):
            source.best_threshold("recall_macro@precision=0.8")


def test_a_comparison_has_each_models_band():
    options = {"rng": 0, "n_resamples": 256}
    cmp = fe.compare(Y, y_score={"old": SCORE.round(), "new": SCORE}, **options)
    alone = fe.evaluate(Y, y_score=SCORE, **options).roc_band([0.1, 0.3], simultaneous=True)
    assert cmp.roc_band("new", [0.1, 0.3], simultaneous=True).to_dicts() == alone.to_dicts()
