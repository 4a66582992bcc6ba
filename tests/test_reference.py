"""The generated pages are current, and the docstrings that they come from are complete."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from fasteval._inputs import limits

DOCS = Path(__file__).parents[1] / "docs"
script = SimpleNamespace(**runpy.run_path(str(DOCS / "make_reference.py")))


@pytest.mark.parametrize("name", ["reference.md", "metrics.md"])
def test_the_page_is_current(name):
    is_current = (DOCS / name).read_text("utf-8") == script.pages()[name]
    assert is_current, "Run: python docs/make_reference.py"


def test_a_metric_without_a_table_is_refused():
    page = (DOCS / "metrics.md").read_text("utf-8")
    with pytest.raises(LookupError, match="budgets"):
        script.metrics(page.replace("<!-- generated table: budgets -->", ""))


@pytest.mark.parametrize("limit", ["MOST_SEGMENTS", "MOST_RESAMPLES", "MOST_SORTED"])
def test_the_limits_are_current(limit):
    assert f"| {getattr(limits, limit):,} " in (DOCS / "limits.md").read_text("utf-8")
