"""Workbooks with hidden sheets, error cells and stray cells."""

import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from fasteval import InputError
from tests.cli.conftest import EXAMPLE, read

ROWS, EXPECTED = [["y", "s"], [1, 0.9], [0, 0.2]], {"y": [1, 0], "s": [0.9, 0.2]}
CAPPED = """import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from fasteval._cli import main
sys.argv[1:] = ["evaluate", sys.argv[1], "--truth=y", "--score=s", "--jobs=1"]
main()"""


def xlsx(path, change):
    with xlsxwriter.Workbook(path) as book:
        other, sheet = book.add_worksheet("other"), book.add_worksheet("data")
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)
        sheet.activate()
        change(sheet, other)
    return str(path)


def ods(path, stray=""):
    rows = "".join(f"<table:table-row>{''.join(map(ods_cell, r))}</table:table-row>" for r in ROWS)
    # LibreOffice fills a sheet up with empty rows.
    empty = '<table:table-row table:number-rows-repeated="60000">{}</table:table-row>'
    gap = '<table:table-cell table:number-columns-repeated="250"/>'
    rows += f"{empty.format(gap)}<table:table-row>{gap}{stray}</table:table-row>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    return str(path)


def ods_cell(text):
    return (
        f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    )


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    def hide_a_rival(sheet, other):
        other.write_column("A1", ["y", 0])
        other.write_column("B1", ["s", 3])
        other.hide()

    path = xlsx(tmp_path / "book.xlsx", hide_a_rival)
    assert (read(path), read(path, sheet="other")) == (EXPECTED, {"y": [0], "s": [3]})


def test_a_stray_cell_in_a_hidden_sheet_does_no_harm(tmp_path):
    def hide_a_stray(sheet, other):
        other.write("A1", "x")
        other.write("XFD5000", "x")
        other.hide()

    assert read(xlsx(tmp_path / "book.xlsx", hide_a_stray)) == EXPECTED


def test_a_row_of_errors_is_not_dropped(tmp_path):
    def add_errors(sheet, other):
        for cell in ("A4", "B4"):
            sheet.write_formula(cell, "=1/0", None, "#DIV/0!")

    with pytest.raises(InputError, match="'#DIV/0!' in row 4"):
        read(xlsx(tmp_path / "book.xlsx", add_errors))


def test_a_damaged_sheet_is_refused(tmp_path, save):
    path = xlsx(tmp_path / "book.xlsx", lambda *sheets: None)
    content = bytearray((tmp_path / path).read_bytes())
    start = content.index(b"xl/worksheets/sheet2.xml") + 60
    content[start : start + 20] = bytes(20)
    with pytest.raises(InputError, match="workbook that cannot be read"):
        read(save(bytes(content)))


def test_empty_rows_of_an_open_document_are_no_strays(tmp_path):
    assert read(ods(tmp_path / "book.ods")) == EXPECTED


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_far_stray_cell_is_refused_within_a_memory_cap(tmp_path, suffix):
    if suffix == "ods":
        path = ods(tmp_path / "book.ods", ods_cell("x"))
    else:
        path = xlsx(tmp_path / "book.xlsx", lambda sheet, _: sheet.write("XFD50000", "x"))
    command = [sys.executable, "-c", CAPPED, path]
    done = subprocess.run(command, cwd=EXAMPLE.parents[1], capture_output=True, text=True)
    assert (done.returncode, "stray cells" in done.stderr) == (2, True), done.stderr
