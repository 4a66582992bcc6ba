"""What cells mean: numbers, classes, segments and groups."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from fasteval import InputError
from fasteval._tables import categories
from fasteval._tables import cells as arrow_cells
from fasteval._tables.labels import LabelColumn
from tests.cli.conftest import read, read_all


@pytest.fixture
def table(save):
    """table(y="1 0", s="0.5 _") writes a file with those cells; _ is an empty one."""

    def write(**columns):
        rows = zip(*([name, *cells.split()] for name, cells in columns.items()), strict=True)
        lines = ("\t".join(["id", *row]).replace("_", "") + "\n" for row in rows)
        return save("".join(lines)), " ".join(columns)

    return write


@pytest.mark.parametrize(
    ("y", "p", "expected"),
    [
        ("1 0", "0.0 1.0", ([1, 0], [0, 1])),
        ("1 0", "False TRUE", ([1, 0], [0, 1])),
        ("1,0 0,0", "0.000e+00 1.000e+00", ([1, 0], [0, 1])),
        ("True false", "FALSE TRUE", ([True, False], [False, True])),
        ("+1 -1", "1 1", ([1, -1], [1, 1])),
        ("é a", "e\u0301 a", (["é", "a"], ["é", "a"])),
        ("yes no", "no no", (["yes", "no"], ["no", "no"])),
        ("007 7", "7 8", (["007", "7"], ["7", "8"])),
        ("none mild", "mild None2", (["none", "mild"], ["mild", "None2"])),
    ],
)
def test_truth_and_predictions_are_coded_alike(table, y, p, expected):
    columns = read(*table(y=y, p=p))
    assert repr((columns["y"], columns["p"])) == repr(expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": "1 0", "s": "0.5 #DIV/0!"}, "'s' has '#DIV/0!' in row 3 .* not a number"),
        ({"y": "1 0", "s": "50% 20%"}, r"'50%' in row 2 .*first of 2"),
        ({"y": "1 0", "s": "0.5 -inf"}, "'-inf' in row 3 .* infinite"),
        ({"y": "1 0", "s": "0.5 NA"}, "'s' has 'NA' in row 3 .*--drop-missing"),
        ({"y": "1 0", "s": "nan _"}, "'nan' in row 2 .*first of 2.*--drop-missing"),
        ({"y": "1 0", "s": "0.5 0,2"}, "'0.5' in row 2 .*'0,2' in row 3"),
        ({"y": "1 0", "s": "0,5 0,2", "w": "1.000 2"}, "'1.000' in row 2"),
        ({"y": "1 0", "s": "1,234 17"}, "'1,234' in row 2 .*--decimal ','"),
        ({"y": "1 0", "s": "1,234.5 17"}, "'1,234.5' in row 2 .*thousands"),
        ({"y": "1 0", "s": "0.5 9007199254740993"}, "'9007199254740993' in row 3 .*64-bit"),
        ({"y": "1 0", "s": "-1 18446744073709551615"}, "64-bit"),
        ({"y": "1 0", "w": "1 -2"}, "'w' has '-2' in row 3 .*negative"),
        ({"y": "1 0", "f": "1 2.5"}, "'f' has '2.5' in row 3 .*--weight"),
        ({"y": "1 0", "f": "1 2.000"}, "'2.000' in row 3 .*thousands"),
        ({"y": "1 0 NA", "p": "1 1 0"}, "'y' has 'NA' in row 4 .*--drop-missing"),
        ({"y": "yes no", "p": "no NA"}, "'p' has 'NA' in row 3 .*--drop-missing"),
        ({"y": "Good Poor", "p": "Good NA"}, "'p' has 'NA' in row 3 .*--drop-missing"),
        ({"y": "Good Poor NA", "s": "1 2 3"}, "'y' has 'NA' in row 4 .*--drop-missing"),
        ({"y": "yes no Yes yes"}, "'Yes' in row 4 .*elsewhere 'yes'.*--labels"),
        ({"y": "1 0 ?"}, r"'\?' in row 4 .*beside the labels '1', '0'"),
        ({"y": "1 0", "p": "yes no"}, "'p' has 'yes' in row 2"),
        ({"y": "1 0", "p": "0.9 0.2"}, "'p' has '0.9' in row 2 .*--score"),
        ({"y": "ill well", "p": "0.9 0.2"}, "'p' has '0.9' in row 2 .*--score"),
        ({"y": "1 0 " * 20 + "20", "p": "1 1 " * 20 + "40"}, "'40' in row 42 .*a total"),
        ({"y": "a b #REF!"}, "'#REF!' in row 4"),
        ({"y": "a b Total"}, "'Total' in row 4"),
        ({"y": "a y b", "p": "a p b"}, "row 3 .*repeats the header"),
        ({"y": "1 0 1 0 2", "s": "1 2 3 4 10"}, "'2' in row 6 .*3 classes"),
        ({"y": "1 0", "g": "7 NA"}, "'g' has 'NA' in row 3 .*--drop-missing"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_column_row_and_value(table, columns, message):
    with pytest.raises(InputError, match=message):
        read(*table(**columns))


@pytest.mark.parametrize("cells", ["a A b", "1.1 1.2 2", "0 1 unsure", "a b Total", "NA EU AS"])
def test_listed_labels_are_taken_as_they_are(table, cells):
    result = read_all(*table(y=cells), labels=cells.split())
    assert np.asarray(result.columns["y"]).tolist() == cells.split()
    assert result.warnings == []


def test_a_listed_class_that_is_text_makes_all_of_them_text(table):
    assert read(*table(y="0 1"), labels=["0", "1", "unsure"])["y"] == ["0", "1"]


def test_a_label_that_is_not_listed_is_refused(table):
    with pytest.raises(InputError, match=r"'cot' in row 3 .*Did you mean 'cat'"):
        read(*table(y="dog cot"), labels=["cat", "dog"])


def test_na_among_text_labels_is_never_guessed_in_silence(table):
    file = table(y="EU NA AS", p="EU EU AS")
    for drop_missing in (False, True):
        with pytest.raises(InputError, match=r"'NA' in row 3 .*may be a class or a missing value"):
            read(*file, drop_missing=drop_missing)
    assert read(*file, labels=["EU", "AS"], drop_missing=True)["y"] == ["EU", "AS"]
    assert read_all(*table(y="EU NA", s="1 2"), positive="NA").warnings == []


def test_a_third_class_is_a_negative_but_a_rare_one_must_be_listed(table):
    assert read_all(*table(y="a b a b c c", s="1 2 3 4 5 6"), positive="a").warnings == []
    slips = "a b " * 30 + "a. a."
    for other in ({"s": "1 " * 62}, {"p": "a " * 62}):
        with pytest.raises(InputError, match=r"'a\.' in row 62 .*slip.*--labels"):
            read(*table(y=slips, **other), positive="a")
    listed = read_all(*table(y=slips, s="1 " * 62), positive="a", labels=["a", "b", "a."])
    assert listed.warnings == []


def test_a_summary_word_that_is_also_higher_up_is_data(table):
    assert read(*table(y="average good average"))["y"] == ["average", "good", "average"]


def test_a_row_with_a_gap_is_dropped_unless_that_is_its_segment(table):
    file = table(y="1 NA 0 1 0 1", s="1 2 NA 4 5 6", g="1 2 3 _ 5 6", by="a a a a _ NA")
    expected = {"y": [1, 0, 1], "s": [1, 5, 6], "g": [1, 5, 6], "by": ["a", "(missing)", "NA"]}
    assert read(*file, drop_missing=True) == expected


def test_the_decimal_flag_settles_a_doubt_and_is_enforced(table, save):
    assert read(*table(y="1 0", s="1,234 17"), decimal=",")["s"] == [1.234, 17]
    assert read(*table(y="1 0", s="1,234 0,5"))["s"] == [1.234, 0.5]
    with pytest.raises(InputError, match=r"--decimal '\.'"):
        read(save("y;s\n1;1.234\n"))
    with pytest.raises(InputError, match=r"'0.5' in row 2 .*--decimal is ','"):
        read(*table(y="1 0", s="0.5 1"), decimal=",")


@pytest.mark.parametrize(
    "scores", [[2**53 + 1, 2**53, -5], [2**64 - 1, 2**64 - 2, 0], [-(2**63), 1 - 2**63, 2**63 - 1]]
)
def test_long_integer_scores_are_not_rounded(table, save, parquet, scores):
    assert read(*table(y="1 0 1", s=" ".join(map(str, scores))))["s"] == scores
    lines = "".join(f'{{"y": 1, "s": {score}}}\n' for score in scores)
    assert read(save(lines))["s"] == scores
    kind = "BIGINT" if min(scores) < 0 else "UBIGINT"
    assert read(parquet(f"SELECT 1 y, unnest({scores})::{kind} s"))["s"] == scores


def test_long_integers_in_one_file_meet_short_ones_in_another(save, parquet, tmp_path):
    save("y,s\n1,3\n", "part-0")
    parquet(f"SELECT 0 y, {2**53 + 1} s", "part-1")
    assert read(str(tmp_path / "part-*"))["s"] == [3, 2**53 + 1]


def test_parquet_types_are_kept(parquet):
    path = parquet(
        """SELECT i = 1 y, i::DOUBLE p, (i / 10)::FLOAT s, 1.25::DECIMAL(4, 2) w, i::UTINYINT g,
        DATE '2020-01-01' + i::INT "by" FROM range(2) t(i)"""
    )
    assert read_all(path).columns["s"].dtype == np.float32
    assert read(path, "y p w g by") == {
        "y": [0, 1],
        "p": [0, 1],
        "w": [1.25, 1.25],
        "g": [0, 1],
        "by": [date(2020, 1, 1), date(2020, 1, 2)],
    }


@pytest.mark.parametrize("name", ["y", "s", "g"])
@pytest.mark.parametrize("gap", ["NULL", "'NaN'::DOUBLE"])
def test_parquet_nulls_are_missing(parquet, name, gap):
    cells = (f'if(i = 2 AND {n == name}, {gap}, i % 2) "{n}"' for n in ("y", "s", "g", "by"))
    path = parquet(f"SELECT {', '.join(cells)} FROM range(4) t(i)")
    with pytest.raises(InputError, match=f"'{name}' has no value in row 3"):
        read(path, "y s g by")


@pytest.mark.parametrize("gap", ["NULL", "'NaN'::DOUBLE"])
def test_a_null_segment_is_a_segment(parquet, gap):
    path = parquet(f'SELECT 1 y, if(i = 1, {gap}, i) "by" FROM range(3) t(i)')
    assert read(path, "y by")["by"] == [0, "(missing)", 2]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("10 9", [10, 9]), ("2.0 1.0", [2, 1]), ("007 7", ["007", "7"]), ("NA 1", ["NA", "1"])],
)
def test_segments_keep_their_spelling_unless_all_are_integers(table, cells, expected):
    assert read(*table(y="1 0", by=cells))["by"] == expected


def test_segments_that_look_alike_are_mentioned(table):
    assert "'north' in row 3" in read_all(*table(y="1 0", by="North north")).warnings[0]


def test_integer_groups_keep_their_values_and_others_are_told_apart_as_spelled(table):
    groups = read_all(*table(y="1 0 1", g=f"5.0 -7 {2**53 + 1}")).columns["g"]
    assert groups.tolist() == [5, -7, 2**53 + 1]
    keys = read(*table(y="1 0 1 0", g="7 007 NA 7"))["g"]
    assert list(map(keys.index, keys)) == [0, 1, 2, 0]


def test_a_column_of_identifiers_is_refused_as_labels(table, monkeypatch):
    assert LabelColumn.limit == categories.MOST_CATEGORIES
    monkeypatch.setattr(LabelColumn, "limit", 3)
    with pytest.raises(InputError, match="more than 3 different values"):
        read(*table(y="a b c d"))


@given(st.lists(st.text("ab\0é ", max_size=40), max_size=20), st.sampled_from([0, 2000]))
def test_text_is_coded_exactly(texts, n_alike):
    texts = ["a"] * n_alike + texts
    coded = arrow_cells.coded(arrow_cells.from_values(texts))
    assert np.asarray(coded).tolist() == [text.strip() for text in texts]
    assert len(set(coded.values)) == len(coded.values)


def test_every_fraction_among_the_classes_is_counted(tmp_path):
    (path := tmp_path / "grades.csv").write_text("y,p\n0.5,1\n0.5,0\n0.7,1\n1,1\n0.9,0\n")
    with pytest.raises(InputError, match="the first of 4 such cells"):
        fe.confusion_matrix("y", "p", data=path)
