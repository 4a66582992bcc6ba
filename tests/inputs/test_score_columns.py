"""Which class each column of scores belongs to."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests.partitioned.common import as_arrays, as_batches

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error::fasteval.StatisticalWarning")

random = np.random.default_rng(0)
PETS = np.array(["cat", "dog", "fish"])
K = random.integers(0, 3, 600)
STRONG, WEAK = (random.normal(size=(600, 3)) + skill * np.eye(3)[K] for skill in (2, 0.5))
Y = random.integers(0, 2, 600)
GOOD, BAD = (random.normal(size=600) + skill * Y for skill in (2, 1))
MIXED = [2, 0, 1]


def auc(truth, scores, metric="roc_auc_macro", **options):
    return fe.evaluate(truth, y_score=scores, metrics=metric, n_resamples=0, **options)[
        metric
    ].value


def by_pairs(truth, scores):
    """The macro AUC, for classes that are numbered like their columns."""
    return pytest.approx(
        np.mean([np.mean(s[truth == k, None] > s[truth != k]) for k, s in enumerate(scores.T)])
    )


def frame(scores, names, order=MIXED):
    return pd.DataFrame(scores, columns=names).iloc[:, order]


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (PETS, PETS),
        (PETS, ["Cat", "DOG", "Fish"]),
        (PETS, [".pred_cat", ".pred_dog", ".pred_fish"]),
        (PETS, ["P(cat)", "P(dog)", "P(fish)"]),
        (["type a", "type b", "type c"], ["p_type_a", "p_type_b", "p_type_c"]),
        ([1, 2, 10], [1.0, 2.0, 10.0]),
        ([1.0, 2.0, 10.0], ["1", "2", "10"]),
        ([1, 10, 11], ["p1", "p10", "p11"]),
        ([-1, 0, 1], ["-1_score", "0_score", "1_score"]),
    ],
)
def test_headers_give_the_order(classes, names):
    assert auc(np.array(classes)[K], frame(STRONG, names)) == by_pairs(K, STRONG)


@pytest.mark.parametrize("library", ["pyarrow", "polars", "dask.dataframe"])
@pytest.mark.parametrize("prefix", ["", "p_"])
def test_headers_of_any_frame(library, prefix):
    module, truth = pytest.importorskip(library), PETS[K]
    scores = frame(STRONG, PETS).add_prefix(prefix)
    if library == "dask.dataframe":
        truth, scores = (module.from_pandas(c, npartitions=3) for c in (pd.Series(truth), scores))
    else:
        make = module.table if library == "pyarrow" else module.DataFrame
        scores = make({name: scores[name].to_numpy() for name in scores})
    assert auc(truth, scores) == by_pairs(K, STRONG)


def test_two_named_columns_with_the_positive_class_first():
    p = 1 / (1 + np.exp(-GOOD))
    scores = pd.DataFrame({"p_True": p, "p_False": 1 - p})
    assert auc(Y, scores, "roc_auc") == auc(Y, GOOD, "roc_auc")


@pytest.mark.parametrize("other", [WEAK, frame(WEAK, PETS, [1, 2, 0]), frame(WEAK, PETS)])
def test_a_header_orders_its_own_model_alone(other):
    models = {"weak": other, "strong": frame(STRONG, PETS)}
    result = fe.compare(PETS[K], y_score=models, metrics="roc_auc_macro", n_resamples=0)
    assert result["strong", "roc_auc_macro"].value == pytest.approx(
        by_pairs(K, STRONG).expected - by_pairs(K, WEAK).expected
    )


@pytest.mark.parametrize("names", [["Fish", "Cat", "Dog"], ["fish", "cat", "dog"]])
def test_labels_conflict_with_a_header_in_another_order(names):
    with pytest.raises(fe.InputError, match="same order"):
        auc(PETS[K], pd.DataFrame(STRONG, columns=names), labels=PETS)


@pytest.mark.parametrize("cut", [dict, as_arrays, as_batches])
def test_a_far_better_pairing_is_named(cut):
    levels, rows = ["low", "mid", "high"], np.argsort(K)
    columns = cut({"y_true": np.array(levels)[K[rows]], "y_score": STRONG[rows]})
    with pytest.raises(fe.InputError, match="in the order 'low', 'mid', 'high', say so"):
        auc(*columns.values())
    assert auc(*columns.values(), labels=levels) == by_pairs(K, STRONG)


@pytest.mark.parametrize("k", [11, 100])
def test_digits_sorted_as_text(k):
    truth = np.arange(2000) % k
    scores = np.random.default_rng(0).normal(size=(2000, k)) + 3 * np.eye(k)[truth]
    with pytest.raises(fe.InputError, match="column 2 fits '2', not '10'"):
        auc(truth.astype(str), scores)


def test_two_columns_the_wrong_way_round():
    with pytest.raises(fe.InputError, match="in the order 1, 0"):
        auc(Y, np.c_[GOOD, -GOOD], "roc_auc")


@pytest.mark.parametrize("cut", [dict, as_arrays, as_batches])
def test_two_markers_point_to_compare(cut):
    with pytest.raises(fe.InputError, match="use compare"):
        auc(*cut({"y_true": Y, "y_score": np.c_[GOOD, BAD]}).values(), "roc_auc")


def test_two_named_markers_on_few_rows():
    with pytest.raises(fe.InputError, match="use compare"):
        auc(Y[:20], pd.DataFrame({"crp": GOOD, "lactate": BAD})[:20], "roc_auc")


@given(
    st.integers(30, 3000),
    st.sampled_from([2, 3, 10]),
    st.sampled_from([0, 0.3, 3]),
    st.sampled_from([1, 0.3]),
    st.sampled_from([np.asarray, softmax]),
    st.integers(0, 999),
)
def test_ordinary_and_useless_models_are_quiet(n, k, skill, decay, form, seed):
    random = np.random.default_rng(seed)
    shares = decay ** np.arange(k)
    truth = np.append(np.arange(k), random.choice(k, n, p=shares / shares.sum()))
    scores = form(random.normal(size=(n + k, k)) + skill * np.eye(k)[truth] + random.normal(size=k))
    assert auc(truth, scores) == by_pairs(truth, scores)
