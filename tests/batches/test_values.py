"""Whatever the batches and merges, the values are those of one call on all the rows."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fasteval as fe
from fasteval._engine import running
from fasteval._metrics.names import metric_catalogue
from tests.batches.common import assert_same_values, fed, on_workers, quietly, risks, sorted_by

N = 3000
NEED_ALL_ROWS = {"calibration_intercept", "calibration_slope", "ici", "group_auc"}


def corner(confusion):
    return confusion.matrix[..., 0, -1]


def check(columns, **options):
    options = {"n_resamples": 64} | options
    found = quietly(on_workers(columns, **options).result)
    expected = quietly(fe.evaluate, **columns, **options, rng=0)
    assert_same_values(found, expected)
    assert found.options == expected.options
    if expected._confusion is not None:  # The report shows it.
        assert found._confusion.matrix.dtype == expected._confusion.matrix.dtype
        np.testing.assert_allclose(found._confusion.matrix, expected._confusion.matrix)
    return found


def fitting(columns, **options):
    """Every metric that `evaluate` takes for these columns, and an accumulator does too."""
    names = []
    for name in (row["metric"] for row in metric_catalogue()):
        start = {key: own[:: len(own) // 50] for key, own in columns.items() if key != "by"}
        try:
            quietly(fe.evaluate, **start, metrics=name, n_resamples=0, **options)
        except fe.InputError:
            continue
        if name in NEED_ALL_ROWS:
            with pytest.raises(fe.InputError, match=f"{name!r} cannot be computed in one pass"):
                fe.Accumulator(metrics=name)
        else:
            names.append(name)
    assert len(names) > 5
    return names


def three_classes(names=("ant", "bee", "cat")):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(0, 3, N))
    scores = rng.dirichlet([1, 1, 1], N) + 0.4 * np.eye(3)[truth]
    called = np.minimum(scores.argmax(axis=1), truth + (np.arange(N) > N // 2))
    labels = np.array(names)
    return {"y_true": labels[truth], "y_pred": labels[called], "y_score": scores / 1.4}


def test_held_rows_give_the_very_result_of_evaluate():
    columns = risks(N) | {"groups": np.arange(N) % 70, "by": np.arange(N) // 1500}
    options = {"threshold": 0.4, "n_resamples": 200, "rng": 0}
    assert (
        fed(columns, **options).result().to_dicts() == fe.evaluate(**columns, **options).to_dicts()
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_float32_scores_fill_the_bins_that_their_doubles_do(coarse, weighted):
    rng = np.random.default_rng(0)
    narrow = (rng.normal(size=N) * 10.0 ** rng.integers(-44, 37, N)).astype(np.float32)
    narrow[:4] = [0.0, -0.0, 1.0, 0.5]
    columns = {"y_true": rng.integers(0, 2, N)}
    columns |= {"sample_weight": rng.integers(1, 4, N)} if weighted else {}
    options = {"metrics": ["roc_auc", "average_precision"], "n_resamples": 0}
    found, expected = (
        quietly(fed(columns | {"y_score": scores}, **options).result)
        for scores in (narrow, narrow.astype(float))
    )
    assert all(own.error_bound > 0 for own in expected)
    assert [(e.value, e.error_bound) for e in found] == [(e.value, e.error_bound) for e in expected]


@pytest.mark.parametrize("design", ["", "sample_weight", "frequency", "groups sample_weight by"])
def test_every_metric_of_two_classes(forgetful, design):
    rng = np.random.default_rng(1)
    extra = {
        "sample_weight": rng.exponential(size=N) * (rng.random(N) > 0.1),
        "frequency": rng.integers(0, 40, N),
        "groups": rng.integers(0, 200, N).astype(str),
        "by": np.repeat(["south", "north"], [2900, 100]),
    }
    columns = sorted_by(risks(N), "y_true", "y_score") | {key: extra[key] for key in design.split()}
    found = check(columns, metrics=fitting(columns, threshold=0.4), threshold=0.4)
    assert not any(own.error_bound for own in found)


def test_classes_that_come_late(forgetful):
    columns = three_classes() | {"by": np.arange(N) // 900}
    columns["y_score"] = columns["y_score"][:, 2]
    price = fe.Metric("price", corner)
    metrics = [*fitting(columns, pos_label="cat"), "recall[*]", "f1[bee]", price]
    check(columns, metrics=metrics, pos_label="cat")
    check({"y_true": columns["y_true"], "y_pred": columns["y_pred"]})
    del columns["y_pred"]
    check(columns, pos_label="bee", threshold=0.3)


def test_many_classes_that_come_late(forgetful):
    truth = np.arange(N)[::-1] // 10
    columns = {"y_true": truth, "y_pred": truth + (np.arange(N) % 7 == 0), "groups": truth % 50}
    check(columns, metrics=["accuracy", "f1_weighted", "mcc", "recall[3]"])


@pytest.mark.parametrize("labels", [None, ["cat", "ant", "bee"]])
def test_a_column_for_each_class(forgetful, labels):
    columns = three_classes(labels or (0, 1, 2)) | {"by": np.arange(N) < 200}
    averages = ["roc_auc_macro", "auprc_weighted", "roc_auc_micro", "ks_macro", "roc_auc[*]"]
    check(columns, metrics=fitting(columns, labels=labels) + averages, labels=labels)


@pytest.mark.parametrize("size", [60, N])
def test_headers_name_the_columns(forgetful, size):
    pd = pytest.importorskip("pandas")
    columns = three_classes()
    rows = np.random.default_rng(0).permutation(N)[:size]
    truth, scores = columns["y_true"][rows], columns["y_score"][rows]
    frame = pd.DataFrame(scores[:, ::-1], columns=["p_cat", "p_bee", "p_ant"])
    acc = fe.Accumulator(metrics="log_loss", n_resamples=0)
    for part in np.array_split(np.arange(size), 9):
        acc.update(truth[part], y_score=frame.iloc[part])
    assert acc.result()["log_loss"].value == pytest.approx(
        fe.score("log_loss", truth, y_score=scores)
    )
    with pytest.raises(fe.InputError, match="headers"):
        acc.update(truth, y_score=frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "options",
    [
        {"lower_is_positive": True, "threshold": 0.4, "pos_label": 0},
        {"method": "analytic", "threshold": 0.4},
        {"stratify": True, "threshold": 0.4},
        {"n_resamples": 0},
    ],
)
def test_options(forgetful, options):
    check(sorted_by(risks(N), "y_true"), **options)


@pytest.mark.parametrize(("last", "method"), [(1, "wilson"), (0.5, "bootstrap score (buckets)")])
def test_results_that_start_as_0_or_1(forgetful, last, method):
    results = np.append(np.arange(N) % 3 == 0, last)
    assert check({"y_score": results}, metrics="mean")["mean"].method == method


def test_segments_of_several_columns_and_missing_rows(forgetful):
    columns, sex, site = risks(N), np.arange(N) % 2, np.repeat(["b", "a", "c"], N // 3)
    columns["y_score"][:400] = np.nan
    options = {"nan_policy": "omit", "n_resamples": 0}
    acc = fe.Accumulator(**options)
    for rows in np.array_split(np.arange(N), 20):
        by = {"sex": sex[rows], "site": site[rows]}
        acc.update(columns["y_true"][rows], y_score=columns["y_score"][rows], by=by)
    found = acc.result()
    assert_same_values(found, fe.evaluate(**columns, by={"sex": sex, "site": site}, **options))
    assert found.n_omitted == 400


@settings(max_examples=8, suppress_health_check=list(HealthCheck))
@given(
    st.integers(0, 99), st.sampled_from([1e-300, 1e-9, 1, 1e9]), st.integers(1, 5), st.booleans()
)
def test_the_bound_holds_and_no_order_changes_the_value(
    coarse, seed, scale, n_workers, is_weighted
):
    rng = np.random.default_rng(seed)
    columns = risks(N, seed, prevalence=rng.choice([0.02, 0.5]))
    columns["y_score"] = (columns["y_score"] - rng.random()).round(rng.choice([2, 9])) * scale
    columns |= {"sample_weight": rng.pareto(1.5, N)} if is_weighted else {}
    metrics = ["roc_auc", "auprc", "ks", "roc_auc@max_fpr=0.2", "precision@recall=0.5"]
    options = {"metrics": metrics, "n_resamples": 16}
    shuffled = quietly(fed(columns, size=int(rng.integers(50, N)), **options).result)
    in_order = quietly(on_workers(sorted_by(columns, "y_score"), n_workers, **options).result)
    assert_same_values(shuffled, quietly(fe.evaluate, **columns, **options))
    assert [e.value for e in in_order] == pytest.approx([e.value for e in shuffled], abs=1e-12)


@pytest.mark.parametrize("n_resamples", [0, 200])
def test_a_wide_bound_warns(coarse, n_resamples):
    with pytest.warns(fe.StatisticalWarning, match="within a tenth of its standard error"):
        found = fed(risks(N), metrics="roc_auc", n_resamples=n_resamples).result()
    assert found["roc_auc"].error_bound > 0.001


def test_a_million_rows_are_exact_and_more_are_bounded():
    columns = risks(1_200_000)
    first = {name: own[:1_000_000] for name, own in columns.items()}
    acc = fed(first, 100_000, metrics="roc_auc", n_resamples=200)
    auc = acc.result()["roc_auc"]
    assert (auc.value, auc.error_bound) == (pytest.approx(fe.score("roc_auc", **first), 1e-14), 0)
    acc.update(**{name: own[1_000_000:] for name, own in columns.items()})
    auc = acc.result()["roc_auc"]
    assert abs(auc.value - fe.score("roc_auc", **columns)) <= auc.error_bound
    assert 0 < auc.error_bound < 0.01 * auc.standard_error


@pytest.mark.parametrize("sign", [1, -1])
def test_probabilities_that_crowd_at_both_ends(forgetful, monkeypatch, sign):
    monkeypatch.setattr(running, "_MOST_BINS", 1000)
    columns = risks(N)
    logits = 9 * (np.random.default_rng(1).normal(size=N) + columns["y_true"] + 1)
    columns["y_score"] = sign * np.append(1 / (1 + np.exp(-logits[6:])), [0, 0.5, 0.5, 1, 2, 1e300])
    assert 0 < check(columns, metrics="roc_auc")["roc_auc"].error_bound < 0.002
