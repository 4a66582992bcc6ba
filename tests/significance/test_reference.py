"""Values from R, SciPy and Demšar (2006), on public tables."""

import json
import math
from functools import cache

import numpy as np
import pytest

import fasteval as fe
from fasteval._significance.pvalues import holm
from tests.significance.oracles import close

pytestmark = pytest.mark.filterwarnings("ignore:Too few data sets")
LONG = {"dataset": "dataset_name", "model": "classifier_name", "value": "accuracy"}


@pytest.fixture(scope="module")
def case(reference_table):
    table = reference_table("wilcoxon_cases.csv")
    names, samples = np.array(table["case"]), np.array([table["x"], table["y"]]).astype(int)
    return lambda entry: samples[:, names == entry["inputs"]["case"]]


@pytest.fixture(scope="module")
def board(reference_table):
    @cache
    def of(name):
        if name.startswith("demsar"):
            ranks = "published_ranks" in name
            table = reference_table(f"demsar2006_{'published_ranks' if ranks else 'auc'}.csv")
            scores = {key: np.array(table[key], float) for key in table if key != "dataset"}
            return fe.Scoreboard.from_frame(table | scores, higher_is_better=not ranks)
        is_ucr = name.startswith("ucr")
        table = reference_table("ucr128_deep_learning.csv" if is_ucr else "cd_diagram_example.csv")
        table = {key: np.array(v, float if key == "accuracy" else str) for key, v in table.items()}
        if "iteration0" in name:
            table = {key: column[table["iteration"] == "0.0"] for key, column in table.items()}
        return fe.Scoreboard.from_frame(table, **LONG, split="iteration" if is_ucr else None)

    return of


def columns(board, pair):
    return [board.scores[:, board.models.index(model)] for model in pair.split(" vs ")]


def test_exact_wilcoxon(reference, case):
    for entry in reference("wilcoxon_exact").values():
        zeros = {"drop": "wilcox", "pratt": "pratt"}[entry["inputs"]["zeros"]]
        for side in ("two-sided", "greater", "less"):
            found = fe.wilcoxon(*case(entry), alternative=side, zero_method=zeros)
            assert found.t_plus == entry["values"]["r_plus"]
            assert found.pvalue == close(entry["values"][f"p_{side.replace('-', '_')}"])


def test_hodges_lehmann(reference, case):
    for entry in reference("hodges_lehmann").values():
        result = fe.wilcoxon(*case(entry))
        for level, want in entry["values"].items():
            found = result.confidence_interval(float(level))
            assert found.value == want["estimate"]
            assert (found.low, found.high) == (want["ci_low"], want["ci_high"])
            assert result.pvalue == close(want["p_two_sided"])


def test_critical_values(reference):
    for entry in reference("wilcoxon_critical").values():
        for n, want in entry["values"].items():
            null = fe.wilcoxon_null(int(n))
            assert null.critical_value(entry["inputs"]["alpha"]) == want["critical"]
            assert 2 * null.cdf(want["qsignrank"] - 1) == close(want["attained_alpha"])


def test_demsar_as_published(reference, reference_folder, board):
    text = (reference_folder / "reference.json").read_text("utf-8")
    paper = json.loads(text)["published"]["demsar2006"]
    found = fe.wilcoxon(*columns(board("demsar"), "C4.5+m vs C4.5"), zero_method="zsplit")
    (entry,) = reference("wilcoxon_zsplit").values()
    assert (found.t_plus, found.t_minus) == (93, 12)
    assert found.pvalue == entry["values"]["p_two_sided_permutation"]
    assert fe.wilcoxon_null(14).critical_value(0.05) == paper["wilcoxon"]["critical_n14_alpha05"]
    friedman = board("demsar_published_ranks").friedman(tie_correction=False)
    assert round(friedman.statistic, 2) == paper["friedman"]["chi2_uncorrected"]
    assert round(friedman.f_statistic, 2) == paper["friedman"]["iman_davenport_f"]
    assert round(friedman.critical_difference, 2) == paper["nemenyi"]["cd_005"]


def test_friedman(reference, board):
    for name, entry in reference("friedman").items():
        found, want = board(name).friedman(), entry["values"]
        assert found.statistic == close(want["chi2_tie_corrected"])
        assert found.pvalue == close(want["p"])
    for name, entry in reference("friedman", "stats").items():
        assert dict(board(name).ranks()) == pytest.approx(entry["values"]["mean_ranks"], rel=1e-12)


def test_friedman_without_the_tie_correction(reference, board):
    for name, entry in reference("friedman_uncorrected").items():
        found, want = board(name).friedman(tie_correction=False), entry["values"]
        assert dict(found.mean_ranks) == pytest.approx(want["mean_ranks"], rel=1e-12)
        assert found.statistic == close(want["chi2_uncorrected"])
        assert found.pvalue == close(want["p"])
        assert found.f_statistic == close(want["iman_davenport_f"])
        assert found.f_pvalue == close(want["iman_davenport_p"])


def test_iman_davenport(reference, board):
    for name, entry in reference("iman_davenport_tie_corrected").items():
        found, want = board(name).friedman(), entry["values"]
        assert (found.f_statistic, found.f_pvalue) == (close(want["f"]), close(want["p"]))
        assert found.f_df == (want["df1"], want["df2"])


def test_nemenyi(reference, board):
    for name, entry in reference("nemenyi_cd").items():
        for alpha, want in entry["values"].items():
            found = board(name).friedman(alpha=float(alpha)).critical_difference
            assert found == close(want["cd"], 1e-9 if entry["tool"] == "scipy" else 1e-6)
    for name, entry in reference("nemenyi_p").items():
        friedman = board(name).friedman()
        for gap in friedman.nemenyi:
            want = entry["values"][gap.model][gap.other]  # from 1 - cdf, so not a far tail
            assert gap.pvalue == pytest.approx(want, rel=1e-6, abs=1e-12)
            assert gap.significant == (abs(gap.rank_difference) >= friedman.critical_difference)


def test_win_tie_loss(reference, board):
    for name, entry in reference("win_tie_loss").items():
        tallies = board(name).win_tie_loss()
        for pair, want in entry["values"].items():
            found = tallies[tuple(pair.split(" vs "))]
            assert (found.wins, found.ties, found.losses) == (
                want["win"],
                want["tie"],
                want["loss"],
            )
            assert found.pvalue == close(want["sign_test_p_ties_dropped"])


def test_pairwise(reference, board):
    for name, entry in reference("pairwise_wilcoxon").items():
        if entry["inputs"]["zeros"] == "drop":
            pairwise = board(name).pairwise()
            tests = [pairwise[tuple(pair.split(" vs "))] for pair in entry["values"]]
            adjusted = [test.pvalue_adjusted for test in tests]
        else:
            pairs = [columns(board(name), pair) for pair in entry["values"]]
            tests = [fe.wilcoxon(x, y, zero_method="pratt") for x, y in pairs]
            adjusted = holm(np.array([test.pvalue for test in tests]))
        for test, corrected, want in zip(tests, adjusted, entry["values"].values(), strict=True):
            assert (test.t_plus, test.pvalue) == (want["r_plus"], close(want["p_two_sided"]))
            assert corrected == close(want["p_holm"])


def test_no_tolerance_keeps_the_doubles_as_they_are(reference, board):
    for name, entry in reference("unrounded_floats").items():
        if name.startswith("ucr128_mean"):
            continue  # its last bits depend on how the means were summed
        for pair, want in entry["values"]["pairs"].items():
            found = fe.wilcoxon(*columns(board(name), pair), tolerance=0)
            assert (found.t_plus, found.n_zero) == (want["r_plus"], want["tie"])


def test_t_tests(reference, board):
    for name, entry in reference("t_tests").items():
        for pair, methods in entry["values"].items():
            for method, want in methods.items():
                t = fe.t_test(*columns(board(name), pair), method=method)
                interval = t.confidence_interval()
                found = (t.statistic, t.df, t.pvalue, interval.low, interval.high)
                keys = ("t", "df", "p_two_sided", "ci_low", "ci_high")
                assert found == tuple(close(want[key]) for key in keys)


@pytest.mark.filterwarnings("ignore::fasteval.UndefinedMetricWarning")
def test_t_within_each_data_set(reference, reference_table, board):
    table, runs = reference_table("ucr128_deep_learning.csv"), {}
    for dataset, model, value in zip(*map(table.get, LONG.values()), strict=True):
        runs.setdefault((dataset, model), []).append(float(value))
    tallies = board("ucr128_mean").win_tie_loss(test="pooled")
    for entry in reference("per_dataset_t").values():
        a, b, want = entry["inputs"]["a"], entry["inputs"]["b"], entry["values"]
        found = tallies[a, b]
        assert (found.wins, found.losses) == (want["win"], want["loss"])
        assert (found.ties, found.n_undefined) == (
            want["tie"] + want["undefined"],
            want["undefined"],
        )
        for dataset, one in want["datasets"].items():
            t = fe.t_test(runs[dataset, a], runs[dataset, b], method="pooled")
            assert t.mean_difference == pytest.approx(one["mean_difference"], rel=1e-9, abs=1e-15)
            if one["p"] is None:
                assert math.isnan(t.pvalue)
            else:
                assert t.statistic == pytest.approx(one["t"], rel=1e-9, abs=1e-12)
                assert t.pvalue == close(one["p"])
