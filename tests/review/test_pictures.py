import numpy as np
import pytest

import fasteval as fe
from tests.testset.common import quiet, rival, scored

pytest.importorskip("matplotlib").use("Agg")

Y, P = scored(900)
BY = np.where(np.arange(900) < 12, "$tiny^$", np.where(np.arange(900) % 2, "odd", "even"))


def points(ax):
    return [line.get_xdata()[0] for line in ax.lines if line.get_marker() in "oD"]


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().subplots()


@quiet
def test_a_contrast_shows_its_gaps_worst_first(ax):
    contrast = fe.evaluate(Y, y_score=P, by=BY, rng=0).contrast(ratio=True)
    contrast.plot(ax, metrics="auroc").figure.canvas.draw()
    assert points(ax) == sorted(gap.value for gap in contrast if gap.metric == "roc_auc")


@quiet
@pytest.mark.parametrize("margin", [0, 0.02])
def test_a_gate_shows_each_loss_beside_its_margin(ax, margin):
    cmp = fe.compare(Y, y_score={"old": P, "new": rival(P)}, metrics="roc_auc", by=BY, rng=0)
    cmp.gate({"roc_auc": margin}).plot(ax)
    assert sorted(points(ax)) == pytest.approx(sorted(-d.value / (margin or 1) for d in cmp))


def test_a_leaderboard_shows_the_best_first(ax, tmp_path):
    board = fe.compare(Y, y_score={"a": rival(P), "b": P}, metrics="brier", rng=0).leaderboard()
    assert points(board.plot(ax)) == [board["b"].value, board["a"].value]
    pytest.importorskip("jinja2")
    fe.report(board, tmp_path / "page.html")
    assert "b leads the 2 models, clearly" in (tmp_path / "page.html").read_text("utf-8")
