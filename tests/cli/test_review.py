"""Contrasts, gates, leaderboards, results without a truth, and published tables."""

import csv
import io
import json

import numpy as np
import pytest

import fasteval as fe

RNG = np.random.default_rng(0)
Y, NOISE = (RNG.random(3000) < 0.4).astype(int), RNG.normal(size=3000).round(3)
SITE, WEEK = np.array(["North", "South", "=East"])[np.arange(3000) % 3], np.arange(3000) // 1500
COLUMNS = {
    "y": Y,
    "site": SITE,
    "week": WEEK,
    "old": Y + NOISE,
    "new": np.where(SITE == "South", 0.5, 1.5) * Y + NOISE,
    "a": NOISE > 0,
    "b": (NOISE > -0.2).astype(int),
}
COMPARE = "--truth y --score old --score new --seed 0 --resamples 200"


@pytest.fixture
def path(save):
    rows = zip(*(column.tolist() for column in COLUMNS.values()), strict=True)
    return save("\n".join(",".join(map(str, row)) for row in (COLUMNS, *rows)))


def test_a_contrast_of_combinations(run, path):
    flags = (
        "--truth y --score new --by site --by week --reference north --reference 1 --seed 0 --ratio"
    )
    found = run("evaluate", path, flags, "--format json").json
    ev = fe.evaluate(Y, y_score=COLUMNS["new"], by={"site": SITE, "week": WEEK}, rng=0)
    assert found["rows"] == json.loads(ev.to_json())
    assert found["contrast"] == json.loads(ev.contrast(("North", 1), ratio=True).to_json())
    rows = list(csv.DictReader(io.StringIO(run("evaluate", path, flags, "--format csv").out)))
    assert [json.loads(row["segment"]) for row in rows] == [
        row["segment"] for row in found["contrast"]
    ]


@pytest.mark.parametrize(
    ("flags", "code", "verdict"),
    [
        ("--gate roc_auc=0.01", 0, "pass"),
        ("--gate roc_auc=0.01 --by site", 3, "fail"),
        ("--gate roc_auc=1% average_precision=0.01 --by site --segment-gate auroc=0.3", 0, "pass"),
        ("--gate specificity@sensitivity=0.9=0 --metric roc_auc", 4, "inconclusive"),
    ],
)
def test_the_gate_is_the_exit_code(run, path, flags, code, verdict):
    found = run("compare", path, COMPARE, flags, "--format json")
    assert (found.code, found.json["gate"]["verdict"]) == (code, verdict)
    comment = run("compare", path, COMPARE, flags, "--format markdown")
    assert (comment.code, comment.out.split("\n")[0].split(".")[0]) == (
        code,
        f"**Verdict: {verdict}",
    )


def test_a_leaderboard_of_results_that_are_true_or_false(run, path):
    found = run(
        "compare", path, "--score a --score b --metric mean --leaderboard --format json"
    ).json
    assert [(row["model"], row["rank"], row["rank_high"]) for row in found["leaderboard"]] == [
        ("b", 1, 1),
        ("a", 2, 2),
    ]
    assert found["leaderboard"][1]["value"] == pytest.approx(COLUMNS["a"].mean())
    assert [row["test"] for row in found["leaderboard_pairs"]] == ["mcnemar"]


def test_a_missing_result_can_be_dropped(run, save):
    path = save('{"ok": true}\n{"ok": null}\n{"ok": false}\n{"ok": 1}\n', "items.jsonl")
    found = run("evaluate", path, "--score ok --metric mean --drop-missing --format json").json
    assert (found["n_omitted"], found["rows"][0]["value"]) == (1, pytest.approx(2 / 3))


def test_counts_and_digits(run):
    flags = "9 --fn 10 --fp 10 --tn 15 --seed 0"
    expected = fe.evaluate(fe.Confusion.from_counts(tp=9, fn=10, fp=10, tn=15), rng=0)
    assert run("counts", "--tp", flags, "--format json").json["rows"] == json.loads(
        expected.to_json()
    )
    assert (
        run("counts", "--tp", flags, "--format latex --digits 1").out
        == expected.to_latex(digits=1) + "\n"
    )
    assert run("counts", "--tp", "0 --fn 0 --fp 0 --tn 0").code == 2


def test_a_falling_marker(run, save):
    path = save("y,s\n" + "".join(f"{y},{-s}\n" for y, s in zip(Y, COLUMNS["old"], strict=True)))
    found = run("evaluate", path, "--truth y --score s --lower-is-positive --format json").json
    expected = fe.evaluate(Y, y_score=COLUMNS["old"], n_resamples=0)
    assert found["rows"][0]["value"] == expected["roc_auc"].value
    assert found["best_threshold"]["threshold"] == -expected.best_threshold().threshold


@pytest.mark.parametrize(
    ("command", "flags", "finding"),
    [
        ("compare", f"{COMPARE} --by site --gate roc_auc=0.01 --leaderboard", "Verdict: fail"),
        ("compare", "--score a --score b --metric mean --leaderboard", "b leads the 2 models"),
        (
            "evaluate",
            "--truth y --score new --by site --contrast --metric roc_auc",
            "worse in South",
        ),
    ],
)
def test_they_lead_the_report(run, path, tmp_path, command, flags, finding):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    run(command, path, flags, ["--report", tmp_path / "page.html"])
    assert finding in (tmp_path / "page.html").read_text("utf-8").partition("<img")[0]


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ("compare", f"{COMPARE} --gate roc_auc", "as in roc_auc=0.005"),
        ("compare", f"{COMPARE} --gate sensitivity@specificity=0.9", "as in roc_auc=0.005"),
        ("compare", f"{COMPARE} --gate roc_auc=-1", "as in roc_auc=0.005"),
        ("compare", f"{COMPARE} --gate roc_auc=0.1 roc_auc=0.2", "two margins"),
        ("compare", f"{COMPARE} --gate rocauc=0.1", "Did you mean"),
        ("compare", f"{COMPARE} --segment-gate roc_auc=0.1", "needs --gate"),
        ("compare", f"{COMPARE} --threshold 0 --gate prevalence=0.1", "out of --gate"),
        ("compare", "--score old --score new", "Missing option '--truth'"),
        ("compare", "--pred a --pred b --metric mean", "each row's result as --score"),
        ("evaluate", "--score a --score b --metric mean", "use fasteval compare"),
        ("evaluate", "--truth y --score new --contrast", "with --by"),
        ("evaluate", "--truth y --score new --by site --reference Sooth", "Did you mean 'South'"),
        (
            "evaluate",
            "--truth y --score new --by site --by week --reference South",
            "once for each",
        ),
        ("evaluate", "--truth y --score new --by site --by site", "given twice"),
    ],
)
def test_bad_flags(run, path, command, flags, message):
    found = run(command, path, flags)
    assert (found.code, found.out) == (2, "")
    assert message in found.err
