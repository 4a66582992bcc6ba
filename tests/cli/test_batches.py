"""A table too large for memory gives the same results, and the same errors, in batches."""

import itertools
import tempfile
from unittest.mock import Mock

import duckdb
import pyarrow.csv
import pytest

import fasteval as fe

ROWS = """SELECT i % 3 = 0 y, i % 2 p, if(i % 97 = 5, NULL, sin(i) + (i % 3 = 0)::INT) s, cos(i) t,
    {groups} g, 'site ' || i // 400 site, i % 5 w FROM range({start}, {stop}) t(i)"""
FLAGS = "--truth y --group g --by site --weight w --drop-missing --resamples 0 --format json"
KEYS = ("metric", "segment", "n", "n_positive", "value")
FEW_BYTES = 20_000
STABLE = "y,s\n" + "1,0.25\n0,0.5\n1,0.75\n0,0.1\n" * 1000


def figures(outcome):
    return [row[key] for row in outcome.json["rows"] for key in KEYS] + [outcome.json["n_omitted"]]


@pytest.fixture
def parts(tmp_path):
    def write(suffix="csv", groups="i // 4"):
        for start, stop in (0, 50), (50, 100), (100, 1000), (1000, 1350):
            rows = ROWS.format(start=start, stop=stop, groups=groups)
            duckdb.execute(f"COPY ({rows}) TO '{tmp_path}/{start:04}.{suffix}'")
        return tmp_path / f"*.{suffix}"

    return write


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "jsonl"])
def test_streamed_equals_held(run, parts, hold_only, suffix):
    path = parts(suffix, "if(i < 1000, (i // 4)::VARCHAR, 'g' || i // 4)")
    held = run("evaluate", path, FLAGS, "--score s --pred p")
    hold_only(FEW_BYTES)
    streamed = run("evaluate", path, FLAGS, "--score s --pred p")
    assert figures(streamed) == pytest.approx(figures(held))


@pytest.mark.parametrize("flags", ["--where p=1", "--exact"])
def test_a_streamed_comparison(run, parts, hold_only, flags):
    command = "compare", parts(), FLAGS, "--score s --score t --metric roc_auc", flags
    held = run(*command)
    hold_only(FEW_BYTES)
    assert figures(run(*command)) == pytest.approx(figures(held))


def test_a_file_is_parsed_once_unless_nothing_can_be_written(run, parts, hold_only, monkeypatch):
    command = "evaluate", parts(), FLAGS, "--score s --pred p"
    held = run(*command)
    hold_only(FEW_BYTES)
    monkeypatch.setattr(pyarrow.csv, "open_csv", opened := Mock(wraps=pyarrow.csv.open_csv))
    run(*command)
    assert opened.call_count == 4
    monkeypatch.setattr(tempfile, "tempdir", str(command[1].with_name("absent")))
    assert figures(run(*command)) == pytest.approx(figures(held))
    assert opened.call_count > 12


@pytest.mark.parametrize("n_bytes", [FEW_BYTES, 10**8])
def test_a_fault_is_cited_and_counted_over_all_batches(run, parquet, hold_only, n_bytes):
    hold_only(n_bytes)
    path = parquet(ROWS.format(start=6, stop=4000, groups="i"))
    message = run("evaluate", path, "--truth y --score s").err
    assert "'s' has no value in row 97 " in message
    assert "first of 41 " in message


@pytest.mark.parametrize(
    "change", [STABLE + "1,0.5\n", STABLE.replace("25", "95")], ids=["more", "other"]
)
def test_a_file_that_changes_between_passes_is_refused(save, hold_only, monkeypatch, change):
    path = save(STABLE)
    hold_only(FEW_BYTES)
    monkeypatch.setattr(tempfile, "tempdir", path + ".absent")
    opened, n_reads = pyarrow.csv.open_csv, itertools.count()

    def changing(*arguments):
        if next(n_reads) == 3:
            save(change)
        return opened(*arguments)

    monkeypatch.setattr(pyarrow.csv, "open_csv", changing)
    with pytest.raises(fe.InputError, match="changed"):
        fe.evaluate("y", y_score="s", data=path, metrics="roc_auc")
