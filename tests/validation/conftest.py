import numpy as np
import pytest


@pytest.fixture(scope="session")
def make():
    """make(n_rows, n_classes) gives X and y, with classes that overlap."""

    def data(n_rows=120, n_classes=2, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.arange(n_rows) % n_classes)
        return rng.normal(size=(n_rows, 3)) + 0.8 * np.eye(n_classes, 3)[y], y

    return data
