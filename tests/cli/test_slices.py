import csv
import json

import numpy as np
import pytest

import fasteval as fe

RANDOM, N = np.random.default_rng(0), 2000
Y, SITE = RANDOM.integers(2, size=N), RANDOM.choice(["a", "b", "=c"], N)
TIMES = np.datetime64("2024-01-01T00:00") + RANDOM.integers(60 * 24 * 91, size=N)
OLD, NEW = (skill * Y + RANDOM.normal(size=N) for skill in (2, np.where(SITE == "=c", 0.5, 2)))
SEARCH = "--truth y --metric roc_auc --seed 0 --resamples 200 --feature site time --period month"


@pytest.fixture
def path(save):
    rows = zip(Y, OLD, NEW, SITE, TIMES, np.arange(N) // 2, strict=True)
    return save("y,old,new,site,time,user\n" + "".join(",".join(map(str, r)) + "\n" for r in rows))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--score new", {"y_score": NEW}),
        (
            "--score new --score old --baseline old --group user",
            {"y_score": {"old": OLD, "new": NEW}, "baseline": "old", "groups": np.arange(N) // 2},
        ),
    ],
)
def test_it_agrees_with_the_library(run, path, flags, options):
    found = run("slices", path, SEARCH, flags, "--format json").json
    features = {"site": SITE, "time": TIMES}
    (own,) = fe.find_slices(
        Y, features=features, metric="roc_auc", period="month", rng=0, **options
    )
    assert [(row["where"], row["value"]) for row in found["rows"]] == [({"site": "=c"}, own.value)]
    assert found["n_tried"] == 3 + 3 + 9


def test_csv(run, path):
    (row,) = csv.DictReader(
        run("slices", path, SEARCH, "--score new --format csv").out.splitlines()
    )
    assert json.loads(row["where"]) == {"site": "=c"}
    nothing = run("slices", path, SEARCH, "--score old --format csv")
    assert (nothing.code, nothing.out.strip()) == (0, "")
    assert "None of the 15 slices" in nothing.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--score old --score new", "baseline"),
        ("--pred old --pred new", "--baseline"),
        ("--score old --by site", "--feature"),
        ("--score old --metric f1", "one metric"),
        ("--score old --max-columns 0", "--max-columns"),
        ("--score old --feature sight", "Did you mean 'site'"),
    ],
)
def test_refusals(run, path, flags, message):
    outcome = run("slices", path, SEARCH, flags)
    assert outcome.code == 2
    assert message in outcome.err


def test_periods(run, path):
    flags = "--truth y --score old --metric roc_auc --resamples 0 --by time --format json"
    rows = run("evaluate", path, flags, "--period month").json["rows"]
    months, counts = np.unique(TIMES.astype("M8[M]"), return_counts=True)
    expected = [(f"{month}-01", n) for month, n in zip(months, counts, strict=True)]
    assert [(row["segment"], row["n"]) for row in rows[1:]] == expected
    assert "--period cannot be 'mnth'" in run("evaluate", path, flags, "--period mnth").err
