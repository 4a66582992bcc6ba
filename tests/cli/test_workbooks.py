"""Workbooks with hidden sheets, error cells and stray cells."""

import struct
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


def xlsb(path, more=(), hidden=()):
    """`more` and `hidden` are the (row, column, value) of further cells, and of a hidden sheet."""
    cells = [(i, j, value) for i, row in enumerate(ROWS) for j, value in enumerate(row)]
    sheets = {"data": [*cells, *more], "other": hidden}
    entries = [
        record(156, struct.pack("<II", state, state + 1) + wide(name) * 2)
        for state, name in enumerate(sheets)
    ]
    links = "".join(f'<Relationship Id="{n}" Target="worksheets/{n}.bin"/>' for n in sheets)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.bin", b"".join([*entries, record(144), record(132)]))
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{links}</Relationships>")
        for name, own in sheets.items():
            body = b"".join(xlsb_cell(*cell) for cell in own)
            start = record(129) + record(148, bytes(16)) + record(145)
            archive.writestr(f"xl/worksheets/{name}.bin", start + body + record(146))
    return str(path)


def xlsb_cell(row, column, value):
    """Bytes are the code of an error, and None is a cell that has only a format."""
    if isinstance(value, str):
        kind, content = 6, wide(value)
    elif isinstance(value, bytes | None):
        kind, content = (3, value) if value else (1, b"")
    else:
        kind, content = 5, struct.pack("<d", value)
    return record(0, struct.pack("<I13x", row)) + record(
        kind, struct.pack("<I4x", column) + content
    )


def record(kind, content=b""):
    numbers = ([n] if n < 128 else [n % 128 + 128, n // 128] for n in (kind, len(content)))
    return b"".join(map(bytes, numbers)) + content


def wide(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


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


def test_a_binary_workbook_passes_over_formats_and_hidden_strays(tmp_path):
    more = [(2, 2, "a long note " * 20), (50000, 16383, None)]
    path = xlsb(tmp_path / "book.xlsb", more, hidden=[(0, 0, "x"), (50000, 16383, "x")])
    assert read(path) == EXPECTED


def test_a_binary_workbooks_row_of_errors_is_not_dropped(tmp_path):
    path = xlsb(tmp_path / "book.xlsb", [(3, 0, b"\x07"), (3, 1, b"\x07"), (4, 0, 1), (4, 1, 0.5)])
    with pytest.raises(InputError, match="'#DIV/0!' in row 4"):
        read(path)


def test_empty_rows_of_an_open_document_are_no_strays(tmp_path):
    assert read(ods(tmp_path / "book.ods")) == EXPECTED


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize("suffix", ["xlsx", "xlsb", "xls", "ods"])
def test_a_far_stray_cell_is_refused_within_a_memory_cap(tmp_path, save, suffix):
    if suffix == "ods":
        path = ods(tmp_path / "book.ods", ods_cell("x"))
    elif suffix == "xls":  # Its signature, and a sheet's record of its extent.
        path = save(b"\xd0\xcf\x11\xe0" + struct.pack("<HHIIHHH", 512, 14, 0, 65536, 0, 256, 0))
    elif suffix == "xlsb":
        path = xlsb(tmp_path / "book.xlsb", [(50000, 16383, "x")])
    else:
        path = xlsx(tmp_path / "book.xlsx", lambda sheet, _: sheet.write("XFD50000", "x"))
    command = [sys.executable, "-c", CAPPED, path]
    done = subprocess.run(command, cwd=EXAMPLE.parents[1], capture_output=True, text=True)
    assert (done.returncode, "stray cells" in done.stderr) == (2, True), done.stderr
