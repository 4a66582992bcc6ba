"""The metrics of probabilities against R, against peers, and against their plain definitions."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from scipy.special import expit, logit

import fasteval as fe
from fasteval._metrics import calibration
from fasteval._metrics.names import parse_metric
from tests.partitioned.common import as_arrays, as_batches
from tests.testset.common import DESIGNS, design, observed_weights, quiet
from tests.testset.test_values import drawn_weights, probes

pytestmark = quiet

FITS = ["calibration_intercept", "calibration_slope"]
ALL = [
    *("oe_ratio", *FITS, "ece", "ece@bins=4", "ici", "scaled_brier", "normalized_entropy"),
    *("nagelkerke_r2", "discrimination_slope", "net_benefit@threshold=0.25"),
    "standardized_net_benefit@threshold=0.25",
]


def risks(n, mean=-1.0, spread=1.2, slope=0.7, seed=0):
    """The truth, and probabilities whose true calibration slope is `slope`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(mean, spread, n)
    return (rng.random(n) < expit(mean + slope * (x - mean))).astype(int), expit(x)


def values(y, p, metrics=ALL, **options):
    return {e.metric: e.value for e in fe.evaluate(y, y_score=p, metrics=metrics, **options)}


def lowess(y, p, w, at, n=None):
    """Cleveland's definition, one window at a time."""
    n, fits = n or len(p), []
    for x in at:
        order = np.argsort(abs(p - x))
        enough = w[order].cumsum() >= w.sum() * min(max(2 * n // 3, 2), n) / n * (1 - 1e-12)
        reach = abs(p - x)[order][enough][0]
        near = w * ((1 - np.minimum(abs(p - x) / reach, 1) ** 3) ** 3 if reach else p == x)
        is_level = len(set(p[near > 0])) == 1
        fits.append(np.polyfit(p - x, y, 0 if is_level else 1, w=np.sqrt(near))[-1])
    return np.array(fits)


def logistic(y, p, w):
    """The roots of the two fits' score equations, or NaN where they have none."""
    y, x, w = y[w > 0], logit(p[w > 0]), w[w > 0]
    if len(set(y)) < 2:
        return np.nan, np.nan

    def shift(slope):
        return optimize.brentq(
            lambda a: w @ (y - expit(a + slope * x)), -1e5, 1e5, xtol=1e-11, maxiter=5000
        )

    if x[y == 1].min() >= x[y == 0].max() or x[y == 0].min() >= x[y == 1].max():
        return shift(1), np.nan
    centred = x - x.mean()
    return shift(1), optimize.brentq(
        lambda b: w * centred @ (y - expit(shift(b) + b * x)), -999, 999
    )


def by_definition(y, p, w, n=None, smooths=True):
    def mean(column, rows=slice(None)):
        return np.average(column[rows], weights=w[rows]) if w[rows].sum() else np.nan

    def ece(m):
        bins = [(p <= (k + 1) / m) & ((p > k / m) | (k == 0)) for k in range(m)]
        return sum(abs(w[rows] @ (y - p)[rows]) for rows in bins) / w.sum()

    share = mean(y) if 0 < mean(y) < 1 else np.nan
    loss = -mean(np.log(np.where(y, p, 1 - p)))
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    return dict(zip(FITS, logistic(y, p, w), strict=True)) | {
        "oe_ratio": mean(y) / mean(p),
        "ece": ece(10),
        "ece@bins=4": ece(4),
        "ici": mean(abs(lowess(y, p, w, p, n) - p)) if smooths else np.nan,
        "scaled_brier": 1 - mean((y - p) ** 2) / (share * (1 - share)),
        "normalized_entropy": loss / entropy,
        "nagelkerke_r2": (1 - np.exp(2 * (loss - entropy))) / (1 - np.exp(-2 * entropy)),
        "discrimination_slope": mean(p, y == 1) - mean(p, y == 0),
        "net_benefit@threshold=0.25": (benefit := mean((p >= 0.25) * np.where(y, 1, -1 / 3))),
        "standardized_net_benefit@threshold=0.25": benefit / (mean(y) or np.nan),
    }


def near(expected, tolerance=1e-8):
    return pytest.approx(expected, rel=tolerance, abs=tolerance, nan_ok=True)


def test_every_metric_is_checked():
    assert {parse_metric(name).key for name in ALL} == {d.key for d in calibration.DEFINITIONS}


def test_the_values_of_r(reference_folder, reference_table):
    entries = json.loads((reference_folder / "calibration.json").read_text("utf-8"))
    table = reference_table("two_class_example.csv")
    y, p = np.array(table["truth"]) == "Class1", np.array(table["Class1"], float)
    r, found = entries["two_class/Class1/calibration/R"]["values"], values(y, p, n_resamples=0)
    r["normalized_entropy"] = 1 - r["mcfadden_r2"]
    names = {"ece": "ece_equal_width", "ici": "ici_lowess_delta0"}
    for name in (own for own in ALL if own != "ece@bins=4" and "net_benefit" not in own):
        assert found[name] == near(r[names.get(name, name.removeprefix("calibration_"))], 1e-10)
    benefit = entries["two_class/Class1/net_benefit/R"]
    metrics = [f"net_benefit@threshold={t}" for t in benefit["inputs"]["thresholds"]]
    assert list(values(y, p, metrics).values()) == near(benefit["values"]["net_benefit"])


def test_the_values_of_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    y, p = risks(3000)
    binomial, found = sm.families.Binomial(), values(y, p, n_resamples=0)
    intercept = sm.GLM(y, np.ones(3000), binomial, offset=logit(p)).fit().params[0]
    slope = sm.GLM(y, sm.add_constant(logit(p)), binomial).fit().params[1]
    assert [found[name] for name in FITS] == near([intercept, slope], 1e-7)
    smoothed = sm.nonparametric.lowess(y, p, it=0, return_sorted=False)
    assert found["ici"] == near(abs(smoothed - p).mean(), 2e-6)


def test_the_values_of_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    curve = pytest.importorskip("sklearn.calibration").calibration_curve
    y, p = risks(1000)
    found, counts = values(y, p, n_resamples=0), np.histogram(p, 10, (0, 1))[0]
    gaps = abs(np.subtract(*curve(y, p, n_bins=10)))
    assert found["ece"] == near(np.average(gaps, weights=counts[counts > 0]))
    assert found["normalized_entropy"] == near(1 - metrics.d2_log_loss_score(y, p))
    assert found["scaled_brier"] == near(metrics.r2_score(y, p))


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(1, 19)), min_size=2, max_size=16),
    st.sampled_from(DESIGNS),
    st.sampled_from([0, 2]),
)
def test_small_tied_samples(rows, names, n_resamples):
    y, p = np.array(rows).T[0], np.array(rows).T[1] / 20
    options = design(names, y)
    n = int(np.sum(options.get("frequency", len(y))))
    expected = by_definition(y, p, observed_weights(options, len(y)) * 1.0, n)
    assert values(y, p, n_resamples=n_resamples, **options) == near(expected, 1e-6)


@pytest.mark.parametrize(("n", "names"), [(30, "plain"), (150, "groups sample_weight frequency")])
def test_resamples_agree_with_refitting(n, names):
    """The fits are exact while each score has a node, and within 3% of an error after that."""
    y, p = risks(n, mean=-0.3)
    shown, options = probes(y, np.arange(n)), design(names, y)
    options |= {"n_resamples": 20, "method": "percentile", "pos_label": 1, "rng": 0}
    ev = fe.evaluate(y, y_pred=np.arange(n), y_score=p, metrics=[*ALL, *shown], **options)
    refits = [
        by_definition(y, p, w, smooths=False) for w in drawn_weights(ev[own] for own in shown)
    ]
    for name in set(ALL) - {"ici"}:
        slack = 0.03 * ev[name].standard_error if name in FITS and n > 64 else 1e-7
        expected = pytest.approx([own[name] for own in refits], abs=slack, nan_ok=True)
        assert ev[name].replicates == expected, name


def test_the_smoother_varies_as_refitting_it_does():
    y, p = risks(400, slope=0.3)
    rng = np.random.default_rng(0)
    picks = rng.integers(0, 400, (200, 400))
    refits = [fe.score("ici", y[rows], y_score=p[rows]) for rows in picks]
    found = fe.evaluate(y, y_score=p, metrics="ici", rng=0)["ici"]
    assert found.standard_error == pytest.approx(np.std(refits), rel=0.15)
    assert abs(found.replicates.mean() - np.mean(refits)) < 0.25 * found.standard_error


@pytest.mark.parametrize(
    ("mean", "spread", "slope"), [(-1, 1.2, 0.7), (-6, 2, 1), (-3, 0.002, 200), (0, 80, 0.02)]
)
def test_the_sketch_of_many_scores_keeps_the_values(mean, spread, slope):
    """Rare, crowded and extreme probabilities, with some that are exactly 0."""
    y, p = risks(50_000, mean, spread, slope)
    y, p = y[p < 1], p[p < 1]
    certain = np.zeros(50, int)
    options = {"n_resamples": 200, "rng": 0}
    ev = fe.evaluate(np.append(y, certain), y_score=np.append(p, certain), metrics=FITS, **options)
    for name, exact in zip(FITS, logistic(y, p, np.ones(len(y))), strict=True):
        assert abs(ev[name].value - exact) < min(1e-3, 0.01 * ev[name].standard_error)
    ev = fe.evaluate(y, y_score=p, metrics="ici", **options)
    at = np.quantile(p, [0.001, 0.2, 0.5, 0.8, 0.999], method="lower")
    assert ev.curve("calibration", at).value == near(lowess(y, p, np.ones(len(y)), at), 2e-4)


@pytest.mark.parametrize("names", ["plain", "stratify", "groups sample_weight frequency"])
def test_every_route_agrees(names, request):
    y, p = risks(5000)
    options = design(names, y) | {"by": np.arange(5000) % 2}
    settings = {
        "metrics": ALL,
        "n_resamples": 400,
        "rng": 0,
        "stratify": options.pop("stratify", False),
    }
    columns = options | {"y_true": y, "y_score": {"old": p, "new": risks(5000, slope=1)[1] ** 1.3}}
    exact = fe.compare(**columns, **settings)
    request.getfixturevalue("folded")
    for found in (fe.compare(**columns, **settings), fe.compare(**as_batches(columns), **settings)):
        for own, other in zip(found, exact, strict=True):
            for a, b in ((own, other), (own.model_estimate, other.model_estimate)):
                assert a.value == near(b.value, 2e-5), a.metric
                assert a.standard_error == pytest.approx(b.standard_error, rel=0.25), a.metric
                reach = 0.25 * (b.high - b.low)
                assert (a.low, a.high) == pytest.approx((b.low, b.high), abs=reach), a.metric


@pytest.mark.usefixtures("folded")
def test_dask_arrays():
    y, p = risks(600)
    columns = as_arrays({"y_true": y, "y_score": p})
    found = values(columns["y_true"], columns["y_score"], n_resamples=64)
    assert found == near(by_definition(y, p, np.ones(600)), 1e-5)


def test_a_segment_is_a_call_on_its_rows():
    y, p = risks(400)
    ev = fe.evaluate(y, y_score=p, metrics=ALL, by=p > 0.3, n_resamples=64)
    assert {name: ev[name, True].value for name in ALL} == near(values(y[p > 0.3], p[p > 0.3]))


def test_several_classes():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([1, 2, 3], 120)
    y, ones = (rng.random(120)[:, None] > p.cumsum(axis=1)).sum(axis=1), np.ones(120)
    each = [by_definition((y == k) * 1, p[:, k], ones) for k in range(3)]
    pooled = by_definition((y[:, None] == np.arange(3)).ravel() * 1, p.ravel(), np.ones(360))
    for name in ("oe_ratio", *FITS, "ici", "discrimination_slope"):
        own = [found[name] for found in each]
        expected = [own[2], np.mean(own), np.average(own, weights=np.bincount(y)), pooled[name]]
        spelled = [name + end for end in ("[2]", "_macro", "_weighted", "_micro")]
        assert list(values(y, p, spelled, n_resamples=64).values()) == near(expected, 1e-6)
    shares, given = np.bincount(y) / 120, p[np.arange(120), y]
    assert values(y, p, ["ece", "scaled_brier", "normalized_entropy"]) == near(
        {
            "ece": by_definition((p.argmax(axis=1) == y) * 1, p.max(axis=1), ones)["ece"],
            "scaled_brier": 1 - ((p - np.eye(3)[y]) ** 2).sum(1).mean() / (1 - shares @ shares),
            "normalized_entropy": np.log(given).mean() / (shares @ np.log(shares)),
        }
    )
    assert values(y, p[:, 1], pos_label=1) == near(each[1], 1e-6)


def test_two_columns_are_as_good_as_one():
    y, p = risks(100)
    assert values(y, np.column_stack([1 - p, p])) == near(values(y, p))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, float])
def test_a_score_on_an_edge_is_in_the_bin_below(dtype):
    p = np.array([0, 0.1, 0.15, 0.3, 0.35, 0.7, 0.75, 1], dtype)
    y = np.array([0, 1, 0, 1, 0, 1, 0, 1])
    assert values(y, p, "ece")["ece"] == near(abs(y - p.astype(float)).mean())


def test_right_certainties_change_neither_fit():
    y, p = risks(200)
    assert values([*y, 0, 1], [*p, 0, 1], FITS) == near(values(y, p, FITS))


def test_a_wrong_certainty_leaves_the_intercept_but_no_slope():
    y, p = risks(200)
    with pytest.warns(fe.UndefinedMetricWarning, match="slope is NaN.*exactly 0 or 1 is wrong"):
        found = values([*y, 1], [*p, 0], FITS)
    assert expit(found[FITS[0]] + logit(p)).sum() == near(y.sum() + 1)
    assert np.isnan(found[FITS[1]])


@pytest.mark.parametrize("n", [40, 40_000])
@pytest.mark.parametrize("case", ["constant", "separated", "reversed", "hard", "one class"])
def test_no_slope_is_made_up(case, n):
    p = risks(n)[1]
    y = (p > 0.3) * 1
    y, p = {
        "constant": (y, 0 * p + 0.3),
        "separated": (y, p),
        "reversed": (1 - y, p),
        "hard": (y, y),
        "one class": (0 * y, p),
    }[case]
    with pytest.warns(fe.UndefinedMetricWarning) as issued:
        found = values(y, p, n_resamples=64)
    assert any("calibration_slope is NaN" in str(own.message) for own in issued)
    assert np.isfinite([found[name] for name in ("oe_ratio", "ece", "ici")]).all()
    assert np.isnan(found[FITS[0]]) == (case in ("hard", "one class"))
    if case == "constant":
        assert [found["ici"], found[FITS[0]]] == near(
            [abs(y.mean() - 0.3), logit(y.mean()) - logit(0.3)]
        )


def test_net_benefit_of_labels():
    y, p = risks(200)
    name = "net_benefit@threshold=0.25"
    found = fe.evaluate(y, y_pred=(p >= 0.25) * 1, metrics=name, rng=0)[name]
    assert found.value == near(values(y, p, name)[name])
    assert found.low < found.value < found.high
    assert values(y, p, name, y_pred=0 * y) == near({name: found.value})


@pytest.mark.parametrize("name", ["ece@bins=0", "ece@bins=2.5", "net_benefit@threshold=1"])
def test_a_bad_parameter_is_refused(name):
    with pytest.raises(fe.InputError, match="must be"):
        values([0, 1], [0.2, 0.7], name)


def test_scores_that_are_no_probabilities_are_refused():
    with pytest.raises(fe.InputError, match="probabilities from 0 to 1"):
        values([0, 1], [-2, 0.7], "calibration_slope")


def test_the_intervals_of_a_distance_allow_for_its_bias():
    """They reach 0 for a calibrated model, and leave it out for a miscalibrated one."""
    lows = []
    for seed in range(30):
        y, p = risks(500, slope=1, seed=seed)
        models = {"right": p, "wrong": expit(logit(p) + 1)}
        cmp = fe.compare(y, y_score=models, metrics=["ece", "ici"], n_resamples=256, rng=seed)
        lows += [(d.baseline_estimate.low, d.model_estimate.low, d.low) for d in cmp]
    right, wrong, difference = (np.array(lows) > 0).mean(axis=0)
    assert right <= 0.07
    assert wrong == difference == 1


def test_a_plain_interval_of_a_distance_warns():
    y, p = risks(500)
    with pytest.warns(fe.StatisticalWarning, match="upward bias"):
        values(y, p, "ece", method="bca")


def test_the_net_benefit_of_labels_allows_for_rows_on_which_models_could_differ():
    truth, old = np.arange(1000) % 2, np.arange(1000) % 3 == 0
    models = {"old": old, "new": old | (np.arange(1000) == 1)}
    (found,) = fe.compare(truth, y_pred=models, metrics="net_benefit@threshold=0.2", rng=0)
    assert found.value == pytest.approx(0.001)
    assert found.low < -0.001  # The one changed row alone would put it near 0.


def test_a_difference_in_slopes_allows_for_damage_that_fell_only_on_negatives():
    rng = np.random.default_rng(0)
    p = expit(rng.normal(-1.5, 1.2, 1200))
    truth = rng.random(1200) < p
    damaged = p.copy()
    damaged[np.flatnonzero(~truth)[:8]] = 0.001
    unlucky = damaged.copy()
    unlucky[np.flatnonzero(truth)[:2]] = 0.001
    models = {"old": p, "damaged": damaged, "unlucky": unlucky}
    cmp = fe.compare(truth, y_score=models, metrics="calibration_slope", rng=0)
    assert cmp["damaged", "calibration_slope"].low < cmp["unlucky", "calibration_slope"].value < 0
