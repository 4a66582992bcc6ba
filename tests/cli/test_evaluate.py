import csv
import io
import json
import sys

import numpy as np
import pytest

import fasteval as fe
from tests.cli.conftest import EXAMPLE

CANCER = "--truth diagnosis --positive malignant --score logistic --seed 1 --resamples 200"
SMALL = "y,p,s\n1,1,0.9\n1,0,0.4\n0,0,0.1\n0,1,0.6\n1,1,0.7\n"
CLASSES = "y,a,b,c\na,0.6,0.3,0.1\nb,0.2,0.5,0.3\nc,0.1,0.2,0.7\nc,0.5,0.3,0.2\n"
POINTS = "--truth y --resamples 0 --format json"


def values(outcome):
    return {row["metric"]: row["value"] for row in outcome.json["rows"]}


def test_values_worked_by_hand(run, save):
    found = values(run("evaluate", save(SMALL), POINTS, "--pred p --score s"))
    assert found["accuracy"] == pytest.approx(3 / 5)
    assert found["roc_auc"] == pytest.approx(5 / 6)
    found = values(run("evaluate", save(SMALL), POINTS, "--score s --threshold 0.7"))
    assert [found["sensitivity"], found["specificity"]] == pytest.approx([2 / 3, 1])
    assert "roc_auc" in found


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--weight w --group g --by z", {"sample_weight": "w", "groups": "g", "by": "z"}),
        ("--frequency f --stratify", {"frequency": "f", "stratify": True}),
        (
            "--method PERCENTILE --confidence 0.8 --exact --jobs 1",
            {"method": "percentile", "confidence_level": 0.8, "approximate": False, "n_jobs": 1},
        ),
    ],
)
def test_flags_give_what_the_library_gives(run, save, flags, options):
    rng = np.random.default_rng(0)
    columns = {
        "y": rng.choice(["no", "yes"], 200).tolist(),
        "s": rng.random(200).tolist(),
        "w": rng.random(200).tolist(),
        "f": rng.integers(1, 5, 200).tolist(),
        "g": rng.integers(0, 60, 200).tolist(),
        "z": rng.choice(["NA", "EU"], 200).tolist(),
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    path = save("".join(",".join(map(str, row)) + "\n" for row in rows))
    shared = "--truth y --score s --positive yes --seed 3 --resamples 100 --format json"
    printed = run("evaluate", path, shared, flags).json

    options = {name: columns.get(value, value) for name, value in options.items()}
    expected = fe.evaluate(
        columns["y"], y_score=columns["s"], pos_label="yes", rng=3, n_resamples=100, **options
    )
    assert printed["rows"] == json.loads(expected.to_json())
    assert (printed["version"], printed["seed"]) == (fe.__version__, 3)
    assert printed["options"]["n_resamples"] == 100


def test_the_printed_seed_repeats_a_run(run, save):
    flags = "--truth y --score s --resamples 50 --format json"
    first = run("evaluate", save(SMALL), flags).json
    assert (
        run("evaluate", save(SMALL), flags, ["--seed", first["seed"]]).json["rows"] == first["rows"]
    )


@pytest.mark.parametrize(
    ("yes", "no", "positive"),
    [
        ("1", "0", None),
        ("1.0", "0.0", None),
        ("TRUE", "FALSE", None),
        ("True", "False", "True"),
        ("0.0", "1.0", "0.0"),
        ("FALSE", "TRUE", "FALSE"),
        ("2", "1", "2"),
        ("yes", "no", "yes"),
        ("007", "7", "007"),
        ("NA", "EU", "NA"),
    ],
)
def test_positive_is_spelled_as_in_the_file(run, save, yes, no, positive):
    path = save(f"y,s\n{yes},3\n{no},2\n{yes},1\n{no},0\n")
    outcome = run("evaluate", path, POINTS, "--score s", ["--positive", positive] * bool(positive))
    assert values(outcome)["roc_auc"] == 0.75


def test_long_integer_scores_keep_their_order(run, save):
    path = save(f"y,s\n1,{2**53 + 1}\n0,{2**53}\n")
    assert values(run("evaluate", path, POINTS, "--score s"))["roc_auc"] == 1


def test_class_probabilities_are_matched_by_name_or_by_labels(run, save):
    flags = f"{POINTS} --metric log_loss"
    expected = {"log_loss": pytest.approx(-np.log([0.6, 0.5, 0.7, 0.2]).mean())}
    assert (
        values(run("evaluate", save(CLASSES), flags, "--score c --score A --score b")) == expected
    )
    renamed = save(CLASSES.replace("y,a,b,c", "y,p1,p2,p3"))
    for labels in ("--labels c,a,b", "--labels c --labels a --labels b"):
        outcome = run("evaluate", renamed, flags, "--score p3 --score p1 --score p2", labels)
        assert values(outcome) == expected


def test_dropped_rows_are_counted(run, save):
    outcome = run("evaluate", save(SMALL + "NA,1,0.5\n1,1,\n"), POINTS, "--score s --drop-missing")
    assert values(outcome)["roc_auc"] == pytest.approx(5 / 6)
    assert (outcome.json["n_omitted"], outcome.json["rows"][0]["n"]) == (2, 5)
    assert "2 rows" in outcome.err


def test_one_class_gives_null_and_a_plain_warning(run, save):
    outcome = run("evaluate", save("y,s\n1,0.2\n1,0.7\n"), POINTS, "--score s --metric roc_auc")
    assert (outcome.code, values(outcome)) == (0, {"roc_auc": None})
    assert "best_threshold" not in outcome.json
    assert outcome.json["warnings"]
    assert outcome.err.splitlines() == [f"Warning: {text}" for text in outcome.json["warnings"]]


def test_the_best_threshold_is_shown_except_in_csv(run):
    with EXAMPLE.open(newline="") as file:
        rows = list(csv.DictReader(file))
    scores = np.array([float(row["logistic"]) for row in rows])
    ill = np.array([row["diagnosis"] == "malignant" for row in rows])
    best = min(scores, key=lambda t: np.hypot((scores[ill] < t).mean(), (scores[~ill] >= t).mean()))
    assert (
        run("evaluate", EXAMPLE, CANCER, "--format json").json["best_threshold"]["threshold"]
        == best
    )
    for form in ("table", "markdown", "latex"):
        assert "threshold" in run("evaluate", EXAMPLE, CANCER, "--format", form).out.lower()
    printed = csv.DictReader(io.StringIO(run("evaluate", EXAMPLE, CANCER, "--format csv").out))
    assert [row["metric"] for row in printed] == ["roc_auc", "average_precision"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (SMALL, "", "--pred, or scores with --score"),
        (SMALL, "--score s --metric roc_acu", "'roc_auc'"),
        (SMALL, "--score s --confidence 95", "--confidence must lie between 0 and 1"),
        (SMALL, "--score s --resamples -1", "--resamples must be from 0"),
        (SMALL, "--score s --threshold 0,5", "--threshold must be a number"),
        (SMALL, "--score s --pred p --threshold 0.5", "--threshold"),
        (SMALL, "--score s --positive yes", "--positive"),
        (SMALL, "--score s --score p", "fasteval compare"),
        (SMALL, "--score s --group p --group=y", "--group takes one column"),
        (SMALL, "--score s --threshold 1 --threshold 2", "--threshold takes one value"),
        (SMALL, "--score s p", "repeat its flag"),
        (SMALL, "--score s --encoding klingon", "--encoding 'klingon'"),
        (SMALL, "--score s --delimiter ab", "--delimiter must be"),
        (SMALL.replace(",", "§"), "--score s --delimiter §", "must be an ASCII character"),
        (SMALL, "--score s --decimal x", "--decimal must be"),
        (SMALL, "--score s --format xml", "--format"),
        (SMALL, "--score s --report no/such/page.html", "not a writable folder"),
        ("y,s\nyes,1\nno,0\n", "--score s", "--positive"),
        ("y,s\n1,\x1b[31m\n", "--score s", r"'\x1b[31m' in row 2"),
        (CLASSES, "--score a --score b --score c --labels c,b,a", "same order"),
        (CLASSES, "--score a --score b --labels a,b,c", "one column for each class"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_bad_input_exits_with_2_and_the_cause(run, save, content, flags, message):
    outcome = run("evaluate", save(content), "--truth y", flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert "`" not in outcome.err


def test_a_report_that_cannot_be_made_fails_before_the_work(run, save, tmp_path, monkeypatch):
    path = save(SMALL)
    assert "overwrite" in run("evaluate", path, "--truth y --score s", ["--report", path]).err
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    outcome = run("evaluate", path, "--truth y --score s", ["--report", tmp_path / "page.html"])
    assert (outcome.code, outcome.out) == (2, "")
    assert "'plot' extra" in outcome.err


def test_reference_files(run, reference_folder):
    flags = "--truth outcome --positive Poor --score s100b --resamples 0 --format json"
    found = values(run("evaluate", reference_folder / "asah.csv", flags))
    assert found["roc_auc"] == pytest.approx(0.7314, abs=5e-5)
    flags = "--truth obs --pred pred --score VF --score F --score M --score L --resamples 0"
    found = values(run("evaluate", reference_folder / "hpc_cv.csv", flags, "--format json"))
    assert [found["accuracy"], found["roc_auc_macro"]] == pytest.approx([0.7087, 0.8693], abs=1e-4)


@pytest.mark.parametrize("n_classes", [3, 11])
def test_a_small_confusion_matrix_is_printed(run, save, n_classes):
    rows = "".join(f"{label},{label}\n{label},0\n" for label in range(n_classes))
    path, flags = save(f"y,p\n{rows}"), "--truth y --pred p --metric accuracy --resamples 0"
    assert ("Confusion matrix" in run("evaluate", path, flags).out) == (n_classes == 3)
    cells = run("evaluate", path, flags, "--format json").json.get("confusion", [])
    assert [cell["count"] for cell in cells] == [2, 0, 0, 1, 1, 0, 1, 0, 1] * (n_classes == 3)


def test_truth_values_as_segments_are_printed_as_text(run, save, parquet):
    flags = "--truth y --pred p --by b --metric accuracy --resamples 0 --format json"
    for path, names in (
        (save("y,p,b\n0,0,TRUE\n1,1,FALSE\n"), ["FALSE", "TRUE"]),
        (parquet("from (values (0, 0, true), (1, 1, false)) t(y, p, b)"), ["False", "True"]),
    ):
        assert [row["segment"] for row in run("evaluate", path, flags).json["rows"][1:]] == names
