import pytest

from tests.cli.conftest import EXAMPLE

CANCER = "--truth diagnosis --positive malignant --score naive_bayes --score logistic --seed 1"
# Only `old` is right on one row, and only `new` on five.
LABELS = "y,old,new\n" + "1,1.0,False\n" + "1,0.0,True\n" * 5 + "0,0.0,False\n" * 14
SCORES = "y,a,b\n1,0.9,30\n1,0.4,20\n0,0.1,10\n0,0.6,5\n"


def difference(outcome, metric):
    (row,) = [r for r in outcome.json["rows"] if r["metric"] == metric and r["baseline"]]
    return row


def test_predictions_spelled_in_different_ways(run, save):
    outcome = run("compare", save(LABELS), "--truth y --pred old --pred new --format json")
    row = difference(outcome, "accuracy")
    assert (outcome.code, row["model"], row["baseline"]) == (0, "new", "old")
    assert [row["value"], row["pvalue"]] == pytest.approx([4 / 20, 2 * 7 / 64])
    assert "verdict" not in outcome.json


def test_a_threshold_for_each_model_and_a_baseline(run, save):
    flags = "--truth y --score a --score b --threshold 0.5 --threshold 15 --baseline B"
    row = difference(run("compare", save(SCORES), flags, "--resamples 0 --format json"), "accuracy")
    assert (row["model"], row["value"]) == ("a", -0.5)


@pytest.mark.parametrize(
    ("flags", "verdict", "code"),
    [
        ("--gate roc_auc=0.005", "pass", 0),
        ("--gate roc_auc=0 --baseline logistic", "fail", 3),
        ("--gate roc_auc=0.008 --baseline logistic", "inconclusive", 4),
    ],
)
def test_a_gate_on_the_auc(run, flags, verdict, code):
    outcome = run("compare", EXAMPLE, CANCER, flags, "--format json")
    assert (outcome.code, outcome.json["verdict"]) == (code, verdict)
    assert {row["metric"] for row in outcome.json["rows"]} == {"roc_auc"}


def test_the_report_holds_the_verdict(run, tmp_path):
    pytest.importorskip("matplotlib")
    page = tmp_path / "page.html"
    assert run("compare", EXAMPLE, CANCER, "--gate roc_auc=0.005 --report", [page]).code == 0
    assert "Verdict: pass" in page.read_text("utf-8")


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "csv"])
def test_people_are_told_the_verdict(run, form):
    outcome = run("compare", EXAMPLE, CANCER, "--gate roc_auc=0.005 --format", form)
    assert ("Verdict: pass" in outcome.out) is (form != "csv")
    assert ("Verdict: pass" in outcome.err) is (form == "csv")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--score a", "two or more models"),
        ("--score a --score a", "given twice"),
        ("--score a --score b --pred a", "either as --score"),
        ("--score old --score new --baseline nwe", "Did you mean 'new'"),
        ("--score a --score b --threshold 1 --threshold 2 --threshold 3", "3 thresholds for 2"),
        ("--score a --score b --gate roc_auc=nan", "--gate"),
        ("--score a --score b --metric roc_acu", "Did you mean 'roc_auc'"),
        ("--score a --score b --method bac", "--method"),
        ("--score a --score b --seed -1", "--seed"),
    ],
)
def test_bad_flags_are_refused_before_the_file_is_opened(run, flags, message):
    outcome = run("compare", "absent.csv", "--truth y", flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
