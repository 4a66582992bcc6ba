"""Rows with several labels, against scikit-learn, calls on one label, and plain resampling."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

import fasteval as fe
from fasteval._api import accumulator
from fasteval._metrics.names import metric_catalogue, parse_metric
from tests.testset.common import assert_alike, design, in_numpy, quiet, row_resamples

MIXED = ["roc_auc_macro", "roc_auc_weighted", "average_precision_micro", "roc_auc[1]", "accuracy"]
MIXED += ["hamming_loss", "f1_macro", "f1_micro", "recall[2]", "specificity_weighted", "log_loss"]
MIXED += ["average_precision_weighted", "oe_ratio_macro", "sensitivity_macro@fpr=0.25"]
DESIGNS = ["plain", "sample_weight", "frequency", "groups sample_weight frequency"]


def tagged(n, shares=(0.5, 0.3, 0.7), missing=0.0, seed=0):
    """Labels that go together, as do the model's errors in them."""
    rng = np.random.default_rng(seed)
    shared, own = rng.normal(size=(2, n, 1)), rng.normal(size=(2, n, len(shares)))
    latent, noise = 0.8 * shared + 0.6 * own
    y = (latent < special.ndtri(shares)).astype(float)
    scores = special.expit(np.linspace(1, 2, len(shares)) * (y - 0.5) + noise)
    return np.where(rng.random(y.shape) < missing, np.nan, y), scores


def evaluate(y, scores, **options):
    usual = {"threshold": 0.5, "metrics": MIXED, "nan_policy": "omit", "n_resamples": 0, "rng": 0}
    return fe.evaluate(y, y_score=scores, multilabel=True, **usual | options)


def values(result):
    return [own.value for own in result]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_scikit_learn_agrees(is_weighted):
    sk = pytest.importorskip("sklearn.metrics")
    y, scores = tagged(300, (0.5, 0.05, 0.9, 0.2))
    scores = scores.round(1).clip(0.1, 0.9)
    options = design("sample_weight" * is_weighted, y[:, 0])
    called, expected = scores >= 0.5, {}
    for average in ("macro", "micro", "weighted", None):
        for name in ("roc_auc", "average_precision", "f1", "precision", "recall", "jaccard"):
            output = scores if name in ("roc_auc", "average_precision") else called
            value = getattr(sk, f"{name}_score")(y, output, average=average, **options)
            each = {} if average else {f"{name}[{i}]": own for i, own in enumerate(value)}
            expected |= each or {f"{name}_{average}": value}
    expected["accuracy"] = sk.accuracy_score(y, called, **options)
    expected["error"] = sk.zero_one_loss(y, called, **options)
    expected["hamming_loss"] = sk.hamming_loss(y, called, **options)
    by_cell = {name: own.repeat(4) for name, own in options.items()}
    expected["log_loss"] = sk.log_loss(y.ravel(), scores.ravel(), **by_cell)
    expected["brier"] = sk.brier_score_loss(y.ravel(), scores.ravel(), **by_cell)
    for more in ({}, {"threshold": None, "y_pred": sparse.csr_array(called)}):
        found = evaluate(sparse.csr_matrix(y), scores, metrics=list(expected), **options | more)
        assert {own.metric: own.value for own in found} == pytest.approx(expected)


@quiet
@pytest.mark.parametrize("names", DESIGNS)
def test_every_metric_of_a_label_is_that_of_its_own_rows(names):
    y, scores = tagged(200, missing=0.2)
    options, of_one = design(names, y[:, 0]), []
    for name in (row["metric"] for row in metric_catalogue()):
        if parse_metric(name).definition.per_class and name != "group_auc":
            of_one.append(name)
        elif name not in ("accuracy", "error", "hamming_loss", "log_loss", "brier"):
            with pytest.raises(fe.InputError, match=f"{name!r} is not defined with"):
                evaluate(y, scores, metrics=name)

    def spelled(suffix):
        return [
            f"{name}{suffix}{at}{rest}" for name, at, rest in (n.partition("@") for n in of_one)
        ]

    alone = {"threshold": 0.5, "metrics": of_one, "nan_policy": "omit", "n_resamples": 0}
    each = [
        values(fe.evaluate(y[:, i], y_score=scores[:, i], **alone, **options)) for i in range(3)
    ]
    by_cell = {name: own.repeat(3) for name, own in options.items()}
    weights = options.get("sample_weight", 1) * options.get("frequency", np.ones(200))
    expected = {
        "[*]": np.ravel(each, "F"),
        "_macro": np.mean(each, axis=0),
        "_weighted": np.average(each, axis=0, weights=weights @ (y == 1)),
        "_micro": values(fe.evaluate(y.ravel(), y_score=scores.ravel(), **alone, **by_cell)),
    }
    for suffix, own in expected.items():
        found = evaluate(y, scores, metrics=spelled(suffix), n_resamples=64, **options)
        assert values(found) == pytest.approx(own)
        assert all(own.low <= own.high for own in found)


@quiet
@given(st.integers(1, 12), st.integers(1, 4), st.integers(0, 99), st.sampled_from([0, 0.3]))
def test_invariants(n, k, seed, missing):
    y, scores = tagged(n, (0.5,) * k, missing, seed)
    y[0, 0], rng = 1, np.random.default_rng(seed)
    metrics = [name for name in MIXED if "[" not in name]
    frequency, order = rng.integers(1, 4, n), rng.permutation(k)
    rows = rng.permutation(np.arange(n).repeat(frequency))
    expected = values(evaluate(y, scores, metrics=metrics, frequency=frequency, n_resamples=64))
    for found in (
        evaluate(y[rows][:, order], scores[rows][:, order], metrics=metrics),
        evaluate(y, scores, metrics=metrics, sample_weight=frequency / 7),
        evaluate(y[rows], scores[rows], metrics=metrics, groups=rows, n_resamples=64),
        evaluate(y, special.logit(scores), metrics=metrics, frequency=frequency, logits=True),
        evaluate(np.nan_to_num(y), scores + 0 * y, metrics=metrics, frequency=frequency),
    ):
        assert values(found) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("names", DESIGNS)
def test_rows_are_resampled_whole(names):
    y, scores = tagged(150, missing=0.1)
    options = design(names, y[:, 0])
    weights, is_known = row_resamples(np.zeros(150), options, 1000), ~np.isnan(y)
    each = [in_numpy(y[k, i], scores[k, i], weights[:, k]) for i, k in enumerate(is_known.T)]
    is_wrong = is_known & ((scores >= 0.5) != y)
    expected = {f"{m}_macro": np.mean([own[m] for own in each], 0) for m in ("roc_auc", "f1")}
    expected["hamming_loss"] = (weights @ is_wrong).sum(1) / (weights @ is_known).sum(1)
    expected["accuracy"] = (
        weights @ (is_known.any(1) > is_wrong.any(1)) / (weights @ is_known.any(1))
    )
    for own in evaluate(y, scores, metrics=list(expected), n_resamples=1000, **options):
        assert_alike(own.replicates, expected[own.metric])


def test_copies_of_a_label_add_no_certainty():
    y, scores = tagged(300, (0.4,))
    one = fe.evaluate(y, y_score=scores, rng=0)["roc_auc"]
    nine = evaluate(y.repeat(9, 1), scores.repeat(9, 1), n_resamples=2000)["roc_auc_macro"]
    assert nine.standard_error == pytest.approx(one.standard_error, rel=0.1)


@pytest.mark.parametrize("names", ["plain", "groups sample_weight frequency"])
@pytest.mark.parametrize("route", ["folded", "partitions", "folded partitions", "accumulator"])
def test_every_route(route, names, request, monkeypatch):
    y, scores = tagged(3000, (0.9, 0.6, 0.8), missing=0.1)
    columns = design(names, y[:, 0]) | {"by": np.arange(3000) % 2}
    whole = evaluate(y, scores, n_resamples=512, **columns)
    if "folded" in route:
        request.getfixturevalue("folded")
    if route == "accumulator":
        monkeypatch.setattr(accumulator, "MOST_HELD", 1200)
        options = {"threshold": 0.5, "nan_policy": "omit", "n_resamples": 512, "rng": 0}
        parts = [fe.Accumulator(metrics=MIXED, multilabel=True, **options) for _ in range(2)]
        for index, rows in enumerate(np.split(np.arange(3000), 6)):
            batch = {name: own[rows] for name, own in columns.items()}
            parts[index % 2].update(y[rows], y_score=scores[rows], **batch)
        found = sum(pickle.loads(pickle.dumps(parts))).result()
    else:
        cut = np.asarray
        if "partitions" in route:
            cut = lambda own: pytest.importorskip("dask.array").from_array(own, 1600)  # noqa: E731
        columns = {name: cut(own) for name, own in columns.items()}
        found = evaluate(cut(y), cut(scores), n_resamples=512, **columns)
    assert found.n_omitted == whole.n_omitted == np.isnan(y).all(axis=1).sum()
    for own, exact in zip(found, whole, strict=True):
        assert (own.metric, own.segment, own.n) == (exact.metric, exact.segment, exact.n)
        assert own.value == pytest.approx(exact.value, abs=own.error_bound + 1e-9), own.metric
        assert own.standard_error == pytest.approx(exact.standard_error, rel=0.25), own.metric


def test_a_segment_has_the_values_of_its_rows():
    (y, scores), by = tagged(300, missing=0.1), np.arange(300) % 2
    found = evaluate(y, scores, by=by, n_resamples=128)
    assert [found[m, 1].value for m in MIXED] == pytest.approx(
        values(evaluate(y[1::2], scores[1::2]))
    )
    gap = found["f1_macro", 1].value - found["f1_macro", 0].value
    assert found.contrast(0)["f1_macro", 1].value == pytest.approx(gap)


def test_compare_keeps_the_exact_tests_of_proportions():
    y, old = tagged(300)
    models = {"old": old, "new": (old + y) / 2.4, "other": old**2}
    options = {"threshold": 0.5, "n_resamples": 256, "rng": 0}
    found = fe.compare(y, y_score=models, metrics=MIXED, multilabel=True, **options)
    expected = np.subtract(*(values(evaluate(y, models[name])) for name in ("new", "old")))
    assert [found["new", m].value for m in MIXED] == pytest.approx(expected)
    label = {name: own[:, 2] for name, own in models.items()}
    label = fe.compare(y[:, 2], y_score=label, metrics="recall", **options)["other", "recall"]
    rows = {name: ((own >= 0.5) == y).all(axis=1) for name, own in models.items()}
    rows = fe.compare(np.ones(300, bool), y_pred=rows, metrics="accuracy")["other", "accuracy"]
    for ours, theirs in ((found["other", "recall[2]"], label), (found["other", "accuracy"], rows)):
        assert (ours.test, ours.pvalue, ours.low) == (theirs.test, theirs.pvalue, theirs.low)
    assert found.leaderboard("accuracy")["new"].rank == found.leaderboard()["new"].rank == 1
    assert found.gate({"roc_auc_macro": 0.01})["new"].verdict == "pass"


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_headers_name_and_pair_the_columns(library):
    module = pytest.importorskip(library)
    frame = module.table if library == "pyarrow" else module.DataFrame
    (y, scores), names = tagged(100, missing=0.1), ["sea", "Sky", "dog"]
    truth = frame(dict(zip(names, y.T, strict=True)))
    expected = values(evaluate(y, scores, metrics="roc_auc[*]"))
    for prefix in ("", "p_"):
        shuffled = frame({prefix + names[i]: scores[:, i] for i in (2, 0, 1)})
        found = evaluate(truth, shuffled, metrics="roc_auc[*]")
        assert found.metrics == ["roc_auc[sea]", "roc_auc[Sky]", "roc_auc[dog]"]
        assert values(found) == expected
    acc = fe.Accumulator(metrics="roc_auc[*]", multilabel=True, nan_policy="omit", n_resamples=0)
    acc.update(truth, y_score=shuffled)
    assert acc.result().to_dicts()[1]["metric"] == "roc_auc[Sky]"
    assert values(acc.result()) == expected
    assert values(evaluate(truth, scores, metrics="roc_auc[*]", labels=list("abc"))) == expected
    with pytest.raises(fe.InputError, match="the same names, or the same order"):
        evaluate(truth, frame(dict(zip(["dog", "cat", "sea"], scores.T, strict=True))))


def test_orders_that_could_be_mistaken():
    pd = pytest.importorskip("pandas")
    (y, scores), options = tagged(100), {"metrics": "roc_auc[*]"}
    expected = values(evaluate(y, scores, **options))
    truth, numbered = pd.DataFrame(y), pd.DataFrame(scores)
    assert values(evaluate(truth, numbered[[2, 0, 1]], **options)) == expected
    assert values(evaluate(truth[[2, 1, 0]], numbered, **options)) == expected[::-1]
    truth.columns = numbered.columns = ["a", "b", "c"]
    assert values(evaluate(truth, numbered, labels=list("cba"), **options)) == expected[::-1]
    with pytest.raises(fe.InputError, match="no headers to say which"):
        evaluate(truth, scores, labels=list("cba"))


def test_the_result_prints_and_pickles():
    y, scores = tagged(100, missing=0.05)
    found = evaluate(y, scores, metrics=None, n_resamples=128)
    assert found.metrics[2:4] == ["accuracy", "hamming_loss"]
    assert "100 rows with 3 labels" in str(found)
    assert f"{np.isnan(y).sum()} missing cells" in str(found)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert fe.score("f1_macro", y == 1, y_pred=y == 1, multilabel=True) == 1
    with pytest.raises(fe.InputError, match="needs one label"):
        found.best_threshold()


def test_a_rare_label_is_warned_of():
    y, scores = tagged(400, (0.5, 0.012))
    evaluate(y, scores, metrics=["roc_auc_micro", "roc_auc[0]", "hamming_loss"], n_resamples=128)
    with pytest.warns(fe.StatisticalWarning) as caught:
        evaluate(y, scores, metrics="roc_auc_macro", n_resamples=128)
    assert any(f"only {y[:, 1].sum():.0f} rows" in str(own.message) for own in caught)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"multilabel": False}, r"`multilabel=True`.*argmax"),
        ({"multilabel": False, "y_true": sparse.eye(2)}, r"`multilabel=True`.*argmax"),
        ({"y_true": [0, 1]}, "a column for each label"),
        ({"y_true": [[0, 1], [-1, 1]]}, r"1 non-binary value, the first at position 1 \(-1\)"),
        ({"y_true": [[0, 2], [0, 1]]}, "non-binary"),
        ({"y_true": [[0, None], [1, 1]]}, "1 missing value"),
        ({"y_pred": [[0.2, 0.7], [1, 0]]}, "`y_pred` has 2 non-binary"),
        ({"y_score": np.ones((2, 3))}, "2 labels, but `y_score` has 3 columns"),
        ({"labels": list("abc")}, "`y_true` has 2 columns"),
        ({"metrics": "roc_auc"}, r"'roc_auc_macro'.*'roc_auc\[\*\]'"),
        ({"metrics": "roc_auc[cat]"}, "not among"),
        ({"metrics": "f1_macro"}, "needs predicted labels"),
        ({"metrics": "brier"}, "must be probabilities"),
        ({"metrics": fe.Metric("accuracy", lambda cm: cm.tp)}, "'accuracy' is not defined"),
        ({"stratify": True}, "`stratify=True` needs"),
        ({"method": "analytic"}, "no formulas"),
        ({"pos_label": 1}, "Leave out `pos_label`"),
    ],
)
def test_refusals(options, message):
    usual = {"y_true": [[0, 1], [1, 0]], "y_score": [[1, 2], [4, 3]], "multilabel": True}
    with pytest.raises(fe.InputError, match=message):
        fe.evaluate(**usual | options)


def test_hamming_loss_needs_several_labels():
    with pytest.raises(fe.InputError, match="use 'error'"):
        fe.score("hamming_loss", [0, 1], y_pred=[0, 1])
    with pytest.raises(fe.InputError, match="use 'error'"):
        fe.Confusion.from_counts(tp=1, fn=2, fp=3, tn=4).metric("hamming_loss")


def test_many_rows_with_frequencies():
    rng = np.random.default_rng(0)
    y, frequency = rng.random((21_000, 2)) < 0.3, rng.integers(1, 4, 21_000)
    scores, options = y + rng.normal(size=y.shape), {"multilabel": True, "n_resamples": 256}
    found = fe.evaluate(y, y_score=scores, frequency=frequency, rng=0, **options)
    copies = (own.repeat(frequency, axis=0) for own in (y, scores))
    repeated = fe.evaluate(next(copies), y_score=next(copies), rng=1, **options)
    for own, other in zip(found, repeated, strict=True):
        assert own.value == pytest.approx(other.value)
        assert own.standard_error == pytest.approx(other.standard_error, rel=0.3)
