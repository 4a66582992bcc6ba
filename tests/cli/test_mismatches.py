"""Columns that do not fit together get the library's warnings, in the command line's terms."""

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
    def command(flags, **columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        path = save("".join(",".join(map(str, row)) + "\n" for row in rows))
        outcome = run("evaluate", path, "--truth y --resamples 0", flags)
        assert outcome.code == 0, outcome.err
        assert "`" not in outcome.err
        return outcome

    return command


def test_a_common_prefix_gives_the_order_unless_labels_do(evaluate):
    columns = dict(zip(["p_Low", "p_Mid", "p_High"], SCORES.T, strict=True), y=LEVELS[K])
    expected = fe.evaluate(K, y_score=SCORES, n_resamples=0)["roc_auc_macro"].value
    flags = f"--score p_Mid --score p_Low --score p_High {AUC}"
    outcome = evaluate(flags, **columns)
    assert (outcome.json["rows"][0]["value"], outcome.err) == (pytest.approx(expected), "")
    outcome = evaluate(f"{flags} --labels low,mid,high", **columns)
    assert outcome.json["rows"][0]["value"] < expected - 0.2
    assert "--labels decides" in outcome.err


def test_a_far_better_pairing(evaluate):
    columns = dict(zip("abc", SCORES.T, strict=True), y=LEVELS[K])
    outcome = evaluate(f"--score a --score b --score c --labels high,low,mid {AUC}", **columns)
    assert "'low', 'mid', 'high', say so with --labels" in outcome.err


def test_two_markers(evaluate):
    flags = "--score a --score b --labels 0,1"
    assert "use compare" in evaluate(flags, y=Y, a=SCORES[:, 1], b=SCORES[:, 2]).err


@pytest.mark.parametrize(
    ("truth", "predicted", "words"),
    [
        (Y, 2 * Y - 1, "--truth never has: -1"),
        (K, K + 1, "--truth never has: 3"),
        (np.where(np.arange(300) % 4, K, -100), K, "-100 in 75 rows"),
    ],
)
def test_codings_and_padding(evaluate, truth, predicted, words):
    assert words in evaluate("--pred p --metric accuracy", y=truth, p=predicted).err
