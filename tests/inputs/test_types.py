"""Every numeric type, memory layout and container gives the same answer."""

import array
import datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import fasteval as fe
from tests import oracles
from tests.counts.common import points

Y, P = [0, 1, 1, 0, 1, 0], [0, 1, 0, 1, 1, 0]
S, W = [3, 120, 3, 0, 127, 9], [100, 120, 1, 2, 127, 110]
DTYPES = [*"i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 g O".split(), ">i2", ">u8", ">f4", ">f8"]  # noqa: SIM905


def frozen(values):
    values = np.array(values)
    values.flags.writeable = False
    return values


def unaligned(values):
    return np.frombuffer(b"\0" + np.array(values, float).tobytes(), float, offset=1)


def library(module, make):
    return lambda values: make(pytest.importorskip(module), values)


WITH_GAPS = {
    "list": list,
    "objects": lambda v: np.array(v, object),
    "masked": lambda v: np.ma.array(
        [next(filter(None, v)) if x is None else x for x in v], mask=[x is None for x in v]
    ),
    "pandas nullable": library(
        "pandas", lambda pd, v: pd.Series(pd.array(v), range(len(v), 0, -1))
    ),
    "pandas array": library("pandas", lambda pd, v: pd.array(v)),
    "pandas categorical": library("pandas", lambda pd, v: pd.Series(pd.array(v), dtype="category")),
    "pandas frame": library("pandas", lambda pd, v: pd.DataFrame({"a": pd.array(v)})),
    "polars": library("polars", lambda pl, v: pl.Series(v)),
    "polars frame": library("polars", lambda pl, v: pl.DataFrame({"a": v})),
    "arrow": library("pyarrow", lambda pa, v: pa.array(v)),
    "arrow chunks": library("pyarrow", lambda pa, v: pa.chunked_array([v[:2], v[2:]])),
    "arrow dictionary": library("pyarrow", lambda pa, v: pa.array(v).dictionary_encode()),
    "arrow dictionary chunks": library(
        "pyarrow", lambda pa, v: pa.chunked_array([v[:2], v[2:]]).dictionary_encode()
    ),
    "arrow table": library(
        "pyarrow", lambda pa, v: pa.table([pa.array(v).dictionary_encode()], "a")
    ),
}
FORMS = {
    **{dtype: lambda v, dtype=dtype: np.array(v, dtype) for dtype in DTYPES},
    **WITH_GAPS,
    "tuple": tuple,
    "array module": lambda v: array.array("h", v),
    "decimals": lambda v: list(map(Decimal, v)),
    "fractions": lambda v: list(map(Fraction, v)),
    "read-only": frozen,
    "strided": lambda v: np.repeat(np.array(v, np.uint8), 2)[::2],
    "reversed": lambda v: np.array(v[::-1], float)[::-1],
    "unaligned": unaligned,
    "one column": lambda v: np.array(v)[:, None],
}


@pytest.mark.parametrize("form", FORMS)
def test_same_answer_and_inputs_untouched(form):
    y, p, s, w = columns = [FORMS[form](values) for values in (Y, P, S, W)]
    assert fe.confusion_matrix(y, p).matrix.tolist() == [[2, 1], [1, 2]]
    cm = fe.confusion_matrix(y, p, sample_weight=w)
    assert cm.matrix.tolist() == [[210, 2], [1, 247]]
    assert (cm.labels, cm.pos_label) == ([0, 1], 1)
    assert points(fe.roc_curve(y, s)) == oracles.curve_points(Y, S)
    assert points(fe.roc_curve(y, s, sample_weight=w)) == oracles.curve_points(Y, S, W)
    assert [np.ravel(np.asarray(column)).tolist() for column in columns] == [Y, P, S, W]
    if form in DTYPES:
        assert all(column.flags.writeable for column in columns)


@pytest.mark.parametrize("form", WITH_GAPS)
@pytest.mark.parametrize("pair", [(0, 1), ("a", "b"), (False, True), (2**60, 2**60 + 1)], ids=str)
def test_missing_labels(form, pair):
    a, b = pair
    y, p = WITH_GAPS[form]([a, b, None, b, None]), [a, b, a, a, b]
    with pytest.raises(fe.InputError, match=r"`y_true` has 2 missing values, .* position 2\."):
        fe.confusion_matrix(y, p)
    cm = fe.confusion_matrix(y, p, nan_policy="omit")
    assert (cm.labels, cm.matrix.tolist(), cm.n_omitted) == ([a, b], [[1, 0], [1, 1]], 2)


@pytest.mark.parametrize("form", WITH_GAPS)
@pytest.mark.parametrize("pair", [(0.25, 0.5), (1, 2), (2**60, 2**60 + 1)], ids=str)
def test_missing_scores(form, pair):
    low, high = pair
    y, scores = [0, 1, 0, 1], WITH_GAPS[form]([low, high, None, high])
    with pytest.raises(fe.InputError, match=r"`y_score` has 1 missing value, .* position 2\."):
        fe.roc_curve(y, scores)
    curve = fe.roc_curve(y, scores, nan_policy="omit")
    assert (points(curve), curve.n_omitted) == ([(np.inf, 0, 0), (high, 2, 0), (low, 2, 1)], 1)


def test_a_mask_changes_neither_the_precision_nor_the_data():
    data = 1 + np.arange(3) * np.finfo(np.longdouble).eps
    scores = np.ma.array(data.copy(), mask=[0, 0, 1])
    for column in (scores, [*data[:2], None]):
        assert fe.roc_curve([0, 1, 0], column, nan_policy="omit").metric("roc_auc") == 1
    assert np.array_equal(scores.data, data)


def test_nan_among_text_is_missing():
    with pytest.raises(fe.InputError, match="1 missing value"):
        fe.confusion_matrix(["a", float("nan")], ["a", "a"])


def test_signed_zeros_tie():
    assert points(fe.roc_curve([0, 1], [-0.0, 0.0])) == [(np.inf, 0, 0), (0, 1, 1)]
    assert fe.confusion_matrix([-0.0, 0.0, 1], [0, 0, 1]).matrix.tolist() == [[2, 0], [0, 1]]


@pytest.mark.parametrize("low", [2**53, -(2**63), 2**63 - 2, 2**63 - 1, 2**64 - 2])
def test_integer_scores_that_a_double_would_round(low):
    curve = fe.roc_curve([0, 1], [low, low + 1])
    assert curve.metric("roc_auc") == 1
    assert curve.best_threshold().threshold == low + 1


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-128, 0, 127], np.int8),
        np.array([0, 1, 255], np.uint8),
        np.array([-(2**63), 0, 2**63 - 1]),
        np.array([0, 2**64 - 2, 2**64 - 1], np.uint64),
        np.array([-60_000, 2048, 2050], np.float16),
        np.array([2**24, 2**24 + 2, 2**24 + 4], np.float32),
        np.array([0, 2, 3], np.longdouble),
        np.array(["!", "a", "é"]),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_at_the_ends_of_their_type(labels):
    cm = fe.confusion_matrix(labels[[2, 0, 1, 2]], labels[[2, 1, 1, 0]])
    assert cm.matrix.tolist() == [[0, 1, 0], [0, 1, 0], [1, 0, 1]]
    assert cm.labels == labels.tolist()
    assert {type(label) for label in cm.labels} <= {int, str}


def test_more_classes_than_a_byte_holds():
    y = np.arange(300)
    assert np.array_equal(fe.confusion_matrix(y, y[::-1]).matrix, np.eye(300)[::-1])


def test_dates_stay_dates():
    days = np.array(["2020-01-01", "2020-01-02"], "M8[ns]")
    assert fe.confusion_matrix(days, days).labels == [datetime.datetime(2020, 1, d) for d in (1, 2)]


@pytest.mark.parametrize("gap", [None, np.nan])
@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize("form", ["list", "series of lists", "series of arrays"])
def test_a_missing_row_among_lists(form, at, gap):
    rows = list(map(np.array if "arrays" in form else list, [[1, 0], [0, 0]]))
    truth = [[1, 1], [0, 1]]
    rows.insert(at, gap)
    truth.insert(at, [1, 1])
    rows = rows if form == "list" else pytest.importorskip("pandas").Series(rows)
    options = {"y_pred": rows, "multilabel": True, "metrics": "recall_micro", "n_resamples": 0}
    with pytest.raises(fe.InputError, match=f"missing values, the first at position {at}"):
        fe.evaluate(truth, **options)
    found = fe.evaluate(truth, **options, nan_policy="omit")
    assert (found["recall_micro"].value, found.n_omitted) == (1 / 3, 1)


def test_booleans_viewed_from_any_bytes():
    y = np.array([0, 2, 1, 255], np.uint8).view(bool)
    assert fe.confusion_matrix(y, y[::-1]).matrix.tolist() == [[0, 1], [1, 2]]


def test_unused_categories_are_not_classes():
    pd = pytest.importorskip("pandas")
    y = pd.Categorical(["b", "a"], categories=["z", "b", "a"])
    assert fe.confusion_matrix(y, ["b", "b"]).matrix.tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("form", ["objects", "pandas nullable", "polars", "arrow"])
def test_labels_argument_in_any_container(form):
    assert fe.confusion_matrix(Y, P, labels=FORMS[form]([1, 0])).labels == [1, 0]


def test_a_pandas_column_may_be_called_column_names():
    pd = pytest.importorskip("pandas")
    truth = pd.DataFrame({"column_names": Y})
    compared = fe.compare(Y, y_pred=truth.assign(other=Y), metrics="accuracy", n_resamples=0)
    assert compared["other", "accuracy"].baseline == "column_names"
    assert fe.confusion_matrix(truth, P).matrix.tolist() == [[2, 1], [1, 2]]
    by = {"column_names": list("aaabbb"), "site": list("xxxyyy")}
    of_frame, of_dict = (
        fe.evaluate(Y, y_pred=P, metrics="accuracy", by=own, n_resamples=0).to_dicts()
        for own in (pd.DataFrame(by), by)
    )
    np.testing.assert_equal(of_frame, of_dict)
