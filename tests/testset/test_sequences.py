"""Tensors as networks give them, against scikit-learn and torchmetrics."""

import pickle

import numpy as np
import pytest
from scipy import special

import fasteval as fe
from tests.batches.common import fed

sk = pytest.importorskip("sklearn.metrics")

N, LENGTH, K = 120, 12, 4
random = np.random.default_rng(0)
CLASSES = random.choice(K, (N, LENGTH), p=[0.55, 0.15, 0.15, 0.15])
SKILL = random.uniform(0, 4, (N, 1, 1))  # Some sentences are harder than others.
LOGITS = (random.normal(size=(N, LENGTH, K)) + SKILL * np.eye(K)[CLASSES]).astype(np.float32)
LENGTHS = random.integers(3, LENGTH + 1, N)
IS_REAL = np.arange(LENGTH) < LENGTHS[:, None]
TAGS, CALLED = np.where(IS_REAL, CLASSES, -100), LOGITS.argmax(axis=-1)
Y, P, SHARES = CLASSES[IS_REAL], CALLED[IS_REAL], special.softmax(LOGITS[IS_REAL], axis=1)
PADDED = {"multidim": True, "ignore_index": -100}


def in_memory(columns, **options):
    return fe.evaluate(**columns, **options)


def in_batches(columns, **options):
    return fed(columns, size=50, **options).result()


def on_dask(columns, **options):
    da = pytest.importorskip("dask.array")
    parts = {n: da.from_array(c, chunks=(50, *c.shape[1:])) for n, c in columns.items()}
    return fe.evaluate(**parts, **options)


routes = pytest.mark.parametrize("route", [in_memory, in_batches, on_dask])


@routes
def test_token_tags(route):
    expected = {
        "accuracy": sk.accuracy_score(Y, P),
        "log_loss": sk.log_loss(Y, SHARES),
        "roc_auc_macro": np.mean([sk.roc_auc_score(k == Y, SHARES[:, k]) for k in (1, 2, 3)]),
    }
    for average in ("micro", "macro", "weighted"):
        for name in ("f1", "precision", "recall", "jaccard"):
            function = getattr(sk, f"{name}_score")
            expected[f"{name}_{average}"] = function(Y, P, labels=[1, 2, 3], average=average)
    options = PADDED | {"logits": True, "background": 0, "metrics": [*expected, "recall[*]"]}
    found = route({"y_true": TAGS, "y_score": LOGITS}, n_resamples=0, **options)
    recalls = sk.recall_score(Y, P, average=None)
    expected |= {f"recall[{k}]": recalls[k] for k in (1, 2, 3)}
    assert {e.metric: e.value for e in found} == pytest.approx(expected, rel=1e-5)
    assert f"{np.sum(~IS_REAL):,} cells with the ignored label" in str(found)


@routes
def test_rows_are_resampled_whole(route):
    columns = {"y_true": TAGS, "y_pred": CALLED}
    found = route(columns, metrics="accuracy", rng=0, **PADDED)["accuracy"]
    right, drawn = (
        (TAGS == CALLED).sum(axis=1),
        np.random.default_rng(1).integers(N, size=(4000, N)),
    )
    expected = np.std(right[drawn].sum(axis=1) / LENGTHS[drawn].sum(axis=1))
    assert found.standard_error == pytest.approx(expected, rel=0.08)
    assert expected > 1.3 * np.std(Y == P) / len(Y) ** 0.5


@routes
def test_weights_and_segments_belong_to_rows(route):
    weights, by = 1 + np.arange(N) % 3, np.arange(N) % 2
    columns = {"y_true": TAGS, "y_pred": CALLED, "sample_weight": weights, "by": by}
    found = route(columns, metrics="accuracy", n_resamples=0, **PADDED)["accuracy", 1]
    expected = sk.accuracy_score(Y, P, sample_weight=(weights * by).repeat(LENGTHS))
    assert found.value == pytest.approx(expected)


def test_every_function_takes_sequences():
    expected = sk.confusion_matrix(Y, P)
    assert fe.confusion_matrix(TAGS, CALLED, **PADDED).matrix.tolist() == expected.tolist()
    ragged = (np.split(own, LENGTHS.cumsum()[:-1]) for own in (Y, P))
    assert fe.confusion_matrix(*ragged, multidim=True).matrix.tolist() == expected.tolist()
    drawn = fe.bootstrap_confusion(TAGS, y_pred=CALLED, rng=0, **PADDED).matrix
    assert drawn.mean(axis=0) == pytest.approx(expected, rel=0.05)
    models = {"old": 0 * CALLED, "new": CALLED}
    gain = fe.compare(TAGS, y_pred=models, metrics="accuracy", rng=0, **PADDED)["new", "accuracy"]
    assert gain.value == pytest.approx(np.mean(Y == P) - np.mean(Y == 0))
    curve = fe.roc_curve(np.where(IS_REAL, CLASSES == 1, -100), LOGITS[..., 1], **PADDED)
    assert curve.metric("roc_auc") == pytest.approx(sk.roc_auc_score(Y == 1, LOGITS[IS_REAL, 1]))


def test_images_against_torchmetrics():
    torch, tm = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.functional")
    masks = torch.tensor(np.where(IS_REAL, CLASSES, 255).reshape(N, 3, 4))
    outputs = torch.tensor(LOGITS.reshape(N, 3, 4, K)).movedim(-1, 1)
    options = {"multidim": True, "ignore_index": 255, "logits": True}
    for ours, theirs in {"jaccard_macro": tm.jaccard_index, "f1_macro": tm.f1_score}.items():
        expected = theirs(
            outputs, masks, "multiclass", num_classes=K, average="macro", ignore_index=255
        )
        found = fe.score(ours, masks, y_score=outputs.movedim(1, -1), **options)
        assert found == pytest.approx(float(expected))
    with pytest.raises(fe.InputError, match=r"movedim\(1, -1\)"):
        fe.score("accuracy", masks, y_score=outputs, **options)


@routes
def test_ignored_cells_of_several_labels(route):
    marks, scores = np.where(IS_REAL, CLASSES == 0, -1), LOGITS[..., 0]
    options = {"multilabel": True, "ignore_index": -1, "metrics": "roc_auc[2]", "n_resamples": 0}
    found = route({"y_true": marks[:, 2:5], "y_score": scores[:, 2:5]}, **options)["roc_auc[2]"]
    rows = IS_REAL[:, 4]
    assert found.value == pytest.approx(sk.roc_auc_score(marks[rows, 4], scores[rows, 4]))


@routes
def test_a_confidence(route):
    options = {"n_resamples": 0, "metrics": ["ece", "accuracy"]}
    found = route({"y_true": Y, "y_pred": P, "y_confidence": SHARES.max(axis=1)}, **options)
    assert found["ece"].value == pytest.approx(fe.score("ece", Y, y_score=SHARES))
    p = SHARES[:, 0].astype(float)
    columns = {"y_true": Y == 0, "y_pred": p > 0.5, "y_confidence": np.maximum(p, 1 - p)}
    found = route(columns, metrics=["roc_auc", "brier"], n_resamples=0)
    expected = [sk.roc_auc_score(Y == 0, p), sk.brier_score_loss(Y == 0, p)]
    assert [e.value for e in found] == pytest.approx(expected)


@routes
@pytest.mark.parametrize("dtype", [np.float16, np.float32, float])
def test_a_masked_class(route, dtype):
    is_masked = (np.random.default_rng(1).random(SHARES.shape) < 0.3) & (np.arange(K) != Y[:, None])
    logits = np.where(is_masked, -np.inf, LOGITS[IS_REAL]).astype(dtype)[:200]
    shares, truth = special.softmax(logits.astype(float), axis=1), Y[:200]
    expected = {
        "log_loss": sk.log_loss(truth, shares),
        "accuracy": sk.accuracy_score(truth, logits.argmax(axis=1)),
        "roc_auc_macro": sk.roc_auc_score(truth, shares, multi_class="ovr"),
    }
    options = {"logits": True, "metrics": list(expected), "n_resamples": 0}
    found = route({"y_true": truth, "y_score": logits}, **options)
    assert {e.metric: e.value for e in found} == pytest.approx(expected, rel=1e-5)
    logits[7] = -np.inf
    with pytest.raises(fe.InputError, match="infinite"):
        route({"y_true": truth, "y_score": logits}, **options)


@pytest.mark.parametrize(
    ("truth", "scores", "options"),
    [
        (Y[:33] == 0, SHARES[:33, 0], {}),
        (Y[:33], SHARES[:33], {}),
        (np.eye(K)[Y[:33]], SHARES[:33], {"multilabel": True}),
        (CLASSES[:33], LOGITS[:33], {"multidim": True, "logits": True}),
    ],
    ids=["binary", "classes", "labels", "sequences"],
)
def test_a_squeezed_last_batch(truth, scores, options):
    acc = fe.Accumulator(metrics="log_loss", n_resamples=0, **options)
    for rows in (slice(32), slice(32, None)):
        acc.update(truth[rows].squeeze(), y_score=scores[rows].squeeze())
    expected = fe.score("log_loss", truth, y_score=scores, **options)
    assert acc.result()["log_loss"].value == pytest.approx(expected)


def test_a_list_of_multilabel_probabilities():
    tables, marks = [np.c_[1 - p, p] for p in SHARES.T], np.eye(K)[Y]
    found = fe.score("roc_auc_macro", marks, y_score=tables, multilabel=True)
    assert found == pytest.approx(sk.roc_auc_score(marks, SHARES))


def test_bfloat16_meets_a_threshold_in_its_own_precision():
    torch = pytest.importorskip("torch")
    truth = np.arange(40) % 2
    scores = torch.tensor(np.where(truth, 0.7, 0.2)).bfloat16()  # 0.7 is rounded down.
    options = {"threshold": 0.7, "metrics": "recall", "n_resamples": 0}
    for route in (in_memory, in_batches):
        assert route({"y_true": truth, "y_score": scores}, **options)["recall"].value == 1


def test_matrices_and_curves_count_ignored_cells():
    matrix = fe.confusion_matrix(TAGS, CALLED, **PADDED)
    curve = fe.roc_curve(np.minimum(TAGS, 1), -LOGITS[..., 0], **PADDED)
    for found in (matrix, curve, pickle.loads(pickle.dumps(matrix))):
        assert f"{np.sum(~IS_REAL):,} cells with the ignored label" in str(found)
