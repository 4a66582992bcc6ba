from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasteval._inference import ordered

VALUES = st.sampled_from([np.nan, -np.inf, np.inf, 0.0, 1.0]) | st.floats(-5, 5)


@given(st.lists(VALUES, max_size=40), st.sampled_from([3, 7, 100]))
def test_it_reads_like_the_sorted_defined_replicates(values, most_sorted):
    expected = sorted(value for value in values if value == value)
    with mock.patch.object(ordered, "_MOST_SORTED", most_sorted):
        found = ordered.Ordered(np.array(values))
        assert [found[index] for index in range(len(found))] == expected
        assert found.n_below(1) == sum(value < 1 for value in expected)
        assert found.n_up_to(1) == sum(value <= 1 for value in expected)
        if len(expected) > 1 and np.isfinite(expected).all():
            assert found.standard_deviation() == pytest.approx(np.std(expected, ddof=1), abs=1e-12)
