import pytest


@pytest.fixture
def new_axes():
    """Axes of a figure that pyplot does not hold."""
    figure = pytest.importorskip("matplotlib.figure")
    return lambda *size: figure.Figure(size or (6, 5), layout="constrained").add_subplot()


@pytest.fixture
def ax(new_axes):
    return new_axes()
