"""Columns that do not fit together get the library's refusals, in the command line's terms."""

import numpy as np
import pytest

import fasteval as fe

random = np.random.default_rng(0)
K = random.integers(0, 3, 300)
LEVELS = np.array(["low", "mid", "high"])
SCORES = random.normal(size=(300, 3)) + 2 * np.eye(3)[K]
Y = (K > 0).astype(int)
AUC = "--metric roc_auc_macro --format json"


@pytest.fixture
def evaluate(run, save):
    def command(flags, code=2, **columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        path = save("".join(",".join(map(str, row)) + "\n" for row in rows))
        outcome = run("evaluate", path, "--truth y --resamples 0", flags)
        assert outcome.code == code, outcome.err
        assert "`" not in outcome.err
        return outcome

    return command


def test_a_common_prefix_gives_the_order_and_labels_must_agree(evaluate):
    columns = dict(zip(["p_Low", "p_Mid", "p_High"], SCORES.T, strict=True), y=LEVELS[K])
    expected = fe.evaluate(K, y_score=SCORES, n_resamples=0)["roc_auc_macro"].value
    flags = f"--score p_Mid --score p_Low --score p_High {AUC}"
    outcome = evaluate(flags, code=0, **columns)
    assert (outcome.json["rows"][0]["value"], outcome.err) == (pytest.approx(expected), "")
    assert "same order" in evaluate(f"{flags} --labels low,mid,high", **columns).err


def test_columns_that_name_no_class_need_labels(evaluate):
    columns = dict(zip("abc", SCORES.T, strict=True), y=LEVELS[K])
    flags = f"--score a --score b --score c {AUC}"
    assert "--labels" in evaluate(flags, **columns).err
    (row,) = evaluate(f"{flags} --labels low,mid,high", code=0, **columns).json["rows"]
    assert row["value"] == pytest.approx(fe.score("roc_auc_macro", K, y_score=SCORES))


def test_two_markers(evaluate):
    flags = "--score a --score b --labels 0,1"
    assert "use compare" in evaluate(flags, y=Y, a=SCORES[:, 1], b=SCORES[:, 2]).err


@pytest.mark.parametrize(
    ("truth", "predicted", "words"),
    [
        (Y, 2 * Y - 1, "--truth never has: -1"),
        (K, K + 1, "--truth never has: 3"),
        (np.where(np.arange(300) % 4, K, -100), K, "--ignore-index -100"),
    ],
)
def test_codings_and_padding(evaluate, truth, predicted, words):
    assert words in evaluate("--pred p --metric accuracy", y=truth, p=predicted).err
