"""Precision-recall, calibration and decision curves, with their bands."""

import pickle

import numpy as np
import pytest

import fasteval as fe
from tests.partitioned.common import as_batches
from tests.testset.common import curves, design, observed_weights, quiet, row_resamples
from tests.testset.test_calibration import lowess, near, risks

pytestmark = quiet

KINDS = ["precision_recall", "calibration", "decision"]
AT = np.array([0.5, 0.15, 0.3])
DESIGNS = ["plain", "frequency stratify", "groups sample_weight frequency"]


def by_definition(kind, y, p, weights, n=None):
    """Shape (resamples, points)."""
    if kind == "calibration":
        return np.array([lowess(y, p, w, AT, n) for w in weights])
    if kind == "decision":
        gains = (p[:, None] >= AT) * np.where(y[:, None], 1, -AT / (1 - AT))
        return weights @ gains / weights.sum(axis=1, keepdims=True)
    found = []
    for tp, fp in zip(*curves(y, p, weights)[1:], strict=True):
        wanted = AT * tp[-1] * (1 - 1e-12)
        after = tp.searchsorted(wanted)
        part = (wanted - tp[after - 1]) / (tp[after] - tp[after - 1])
        found.append(wanted / (wanted + fp[after - 1] + part * (fp[after] - fp[after - 1])))
    return np.array(found)


@pytest.mark.parametrize("names", DESIGNS)
@pytest.mark.parametrize("kind", KINDS)
def test_against_resampling_the_rows(kind, names):
    y, p = risks(500)
    p, options = p.round(2), design(names, y)
    n = int(np.sum(options.get("frequency", 500)))
    found = fe.evaluate(y, y_score=p, rng=0, **options).curve(kind, AT)
    assert found.x.tolist() == AT.tolist()
    assert found.value == near(
        by_definition(kind, y, p, [observed_weights(options, 500)] * np.ones(1), n)[0]
    )
    resampled = by_definition(kind, y, p, row_resamples(y, options, 300), n)
    for bound, sign in ((found.low, -1), (found.high, 1)):
        expected = np.quantile(resampled, 0.5 + sign * 0.475, axis=0)
        assert (abs(bound - expected) < 0.7 * resampled.std(axis=0)).all()


def test_precision_is_that_of_scikit_learn():
    curve = pytest.importorskip("sklearn.metrics").precision_recall_curve
    y, p = risks(300)
    precision, recall, _ = (own[::-1] for own in curve(y, p))
    recalls, first = np.unique(recall, return_index=True)
    found = fe.evaluate(y, y_score=p, n_resamples=0).curve("precision_recall", recalls[1:])
    assert found.value == near(precision[first[1:]])
    assert found.method == "none"
    assert np.isnan(found.low).all()


def test_net_benefit_is_that_of_dcurves():
    dcurves, pd = pytest.importorskip("dcurves"), pytest.importorskip("pandas")
    y, p = risks(300)
    found = fe.evaluate(y, y_score=p, n_resamples=0).curve("decision")
    table = dcurves.dca(pd.DataFrame({"y": y, "p": p}), "y", ["p"], thresholds=found.x)
    assert found.x.tolist() == [step / 100 for step in range(1, 100)]
    assert found.value == near(table[table["model"] == "p"]["net_benefit"].to_numpy())


def test_the_curves_are_those_of_the_metrics():
    y, p = risks(300)
    p = p.round(1).astype(np.float32)
    ev = fe.evaluate(y, y_score=p, metrics=["ici", "net_benefit@threshold=0.7"], n_resamples=0)
    assert abs(ev.curve("calibration", p).value - p).mean() == near(ev["ici"].value)
    assert ev.curve("decision", 0.7).value == near([ev["net_benefit@threshold=0.7"].value])


@pytest.mark.parametrize("kind", KINDS)
def test_a_simultaneous_band_is_wider(kind):
    y, p = risks(1000)
    ev = fe.evaluate(y, y_score=p, rng=0)
    each, joint = ev.curve(kind), ev.curve(kind, simultaneous=True)
    assert (np.diff([joint.low, each.low, each.value, each.high, joint.high], axis=0) >= 0).all()
    assert (joint.high - joint.low).sum() > 1.15 * (each.high - each.low).sum()


def test_bands_keep_a_width_where_resamples_agree():
    p = np.linspace(0.01, 0.6, 300)
    ev = fe.evaluate(p > 0.55, y_score=p, rng=0)
    for kind, at, value in [
        ("precision_recall", 0.5, 1),
        ("calibration", 0.05, 0),
        ("decision", 0.7, 0),
    ]:
        found = ev.curve(kind, at)
        assert found.value == near([value])
        assert found.high - found.low > 0.01


@pytest.mark.parametrize("names", ["plain", "groups sample_weight"])
@pytest.mark.parametrize("route", ["exact", "folded", "partitions"])
def test_a_comparison_has_each_models_curves(route, names, request):
    y, p = risks(4000)
    models, options = {"old": p**2, "new": p}, {"n_resamples": 500, "rng": 0}
    columns = design(names, y) | {"y_true": y}
    alone = fe.evaluate(**columns, y_score=p, **options)
    if route != "exact":
        request.getfixturevalue("folded")
    columns["y_score"] = models
    cmp = fe.compare(**(as_batches(columns) if route == "partitions" else columns), **options)
    for kind in KINDS:
        found, expected = (
            pickle.loads(pickle.dumps(cmp)).curve(kind, "new", AT),
            alone.curve(kind, AT),
        )
        width = expected.high - expected.low
        assert (
            abs(found.value - expected.value) <= width * (0.1 if "bins" in found.method else 1e-6)
        ).all()
        assert found.high - found.low == pytest.approx(width, rel=0.25)
        assert found.model == "new"


def test_a_calibration_curve_ends_with_the_scores():
    y, p = risks(200)
    ev = fe.evaluate(y, y_score=p / 2, rng=0)
    found = ev.curve("calibration", [0.1, 0.9])
    assert np.isnan([found.value, found.low]).tolist() == [[False, True]] * 2
    with pytest.raises(fe.InputError, match="says nothing beyond"):
        ev.curve("calibration", 0.9)


def test_rare_outcomes_get_low_thresholds():
    y, p = risks(20_000, mean=-6, spread=0.7)
    assert fe.evaluate(y, y_score=p, n_resamples=0).curve("decision").x.max() < 0.05


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({}, ("roc",), "roc_band"),
        ({}, ("lift",), "`kind` cannot be"),
        ({}, ("decision", 1), "at least 0 and below 1"),
        ({}, ("precision_recall", [-1]), "from 0 to 1"),
        ({"y_score": [-1, 2, 0, 3]}, ("decision",), "run from -1 to 3"),
        ({"lower_is_positive": True}, ("calibration",), "lower_is_positive"),
        ({"y_score": None, "y_pred": [0, 1, 0, 1]}, ("decision",), "needs scores"),
        ({"y_true": [0, 0, 0, 0]}, ("decision",), "no row is truly positive"),
    ],
)
def test_what_has_no_curve_is_refused(options, call, message):
    ev = fe.evaluate(**{"y_true": [0, 1, 0, 1], "y_score": [0.1, 0.4, 0.5, 0.9]} | options)
    with pytest.raises(fe.InputError, match=message):
        ev.curve(*call)


def test_a_comparison_names_what_it_lacks():
    y, p = risks(100)
    cmp = fe.compare(y, y_score={"old": p, "new": p**2}, n_resamples=0)
    with pytest.raises(KeyError, match="no model 'newer'"):
        cmp.curve("decision", "newer")
    state, earlier = cmp.__getstate__(), fe.Comparison.__new__(fe.Comparison)
    del state["sorted_rows"], state["confusions"]
    earlier.__setstate__(state)
    with pytest.raises(fe.InputError, match="earlier release"):
        earlier.curve("decision", "new")


@pytest.mark.large
def test_a_simultaneous_calibration_band_holds_with_100_events():
    rng, at, n_held = np.random.default_rng(0), np.linspace(0.01, 0.25, 9), 0
    for _ in range(150):
        p = rng.beta(1, 19, 2000)
        ev = fe.evaluate(
            rng.random(2000) < p, y_score=p, metrics="brier", n_resamples=1024, rng=rng
        )
        band = ev.curve("calibration", at, simultaneous=True)
        assert not band.warnings
        n_held += not ((band.low > at) | (band.high < at)).any()
    assert n_held >= 0.92 * 150
