import json
import math
import pickle
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests.significance.oracles import by_enumeration, close, mid_ranks

CLIQUES = {"A": [50] * 10, "B": [49] * 10, "C": [70, 69, 68, 67, 30, 31, 32, 33, 34, 35]}
few_data_sets = pytest.mark.filterwarnings("ignore:Too few data sets")


def with_splits(datasets, **options):
    """From {data set: (a's scores, b's scores)}."""
    rows = [
        {"dataset": name, "fold": fold, "a": a, "b": b}
        for name, columns in datasets.items()
        for fold, (a, b) in enumerate(zip(*columns, strict=True))
    ]
    return fe.Scoreboard.from_frame(rows, split="fold", **options)


def record(tally):
    return tally.wins, tally.ties, tally.losses


@few_data_sets
@given(
    st.lists(st.integers(1, 6), min_size=36, max_size=36),
    st.booleans(),
    st.sampled_from([np.float64, np.float32]),
)
def test_means_of_splits_tie_as_exact_fractions_do(tenths, higher_is_better, dtype):
    counts = np.reshape(tenths, (2, 6, 3))
    a, b = (counts / 10).astype(dtype)
    board = with_splits(dict(enumerate(zip(a, b, strict=True))), higher_is_better=higher_is_better)
    first, second = counts.sum(axis=2).tolist()
    d = [x - y for x, y in zip(first, second, strict=True)]
    gains = d if higher_is_better else [-value for value in d]
    tally = board.win_tie_loss()["a", "b"]
    assert record(tally) == (sum(g > 0 for g in gains), d.count(0), sum(g < 0 for g in gains))
    assert [board.ranks()["a", row] for row in range(6)] == [mid_ranks([0, g])[0] for g in gains]
    assert board.means()["a"] == close(Fraction(sum(first), 180), 1e-6)
    plus, minus, pvalues = by_enumeration(d)
    test = board.pairwise()["b", "a"]
    assert (test.t_plus, test.t_minus, test.pvalue) == (minus, plus, pvalues["two-sided"])


def test_pairwise_need_not_follow_the_mean_ranks():
    board = fe.Scoreboard(CLIQUES)
    assert dict(board.ranks()) == pytest.approx({"A": 1.4, "B": 2.4, "C": 2.2})
    tests = board.pairwise()
    assert [test.pvalue for test in tests] == [1 / 512, 117 / 128, 347 / 512]
    assert [test.better for test in tests] == ["A", None, None]
    assert tests["B", "A"].pvalue_adjusted == 3 / 512
    assert fe.Scoreboard(CLIQUES, higher_is_better=False).pairwise()["A", "B"].better == "B"


@pytest.mark.parametrize("method", ["means", "ranks", "win_tie_loss", "pairwise"])
@pytest.mark.parametrize("key", ["D", ("A", "D"), ("A", "A"), ("A", ["B"])])
def test_a_failed_lookup_is_both_an_input_error_and_a_key_error(method, key):
    result = getattr(fe.Scoreboard(CLIQUES), method)()
    assert key not in result
    with pytest.raises(fe.InputError) as failure:
        result[key]
    assert isinstance(failure.value, KeyError)


def test_a_baseline_shrinks_the_family():
    tests = fe.Scoreboard(CLIQUES).pairwise(baseline="A")
    assert [(test.model, test.pvalue_adjusted) for test in tests] == [
        ("B", 2 / 512),
        ("C", 117 / 128),
    ]
    assert ("A", "B") in tests
    with pytest.raises(KeyError, match="not compared"):
        tests["B", "C"]
    with pytest.raises(KeyError, match=r"no model 'a'\. Did you mean 'A'"):
        tests["a", "B"]
    with pytest.raises(fe.InputError, match="`baseline`"):
        fe.Scoreboard(CLIQUES).summary(baseline="D")


def test_too_few_data_sets():
    def board(n):
        return fe.Scoreboard({f"m{model}": np.arange(n) + model for model in range(5)})

    with pytest.warns(fe.StatisticalWarning, match="at least 9, and there are 8") as caught:
        summary = board(8).summary()
    assert [warning.filename for warning in caught] == [__file__]
    assert summary.warnings[0] in repr(summary)
    assert all(test.significant for test in board(9).pairwise())
    assert all(test.significant for test in board(8).pairwise(baseline="m0"))
    with pytest.warns(fe.StatisticalWarning, match="differ on more than 2"):
        fe.Scoreboard({"a": [0] * 20, "b": [0] * 18 + [1, 1]}).pairwise()


def test_friedman_at_its_extremes():
    tied = fe.Scoreboard({"a": [0.3, 0.7], "b": [0.1 + 0.2, 0.7]}).friedman()
    assert (tied.statistic, tied.pvalue, tied.f_statistic, tied.f_pvalue) == (0, 1, 0, 1)
    unanimous = fe.Scoreboard({"a": [3] * 4, "b": [2] * 4, "c": [1] * 4}).friedman()
    assert (unanimous.statistic, unanimous.f_statistic) == (8, math.inf)
    assert unanimous.f_pvalue == close(6 / 6**4)
    with pytest.warns(fe.UndefinedMetricWarning, match="at least 2 data sets"):
        assert math.isnan(fe.Scoreboard({"a": [1], "b": [2]}).friedman().f_pvalue)


def test_a_win_must_be_significant():
    steady = np.array([0.70, 0.72, 0.71, 0.69, 0.73, 0.70, 0.71])
    wobble = np.array([0.05, 0.01, 0.03, 0.01, 0.08, 0.02, 0.01])
    data = {
        "clear": (steady + 0.2 + wobble, steady),
        "slight": (steady + wobble, steady),
        "worse": (steady[:6], steady[:6] + 0.2 + wobble[:6]),
        "same": (steady, steady),
    }
    board, folds = with_splits(data), with_splits(data, test_train_ratio=1)
    assert record(board.win_tie_loss(test="pooled")["a", "b"]) == (1, 2, 1)
    for test in ("paired", "wilcoxon"):
        assert record(board.win_tie_loss(test=test)["a", "b"]) == (2, 1, 1)
        assert "rejects too often" in str(board.win_tie_loss(test=test))
        with pytest.warns(fe.StatisticalWarning, match="rejects too often"):
            folds.win_tie_loss(test=test)
    assert record(folds.win_tie_loss(test="corrected")["a", "b"]) == (1, 2, 1)
    assert "too often" not in str(folds.win_tie_loss(test="corrected"))
    assert record(board.win_tie_loss(test="paired", alpha=0.001)["a", "b"]) == (1, 2, 1)
    lower = with_splits(data, higher_is_better=False).win_tie_loss(test="paired")
    assert (record(lower["a", "b"]), record(lower["b", "a"])) == ((1, 1, 2), (2, 1, 1))


def test_no_variance_within_a_data_set_is_a_tie_and_is_named():
    board = with_splits({"iris": ([0.8, 0.7, 0.9], [0.7, 0.6, 0.8]), "wine": ([1, 1], [1, 1])})
    with pytest.warns(fe.UndefinedMetricWarning, match=r"1 data set \('iris'\)"):
        tally = board.win_tie_loss(test="paired")["a", "b"]
    assert (record(tally), tally.n_undefined) == ((0, 2, 0), 2)
    with pytest.warns(fe.StatisticalWarning, match="at least 6 splits"):
        board.win_tie_loss(test="wilcoxon")


def test_a_test_needs_splits():
    with pytest.raises(fe.InputError, match="`split`"):
        fe.Scoreboard(CLIQUES).win_tie_loss(test="paired")
    board = with_splits({"iris": ([1, 2], [2, 4]), "wine": ([1], [2])})
    with pytest.raises(fe.InputError, match="'wine' has one"):
        board.win_tie_loss(test="paired")
    with pytest.raises(fe.InputError, match="`test_train_ratio`"):
        board.win_tie_loss(test="corrected")


def table_rows(result):
    lines = result.to_markdown().split("\n\n")[1].splitlines()
    cells = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    return {row[0]: row[1:] for row in cells}


def test_paper_table():
    scores = {"a": [0.3, 0.91234, 2e-12], "b": [0.1 + 0.2, 0.91231, 1e-12], "c": [0.2, 0.5, 0]}
    rows = table_rows(fe.Scoreboard(scores, datasets=["tied", "near", "tiny"]))
    assert rows["tied"] == ["**0.3000**", "**0.3000**", "0.2000"]
    assert rows["near"] == ["**0.91234**", "0.91231", "0.50000"]
    assert rows["tiny"] == ["**2.000e-12**", "1.000e-12", "0.000e+00"]
    assert rows["Mean rank"] == ["**1.167**", "1.833", "3.000"]
    assert rows["W/T/L"] == ["5/1/0", "3/1/2", "0/0/6"]
    assert table_rows(fe.Scoreboard(CLIQUES, higher_is_better=False))["0"] == ["50", "**49**", "70"]
    against = table_rows(fe.Scoreboard(CLIQUES).summary(baseline="B"))["W/T/L against B"]
    assert against == ["10/0/0", "", "4/0/6"]


def test_summary_rows_carry_every_number():
    summary = pickle.loads(pickle.dumps(fe.Scoreboard(CLIQUES).summary()))
    sections = {}
    for row in json.loads(summary.to_json()):
        sections.setdefault(row.pop("section"), []).append(row)
    sizes = {"score": 30, "model": 3, "pair": 3, "friedman": 1, "iman_davenport": 1, "nemenyi": 3}
    assert {name: len(rows) for name, rows in sections.items()} == sizes
    assert sections["score"][2] == {
        "dataset": 0,
        "model": "C",
        "value": 70,
        "rank": 1,
        "best": True,
    }
    assert list(sections["model"][0].values()) == ["A", 50, 1.4, 16, 0, 4]
    pair = sections["pair"][1]
    assert (pair["wins"], pair["sign_test_pvalue"], pair["pvalue"]) == (6, 772 / 1024, 117 / 128)
    assert sections["friedman"][0]["pvalue"] == close(math.exp(-5.6 / 2))
    assert sections["nemenyi"][0]["critical_difference"] == summary.friedman.critical_difference


def test_two_models_and_many_data_sets():
    board = fe.Scoreboard({"a": np.arange(1_200) % 7, "b": np.arange(1_200) % 5})
    summary = board.summary()
    tally = summary.win_tie_loss["a", "b"]
    squared = (tally.wins - tally.losses) ** 2 / (tally.wins + tally.losses)
    assert summary.friedman.statistic == close(squared)
    assert "asymptotic" in repr(summary)
    assert "500 of 1,200 data sets" in repr(board)
    assert "1199" in table_rows(summary)


def test_is_immutable():
    scores = np.array([0.5, 0.6])
    board = fe.Scoreboard({"a": scores, "b": [0.4, 0.7]})
    scores[0] = 0
    board = pickle.loads(pickle.dumps(board))
    assert board.means()["a", 0] == 0.5
    assert not board.scores.flags.writeable
    with pytest.raises(AttributeError):
        board.models = ()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    scores = dict(zip(["log_reg", "A&B", "100% $x^2$"], CLIQUES.values(), strict=True))
    board = fe.Scoreboard(scores, datasets=[f"[{row}] #~\\" for row in range(10)])
    body = board.summary(baseline="A&B").to_latex()
    assert r"log\_reg" in body
    page = "\\documentclass{article}\\begin{document}\n" + body + "\n\\end{document}"
    (tmp_path / "table.tex").write_text(page)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "table.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
