import numpy as np
import pytest

import fasteval as fe
from fasteval._inputs import limits
from tests.counts.common import close, value_of

counts = fe.Confusion.from_counts


def test_textbook_matrix():
    cm = counts(tp=9, fn=10, fp=10, tn=15)
    assert np.asarray(cm).tolist() == [[15, 10], [10, 9]]
    assert (cm.tp, cm.fn, cm.fp, cm.tn) == (9, 10, 10, 15)
    assert (cm.metric("sensitivity"), cm.metric("specificity")) == (9 / 19, 0.6)


def test_order_of_labels_and_positive_class():
    y, p = ["ill", "ill", "ill", "well"], ["ill", "well", "well", "well"]
    assert fe.confusion_matrix(y, p).matrix.tolist() == [[1, 2], [0, 1]]
    cm = fe.confusion_matrix(y, p, labels=["well", "ill"], pos_label="ill")
    assert cm.matrix.tolist() == [[1, 0], [2, 1]]
    assert (cm.tp, cm.fn, cm.fp, cm.tn) == (1, 2, 0, 1)
    assert fe.Confusion([[1, 2], [3, 4]], labels=[1, 0]).tp == 1
    unnamed = fe.confusion_matrix(y, p)
    assert (unnamed.metric("accuracy"), unnamed.metric("youden")) == close((0.5, 1 / 3))
    with pytest.raises(fe.InputError, match=r"'ill', 'well'.*`pos_label`"):
        unnamed.metric("f1")


def test_a_value_for_each_class_and_matrix():
    matrix = np.array([[3, 1, 0], [0, 2, 2], [1, 0, 0]])
    batch = fe.Confusion([[matrix, matrix.T]], labels=list("abc"))
    assert batch.metric("recall") == close(np.array([[[0.75, 0.5, 0], [0.75, 2 / 3, 0]]]))
    assert batch.metric("accuracy") == close(np.full((1, 2), 5 / 9))
    assert batch[0, 0].tn.tolist() == [4, 4, 6]
    assert [cm.matrix.tolist() for cm in batch[0]] == [matrix.tolist(), matrix.T.tolist()]
    with pytest.raises(fe.InputError, match="not a batch"):
        list(batch[0, 0])


def test_sum_of_parts_is_the_whole():
    y, p = np.random.default_rng(0).integers(3, size=(2, 30))
    parts = [fe.confusion_matrix(y[i::4], p[i::4], labels=[0, 1, 2]) for i in range(4)]
    assert sum(parts) == fe.confusion_matrix(y, p)
    with pytest.raises(fe.InputError, match="differ in their classes"):
        parts[0] + fe.confusion_matrix(y, p, labels=[2, 1, 0])


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_long_columns_do_not_overflow_a_narrow_sum(dtype):
    y = np.repeat([0, 0, 1, 1], [1, 2, 3, 200_000]).astype(dtype)
    p = np.repeat([0, 1, 0, 1], [1, 2, 3, 200_000]).astype(dtype)
    assert fe.confusion_matrix(y, p).matrix.tolist() == [[1, 2], [3, 200_000]]


@pytest.mark.parametrize("scale", [6_000, 10**12, 2**49, 1e50, 1e-50])
def test_mcc_does_not_overflow(scale):
    assert counts(tp=9 * scale, fn=scale, fp=scale, tn=9 * scale).metric("mcc") == close(0.8)


def test_totals_beyond_64_bits():
    cm = fe.Confusion(np.full((64, 64), 2**52), labels=range(64))
    assert cm.metric("specificity_weighted") == close(63 / 64)
    assert cm.metric("specificity_micro") == close(63 / 64)
    assert cm.tn[0] == 63**2 * 2**52


def test_weights_of_very_different_sizes():
    cm = fe.Confusion([[0, 1e17, 0], [0, 0, 0], [0, 0, 0.5]], labels=[0, 1, 2])
    assert cm.tn.tolist() == [0.5, 0.5, 1e17]
    assert fe.confusion_matrix([0, 1], [0, 1], sample_weight=[1e-200, 1]).metric("mcc") == 1


def test_f1_is_zero_where_precision_and_recall_are():
    assert fe.confusion_matrix([1, 1, 0, 0], [0, 0, 0, 1]).metric("f1") == 0
    assert fe.confusion_matrix([1, 1, 0, 0], [0, 0, 0, 0]).metric("f1") == 0


def test_undefined_is_nan_and_the_warning_says_why_and_where():
    cm = fe.confusion_matrix([0, 1, 2], [0, 1, 1])
    with pytest.warns(fe.UndefinedMetricWarning, match="no row is predicted positive") as caught:
        assert np.isnan(cm.metric("precision_macro"))
    assert caught[0].filename == __file__
    assert value_of(cm, "precision") == close([1, 0.5, np.nan])


def test_counts_are_copied():
    matrix = np.array([[1, 2], [3, 4]])
    cm = fe.Confusion(matrix, labels=[0, 1])
    matrix[1, 1] = 0
    assert cm.tp == 4
    assert fe.Confusion(matrix.astype(object), labels=[0, 1]).fn == 3


@pytest.mark.parametrize(
    ("matrix", "labels", "message"),
    [
        ([[1, 2], [3, 4]], None, "`labels` must give the order"),
        ([[1, 2], [3, 4]], [0, 1, 2], r"shape \(2, 2\)"),
        ([1, 2], [0, 1], r"shape \(2,\)"),
        ([[1, 2], [3]], [0, 1], "regular array"),
        ([["1", "2"], ["3", "4"]], [0, 1], "regular array"),
        ([[1, None], [3, 4]], [0, 1], "regular array"),
        ([[1, -2], [3, 4]], [0, 1], "holds -2"),
        ([[1, np.nan], [3, 4]], [0, 1], "holds nan"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 2), [0, 1], "cannot be missing"),
        (np.eye(2) * 1e-80, [0, 1], "Multiply"),
    ],
)
def test_bad_matrices(matrix, labels, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Confusion(matrix, labels)


def test_counts_of_different_shapes():
    with pytest.raises(fe.InputError, match="differ in shape"):
        counts(tp=[1, 2], fn=[1, 2, 3], fp=1, tn=1)


def test_rows_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "memory_budget", lambda: 10**5)
    cm = fe.confusion_matrix(range(100), range(100))
    curve = fe.roc_curve(np.arange(1000) % 2, range(1000))
    for convert in (cm.to_dicts, cm.to_markdown, curve.to_json):
        with pytest.raises(fe.InputError, match="instead"):
            convert()
    assert "100 of 100 are on the diagonal" in repr(cm)
    assert "20 of 1,001 points" in repr(curve)


def test_the_most_confused_cells():
    cm = fe.Confusion([[9, 2, 0], [5, 9, 2], [0, 0, 9]], ["z", "a", "m"])
    cells = [row for row in cm.to_dicts() if row["count"] and row["truth"] != row["predicted"]]
    assert cm.most_confused() == sorted(cells, key=lambda row: -row["count"])
    assert cm.most_confused(1) == [{"truth": "a", "predicted": "z", "count": 5}]
    with pytest.raises(fe.InputError, match="`n`"):
        cm.most_confused(-1)
    with pytest.raises(fe.InputError, match="Pick one matrix"):
        cm[None].most_confused()


def many_classes():
    matrix = 30 * np.eye(1000, dtype=int) + np.eye(1000, k=1, dtype=int)
    matrix[900, 700] = 19
    return fe.Confusion(matrix, range(1000))


def test_many_classes_print_their_largest_mistakes():
    lines = repr(many_classes()).splitlines()
    assert len(lines) < 30
    assert max(map(len, lines)) < 80
    assert lines[3].split() == ["900", "700", "19", "38%"]


def test_many_classes_plot_the_most_confused():
    ax = pytest.importorskip("matplotlib.figure").Figure(figsize=(8, 8)).add_subplot()
    many_classes().plot(ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()[:3]] == ["900", "700", "0"]
    assert "19\n38%" in [text.get_text() for text in ax.texts]
    assert "most confused of 1,000 classes" in ax.get_xlabel()
