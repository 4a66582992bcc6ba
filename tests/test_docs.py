"""The examples in the README and in docs/ run, and print what the pages say."""

import re
import runpy
from pathlib import Path

import pytest

import fasteval as fe

script = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "refresh.py"))
PAGES = script["PAGES"]
OPTIONAL = {
    "dask", "distributed", "jinja2", "joblib", "matplotlib", "pandas", "polars", "pyarrow",
    "sklearn",
}  # fmt: skip


@pytest.fixture
def refreshed(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")

    def run(text, name="page"):
        try:
            return script["refreshed"](text, name)
        except ImportError as error:
            skip_if_optional(error)
            raise

    return run


def skip_if_optional(error):
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and str(error.name).split(".")[0] in OPTIONAL:
            pytest.skip(f"{error.name} is not installed")
        error = error.__cause__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, refreshed):
    text = page.read_text("utf-8")
    assert refreshed(text, str(page)) == text, "If the change is right: python docs/refresh.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_prose_names_only_what_exists(page):
    assert set(re.findall(r"\bfe\.(\w+)", page.read_text("utf-8"))) <= set(dir(fe))


@pytest.mark.parametrize(
    ("language", "example", "shown", "right"),
    [
        ("pycon", ">>> 1 + 1", "3", "2"),
        ("pycon", ">>> 1 / 8", "0.1...", "0.125"),
        ("pycon", ">>> print('a long line')", "a ... line", "a ... line"),
        ("pycon", ">>> for word in 'ab':\n...     print(word)", "a", "a\nb"),
        ("console", "$ fasteval --version", "something else", f"fasteval {fe.__version__}"),
        ("console", "$ fasteval rank absent.csv --dataset d\n$ echo $?", "0", "2"),
    ],
)
def test_only_a_wrong_output_is_rewritten(refreshed, language, example, shown, right):
    before, after = (f"Text\n```{language}\n{example}\n{own}\n```\n" for own in (shown, right))
    assert refreshed(before) == after


@pytest.mark.parametrize(
    ("language", "source", "message"),
    [
        ("python", "raise ValueError('ran')", "ran"),
        ("pycon", "1 + 1", "starts with >>>"),
        ("console", "$ fasteval rank absent.csv --dataset d", "exit code 2"),
    ],
)
def test_a_broken_example_fails(refreshed, language, source, message):
    with pytest.raises(ValueError, match=message):
        refreshed(f"```{language}\n{source}\n```\n")


def test_a_missing_optional_package_skips_the_page(refreshed):
    with pytest.raises(pytest.skip.Exception, match="polars"):
        refreshed("```pycon\n>>> raise ModuleNotFoundError(name='polars')\n```\n")
