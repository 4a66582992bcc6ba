"""Pickles written by earlier releases open whole, with the numbers that those gave."""

import copy
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import fasteval as fe
from tests.stored.cases import IN_VERSION, attempt, batch, made, numbers, resampled_numbers
from tests.stored.common import names_in, reopened

ARCHIVES = {version: Path(__file__).with_name(f"version{version}.zip") for version in IN_VERSION}

# The bytes of a long double mean something only on machines of the same kind.
NAMES = {
    version: [n for n in names if n != "extended scores" or np.finfo(np.longdouble).nmant == 63]
    for version, names in IN_VERSION.items()
}
FIXTURES = [(name, version) for version, names in NAMES.items() for name in names]


def stored(name, version, suffix="pickle"):
    return zipfile.Path(ARCHIVES[version], f"{name}.{suffix}").read_bytes()


def opened(name, version):
    return pickle.loads(stored(name, version))


def recorded(name, version, part="numbers"):
    found = json.loads(stored(name, version, "json"))
    kind, readings = found["numbers"][:2]
    if (kind, version) == ("Comparison", 1):
        found["verdicts"] = readings.pop()
    return found[part]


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


@pytest.mark.parametrize(("name", "version"), FIXTURES)
def test_opens_with_the_same_numbers(name, version):
    result = opened(name, version)
    assert_holds(numbers(result), recorded(name, version))
    assert_holds(numbers(reopened(result)), recorded(name, version))


@pytest.mark.parametrize(("name", "version"), [f for f in FIXTURES if recorded(*f, "resampled")])
def test_draws_the_same_bands_and_threshold_intervals(name, version):
    assert_holds(resampled_numbers(opened(name, version)), recorded(name, version, "resampled"))


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@pytest.mark.parametrize("name", [name for name in NAMES[1] if "comparison" in name])
def test_gives_the_same_verdicts_or_safer_ones(name):
    cmp, margins = opened(name, 1), (0, 0.05, 0.3, 30)

    def overall(metric, margin):
        return cmp.gate({metric: margin}, segment_margins={}).verdict

    cases = [(metric, margin) for metric in cmp.metrics for margin in margins]
    has_few_resamples = 0 < cmp.options["n_resamples"] < 100
    for (metric, margin), before in zip(cases, recorded(name, 1, "verdicts"), strict=True):
        is_doubted = has_few_resamples and cmp[cmp.models[0], metric].method != "tango"
        allowed = {"inconclusive" if before == "pass" and is_doubted else before}
        if before == "pass" and margin >= 0.3:  # No model could fail some of these.
            allowed.add("refused")
        assert attempt(partial(overall, metric, margin)) in allowed


@pytest.mark.parametrize(("name", "version"), FIXTURES)
def test_prints_and_keeps_nothing_of_the_old_form(name, version):
    result = opened(name, version)
    assert repr(result)
    data = pickle.dumps(result)
    assert b"example.org" not in data
    assert b"other_attributes" not in data
    assert not [module for module, _ in names_in(data) if module.startswith("fasteval.")]


def test_the_fixtures_are_old_and_hold_what_they_claim():
    grouped = stored("evaluation with groups", 1)
    assert b"example.org" in grouped
    assert ("fasteval._testset.ranked", "RankedRows") in names_in(grouped)
    assert opened("partitions with pooled scores", 1).best_threshold().index is None
    assert b"layout" in stored("folded accumulator", 2)
    assert b"layout" not in stored("held accumulator", 2)


def test_every_class_has_a_fixture():
    found = {name for own in FIXTURES if own[1] != 1 for _, name in names_in(stored(*own))}
    assert {name for name in fe.__all__ if name[0].isupper()} <= found


@pytest.mark.filterwarnings("ignore::fasteval.StatisticalWarning")
@pytest.mark.parametrize("name", ["held accumulator", "folded accumulator"])
def test_an_accumulator_carries_on_with_the_same_groups(name):
    """A stored group that was taken for a new one would change the standard errors."""
    old, new = opened(name, 2), copy.copy(made(name))
    for own in (old, new):
        own.update(**batch(300_000, seed=1))
    assert_holds(numbers(old.result()), numbers(new.result()))
    merged = (old + made(name)).result()["f1"]
    assert merged.standard_error == pytest.approx((new + made(name)).result()["f1"].standard_error)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "name", ["evaluation with everything", "comparison", "validation", "scoreboard of splits"]
)
def test_makes_a_report(name, version, tmp_path):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    fe.report(opened(name, version), tmp_path / "report.html")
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
archive = zipfile.ZipFile({str(ARCHIVES[1])!r})
results = {{name: pickle.load(archive.open(name + ".pickle")) for name in {NAMES[1]!r}}}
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
    for name in NAMES[1]:
        assert_holds(numbers(results[name]), recorded(name, 1), name)
