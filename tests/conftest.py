import csv
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fasteval._engine import ranked, source
from fasteval._inputs import limits

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference_folder():
    """Public data sets with values from R and SciPy. Their licences keep them outside."""
    folder = os.environ.get("FASTEVAL_REFERENCE")
    if not folder:
        pytest.skip("FASTEVAL_REFERENCE does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def reference(reference_folder):
    """reference("kind") gives the entries of that kind, by name; there is always at least one."""
    entries = json.loads((reference_folder / "reference.json").read_text("utf-8"))["entries"]

    def of_kind(kind, tool=None):
        found = {
            name: entry
            for name, entry in entries.items()
            if entry["kind"] == kind and tool in (None, entry["tool"])
        }
        assert found, f"no reference entry of kind {kind}"
        return found

    return of_kind


@pytest.fixture(scope="session")
def reference_table(reference_folder):
    """reference_table("asah.csv") gives that file's columns, as lists of text."""

    def read(name):
        with open(reference_folder / name, newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))

    return read


@pytest.fixture
def folded(monkeypatch):
    """Makes even a few rows go through the folds, in several chunks."""
    monkeypatch.setattr(ranked, "MOST_EXACT", 0)
    monkeypatch.setattr(source, "_CHUNK", 2000)


@pytest.fixture
def hold_only(monkeypatch):
    """hold_only(n) makes a table of more than n bytes be read in batches."""
    return lambda n_bytes: monkeypatch.setattr(limits, "_MOST_HELD", n_bytes)
