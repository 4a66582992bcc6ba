import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval._validation.protocols import grouped_folds
from tests.validation.estimators import Guesser

pytest.importorskip("sklearn")

import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB


def run(y, **options):
    return fe.validate(Guesser(), np.zeros((len(y), 1)), y, metrics="accuracy", **options)


def listed(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


def test_folds_are_stratified_shuffled_and_cover_each_repeat():
    y = np.arange(100) < 20
    tests = [test for _, test in run(y, n_repeats=2, rng=0).splits]
    assert [(len(test), y[test].sum()) for test in tests] == [(10, 2)] * 20
    assert sorted(np.concatenate(tests[:10])) == sorted(np.concatenate(tests[10:])) == [*range(100)]
    assert len({tuple(test) for test in tests}) == 20


@pytest.mark.parametrize(
    ("options", "sizes"),
    [({}, [25]), ({"test_size": 0.1, "n_repeats": 3}, [10] * 3), ({"test_size": 40}, [40])],
)
def test_holdout(options, sizes):
    y = np.arange(100) < 20
    splits = run(y, cv="holdout", **options).splits
    assert [(len(train), len(test), y[test].sum()) for train, test in splits] == [
        (100 - size, size, size // 5) for size in sizes
    ]


@pytest.mark.parametrize(("n_rows", "n_splits"), [(49, 49), (50, 10), (100_000, 10), (100_001, 3)])
def test_auto(n_rows, n_splits):
    v = run(np.arange(n_rows) % 2, cv="auto")
    assert len(v.splits) == n_splits
    assert v.options["cv"] == ("loo" if n_rows < 50 else "kfold")


def test_auto_takes_fewer_folds_where_every_class_is_small():
    v = run(np.arange(60) % 10, cv="auto")
    assert v.options["n_splits"] == len(v.splits) == 6


@pytest.mark.parametrize(
    ("options", "count"), [({}, 200), ({"n_splits": 7}, 7), ({"n_repeats": 5}, 5)]
)
def test_number_of_resamples(options, count):
    assert len(run(np.arange(60) % 2, cv="bootstrap", rng=0, **options).splits) == count


@pytest.mark.filterwarnings("ignore:Some classes")
@given(
    st.lists(st.integers(1, 6), min_size=3, max_size=12),
    st.sampled_from(["holdout", 3, "loo", "auto", fe.OutOfBag(3), GroupKFold(3)]),
    st.integers(0, 2**70),
)
def test_no_group_is_on_both_sides(sizes, cv, seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat([f"g{i}" for i in range(len(sizes))], sizes))
    for train, test in run(np.arange(len(groups)) % 2, cv=cv, groups=groups, rng=seed).splits:
        assert min(len(train), len(test)) > 0
        assert not set(groups[train]) & set(groups[test])
        assert {*train, *test} == set(range(len(groups)))


def test_grouped_folds_are_stratified_and_differ_between_repeats():
    groups = np.repeat(np.arange(60), np.arange(60) + 5)  # no two of a size
    y = (groups % 4 == 0).astype(int)
    tests = [test for _, test in grouped_folds(y, groups, 5, 4, seed=0)]
    assert len({tuple(test) for test in tests}) == 20
    assert [y[test].mean() for test in tests] == pytest.approx([y.mean()] * 20, abs=0.06)
    assert [len(test) for test in tests] == pytest.approx([len(y) / 5] * 20, rel=0.15)


def test_given_splits_may_be_masks_lists_or_generated():
    y, odd = np.arange(8) // 4, np.arange(8) % 2 == 1
    pairs = [(odd, ~odd), ([7, 0, 0], (2, 1)), (range(2, 8), np.array([0], np.uint8))]
    assert listed(run(y, cv=iter(pairs)).splits) == [
        ([1, 3, 5, 7], [0, 2, 4, 6]),
        ([7, 0, 0], [2, 1]),
        ([2, 3, 4, 5, 6, 7], [0]),
    ]


def test_an_unseeded_splitter_follows_rng_and_is_not_changed():
    y, splitter = np.arange(40) % 2, KFold(4, shuffle=True)
    first, again, other = (listed(run(y, cv=splitter, rng=seed).splits) for seed in (1, 1, 2))
    assert first == again != other
    assert splitter.random_state is None
    seeded = KFold(4, shuffle=True, random_state=5)
    assert listed(run(y, cv=seeded).splits) == listed(seeded.split(y))


def test_leave_one_out_is_kept_in_linear_memory():
    v = run(np.arange(400) % 2, cv="loo")
    assert len(pickle.dumps(v)) < 50 * 400
    assert listed(v.splits[-1:]) == [([*range(399)], [399])]


@pytest.mark.parametrize("routing", [False, True])
def test_out_of_bag_works_in_scikit_learn(make, routing):
    (X, y), groups, cv = make(), np.arange(120) // 4, fe.OutOfBag(4, random_state=0)
    expected = [
        GaussianNB().fit(X[train], y[train]).score(X[test], y[test])
        for train, test in cv.split(X, y, groups)
    ]
    passed = {"params": {"groups": groups}} if routing else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        assert cross_val_score(GaussianNB(), X, y, cv=cv, **passed).tolist() == expected
        search = GridSearchCV(GaussianNB(), {"priors": [None]}, cv=cv).fit(X, y, groups=groups)
    assert search.best_score_ == pytest.approx(np.mean(expected))
