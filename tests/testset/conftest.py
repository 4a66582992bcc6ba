import numpy as np
import pytest


@pytest.fixture
def cases(reference, reference_table):
    """cases("kind") gives each entry's inputs, columns and values."""
    return lambda *kind: [
        (entry["inputs"], reference_table(entry["file"]), entry["values"])
        for entry in reference(*kind).values()
    ]


@pytest.fixture
def asah(reference_table):
    columns = reference_table("asah.csv")
    return np.array(columns["outcome"]) == "Poor", np.array(columns["s100b"], float)
