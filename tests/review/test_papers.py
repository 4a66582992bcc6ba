"""Published tables, markers that fall, fixed decimals, and flat keys."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fasteval as fe
from tests.partitioned.common import as_batches
from tests.testset.common import quiet, scored

Y, P = scored(400)


@given(st.lists(st.sampled_from([0, 1, 4, 30]), min_size=4, max_size=4).filter(any))
@quiet
def test_a_table_is_the_rows_that_it_stands_for(cells):
    tp, fn, fp, tn = cells
    found = fe.evaluate(
        fe.Confusion.from_counts(tp=tp, fn=fn, fp=fp, tn=tn), n_resamples=200, rng=0
    )
    assert found.metrics[-3:] == ["npv", "lr_positive", "lr_negative"]
    truth, called = np.repeat([1, 1, 0, 0], cells), np.repeat([1, 0, 1, 0], cells)
    rows = fe.evaluate(truth, y_pred=called, metrics=found.metrics, n_resamples=200, rng=0)
    assert found.to_json() == rows.to_json()


def test_zero_cells_keep_their_intervals():
    found = fe.evaluate(fe.Confusion.from_counts(tp=19, fn=0, fp=10, tn=15), rng=0)
    assert found["sensitivity"].low == pytest.approx(stats.binomtest(19, 19).proportion_ci().low)
    assert all(own.low < own.high for own in found)


def test_a_table_keeps_its_classes():
    table = fe.Confusion([[30, 10], [5, 55]], ["ill", "well"], pos_label="ill")
    assert fe.evaluate(table)["sensitivity"].value == 0.75
    assert fe.evaluate(table, pos_label="well")["specificity"].value == 0.75
    wide = fe.Confusion(30 * np.eye(3) + 5, list("abc"))
    assert fe.evaluate(wide)["accuracy"].value == pytest.approx(35 / 45)


@pytest.mark.parametrize(
    ("tp", "options", "message"),
    [
        (0.5, {}, "not whole"),
        ([1, 2], {}, "batch"),
        (0, {}, "Every count"),
        (1, {"by": [1]}, "`by` cannot"),
    ],
)
def test_a_bad_table(tp, options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate(fe.Confusion.from_counts(tp=tp, fn=0, fp=0, tn=0), **options)


@pytest.mark.parametrize("dtype", [float, np.float32, np.uint8, np.int8])
def test_a_falling_marker_is_the_mirror_image_of_a_rising_one(dtype):
    marker = np.rint(100 - 100 * P).astype(dtype)
    found = fe.evaluate(Y, y_score=marker, threshold=dtype(40), lower_is_positive=True, rng=0)
    rising = fe.evaluate(Y, y_score=-marker.astype(float), threshold=-40, rng=0)
    assert found.to_json() == rising.to_json()
    assert found["sensitivity"].value == pytest.approx((marker[Y == 1] <= 40).mean())
    assert "score <= 40" in str(found)
    best, mirror = found.best_threshold(), rising.best_threshold()
    assert (best.threshold, best.low, best.high) == (-mirror.threshold, -mirror.high, -mirror.low)
    assert best.sensitivity == pytest.approx((marker[Y == 1] <= best.threshold).mean())


def test_each_marker_has_its_own_direction(folded):
    columns = {"y_true": Y, "y_score": {"up": P, "down": 1 - P}}
    options = {"threshold": [0.3, 0.7], "lower_is_positive": {"down": True}, "n_resamples": 0}
    for given_as in (dict, as_batches):
        found = fe.compare(**given_as(columns), **options)
        assert [own.value for own in found] == pytest.approx([0] * 8, abs=1e-9)
    with pytest.raises(fe.InputError, match="not a model"):
        fe.compare(**columns, lower_is_positive={"dawn": True})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y_pred": Y}, "about scores"),
        ({"y_score": P, "metrics": "brier"}, "no meaning"),
        ({"y_score": np.transpose([P, 1 - P])}, "several columns"),
        ({"y_score": np.full(400, 2**63, np.uint64)}, "under 2"),
    ],
)
def test_a_falling_marker_is_one_column_of_scores(options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate(Y, lower_is_positive=True, **options)


def test_an_estimate_formats_itself():
    found = fe.evaluate(y_score=[1] * 90 + [0] * 10, metrics="mean")["mean"]
    assert (f"{found:.2f}", f"{found:.0%}") == ("0.90 (0.83 to 0.94)", "90% (83% to 94%)")
    assert (f"{found}", float(found)) == (str(found), 0.9)
    assert f"{fe.evaluate(y_score=[1, 0], metrics='mean', n_resamples=0)['mean']:.1f}" == "0.5"


@pytest.mark.parametrize("form", ["to_markdown", "to_latex"])
def test_digits_fix_the_decimals_of_all_but_pvalues(form):
    cmp = fe.compare(Y, y_pred={"a": P > 0.5, "b": Y}, metrics="accuracy", rng=0)
    board = fe.Scoreboard({"a": P[:9], "b": P[9:18]})
    for result in cmp, board.means():
        text = getattr(result, form)(digits=5)
        assert set(map(len, re.findall(r"\d\.(\d+)\b(?!e|\$\\times)", text))) == {5}
    assert f"{cmp['b', 'accuracy'].pvalue:.3g}".split("e")[0] in getattr(cmp, form)(digits=0)
    assert f"{P[0]:.5f}" in getattr(board, form)(digits=5)
    assert f"{P[0]:.5f}" not in getattr(board, form)()
    with pytest.raises(fe.InputError, match="`digits`"):
        getattr(cmp, form)(digits=-1)


@given(
    st.lists(
        st.text("aA/._ @é", max_size=3) | st.just("x" * 300), min_size=2, max_size=5, unique=True
    )
)
@quiet
def test_flat_keys_suit_a_tracker_and_never_collide(names):
    metrics = [
        "fbeta@beta=2",
        "recall",
        *(fe.Metric(n, lambda cm: cm.tp) for n in ("recall_low", "fbeta_beta_2")),
    ]
    models, by = dict.fromkeys(names, P > 0.5), np.resize(np.array(names, object), 400)
    cmp = fe.compare(Y, y_pred=models, by=by, metrics=metrics, n_resamples=2, method="percentile")
    flat, n = cmp.to_flat_dict(), len(names)
    assert len({key.lower() for key in flat}) == 4 * (n + 1) * (3 * n + 4 * (n - 1))
    for key, value in flat.items():
        assert re.fullmatch(r"[\w\- ][\w.\- ]*(/[\w\- ][\w.\- ]*)+", key)
        assert len(key) <= 250
        assert type(value) is float


def test_flat_keys_are_plain_where_the_names_are():
    ev = fe.evaluate(Y, y_score=P, metrics="roc_auc", by=np.arange(400) % 2, rng=0)
    flat = ev.to_flat_dict()
    assert list(flat)[:4] == ["roc_auc", "roc_auc_low", "roc_auc_high", "0/roc_auc"]
    assert flat["1/roc_auc_low"] == ev["roc_auc", 1].low
