"""Means of segments, pooling, recipes and the table of classes."""

import numpy as np
import pytest

import fasteval as fe

RNG = np.random.default_rng(0)
Y, SITE = (RNG.random(900) < 0.4).astype(int), np.arange(900) % 4
MODELS = {name: (Y + RNG.normal(size=900)).round(3) for name in ("a1", "a2", "b1", "b2")}
COLUMNS = {"y": Y, "site": SITE, "called": (MODELS["a1"] > 0.5).astype(int), **MODELS}
COMMON, OPTIONS = "--truth y --seed 0 --resamples 200", {"rng": 0, "n_resamples": 200}
RUNS = "--runs a=a1,a2 --runs b=b1,b2"


@pytest.fixture
def path(save):
    lines = [COLUMNS, *zip(*COLUMNS.values(), strict=True)]
    return save("".join(",".join(map(str, line)) + "\n" for line in lines))


def test_the_mean_and_the_pool_are_the_librarys(run, path):
    flags = f"{COMMON} --score a1 --by site --pool --mean-of-segments"
    found = run("evaluate", path, flags, "--format json").json
    ev = fe.evaluate(Y, y_score=MODELS["a1"], by=SITE, **OPTIONS)
    for name in ("pool", "mean_of_segments"):
        expected = [getattr(ev, name)(metric).high for metric in ev.metrics]
        assert [row["high"] for row in found[name]] == pytest.approx(expected)
    assert run("compare", path, flags, "--score b1").out.count("Pooled over 4 segments") == 1


def test_recipes_with_a_gate(run, path):
    flags = f"{COMMON} {RUNS} --paired-runs --baseline b --gate roc_auc=0.001 --format json"
    outcome = run("compare", path, flags)
    cmp = fe.compare(Y, y_score=MODELS, metrics="roc_auc", baseline="b1", **OPTIONS)
    (expected,) = cmp.over_runs({"b": ["b1", "b2"], "a": ["a1", "a2"]}, paired=True)
    (row,) = outcome.json["rows"]
    assert (outcome.code, row["model"]) == (4, "a")
    assert row["low"] == pytest.approx(expected.low, abs=0.01)


def test_the_table_of_classes_and_a_rate_without_truth(run, path):
    out = run("evaluate", path, COMMON, "--pred called --per-class").out
    assert out.startswith(f"{fe.classification_report(Y, COLUMNS['called'], **OPTIONS)!r}\n")
    found = run("evaluate", path, "--pred called --metric selection_rate --format json").json
    assert found["rows"][0]["value"] == COLUMNS["called"].mean()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{RUNS} --pool", "with --by"),
        (f"{RUNS} --by site --by called --each --mean-of-segments", "under --each"),
        ("--runs a=a1 --runs b=b1,b2", "has 1 run"),
        ("--runs a=a1,a2", "two or more recipes"),
        ("--score a1 --score b1 --paired-runs", "needs the recipes"),
        (f"{RUNS} --score a1 --score b1", "'a2' is not one of the models"),
    ],
)
def test_refusals(run, path, flags, message):
    outcome = run("compare", path, COMMON, flags)
    assert outcome.code == 2
    assert message in outcome.err
