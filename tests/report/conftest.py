from html.parser import HTMLParser

import pytest

import fasteval as fe


class Page(HTMLParser):
    """The tags of a report with their attributes, and its text."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.pieces = source, [], []
        self.feed(source)
        self.text = "\n".join(self.pieces)
        self.finding = self.pieces[3]  # after the title, the style and the heading

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces += [data] * bool(data.strip())


@pytest.fixture(autouse=True)
def _needs_the_plot_extra():
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")


@pytest.fixture
def page_of(tmp_path):
    def read(result):
        fe.report(result, tmp_path / "page.html")
        return Page((tmp_path / "page.html").read_text("utf-8"))

    return read


@pytest.fixture
def text_of(page_of, monkeypatch):
    """A page without its pictures, which take most of the time."""
    blank = {"caption": "", "width": 0, "data": ""}
    monkeypatch.setattr("fasteval._report.page._image", lambda picture: blank)
    return page_of
