import pytest

from fasteval._rows import histogram
from tests.partitioned.common import as_arrays, as_batches, as_series


@pytest.fixture(params=[as_batches, as_arrays, as_series], ids=["batches", "arrays", "series"])
def cut(request):
    return request.param


@pytest.fixture
def few_bins(monkeypatch, folded):
    """Makes a few thousand rows take the path of many millions."""
    monkeypatch.setattr(histogram, "FIRST_BINS", 64)
