"""Tensors are read through mocks that refuse NumPy wherever the real ones do."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import fasteval as fe

TRUTH, SCORES = np.array([0, 0, 1, 1, 0]), np.array([0.125, 0.5, 0.25, 0.75, 0.0], np.float32)


@dataclass(frozen=True, eq=False)
class Tensor:
    values: np.ndarray
    dtype: str = "torch.float32"
    device: str = "cpu"
    requires_grad: bool = False

    @property
    def ndim(self):
        return self.values.ndim

    def __len__(self):
        return len(self.values)

    def __iter__(self):
        return (replace(self, values=np.asarray(value)) for value in self.values)

    def __array__(self, dtype=None, copy=None):
        if self.requires_grad or self.device != "cpu" or self.dtype == "torch.bfloat16":
            raise TypeError("NumPy cannot read this tensor")
        return self.values

    def detach(self):
        return replace(self, requires_grad=False)

    def cpu(self):
        if self.device == "meta":
            raise NotImplementedError("Cannot copy out of meta tensor; no data!")
        return replace(self, device="cpu")

    def float(self):
        return replace(self, values=self.values.astype(np.float32), dtype="torch.float32")

    def tolist(self):
        return self.values.tolist()


class DeviceArray:
    __cuda_array_interface__ = property(lambda self: {})

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def get(self):
        return SCORES


@pytest.mark.parametrize(
    "scores",
    [
        Tensor(SCORES, requires_grad=True),
        Tensor(SCORES, "torch.bfloat16"),
        Tensor(SCORES[:, None], "torch.bfloat16", "cuda:0", requires_grad=True),
        list(Tensor(SCORES, device="mps", requires_grad=True)),
        DeviceArray(),
    ],
)
@pytest.mark.parametrize(("metric", "value"), [("roc_auc", 5 / 6), ("brier", 0.178125)])
def test_they_are_read(scores, metric, value):
    truth = Tensor(TRUTH, "torch.int64", "cuda:0")
    assert fe.score(metric, truth, y_score=scores) == pytest.approx(value)


def test_doubles_keep_their_precision():
    scores = Tensor(np.array([1, 1 + 1e-12]), "torch.float64", requires_grad=True)
    assert fe.score("roc_auc", [0, 1], y_score=scores) == 1


def test_a_tensor_can_list_the_classes():
    labels = Tensor(np.array([1, 0]), "torch.int64", "cuda:0")
    assert fe.confusion_matrix([0, 0, 1], [0, 0, 1], labels=labels).matrix[1, 1] == 2


def test_one_without_data_is_refused_by_name():
    with pytest.raises(fe.InputError, match=r"`y_score` cannot be read.*no data"):
        fe.evaluate(TRUTH, y_score=Tensor(SCORES, device="meta"))


def test_the_bfloat16_of_jax_and_tensorflow():
    scores = SCORES.astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert fe.score("brier", TRUTH, y_score=scores) == pytest.approx(0.178125)
