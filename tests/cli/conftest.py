import json
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pytest

from fasteval._cli import main
from fasteval._cli.files.categories import GroupColumn, SegmentColumn
from fasteval._cli.files.labels import ClassReader
from fasteval._cli.files.numbers import NumberColumn
from fasteval._cli.files.source import Dialect
from fasteval._cli.files.table import open_files, read_table

EXAMPLE = Path(__file__).parents[2] / "docs" / "breast_cancer.csv"


@pytest.fixture
def save(tmp_path):
    """save(text or bytes) writes a file, byte for byte, and gives its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def parquet(tmp_path):
    """parquet(query) writes the query's result, and gives the file's path."""

    def write(query, name="data.parquet"):
        with duckdb.connect() as connection:
            connection.sql(query).write_parquet(str(tmp_path / name))
        return str(tmp_path / name)

    return write


def columns_for(names, classes):
    """y and p are labels, g a group, by a segment, w a weight, f a frequency; others are scores."""
    kinds = {
        "y": classes.column,
        "p": classes.column,
        "g": GroupColumn,
        "by": SegmentColumn,
        "w": lambda name: NumberColumn(name, "weight"),
        "f": lambda name: NumberColumn(name, "frequency"),
    }
    return {name: kinds.get(name, NumberColumn)(name) for name in names}


def read_all(path, names="y s", labels=(), positive=None, drop_missing=False, **dialect):
    names = names.split()
    classes = ClassReader(labels, positive, one_score="s" in names, drop_missing=drop_missing)
    with open_files([path], names, Dialect(**dialect)) as sources:
        wanted = columns_for(names, classes)
        return read_table(sources, wanted, drop_missing=drop_missing, classes=labels)


def read(*args, **options):
    """The columns as lists."""
    return {
        key: np.asarray(column).tolist()
        for key, column in read_all(*args, **options).columns.items()
    }


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys):
    """run("evaluate", path, "--truth y --score s"): a list is passed whole, and text is split."""

    def command(name, path, *flags):
        words = [w for flag in flags for w in (flag.split() if isinstance(flag, str) else flag)]
        with pytest.raises(SystemExit) as stopped:
            main([name, str(path), *map(str, words)])
        return Outcome(stopped.value.code, *capsys.readouterr())

    return command
