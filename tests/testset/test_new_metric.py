"""A ranking metric that is defined here alone works on every route."""

import numpy as np
import pytest

import fasteval as fe
from fasteval._metrics import areas, names
from fasteval._metrics.ranking import Binning, RankingDefinition
from tests.counts.common import close

BARE = {
    "key": "gini",
    "meaning": "Twice the AUC, less 1",
    "bounds": (-1.0, 1.0),
    "compute": lambda sweep: 2 * sweep.area() - 1,
}
BOUNDED = BARE | {
    "binning": Binning(
        errors=lambda tp, fp: np.diff(tp) * np.diff(fp) / (tp[-1] * fp[-1]),
        influence=lambda ranking, totals: 2 * areas.auc_influence(ranking, totals),
    )
}


@pytest.mark.parametrize("definition", [BARE, BOUNDED], ids=["bare", "bounded"])
@pytest.mark.parametrize("n", [600, 30_000])
@pytest.mark.parametrize("design", ["rows", "groups", "sample_weight", "by"])
@pytest.mark.parametrize("is_partitioned", [False, True])
def test_it_runs_through_every_route(definition, n, design, is_partitioned, monkeypatch):
    monkeypatch.setitem(names.DEFINITIONS, "gini", RankingDefinition(**definition))
    rng = np.random.default_rng(0)
    y = rng.random(n) < 0.4
    old, new = rng.normal(size=(2, n)) + y
    columns = {"groups": rng.integers(0, n // 4, n), "by": rng.integers(0, 2, n)}
    columns["sample_weight"] = rng.uniform(0.5, 2, n)
    exact = fe.evaluate(
        y,
        y_score=old,
        metrics="roc_auc",
        n_resamples=0,
        sample_weight=columns["sample_weight"] if design == "sample_weight" else None,
    )["roc_auc"].value
    if is_partitioned:
        da = pytest.importorskip("dask.array")
        y, old, new = (da.from_array(own, n // 3) for own in (y, old, new))
        columns = {name: da.from_array(own, n // 3) for name, own in columns.items()}
    options = {"metrics": ["gini", "roc_auc"], "n_resamples": 256, "rng": 0}
    options |= {} if design == "rows" else {design: columns[design]}
    alone = fe.evaluate(y, y_score=old, **options)
    paired = fe.compare(y, y_score={"old": old, "new": new}, **options)

    for gini in (alone["gini"], paired["new", "gini"].baseline_estimate):
        assert abs(gini.value - (2 * exact - 1)) <= gini.error_bound + 1e-12
        assert gini.low < gini.value < gini.high
        assert ("bins" in gini.method) == (definition is BOUNDED and n > 20_000)
    assert alone["gini"].replicates == close(2 * alone["roc_auc"].replicates - 1)
    assert paired["new", "gini"].replicates == close(2 * paired["new", "roc_auc"].replicates)
