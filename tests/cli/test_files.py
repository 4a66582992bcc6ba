"""Formats and dialects: an untidy file reads as a clean one, and a broken one says where."""

import csv
import gzip
import io
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasteval import InputError
from tests.cli.conftest import read, read_all

CLEAN = "y,s\n1,0.9\n0,0.25\n1,0.5\n"
EXPECTED = {"y": [1, 0, 1], "s": [0.9, 0.25, 0.5]}
JSON_LINES = '{"y": 1, "s": 0.9}\n{"s": 0.25, "y": 0, "x": [1]}\n\n{"y": 1, "s": 5e-1}\n'

UNTIDY = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'y,s\n1,"0,9"\n0,"0,25"\n1,"0,5"\n',
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and quote": '\ufeff"a,b",y,s\nx,1,0.9\nx,0,0.25\nx,1,0.5\n',
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": "y,s\n1,0.9\r\n0,0.25\r1,0.5",
    "quotes": '"y","s"\n"1","0.9"\n"0","0.25"\n"1","0.5"\n',
    "cell of two lines": 'y,s,note\n1,0.9,"a\nb, c, d"\n0,0.25,"""x"""\n1,0.5,5" disk\n',
    "header of two lines": '"a\nb",y,s\r\nx,1,0.9\r\nx,0,0.25\r\nx,1,0.5\r\n',
    "backslash escapes": 'y,s,note\n1,0.9,"a \\"b\\", c"\n0,0.25,x\n1,0.5,x\n',
    "backslash before a closing quote": 'y,s,dir\n1,0.9,"C:\\"\n0,0.25,"D:\\"\n1,0.5,"x"\n',
    "index": ",y,s\n0,1,0.9\n1,0,0.25\n2,1,0.5\n",
    "R's row names": '"y"\t"s"\n"1"\t1\t0.9\n"2"\t0\t0.25\n"3"\t1\t0.5\n',
    "blank rows": "\ny,s\n\n1,0.9\n,\n0,0.25\n  \n1,0.5\n\n,\n",
    "title": "Results, final\n\n" + CLEAN,
    "title with quotes": '"Final" results\n' + CLEAN,
    "no-break spaces": "y\xa0,s\n1\xa0,0.9\xa0\n0,\xa00.25\n1,0.5\n",
    "padded title": "Results,\n,\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "names": " Y , S \n1,0.9\n0,0.25\n1,0.5\n",
    "hash is no comment": "id,y,s\n#1,1,0.9\n2,0,0.25\n#3,1,0.5\n",
    "delimiter ends each row": "y,s\n1,0.9,\n0,0.25,\n1,0.5,\n",
    "delimiter ends the header": "y,s,\n1,0.9\n0,0.25\n1,0.5\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n"),
    "gzipped JSON Lines": gzip.compress(JSON_LINES.encode()),
}

BROKEN = {
    "short row": ("y,s,x\n1,0.9,a\n\n0,0.2\n", r"row 4 has 2 cells \('0', '0.2'\), but the header"),
    "short first row": ("y,s,x\n1,0.9\n0,0.2,a\n0,0.2,a\n", "row 2 has 2 cells"),
    "long row": ("y,s\n1,0.9\n0,0,2\n", "row 3 has 3 cells.*quotes"),
    "long row that ends empty": ("y,s,x\n1,1,\n0,0,2,\n", "row 3 has 4 cells"),
    "bare decimal commas": ("y,s\n1,0,9\n0,0,2\n", "row 2 has 3 cells"),
    "late short row": (CLEAN + "1,0.5\n" * 30_000 + "1\n", "row 30005 has 1 cell"),
    "unclosed quote": ('y,s,x\n1,0.9,a\n0,0.2,"b\n1,0.3,c\n', "row 3 .* unclosed quote"),
    "two rows in one cell": ('y,s,x\n1,0.9,"a\n0,0.1,b"\n0,0.2,c\n', "lines 2 to 3.*--quote none"),
    "rows above the header": ("0,0.3\n" + CLEAN, "row 1 above it looks like data.*--skip-rows 1"),
    "short header": ("y\ts\n1\t0.9\t7\n0\t0.2\t8\n", "2 names for 3 columns"),
    "footer": (CLEAN + "Source: us\n", "row 5 has 1 cell"),
    "totals": ("id,y,s\na,1,0.5\nb,0,0.2\nTotal,1,0.7\n,,\n", "'id' has 'Total' in row 4"),
    "cp1252": ("y,s,x\n1,0.5,a\n0,0.2,é\n".encode("cp1252"), "--encoding cp1252"),
    "late cp1252": ((CLEAN + "1,0.5\n" * 5000 + "é,1\n").encode("cp1252"), "--encoding cp1252"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding utf-16"),
    "UTF-16 without a mark": (CLEAN.encode("utf-16-le"), "--encoding"),
    "workbook": (b"PK\x03\x04\x14\x00", "workbook"),
    "empty": ("", "is empty"),
    "only blank lines": ("\n \n", "is empty"),
    "only a header": ("y,s\n", "no rows"),
    "no header": ("1,0.9\n0,0.2\n", "no column 'y'"),
    "one name twice": ("y,s,s\n1,0.9,0.1\n", "2 columns named 's'"),
    "another delimiter": ("y:s\n1:0.9\n", "--delimiter"),
    "cut-off gzip": (gzip.compress(CLEAN.encode())[:-8], "damaged gzip"),
    "cut-off Parquet": (b"PAR1\x15\x04" + bytes(40), "cannot be read"),
    "cut-off JSON array": ('[{"y": 1, "s": 0.5}', "not valid JSON"),
    "late broken JSON": (JSON_LINES * 4000 + '{"y": 1,\n', "line 16001 is not a JSON object"),
    "absent JSON key": (JSON_LINES + '{"y": 1}\n', "'s' has no value in line 5"),
    "JSON's NaN": (JSON_LINES + '{"y": 1, "s": NaN}\n', "'s' has 'NaN' in line 5"),
    "row after title": ("Title\n\ny,s\n\n1,0.9\n,\n0,x\n", "'s' has 'x' in row 7 of"),
    "row after long cell": ('y,s,x\n1,0.9,"a\nb"\n0,x,c\n', r"row 3 \(line 4\)"),
}


@pytest.mark.parametrize("content", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_file_reads_as_a_clean_one(save, content):
    assert read(save(content)) == EXPECTED


@pytest.mark.parametrize(("content", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_refused_with_the_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read(save(content))


@pytest.mark.parametrize(
    ("content", "dialect"),
    [
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (JSON_LINES.encode("utf-16"), {"encoding": "utf-16"}),
        (("€\n" + CLEAN).encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        ("y   s\n1  0.9\n0 0.25\n1   0.5\n", {"delimiter": " "}),
        ("y,s\n1,7\n\n" + CLEAN, {"skip_rows": 2}),
    ],
)
def test_flags_settle_the_dialect(save, content, dialect):
    assert read(save(content), **dialect) == EXPECTED


def test_a_title_is_passed_over_quietly(save):
    assert read_all(save("Title\n\n" + CLEAN)).warnings == []


def test_no_row_is_lost_or_doubled_when_a_long_file_turns_untidy(save):
    rows = "".join(f"{i % 2},{i}\n" for i in range(1_200_000))
    table = read_all(save(f"y,s\n\n{rows}  \n1,-1\r\n"))
    assert table.columns["s"].tolist() == [*range(1_200_000), -1]


@pytest.mark.parametrize("name", ["a[1].csv", 'it\'s "x".csv', "a*.csv", "é;--.parquet", "x.gz"])
def test_a_file_name_is_only_a_name(save, name):
    if sys.platform == "win32" and set(name) & set('*"'):
        pytest.skip("not a legal name")
    save("y,s\n0,0\n", "a1.csv")
    assert read(save(CLEAN, name)) == EXPECTED


def test_a_folder_name_does_not_replace_a_column(save, parquet, tmp_path):
    (tmp_path / "y=7").mkdir()
    assert read(save(CLEAN, "y=7/a.csv")) == EXPECTED
    assert read(parquet("SELECT 1 y, 0.5 s", "y=7/a.parquet"))["y"] == [1]


def test_a_column_name_is_only_a_name(save, parquet):
    name = "a\"');--/~.$"
    quoted = '"' + name.replace('"', '""') + '"'
    for path in (
        save(f"y,{quoted}\n1,0.5\n"),
        save(json.dumps({"y": 1, name: 0.5}), "data.jsonl"),
        parquet(f"SELECT 1 y, 0.5 AS {quoted}"),
    ):
        assert read(path, f"y {name}") == {"y": [1], name: [0.5]}


def test_the_exact_name_wins_and_a_mistyped_one_gets_the_nearest(save):
    path = save("y,Score,score\n1,0.1,0.2\n")
    assert read(path, "y score")["score"] == [0.2]
    with pytest.raises(InputError, match="2 columns named 'SCORE'"):
        read(path, "y SCORE")
    with pytest.raises(InputError, match=r"no column 'scroe'\. Did you mean 'score'"):
        read(path, "y scroe")


def test_a_glob_joins_files_by_column_name(save, parquet, tmp_path):
    save("y,s\n1,0.9\n", "part-0")
    save("S;x;y\n0.25;a;FALSE\n", "part-1")
    save("y,s\n", "part-2")
    parquet("SELECT 0.5::FLOAT s, true y", "part-3")
    assert read(str(tmp_path / "part-*")) == EXPECTED
    save("y,s\n1,0.9\n1,oops\n", "part-4")
    with pytest.raises(InputError, match=r"'oops' in row 3 of .*part-4"):
        read(str(tmp_path / "part-*"))


def test_standard_input_takes_any_format(monkeypatch, parquet):
    with open(parquet("FROM (VALUES (1, 0.9), (0, 0.25), (1, 0.5)) t(y, s)"), "rb") as file:
        packed = file.read()
    for content in (CLEAN.encode(), packed, gzip.compress(packed)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert read("-") == EXPECTED


def test_only_local_files_are_read(save, tmp_path):
    save(CLEAN)
    with pytest.raises(InputError, match=r"Did you mean 'data\.csv'"):
        read(str(tmp_path / "dta.csv"))
    with pytest.raises(InputError, match="is a folder"):
        read(str(tmp_path))
    with pytest.raises(InputError, match="not a local file"):
        read("nosuchscheme://data.csv")


@given(
    rows=st.lists(
        st.tuples(
            st.text('ab,;\t|"\n #é', max_size=6),
            st.sampled_from([0, 1]),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
        max_size=6,
    ),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_what_the_csv_module_writes_is_read_back(save, rows, delimiter, line_end, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([("note", "y", "s"), *rows])
    _, y, s = map(list, zip(*rows, strict=True))
    assert read(save(text.getvalue()), decimal=".") == {"y": y, "s": s}
