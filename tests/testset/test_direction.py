"""Scores that run the wrong way, and how a best threshold is printed."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests.partitioned.common import as_batches, call
from tests.testset.common import design, quiet, scored

WRONG_WAY = "run the wrong way"
BESIDE_A_THRESHOLD = "AUC is below 0.5"


@pytest.mark.parametrize("names", ["plain", "groups", "sample_weight", "frequency stratify"])
@pytest.mark.parametrize("metric", ["roc_auc", "c_statistic", "roc_auc@max_fpr=0.5"])
def test_a_reversed_score_warns(names, metric):
    y, p = scored(400)
    with pytest.warns(fe.StatisticalWarning, match=f"{WRONG_WAY}.*pos_label"):
        fe.evaluate(y, y_score=-p, metrics=metric, rng=0, **design(names, y))


def test_on_partitions_by_formula_and_for_one_model_of_two():
    y, p = scored(400)
    found = call(fe.evaluate, as_batches({"y_true": y, "y_score": -p}), rng=0)
    assert [WRONG_WAY in text for text in found.warnings] == [True]
    with pytest.warns(fe.StatisticalWarning, match=f"roc_auc for 'old' is .*{WRONG_WAY}"):
        fe.compare(y, y_score={"old": -p, "new": p}, method="analytic")


@quiet
def test_a_perfectly_reversed_score_has_no_interval_but_warns():
    y = np.arange(100) % 2
    assert any(WRONG_WAY in text for text in fe.evaluate(y, y_score=-y, rng=0).warnings)


def test_one_reversed_segment_is_named():
    y, p = scored(2000)
    site = np.arange(2000) % 10
    with pytest.warns(fe.StatisticalWarning, match=f"in segment 3 is .*{WRONG_WAY}") as caught:
        fe.evaluate(y, y_score=np.where(site == 3, 1 - p, p), by=site, metrics="roc_auc", rng=0)
    assert "Likewise" not in str(caught[0].message)


@quiet
def test_a_useless_model_seldom_warns_however_many_segments():
    n_warned = 0
    for seed in range(40):
        y, p = scored(3000, gap=0, seed=seed)
        found = fe.evaluate(y, y_score=p, by=np.arange(3000) % 25, method="analytic")
        n_warned += any(WRONG_WAY in text for text in found.warnings)
    assert n_warned <= 6  # 2 are expected, and 19 if each segment were judged on its own


@quiet
@pytest.mark.parametrize("gap", [-1.2, 0, 1.2])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_best_threshold_says_when_the_scores_are_reversed(gap, weighted):
    y, p = scored(400, gap=gap)
    options = {"y_score": p} | design("sample_weight" * weighted, y)
    points = [
        fe.evaluate(y, rng=0, **options).best_threshold(),
        fe.evaluate(y, metrics="brier", rng=0, **options).best_threshold("youden"),
        fe.evaluate(y, n_resamples=0, **options).best_threshold(),
        fe.roc_curve(y, **options).best_threshold(),
    ]
    assert [BESIDE_A_THRESHOLD in " ".join(repr(p).split()) for p in points] == [gap < 0] * 4


@quiet
def test_the_report_says_so_beside_the_threshold(tmp_path):
    pytest.importorskip("matplotlib")
    y, p = scored(200)
    fe.report(
        fe.evaluate(y, y_score=-p, n_resamples=200, rng=0).best_threshold(), tmp_path / "page.html"
    )
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.search(f"The best threshold[^<]*{BESIDE_A_THRESHOLD}", page)


def printed_threshold(point):
    return re.search(r"(?:\(closest\):|closest +\d+) +([^\s,]+)", repr(point))[1]


@quiet
@given(
    seed=st.integers(0, 10_000),
    n=st.sampled_from([6, 40, 500]),
    kind=st.sampled_from([np.float16, np.float32, np.float64]),
    scale=st.sampled_from([1e-3, 1, 3000]),
    shift=st.sampled_from([0, -0.5, -2, 10]),
)
def test_a_printed_threshold_makes_the_same_decisions(seed, n, kind, scale, shift):
    y, p = scored(n, seed=seed)
    scores = ((p + shift) * scale).astype(kind)
    of_evaluation = fe.evaluate(y, y_score=scores, n_resamples=0).best_threshold()
    for point in (of_evaluation, fe.roc_curve(y, scores).best_threshold()):
        called = scores.astype(float) >= point.threshold
        assert ((scores >= float(printed_threshold(point))) == called).all()
    text = printed_threshold(of_evaluation)
    digits = len(text.partition("e")[0].replace(".", "").strip("-0"))
    if digits > 1 and np.isfinite(of_evaluation.threshold):
        unit = 10.0 ** (np.floor(np.log10(abs(of_evaluation.threshold))) - digits + 2)
        for step in (-1, 0, 1):
            shorter = float(f"{of_evaluation.threshold + step * unit:.{digits - 1}g}")
            assert ((scores >= shorter) != called).any()


@quiet
@pytest.mark.parametrize(
    ("scores", "text"),
    [
        ([0.1, 0.31234567891234, 0.45678912345678, 0.9], "0.4"),
        (np.float32([0.1, 0.6, 0.7, 0.9]), "0.7"),
        ([1, 2, 3, 4], "3"),
        ([2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3], str(2**60 + 2)),
        ([0.1, 0.3, 0.1 + 0.2, 0.9], "0.30000000000000004"),
    ],
)
def test_printed_thresholds(scores, text):
    best = fe.evaluate([0, 0, 1, 1], y_score=scores, n_resamples=0).best_threshold()
    assert printed_threshold(best) == text
    assert best.threshold == np.asarray(scores).tolist()[2]
