"""A table too long for memory gives the same columns, and the same errors, in batches."""

import duckdb
import numpy as np
import pytest

from fasteval import InputError
from fasteval._cli.files import table
from fasteval._cli.files.labels import ClassReader
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.files.source import Dialect
from fasteval._cli.files.table import open_files, read_table
from fasteval._inputs.batches import BatchColumn
from tests.cli.conftest import columns_for

NAMES = ["y", "p", "s", "g", "by", "w"]
ROWS = """SELECT i % 3 = 0 y, i % 2 p, if(i % 97 = 5, NULL, sin(i)) s, {groups} g,
    'site ' || i // 400 "by", i % 5 w FROM range({start}, {stop}) t(i)"""


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(table, "MOST_ROWS_IN_MEMORY", 1000)
    monkeypatch.setattr(table, "batch_rows", lambda width, least: 300)


def read_from(sources, whole, drop_missing=True):
    wanted = columns_for(NAMES, ClassReader()) | {"both": [NumberColumn("s"), NumberColumn("w")]}
    return read_table(sources, wanted, drop_missing=drop_missing, whole=whole).columns


@pytest.mark.parametrize("groups", ["i // 4", "if(i < 1000, (i // 4)::VARCHAR, 'g' || i // 4)"])
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "jsonl"])
def test_every_pass_equals_the_columns_in_memory(tmp_path, suffix, groups):
    for start, stop in (0, 50), (50, 100), (100, 1000), (1000, 1350):
        rows = ROWS.format(start=start, stop=stop, groups=groups)
        duckdb.execute(f"COPY ({rows}) TO '{tmp_path}/{start:04}.{suffix}'")
    with open_files([f"{tmp_path}/*"], NAMES, Dialect()) as sources:
        whole, streamed = read_from(sources, whole=True), read_from(sources, whole=False)
        read = streamed["y"].batches.read
        next(read())  # a pass that is abandoned
        passes = zip(*zip(read(), read(), strict=True), strict=True)  # and two at once

    assert whole["both"].shape == (1350, 2)
    assert np.asarray(whole["p"]).tolist() == [i % 2 for i in range(1350)]
    for batches in passes:
        assert [len(batch["y"]) for batch in batches] == [300, 300, 300, 300, 150]
        for key, column in whole.items():
            assert {type(batch[key]) for batch in batches} == {type(column)}
            joined = np.concatenate([np.asarray(batch[streamed[key].key]) for batch in batches])
            np.testing.assert_array_equal(joined, np.asarray(column), strict=True)


def test_batches_begin_above_the_limit(parquet):
    for stop, expected in (1000, np.ndarray), (1001, BatchColumn):
        path = parquet(ROWS.format(start=0, stop=stop, groups="i"))
        with open_files([path], NAMES, Dialect()) as sources:
            assert isinstance(read_from(sources, whole=False)["s"], expected)


@pytest.mark.parametrize("whole", [True, False])
def test_a_fault_is_found_before_the_first_batch(parquet, whole):
    path = parquet(ROWS.format(start=6, stop=2000, groups="i"))
    with (
        open_files([path], NAMES, Dialect()) as sources,
        pytest.raises(InputError, match=r"'s' has no value in row 97 .*first of 20 "),
    ):
        read_from(sources, whole, drop_missing=False)


def test_a_file_that_grows_between_passes_is_refused(save):
    text = "y,p,s,g,by,w\n" + "1,1,1,1,1,1\n" * 1001
    with open_files([save(text)], NAMES, Dialect()) as sources:
        batches = read_from(sources, whole=False)["y"].batches
        save(text + "1,1,1,1,1,1\n")
        with pytest.raises(InputError, match="changed"):
            list(batches.read())


def test_wide_rows_come_in_shorter_batches(parquet, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(table, "MOST_ROWS_IN_MEMORY", 1000)
    path = parquet("SELECT sin(i) s, range(64) p FROM range(70000) t(i)")
    lengths = {}
    for name in ("s", "p"):
        with open_files([path], [name], Dialect()) as sources:
            column = read_table(sources, {name: NumberColumn(name)}, whole=False).columns[name]
            lengths[name] = [len(batch[name]) for batch in column.batches.read()]
    assert lengths == {"s": [70_000], "p": [65_536, 4464]}
