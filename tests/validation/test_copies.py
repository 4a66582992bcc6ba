import numpy as np
import pytest

import fasteval as fe

pytest.importorskip("sklearn")

from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(200, 4)), (RNG.random(200) < 0.25).astype(int)
OVERSAMPLED = np.r_[np.arange(200), RNG.choice(np.flatnonzero(Y), 100)]


def validated(X, y, model=None, **options):
    options = {"cv": 3, "metrics": "accuracy", "rng": 0} | options
    return fe.validate({"m": model or DummyClassifier()}, X, y, **options)


def frame(package, rows):
    columns = {"x": rows[:, 0], "z": rows[:, 1], "t": ["a" if v > 0 else None for v in rows[:, 2]]}
    module = pytest.importorskip(package)
    return module.table(columns) if package == "pyarrow" else module.DataFrame(columns)


FORMS = {
    "array": lambda rows: rows,
    "gaps": lambda rows: np.where(rows > 1.5, np.nan, rows).astype(np.float32),
    "images": lambda rows: np.tile(rows, 100).reshape(-1, 20, 20),
    "lists": lambda rows: rows.tolist(),
    "texts": lambda rows: [f"It is {row[0]}" for row in rows],
    "sparse": sparse.coo_matrix,
    "pandas": lambda rows: frame("pandas", rows),
    "polars": lambda rows: frame("polars", rows),
    "pyarrow": lambda rows: frame("pyarrow", rows),
}


@pytest.mark.parametrize("form", FORMS)
def test_oversampled_rows_are_refused_in_any_form(form):
    assert not validated(FORMS[form](X), Y).warnings
    with pytest.raises(fe.InputError, match=r"100 of 300 rows are copies.*In class 1.*`groups`"):
        validated(FORMS[form](X[OVERSAMPLED]), Y[OVERSAMPLED])


@pytest.mark.parametrize("cv", [5, "holdout", "loo", "bootstrap"])
def test_every_protocol_refuses_copies(cv):
    with pytest.raises(fe.InputError, match="400 of 600 rows are copies"):
        validated(np.tile(X, (3, 1)), np.tile(Y, 3), cv=cv)


def test_copies_are_found_among_rows_that_are_equal_by_chance():
    rng = np.random.default_rng(0)
    ages, fares = rng.normal(30, 13, 900).round(), rng.integers(200, size=900)
    rows, y = np.c_[ages, fares, rng.poisson(0.3, (900, 4))], (rng.random(900) < 0.3).astype(int)
    assert len(np.unique(rows, axis=0)) < 900
    assert not validated(rows, y).warnings
    drawn = np.r_[np.arange(900), rng.choice(np.flatnonzero(y), 360)]
    with pytest.raises(fe.InputError, match="are copies"):
        validated(rows[drawn], y[drawn])


def test_groups_settle_it_either_way():
    rows, y, tree = X[OVERSAMPLED], Y[OVERSAMPLED], DecisionTreeClassifier(random_state=0)
    assert validated(rows, y, tree, groups=OVERSAMPLED)["m", "accuracy"].value < 0.62
    apart = validated(rows, y, tree, groups=range(300))
    expected = cross_val_score(tree, rows, y, cv=apart.splits)
    assert apart["m", "accuracy"].scores == pytest.approx(expected)


def test_copies_on_one_side_are_sound():
    split = OVERSAMPLED >= 50, OVERSAMPLED < 50
    assert not validated(X[OVERSAMPLED], Y[OVERSAMPLED], cv=[split]).warnings


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_are_equal_by_chance_pass(seed):
    rng = np.random.default_rng(seed)
    levels, sizes = rng.integers(4, size=(600, 5)), rng.integers(1, 30, (600, 2))
    shops, coin = rng.normal(size=(200, 3))[rng.integers(200, size=600)], rng.integers(2, size=600)
    idle = rng.exponential(size=(600, 3)) * coin[:, None]
    for features, y in [
        load_iris(return_X_y=True),
        (levels, coin),
        (levels, levels.sum(axis=1) % 2),
        (np.eye(4)[levels].reshape(600, -1), levels.sum(axis=1) % 2),
        (np.c_[sizes, sizes[:, 0] / sizes[:, 1]], sizes.sum(axis=1) > 30),
        (shops, coin),
        (idle, idle[:, 0] > 0.5),
    ]:
        assert not validated(features, y).warnings


@pytest.mark.parametrize("form", ["series", "frame", "with times", "with bins"])
def test_oversampled_texts_in_order_of_class(form):
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(0)
    y = np.repeat([0, 1], 450)
    rows = np.append(np.arange(450), 450 + rng.integers(50, size=450))
    texts = pd.DataFrame({"text": [f"document {own}" for own in rng.random(500)]})
    times = pd.to_datetime(rng.integers(10**9, size=500), unit="s", utc=True)
    X = {
        "series": texts.text,
        "frame": texts,
        "with times": texts.assign(sent=times),
        "with bins": texts.assign(
            size=pd.cut(rng.random(500), 40), day=times.tz_localize(None).to_period("D")
        ),
    }[form].iloc[rows]
    with pytest.raises(fe.InputError, match="copies of others"):
        fe.validate(DummyClassifier(), X.reset_index(drop=True), y, cv=5, metrics="accuracy")


def test_short_texts_and_nested_columns_are_no_copies():
    pl, rng = pytest.importorskip("polars"), np.random.default_rng(0)
    y, numbers = np.arange(3000) % 4, rng.normal(size=(3000, 4))
    texts = [" ".join(f"w{own}x{w % 50}" for w in rng.zipf(1.5, 1 + rng.poisson())) for own in y]
    nested = pl.DataFrame({"vector": numbers, "pair": [{"a": a, "b": 1} for a in numbers[:, 0]]})
    for X in texts, nested:
        (score,) = fe.validate(DummyClassifier(), X, y, cv=5, metrics="accuracy", rng=0)
        assert score.value == 0.25
