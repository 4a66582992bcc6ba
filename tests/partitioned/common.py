"""Columns cut into partitions, and the comparison of their results with those in memory."""

import math
import warnings
from itertools import pairwise

import numpy as np
import pytest

from fasteval._inputs.partitioned import Batches

AREAS = ["roc_auc", "roc_auc@max_fpr=0.1", "average_precision"]


def rows(n, seed=0):
    random = np.random.default_rng(seed)
    y = (random.random(n) < 0.3).astype(int)
    groups = random.integers(0, n // 10, n)
    score = random.normal(size=n) + 1.2 * y + random.normal(size=n // 10)[groups] * y
    return {
        "y_true": y,
        "y_score": score,
        "groups": groups,
        "sample_weight": random.exponential(size=n) * (random.random(n) < 0.9),
        "frequency": random.integers(0, 4, n),
        "by": np.array(["north", "south"])[random.integers(0, 2, n)],
    }


def pick(columns, *names):
    return {name: columns[name] for name in ("y_true", "y_score", *names)}


def each_column(change, columns):
    return {
        name: each_column(change, column) if isinstance(column, dict) else change(column)
        for name, column in columns.items()
    }


def edges_for(n):
    """Uneven partitions, of which one is empty and one has a single row."""
    return [0, n // 5, n // 5, n // 5 + 1, n // 2, n]


def as_batches(columns, edges=None, on_pass=lambda: None):
    table = {}

    def read():
        on_pass()
        for start, stop in pairwise(edges or edges_for(len(columns["y_true"]))):
            yield {key: column[start:stop] for key, column in table.items()}

    def add(column):
        key = str(len(table))
        table[key] = column
        return batches.column(key)

    batches = Batches(read)
    return each_column(add, columns)


def as_arrays(columns):
    da = pytest.importorskip("dask.array")
    sizes = tuple(np.diff(edges_for(len(columns["y_true"]))).tolist())
    return each_column(lambda c: da.from_array(c, chunks=(sizes, *[1] * (c.ndim - 1))), columns)


def as_series(columns):
    """Each is cut in its own way, into pieces whose lengths Dask does not know."""
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    counts = iter([3, 2, 1, 4] * 3)

    def convert(column):
        frame = pd.Series(column) if column.ndim == 1 else pd.DataFrame(column)
        return dd.from_pandas(frame, npartitions=next(counts))

    return each_column(convert, columns)


def call(function, columns, **options):
    """Warnings are left to be read from the result."""
    others = {name: column for name, column in columns.items() if name != "y_true"}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="tests")
        return function(columns["y_true"], **others, **options)


def assert_agree(found, expected, spread=None, slack=1e-12):
    """Values lie within their bounds, and standard errors within a share `spread`."""
    expected = list(expected)
    assert any(math.isfinite(exact.value) for exact in expected)
    assert not spread or any(exact.low < exact.high for exact in expected)
    for own, exact in zip(found, expected, strict=True):
        for name in ("metric", "segment", "n", "n_positive"):
            assert getattr(own, name) == getattr(exact, name)
        assert 0 <= own.error_bound < 1, own.metric
        assert math.isnan(own.low) == math.isnan(exact.low), own.metric
        bound = own.error_bound + slack
        assert own.value == pytest.approx(exact.value, abs=bound, rel=0, nan_ok=True), own.metric
        if spread and not math.isnan(exact.value):
            assert own.error_bound <= 0.05 * own.standard_error, own.metric
            assert own.standard_error == pytest.approx(exact.standard_error, rel=spread), own.metric
            reach = 8 * spread * exact.standard_error + own.error_bound
            bounds = pytest.approx((exact.low, exact.high), abs=reach, rel=0, nan_ok=True)
            assert (own.low, own.high) == bounds, own.metric


def assert_identical(found, expected):
    assert any(row.low < row.high or not len(row.replicates) for row in found)
    assert found.to_json() == expected.to_json()
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(own.replicates, other.replicates)
