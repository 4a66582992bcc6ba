"""docs/default-interval.md, written out in plain NumPy with the constants of its table."""

import re
from fractions import Fraction
from pathlib import Path
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

import fasteval as fe

PAGE = (Path(__file__).parents[2] / "docs" / "default-interval.md").read_text(encoding="utf-8")
TABLE = dict(re.findall(r"^\| `(\w+)` \| ([\d./]+) \|", PAGE, re.MULTILINE))
C = SimpleNamespace(**{name: float(Fraction(text)) for name, text in TABLE.items()})
Z = NormalDist().inv_cdf(0.975)


def roc_auc(y, p):
    return np.mean(np.sign(p[y, None] - p[~y]) + 1) / 2


def average_precision(y, p):
    above = p >= p[y, None]
    return np.mean((above & y).sum(axis=1) / above.sum(axis=1))


def ks(y, p):
    above = p >= p[:, None]
    return abs(above[:, y].mean(axis=1) - above[:, ~y].mean(axis=1)).max()


def f1(y, p):
    return 2 * (y & (p >= 0.5)).sum() / (y.sum() + (p >= 0.5).sum())


LOSSES = {
    "log_loss": lambda y, p: -np.log(np.where(y, p, 1 - p)),
    "brier": lambda y, p: (y - p) ** 2,
}
MEANS = LOSSES | {"mean": lambda y, p: p}
METRICS = {own.__name__: own for own in (roc_auc, average_precision, ks, f1)}
METRICS |= {name: lambda y, p, each=each: each(y, p).mean() for name, each in MEANS.items()}


def sizes(metric, y, units):
    """The rows, the units and Kish's size."""
    sides = [y | ~y] if metric in MEANS else [y, ~y]
    counts = [np.unique(units[side], return_counts=True)[1] for side in sides]
    return np.min(
        [(own.sum(), len(own), own.sum() ** 2 / (own**2).sum()) for own in counts], axis=0
    )


def shape(statistic, units):
    values = np.array([statistic(units != unit) for unit in np.unique(units)])
    u = values.mean() - values
    u /= np.sqrt((u**2).sum())
    return (u**3).sum(), max((u**4).sum() - 3 / (len(u) + 1), 0)


def mid_ranks(p):
    return np.mean(np.sign(p[:, None] - p), axis=1) / 2


def clustering(y, groups, p):
    e = mid_ranks(p)
    e -= np.where(y, e[y].mean(), e[~y].mean())
    is_pair = (groups[:, None] == groups) & (y[:, None] == y) & ~np.eye(len(y), dtype=bool)
    one, other = np.nonzero(is_pair)
    return max(e[one] @ e[other] / (e[one] @ e[one]), 0) ** 3


def unseen_mistake(metric, y, a, c, ends):
    weight = C.m2 if metric in ("roc_auc", "f1") else C.m1
    found = [weight * min(abs(end - c), 1) for end in ends]
    if metric == "log_loss":
        x = LOSSES[metric](~y, a)
        found[1] = C.m1 * (x**2).sum() / x.sum()
    return found


def unseen_change(metric, y, a, b):
    if metric == "f1":
        return [C.m1] * 2
    sides = [abs(mid_ranks(b) - mid_ranks(a))] * 2
    if loss := LOSSES.get(metric):
        changes = np.concatenate([loss(truth, b) - loss(truth, a) for truth in (y, ~y)])
        sides = [np.maximum(-changes, 0), np.maximum(changes, 0)]
    found = [C.a1 * (x**2).sum() / x.sum() + C.a2 * x.max() ** 3 / (x**2).sum() for x in sides]
    found = np.minimum(found, np.inf if metric == "log_loss" else 1)
    return C.a3 * np.sqrt(found) if metric == "average_precision" else found


def bounds(metric, replicates, y, groups, a, b=None):
    """Of model a's own value or, given b, of b's less a's."""
    is_own, is_rough, function = b is None, metric == "ks", METRICS[metric]

    def statistic(rows):
        first = function(y[rows], a[rows])
        return first if is_own else function(y[rows], b[rows]) - first

    top = {"log_loss": np.inf, "brier": 2}.get(metric, 1)
    low, high = (0 if is_own else -top), top
    units = np.arange(len(y)) if groups is None else groups
    n_rows, n_units, n = sizes(metric, y, units)
    skewness, kurtosis = (0, 0) if is_rough else shape(statistic, units)
    v, s, inverse = statistic(slice(None)), replicates.std(ddof=1), C.k * kurtosis
    c = np.clip(v - (C.b1 * is_own if is_rough else 1) * (replicates.mean() - v), low, high)
    if is_rough and not is_own:
        s = np.maximum(s, (np.quantile(replicates, [0.025, 0.975]) - v) * [-1, 1] / Z)
    if groups is not None:
        s *= np.sqrt(n / (n - 1))
        inverse += (1 + C.e * (1 - n / n_units)) / (n - 1)
    df = max(1 / max(inverse, 1e-12), C.f)
    t = np.sqrt(df * np.expm1((Z * (8 * df + 3) / (8 * df + 1)) ** 2 / df))
    by_range, by_skew = 0, np.max(s) * skewness
    if is_own and low < c < high:
        by_range = s**2 / max(c - low, s) - s**2 / max(high - c, s)
    p = C.g * np.array([max(-by_range, -by_skew), max(by_range, by_skew)])
    if is_own and is_rough:
        p[0] = max(p[0], C.g * s**2 / max(c, s))
    if metric == "mean":
        largest = np.ptp(a) if is_own else abs(b - a).max()
        unseen = largest * np.maximum(C.a1, C.a2 * skewness * np.array([-1, 1]))
        unseen = np.maximum(unseen, [C.m1 * v, 0] if is_own else C.m1 * max(a.mean(), b.mean()))
    elif is_own:
        unseen = unseen_mistake(metric, y, a, c, (low, high))
    else:
        unseen = unseen_change(metric, y, a, b)
    m, rho = n_rows / n_units, 1
    if groups is not None and np.max(s) > 1e-12:
        rho = max(clustering(y, groups, own) for own in (a, b) if own is not None)
    step = np.divide(unseen, n * m / (1 + (m - 1) * rho))
    onset = C.o2 if metric in ("f1", "ks") and not is_own else C.o1
    w = np.minimum(p, 0) + np.maximum(p, step / (1 + (onset * s / step) ** 4))
    down, up = Z**2 * w / 2 + np.sqrt((Z**2 * w / 2) ** 2 + t**2 * s**2)
    return max(min(v, c) - down, low), min(max(v, c) + up, high)


def test_the_table_is_short():
    assert len(TABLE) <= 15


@pytest.mark.parametrize("is_grouped", [False, True], ids=["rows", "groups"])
@pytest.mark.parametrize(("shift", "noise", "n_damaged"), [(1, 1, 0), (4, 1, 0), (2, 0.02, 3)])
def test_the_page_gives_the_same_bounds(shift, noise, n_damaged, is_grouped):
    rng = np.random.default_rng(shift)
    y = rng.random(150) < 0.35
    groups = rng.integers(30, size=150) if is_grouped else None
    shared = rng.normal(size=30)[groups] if is_grouped else 0
    logits = shift * (y - 0.5) + shared + rng.normal(0, 0.6, 150) + rng.normal(0, noise, (2, 150))
    a, b = 1 / (1 + np.exp(-logits))
    b[np.flatnonzero(y)[:n_damaged]] = 0.001
    given = {"y_score": {"a": a, "b": b}, "groups": groups, "n_resamples": 256, "rng": 0}
    for d in fe.compare(y, **given, threshold=0.5, metrics=list(METRICS)):
        for found, models in ((d.baseline_estimate, [a]), (d.model_estimate, [b]), (d, [a, b])):
            expected = bounds(d.metric, found.replicates, y, groups, *models)
            assert (found.low, found.high) == pytest.approx(expected, abs=1e-7), d.metric


@pytest.mark.parametrize("metric", ["accuracy", "recall", "f1", "roc_auc"])
def test_copies_within_groups_do_not_make_a_flawless_model_surer(metric):
    def lows(n_copies):
        groups = np.arange(60).repeat(n_copies)
        y = groups % 2
        given = {"y_score": {"a": y * 1.0, "b": y * 1.0}, "threshold": 0.5, "groups": groups}
        (d,) = fe.compare(y, **given, metrics=metric, rng=0)
        return d.model_estimate.low, d.low

    assert lows(20) == pytest.approx(lows(2))
    assert np.less(lows(20), (0.97, -0.03)).all()


def test_covers_when_whole_groups_fail():
    """Each of 50 patients has 20 images, which are all right or all wrong."""
    groups, chance, covered = np.arange(50).repeat(20), 0.03, 0
    y = groups % 2
    for n_wrong in range(10):
        called = np.where(groups < n_wrong, 1 - y, y)
        (e,) = fe.evaluate(y, y_pred=called, groups=groups, metrics="accuracy", rng=0)
        covered += binom.pmf(n_wrong, 50, chance) * (e.low <= 1 - chance <= e.high)
    assert covered >= 0.95


@pytest.mark.parametrize("kind", ["scores", "labels", "classes", "multilabel", "frequency"])
def test_copies_within_groups_do_not_make_a_strong_model_surer(kind):
    rng = np.random.default_rng(0)
    y, metrics, options = rng.random(80) < 0.4, ["roc_auc", "brier", "log_loss"], {}
    if kind == "multilabel":
        y, metrics = rng.random((80, 3)) < 0.4, ["roc_auc_macro", "brier"]
        options = {"multilabel": True}
    p = 1 / (1 + np.exp(-3 * (3.5 * (y - 0.5) + rng.normal(size=y.shape))))
    given = {"y_score": p}
    if kind == "labels":
        given, metrics = {"y_pred": p > 0.5}, ["accuracy", "f1"]
    elif kind == "classes":
        y, metrics = rng.integers(3, size=80), ["roc_auc_macro", "log_loss"]
        odds = np.exp(2 * (3.5 * np.eye(3)[y] + rng.normal(size=(80, 3))))
        given = {"y_score": odds / odds.sum(axis=1, keepdims=True)}

    def bounds_with(n_copies):
        rows = np.arange(80).repeat(1 if kind == "frequency" else n_copies)
        columns = {name: own[rows] for name, own in given.items()}
        if kind == "frequency":
            columns["frequency"] = np.full(80, n_copies)
        ev = fe.evaluate(y[rows], **columns, groups=rows, metrics=metrics, rng=0, **options)
        return np.array([(e.low, e.high) for e in ev])

    np.testing.assert_allclose(bounds_with(12), bounds_with(1), rtol=0.01)


@pytest.mark.large
def test_an_accumulator_allows_for_whole_groups_as_evaluate_does():
    groups = np.arange(60).repeat(20_000)
    y = groups % 2
    given = {"y_pred": np.where(groups < 2, 1 - y, y), "groups": groups}
    acc = fe.Accumulator(metrics="accuracy", rng=0)
    acc.update(y, **given)
    (folded,), (held,) = acc.result(), fe.evaluate(y, **given, metrics="accuracy", rng=0)
    assert folded.low == pytest.approx(held.low, abs=0.005)


@pytest.mark.parametrize("n", [50, 100, 300])
def test_covers_grades_that_rarely_fail_outright(n):
    rng, chance = np.random.default_rng(n), 1.5 / n
    grades = rng.beta(90, 10, 300 * n)
    models = {"old": grades, "new": np.where(rng.random(300 * n) < chance, 0, grades)}
    by = np.arange(300).repeat(n)
    _, *found = fe.compare(y_score=models, metrics="mean", by=by, n_resamples=256, rng=0)
    own = [d.model_estimate.low <= 0.9 * (1 - chance) <= d.model_estimate.high for d in found]
    assert np.mean(own) >= 0.93
    assert np.mean([d.low <= -0.9 * chance <= d.high for d in found]) >= 0.93
