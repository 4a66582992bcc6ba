"""Pictures with a cell or a line for each number."""

import numpy as np
import pytest

import fasteval as fe
from fasteval._show.plots.canvas import Entry, draw_forest
from tests.plots.common import sample, words


def cells(ax):
    return {text.get_position()[::-1]: text.get_text() for text in ax.texts}


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_a_confusion_matrix_has_the_truth_in_rows(ax):
    fe.Confusion([[1, 3, 0], [1, 1999, 0], [0, 0, 0]], labels=["z", "a", "never"]).plot(ax)
    assert [[cells(ax)[row, column] for column in range(3)] for row in range(3)] == [
        ["1\n25%", "3\n75%", "0\n0%"],
        ["1\n<1%", "1,999\n>99%", "0\n0%"],
        ["0", "0", "0"],
    ]
    assert names(ax.yaxis) == names(ax.xaxis) == ["z", "a", "never"]
    assert ax.images[0].get_array()[0].tolist() == [25, 75, 0]
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("True class", "Predicted class")


def test_cells_too_small_for_text_say_so(new_axes):
    ax = fe.Confusion(np.full((40, 40), 1000), labels=range(40)).plot(new_axes(4, 4))
    assert not ax.texts
    assert "too small for their counts" in " ".join(words(ax))


def test_only_a_batch_of_resamples_has_a_seed_and_a_mean_to_draw(ax):
    truth, score = sample()
    batch = fe.bootstrap_confusion(truth, y_pred=score > 0, n_resamples=2, rng=7)
    assert batch.seed == 7
    assert batch[0].seed is fe.confusion_matrix(truth, score > 0).seed is None
    assert float(cells(batch.plot(ax))[1, 1].split()[0]) == batch.tp.mean()
    with pytest.raises(fe.InputError, match=r"batch\[0\]"):
        fe.roc_curve(truth, score).confusion.plot(ax)


def test_wins_are_the_rows(new_axes):
    board = fe.Scoreboard({"a": [3] * 8, "b": [1] * 5 + [3, 3, 4], "c": [2] * 8})
    ax = board.win_tie_loss().plot(new_axes())
    assert (cells(ax)[0, 1], cells(ax)[1, 0], len(cells(ax))) == ("5/2/1", "1/2/5", 6)
    ax = board.summary(baseline="b").win_tie_loss.plot(new_axes())
    assert (names(ax.yaxis), names(ax.xaxis)) == (["a", "c"], ["b"])
    assert cells(ax) == {(0, 0): "5/2/1", (1, 0): "5/0/3"}


def forest(ax):
    """Each row's name, and the places of its interval and its dot."""
    rows = [(name, []) for name in names(ax.yaxis)]
    for line in ax.lines:
        if len(set(line.get_ydata())) == 1:
            rows[line.get_ydata()[0]][1].extend(line.get_xdata())
    return rows


def test_each_estimate_stands_by_its_name(new_axes):
    truth, score = sample(600)
    options = {"by": np.arange(600) % 2, "n_resamples": 400, "rng": 0}
    ev = fe.evaluate(truth, y_score=score, threshold=0, **options)
    cmp = fe.compare(
        truth, y_score={"a": -score, "b": score}, threshold=0, metrics="recall", **options
    )
    for result, key, heading in ((ev, (), "sensitivity"), (cmp, ("b",), "recall: b")):
        found = [result[*key, "tpr", segment] for segment in (None, 0, 1)]
        places = [[], *([e.low, e.high, e.value] for e in found)]
        expected = list(zip([heading, "(all)", "0", "1"], places, strict=True))
        assert forest(result.plot(new_axes(), metrics="tpr")) == expected
    (_, (_, a), *_) = forest(cmp.plot(new_axes(), kind="estimates"))
    assert a[-1] == (score[truth] <= 0).mean()


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
def test_a_missing_value_or_interval_is_written_and_not_drawn(ax):
    metrics = ["precision", "accuracy"]
    fe.evaluate(
        [0, 0, 0],
        y_pred=[0, 0, 0],
        labels=[0, 1],
        sample_weight=[1, 2, 3],
        metrics=metrics,
        method="bca",
    ).plot(ax)
    assert forest(ax) == [("precision", []), ("accuracy", [1])]
    assert {"NaN", "1.000 (no interval)", "Value"} <= set(words(ax))


def test_an_unbounded_interval_runs_to_the_edge(ax):
    draw_forest(ax, [Entry("", "cost", "", 2, 1, np.inf)], "Value")
    (arrow,) = ax.texts
    assert (arrow.xyann, arrow.xy, arrow.xycoords[0]) == ((1, 0), (1, 0), "axes fraction")
    assert forest(ax) == [("cost", [1, 2, 2])]


@pytest.mark.parametrize("metric", ["accuracy", "error"])
def test_of_many_segments_the_worst_are_drawn(ax, metric):
    by, place = np.divmod(np.arange(10_000), 100)
    truth = place % 2 == 0
    fe.evaluate(truth, y_pred=truth ^ (place < by), by=by, metrics=metric, n_resamples=0).plot(ax)
    assert names(ax.yaxis) == [metric, "(all)", *map(str, range(29, 100))]
    assert "The worst 71 of 100 segments" in ax.get_xlabel()
