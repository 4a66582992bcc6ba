"""The AUC within 1,000,000 groups, with its interval, beside the value alone through Polars."""

import timeit

import numpy as np
import pytest

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio

FLOOR = 1
N_GROUPS, N_ROWS = 1_000_000, 10_000_000


@pytest.mark.parametrize("layout", ["shuffled", "in order", "hashed"])
def test_group_auc(layout, found):
    pl = pytest.importorskip("polars")
    rng = np.random.default_rng(0)
    users = np.arange(N_ROWS) % N_GROUPS
    users = np.sort(users) if layout == "in order" else rng.permutation(users)
    truth = rng.random(N_ROWS) < 0.3
    scores = rng.normal(size=N_ROWS) + truth + rng.normal(size=N_GROUPS)[users]
    if layout == "hashed":
        users = rng.integers(2**62, size=N_GROUPS)[users]
    frame = pl.DataFrame({"user": users, "truth": truth, "score": scores})

    def ours():
        return fe.evaluate(truth, y_score=scores, groups=users, metrics="group_auc")["group_auc"]

    def theirs():
        size, positives = pl.col("size"), pl.col("positives")
        area = (pl.col("ranks") - positives * (positives + 1) / 2) / positives / (size - positives)
        return (
            frame.lazy()
            .group_by("user")
            .agg(
                size=pl.len(),
                positives=pl.col("truth").sum(),
                ranks=(pl.col("score").rank() * pl.col("truth")).sum(),
            )
            .filter(positives > 0, positives < size)
            .select((area * size).sum() / size.sum())
            .collect()
            .item()
        )

    estimate = ours()
    assert estimate.low < estimate.value == pytest.approx(theirs(), rel=1e-9)
    peer = Peer("Polars, value alone", "polars", theirs, FLOOR)
    case = Case(f"AUC within 1,000,000 groups, {layout}", None, 0, ours, (peer,))
    times = (min(timeit.repeat(own, number=1, repeat=3)) for own in (ours, theirs))
    found.on_tables.append(ratio := Ratio(case, peer, *times))
    assert not ratio.is_short, f"{ratio.times:.3g} x"
