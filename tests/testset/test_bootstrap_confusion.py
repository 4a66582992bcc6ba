import numpy as np
import pytest

import fasteval as fe
from tests.counts.common import close
from tests.testset.common import (
    DESIGNS,
    assert_alike,
    assert_are_resamples,
    curves,
    design,
    quiet,
    row_resamples,
    scored,
)

pytestmark = quiet

B = 3000


@pytest.mark.parametrize("names", DESIGNS)
def test_all_thresholds_come_from_the_same_rows(names):
    y, scores = scored(40)
    options = design(names, y)
    batch = fe.bootstrap_confusion(y, y_score=scores, n_resamples=70, rng=0, **options)
    assert batch.matrix.shape == (70, len(fe.roc_curve(y, scores).thresholds), 2, 2)
    assert batch.matrix.dtype.kind == ("f" if "sample_weight" in options else "i")
    weights = np.diff(batch.tp + batch.fp)[:, np.argsort(np.argsort(-scores))]
    assert_are_resamples(weights, y, options)
    _, tp, fp = curves(y, scores, weights)
    expected = [tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp]
    np.testing.assert_allclose([batch.tp, batch.fp, batch.fn, batch.tn], expected, atol=1e-11)


@pytest.mark.parametrize("names", DESIGNS)
def test_chosen_thresholds_and_labels_follow_row_resampling(names):
    y, scores = scored(120, digits=1)
    options, thresholds = design(names, y), [0.5, np.inf, 0.25, -np.inf, 0.5, 7]
    weights = row_resamples(y, options, B)
    options |= {"n_resamples": B, "rng": 0}
    batch = fe.bootstrap_confusion(y, y_score=scores, thresholds=thresholds, **options)
    assert batch.matrix.shape == (B, 6, 2, 2)
    assert (batch.matrix[:, 0] == batch.matrix[:, 4]).all()
    assert not batch.matrix[:, [1, 5], :, 1].any()
    assert not batch.matrix[:, 3, :, 0].any()
    labelled = fe.bootstrap_confusion(y, y_pred=scores >= 0.5, **options)
    assert labelled.matrix.shape == (B, 2, 2)
    for cm, threshold in [(batch[:, 0], 0.5), (batch[:, 2], 0.25), (labelled, 0.5)]:
        assert_alike(cm.tp, weights @ (y * (scores >= threshold)))
        assert_alike(cm.tn, weights @ ((1 - y) * (scores < threshold)))
    between = (scores >= 0.25) & (scores < 0.5)
    assert_alike(batch.tp[:, 2] - batch.tp[:, 0], weights @ (y * between))


def test_labels_keep_their_order_and_positive_class():
    y, predicted = list("aaabbc"), list("aabbbb")
    batch = fe.bootstrap_confusion(y, y_pred=predicted, labels=list("dcba"), stratify=True)
    assert list(batch.labels) == list("dcba")
    assert (batch.matrix.sum(2) == [0, 1, 2, 3]).all()
    assert (batch.matrix[:, 1, 2] == 1).all()
    scores = [6, 5, 4, 3, 2, np.nan]
    options = {"pos_label": "a", "stratify": True, "nan_policy": "omit", "thresholds": 4}
    batch = fe.bootstrap_confusion(y, y_score=scores, **options)
    assert (batch.matrix == [[2, 0], [0, 3]]).all()
    assert (list(batch.labels), batch.n_omitted) == (["b", "a"], 1)
    assert batch.metric("f1") == close(np.ones((2000, 1)))


def test_few_groups_bring_a_warning():
    y, scores = scored(60)
    with pytest.warns(fe.StatisticalWarning, match="only 29 groups"):
        fe.bootstrap_confusion(y, y_score=scores, groups=np.arange(60) % 29, n_resamples=1)
