"""What the page of an evaluation or a comparison shows of probabilities and thresholds."""

import numpy as np
import pytest

import fasteval as fe
from fasteval._report.page import _contents
from fasteval._show.plots.canvas import OFFSCREEN
from tests.partitioned.common import as_batches
from tests.testset.common import design, observed_weights, quiet
from tests.testset.test_calibration import risks

pytestmark = quiet

Y, P = risks(300)
FEW = {"n_resamples": 100, "rng": 0}


def pictures(result):
    return {picture.caption: picture.draw for picture in _contents(result).pictures}


def drawn(result, start):
    (draw,) = (draw for caption, draw in pictures(result).items() if caption.startswith(start))
    return draw(OFFSCREEN)


def has(result, words):
    return any(words in caption for caption in pictures(result))


def test_only_probabilities_get_calibration_and_decisions():
    for options, expected in [
        ({"y_score": P}, True),
        ({"y_score": 100 * P}, False),
        ({"y_score": 1 - P, "lower_is_positive": True}, False),
    ]:
        models = options | {"y_score": dict.fromkeys("ab", options["y_score"])}
        for result in (fe.evaluate(Y, **options, **FEW), fe.compare(Y, **models, **FEW)):
            assert has(result, "Calibration") == has(result, "decision curve") == expected
            assert not has(result, "Counts")


@pytest.mark.parametrize("falls", [False, True])
def test_the_given_threshold_leads_and_is_marked(falls, text_of):
    scores, threshold = (100 - 100 * P, 70) if falls else (P, 0.3)
    ev = fe.evaluate(Y, y_score=scores, threshold=threshold, lower_is_positive=falls, **FEW)
    page, called = text_of(ev), P >= 0.3
    assert page.finding.startswith(
        f"At the given threshold (score {'<= 70' if falls else '>= 0.3'})"
    )
    assert f"sensitivity is {called[Y == 1].mean():.3f} (95%" in page.finding
    assert "est threshold" not in page.text
    (mark,) = (own for own in drawn(ev, "The ROC").lines if own.get_marker() == "D")
    assert mark.get_label() == f"Threshold: {threshold}"
    assert mark.get_xydata()[0] == pytest.approx([called[Y == 0].mean(), called[Y == 1].mean()])


@pytest.mark.parametrize("names", ["plain", "frequency", "groups sample_weight"])
@pytest.mark.parametrize("metrics", ["accuracy", "roc_auc"])
def test_the_matrix_is_the_same_by_every_route(names, metrics, request):
    columns = design(names, Y) | {"y_true": Y, "y_score": P}
    options = {"threshold": 0.3, "metrics": metrics, **FEW}
    results = [fe.evaluate(**columns, **options)]
    request.getfixturevalue("folded")
    results += [fe.evaluate(**own, **options) for own in (columns, as_batches(columns))]
    expected = np.bincount(2 * Y + (P >= 0.3), observed_weights(columns, 300)).reshape(2, 2)
    for ev in results:
        assert ev._confusion.matrix == pytest.approx(expected)


def test_labels_and_published_tables_show_their_matrix():
    table = fe.Confusion.from_counts(tp=9, fn=11, fp=13, tn=15)
    texts = " ".join(text.get_text() for text in drawn(fe.evaluate(table, **FEW), "Counts").texts)
    assert {"9", "11", "13", "15"} <= set(texts.split())
    cmp = fe.compare(Y, y_pred={"old": Y[::-1], "new": 1 - Y}, **FEW)
    assert has(cmp, "old. Counts")
    assert has(cmp, "new. Counts")
    assert not has(fe.evaluate(y_score=P, metrics="mean", **FEW), "Counts")


def test_segments_get_their_curves():
    by = {"site": np.arange(300) % 2, "is ill": np.where(np.arange(300) < 40, Y, 2)}
    ax = drawn(fe.evaluate(Y, y_score=P, by=by, **FEW), "The ROC curves of each segment that hold")
    assert sum("AUC" in line.get_label() for line in ax.lines) == 2
