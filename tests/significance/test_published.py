"""Results as benchmarks save them, one-sided tests, and the words for a paper."""

import pickle
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import fasteval as fe

SCORES = dict(zip("abc", np.random.default_rng(0).normal([[1], [0], [2]], 1, (3, 12)), strict=True))
NAMES = [f"set {index}" for index in range(12)]
BOARD = fe.Scoreboard(SCORES, datasets=NAMES)


@pytest.mark.parametrize("name", [None, "task", "dataset"])
def test_a_frame_indexed_by_data_set(name):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(SCORES, index=pd.Index(NAMES, name=name))
    for board in (fe.Scoreboard(frame), fe.Scoreboard.from_frame(frame)):
        assert board.to_dicts() == BOARD.to_dicts()
    with pytest.raises(fe.InputError, match="summary"):
        fe.Scoreboard(frame.rename({"set 11": "Mean"}))


def test_a_row_for_each_model():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(SCORES, index=NAMES).T.rename_axis("model")
    for given in (frame, frame.reset_index(), frame.reset_index().to_dict("records")):
        assert fe.Scoreboard.from_frame(given, model="model").to_dicts() == BOARD.to_dicts()
    with pytest.raises(fe.InputError, match="model='model'"):
        fe.Scoreboard(frame)
    with pytest.raises(fe.InputError, match="column 'Average'"):
        fe.Scoreboard.from_frame(frame.assign(Average=frame.mean(axis=1)), model="model")
    frame.loc["b", "set 3"] = np.nan
    with pytest.raises(fe.InputError, match="'b' on data set 'set 3'"):
        fe.Scoreboard.from_frame(frame, model="model")


@pytest.mark.parametrize("side", ["greater", "less"])
def test_one_sided_tests_are_scipys_in_either_order(side):
    tests = pickle.loads(pickle.dumps(BOARD.pairwise(alternative=side)))
    for a, b in permutations(SCORES, 2):
        expected = stats.wilcoxon(SCORES[a], SCORES[b], alternative=side).pvalue
        assert tests[a, b].pvalue == pytest.approx(expected)
    best = min(tests, key=lambda test: test.pvalue)
    assert (best.pvalue_adjusted, best.better) == (pytest.approx(6 * best.pvalue), "c")
    against = BOARD.summary(baseline="b", alternative=side).pairwise
    assert (len(against), against["c", "b"].pvalue) == (2, tests["c", "b"].pvalue)
    assert {against["b", "c"].alternative, side} == {"greater", "less"}


def test_five_data_sets_can_pass_a_one_sided_test():
    board = fe.Scoreboard({"new": [2, 4, 6, 8, 10], "old": [1, 2, 3, 4, 5]})
    assert board.pairwise(baseline="old", alternative="greater")["new", "old"].better == "new"


@pytest.mark.parametrize(
    ("result", "parts", "absent"),
    [
        (BOARD, ["3 models on 12 data sets", "Wilcoxon, 1945", "Friedman", "sign test"], "splits"),
        (BOARD.pairwise(baseline="b", alternative="less"), ["against b", "one-sided"], "Friedman"),
        (BOARD.friedman(tie_correction=False), ["without the correction"], "Holm"),
        (BOARD.bayesian(0.25, rng=7), ["0.25", "seed 7"], "Holm"),
        (fe.wilcoxon([1, 0, 2, 3], zero_method="pratt"), ["4 pairs", "Pratt"], "normal"),
        (fe.t_test([1, 2, 4], [0, 0, 1], method="paired"), ["paired", "2 degrees"], "Nadeau"),
    ],
)
def test_methods_say_what_was_done(result, parts, absent):
    text = result.describe_methods()
    assert [part for part in [fe.__version__, *parts] if part not in text] == []
    assert absent not in text
