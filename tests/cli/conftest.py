import json
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pytest

import fasteval as fe
from fasteval._cli import main
from fasteval._cli.output import in_flags
from fasteval._tables.door import Inputs, checked_rules
from fasteval._tables.files import Files, open_files
from fasteval._tables.source import Dialect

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


# By a column's name, its argument and kind. Any other column holds scores.
ROLES = {
    "y": ("y_true", "label"),
    "p": ("y_pred", "label"),
    "g": ("groups", "group"),
    "by": ("by", "segment"),
    "w": ("sample_weight", "weight"),
    "f": ("frequency", "frequency"),
}


@dataclass
class Table:
    columns: dict
    warnings: list


def read_all(path, names="y s", labels=None, positive=None, drop_missing=False, **dialect):
    """The checked columns, as the library gets them. Errors are worded as for the command line."""
    roles = {name: ROLES.get(name, (f"y_score[{name!r}]", "scores")) for name in names.split()}
    rules = checked_rules("omit" if drop_missing else "raise", None)
    try:
        with open_files(Files([path], Dialect(**dialect)), list(roles)) as table:
            inputs = Inputs(rules=rules, data=table, labels=labels, pos_label=positive)
            for name, (argument, kind) in roles.items():
                inputs.add(argument, name, kind)
            with inputs.opened():
                found = inputs.read()
    except fe.InputError as error:
        raise fe.InputError(in_flags(str(error))) from None
    columns = found.coded | found.numeric
    return Table({name: columns[argument] for name, (argument, _) in roles.items()}, inputs.notes)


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
