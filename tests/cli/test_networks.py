"""--logits and --multilabel give what the library does."""

import json

import numpy as np
import pytest

import fasteval as fe

RNG = np.random.default_rng(0)
TRUTH = (RNG.random((200, 2)) < 0.4).astype(int)
LOGITS = RNG.normal(2 * TRUTH - 1, 1.5).round(3)
LABELS = "--multilabel --truth sea --truth sky --seed 0 --format json"


@pytest.fixture
def path(save):
    rows = [
        f"{a},{bool(b)},{x},{y},{int(x > 0)},{int(y > 0)}"
        for a, b, x, y in zip(*TRUTH.T, *LOGITS.T, strict=True)
    ]
    return save("\n".join(["sea,sky,z_sea,z_sky,p1,p2", *rows, ",1,0.5,2,1,1"]))


def values(outcome):
    return {row["metric"]: row["value"] for row in outcome.json["rows"]}


def expected(**options):
    truth, logits = np.vstack([TRUTH, [np.nan, 1]]), np.vstack([LOGITS, [0.5, 2]])
    options |= {"labels": ["sea", "sky"], "nan_policy": "omit", "n_resamples": 0}
    found = fe.evaluate(truth, y_score=logits, logits=True, multilabel=True, **options)
    return pytest.approx({own.metric: own.value for own in found})


@pytest.mark.parametrize("n_bytes", [2000, 10**6])
def test_scores_pair_by_name_and_a_gap_leaves_one_label(run, path, hold_only, n_bytes):
    hold_only(n_bytes)
    flags = "--score z_sky --score z_sea --logits --metric roc_auc[*] --metric log_loss"
    assert "--drop-missing" in run("evaluate", path, LABELS, flags).err
    found = run("evaluate", path, LABELS, flags, "--drop-missing")
    assert values(found) == expected(metrics=["roc_auc[*]", "log_loss"])


def test_predicted_labels_and_a_report(run, path, tmp_path):
    pytest.importorskip("matplotlib")
    flags = "--pred p1 --pred p2 --drop-missing --report"
    found = values(run("evaluate", path, LABELS, flags, [tmp_path / "page.html"]))
    assert found == expected(threshold=0.5, metrics=list(found))
    assert "hamming_loss" in (tmp_path / "page.html").read_text("utf-8")


def test_compare_takes_lists(run, save):
    rows = zip(TRUTH.tolist(), LOGITS.tolist(), (LOGITS + TRUTH).tolist(), strict=True)
    lines = [json.dumps({"y": y, "old": old, "new": new}) for y, old, new in rows]
    flags = "--multilabel --truth y --score old --score new --gate roc_auc_macro=0"
    found = run("compare", save("\n".join(lines), "data.jsonl"), flags, "--format json")
    old, new = (
        fe.score("roc_auc_macro", TRUTH, y_score=own, multilabel=True)
        for own in (LOGITS, LOGITS + TRUTH)
    )
    assert (found.code, found.json["rows"][0]["value"]) == (0, pytest.approx(new - old))


def test_logits_of_one_column_and_of_each_class(run, path):
    flags = "--truth sky --logits --metric log_loss --metric accuracy --format json"
    one = run("evaluate", path, flags, "--score z_sky --threshold 0.5")
    assert 0 < one.json["best_threshold"]["threshold"] < 1
    truth, logits = np.append(TRUTH[:, 1], 1), np.vstack([LOGITS, [0.5, 2]])
    assert values(one)["accuracy"] == np.mean((logits[:, 1] >= 0) == truth)
    both = run("evaluate", path, flags, "--score z_sea --score z_sky --labels 0,1")
    assert values(both)["accuracy"] == np.mean(logits.argmax(axis=1) == truth)


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ("evaluate", "--truth sea --truth sky --score z_sea", "add --multilabel"),
        ("evaluate", f"{LABELS} --pred sea --pred p2", "both the truth and a prediction"),
        ("evaluate", f"{LABELS} --score z_sea --drop-missing", "2 labels, but --score has 1"),
        ("evaluate", f"{LABELS} --score z_sea --score z_sky --metric mcc", "with --multilabel"),
        ("compare", f"{LABELS} --score z_sea --score z_sky --drop-missing", "column of lists"),
    ],
)
def test_refusals(run, path, command, flags, message):
    outcome = run(command, path, flags)
    assert outcome.code == 2
    assert message in outcome.err
