"""What a newcomer is likely to try first, and the advice that they then get."""

import json

import numpy as np
import pytest

import fasteval as fe
from fasteval._cli import main

RNG = np.random.default_rng(0)
TRUTH = (RNG.random(200) < 0.3).astype(int)
SCORES = (RNG.normal(size=200) * (1 + TRUTH) + 1.5 * TRUTH).round(3)


def write(path, **columns):
    rows = zip(*columns.values(), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")
    return str(path)


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(own) for own in arguments])
        return (stop.value.code or 0, *capsys.readouterr())

    return run


def test_the_best_threshold_takes_a_criterion(command, tmp_path):
    given = [
        "evaluate",
        write(tmp_path / "a.csv", y=TRUTH, s=SCORES),
        "--truth",
        "y",
        "--score",
        "s",
    ]
    found = json.loads(command(*given, "--criterion", "accuracy", "--format", "json")[1])
    best = max(sorted(SCORES, reverse=True), key=lambda cut: ((cut <= SCORES) == TRUTH).sum())
    assert found["best_threshold"]["threshold"] == best
    assert "no criterion 'yuden'" in command(*given, "--criterion", "yuden")[2]
    assert "--format csv" in command(*given, "--criterion", "f1", "--format", "csv")[2]


def test_files_with_different_columns_point_to_a_join(command, tmp_path):
    files = write(tmp_path / "a.csv", y=TRUTH), write(tmp_path / "b.csv", s=SCORES)
    assert "--join" in command("evaluate", *files, "--truth", "y", "--score", "s")[2]
    assert "--join" not in command("evaluate", *files, "--truth", "y", "--score", "t")[2]


def test_a_report_gives_each_warning_once_and_in_flags(command, tmp_path):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    path = write(tmp_path / "a.csv", y=np.arange(200) < 3, a=SCORES, b=-SCORES)
    flags = "--truth y --score a --score b --gate roc_auc=0.01 --seed 0 --report"
    command("compare", path, *flags.split(), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert (page.count("keeps every class"), page.count("--stratify keeps")) == (1, 1)


@pytest.mark.parametrize(("groups", "is_advised"), [([0, 1], True), ([2, 3], False)])
def test_stratifying_is_advised_only_where_it_is_allowed(groups, is_advised):
    truth, groups = np.arange(42) < 2, [*groups, *range(2, 42)]
    with pytest.warns(fe.StatisticalWarning):
        found = fe.evaluate(truth, y_score=SCORES[:42], groups=groups, rng=0)
    assert any("stratify" in text for text in found.warnings) == is_advised


def test_a_label_counts_its_own_cells():
    truth = [[1, 1], [0, 0], [1, np.nan], [1, np.nan]]
    options = {"multilabel": True, "nan_policy": "omit", "n_resamples": 0}
    metrics = ["roc_auc_macro", "roc_auc[*]"]
    found = fe.evaluate(truth, y_score=np.eye(4, 2), metrics=metrics, **options)
    assert [(own.n, own.n_positive) for own in found] == [(4, None), (4, 3), (2, 1)]


def test_a_bare_score_says_where_missing_values_can_be_left_out():
    with pytest.raises(fe.InputError, match=r"fasteval\.evaluate and `nan_policy"):
        fe.score("roc_auc", [0, 1, 1], y_score=[0.1, np.nan, 0.3])


def test_a_frame_with_spreads_points_to_the_command():
    table = {"set": ["a", "b"], "x": ["91.0 ± 0.2", "80 ± 1"], "y": [1, 2]}
    with pytest.raises(fe.InputError, match="fasteval rank"):
        fe.Scoreboard.from_frame(table, dataset="set")


def test_latex_writes_a_small_pvalue_with_a_power_of_ten():
    text = fe.wilcoxon(np.arange(1, 16), np.zeros(15)).to_latex()
    assert r"6.104$\times 10^{-5}$" in text
