from html.parser import HTMLParser
from types import SimpleNamespace

import pytest

import fasteval as fe


class Page(HTMLParser):
    """A report's tags with their attributes, and its text. `seen` is the text that is not folded.

    `rows` has each row of estimates: its texts, its classes, and where its marks are drawn.
    """

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.pieces, self.rows = source, [], [], []
        self.seen, self._depth, self._row = "", 0, None
        self.feed(source)
        self.text = "\n".join(self.pieces)
        self.finding = self.pieces[3]  # after the title, the style and the heading
        self.open_rows = [row for row in self.rows if row.is_open]

    def handle_starttag(self, tag, attributes):
        own = dict(attributes)
        self.tags.append((tag, own))
        self._depth += tag == "details"
        if tag == "tr" and "row" in (classes := own.get("class", "").split()):
            self._row = SimpleNamespace(classes=classes, texts=[], at={}, is_open=not self._depth)
            self.rows.append(self._row)
        elif self._row and tag == "line":
            self._row.at[own["class"]] = [float(own[end].rstrip("%")) for end in ("x1", "x2")]

    def handle_endtag(self, tag):
        self._depth -= tag == "details"
        self._row = None if tag == "tr" else self._row

    def handle_data(self, data):
        if data.strip():
            self.pieces.append(data)
            self.seen += f"{data}\n" * (not self._depth and self.lasttag != "style")
            if self._row:
                self._row.texts.append(data)


@pytest.fixture(autouse=True)
def _needs_the_plot_extra():
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")


@pytest.fixture
def page_of(tmp_path):
    def read(result, **options):
        fe.report(result, tmp_path / "page.html", **options)
        return Page((tmp_path / "page.html").read_text("utf-8"))

    return read


@pytest.fixture
def text_of(page_of, monkeypatch):
    """A page without its pictures, which take most of the time."""
    blank = {"caption": "", "width": 0, "data": ""}
    monkeypatch.setattr("fasteval._report.page._image", lambda picture: blank)
    return page_of
