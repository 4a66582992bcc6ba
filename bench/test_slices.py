"""A search of 8 columns of 2 to 40 values, singly and in pairs, in which two slices are planted."""

import timeit

import numpy as np
import pyarrow as pa
import pytest

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio
from bench.slices_coverage import WIDTHS, rows_in

PLANTED = ({"c5": 3}, {"c2": 1, "c4": 2})
FLOOR_OF_LOSSES, MOST_AUC_TIMES = 10, 5


def planted(n, rng, users=None):
    """With `users`, half of the features are each user's own."""
    features = {f"c{i}": rng.integers(width, size=n) for i, width in enumerate(WIDTHS)}
    if users is not None:
        features |= {name: features[name][users] for name in list(features)[1::2]}
    return features, np.any([rows_in(own, features) for own in PLANTED], axis=0)


def named(slices):
    return tuple({name: int(value) for name, value in own.where.items()} for own in slices)


def timed(found, title, ours, peer, repeat):
    times = (min(timeit.repeat(own, number=1, repeat=repeat)) for own in (ours, peer.run))
    found.on_tables.append(ratio := Ratio(Case(title, None, 0, ours, (peer,)), peer, *times))
    assert not ratio.is_short, f"{ratio.times:.3g} x"


def test_losses(found):
    sliceline = pytest.importorskip("sliceline")
    rng = np.random.default_rng(0)
    features, is_bad = planted(100_000, rng)
    losses, table = rng.exponential(1 + is_bad), np.column_stack(list(features.values()))

    def ours():
        return fe.find_slices(y_score=losses, metric="mean_loss", features=features, rng=0)

    def theirs():
        # With an alpha of 0.98 or less, it misses the smaller slice.
        return sliceline.Slicefinder(alpha=0.99, k=10, max_l=2, verbose=False).fit(table, losses)

    listed = [
        {name: int(value) for name, value in zip(features, own, strict=True) if value is not None}
        for own in theirs().top_slices_
    ]
    assert named(ours()) == PLANTED
    assert all(own in listed for own in PLANTED)
    peer = Peer("sliceline", "sliceline", theirs, FLOOR_OF_LOSSES)
    timed(found, "Slices of a loss, 100,000 rows", ours, peer, 3)


@pytest.mark.parametrize("kind", ["codes", "text", "users"])
def test_two_aucs(kind, found):
    metrics = pytest.importorskip("sklearn.metrics")
    rng, n = np.random.default_rng(0), 4_000_000
    users = rng.integers(n // 10, size=n) if kind == "users" else None
    features, is_bad = planted(n, rng, users)
    truth, shared = rng.random(n) < 0.3, rng.normal(size=n)
    scores = {
        name: skill * truth + 0.8 * shared + 0.6 * rng.normal(size=n)
        for name, skill in (("old", 1.5), ("new", np.where(is_bad, 1.3, 1.5)))
    }
    inside = rows_in(PLANTED[0], features)
    if kind == "text":
        features = {name: pa.array(own).cast(pa.string()) for name, own in features.items()}

    def ours():
        options = {"baseline": "old", "metric": "roc_auc", "groups": users, "rng": 0}
        return fe.find_slices(truth, y_score=scores, features=features, **options)

    def theirs(rows=slice(None)):
        old, new = (metrics.roc_auc_score(truth[rows], own[rows]) for own in scores.values())
        return new - old

    slices = ours()
    assert named(slices) == PLANTED
    assert slices[0].value == pytest.approx(theirs(inside), rel=1e-9)
    peer = Peer("scikit-learn, the two AUCs alone", "sklearn", theirs, 1 / MOST_AUC_TIMES)
    timed(found, f"Slices of two models' AUCs, 4,000,000 rows, with {kind}", ours, peer, 1)
