import warnings

import numpy as np
import pytest

import fasteval as fe


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-12, nan_ok=True)


def value_of(result, metric):
    """The metric, after checking that it warns exactly when it is undefined."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        value = result.metric(metric)
    expected = [fe.UndefinedMetricWarning] if np.isnan(value).any() else []
    assert [warning.category for warning in caught] == expected, metric
    return value


def quiet_curve(*args, **options):
    """A curve of data that may hold one class only."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fe.UndefinedMetricWarning)
        return fe.roc_curve(*args, **options)


def points(curve):
    cm = curve.confusion
    return list(zip(curve.thresholds.tolist(), cm.tp.tolist(), cm.fp.tolist(), strict=True))
