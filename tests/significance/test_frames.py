import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval._inputs.coded import factorize

LONG = {"model": "model", "value": "score", "split": ["run", "fold"]}
ROWS = [
    {"dataset": dataset, "model": model, "run": run, "fold": fold, "score": score}
    for dataset, base in (("wine", 0.7), ("iris", 0.2))
    for run in (0, 1)
    for fold in (0, 1)
    for model, gain in (("tree", 0), ("svm", 0.01 + 0.001 * run))
    for score in [base + 0.1 * fold + gain]
]
WIDE = {"dataset": ["wine", "iris", "sonar"], "tree": [0.7, 0.9, 0.6], "svm": [0.8, 0.9, 0.7]}


def as_columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def cells(board):
    return {(row["dataset"], row["model"]): row["value"] for row in board.to_dicts()}


@given(st.permutations(ROWS))
def test_rows_pair_by_name(rows):
    board = fe.Scoreboard.from_frame(rows, **LONG)
    assert cells(board) == cells(fe.Scoreboard.from_frame(ROWS, **LONG))
    assert board.means()["svm", "iris"] == pytest.approx(0.2605)
    assert board.win_tie_loss(test="paired")["svm", "tree"].wins == 2
    assert (board.datasets[0], board.models[0]) == (rows[0]["dataset"], rows[0]["model"])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames(library):
    frame = pytest.importorskip(library).DataFrame
    expected = fe.Scoreboard.from_frame(ROWS, **LONG)
    assert fe.Scoreboard.from_frame(frame(ROWS), **LONG).to_dicts() == expected.to_dicts()
    assert fe.Scoreboard.from_frame(frame(WIDE)).models == ("tree", "svm")
    with pytest.warns(fe.StatisticalWarning):
        summary = expected.summary(baseline="svm")
    assert len(getattr(summary, f"to_{library}")()) == len(summary.to_dicts())


def test_pandas_index_categories_and_repeated_names():
    pandas = pytest.importorskip("pandas")
    expected = fe.Scoreboard.from_frame(WIDE).to_dicts()
    frame = pandas.DataFrame(WIDE)
    for variant in (frame.set_index("dataset"), frame.astype({"dataset": "category"})):
        assert fe.Scoreboard.from_frame(variant).to_dicts() == expected
    with pytest.raises(fe.InputError, match="several columns named 'svm'"):
        fe.Scoreboard.from_frame(frame[["dataset", "svm", "svm"]])


def test_coded_columns():
    columns = as_columns(ROWS)
    coded = {name: factorize(np.array(columns[name])) for name in ("dataset", "model", "run")}
    board = fe.Scoreboard.from_frame(columns | coded, **LONG)
    assert board.to_dicts() == fe.Scoreboard.from_frame(ROWS, **LONG).to_dicts()


@pytest.mark.parametrize(
    "extra",
    [
        {"": [0, 1, 2]},
        {"": ["1", "2", "3"]},
        {"Unnamed: 0": [2, 0, 1]},
        {"Unnamed: 0": [3, 8, 20]},
        {"index": [1, 0, 2]},
        {"column0": [2, 0, 1]},
        {"column0": [1.0, 2.0, 3.0]},
        {"Unnamed: 3": [np.nan] * 3},
    ],
)
def test_row_numbers_and_blank_columns_are_not_models(extra):
    assert fe.Scoreboard.from_frame(extra | WIDE).models == ("tree", "svm")


def test_an_unnamed_column_can_name_the_data_sets():
    table = {"": WIDE["dataset"], "a": [1, 2, 3], "index": [0.5, 1, 2]}
    board = fe.Scoreboard.from_frame(table, dataset="")
    assert (board.datasets, board.models) == (("wine", "iris", "sonar"), ("a", "index"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (ROWS[:-1], LONG, "'svm' has no result on data set 'iris', run 1, fold 1"),
        (ROWS[:2] + ROWS[3:], LONG, "'tree' has no result on data set 'wine', run 0, fold 1"),
        ([*ROWS, ROWS[1]], LONG, "'svm' has 2 results on data set 'wine', run 0, fold 0"),
        (ROWS, LONG | {"split": None}, "4 results on data set 'wine'.*`split`"),
        ([*ROWS[1:], ROWS[0] | {"score": None}], LONG, "missing.* for 'tree' on data set 'wine'"),
        (ROWS, {}, "give `model` and `value`"),
        (ROWS, {"model": "model"}, "both `model` and `value`"),
        (ROWS, LONG | {"value": "scores"}, "`value` names no column.*Did you mean 'score'"),
        (ROWS, LONG | {"split": "dataset"}, "both `dataset` and `split`"),
        (as_columns(ROWS) | {"score": [1]}, LONG, "differ in length"),
        (WIDE | {"svm": [1, np.nan, 1]}, {}, "'svm' has 1 missing value.* data set 'iris'"),
        (WIDE | {"svm": [1, np.inf, 1]}, {}, "infinite"),
        (WIDE | {"dataset": ["a", "b", "a"]}, {}, "2 results on data set 'a'"),
        (WIDE | {"dataset": ["a", None, "c"]}, {}, "'dataset' has 1 missing value"),
        (WIDE | {"column0": [7, 0, 7]}, {}, "no name"),
        (WIDE | {"": [0.5, 0.6, 0.7]}, {}, "no name"),
        (WIDE, {"dataset": ["dataset"]}, "a column's name"),
        ({"dataset": ["a"], "svm": [1]}, {}, "at least 2 models"),
        ({"dataset": [], "a": [], "b": []}, {}, "empty"),
        ([], {}, "empty"),
        ("results.csv", {}, "`frame` must be"),
    ],
)
def test_bad_tables(table, options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Scoreboard.from_frame(table, **options)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ({"a": [1, 2], "b": [1]}, {}, "differ in length"),
        ({"a": [1, 2], "b": [1, 2]}, {"datasets": ["x"]}, "differ in length"),
        ({"a": [1, 2], "b": [1, 2]}, {"datasets": ["x", "x"]}, "repeats 'x'"),
        ({"a": [1, 2], "b": [1, None]}, {"datasets": ["x", "y"]}, "on data set 'y'"),
        ({"a": [2**60], "b": [2**60 + 1]}, {}, "too large"),
        ({"a": [1], "b": [2]}, {"higher_is_better": "no"}, "True or False"),
        ({}, {}, "at least 2 models"),
        ([[1, 2], [3, 4]], {}, "from_frame"),
    ],
)
def test_bad_scores(scores, options, message):
    with pytest.raises(fe.InputError, match=message):
        fe.Scoreboard(scores, **options)
