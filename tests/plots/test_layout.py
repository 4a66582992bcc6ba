"""What holds for every picture."""

import subprocess
import sys

import numpy as np
import pytest

import fasteval as fe
from fasteval._show.plots.canvas import OFFSCREEN, short_names
from tests.plots.common import NAMES, assert_legible, sample, words

pytestmark = pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")

LONG = [f"a very long name that only differs at {i} in its middle, and goes on" for i in range(8)]


def board(names):
    rng = np.random.default_rng(0)
    return fe.Scoreboard({name: rng.normal(i / 3, size=30) for i, name in enumerate(names)})


def comparison(names):
    truth, score = sample()
    scores = {name: score + i * truth / 4 for i, name in enumerate(names)}
    return fe.compare(truth, y_score=scores, metrics="roc_auc", n_resamples=50, rng=0)


def segments(names):
    truth, score = sample()
    by = np.resize(names, len(truth))
    return fe.evaluate(truth, y_score=score, by=by, metrics="roc_auc", n_resamples=50, rng=0)


def confusion(names):
    near = np.eye(len(names), dtype=int)
    return fe.Confusion(12_345 * near + np.roll(near, 1, axis=1) * 678, labels=names)


PICTURES = {
    "confusion": lambda names: confusion(names).plot(OFFSCREEN),
    "segments": lambda names: segments(names).plot(OFFSCREEN),
    "differences": lambda names: comparison(names).plot(OFFSCREEN),
    "curves": lambda names: comparison(names).plot(OFFSCREEN, kind="roc"),
    "wilcoxon": lambda names: board(names).plot(OFFSCREEN),
    "nemenyi": lambda names: board(names).friedman().plot(OFFSCREEN),
    "tallies": lambda names: board(names).win_tie_loss().plot(OFFSCREEN),
}


@pytest.mark.parametrize("picture", PICTURES)
def test_names_stay_text_and_nothing_overlaps(picture):
    pytest.importorskip("matplotlib")
    texts = " ".join(assert_legible(PICTURES[picture](NAMES + LONG)))
    assert [name for name in NAMES if name not in texts] == []


def test_fifty_classes_have_every_name_count_and_share():
    pytest.importorskip("matplotlib")
    ax = PICTURES["confusion"]([f"class {i}" for i in range(50)])
    texts = assert_legible(ax)
    assert (texts.count("12,345"), texts.count("95%"), texts.count("class 49")) == (50, 50, 2)
    assert min(text.get_size() for text in ax.texts) >= 6


def test_names_fit_a_figure_without_a_layout_engine():
    figure = pytest.importorskip("matplotlib.figure").Figure
    names = [*NAMES, LONG[0]]
    for result in (confusion(names), comparison(names), board(names)):
        assert_legible(result.plot(figure().add_subplot()))
    roomy = figure((8, 6))
    roomy.subplots_adjust(left=0.3, right=0.7)
    assert confusion(["a", "b"]).plot(roomy.add_subplot()).get_position().x0 == 0.3


def test_labels_survive_a_new_legend(ax):
    for name in NAMES:
        fe.roc_curve([0, 1], [0, 1]).plot(ax, label=name)
    ax.legend(loc="center")
    assert {f"{name} (AUC 1.000)" for name in NAMES} <= set(words(ax))


def test_shortened_names_stay_distinct_and_on_one_line():
    short = short_names([*LONG, LONG[0], "a\nb\udc80"])
    assert len(set(short[:8])) == 8
    assert max(map(len, short)) < 40
    assert short[8:] == [short[0], r"a\nb\udc80"]


def test_without_axes_there_is_a_new_pyplot_figure_and_no_other_change(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    current = pyplot.figure().gca()
    before = dict(pyplot.rcParams)
    ax = confusion(["a", "b"]).plot()
    assert ax.figure is pyplot.gcf() is not current.figure
    assert not current.has_data()
    assert dict(pyplot.rcParams) == before
    pyplot.close("all")


def test_matplotlib_is_needed_only_to_draw():
    code = (
        "import sys; sys.modules['matplotlib'] = sys.modules['jinja2'] = None\n"
        "import fasteval as fe; fe.report; fe.Confusion([[1]], labels=['a']).plot()"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Install fasteval's 'plot' extra" in run.stderr.splitlines()[-1]
