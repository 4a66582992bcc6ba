import datetime as dt
import json
import math
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, mannwhitneyu

import fasteval as fe

N = 6000
RANDOM = np.random.default_rng(0)
FEATURES = {
    "country": RANDOM.choice(list("abcdef"), N),
    "device": RANDOM.choice(["phone", "tablet", "desk"], N),
    "plan": RANDOM.integers(4, size=N),
}
PLANTED = [{"country": "b"}, {"device": "phone", "plan": 2}]
Y, NOISE = RANDOM.random(N) < 0.4, RANDOM.normal(size=(3, N))
WEIGHTS, USERS = RANDOM.uniform(0.5, 2, N), RANDOM.integers(N // 3, size=N)
COUNTS = RANDOM.integers(1, 3, N)


def rows_in(where, features=FEATURES):
    return np.all([features[name] == value for name, value in where.items()], axis=0)


def risks(skill, noise):
    return 1 / (1 + np.exp(-2 * (skill * (Y - 0.5) + 0.8 * NOISE[0] + 0.6 * noise)))


IS_BAD = rows_in(PLANTED[0]) | rows_in(PLANTED[1])
OLD, NEW = risks(2.5, NOISE[1]), risks(np.where(IS_BAD, 0.6, 2.5), NOISE[2])
MODELS = {"y_score": {"old": OLD, "new": NEW}, "baseline": "old"}


def search(**options):
    usual = {"y_score": NEW, "metric": "roc_auc", "features": FEATURES, "rng": 0}
    return fe.find_slices(**{"y_true": Y, "n_resamples": 256} | usual | options)


def of_losses(losses, features, **options):
    return search(y_true=None, y_score=losses, metric="mean_loss", features=features, **options)


def wheres(slices):
    return [own.where for own in slices]


def auc(scores, rows):
    sides = scores[rows & Y], scores[rows & ~Y]
    return mannwhitneyu(*sides).statistic / len(sides[0]) / len(sides[1])


def test_a_slice_is_set_against_the_other_rows():
    slices = search()
    assert wheres(slices) == PLANTED
    assert slices.n_tried == 6 + 3 + 4 + 6 * 3 + 6 * 4 + 3 * 4
    assert slices.overall.value == pytest.approx(auc(NEW, np.ones(N, bool)))
    for own in slices:
        rows = rows_in(own.where)
        assert isinstance(own, fe.Difference)
        assert own.value == pytest.approx(auc(NEW, rows) - auc(NEW, ~rows))
        assert (own.n, own.n_positive) == (rows.sum(), Y[rows].sum())
        assert own.pvalue_adjusted == pytest.approx(own.pvalue * slices.n_tried, abs=0)
        assert 0 < own.pvalue_adjusted < 1e-6
        # Bonferroni's critical value for 67 slices is 3.37.
        assert 3.2 < (own.high - own.low) / 2 / own.standard_error < 3.8


def test_a_challenger_is_set_against_the_baseline_within_the_slice():
    slices = search(**MODELS)
    assert wheres(slices) == PLANTED
    for own in slices:
        rows = rows_in(own.where)
        assert (own.model, own.baseline) == ("new", "old")
        assert own.value == pytest.approx(auc(NEW, rows) - auc(OLD, rows))
    assert not search(**MODELS | {"baseline": "new"})


@pytest.mark.parametrize(
    "design",
    [{}, {"sample_weight": WEIGHTS, "groups": USERS}, {"frequency": COUNTS}],
    ids=["rows", "weighted users", "frequencies"],
)
@pytest.mark.parametrize(
    "metric", ["average_precision", "ks", "accuracy", "mcc", "log_loss", "roc_auc@max_fpr=0.5"]
)
def test_any_metric_and_design(metric, design):
    options = {"y_score": NEW, "threshold": 0.5, **design}
    slices = search(metric=metric, **options)
    assert wheres(slices) == PLANTED
    ev = fe.evaluate(Y, metrics=metric, by=rows_in(PLANTED[1]), n_resamples=0, **options)
    assert slices[1].value == pytest.approx(ev[metric, True].value - ev[metric, False].value)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "group_auc", "groups": USERS % 60},
        {"metric": "ece"},
        {"metric": "roc_auc_macro", "y_score": np.c_[1 - NEW, NEW]},
        {"y_score": NEW.round(1)},
        {"y_score": -NEW, "lower_is_positive": True},
        {"stratify": True},
        {"metric": fe.Metric("errors", lambda c: c.fp / (c.fp + c.tn), False), "threshold": 0.5},
        {"y_true": np.c_[Y, ~Y], "y_score": np.c_[NEW, -NEW], "multilabel": True}
        | {"metric": "roc_auc_micro"},
        {"y_true": np.c_[Y, Y], "y_score": np.c_[NEW, OLD], "multidim": True},
    ],
)
@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
def test_other_kinds_of_call(options):
    assert search(**options)[0].where == PLANTED[0]


def test_the_p_value_of_paired_accuracy_is_no_lower_than_mcnemars():
    own = search(**MODELS, metric="accuracy", threshold=0.5)[1]
    old, new = (((scores >= 0.5) == Y)[rows_in(own.where)] for scores in (OLD, NEW))
    exact = binomtest(int((new & ~old).sum()), int((new != old).sum())).pvalue
    assert exact * (1 - 1e-6) <= own.pvalue < 1e-10


@pytest.mark.hypothesis
@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.permutations(list(FEATURES)), st.integers(1, 3), st.integers(0, N - 1))
def test_a_planted_slice_is_named_in_its_own_columns(names, size, row):
    where = {name: FEATURES[name][row].item() for name in names[:size]}
    features = {name: FEATURES[name] for name in names}
    slices = of_losses(NOISE[0] + 1.5 * rows_in(where), features, max_columns=3)
    assert wheres(slices) == [where]


def test_a_column_that_adds_nothing_is_left_out():
    features = FEATURES | {"usual": RANDOM.random(N) < 0.97, "same": np.zeros(N)}
    losses = NOISE[0] + 0.5 * rows_in(PLANTED[0])
    for seed in range(5):
        assert wheres(of_losses(losses, features, rng=seed)) == PLANTED[:1]


def test_a_slice_that_only_overlaps_a_worse_one_is_left_out():
    speaks = np.where(NOISE[2] < 0.8, FEATURES["country"], "b")
    features, losses = FEATURES | {"language": speaks}, NOISE[0] + rows_in(PLANTED[0])
    assert wheres(of_losses(losses, {"language": speaks})) == [{"language": "b"}]
    assert wheres(of_losses(losses, features)) == PLANTED[:1]


def test_a_far_worse_part_of_a_bad_slice_is_named_too():
    part = PLANTED[0] | {"plan": 1}
    slices = of_losses(NOISE[0] + rows_in(PLANTED[0]) + rows_in(part), FEATURES)
    assert sorted(wheres(slices), key=len) == [PLANTED[0], part]


def test_equal_slices_are_seldom_reported():
    random, n_alarms = np.random.default_rng(1), 0
    features = {name: random.integers(12, size=2000) for name in "abcd"}
    for seed in range(40):
        right = random.random(2000) < 0.95
        n_alarms += bool(
            search(y_true=None, y_score=right, metric="mean", features=features, rng=seed)
        )
    assert n_alarms <= 2


def test_a_slice_that_lacks_a_class_is_not_worse_for_that():
    truth, features = NOISE[1] > 1.8, {"town": np.arange(N) // 60, "plan": FEATURES["plan"]}
    slices = search(
        y_true=truth,
        y_score=None,
        y_pred=truth ^ (NOISE[2] > 1),
        metric="f1_macro",
        features=features,
    )
    assert (list(slices), slices.n_tried) == ([], 4)


def test_a_slice_of_one_class_is_not_worse_for_that():
    truth = np.where(FEATURES["plan"] == 0, 0, USERS % 3)
    called = np.where(NOISE[0] > 1, np.roll(truth, 1), truth)
    slices = search(
        y_true=truth,
        y_score=None,
        y_pred=called,
        metric="kappa",
        features={"plan": FEATURES["plan"]},
    )
    assert (list(slices), slices.n_tried) == ([], 3)


def test_one_users_rows_are_no_evidence_of_a_slice():
    users = np.arange(N) // 30
    losses, features = NOISE[0] + NOISE[1, users], {"town": users // 2}
    assert len(of_losses(losses, features)) == 10
    assert not of_losses(losses, features, groups=users)


def test_limits_on_what_is_reported():
    first = search(n_slices=1)
    assert wheres(first) == PLANTED[:1]
    assert "there may be more" in repr(first)
    assert {len(own.where) for own in search(max_columns=1)} == {1}


def test_threads_change_nothing():
    assert search(n_jobs=1).to_dicts() == search(n_jobs=3).to_dicts()


@pytest.mark.parametrize("make", [np.asarray, pa.array, list, lambda own: (own * 300).astype(int)])
def test_many_numbers_are_cut_at_quintiles(make):
    ages = make(NOISE[1])
    ordered, values = np.sort(ages), np.asarray(ages)
    low, high = ordered[N // 5], ordered[2 * N // 5]
    rows = (low <= values) & (values < high)
    (own,) = slices = of_losses(NOISE[0] + rows, {"age": ages})
    assert (own.where, own.n, slices.n_tried) == ({"age": (low, high)}, rows.sum(), 5)


def test_a_common_number_and_missing_ones_are_slices_of_their_own():
    spent = np.where(NOISE[2] > 2, np.nan, np.maximum(NOISE[1] - 1, 0))
    (own,) = of_losses(NOISE[0] + (spent == 0), {"spent": spent})
    assert own.where == {"spent": (-math.inf, spent[spent > 0].min())}
    assert wheres(of_losses(NOISE[0] + np.isnan(spent), {"spent": spent})) == [
        {"spent": "(missing)"}
    ]


def test_times_are_cut_at_the_period():
    times = np.datetime64("2024-01-01T00") + np.arange(N)
    losses, features = NOISE[0] + (times.astype("M8[M]") == np.datetime64("2024-03")), {"t": times}
    assert wheres(of_losses(losses, features, period="month")) == [{"t": dt.date(2024, 3, 1)}]
    with pytest.raises(fe.InputError, match="period"):
        of_losses(losses, features)


@pytest.mark.parametrize("kind", ["arrow", "stream", "pandas", "polars", "csv", "parquet"])
def test_tables(kind, tmp_path):
    from pyarrow import csv, parquet

    ages = pa.array(NOISE[1], mask=NOISE[2] > 2)
    table = pa.table(FEATURES | {"age": ages, "loss": NOISE[0] + (IS_BAD | (NOISE[1] > 1))})
    csv.write_csv(table, tmp_path / "csv")
    parquet.write_table(table, tmp_path / "parquet")
    data = {"arrow": table, "stream": table.to_reader(1000)}.get(kind, tmp_path / kind)
    if kind in ("pandas", "polars"):
        data = pytest.importorskip(kind).read_parquet(tmp_path / "parquet")
    found = of_losses("loss", [*FEATURES, "age"], data=data)
    assert len(found) == 3
    assert found.to_dicts() == of_losses(table["loss"], FEATURES | {"age": ages}).to_dicts()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "selection_rate", "threshold": 0.5}, "no better direction"),
        ({"metric": "recall[*]", "threshold": 0.5}, "Name one"),
        ({"metric": "precision@rows=20"}, "counts rows"),
        ({"y_score": MODELS["y_score"]}, "`baseline`"),
        ({"y_score": {"a": OLD, "b": NEW, "c": NEW}, "baseline": "a"}, "one challenger"),
        ({"method": "bca"}, "tails"),
        ({"n_resamples": 0}, "at least 200"),
        ({"max_columns": 0}, "max_columns"),
        ({"period": "day"}, "no column of `features`"),
        ({"features": FEATURES["plan"]}, "by name"),
        ({"features": {"plan": [1, 2]}}, "differ in length"),
        ({"features": {"id": np.arange(N).astype(str), "u": USERS.astype(str)}}, "Drop .*'id'"),
        ({"features": dict.fromkeys(range(200), Y)}, "sets of columns"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fe.InputError, match=message):
        search(**options)


def test_a_search_with_nothing_to_try_says_so():
    with pytest.warns(fe.StatisticalWarning, match="No slice could be tried"):
        assert search(features={"user": USERS.astype(str)}).n_tried == 0


def test_a_slice_that_cannot_be_judged_is_named_in_a_warning():
    with pytest.warns(fe.StatisticalWarning) as caught:
        assert not of_losses(2.5 * rows_in(PLANTED[0]), FEATURES)
    assert "seems worse where 'country = b'" in str(caught[-1].message)


def test_progress(capsys):
    search(progress=True)
    assert "Searching" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, MODELS, {"y_score": OLD}], ids=["one", "two", "none"])
def test_the_result_prints_converts_and_pickles(options):
    slices = search(**options)
    assert [row["where"] for row in json.loads(slices.to_json())] == wheres(slices)
    assert ("device = phone, plan = 2" if slices else "None of the 67") in slices.to_latex()
    assert b"fasteval._" not in (stored := pickle.dumps(slices))
    assert (repr(again := pickle.loads(stored)), again.to_json()) == (
        repr(slices),
        slices.to_json(),
    )
    assert "each of the 67 that" in slices.describe_methods()
    with pytest.raises(fe.NotInResult):
        slices[2]
    for library in ("pandas", "polars"):
        pytest.importorskip(library)
        assert len(getattr(slices, f"to_{library}")()) == len(slices)


def test_the_plot_and_the_page(tmp_path):
    figure = pytest.importorskip("matplotlib.figure")
    pytest.importorskip("jinja2")
    slices = search(features={"<b>$": FEATURES["country"]})
    ax = slices.plot(figure.Figure().add_subplot())
    assert [slices[0].low, slices[0].high] in [list(line.get_xdata()) for line in ax.lines]
    assert search(y_score=OLD).plot(figure.Figure().add_subplot()).get_xlabel().count("None") == 1
    fe.report(search(y_score=OLD), tmp_path / "page.html")
    assert "found none where" in (tmp_path / "page.html").read_text("utf-8")
    for result in (slices, slices[0]):
        fe.report(result, tmp_path / "page.html")
        assert "Where &lt;b&gt;$ = b, roc_auc is" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize("full_marks", [1, 10])
def test_a_slice_that_lacks_the_baselines_rare_failures_is_no_finding(full_marks):
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(10):
        grades = full_marks * rng.beta(90, 10, 5000)
        features = {"a": rng.geometric(0.15, 5000), "b": rng.integers(5, size=5000)}
        failing = np.where(rng.random(5000) < 0.03, 0, grades)
        models = {"old": failing, "new": grades - 0.027 * full_marks}
        options = {"baseline": "old", "features": features, "metric": "mean", "rng": 0}
        n_found += bool(list(fe.find_slices(y_score=models, **options)))
    assert n_found <= 1
