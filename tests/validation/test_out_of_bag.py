"""What needs no scikit-learn."""

import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe


@given(st.integers(2, 30), st.integers(0, 99))
def test_tests_on_the_rows_never_drawn(n, seed):
    splitter = fe.OutOfBag(10, seed)
    splits = list(splitter.split([None] * n))
    assert len(splits) == splitter.get_n_splits() == 10
    for (train, test), (again, _) in zip(splits, splitter.split(range(n)), strict=True):
        assert len(train) == n
        assert test.tolist() == sorted(set(range(n)) - set(train)) != []
        assert train.tolist() == again.tolist()


def test_draws_are_multinomial_given_that_a_row_is_left_out():
    found = Counter(tuple(train) for train, _ in fe.OutOfBag(4200, 0).split(range(3)))
    assert len(found) == 9
    for train, count in found.items():  # of 27 ordered draws, 21 leave a row out
        assert count == pytest.approx(200 if len(set(train)) == 1 else 600, rel=0.2)


def test_draws_whole_groups():
    groups = np.array(list("abcabdddea"))
    for train, _ in fe.OutOfBag(30, 0).split(groups, groups=groups):
        copies = set(zip(groups, np.bincount(train, minlength=10), strict=True))
        assert len(copies) == sum(count for _, count in copies) == 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fe.OutOfBag(0), "`n_splits` must be at least 1"),
        (lambda: fe.OutOfBag(random_state="a"), "`random_state` must be a whole number"),
        (lambda: next(fe.OutOfBag().split([1])), "at least 2 rows"),
        (lambda: next(fe.OutOfBag().split([1, 2], groups=[7, 7])), "at least 2 `groups`"),
        (lambda: next(fe.OutOfBag().split([1, 2], groups=[7, 8, 9])), "differ in length"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(fe.InputError, match=message):
        call()


def test_validate_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ImportError, match="'validate' extra"):
        fe.validate({}, [], [])
