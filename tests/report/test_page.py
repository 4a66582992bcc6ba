import base64
import errno
import os
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest

import fasteval as fe
from fasteval._report.page import _PAGES
from fasteval._show.result import Result
from tests.plots.common import NAMES, sample

HOSTILE = '"><script>alert(1)</script>{{ 7 * 7 }}'


@pytest.fixture
def small():
    return fe.wilcoxon([1, 2, 3])


def every_result():
    truth, score = sample()
    labels, options = np.where(truth, HOSTILE, "b"), {"pos_label": HOSTILE, "n_resamples": 50}
    ev = fe.evaluate(labels, y_score=score, by=np.resize([HOSTILE, "b"], 300), **options)
    cmp = fe.compare(labels, y_score={HOSTILE: score, NAMES[1]: -score}, **options)
    board = fe.Scoreboard({HOSTILE: [1, 2], "b": [2, 3]}, datasets=[HOSTILE, "c"])
    curve, test = fe.roc_curve(truth, score), fe.wilcoxon([1, 2, 3])
    pairs = [board.pairwise(), board.win_tie_loss(), board.friedman().nemenyi]
    pairs.append(board.bayesian(0.5, rng=0))
    risks = fe.compare(labels, y_score={HOSTILE: 1 / (1 + np.exp(-score)), "b": truth}, **options)
    return [
        *(ev, ev["roc_auc"], ev.roc_band(), ev.best_threshold(), cmp, next(iter(cmp))),
        *(risks, risks.curve("calibration", HOSTILE), ev.curve("precision_recall")),
        *(cmp.gate({"roc_auc": 0.01}), cmp.leaderboard(), ev.contrast(), ev.mean_of_segments()),
        *(curve, curve.best_threshold(), curve.confusion, curve.confusion[3]),
        *(fe.Curve(curve.confusion), fe.roc_curve([1], [1]), fe.Confusion([[0]], labels=["a"])),
        *(board, board.friedman(), board.means(), board.ranks()),
        *(*pairs, *(next(iter(pair)) for pair in pairs)),
        *(test, test.confidence_interval(), fe.wilcoxon_null(9)),
        fe.t_test([1, 2], [0, 5], method="welch"),
    ]


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
def test_every_result_has_a_page_that_loads_and_runs_nothing(text_of):
    for result in every_result():
        page = text_of(result)
        assert page.finding.endswith(".")
        assert not re.search(r"\bnan\b", page.finding, re.IGNORECASE)
        assert fe.__version__ in page.pieces
        assert (HOSTILE in page.text) >= (HOSTILE in repr(result))
        assert "table" in dict(page.tags)
        assert not {"script", "link", "a", "iframe", "object"} & set(dict(page.tags))
        assert "://" not in page.source


def test_pictures_are_held_in_the_page(page_of):
    truth, score = sample()
    cost = fe.Metric(HOSTILE, lambda cm: cm.fp + 5 * cm.fn, higher_is_better=False)
    ev = fe.evaluate(truth, y_score=score, threshold=0, metrics=cost, n_resamples=0)
    cmp = fe.compare(truth, y_pred={HOSTILE: score > 0, "b": score > 1}, n_resamples=0)
    images = [attributes for tag, attributes in page_of([cmp, ev]).tags if tag == "img"]
    assert [HOSTILE in image["alt"] for image in images] == [True] + [False] * 6
    for image in images:
        assert base64.b64decode(image["src"].removeprefix("data:image/png;base64,"))[1:4] == b"PNG"


def test_no_kind_of_result_lacks_a_page():
    def leaves(kind):
        children = [c for c in kind.__subclasses__() if c.__module__ == "fasteval"]
        return [leaf for child in children for leaf in leaves(child)] or [kind]

    assert [k for k in leaves(Result) if not issubclass(k, tuple(_PAGES))] == [fe.Scoreboard]


def test_the_page_holds_the_warnings_and_repeats_the_run(text_of):
    truth, score = sample(14)
    with pytest.warns(fe.StatisticalWarning):
        ev = fe.evaluate(truth, y_score=score, n_resamples=300, stratify=True)
    with warnings.catch_warnings(action="error"):
        page = text_of(ev)
    assert all(page.pieces.count(warning) == 1 for warning in ev.warnings)
    assert "The band may be too narrow" in page.text
    listed = page.pieces[page.pieces.index("Options") + 1 :]
    method = dict(zip(listed[::2], listed[1::2], strict=True))
    assert (method["n_resamples"], method["stratify"]) == ("300", "True")
    seed = int(method["rng (seed)"])
    with pytest.warns(fe.StatisticalWarning):
        again = fe.evaluate(truth, y_score=score, n_resamples=300, stratify=True, rng=seed)
    assert text_of(again).source == page.source


def test_a_long_table_is_shortened_with_a_note_and_keeps_its_footer(text_of):
    rng = np.random.default_rng(0)
    page = text_of(fe.Scoreboard({f"m{i}": rng.random(5) for i in range(40)}).friedman())
    assert "The first 600 of 780 rows are shown." in page.pieces
    assert "Critical difference at 0.05" in page.pieces


@pytest.mark.parametrize("step", ["os.fsync", "os.replace", "fasteval._report.page._shown"])
def test_a_failed_write_leaves_the_old_file(small, tmp_path, monkeypatch, step):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "page.html"
    path.write_text("old")
    monkeypatch.setattr(step, fail)
    with pytest.raises(OSError, match="No space"):
        fe.report(small, path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["page.html"])


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_and_a_private_mode_survive(small, tmp_path):
    path, link = tmp_path / "page.html", tmp_path / "latest.html"
    path.touch(0o600)
    link.symlink_to(path)
    fe.report(small, str(link))
    assert link.is_symlink()
    assert path.read_text().startswith("<!DOCTYPE html>")
    assert path.stat().st_mode & 0o777 == 0o600


def test_bad_arguments_are_refused(small, tmp_path):
    for result, path, message in [
        (small.to_dicts(), tmp_path / "a.html", "`result` must be .* not a list"),
        ([], tmp_path / "a.html", "`result` is empty"),
        ("a.html", small, r"report\(result, path\)"),
        (small, None, "`path` must be a file name"),
        (small, tmp_path, "not a file"),
        (small, tmp_path / "absent" / "a.html", "not a folder"),
    ]:
        with pytest.raises(fe.InputError, match=message):
            fe.report(result, path)
    with pytest.raises(fe.InputError, match="`title` must be text"):
        fe.report(small, tmp_path / "a.html", title=3)
    assert not os.listdir(tmp_path)


def test_a_report_does_not_load_pyplot(tmp_path):
    code = (
        "import sys, fasteval as fe; fe.report(fe.Confusion([[1]], labels=['a']), 'a.html')\n"
        "print('matplotlib' in sys.modules, 'matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split() == [
        b"True",
        b"False",
    ]
