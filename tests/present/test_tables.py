"""Layout, and users' text staying text."""

import csv
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import fasteval as fe
from fasteval._show.table import Figure, Table, csv_text, format_number, latex_text, strict_json

TEXTS = [
    "a|b", r"a\|b", "<b>x</b>", "</table>", "&amp;", "*a* _b_ `c` ~~d~~", "[a](b)", "![a](b)",
    "# a", "> a", "- a", "+", "1. a", "12. a", "2) a", "---", "- - -", "    a", "$x$", "50% {a}",
    r"\input{a}", "\\", "[1]", "é日本",
]  # fmt: skip
TABLE_TAGS = {"div", "p", "table", "caption", "thead", "tbody", "tr", "th", "td"}


def everywhere(text):
    return Table([text, "n"], [[text, 1]], text, [text])


def texts_in(markup):
    elements = list(ElementTree.fromstring(f"<div>{markup}</div>").iter())
    assert {element.tag for element in elements} <= TABLE_TAGS
    return [e.text.strip() for e in elements if e.text and e.text.strip()]


def rendered(markdown):
    return MarkdownIt().enable(["table", "strikethrough"]).render(markdown)


@pytest.mark.parametrize("text", TEXTS)
def test_markdown_and_html_show_the_text_itself(text):
    table, shown = everywhere(text), text.strip()
    for markup in (rendered(table.to_markdown()), table.to_html()):
        assert texts_in(markup) == [shown, shown, "n", shown, "1", shown]


@pytest.mark.parametrize("text", TEXTS)
def test_labels_and_named_thresholds_stay_text(text):
    batch = fe.Confusion([[[1, 2], [3, 4]]], labels=["other", text], pos_label=text)
    for result in (batch[0], fe.Curve(batch, [text])):
        assert text.strip() in texts_in(rendered(result.to_markdown()))
        assert text.strip() in texts_in(result._repr_html_())


@pytest.mark.parametrize("text", [*TEXTS, "a\n\\bad", "^^5c", "#1&_"])
def test_latex_has_no_command_of_the_users(text):
    lines = everywhere(text).to_latex().splitlines()
    assert [line[0] for line in (lines[0], lines[-1])] == ["%", "%"]
    assert len(lines) == 9
    harmless = r"\\text(backslash|ascii[a-z]+|less|greater|bar)\{\}|\\[&%$#_{}]|\{[\[*]?\}"
    first_cell = lines[5].rpartition(" & ")[0]
    assert not set(re.sub(harmless, "", first_cell)) & set("\\{}$&#^_%~[*<>|")


def test_latex_keeps_dashes_apart_and_sets_minus_signs():
    assert latex_text("a--b_c") == r"a-{}-b\_c"
    assert "$-$0.5" in Table(["x"], [[-0.5]]).to_latex()


def test_control_characters_cannot_steer_a_terminal():
    text = everywhere("a\x1b[2J\r\n\x9b\u202eb").to_text()
    assert text.count(r"a\x1b[2J\r\n\x9b\u202eb") == 4
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *[(text, f"'{text}") for text in ("=1+1", "+a", "-a", "@a", " =1", "\t1", "-1+1")],
        *[(text, text) for text in ("-1", "+1.5e3", 'a,"b"', "a\r=1", "a\n=1")],
    ],
)
def test_csv_cells_are_never_formulas(text, cell):
    written = csv_text([{text: text, "n": -0.5, "gap": np.nan}])
    rows = list(csv.reader(io.StringIO(written, newline="")))
    assert rows == [[cell, "n", "gap"], [cell, "-0.5", ""]]


def test_strict_json():
    values = [np.nan, np.float32("inf"), np.longdouble("-inf"), np.int8(1), np.array([0.5])]
    assert strict_json({1: values}) == '{"1": [null, "Infinity", "-Infinity", 1, [0.5]]}'


def test_the_mark_of_a_bold_cell_hangs_beside_the_digits():
    rows = [[Figure("0.97", bold=True), np.int64(1000)], [Figure("0.91"), np.float32(0.1)]]
    assert Table(["a", "b"], rows).to_text().splitlines() == [
        "   a       b",
        "-----  -----",
        "0.97*  1,000",
        "0.91     0.1",
    ]


def test_wide_characters_keep_columns_in_line():
    lines = Table(["name", "n"], [["日本", 1], ["e\u0301", 2]]).to_text().splitlines()
    assert lines[2:] == ["日本  1", "e\u0301     2"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(10**6, "1,000,000"), (0.73137, "0.7314"), (1234.0, "1,234"), (-0.0, "0"), (np.nan, "NaN")],
)
def test_numbers(value, text):
    assert format_number(value) == text
