"""Metrics of unlike scales never share an axis, and each has its reference line."""

import numpy as np
import pytest

import fasteval as fe
from fasteval._show.plots.canvas import OFFSCREEN
from tests.plots.common import assert_legible
from tests.testset.test_calibration import risks

pytestmark = pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
pytest.importorskip("matplotlib")

Y, P = risks(400)
FEW = {"n_resamples": 100, "rng": 0}


def panels(ax):
    return [own for own in ax.child_axes if own.lines] or [ax]


def dots(ax):
    return [line.get_xdata()[0] for line in ax.lines if line.get_marker() in ("o", "D")]


def references(ax):
    return [line.get_xdata()[0] for line in ax.lines if line.get_linestyle() == ":"]


def test_each_scale_has_its_axis_and_its_line():
    metrics = [
        "sensitivity",
        "calibration_slope",
        "roc_auc",
        "calibration_intercept",
        "lr_positive",
    ]
    ev = fe.evaluate(Y, y_score=P, threshold=0.3, metrics=metrics, **FEW)
    ax = ev.plot(OFFSCREEN)
    sensitivity, slope, auc, intercept, ratio = map(float, ev)
    assert list(map(dots, panels(ax))) == [[sensitivity, auc], [slope], [intercept], [ratio]]
    assert list(map(references, panels(ax))) == [[1, 0.5], [1], [0], [1]]
    assert_legible(ax)
    # Each dot is level with its name, which the outer axes hold.
    names = [label.get_text() for label in ax.get_yticklabels()]
    (row,) = panels(ax)[2].lines[-1].get_ydata()
    assert names[row] == "calibration_intercept"
    heights = [own.transData.transform((0, row))[1] for own in (ax, panels(ax)[2])]
    assert heights[0] == pytest.approx(heights[1])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "metric",
    ["brier", "log_loss", "accuracy", "error", "balanced_accuracy", "average_precision[1]"],
)
def test_chance_is_what_a_constant_model_scores(ax, metric, n_classes):
    truth = np.digitize(np.arange(100), [60, 85][: n_classes - 1])
    constant = np.tile(np.bincount(truth) / 100, (100, 1))
    informed = (constant + np.eye(n_classes)[truth]) / 2
    fe.evaluate(truth, y_score=informed, metrics=metric, n_resamples=0).plot(ax)
    assert references(ax) == pytest.approx([fe.score(metric, truth, y_score=constant)])


def test_weighted_rows_get_no_chance_from_their_counts(ax):
    fe.evaluate(Y, y_score=P, sample_weight=1 + 9 * Y, metrics="brier", n_resamples=0).plot(ax)
    assert references(ax) == [0]


def test_differences_gaps_and_losses_are_apart_too(new_axes):
    options = {"metrics": ["roc_auc", "log_loss"], **FEW}
    cmp = fe.compare(Y, y_score={"a": P, "b": np.roll(P, 1)}, **options)
    contrast = fe.evaluate(Y, y_score=P, by=np.arange(400) % 2, **options).contrast()
    days = np.datetime64("2026-01-01") + np.arange(400) % 4
    daily = fe.compare(Y, y_score={"a": P, "b": np.roll(P, 1)}, by=days, **options)
    lines = [own.lines for own in panels(daily.plot(OFFSCREEN))]
    assert [(own.get_label(), zero.get_ydata()[0]) for zero, own in lines] == [
        ("roc_auc, b", 0),
        ("log_loss, b", 0),
    ]
    for result in (cmp, contrast, cmp.gate({"roc_auc": 0, "log_loss": 0.01})):
        assert list(map(references, panels(result.plot(new_axes())))) == [[0], [0]]


def test_a_ratio_and_rates_are_apart_at_every_threshold():
    ax = fe.roc_curve(Y, P).plot(OFFSCREEN, kind="threshold", metrics=["tpr", "lr_positive", "fpr"])
    labels = [[line.get_label() for line in own.lines] for own in panels(ax)]
    assert labels == [["tpr", "fpr"], ["lr_positive"]]
    assert_legible(ax)
