"""Pickles written by commit 6fb5fc4 open whole, with the numbers that it gave."""

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fasteval as fe
from tests.stored.cases import IN_VERSION_1, numbers, resampled_numbers
from tests.stored.common import names_in, reopened

ARCHIVE = Path(__file__).with_name("version1.zip")
with zipfile.ZipFile(ARCHIVE) as archive:
    FILES = {name: archive.read(name) for name in archive.namelist()}

# The bytes of a long double mean something only on machines of the same kind.
NAMES = [n for n in IN_VERSION_1 if n != "extended scores" or np.finfo(np.longdouble).nmant == 63]


def opened(name):
    return pickle.loads(FILES[f"{name}.pickle"])


def recorded(name, part="numbers"):
    return json.loads(FILES[f"{name}.json"])[part]


def assert_holds(found, old, place="result"):
    """Everything that the old code gave is still there. A dict may have gained keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(found[key], value, f"{place}[{key!r}]")
    elif isinstance(old, list):
        assert isinstance(found, list), place
        assert len(found) == len(old), place
        for index, (item, value) in enumerate(zip(found, old, strict=True)):
            assert_holds(item, value, f"{place}[{index}]")
    elif found != old:
        assert isinstance(old, float), f"{place}: {found!r} was {old!r}"
        assert found == pytest.approx(old, rel=1e-9, nan_ok=True), place


@pytest.mark.parametrize("name", NAMES)
def test_opens_with_the_same_numbers(name):
    result = opened(name)
    assert_holds(numbers(result), recorded(name))
    assert_holds(numbers(reopened(result)), recorded(name))


@pytest.mark.parametrize("name", [name for name in NAMES if recorded(name, "resampled")])
def test_draws_the_same_bands_and_threshold_intervals(name):
    assert_holds(resampled_numbers(opened(name)), recorded(name, "resampled"))


@pytest.mark.parametrize("name", NAMES)
def test_prints_and_keeps_nothing_of_the_old_form(name):
    result = opened(name)
    assert repr(result)
    data = pickle.dumps(result)
    assert b"example.org" not in data
    assert b"other_attributes" not in data
    assert not [module for module, _ in names_in(data) if module.startswith("fasteval.")]


def test_the_fixtures_are_old_and_hold_what_they_claim():
    grouped = FILES["evaluation with groups.pickle"]
    assert b"example.org" in grouped
    assert ("fasteval._testset.ranked", "RankedRows") in names_in(grouped)
    assert opened("partitions with pooled scores").best_threshold().index is None
    verdicts = {v for name in NAMES if "comparison" in name for v in recorded(name)[1][-1]}
    assert verdicts >= {"pass", "fail", "inconclusive"}


@pytest.mark.parametrize(
    "name", ["evaluation with everything", "comparison", "validation", "scoreboard of splits"]
)
def test_makes_a_report(name, tmp_path):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    fe.report(opened(name), tmp_path / "report.html")
    assert "<table" in (tmp_path / "report.html").read_text("utf-8")


def test_a_pickled_function_opens():
    assert pickle.loads(b"cfasteval._testset.evaluate\nevaluate\n.") is fe.evaluate


def test_other_missing_names_are_still_missing():
    with pytest.raises(ImportError):
        pickle.loads(b"cfasteval._testset.never_was\nEvaluation\n.")
    with pytest.raises(AttributeError):
        pickle.loads(b"cfasteval._testset.census\nEvaluation\n.")


def test_the_package_can_be_imported_afresh():
    code = "import sys, fasteval; sys.modules.pop('fasteval._stored.old_names'); "
    code += "del sys.modules['fasteval'], sys.modules['fasteval._stored']; "
    code += "import fasteval; fasteval.InputError"
    subprocess.run([sys.executable, "-c", code], check=True)


def moved_package(folder):
    """A copy in which every private package but the stored form's has another name."""
    package = folder / "fasteval"
    shutil.copytree(Path(fe.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    moved = [path.name for path in package.iterdir() if path.is_dir() and path.name != "_stored"]
    for name in moved:
        (package / name).rename(package / f"{name}_moved")
    mention = re.compile(rf"(fasteval\.|\")({'|'.join(moved)})\b(?=\.| import)")
    for path in package.rglob("*.py"):
        if path.name != "old_names.py":
            path.write_text(mention.sub(r"\1\2_moved", path.read_text("utf-8")), "utf-8")
    return package


def test_opens_in_a_fresh_process_after_everything_has_moved(tmp_path):
    package = moved_package(tmp_path)
    # Some old names now mean other things: modules, a package, a module, and an empty folder.
    for path, text in {
        "_testset/__init__.py": "",
        "_testset/census.py": "OTHER = 1",
        "_testset/evaluation.py": "def __getattr__(name): raise AttributeError(name)",
        "_testset/settings.py": "class Settings: seed = property(lambda self: 1 / 0)",
        "_testset/ranked/__init__.py": "",
        "_inputs.py": "OTHER = 1",
        "_counts/__pycache__/left.over": "",
    }.items():
        (package / path).parent.mkdir(parents=True, exist_ok=True)
        (package / path).write_text(text)
    code = f"""
import pickle, sys, zipfile
archive = zipfile.ZipFile({str(ARCHIVE)!r})
results = {{name: pickle.load(archive.open(name + ".pickle")) for name in {NAMES!r}}}
assert sys.modules["fasteval"].__path__ == [{str(package)!r}]
assert sys.modules["fasteval._testset.census"].OTHER == 1
sys.stdout.buffer.write(pickle.dumps(results))
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    results = pickle.loads(done.stdout)
    for name in NAMES:
        assert_holds(numbers(results[name]), recorded(name), name)
