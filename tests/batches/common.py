import pickle
import warnings

import numpy as np

import fasteval as fe


def fed(columns, size=300, rows=None, **options):
    rows = np.arange(len(next(iter(columns.values())))) if rows is None else rows
    acc = fe.Accumulator(**{"rng": 0, "n_jobs": 1} | options)
    for start in range(0, len(rows), size):
        acc.update(**{name: own[rows[start : start + size]] for name, own in columns.items()})
    return acc


def on_workers(columns, n_workers=3, **options):
    """Consecutive shares of the rows, each sent as a pickle, and merged from the last."""
    shares = np.array_split(np.arange(len(next(iter(columns.values())))), n_workers)
    sent = [pickle.dumps(fed(columns, rows=rows, **options)) for rows in shares]
    return sum(map(pickle.loads, sent[::-1]))


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=fe.StatisticalWarning):
        return function(*arguments, **options)


def risks(n, seed=0, prevalence=0.3):
    rng = np.random.default_rng(seed)
    truth = (rng.random(n) < prevalence).astype(int)
    return {"y_true": truth, "y_score": 1 / (1 + np.exp(1 - 1.2 * truth - rng.normal(size=n)))}


def sorted_by(columns, *names):
    order = np.lexsort([columns[name] for name in names[::-1]])
    return {name: own[order] for name, own in columns.items()}


def assert_same_values(found, expected):
    assert [(e.metric, e.segment) for e in found] == [(e.metric, e.segment) for e in expected]
    for ours, theirs in zip(found, expected, strict=True):
        slack = (ours.error_bound or 0) + 1e-10
        np.testing.assert_allclose(ours.value, theirs.value, atol=slack, err_msg=ours.metric)
        assert (ours.n, ours.n_positive) == (theirs.n, theirs.n_positive)
