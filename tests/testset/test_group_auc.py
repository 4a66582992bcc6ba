"""The AUC within groups."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests import oracles
from tests.counts.common import close
from tests.partitioned.common import as_batches, assert_agree, call, pick, rows
from tests.testset.common import design, observed_weights, quiet, rival, scored
from tests.testset.test_values import FEW, drawn_weights, probes

ROW = st.tuples(st.integers(0, 1), st.integers(-3, 3), st.integers(0, 3), st.integers(0, 1))


@quiet
@given(
    st.lists(ROW, min_size=1, max_size=25),
    st.sampled_from(["plain", "sample_weight", "frequency", "sample_weight frequency"]),
    st.sampled_from([0, 2]),
)
def test_values_equal_the_oracle(table, names, n_resamples):
    y, scores, groups, by = np.transpose(table)
    options = design(names, y) | {"n_resamples": n_resamples, "groups": 7**20 * groups, "by": by}
    weights = observed_weights(options, len(y))
    for e in fe.evaluate(y, y_score=scores, metrics="group_auc", **options):
        own = weights if e.segment is None else weights * (by == e.segment)
        assert e.value == close(oracles.group_auc(y, scores, groups, own))


@quiet
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "longdouble", "int16"])
def test_large_and_small_groups_equal_scikit_learn(dtype, monkeypatch):
    peer = pytest.importorskip("sklearn.metrics").roc_auc_score
    monkeypatch.setattr("fasteval._metrics.areas._GROUPS_AT_ONCE", 3)
    y, scores = scored(3000)
    scores = (200 * scores - 100).astype(dtype)
    users = np.random.default_rng(0).geometric(0.4, 3000).astype(str)
    mixed = [users == user for user in set(users) if 0 < y[users == user].mean() < 1]
    areas = [peer(y[own], scores[own].astype(float)) for own in mixed]
    (e,) = fe.evaluate(y, y_score=scores, groups=users, metrics="group_auc", n_resamples=0)
    assert e.value == close(np.average(areas, weights=np.sum(mixed, axis=1)))


@quiet
@pytest.mark.parametrize("names", ["plain", "sample_weight frequency"])
def test_resamples_draw_whole_groups_for_both_models(names):
    y, old = scored(24, digits=1)
    new, label, groups = rival(old), np.arange(24), np.arange(24) % 7
    shown = probes(y, label)
    cmp = fe.compare(
        y,
        y_pred={"old": label, "new": label},
        y_score={"old": old, "new": new},
        metrics=["group_auc", *shown],
        groups=groups,
        pos_label=1,
        **design(names, y) | FEW,
    )
    weights = drawn_weights(cmp["new", probe].model_estimate for probe in shown)[::10]
    before, after = ([oracles.group_auc(y, s, groups, own) for own in weights] for s in (old, new))
    assert cmp["new", "group_auc"].replicates[::10] == close(np.subtract(after, before))


@pytest.mark.parametrize("n", [3000, 60_000])
def test_buckets_and_partitions_agree_with_exact_resampling(folded, n):
    columns = pick(rows(n), "groups", "sample_weight", "by")
    options = {"metrics": "group_auc", "n_resamples": 1500, "rng": 0}
    found = call(fe.evaluate, columns, **options)
    assert ("buckets" in found["group_auc"].method) == (n > 3000)
    assert not found.warnings
    assert_agree(call(fe.evaluate, as_batches(columns), **options), found, 0.13)


@pytest.mark.parametrize("n", [600, 60_000])
def test_only_groups_with_both_classes_count_as_evidence(n):
    groups, scores = np.arange(n) // 4, np.random.default_rng(0).random(n)
    y = np.where(groups < 5, np.arange(n) % 2, groups % 2)
    ev = call(
        fe.evaluate, {"y_true": y, "y_score": scores, "groups": groups}, metrics="group_auc", rng=0
    )
    assert any("only 5 groups with both classes" in text for text in ev.warnings)
    assert ev["group_auc"].high - ev["group_auc"].low > 0.3


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
def test_scattered_keys_make_the_same_groups(dtype):
    y, scores = scored(9000)
    groups = np.random.default_rng(0).integers(3000, size=9000)
    scattered = ((groups - 1500) * 7**14).astype(dtype)
    close_by, apart = (
        fe.evaluate(y, y_score=scores, groups=own, metrics="group_auc", n_resamples=0)["group_auc"]
        for own in (groups, scattered)
    )
    assert apart.value == close(close_by.value)


def test_it_is_undefined_if_no_group_holds_both_classes():
    with pytest.warns(fe.UndefinedMetricWarning, match="no group holds both"):
        (e,) = fe.evaluate([0, 0, 1, 1], y_score=range(4), groups=list("aabb"), metrics="group_auc")
    assert np.isnan([e.value, e.low, e.high]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fe.evaluate([0, 1], y_score=[1, 2], metrics="group_auc"), "Give `groups`"),
        (lambda: fe.evaluate([0, 1], y_score=[1, 2], metrics="group_auc_macro"), "no average"),
        (lambda: fe.roc_curve([0, 1], [1, 2]).metric("group_auc"), "more than a curve"),
        (lambda: fe.confusion_matrix([0, 1], [0, 1]).metric("group_auc"), "needs scores"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fe.InputError, match=message):
        call()
