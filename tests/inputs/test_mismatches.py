"""Rows in different orders, labels coded unlike each other, and padding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests.partitioned.common import as_arrays, as_batches

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error::fasteval.StatisticalWarning")

random = np.random.default_rng(0)
Y = random.integers(0, 2, 400)
SCORE = random.normal(size=400) + 2 * Y
CALLED = (SCORE > 1).astype(int)
K = random.integers(0, 5, 400)
GUESS = np.where(random.random(400) < 0.7, K, random.integers(0, 5, 400))
VALUES = {"metrics": "accuracy", "n_resamples": 0}


def compare(truth, predicted, **options):
    return fe.compare(truth, y_pred={"old": predicted, "new": predicted}, **VALUES, **options)


OF_LABELS = {
    "confusion_matrix": fe.confusion_matrix,
    "evaluate": lambda y, p, **more: fe.evaluate(y, y_pred=p, **VALUES, **more),
    "compare": compare,
    "bootstrap": lambda y, p, **more: fe.bootstrap_confusion(y, y_pred=p, n_resamples=2, **more),
}
OF_COLUMNS = OF_LABELS | {
    "roc_curve": fe.roc_curve,
    "scores": lambda y, p: fe.evaluate(y, y_score=p, n_resamples=0),
    "frame": lambda y, p: fe.compare(y, y_pred=pd.DataFrame({"a": p, "b": 1 - p}), **VALUES),
    "weights": lambda y, p: fe.evaluate(y, y_pred=CALLED, sample_weight=p + 1, **VALUES),
}
INDEXES = {
    "integers": pd.RangeIndex(400),
    "text": pd.Index([f"patient {i}" for i in range(400)]),
    "dates": pd.date_range("2020-01-01", periods=400),
    "repeated": pd.Index(np.arange(400) // 4),
    "levels": pd.MultiIndex.from_product([range(20), range(20)]),
}


@pytest.mark.parametrize("function", OF_COLUMNS)
@pytest.mark.parametrize("index", INDEXES)
def test_indexes_in_another_order(function, index):
    truth, called = (pd.Series(column, INDEXES[index]) for column in (Y, CALLED))
    OF_COLUMNS[function](truth, called)
    with pytest.raises(fe.InputError, match="same index labels in different orders"):
        OF_COLUMNS[function](truth, called.sample(frac=1, random_state=0))


def test_an_array_settles_that_position_is_right():
    called = pd.Series(CALLED)[::-1]
    with pytest.raises(fe.InputError, match=r"`y_true` and `y_pred` .* \.to_numpy\(\)"):
        fe.evaluate(pd.Series(Y), y_pred=called, **VALUES)
    result = fe.evaluate(pd.Series(Y), y_pred=called.to_numpy(), **VALUES)
    assert result["accuracy"].value == np.mean(CALLED[::-1] == Y)


@pytest.mark.parametrize("n", [40, 400])
@pytest.mark.parametrize("index", INDEXES)
def test_indexes_that_lack_different_rows(index, n):
    truth, called = (pd.Series(column, INDEXES[index])[:n] for column in (Y, CALLED))
    rows = np.arange(n)
    with pytest.raises(fe.InputError, match=f"{n - 2} of their {n - 1} index labels"):
        fe.confusion_matrix(truth[rows != 3], called[rows != 30])


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("stray", [-1, 10**6, "x"])
def test_a_stray_label_does_not_hide_a_shuffle(stray, n):
    truth = pd.Series(np.arange(n) % 2)
    with pytest.raises(fe.InputError, match="index labels in common"):
        fe.confusion_matrix(truth, truth.rename({0: stray}).sample(frac=1, random_state=0))


@pytest.mark.parametrize("n", [40, 4000])
@pytest.mark.parametrize("share", [0.25, 0.5, 0.75, 0.9, 0.98])
def test_part_of_a_frame_beside_fresh_predictions(share, n):
    shuffled = pd.Series(np.arange(n) % 2).sample(frac=share, random_state=0)
    for truth in (shuffled, shuffled.sort_index()):
        fresh = pd.Series(truth.to_numpy())
        batches = pd.concat([fresh[:-3], fresh[-3:].reset_index(drop=True)])
        for one, other in ((truth, fresh), (truth, batches), (fresh, batches)):
            assert fe.confusion_matrix(one, other).matrix.trace() == len(truth)


@pytest.mark.parametrize("index", [*INDEXES.values(), random.permutation(1000)[:400]])
def test_a_split_beside_a_fresh_index_is_quiet(index):
    matrix = fe.confusion_matrix(pd.Series(Y, index), pd.Series(CALLED)).matrix
    assert matrix.trace() == np.sum(Y == CALLED)


CODINGS = {
    "signs predicted": (Y, 2 * CALLED - 1),
    "signs true": (2 * Y - 1, CALLED),
    "letter case": (np.array(["no", "yes"])[Y], np.array(["No", "Yes"])[CALLED]),
    "other words": (np.array(["no", "yes"])[Y], np.array(["neg", "pos"])[CALLED]),
    "from one": (K, GUESS + 1),
    "from zero": (K + 1, GUESS),
    "many from one": (np.arange(1000) % 100, np.arange(1000) % 100 + 1),
    "few rows": ([0, 1, 1, 0], [-1, 1, 1, -1]),
}


@pytest.mark.parametrize("function", OF_LABELS)
@pytest.mark.parametrize("coding", CODINGS)
def test_labels_coded_otherwise(function, coding):
    truth, predicted = CODINGS[coding]
    n = np.count_nonzero(~np.isin(predicted, truth))
    with pytest.raises(fe.InputError, match=f"^{n} of .* that `y_true` never has"):
        OF_LABELS[function](truth, predicted)
    OF_LABELS[function](truth, predicted, labels=np.union1d(truth, predicted).tolist())


@pytest.mark.parametrize("cut", [as_arrays, as_batches])
@pytest.mark.parametrize("function", ["confusion_matrix", "evaluate", "compare"])
@pytest.mark.parametrize("truth", [K + 1, np.where(Y, K, -100)])
def test_partitions_are_refused_as_rows_in_memory_do(cut, function, truth):
    order = np.argsort(truth)  # so that each partition lacks some classes
    columns = {"y_true": truth[order], "y_pred": GUESS[order]}
    with pytest.raises(fe.InputError) as whole:
        OF_LABELS[function](*columns.values())
    with pytest.raises(fe.InputError) as parts:
        OF_LABELS[function](*cut(columns).values())
    assert str(parts.value) == str(whole.value)
    OF_LABELS[function](*cut({"y_true": np.sort(K), "y_pred": GUESS}).values())


def test_frequencies_count_as_observations():
    columns = {"y_true": [0, 1, 1, 2], "y_pred": [0, 1, 0, 7]}
    fe.evaluate(**columns, frequency=[500, 500, 500, 2], **VALUES)
    with pytest.raises(fe.InputError, match="500 of the 1,502"):
        fe.evaluate(**columns, frequency=[500, 500, 2, 500], **VALUES)


@pytest.mark.parametrize("function", OF_LABELS)
@pytest.mark.parametrize("mark", [-100, -1, 255])
def test_padding(function, mark):
    truth = np.where(np.arange(400) < 150, mark, K)
    with pytest.raises(fe.InputError, match=f"padding.*`ignore_index={mark}`"):
        OF_LABELS[function](truth, GUESS)
    OF_LABELS[function](truth, GUESS, ignore_index=mark)
    OF_LABELS[function](truth, GUESS, labels=[mark, *range(5)])
    OF_LABELS[function](np.where(truth == mark, np.nan, truth), GUESS, nan_policy="omit")


@pytest.mark.parametrize("scores", [SCORE, np.eye(2)[CALLED]])
def test_an_error_that_padding_causes_names_it(scores):
    with pytest.raises(fe.InputError, match="-100, which looks like padding"):
        fe.evaluate(np.where(K, Y, -100), y_score=scores)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        (2 * Y - 1, 2 * CALLED - 1),
        (2 * Y - 1, np.ones(400, int)),
        (K % 3 - 1, GUESS % 3 - 1),
        (K % 3 - 1, np.zeros(400, int)),
        (255 * Y, 255 * CALLED),
        (Y, CALLED.astype(bool)),
        (np.ones(400, int), CALLED),
        (K, np.append(GUESS[:-2], [9, 9])),
    ],
)
def test_ordinary_labels_are_quiet(truth, predicted):
    assert fe.confusion_matrix(truth, predicted).matrix.trace() == np.sum(truth == predicted)


@given(st.integers(10, 500), st.sampled_from([2, 3, 10, 100, 1000]), st.integers(0, 999))
def test_a_useless_model_is_quiet(n, k, seed):
    truth, predicted = np.random.default_rng(seed).integers(0, k, (2, n))
    assert fe.confusion_matrix(truth, predicted).matrix.sum() == n


@pytest.mark.parametrize("function", OF_COLUMNS)
def test_one_hot_truth(function):
    with pytest.raises(fe.InputError, match=r"`y_true` .* one-hot.*argmax\(axis=1\)\.$"):
        OF_COLUMNS[function](np.eye(2)[Y], CALLED)
