import pytest

from fasteval._api import accumulator
from fasteval._engine import running


@pytest.fixture
def forgetful(monkeypatch):
    """Accumulators hold so few rows that small data go through many folds."""
    monkeypatch.setattr(accumulator, "MOST_HELD", 500)


@pytest.fixture
def coarse(monkeypatch, forgetful):
    """The histograms are also far too small, so that their bounds have work to do."""
    monkeypatch.setattr(running, "_MOST_BINS", 64)
