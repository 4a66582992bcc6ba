"""Partitions give the counts, values and errors that the same rows give in memory."""

import numpy as np
import pytest

import fasteval as fe
from fasteval._engine import pipeline
from tests.oracles import LABEL_METRICS, RANKING_METRICS, SCORE_METRICS, with_average
from tests.partitioned.common import as_batches, assert_agree, call, pick, rows

COST = fe.Metric("cost", lambda cm: (5 * cm.fn + cm.fp) / (cm.tp + cm.fn), higher_is_better=False)


def agree(function, columns, cut, spread=None, **options):
    found, expected = (call(function, c, rng=0, **options) for c in (cut(columns), columns))
    assert_agree(found, expected, spread)
    assert found.n_omitted == expected.n_omitted
    return found, expected


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], [7, 300, 2], ["b", "a", "c"], [0.0]])
def test_a_matrix_is_exact_although_partitions_lack_classes(cut, labels):
    random = np.random.default_rng(0)
    truth, predicted = np.sort(random.choice(labels, 200)), random.choice(labels, 200)
    plain = {"y_true": truth, "y_pred": predicted}
    for columns in plain, plain | {"sample_weight": random.integers(0, 8, 200) / 4}:
        found, expected = (call(fe.confusion_matrix, c) for c in (cut(columns), columns))
        np.testing.assert_array_equal(found.matrix, expected.matrix, strict=True)
        assert (found.labels, found.pos_label) == (expected.labels, expected.pos_label)


@pytest.mark.parametrize("n_resamples", [0, 64])
def test_every_metric_is_exact_on_few_scores(cut, n_resamples):
    columns = rows(600)
    columns["y_score"] = 1 / (1 + np.exp(-columns["y_score"]))
    options = {"metrics": [*LABEL_METRICS, *SCORE_METRICS, COST], "threshold": 0.6}
    found, _ = agree(fe.evaluate, columns, cut, n_resamples=n_resamples, **options)
    assert not any(e.error_bound or "bins" in e.method for e in found)


@pytest.mark.parametrize("design", [(), ("frequency",), ("sample_weight",), ("groups",)])
@pytest.mark.parametrize("order", ["y_true", "y_score", "by"])
def test_sorted_rows(few_bins, design, order):
    columns = rows(2000)
    by_order = np.argsort(columns[order], kind="stable")
    columns = {name: c[by_order] for name, c in pick(columns, "by", *design).items()}
    options = {"metrics": [*RANKING_METRICS, "mcc"], "threshold": 0.5, "n_resamples": 64}
    agree(fe.evaluate, columns, as_batches, **options)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int64", "uint64", "bool"])
def test_scores_of_any_type(few_bins, dtype):
    columns = pick(rows(1000))
    score = columns["y_score"].round(1)
    columns["y_score"], threshold = {
        "int8": ((score * 10).astype("int8"), 7),
        "int64": ((score * 100).astype("int64") + 2**62, 2**62 + 70),
        "uint64": ((score * 100 + 1000).astype("uint64") + np.uint64(2**63 - 1000), 2**63),
        "bool": (score > 0, 1),
    }.get(dtype) or (score.astype(dtype), 0.7)
    agree(fe.evaluate, columns, as_batches, threshold=threshold, n_resamples=64)


@pytest.mark.parametrize("design", [(), ("sample_weight", "frequency"), ("groups",)])
def test_class_probabilities(few_bins, design):
    random, columns = np.random.default_rng(1), pick(rows(1500), *design)
    columns["y_true"] = np.sort(random.choice(3, 1500, p=[0.2, 0.3, 0.5]))
    odds = np.exp(random.normal(size=(1500, 3)) + np.eye(3)[columns["y_true"]])
    columns["y_score"] = odds / odds.sum(axis=1, keepdims=True)
    averages = ["macro", "micro", "weighted"]
    metrics = [with_average(m, a) for m in ("roc_auc", "average_precision") for a in averages]
    metrics += ["ks_macro", "brier", "log_loss"]
    agree(fe.evaluate, columns, as_batches, 0.2, metrics=metrics, n_resamples=1000)


def test_class_probabilities_in_several_chunks_a_row(cut):
    scores = np.random.default_rng(1).dirichlet([1, 1, 1], 90)
    agree(fe.evaluate, {"y_true": np.arange(90) % 3, "y_score": scores}, cut, n_resamples=0)


@pytest.mark.parametrize("design", [(), ("sample_weight",), ("groups",)])
@pytest.mark.parametrize("n_classes", [3, 7])
def test_a_segment_has_only_its_own_classes(design, n_classes):
    random, columns = np.random.default_rng(2), pick(rows(900), "by", *design)
    lowest = (columns["by"] == "north").astype(int)
    columns["y_true"], columns["y_pred"] = (random.integers(lowest, n_classes) for _ in range(2))
    metrics = ["f1_macro", "balanced_accuracy", "kappa", "recall", "roc_auc"]
    agree(fe.evaluate, columns, as_batches, 0.2, metrics=metrics, pos_label=2, n_resamples=1000)


@pytest.mark.parametrize("design", [(), ("sample_weight",), ("groups",)])
def test_undefined_values_bring_the_same_warnings(few_bins, design):
    columns = pick(rows(3000), "by", *design)
    columns["y_true"] = columns["y_true"] * (columns["by"] == "north")
    found, expected = agree(fe.evaluate, columns, as_batches, threshold=0.5, n_resamples=200)
    assert np.isnan(found["roc_auc", "south"].value)
    assert found.warnings == expected.warnings


@pytest.mark.parametrize(
    ("groups", "words"),
    [(np.arange(2000) % 7, "only 7 groups"), (np.minimum(np.arange(2000), 300), "so uneven")],
)
def test_few_or_uneven_groups_bring_the_same_warning(groups, words):
    columns = pick(rows(2000)) | {"groups": groups}
    found, expected = agree(fe.evaluate, columns, as_batches, n_resamples=200)
    assert [w for w in found.warnings if words in w] == [w for w in expected.warnings if words in w]
    assert any(words in warning for warning in found.warnings)


def test_missing_values_are_omitted_even_from_whole_partitions(cut):
    columns = pick(rows(500), "sample_weight")
    columns["y_score"][:120] = columns["sample_weight"][400] = np.nan
    columns["sample_weight"][120:250] = 0
    found, _ = agree(fe.evaluate, columns, cut, nan_policy="omit", n_resamples=64)
    assert found.n_omitted == 121


def spoiled(name, value, *places):
    columns = {n: c.astype(float) if n != "by" else c for n, c in rows(100).items()}
    columns[name][list(places) or slice(None)] = value
    return columns


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (spoiled("y_score", np.nan, 30, 31, 99), {}),
        (spoiled("y_score", np.nan), {"nan_policy": "omit"}),
        (spoiled("y_score", np.inf, 20, 70), {}),
        (spoiled("y_score", np.inf, 70) | {"groups": np.tile([np.nan, 1], 50)}, {}),
        (
            spoiled("y_score", -np.inf, 70) | {"by": np.tile([np.nan, 1], 50)},
            {"nan_policy": "omit"},
        ),
        (spoiled("y_true", 0.5, 99), {}),
        (spoiled("y_true", 2, 99), {}),
        (spoiled("y_true", 2, 99), {"labels": [0, 1]}),
        (spoiled("sample_weight", -1, 60), {}),
        (spoiled("sample_weight", 0), {}),
        (spoiled("frequency", 1.5, 60), {}),
        (spoiled("frequency", 2**50), {}),
        (rows(100), {"metrics": "brier"}),
        (rows(100), {"pos_label": "yes"}),
        (rows(100), {"method": "analytic"}),
        (rows(100), {"nan_policy": "drop"}),
    ],
)
def test_bad_input_gives_the_same_message(cut, columns, options):
    messages = []
    for given in cut(columns), columns:
        with pytest.raises(fe.InputError) as caught:
            call(fe.evaluate, given, **options)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize(("name", "words"), [("y_pred", "10,000 classes"), ("by", "10,000 segm")])
def test_identifiers_are_refused_although_each_partition_has_few(name, words):
    columns = pick(rows(12_000)) | {name: np.arange(12_000)}
    with pytest.raises(fe.InputError, match=words):
        call(fe.evaluate, as_batches(columns))


def test_rows_are_gathered_for_exact_resampling_up_to_a_limit(few_bins, monkeypatch):
    columns = rows(500)
    exact = call(fe.evaluate, as_batches(pick(columns)), approximate=False, rng=0)
    assert [(e.error_bound, "bins" in e.method) for e in exact] == [(0, False)] * 2
    monkeypatch.setattr(pipeline, "_MOST_GATHERED", 400)
    with pytest.raises(fe.InputError, match="`approximate=False` needs the rows"):
        call(fe.evaluate, as_batches(pick(columns)), approximate=False)
    with pytest.raises(fe.InputError, match="`stratify=True`"):
        call(fe.evaluate, as_batches(pick(columns, "groups")), stratify=True)


@pytest.mark.parametrize("when", [2, 3])
@pytest.mark.parametrize("change", ["label", "weight"])
def test_rows_that_change_between_passes_are_refused(few_bins, when, change):
    columns, passes = pick(rows(2000), "frequency"), []
    columns["y_score"] = {"old": columns["y_score"], "new": -columns["y_score"]}

    def on_pass():
        passes.append(None)
        if len(passes) == when and change == "label":
            columns["y_true"][-50:] = 2
        elif len(passes) == when:
            columns["frequency"][-50 if when > 2 else 0 :] = 0

    with pytest.raises(fe.InputError, match="changed between two passes"):
        # The variance of a difference always takes a third pass.
        call(fe.compare, as_batches(columns, on_pass=on_pass), method="analytic")
