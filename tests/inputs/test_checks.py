"""Bad input, limits, and which class is positive."""

import enum
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import fasteval as fe
from fasteval._inputs import options
from fasteval._inputs.columns import Fault, raise_first

Colour = enum.Enum("Colour", "red green")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y_pred": [0, 1]}, "`y_true` has 3, `y_pred` has 2"),
        ({"sample_weight": [1]}, "`sample_weight` has 1"),
        ({"y_true": [], "y_pred": []}, "empty"),
        ({"y_true": np.array([], bool), "y_pred": np.array([], bool)}, "empty"),
        ({"y_pred": None}, "`y_pred` is None"),
        ({"y_pred": "011"}, "not a str"),
        ({"y_pred": {0, 1, 2}}, "not a set"),
        ({"y_pred": np.eye(3)}, "`y_score`"),
        ({"y_pred": [0, [1], 1]}, "cannot be read"),
        ({"y_pred": [0, {}, 1]}, "one plain value"),
        ({"y_pred": [0, 0.5, 1]}, r"fractional value.*position 1 \(0.5\).*`y_score`"),
        ({"y_pred": [0, Decimal("0.5"), 1]}, "fractional"),
        ({"y_pred": [0, Fraction(1, 2), 1]}, "fractional"),
        ({"y_pred": [0, np.inf, 1]}, "fractional"),
        ({"y_pred": ["0", "1", "1"]}, "mixes types"),
        ({"y_pred": [0, "1", 1]}, "mixes types"),
        ({"y_pred": [Colour.red, Colour.green, Colour.red]}, "no order"),
        ({"y_pred": [None] * 3, "nan_policy": "omit"}, "All 3 rows"),
        ({"nan_policy": "omitt"}, "Did you mean 'omit'"),
        ({"labels": [0, 2]}, "`y_true` holds 1, which `labels` does not list"),
        ({"labels": [0, 1, 1]}, "each class once"),
        ({"labels": [0, 1, None]}, "each class once"),
        ({"labels": {0, 1}}, "in order"),
        ({"labels": np.array(1)}, "in order"),
        ({"labels": [{0}, {1}]}, "single labels"),
        ({"pos_label": "1"}, "`pos_label` is '1', but the labels are 0, 1"),
        ({"pos_label": [1]}, "single labels"),
        ({"y_true": [1, 1, 1], "y_pred": [1, 1, 1], "pos_label": np.nan}, "a missing value"),
        ({"sample_weight": [1, -1, 1]}, r"negative value.*position 1"),
        ({"sample_weight": [1, np.nan, 1]}, "missing"),
        ({"sample_weight": [1, np.inf, 1]}, "infinite"),
        ({"sample_weight": [0, 0, 0]}, "0 in every row"),
        ({"sample_weight": [1e308] * 3}, "Multiply"),
        ({"sample_weight": [1e-300] * 3}, "Multiply"),
    ],
)
def test_bad_labels_and_weights(given, message):
    with pytest.raises(fe.InputError, match=message):
        fe.confusion_matrix(**{"y_true": [0, 1, 1], "y_pred": [0, 1, 0]} | given)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([1, np.inf, -np.inf], r"2 infinite values, the first at position 1 \(inf\)"),
        ([1, 2, Decimal("sNaN")], "1 missing value"),
        (["0.1", "0.2", "0.3"], "3 non-numeric values"),
        ([1j, 2, 3], "non-numeric"),
        (np.array([np.zeros(2), np.zeros(3), 1], object), "lists of different lengths"),
        (np.ones((3, 2)), "one column"),
        ([0.5, 2**60, 2**60 + 1], "1 oversized value"),
        ([0.5, np.int64(2**60), np.int64(2**60 + 1)], "1 oversized value"),
        ([-1, 2**63, 2**63 + 1], "1 oversized value"),
        ([1, 10**400, Fraction(10**400, 3)], "2 oversized values"),
    ],
)
def test_bad_scores(scores, message):
    with pytest.raises(fe.InputError, match=f"`y_score`.*{message}"):
        fe.roc_curve([0, 1, 1], scores)


def test_a_column_that_its_library_cannot_convert():
    class Stubborn:
        def __array__(self, dtype=None, copy=None):
            raise LookupError("on another device")

    with pytest.raises(fe.InputError, match=r"`y_score`.*on another device"):
        fe.roc_curve([0, 1], Stubborn())


def test_an_infinite_score_is_not_omitted():
    with pytest.raises(fe.InputError, match="infinite"):
        fe.roc_curve([0, 1, 1], [np.nan, np.inf, 1], nan_policy="omit")


def test_a_row_is_omitted_once_with_all_its_columns():
    y, p, w = [0, None, 1, 2, 1], [0, None, 1, 2, None], [1, 1, 2, np.nan, 1]
    cm = fe.confusion_matrix(y, p, sample_weight=w, nan_policy="omit")
    assert (cm.matrix.tolist(), cm.n_omitted) == ([[1, 0], [0, 2]], 3)
    assert "3 rows with a missing value" in repr(cm)


def test_class_probabilities_and_frequencies():
    scores = np.ma.masked_equal([[4, 1], [0, 2], [2, 3]], 0)
    found = fe.evaluate([0, 1, 1], y_score=scores, nan_policy="omit", n_resamples=0)
    assert (found["roc_auc"].n, found.n_omitted) == (2, 1)
    with pytest.raises(fe.InputError, match=r"non-whole value.*position 1"):
        fe.evaluate([0, 1], y_pred=[0, 1], frequency=[1, 1.5])


def test_faults_of_partitions_merge():
    faults = [Fault("b", "missing", 1, 0, None), Fault("a", "missing", 2, 9, None)]
    with pytest.raises(fe.InputError, match=r"`a` has 5 missing values.*position 4"):
        raise_first([*faults, Fault("a", "missing", 3, 4, None)], ["a", "b"])


@pytest.mark.parametrize("make", [np.array, lambda ids: ids * 10**9, lambda ids: ids.astype(str)])
def test_identifiers_are_refused_in_linear_memory(make):
    ids = make(np.arange(20_000))
    tracemalloc.start()
    try:
        with pytest.raises(fe.InputError, match=r"20,000 distinct labels.*identifiers"):
            fe.confusion_matrix(ids, ids)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1000 * len(ids)


def test_the_limit_counts_the_classes_of_both_columns():
    with pytest.raises(fe.InputError, match="12,000 distinct labels"):
        fe.confusion_matrix(range(6000), range(6000, 12_000))


@pytest.mark.parametrize(
    ("y", "given", "labels", "positive"),
    [
        ([0, 1], None, [0, 1], 1),
        ([-1, 1], None, [-1, 1], 1),
        ([True, False], None, [False, True], True),
        ([0.0, 1.0], None, [0, 1], 1),
        ([0, 0], None, [0, 1], 1),
        ([-1, -1], None, [-1, 1], 1),
        ([True, True], 0, [False, True], False),
        ([1, 2], None, [1, 2], None),
        ([-1, 0], None, [-1, 0], None),
        (["0", "1"], None, ["0", "1"], None),
        ([0, 1, 2], None, [0, 1, 2], None),
        ([0, 1], np.int8(0), [0, 1], 0),
        (["ok", "ok"], "fraud", ["fraud", "ok"], "fraud"),
    ],
)
def test_positive_class(y, given, labels, positive):
    cm = fe.confusion_matrix(y, y, pos_label=given)
    assert repr((cm.labels, cm.pos_label)) == repr((labels, positive))


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda: options.thread_count(0), "cannot be 0"),
        (lambda: options.thread_count(1.5), "whole number"),
        (lambda: options.fraction(95, "level"), "For 95%, give 0.95"),
        (lambda: options.flag("yes", "stratify"), "True or False"),
        (lambda: options.seed_from(-1), "at least 0"),
    ],
)
def test_bad_options(check, message):
    with pytest.raises(fe.InputError, match=message):
        check()
