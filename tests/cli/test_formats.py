"""Formats other than plain CSV, and the ways in which a file could be misread in silence."""

import bz2
import gzip
import json
import lzma
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests.cli.conftest import read, read_all

EXPECTED = {"y": [1, 0, 1], "s": [0.9, 0.25, 0.5]}
ROWS = [{"y": y, "s": s} for y, s in zip(*EXPECTED.values(), strict=True)]
TEXTS = {
    "JSON array": json.dumps(ROWS, indent=2),
    "lists of one": "".join(json.dumps({"y": [r["y"]], "s": [r["s"]]}) + "\n" for r in ROWS),
    "lists as pandas writes them": "y,s\n['1'],[0.9]\n[0],[0.25]\n[1],[0.5]\n",
    "R's defaults": '"y" "s" "x"\n"a" 1 0.9 "p q"\n"b" 0 0.25 "\\"r\\" s"\n"c" 1 0.5 "t"\n',
    "aligned": "  y     s\n  1   0.9\n  0  0.25 \n  1   0.5\n",
    "spaces before quotes": 'y, x, s\n1, "a, b", 0.9\n0, "c", 0.25\n1, "d", 0.5\n',
    "Markdown": "Text.\n\n| y | s |\n|:--|--:|\n| 1 | **0.9** |\n| 0 | _0.25_ |\n|1|0.5|\n\nMore.",
    "a title with the names": "y and s by site\ny,s\n1,0.9\n0,0.25\n1,0.5\n",
    "a quote within a cell": 'x\ty\ts\n"A" said\t1\t0.9\n5"\t0\t0.25\nb\t1\t0.5\n',
    "signs and exponents": "y,s\n1,+.9\n0,25E-2\n1, 5.e-1\n",
}


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for index, row in enumerate(rows):
                    sheet.write_row(index, 0, row)
        return str(tmp_path / "book.xlsx")

    return write


@pytest.fixture
def stored(tmp_path):
    def write(columns, name="data.parquet", **options):
        pq.write_table(pa.table(columns), tmp_path / name, **options)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text_in_any_layout(save, text):
    assert read(save(text)) == EXPECTED


def test_no_header(save):
    for text in ("1,0.9\n0,0.25\n", "\n1;0,9\n0;0,25\n", "1 0.9\n0 0.25\n"):
        assert read(save(text), "1 2", no_header=True) == {"1": [1, 0], "2": [0.9, 0.25]}
    with pytest.raises(fe.InputError, match="'x' in row 2"):
        read(save("1,0.9\n0,x\n"), "1 2", no_header=True)


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_files(save, writer):
    table, sink = pa.table(EXPECTED), pa.BufferOutputStream()
    with writer(sink, table.schema) as stream:
        stream.write_table(table, max_chunksize=2)
    content = sink.getvalue().to_pybytes()
    assert read(save(content)) == read(save(gzip.compress(content))) == EXPECTED


def test_string_views_as_polars_writes_them(save):
    table = pa.table({"y": pa.array(["a", "b", "a"], pa.string_view()), "s": EXPECTED["s"]})
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), table.schema) as stream:
        stream.write_table(table)
    for data in (table, save(sink.getvalue().to_pybytes())):
        assert fe.score("roc_auc", "y", y_score="s", pos_label="a", data=data) == 1


def test_a_workbook_gives_the_one_sheet_with_the_columns(workbook):
    table = [["Title"], [], ["Y", "s"], [True, 0.9], [], [False, "0.25"], [True, 0.5]]
    assert read(workbook(empty=[], notes=[["y", "means"]], first=table)) == EXPECTED
    path = workbook(first=table, second=[["y", "s"], [0, 3]])
    with pytest.raises(fe.InputError, match=r"'first', 'second' each have .*--sheet"):
        read(path)
    assert read(path, sheet="Second") == {"y": [0], "s": [3]}
    with pytest.raises(fe.InputError, match=r"no sheet 'secnd'. Did you mean 'second'"):
        read(path, sheet="secnd")


def test_a_workbook_keeps_every_digit_and_its_row_numbers(workbook):
    scores = [0.123456789012345, 1e-12, -3e-11, 1e22]
    rows = [["y", "s", "by"], *([1, score, "007"] for score in scores)]
    assert read(workbook(a=rows), "y s by") == {"y": [1] * 4, "s": scores, "by": ["007"] * 4}
    with pytest.raises(fe.InputError, match=r"'x' in row 8 of .*book.xlsx \(sheet 'a'\)"):
        read(workbook(a=[[], [], *rows, [0, "x", "b"]]))


@pytest.mark.parametrize(("delimiter", "encoding"), [("\t", "utf-8"), (",", "utf-16")])
def test_a_file_joined_to_a_workbook_keeps_its_own_layout(run, save, workbook, delimiter, encoding):
    book = workbook(a=[["id", "y"], [1, 0], [2, 1], [3, 1]])
    other = save("id,p\n3,0\n2,1\n1,0\n".replace(",", delimiter).encode(encoding))
    flags = "--on id --truth y --pred p --metric accuracy --resamples 0 --format json"
    outcome = run("evaluate", book, ["--join", other, "--encoding", encoding], flags)
    assert outcome.json["rows"][0]["value"] == pytest.approx(2 / 3)


def test_nested_fields_and_the_column_with_their_name(save, stored):
    rows = [{"y": 1, "doc": {"a": 0.1, "b": {"c": 0.2}}, "doc.a": 0.3}]
    for path in (save(json.dumps(rows[0])), stored(pa.Table.from_pylist(rows))):
        assert read(path, "y doc.a doc.b.c") == {"y": [1], "doc.a": [0.3], "doc.b.c": [0.2]}


def test_lists_are_a_score_for_each_class(run, save, stored):
    rng = np.random.default_rng(0)
    y, scores = np.arange(60) % 3, rng.dirichlet(np.ones(3), 60)
    expected = fe.evaluate(y, y_score=scores, metrics="log_loss", n_resamples=0)["log_loss"].value
    pairs = list(zip(y.tolist(), scores.tolist(), strict=True))
    flags = "--truth y --score s --metric log_loss --resamples 0 --format json"
    for path in (
        stored({"y": y, "s": scores.tolist()}),
        save("".join(json.dumps({"y": k, "s": s}) + "\n" for k, s in pairs), "a.jsonl"),
        save("y,s\n" + "".join(f'{k},"{s}"\n' for k, s in pairs)),
    ):
        assert run("evaluate", path, flags).json["rows"][0]["value"] == pytest.approx(expected)
    named = stored({"y": np.array(list("cab"))[y], "s": scores.tolist()})
    assert "--labels" in run("evaluate", named, flags).err
    row = run("evaluate", named, flags, "--labels c,a,b").json["rows"][0]
    assert row["value"] == pytest.approx(expected)
    uneven = stored({"y": [0, 1], "s": [[0.5, 0.5], [0.2, 0.3, 0.5]]})
    assert "row 2" in run("evaluate", uneven, flags).err


def test_several_answers_are_no_class(save):
    with pytest.raises(fe.InputError, match=r"line 2.*a list"):
        read(save('{"y": "A", "p": ["A"]}\n{"y": "B", "p": ["A", "B"]}\n'), "y p")


def test_partition_folders_are_columns(stored, tmp_path):
    for site in ("a%2Fb", "c"):
        (tmp_path / f"by={site}").mkdir()
        stored({"y": [1]}, f"by={site}/part.parquet")
    assert read(str(tmp_path / "**/*.parquet"), "y by")["by"] == ["a/b", "c"]


def test_parquet_names_that_differ_in_case(stored):
    assert read(stored({"y": [1], "S": [0.1], "s": [0.2]}))["s"] == [0.2]
    with pytest.raises(fe.InputError, match="2 columns named 's'"):
        read(stored(pa.table([[1], [0.1], [0.2]], names=["y", "s", "s"])))


def test_a_damaged_page_is_refused(stored, tmp_path):
    scores = np.arange(1000) / 7
    options = {"write_page_checksum": True, "compression": None, "use_dictionary": False}
    path = tmp_path / stored({"y": np.ones(1000, int), "s": scores}, **options)
    path.write_bytes(path.read_bytes().replace(scores[100:200].tobytes(), bytes(800)))
    with pytest.raises(fe.InputError, match=r"cannot be read.*checksum"):
        read(str(path))


def test_parts_of_two_precisions_keep_equal_scores_equal(stored, tmp_path):
    stored({"y": [1], "s": np.float32([0.7])}, "part-0")
    stored({"y": [0], "s": [0.7]}, "part-1")
    with pytest.raises(fe.InputError, match=r"part-0, stored as float32.*one type"):
        read(str(tmp_path / "part-*"))
    stored({"y": [0], "s": [float(np.float32(0.7))]}, "part-1")
    assert read(str(tmp_path / "part-*"))["s"] == [np.float32(0.7)] * 2
    stored({"y": [1], "s": np.float32([0.5])}, "part-0")
    stored({"y": [0], "s": [0.5 + 1e-12]}, "part-1")
    assert read(str(tmp_path / "part-*"))["s"] == [0.5, 0.5 + 1e-12]


@pytest.mark.parametrize("delimiter", "\t,;")
def test_stray_quotes_lose_no_rows(save, delimiter):
    notes = ["plain"] * 40
    notes[3], notes[30] = '"Fine', 'a screen of 15"'
    rows = [["x", "y", "s"], *([note, "1", "0.5"] for note in notes)]
    path = save("".join(delimiter.join(row) + "\n" for row in rows))
    with pytest.raises(fe.InputError, match=r"lines 5 to 32.*--quote none"):
        read(path)
    assert len(read(path, quote="")["y"]) == 40
    assert len(read(path, quote='"')["y"]) == 13


def test_prose_of_several_lines_is_quiet(save):
    assert read_all(save('x,y,s\n"Hi, you, there\nso, long",1,0.5\n')).warnings == []


@pytest.mark.parametrize("cell", ["0_5", "0x10", "1d5", "+-1", "1 2", "٣"])
def test_only_numbers_are_numbers(save, cell):
    with pytest.raises(fe.InputError, match="not a number"):
        read(save(f"y,s\n0,{cell}\n1,0.9\n"))


IDS = st.text("07.a", min_size=1).filter(lambda text: text != ".")  # A dot marks a missing value.


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | IDS, min_size=1))
def test_groups_in_text_stay_apart(save, groups):
    codes = read(save("y,g\n" + "".join(f"1,{group}\n" for group in groups)), "y g")["g"]
    same = [str(g)[:-2] if str(g) == "0.0" or _is_whole(str(g)) else str(g) for g in groups]
    assert [codes.index(code) for code in codes] == [same.index(text) for text in same]


def _is_whole(text):
    return text[0] == "7" and text.endswith(".0") and text[:-2].isdigit() and len(text) < 21


OTHER_FORMATS = {
    "bzip2": bz2.compress(b"y,s\n1,0.5\n" * 9),
    "xz": lzma.compress(b"y,s\n1,0.5\n"),
    "pickle": pickle.dumps(EXPECTED),
    "NumPy": b"\x93NUMPY\x01\x00v\x00{'descr': '<f8'}",
    "SQLite": b"SQLite format 3\x00\x10\x00\x01\x01",
    "zip": b"PK\x03\x04\x14\x00",
    "HTML": '<table border="1">\n<tr><th>y</th></tr>',
    "XML": '<?xml version="1.0"?>\n<data/>',
    "ARFF": "% A comment\n\n@relation r\n@attribute y {0,1}\n",
}


@pytest.mark.parametrize("content", OTHER_FORMATS.values(), ids=OTHER_FORMATS)
def test_another_format_is_told_which_are_read(save, content):
    with pytest.raises(fe.InputError, match="It reads delimited text") as refusal:
        read(save(content))
    assert "encoding" not in str(refusal.value)


@pytest.mark.parametrize("columns", [EXPECTED, {"y": {"0": 1, "1": 0}, "s": {"0": 0.9, "1": 0.2}}])
def test_a_json_object_of_columns_is_no_row(save, columns):
    with pytest.raises(fe.InputError, match='orient="records"'):
        read(save(json.dumps(columns)))
