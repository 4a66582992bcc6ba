from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval._show.plots.grids import bars
from tests.plots.common import words


def joined(ax):
    """The models whose lines each bar touches, read from the picture alone."""
    left, (right,) = ax, ax.child_axes
    names = {
        (on_left, row): label.get_text().rpartition(" (")[0]
        for on_left, side in ((True, left), (False, right))
        for row, label in zip(side.get_yticks(), side.get_yticklabels(), strict=True)
    }
    elbows = [line.get_xydata() for line in ax.lines if line.get_marker() == "None"]
    places = {names[end[0] < bend[0], end[1]]: bend[0] for *_, bend, end in elbows}
    spans = [line.get_xdata() for line in ax.lines if line.get_marker() == "o"]
    return [{name for name, x in places.items() if min(s) <= x <= max(s)} for s in spans]


@given(st.integers(1, 8), st.integers(0, 2**32))
def test_bars_are_all_the_longest_runs_of_alike_neighbours(k, seed):
    upper = np.triu(np.random.default_rng(seed).random((k, k)) < 0.25, 1)
    alike = ~(upper | upper.T)
    runs = [(a, b) for a, b in combinations(range(k), 2) if alike[a : b + 1, a : b + 1].all()]
    longest = [r for r in runs if not any(o != r and o[0] <= r[0] and r[1] <= o[1] for o in runs)]
    assert bars(alike) == longest


def test_no_bar_spans_a_pair_that_differs(ax):
    scores = {"A": [50] * 10, "B": [49] * 10, "C": [70, 69, 68, 67, 30, 31, 32, 33, 34, 35]}
    assert joined(fe.Scoreboard(scores).plot(ax)) == [{"A", "C"}, {"C", "B"}]


def test_alike_pairs_that_no_bar_can_join_are_named(ax):
    scores = {"A": [50] * 10, "B": [49] * 10, "C": [70, 69, 68, 30, 31, 32, 33, 34, 35, 36]}
    assert joined(fe.Scoreboard(scores).plot(ax)) == [{"B", "C"}]
    assert "no bar can join: A and C." in " ".join(words(ax))


@pytest.mark.parametrize("seed", range(4))
def test_bars_agree_with_the_tests_even_for_tied_ranks(new_axes, seed):
    rng = np.random.default_rng(seed)
    scores = {f"m{i}": rng.normal(i / 3, 1 + i % 3, 25) for i in range(6)}
    board = fe.Scoreboard(scores | {"twin": scores["m2"]}, higher_is_better=seed % 2 == 0)
    friedman = board.friedman()
    for result, tests in ((board, board.pairwise()), (friedman, friedman.nemenyi)):
        groups = joined(result.plot(new_axes()))
        assert any({"m2", "twin"} <= group for group in groups)
        assert not any(tests[p].significant for group in groups for p in combinations(group, 2))
    for gap in friedman.nemenyi:  # for Nemenyi's test, the bars say everything
        assert gap.significant != any({gap.model, gap.other} <= group for group in groups)


def test_untested_pairs_are_not_joined(ax):
    noise = np.array([1, -1] * 5)
    board = fe.Scoreboard({"up": np.arange(2, 12), "base": [0] * 10, "level": noise})
    assert joined(board.pairwise(baseline="base").plot(ax)) == []
    assert {"up * (1.00)", "base, baseline (2.50)", "level (2.50)"} <= set(words(ax))


def test_the_bars_of_forty_models_end_at_their_ranks(ax):
    rng = np.random.default_rng(0)
    board = fe.Scoreboard({f"m{i}": rng.normal(i // 10, 1, 30) for i in range(40)})
    test = board.friedman()
    ends = [line.get_xdata()[[0, -1]] for line in test.plot(ax).lines if line.get_marker() == "o"]
    assert len(ends) > 1
    assert set(np.ravel(ends)) <= set(board.ranks().values())
    assert np.ptp(ends, axis=1).max() < test.critical_difference


def test_one_model_against_another(ax):
    scores = {"a": [1, 2, 3, 4], "b": [2, 2, 1, 5], "c": [0, 0, 0, 0]}
    board = fe.Scoreboard(scores, higher_is_better=False)
    board.plot(ax, kind="pair", models=("a", "b"))
    points = {line.get_label(): line.get_xydata().tolist() for line in ax.lines[1:]}
    assert points == {"a wins (2)": [[2, 1], [5, 4]], "Ties (1)": [[2, 2]], "b wins (1)": [[1, 3]]}
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("a", "b")
    with pytest.raises(fe.InputError, match="two of the models"):
        board.plot(ax, kind="pair")
