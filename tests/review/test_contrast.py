import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fasteval as fe
from tests.partitioned.common import as_arrays, as_batches, as_series
from tests.stored.common import names_in, reopened
from tests.stored.test_releases import NAMES, opened
from tests.testset.common import DESIGNS, design, quiet, scored

Y, P = scored(900)
BY = np.array(["a", "b", "c"])[np.arange(900) % 3]
METRICS = ["roc_auc", "recall", "selection_rate", "log_loss", "lr_positive"]


def evaluated(**options):
    options = {"metrics": METRICS, "by": BY, "rng": 0, "threshold": 0.5} | options
    return fe.evaluate(Y, y_score=P, **options)


def shares(*counts, **options):
    right = np.concatenate([np.arange(n) < k for k, n in counts])
    by = np.repeat(np.arange(len(counts)), [n for _, n in counts])
    return fe.evaluate(y_score=right, metrics="mean", by=by, rng=0, **options)


@pytest.mark.parametrize("names", DESIGNS)
@pytest.mark.parametrize("reference", [None, "b"])
def test_gaps_come_from_the_one_draw(names, reference):
    ev = evaluated(**design(names, Y), n_resamples=300)
    differences, ratios = ev.contrast(reference), ev.contrast(reference, ratio=True)
    assert differences.segments == [s for s in "abc" if s != reference]
    for gap in differences:
        own, other = ev[gap.metric, gap.segment], ev[gap.metric, reference]
        ratio = ratios[gap.metric, gap.segment]
        assert isinstance(gap, fe.Difference)
        assert (gap.value, ratio.value) == (own.value - other.value, own.value / other.value)
        np.testing.assert_allclose(gap.replicates, own.replicates - other.replicates, atol=1e-13)
        np.testing.assert_allclose(ratio.replicates, own.replicates / other.replicates)
        assert gap.low < gap.value < gap.high
        assert 0.85 < (gap.high - gap.low) / (3.92 * gap.replicates.std()) < 1.35
        assert (
            (gap.pvalue < 0.05) == (not gap.low < 0 < gap.high) == (not ratio.low < 1 < ratio.high)
        )
        assert ratio.pvalue == gap.pvalue <= gap.pvalue_adjusted


def test_users_who_span_segments_make_their_gap_precise():
    rng = np.random.default_rng(0)
    users, week = np.arange(400) // 2, np.arange(400) % 2
    grades = rng.normal(size=200)[users] + 0.1 * rng.normal(size=400) + 0.05 * week
    ev = fe.evaluate(y_score=grades, metrics="mean", by=week, groups=users, rng=0)
    gap, paired = ev.contrast(0)["mean", 1], stats.ttest_rel(grades[1::2], grades[::2])
    low, high = paired.confidence_interval()
    assert gap.standard_error == pytest.approx((high - low) / 2 / 1.97, rel=0.08)
    assert gap.low > 0
    assert gap.high - gap.low < 1.5 * (high - low)


def test_unpaired_delong_agrees_with_proc(reference_folder, reference_table):
    entries = json.loads((reference_folder / "calibration.json").read_text("utf-8")).values()
    entries = [entry for entry in entries if entry["kind"] == "unpaired_delong"]
    assert len(entries) == 5
    for entry in entries:
        table, given, known = reference_table(entry["file"]), entry["inputs"], entry["values"]
        is_first = {
            "gender == Female": lambda t: np.equal(t["gender"], "Female"),
            "age < 50": lambda t: np.array(t["age"], float) < 50,
            "data rows 1 to 250": lambda t: np.arange(500) < 250,
        }[given["first"]](table)
        with pytest.warns(fe.StatisticalWarning) if "asah" in entry["file"] else np.errstate():
            ev = fe.evaluate(
                table[given["truth"]],
                y_score=np.array(table[given["score"]], float),
                pos_label=given["positive"],
                metrics="roc_auc",
                by=is_first,
                method="analytic",
            )
        gap = ev.contrast(False)["roc_auc", True]
        assert (gap.test, gap.value) == ("delong", pytest.approx(known["difference"]))
        assert gap.value / gap.standard_error == pytest.approx(known["statistic"])
        assert gap.pvalue == pytest.approx(known["p"])


@pytest.mark.parametrize(
    ("first", "second", "published"),
    [
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
    ],
)
def test_two_proportions_get_newcombes_interval(first, second, published):
    """Newcombe (1998), Statistics in Medicine 17, 873, method 10."""
    gap = shares(first, second, method="analytic").contrast(1)["mean", 0]
    assert (gap.low, gap.high) == pytest.approx(published, abs=6e-5)


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=2, max_size=4),
    st.booleans(),
    st.sampled_from(["auto", "bca", "percentile"]),
)
@quiet
def test_any_small_table_gives_ordered_bounds_or_none(cells, ratio, method):
    ev = shares(*((k, k + rest + 1) for k, rest in cells), n_resamples=128, method=method)
    for reference in (None, 0):
        found = ev.contrast(reference, ratio=ratio)
        assert str(found)
        for gap in found:
            assert gap.low < gap.high or gap.test == "none"
            assert gap.test == "none" or 0 < gap.pvalue <= gap.pvalue_adjusted <= 1
            assert method != "auto" or not (gap.low > gap.value or gap.high < gap.value)


def test_one_bad_segment_among_200_is_found_and_comes_first():
    rng = np.random.default_rng(0)
    found = shares((50, 100), *((k, 100) for k in rng.binomial(100, 0.8, 199))).contrast()
    assert [gap.segment for gap in found if gap.pvalue_adjusted < 0.05] == [0]
    assert next(iter(found)).segment == 0
    assert "The first 120 of 200" in repr(found)


@quiet
def test_equal_segments_with_few_errors_seldom_alarm():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        ev = shares(*((k, 20) for k in rng.binomial(20, 0.93, 20)), n_resamples=256)
        alarms += any(gap.pvalue_adjusted < 0.05 for gap in ev.contrast())
    assert alarms <= 6


def test_the_order_follows_the_metrics_direction():
    found = evaluated().contrast()
    values = {name: [gap.value for gap in found if gap.metric == name] for name in METRICS}
    assert values["roc_auc"] == sorted(values["roc_auc"])
    assert values["log_loss"] == sorted(values["log_loss"], reverse=True)
    assert values["selection_rate"] == sorted(values["selection_rate"], key=abs, reverse=True)


@quiet
def test_a_segment_of_one_user_is_not_tested():
    users = np.where(BY == "c", -1, np.arange(900) // 5)
    with pytest.warns(fe.UndefinedMetricWarning, match="no interval or p-value for 'c'"):
        found = evaluated(groups=users, metrics="accuracy").contrast()
    assert math.isnan(found["accuracy", "c"].pvalue_adjusted)
    assert found["accuracy", "a"].pvalue_adjusted > 0


def test_a_ratio_to_zero_says_why_it_is_nan():
    ev = shares((5, 50), (0, 50))
    with pytest.warns(fe.UndefinedMetricWarning, match="reference above 0"):
        assert math.isnan(ev.contrast(1, ratio=True)["mean", 0].value)
    gap = ev.contrast(0, ratio=True)["mean", 1]
    assert gap.value == gap.low == 0 < gap.high < math.inf


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"reference": "d"}, "`reference` is not a segment"),
        ({}, {"reference": {}}, "`reference` is not a segment"),
        ({}, {"ratio": "yes"}, "True or False"),
        ({"by": None}, {}, "two or more segments"),
        ({"by": ["a"] * 900}, {}, "two or more segments"),
        ({"method": "analytic", "metrics": "roc_auc"}, {}, "Name a `reference`"),
    ],
)
def test_bad_input(options, arguments, message):
    with pytest.raises(fe.InputError, match=message):
        evaluated(**options).contrast(**arguments)


@quiet
def test_segments_that_were_resampled_apart_are_refused():
    old = [
        own
        for own in (opened(name, 1) for name in NAMES[1])
        if isinstance(own, fe.Evaluation) and own.segments
    ]
    with pytest.raises(fe.InputError, match="Compute it again"):
        next(own for own in old if own.options["n_resamples"]).contrast()


def test_it_pickles_and_can_be_made_from_a_pickle():
    ev = evaluated()
    found = ev.contrast("a", ratio=True)
    assert (
        reopened(found).to_json()
        == reopened(ev).contrast("a", ratio=True).to_json()
        == found.to_json()
    )
    assert reopened(found)["recall", "b"].sample_size(width=0.1) > 600
    assert not [name for name, _ in names_in(pickle.dumps(found)) if name.startswith("fasteval.")]


@pytest.mark.parametrize("kind", ["mapping", "pandas", "polars", "pyarrow"])
def test_several_columns_give_the_combinations_that_occur(kind):
    columns = {"site": BY, "late": (np.arange(900) >= 450) & (BY != "c")}
    if kind != "mapping":
        library = pytest.importorskip(kind)
        columns = getattr(library, "table" if kind == "pyarrow" else "DataFrame")(columns)
    ev = evaluated(by=columns, metrics="roc_auc")
    assert ev.segments == [("a", False), ("a", True), ("b", False), ("b", True), ("c", False)]
    rows = (BY == "b") & (np.arange(900) >= 450)
    assert ev["roc_auc", ("b", True)].value == fe.score("roc_auc", Y[rows], y_score=P[rows])
    assert json.loads(ev.contrast(("a", True)).to_json())[0]["reference"] == ["a", True]
    assert "b, True" in str(ev)


def test_one_column_of_a_mapping_gives_plain_values():
    assert evaluated(by={"site": BY}).segments == ["a", "b", "c"]


@pytest.mark.parametrize("cut", [as_batches, as_arrays, as_series])
def test_several_columns_on_partitions(cut, folded):
    columns = {"y_true": Y, "y_score": P, "by": {"site": BY, "half": np.arange(900) // 450}}
    options = {"metrics": "brier", "n_resamples": 200, "rng": 0}
    found, expected = fe.evaluate(**cut(columns), **options), fe.evaluate(**columns, **options)
    assert found.segments == expected.segments
    assert list(map(float, found.contrast())) == pytest.approx(
        list(map(float, expected.contrast()))
    )


@pytest.mark.parametrize("nan_policy", ["raise", "omit"])
def test_a_missing_value_in_one_column_of_by_is_a_segment(nan_policy):
    gaps = np.where(np.arange(900) < 300, None, "x")
    ev = evaluated(by={"a": np.full(900, "all"), "b": gaps}, nan_policy=nan_policy)
    assert (ev.n_omitted, ev["roc_auc", ("all", "(missing)")].n) == (0, 300)


def test_bad_columns_of_by_are_named():
    with pytest.raises(fe.InputError, match="one or more"):
        evaluated(by={})
    n = 40_000
    with pytest.raises(fe.InputError, match="limit"):
        fe.evaluate(
            y_score=np.ones(n), metrics="mean", by=dict(enumerate(np.divmod(np.arange(n), 200)))
        )


@pytest.mark.parametrize("method", ["bca", "percentile"])
@quiet
def test_a_ratio_is_tested_as_its_interval_is_made(method):
    def gap(level):
        losses = np.random.default_rng(1).lognormal(size=80) * np.tile([1, 1.5], 40)
        options = {"by": np.arange(80) % 2, "method": method, "confidence_level": level, "rng": 0}
        ev = fe.evaluate(y_score=losses, metrics="mean_loss", **options)
        return ev.contrast(0, ratio=True)["mean_loss", 1]

    edge = gap(1 - gap(0.95).pvalue)
    assert min(abs(edge.low - 1), abs(edge.high - 1)) < 1e-6


@pytest.mark.parametrize("method", ["auto", "bca", "percentile"])
def test_a_ratio_to_a_reference_that_may_be_zero_has_no_upper_bound(method):
    noise = np.random.default_rng(0).normal(size=100)
    gains = np.r_[noise - noise.mean() + 0.08, noise + 1]
    options = {"by": np.arange(200) // 100, "method": method, "rng": 0}
    gap = fe.evaluate(y_score=gains, metrics="mean", **options).contrast(0, ratio=True)["mean", 1]
    assert 1 < gap.low < gap.value < gap.high == math.inf


@quiet
def test_a_metric_that_counts_rows_needs_a_reference():
    y, scores = np.arange(400) % 2, np.random.default_rng(0).random(400)
    ev = fe.evaluate(y, y_score=scores, metrics="recall@rows=50", by=np.arange(400) // 200, rng=0)
    with pytest.raises(fe.InputError, match=r"counts rows.*`reference`"):
        ev.contrast()
    assert ev.contrast(0)["recall@rows=50", 1].pvalue > 0.05


@pytest.mark.parametrize("method", ["auto", "analytic"])
def test_a_reference_of_one_breakdown_serves_only_that_one(method):
    options = {"metrics": ["roc_auc", "recall"], "method": method}
    by = {"site": BY, "half": np.arange(900) < 450, "country": np.full(900, "NZ")}
    each = evaluated(**options, by=by, crossed=False)
    gaps, alone = each.contrast(("site", "b")), evaluated(**options).contrast("b")
    assert gaps.segments == reopened(gaps).segments == [("site", "a"), ("site", "c")]
    assert len(list(gaps)) == len(list(alone))
    for gap in alone:
        own = gaps[gap.metric, ("site", gap.segment)]
        assert (own.value, own.n) == pytest.approx((gap.value, gap.n))
        assert (own.low, own.high) == pytest.approx((gap.low, gap.high), abs=0.01)
    with pytest.raises(KeyError):
        gaps["recall", ("half", True)]
    with pytest.raises(fe.InputError, match="only segment"):
        each.contrast(("country", "NZ"))
