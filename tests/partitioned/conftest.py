import pytest

from fasteval._engine import pilot
from fasteval._inputs import excerpt
from tests.partitioned.common import as_arrays, as_batches, as_series


@pytest.fixture(params=[as_batches, as_arrays, as_series], ids=["batches", "arrays", "series"])
def cut(request):
    return request.param


@pytest.fixture
def few_bins(monkeypatch, folded):
    """Makes a few thousand rows take the path of many millions."""
    monkeypatch.setattr(pilot, "LEAST_BINS", 64)
    monkeypatch.setattr(excerpt, "EXCERPT_ROWS", 2000)
