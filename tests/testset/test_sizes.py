"""Designs of every small size, and the sizes at which the code changes route."""

import math

import numpy as np
import pytest

import fasteval as fe
from tests.partitioned.common import as_batches
from tests.testset.common import quiet

pytestmark = quiet

OF_LABELS = ["accuracy", "f1_macro", "specificity_weighted", "mcc"]
OF_SCORES = ["roc_auc", "average_precision", "sensitivity@specificity=0.9", "ks"]
OF_CLASSES = ["roc_auc_macro", "average_precision_micro"]
OF_LOSSES = ["brier", "log_loss"]
KINDS = ["labels", "threshold", "scores", "classes", "losses"]
DESIGNS = ["", "stratify", "sample_weight", "frequency", "groups", "groups sample_weight frequency"]
DESIGNS += ["groups stratify"]
METHODS = ["auto", "percentile", "bca"]
SMALL = range(1, 71)


def arguments(kind, design, n, *, n_groups=None, n_classes=3, n_segments=0):
    """The columns of a call, and its other options."""
    rng, row = np.random.default_rng(n), np.arange(n)
    k = n_classes if kind in ("labels", "classes") else 2
    groups = row % (n_groups or -(-n // 2))
    y = (groups if design == "groups stratify" else rng.permutation(n)) % k
    table = rng.random((n, k)) + 0.5 * np.eye(k)[y]
    table /= table.sum(axis=1, keepdims=True)
    columns, options = {
        "labels": ({"y_pred": table.argmax(axis=1)}, {"metrics": OF_LABELS}),
        "threshold": (
            {"y_score": table[:, -1]},
            {"metrics": ["accuracy", "f1", "roc_auc"], "threshold": 0.5},
        ),
        "scores": ({"y_score": table[:, -1]}, {"metrics": OF_SCORES}),
        "classes": ({"y_score": table}, {"metrics": OF_CLASSES + OF_LOSSES}),
        "losses": ({"y_score": table[:, -1]}, {"metrics": OF_LOSSES}),
    }[kind]
    offered = {"groups": groups, "sample_weight": rng.uniform(0.2, 3, n), "frequency": 1 + row % 3}
    columns |= {name: offered[name] for name in design.split() if name in offered}
    if n_segments:
        columns["by"] = rng.permutation(n) % n_segments
    return {"y_true": y, **columns}, options | {"stratify": "stratify" in design}


def run(columns, options, route):
    """Routes 1 and 3 compare two models, and 2 and 3 read partitions."""
    columns = dict(columns)
    if route % 2:
        name = "y_pred" if "y_pred" in columns else "y_score"
        shuffled = np.random.default_rng(0).permutation(columns[name])
        columns[name] = {"old": shuffled, "new": columns[name]}
    if route >= 2:
        n = len(columns["y_true"])
        columns = as_batches(columns, [0, n // 3, n])
    function = fe.compare if route % 2 else fe.evaluate
    return function(columns.pop("y_true"), **columns, **options, rng=0, n_jobs=1)


def check(kind, design, turn, n, **sizes):
    """Only too few classes are refused. Values are those found with no resamples and no groups."""
    columns, options = arguments(kind, design, n, **sizes)
    route = turn % 4 if turn % 3 == 0 and design != "groups stratify" else turn % 2
    try:
        found = run(columns, options | {"n_resamples": 64, "method": METHODS[turn % 5 % 3]}, route)
    except fe.InputError:
        n_needed = max(2, sizes.get("n_classes", 3)) if kind == "classes" else 2
        if len(set(columns["y_true"])) >= n_needed:
            raise
        return None
    columns.pop("groups", None)
    plain = run(columns, options | {"n_resamples": 0}, route % 2)
    for own, other in zip(found, plain, strict=True):
        slack = own.error_bound + 1e-12
        assert own.value == pytest.approx(other.value, abs=slack, nan_ok=True), (n, sizes)
        assert len(own.replicates) == 64
        defined = own.replicates[~np.isnan(own.replicates)]
        if math.isnan(own.low):
            assert math.isnan(own.high)
            assert found.warnings
            is_untold = len(defined) < 64 or np.ptp(defined) < 1e-9
            rests_on_few = any("no interval (NaN): it rests on only" in w for w in found.warnings)
            assert math.isnan(own.value) or is_untold or rests_on_few
        else:
            assert own.low <= own.high
    assert found.metrics[0] in repr(found)
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_few_rows(kind):
    for n in SMALL:
        for turn, design in enumerate(DESIGNS if n <= 10 else [DESIGNS[n % 7]]):
            assert check(kind, design, n + turn, n) or n < 5


@pytest.mark.parametrize("kind", KINDS)
def test_few_groups(kind):
    for n_groups in SMALL:
        for turn, design in enumerate(
            DESIGNS[4:] if n_groups <= 10 else [DESIGNS[4 + n_groups % 3]]
        ):
            n = 20 * n_groups + 3  # enough rows that each group's are summed beforehand
            assert check(kind, design, n_groups + turn, n, n_groups=n_groups) or n_groups < 3


@pytest.mark.parametrize("kind", ["labels", "classes"])
def test_few_classes(kind):
    for k in SMALL:
        n_groups = 5 if k % 2 and DESIGNS[k % 7] != "groups stratify" else None
        assert check(kind, DESIGNS[k % 7], k, 4 * k, n_classes=k, n_groups=n_groups) or k == 1


def test_few_segments():
    for count in SMALL:
        columns, options = arguments(KINDS[count % 5], DESIGNS[count % 7], 90, n_segments=count)
        route = count % 4 if count <= 12 and DESIGNS[count % 7] != "groups stratify" else 0
        options |= {"metrics": options["metrics"][count % 2], "n_resamples": 64}
        found = run(columns, options, route)
        assert len(found.segments) == count
        assert sum(row.n for row in found if row.segment is not None) == next(iter(found)).n


@pytest.mark.parametrize("edge", [126, 128, 256, 400, 512, 1024])
def test_rows_and_groups_where_the_route_changes(edge):
    for n in (edge - 1, edge, edge + 1):
        for turn, kind in enumerate(KINDS):
            assert check(kind, DESIGNS[(n + turn) % 4], n + turn, n)
            assert check(kind, DESIGNS[4 + (n + turn) % 3], n + turn, 8 * n, n_groups=n)


@pytest.mark.parametrize("k", [127, 128, 129, 255, 256, 257])
def test_classes_where_their_codes_widen(k):
    for turn, design in enumerate(["", "sample_weight", "groups"]):
        assert check("labels", design, k + turn, 3 * k, n_classes=k, n_groups=4)


@pytest.mark.parametrize("size", [127, 128, 129, 255, 256, 257, 1023, 1024, 1025, 2**31])
@pytest.mark.parametrize("n", [2, 8, 9, 600])
def test_frequencies_where_the_draw_changes(size, n):
    columns, options = arguments("threshold", "", n)
    found = run(columns | {"frequency": np.full(n, size)}, options | {"n_resamples": 64}, 0)
    right = ((columns["y_score"] >= 0.5) == columns["y_true"]).mean()
    assert found["accuracy"].value == pytest.approx(right)
    assert found["accuracy"].replicates.mean() == pytest.approx(right, abs=0.02)


@pytest.mark.parametrize("n_groups", range(1, 11))
@pytest.mark.parametrize("partitioned", [False, True])
def test_a_resample_of_few_groups_holds_whole_groups(n_groups, partitioned):
    """Group g has g right rows in 40, so a resample's accuracy tells the sum of its draws."""
    groups, place = np.divmod(np.arange(40 * n_groups), 40)
    y = place % 2
    columns = {"y_true": y, "y_pred": np.where(place < groups, y, 1 - y), "groups": groups}
    found = run(columns, {"metrics": "accuracy"}, 2 * partitioned)["accuracy"]
    drawn = 40 * found.replicates[~np.isnan(found.replicates)]
    assert drawn.mean() == pytest.approx((n_groups - 1) / 2, abs=0.15)
    if not partitioned:
        assert drawn * n_groups == pytest.approx((drawn * n_groups).round())
        assert drawn.var() == pytest.approx(np.arange(n_groups).var() / n_groups, rel=0.2)


@pytest.mark.parametrize("design", DESIGNS)
def test_bands_thresholds_and_matrices_of_few_rows(design):
    for n in [*range(3, 20), 63, 64, 65]:
        columns, options = arguments("scores", design, n, n_groups=min(n, 2 + n % 8))
        found = run(columns, options | {"n_resamples": 64}, 0)
        assert found.roc_band().tpr[-1] == 1
        for criterion in ("closest", "f1"):
            assert found.best_threshold(criterion).threshold in [np.inf, *columns["y_score"]]
        y, scores = columns.pop("y_true"), columns.pop("y_score")
        for given in ({"y_pred": (scores > 0.5) * 1}, {"y_score": scores, "thresholds": [0.5]}):
            batch = fe.bootstrap_confusion(
                y, **given, **columns, stratify=options["stratify"], n_resamples=64, rng=0
            )
            assert batch.matrix.reshape(64, 4).sum(axis=1).all()


def test_formulas_of_few_rows():
    for n in SMALL[1:]:
        columns, options = arguments("threshold", "frequency" * (n % 3 == 0), n)
        options |= {"metrics": ["accuracy", "roc_auc"], "method": "analytic"}
        accuracy = next(iter(run(columns, options, n % 4)))
        assert accuracy.low <= accuracy.value <= accuracy.high
