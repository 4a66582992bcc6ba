"""Comparing recipes over their training runs."""

import pickle

import numpy as np
import pytest
from scipy import stats

import fasteval as fe

LUCK = {"a": [0.0, 0.3, -0.2, 0.1], "b": [0.2, 0.6, -0.1, 0.3], "c": [-2.0, -2.2, -1.9, -2.1]}
RUNS = {recipe: [f"{recipe}{run}" for run in range(4)] for recipe in LUCK}
RNG = np.random.default_rng(0)
SHARED, TASK = RNG.normal(size=600), np.arange(600) % 3


def compared(noise=0.0, **options):
    rng = np.random.default_rng(1)
    results = {
        name: SHARED + luck + noise * rng.normal(size=600)
        for recipe, names in RUNS.items()
        for name, luck in zip(names, LUCK[recipe], strict=True)
    }
    return fe.compare(y_score=results, metrics="mean", rng=0, **{"n_resamples": 512} | options)


@pytest.mark.filterwarnings("ignore:.*the resamples agree")
@pytest.mark.parametrize("paired", [False, True])
def test_runs_that_dwarf_the_rows_give_students_test(paired):
    scale = {
        name: 1000 * luck + SHARED
        for r in LUCK
        for name, luck in zip(RUNS[r], LUCK[r], strict=True)
    }
    cmp = fe.compare(y_score=scale, metrics="mean", by=TASK, rng=0, method="percentile")
    recipes = cmp.over_runs(RUNS, paired=paired)
    new, old = (1000 * np.array(LUCK[recipe]) for recipe in "ba")
    test = stats.ttest_rel(new, old) if paired else stats.ttest_ind(new, old, equal_var=False)
    board = recipes.leaderboard()
    for gain in (recipes["b", "mean", 1], recipes.mean_of_segments("b"), board["b", "a"]):
        assert [gain.low, gain.high] == pytest.approx(test.confidence_interval(), rel=1e-4)
        assert gain.pvalue == pytest.approx(test.pvalue, rel=1e-4)
    assert board["c", "b"].value == pytest.approx(-2300)


@pytest.mark.parametrize(
    "options", [{}, {"groups": np.arange(600) // 5, "sample_weight": 1 + TASK}]
)
def test_identical_runs_leave_the_interval_of_the_rows(options):
    old, new = SHARED > 0, SHARED + np.random.default_rng(2).normal(size=600) > -0.3
    cmp = fe.compare(y_score={1: old, 2: old, 3: new, 4: new}, metrics="mean", rng=0, **options)
    found, one = cmp.over_runs({"old": [1, 2], "new": [3, 4]})["new", "mean"], cmp[3, "mean"]
    assert found.value == pytest.approx(one.value)
    assert [found.low, found.high] == pytest.approx([one.low, one.high], abs=0.008)


def test_the_gate_and_the_leaderboard_allow_for_the_runs():
    cmp = compared(0.3, by=TASK)
    recipes = cmp.over_runs(RUNS)
    assert cmp.gate({"mean": 0.05})["b0"].verdict == "pass"
    gate = recipes.gate({"mean": 0.05})
    assert (gate["b"].verdict, gate["c"].verdict) == ("inconclusive", "fail")
    assert recipes.gate({"mean": 0.5})["b"].verdict == "pass"
    ranks = [(own.model, own.rank_low, own.rank_high) for own in recipes.leaderboard()]
    assert ranks == [("b", 1, 2), ("a", 1, 2), ("c", 3, 3)]


def test_a_run_that_left_rows_unscored_stops_its_recipe():
    results = {name: RNG.normal(name[0] == "b", size=600) for name in [*RUNS["a"], *RUNS["b"]]}
    results["b2"][:5] = np.nan
    cmp = fe.compare(y_score=results, metrics="mean", nan_policy="omit", rng=0)
    gate = cmp.over_runs({recipe: RUNS[recipe] for recipe in "ab"}).gate({"mean": 0.5})
    assert "5 rows unscored" in gate.checks[0]["reason"]


def test_it_pickles_prints_and_reports(tmp_path):
    cmp = compared(0.3)
    recipes = cmp.over_runs({"b": RUNS["b"], "a": RUNS["a"], "c": RUNS["c"]})
    stored = pickle.loads(pickle.dumps(cmp)).over_runs(recipes.options["runs"])
    for other in (stored, pickle.loads(pickle.dumps(recipes))):
        assert other.to_json() == recipes.to_json()
        assert pickle.loads(pickle.dumps(other.leaderboard()))["a", "c"].low > 1
    assert (recipes.baseline, recipes.models) == ("b", ["a", "c"])
    pytest.importorskip("matplotlib")
    fe.report(recipes, tmp_path / "page.html")
    assert "Means over runs (4 of b" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ({"a": ["a0"], "b": RUNS["b"]}, "has 1 run"),
        ({"a": "a0", "b": RUNS["b"]}, "has 1 run"),
        ({"a": RUNS["a"]}, "two or more recipes"),
        ({"a": RUNS["a"], "b": ["a0", "b1"]}, "twice"),
        ({"a": RUNS["a"], "b": ["b0", "b9"]}, "'b9', which is not a model"),
        ({"a": RUNS["a"], "b": ["b0", "b1"]}, "by position"),
    ],
)
def test_bad_runs_are_refused(runs, message):
    with pytest.raises(fe.InputError, match=message):
        compared(0.3).over_runs(runs, paired=True)


def test_what_has_no_meaning_is_refused():
    recipes = compared(0.3, by=TASK).over_runs(RUNS)
    for call, message in [
        (lambda: compared(n_resamples=0).over_runs(RUNS), "need resamples"),
        (lambda: recipes.over_runs(RUNS), "recipes already"),
        (lambda: recipes.pool("b"), "share its runs"),
        (lambda: recipes.roc_band("b"), "no one curve"),
        (lambda: recipes["b", "mean"].sample_size(effect=0.1), "between runs"),
    ]:
        with pytest.raises(fe.InputError, match=message):
            call()


def test_an_unsteady_challenger_cannot_excuse_its_loss_in_a_segment():
    rng, is_small = np.random.default_rng(0), np.arange(6000) < 600
    shared = rng.normal(size=6000)

    def gate(losses):
        runs = {f"old{i}": shared + rng.normal(0, 0.1, 6000) for i in range(3)}
        for i, loss in enumerate(losses):
            runs[f"new{i}"] = shared + rng.normal(0, 0.1, 6000) + np.where(is_small, -loss, 0.5)
        cmp = fe.compare(y_score=runs, metrics="mean", by=is_small, n_resamples=256, rng=0)
        recipes = {name: [f"{name}{i}" for i in range(3)] for name in ("old", "new")}
        return cmp.over_runs(recipes).gate({"mean": 0.02})

    assert gate([0, 0.01, -0.01]).verdict == "pass"
    harmed = gate([0.4, 1, 1.7])
    assert [(row["verdict"], row["blocks"]) for row in harmed.checks] == [
        ("pass", False),
        ("pass", False),
        ("inconclusive", True),
    ]
